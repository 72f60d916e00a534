//! Calls of routines, of the kernel's functions and of skeletons.

use alchemy_air::typed::{Argument, Call, For, FunctionId, Memory, Operand, Routine, Temp, Type};
use alchemy_runtime::{FINISHED, Worker};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder, Value};

use super::counted::Progress;
use super::{Lowering, WORD, machine_type, return_types, signature};
use crate::program::{Capture, DECLINED, Site};

impl Lowering<'_, '_> {
    fn call_value(&mut self, callee: Value, arguments: &[Value], results: &[ir::Type]) -> &[Value] {
        let parameters = arguments.iter().map(|&argument| self.type_of(argument));
        let signature = signature(self.builder.func.signature.call_conv, parameters, results);
        let signature = self.builder.import_signature(signature);
        let call = self.ins().call_indirect(signature, callee, arguments);
        self.builder.inst_results(call)
    }

    pub(super) fn call_address(&mut self, callee: *const (), arguments: &[Value], results: &[ir::Type]) -> &[Value] {
        let callee = self.pointer(callee);
        self.call_value(callee, arguments, results)
    }

    fn argument(&mut self, argument: Argument) -> Value {
        match argument {
            Argument::Scalar(operand) => self.operand(operand),
            Argument::Reads(memory) => self.first_element(memory),
            Argument::Writes(array) => self.first_element(Memory::Array(array)),
        }
    }

    pub(super) fn call_routine(&mut self, call: &Call) -> Value {
        let arguments: Vec<Value> = call.arguments.iter().map(|&argument| self.argument(argument)).collect();
        self.apply(call.routine, &arguments)
    }

    pub(super) fn apply(&mut self, routine: Routine, arguments: &[Value]) -> Value {
        self.call_address(routine.address as *const (), arguments, &[machine_type(routine.result)])[0]
    }

    pub(super) fn invoke(&mut self, function: FunctionId, arguments: &[Argument], results: &[Temp]) {
        let mut passed = vec![self.worker];
        passed.extend(arguments.iter().map(|&argument| self.argument(argument)));
        let entry = self.pointer(&self.program.function_table[function.index()]);
        let callee = self.load_word(Type::Int, entry, 0);
        let types = return_types(&self.program.kernel.functions[function.index()]);
        let returned = self.call_value(callee, &passed, &types).to_vec();
        self.leave_unless_finished(returned[0], |_| {});
        results.iter().zip(&returned[1..]).for_each(|(&temp, &value)| self.define(temp, value));
    }

    fn leave_unless_finished(&mut self, status: Value, before_leaving: impl FnOnce(&mut Self)) {
        let (next, stopped) = (self.new_block(), self.cold_block());
        let is_finished = self.ins().icmp_imm_s(IntCC::Equal, status, FINISHED);
        self.branch(is_finished, next, stopped);
        self.enter(stopped);
        before_leaving(self);
        self.leave(status);
        self.enter(next);
    }

    pub(super) fn skeleton(&mut self, each: &For) {
        let (from, to) = (self.operand(each.from), self.operand(each.to));
        let progress = each.progress.map(Progress::Var);
        let Some(site) = self.program.site(each) else { return self.counted(each, from..to, progress, None) };
        let (inline, after) = (self.new_block(), self.new_block());
        let has_iterations = self.less(from, to);
        self.require(has_iterations, after);
        if let Some(limit) = site.inline_below {
            let count = self.ins().isub(to, from);
            let is_short = self.ins().icmp_imm_s(IntCC::UnsignedLessThan, count, limit);
            self.divert(is_short, inline);
        }
        let status = self.call_site(site, from, to);
        if site.inline_below.is_some() {
            let is_declined = self.ins().icmp_imm_s(IntCC::Equal, status, DECLINED);
            self.divert(is_declined, inline);
        }
        self.leave_unless_finished(status, |this| {
            let index = this.load_word(Type::Int, this.worker, Worker::STOPPED_AT);
            progress.into_iter().for_each(|progress| this.report(progress, index));
        });
        if site.inline_below.is_some() {
            self.jump(after);
            self.enter(inline);
            self.counted(each, from..to, progress, None);
        }
        self.join(after);
    }

    fn call_site(&mut self, site: &Site, from: Value, to: Value) -> Value {
        let slot = self.stack_slot(site.captures.len() * WORD);
        let captures = self.stack_address(slot);
        for (position, &capture) in site.captures.iter().enumerate() {
            let value = match capture {
                Capture::Temp(temp) => self.operand(Operand::Temp(temp)),
                Capture::Var(var) => self.get(var),
                Capture::Array(array) => self.first_element(Memory::Array(array)),
            };
            self.store_word(value, captures, position * WORD);
        }
        let arguments = [self.pointer(site), self.pointer(self.program), self.worker, captures, from, to];
        self.call_address(Site::run as *const (), &arguments, &[I64])[0]
    }
}
