//! Joins loops over the same indices, so that a vector passes from one operation to the next in registers.

use std::rc::Rc;

use alchemy_air::program::{ExitPoint, Position, Specialised};
use alchemy_air::typed::{
    Array, Block, Comparison, Effects, For, Kernel, Memory, Op, Operand, Origin, Stmt, Temp, walk, walk_mut,
};
use rustc_hash::FxHashMap;

pub fn fuse(specialised: &mut Specialised) {
    let Specialised { kernel, exits, .. } = specialised;
    let mut bodies: Vec<Block> =
        kernel.functions.iter_mut().map(|function| std::mem::take(&mut function.body)).collect();
    bodies.push(std::mem::take(&mut kernel.body));
    let mut fuser = Fuser { kernel, exits, equalities: FxHashMap::default() };
    let mut bodies: Vec<_> = bodies.into_iter().map(|body| fuser.block(body, false)).collect();
    kernel.body = bodies.pop().expect("the kernel's own body is last");
    kernel.functions.iter_mut().zip(bodies).for_each(|(function, body)| function.body = body);
}

struct Fuser<'k> {
    kernel: &'k Kernel,
    exits: &'k [ExitPoint],
    /// The operands that each test of equality compares.
    equalities: FxHashMap<Temp, (Operand, Operand)>,
}

/// A loop that is held back, in the hope that a later one can join it.
struct Held {
    each: For,
    effects: Effects,
    /// Lengths that are known to equal its own.
    lengths: Vec<Operand>,
}

impl Fuser<'_> {
    fn block(&mut self, block: Block, nested: bool) -> Block {
        let (mut result, mut held, mut checked) = (Block::new(), None::<Held>, Vec::new());
        for mut stmt in block {
            let repeats = nested || matches!(stmt, Stmt::For(_) | Stmt::Loop(..));
            stmt.blocks_mut().for_each(|inner| *inner = self.block(std::mem::take(inner), repeats));
            match stmt {
                Stmt::Let(temp, Op::Compare(Comparison::Equal, a, b)) => self.equalities.extend([(temp, (a, b))]),
                Stmt::Check(Operand::Temp(temp), _) => checked.extend(self.equalities.get(&temp).copied()),
                _ => {}
            }
            let effects = Effects::of(std::slice::from_ref(&stmt));
            if let Some(first) = held.as_mut().filter(|first| self.can_reorder(&first.each, &stmt, &effects)) {
                note_equal_lengths(&mut first.lengths, &checked);
                if let Stmt::For(second) = &mut stmt
                    && can_join(first, second, &effects, nested)
                {
                    join(first, second);
                    continue;
                }
                // A loop that could be held itself is more likely than an older one to be joined next.
                if are_independent(&first.effects, &effects)
                    && !matches!(&stmt, Stmt::For(each) if each.origin != Origin::Sequence)
                {
                    result.push(stmt);
                    continue;
                }
            }
            result.extend(held.take().map(|first| Stmt::For(first.each)));
            match stmt {
                Stmt::For(each) if each.origin != Origin::Sequence && each.progress.is_none() => {
                    held = Some(Held { lengths: vec![each.to], each, effects });
                }
                _ => result.push(stmt),
            }
        }
        result.extend(held.map(|first| Stmt::For(first.each)));
        result
    }

    /// Whether R cannot tell which of the two came first: the statement shows it nothing, stays in the block, and
    /// takes only exits that lead where the loop's do.
    fn can_reorder(&self, each: &For, stmt: &Stmt, effects: &Effects) -> bool {
        let position =
            |stmt: &Stmt| Some(self.exits[stmt.exit()?.index()].position.as_ref().map(Rc::<Position>::as_ptr));
        let own = each.body.iter().find_map(position);
        let (mut labels, mut stays) = (Vec::new(), true);
        walk(std::slice::from_ref(stmt), &mut |stmt| match stmt {
            Stmt::Scope(label, _) | Stmt::Loop(label, _) | Stmt::For(For { label, .. }) => labels.push(*label),
            Stmt::Break(label) => stays &= labels.contains(label),
            Stmt::Return(_) => stays = false,
            Stmt::Exit(exit) if self.exits[exit.index()].cause.is_ending() => stays = false,
            _ => stays &= position(stmt).is_none_or(|position| Some(position) == own),
        });
        // Without a position the whole program is run again, so what it has shown does not matter.
        let shows = effects.vars_set.iter().any(|var| self.kernel.vars[var.index()].visible)
            || effects
                .arrays_stored
                .iter()
                .chain(&effects.arrays_replaced)
                .any(|array| self.kernel.arrays[array.index()].visible);
        stays && !matches!(stmt, Stmt::Exit(_)) && (!shows || own == Some(None))
    }
}

fn note_equal_lengths(lengths: &mut Vec<Operand>, checked: &[(Operand, Operand)]) {
    for &(a, b) in checked {
        match (lengths.contains(&a), lengths.contains(&b)) {
            (true, false) => lengths.push(b),
            (false, true) => lengths.push(a),
            _ => {}
        }
    }
}

fn written(effects: &Effects) -> impl Iterator<Item = &Array> {
    effects.arrays_stored.iter().chain(&effects.arrays_replaced)
}

fn overwrites(a: &Effects, b: &Effects) -> bool {
    a.vars_set.iter().any(|var| b.vars_read.contains(var) || b.vars_set.contains(var))
        || written(a).any(|array| b.arrays_read.contains(array) || b.writes(*array))
}

fn are_independent(a: &Effects, b: &Effects) -> bool {
    !overwrites(a, b) && !overwrites(b, a)
}

/// The values that a loop stores at its own index in every iteration.
fn produced(each: &For) -> FxHashMap<Array, Operand> {
    let own = |stmt: &Stmt| match *stmt {
        Stmt::Store { array, index, value } if index == Operand::Temp(each.index) => Some((array, value)),
        _ => None,
    };
    each.body.iter().filter_map(own).collect()
}

fn can_join(first: &Held, second: &For, effects: &Effects, nested: bool) -> bool {
    let (mut leaves_early, mut has_loops, mut calls) = (false, false, false);
    walk(&second.body, &mut |stmt| {
        leaves_early |= matches!(stmt, Stmt::Break(label) if *label == second.label);
        has_loops |= matches!(stmt, Stmt::For(_) | Stmt::Loop(..));
    });
    walk(&first.each.body, &mut |stmt| {
        calls |= matches!(stmt, Stmt::Let(_, Op::Call(_)) | Stmt::For(_) | Stmt::Loop(..) | Stmt::Invoke { .. })
    });
    // Joining a fold makes the whole serial, which is a loss if the elements are costly and may be many.
    let pays = second.origin != Origin::Sequence
        || (!has_loops && (!calls || (nested && first.each.origin == Origin::ElementWise)));
    let same_indices = second.from == first.each.from && first.lengths.contains(&second.to);
    if !same_indices
        || !pays
        || leaves_early
        || second.progress.is_some()
        || second.retreat.is_none() && !effects.may_exit
    {
        return false;
    }
    let produced = produced(&first.each);
    let mut others = Effects::default();
    walk(&second.body, &mut |stmt| match stmt {
        Stmt::Let(_, Op::Load(Memory::Array(array), index))
            if *index == Operand::Temp(second.index) && produced.contains_key(array) => {}
        _ => others.add(stmt),
    });
    are_independent(&first.effects, &others)
}

fn join(first: &mut Held, second: &mut For) {
    let (produced, index) = (produced(&first.each), Operand::Temp(first.each.index));
    second.body.retain(|stmt| !matches!(stmt, Stmt::Poll(_)));
    walk_mut(&mut second.body, &mut |stmt| {
        stmt.visit_operands_mut(&mut |operand| {
            if *operand == Operand::Temp(second.index) {
                *operand = index;
            }
        });
        if let Stmt::Let(_, op @ Op::Load(..)) = stmt
            && let Op::Load(Memory::Array(array), at) = *op
            && let Some(&value) = produced.get(&array).filter(|_| at == index)
        {
            *op = Op::Alias(value);
        }
    });
    walk(&second.body, &mut |stmt| first.effects.add(stmt));
    first.each.body.append(&mut second.body);
    if second.origin != Origin::ElementWise && first.each.origin != Origin::Sequence {
        first.each.origin = second.origin;
    }
}
