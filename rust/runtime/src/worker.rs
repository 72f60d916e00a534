//! One thread's view of a run, and the services that compiled code calls.

use std::cell::{Cell, RefCell};
use std::mem::offset_of;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::buffer::{Buffer, Request};
use crate::frozen::Cursor;
use crate::host::Host;
use crate::storage::{Shared, Storage};

/// The first argument of every compiled function.
#[repr(C)]
pub struct Worker<'run> {
    /// Points to the address of the word that polls read. Another thread cancels this one's work by
    /// changing that address, so one test notices both an interrupt and a cancellation.
    watch: *const AtomicPtr<i32>,
    words: *mut u64,
    buffers: *mut Buffer,
    /// The iteration in which a chunk took its exit.
    pub(crate) stopped_at: Cell<i64>,
    pub(crate) shared: &'run Shared,
    /// Absent inside a parallel region.
    host: Option<RefCell<&'run mut dyn Host>>,
    frozen: RefCell<Cursor>,
}

/// What a thread needs to join a parallel region.
#[derive(Clone, Copy)]
pub(crate) struct Invitation<'run> {
    words: *mut u64,
    shared: &'run Shared,
}

// SAFETY: inside a parallel region the words are only read.
unsafe impl Sync for Invitation<'_> {}

impl<'run> Invitation<'run> {
    pub fn accept(self, watch: &'run AtomicPtr<i32>) -> Worker<'run> {
        let Invitation { words, shared } = self;
        let buffers = std::ptr::null_mut();
        Worker { watch, words, buffers, stopped_at: Cell::new(0), shared, host: None, frozen: RefCell::default() }
    }
}

impl<'run> Worker<'run> {
    pub const WATCH: usize = offset_of!(Worker, watch);
    pub const WORDS: usize = offset_of!(Worker, words);
    pub const BUFFERS: usize = offset_of!(Worker, buffers);
    pub const STOPPED_AT: usize = offset_of!(Worker, stopped_at);

    /// Gives `run` the worker of the calling thread.
    pub fn enter<T>(storage: &mut Storage, host: &mut dyn Host, run: impl FnOnce(&Worker) -> T) -> T {
        let watch = AtomicPtr::new(host.interrupt_flag().cast_mut());
        let mut worker = Invitation { words: storage.words.as_mut_ptr(), shared: &storage.shared }.accept(&watch);
        worker.buffers = storage.buffers.as_mut_ptr();
        worker.host = Some(RefCell::new(host));
        run(&worker)
    }

    pub(crate) fn invitation(&self) -> Invitation<'run> {
        Invitation { words: self.words, shared: self.shared }
    }

    pub(crate) fn is_in_parallel_region(&self) -> bool {
        self.host.is_none()
    }

    pub(crate) fn watched_flag(&self) -> *mut i32 {
        // SAFETY: `accept` took it from a reference that lasts for `'run`.
        unsafe { &*self.watch }.load(Ordering::Relaxed)
    }

    fn with_host<T>(&self, use_host: impl FnOnce(Option<&mut dyn Host>) -> T) -> T {
        match &self.host {
            Some(host) => use_host(Some(&mut **host.borrow_mut())),
            None => use_host(None),
        }
    }

    /// Makes room for new contents, and gives 1, or 0 when memory runs out.
    pub extern "C" fn allocate(&self, buffer: &mut Buffer, length: usize, request: &Request) -> usize {
        self.with_host(|host| buffer.allocate(length, *request, host)).is_some().into()
    }

    /// As [`Worker::allocate`], but keeps the contents.
    pub extern "C" fn grow(&self, buffer: &mut Buffer, length: usize, request: &Request) -> usize {
        self.with_host(|host| buffer.grow(length, request.element_size, host)).is_some().into()
    }

    pub extern "C" fn release(&self, buffer: &mut Buffer) {
        self.with_host(|host| buffer.replace(Buffer::default(), host));
    }

    pub extern "C" fn hand_over(to: &mut Buffer, from: &mut Buffer) {
        to.take(from);
    }

    /// A copy that lasts until the next reset, or null when memory runs out.
    ///
    /// # Safety
    /// `from` must hold `bytes` bytes.
    pub unsafe extern "C" fn freeze(&self, from: *const u8, bytes: usize) -> *mut u8 {
        let Some(to) = self.frozen.borrow_mut().take(&self.shared.arena, bytes) else { return std::ptr::null_mut() };
        // SAFETY: `take` gave this many bytes, and the caller vouches for `from`.
        unsafe { crate::copy(to, from, bytes) };
        to
    }
}
