//! Memory that is written once and lasts until the next reset.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::pages::Allocation;

const FIRST_BLOCK_BYTES: usize = 256;
const LARGEST_BLOCK_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Arena {
    blocks: Mutex<Vec<Allocation>>,
    bytes: AtomicUsize,
    /// Requests fail once this many bytes have been given out.
    pub limit: Option<usize>,
}

impl Arena {
    pub fn clear(&mut self) {
        self.blocks.get_mut().unwrap_or_else(PoisonError::into_inner).clear();
        *self.bytes.get_mut() = 0;
    }

    fn add_block(&self, bytes: usize) -> Option<*mut u8> {
        let before = self.bytes.fetch_add(bytes, Ordering::Relaxed);
        let block = self.limit.is_none_or(|limit| before < limit).then(|| Allocation::new(bytes))??;
        let data = block.data();
        self.blocks.lock().unwrap_or_else(PoisonError::into_inner).push(block);
        Some(data)
    }
}

/// One thread's place in the arena, so that most requests take no lock.
#[derive(Default)]
pub struct Cursor {
    next: *mut u8,
    left: usize,
    block_bytes: usize,
}

impl Cursor {
    pub fn take(&mut self, arena: &Arena, bytes: usize) -> Option<*mut u8> {
        let bytes = bytes.max(1).checked_next_multiple_of(size_of::<u64>())?;
        if bytes > self.left {
            self.block_bytes = (2 * self.block_bytes).clamp(FIRST_BLOCK_BYTES, LARGEST_BLOCK_BYTES);
            if bytes > self.block_bytes / 4 {
                return arena.add_block(bytes);
            }
            self.next = arena.add_block(self.block_bytes)?;
            self.left = self.block_bytes;
        }
        let taken = self.next;
        self.next = taken.wrapping_add(bytes);
        self.left -= bytes;
        Some(taken)
    }
}
