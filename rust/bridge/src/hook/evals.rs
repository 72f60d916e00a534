//! Instruments what base's `eval` is given, which covers `source()`, `local()`, knitr and Jupyter.
//!
//! Some programs call `eval` millions of times, so instrumenting has an allowance: a few milliseconds, and then a
//! hundredth of the time that passes. Each depth of calls has its own, so that a hot `eval` in a sourced script
//! does not use up that of the script's statements.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use super::{quick, session, syntax};
use crate::r::{Kind, Protected, Sexp, Unwind, ffi, symbol};

const ALLOWANCE: Duration = Duration::from_millis(4);
const SHARE_OF_TIME: u32 = 100;
const COST_OF_LOOKING: Duration = Duration::from_micros(1);
const COST_OF_OFFERING: Duration = Duration::from_micros(20);
/// R itself would compile a loop only in the global environment.
const COST_OF_COMPILING: Duration = Duration::from_millis(1);
const DEPTHS: usize = 64;

thread_local! {
    /// For each depth, the time at which what has been spent there is earned back.
    static REPAID_AT: RefCell<[Option<Instant>; DEPTHS]> = const { RefCell::new([None; DEPTHS]) };
}

/// Called when offering has paid off, and for each statement at the console.
pub fn restore_allowance() {
    REPAID_AT.set([None; DEPTHS]);
}

/// What `eval` should evaluate in place of `expr`, if anything.
pub fn prepare(expr: Sexp, envir: Sexp, enclosure: Sexp) -> Result<Option<Protected>, Unwind> {
    let env = match envir.kind() {
        Kind::Environment => envir,
        Kind::List | Kind::Pairlist | Kind::Null if enclosure.kind() == Kind::Environment => enclosure,
        _ => return Ok(None),
    };
    if !matches!(expr.kind(), Kind::Call | Kind::Expression) || !session::is_user_env(env) {
        return Ok(None);
    }
    // SAFETY: this is R's thread.
    let depth = unsafe { ffi::alchemy_context_depth() } as usize % DEPTHS;
    let now = Instant::now();
    let repaid_at = REPAID_AT.with_borrow(|times| times[depth]).map_or(now, |time| time.max(now));
    if repaid_at - now > ALLOWANCE * SHARE_OF_TIME && !session::is_eager() {
        return Ok(None);
    }

    let mut cost = COST_OF_LOOKING;
    let mut instrument = |statement, srcref| {
        let code = quick::statement(statement, env, srcref)?;
        if *code == statement {
            return Ok(None);
        }
        let may_compile = envir != Sexp::global_env() && syntax::has_loop(statement);
        cost += if may_compile { COST_OF_COMPILING } else { COST_OF_OFFERING };
        Ok(Some(code))
    };
    let mut prepared = None;
    if expr.kind() == Kind::Call {
        prepared = instrument(expr, Sexp::null())?;
    } else {
        let has_srcrefs = expr.attribute(symbol!("srcref")).is_some();
        for (index, statement) in expr.elements().enumerate() {
            let srcref = if has_srcrefs { syntax::statement_srcref(expr, index) } else { Sexp::null() };
            if let Some(code) = instrument(statement, srcref)? {
                prepared.get_or_insert_with(|| Protected::new(expr.shallow_copy())).set_element(index, *code);
            }
        }
    }
    if !session::is_eager() {
        REPAID_AT.with_borrow_mut(|times| times[depth] = Some(repaid_at + cost * SHARE_OF_TIME));
    }
    Ok(prepared)
}
