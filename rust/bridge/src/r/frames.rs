//! R's stack of running functions.

use super::{Kind, Sexp, Unwind, ffi, symbol, unwind_protect};

/// The closure that is running in `frame`, or `NULL`.
pub fn running_function(frame: Sexp) -> Sexp {
    // SAFETY: it only compares addresses.
    let function = Sexp(unsafe { ffi::alchemy_running_function(frame.0) });
    // `eval` runs in the environment that it is given, as a builtin.
    if function.kind() == Kind::Closure { function } else { Sexp::null() }
}

/// Whether code may still run in `frame` after its function has returned.
pub fn has_exit_code(frame: Sexp) -> bool {
    // SAFETY: it only compares addresses.
    unsafe { ffi::alchemy_has_exit_code(frame.0) }
}

/// The call that is running in `frame`, or `NULL`.
pub fn running_call(frame: Sexp) -> Sexp {
    // SAFETY: it only compares addresses.
    Sexp(unsafe { ffi::alchemy_running_call(frame.0) })
}

/// The environment from which the function that is running in `frame` was called.
pub fn caller(frame: Sexp) -> Sexp {
    // SAFETY: it only compares addresses.
    Sexp(unsafe { ffi::alchemy_caller(frame.0) })
}

/// How many calls deep a function could surely go from here before R found it too deep.
pub fn headroom() -> i32 {
    /// The interpreter counts several levels for each call, one for every `{`, `if` and operator around it.
    const LEVELS_PER_CALL: i32 = 8;
    /// R's C stack may not hold many more.
    const MOST_CALLS: i32 = 500;
    let limit =
        Some(Sexp::option(symbol!("expressions"))).filter(|limit| limit.kind() == Kind::Integer && limit.len() == 1);
    // SAFETY: no precondition.
    let depth = unsafe { ffi::alchemy_evaluation_depth() };
    ((limit.map_or(0, |limit| limit.integer_at(0)) - depth) / LEVELS_PER_CALL).clamp(0, MOST_CALLS)
}

/// The word that R's handler of Ctrl-C sets.
pub fn interrupt_flag() -> *const i32 {
    &raw const ffi::R_interrupts_pending
}

/// Evaluates a call after forcing its first arguments, as R's own maps do. The value is not protected.
pub fn force_and_call(call: Sexp, count: usize, env: Sexp) -> Result<Sexp, Unwind> {
    unwind_protect(|| {
        // SAFETY: the types are checked.
        Sexp(unsafe { ffi::R_forceAndCall(call.expect(Kind::Call), count as i32, env.expect(Kind::Environment)) })
    })
}

/// `from:to`, as the compact sequence that R makes. It needs `unwind_protect`.
pub fn colon(from: i32, to: i32) -> Sexp {
    let call = Sexp::call(symbol!(":"), &[*Sexp::from_integers(&[from]), *Sexp::from_integers(&[to])]);
    // SAFETY: the call is protected, and base's `:` takes any two integers that are not NA.
    Sexp(unsafe { ffi::Rf_eval(call.0, ffi::R_BaseEnv) })
}

/// As [`super::assign`], for code that is inside `unwind_protect` already.
pub fn define(env: Sexp, symbol: Sexp, value: Sexp) {
    // SAFETY: the types are checked, and R protects the value while it allocates.
    unsafe { ffi::Rf_defineVar(symbol.expect(Kind::Symbol), value.0, env.expect(Kind::Environment)) };
}

/// How many bytes of the C stack are free, as R reckons.
pub fn stack_left() -> usize {
    let here = 0u8;
    // SAFETY: R sets both when it starts.
    let (start, limit) = unsafe { (ffi::R_CStackStart, ffi::R_CStackLimit) };
    if limit == usize::MAX { limit } else { limit.saturating_sub(start.abs_diff((&raw const here).addr())) }
}
