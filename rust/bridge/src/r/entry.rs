//! The boundary at which R calls Rust. Jumps continue from here, once every Rust frame has been left in order.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Protected, Sexp, Unwind, ffi};

/// How a routine called through `.External2` ends.
pub enum Exit {
    Value {
        value: Protected,
        visible: bool,
    },
    /// With the value and visibility of `code`. It is evaluated after Rust has let go of everything, so that R sees
    /// no context of ours and jumps need no relay.
    Eval {
        code: Protected,
        env: Sexp,
    },
}

/// The body of a routine. A jump continues, and a panic becomes an R error. The caller must own nothing.
#[inline]
pub fn entry<T>(work: impl FnOnce() -> Result<T, Unwind>) -> T {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(value)) => value,
        Ok(Err(unwind)) => unwind.resume(),
        Err(panic) => raise(panic),
    }
}

/// As [`entry`], for a routine that sets visibility or ends by running R code.
pub fn entry_then(work: impl FnOnce() -> Result<Exit, Unwind>) -> Sexp {
    let (object, env) = match entry(work) {
        Exit::Value { value, visible } => {
            // SAFETY: only R's thread touches the flag.
            unsafe { ffi::R_Visible = visible.into() };
            return value.get();
        }
        Exit::Eval { code, env } => (code.get(), env),
    };
    // SAFETY: this frame owns nothing any more, so R may jump over it.
    Sexp::keeping(&[object, env], || Sexp(unsafe { ffi::Rf_eval(object.0, env.0) }))
}

#[cold]
fn raise(panic: Box<dyn Any + Send>) -> ! {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    let message = Sexp::char(&text.unwrap_or("a panic").replace('\0', " "));
    drop(panic);
    // SAFETY: this frame owns nothing any more, and the format takes one string.
    unsafe { ffi::Rf_error(c"internal error in alchemy: %s".as_ptr(), ffi::R_CHAR(ffi::Rf_protect(message.0))) }
}
