//! EMBA finds the embarrassingly parallel: maps, and operations on whole vectors. It fuses those into single
//! passes, drops the vectors that are then never needed, and marks what is left as skeletons.

pub(crate) mod dead_code;
mod fusion;
mod invariants;
mod moves;

use std::collections::HashSet;

use alchemy_air::program::{Program, Specialised};
use alchemy_air::services::Services;
use alchemy_air::typed::{Block, Effects, For, Memory, Op, Operand, Origin, Skeleton, SkeletonExpr, Stmt, walk};

use crate::{Declined, Transmutator};

/// Inside a loop, a vector operation shorter than this today is not worth the code for running it in parallel.
const SHORTEST_NESTED: i64 = 2000;

pub struct Emba;

impl Transmutator for Emba {
    fn name(&self) -> &'static str {
        "EMBA"
    }

    fn transmute(&self, program: &mut Program, _: &mut dyn Services) -> Result<(), Declined> {
        let Some(specialised) = &mut program.specialised else { return Ok(()) };
        dead_code::remove(&mut specialised.kernel);
        invariants::hoist(specialised);
        fusion::fuse(specialised);
        dead_code::remove(&mut specialised.kernel);
        moves::replace_last_copies(&mut specialised.kernel);
        let mut body = std::mem::take(&mut specialised.kernel.body);
        mark_skeletons(&mut body, specialised, 0);
        specialised.kernel.body = body;
        Ok(())
    }
}

/// Marks the outermost independent loops, since there is one level of parallelism at a time.
fn mark_skeletons(block: &mut Block, specialised: &Specialised, depth: usize) {
    for stmt in block {
        if let Stmt::For(each) = stmt
            && let Some(name) = skeleton_of(each)
            && (depth == 0 || each.origin != Origin::ElementWise || may_be_long(each.to, specialised, depth))
        {
            *stmt = Stmt::Skeleton(SkeletonExpr { name, each: each.clone() });
            continue;
        }
        let depth = depth + usize::from(matches!(stmt, Stmt::For(_) | Stmt::Loop(..)));
        stmt.blocks_mut().for_each(|inner| mark_skeletons(inner, specialised, depth));
    }
}

fn may_be_long(length: Operand, specialised: &Specialised, depth: usize) -> bool {
    let today = length.as_int().or_else(|| specialised.samples.get(&length.as_temp()?).copied());
    today.map_or(depth == 1, |length| length >= SHORTEST_NESTED)
}

fn skeleton_of(each: &For) -> Option<Skeleton> {
    let effects = Effects::of(&each.body);
    let (mut sources, mut computes, mut independent) = (HashSet::<Memory>::new(), false, true);
    walk(&each.body, &mut |stmt| match stmt {
        Stmt::Let(_, Op::Load(memory, _)) => sources.extend([*memory]),
        Stmt::Store { array, index, .. } if !effects.arrays_replaced.contains(array) => {
            independent &= *index == Operand::Temp(each.index) && !effects.arrays_read.contains(array);
        }
        Stmt::Let(_, Op::Binary(..) | Op::Call(_) | Op::Select(..)) => computes = true,
        _ => {}
    });
    let collections = match each.origin {
        Origin::Sequence => return None,
        Origin::ElementWise => sources.len(),
        Origin::Map { collections } => collections,
    };
    independent.then_some(match (collections, computes) {
        (0 | 1, _) => Skeleton::Map,
        (_, false) => Skeleton::Zip,
        (_, true) => Skeleton::ZipWith,
    })
}
