//! Applies an estimate to many arguments, and asks libm about those it cannot settle.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::double_double::tabulate;
use super::elementary::{Elementary, add_smaller};
use crate::lanes::{Job, Lanes, Mask};

/// Positions in a block fit a byte.
pub const BLOCK: usize = 256;

/// How much wider than the two error bounds the doubtful zone around each rounding boundary is, in ULPs.
const SPARE_MARGIN: f64 = 0.005;

/// For each mask, the positions of its set bits, one per byte.
static POSITIONS: [u64; 256] = tabulate!(256, |mask| {
    let (mut positions, mut lane) = (0, 8);
    while lane > 0 {
        lane -= 1;
        if mask >> lane & 1 == 1 {
            positions = positions << 8 | lane;
        }
    }
    positions
});

/// Calls `visit` with a copy of each block of the input, and the matching block of the output.
///
/// # Safety
/// Both pointers are valid for `count` elements, and are equal or do not overlap.
#[inline(always)]
pub unsafe fn for_each_block(
    input: *const f64,
    output: *mut f64,
    count: usize,
    mut visit: impl FnMut(&[f64], &mut [f64]),
) {
    let mut copy = MaybeUninit::<[f64; BLOCK]>::uninit();
    for start in (0..count).step_by(BLOCK) {
        let length = BLOCK.min(count - start);
        // SAFETY: the block lies inside both vectors and fits the copy, which replaces an input that is the output.
        let (arguments, results) = unsafe {
            let mut arguments = input.add(start);
            if std::ptr::eq(input, output) {
                arguments.copy_to_nonoverlapping(copy.as_mut_ptr().cast(), length);
                arguments = copy.as_ptr().cast();
            }
            (std::slice::from_raw_parts(arguments, length), std::slice::from_raw_parts_mut(output.add(start), length))
        };
        visit(arguments, results);
    }
}

/// Applies `F` to at most `BLOCK` arguments, and gives the number left to libm.
pub struct Apply<'a, F> {
    pub arguments: &'a [f64],
    pub results: &'a mut [f64],
    pub function: PhantomData<F>,
}

impl<F: Elementary> Job for Apply<'_, F> {
    type Output = usize;

    #[inline(always)]
    fn run<L: Lanes>(self) -> usize {
        // Listing the doubtful positions takes no branch, whereas calling libm at once would mispredict each time.
        let mut doubtful = [0_u8; BLOCK + 8];
        let mut count = 0;
        let mut settle = {
            #[inline(always)]
            |start: usize, arguments: &[f64], results: &mut [f64]| {
                let (values, settled) = round_if_certain::<F, L>(L::load(arguments, 0.0));
                values.store(results);
                let open = usize::from(!settled) & ((1 << arguments.len()) - 1);
                let positions = POSITIONS[open] + start as u64 * 0x0101_0101_0101_0101;
                doubtful[count % BLOCK..][..8].copy_from_slice(&positions.to_le_bytes());
                count += open.count_ones() as usize;
            }
        };
        let whole = self.arguments.len() / L::WIDTH * L::WIDTH;
        let vectors = self.arguments.chunks_exact(L::WIDTH).zip(self.results.chunks_exact_mut(L::WIDTH));
        for (index, (arguments, results)) in vectors.enumerate() {
            settle(index * L::WIDTH, arguments, results);
        }
        if whole < self.arguments.len() {
            settle(whole, &self.arguments[whole..], &mut self.results[whole..]);
        }
        for &position in &doubtful[..count] {
            self.results[usize::from(position)] = F::LIBM(self.arguments[usize::from(position)]);
        }
        count
    }
}

/// The rounded estimates, and the lanes where libm must round the same way.
///
/// A lane is certain if its rounding error, stretched so that `1/2 - margin` ULPs become a half, still rounds away.
#[inline(always)]
fn round_if_certain<F: Elementary, L: Lanes>(x: L) -> (L, Mask) {
    let margin = F::LIBM_ERROR + F::OWN_ERROR + SPARE_MARGIN;
    let estimate = F::estimate(x);
    let (rounded, error) = add_smaller(estimate.high, estimate.low);
    (rounded, estimate.valid & error.mul_add(L::splat(0.5 / (0.5 - margin)), rounded).equals(rounded))
}

#[cfg(test)]
mod tests {
    use super::super::elementary::{Asin, Cos, Exp, Log, Sin};
    use super::super::qualification::is_from_known_glibc;
    use super::*;
    use crate::lanes::InstructionSet;
    use crate::random::Random;

    /// Gives the number of arguments left to libm.
    fn assert_matches_libm<F: Elementary>(instructions: InstructionSet, arguments: &[f64]) -> usize {
        let mut results = vec![0.0; arguments.len()];
        let left = instructions.run(Apply::<F> { arguments, results: &mut results, function: PhantomData });
        for (&x, result) in arguments.iter().zip(results) {
            assert_eq!(result.to_bits(), F::LIBM(x).to_bits(), "at {x:e} with {instructions:?}");
        }
        left
    }

    fn fuzz<F: Elementary>() {
        let (lowest, highest) = F::TYPICAL_ARGUMENTS;
        let edges = [0.0, 1.0, 5e-324, f64::MIN_POSITIVE, 512.0, 709.9, 745.2, 1e7, f64::MAX, f64::INFINITY, crate::NA];
        for instructions in InstructionSet::available().filter(|_| is_from_known_glibc(F::LIBM)) {
            assert_matches_libm::<F>(instructions, &[edges, edges.map(|x| -x)].concat());
            let mut random = Random::new();
            let (mut typical, mut left) = (0, 0);
            for length in 0..=BLOCK {
                let mut check = |argument: &dyn Fn(&mut Random) -> f64| {
                    let arguments: Vec<f64> = (0..length).map(|_| argument(&mut random)).collect();
                    assert_matches_libm::<F>(instructions, &arguments)
                };
                typical += length;
                left += check(&|random| random.between(lowest, highest));
                check(&|random| f64::from_bits(random.bits()));
                check(&|random| random.between(-1.0, 1.0) * random.between(-40.0, 20.0).exp());
                check(&|random| 1.0 + random.between(-1.0, 1.0) * random.between(-36.0, 0.0).exp());
                check(&|random| {
                    (random.bits() % 999) as f64 * std::f64::consts::FRAC_PI_2 + random.between(-40.0, 0.0).exp()
                });
            }
            assert!(left < typical / 6, "{left} of {typical} typical arguments went to libm");
        }
    }

    #[test]
    fn exp_has_the_bits_of_libm() {
        fuzz::<Exp>();
    }

    #[test]
    fn log_has_the_bits_of_libm() {
        fuzz::<Log>();
    }

    #[test]
    fn sin_has_the_bits_of_libm() {
        fuzz::<Sin>();
    }

    #[test]
    fn cos_has_the_bits_of_libm() {
        fuzz::<Cos>();
    }

    #[test]
    fn asin_has_the_bits_of_libm() {
        fuzz::<Asin>();
    }
}
