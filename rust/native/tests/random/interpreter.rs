//! The plainest reading of typed AIR, against which compiled code is compared.

use std::collections::{BTreeMap, BTreeSet};

use alchemy_air::typed::{
    Argument, Binary, Call, Effects, Element, Exit, For, Kernel, Label, Memory, Op, Operand, Stmt, Type, Var,
};

use crate::support::{bend, scale};

/// `None` stands for a value that the rules leave open.
#[derive(Clone, Debug, Default)]
pub struct State {
    pub vars: Vec<Option<Operand>>,
    pub arrays: Vec<Vec<Option<Operand>>>,
}

pub struct Outcome {
    pub exit: Exit,
    pub state: State,
    /// The states in which each retreat could have been taken.
    pub retreats: Vec<(Exit, State)>,
}

enum Jump {
    Break(Label),
    Exit(Exit),
    Return(Vec<Operand>),
}

struct Interpreter<'a> {
    kernel: &'a Kernel,
    temps: Vec<Operand>,
    state: State,
    frozen: &'a mut BTreeMap<i64, Vec<Option<Operand>>>,
    retreats: Vec<(Exit, State)>,
}

pub fn zero(ty: Type) -> Operand {
    match ty {
        Type::Bool => Operand::FALSE,
        Type::Int => Operand::ZERO,
        Type::Real => Operand::real(0.0),
    }
}

/// `frozen` holds the elements at each address that the kernel is given.
pub fn interpret(kernel: &Kernel, state: State, mut frozen: BTreeMap<i64, Vec<Option<Operand>>>) -> Outcome {
    let temps = vec![Operand::ZERO; kernel.temps.len()];
    let mut interpreter = Interpreter { kernel, temps, state, frozen: &mut frozen, retreats: Vec::new() };
    let Err(Jump::Exit(exit)) = interpreter.block(&kernel.body) else { panic!("the kernel ends without an exit") };
    Outcome { exit, state: interpreter.state, retreats: interpreter.retreats }
}

impl Interpreter<'_> {
    fn value(&self, operand: Operand) -> Operand {
        operand.as_temp().map_or(operand, |temp| self.temps[temp.index()])
    }

    fn int(&self, operand: Operand) -> i64 {
        self.value(operand).as_int().unwrap()
    }

    fn elements(&self, memory: Memory) -> &[Option<Operand>] {
        match memory {
            Memory::Array(array) => &self.state.arrays[array.index()],
            Memory::Frozen { address, .. } => &self.frozen[&self.int(address)],
        }
    }

    fn block(&mut self, block: &[Stmt]) -> Result<(), Jump> {
        block.iter().try_for_each(|stmt| self.statement(stmt))
    }

    fn statement(&mut self, stmt: &Stmt) -> Result<(), Jump> {
        let ending_at = |label: Label, result| match result {
            Err(Jump::Break(target)) if target == label => Ok(()),
            other => other,
        };
        match *stmt {
            Stmt::Let(temp, ref op) => self.temps[temp.index()] = self.evaluate(op),
            Stmt::Set(var, value) => self.state.vars[var.index()] = Some(self.value(value)),
            Stmt::Store { array, index, value } => {
                let value = match self.kernel.arrays[array.index()].element {
                    Element::Int32 => Operand::Int((self.int(value) as i32).into()),
                    _ => self.value(value),
                };
                let index = self.int(index) as usize;
                self.state.arrays[array.index()][index] = Some(value);
            }
            Stmt::Allocate { array, length, keep, .. } => {
                let length = self.int(length) as usize;
                let elements = &mut self.state.arrays[array.index()];
                elements.truncate(if keep { length } else { 0 });
                elements.resize(length, None);
            }
            Stmt::Copy { to, from, length, .. } => {
                self.state.arrays[to.index()] = self.elements(from)[..self.int(length) as usize].to_vec();
            }
            Stmt::Move { to, from } => {
                self.state.arrays[to.index()] = std::mem::take(&mut self.state.arrays[from.index()])
            }
            Stmt::If { condition, ref then, ref otherwise } => {
                self.block(if self.value(condition) == Operand::TRUE { then } else { otherwise })?;
            }
            Stmt::Scope(label, ref body) => ending_at(label, self.block(body))?,
            Stmt::Loop(label, ref body) => {
                ending_at(label, std::iter::repeat(body).try_for_each(|body| self.block(body)))?
            }
            Stmt::For(ref each) => ending_at(each.label, self.counted(each, false))?,
            Stmt::Skeleton(ref skeleton) => self.counted(&skeleton.each, true)?,
            Stmt::Break(label) => return Err(Jump::Break(label)),
            Stmt::Check(condition, _) if self.value(condition) == Operand::TRUE => {}
            Stmt::Poll(_) => {}
            Stmt::Check(_, exit) | Stmt::Exit(exit) => return Err(Jump::Exit(exit)),
            Stmt::Return(ref values) => return Err(Jump::Return(values.iter().map(|&it| self.value(it)).collect())),
            Stmt::Invoke { function, ref arguments, ref results } => {
                let function = &self.kernel.functions[function.index()];
                let mut temps = self.temps.clone();
                for (parameter, argument) in function.parameters.iter().zip(arguments) {
                    let Argument::Scalar(operand) = *argument else { panic!("functions get scalars here") };
                    temps[parameter.index()] = self.value(operand);
                }
                let (kernel, state) = (self.kernel, self.state.clone());
                match (Interpreter { kernel, temps, state, frozen: self.frozen, retreats: Vec::new() })
                    .block(&function.body)
                {
                    Err(Jump::Return(values)) => {
                        results.iter().zip(values).for_each(|(to, it)| self.temps[to.index()] = it)
                    }
                    other => other?,
                }
            }
        }
        Ok(())
    }

    fn counted(&mut self, each: &For, is_skeleton: bool) -> Result<(), Jump> {
        self.retreats.extend(each.retreat.map(|exit| (exit, self.state.clone())));
        for index in self.int(each.from)..self.int(each.to) {
            self.temps[each.index.index()] = Operand::Int(index);
            let result = self.block(&each.body);
            if let Err(Jump::Exit(_)) = result {
                each.progress.iter().for_each(|var: &Var| self.state.vars[var.index()] = Some(Operand::Int(index)));
                // The generator's skeletons store only at their index.
                for array in if is_skeleton { Effects::of(&each.body).arrays_stored } else { BTreeSet::new() } {
                    self.state.arrays[array.index()].iter_mut().skip(index as usize + 1).for_each(|it| *it = None);
                }
            }
            result?;
        }
        Ok(())
    }

    fn evaluate(&mut self, op: &Op) -> Operand {
        match *op {
            Op::Get(var) => self.state.vars[var.index()].expect("the variable has a value"),
            Op::Load(memory, index) => {
                self.elements(memory)[self.int(index) as usize].expect("the element has a value")
            }
            Op::Call(ref call) => self.call(call),
            Op::Freeze(memory, length) => {
                let (address, elements) =
                    (self.frozen.len() as i64, self.elements(memory)[..self.int(length) as usize].to_vec());
                self.frozen.insert(address, elements);
                Operand::Int(address)
            }
            _ => {
                let mut op = op.clone();
                op.visit_operands_mut(&mut |operand| *operand = self.value(*operand));
                match op {
                    // Folding declines these, since they overflow.
                    Op::Binary(Binary::Divide, Operand::Int(i64::MIN), Operand::Int(-1)) => Operand::Int(i64::MIN),
                    Op::Binary(Binary::Remainder, Operand::Int(i64::MIN), Operand::Int(-1)) => Operand::ZERO,
                    _ => op.fold().expect("the operation is defined for its operands"),
                }
            }
        }
    }

    fn call(&mut self, call: &Call) -> Operand {
        let real = |value: Option<Operand>| value.and_then(Operand::as_real).unwrap();
        match (call.routine.name, &call.arguments[..]) {
            ("bend", &[Argument::Scalar(x)]) => Operand::real(bend(real(Some(self.value(x))))),
            ("scale", &[Argument::Scalar(x), Argument::Scalar(by)]) => {
                Operand::real(scale(real(Some(self.value(x))), self.int(by)))
            }
            ("total", &[Argument::Reads(memory), Argument::Scalar(count)]) => Operand::real(
                self.elements(memory)[..self.int(count) as usize].iter().fold(0.0, |sum, &it| sum + real(it)),
            ),
            ("negate_all", &[Argument::Writes(array), Argument::Scalar(count)]) => {
                let count = self.int(count);
                self.state.arrays[array.index()][..count as usize]
                    .iter_mut()
                    .for_each(|it| *it = Some(Operand::real(-real(*it))));
                Operand::Int(count)
            }
            _ => panic!("unknown call"),
        }
    }
}
