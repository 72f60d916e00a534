//! Computations with a 64-bit significand, which is what `long double` means to R on x86-64.
//!
//! Each is one `asm!` block, because moving such a value through memory costs more than several additions.
//! On other platforms each gives `REFUSED`.

/// Runs instructions that leave one value on the x87 stack, and rounds that to a double.
///
/// They find `$scalars` at `rdx`, the ends of the equally long slices `$x` and `$y` at `rdi` and `rsi`, and the
/// negated length in `r8`. They may write only to `rcx`, the flags and a mutable `$y`.
#[cfg(all(target_arch = "x86_64", unix))]
macro_rules! evaluate {
    ($x:expr, $y:expr, $scalars:expr; $($instruction:expr),+ $(,)?) => {{
        let x: &[f64] = $x;
        let y: *const [f64] = $y;
        let scalars: &[f64] = &$scalars;
        let mut result = 0.0_f64;
        if x.len() == y.len() {
            // SAFETY: only `each!` indexes the slices, from `-len` to `-1` off their ends, and their lengths are
            // equal. The x87 stack is declared clobbered, so it starts empty, and the last store empties it again.
            unsafe {
                std::arch::asm!(
                    $($instruction,)+
                    "fstp qword ptr [r9]",
                    in("rdi") x.as_ptr_range().end,
                    in("rsi") y.cast::<f64>().add(x.len()),
                    in("r8") x.len().wrapping_neg(),
                    in("rdx") scalars.as_ptr(),
                    in("r9") &raw mut result,
                    out("rcx") _,
                    out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                    out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                    options(nostack),
                );
            }
            result
        } else {
            crate::REFUSED
        }
    }};
}

#[cfg(not(all(target_arch = "x86_64", unix)))]
macro_rules! evaluate {
    ($x:expr, $y:expr, $scalars:expr; $($instruction:expr),+ $(,)?) => {{
        let _: (&[f64], *const [f64], &[f64]) = ($x, $y, &$scalars);
        let _ = [$($instruction),+];
        crate::REFUSED
    }};
}

/// Repeats instructions for each element, which is at `[rdi + 8*rcx]` in `x` and `[rsi + 8*rcx]` in `y`.
macro_rules! each {
    ($($instruction:literal),+ $(,)?) => {
        concat!(
            "mov rcx, r8\n test rcx, rcx\n jz 3f\n .p2align 4\n 2:\n",
            $($instruction, "\n",)+
            "inc rcx\n jnz 2b\n 3:"
        )
    };
}

macro_rules! push_sum {
    () => {
        concat!("fldz\n", each!("fadd qword ptr [rdi + 8*rcx]"))
    };
}

/// Takes the first three scalars as the centre of `x`, the centre of `y` and the divisor.
macro_rules! push_covariance {
    () => {
        concat!(
            "fldz\n",
            each!(
                "fld qword ptr [rdi + 8*rcx]",
                "fsub qword ptr [rdx]",
                "fld qword ptr [rsi + 8*rcx]",
                "fsub qword ptr [rdx + 8]",
                "fmulp st(1), st",
                "faddp st(1), st",
            ),
            "\n fdiv qword ptr [rdx + 16]"
        )
    };
}

/// Takes the scalars `a`, `b` and `k`; pushes the remainder `r = a - k b`, then `floor(r / b)`.
macro_rules! push_remainder_and_excess {
    () => {
        "fld qword ptr [rdx + 16]
         fmul qword ptr [rdx + 8]
         fsubr qword ptr [rdx]
         fld st(0)
         fdiv qword ptr [rdx + 8]
         fld st(0)
         frndint
         fucomi st, st(1)
         fstp st(1)
         fld1
         fsubr st, st(1)
         fcmovbe st, st(1)
         fstp st(1)"
    };
}

pub fn sum(x: &[f64]) -> f64 {
    evaluate!(x, x, []; push_sum!())
}

pub fn product(x: &[f64]) -> f64 {
    evaluate!(x, x, []; "fld1", each!("fmul qword ptr [rdi + 8*rcx]"))
}

pub fn plain_mean(x: &[f64]) -> f64 {
    evaluate!(x, x, [x.len() as f64]; push_sum!(), "fdiv qword ptr [rdx]")
}

/// The plain mean plus the mean deviation from it. NaN unless all of `x` is finite.
pub fn corrected_mean(x: &[f64]) -> f64 {
    evaluate!(x, x, [x.len() as f64];
        push_sum!(),
        "fdiv qword ptr [rdx]",
        "fldz",
        each!("fld qword ptr [rdi + 8*rcx]", "fsub st, st(2)", "faddp st(1), st"),
        "fdiv qword ptr [rdx]",
        "faddp st(1), st",
    )
}

pub fn covariance(x: &[f64], x_mean: f64, y: &[f64], y_mean: f64) -> f64 {
    evaluate!(x, y, [x_mean, y_mean, x.len() as f64 - 1.0]; push_covariance!())
}

/// Takes the root before rounding to a double, so it is not the root of the covariance.
pub fn standard_deviation(x: &[f64], mean: f64) -> f64 {
    evaluate!(x, x, [mean, mean, x.len() as f64 - 1.0]; push_covariance!(), "fsqrt")
}

/// Returns the last sum.
pub fn running_sums(x: &[f64], out: &mut [f64]) -> f64 {
    evaluate!(x, &raw mut *out, []; "fldz", each!("fadd qword ptr [rdi + 8*rcx]", "fst qword ptr [rsi + 8*rcx]"))
}

/// Returns the last product.
pub fn running_products(x: &[f64], out: &mut [f64]) -> f64 {
    evaluate!(x, &raw mut *out, []; "fld1", each!("fmul qword ptr [rdi + 8*rcx]", "fst qword ptr [rsi + 8*rcx]"))
}

pub fn divide_integer(dividend: i64, divisor: f64) -> f64 {
    evaluate!(&[], &[], [f64::from_bits(dividend as u64), divisor]; "fild qword ptr [rdx]", "fdiv qword ptr [rdx + 8]")
}

/// The remainder of `a / b`, given an estimate of the whole quotient.
pub fn corrected_remainder(a: f64, b: f64, quotient: f64) -> f64 {
    evaluate!(&[], &[], [a, b, quotient]; push_remainder_and_excess!(), "fmul qword ptr [rdx + 8]", "fsubp st(1), st")
}

/// The whole quotient of `a / b`, given an estimate of it.
pub fn corrected_quotient(a: f64, b: f64, quotient: f64) -> f64 {
    evaluate!(&[], &[], [a, b, quotient]; push_remainder_and_excess!(), "fstp st(1)", "fadd qword ptr [rdx + 16]")
}
