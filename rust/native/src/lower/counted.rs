//! Counted loops, and what is set up before an innermost loop.

use std::collections::BTreeSet;
use std::ops::Range;

use alchemy_air::typed::{Effects, For, Memory, Operand, Stmt, Temp, Var, walk};
use alchemy_runtime::Worker;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use cranelift_frontend::Variable;
use rustc_hash::FxHashMap;

use super::{Lowering, WORD};
use crate::lanes::{Plan, Shape};
use crate::survey::{Survey, access, escapes, free_temps, poll_period, skippable_poll, without_polls};

/// Where an exit leaves the index of a loop.
#[derive(Clone, Copy)]
pub(super) enum Progress {
    Var(Var),
    Worker,
}

/// Values computed just before the current innermost loop.
#[derive(Default)]
pub(super) struct Pinned {
    pub constants: FxHashMap<u64, Value>,
    /// The address of the element of some memory at an invariant index, or of its first.
    pub bases: FxHashMap<(Memory, Option<Temp>), Value>,
}

impl Lowering<'_, '_> {
    pub(super) fn counted(&mut self, each: &For, range: Range<Value>, progress: Option<Progress>, plan: Option<Plan>) {
        let index = self.counter(range.start);
        self.labelled(each.label, |this| {
            this.skip_unless_below(index, range.end, each);
            if let Some(plan) = plan {
                this.run_lanes(each, plan, index, range.end);
                this.skip_unless_below(index, range.end, each);
            }
            this.reporting(progress, index, |this| {
                this.with_pinned(&each.body, &[each.index], |this| this.iterate(each, index, range.end));
            });
        });
    }

    pub(super) fn counter(&mut self, start: Value) -> Variable {
        let counter = self.builder.declare_var(I64);
        self.builder.def_var(counter, start);
        counter
    }

    fn skip_unless_below(&mut self, index: Variable, to: Value, each: &For) {
        let index = self.builder.use_var(index);
        let has_more = self.less(index, to);
        self.require(has_more, self.labels[&each.label]);
    }

    pub(super) fn less(&mut self, a: Value, b: Value) -> Value {
        self.ins().icmp(IntCC::SignedLessThan, a, b)
    }

    /// Records the index on the way to any exit of the body, which keeps the store out of the loop.
    fn reporting(&mut self, progress: Option<Progress>, index: Variable, body: impl FnOnce(&mut Self)) {
        let Some(progress) = progress else { return body(self) };
        self.open_way_out();
        body(self);
        let after = self.new_block();
        self.jump(after);
        let status = self.close_way_out();
        let index = self.builder.use_var(index);
        self.report(progress, index);
        self.leave(status);
        self.enter(after);
    }

    pub(super) fn report(&mut self, progress: Progress, index: Value) {
        match progress {
            Progress::Var(var) => self.write_through(var, index),
            Progress::Worker => self.store_word(index, self.worker, Worker::STOPPED_AT),
        }
    }

    /// Runs at least one iteration.
    fn iterate(&mut self, each: &For, index: Variable, to: Value) {
        let strip = |this: &mut Self, body: &[Stmt], end: Value| {
            this.deferring_stores(body, |this| {
                this.count_up(index, 1, end, |this, current| {
                    this.define(each.index, current);
                    this.block(body);
                });
            });
        };
        let Some(poll) = skippable_poll(&each.body) else { return strip(self, &each.body, to) };
        self.in_strips(index, to, poll_period(&each.body), |this, end| {
            let (interrupted, calm) = (this.cold_block(), this.new_block());
            this.poll(interrupted);
            this.jump(calm);
            // The exit belongs to the state at the poll, so the iteration must get that far.
            this.enter(interrupted);
            let current = this.builder.use_var(index);
            this.define(each.index, current);
            if this.lanes.is_none() {
                this.block(&each.body[..poll]);
            }
            let exit = this.exit_block(each.body[poll].exit().expect("a poll has an exit"));
            this.jump(exit);
            this.enter(calm);
            strip(this, &without_polls(&each.body), end);
        });
    }

    /// Runs the body at least once, and then for as long as the stepped index is below `end`.
    pub(super) fn count_up(&mut self, index: Variable, step: i64, end: Value, body: impl FnOnce(&mut Self, Value)) {
        let start = self.builder.use_var(index);
        let (start, end) = (self.refreshed(start), self.refreshed(end));
        self.builder.def_var(index, start);
        self.repeat(|this| {
            let current = this.builder.use_var(index);
            body(this, current);
            let next = this.ins().iadd_imm_s(current, step);
            this.builder.def_var(index, next);
            this.less(next, end)
        });
    }

    /// `strip` must advance the index to the end that it is given. The index starts below `to`.
    pub(super) fn in_strips(&mut self, index: Variable, to: Value, length: i64, strip: impl FnOnce(&mut Self, Value)) {
        self.repeat(|this| {
            let (start, length) = (this.builder.use_var(index), this.int(length));
            let left = this.ins().isub(to, start);
            let length = this.ins().umin(left, length);
            let end = this.ins().iadd(start, length);
            strip(this, end);
            let reached = this.builder.use_var(index);
            this.less(reached, to)
        });
    }

    /// Nobody can look at the frame during an innermost loop that ends only by running out.
    fn deferring_stores(&mut self, body: &[Stmt], run: impl FnOnce(&mut Self)) {
        let effects = (!Survey::of(body).has_loop && escapes(body).is_empty()).then(|| Effects::of(body));
        let Some(effects) = effects.filter(|effects| !effects.may_exit) else { return run(self) };
        self.deferred = effects.vars_set.into_iter().filter(|&var| self.is_written_through(var)).collect();
        self.deferred.clone().into_iter().for_each(|var| self.reload(var));
        run(self);
        self.write_deferred();
        self.deferred.clear();
    }

    /// Keeps what an innermost loop needs in registers of its own, unless its calls would evict them.
    /// `changing` are the temporaries that the loop itself defines for its body.
    pub(super) fn with_pinned(&mut self, body: &[Stmt], changing: &[Temp], run: impl FnOnce(&mut Self)) {
        let survey = Survey::of(body);
        if survey.has_loop || survey.has_call {
            return run(self);
        }
        let mut invariants = free_temps(body);
        invariants.retain(|temp| !changing.contains(temp) && self.shape(Operand::Temp(*temp)) != Shape::Varying);
        let (words, mut outside) = (self.words, Vec::new());
        for &temp in &invariants {
            let value = self.operand(Operand::Temp(temp));
            let fresh = self.refreshed(value);
            self.define(temp, fresh);
            outside.push((temp, value));
        }
        let effects = Effects::of(body);
        if effects.vars_set.iter().any(|&var| self.is_written_through(var)) {
            self.words = self.refreshed(words);
        }
        let carried = effects.vars_read.intersection(&effects.vars_set).filter(|&&var| !self.is_varying(var));
        for var in carried.copied().collect::<Vec<_>>() {
            let value = self.get(var);
            let fresh = self.refreshed(value);
            self.assign(var, fresh);
        }
        self.pin_addresses_and_constants(body, &invariants);
        self.with_pinned_vectors(body, changing, run);
        outside.into_iter().for_each(|(temp, value)| self.define(temp, value));
        (self.words, self.pinned) = (words, Pinned::default());
    }

    fn pin_addresses_and_constants(&mut self, body: &[Stmt], invariants: &BTreeSet<Temp>) {
        let is_invariant = |operand: Operand| operand.as_temp().is_none_or(|temp| invariants.contains(&temp));
        walk(body, &mut |stmt| {
            self.remember_definition(stmt);
            if let Some((memory, index)) = access(stmt) {
                self.pin_base(memory, index, &is_invariant);
            }
            stmt.visit_operands(&mut |operand| {
                if let Operand::Real(bits) = operand {
                    let value = self.operand(operand);
                    self.pinned.constants.insert(bits, value);
                }
            });
        });
    }

    /// The same value under a new name. The register allocator would reload a value that has lived across
    /// a call at every use in a later loop, and it sees through any copy that does not pass through memory.
    pub(super) fn refreshed(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        if !self.has_call {
            return value;
        }
        let slot = self.stack_slot(WORD.max(ty.bytes() as usize));
        self.ins().stack_store(I64, value, slot, 0);
        self.ins().stack_load(I64, ty, slot, 0)
    }
}
