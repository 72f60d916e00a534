//! The state of a kernel that outlives one run.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::buffer::Buffer;
use crate::frozen::Arena;

/// The part that all threads of a run use.
#[derive(Default)]
pub(crate) struct Shared {
    pub arena: Arena,
    pub most_workers: AtomicUsize,
}

/// Numbered words and buffers, and frozen memory.
pub struct Storage {
    pub words: Box<[u64]>,
    pub(crate) buffers: Box<[Buffer]>,
    pub(crate) shared: Shared,
}

impl Storage {
    pub fn new(words: usize, buffers: usize) -> Storage {
        let buffers = std::iter::repeat_with(Buffer::default).take(buffers).collect();
        Storage { words: vec![0; words].into(), buffers, shared: Shared::default() }
    }

    pub fn limit_frozen(&mut self, bytes: usize) {
        self.shared.arena.limit = Some(bytes);
    }

    pub fn reset(&mut self) {
        self.words.fill(0);
        self.buffers.iter_mut().for_each(Buffer::reset);
        self.shared.arena.clear();
        *self.shared.most_workers.get_mut() = 0;
    }

    /// # Safety
    /// `data` must hold `length` elements for as long as runs use the buffer.
    pub unsafe fn lend(&mut self, buffer: usize, data: *mut u8, length: usize, token: usize) {
        self.buffers[buffer] = Buffer::lent(data, length, token);
    }

    /// The first element, and the token of memory that was lent or came from the host.
    pub fn contents(&self, buffer: usize) -> (*const u8, Option<usize>) {
        let buffer = &self.buffers[buffer];
        (buffer.data(), buffer.token())
    }

    /// The most threads that any skeleton has used since the last reset.
    pub fn workers(&self) -> usize {
        self.shared.most_workers.load(Ordering::Relaxed).max(1)
    }
}
