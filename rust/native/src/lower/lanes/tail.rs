//! The end of a group: what runs lane by lane, and what makes the group's work last.

use std::collections::BTreeMap;

use alchemy_air::typed::{Effects, Op, Operand, Stmt, Temp, Type, Var};
use cranelift_codegen::ir::{InstBuilder, Value};
use rustc_hash::FxHashMap;

use super::values::vector_type;
use crate::lanes::{Pace, Tail};
use crate::lower::Lowering;

/// New values, which stay apart from their variables until nothing can fail any more.
type Assigned = BTreeMap<Var, Value>;

impl Lowering<'_, '_> {
    pub(super) fn finish_group(&mut self, body: &[Stmt], tail: &Tail) {
        let first_store = body.iter().rposition(|stmt| !matches!(stmt, Stmt::Store { .. })).map_or(0, |last| last + 1);
        self.block(&body[..first_store]);
        let (last, mut assigned) = (self.width() - 1, Assigned::new());
        match tail.pace {
            Pace::Free => {}
            Pace::Steady => {
                let is_changed = self.changes_in_any_lane(&tail.body);
                self.rarely(is_changed, |this| {
                    let mut assigned = Assigned::new();
                    (0..last).for_each(|lane| this.tail_of_lane(&tail.body, lane, &mut assigned));
                    assigned.into_iter().for_each(|(var, value)| this.assign(var, value));
                });
            }
            Pace::Chained => (0..last).for_each(|lane| self.tail_of_lane(&tail.body, lane, &mut assigned)),
        }
        self.tail_of_lane(&tail.body, last, &mut assigned);
        self.block(&body[first_store..]);
        assigned.into_iter().for_each(|(var, value)| self.set(var, value));
    }

    /// Whether any lane, starting from the present values, would change a variable that the tail reads.
    fn changes_in_any_lane(&mut self, tail: &[Stmt]) -> Value {
        let (mut present, mut changes) = (Assigned::new(), Vec::new());
        for var in Effects::of(tail).vars_read {
            let scalar = self.get(var);
            present.insert(var, self.spread(scalar));
        }
        for part in 0..self.lanes().vectors_per_group {
            let mut values = FxHashMap::<Temp, Value>::default();
            for stmt in tail {
                let mut fetch = |this: &mut Self, operand: Operand| {
                    operand
                        .as_temp()
                        .and_then(|temp| values.get(&temp).copied())
                        .unwrap_or_else(|| this.vectors(operand)[part])
                };
                match *stmt {
                    Stmt::Let(temp, Op::Get(var)) => _ = values.insert(temp, present[&var]),
                    Stmt::Let(temp, ref op) => {
                        let value = self.compute(op, &mut fetch);
                        values.insert(temp, value);
                    }
                    Stmt::Set(var, value) if let Some(&old) = present.get(&var) => {
                        let both = [fetch(self, value), old];
                        let [new, old] = both.map(|vector| self.reinterpret(vector_type(Type::Int), vector));
                        changes.push(self.ins().bxor(new, old));
                    }
                    _ => {}
                }
            }
        }
        self.any(&changes)
    }

    fn tail_of_lane(&mut self, tail: &[Stmt], lane: usize, assigned: &mut Assigned) {
        let mut values = FxHashMap::<Temp, Value>::default();
        for stmt in tail {
            let mut fetch = |this: &mut Self, operand: Operand| {
                operand
                    .as_temp()
                    .and_then(|temp| values.get(&temp).copied())
                    .unwrap_or_else(|| this.lane(operand, lane))
            };
            match *stmt {
                Stmt::Let(temp, ref op) => {
                    let value = match *op {
                        Op::Get(var) => assigned.get(&var).copied().unwrap_or_else(|| self.get(var)),
                        _ => self.compute(op, &mut fetch),
                    };
                    values.insert(temp, value);
                }
                Stmt::Set(var, value) => _ = assigned.insert(var, fetch(self, value)),
                Stmt::Check(condition, _) => {
                    let (holds, bail) = (fetch(self, condition), self.lanes().bail);
                    self.require(holds, bail);
                }
                _ => unreachable!("a tail holds only arithmetic, assignments and checks"),
            }
        }
    }
}
