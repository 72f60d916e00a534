//! Decides whether and how several iterations of a loop run in lockstep, one in each lane of a few vectors.
//! A plan knows no instruction set.
//!
//! Lanes compute the clean path only. When a check fails in any lane, or a poll fires, the scalar loop takes
//! over at the first iteration that is not known to be complete, and finds the exit. So whatever the lanes
//! do before their last check must bear being done again.

mod serial;
mod shapes;
mod stages;

use alchemy_air::typed::{Argument, Binary, Block, Effects, For, Kernel, Memory, Op, Operand, Stmt, Type, Unary, walk};

pub use self::serial::{Pace, Tail};
pub use self::shapes::{Shape, Shapes};
pub use self::stages::Stage;
use crate::code::is_verifying;
use crate::optimise::is_speculable;
use crate::survey::{
    Survey, access, constant_trip_count, escapes, is_loop, is_poll, takes_only_scalars, without_polls,
};

/// Beyond this, compiling the body several times over costs more than it is likely to save.
const MOST_STATEMENTS: usize = 400;

/// What lanes must gain when a tail chains the iterations together, and so sets the pace of a light body.
const CHAINED_COST: i64 = 6;

/// A running extreme changes so often in its first rounds that mispredictions cost more than lanes save.
const UNSTEADY_ROUNDS: i64 = 128;

pub struct Plan {
    pub shapes: Shapes,
    pub stages: Vec<Stage>,
    pub polls: bool,
    pub tail: Tail,
}

impl Plan {
    /// `is_skeleton` promises that the iterations are independent; otherwise that must be evident.
    pub fn new(kernel: &Kernel, each: &For, is_skeleton: bool, lanes_per_vector: usize) -> Option<Plan> {
        let (polls, mut body) = (each.body.iter().any(is_poll), without_polls(&each.body));
        if !is_supported(&body) {
            return None;
        }
        let tail = if is_skeleton { Tail::default() } else { serial::take_tail(kernel, &mut body)? };
        put_off_stores(&mut body, is_skeleton)?;
        let shapes = Shapes::of(kernel, each.index, &mut body);
        let is_legal = shapes.allow(kernel, &body) && (is_skeleton || serial::has_independent_accesses(&body, &shapes));
        if !is_legal || gain(kernel, &body, &shapes) <= if tail.pace == Pace::Chained { CHAINED_COST } else { 0 } {
            return None;
        }
        let stages = stages::split(body, each.index, &shapes, &tail.body);
        let plan = Plan { shapes, stages, polls, tail };
        constant_trip_count(each)
            .is_none_or(|count| count >= (plan.vectors() * lanes_per_vector) as i64)
            .then_some(plan)
    }

    /// Lanes are for loops of more rounds than this.
    pub fn too_few_rounds(&self) -> i64 {
        if self.tail.pace == Pace::Steady && self.stages.len() == 1 && !is_verifying() { UNSTEADY_ROUNDS } else { 0 }
    }

    /// The most vectors that any stage runs side by side. Each stage's number is a power of two.
    pub fn vectors(&self) -> usize {
        self.stages.iter().map(|stage| stage.vectors).max().unwrap_or(1)
    }
}

fn is_supported(body: &[Stmt]) -> bool {
    let mut is_supported = escapes(body).is_empty() && Survey::of(body).statements <= MOST_STATEMENTS;
    walk(body, &mut |stmt| {
        is_supported &= match stmt {
            Stmt::Let(_, Op::Call(call)) => takes_only_scalars(call),
            Stmt::Let(_, Op::Freeze(..)) | Stmt::Allocate { .. } | Stmt::Copy { .. } | Stmt::Move { .. } => false,
            Stmt::Skeleton(_) | Stmt::Invoke { .. } | Stmt::Return(_) => false,
            Stmt::For(inner) => inner.progress.is_none(),
            _ => true,
        };
    });
    is_supported
}

/// Moves behind the last check the stores that must not be repeated, or seen early.
fn put_off_stores(body: &mut Block, is_skeleton: bool) -> Option<()> {
    let arrays_read = Effects::of(body).arrays_read;
    let must_wait = |array| !is_skeleton || arrays_read.contains(&array);
    let mut waiting = Block::new();
    for stmt in std::mem::take(body) {
        if matches!(stmt, Stmt::Store { array, .. } if must_wait(array)) {
            waiting.push(stmt);
            continue;
        }
        let effects = Effects::of(std::slice::from_ref(&stmt));
        let reads_too_early =
            waiting.iter().any(|it| matches!(it, Stmt::Store { array, .. } if effects.arrays_read.contains(array)));
        if reads_too_early || effects.arrays_stored.into_iter().any(must_wait) {
            return None;
        }
        body.push(stmt);
    }
    body.extend(waiting);
    Some(())
}

/// Whether vectors have no instruction for it, so that it runs lane by lane.
pub fn is_scalar_only(kernel: &Kernel, op: &Op) -> bool {
    match *op {
        Op::Binary(Binary::Divide, a, _) => kernel.type_of(a) == Type::Int,
        Op::Binary(op, ..) => matches!(op, Binary::Remainder | Binary::ShiftLeft | Binary::ShiftRight),
        _ => matches!(op, Op::Unary(Unary::RealToInt, _) | Op::Call(_)),
    }
}

/// Weighs the operations that lanes halve against those that they make dearer.
fn gain(kernel: &Kernel, block: &[Stmt], shapes: &Shapes) -> i64 {
    const SLOW_OPERATION: i64 = 4;
    const CALL: i64 = 16;
    const INNER_LOOP_WEIGHT: i64 = 8;
    let of_access = |memory: Memory, index| match shapes.of_operand(index) {
        Shape::Linear(Some(1)) => i64::from(kernel.element_of(memory).size() == size_of::<f64>()),
        Shape::Uniform => 0,
        Shape::Linear(_) => -2,
        Shape::Varying => -3,
    };
    let of_statement = |stmt: &Stmt| match stmt {
        _ if let Some((memory, index)) = access(stmt) => of_access(memory, index),
        Stmt::Let(temp, op) if shapes.of_operand(Operand::Temp(*temp)) == Shape::Varying => match *op {
            Op::Call(ref call) if batch_of(call).is_some() => CALL,
            // Apart, a routine's time hides the arithmetic around it.
            Op::Call(_) => -CALL / 2,
            _ if is_scalar_only(kernel, op) => -3,
            Op::Binary(Binary::Divide, ..) | Op::Unary(Unary::Sqrt, _) => SLOW_OPERATION,
            Op::Binary(Binary::Multiply, a, _) if kernel.type_of(a) == Type::Int => -1,
            Op::Unary(Unary::IntToReal, _) => -1,
            Op::Binary(_, a, _) | Op::Unary(_, a) | Op::Compare(_, a, _) | Op::Select(_, a, _) => {
                i64::from(kernel.type_of(a) == Type::Real)
            }
            _ => 0,
        },
        _ => {
            let inside: i64 = stmt.blocks().map(|inner| gain(kernel, inner, shapes)).sum();
            inside * if is_loop(stmt) { INNER_LOOP_WEIGHT } else { 1 }
        }
    };
    block.iter().map(of_statement).sum()
}

/// The address of the routine's version for many values, and its argument.
pub fn batch_of(call: &alchemy_air::typed::Call) -> Option<(usize, Operand)> {
    if let [Argument::Scalar(argument)] = call.arguments[..] { Some((call.routine.batch?, argument)) } else { None }
}

impl Shapes {
    /// Whether nothing varies between the lanes that must be the same in all.
    fn allow(&self, kernel: &Kernel, body: &[Stmt]) -> bool {
        let is_uniform = |operand: Operand| self.of_operand(operand) == Shape::Uniform;
        let mut allowed = true;
        walk(body, &mut |stmt| {
            allowed &= match stmt {
                Stmt::For(inner) => is_uniform(inner.from) && is_uniform(inner.to),
                Stmt::Let(_, Op::Load(Memory::Frozen { address, .. }, _)) => is_uniform(*address),
                // An idle lane may hold a divisor of zero.
                Stmt::Let(_, op @ Op::Binary(_, _, divisor)) => is_speculable(kernel, op) || is_uniform(*divisor),
                _ => true,
            };
        });
        allowed
    }
}

#[cfg(test)]
mod tests;
