//! Operations on corresponding elements of several vectors: recycling, and the attributes of the result.

use alchemy_air::typed::{Binary, Operand};
use alchemy_air::value::{Attributes, Dimnames, Labels, Mode, Others, Vector};

use crate::{Emitter, Outcome, Scalar, unsupported};

const MISFIT: &str = "vectors of different lengths or dimensions are combined";

/// Vectors that have been lined up for an element-wise operation.
pub struct Aligned<'v> {
    pub length: Operand,
    inputs: Vec<(&'v Vector, Fit)>,
}

#[derive(Clone, Copy)]
enum Fit {
    /// As long as the result.
    Whole,
    Repeated(Scalar),
    Recycled,
}

impl Emitter<'_> {
    /// Lines vectors up as arithmetic does, where the longest must be a multiple of the others.
    pub fn align<'v>(&mut self, vectors: &[&'v Vector]) -> Outcome<Aligned<'v>> {
        let lengths: Vec<_> =
            vectors.iter().filter(|vector| !vector.is_scalar()).map(|vector| vector.length()).collect();
        let first = lengths.iter().find(|length| length.as_int().is_some()).or(lengths.first()).copied();
        let mut length = first.unwrap_or(Operand::ONE);
        let equal = lengths.iter().all(|&other| self.seem_equal(length, other));
        if !equal {
            length = lengths.iter().fold(length, |longest, &other| self.max(longest, other));
            for &other in &lengths {
                self.require_less(Operand::ZERO, other, MISFIT)?;
                let rest = self.binary(Binary::Remainder, length, other);
                self.require_equal(rest, Operand::ZERO, MISFIT)?;
            }
        }
        Ok(self.align_to(length, vectors, equal))
    }

    /// Whether two lengths are equal, by a guess if need be.
    pub fn seem_equal(&mut self, a: Operand, b: Operand) -> bool {
        let differ_today = matches!((self.sample(a), self.sample(b)), (Some(a), Some(b)) if a != b);
        self.is_silent &= a == b;
        a == b || (!differ_today && self.guess("lengths are equal", |e| e.equal(a, b)))
    }

    /// Lines up vectors that are not empty, or are all known to be of this length or scalars.
    pub fn align_to<'v>(&mut self, length: Operand, vectors: &[&'v Vector], equal: bool) -> Aligned<'v> {
        let mut fit = |vector: &Vector| match vector.length() {
            own if own == length => Fit::Whole,
            Operand::ONE => Fit::Repeated(self.element(vector, Operand::ZERO)),
            _ if equal => Fit::Whole,
            _ => Fit::Recycled,
        };
        Aligned { length, inputs: vectors.iter().map(|&vector| (vector, fit(vector))).collect() }
    }

    pub fn aligned_elements(&mut self, aligned: &Aligned, index: Operand) -> Vec<Scalar> {
        (aligned.inputs.iter())
            .map(|&(vector, fit)| match fit {
                Fit::Whole => self.element(vector, index),
                Fit::Repeated(scalar) => scalar,
                Fit::Recycled => {
                    let index = self.binary(Binary::Remainder, index, vector.length());
                    self.element(vector, index)
                }
            })
            .collect()
    }

    pub fn zip(
        &mut self,
        aligned: &Aligned,
        mode: Mode,
        mut combine: impl FnMut(&mut Self, &[Scalar]) -> Outcome<Scalar>,
    ) -> Outcome<Vector> {
        self.build(mode, aligned.length, |e, index| {
            let elements = e.aligned_elements(aligned, index);
            combine(e, &elements)
        })
    }

    /// A vector without attributes, from each element of another.
    pub fn map(
        &mut self,
        vector: &Vector,
        mode: Mode,
        mut transform: impl FnMut(&mut Self, Scalar) -> Outcome<Scalar>,
    ) -> Outcome<Vector> {
        self.build(mode, vector.length(), |e, index| {
            let element = e.element(vector, index);
            transform(e, element)
        })
    }

    /// Whether an input is as long as the result, which is when it passes its attributes on.
    fn spans(&mut self, aligned: &Aligned, input: usize) -> Outcome<bool> {
        let (vector, fit) = aligned.inputs[input];
        if matches!(fit, Fit::Whole) {
            return Ok(true);
        }
        let longest_today = self.sample(vector.length())
            >= aligned.inputs.iter().map(|(other, _)| self.sample(other.length())).max().flatten();
        let spans = self.equal(vector.length(), aligned.length);
        if spans != Operand::FALSE && matches!(fit, Fit::Recycled) && longest_today {
            return self.require(spans, MISFIT).map(|()| true);
        }
        self.forbid(spans, MISFIT).map(|()| false)
    }

    /// The attributes of the first input that is as long as the result, as Rmath's functions keep them.
    pub fn first_attributes(&mut self, aligned: &Aligned) -> Outcome<Attributes> {
        if aligned.inputs.iter().any(|(vector, _)| !vector.attributes.is_empty()) {
            self.require_less(Operand::ZERO, aligned.length, MISFIT)?;
            for (input, (vector, _)) in aligned.inputs.iter().enumerate() {
                if self.spans(aligned, input)? {
                    return Ok(Attributes { temporary: None, ..vector.attributes.clone() });
                }
            }
        }
        Ok(Attributes::default())
    }

    /// The `names`, `dim` and `dimnames` that a binary operator gives its result.
    pub fn operator_structure(&mut self, aligned: &Aligned) -> Outcome<Attributes> {
        let mut result = Attributes { temporary: Some(true), ..Attributes::default() };
        for (input, (vector, _)) in aligned.inputs.iter().enumerate() {
            let own = &vector.attributes;
            if !own.has_structure() {
                continue;
            }
            if !self.spans(aligned, input)? {
                if own.dim.is_empty() {
                    continue;
                }
                return unsupported(MISFIT);
            }
            if !result.has_structure() {
                if input > 0 && !own.names.is_none() {
                    // An empty result takes its names from the first operand, even if that has none.
                    self.require_less(Operand::ZERO, aligned.length, MISFIT)?;
                }
                (result.names, result.dim, result.dimnames) =
                    (own.names.clone(), own.dim.clone(), own.dimnames.clone());
            } else if result.dim.len() != own.dim.len() {
                return unsupported(MISFIT);
            }
            for (&a, &b) in result.dim.iter().zip(&own.dim) {
                self.require_equal(a, b, MISFIT)?;
            }
            if result.dimnames.is_none() {
                result.dimnames = own.dimnames.clone();
            }
            if let Labels::Perhaps(first) = result.names {
                let named = self.not_equal(first, Operand::ZERO);
                let second = self.label_or_zero(&own.names);
                result.names =
                    second.map_or(Labels::Unknown, |second| Labels::Perhaps(self.select(named, first, second)));
            }
        }
        Ok(result)
    }

    /// All attributes that binary arithmetic gives a result of this mode.
    pub fn arithmetic_attributes(&mut self, aligned: &Aligned, mode: Mode) -> Outcome<Attributes> {
        let mut result = self.operator_structure(aligned)?;
        let mut others = None;
        for (input, (vector, _)) in aligned.inputs.iter().enumerate() {
            let Some(own) = vector.attributes.others else { continue };
            self.require_less(Operand::ZERO, aligned.length, MISFIT)?;
            if !self.spans(aligned, input)? || others.is_some_and(|others: Others| others.from != own.from) {
                return unsupported("vectors with different attributes are combined");
            }
            others = Some(own);
        }
        let Some(others) = others else { return Ok(result) };
        let first = if result.has_structure() { others_come_first(aligned, mode) } else { Some(true) };
        result.others = Some(Others { first: first.unwrap_or(true), ..others });
        if first.is_none() {
            (result.names, result.dimnames) = (result.names.lost(), Dimnames::Unknown);
        }
        Ok(result)
    }
}

/// The order of attributes after binary arithmetic, if it is known. R writes the result over an operand of the
/// same type that nothing refers to, preferably the second, and that operand keeps the order that it had.
fn others_come_first(aligned: &Aligned, mode: Mode) -> Option<bool> {
    let [(left, left_fit), (right, right_fit)] = aligned.inputs[..] else { return None };
    let fits = |vector: &Vector, fit: Fit| match (vector.mode, fit) {
        (Mode::Mixed(_), _) | (_, Fit::Recycled) => None,
        (own, Fit::Whole) => Some(own == mode),
        _ => Some(false),
    };
    let reused = |vector: &Vector, fit: Fit| if fits(vector, fit)? { vector.attributes.temporary } else { Some(false) };
    let (kept, other, loses_names) = match () {
        () if reused(right, right_fit)? => (&right.attributes, &left.attributes, fits(left, left_fit)?),
        () if reused(left, left_fit)? => (&left.attributes, &right.attributes, false),
        () => return Some(true),
    };
    match kept.others {
        _ if !kept.has_structure() || (loses_names && kept.dim.is_empty()) => Some(true),
        Some(others) if others.first || !other.has_structure() || other.others.is_some() => Some(others.first),
        _ => None,
    }
}
