//! The runtime's own heap memory, with huge pages where it is big.

use std::alloc::Layout;
use std::ptr::NonNull;

const HUGE_PAGE: usize = 2 << 20;
const ALIGNMENT: usize = 16;

/// Uninitialised bytes, freed on drop.
#[derive(Debug)]
pub struct Allocation {
    data: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its bytes, and the global allocator frees on any thread.
unsafe impl Send for Allocation {}

impl Allocation {
    pub fn new(bytes: usize) -> Option<Allocation> {
        let layout = Layout::from_size_align(bytes.max(1), ALIGNMENT).ok()?;
        // SAFETY: the size is not zero.
        let data = NonNull::new(unsafe { std::alloc::alloc(layout) })?;
        advise_huge_pages(data.as_ptr(), bytes);
        Some(Allocation { data, layout })
    }

    pub fn data(&self) -> *mut u8 {
        self.data.as_ptr()
    }

    pub fn bytes(&self) -> usize {
        self.layout.size()
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { std::alloc::dealloc(self.data(), self.layout) }
    }
}

/// Faults on small pages would otherwise take most of the time of filling a big result.
pub fn advise_huge_pages(data: *mut u8, bytes: usize) {
    let skipped = data.align_offset(HUGE_PAGE);
    let whole_pages = bytes.saturating_sub(skipped) / HUGE_PAGE;
    if whole_pages > 0 {
        advise(data.wrapping_add(skipped), whole_pages * HUGE_PAGE);
    }
}

#[cfg(target_os = "linux")]
fn advise(start: *mut u8, bytes: usize) {
    // SAFETY: this advice changes no contents, and a refusal is harmless.
    unsafe { libc::madvise(start.cast(), bytes, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn advise(_start: *mut u8, _bytes: usize) {}
