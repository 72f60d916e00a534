//! Code for the least and greatest value of a linear form on a polyhedron.

use alchemy_air::typed::{Binary, Op, Operand};

use super::Generator;
use crate::sure::affine::{Affine, Symbol};
use crate::sure::polyhedron::Polyhedron;

/// A power of two. Sizes up to it, times the coefficients that a polyhedron keeps, cannot overflow.
const LARGEST_SIZE: i64 = 1 << 32;
/// Counts are cut off here, so that the product of two fits.
pub const MOST_COUNTED: i64 = i32::MAX as i64;

/// The integers from `low` to `high`, both included. There are none if they cross.
#[derive(Clone, Copy)]
pub struct Interval {
    pub low: Operand,
    pub high: Operand,
}

impl Generator<'_, '_> {
    /// Bounds for the form wherever the polyhedron has a point, in terms of what does not vary in the original nest.
    pub fn interval(&mut self, domain: &Polyhedron, form: &Affine) -> Option<Interval> {
        let values = self.plan.nest.values;
        let (varying, rest) = form.split(|symbol| values.symbol_varies(symbol));
        let (factor, direction) = varying.primitive();
        let rest = self.evaluate(&rest);
        if factor == 0 {
            return Some(Interval { low: rest, high: rest });
        }
        let Interval { low, high } = self.extremes(domain, &direction)?;
        let ends = if factor > 0 { [low, high] } else { [high, low] };
        let [low, high] = ends.map(|end| {
            let scaled = self.multiply(end, Operand::Int(factor as i64));
            self.add(scaled, rest)
        });
        Some(Interval { low, high })
    }

    fn extremes(&mut self, domain: &Polyhedron, direction: &Affine) -> Option<Interval> {
        const VALUE: Symbol = Symbol::Axis(0);
        let values = self.plan.nest.values;
        let shadow = domain.with_zero(direction.minus(&VALUE.into()));
        let shadow = shadow.projected(|symbol| symbol == VALUE || !values.symbol_varies(symbol));
        if shadow.is_contradictory() {
            return Some(Interval { low: Operand::ZERO, high: Operand::Int(-1) });
        }
        let both_ways = shadow.equalities.iter().flat_map(|form| [form.clone(), form.times(-1)]);
        let (mut low, mut high) = (None, None);
        for bound in both_ways.chain(shadow.inequalities.iter().cloned()) {
            let (factor, rest) = (bound.coefficient(VALUE) as i64, bound.split(|symbol| symbol == VALUE).1);
            if factor > 0 {
                let least = self.floor_quotient(&rest.times(-1).offset((factor - 1).into()), factor);
                low = Some(low.map_or(least, |low| self.max(low, least)));
            } else if factor < 0 {
                let most = self.floor_quotient(&rest, -factor);
                high = Some(high.map_or(most, |high| self.min(high, most)));
            }
        }
        Some(Interval { low: low?, high: high? })
    }

    fn floor_quotient(&mut self, dividend: &Affine, divisor: i64) -> Operand {
        let dividend = self.evaluate(dividend);
        if divisor == 1 {
            return dividend;
        }
        let is_negative = self.less(dividend, Operand::ZERO);
        let correction = self.select(is_negative, Operand::Int(divisor - 1), Operand::ZERO);
        let lowered = self.subtract(dividend, correction);
        self.divide(lowered, Operand::Int(divisor))
    }

    /// A form in which nothing varies.
    pub fn evaluate(&mut self, form: &Affine) -> Operand {
        let (positive, negative): (Vec<_>, Vec<_>) = form.terms.iter().partition(|term| term.1 > 0);
        let sum = positive.into_iter().chain(negative).fold(Operand::ZERO, |sum, &(symbol, factor)| {
            let Symbol::Value(temp) = symbol else { unreachable!("only values are left after a projection") };
            self.sizes.extend(self.plan.nest.values.definitions.includes(temp).then_some(temp));
            let value = self.invariant(Operand::Temp(temp));
            let term = self.multiply(value, Operand::Int(factor.abs() as i64));
            self.binary(if factor > 0 { Binary::Add } else { Binary::Subtract }, sum, term)
        });
        self.add(sum, Operand::Int(form.constant as i64))
    }

    /// Goes before all code that bounds have been evaluated in.
    pub fn test_sizes(&mut self) {
        let definitions = self.plan.nest.values.definitions;
        let is_masked = |size: Operand| {
            matches!(definitions.op(size), Some(Op::Binary(Binary::And, _, Operand::Int(0..=MOST_COUNTED))))
        };
        let sizes = std::mem::take(&mut self.sizes).into_iter().map(Operand::Temp).filter(|&size| !is_masked(size));
        let bits = sizes.fold(Operand::ZERO, |bits, size| {
            let value = self.invariant(size);
            let raised = self.add(value, Operand::Int(LARGEST_SIZE));
            self.or(raised, bits)
        });
        let are_moderate = self.below(bits, Operand::Int(2 * LARGEST_SIZE));
        self.retreat_unless(are_moderate);
    }

    /// Where a loop over the interval stops.
    pub fn end(&mut self, interval: Interval) -> Operand {
        self.add(interval.high, Operand::ONE)
    }

    pub fn count(&mut self, interval: Interval) -> Operand {
        let end = self.end(interval);
        let count = self.subtract(end, interval.low);
        self.clamp(count, Operand::ZERO, Operand::Int(MOST_COUNTED))
    }

    pub fn clamp(&mut self, value: Operand, low: Operand, high: Operand) -> Operand {
        let capped = self.min(value, high);
        self.max(capped, low)
    }

    pub fn product(&mut self, counts: impl IntoIterator<Item = Operand>) -> Operand {
        counts.into_iter().fold(Operand::ONE, |product, count| {
            let product = self.multiply(product, count);
            self.min(product, Operand::Int(MOST_COUNTED))
        })
    }

    /// The size of the smallest box around the values that some indices take. One without bounds adds nothing.
    pub fn volume(&mut self, domain: &Polyhedron, indices: impl IntoIterator<Item = Affine>) -> Operand {
        let count = |index: Affine| self.interval(domain, &index).map(|interval| self.count(interval));
        let counts: Vec<_> = indices.into_iter().filter_map(count).collect();
        self.product(counts)
    }
}
