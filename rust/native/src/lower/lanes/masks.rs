//! Control flow in lanes: checks, and branches that only some lanes take.
//!
//! Code runs only while at least one lane is active, so uniform statements need no mask.

use alchemy_air::typed::{Comparison, Label, Op, Operand, Stmt, Unary};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, Value};

use super::Vectors;
use crate::lanes::Shape;
use crate::lower::Lowering;
use crate::optimise::is_speculable;
use crate::survey::{escapes, label_of};

impl Lowering<'_, '_> {
    /// The active lanes, unless all are.
    pub(super) fn partial_mask(&mut self) -> Option<Vectors> {
        let active = self.lanes().active.clone();
        (!self.lanes().junctions.is_empty()).then(|| self.read(&active))
    }

    fn active(&mut self) -> Vectors {
        self.partial_mask().unwrap_or_else(|| self.vectors(Operand::TRUE))
    }

    fn activate(&mut self, mask: &[Value]) {
        let active = self.lanes().active.clone();
        self.write(&active, mask);
    }

    fn among_active(&mut self, mask: Vectors) -> Vectors {
        let Some(active) = self.partial_mask() else { return mask };
        active.into_iter().zip(mask).map(|(active, mask)| self.ins().band(active, mask)).collect()
    }

    fn either(&mut self, a: Vectors, b: Vectors) -> Vectors {
        a.into_iter().zip(b).map(|(a, b)| self.ins().bor(a, b)).collect()
    }

    pub(super) fn any(&mut self, mask: &[Value]) -> Value {
        let merged = mask[1..].iter().fold(mask[0], |merged, &part| self.ins().bor(merged, part));
        self.ins().vany_true(merged)
    }

    /// The lanes, active or not, in which the condition has this outcome.
    fn lanes_where(&mut self, condition: Operand, outcome: bool) -> Vectors {
        match self.definition(condition) {
            Some(&Op::Unary(Unary::Not, inner)) => self.lanes_where(inner, !outcome),
            _ => self.vectors(condition).into_iter().map(|it| if outcome { it } else { self.ins().bnot(it) }).collect(),
        }
    }

    pub(super) fn check_lanes(&mut self, condition: Operand) {
        match self.definition(condition) {
            // A subscript with a small stride is in bounds if it is so in the first and last lanes.
            Some(&Op::Compare(Comparison::Below, index, length))
                if matches!((self.shape(index), self.shape(length)), (Shape::Linear(Some(_)), Shape::Uniform))
                    && self.lanes.as_ref().is_some_and(|lanes| lanes.junctions.is_empty()) =>
            {
                let (bail, length) = (self.lanes().bail, self.operand(length));
                let is_length = self.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, length, 0);
                self.require(is_length, bail);
                for lane in [0, self.width() - 1] {
                    let index = self.lane(index, lane);
                    let is_within = self.ins().icmp(IntCC::UnsignedLessThan, index, length);
                    self.require(is_within, bail);
                }
            }
            _ => self.lanes().pending.push(condition),
        }
    }

    /// Tests the pending checks, unless the statement is safe without them.
    pub(super) fn settle_checks_for(&mut self, stmt: &Stmt) {
        let pending = self.lanes().pending.clone();
        let may_wait = match *stmt {
            Stmt::Let(_, Op::Load(_, index)) => {
                self.shape(index) != Shape::Varying && pending.iter().all(|&check| self.tested_for_nan(check).is_some())
            }
            Stmt::Let(_, ref op) => is_speculable(&self.program.kernel, op),
            Stmt::If { condition, .. } => matches!(pending[..], [check] if self.covers(condition, check).is_some()),
            _ => matches!(stmt, Stmt::Set(..) | Stmt::Check(..)),
        };
        if !may_wait {
            self.settle_checks();
        }
    }

    pub(super) fn settle_checks(&mut self) {
        let mut failing = None;
        for condition in std::mem::take(&mut self.lanes().pending) {
            let fails = self.lanes_where(condition, false);
            failing = Some(if let Some(earlier) = failing { self.either(earlier, fails) } else { fails });
        }
        if let Some(failing) = failing {
            let failing = self.among_active(failing);
            let (has_failed, bail) = (self.any(&failing), self.lanes().bail);
            self.divert(has_failed, bail);
        }
    }

    fn tested_for_nan(&self, check: Operand) -> Option<[Operand; 2]> {
        let &Op::Unary(Unary::Not, is_nan) = self.definition(check)? else { return None };
        let &Op::Compare(Comparison::Unordered, a, b) = self.definition(is_nan)? else { return None };
        Some([a, b])
    }

    /// One comparison that holds exactly where the condition holds or the check for NaN fails.
    fn covers(&self, condition: Operand, check: Operand) -> Option<(FloatCC, Operand, Operand)> {
        let &Op::Compare(comparison, a, b) = self.definition(condition)? else { return None };
        let code = match comparison {
            Comparison::Less => FloatCC::UnorderedOrLessThan,
            Comparison::LessOrEqual => FloatCC::UnorderedOrLessThanOrEqual,
            _ => return None,
        };
        let tested = self.tested_for_nan(check)?;
        let is_number_if_passed = |it: &Operand| tested.contains(it) || it.as_real().is_some_and(|it| !it.is_nan());
        let is_covered = tested.iter().all(|value| [a, b].contains(value)) && [a, b].iter().all(is_number_if_passed);
        (is_covered && self.shape(condition) == Shape::Varying).then_some((code, a, b))
    }

    pub(super) fn branch_lanes(&mut self, stmt: &Stmt) {
        let Stmt::If { condition, then, otherwise } = stmt else { unreachable!("the statement is a branch") };
        self.arm(*condition, true, then);
        if !otherwise.is_empty() {
            self.arm(*condition, false, otherwise);
        }
    }

    fn arm(&mut self, condition: Operand, outcome: bool, body: &[Stmt]) {
        // A check that is still pending rides along with the test for any lane, and is settled only inside.
        let riding = self.lanes().pending.first().copied();
        let concerned = match riding.and_then(|check| self.covers(condition, check)) {
            Some((code, a, b)) => {
                self.vectors(a).into_iter().zip(self.vectors(b)).map(|(a, b)| self.ins().fcmp(code, a, b)).collect()
            }
            None => self.lanes_where(condition, outcome),
        };
        let concerned = self.among_active(concerned);
        let (is_needed, arm_end, after) = (self.any(&concerned), self.new_block(), self.new_block());
        self.require(is_needed, after);
        // Computed anew in here, the check's own comparison drops out of the usual path.
        let outside = self.lanes().vectors.clone();
        if let Some(&Op::Unary(Unary::Not, is_nan)) = riding.and_then(|check| self.definition(check)) {
            let vectors = self.compute_lanes(&self.definition(is_nan).expect("the check is for NaN").clone());
            self.lanes().vectors.insert(is_nan, vectors);
        }
        self.settle_checks();
        self.lanes().vectors = outside;
        let before = self.active();
        self.activate(&concerned);
        self.lanes().junctions.push(arm_end);
        self.block(body);
        self.join(arm_end);
        let survivors = self.active();
        self.lanes().junctions.pop();
        if escapes(body).is_empty() {
            self.activate(&before);
        } else {
            let passers: Vectors =
                before.into_iter().zip(concerned).map(|(all, taken)| self.ins().bxor(all, taken)).collect();
            self.resume(passers, survivors);
        }
        self.join(after);
    }

    /// Goes on with the lanes of both masks, or else where other lanes are waiting.
    fn resume(&mut self, a: Vectors, b: Vectors) {
        let active = self.either(a, b);
        self.activate(&active);
        if let Some(&junction) = self.lanes().junctions.last() {
            let is_any_left = self.any(&active);
            self.require(is_any_left, junction);
        }
    }

    pub(super) fn break_lanes(&mut self, label: Label) {
        if let Some(arrivals) = self.lanes().arrivals.get(&label).cloned() {
            let (earlier, now) = (self.read(&arrivals), self.active());
            let arrived = self.either(earlier, now);
            self.write(&arrivals, &arrived);
        }
        let none = self.vectors(Operand::FALSE);
        self.activate(&none);
        let junction = *self.lanes().junctions.last().expect("a divergent label is a junction");
        self.depart(junction, &[]);
    }

    pub(super) fn labelled_lanes(&mut self, stmt: &Stmt) {
        let Some(label) = label_of(stmt).filter(|label| self.plan().shapes.divergent_labels.contains(label)) else {
            return self.statement(stmt);
        };
        let (before, end) = (self.active(), self.new_block());
        self.activate(&before);
        // If no lane can get past the label, all that entered arrive.
        if !escapes(std::slice::from_ref(stmt)).is_empty() {
            let (arrivals, none) = (self.mask_variables(before.len()), self.vectors(Operand::FALSE));
            self.write(&arrivals, &none);
            self.lanes().arrivals.insert(label, arrivals);
        }
        self.lanes().junctions.push(end);
        self.statement(stmt);
        self.join(end);
        let fallen_through = self.active();
        self.lanes().junctions.pop();
        match self.lanes().arrivals.remove(&label) {
            Some(arrivals) => {
                let arrived = self.read(&arrivals);
                self.resume(arrived, fallen_through);
            }
            None => self.activate(&before),
        }
    }
}
