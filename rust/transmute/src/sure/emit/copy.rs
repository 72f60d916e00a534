//! Copies statements of the original nest to a new place.

use alchemy_air::typed::{
    Argument, Array, Block, For, FunctionId, Label, Memory, Op, Operand, SkeletonExpr, Stmt, Temp, Var, walk, walk_mut,
};
use rustc_hash::FxHashMap;

use super::Generator;
use crate::sure::homes::{Home, filled_by};
use crate::sure::nest::Level;

/// What stands for the parts of the original nest in one copy of its body.
#[derive(Clone, Default)]
pub struct Instance {
    temps: FxHashMap<Temp, Operand>,
    labels: FxHashMap<Label, Label>,
    pub vars: FxHashMap<Var, Var>,
    pub arrays: FxHashMap<Array, Array>,
    /// The variables that are set to true when a home is filled.
    pub marks: FxHashMap<Home, Var>,
    /// Whether the copy uses the original variables and arrays instead of private ones.
    is_public: bool,
}

impl Instance {
    pub fn public() -> Instance {
        Instance { is_public: true, ..Instance::default() }
    }

    pub fn define(&mut self, temp: Temp, value: Operand) {
        self.temps.insert(temp, value);
    }
}

impl Generator<'_, '_> {
    pub fn compute_invariants(&mut self) {
        for &(temp, op) in &self.plan.nest.values.invariants {
            let mut op = op.clone();
            op.visit_operands_mut(&mut |operand| *operand = self.invariant(*operand));
            let value = self.emit(op);
            self.invariants.insert(temp, value);
        }
    }

    pub fn invariant(&self, operand: Operand) -> Operand {
        operand.as_temp().and_then(|temp| self.invariants.get(&temp)).copied().unwrap_or(operand)
    }

    pub fn value(&self, operand: Operand, instance: &Instance) -> Operand {
        operand.as_temp().and_then(|temp| instance.temps.get(&temp)).copied().unwrap_or_else(|| self.invariant(operand))
    }

    /// Gives a loop of the band its index, and computes its closed values.
    pub fn enter(&mut self, level: &Level, index: Operand, instance: &mut Instance) {
        instance.define(level.each.index, index);
        level.lets.iter().for_each(|stmt| self.copy(stmt, instance));
    }

    pub fn var(&mut self, var: Var, instance: &mut Instance) -> Var {
        if instance.is_public || !self.plan.nest.private.contains(&Home::Var(var)) {
            return var;
        }
        let ty = self.kernel.vars[var.index()].ty;
        *instance.vars.entry(var).or_insert_with(|| self.kernel.new_var(ty, false))
    }

    pub fn array(&mut self, array: Array, instance: &mut Instance) -> Array {
        if instance.is_public || !self.plan.nest.private.contains(&Home::Array(array)) {
            return array;
        }
        let element = self.kernel.arrays[array.index()].element;
        *instance.arrays.entry(array).or_insert_with(|| self.kernel.new_array(element, false))
    }

    pub fn copy(&mut self, original: &Stmt, instance: &mut Instance) {
        let mut stmt = match original {
            Stmt::Let(temp, _) if self.invariants.contains_key(temp) => return,
            Stmt::If { condition, then, otherwise } => Stmt::If {
                condition: self.value(*condition, instance),
                then: self.copy_block(then, instance),
                otherwise: self.copy_block(otherwise, instance),
            },
            Stmt::Scope(label, body) => Stmt::Scope(self.label(*label, instance), self.copy_block(body, instance)),
            Stmt::Loop(label, body) => Stmt::Loop(self.label(*label, instance), self.copy_block(body, instance)),
            Stmt::For(each) => Stmt::For(self.copy_loop(each, instance)),
            Stmt::Skeleton(SkeletonExpr { name, each }) => {
                Stmt::Skeleton(SkeletonExpr { name: *name, each: self.copy_loop(each, instance) })
            }
            _ => self.renamed(original.clone(), instance),
        };
        if let Stmt::Let(temp, op) = stmt {
            return instance.define(temp, self.emit(op));
        }
        self.redirect_exits(&mut stmt);
        self.push(stmt);
        if let Some(&mark) = filled_by(original).and_then(|home| instance.marks.get(&home)) {
            self.set(mark, Operand::TRUE);
        }
    }

    fn copy_block(&mut self, block: &[Stmt], instance: &mut Instance) -> Block {
        self.open();
        block.iter().for_each(|stmt| self.copy(stmt, instance));
        self.close()
    }

    fn label(&mut self, label: Label, instance: &mut Instance) -> Label {
        *instance.labels.entry(label).insert_entry(self.kernel.new_label()).get()
    }

    fn copy_loop(&mut self, each: &For, instance: &mut Instance) -> For {
        let (from, to) = (self.value(each.from, instance), self.value(each.to, instance));
        let mut copy = For { origin: each.origin, retreat: each.retreat, ..super::new_for(self, from, to) };
        instance.labels.insert(each.label, copy.label);
        instance.define(each.index, Operand::Temp(copy.index));
        copy.body = self.copy_block(&each.body, instance);
        copy
    }

    /// Leads the exits of the functions that a block calls to the start of the strip too. A function has its
    /// caller's position built in, so nothing outside the nest calls it.
    pub fn redirect_callees(&mut self, block: &[Stmt], seen: &mut Vec<FunctionId>) {
        walk(block, &mut |stmt| {
            let &Stmt::Invoke { function, .. } = stmt else { return };
            if !seen.contains(&function) {
                seen.push(function);
                let mut body = std::mem::take(&mut self.kernel.functions[function.index()].body);
                walk_mut(&mut body, &mut |stmt| self.redirect_exits(stmt));
                self.redirect_callees(&body, seen);
                self.kernel.functions[function.index()].body = body;
            }
        });
    }

    fn redirect_exits(&mut self, stmt: &mut Stmt) {
        match stmt {
            Stmt::Check(_, exit) | Stmt::Poll(exit) | Stmt::Exit(exit) => *exit = self.redirect(*exit),
            Stmt::Allocate { exit, .. } | Stmt::Copy { exit, .. } => *exit = self.redirect(*exit),
            Stmt::For(each) | Stmt::Skeleton(SkeletonExpr { each, .. }) => {
                each.retreat = each.retreat.map(|exit| self.redirect(exit));
            }
            _ => {}
        }
    }

    /// A statement without blocks.
    fn renamed(&mut self, mut stmt: Stmt, instance: &mut Instance) -> Stmt {
        stmt.visit_operands_mut(&mut |operand| *operand = self.value(*operand, instance));
        match &mut stmt {
            Stmt::Let(_, Op::Get(var)) | Stmt::Set(var, _) => *var = self.var(*var, instance),
            Stmt::Let(_, Op::Load(memory, _) | Op::Freeze(memory, _)) => self.rename_memory(memory, instance),
            Stmt::Let(_, Op::Call(call)) => self.rename_arguments(&mut call.arguments, instance),
            Stmt::Store { array, .. } | Stmt::Allocate { array, .. } => *array = self.array(*array, instance),
            Stmt::Copy { to, from, .. } => {
                self.rename_memory(from, instance);
                *to = self.array(*to, instance);
            }
            Stmt::Move { to, from } => (*to, *from) = (self.array(*to, instance), self.array(*from, instance)),
            Stmt::Break(label) => *label = instance.labels[label],
            Stmt::Invoke { arguments, results, .. } => {
                self.rename_arguments(arguments, instance);
                for result in results {
                    let ty = self.kernel.temps[result.index()];
                    let fresh = self.kernel.new_temp(ty);
                    instance.define(std::mem::replace(result, fresh), Operand::Temp(fresh));
                }
            }
            _ => {}
        }
        stmt
    }

    fn rename_memory(&mut self, memory: &mut Memory, instance: &mut Instance) {
        if let Memory::Array(array) = memory {
            *array = self.array(*array, instance);
        }
    }

    fn rename_arguments(&mut self, arguments: &mut [Argument], instance: &mut Instance) {
        for argument in arguments {
            match argument {
                Argument::Scalar(_) => {}
                Argument::Reads(memory) => self.rename_memory(memory, instance),
                Argument::Writes(array) => *array = self.array(*array, instance),
            }
        }
    }
}
