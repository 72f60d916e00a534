//! Values and variables in lanes.

use alchemy_air::typed::{Binary, Call, Effects, Op, Operand, Stmt, Temp, Type, Var, walk};
use cranelift_codegen::ir::types::{F64, I8, I64};
use cranelift_codegen::ir::{self, InstBuilder, Value};
use cranelift_frontend::Variable;

use super::{LANES_PER_VECTOR, Vectors, scalar_arguments};
use crate::lanes::{Shape, batch_of, is_scalar_only};
use crate::lower::{ACCESS, Lowering, WORD, zero_of};
use crate::survey::definitions;

pub(super) const VECTOR_BYTES: usize = LANES_PER_VECTOR * WORD;

pub(super) fn vector_type(ty: Type) -> ir::Type {
    if ty == Type::Real { F64 } else { I64 }.by(LANES_PER_VECTOR as u32).expect("Cranelift has vectors of this width")
}

impl Lowering<'_, '_> {
    pub(super) fn vectors(&mut self, operand: Operand) -> Vectors {
        if let Some(vectors) = self.lanes().vectors.get(&operand) {
            return vectors.clone();
        }
        let scalar = if let Operand::Bool(holds) = operand { Operand::Int(-i64::from(holds)) } else { operand };
        let (first, count) = (self.operand(scalar), self.lanes().vectors_per_group);
        let spread = self.spread(first);
        if self.shape(operand) == Shape::Uniform {
            return vec![spread; count];
        }
        let steps: Vec<Value> = (0..self.width()).map(|lane| self.step(operand, lane)).collect();
        self.pack(&steps).into_iter().map(|steps| self.ins().iadd(spread, steps)).collect()
    }

    /// A boolean becomes a mask.
    fn widen(&mut self, scalar: Value) -> Value {
        if self.type_of(scalar) == I8 { self.ins().bmask(I64, scalar) } else { scalar }
    }

    pub(super) fn spread(&mut self, scalar: Value) -> Value {
        let scalar = self.widen(scalar);
        let ty = vector_type(if self.type_of(scalar) == F64 { Type::Real } else { Type::Int });
        self.ins().splat(ty, scalar)
    }

    /// Takes a scalar for each lane.
    pub(super) fn pack(&mut self, scalars: &[Value]) -> Vectors {
        let pack_one = |scalars: &[Value]| {
            let first = self.spread(scalars[0]);
            (1..)
                .zip(&scalars[1..])
                .fold(first, |vector, (lane, &scalar)| self.ins().insertlane(vector, scalar, lane as u8))
        };
        scalars.chunks(LANES_PER_VECTOR).map(pack_one).collect()
    }

    pub(super) fn extract(&mut self, vectors: &[Value], lane: usize) -> Value {
        self.ins().extractlane(vectors[lane / LANES_PER_VECTOR], (lane % LANES_PER_VECTOR) as u8)
    }

    /// The value in one lane, as a scalar.
    pub(super) fn lane(&mut self, operand: Operand, lane: usize) -> Value {
        match self.shape(operand) {
            Shape::Uniform => self.operand(operand),
            Shape::Linear(_) => {
                let (first, step) = (self.operand(operand), self.step(operand, lane));
                self.ins().iadd(first, step)
            }
            Shape::Varying => {
                let vectors = self.vectors(operand);
                let scalar = self.extract(&vectors, lane);
                if self.program.kernel.type_of(operand) != Type::Bool {
                    return scalar;
                }
                let byte = self.ins().ireduce(I8, scalar);
                self.ins().band_imm_u(byte, 1)
            }
        }
    }

    /// How far a uniform or linear value is in this lane from the first.
    pub(super) fn step(&mut self, operand: Operand, lane: usize) -> Value {
        match (self.shape(operand), operand) {
            (Shape::Linear(None), Operand::Temp(temp)) if lane > 0 => {
                let stride = self.lanes().strides[&temp];
                if lane == 1 { stride } else { self.ins().imul_imm_u(stride, lane as i64) }
            }
            (Shape::Linear(Some(stride)), _) => self.int(stride * lane as i64),
            _ => self.int(0),
        }
    }

    pub(super) fn derive_stride(&mut self, temp: Temp, op: &Op) {
        let (Shape::Linear(None), &Op::Binary(binary, a, b)) = (self.shape(Operand::Temp(temp)), op) else { return };
        let stride = match (binary, self.shape(a), self.shape(b)) {
            (Binary::Multiply, Shape::Linear(Some(1)), _) => self.operand(b),
            (Binary::Add | Binary::Subtract, _, Shape::Uniform) => self.step(a, 1),
            _ => self.compute(op, &mut |this, operand| match (binary, this.shape(operand)) {
                (Binary::Multiply, Shape::Uniform) => this.operand(operand),
                _ => this.step(operand, 1),
            }),
        };
        self.lanes().strides.insert(temp, stride);
    }

    pub(super) fn compute_lanes(&mut self, op: &Op) -> Vectors {
        if is_scalar_only(&self.program.kernel, op) {
            let lanes = 0..self.width();
            let scalars: Vec<Value> = lanes.map(|lane| self.compute(op, &mut |this, it| this.lane(it, lane))).collect();
            return self.pack(&scalars);
        }
        let mut operands = Vec::new();
        op.visit_operands(&mut |operand| operands.push((operand, self.vectors(operand))));
        let of =
            |wanted: Operand| &operands.iter().find(|(operand, _)| *operand == wanted).expect("all were visited").1;
        (0..self.lanes().vectors_per_group).map(|part| self.compute(op, &mut |_, operand| of(operand)[part])).collect()
    }

    pub(super) fn call_lanes(&mut self, call: &Call) -> Vectors {
        let width = self.width();
        if let Some((batch, argument)) = batch_of(call) {
            let [input, output] = [(); 2].map(|()| self.stack_slot(width * WORD));
            let arguments = [self.stack_address(input), self.stack_address(output), self.int(width as i64)];
            self.store_vectors(argument, arguments[0], 0);
            self.call_address(batch as *const (), &arguments, &[]);
            return self.load_vectors(Type::Real, arguments[1], 0);
        }
        let call_one = |lane| {
            let arguments: Vec<Value> = scalar_arguments(call).map(|operand| self.lane(operand, lane)).collect();
            self.apply(call.routine, &arguments)
        };
        let scalars: Vec<Value> = (0..width).map(call_one).collect();
        self.pack(&scalars)
    }

    pub(super) fn load_vectors(&mut self, ty: Type, address: Value, displacement: i32) -> Vectors {
        let displacements = (displacement..).step_by(VECTOR_BYTES).take(self.lanes().vectors_per_group);
        displacements.map(|displacement| self.ins().load(vector_type(ty), ACCESS, address, displacement)).collect()
    }

    pub(super) fn store_vectors(&mut self, operand: Operand, address: Value, displacement: i32) {
        for (vector, displacement) in self.vectors(operand).into_iter().zip((displacement..).step_by(VECTOR_BYTES)) {
            self.ins().store(ACCESS, vector, address, displacement);
        }
    }

    /// Defines the temporary by what [`Lowering::store_vectors`] wrote.
    pub(super) fn load_group(&mut self, temp: Temp, address: Value) {
        if self.shape(Operand::Temp(temp)) == Shape::Varying {
            let vectors = self.load_vectors(self.program.kernel.temps[temp.index()], address, 0);
            self.lanes().vectors.insert(Operand::Temp(temp), vectors);
        } else {
            let first = self.load_word(Type::Int, address, 0);
            self.define(temp, first);
        }
    }

    pub(super) fn mask_variables(&mut self, count: usize) -> Vec<Variable> {
        (0..count).map(|_| self.builder.declare_var(vector_type(Type::Bool))).collect()
    }

    pub(super) fn read(&mut self, variables: &[Variable]) -> Vectors {
        variables.iter().map(|&variable| self.builder.use_var(variable)).collect()
    }

    pub(super) fn write(&mut self, variables: &[Variable], vectors: &[Value]) {
        variables.iter().zip(vectors).for_each(|(&variable, &vector)| self.builder.def_var(variable, vector));
    }

    /// So that no group seems to depend on the one before.
    pub(super) fn clear_variables(&mut self, body: &[Stmt]) {
        let effects = Effects::of(body);
        for &var in effects.vars_set.union(&effects.vars_read) {
            if self.is_varying(var) {
                let ty = self.program.kernel.vars[var.index()].ty;
                let zeros = self.vectors(zero_of(ty));
                let variables: Vec<Variable> =
                    zeros.iter().map(|_| self.builder.declare_var(vector_type(ty))).collect();
                self.write(&variables, &zeros);
                self.lanes().variables.insert(var, variables);
            }
        }
    }

    pub(super) fn get_lanes(&mut self, var: Var) -> Vectors {
        let variables = self.lanes().variables[&var].clone();
        self.read(&variables)
    }

    pub(super) fn set_lanes(&mut self, var: Var, value: Operand) {
        let mut vectors = self.vectors(value);
        if let Some(active) = self.partial_mask().filter(|_| self.plan().shapes.blended_vars.contains(&var)) {
            for ((new, old), mask) in vectors.iter_mut().zip(self.get_lanes(var)).zip(active) {
                *new = self.select(mask, *new, old);
            }
        }
        let variables = self.lanes().variables[&var].clone();
        self.write(&variables, &vectors);
    }

    /// Runs an innermost loop with the constants and invariants of its varying operations ready in vectors.
    pub(in crate::lower) fn with_pinned_vectors(
        &mut self,
        body: &[Stmt],
        changing: &[Temp],
        run: impl FnOnce(&mut Self),
    ) {
        let Some(outside) = self.lanes.as_ref().map(|lanes| lanes.vectors.clone()) else { return run(self) };
        let (mut seen, mut needed) = (changing.iter().copied().map(Operand::Temp).collect::<Vec<_>>(), Vec::new());
        walk(body, &mut |stmt| {
            let is_vector_work = match *stmt {
                Stmt::Let(temp, _) => self.shape(Operand::Temp(temp)) == Shape::Varying,
                Stmt::Set(var, _) => self.is_varying(var),
                _ => matches!(stmt, Stmt::Store { .. }),
            };
            stmt.visit_operands(&mut |operand| {
                if is_vector_work && !seen.contains(&operand) {
                    seen.push(operand);
                    needed.push(operand);
                }
            });
            seen.extend(definitions(stmt).iter().copied().map(Operand::Temp));
        });
        for operand in needed {
            let mut vectors = self.vectors(operand);
            if self.shape(operand) == Shape::Varying {
                vectors.iter_mut().for_each(|vector| *vector = self.refreshed(*vector));
            }
            self.lanes().vectors.insert(operand, vectors);
        }
        run(self);
        self.lanes().vectors = outside;
    }
}
