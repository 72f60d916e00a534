//! The visible state of a kernel, as its caller sees it.

use alchemy_air::typed::{Array, Kernel, Var};
use alchemy_runtime::Storage;

/// Numbers the visible variables and arrays densely, so that a reset touches nothing else.
#[derive(Debug)]
pub struct Layout {
    words: Vec<Option<usize>>,
    buffers: Vec<Option<usize>>,
}

fn numbered(visible: impl Iterator<Item = bool>) -> Vec<Option<usize>> {
    let mut numbers = 0..;
    visible.map(|visible| if visible { numbers.next() } else { None }).collect()
}

impl Layout {
    pub fn of(kernel: &Kernel) -> Layout {
        Layout {
            words: numbered(kernel.vars.iter().map(|var| var.visible)),
            buffers: numbered(kernel.arrays.iter().map(|array| array.visible)),
        }
    }

    pub fn word(&self, var: Var) -> Option<usize> {
        self.words[var.index()]
    }

    pub fn buffer(&self, array: Array) -> Option<usize> {
        self.buffers[array.index()]
    }
}

/// Its methods panic for a variable or array that is not visible.
pub struct Frame {
    pub(crate) layout: std::sync::Arc<Layout>,
    pub(crate) storage: Storage,
}

impl Frame {
    pub(crate) fn new(layout: std::sync::Arc<Layout>) -> Frame {
        let storage = Storage::new(layout.words.iter().flatten().count(), layout.buffers.iter().flatten().count());
        Frame { layout, storage }
    }

    /// Zeroes the variables, forgets lent and host memory, and frees frozen memory and big buffers.
    pub fn reset(&mut self) {
        self.storage.reset();
    }

    /// Makes memory run out for `Freeze` once it has taken this much since the last reset.
    pub fn limit_frozen(&mut self, bytes: usize) {
        self.storage.limit_frozen(bytes);
    }

    /// A `Bool` is 0 or 1.
    pub fn set(&mut self, var: Var, bits: u64) {
        let word = self.word(var);
        self.storage.words[word] = bits;
    }

    pub fn get(&self, var: Var) -> u64 {
        self.storage.words[self.word(var)]
    }

    /// Stores go to this memory in place. It is never freed, resized or used for other contents.
    ///
    /// # Safety
    /// `data` must hold `length` elements of the array's type, in every run until the next reset.
    pub unsafe fn lend(&mut self, array: Array, data: *mut u8, length: usize, token: usize) {
        // SAFETY: the caller vouches for the memory.
        unsafe { self.storage.lend(self.buffer(array), data, length, token) }
    }

    /// The first element, and the token of memory that was lent or came from the host.
    pub fn contents(&self, array: Array) -> (*const u8, Option<usize>) {
        self.storage.contents(self.buffer(array))
    }

    /// The most threads that any skeleton has used since the last reset, and at least one.
    pub fn workers(&self) -> usize {
        self.storage.workers()
    }

    fn word(&self, var: Var) -> usize {
        self.layout.word(var).expect("the variable is visible")
    }

    fn buffer(&self, array: Array) -> usize {
        self.layout.buffer(array).expect("the array is visible")
    }
}
