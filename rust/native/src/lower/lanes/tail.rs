//! The end of a group: what runs lane by lane, and what makes the group's work last.

use std::collections::BTreeMap;

use alchemy_air::typed::{Op, Operand, Stmt, Temp, Var};
use cranelift_codegen::ir::Value;
use rustc_hash::FxHashMap;

use crate::lanes::is_carrying;
use crate::lower::Lowering;

impl Lowering<'_, '_> {
    pub(super) fn finish_group(&mut self, body: &[Stmt], tail: &[Stmt]) {
        let first_store = body.iter().rposition(|stmt| !matches!(stmt, Stmt::Store { .. })).map_or(0, |last| last + 1);
        self.block(&body[..first_store]);
        // Variables keep their old values until nothing can fail any more.
        let mut assigned = BTreeMap::new();
        let width = self.width();
        for lane in if is_carrying(tail) { 0 } else { width - 1 }..width {
            self.tail_of_lane(tail, lane, &mut assigned);
        }
        self.block(&body[first_store..]);
        assigned.into_iter().for_each(|(var, value)| self.set(var, value));
    }

    fn tail_of_lane(&mut self, tail: &[Stmt], lane: usize, assigned: &mut BTreeMap<Var, Value>) {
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
