//! The three kinds of NaN that callers tell apart.

/// R's `NA_real_`.
pub const NA: f64 = f64::from_bits(0x7ff0_0000_0000_07a2);

/// The answer is R's to give. Compare with [`is_refused`], before any arithmetic.
pub const REFUSED: f64 = f64::from_bits(0x7ff8_a1c4_0000_dead);

/// Like R, looks only at the low word, because arithmetic quiets an NA and may flip its sign.
pub fn is_na(x: f64) -> bool {
    x.is_nan() && x.to_bits() as u32 == NA.to_bits() as u32
}

pub fn is_refused(x: f64) -> bool {
    x.to_bits() == REFUSED.to_bits()
}

/// Which of NA and NaN survives their meeting depends on the instructions that R's compiler chose.
pub(crate) fn mixes_na_and_nan(x: &[f64]) -> bool {
    x.iter().any(|&v| is_na(v)) && x.iter().any(|&v| v.is_nan() && !is_na(v))
}
