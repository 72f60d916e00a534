//! Vectors of doubles, so that each SIMD algorithm is written once.
//!
//! Code that is generic over [`Lanes`] must be `#[inline(always)]`, closures included: it gets its instruction set
//! only by being inlined into [`InstructionSet::run`].

#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::{Add, BitAnd, BitXor, Div, Mul, Sub};

#[cfg(target_arch = "x86_64")]
pub use x86::InstructionSet;

/// This platform has no SIMD path.
#[cfg(not(target_arch = "x86_64"))]
#[derive(Clone, Copy, Debug)]
pub enum InstructionSet {}

#[cfg(not(target_arch = "x86_64"))]
impl InstructionSet {
    pub fn available() -> impl Iterator<Item = Self> {
        std::iter::empty()
    }

    pub fn run<J: Job>(self, _: J) -> J::Output {
        match self {}
    }
}

/// Runs `job` on the widest vectors that this CPU has, if it has any.
#[inline(always)]
pub fn run_widest<J: Job>(job: J) -> Option<J::Output> {
    InstructionSet::available().next().map(|widest| widest.run(job))
}

/// A computation that works at any vector width.
pub trait Job {
    type Output;
    fn run<L: Lanes>(self) -> Self::Output;
}

/// One bit per lane, the first lane lowest.
pub type Mask = u8;

pub trait Lanes:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + BitAnd<Output = Self>
    + BitXor<Output = Self>
{
    const WIDTH: usize;

    fn splat(value: f64) -> Self;
    /// The first `WIDTH` elements, with `padding` for any that are missing.
    fn load(source: &[f64], padding: f64) -> Self;
    /// Writes as many lanes as `target` has room for.
    fn store(self, target: &mut [f64]);
    /// `self * factor + addend`, rounded once.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn sqrt(self) -> Self;
    /// False for NaN.
    fn equals(self, other: Self) -> Mask;
    /// False for NaN.
    fn is_below(self, other: Self) -> Mask;
    /// Adds the bit patterns as integers.
    fn add_bits(self, other: Self) -> Self;
    fn shift_left(self, bits: i64) -> Self;
    fn shift_right(self, bits: i64) -> Self;
    /// The entries that each lane's four lowest bits select.
    fn select_from(self, table: &[f64; 16]) -> Self;
    /// Each lane plus all lanes before it, added in no particular order.
    fn prefix_sums(self) -> Self;
    fn splat_last(self) -> Self;
    fn first(self) -> f64;

    #[inline(always)]
    fn splat_bits(bits: u64) -> Self {
        Self::splat(f64::from_bits(bits))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self & Self::splat_bits(u64::MAX >> 1)
    }

    #[inline(always)]
    fn negated(self) -> Self {
        self ^ Self::splat(-0.0)
    }

    #[inline(always)]
    fn total(self) -> f64 {
        self.prefix_sums().splat_last().first()
    }
}

/// Visits `x` a vector at a time, filling out the last one with `padding`.
#[inline(always)]
pub fn for_each_vector<L: Lanes>(x: &[f64], padding: f64, mut visit: impl FnMut(L)) {
    let mut vectors = x.chunks_exact(L::WIDTH);
    for vector in &mut vectors {
        visit(L::load(vector, padding));
    }
    if !vectors.remainder().is_empty() {
        visit(L::load(vectors.remainder(), padding));
    }
}
