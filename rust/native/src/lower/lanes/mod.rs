//! Lowers a plan for lanes. Uniform statements, and the first lane of linear values, go through the scalar
//! lowering; only what differs between lanes is handled here.

mod masks;
mod memory;
mod tail;
mod values;

use std::rc::Rc;

use alchemy_air::typed::{Argument, Call, For, Label, Op, Operand, Stmt, Temp, Var};
use cranelift_codegen::ir::{Block, InstBuilder, StackSlot, Value};
use cranelift_frontend::Variable;
use rustc_hash::FxHashMap;

use super::{ACCESS, Lowering, Unit, WORD, machine_type};
use crate::lanes::{Plan, Shape, Stage, batch_of};
use crate::survey::{Survey, poll_period};

/// Cranelift's vectors have 128 bits.
pub const LANES_PER_VECTOR: usize = 2;
/// The iterations that each stage does before the next, few enough for its values to stay in the first cache.
const STRIP: usize = 256;

/// The same value in each of the group's vectors.
type Vectors = Vec<Value>;

/// The state of the lowering inside a loop over groups of iterations.
pub(super) struct Lanes {
    plan: Rc<Plan>,
    /// Hands over to the scalar loop.
    pub bail: Block,
    vectors_per_group: usize,
    /// Varying values, and the constants and invariants that were spread over vectors before a loop.
    vectors: FxHashMap<Operand, Vectors>,
    /// Of linear values whose stride is not constant.
    strides: FxHashMap<Temp, Value>,
    variables: FxHashMap<Var, Vec<Variable>>,
    /// The mask of the lanes that run. It is meaningful only while there are junctions.
    active: Vec<Variable>,
    /// Where to go when no lane is active, the innermost last.
    junctions: Vec<Block>,
    /// The masks of the lanes that have broken to a label.
    arrivals: FxHashMap<Label, Vec<Variable>>,
    /// Conditions of checks, which are tested together when something depends on them.
    pending: Vec<Operand>,
}

/// Holds one value of each iteration of a strip.
type Columns = FxHashMap<Temp, StackSlot>;

impl Lowering<'_, '_> {
    fn lanes(&mut self) -> &mut Lanes {
        self.lanes.as_mut().expect("lanes are being lowered")
    }

    fn plan(&self) -> &Rc<Plan> {
        &self.lanes.as_ref().expect("lanes are being lowered").plan
    }

    pub(super) fn shape(&self, operand: Operand) -> Shape {
        self.lanes.as_ref().map_or(Shape::Uniform, |lanes| lanes.plan.shapes.of_operand(operand))
    }

    pub(super) fn is_varying(&self, var: Var) -> bool {
        self.lanes.as_ref().is_some_and(|lanes| lanes.plan.shapes.varying_vars.contains(&var))
    }

    fn width(&mut self) -> usize {
        self.lanes().vectors_per_group * LANES_PER_VECTOR
    }

    pub(super) fn plan_for_serial(&self, each: &For) -> Option<Plan> {
        let plan = self.lanes.is_none().then(|| Plan::new(&self.program.kernel, each, false, LANES_PER_VECTOR))??;
        // Stages take kilobytes of stack, which recursion would multiply.
        (plan.stages.len() == 1 || !matches!(self.unit, Unit::Function(_))).then_some(plan)
    }

    /// Advances the index, which starts below `to`, over as many whole groups as go through cleanly.
    pub(super) fn run_lanes(&mut self, each: &For, plan: Plan, index: Variable, to: Value) {
        let (bail, after) = (self.cold_block(), self.new_block());
        let start = self.builder.use_var(index);
        let count = self.ins().isub(to, start);
        let spare = self.ins().band_imm_u(count, (plan.vectors() * LANES_PER_VECTOR) as i64 - 1);
        let end = self.ins().isub(to, spare);
        let (rounds, too_few) = (self.ins().isub(end, start), self.int(plan.too_few_rounds()));
        let pays = self.less(too_few, rounds);
        self.require(pays, after);
        let plan = Rc::new(plan);
        let strip_length = if plan.stages.len() > 1 { STRIP as i64 } else { poll_period(&each.body) };
        let strip = |this: &mut Self, end: Value| {
            if plan.polls {
                this.poll(bail);
            }
            this.strip(each.index, &plan, bail, index, end);
        };
        self.in_strips(index, end, strip_length, strip);
        self.jump(after);
        self.enter(bail);
        self.join(after);
    }

    fn strip(&mut self, index_temp: Temp, plan: &Rc<Plan>, bail: Block, index: Variable, end: Value) {
        let start = self.builder.use_var(index);
        let (mut columns, mut strides) = (Columns::default(), FxHashMap::default());
        for stage in &plan.stages {
            let made = stage.outputs.iter().chain(stage.call.iter().map(|(result, _)| result));
            columns.extend(made.map(|&temp| (temp, self.stack_slot(STRIP * WORD))));
            self.lanes = Some(Lanes {
                plan: Rc::clone(plan),
                bail,
                vectors_per_group: stage.vectors,
                vectors: FxHashMap::default(),
                strides,
                variables: FxHashMap::default(),
                active: self.mask_variables(stage.vectors),
                junctions: Vec::new(),
                arrivals: FxHashMap::default(),
                pending: Vec::new(),
            });
            // Definitions from an earlier stage or version of the body name values that are stale here.
            self.definitions.clear();
            // Only the last stage completes iterations.
            let cursor = if stage.call.is_some() { self.counter(start) } else { index };
            if stage.call.is_none() || !stage.body.is_empty() || !stage.outputs.is_empty() {
                self.stage(index_temp, stage, &columns, cursor, start..end);
            }
            if let Some((result, call)) = &stage.call {
                let count = self.ins().isub(end, start);
                self.call_over_strip(*result, call, &columns, count);
            }
            strides = std::mem::take(&mut self.lanes().strides);
        }
        self.lanes = None;
        self.definitions.clear();
    }

    fn stage(
        &mut self,
        index: Temp,
        stage: &Stage,
        columns: &Columns,
        cursor: Variable,
        strip: std::ops::Range<Value>,
    ) {
        let plan = Rc::clone(self.plan());
        let changing: Vec<Temp> = stage.inputs.iter().copied().chain([index]).collect();
        let width = self.width() as i64;
        self.with_pinned(&stage.body, &changing, |this| {
            this.count_up(cursor, width, strip.end, |this, first| {
                if plan.polls && Survey::of(&stage.body).has_loop {
                    let bail = this.lanes().bail;
                    this.poll(bail);
                }
                this.define(index, first);
                let position = this.ins().isub(first, strip.start);
                for &temp in &stage.inputs {
                    let cell = this.cell(columns[&temp], position);
                    this.load_group(temp, cell);
                }
                this.clear_variables(&stage.body);
                if stage.call.is_none() {
                    return this.finish_group(&stage.body, &plan.tail);
                }
                this.block(&stage.body);
                for &temp in &stage.outputs {
                    let cell = this.cell(columns[&temp], position);
                    this.store_vectors(Operand::Temp(temp), cell, 0);
                }
            });
        });
    }

    fn cell(&mut self, column: StackSlot, position: Value) -> Value {
        let (column, offset) = (self.stack_address(column), self.ins().ishl_imm_u(position, i64::from(WORD.ilog2())));
        self.ins().iadd(column, offset)
    }

    fn call_over_strip(&mut self, result: Temp, call: &Call, columns: &Columns, count: Value) {
        let column_of = |operand: Operand| operand.as_temp().and_then(|temp| columns.get(&temp).copied());
        if let Some((batch, argument)) = batch_of(call) {
            let input = column_of(argument).expect("a varying call has a varying argument");
            let arguments = [self.stack_address(input), self.stack_address(columns[&result]), count];
            self.call_address(batch as *const (), &arguments, &[]);
            return;
        }
        let zero = self.int(0);
        let position = self.counter(zero);
        self.count_up(position, 1, count, |this, position| {
            let mut fetch = |operand: Operand| match column_of(operand) {
                Some(column) => {
                    let (cell, ty) = (this.cell(column, position), machine_type(this.program.kernel.type_of(operand)));
                    this.ins().load(ty, ACCESS, cell, 0)
                }
                None => this.operand(operand),
            };
            let arguments: Vec<Value> = scalar_arguments(call).map(&mut fetch).collect();
            let (value, cell) = (this.apply(call.routine, &arguments), this.cell(columns[&result], position));
            this.store_word(value, cell, 0);
        });
    }

    pub(super) fn lanes_block(&mut self, block: &[Stmt]) {
        for stmt in block {
            self.settle_checks_for(stmt);
            self.lanes_statement(stmt);
        }
        self.settle_checks();
    }

    fn lanes_statement(&mut self, stmt: &Stmt) {
        let differs = |operand: Operand| self.shape(operand) != Shape::Uniform;
        match *stmt {
            Stmt::Let(temp, ref op) if self.shape(Operand::Temp(temp)) == Shape::Varying => {
                let vectors = match *op {
                    Op::Get(var) => self.get_lanes(var),
                    Op::Load(memory, index) => self.load_lanes(memory, index),
                    Op::Call(ref call) => self.call_lanes(call),
                    _ => self.compute_lanes(op),
                };
                self.lanes().vectors.insert(Operand::Temp(temp), vectors);
                self.remember_definition(stmt);
            }
            Stmt::Let(temp, ref op) => {
                self.statement(stmt);
                self.derive_stride(temp, op);
            }
            Stmt::Set(var, value) if self.is_varying(var) => self.set_lanes(var, value),
            Stmt::Store { array, index, value } => self.store_lanes(array, index, value),
            Stmt::Check(condition, _) if differs(condition) => self.check_lanes(condition),
            Stmt::If { condition, .. } if differs(condition) => self.branch_lanes(stmt),
            Stmt::Break(label) if self.plan().shapes.divergent_labels.contains(&label) => self.break_lanes(label),
            Stmt::Scope(..) | Stmt::Loop(..) | Stmt::For(_) => self.labelled_lanes(stmt),
            _ => self.statement(stmt),
        }
    }
}

fn scalar_arguments(call: &Call) -> impl Iterator<Item = Operand> {
    call.arguments.iter().map(|argument| match *argument {
        Argument::Scalar(operand) => operand,
        _ => unreachable!("lanes call routines with scalars only"),
    })
}
