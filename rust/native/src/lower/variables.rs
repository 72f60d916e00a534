//! Variables live in registers. Visible ones are also written through to the frame.

use alchemy_air::typed::{Effects, Stmt, Var};
use cranelift_codegen::ir::Value;
use cranelift_frontend::Variable;

use super::{Lowering, Unit, WORD, machine_type, zero_of};

impl Lowering<'_, '_> {
    /// Gives a register to each variable that is both set and read. The others need none, or are constant.
    pub(super) fn declare_variables(&mut self, body: &[Stmt]) {
        let effects = Effects::of(body);
        for &var in effects.vars_set.intersection(&effects.vars_read) {
            let zero = self.operand(zero_of(self.program.kernel.vars[var.index()].ty));
            self.assign(var, zero);
            self.reload(var);
        }
    }

    pub(super) fn reload(&mut self, var: Var) {
        if let Some(value) = self.load_from_frame(var) {
            self.assign(var, value);
        }
    }

    fn load_from_frame(&mut self, var: Var) -> Option<Value> {
        let word = self.program.layout.word(var)?;
        Some(self.load_word(self.program.kernel.vars[var.index()].ty, self.words, word * WORD))
    }

    fn variable(&mut self, var: Var) -> Variable {
        let ty = machine_type(self.program.kernel.vars[var.index()].ty);
        *self.variables.entry(var).or_insert_with(|| self.builder.declare_var(ty))
    }

    pub(super) fn get(&mut self, var: Var) -> Value {
        match self.variables.get(&var) {
            Some(&variable) => self.builder.use_var(variable),
            None => self
                .load_from_frame(var)
                .unwrap_or_else(|| self.operand(zero_of(self.program.kernel.vars[var.index()].ty))),
        }
    }

    /// Changes the register alone.
    pub(super) fn assign(&mut self, var: Var, value: Value) {
        let variable = self.variable(var);
        self.builder.def_var(variable, value);
    }

    pub(super) fn set(&mut self, var: Var, value: Value) {
        self.assign(var, value);
        if !self.deferred.contains(&var) {
            self.write_through(var, value);
        }
    }

    pub(super) fn write_deferred(&mut self) {
        for var in self.deferred.clone() {
            let value = self.get(var);
            self.write_through(var, value);
        }
    }

    pub(super) fn is_written_through(&self, var: Var) -> bool {
        matches!(self.unit, Unit::Kernel) && self.program.layout.word(var).is_some()
    }

    pub(super) fn write_through(&mut self, var: Var, value: Value) {
        if let Some(word) = self.program.layout.word(var).filter(|_| self.is_written_through(var)) {
            self.store_word(value, self.words, word * WORD);
        }
    }
}
