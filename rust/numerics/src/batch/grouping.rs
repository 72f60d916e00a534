//! Visits arguments in an order that makes a scalar routine's branches predictable.

use super::driver::{BLOCK, for_each_block};

const GROUPS: usize = 64;

/// Writes `function(x)` for each input, calling it on similar arguments one after another.
///
/// # Safety
/// Both pointers are valid for `count` elements, and are equal or do not overlap.
pub unsafe extern "C" fn by_magnitude(
    function: extern "C" fn(f64) -> f64,
    input: *const f64,
    output: *mut f64,
    count: usize,
) {
    let apply_to_block = |arguments: &[f64], results: &mut [f64]| {
        for &position in &grouped_positions(arguments)[..arguments.len()] {
            results[usize::from(position)] = function(arguments[usize::from(position)]);
        }
    };
    // SAFETY: the same contract.
    unsafe { for_each_block(input, output, count, apply_to_block) }
}

/// A counting sort.
fn grouped_positions(arguments: &[f64]) -> [u8; BLOCK] {
    let mut groups = [0_u8; BLOCK];
    groups.iter_mut().zip(arguments).for_each(|(slot, &x)| *slot = group(x));
    let groups = &groups[..arguments.len()];
    let mut starts = [0_u32; GROUPS];
    groups.iter().for_each(|&group| starts[usize::from(group) % GROUPS] += 1);
    starts.iter_mut().fold(0, |before, size| before + std::mem::replace(size, before));
    let mut positions = [0; BLOCK];
    for (position, &group) in groups.iter().enumerate() {
        let next = &mut starts[usize::from(group) % GROUPS];
        positions[*next as usize % BLOCK] = position as u8;
        *next += 1;
    }
    positions
}

/// Four groups to each power of two from 1/16 to 16, for each sign: that is where such routines switch formula.
fn group(x: f64) -> u8 {
    let quarter_octave = |x: f64| (x.abs().to_bits() >> 50) as i16;
    let magnitude = (quarter_octave(x) - quarter_octave(1.0 / 16.0)).clamp(0, GROUPS as i16 / 2 - 1);
    magnitude as u8 + u8::from(x.is_sign_negative()) * (GROUPS as u8 / 2)
}
