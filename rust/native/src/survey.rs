//! Facts about a piece of code that several passes and the code generator need.

use std::collections::BTreeSet;

use alchemy_air::typed::{Argument, Block, Call, For, Label, Memory, Op, Operand, Stmt, Temp, walk};
use rustc_hash::FxHashSet;

/// What kinds of work some statements hold, at any depth.
#[derive(Clone, Copy, Debug, Default)]
pub struct Survey {
    pub statements: usize,
    pub has_loop: bool,
    /// Machine code calls something, on the usual path or not.
    pub has_call: bool,
    /// Something other than a loop takes a time that depends on the data.
    pub has_bulk_work: bool,
}

impl Survey {
    pub fn of(block: &[Stmt]) -> Survey {
        let mut survey = Survey::default();
        walk(block, &mut |stmt| {
            let is_bulk = match stmt {
                Stmt::Let(_, Op::Call(call)) => !takes_only_scalars(call),
                _ => matches!(stmt, Stmt::Let(_, Op::Freeze(..)) | Stmt::Copy { .. } | Stmt::Invoke { .. }),
            };
            survey.statements += 1;
            survey.has_loop |= is_loop(stmt);
            survey.has_bulk_work |= is_bulk;
            survey.has_call |= is_bulk
                || matches!(
                    stmt,
                    Stmt::Let(_, Op::Call(_)) | Stmt::Allocate { .. } | Stmt::Move { .. } | Stmt::Skeleton(_)
                );
        });
        survey
    }

    /// Whether one execution takes a short time whatever the data.
    pub fn is_brief(self) -> bool {
        !self.has_loop && !self.has_bulk_work
    }
}

pub fn is_loop(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Loop(..) | Stmt::For(_) | Stmt::Skeleton(_))
}

pub fn takes_only_scalars(call: &Call) -> bool {
    call.arguments.iter().all(|argument| matches!(argument, Argument::Scalar(_)))
}

pub fn constant_trip_count(each: &For) -> Option<i64> {
    Some(each.to.as_int()?.saturating_sub(each.from.as_int()?))
}

/// The temporaries that the statement itself defines, a loop's index included.
pub fn definitions(stmt: &Stmt) -> &[Temp] {
    match stmt {
        Stmt::Let(temp, _) => std::slice::from_ref(temp),
        Stmt::Invoke { results, .. } => results,
        _ => stmt.as_for().map_or(&[], |each| std::slice::from_ref(&each.index)),
    }
}

/// The temporaries that the block uses and does not define.
pub fn free_temps(block: &[Stmt]) -> BTreeSet<Temp> {
    let (mut defined, mut free) = (FxHashSet::<Temp>::default(), BTreeSet::new());
    walk(block, &mut |stmt| {
        stmt.visit_operands(&mut |operand| free.extend(operand.as_temp().filter(|temp| !defined.contains(temp))));
        defined.extend(definitions(stmt));
    });
    free
}

pub fn label_of(stmt: &Stmt) -> Option<Label> {
    match stmt {
        Stmt::Scope(label, _) | Stmt::Loop(label, _) => Some(*label),
        _ => stmt.as_for().map(|each| each.label),
    }
}

/// The labels outside the block that it may break to.
pub fn escapes(block: &[Stmt]) -> BTreeSet<Label> {
    let mut targets = BTreeSet::new();
    for stmt in block {
        if let Stmt::Break(label) = stmt {
            targets.insert(*label);
        }
        targets.extend(stmt.blocks().flat_map(|inner| escapes(inner)).filter(|&label| Some(label) != label_of(stmt)));
    }
    targets
}

/// The memory and index of a load or store.
pub fn access(stmt: &Stmt) -> Option<(Memory, Operand)> {
    match *stmt {
        Stmt::Let(_, Op::Load(memory, index)) => Some((memory, index)),
        Stmt::Store { array, index, .. } => Some((Memory::Array(array), index)),
        _ => None,
    }
}

/// A loop with this brief body polls once in so many iterations.
pub fn poll_period(body: &[Stmt]) -> i64 {
    // An iterative routine may take tens of microseconds.
    if Survey::of(body).has_call { 128 } else { 2048 }
}

pub fn is_poll(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Poll(_))
}

/// The position of the poll of a brief body, which need not run in every iteration.
pub fn skippable_poll(body: &[Stmt]) -> Option<usize> {
    body.iter().position(is_poll).filter(|_| Survey::of(body).is_brief())
}

pub fn without_polls(body: &[Stmt]) -> Block {
    body.iter().filter(|stmt| !is_poll(stmt)).cloned().collect()
}
