//! Finds skewed rows by linear programming.
//!
//! By Farkas' lemma, a row is at least some bound on all of a polyhedron exactly when it is a combination of the
//! polyhedron's constraints with weights that are not negative. That is linear in the row and the weights. The
//! solver works in floating point, so its rows are only proposals, which the search checks exactly.

use microlp::{ComparisonOp, OptimizationDirection, Problem, Variable};

use super::affine::Symbol;
use super::dependences::Dependence;
use super::polyhedron::Polyhedron;
use super::rows::{self, LARGEST_ENTRY, Row};

const TOLERANCE: f64 = 1e-6;

struct RowProblem {
    problem: Problem,
    /// The positive and negative part of each entry, whose sum is minimised.
    entries: Vec<[Variable; 2]>,
}

impl RowProblem {
    fn new(depth: usize) -> RowProblem {
        let mut problem = Problem::new(OptimizationDirection::Minimize);
        let entries = (0..depth).map(|_| [(); 2].map(|()| problem.add_var(1.0, (0.0, LARGEST_ENTRY as f64)))).collect();
        RowProblem { problem, entries }
    }

    /// Requires `sign * row * distance >= least` for all the distances.
    fn require(&mut self, distances: &Polyhedron, sign: f64, least: f64) {
        let equalities = distances.equalities.iter().map(|form| (form, f64::NEG_INFINITY));
        let constraints = equalities.chain(distances.inequalities.iter().map(|form| (form, 0.0)));
        let weighted: Vec<_> =
            constraints.map(|(form, lowest)| (self.problem.add_var(0.0, (lowest, f64::INFINITY)), form)).collect();
        for (axis, &[positive, negative]) in self.entries.iter().enumerate() {
            let combination =
                weighted.iter().map(|(weight, form)| (*weight, form.coefficient(Symbol::Axis(axis)) as f64));
            let terms: Vec<_> = combination.chain([(positive, -sign), (negative, sign)]).collect();
            self.problem.add_constraint(&terms, ComparisonOp::Eq, 0.0);
        }
        let constants: Vec<_> = weighted.iter().map(|(weight, form)| (*weight, form.constant as f64)).collect();
        self.problem.add_constraint(&constants, ComparisonOp::Le, -least);
    }

    fn solve(self) -> Option<Row> {
        let solution = self.problem.solve().ok()?.into_solution().ok()?;
        let value = |&[positive, negative]: &[Variable; 2]| solution.var_value(positive) - solution.var_value(negative);
        let fractions: Vec<f64> = self.entries.iter().map(value).collect();
        let whole = |entry: f64| ((entry - entry.round()).abs() < TOLERANCE).then_some(entry.round() as i128);
        let scaled =
            |factor: i64| fractions.iter().map(|entry| whole(entry * factor as f64)).collect::<Option<Vec<_>>>();
        rows::reduced(&(1..=LARGEST_ENTRY).find_map(scaled)?)
    }
}

/// A row that no dependence crosses, so that a loop along it is parallel.
pub fn parallel_row(dependences: &[Dependence], depth: usize) -> Option<Row> {
    // A row with only its last entry is an axis, which needs no solver.
    (0..depth - 1).find_map(|axis| {
        let mut program = RowProblem::new(depth);
        let [positive, negative] = program.entries[axis];
        program.problem.add_constraint([(positive, 1.0), (negative, -1.0)], ComparisonOp::Ge, 1.0);
        for dependence in dependences {
            [1.0, -1.0].into_iter().for_each(|sign| program.require(&dependence.distances, sign, 0.0));
        }
        program.solve()
    })
}

/// A row that all the dependences cross forwards, so that the loops inside a loop along it are parallel.
pub fn wavefront_row(dependences: &[Dependence], depth: usize) -> Option<Row> {
    let mut program = RowProblem::new(depth);
    dependences.iter().for_each(|dependence| program.require(&dependence.distances, 1.0, 1.0));
    program.solve()
}
