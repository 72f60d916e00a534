//! [`Lanes`] for AVX2 with FMA, and for AVX-512.

use std::arch::x86_64::*;
use std::ops::{Add, BitAnd, BitXor, Div, Mul, Sub};

use super::{Job, Lanes, Mask};

/// Proof that the CPU has an instruction set.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet {
    is_avx512: bool,
}

impl InstructionSet {
    /// Widest first.
    #[inline(always)]
    pub fn available() -> impl Iterator<Item = Self> {
        let avx2 =
            is_x86_feature_detected!("popcnt") && is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        let avx512 = avx2 && is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq");
        let count = usize::from(avx2) + usize::from(avx512);
        (0..count).rev().map(|rank| Self { is_avx512: rank == 1 })
    }

    #[inline(always)]
    pub fn run<J: Job>(self, job: J) -> J::Output {
        // SAFETY: `available` detected the features.
        unsafe { if self.is_avx512 { run_avx512(job) } else { run_avx2(job) } }
    }
}

#[target_feature(enable = "popcnt,avx2,fma")]
fn run_avx2<J: Job>(job: J) -> J::Output {
    job.run::<Avx2>()
}

#[target_feature(enable = "popcnt,avx2,fma,avx512f,avx512dq")]
fn run_avx512<J: Job>(job: J) -> J::Output {
    job.run::<Avx512>()
}

#[derive(Clone, Copy)]
struct Avx2(__m256d);

#[derive(Clone, Copy)]
struct Avx512(__m512d);

/// Defines methods whose bodies are intrinsics.
macro_rules! intrinsic_methods {
    ($(fn $name:ident($($parameters:tt)*) $(-> $result:ty)? $body:block)+) => {$(
        #[inline(always)]
        fn $name($($parameters)*) $(-> $result)? {
            // SAFETY: the lane types are private and reach a job only through `InstructionSet::run`, so the CPU has
            // their instructions. Loads and stores are masked to the slice, and table indices to four bits.
            unsafe { $body }
        }
    )+};
}

macro_rules! operators {
    ($($operator:ident $method:ident $avx2:ident $avx512:ident,)+) => {$(
        impl $operator for Avx2 {
            type Output = Self;
            intrinsic_methods! { fn $method(self, other: Self) -> Self { Self($avx2(self.0, other.0)) } }
        }
        impl $operator for Avx512 {
            type Output = Self;
            intrinsic_methods! { fn $method(self, other: Self) -> Self { Self($avx512(self.0, other.0)) } }
        }
    )+};
}

operators! {
    Add add _mm256_add_pd _mm512_add_pd,
    Sub sub _mm256_sub_pd _mm512_sub_pd,
    Mul mul _mm256_mul_pd _mm512_mul_pd,
    Div div _mm256_div_pd _mm512_div_pd,
    BitAnd bitand _mm256_and_pd _mm512_and_pd,
    BitXor bitxor _mm256_xor_pd _mm512_xor_pd,
}

impl Avx2 {
    intrinsic_methods! {
        fn bits(self) -> __m256i { _mm256_castpd_si256(self.0) }
        fn from_bits(bits: __m256i) -> Self { Self(_mm256_castsi256_pd(bits)) }
        fn first_lanes(count: usize) -> __m256i {
            _mm256_cmpgt_epi64(_mm256_set1_epi64x(count as i64), _mm256_setr_epi64x(0, 1, 2, 3))
        }
    }
}

impl Lanes for Avx2 {
    const WIDTH: usize = 4;

    intrinsic_methods! {
        fn splat(value: f64) -> Self { Self(_mm256_set1_pd(value)) }
        fn load(source: &[f64], padding: f64) -> Self {
            if source.len() >= Self::WIDTH {
                return Self(_mm256_loadu_pd(source.as_ptr()));
            }
            let present = Self::first_lanes(source.len());
            let loaded = _mm256_maskload_pd(source.as_ptr(), present);
            Self(_mm256_blendv_pd(_mm256_set1_pd(padding), loaded, _mm256_castsi256_pd(present)))
        }
        fn store(self, target: &mut [f64]) {
            if target.len() >= Self::WIDTH {
                _mm256_storeu_pd(target.as_mut_ptr(), self.0);
            } else {
                _mm256_maskstore_pd(target.as_mut_ptr(), Self::first_lanes(target.len()), self.0);
            }
        }
        fn mul_add(self, factor: Self, addend: Self) -> Self { Self(_mm256_fmadd_pd(self.0, factor.0, addend.0)) }
        fn sqrt(self) -> Self { Self(_mm256_sqrt_pd(self.0)) }
        fn equals(self, other: Self) -> Mask {
            _mm256_movemask_pd(_mm256_cmp_pd::<_CMP_EQ_OQ>(self.0, other.0)) as Mask
        }
        fn is_below(self, other: Self) -> Mask {
            _mm256_movemask_pd(_mm256_cmp_pd::<_CMP_LT_OQ>(self.0, other.0)) as Mask
        }
        fn add_bits(self, other: Self) -> Self { Self::from_bits(_mm256_add_epi64(self.bits(), other.bits())) }
        fn shift_left(self, bits: i64) -> Self {
            Self::from_bits(_mm256_sllv_epi64(self.bits(), _mm256_set1_epi64x(bits)))
        }
        fn shift_right(self, bits: i64) -> Self {
            Self::from_bits(_mm256_srlv_epi64(self.bits(), _mm256_set1_epi64x(bits)))
        }
        fn select_from(self, table: &[f64; 16]) -> Self {
            // Plain loads, because the gather instruction is slower on AMD and on patched Intel CPUs.
            let [a, b, c, d] = std::mem::transmute::<__m256d, [usize; 4]>(self.0);
            Self(_mm256_setr_pd(table[a % 16], table[b % 16], table[c % 16], table[d % 16]))
        }
        fn prefix_sums(self) -> Self {
            let pairs = _mm256_add_pd(self.0, _mm256_unpacklo_pd(_mm256_setzero_pd(), self.0));
            let first_pair = _mm256_permute4x64_pd::<0b01_01_01_01>(pairs);
            Self(_mm256_add_pd(pairs, _mm256_blend_pd::<0b1100>(_mm256_setzero_pd(), first_pair)))
        }
        fn splat_last(self) -> Self { Self(_mm256_permute4x64_pd::<0b11_11_11_11>(self.0)) }
        fn first(self) -> f64 { _mm256_cvtsd_f64(self.0) }
    }
}

impl Avx512 {
    intrinsic_methods! {
        fn bits(self) -> __m512i { _mm512_castpd_si512(self.0) }
        fn from_bits(bits: __m512i) -> Self { Self(_mm512_castsi512_pd(bits)) }
    }

    #[inline(always)]
    fn first_lanes(count: usize) -> Mask {
        ((1_u32 << count.min(Self::WIDTH)) - 1) as Mask
    }
}

impl Lanes for Avx512 {
    const WIDTH: usize = 8;

    intrinsic_methods! {
        fn splat(value: f64) -> Self { Self(_mm512_set1_pd(value)) }
        fn load(source: &[f64], padding: f64) -> Self {
            Self(_mm512_mask_loadu_pd(_mm512_set1_pd(padding), Self::first_lanes(source.len()), source.as_ptr()))
        }
        fn store(self, target: &mut [f64]) {
            _mm512_mask_storeu_pd(target.as_mut_ptr(), Self::first_lanes(target.len()), self.0);
        }
        fn mul_add(self, factor: Self, addend: Self) -> Self { Self(_mm512_fmadd_pd(self.0, factor.0, addend.0)) }
        fn sqrt(self) -> Self { Self(_mm512_sqrt_pd(self.0)) }
        fn equals(self, other: Self) -> Mask { _mm512_cmp_pd_mask::<_CMP_EQ_OQ>(self.0, other.0) }
        fn is_below(self, other: Self) -> Mask { _mm512_cmp_pd_mask::<_CMP_LT_OQ>(self.0, other.0) }
        fn add_bits(self, other: Self) -> Self { Self::from_bits(_mm512_add_epi64(self.bits(), other.bits())) }
        fn shift_left(self, bits: i64) -> Self {
            Self::from_bits(_mm512_sllv_epi64(self.bits(), _mm512_set1_epi64(bits)))
        }
        fn shift_right(self, bits: i64) -> Self {
            Self::from_bits(_mm512_srlv_epi64(self.bits(), _mm512_set1_epi64(bits)))
        }
        fn select_from(self, table: &[f64; 16]) -> Self {
            Self(_mm512_permutex2var_pd(Self::load(&table[..8], 0.0).0, self.bits(), Self::load(&table[8..], 0.0).0))
        }
        fn prefix_sums(self) -> Self {
            let zero = _mm512_setzero_si512();
            let twos = self + Self::from_bits(_mm512_alignr_epi64::<7>(self.bits(), zero));
            let fours = twos + Self::from_bits(_mm512_alignr_epi64::<6>(twos.bits(), zero));
            fours + Self::from_bits(_mm512_alignr_epi64::<4>(fours.bits(), zero))
        }
        fn splat_last(self) -> Self { Self(_mm512_permutexvar_pd(_mm512_set1_epi64(7), self.0)) }
        fn first(self) -> f64 { _mm512_cvtsd_f64(self.0) }
    }
}
