//! Replaces cheap branches inside loops by selects, which cannot be mispredicted.

use std::collections::BTreeMap;

use alchemy_air::typed::{Binary, Block, Kernel, Op, Operand, Stmt, Temp, Type, Unary, Var};
use rustc_hash::FxHashMap;

use super::{each_body, emit, is_speculable};
use crate::survey::is_loop;

/// About the cost of a misprediction, in simple operations, over both arms.
const BUDGET: usize = 14;
const SLOW_OPERATION: usize = 6;

pub fn convert_branches(kernel: &mut Kernel) {
    each_body(kernel, |kernel, body| Converter { kernel, definitions: FxHashMap::default() }.block(body, false));
}

struct Converter<'a> {
    kernel: &'a mut Kernel,
    definitions: FxHashMap<Temp, Op>,
}

impl Converter<'_> {
    fn block(&mut self, block: &mut Block, is_in_loop: bool) {
        for mut stmt in std::mem::take(block) {
            let is_repeated = is_in_loop || is_loop(&stmt);
            stmt.blocks_mut().for_each(|inner| self.block(inner, is_repeated));
            if let Stmt::Let(temp, op @ (Op::Get(_) | Op::Compare(..) | Op::Unary(Unary::Not, _))) = &stmt {
                self.definitions.insert(*temp, op.clone());
            }
            match stmt {
                Stmt::If { condition, then, otherwise } if is_in_loop && self.pays(condition, &then, &otherwise) => {
                    self.convert(condition, then, otherwise, block);
                }
                _ => block.push(stmt),
            }
        }
    }

    fn pays(&self, condition: Operand, then: &[Stmt], otherwise: &[Stmt]) -> bool {
        let is_cheap = self.cost(then).zip(self.cost(otherwise)).is_some_and(|(a, b)| a + b <= BUDGET);
        let assignments = || then.iter().chain(otherwise).filter(|stmt| matches!(stmt, Stmt::Set(..)));
        // A running extreme with its position changes rarely, and selects would chain each iteration to the last.
        let tracks_extreme = assignments().count() > 1
            && assignments().any(|stmt| matches!(*stmt, Stmt::Set(var, _) if self.compares_real(condition, var)));
        is_cheap && !tracks_extreme
    }

    fn compares_real(&self, operand: Operand, var: Var) -> bool {
        match operand.as_temp().and_then(|temp| self.definitions.get(&temp)) {
            Some(&Op::Get(read)) => read == var && self.kernel.type_of(operand) == Type::Real,
            Some(&Op::Compare(_, a, b)) => self.compares_real(a, var) || self.compares_real(b, var),
            Some(&Op::Unary(_, inner)) => self.compares_real(inner, var),
            _ => false,
        }
    }

    /// `None` if the arm cannot run unconditionally, with its assignments put off to the end.
    fn cost(&self, arm: &[Stmt]) -> Option<usize> {
        let mut assigned: Vec<Var> = Vec::new();
        let cost = |stmt: &Stmt| match stmt {
            Stmt::Let(_, Op::Get(var)) => (!assigned.contains(var)).then_some(0),
            Stmt::Let(_, Op::Call(_)) => None,
            Stmt::Let(_, op) if !is_speculable(self.kernel, op) => None,
            Stmt::Let(_, Op::Binary(Binary::Divide | Binary::Remainder, ..) | Op::Unary(Unary::Sqrt, _)) => {
                Some(SLOW_OPERATION)
            }
            Stmt::Let(..) => Some(1),
            Stmt::Check(..) => assigned.iter().all(|var| !self.kernel.vars[var.index()].visible).then_some(1),
            Stmt::Set(var, _) => {
                assigned.push(*var);
                Some(1)
            }
            _ => None,
        };
        arm.iter().map(cost).sum()
    }

    fn convert(&mut self, condition: Operand, then: Block, otherwise: Block, out: &mut Block) {
        let negated = emit(self.kernel, out, Op::Unary(Unary::Not, condition));
        let mut assignments = BTreeMap::<Var, [Option<Operand>; 2]>::new();
        for (side, (arm, is_skipped)) in [(then, negated), (otherwise, condition)].into_iter().enumerate() {
            for stmt in arm {
                match stmt {
                    Stmt::Set(var, value) => assignments.entry(var).or_default()[side] = Some(value),
                    Stmt::Check(holds, exit) => {
                        let is_fine = emit(self.kernel, out, Op::Binary(Binary::Or, is_skipped, holds));
                        out.push(Stmt::Check(is_fine, exit));
                    }
                    _ => out.push(stmt),
                }
            }
        }
        for (var, values) in assignments {
            let [a, b] = values.map(|value| value.unwrap_or_else(|| emit(self.kernel, out, Op::Get(var))));
            let selected = emit(self.kernel, out, Op::Select(condition, a, b));
            out.push(Stmt::Set(var, selected));
        }
    }
}
