//! A new order for the iterations of a nest, and the exact test that it keeps every dependence.

use super::dependences::Dependence;
use super::rows::{self, Row};

#[derive(Clone, Debug, PartialEq)]
pub enum Schedule {
    /// The items of these statements for one iteration, in their original order.
    Statements(Vec<usize>),
    Sequence(Vec<Schedule>),
    Loop {
        row: Row,
        parallel: bool,
        body: Box<Schedule>,
    },
    /// Cuts the iterations into blocks along one row, which run in parallel, or along two, where the blocks of each
    /// anti-diagonal do. The body orders the iterations of one block.
    Blocks {
        rows: Vec<Row>,
        body: Box<Schedule>,
    },
}

impl Schedule {
    pub fn serial(depth: usize, statement_count: usize) -> Schedule {
        (0..depth).rev().fold(Schedule::Statements((0..statement_count).collect()), |body, axis| Schedule::Loop {
            row: rows::unit(axis, depth),
            parallel: false,
            body: Box::new(body),
        })
    }

    pub fn statements(&self) -> Vec<usize> {
        match self {
            Schedule::Statements(statements) => statements.clone(),
            Schedule::Sequence(parts) => parts.iter().flat_map(Schedule::statements).collect(),
            Schedule::Loop { body, .. } | Schedule::Blocks { body, .. } => body.statements(),
        }
    }

    /// The rows of the loops around the first statement, outermost first.
    pub fn first_rows(&self) -> Vec<Row> {
        match self {
            Schedule::Statements(_) => Vec::new(),
            Schedule::Sequence(parts) => parts[0].first_rows(),
            Schedule::Loop { row, body, .. } => [vec![row.clone()], body.first_rows()].concat(),
            Schedule::Blocks { body, .. } => body.first_rows(),
        }
    }

    pub fn is_parallel(&self) -> bool {
        match self {
            Schedule::Statements(_) => false,
            Schedule::Sequence(parts) => parts.iter().any(Schedule::is_parallel),
            Schedule::Loop { parallel, body, .. } => *parallel || body.is_parallel(),
            Schedule::Blocks { .. } => true,
        }
    }

    /// Whether it runs each statement once in each iteration, and after all that it depends on.
    pub fn is_legal(&self, dependences: &[Dependence], depth: usize, statement_count: usize) -> bool {
        let mut statements = self.statements();
        statements.sort_unstable();
        statements.into_iter().eq(0..statement_count) && self.keeps(dependences, depth, &[])
    }

    fn keeps(&self, dependences: &[Dependence], depth: usize, outer: &[Row]) -> bool {
        match self {
            Schedule::Statements(_) => outer.len() == depth && rows::can_be_completed(outer),
            Schedule::Sequence(parts) => {
                let members: Vec<_> = parts.iter().map(Schedule::statements).collect();
                let place = |statement| members.iter().position(|part| part.contains(&statement));
                dependences.iter().all(|dependence| place(dependence.from) <= place(dependence.to))
                    && parts.iter().zip(&members).all(|(part, own)| part.keeps(&among(dependences, own), depth, outer))
            }
            Schedule::Loop { row, parallel, body } => {
                allows(dependences, row, *parallel)
                    && body.keeps(&within(dependences, row), depth, &[outer, std::slice::from_ref(row)].concat())
            }
            Schedule::Blocks { rows, body } => {
                rows.iter().all(|row| allows(dependences, row, rows.len() == 1))
                    && body.keeps(dependences, depth, outer)
            }
        }
    }
}

/// Whether a loop may run along the row.
pub fn allows(dependences: &[Dependence], row: &[i64], parallel: bool) -> bool {
    !dependences.iter().any(|dependence| dependence.may_lie(-1, row) || (parallel && dependence.may_lie(1, row)))
}

/// What is left to the inside of a loop along the row.
pub fn within(dependences: &[Dependence], row: &[i64]) -> Vec<Dependence> {
    dependences.iter().filter_map(|dependence| dependence.within(row)).collect()
}

pub fn among(dependences: &[Dependence], statements: &[usize]) -> Vec<Dependence> {
    dependences.iter().filter(|it| statements.contains(&it.from) && statements.contains(&it.to)).cloned().collect()
}
