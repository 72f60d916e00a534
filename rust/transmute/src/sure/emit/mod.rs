//! Writes a plan as typed AIR.
//!
//! The new nest runs ahead of R's order, so it is a transaction. It works on private copies of its variables, in
//! [`strips`] of the original outer loop. Where R can see its arrays, a [`journal`] first saves what a strip may
//! write, and every exit leads to the start of the strip. An exit that needs R becomes a retreat, after which the
//! loop is compiled again as it was written.

mod bounds;
mod collisions;
mod copy;
mod footprint;
mod journal;
mod last_values;
mod loops;
mod preconditions;
mod strips;

use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use alchemy_air::program::{Cause, ExitPoint, Position, Specialised};
use alchemy_air::typed::{Block, Builder, Exit, For, Label, Operand, Origin, Skeleton, SkeletonExpr, Stmt, Temp, Type};
use rustc_hash::FxHashMap;

use self::journal::Journal;
pub use self::journal::{Undo, undoing};
use super::analysis::Plan;
use super::homes::Homes;

pub struct Setting {
    pub retreat: Exit,
    /// What the nest fills that is wanted after it.
    pub outliving: Homes,
    /// Tells this nest's journals from those of others in the kernel.
    pub number: usize,
    pub eager: bool,
}

struct Generator<'p, 'k> {
    code: Builder,
    plan: &'p Plan<'k>,
    setting: Setting,
    specialised: &'p mut Specialised,
    /// The value before the nest of each invariant that was computed inside it.
    invariants: FxHashMap<Temp, Operand>,
    /// The invariants that bounds are computed from.
    sizes: BTreeSet<Temp>,
    /// The poll that opens the original body.
    poll: Exit,
    /// Where all exits lead, while the visible state is held at the start of a strip.
    strip_start: Option<Rc<Position>>,
    redirected: FxHashMap<Cause, Exit>,
    journals: Vec<Journal>,
}

/// The statement that replaces the nest's outer loop. `None` if something in it has no bounds.
pub fn nest(plan: &Plan, setting: Setting, specialised: &mut Specialised) -> Option<(Stmt, Option<Undo>)> {
    let is_poll = |stmt: &Stmt| stmt.exit().filter(|_| matches!(stmt, Stmt::Poll(_)));
    let poll = plan.nest.levels[0].each.body.iter().find_map(is_poll)?;
    let mut code = Builder::default();
    code.kernel = std::mem::take(&mut specialised.kernel);
    let mut generator = Generator {
        code,
        plan,
        setting,
        specialised,
        invariants: FxHashMap::default(),
        sizes: BTreeSet::new(),
        poll,
        strip_start: None,
        redirected: FxHashMap::default(),
        journals: Vec::new(),
    };
    let replacement = generator.replacement();
    let Generator { code, journals, setting, .. } = generator;
    specialised.kernel = code.kernel;
    Some((replacement?, (!journals.is_empty()).then_some(Undo { number: setting.number, journals })))
}

impl Deref for Generator<'_, '_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.code
    }
}

impl DerefMut for Generator<'_, '_> {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.code
    }
}

impl Generator<'_, '_> {
    fn replacement(&mut self) -> Option<Stmt> {
        let (each, label) = (self.plan.nest.levels[0].each, self.kernel.new_label());
        self.open();
        let is_empty = self.less_or_equal(each.to, each.from);
        self.break_if(is_empty, label);
        self.compute_invariants();
        let work = self.block(|this| {
            this.test_preconditions()?;
            this.in_strips()
        })?;
        self.test_sizes();
        let mut block = self.close();
        block.extend(work);
        Some(Stmt::Scope(label, block))
    }

    fn block(&mut self, build: impl FnOnce(&mut Self) -> Option<()>) -> Option<Block> {
        self.open();
        let outcome = build(self);
        let block = self.close();
        outcome.map(|()| block)
    }

    fn when(&mut self, condition: Operand, build: impl FnOnce(&mut Self)) {
        self.open();
        build(self);
        let then = self.close();
        self.push(Stmt::If { condition, then, otherwise: Block::new() });
    }

    fn break_if(&mut self, condition: Operand, label: Label) {
        self.when(condition, |this| this.push(Stmt::Break(label)));
    }

    /// A loop that polls.
    fn counted(
        &mut self,
        (from, to): (Operand, Operand),
        parallel: bool,
        build: impl FnOnce(&mut Self, Operand, Label) -> Option<()>,
    ) -> Option<()> {
        let mut each = new_for(self, from, to);
        each.retreat = Some(self.redirect(self.setting.retreat));
        each.body = self.block(|this| {
            let interrupt = this.redirect(this.poll);
            this.push(Stmt::Poll(interrupt));
            build(this, Operand::Temp(each.index), each.label)
        })?;
        self.push(if parallel {
            Stmt::Skeleton(SkeletonExpr { name: Skeleton::DoPar, each })
        } else {
            Stmt::For(each)
        });
        Some(())
    }

    /// The exit to take here in place of one of the original nest.
    fn redirect(&mut self, exit: Exit) -> Exit {
        let Some(position) = &self.strip_start else { return exit };
        let exits = &mut self.specialised.exits;
        let is_harmless_early = matches!(exits[exit.index()].cause, Cause::Interrupt | Cause::WrongGuess(_));
        let cause = exits[if is_harmless_early { exit } else { self.setting.retreat }.index()].cause.clone();
        *self.redirected.entry(cause.clone()).or_insert_with(|| {
            exits.push(ExitPoint { cause, position: Some(position.clone()), value: None });
            Exit(exits.len() as u32 - 1)
        })
    }

    fn retreat_unless(&mut self, condition: Operand) {
        let exit = self.redirect(self.setting.retreat);
        self.check(condition, exit);
    }
}

fn new_for(code: &mut Builder, from: Operand, to: Operand) -> For {
    let (label, index) = (code.kernel.new_label(), code.kernel.new_temp(Type::Int));
    For { label, index, from, to, body: Block::new(), origin: Origin::Sequence, progress: None, retreat: None }
}

/// A loop that neither polls nor may be retreated from.
fn uninterrupted<C: DerefMut<Target = Builder>>(
    code: &mut C,
    (from, to): (Operand, Operand),
    build: impl FnOnce(&mut C, Operand, Label),
) {
    let mut each = new_for(code, from, to);
    code.open();
    build(code, Operand::Temp(each.index), each.label);
    each.body = code.close();
    code.push(Stmt::For(each));
}
