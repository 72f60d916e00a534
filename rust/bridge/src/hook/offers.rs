//! The one door to the engine.

use std::cell::Cell;

use super::{evals, syntax};
use crate::engine::{self, MapKind, Offer, SiteKind};
use crate::r::{Exit, Protected, Sexp, Unwind, symbol};

thread_local! {
    /// During a self-test, offers are counted here and never reach the engine or its report.
    static PROBED: Cell<Option<i32>> = const { Cell::new(None) };
    static RUNNING: Cell<usize> = const { Cell::new(0) };
}

/// Starts or stops counting, and returns the count so far.
pub fn probe(is_on: bool) -> i32 {
    PROBED.replace(is_on.then_some(0)).unwrap_or(0)
}

/// Whether the engine is at work, so that this is R code that it has called.
pub fn is_running() -> bool {
    RUNNING.get() > 0
}

/// How the site ends, or `None` if it is declined.
pub fn site(kind: SiteKind, code: Sexp, env: Sexp) -> Result<Option<Exit>, Unwind> {
    // R compiles a loop at top level by itself, so `return` there ends only that loop. No function is left.
    if env == Sexp::global_env() && syntax::has_own_return(code) {
        return Ok(None);
    }
    ask(|| engine::offer(kind, code, env))
}

pub fn wants_map(function: Sexp, over: Sexp) -> bool {
    PROBED.get().is_some() || engine::wants_map(function, over)
}

pub fn map(kind: MapKind, frame: Sexp) -> Result<Option<Exit>, Unwind> {
    ask(|| engine::offer_map(kind, frame))
}

fn ask(offer: impl FnOnce() -> Result<Offer, Unwind>) -> Result<Option<Exit>, Unwind> {
    if let Some(count) = PROBED.get() {
        PROBED.set(Some(count + 1));
        return Ok(None);
    }
    let outer = RUNNING.replace(RUNNING.get() + 1);
    let answer = offer();
    RUNNING.set(outer);
    let exit = match answer? {
        Offer::Declined => return Ok(None),
        Offer::Ran { value, visible } => Exit::Value { value, visible },
        Offer::Return { value, visible, from } => returning(&value, visible, from),
    };
    evals::restore_allowance();
    Ok(Some(exit))
}

fn returning(value: &Protected, visible: bool, from: Sexp) -> Exit {
    let mut result = value.quoted();
    if !visible {
        result = Sexp::call(Sexp::base_function(symbol!("invisible")), &[*result]);
    }
    Exit::Eval { code: Sexp::call(Sexp::base_function(symbol!("return")), &[*result]), env: from }
}
