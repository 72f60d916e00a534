//! Rough prices, in simple operations, by which schedules are compared. Whether threads are really used is left to
//! the runtime, which measures.

use alchemy_air::typed::{Argument, For, Op, Stmt, walk};

use super::accesses::{Access, Accesses};
use super::affine::Affine;
use super::nest::Nest;
use super::rows::Row;
use super::values::Values;

const CALL: f64 = 30.0;
const BULK_WORK: f64 = 200.0;
/// The rounds assumed of a `while` loop.
pub const ROUNDS: f64 = 30.0;
/// An access that leaves the cache line of the one before.
const STRIDED_ACCESS: f64 = 6.0;
const SAVED_ELEMENT: f64 = 1.5;
const LOOP_ENTRY: f64 = 20.0;
/// The share of the time that is left with threads, and with vector lanes.
pub const WITH_THREADS: f64 = 0.5;
const WITH_LANES: f64 = 0.6;
/// The least work for which threads are woken.
const SHARED_WORK: f64 = 40_000.0;
/// The least work that repays the setting up of a nest each time, and the compiling of it once.
const NEST_WORK: f64 = 60_000.0;
const KERNEL_WORK: f64 = 2_000_000.0;
const FEWEST_SHARED_TRIPS: f64 = 4.0;
const SHORTEST_WAVEFRONT_SIDE: f64 = 256.0;
/// Eager treats every loop as this long.
const EAGER_TRIPS: f64 = 1e6;

/// The price of running a statement once.
fn weight(stmt: &Stmt, values: &Values) -> f64 {
    let inside = || stmt.blocks().flatten().map(|inner| weight(inner, values)).sum::<f64>();
    match stmt {
        Stmt::Let(_, Op::Call(call)) if call.arguments.iter().all(|it| matches!(it, Argument::Scalar(_))) => CALL,
        Stmt::Let(_, Op::Call(_) | Op::Freeze(..)) | Stmt::Copy { .. } | Stmt::Invoke { .. } => BULK_WORK,
        Stmt::Loop(..) => inside() * ROUNDS,
        _ => stmt.as_for().map_or_else(|| inside() + 1.0, |each| of_loop(each, values)),
    }
}

fn of_loop(each: &For, values: &Values) -> f64 {
    values.trips(each) * each.body.iter().map(|stmt| weight(stmt, values)).sum::<f64>()
}

/// Whether a loop that is entered so many times in a run is likely to repay being rewritten.
pub fn is_worth_a_look(each: &For, values: &Values, entries: f64) -> bool {
    let work = of_loop(each, values);
    work >= NEST_WORK && work * entries >= KERNEL_WORK
}

pub struct Prices<'n, 'k> {
    nest: &'n Nest<'k>,
    accesses: &'n Accesses,
    /// For each loop of the band.
    trips: Vec<f64>,
    /// For each statement.
    weights: Vec<f64>,
    has_loops: Vec<bool>,
    eager: bool,
}

impl<'n, 'k> Prices<'n, 'k> {
    pub fn new(nest: &'n Nest<'k>, accesses: &'n Accesses, eager: bool) -> Self {
        let (mut weights, mut has_loops) = (vec![0.0; nest.statement_count], vec![false; nest.statement_count]);
        for &(item, statement) in &nest.items {
            weights[statement] += weight(item, nest.values);
            walk(std::slice::from_ref(item), &mut |stmt| {
                has_loops[statement] |= stmt.as_for().is_some() || matches!(stmt, Stmt::Loop(..));
            });
        }
        let trips = nest.levels.iter().map(|level| if eager { EAGER_TRIPS } else { nest.values.trips(level.each) });
        Prices { nest, accesses, trips: trips.collect(), weights, has_loops, eager }
    }

    pub fn weight_of(&self, statements: &[usize]) -> f64 {
        statements.iter().map(|&statement| self.weights[statement]).sum()
    }

    /// Whether an iteration takes about the same short time whatever the data.
    pub fn is_brief(&self) -> bool {
        !self.has_loops.contains(&true) && self.weights.iter().all(|&weight| weight < BULK_WORK)
    }

    /// How many values the row takes.
    fn span(&self, row: &[i64]) -> f64 {
        row.iter().zip(&self.trips).map(|(entry, trips)| entry.abs() as f64 * trips).sum()
    }

    /// The price for each iteration of saving what it overwrites, which no schedule avoids.
    pub fn of_journals(&self) -> f64 {
        let moves = |subscript: &&Affine| subscript.symbols().any(|symbol| self.nest.values.symbol_varies(symbol));
        let price = |store: &Access| match store.subscripts.iter().filter(moves).count() {
            // Many iterations share each element.
            moving if moving < self.nest.depth() => 0.0,
            _ if store.subscripts.first().filter(moves).is_some() => SAVED_ELEMENT,
            _ => SAVED_ELEMENT + STRIDED_ACCESS,
        };
        if self.eager { 0.0 } else { self.accesses.journalled(self.nest).map(price).sum() }
    }

    /// Whether the rows cross two long loops, without which few blocks of a wavefront could run side by side.
    pub fn has_wide_front(&self, rows: &[Row]) -> bool {
        let is_long =
            |&axis: &usize| self.trips[axis] >= SHORTEST_WAVEFRONT_SIDE && rows.iter().any(|it| it[axis] != 0);
        (0..self.trips.len()).filter(is_long).count() >= 2
    }

    /// Whether threads would gain from a parallel loop along the row, inside loops along the outer ones.
    pub fn is_worth_sharing(&self, statements: &[usize], outer: &[Row], row: &[i64]) -> bool {
        let entries: f64 = outer.iter().map(|row| self.span(row)).product();
        let work = self.weight_of(statements) * self.trips.iter().product::<f64>() / entries;
        work >= SHARED_WORK && self.span(row) >= FEWEST_SHARED_TRIPS
    }

    /// The price for each iteration of an innermost loop that moves the original indices by `step`.
    pub fn innermost(&self, statements: &[usize], step: &[i64], parallel: bool) -> f64 {
        let moving = step.iter().zip(&self.trips).filter(|(entry, _)| **entry != 0);
        let trips = moving.map(|(_, &trips)| trips).fold(f64::INFINITY, f64::min);
        let work = self.weight_of(statements);
        if statements.iter().any(|&statement| self.has_loops[statement]) {
            return work + LOOP_ENTRY / trips;
        }
        let (mut strided, mut backwards, mut has_lanes, mut written) = (0.0, 0.0, parallel, Vec::new());
        for access in self.accesses.list.iter().filter(|access| statements.contains(&access.statement)) {
            // Lanes put their stores off until every check has passed.
            has_lanes &= access.writes || !written.contains(&access.memory);
            written.extend(access.writes.then_some(access.memory));
            let mut moves = access.subscripts.iter().map(|subscript| {
                self.nest.indices().zip(step).map(|(index, &by)| subscript.coefficient(index) * i128::from(by)).sum()
            });
            let first: i128 = moves.next().unwrap_or_default();
            strided += f64::from(first.abs() > 1 || moves.any(|distance| distance != 0));
            backwards += f64::from(first < 0);
        }
        (work + backwards) * if has_lanes { WITH_LANES } else { 1.0 } + strided * STRIDED_ACCESS + LOOP_ENTRY / trips
    }
}
