//! Thins out checks for NaN. Within a stretch of code whose checks share one exit and that changes nothing
//! visible, a check is dropped if a later one tests a value that the NaN would spread to, and the rest
//! are tested in pairs.

use alchemy_air::typed::{
    Binary, Block, Comparison, Effects, Exit, Kernel, Op, Operand, Stmt, Temp, Type, Unary, walk,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{each_body, emit, is_speculable};
use crate::survey::definitions;

pub fn merge_nan_checks(kernel: &mut Kernel) {
    each_body(kernel, |kernel, body| Merger::new(kernel, body).block(body));
}

struct Merger<'a> {
    kernel: &'a mut Kernel,
    definitions: FxHashMap<Temp, Op>,
    /// Values that may stem from a real, so that a check for NaN may be what keeps them in bounds.
    from_reals: FxHashSet<Temp>,
}

impl<'a> Merger<'a> {
    fn new(kernel: &'a mut Kernel, body: &[Stmt]) -> Merger<'a> {
        let vars_set = Effects::of(body).vars_set;
        let mut merger = Merger { kernel, definitions: FxHashMap::default(), from_reals: FxHashSet::default() };
        walk(body, &mut |stmt| {
            if merger.uses_real(stmt) || matches!(stmt, Stmt::Let(_, Op::Get(var)) if vars_set.contains(var)) {
                merger.from_reals.extend(definitions(stmt));
            }
            if let Stmt::Let(temp, op @ (Op::Unary(..) | Op::Binary(..) | Op::Compare(..))) = stmt {
                merger.definitions.insert(*temp, op.clone());
            }
        });
        merger
    }

    fn uses_real(&self, stmt: &Stmt) -> bool {
        let mut uses = false;
        stmt.visit_operands(&mut |operand| {
            uses |= self.kernel.type_of(operand) == Type::Real
                || operand.as_temp().is_some_and(|it| self.from_reals.contains(&it));
        });
        uses
    }

    fn definition(&self, operand: Operand) -> Option<&Op> {
        self.definitions.get(&operand.as_temp()?)
    }

    /// The two values that the statement checks for NaN, which may be the same.
    fn checked(&self, stmt: &Stmt) -> Option<(Operand, Operand)> {
        let Stmt::Check(condition, _) = *stmt else { return None };
        let &Op::Unary(Unary::Not, is_nan) = self.definition(condition)? else { return None };
        let &Op::Compare(Comparison::Unordered, a, b) = self.definition(is_nan)? else { return None };
        Some((a, b))
    }

    /// Whether an earlier check for NaN may be put off until after the statement.
    fn is_transparent(&self, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::Let(_, op) => is_speculable(self.kernel, op) || matches!(op, Op::Load(..)) && !self.uses_real(stmt),
            Stmt::Set(var, _) => !self.kernel.vars[var.index()].visible,
            _ => matches!(stmt, Stmt::Check(..)),
        }
    }

    fn block(&mut self, block: &mut Block) {
        let (mut stretch, mut stretch_exit) = (Block::new(), None::<Exit>);
        for mut stmt in std::mem::take(block) {
            stmt.blocks_mut().for_each(|inner| self.block(inner));
            let changes_exit =
                stmt.exit().is_some() && std::mem::replace(&mut stretch_exit, stmt.exit()) != stmt.exit();
            if changes_exit || !self.is_transparent(&stmt) {
                self.thin_out(std::mem::take(&mut stretch), block);
            }
            stretch.push(stmt);
        }
        self.thin_out(stretch, block);
    }

    fn thin_out(&mut self, stretch: Block, out: &mut Block) {
        let mut covered = FxHashSet::default();
        // A check of one value that is waiting for an earlier one to share its comparison with.
        let mut single: Option<(usize, Operand)> = None;
        let mut reversed = Block::new();
        for stmt in stretch.into_iter().rev() {
            if let Some((a, b)) = self.checked(&stmt) {
                let mut untested = [a, b].into_iter().filter(|value| !covered.contains(value));
                let (Some(first), second) = (untested.next(), untested.next()) else { continue };
                self.cover(a, &mut covered);
                self.cover(b, &mut covered);
                if second.is_none_or(|second| second == first) {
                    if let Some((position, later)) = single.take() {
                        self.retest(&mut reversed, position, first, later);
                        continue;
                    }
                    single = (a == b).then_some((reversed.len(), first));
                }
            } else if matches!(stmt, Stmt::Let(_, Op::Call(_))) {
                // The earlier value would have to be saved across the call.
                single = None;
            }
            reversed.push(stmt);
        }
        out.extend(reversed.into_iter().rev());
    }

    fn retest(&mut self, reversed: &mut Block, position: usize, a: Operand, b: Operand) {
        let exit = reversed[position].exit().expect("a check has an exit");
        let mut test = Block::new();
        let is_nan = emit(self.kernel, &mut test, Op::Compare(Comparison::Unordered, a, b));
        let is_number = emit(self.kernel, &mut test, Op::Unary(Unary::Not, is_nan));
        test.push(Stmt::Check(is_number, exit));
        reversed.splice(position..=position, test.into_iter().rev());
    }

    /// Adds the value, and all that would have made it NaN by being NaN.
    fn cover(&self, value: Operand, covered: &mut FxHashSet<Operand>) {
        if !covered.insert(value) {
            return;
        }
        match self.definition(value) {
            Some(&Op::Binary(Binary::Add | Binary::Subtract | Binary::Multiply | Binary::Divide, a, b)) => {
                self.cover(a, covered);
                self.cover(b, covered);
            }
            Some(&Op::Binary(Binary::Min | Binary::Max, _, a)) => self.cover(a, covered),
            Some(&Op::Unary(op, a)) if op.signature().0 == Type::Real => self.cover(a, covered),
            _ => {}
        }
    }
}
