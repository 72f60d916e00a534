//! Predicts a long double fold with SIMD, without running it.
//!
//! Each job finds the true value to about 100 bits, and bounds what R's roundings could add to it. Rounding is
//! monotonic, so if both ends of that interval round to one double, R returns that double. Otherwise the job gives
//! NaN, as it does for anything not finite, and the caller runs the x87 loop.
//!
//! A plain sum has no job here: nothing corrects its errors, so too few are settled to repay the attempt.

use crate::lanes::{Job, Lanes, for_each_vector};

/// Rounding `v` to 64 bits moves it by at most this times the power of two at or below `|v|`.
const EXTENDED_ROUNDOFF: f64 = 1.0 / (1u128 << 64) as f64;
const DOUBLE_ROUNDOFF: f64 = f64::EPSILON / 2.0;

/// Widens each bound, to cover second-order terms and the rounding of the bound itself. Up to `LONGEST` elements,
/// those are below 2^-20 of it.
const SAFETY_FACTOR: f64 = 1.001;
const LONGEST: usize = 1 << 26;

const EXPONENT_BITS: u64 = 0x7ff << 52;
const UNKNOWN: f64 = f64::NAN;

/// R returns `s + t / n`, where `s` is its first estimate and `t` sums `x - s`. That is the true mean whatever `s`
/// is, but for the roundings in `t`, in the division and in the last addition.
pub struct Mean<'a>(pub &'a [f64]);

impl Mean<'_> {
    /// After each stretch of this many elements, the job gives up if its interval is already too wide.
    const STRETCH: usize = 4096;
}

impl Job for Mean<'_> {
    type Output = f64;

    #[inline(always)]
    fn run<L: Lanes>(self) -> f64 {
        let (x, count) = (self.0, self.0.len() as f64);
        let reciprocal = 1.0 / count;
        let [mut rough, mut magnitude, mut on_grid, mut off_grid, mut rounded] = [L::splat(0.0); 5];
        for_each_vector(
            x,
            0.0,
            #[inline(always)]
            |x: L| (rough, magnitude) = (rough + x, magnitude + x.abs()),
        );
        let Some(grid) = Grid::new(magnitude.total(), x.len()) else { return UNKNOWN };
        // Within one step of both the true mean and `s`.
        let centre = grid.nearest(L::splat(rough.total() * reciprocal));
        // Each of our deviations is within two steps of R's, so each partial sum is within this of R's.
        let drift = 2.0 * count * grid.step;
        let hopeless = count * centre.first().abs() * (DOUBLE_ROUNDOFF / EXTENDED_ROUNDOFF);

        for (index, stretch) in x.chunks(Self::STRETCH).enumerate() {
            if index > 0 && rounded.total() > hopeless {
                return UNKNOWN;
            }
            let mut remainders = L::splat(0.0);
            for_each_vector(
                stretch,
                centre.first(),
                #[inline(always)]
                |x: L| {
                    let nearest = grid.nearest(x);
                    remainders = remainders + (x - nearest);
                    let deviation = nearest - centre;
                    let within_vector = deviation.prefix_sums();
                    let partial_sum = (on_grid + within_vector).abs() + L::splat(drift);
                    // R rounds each deviation and each partial sum.
                    rounded = rounded + (deviation.abs() + (partial_sum & L::splat_bits(EXPONENT_BITS)));
                    on_grid = on_grid + within_vector.splat_last();
                },
            );
            off_grid = off_grid + remainders;
        }

        // Each remainder is at most half a step and passes through fewer additions than this. The 16 also covers
        // the roundings of `t / n` and of our correction, which are each below one step.
        let additions = (x.len().min(Self::STRETCH) / L::WIDTH + x.len() / Self::STRETCH + 16) as f64;
        let own_error = additions * DOUBLE_ROUNDOFF * grid.step;
        let error_of_r = EXTENDED_ROUNDOFF * ((rounded.total() + drift) * reciprocal + centre.first().abs());
        common_rounding(centre.first(), (on_grid.first() + off_grid.total()) * reciprocal, error_of_r + own_error)
    }
}

/// Needs at least two elements.
pub struct Variance<'a> {
    pub x: &'a [f64],
    pub mean: f64,
}

impl Variance<'_> {
    /// R's errors grow with the length, so that longer vectors are seldom settled. This also keeps our own errors,
    /// below `n^2` 2^-100 of the sum, inside the safety factor.
    const LONGEST: usize = 1500;
}

impl Job for Variance<'_> {
    type Output = f64;

    #[inline(always)]
    fn run<L: Lanes>(self) -> f64 {
        if self.x.len() > Self::LONGEST {
            return UNKNOWN;
        }
        let mean = L::splat(self.mean);
        let [mut rough, mut on_grid, mut off_grid, mut partial_sums] = [L::splat(0.0); 4];
        for_each_vector(
            self.x,
            self.mean,
            #[inline(always)]
            |x: L| rough = rough + (x - mean) * (x - mean),
        );
        let Some(grid) = Grid::new(rough.total(), self.x.len()) else { return UNKNOWN };
        let shifter = L::splat(grid.shifter);
        for_each_vector(
            self.x,
            self.mean,
            #[inline(always)]
            |x: L| {
                // Knuth's two-sum: `deviation + lost` is exactly `x - mean`.
                let deviation = x - mean;
                let mean_part = x - deviation;
                let lost = (x - (deviation + mean_part)) + (mean_part - mean);
                let square = deviation.mul_add(deviation, shifter) - shifter;
                on_grid = on_grid + square;
                off_grid =
                    off_grid + (deviation + deviation).mul_add(lost, deviation.mul_add(deviation, square.negated()));
                partial_sums = partial_sums + on_grid;
            },
        );
        let (sum, divisor) = (on_grid.total(), self.x.len() as f64 - 1.0);
        let reciprocal = 1.0 / divisor;
        let quotient = sum * reciprocal;
        let remainder = quotient.mul_add(-divisor, sum) + off_grid.total();
        // R rounds each deviation (which counts twice), each square, the quotient and each partial sum. No partial
        // sum exceeds the one at the end of its vector.
        let rounded = 4.0 * sum + L::WIDTH as f64 * partial_sums.total();
        common_rounding(quotient, remainder * reciprocal, EXTENDED_ROUNDOFF * rounded * reciprocal)
    }
}

/// The multiples of `step`. They add exactly, in any order, while the sum is within 8 times the grid's magnitude.
#[derive(Clone, Copy)]
struct Grid {
    /// Between 2^-50 and 2^-49 of the magnitude.
    step: f64,
    /// Adding and subtracting this rounds a value within twice the magnitude to the grid.
    shifter: f64,
}

impl Grid {
    /// Declines magnitudes at which overflow or underflow could matter.
    #[inline(always)]
    fn new(magnitude: f64, count: usize) -> Option<Self> {
        let power = f64::from_bits(magnitude.to_bits() & EXPONENT_BITS);
        ((1e-250..1e250).contains(&magnitude) && count <= LONGEST)
            .then_some(Self { step: 8.0 * f64::EPSILON * power, shifter: 12.0 * power })
    }

    #[inline(always)]
    fn nearest<L: Lanes>(self, x: L) -> L {
        (x + L::splat(self.shifter)) - L::splat(self.shifter)
    }
}

/// The double nearest to every value within `uncertainty` of `large + small`, if there is one.
#[inline(always)]
fn common_rounding(large: f64, small: f64, uncertainty: f64) -> f64 {
    let reach = SAFETY_FACTOR * uncertainty;
    let (lowest, highest) = (large + (small - reach), large + (small + reach));
    if lowest == highest { lowest } else { UNKNOWN }
}

#[cfg(all(test, target_arch = "x86_64", unix))]
mod tests {
    use super::*;
    use crate::lanes::InstructionSet;
    use crate::random::Random;
    use crate::x87;

    /// Covers cancellation, trends, ties, mixed scales and the ends of the exponent range.
    fn sample(random: &mut Random, length: usize) -> Vec<f64> {
        let (shape, scale) = (random.bits() % 6, 2.0_f64.powi(random.between(-40.0, 40.0) as i32));
        let extreme = 10.0_f64.powi(random.between(-320.0, 305.0) as i32);
        let element = |i: usize| match shape {
            0 => random.between(-1.0, 1.0),
            1 => scale + random.between(0.0, 1.0),
            2 => i as f64 * 0.1 - scale,
            3 => random.between(-9.0, 9.0).round(),
            4 => random.between(-1.0, 1.0) * random.between(-30.0, 30.0).exp(),
            _ => extreme * random.between(0.0, 1.0),
        };
        (0..length).map(element).collect()
    }

    #[test]
    fn most_predictions_are_made_and_all_are_right() {
        for instructions in InstructionSet::available() {
            let mut random = Random::new();
            let (cases, mut means, mut variances) = (3000, 0, 0);
            for case in 0..cases {
                let x = &sample(&mut random, if case % 250 == 0 { 9000 + case } else { 2 + case % 150 });
                let mean = x87::corrected_mean(x);
                let is_made = |prediction: f64, truth: f64| {
                    assert!(prediction.is_nan() || prediction.to_bits() == truth.to_bits(), "{x:?}");
                    usize::from(!prediction.is_nan())
                };
                means += is_made(instructions.run(Mean(x)), mean);
                variances += is_made(instructions.run(Variance { x, mean }), x87::covariance(x, mean, x, mean));
            }
            assert!(means > cases * 3 / 4 && variances > cases * 3 / 4, "{means} means, {variances} variances");
        }
    }

    #[test]
    fn values_that_are_not_finite_get_no_prediction() {
        for instructions in InstructionSet::available() {
            for odd in [f64::INFINITY, f64::NAN, crate::NA] {
                assert!(instructions.run(Mean(&[1.0, odd, 2.0])).is_nan());
                assert!(instructions.run(Variance { x: &[1.0, odd, 2.0], mean: 1.5 }).is_nan());
            }
        }
    }
}
