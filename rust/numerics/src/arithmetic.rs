//! R's `%%` and `%/%` on doubles.

use crate::missing::mixes_na_and_nan;
use crate::{REFUSED, x87};

/// Beyond this a long double has no fraction bits, and R treats quotients and divisors specially.
const HUGE: f64 = (1u64 << 63) as f64;

/// `a %% b`. Refuses a finite quotient above 2^63, where R warns, and NA with NaN.
pub extern "C" fn modulo(a: f64, b: f64) -> f64 {
    if let Some((_, remainder)) = divide_whole_numbers(a, b) {
        return remainder as f64;
    }
    if let Some(remainder) = exact_remainder(a, b) {
        return remainder;
    }
    if b == 0.0 {
        return f64::NAN;
    }
    if a.is_nan() || b.is_nan() {
        return missing_result(a, b);
    }
    if b.abs() > HUGE && a.is_finite() && a.abs() <= b.abs() {
        return match (a.abs() == b.abs(), signs_differ(a, b)) {
            (true, _) => 0.0,
            (false, true) => a + b,
            (false, false) => a,
        };
    }
    let quotient = a / b;
    if quotient.is_finite() && quotient.abs() > HUGE {
        return REFUSED;
    }
    x87::corrected_remainder(a, b, quotient.floor())
}

/// `a %/% b`. Refuses NA with NaN.
pub extern "C" fn floor_divide(a: f64, b: f64) -> f64 {
    if let Some((quotient, _)) = divide_whole_numbers(a, b) {
        return quotient as f64;
    }
    let quotient = a / b;
    if quotient.is_nan() {
        missing_result(a, b)
    } else if quotient.abs() > HUGE {
        quotient
    } else if quotient.abs() < 1.0 {
        if signs_differ(a, b) { -1.0 } else { 0.0 }
    } else {
        x87::corrected_quotient(a, b, quotient.floor())
    }
}

/// The floored quotient and its remainder, for whole numbers small enough that R's steps are all exact.
fn divide_whole_numbers(a: f64, b: f64) -> Option<(i64, i64)> {
    let whole = |x: f64| (x.abs() < (1u64 << 53) as f64 && x as i64 as f64 == x).then_some(x as i64);
    let (a, b) = (whole(a)?, whole(b)?);
    let (quotient, remainder) = (a.checked_div(b)?, a.checked_rem(b)?);
    let rounded_up = i64::from(remainder != 0 && (remainder ^ b) < 0);
    Some((quotient - rounded_up, remainder + rounded_up * b))
}

/// The remainder of positive numbers where no step rounds, so that doubles give what long doubles do.
fn exact_remainder(a: f64, b: f64) -> Option<f64> {
    const HALF_THE_BITS: u32 = 26;
    let quotient = (a / b) as u64;
    // The product of two short numbers is exact, and so is its difference from a number less than twice as large.
    let is_exact = quotient == 0 || (quotient >> HALF_THE_BITS == 0 && b.to_bits().trailing_zeros() > HALF_THE_BITS);
    let remainder = a - quotient as f64 * b;
    (is_exact && 0.0 < remainder && remainder < b).then_some(remainder)
}

fn signs_differ(a: f64, b: f64) -> bool {
    (a < 0.0 && b > 0.0) || (a > 0.0 && b < 0.0)
}

fn missing_result(a: f64, b: f64) -> f64 {
    if mixes_na_and_nan(&[a, b]) { REFUSED } else { a / b }
}
