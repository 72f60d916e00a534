//! Copies memory. A long copy is shared among the threads, since one core cannot use all of the bandwidth.

use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::pool;

const WORTH_SHARING_BYTES: usize = 512 << 10;
/// Each thread takes about this many pieces, so that one that comes late delays nobody.
const PIECES_FOR_EACH_THREAD: usize = 2;

/// # Safety
/// Both places must hold `bytes` bytes.
pub unsafe extern "C" fn copy(to: *mut u8, from: *const u8, bytes: usize) {
    if bytes >= WORTH_SHARING_BYTES && to.addr().abs_diff(from.addr()) >= bytes {
        let piece = bytes.div_ceil(PIECES_FOR_EACH_THREAD * pool::threads());
        let (to, from) = (AtomicPtr::new(to), AtomicPtr::new(from.cast_mut()));
        pool::share_tasks(bytes.div_ceil(piece), |number| {
            let start = number * piece;
            // SAFETY: the piece lies within both places, which are apart, and no other task has it.
            unsafe {
                let (to, from) = (to.load(Relaxed).add(start), from.load(Relaxed).add(start));
                to.copy_from_nonoverlapping(from, piece.min(bytes - start));
            }
        });
    } else if bytes > 0 {
        // SAFETY: the caller vouches for both places.
        unsafe { to.copy_from(from, bytes) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_of_a_shared_copy_arrives() {
        let from: Vec<u8> = (0..3 * WORTH_SHARING_BYTES + 5).map(|at| (at % 251) as u8).collect();
        let mut to = vec![0; from.len()];
        // SAFETY: both vectors have this length.
        unsafe { copy(to.as_mut_ptr(), from.as_ptr(), from.len()) };
        assert!(to == from);
    }
}
