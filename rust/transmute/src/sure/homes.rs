//! Which variables and arrays an iteration can have to itself.

use std::collections::BTreeSet;

use alchemy_air::typed::{Array, Effects, For, Kernel, Label, Stmt, Var, walk};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Home {
    Var(Var),
    Array(Array),
}

pub type Homes = BTreeSet<Home>;

/// The homes whose old contents are needed.
pub fn used(effects: &Effects) -> impl Iterator<Item = Home> {
    let arrays = effects.arrays_read.union(&effects.arrays_stored).copied().map(Home::Array);
    effects.vars_read.iter().copied().map(Home::Var).chain(arrays)
}

/// The homes that get new contents as a whole.
pub fn replaced(effects: &Effects) -> impl Iterator<Item = Home> {
    effects.vars_set.iter().copied().map(Home::Var).chain(effects.arrays_replaced.iter().copied().map(Home::Array))
}

/// The home that the statement itself fills.
pub fn filled_by(stmt: &Stmt) -> Option<Home> {
    match *stmt {
        Stmt::Set(var, _) => Some(Home::Var(var)),
        Stmt::Allocate { array, .. } | Stmt::Copy { to: array, .. } | Stmt::Move { to: array, .. } => {
            Some(Home::Array(array))
        }
        _ => None,
    }
}

fn own_effects(stmt: &Stmt) -> Effects {
    let mut effects = Effects::default();
    effects.add(stmt);
    effects
}

/// How many statements use each home.
pub struct Uses(FxHashMap<Home, usize>);

impl Uses {
    pub fn of(block: &[Stmt]) -> Uses {
        let mut counts = FxHashMap::default();
        walk(block, &mut |stmt| used(&own_effects(stmt)).for_each(|home| *counts.entry(home).or_default() += 1));
        Uses(counts)
    }

    /// The homes that the loop fills and whose contents may be wanted after it.
    pub fn outliving(&self, each: &For, kernel: &Kernel) -> Homes {
        let (inside, mut filled) = (Uses::of(&each.body), Homes::new());
        walk(&each.body, &mut |stmt| filled.extend(filled_by(stmt)));
        filled.retain(|home| {
            self.0.get(home) != inside.0.get(home)
                || match home {
                    Home::Var(var) => kernel.vars[var.index()].visible,
                    Home::Array(array) => kernel.arrays[array.index()].visible,
                }
        });
        filled
    }
}

/// Follows what has surely been filled on the way through an iteration.
struct Flow<'h> {
    private: &'h Homes,
    carried: Homes,
    at_label: FxHashMap<Label, Option<Homes>>,
}

/// The homes that some statements fill on every path, or else the private ones that they may use unfilled.
pub fn surely_filled<'s>(statements: impl IntoIterator<Item = &'s Stmt>, private: &Homes) -> Result<Homes, Homes> {
    let mut flow = Flow { private, carried: Homes::new(), at_label: FxHashMap::default() };
    let filled = flow.through(statements, Homes::new());
    if flow.carried.is_empty() { Ok(filled.unwrap_or_default()) } else { Err(flow.carried) }
}

/// `None` stands for a place that is never reached.
fn meet(a: Option<Homes>, b: Option<Homes>) -> Option<Homes> {
    match (a, b) {
        (Some(a), Some(b)) => Some(&a & &b),
        (a, b) => a.or(b),
    }
}

impl Flow<'_> {
    fn through<'s>(&mut self, statements: impl IntoIterator<Item = &'s Stmt>, filled: Homes) -> Option<Homes> {
        statements.into_iter().try_fold(filled, |filled, stmt| self.after(stmt, filled))
    }

    fn after(&mut self, stmt: &Stmt, mut filled: Homes) -> Option<Homes> {
        match stmt {
            Stmt::If { then, otherwise, .. } => {
                meet(self.through(then, filled.clone()), self.through(otherwise, filled))
            }
            Stmt::Scope(label, body) => meet(self.through(body, filled), self.at_label.remove(label).flatten()),
            Stmt::Loop(label, body) => {
                self.through(body, filled);
                self.at_label.remove(label).flatten()
            }
            Stmt::Break(label) => {
                let arrivals = self.at_label.entry(*label).or_default();
                *arrivals = meet(arrivals.take(), Some(filled));
                None
            }
            Stmt::Exit(_) => None,
            _ if let Some(each) = stmt.as_for() => {
                self.through(&each.body, filled.clone());
                Some(filled)
            }
            _ => {
                let effects = own_effects(stmt);
                self.carried.extend(used(&effects).filter(|it| self.private.contains(it) && !filled.contains(it)));
                filled.extend(filled_by(stmt));
                Some(filled)
            }
        }
    }
}
