//! Which variables may be read before they are set again.

use alchemy_air::typed::{Block, Effects, Label, Op, Stmt, Var};
use rustc_hash::FxHashMap;

use crate::survey::{escapes, is_loop, label_of};

#[derive(Clone, Debug, Default)]
pub struct VarSet(Vec<u64>);

impl VarSet {
    pub fn contains(&self, var: Var) -> bool {
        self.0.get(var.index() / 64).is_some_and(|word| word >> (var.0 % 64) & 1 == 1)
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    pub fn insert(&mut self, var: Var) {
        self.0.resize(self.0.len().max(var.index() / 64 + 1), 0);
        self.0[var.index() / 64] |= 1 << (var.0 % 64);
    }

    fn remove(&mut self, var: Var) {
        if let Some(word) = self.0.get_mut(var.index() / 64) {
            *word &= !(1 << (var.0 % 64));
        }
    }

    pub fn add_all(&mut self, other: &VarSet) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }
}

/// The variables that the block may read before it has set them.
pub fn exposed(block: &[Stmt]) -> VarSet {
    let mut exposure = Exposure::default();
    exposure.block(block, VarSet::default());
    exposure.exposed
}

#[derive(Default)]
struct Exposure {
    exposed: VarSet,
    /// What is certainly set at every break to each label.
    at_breaks: FxHashMap<Label, Option<VarSet>>,
}

/// `None` stands for a path that nothing takes.
fn on_both_paths(a: Option<VarSet>, b: Option<VarSet>) -> Option<VarSet> {
    a.into_iter().chain(b).reduce(|a, b| VarSet(a.0.iter().zip(&b.0).map(|(a, b)| a & b).collect()))
}

impl Exposure {
    /// Gives what is certainly set at the end of the block, if control gets there.
    fn block(&mut self, block: &[Stmt], mut set: VarSet) -> Option<VarSet> {
        for stmt in block {
            match stmt {
                Stmt::Let(_, Op::Get(var)) if !set.contains(*var) => self.exposed.insert(*var),
                Stmt::Set(var, _) => set.insert(*var),
                Stmt::If { then, otherwise, .. } => {
                    set = on_both_paths(self.block(then, set.clone()), self.block(otherwise, set))?
                }
                Stmt::Break(label) => {
                    let at_breaks = self.at_breaks.entry(*label).or_default();
                    *at_breaks = on_both_paths(at_breaks.take(), Some(set));
                    return None;
                }
                Stmt::Exit(_) | Stmt::Return(_) => return None,
                Stmt::Scope(label, body) => {
                    set = on_both_paths(self.block(body, set), self.at_breaks.remove(label).flatten())?
                }
                Stmt::Loop(label, body) => {
                    self.block(body, set);
                    set = self.at_breaks.remove(label).flatten()?;
                }
                _ => stmt.blocks().for_each(|body| _ = self.block(body, set.clone())),
            }
        }
        Some(set)
    }
}

/// Visits the statements backwards, each after those inside it and with the variables that are live after
/// it, and removes those for which `keep` says no. An exit reads the `observed` variables.
pub fn retain_backwards(block: &mut Block, observed: &VarSet, keep: &mut dyn FnMut(&Stmt, &VarSet) -> bool) {
    Sweep { observed, targets: FxHashMap::default(), keep }.block(block, VarSet::default());
}

struct Sweep<'a> {
    observed: &'a VarSet,
    targets: FxHashMap<Label, VarSet>,
    keep: &'a mut dyn FnMut(&Stmt, &VarSet) -> bool,
}

impl Sweep<'_> {
    fn block(&mut self, block: &mut Block, mut live: VarSet) -> VarSet {
        block.reverse();
        block.retain_mut(|stmt| self.statement(stmt, &mut live));
        block.reverse();
        live
    }

    fn statement(&mut self, stmt: &mut Stmt, live: &mut VarSet) -> bool {
        let before_blocks = self.blocks(stmt, live);
        if !(self.keep)(stmt, live) {
            return false;
        }
        match *stmt {
            Stmt::Let(_, Op::Get(var)) => live.insert(var),
            Stmt::Set(var, _) => live.remove(var),
            Stmt::Break(label) => *live = self.targets[&label].clone(),
            Stmt::Exit(_) => *live = self.observed.clone(),
            Stmt::Return(_) => *live = VarSet::default(),
            Stmt::Invoke { .. } => live.add_all(self.observed),
            _ if stmt.exit().is_some() => live.add_all(self.observed),
            _ => before_blocks.into_iter().for_each(|before| *live = before),
        }
        true
    }

    /// What is live before a statement that holds blocks.
    fn blocks(&mut self, stmt: &mut Stmt, after: &VarSet) -> Option<VarSet> {
        let first = stmt.blocks().next()?;
        let (mut at_end, mut before) = (after.clone(), VarSet::default());
        if let Some(label) = label_of(stmt) {
            self.targets.insert(label, after.clone());
        }
        if is_loop(stmt) {
            at_end.add_all(&exposed(first));
            escapes(first).iter().for_each(|label| at_end.add_all(&self.targets[label]));
            if Effects::of(first).may_exit || stmt.as_for().is_some_and(|each| each.retreat.is_some()) {
                at_end.add_all(self.observed);
            }
            before = at_end.clone();
        }
        for inner in stmt.blocks_mut() {
            before.add_all(&self.block(inner, at_end.clone()));
        }
        Some(before)
    }
}
