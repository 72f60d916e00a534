//! Elementary functions to about 60 bits, as Taylor series around 16 points: so few fit two AVX-512 registers.

use super::double_double::{DoubleDouble, LN_2, PI, tabulate};
use crate::lanes::{Lanes, Mask};

/// An estimate `high + low` of the true value, with `|low|` far below `|high|`. NaN marks a lane as invalid too.
pub struct Estimate<L> {
    pub high: L,
    pub low: L,
    pub valid: Mask,
}

pub trait Elementary {
    const LIBM: extern "C" fn(f64) -> f64;
    /// Bounds the error of glibc's value before its last rounding, in ULPs: its documented error, less a half.
    const LIBM_ERROR: f64;
    /// Bounds the error of `estimate`, in ULPs.
    const OWN_ERROR: f64;
    /// Where the self-test looks.
    const TYPICAL_ARGUMENTS: (f64, f64);

    fn estimate<L: Lanes>(x: L) -> Estimate<L>;
}

mod libm {
    unsafe extern "C" {
        pub safe fn exp(x: f64) -> f64;
        pub safe fn log(x: f64) -> f64;
        pub safe fn sin(x: f64) -> f64;
        pub safe fn cos(x: f64) -> f64;
        pub safe fn asin(x: f64) -> f64;
    }
}

/// Adding this rounds to a whole number, and leaves that number in the lowest bits.
const SHIFTER: f64 = (3u64 << 51) as f64;

pub struct Exp;

impl Elementary for Exp {
    const LIBM: extern "C" fn(f64) -> f64 = libm::exp;
    const LIBM_ERROR: f64 = 0.011;
    /// The terms after `r` are below 2^-12 and carry the equivalent of 8 roundings; those omitted are below 2^-68.
    const OWN_ERROR: f64 = 0.003;
    const TYPICAL_ARGUMENTS: (f64, f64) = (-20.0, 20.0);

    /// `exp(x) = 2^(k/16) exp(r)`, with `|r| <= ln(2) / 32`.
    #[inline(always)]
    fn estimate<L: Lanes>(x: L) -> Estimate<L> {
        const STEP: DoubleDouble = LN_2.over(16.0);
        const fn power(j: usize) -> DoubleDouble {
            STEP.times(DoubleDouble::new(j as f64)).exp()
        }
        // Adding `k << 48` puts `k / 16` in the exponent, and `k % 16` where it was subtracted here.
        const POWERS: [f64; 16] = tabulate!(16, |j| f64::from_bits(power(j).high.to_bits() - ((j as u64) << 48)));
        // What rounding took from each power, as an addition to the argument.
        const POWER_ERRORS: [f64; 16] = tabulate!(16, |j| power(j).low / power(j).high);
        const SERIES: [f64; 7] = tabulate!(7, |i| 1.0 / factorial(i + 2));

        let (k, k_bits) = nearest_multiple(x, STEP.high, 0.0);
        // Exact: a multiple of 2^-58 below 2^-5, or `x` itself.
        let r_high = k.mul_add(L::splat(-STEP.high), x);
        let r_low = k.mul_add(L::splat(-STEP.low), k_bits.select_from(&POWER_ERRORS));
        let r = r_high + r_low;
        let power = k_bits.select_from(&POWERS).add_bits(k_bits.shift_left(48));
        let (high, low) = add_product(power, power, r_high);
        let rest = (r * r).mul_add(polynomial(r, &SERIES), r_low);
        // The limit keeps `low` clear of underflow.
        Estimate { high, low: power.mul_add(rest, low), valid: x.abs().is_below(L::splat(512.0)) }
    }
}

pub struct Log;

impl Elementary for Log {
    const LIBM: extern "C" fn(f64) -> f64 = libm::log;
    const LIBM_ERROR: f64 = 0.020;
    /// The terms after `r^2` are below 2^-11 of the result and carry 6 roundings; those omitted are below 2^-63 of it.
    const OWN_ERROR: f64 = 0.004;
    const TYPICAL_ARGUMENTS: (f64, f64) = (0.1, 3.0);

    /// `log(2^k z) = k log(2) - log(c) + log(1 + r)`, with `r = z c - 1` and `|r| < 0.043`.
    #[inline(always)]
    fn estimate<L: Lanes>(x: L) -> Estimate<L> {
        // `z` runs from here to twice this, which puts 1 inside an interval, where `c` is 1 and nothing cancels.
        const LOWEST: u64 = 0.734_375_f64.to_bits();
        // `c` is so short that `r` is exact: a multiple of 2^-57, or of 2^-58 where `z < 1` and `|r| < 2^-5`.
        const INVERSES: [f64; 16] =
            tabulate!(16, |j| (32.0 / f64::from_bits(LOWEST + ((2 * j as u64 + 1) << 47))).round() / 32.0);
        const fn logarithm(j: usize) -> DoubleDouble {
            DoubleDouble::ln_of_ratio(32.0, 32.0 * INVERSES[j]).with_short_high()
        }
        const LOGS_HIGH: [f64; 16] = tabulate!(16, |j| logarithm(j).high);
        const LOGS_LOW: [f64; 16] = tabulate!(16, |j| logarithm(j).low);
        const SHORT_LN_2: DoubleDouble = LN_2.with_short_high();
        const SERIES: [f64; 11] = tabulate!(11, |i| alternating(i) / (i + 3) as f64);

        let offset = x.add_bits(L::splat_bits(1.0_f64.to_bits() - LOWEST));
        let k = offset.shift_right(52).add_bits(L::splat(SHIFTER)) - L::splat(SHIFTER + 1023.0);
        let z = (offset & L::splat_bits((1 << 52) - 1)).add_bits(L::splat_bits(LOWEST));
        let interval = offset.shift_right(48);
        let r = z.mul_add(interval.select_from(&INVERSES), L::splat(-1.0));
        let base_high = k.mul_add(L::splat(SHORT_LN_2.high), interval.select_from(&LOGS_HIGH));
        let base_low = k.mul_add(L::splat(SHORT_LN_2.low), interval.select_from(&LOGS_LOW));
        let (quadratic_high, quadratic_low) = add_product(r, r, r * L::splat(-0.5));
        let (high, low) = add_smaller(base_high, quadratic_high);
        let low = (r * r * r).mul_add(polynomial(r, &SERIES), low + (quadratic_low + base_low));
        Estimate { high, low, valid: L::splat(f64::MIN_POSITIVE).is_below(x) & x.is_below(L::splat(f64::INFINITY)) }
    }
}

pub struct Sin;

impl Elementary for Sin {
    const LIBM: extern "C" fn(f64) -> f64 = libm::sin;
    const LIBM_ERROR: f64 = 0.05;
    /// At worst the result is 0.098, and the cubic term is 0.00016 and carries 6 roundings: 0.008. Taking the slope
    /// for `r_low` as linear adds 0.003.
    const OWN_ERROR: f64 = 0.012;
    const TYPICAL_ARGUMENTS: (f64, f64) = (-7.0, 7.0);

    #[inline(always)]
    fn estimate<L: Lanes>(x: L) -> Estimate<L> {
        shifted_sine(x, 0.0)
    }
}

pub struct Cos;

impl Elementary for Cos {
    const LIBM: extern "C" fn(f64) -> f64 = libm::cos;
    const LIBM_ERROR: f64 = Sin::LIBM_ERROR;
    const OWN_ERROR: f64 = Sin::OWN_ERROR;
    const TYPICAL_ARGUMENTS: (f64, f64) = Sin::TYPICAL_ARGUMENTS;

    #[inline(always)]
    fn estimate<L: Lanes>(x: L) -> Estimate<L> {
        shifted_sine(x, 8.0)
    }
}

pub struct Asin;

impl Elementary for Asin {
    const LIBM: extern "C" fn(f64) -> f64 = libm::asin;
    /// glibc found 0.024 by sampling alone, so this doubles it.
    const LIBM_ERROR: f64 = 0.048;
    /// As for the sine, the cubic term dominates; the omitted terms are below 2^-65 of the result.
    const OWN_ERROR: f64 = 0.012;
    const TYPICAL_ARGUMENTS: (f64, f64) = (-1.0, 1.0);

    /// `asin(x) = a + asin(x cos(a) - w sin(a))`, with `w = sqrt(1 - x^2)` and `a` within 0.101 of the result.
    #[inline(always)]
    fn estimate<L: Lanes>(signed: L) -> Estimate<L> {
        const SHORT_STEP: DoubleDouble = ANGLE_STEP.with_short_high();
        const fn coefficient(n: usize) -> f64 {
            factorial(2 * n) / (factorial(n) * factorial(n) * ((2 * n + 1) << (2 * n)) as f64)
        }
        const SERIES: [f64; 8] = tabulate!(8, |i| coefficient(i + 1));

        let (x, one) = (signed.abs(), L::splat(1.0));
        let w_squared = x.mul_add(x.negated(), one);
        let w = w_squared.sqrt();
        let (square, square_low) = exact_product(x, x.negated());
        let (rest, rest_low) = add_smaller(one, square);
        // NaN for `|x| >= 1`.
        let w_low = (((rest - w_squared) + (rest_low + square_low)) + w.mul_add(w.negated(), w_squared)) / (w + w);

        // The result is `pi/4 + asin(u / sqrt(2))`, which this cubic follows to 0.012 of a step.
        let u = x - w;
        let k_bits = u.mul_add((u * u).mul_add(L::splat(0.444), L::splat(3.556)), L::splat(SHIFTER + 4.0));
        let k = k_bits - L::splat(SHIFTER);
        let a = Angle::at(k_bits);
        let (left, left_low) = exact_product(x, a.cos);
        let (right, right_low) = exact_product(w, a.sin);
        // Exact: one of the two is zero, or both are multiples of 2^-56 and they differ by less than 2^-3.
        let d = left - right;
        let d_low = x.mul_add(a.cos_low, left_low) - w_low.mul_add(a.sin, w.mul_add(a.sin_low, right_low));

        let d_squared = d * d;
        let (high, low) = add_smaller(k * L::splat(SHORT_STEP.high), d);
        let low = d_low.mul_add(d_squared.mul_add(L::splat(0.5), one), k.mul_add(L::splat(SHORT_STEP.low), low));
        let low = (d * d_squared).mul_add(polynomial(d_squared, &SERIES), low);
        let sign = signed ^ x;
        Estimate { high: high ^ sign, low: low ^ sign, valid: x.is_below(one) }
    }
}

const ANGLE_STEP: DoubleDouble = PI.over(16.0);

/// The sine and cosine of a multiple of `ANGLE_STEP` below pi.
struct Angle<L> {
    sin: L,
    sin_low: L,
    cos: L,
    cos_low: L,
}

impl<L: Lanes> Angle<L> {
    #[inline(always)]
    fn at(steps_bits: L) -> Self {
        /// Takes `|steps| <= 8`. The zeros and ones must be exact.
        const fn sine(steps: f64) -> DoubleDouble {
            let sine = ANGLE_STEP.times(DoubleDouble::new(steps)).sin();
            if steps.abs() == 8.0 { DoubleDouble::new(sine.high) } else { sine }
        }
        const SINES: [f64; 16] = tabulate!(16, |j| sine(8.0 - (8.0 - j as f64).abs()).high);
        const SINES_LOW: [f64; 16] = tabulate!(16, |j| sine(8.0 - (8.0 - j as f64).abs()).low);
        const COSINES: [f64; 16] = tabulate!(16, |j| sine(8.0 - j as f64).high);
        const COSINES_LOW: [f64; 16] = tabulate!(16, |j| sine(8.0 - j as f64).low);
        Self {
            sin: steps_bits.select_from(&SINES),
            sin_low: steps_bits.select_from(&SINES_LOW),
            cos: steps_bits.select_from(&COSINES),
            cos_low: steps_bits.select_from(&COSINES_LOW),
        }
    }
}

/// The sine of `x` plus `steps` angle steps, as `sin(a) cos(r) + cos(a) sin(r)` with `|r| <= pi / 32`.
#[inline(always)]
fn shifted_sine<L: Lanes>(x: L, steps: f64) -> Estimate<L> {
    const SINE_SERIES: [f64; 5] = tabulate!(5, |i| -alternating(i) / factorial(2 * i + 3));
    const COSINE_SERIES: [f64; 4] = tabulate!(4, |i| alternating(i) / factorial(2 * i + 4));

    let (k, k_bits) = nearest_multiple(x, ANGLE_STEP.high, steps);
    // The first subtraction is exact: it gives a multiple of 2^-56 below 2^-3, or `x` itself.
    let (r, r_low) = add_product(k.mul_add(L::splat(-ANGLE_STEP.high), x), k, L::splat(-ANGLE_STEP.low));
    let a = Angle::at(k_bits);
    let (r_squared, minus_half_r) = (r * r, r * L::splat(-0.5));
    let (chord, chord_low) = add_product(a.cos, a.sin, minus_half_r);
    let (high, low) = add_product(a.sin, chord, r);
    let low = r.mul_add(chord_low + a.sin_low.mul_add(minus_half_r, a.cos_low), low + a.sin_low);
    let low = r_low.mul_add(a.sin.mul_add(minus_half_r, chord), low);
    let series = a.cos.mul_add(polynomial(r_squared, &SINE_SERIES), a.sin * r * polynomial(r_squared, &COSINE_SERIES));
    let low = (r * r_squared).mul_add(series, low);

    let sign = k_bits.shift_left(59) & L::splat(-0.0);
    // The reduction is off by up to 2^-105 `|x|`, here and in glibc, which must be negligible beside the result.
    let clear_of_zero = (x.abs() * L::splat(1.0 / (1u64 << 38) as f64)).is_below(high.abs());
    Estimate { high: high ^ sign, low: low ^ sign, valid: clear_of_zero & x.abs().is_below(L::splat(1e7)) }
}

/// The whole number nearest to `x / step`, and a value whose lowest bits hold that number plus `offset`.
#[inline(always)]
fn nearest_multiple<L: Lanes>(x: L, step: f64, offset: f64) -> (L, L) {
    let shifter = L::splat(SHIFTER + offset);
    let bits = x.mul_add(L::splat(1.0 / step), shifter);
    (bits - shifter, bits)
}

/// `large + small` and its rounding error. `large` must be the larger in magnitude, or zero.
#[inline(always)]
pub fn add_smaller<L: Lanes>(large: L, small: L) -> (L, L) {
    let sum = large + small;
    (sum, (large - sum) + small)
}

/// `base + a b` and its rounding error. Subtracting the sum from `base` must be exact, as it is if `base` is zero
/// or they are within a factor of two; otherwise the error is good to 2^-53 `|a b|`.
#[inline(always)]
fn add_product<L: Lanes>(base: L, a: L, b: L) -> (L, L) {
    let sum = a.mul_add(b, base);
    (sum, a.mul_add(b, base - sum))
}

#[inline(always)]
fn exact_product<L: Lanes>(a: L, b: L) -> (L, L) {
    let product = a * b;
    (product, a.mul_add(b, product.negated()))
}

/// The constant term comes first.
#[inline(always)]
fn polynomial<L: Lanes, const N: usize>(x: L, coefficients: &[f64; N]) -> L {
    let mut value = L::splat(coefficients[N - 1]);
    for &coefficient in coefficients[..N - 1].iter().rev() {
        value = value.mul_add(x, L::splat(coefficient));
    }
    value
}

const fn factorial(n: usize) -> f64 {
    if n == 0 { 1.0 } else { n as f64 * factorial(n - 1) }
}

const fn alternating(i: usize) -> f64 {
    if i.is_multiple_of(2) { 1.0 } else { -1.0 }
}
