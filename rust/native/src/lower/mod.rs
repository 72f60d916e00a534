//! Lowers typed AIR to Cranelift's IR, one function at a time.
//!
//! Every function takes the runtime's `Worker` first, and returns a status first: the number of an exit,
//! or `FINISHED`.

mod arithmetic;
mod arrays;
mod calls;
mod control;
mod counted;
mod lanes;
mod variables;

use std::collections::BTreeSet;

use alchemy_air::typed::{Array, Exit, Function, Label, Op, Operand, Stmt, Temp, Type, Var};
use alchemy_runtime::{FINISHED, Worker};
use cranelift_codegen::ir::types::{F64, I8, I64};
use cranelift_codegen::ir::{
    self, AbiParam, InstBuilder, MemFlagsData, Signature, StackSlotData, StackSlotKind, Value,
};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder, Variable};
use rustc_hash::FxHashMap;

use self::arrays::Home;
use self::counted::{Pinned, Progress};
pub use self::lanes::LANES_PER_VECTOR;
use self::lanes::Lanes;
use crate::lanes::Plan;
use crate::machine::Executable;
use crate::program::{Capture, Program, Site};
use crate::survey::Survey;

const WORD: usize = size_of::<u64>();
/// Accesses never trap, and vectors may be unaligned.
const ACCESS: MemFlagsData = MemFlagsData::new().with_notrap();

/// The source of one machine function.
#[derive(Clone, Copy)]
pub enum Unit<'a> {
    Kernel,
    /// Takes its parameters, and returns its results after the status.
    Function(&'a Function),
    /// A `Chunk` for the runtime.
    Chunk(&'a Site),
}

pub fn compile(program: &Program, unit: Unit) -> Result<Executable, String> {
    Executable::build(|builder, isa| Lowering::start(program, unit, builder, isa.default_call_conv()).finish())
}

struct Lowering<'a, 'f> {
    program: &'a Program,
    unit: Unit<'a>,
    builder: &'a mut FunctionBuilder<'f>,
    worker: Value,
    /// The address of the visible variables.
    words: Value,
    has_call: bool,
    /// Sets up the arrays on the stack. It runs first but is filled last, when they are known.
    prologue: ir::Block,
    /// Releases them. It takes the function's return values.
    epilogue: ir::Block,
    values: Vec<Option<Value>>,
    /// The operations that branches and addresses look through.
    definitions: FxHashMap<Temp, Op>,
    variables: FxHashMap<Var, Variable>,
    /// Visible variables that the current loop writes to the frame only when it pauses or ends.
    deferred: BTreeSet<Var>,
    homes: std::collections::BTreeMap<Array, Home>,
    labels: FxHashMap<Label, ir::Block>,
    /// The ways out of the function, the innermost last.
    ways_out: Vec<WayOut>,
    pinned: Pinned,
    lanes: Option<Lanes>,
}

/// The cold code that takes exits inside one loop that reports its progress, or outside all such loops.
struct WayOut {
    /// Takes the status.
    leave: ir::Block,
    exits: std::collections::BTreeMap<Exit, ir::Block>,
}

fn machine_type(ty: Type) -> ir::Type {
    match ty {
        Type::Bool => I8,
        Type::Int => I64,
        Type::Real => F64,
    }
}

fn signature(convention: CallConv, parameters: impl Iterator<Item = ir::Type>, results: &[ir::Type]) -> Signature {
    let returns = results.iter().copied().map(AbiParam::new).collect();
    Signature { params: parameters.map(AbiParam::new).collect(), returns, call_conv: convention }
}

/// The status, then the results.
fn return_types(function: &Function) -> Vec<ir::Type> {
    [I64].into_iter().chain(function.results.iter().copied().map(machine_type)).collect()
}

impl<'a> Unit<'a> {
    fn body(self, program: &'a Program) -> &'a [Stmt] {
        match self {
            Unit::Kernel => &program.kernel.body,
            Unit::Function(function) => &function.body,
            Unit::Chunk(site) => &site.each.body,
        }
    }

    fn signature(self, program: &Program, convention: CallConv) -> Signature {
        match self {
            Unit::Kernel => signature(convention, [I64].into_iter(), &[I64]),
            Unit::Chunk(_) => signature(convention, [I64; 4].into_iter(), &[I64]),
            Unit::Function(function) => {
                let parameters =
                    function.parameters.iter().map(|temp| machine_type(program.kernel.temps[temp.index()]));
                signature(convention, [I64].into_iter().chain(parameters), &return_types(function))
            }
        }
    }
}

impl<'a, 'f> Lowering<'a, 'f> {
    fn start(program: &'a Program, unit: Unit<'a>, builder: &'a mut FunctionBuilder<'f>, convention: CallConv) -> Self {
        builder.func.signature = unit.signature(program, convention);
        let [entry, prologue, epilogue] = [(); 3].map(|()| builder.create_block());
        builder.append_block_params_for_function_params(entry);
        builder.append_block_params_for_function_returns(epilogue);
        builder.switch_to_block(entry);
        builder.seal_block(entry);
        let worker = builder.block_params(entry)[0];
        let words = builder.ins().load(I64, ACCESS, worker, Worker::WORDS as i32);
        Lowering {
            program,
            unit,
            builder,
            worker,
            words,
            has_call: Survey::of(unit.body(program)).has_call,
            prologue,
            epilogue,
            values: vec![None; program.kernel.temps.len()],
            definitions: FxHashMap::default(),
            variables: FxHashMap::default(),
            deferred: BTreeSet::new(),
            homes: Default::default(),
            labels: FxHashMap::default(),
            ways_out: Vec::new(),
            pinned: Pinned::default(),
            lanes: None,
        }
    }

    fn finish(mut self) {
        let entry = self.builder.current_block().expect("the entry block is open");
        let arguments = self.builder.block_params(entry)[1..].to_vec();
        let body = self.new_block();
        self.jump(self.prologue);
        self.builder.func.layout.append_block(self.prologue);
        self.builder.switch_to_block(body);

        self.open_way_out();
        self.declare_variables(self.unit.body(self.program));
        self.body(&arguments);
        let finished = self.int(FINISHED);
        self.return_without_results(finished);
        let status = self.close_way_out();
        self.return_without_results(status);

        self.enter(self.epilogue);
        self.release_arrays();
        let returned = self.builder.block_params(self.epilogue).to_vec();
        self.ins().return_(&returned);

        self.enter(self.prologue);
        self.initialise_arrays();
        self.jump(body);
    }

    fn body(&mut self, arguments: &[Value]) {
        match self.unit {
            Unit::Kernel => self.block(&self.program.kernel.body),
            Unit::Function(function) => {
                function.parameters.iter().zip(arguments).for_each(|(&temp, &value)| self.define(temp, value));
                self.block(&function.body);
            }
            Unit::Chunk(site) => {
                self.receive(&site.captures, arguments[0]);
                let plan = Plan::new(&self.program.kernel, &site.each, true, LANES_PER_VECTOR);
                self.counted(&site.each, arguments[1]..arguments[2], Some(Progress::Worker), plan);
            }
        }
    }

    fn receive(&mut self, captures: &[Capture], address: Value) {
        let kernel = &self.program.kernel;
        for (position, &capture) in captures.iter().enumerate() {
            match capture {
                Capture::Temp(temp) => {
                    let value = self.load_word(kernel.temps[temp.index()], address, position * WORD);
                    self.define(temp, value);
                }
                Capture::Var(var) => {
                    let value = self.load_word(kernel.vars[var.index()].ty, address, position * WORD);
                    self.assign(var, value);
                }
                Capture::Array(array) => {
                    let data = self.load_word(Type::Int, address, position * WORD);
                    self.homes.insert(array, Home::Captured(data));
                }
            }
        }
    }

    fn return_without_results(&mut self, status: Value) {
        let mut returned = vec![status];
        if let Unit::Function(function) = self.unit {
            returned.extend(function.results.iter().map(|&ty| self.operand(zero_of(ty))));
        }
        self.jump_with(self.epilogue, &returned);
    }

    fn ins(&mut self) -> FuncInstBuilder<'_, 'f> {
        self.builder.ins()
    }

    fn type_of(&self, value: Value) -> ir::Type {
        self.builder.func.dfg.value_type(value)
    }

    fn int(&mut self, value: i64) -> Value {
        self.ins().iconst(I64, value)
    }

    fn pointer<T>(&mut self, pointer: *const T) -> Value {
        self.int(pointer.expose_provenance() as i64)
    }

    fn operand(&mut self, operand: Operand) -> Value {
        match operand {
            Operand::Temp(temp) => self.values[temp.index()].expect("a temporary is defined before its use"),
            Operand::Bool(value) => self.ins().iconst(I8, i64::from(value)),
            Operand::Int(value) => self.int(value),
            Operand::Real(bits) => match self.pinned.constants.get(&bits) {
                Some(&value) => value,
                None => self.ins().f64const(ir::immediates::Ieee64::with_bits(bits)),
            },
        }
    }

    fn define(&mut self, temp: Temp, value: Value) {
        self.values[temp.index()] = Some(value);
    }

    fn definition(&self, operand: Operand) -> Option<&Op> {
        self.definitions.get(&operand.as_temp()?)
    }

    fn remember_definition(&mut self, stmt: &Stmt) {
        if let Stmt::Let(temp, op @ (Op::Unary(..) | Op::Binary(..) | Op::Compare(..))) = stmt {
            self.definitions.insert(*temp, op.clone());
        }
    }

    fn stack_slot(&mut self, bytes: usize) -> ir::StackSlot {
        const VECTOR_ALIGNMENT_SHIFT: u8 = 4;
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, bytes as u32, VECTOR_ALIGNMENT_SHIFT);
        self.builder.create_sized_stack_slot(slot)
    }

    fn stack_address(&mut self, slot: ir::StackSlot) -> Value {
        self.ins().stack_addr(I64, slot, 0)
    }

    fn load_word(&mut self, ty: Type, address: Value, offset: usize) -> Value {
        let word = self.ins().load(if ty == Type::Real { F64 } else { I64 }, ACCESS, address, offset as i32);
        if ty == Type::Bool { self.ins().ireduce(I8, word) } else { word }
    }

    fn store_word(&mut self, value: Value, address: Value, offset: usize) {
        let word = if self.type_of(value) == I8 { self.ins().uextend(I64, value) } else { value };
        self.ins().store(ACCESS, word, address, offset as i32);
    }
}

fn zero_of(ty: Type) -> Operand {
    match ty {
        Type::Bool => Operand::FALSE,
        Type::Int => Operand::ZERO,
        Type::Real => Operand::real(0.0),
    }
}
