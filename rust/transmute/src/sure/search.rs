//! Chooses a schedule, one loop at a time from the outside in.
//!
//! A loop along a row puts some dependences in order. Those that remain may have fewer cycles, and statements
//! that share no cycle can get loops of their own.

use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::accesses::Accesses;
use super::cost::{Prices, WITH_THREADS};
use super::dependences::Dependence;
use super::linear_program;
use super::nest::Nest;
use super::rows::{self, Row};
use super::schedule::{Schedule, allows, among, within};

const MOST_SUBSCRIPT_ROWS: usize = 2;
/// More parts than this are not given loops of their own.
const MOST_PARTS: usize = 6;
/// A schedule must cost at most this share of the original order's price.
const WORTHWHILE: f64 = 0.8;
/// Breaks ties in favour of the order that the user wrote.
const CHANGE: f64 = 1.01;
/// Threads idle at both ends of a wavefront.
const WITH_WAVEFRONT: f64 = 0.65;

struct Priced {
    schedule: Schedule,
    price: f64,
}

fn cheapest(options: impl IntoIterator<Item = Priced>) -> Option<Priced> {
    options.into_iter().min_by(|a, b| a.price.total_cmp(&b.price))
}

struct Search<'p> {
    prices: &'p Prices<'p, 'p>,
    depth: usize,
    candidates: Vec<Row>,
    /// An iteration that may never end must not be begun before one that R would fail in. A skeleton cancels it,
    /// but a serial loop in another order would hang.
    keeps_order: bool,
}

/// Where a part of the schedule goes.
#[derive(Clone, Copy)]
struct Inside<'r> {
    rows: &'r [Row],
    /// Whether a loop around it keeps the threads busy already.
    is_shared: bool,
}

/// A schedule that is clearly better than the original order, if there is one.
pub fn schedule(nest: &Nest, accesses: &Accesses, dependences: &[Dependence], prices: &Prices) -> Option<Schedule> {
    let (depth, all) = (nest.depth(), Vec::from_iter(0..nest.statement_count));
    let candidates = (0..depth).map(|axis| rows::unit(axis, depth)).collect();
    let mut search = Search { prices, depth, candidates, keeps_order: nest.may_never_end() };
    let original = prices.innermost(&all, &rows::unit(depth - 1, depth), false);
    let subscripts = accesses.list.iter().flat_map(|access| &access.subscripts);
    for subscript in subscripts {
        let entries: Vec<i128> = nest.indices().map(|index| subscript.coefficient(index)).collect();
        if search.candidates.len() < depth + MOST_SUBSCRIPT_ROWS {
            search.propose(rows::reduced(&entries));
        }
    }
    if depth > 1 && !search.keeps_order && !search.candidates.iter().any(|row| allows(dependences, row, true)) {
        let is_carried = |it: &&Dependence| (0..depth).any(|axis| it.may_lie(1, &rows::unit(axis, depth)));
        let carried: Vec<Dependence> = dependences.iter().filter(is_carried).cloned().collect();
        let parallel = linear_program::parallel_row(&carried, depth);
        search.propose(parallel.or_else(|| linear_program::wavefront_row(&carried, depth)));
    }
    let plain = search.best(&all, dependences, Inside { rows: &[], is_shared: false });
    let best = cheapest(plain.into_iter().chain(search.in_blocks(&all, dependences)))?;
    (best.price + prices.of_journals() <= original * WORTHWHILE).then_some(best.schedule)
}

impl Search<'_> {
    fn propose(&mut self, row: Option<Row>) {
        self.candidates.extend(row.filter(|row| !self.candidates.contains(row)));
    }

    /// Blocks give threads work while leaving the order inside each free to suit the memory.
    fn in_blocks(&self, statements: &[usize], dependences: &[Dependence]) -> Option<Priced> {
        if self.keeps_order {
            return None;
        }
        let usable = |parallel| {
            self.candidates.iter().filter(move |row| {
                self.prices.is_worth_sharing(statements, &[], row) && allows(dependences, row, parallel)
            })
        };
        let (rows, share) = if let Some(row) = usable(true).next() {
            (vec![row.clone()], WITH_THREADS * CHANGE * CHANGE)
        } else {
            let forward: Vec<&Row> = usable(false).collect();
            let mut pairs = (0..forward.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
            let fits = |pair: &Vec<Row>| rows::can_be_completed(pair) && self.prices.has_wide_front(pair);
            (pairs.find_map(|pair| Some(pair.map(|at| forward[at].clone()).to_vec()).filter(fits))?, WITH_WAVEFRONT)
        };
        let body = self.best(statements, dependences, Inside { rows: &[], is_shared: true })?;
        Some(Priced { schedule: Schedule::Blocks { rows, body: Box::new(body.schedule) }, price: body.price * share })
    }

    fn best(&self, statements: &[usize], dependences: &[Dependence], inside: Inside) -> Option<Priced> {
        let together = self.one_loop(statements, dependences, inside);
        // Parts that share one parallel loop pass over their memory once.
        if inside.rows.is_empty()
            && matches!(together, Some(Priced { schedule: Schedule::Loop { parallel: true, .. }, .. }))
        {
            return together;
        }
        cheapest(together.into_iter().chain(self.distributed(statements, dependences, inside)))
    }

    /// Gives each cycle a loop of its own, and joins neighbours again where that loses nothing.
    fn distributed(&self, statements: &[usize], dependences: &[Dependence], inside: Inside) -> Option<Priced> {
        let cycles = cycles(statements, dependences);
        if self.keeps_order || !(2..=MOST_PARTS).contains(&cycles.len()) {
            return None;
        }
        let alone = |part: &[usize]| self.one_loop(part, &among(dependences, part), inside);
        let mut parts: Vec<(Vec<usize>, Priced)> = Vec::new();
        for cycle in cycles {
            let own = alone(&cycle)?;
            let joined = parts.last().and_then(|(members, last)| {
                let members = [&members[..], &cycle].concat();
                let priced = (members.len() < statements.len()).then(|| alone(&members)).flatten()?;
                (priced.price <= last.price + own.price).then_some((members, priced))
            });
            parts.truncate(parts.len() - usize::from(joined.is_some()));
            parts.push(joined.unwrap_or((cycle, own)));
        }
        let price = parts.iter().map(|(_, part)| part.price).sum::<f64>() * CHANGE;
        Some(Priced { schedule: Schedule::Sequence(parts.into_iter().map(|(_, it)| it.schedule).collect()), price })
    }

    fn one_loop(&self, statements: &[usize], dependences: &[Dependence], inside: Inside) -> Option<Priced> {
        if inside.rows.len() + 1 < self.depth {
            return cheapest(self.candidates.iter().filter_map(|row| self.along(row, statements, dependences, inside)));
        }
        // The outer rows leave the innermost loop no choice but its direction.
        let axes = (0..self.depth).map(|axis| rows::unit(axis, self.depth));
        let mut choices = axes.clone().chain(axes.map(|axis| rows::negated(&axis))).chain(self.candidates.clone());
        choices.find_map(|row| self.along(&row, statements, dependences, inside))
    }

    fn along(&self, row: &Row, statements: &[usize], dependences: &[Dependence], inside: Inside) -> Option<Priced> {
        let rows = [inside.rows, std::slice::from_ref(row)].concat();
        let is_original = *row == rows::unit(inside.rows.len(), self.depth);
        if (self.keeps_order && !is_original) || !rows::can_be_completed(&rows) || !allows(dependences, row, false) {
            return None;
        }
        let is_free = !dependences.iter().any(|dependence| dependence.may_lie(1, row));
        let shares = is_free && !inside.is_shared && self.prices.is_worth_sharing(statements, inside.rows, row);
        let is_innermost = rows.len() == self.depth;
        let body = if is_innermost {
            let price = self.prices.innermost(statements, &rows::innermost_step(&rows), is_free);
            Priced { schedule: Schedule::Statements(statements.to_vec()), price }
        } else {
            let inside = Inside { rows: &rows, is_shared: inside.is_shared || shares };
            self.best(statements, &within(dependences, row), inside)?
        };
        // Threads that are woken in every round of an outer loop gain less.
        let threads = if shares { WITH_THREADS + (1.0 - WITH_THREADS) / 2.0 * f64::from(rows.len() > 1) } else { 1.0 };
        let change = if is_original { 1.0 } else { CHANGE };
        let parallel = shares || (is_free && is_innermost);
        Some(Priced {
            schedule: Schedule::Loop { row: row.clone(), parallel, body: Box::new(body.schedule) },
            price: body.price * threads * change,
        })
    }
}

/// The strongly connected components of the dependence graph, each after those that it depends on.
pub fn cycles(statements: &[usize], dependences: &[Dependence]) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<usize, ()>::new();
    let nodes: Vec<NodeIndex> = statements.iter().map(|&statement| graph.add_node(statement)).collect();
    let node = |statement| nodes[statements.iter().position(|&it| it == statement).expect("it is one of them")];
    // Components come out in reverse topological order, so the edges point backwards.
    graph.extend_with_edges(dependences.iter().map(|dependence| (node(dependence.to), node(dependence.from))));
    tarjan_scc(&graph).into_iter().map(|component| component.into_iter().map(|node| graph[node]).collect()).collect()
}
