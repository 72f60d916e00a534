//! SURE runs the user's `for` loops in parallel, and in the order that suits R's column-major storage.
//!
//! It takes a [`nest`] apart, finds the [`dependences`] between its [`accesses`], has [`search`] choose a
//! [`schedule`], checks that in exact integers, and has [`emit`] write it as DOPAR skeletons. Each element still
//! sees the same operations in the same order, so no arithmetic is reassociated.

mod accesses;
mod affine;
mod analysis;
mod conditions;
mod cost;
mod dependences;
mod emit;
mod homes;
mod linear_program;
mod nest;
mod obstacle;
mod polyhedron;
mod promises;
mod rows;
mod scatter;
mod schedule;
mod search;
#[cfg(test)]
mod tests;
mod values;

use alchemy_air::program::{Program, Specialised};
use alchemy_air::services::Services;
use alchemy_air::typed::{Block, For, Stmt};

use self::emit::Undo;
use self::homes::Uses;
use self::obstacle::Obstacle;
use self::values::{Definitions, Values};
use crate::emba::dead_code;
use crate::{Declined, Transmutator};

pub struct Sure;

impl Transmutator for Sure {
    fn name(&self) -> &'static str {
        "SURE"
    }

    fn transmute(&self, program: &mut Program, _: &mut dyn Services) -> Result<(), Declined> {
        if let Some(specialised) = program.specialised.as_mut().filter(|it| !it.names.loops.is_empty()) {
            // Reads that nothing needs would look like values handed from one iteration to the next.
            dead_code::remove(&mut specialised.kernel);
            rewrite(specialised, program.eager);
        }
        Ok(())
    }
}

fn rewrite(specialised: &mut Specialised, eager: bool) {
    let (definitions, uses) = (Definitions::of(specialised), Uses::of(&specialised.kernel.body));
    let mut pass = Pass { definitions: &definitions, uses, undos: Vec::new(), changed: false, eager };
    let mut body = std::mem::take(&mut specialised.kernel.body);
    pass.block(&mut body, 1.0, specialised);
    specialised.kernel.body = emit::undoing(&pass.undos, specialised);
    specialised.kernel.body.append(&mut body);
    if pass.changed {
        dead_code::remove(&mut specialised.kernel);
    }
}

struct Pass<'d> {
    definitions: &'d Definitions,
    uses: Uses,
    /// One for each nest so far that runs ahead of R in arrays that R can see.
    undos: Vec<Undo>,
    changed: bool,
    eager: bool,
}

impl Pass<'_> {
    /// Replaces the outermost loops that gain, since there is one level of parallelism at a time.
    fn block(&mut self, block: &mut Block, entries: f64, specialised: &mut Specialised) {
        for stmt in block {
            let mut rounds = if matches!(stmt, Stmt::Loop(..)) { cost::ROUNDS } else { 1.0 };
            if let Stmt::For(each) = stmt {
                let values = Values::of(each, self.definitions);
                rounds = values.trips(each);
                if let Some(replacement) = self.replacement(each, &values, entries, specialised) {
                    (*stmt, self.changed) = (replacement, true);
                    continue;
                }
            }
            if !matches!(stmt, Stmt::Skeleton(_)) {
                stmt.blocks_mut().for_each(|inner| self.block(inner, entries * rounds, specialised));
            }
        }
    }

    fn replacement(
        &mut self,
        each: &For,
        values: &Values,
        entries: f64,
        specialised: &mut Specialised,
    ) -> Option<Stmt> {
        specialised
            .names
            .loops
            .get(&each.label)
            .filter(|_| self.eager || cost::is_worth_a_look(each, values, entries))?;
        self.rewritten(each, values, specialised).inspect_err(|obstacle| remark(obstacle, each, specialised)).ok()
    }

    fn rewritten(&mut self, each: &For, values: &Values, specialised: &mut Specialised) -> Result<Stmt, Obstacle> {
        nest::require_whole_runs(each, &specialised.exits)?;
        let retreat = specialised.retreats_to_order.get(&each.label).copied();
        let plan = analysis::plan(each, values, &specialised.names, self.eager, retreat.is_some())?;
        let retreat = retreat.ok_or(Obstacle::Retreated)?;
        let outliving = self.uses.outliving(each, &specialised.kernel);
        let setting = emit::Setting { retreat, outliving, number: self.undos.len() + 1, eager: self.eager };
        let promises = promises::awaited(each, specialised).ok_or(Obstacle::AwaitsArgument)?;
        let (replacement, undo) = emit::nest(&plan, setting, specialised).ok_or(Obstacle::TooIntricate)?;
        self.undos.extend(undo);
        plan.obstacle.iter().for_each(|obstacle| remark(obstacle, each, specialised));
        Ok(promises::once_forced(&promises, replacement, each, &mut specialised.kernel))
    }
}

fn remark(obstacle: &Obstacle, each: &For, specialised: &mut Specialised) {
    let remark = obstacle.describe(&specialised.names.loops[&each.label], &specialised.names);
    // The exit that needs R has a reason of its own.
    if *obstacle != Obstacle::NeedsR && !specialised.remarks.contains(&remark) {
        specialised.remarks.push(remark);
    }
}
