//! A loop nest as a band of perfectly nested loops around a list of statements.
//!
//! A value is *closed* if it can be computed from the band's indices and from invariants, at any time. Checks of
//! closed values become preconditions, and assignments of them matter only for the last values of variables.
//! Everything else is an *item*, and items that share private state form a *statement*.

use alchemy_air::program::{ExitPoint, Names};
use alchemy_air::typed::{Effects, For, Op, Operand, Stmt, Temp, walk};
use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::affine::{Affine, Symbol};
use super::conditions::{Precondition, is_affine_in};
use super::homes::{self, Home, Homes};
use super::obstacle::Obstacle;
use super::polyhedron::Polyhedron;
use super::values::Values;

const DEEPEST_BAND: usize = 3;

/// One loop of the band, with its body taken apart.
pub struct Level<'k> {
    pub each: &'k For,
    /// They stand for checks that are made even where the loops further in have no iterations.
    pub preconditions: Vec<Precondition>,
    /// The definitions of closed values.
    pub lets: Vec<&'k Stmt>,
    /// The assignments of closed values, and the items, in order.
    pub steps: Vec<Step<'k>>,
}

#[derive(Clone, Copy)]
pub enum Step<'k> {
    Assignment(&'k Stmt),
    Item(&'k Stmt),
}

pub struct Nest<'k> {
    pub values: &'k Values<'k>,
    /// Outermost first. The only item of any but the last is the next one's loop.
    pub levels: Vec<Level<'k>>,
    /// Closed conditions under which an iteration of the outer loop needs R, as for a line that shows progress.
    /// The nest never runs such an iteration.
    pub pauses: Vec<Operand>,
    /// The items of the innermost body, each with the number of its statement.
    pub items: Vec<(&'k Stmt, usize)>,
    pub statement_count: usize,
    /// The variables and arrays that every iteration fills before it uses them.
    pub private: Homes,
    /// Those of them that no path through an iteration's items leaves alone.
    pub always_filled: Homes,
}

impl<'k> Level<'k> {
    pub fn items(&self) -> impl Iterator<Item = &'k Stmt> {
        self.steps.iter().filter_map(|step| if let Step::Item(stmt) = *step { Some(stmt) } else { None })
    }

    /// An assignment stays among the items if they touch its variable too, or if only some iterations make it.
    fn keep_needed_assignments(&mut self, values: &Values) {
        let mut touched = Effects::default();
        self.items().for_each(|item| walk(std::slice::from_ref(item), &mut |stmt| touched.add(stmt)));
        let is_touched = |var| touched.vars_read.contains(&var) || touched.vars_set.contains(&var);
        let mut changed = false;
        for step in &mut self.steps {
            if let Step::Assignment(stmt) = *step
                && (is_occasional(stmt, values)
                    || Effects::of(std::slice::from_ref(stmt)).vars_set.into_iter().any(is_touched))
            {
                (*step, changed) = (Step::Item(stmt), true);
            }
        }
        if changed {
            self.keep_needed_assignments(values);
        }
    }
}

fn is_occasional(assignment: &Stmt, values: &Values) -> bool {
    matches!(assignment, Stmt::If { condition, .. } if values.varies(*condition))
        || assignment.blocks().flatten().any(|inner| is_occasional(inner, values))
}

/// Sorts the statements of one body after another.
struct Sorter<'k> {
    values: &'k Values<'k>,
    indices: Vec<Temp>,
    closed: FxHashSet<Temp>,
    pauses: Vec<Operand>,
}

impl<'k> Sorter<'k> {
    fn level(&mut self, each: &'k For) -> Level<'k> {
        self.indices.push(each.index);
        self.closed.insert(each.index);
        let mut level = Level { each, preconditions: Vec::new(), lets: Vec::new(), steps: Vec::new() };
        let may_pause = self.indices.len() == 1 && each.progress.is_some();
        for stmt in &each.body {
            match stmt {
                Stmt::Poll(_) => {}
                Stmt::Let(..) if self.is_closed(stmt) => level.lets.push(stmt),
                Stmt::Check(condition, _)
                    if let Some(test) = Precondition::implying(*condition, true, &self.indices, self.values) =>
                {
                    level.preconditions.push(test);
                }
                Stmt::If { condition, then, otherwise }
                    if may_pause
                        && self.is_at_hand(*condition)
                        && matches!((then.last(), &otherwise[..]), (Some(Stmt::Exit(_)), []))
                        && !breaks_out(then) =>
                {
                    self.pauses.push(*condition);
                }
                _ if self.is_closed(stmt) => level.steps.push(Step::Assignment(stmt)),
                _ => level.steps.push(Step::Item(stmt)),
            }
        }
        level
    }

    fn is_at_hand(&self, operand: Operand) -> bool {
        !self.values.varies(operand) || operand.as_temp().is_some_and(|temp| self.closed.contains(&temp))
    }

    fn is_closed(&mut self, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::Let(temp, op) => {
                let is_closed = !self.values.symbol_varies(Symbol::Value(*temp))
                    || (!matches!(op, Op::Call(_)) && self.values.is_computed_from(op, |it| self.closed.contains(&it)));
                self.closed.extend(is_closed.then_some(*temp));
                is_closed
            }
            Stmt::Set(_, operand) | Stmt::If { condition: operand, .. } => {
                self.is_at_hand(*operand) && stmt.blocks().flatten().all(|inner| self.is_closed(inner))
            }
            _ => false,
        }
    }

    /// The loop that is all that a level does, if it can join the band.
    fn only_loop(&self, level: &Level<'k>, names: &Names) -> Option<&'k For> {
        let [Stmt::For(inner)] = level.items().collect::<Vec<_>>()[..] else { return None };
        let is_affine = |bound| is_affine_in(&self.values.affine(bound), &self.indices, self.values);
        let fits = names.loops.contains_key(&inner.label) && is_affine(inner.from) && is_affine(inner.to);
        (fits && !breaks_out(&inner.body)).then_some(inner)
    }
}

/// Whether the block may break to a label outside it.
fn breaks_out(block: &[Stmt]) -> bool {
    let (mut labels, mut leaves) = (Vec::new(), false);
    walk(block, &mut |stmt| match stmt {
        Stmt::Scope(label, _) | Stmt::Loop(label, _) => labels.push(*label),
        Stmt::Break(label) => leaves |= !labels.contains(label),
        _ => labels.extend(stmt.as_for().map(|each| each.label)),
    });
    leaves
}

/// Fails unless the loop runs to its end wherever R has nothing to say.
pub fn require_whole_runs(each: &For, exits: &[ExitPoint]) -> Result<(), Obstacle> {
    let mut ends = breaks_out(&each.body);
    walk(&each.body, &mut |stmt| ends |= stmt.exit().is_some_and(|exit| exits[exit.index()].cause.is_ending()));
    match () {
        () if ends => Err(Obstacle::LeavesEarly),
        () if soon_exits(&each.body) => Err(Obstacle::NeedsR),
        () => Ok(()),
    }
}

/// Whether the block, or a loop directly in it, ends in an exit.
fn soon_exits(block: &[Stmt]) -> bool {
    block.iter().any(|stmt| matches!(stmt, Stmt::Exit(_)) || stmt.as_for().is_some_and(|each| soon_exits(&each.body)))
}

impl<'k> Nest<'k> {
    /// The deepest band whose iterations hand nothing to each other but elements of arrays.
    pub fn of(each: &'k For, values: &'k Values<'k>, names: &Names) -> Result<Nest<'k>, Obstacle> {
        let mut sorter = Sorter { values, indices: Vec::new(), closed: FxHashSet::default(), pauses: Vec::new() };
        let mut levels = vec![sorter.level(each)];
        while levels.len() < DEEPEST_BAND
            && let Some(inner) = sorter.only_loop(&levels[levels.len() - 1], names)
        {
            levels.push(sorter.level(inner));
        }
        let private: Homes = homes::replaced(&values.effects).collect();
        let always_filled = loop {
            let innermost = levels.last_mut().expect("the band has a loop");
            innermost.keep_needed_assignments(values);
            match homes::surely_filled(innermost.items(), &private) {
                Ok(filled) => break filled,
                Err(carried) if levels.len() == 1 => return Err(Obstacle::Carried(carried)),
                Err(_) => levels.truncate(levels.len() - 1),
            }
        };
        let items: Vec<_> = levels[levels.len() - 1].items().collect();
        let statements = group(&items, &private, values);
        Ok(Nest {
            values,
            levels,
            pauses: sorter.pauses,
            statement_count: statements.iter().max().map_or(0, |last| last + 1),
            items: items.into_iter().zip(statements).collect(),
            private,
            always_filled,
        })
    }

    pub fn depth(&self) -> usize {
        self.levels.len()
    }

    /// Whether all iterations of one of the loops assign closed values to the same variables.
    pub fn assigns_alike(&self, level: usize) -> bool {
        let is_regular = |step: &Step| !matches!(step, Step::Assignment(stmt) if is_occasional(stmt, self.values));
        let has_fixed_range =
            |inner: &Level| !self.values.varies(inner.each.from) && !self.values.varies(inner.each.to);
        self.levels[level..].iter().flat_map(|level| &level.steps).all(is_regular)
            && self.levels[level + 1..].iter().all(has_fixed_range)
    }

    pub fn may_never_end(&self) -> bool {
        let mut found = false;
        walk(&self.levels[0].each.body, &mut |stmt| found |= matches!(stmt, Stmt::Loop(..) | Stmt::Invoke { .. }));
        found
    }

    pub fn indices(&self) -> impl Iterator<Item = Symbol> {
        self.levels.iter().map(|level| Symbol::Value(level.each.index))
    }

    /// Whether nothing in the form varies but the band's indices.
    pub fn is_affine(&self, form: &Affine) -> bool {
        is_affine_in(form, &self.levels.iter().map(|level| level.each.index).collect::<Vec<_>>(), self.values)
    }

    /// The product of a row with the band's indices.
    pub fn along(&self, row: &[i64]) -> Affine {
        Affine::sum(self.indices().zip(row.iter().map(|&factor| factor.into())))
    }

    /// The values that the band's indices take.
    pub fn domain(&self) -> Polyhedron {
        let mut domain = Polyhedron::default();
        self.levels.iter().for_each(|level| self.confine(&mut domain, level.each));
        domain
    }

    pub fn confine(&self, domain: &mut Polyhedron, each: &For) {
        let (from, to) = (self.values.affine(each.from), self.values.affine(each.to));
        domain.require_between(&from, &Symbol::Value(each.index).into(), &to);
    }

    pub fn items_of(&self, statements: &[usize]) -> impl Iterator<Item = &'k Stmt> {
        self.items.iter().filter(|(_, statement)| statements.contains(statement)).map(|&(item, _)| item)
    }
}

/// The number of each item's statement.
fn group(items: &[&Stmt], private: &Homes, values: &Values) -> Vec<usize> {
    let mut sets = UnionFind::<usize>::new(items.len());
    let (mut definers, mut owners) = (FxHashMap::<Temp, usize>::default(), FxHashMap::<Home, usize>::default());
    let mut guard = None;
    for (at, &item) in items.iter().enumerate() {
        let block = std::slice::from_ref(item);
        let (effects, mut partners) = (Effects::of(block), Vec::from_iter(guard));
        walk(block, &mut |stmt| {
            stmt.visit_operands(&mut |operand| partners.extend(operand.as_temp().and_then(|it| definers.get(&it))));
        });
        let touched = homes::used(&effects).chain(homes::replaced(&effects)).filter(|home| private.contains(home));
        partners.extend(touched.filter_map(|home| owners.insert(home, at)));
        for partner in partners {
            sets.union(at, partner);
        }
        match item {
            Stmt::Let(temp, _) => definers.extend([(*temp, at)]),
            Stmt::Invoke { results, .. } => definers.extend(results.iter().map(|&temp| (temp, at))),
            _ => {}
        }
        // Any later access may rely on what a check has established, so all of them stay behind it.
        if effects.may_exit && !matches!(item, Stmt::Check(test, _) if values.definitions.tests_only_reals(*test)) {
            guard = Some(at);
        }
    }
    let mut numbers = FxHashMap::default();
    let number = |representative| {
        let next = numbers.len();
        *numbers.entry(representative).or_insert(next)
    };
    sets.into_labeling().into_iter().map(number).collect()
}
