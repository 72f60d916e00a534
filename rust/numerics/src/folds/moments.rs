//! Means, variances and correlations.

use super::certified::{Mean, Variance};
use super::elements;
use super::totals::{total, unless_ambiguous};
use crate::lanes::{Job, run_widest};
use crate::{NA, REFUSED, is_na, is_refused, x87};

/// Shorter vectors are folded faster than they are predicted.
const SHORTEST_PREDICTED: usize = 14;

/// `mean(x)` of doubles. Refuses finite values whose sum nears overflow, for which R has a recipe of its own.
pub unsafe extern "C" fn mean(x: *const f64, n: i64) -> f64 {
    // SAFETY: the module's contract.
    mean_of(unsafe { elements(x, n) })
}

/// One element of `colMeans` or `rowMeans`, which make no second pass.
pub unsafe extern "C" fn plain_mean(x: *const f64, n: i64) -> f64 {
    // SAFETY: the module's contract.
    let x = unsafe { elements(x, n) };
    unless_ambiguous(x87::plain_mean(x), x, x87::sum)
}

/// `mean(x)` of integers or logicals. Refuses over 2^32 elements, whose sum may not be exact.
pub unsafe extern "C" fn mean_of_integers(x: *const i32, n: i64) -> f64 {
    if n > 1 << 32 {
        return REFUSED;
    }
    // SAFETY: the module's contract.
    let x = unsafe { elements(x, n) };
    let (sum, has_na) = x.iter().fold((0, false), |(sum, has_na), &v| (sum + i64::from(v), has_na | (v == i32::MIN)));
    if has_na { NA } else { x87::divide_integer(sum, x.len() as f64) }
}

/// `var(x)`.
pub unsafe extern "C" fn var(x: *const f64, n: i64) -> f64 {
    // SAFETY: the module's contract.
    let x = unsafe { elements(x, n) };
    variance_about(x, mean_of(x))
}

/// `var(x)`, given what [`mean`] returned for `x`, even `REFUSED`.
pub unsafe extern "C" fn var_about(x: *const f64, n: i64, mean: f64) -> f64 {
    // SAFETY: the module's contract.
    variance_about(unsafe { elements(x, n) }, mean)
}

/// `cov(x, y)` of two vectors.
pub unsafe extern "C" fn cov(x: *const f64, y: *const f64, n: i64) -> f64 {
    // SAFETY: the module's contract.
    let (x, y) = unsafe { (elements(x, n), elements(y, n)) };
    let (x_mean, y_mean) = (mean_of(x), mean_of(y));
    undefined_moment(&[(x, x_mean), (y, y_mean)]).unwrap_or_else(|| x87::covariance(x, x_mean, y, y_mean))
}

/// Pearson's `cor(x, y)` of two vectors. Refuses a zero standard deviation, where R warns, and infinite values.
pub unsafe extern "C" fn cor(x: *const f64, y: *const f64, n: i64) -> f64 {
    // SAFETY: the module's contract.
    let (x, y) = unsafe { (elements(x, n), elements(y, n)) };
    let (x_mean, y_mean) = (mean_of(x), mean_of(y));
    if let Some(answer) = undefined_moment(&[(x, x_mean), (y, y_mean)]) {
        return if is_na(answer) { NA } else { REFUSED };
    }
    let (x_spread, y_spread) = (x87::standard_deviation(x, x_mean), x87::standard_deviation(y, y_mean));
    if x_spread == 0.0 || y_spread == 0.0 {
        return REFUSED;
    }
    (x87::covariance(x, x_mean, y, y_mean) / (x_spread * y_spread)).clamp(-1.0, 1.0)
}

pub(super) fn mean_of(x: &[f64]) -> f64 {
    let mean = predicted(x, Mean(x)).unwrap_or_else(|| x87::corrected_mean(x));
    // The margin covers the difference between the sum and `n` times the corrected mean.
    if (mean * x.len() as f64).abs() < f64::MAX / 2.0 {
        mean
    } else if x.is_empty() {
        f64::NAN
    } else if x.iter().all(|v| v.is_finite()) {
        REFUSED
    } else {
        total(x, x87::sum)
    }
}

fn variance_about(x: &[f64], mean: f64) -> f64 {
    undefined_moment(&[(x, mean)])
        .or_else(|| predicted(x, Variance { x, mean }))
        .unwrap_or_else(|| x87::covariance(x, mean, x, mean))
}

#[inline(always)]
fn predicted(x: &[f64], job: impl Job<Output = f64>) -> Option<f64> {
    if x.len() < SHORTEST_PREDICTED { None } else { run_widest(job).filter(|value| !value.is_nan()) }
}

/// The covariance of vectors, each with its mean, if it needs no arithmetic.
fn undefined_moment(samples: &[(&[f64], f64)]) -> Option<f64> {
    if samples.iter().all(|(x, mean)| x.len() >= 2 && mean.is_finite()) {
        None
    } else if samples.iter().any(|(x, _)| x.len() < 2 || x.iter().any(|v| v.is_nan())) {
        Some(NA)
    } else if samples.iter().any(|&(_, mean)| is_refused(mean)) {
        Some(REFUSED)
    } else {
        Some(f64::NAN)
    }
}
