//! Assembles the two small pieces of bytecode that the quick tier is made of.

use crate::r::{self, Kind, Protected, Sexp, Unwind, ffi, symbol};

/// R runs bytecode of every version since 9, and its opcodes keep their numbers.
const VERSION: i32 = 12;

#[derive(Clone, Copy)]
enum Op {
    Return = 1,
    BranchIfNot = 3,
    StartFor = 11,
    LoadConstant = 16,
    LoadTrue = 18,
    LoadFalse = 19,
    GetFunction = 23,
    GetBuiltin = 26,
    CheckFunction = 28,
    MakePromise = 29,
    PushMissing = 30,
    SetTag = 31,
    PushDots = 32,
    PushArgument = 33,
    PushConstantArgument = 34,
    Call = 38,
    CallBuiltin = 39,
    CallSpecial = 40,
    Dollar = 73,
    IsNull = 75,
}

struct Assembler {
    words: Vec<i32>,
    constants: Vec<Protected>,
}

impl Assembler {
    /// R takes the first constant for the expression that the code stands for.
    const DISPLAYED: i32 = 0;

    fn displaying(expr: Sexp) -> Assembler {
        Assembler { words: vec![VERSION], constants: vec![Protected::new(expr)] }
    }

    fn constant(&mut self, value: Sexp) -> i32 {
        self.constants.push(Protected::new(value));
        self.constants.len() as i32 - 1
    }

    fn emit(&mut self, op: Op, operands: &[i32]) {
        self.words.push(op as i32);
        self.words.extend(operands);
    }

    fn emit_with(&mut self, op: Op, constant: Sexp) {
        let index = self.constant(constant);
        self.emit(op, &[index]);
    }

    fn interpret(&mut self, expr: Sexp) {
        self.emit_with(Op::CallSpecial, *Sexp::call(symbol!("{"), &[expr]));
    }

    /// A table that gives every instruction the same location, for errors and tracebacks.
    fn locate(&mut self, class: &str, location: i32) {
        let table = Sexp::from_integers(&vec![location; self.words.len()]);
        table.set_attribute(symbol!("class"), Sexp::string(class));
        self.constants.push(table);
    }

    fn finish(self) -> Result<Protected, Unwind> {
        let constants = Sexp::list(&self.constants.iter().map(Protected::get).collect::<Vec<_>>());
        let make = Sexp::call(symbol!("mkCode"), &[*Sexp::from_integers(&self.words), *constants]);
        r::eval(*Sexp::call(symbol!(".Internal"), &[*make]), Sexp::base_env()).map(Protected::new)
    }
}

/// Code that displays as `displayed` and calls one of the hook's routines, or runs `fallback` where there is no hook.
pub fn detour(displayed: Sexp, routine: Sexp, arguments: &[Sexp], fallback: Sexp) -> Result<Protected, Unwind> {
    let mut code = Sexp::keeping(arguments, || Assembler::displaying(displayed));
    let arguments: Vec<i32> = Sexp::keeping(arguments, || arguments.iter().map(|&each| code.constant(each)).collect());
    let external = code.constant(symbol!(".External2"));
    let call = code.constant(*Sexp::call(symbol!(".External2"), &[]));
    let path = [Sexp::base_env(), symbol!(".AutoloadEnv"), routine].map(|step| code.constant(step));
    let find_routine = |code: &mut Assembler| {
        code.emit(Op::LoadConstant, &[path[0]]);
        code.emit(Op::Dollar, &[call, path[1]]);
        code.emit(Op::Dollar, &[call, path[2]]);
    };

    find_routine(&mut code);
    code.emit(Op::IsNull, &[]);
    code.emit(Op::BranchIfNot, &[call, 0]);
    let target = code.words.len() - 1;
    code.interpret(fallback);
    code.emit(Op::Return, &[]);

    code.words[target] = code.words.len() as i32;
    code.emit(Op::GetBuiltin, &[external]);
    find_routine(&mut code);
    code.emit(Op::PushArgument, &[]);
    for argument in arguments {
        code.emit(Op::PushConstantArgument, &[argument]);
    }
    code.emit(Op::CallBuiltin, &[call]);
    code.emit(Op::Return, &[]);
    code.finish()
}

/// Code for `call` in which `parts` stand for its function and arguments. The callee sees the original call.
pub fn closure_call(call: Sexp, parts: &[Protected], srcref: Sexp) -> Result<Protected, Unwind> {
    let mut code = Assembler::displaying(call);
    if parts[0].kind() == Kind::Symbol {
        code.emit_with(Op::GetFunction, *parts[0]);
    } else {
        code.interpret(*parts[0]);
        code.emit(Op::CheckFunction, &[]);
    }
    for (argument, part) in call.arguments().zip(&parts[1..]) {
        if argument.value == symbol!("...") {
            code.emit(Op::PushDots, &[]);
            continue;
        } else if argument.value == Sexp::missing_arg() {
            code.emit(Op::PushMissing, &[]);
        } else {
            code.emit_with(Op::MakePromise, **part);
        }
        if let Some(tag) = argument.tag {
            code.emit_with(Op::SetTag, tag);
        }
    }
    code.emit(Op::Call, &[Assembler::DISPLAYED]);
    code.emit(Op::Return, &[]);
    let srcref = (!srcref.is_null()).then(|| code.constant(srcref));
    code.locate("expressionsIndex", Assembler::DISPLAYED);
    if let Some(srcref) = srcref {
        code.locate("srcrefsIndex", srcref);
    }
    code.finish()
}

/// Code that tests a value as the `if` or `while` in `call` would, with the same error or warning.
pub fn test_condition(value: Sexp, call: Sexp) -> Result<Protected, Unwind> {
    let mut code = Assembler::displaying(call);
    code.emit_with(Op::LoadConstant, value);
    // The jump goes over this instruction's three words and the next two instructions.
    code.emit(Op::BranchIfNot, &[Assembler::DISPLAYED, code.words.len() as i32 + 5]);
    [Op::LoadTrue, Op::Return, Op::LoadFalse, Op::Return].into_iter().for_each(|op| code.emit(op, &[]));
    code.locate("expressionsIndex", Assembler::DISPLAYED);
    code.finish()
}

/// Code that fails as the `for` in `call` does on a value that is no sequence.
pub fn refuse_sequence(value: Sexp, call: Sexp) -> Result<Protected, Unwind> {
    let mut code = Assembler::displaying(call);
    code.emit_with(Op::LoadConstant, value);
    let variable = code.constant(call.cdr().car());
    code.emit(Op::StartFor, &[Assembler::DISPLAYED, variable, code.words.len() as i32 + 4]);
    code.emit(Op::Return, &[]);
    code.locate("expressionsIndex", Assembler::DISPLAYED);
    code.finish()
}

fn constants(code: Sexp) -> Sexp {
    assert_eq!(code.kind(), Kind::Bytecode);
    // SAFETY: bytecode is a cell whose CDR is the list of its constants.
    unsafe { Sexp::from_raw(ffi::CDR(code.raw())) }
}

pub fn calls_routine(code: Sexp, routine: Sexp) -> bool {
    constants(code).elements().any(|constant| constant == routine)
}

/// Makes a [`detour`] stand for no expression that a function could have as its body.
pub fn disown(code: Sexp) {
    constants(code).set_element(Assembler::DISPLAYED as usize, Sexp::empty_env());
}

/// Code that calls a routine given by its address. Interpreted, `.External2` would show in tracebacks.
pub fn direct(routine: Sexp) -> Result<Protected, Unwind> {
    let mut code = Assembler::displaying(*Sexp::call(symbol!(".External2"), &[]));
    code.emit_with(Op::GetBuiltin, symbol!(".External2"));
    code.emit_with(Op::PushConstantArgument, routine);
    code.emit(Op::CallBuiltin, &[Assembler::DISPLAYED]);
    code.emit(Op::Return, &[]);
    code.finish()
}
