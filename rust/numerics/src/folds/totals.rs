//! Sums and products, accumulated in order.

use super::{elements, elements_mut};
use crate::missing::mixes_na_and_nan;
use crate::{REFUSED, is_na, is_refused, x87};

/// `sum(x)`, and one element of `colSums` or `rowSums`.
pub unsafe extern "C" fn sum(x: *const f64, n: i64) -> f64 {
    // SAFETY: the module's contract.
    total(unsafe { elements(x, n) }, x87::sum)
}

/// `prod(x)`.
pub unsafe extern "C" fn prod(x: *const f64, n: i64) -> f64 {
    // SAFETY: the module's contract.
    total(unsafe { elements(x, n) }, x87::product)
}

/// `sum(a, b, c)` of double vectors, given the `sum` of each. R adds these as plain doubles.
pub unsafe extern "C" fn add_partial_sums(x: *const f64, n: i64) -> f64 {
    // SAFETY: the module's contract.
    let sums = unsafe { elements(x, n) };
    let add = |sums: &[f64]| sums.iter().fold(0.0, |total, sum| total + sum);
    if sums.iter().any(|&sum| is_refused(sum)) { REFUSED } else { unless_ambiguous(add(sums), sums, add) }
}

/// Writes `cumsum(x)` and returns 0, or returns `REFUSED`.
pub unsafe extern "C" fn cumsum(x: *const f64, n: i64, out: *mut f64) -> f64 {
    // SAFETY: the module's contract.
    let (x, out) = unsafe { (elements(x, n), elements_mut(out, n)) };
    status(unless_ambiguous(x87::running_sums(x, out), x, x87::sum))
}

/// Writes `cumprod(x)` and returns 0, or returns `REFUSED`.
pub unsafe extern "C" fn cumprod(x: *const f64, n: i64, out: *mut f64) -> f64 {
    // SAFETY: the module's contract.
    let (x, out) = unsafe { (elements(x, n), elements_mut(out, n)) };
    status(unless_ambiguous(x87::running_products(x, out), x, x87::product))
}

fn status(last: f64) -> f64 {
    if is_refused(last) { REFUSED } else { 0.0 }
}

pub(super) fn total(x: &[f64], fold: impl Fn(&[f64]) -> f64) -> f64 {
    let result = fold(x);
    // Just above the largest double, `sum` gives infinity but `colSums` rounds down.
    if result.abs() == f64::MAX { REFUSED } else { unless_ambiguous(result, x, fold) }
}

/// Refuses `result`, a fold of `x`, if an NA met a NaN: one in `x`, or one that arose before the first NA.
pub(super) fn unless_ambiguous(result: f64, x: &[f64], fold: impl Fn(&[f64]) -> f64) -> f64 {
    if !result.is_nan() {
        return result;
    }
    match x.iter().position(|&v| is_na(v)) {
        Some(first) if mixes_na_and_nan(x) || fold(&x[..first]).is_nan() => REFUSED,
        _ => result,
    }
}
