//! libm's functions over many arguments: the same bits, several times faster.
//!
//! SIMD code estimates the true value to about a hundredth of an ULP. glibc's value before its last rounding is
//! within a few hundredths. Where the estimate is further than both together from a rounding boundary, glibc must
//! round as we do. The other arguments, and all unusual ones, go to libm itself.
//!
//! `tanh` and `log1p` cannot be had this way, because glibc bounds their error by one ULP or more.

mod double_double;
mod driver;
mod elementary;
mod grouping;
mod qualification;

use std::marker::PhantomData;
use std::sync::OnceLock;

use driver::{Apply, for_each_block};
use elementary::{Asin, Cos, Elementary, Exp, Log, Sin};
pub use grouping::by_magnitude;

use crate::lanes::run_widest;

/// Takes `input`, `output` and `count`. Both pointers must be valid for `count` elements, and equal or disjoint.
pub type Routine = unsafe extern "C" fn(*const f64, *mut f64, usize);

/// The address of the [`Routine`] for `"exp"`, `"log"`, `"sin"`, `"cos"` or `"asin"`, if the CPU and libm qualify.
pub fn lookup(name: &str) -> Option<usize> {
    macro_rules! qualified {
        ($function:ty) => {{
            static QUALIFIES: OnceLock<bool> = OnceLock::new();
            let routine: Routine = apply::<$function>;
            QUALIFIES.get_or_init(|| qualification::qualifies::<$function>(routine)).then_some(routine as usize)
        }};
    }
    match name {
        "exp" => qualified!(Exp),
        "log" => qualified!(Log),
        "sin" => qualified!(Sin),
        "cos" => qualified!(Cos),
        "asin" => qualified!(Asin),
        _ => None,
    }
}

/// Writes nothing on a CPU without SIMD, for which `lookup` does not hand it out.
unsafe extern "C" fn apply<F: Elementary>(input: *const f64, output: *mut f64, count: usize) {
    let apply_to_block = |arguments: &[f64], results: &mut [f64]| {
        run_widest(Apply::<F> { arguments, results, function: PhantomData });
    };
    // SAFETY: the contract of `Routine`.
    unsafe { for_each_block(input, output, count, apply_to_block) }
}
