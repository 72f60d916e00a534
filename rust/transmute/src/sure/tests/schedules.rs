//! The schedules that some well-known nests get.

use alchemy_air::typed::Stmt;

use super::nests::{Assignment, Description, Flavour, Form, Reference};
use crate::sure::analysis;
use crate::sure::schedule::Schedule;
use crate::sure::values::{Definitions, Values};

const A: usize = 0;
const B: usize = 1;
const C: usize = 2;
const VECTOR: usize = 3;

fn at(array: usize, row: i64, column: i64) -> Reference {
    Reference { array, subscripts: [([1, 0, 0], row), ([0, 1, 0], column)] }
}

fn element(array: usize, subscript: Form) -> Reference {
    Reference { array, subscripts: [subscript, ([0; 3], 0)] }
}

fn assign(target: Reference, sources: &[Reference]) -> Assignment {
    Assignment { target, sources: sources.to_vec(), flavour: Flavour::Plain }
}

fn text(schedule: &Schedule) -> String {
    match schedule {
        Schedule::Statements(statements) => format!("{statements:?}"),
        Schedule::Sequence(parts) => format!("{{ {} }}", parts.iter().map(text).collect::<Vec<_>>().join("; ")),
        Schedule::Loop { row, parallel: true, body } => format!("DOPAR {row:?} {}", text(body)),
        Schedule::Loop { row, body, .. } => format!("DO {row:?} {}", text(body)),
        Schedule::Blocks { rows, body } => format!("BLOCKS {rows:?} {}", text(body)),
    }
}

/// The schedule, or the reason why there is none, for loops with these numbers of iterations.
fn outcome(trips: &[i64], assignments: &[Assignment]) -> String {
    let lengths = trips.iter().map(|&trips| ([0; 3], trips)).collect();
    let mut specialised = Description {
        lengths,
        size: 0,
        forbids_empty_loops: false,
        assignments: assignments.to_vec(),
        is_at_site: true,
    }
    .specialised();
    for stmt in &specialised.kernel.body {
        specialised.samples.extend(if let Stmt::Let(temp, _) = stmt { Some((*temp, 0)) } else { None });
    }
    let definitions = Definitions::of(&specialised);
    let each = specialised.kernel.body.iter().find_map(Stmt::as_for).expect("there is a loop");
    let values = Values::of(each, &definitions);
    let plan = analysis::plan(each, &values, &specialised.names, false, true);
    plan.map_or_else(|obstacle| obstacle.describe("i", &specialised.names), |plan| text(&plan.schedule))
}

fn figure_17() -> [Assignment; 3] {
    [assign(at(A, 0, 0), &[at(C, 0, -1)]), assign(at(B, 0, 0), &[at(A, -1, 0)]), assign(at(C, 0, 0), &[at(B, 0, -1)])]
}

#[test]
fn the_papers_recurrence_is_one_serial_loop_around_parallel_ones() {
    assert_eq!(
        outcome(&[50, 13_000], &figure_17()),
        "DO [0, 1] { DOPAR [1, 0] [0]; DOPAR [1, 0] [1]; DOPAR [1, 0] [2] }"
    );
}

#[test]
fn a_stencil_runs_down_columns() {
    let stencil = assign(at(A, 0, 0), &[at(B, -1, 0), at(B, 1, 0), at(B, 0, -1), at(B, 0, 1)]);
    assert_eq!(outcome(&[400, 400], &[stencil]), "DOPAR [0, 1] DOPAR [1, 0] [0]");
}

#[test]
fn a_convolution_is_shared_by_output_and_keeps_its_order_of_addition() {
    let output = element(VECTOR, ([1, 1, 0], 0));
    let step = assign(output.clone(), &[output, element(A, ([1, 0, 0], 0)), element(B, ([0, 1, 0], 0))]);
    assert_eq!(outcome(&[70_000, 400], &[step]), "BLOCKS [[1, 1]] DO [1, 0] DOPAR [0, 1] [0]");
}

#[test]
fn a_table_is_filled_in_a_wavefront_of_blocks() {
    let cell = assign(at(A, 0, 0), &[at(A, -1, 0), at(A, 0, -1), at(A, -1, -1)]);
    assert_eq!(outcome(&[2000, 2000], &[cell]), "BLOCKS [[1, 0], [0, 1]] DO [0, 1] DO [1, 0] [0]");
}

#[test]
fn linear_programming_finds_skews_that_no_subscript_shows() {
    let diagonal = assign(at(A, 0, 0), &[at(A, -1, 2)]);
    assert!(outcome(&[2000, 2000], &[diagonal]).starts_with("BLOCKS [[2, 1]]"));
    let nine_points = assign(at(A, 0, 0), &[at(A, -1, 1), at(A, 0, -1), at(A, -1, 0)]);
    assert!(outcome(&[2000, 2000], &[nine_points]).starts_with("BLOCKS [[1, 0], [2, 1]]"));
}

#[test]
fn distribution_puts_the_writer_before_its_reader() {
    let shifted = |array, by| element(array, ([1, 0, 0], by));
    let statements = [assign(shifted(A, 0), &[shifted(B, -1)]), assign(shifted(B, 0), &[shifted(C, 0)])];
    assert_eq!(outcome(&[1_000_000], &statements), "{ DOPAR [1] [1]; DOPAR [1] [0] }");
}

#[test]
fn even_and_odd_elements_do_not_meet() {
    let statement = assign(element(VECTOR, ([2, 0, 0], 0)), &[element(VECTOR, ([2, 0, 0], -1))]);
    assert_eq!(outcome(&[1_000_000], &[statement]), "DOPAR [1] [0]");
}

#[test]
fn a_serial_loop_has_its_dependence_named() {
    let shifted = |by| element(VECTOR, ([1, 0, 0], by));
    let reason = |statement| outcome(&[1_000_000], &[statement]).replace("the loop over `i` is serial: ", "");
    assert_eq!(
        reason(assign(shifted(0), &[shifted(-1)])),
        "`d` is read in one iteration and written in an earlier one"
    );
    assert_eq!(
        reason(assign(shifted(0), &[shifted(1)])),
        "`d` is read in one iteration and overwritten in a later one"
    );
    assert_eq!(reason(assign(element(VECTOR, ([0; 3], 0)), &[])), "`d` has elements that several iterations write");
    let sum = Assignment { flavour: Flavour::Accumulating, ..assign(shifted(0), &[]) };
    assert_eq!(reason(sum), "`total` is read in one iteration and written in the previous one");
}
