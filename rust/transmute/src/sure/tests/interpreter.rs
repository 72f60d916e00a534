//! Runs a kernel as awkwardly as the rules allow: skeletons go backwards, forget their private state between
//! iterations, and fail the test if two iterations meet in an element that one of them writes.

use std::collections::HashMap;

use alchemy_air::typed::{Array, Effects, Exit, For, Kernel, Label, Memory, Op, Operand, Stmt};

/// `None` stands for a value that must not be used.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub vars: Vec<Option<Operand>>,
    pub arrays: Vec<Vec<Option<Operand>>>,
}

type Cell = (Array, usize);

enum Jump {
    Break(Label),
    Exit(Exit),
}

/// The iteration of a running skeleton, and for each element who has touched it and whether to write.
struct Sharing {
    iteration: i64,
    touches: HashMap<Cell, Vec<(i64, bool)>>,
    private: Effects,
}

pub struct Interpreter<'k> {
    kernel: &'k Kernel,
    temps: Vec<Operand>,
    pub state: State,
    /// The poll with this number, counted from one, finds an interrupt.
    pub interrupt_at: usize,
    /// The state at each poll with the watched exit.
    pub snapshots: Vec<State>,
    pub watched: Option<Exit>,
    /// The values that each element has been given, in order.
    pub histories: HashMap<Cell, Vec<Operand>>,
    polls: usize,
    skeletons: Vec<Sharing>,
}

impl<'k> Interpreter<'k> {
    /// What the state does not cover starts as zero or empty.
    pub fn new(kernel: &'k Kernel, mut state: State) -> Self {
        state.vars.resize(kernel.vars.len(), Some(Operand::ZERO));
        state.arrays.resize(kernel.arrays.len(), Vec::new());
        Interpreter {
            kernel,
            temps: vec![Operand::ZERO; kernel.temps.len()],
            state,
            interrupt_at: 0,
            snapshots: Vec::new(),
            watched: None,
            histories: HashMap::new(),
            polls: 0,
            skeletons: Vec::new(),
        }
    }

    pub fn run(&mut self) -> Exit {
        let Err(Jump::Exit(exit)) = self.block(&self.kernel.body) else { panic!("the kernel ends without an exit") };
        exit
    }

    fn value(&self, operand: Operand) -> Operand {
        operand.as_temp().map_or(operand, |temp| self.temps[temp.index()])
    }

    fn int(&self, operand: Operand) -> i64 {
        self.value(operand).as_int().expect("it is an integer")
    }

    fn touch(&mut self, array: Array, index: Operand, writes: bool) -> &mut Option<Operand> {
        let cell = (array, usize::try_from(self.int(index)).expect("an index is not negative"));
        for skeleton in self.skeletons.iter_mut().filter(|it| !it.private.arrays_replaced.contains(&array)) {
            let touches = skeleton.touches.entry(cell).or_default();
            let meets = touches.iter().any(|&(other, wrote)| other != skeleton.iteration && (wrote || writes));
            assert!(!meets, "two iterations of a skeleton meet in {cell:?}");
            touches.push((skeleton.iteration, writes));
        }
        &mut self.state.arrays[array.index()][cell.1]
    }

    fn evaluate(&mut self, op: &Op) -> Operand {
        match *op {
            Op::Get(var) => self.state.vars[var.index()].expect("a variable is set before it is read"),
            Op::Load(Memory::Array(array), index) => {
                self.touch(array, index, false).expect("an element is stored before it is loaded")
            }
            _ => {
                let mut op = op.clone();
                op.visit_operands_mut(&mut |operand| *operand = self.value(*operand));
                op.fold().expect("the operation has a value")
            }
        }
    }

    fn block(&mut self, block: &[Stmt]) -> Result<(), Jump> {
        block.iter().try_for_each(|stmt| self.statement(stmt))
    }

    fn statement(&mut self, stmt: &Stmt) -> Result<(), Jump> {
        let until = |label: Label, outcome| match outcome {
            Err(Jump::Break(target)) if target == label => Ok(()),
            other => other,
        };
        match *stmt {
            Stmt::Let(temp, ref op) => self.temps[temp.index()] = self.evaluate(op),
            Stmt::Set(var, value) => self.state.vars[var.index()] = Some(self.value(value)),
            Stmt::Store { array, index, value } => {
                let value = self.value(value);
                *self.touch(array, index, true) = Some(value);
                self.histories.entry((array, self.int(index) as usize)).or_default().push(value);
            }
            Stmt::Allocate { array, length, keep, .. } => {
                let length = usize::try_from(self.int(length)).expect("a length is not negative");
                let elements = &mut self.state.arrays[array.index()];
                elements.truncate(if keep { length } else { 0 });
                elements.resize(length, None);
            }
            Stmt::Move { to, from } => {
                self.state.arrays[to.index()] = std::mem::take(&mut self.state.arrays[from.index()]);
            }
            Stmt::If { condition, ref then, ref otherwise } => {
                return self.block(if self.value(condition) == Operand::TRUE { then } else { otherwise });
            }
            Stmt::Scope(label, ref body) => return until(label, self.block(body)),
            Stmt::Loop(label, ref body) => return until(label, (0..).try_for_each(|_: u64| self.block(body))),
            Stmt::For(ref each) => {
                let mut indices = self.int(each.from)..self.int(each.to);
                return until(each.label, indices.try_for_each(|index| self.iteration(each, index)));
            }
            Stmt::Skeleton(ref skeleton) => return self.skeleton(&skeleton.each),
            Stmt::Break(label) => return Err(Jump::Break(label)),
            Stmt::Check(condition, _) if self.value(condition) == Operand::TRUE => {}
            Stmt::Poll(exit) => {
                self.polls += 1;
                self.snapshots.extend((self.watched == Some(exit)).then(|| self.state.clone()));
                return if self.polls == self.interrupt_at { Err(Jump::Exit(exit)) } else { Ok(()) };
            }
            Stmt::Check(_, exit) | Stmt::Exit(exit) => return Err(Jump::Exit(exit)),
            Stmt::Copy { .. } | Stmt::Invoke { .. } | Stmt::Return(_) => unreachable!("no test kernel has it"),
        }
        Ok(())
    }

    fn iteration(&mut self, each: &For, index: i64) -> Result<(), Jump> {
        self.temps[each.index.index()] = Operand::Int(index);
        each.progress.into_iter().for_each(|var| self.state.vars[var.index()] = Some(Operand::Int(index)));
        self.block(&each.body)
    }

    /// All iterations run, and the exit of the lowest counts.
    fn skeleton(&mut self, each: &For) -> Result<(), Jump> {
        self.skeletons.push(Sharing { iteration: 0, touches: HashMap::new(), private: Effects::of(&each.body) });
        let mut outcome = Ok(());
        for index in (self.int(each.from)..self.int(each.to)).rev() {
            self.skeletons.last_mut().expect("a skeleton is running").iteration = index;
            self.forget_private_state();
            outcome = self.iteration(each, index).and(outcome);
        }
        self.forget_private_state();
        self.skeletons.pop();
        outcome
    }

    fn forget_private_state(&mut self) {
        let private = &self.skeletons.last().expect("a skeleton is running").private;
        private.vars_set.iter().for_each(|var| self.state.vars[var.index()] = None);
        private.arrays_replaced.iter().for_each(|array| self.state.arrays[array.index()].clear());
    }
}
