//! Running R code from Rust. R's errors, `return` and interrupts are long jumps; here they become `Err`.

use std::cell::RefCell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::{Kind, Protected, Sexp, ffi};

/// A jump that R has begun. Pass it up to the entry point, which continues it.
#[derive(Debug)]
#[must_use]
pub struct Unwind(Protected);

impl Unwind {
    /// Continues the jump. No frame between here and R may own anything.
    pub(super) fn resume(self) -> ! {
        let token = self.0.get();
        drop(self);
        // SAFETY: the token holds a jump to a context that is still there. The jump resets the protection stack.
        unsafe { ffi::R_ContinueUnwind(ffi::Rf_protect(token.0)) }
    }
}

thread_local! {
    static SPARE_TOKENS: RefCell<Vec<Protected>> = const { RefCell::new(Vec::new()) };
}

/// Runs calls of R's API that may jump. It adds no frame that R code can see, and it may be nested.
///
/// A jump skips the rest of `work` with its destructors, so `work` should own nothing.
pub fn unwind_protect<T>(work: impl FnOnce() -> T) -> Result<T, Unwind> {
    extern "C" fn run(task: *mut c_void) {
        // SAFETY: this is the pointer to `task` below, which outlives the call.
        let task = unsafe { &mut *task.cast::<&mut dyn FnMut()>() };
        task();
    }

    let token = SPARE_TOKENS.with_borrow_mut(Vec::pop).unwrap_or_else(|| {
        // SAFETY: no precondition.
        Protected::new(Sexp(unsafe { ffi::R_MakeUnwindCont() }))
    });
    let mut work = Some(work);
    let mut outcome = None;
    let mut task: &mut dyn FnMut() = &mut || outcome = work.take().map(|work| catch_unwind(AssertUnwindSafe(work)));
    // SAFETY: `run` gets the pointer that it expects, and the token is not in use.
    if !unsafe { ffi::alchemy_unwind_protect(run, (&raw mut task).cast(), token.raw()) } {
        return Err(Unwind(token));
    }
    SPARE_TOKENS.with_borrow_mut(|spare| spare.push(token));
    Ok(outcome.expect("the task has run").unwrap_or_else(|panic| resume_unwind(panic)))
}

/// Evaluates an expression, bytecode or a promise. The value is not protected.
pub fn eval(expr: Sexp, env: Sexp) -> Result<Sexp, Unwind> {
    eval_visibly(expr, env).map(|(value, _)| value)
}

/// As [`eval`], and tells whether the console would print the value.
pub fn eval_visibly(expr: Sexp, env: Sexp) -> Result<(Sexp, bool), Unwind> {
    unwind_protect(|| {
        // SAFETY: R checks the environment, and only this thread touches `R_Visible`.
        Sexp::keeping(&[expr, env], || unsafe { (Sexp(ffi::Rf_eval(expr.0, env.0)), ffi::R_Visible != 0) })
    })
}

/// As `<-` in `env`: it fires an active binding and fails on a locked one.
pub fn assign(env: Sexp, symbol: Sexp, value: Sexp) -> Result<(), Unwind> {
    let (env, symbol) = (env.expect(Kind::Environment), symbol.expect(Kind::Symbol));
    // SAFETY: the types are checked.
    unwind_protect(|| Sexp::keeping(&[value], || unsafe { ffi::Rf_defineVar(symbol, value.0, env) }))
}

/// Lets R act on Ctrl-C, time limits and events.
pub fn check_interrupt() -> Result<(), Unwind> {
    // SAFETY: no precondition.
    unwind_protect(|| unsafe { ffi::R_CheckUserInterrupt() })
}

/// Writes to R's standard error, wherever that is diverted.
pub fn print_error(text: &str) -> Result<(), Unwind> {
    let len = i32::try_from(text.len()).unwrap_or(i32::MAX);
    // SAFETY: the format reads at most `len` bytes.
    unwind_protect(|| unsafe { ffi::REprintf(c"%.*s".as_ptr(), len, text.as_ptr()) })
}
