//! The tests before a nest, on which its schedule and the removal of its checks rest.

use alchemy_air::typed::{Binary, Memory, Operand, Range};

use super::Generator;
use super::bounds::{Interval, MOST_COUNTED};
use crate::sure::accesses::Access;
use crate::sure::conditions::Precondition;
use crate::sure::polyhedron::Polyhedron;

impl Generator<'_, '_> {
    pub fn test_preconditions(&mut self) -> Option<()> {
        let (plan, mut domain) = (self.plan, Polyhedron::default());
        for level in &plan.nest.levels {
            plan.nest.confine(&mut domain, level.each);
            for precondition in &level.preconditions {
                let holds = self.holds(precondition, &domain)?;
                self.retreat_unless(holds);
            }
        }
        let arrays = plan.accesses.by_written_array();
        arrays
            .iter()
            .try_for_each(|(&array, list)| self.test_strides(list, &plan.accesses.strides[&Memory::Array(array)]))
    }

    fn holds(&mut self, precondition: &Precondition, domain: &Polyhedron) -> Option<Operand> {
        let (parts, join) = match precondition {
            &Precondition::Invariant(condition, outcome) => {
                let condition = self.invariant(condition);
                return Some(if outcome { condition } else { self.not(condition) });
            }
            Precondition::Nonnegative(forms) => {
                return forms.iter().try_fold(Operand::TRUE, |all, form| {
                    let least = self.interval(domain, form)?.low;
                    let holds = self.less_or_equal(Operand::ZERO, least);
                    Some(self.and(all, holds))
                });
            }
            Precondition::All(parts) => (parts, Binary::And),
            Precondition::Any(parts) => (parts, Binary::Or),
        };
        let [a, b] = [self.holds(&parts[0], domain)?, self.holds(&parts[1], domain)?];
        Some(self.binary(join, a, b))
    }

    /// Equal indices have equal subscripts if the lower dimensions together always span less than the next stride.
    fn test_strides(&mut self, accesses: &[&Access], strides: &[Operand]) -> Option<()> {
        let values = self.plan.nest.values;
        let accesses: Vec<_> = accesses.iter().filter(|access| access.index.is_some()).collect();
        let is_fixed = |dimension: usize| {
            let is_same = |pair: &[&&Access]| pair[0].subscripts[dimension] == pair[1].subscripts[dimension];
            accesses.windows(2).all(is_same)
                && !accesses.iter().flat_map(|it| it.subscripts[dimension].symbols()).any(|it| values.symbol_varies(it))
        };
        let highest = (1..strides.len()).rfind(|&dimension| !is_fixed(dimension)).unwrap_or(0);
        let mut span = Operand::ZERO;
        for dimension in 0..highest {
            let mut hull = None::<Interval>;
            for access in &accesses {
                let own = self.interval(&access.domain, &access.subscripts[dimension])?;
                hull =
                    Some(hull.map_or(own, |it| Interval {
                        low: self.min(it.low, own.low),
                        high: self.max(it.high, own.high),
                    }));
            }
            let (stride, next) = (self.invariant(strides[dimension]), self.invariant(strides[dimension + 1]));
            let width = self.subtract(hull?.high, hull?.low);
            let width = self.clamp(width, Operand::ZERO, Operand::Int(MOST_COUNTED));
            let distance = self.multiply(width, stride);
            span = self.add(span, distance);
            let (is_moderate, fits) = (self.is_within(next, Range::new(1, MOST_COUNTED)), self.less(span, next));
            self.retreat_unless(is_moderate);
            self.retreat_unless(fits);
        }
        Some(())
    }
}
