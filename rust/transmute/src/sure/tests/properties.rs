//! Random affine nests, run as SURE has rewritten them and in their original order.

use std::cell::Cell;
use std::rc::Rc;

use alchemy_air::program::{Cause, Specialised};
use alchemy_air::typed::{Exit, Operand, verify, walk};
use proptest::test_runner::{Config, TestRunner};

use super::interpreter::{Interpreter, State};
use super::nests::{Description, FINISHED, OUTER_POLL, descriptions};
use crate::sure::rewrite;

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    LeftSerial,
    Finished,
    GaveUp,
    TookBackWork,
}

/// The part of a state that R can see. How far loops have come counts only at an exit inside them.
fn seen(state: &State, original: &Specialised) -> State {
    let mut is_progress = vec![false; original.kernel.vars.len()];
    walk(&original.kernel.body, &mut |stmt| {
        stmt.as_for().and_then(|each| each.progress).into_iter().for_each(|var| is_progress[var.index()] = true);
    });
    let vars = state.vars.iter().zip(is_progress).map(|(&value, is_progress)| value.filter(|_| !is_progress));
    State { vars: vars.collect(), arrays: state.arrays[..original.kernel.arrays.len()].to_vec() }
}

fn compare(description: &Description, interrupt_at: usize) -> Ending {
    let (original, mut rewritten) = (description.specialised(), description.specialised());
    rewrite(&mut rewritten, true);
    verify(&rewritten.kernel).unwrap_or_else(|rule| panic!("{rule}\n{}", rewritten.kernel));
    if rewritten.kernel.label_count == original.kernel.label_count {
        assert!(!rewritten.remarks.is_empty(), "a serial loop has a reason");
        return Ending::LeftSerial;
    }
    let mut serial = Interpreter::new(&original.kernel, description.initial_state());
    let initial = serial.state.clone();
    serial.watched = Some(OUTER_POLL);
    let serial_exit = serial.run();
    let mut parallel = Interpreter::new(&rewritten.kernel, description.initial_state());
    parallel.interrupt_at = interrupt_at;
    let exit = parallel.run();

    if exit == FINISHED {
        assert_eq!(serial_exit, FINISHED, "a failed check has been missed");
        assert!(seen(&parallel.state, &original) == seen(&serial.state, &original), "the results differ");
        // Each stored value depends on all that its statement has loaded, so this covers every dependence.
        for (cell, history) in serial.histories.iter().filter(|(cell, _)| cell.0.index() < original.outputs.len()) {
            assert_eq!(Some(history), parallel.histories.get(cell), "{cell:?} is written in another order");
        }
        return Ending::Finished;
    }
    if !description.is_at_site {
        return Ending::GaveUp;
    }
    assert!(matches!(rewritten.exits[exit.index()].cause, Cause::Interrupt | Cause::WrongGuess(_)));
    let ran_ahead = rewritten.ran_ahead.is_some_and(|var| parallel.state.vars[var.index()] != Some(Operand::ZERO));
    if ran_ahead {
        parallel.run();
    }
    let position = |exit: Exit| rewritten.exits[exit.index()].position.as_ref().map(Rc::as_ptr);
    let expected = if position(exit) == position(OUTER_POLL) {
        let progress = parallel.state.vars[original.progress.expect("it is at the site").index()];
        &serial.snapshots[progress.and_then(Operand::as_int).expect("it is an index") as usize]
    } else {
        &initial
    };
    assert!(seen(&parallel.state, &original) == seen(expected, &original), "R never passes through this state");
    if ran_ahead { Ending::TookBackWork } else { Ending::GaveUp }
}

/// The share of the cases with this ending.
fn share_of(ending: Ending, interrupts: std::ops::Range<usize>) -> f64 {
    let (mut runner, hits) = (TestRunner::new(Config { failure_persistence: None, ..Config::default() }), Cell::new(0));
    let verdict = runner.run(&(descriptions(), interrupts), |(description, interrupt_at)| {
        hits.set(hits.get() + u32::from(compare(&description, interrupt_at) == ending));
        Ok(())
    });
    verdict.unwrap_or_else(|failure| panic!("{failure}"));
    f64::from(hits.get()) / f64::from(runner.config().cases)
}

#[test]
fn a_rewritten_nest_keeps_every_dependence_and_last_value() {
    assert!(share_of(Ending::Finished, 0..1) > 0.2, "too few nests are rewritten");
}

#[test]
fn an_interrupt_or_failed_check_leaves_a_state_of_the_original_order() {
    assert!(share_of(Ending::TookBackWork, 1..120) > 0.01, "too few nests are stopped half way");
}
