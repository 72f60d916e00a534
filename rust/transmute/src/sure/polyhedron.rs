//! Sets of integer points, and Fourier-Motzkin elimination in exact arithmetic.
//!
//! A projection may gain points but never loses one, so a polyhedron that is found empty is empty.

use super::affine::{Affine, Symbol};

/// Derived inequalities beyond these limits are left out, which bounds time and keeps numbers small.
const MOST_INEQUALITIES: usize = 64;
const COEFFICIENT_BITS: u32 = 20;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Polyhedron {
    /// Forms that are zero.
    pub equalities: Vec<Affine>,
    /// Forms that are not negative.
    pub inequalities: Vec<Affine>,
    contradictory: bool,
}

impl Polyhedron {
    pub fn require_zero(&mut self, form: Affine) {
        match form.divisor() {
            0 => self.contradictory |= form.constant != 0,
            divisor if form.constant % divisor != 0 => self.contradictory = true,
            divisor => {
                let form = form.divided(divisor);
                if !self.equalities.contains(&form) {
                    self.equalities.push(form);
                }
            }
        }
    }

    pub fn require_nonnegative(&mut self, form: Affine) {
        let divisor = form.divisor();
        if divisor == 0 {
            self.contradictory |= form.constant < 0;
            return;
        }
        let form = form.divided(divisor);
        match self.inequalities.iter_mut().find(|known| known.terms == form.terms) {
            Some(known) => known.constant = known.constant.min(form.constant),
            None => self.inequalities.push(form),
        }
    }

    /// `from <= form < to`.
    pub fn require_between(&mut self, from: &Affine, form: &Affine, to: &Affine) {
        self.require_nonnegative(form.minus(from));
        self.require_nonnegative(to.minus(form).offset(-1));
    }

    pub fn with_zero(&self, form: Affine) -> Polyhedron {
        let mut narrowed = self.clone();
        narrowed.require_zero(form);
        narrowed
    }

    pub fn with_positive(&self, form: Affine) -> Polyhedron {
        let mut narrowed = self.clone();
        narrowed.require_nonnegative(form.offset(-1));
        narrowed
    }

    /// Adds the constraints of another polyhedron, each passed through `change`.
    pub fn intersect(&mut self, other: &Polyhedron, change: impl Fn(&Affine) -> Affine) {
        self.contradictory |= other.contradictory;
        other.equalities.iter().for_each(|form| self.require_zero(change(form)));
        other.inequalities.iter().for_each(|form| self.require_nonnegative(change(form)));
    }

    pub fn proves_empty(self) -> bool {
        self.projected(|_| false).contradictory
    }

    pub fn is_contradictory(&self) -> bool {
        self.contradictory
    }

    pub fn projected(mut self, keeps: impl Fn(Symbol) -> bool) -> Polyhedron {
        while !self.contradictory {
            let pivots = self.equalities.iter().enumerate().flat_map(|(at, form)| {
                form.terms.iter().filter(|term| !keeps(term.0)).map(move |term| (term.1.abs(), at, term.0))
            });
            if let Some((_, at, symbol)) = pivots.min() {
                self.substitute(at, symbol);
                continue;
            }
            let Some(symbol) = self.inequalities.iter().flat_map(Affine::symbols).find(|&it| !keeps(it)) else { break };
            self.pair_bounds(symbol);
        }
        self
    }

    fn substitute(&mut self, equality: usize, symbol: Symbol) {
        let pivot = self.equalities.swap_remove(equality);
        let own = pivot.coefficient(symbol);
        let solved = |form: Affine| form.combined(own.abs(), &pivot, -form.coefficient(symbol) * own.signum());
        for form in take_mentioning(&mut self.equalities, symbol) {
            self.require_zero(solved(form));
        }
        for form in take_mentioning(&mut self.inequalities, symbol) {
            self.require_nonnegative(solved(form));
        }
    }

    fn pair_bounds(&mut self, symbol: Symbol) {
        let bounds = take_mentioning(&mut self.inequalities, symbol);
        let signed = |sign: i128| bounds.iter().filter(move |form| form.coefficient(symbol).signum() == sign);
        for lower in signed(1) {
            for upper in signed(-1) {
                let derived = lower.combined(-upper.coefficient(symbol), upper, lower.coefficient(symbol));
                if derived.fits(COEFFICIENT_BITS) && self.inequalities.len() < MOST_INEQUALITIES {
                    self.require_nonnegative(derived);
                }
            }
        }
    }
}

fn take_mentioning(forms: &mut Vec<Affine>, symbol: Symbol) -> Vec<Affine> {
    forms.extract_if(.., |form| form.coefficient(symbol) != 0).collect()
}
