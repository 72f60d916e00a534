//! Summaries of a vector, rounded as R rounds them.
//!
//! # Safety
//! Every routine needs each pointer to be valid for `n` elements, and a written vector to overlap no other.
//! A pointer is ignored when `n` is not positive.
#![allow(clippy::missing_safety_doc, reason = "the one contract is stated above")]

mod certified;
mod moments;
mod ordering;
mod totals;

pub use moments::{cor, cov, mean, mean_of_integers, plain_mean, var, var_about};
pub use ordering::{median, order_real, sort_real};
pub use totals::{add_partial_sums, cumprod, cumsum, prod, sum};

/// R's empty vectors have a misaligned pointer, which a slice may not hold.
unsafe fn elements<'a, T>(start: *const T, n: i64) -> &'a [T] {
    // SAFETY: the module's contract.
    if n > 0 { unsafe { std::slice::from_raw_parts(start, n as usize) } } else { &[] }
}

unsafe fn elements_mut<'a, T>(start: *mut T, n: i64) -> &'a mut [T] {
    // SAFETY: the module's contract.
    if n > 0 { unsafe { std::slice::from_raw_parts_mut(start, n as usize) } } else { &mut [] }
}
