//! R's floating-point results, bit for bit, without R.
//!
//! Generated code calls these routines directly, from any thread. Each returns [`REFUSED`] where R would warn or
//! fail, where R's answer depends on its version or build, or where this platform has no exact path; the caller
//! then lets R do that part. All assume the default rounding mode and an R built with long double.

#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "no lane type runs the SIMD algorithms here"))]

pub mod arithmetic;
pub mod batch;
pub mod folds;
mod lanes;
mod missing;
#[cfg(test)]
mod random;
mod x87;

pub use missing::{NA, REFUSED, is_na, is_refused};
