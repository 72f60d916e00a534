//! What statements read and write, and ways to visit them.

use std::collections::BTreeSet;

use super::{Argument, Array, Block, Exit, For, Memory, Op, Operand, Stmt, Var};

impl Stmt {
    /// The loop, if this is a counted one, serial or not.
    pub fn as_for(&self) -> Option<&For> {
        match self {
            Stmt::For(each) => Some(each),
            Stmt::Skeleton(skeleton) => Some(&skeleton.each),
            _ => None,
        }
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let (first, second) = match self {
            Stmt::If { then, otherwise, .. } => (Some(then), Some(otherwise)),
            Stmt::Scope(_, body) | Stmt::Loop(_, body) => (Some(body), None),
            _ => (self.as_for().map(|each| &each.body), None),
        };
        first.into_iter().chain(second)
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let (first, second) = match self {
            Stmt::If { then, otherwise, .. } => (Some(then), Some(otherwise)),
            Stmt::Scope(_, body) | Stmt::Loop(_, body) | Stmt::For(For { body, .. }) => (Some(body), None),
            Stmt::Skeleton(skeleton) => (Some(&mut skeleton.each.body), None),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }

    /// Visits the statement's own operands, not those in its blocks.
    pub fn visit_operands_mut(&mut self, visit: &mut impl FnMut(&mut Operand)) {
        match self {
            Stmt::Let(_, op) => op.visit_operands_mut(visit),
            Stmt::Set(_, a) | Stmt::Check(a, _) | Stmt::Allocate { length: a, .. } | Stmt::If { condition: a, .. } => {
                visit(a);
            }
            Stmt::Store { index: a, value: b, .. } | Stmt::For(For { from: a, to: b, .. }) => {
                [a, b].into_iter().for_each(visit);
            }
            Stmt::Skeleton(skeleton) => [&mut skeleton.each.from, &mut skeleton.each.to].into_iter().for_each(visit),
            Stmt::Copy { from, length, .. } => from.operand_mut().into_iter().chain([length]).for_each(visit),
            Stmt::Invoke { arguments, .. } => arguments.iter_mut().filter_map(Argument::operand_mut).for_each(visit),
            Stmt::Return(values) => values.iter_mut().for_each(visit),
            Stmt::Move { .. } | Stmt::Scope(..) | Stmt::Loop(..) | Stmt::Break(_) | Stmt::Poll(_) | Stmt::Exit(_) => {}
        }
    }

    /// Visits the statement's own operands, not those in its blocks.
    pub fn visit_operands(&self, visit: &mut impl FnMut(Operand)) {
        match self {
            Stmt::Let(_, op) => op.visit_operands(visit),
            Stmt::If { condition, .. } => visit(*condition),
            Stmt::Scope(..) | Stmt::Loop(..) => {}
            _ => match self.as_for() {
                Some(each) => [each.from, each.to].into_iter().for_each(visit),
                None => self.clone().visit_operands_mut(&mut |operand| visit(*operand)),
            },
        }
    }

    /// The exit that the statement itself may take.
    pub fn exit(&self) -> Option<Exit> {
        match *self {
            Stmt::Check(_, exit) | Stmt::Poll(exit) | Stmt::Exit(exit) => Some(exit),
            Stmt::Allocate { exit, .. } | Stmt::Copy { exit, .. } => Some(exit),
            _ => None,
        }
    }
}

/// Visits every statement, each before those inside it.
pub fn walk<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in block {
        visit(stmt);
        stmt.blocks().for_each(|inner| walk(inner, visit));
    }
}

/// Visits every statement, each before those inside it.
pub fn walk_mut(block: &mut [Stmt], visit: &mut impl FnMut(&mut Stmt)) {
    for stmt in block {
        visit(stmt);
        stmt.blocks_mut().for_each(|inner| walk_mut(inner, visit));
    }
}

/// Everything that some statements may do to variables and arrays.
#[derive(Clone, Debug, Default)]
pub struct Effects {
    pub vars_read: BTreeSet<Var>,
    pub vars_set: BTreeSet<Var>,
    pub arrays_read: BTreeSet<Array>,
    /// Arrays whose elements change in place.
    pub arrays_stored: BTreeSet<Array>,
    /// Arrays whose memory may be exchanged for other memory.
    pub arrays_replaced: BTreeSet<Array>,
    pub may_exit: bool,
}

impl Effects {
    pub fn of(block: &[Stmt]) -> Effects {
        let mut effects = Effects::default();
        walk(block, &mut |stmt| effects.add(stmt));
        effects
    }

    pub fn writes(&self, array: Array) -> bool {
        self.arrays_stored.contains(&array) || self.arrays_replaced.contains(&array)
    }

    /// Adds the statement's own effects, not those of its blocks.
    pub fn add(&mut self, stmt: &Stmt) {
        self.may_exit |= stmt.exit().is_some();
        match stmt {
            Stmt::Let(_, Op::Get(var)) => self.vars_read.extend([*var]),
            Stmt::Let(_, Op::Load(memory, _) | Op::Freeze(memory, _)) => self.read(*memory),
            Stmt::Let(_, Op::Call(call)) => self.pass(&call.arguments),
            Stmt::Invoke { arguments, .. } => {
                self.may_exit = true;
                self.pass(arguments);
            }
            Stmt::Set(var, _) => self.vars_set.extend([*var]),
            Stmt::Store { array, .. } => self.arrays_stored.extend([*array]),
            Stmt::Allocate { array, keep, .. } => {
                self.arrays_replaced.insert(*array);
                self.arrays_read.extend(keep.then_some(*array));
            }
            Stmt::Copy { to, from, .. } => {
                self.arrays_replaced.insert(*to);
                self.read(*from);
            }
            Stmt::Move { to, from } => {
                self.arrays_replaced.extend([*to, *from]);
                self.arrays_read.insert(*from);
            }
            _ => self.vars_set.extend(stmt.as_for().and_then(|each| each.progress)),
        }
    }

    fn read(&mut self, memory: Memory) {
        self.arrays_read.extend(memory.array());
    }

    fn pass(&mut self, arguments: &[Argument]) {
        for argument in arguments {
            match *argument {
                Argument::Scalar(_) => {}
                Argument::Reads(memory) => self.read(memory),
                Argument::Writes(array) => {
                    self.arrays_read.insert(array);
                    self.arrays_stored.insert(array);
                }
            }
        }
    }
}
