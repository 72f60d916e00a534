//! What it takes for the iterations of a serial loop to run side by side.

use std::collections::BTreeSet;

use alchemy_air::typed::{Binary, Block, Effects, Kernel, Op, Operand, Stmt, Temp, Var, walk};

use super::{Shape, Shapes, is_scalar_only};
use crate::liveness::exposed;
use crate::optimise::is_speculable;
use crate::survey::{access, definitions};

/// Arithmetic, checks and assignments that run for one lane after the other, ahead of the group's stores.
/// A sum thus gets its terms from vectors, and still adds them in order.
#[derive(Default)]
pub struct Tail {
    pub body: Block,
    pub pace: Pace,
}

/// Which lanes must run a tail, besides the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pace {
    /// None: it only assigns.
    #[default]
    Free,
    /// Usually none: it keeps a running extreme or the like, and vectors can tell that no lane changes that.
    Steady,
    /// All of them.
    Chained,
}

fn pace(kernel: &Kernel, tail: &[Stmt]) -> Pace {
    let carried = Effects::of(tail).vars_read;
    let is_choice = |value: Operand| {
        tail.iter().any(|stmt| match stmt {
            Stmt::Let(temp, Op::Select(..) | Op::Binary(Binary::Min | Binary::Max, ..)) => {
                value == Operand::Temp(*temp)
            }
            _ => false,
        })
    };
    let is_steady = |stmt: &Stmt| match stmt {
        Stmt::Let(_, op) => !is_scalar_only(kernel, op),
        Stmt::Set(var, value) => !carried.contains(var) || is_choice(*value),
        _ => false,
    };
    match carried.is_empty() {
        true => Pace::Free,
        false if tail.iter().all(is_steady) => Pace::Steady,
        false => Pace::Chained,
    }
}

/// Takes out the statements that must run in the order of the iterations: assignments that outlast an
/// iteration, and whatever depends on those of the one before. `None` if that is more than arithmetic and checks.
pub fn take_tail(kernel: &Kernel, body: &mut Block) -> Option<Tail> {
    let lasting = lasting_vars(kernel, body);
    let (mut tail, mut ordered) = (Block::new(), BTreeSet::<Temp>::new());
    let mut has_late_check = false;
    for stmt in std::mem::take(body) {
        let mut is_ordered = false;
        walk(std::slice::from_ref(&stmt), &mut |inner| {
            is_ordered |= matches!(inner, Stmt::Let(_, Op::Get(var)) | Stmt::Set(var, _) if lasting.contains(var));
            inner
                .visit_operands(&mut |operand| is_ordered |= operand.as_temp().is_some_and(|it| ordered.contains(&it)));
        });
        match &stmt {
            _ if !is_ordered && has_late_check && !needs_no_guard(kernel, &stmt) => return None,
            _ if !is_ordered => {
                body.push(stmt);
                continue;
            }
            Stmt::Let(_, op) if is_speculable(kernel, op) && !matches!(op, Op::Call(_)) => {}
            Stmt::Set(var, _) if lasting.contains(var) => {}
            Stmt::Check(..) => has_late_check = true,
            _ => return None,
        }
        ordered.extend(definitions(&stmt));
        tail.push(stmt);
    }
    Some(Tail { pace: pace(kernel, &tail), body: tail })
}

/// Whether the statement can run ahead of an earlier check. A store can, since stores come last anyway.
fn needs_no_guard(kernel: &Kernel, stmt: &Stmt) -> bool {
    match stmt {
        Stmt::Let(_, op) => is_speculable(kernel, op),
        _ => stmt.blocks().next().is_none(),
    }
}

/// The variables that the body sets and that anything but the rest of the same iteration may read.
fn lasting_vars(kernel: &Kernel, body: &[Stmt]) -> BTreeSet<Var> {
    let mut reads_elsewhere = vec![0; kernel.vars.len()];
    let mut tally = |block: &[Stmt], weight: i32| {
        walk(block, &mut |stmt| {
            if let Stmt::Let(_, Op::Get(var)) = stmt {
                reads_elsewhere[var.index()] += weight;
            }
        });
    };
    kernel.functions.iter().map(|function| &function.body).chain([&kernel.body]).for_each(|block| tally(block, 1));
    tally(body, -1);
    let (mut lasting, carried) = (Effects::of(body).vars_set, exposed(body));
    lasting
        .retain(|&var| kernel.vars[var.index()].visible || reads_elsewhere[var.index()] > 0 || carried.contains(var));
    lasting
}

/// Whether each array that is stored to has no other access, or only accesses to the iteration's own element.
pub fn has_independent_accesses(body: &[Stmt], shapes: &Shapes) -> bool {
    let mut accesses = Vec::new();
    walk(body, &mut |stmt| accesses.extend(access(stmt)));
    body.iter().filter(|stmt| matches!(stmt, Stmt::Store { .. })).filter_map(access).all(|(memory, index)| {
        let indices = || accesses.iter().filter(|&&(other, _)| other == memory).map(|&(_, index)| index);
        let is_own = matches!(shapes.of_operand(index), Shape::Linear(Some(stride)) if stride != 0);
        indices().count() == 1 || is_own && indices().all(|other| other == index)
    })
}
