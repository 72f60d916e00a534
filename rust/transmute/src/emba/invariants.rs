//! Computes a vector before a loop if every round would compute the same one, such as the indices of `x[mask]` in a
//! function that is mapped over the rows of a matrix.

use std::rc::Rc;

use alchemy_air::program::{ExitPoint, Specialised};
use alchemy_air::typed::{Array, Block, Effects, Exit, For, Kernel, Op, Operand, Stmt, Temp, Var, walk, walk_mut};
use rustc_hash::FxHashSet;

pub fn hoist(specialised: &mut Specialised) {
    let body = std::mem::take(&mut specialised.kernel.body);
    specialised.kernel.body = hoist_in(body, &specialised.kernel, &specialised.exits);
}

fn hoist_in(block: Block, kernel: &Kernel, exits: &[ExitPoint]) -> Block {
    let mut result = Block::new();
    for mut stmt in block {
        stmt.blocks_mut().for_each(|inner| *inner = hoist_in(std::mem::take(inner), kernel, exits));
        if let Stmt::For(each) = &mut stmt
            && let Some(retreat) = each.retreat
        {
            let invariant = invariant_statements(each, kernel);
            let mut flags = invariant.iter();
            let mut hoisted: Block = each.body.extract_if(.., |_| flags.next() == Some(&true)).collect();
            walk_mut(&mut hoisted, &mut |stmt| lead_back(stmt, retreat, exits));
            result.append(&mut hoisted);
        }
        result.push(stmt);
    }
    result
}

/// An exit that leads into the loop is wrong before it, and becomes the loop's retreat.
fn lead_back(stmt: &mut Stmt, retreat: Exit, exits: &[ExitPoint]) {
    let position = |exit: Exit| exits[exit.index()].position.as_ref().map(Rc::as_ptr);
    let exit = match stmt {
        Stmt::Check(_, exit) | Stmt::Poll(exit) | Stmt::Allocate { exit, .. } | Stmt::Copy { exit, .. } => exit,
        Stmt::For(For { retreat: Some(exit), .. }) => exit,
        _ => return,
    };
    if position(*exit) != position(retreat) {
        *exit = retreat;
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cell {
    Var(Var),
    Array(Array),
}

struct Summary {
    uses: Vec<Temp>,
    reads: Vec<Cell>,
    writes: Vec<Cell>,
    /// What it writes whole, without reading it.
    starts: Option<Cell>,
    is_movable: bool,
    may_leave: bool,
}

fn summarise(stmt: &Stmt, kernel: &Kernel) -> Summary {
    let effects = Effects::of(std::slice::from_ref(stmt));
    let (mut uses, mut labels, mut is_movable, mut may_leave) =
        (Vec::new(), Vec::new(), !matches!(stmt, Stmt::Poll(_)), false);
    walk(std::slice::from_ref(stmt), &mut |stmt| {
        stmt.visit_operands(&mut |operand| uses.extend(operand.as_temp()));
        match stmt {
            Stmt::Scope(label, _) | Stmt::For(For { label, .. }) => labels.push(*label),
            Stmt::Break(label) => may_leave |= !labels.contains(label),
            Stmt::Exit(_) => may_leave = true,
            Stmt::Loop(label, _) => {
                labels.push(*label);
                is_movable = false;
            }
            Stmt::Invoke { .. } | Stmt::Move { .. } | Stmt::Let(_, Op::Freeze(..)) => is_movable = false,
            _ => {}
        }
    });
    let arrays = effects.arrays_stored.iter().chain(&effects.arrays_replaced);
    let writes: Vec<_> =
        effects.vars_set.iter().copied().map(Cell::Var).chain(arrays.copied().map(Cell::Array)).collect();
    let is_visible = |cell: &Cell| match cell {
        Cell::Var(var) => kernel.vars[var.index()].visible,
        Cell::Array(array) => kernel.arrays[array.index()].visible,
    };
    Summary {
        uses,
        reads: effects
            .vars_read
            .into_iter()
            .map(Cell::Var)
            .chain(effects.arrays_read.into_iter().map(Cell::Array))
            .collect(),
        starts: match *stmt {
            Stmt::Set(var, _) => Some(Cell::Var(var)),
            Stmt::Allocate { array, keep: false, .. } | Stmt::Copy { to: array, .. } => Some(Cell::Array(array)),
            _ => None,
        },
        is_movable: is_movable && !may_leave && !writes.iter().any(is_visible),
        writes,
        may_leave,
    }
}

/// Which statements of the body to hoist. None, unless there is a loop among them: scalars are the backend's job.
fn invariant_statements(each: &For, kernel: &Kernel) -> Vec<bool> {
    if !each.body.iter().any(|stmt| matches!(stmt, Stmt::For(_))) {
        return Vec::new();
    }
    let summaries: Vec<_> = each.body.iter().map(|stmt| summarise(stmt, kernel)).collect();
    let mut invariant: Vec<_> = summaries.iter().map(|summary| summary.is_movable).collect();
    while rule_out_some(each, &summaries, &mut invariant) {}
    let has_loop = each.body.iter().zip(&invariant).any(|(stmt, &invariant)| invariant && matches!(stmt, Stmt::For(_)));
    if has_loop { invariant } else { Vec::new() }
}

fn rule_out_some(each: &For, summaries: &[Summary], invariant: &mut [bool]) -> bool {
    let staying =
        || summaries.iter().zip(&*invariant).filter(|(_, invariant)| !**invariant).map(|(summary, _)| summary);
    let changing: FxHashSet<Cell> = staying().flat_map(|summary| summary.writes.iter().copied()).collect();
    let written: FxHashSet<Cell> = summaries.iter().flat_map(|summary| summary.writes.iter().copied()).collect();
    let mut varying: FxHashSet<Temp> = [each.index].into_iter().collect();
    let (mut started, mut read_by_staying) = (FxHashSet::default(), FxHashSet::<Cell>::default());
    let mut bounds = FxHashSet::default();
    let (mut is_guarded, mut has_changed) = (false, false);
    for ((stmt, summary), invariant) in each.body.iter().zip(summaries).zip(invariant) {
        started.extend(summary.starts);
        let is_fresh = |cell: &Cell| !changing.contains(cell) && (started.contains(cell) || !written.contains(cell));
        let moves = *invariant
            && !is_guarded
            && !summary.uses.iter().any(|temp| varying.contains(temp))
            && summary.reads.iter().chain(&summary.writes).all(is_fresh)
            && !summary.writes.iter().any(|cell| read_by_staying.contains(cell));
        has_changed |= std::mem::replace(invariant, moves) != moves;
        if moves {
            continue;
        }
        read_by_staying.extend(&summary.reads);
        // A test that stays may have shown something about an invariant value, on which later code relies unchecked.
        let is_outer = |operand: &Operand| operand.as_temp().is_some_and(|temp| !varying.contains(&temp));
        match stmt {
            Stmt::Let(temp, Op::Compare(_, a, b)) if is_outer(a) || is_outer(b) => bounds.extend([*temp]),
            Stmt::Let(temp, _) if summary.uses.iter().any(|used| bounds.contains(used)) => bounds.extend([*temp]),
            Stmt::Check(condition, _) => {
                is_guarded |= is_outer(condition) || summary.uses.iter().any(|used| bounds.contains(used))
            }
            _ => is_guarded |= summary.may_leave,
        }
        match stmt {
            Stmt::Let(temp, _) => varying.extend([*temp]),
            Stmt::Invoke { results, .. } => varying.extend(results),
            _ => {}
        }
    }
    has_changed
}
