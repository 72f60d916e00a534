//! Integer linear forms.

use alchemy_air::typed::{Operand, Temp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Symbol {
    Value(Temp),
    /// The same temporary in a second iteration.
    Other(Temp),
    /// A coordinate of the space that a polyhedron is projected onto.
    Axis(usize),
}

/// The numbers are twice as wide as the kernel's, so that combining two forms cannot overflow.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Affine {
    /// Sorted by symbol, and without zeros.
    pub terms: Vec<(Symbol, i128)>,
    pub constant: i128,
}

pub fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

impl From<Symbol> for Affine {
    fn from(symbol: Symbol) -> Affine {
        Affine { terms: vec![(symbol, 1)], constant: 0 }
    }
}

/// An integer as it stands, without looking at how it is computed.
impl From<Operand> for Affine {
    fn from(operand: Operand) -> Affine {
        match operand {
            Operand::Temp(temp) => Symbol::Value(temp).into(),
            _ => Affine::default().offset(operand.as_int().expect("the operand is an integer").into()),
        }
    }
}

impl Affine {
    pub fn sum(terms: impl IntoIterator<Item = (Symbol, i128)>) -> Affine {
        terms.into_iter().fold(Affine::default(), |sum, (symbol, factor)| sum.combined(1, &symbol.into(), factor))
    }

    /// The product of a row with the axes.
    pub fn along(row: &[i64]) -> Affine {
        Affine::sum(row.iter().enumerate().map(|(axis, &factor)| (Symbol::Axis(axis), factor.into())))
    }

    pub fn coefficient(&self, symbol: Symbol) -> i128 {
        self.terms.iter().find(|term| term.0 == symbol).map_or(0, |term| term.1)
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.terms.iter().map(|term| term.0)
    }

    pub fn offset(mut self, by: i128) -> Affine {
        self.constant += by;
        self
    }

    /// `own * self + factor * other`.
    pub fn combined(&self, own: i128, other: &Affine, factor: i128) -> Affine {
        let mut terms = Vec::with_capacity(self.terms.len() + other.terms.len());
        terms.extend(self.terms.iter().map(|&(symbol, coefficient)| (symbol, coefficient * own)));
        for &(symbol, coefficient) in &other.terms {
            match terms.binary_search_by_key(&symbol, |term| term.0) {
                Ok(at) => terms[at].1 += coefficient * factor,
                Err(at) => terms.insert(at, (symbol, coefficient * factor)),
            }
        }
        terms.retain(|term| term.1 != 0);
        Affine { terms, constant: self.constant * own + other.constant * factor }
    }

    pub fn plus(&self, other: &Affine) -> Affine {
        self.combined(1, other, 1)
    }

    pub fn minus(&self, other: &Affine) -> Affine {
        self.combined(1, other, -1)
    }

    pub fn times(&self, factor: i128) -> Affine {
        self.combined(factor, &Affine::default(), 0)
    }

    /// The greatest common divisor of the coefficients, or zero for a constant.
    pub fn divisor(&self) -> i128 {
        self.terms.iter().fold(0, |divisor, term| if divisor == 1 { 1 } else { gcd(term.1, divisor) })
    }

    /// Rounds the constant down.
    pub fn divided(mut self, divisor: i128) -> Affine {
        if divisor != 1 {
            self.terms.iter_mut().for_each(|term| term.1 /= divisor);
            self.constant = self.constant.div_euclid(divisor);
        }
        self
    }

    /// The terms whose symbols pass the test, and the rest.
    pub fn split(&self, test: impl Fn(Symbol) -> bool) -> (Affine, Affine) {
        let (chosen, rest) = self.terms.iter().partition(|term| test(term.0));
        (Affine { terms: chosen, constant: 0 }, Affine { terms: rest, constant: self.constant })
    }

    /// The terms as a factor times a form that all their multiples share.
    pub fn primitive(&self) -> (i128, Affine) {
        let Some(first) = self.terms.first() else { return (0, Affine::default()) };
        let factor = self.divisor() * first.1.signum();
        (factor, Affine { terms: self.terms.clone(), constant: 0 }.divided(factor))
    }

    /// `rename` must keep different symbols apart.
    pub fn renamed(&self, rename: impl Fn(Symbol) -> Symbol) -> Affine {
        let mut terms: Vec<_> = self.terms.iter().map(|&(symbol, factor)| (rename(symbol), factor)).collect();
        terms.sort_unstable();
        Affine { terms, constant: self.constant }
    }

    /// Whether no coefficient has more than this many bits, and the constant leaves room for sums in 64.
    pub fn fits(&self, bits: u32) -> bool {
        self.terms.iter().all(|term| term.1.abs() <= 1 << bits) && self.constant.abs() <= 1 << 56
    }
}
