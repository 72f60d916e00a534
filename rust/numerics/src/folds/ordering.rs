//! Sorting and selection. R's default sort of doubles is stable, and takes -0 and 0 as tied.

use super::moments::mean_of;
use super::{elements, elements_mut};
use crate::{NA, REFUSED};

const DONE: i64 = 0;
const NOT_DONE: i64 = 1;

/// Longer vectors get another, unstable, method in R.
const LONGEST: i64 = i32::MAX as i64;

/// `median(x)`; reorders `x`. Refuses a middle element that could be either -0 or 0.
pub unsafe extern "C" fn median(x: *mut f64, n: i64) -> f64 {
    // SAFETY: the module's contract.
    let x = unsafe { elements_mut(x, n) };
    if x.is_empty() || has_nan(x) {
        return NA;
    }
    let (below, &mut middle, _) = x.select_nth_unstable_by(x.len() / 2, f64::total_cmp);
    if n % 2 == 0 {
        mean_of(&[below.iter().copied().fold(f64::NEG_INFINITY, f64::max), middle])
    } else if middle == 0.0 && contains_bits(x, -middle) {
        REFUSED
    } else {
        middle
    }
}

/// `sort(x, decreasing)` in place. Returns 0, or 1 with `x` untouched if it has a NaN, is a long vector, or
/// memory is short.
pub unsafe extern "C" fn sort_real(x: *mut f64, n: i64, decreasing: i64) -> i64 {
    // SAFETY: the module's contract.
    let x = unsafe { elements_mut(x, n) };
    if n > LONGEST || has_nan(x) {
        return NOT_DONE;
    }
    // Zeros are the only ties that can be told apart, so putting them back in order makes any sort stable.
    let mut zeros = Vec::new();
    if contains_bits(x, -0.0) {
        if zeros.try_reserve_exact(x.iter().filter(|&&v| v == 0.0).count()).is_err() {
            return NOT_DONE;
        }
        zeros.extend(x.iter().filter(|&&v| v == 0.0));
    }
    // SAFETY: `u64` has the layout of `f64`, and every bit pattern is valid in both.
    let keys = unsafe { elements_mut(x.as_mut_ptr().cast::<u64>(), n) };
    let direction = direction(decreasing);
    keys.iter_mut().for_each(|bits| *bits = ascending_key(*bits) ^ direction);
    keys.sort_unstable();
    keys.iter_mut().for_each(|key| *key = bits_of_key(*key ^ direction));
    x.iter_mut().filter(|v| **v == 0.0).zip(zeros).for_each(|(slot, zero)| *slot = zero);
    DONE
}

/// Writes `order(x, decreasing = )`, with NA and NaN last. Returns 0, or 1 for a long vector or if memory is short.
pub unsafe extern "C" fn order_real(x: *const f64, n: i64, decreasing: i64, out: *mut i32) -> i64 {
    // SAFETY: the module's contract.
    let (x, out) = unsafe { (elements(x, n), elements_mut(out, n)) };
    let mut entries = Vec::new();
    if n > LONGEST || entries.try_reserve_exact(x.len()).is_err() {
        return NOT_DONE;
    }
    // Adding zero turns -0 into 0.
    let key = |v: f64| if v.is_nan() { u64::MAX } else { ascending_key((v + 0.0).to_bits()) ^ direction(decreasing) };
    entries.extend(x.iter().zip(1..).map(|(&v, position): (_, u128)| (u128::from(key(v)) << 64) | position));
    entries.sort_unstable();
    out.iter_mut().zip(entries).for_each(|(slot, entry)| *slot = entry as i32);
    DONE
}

fn has_nan(x: &[f64]) -> bool {
    x.iter().fold(false, |found, v| found | v.is_nan())
}

fn contains_bits(x: &[f64], wanted: f64) -> bool {
    x.iter().fold(false, |found, v| found | (v.to_bits() == wanted.to_bits()))
}

/// A mask that reverses the order of keys when asked to.
fn direction(decreasing: i64) -> u64 {
    if decreasing == 0 { 0 } else { u64::MAX }
}

/// An integer that compares as the double with these bits does.
fn ascending_key(bits: u64) -> u64 {
    if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
}

fn bits_of_key(key: u64) -> u64 {
    if key >> 63 == 0 { !key } else { key ^ 1 << 63 }
}
