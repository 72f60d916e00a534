//! Arithmetic to about 100 bits, with which the compiler fills the tables.

/// The sum `high + low`, where `high` is that sum rounded.
#[derive(Clone, Copy)]
pub struct DoubleDouble {
    pub high: f64,
    pub low: f64,
}

pub const PI: DoubleDouble = DoubleDouble { high: std::f64::consts::PI, low: 1.224_646_799_147_353_2e-16 };
pub const LN_2: DoubleDouble = DoubleDouble::ln_of_ratio(2.0, 1.0);

/// Enough for every series here to converge to 2^-110.
const TERMS: usize = 50;

impl DoubleDouble {
    pub const fn new(value: f64) -> Self {
        Self { high: value, low: 0.0 }
    }

    const fn exact_sum(a: f64, b: f64) -> Self {
        let high = a + b;
        let b_part = high - a;
        Self { high, low: (a - (high - b_part)) + (b - b_part) }
    }

    pub const fn plus(self, other: Self) -> Self {
        let sum = Self::exact_sum(self.high, other.high);
        Self::exact_sum(sum.high, sum.low + (self.low + other.low))
    }

    pub const fn times(self, other: Self) -> Self {
        let high = self.high * other.high;
        Self::exact_sum(high, self.high.mul_add(other.high, -high) + (self.high * other.low + self.low * other.high))
    }

    pub const fn over(self, divisor: f64) -> Self {
        let high = self.high / divisor;
        Self::exact_sum(high, (high.mul_add(-divisor, self.high) + self.low) / divisor)
    }

    /// The same value with `high` a multiple of 2^-42, so that multiples and sums of it below 2^11 are exact.
    pub const fn with_short_high(self) -> Self {
        let shifter = 1.5 * 1024.0;
        let high = (self.high + shifter) - shifter;
        Self { high, low: (self.high - high) + self.low }
    }

    /// For arguments within 1.
    pub const fn exp(self) -> Self {
        let (mut sum, mut k) = (Self::new(1.0), TERMS);
        while k > 0 {
            sum = Self::new(1.0).plus(sum.times(self).over(k as f64));
            k -= 1;
        }
        sum
    }

    /// For arguments within 2.
    pub const fn sin(self) -> Self {
        let (mut sum, mut k) = (Self::new(1.0), TERMS);
        while k > 0 {
            sum = Self::new(1.0).plus(sum.times(self).times(self).over(-((2 * k * (2 * k + 1)) as f64)));
            k -= 1;
        }
        sum.times(self)
    }

    /// `ln(a / b)` for small whole numbers within a factor of 2, as `2 atanh((a - b) / (a + b))`.
    pub const fn ln_of_ratio(a: f64, b: f64) -> Self {
        let ratio = Self::new(a - b).over(a + b);
        let (mut sum, mut k) = (Self::new(0.0), TERMS);
        while k > 0 {
            sum = Self::new(2.0).over((2 * k - 1) as f64).plus(sum.times(ratio).times(ratio));
            k -= 1;
        }
        sum.times(ratio)
    }
}

/// `[$entry; $length]` in a constant, with `$index` bound to each position.
macro_rules! tabulate {
    ($length:expr, |$index:ident| $entry:expr) => {{
        let mut table = [0 as _; $length];
        let mut $index = 0;
        while $index < $length {
            table[$index] = $entry;
            $index += 1;
        }
        table
    }};
}
pub(super) use tabulate;
