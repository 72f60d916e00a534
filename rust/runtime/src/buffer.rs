//! The memory behind one array.

use std::mem::offset_of;

use crate::host::{ElementKind, Host};
use crate::pages::{Allocation, advise_huge_pages};

/// From this size a visible array is allocated by the host, and a reset frees the runtime's own memory.
const BIG_BYTES: usize = 32 << 10;
const SMALLEST_HEAP_BYTES: usize = 64;

/// What an allocation site knows at compile time.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub element_size: usize,
    /// The kind and number of a visible array that the host can hold.
    pub hosted: Option<(ElementKind, u32)>,
}

/// Compiled code makes an empty buffer by zeroing the tag, so `Scratch` must stay first.
#[derive(Debug)]
#[repr(usize)]
enum Owner {
    /// No memory, or an area in the stack frame of compiled code.
    Scratch,
    Runtime(Allocation),
    Host(usize),
    Lender(usize),
}

/// Compiled code reads the first fields itself, and calls the runtime only for a length that is not below
/// the limit.
#[derive(Debug)]
#[repr(C)]
pub struct Buffer {
    data: *mut u8,
    /// One more than the elements that there is room for.
    keep_limit: usize,
    /// As `keep_limit` if the memory may take other contents, else zero.
    reuse_limit: usize,
    owner: Owner,
}

impl Default for Buffer {
    fn default() -> Buffer {
        Buffer::new(std::ptr::dangling_mut::<u64>().cast(), 0, Owner::Scratch)
    }
}

impl Buffer {
    pub const DATA: usize = offset_of!(Buffer, data);
    pub const KEEP_LIMIT: usize = offset_of!(Buffer, keep_limit);
    pub const REUSE_LIMIT: usize = offset_of!(Buffer, reuse_limit);
    /// A word that is zero if the buffer has nothing to release.
    pub const OWNER: usize = offset_of!(Buffer, owner);

    fn new(data: *mut u8, capacity: usize, owner: Owner) -> Buffer {
        let reusable = matches!(owner, Owner::Scratch | Owner::Runtime(_));
        Buffer { data, keep_limit: capacity + 1, reuse_limit: if reusable { capacity + 1 } else { 0 }, owner }
    }

    pub(crate) fn lent(data: *mut u8, length: usize, token: usize) -> Buffer {
        Buffer::new(data, length, Owner::Lender(token))
    }

    fn on_heap(length: usize, element_size: usize) -> Option<Buffer> {
        let allocation = Allocation::new(length.checked_mul(element_size)?.max(SMALLEST_HEAP_BYTES))?;
        Some(Buffer::new(allocation.data(), allocation.bytes() / element_size, Owner::Runtime(allocation)))
    }

    pub(crate) fn data(&self) -> *mut u8 {
        self.data
    }

    fn capacity(&self) -> usize {
        self.keep_limit - 1
    }

    pub(crate) fn token(&self) -> Option<usize> {
        if let Owner::Host(token) | Owner::Lender(token) = self.owner { Some(token) } else { None }
    }

    /// Keeps only small memory of the runtime's own, for the next run.
    pub(crate) fn reset(&mut self) {
        if !matches!(&self.owner, Owner::Runtime(allocation) if allocation.bytes() < BIG_BYTES) {
            *self = Buffer::default();
        }
    }

    pub(crate) fn replace(&mut self, new: Buffer, host: Option<&mut dyn Host>) {
        if let (Owner::Host(token), Some(host)) = (std::mem::replace(self, new).owner, host) {
            host.release(token);
        }
    }

    /// Makes room for new contents. The buffer is unchanged when memory runs out.
    pub(crate) fn allocate(&mut self, length: usize, request: Request, mut host: Option<&mut dyn Host>) -> Option<()> {
        if length < self.reuse_limit || matches!(self.owner, Owner::Host(_)) && length == self.capacity() {
            return Some(());
        }
        let bytes = length.checked_mul(request.element_size).filter(|&bytes| isize::try_from(bytes).is_ok())?;
        let new = match (request.hosted, &mut host) {
            (Some((element, array)), Some(host)) if bytes >= BIG_BYTES => {
                let (data, token) = host.allocate(element, length, array)?;
                advise_huge_pages(data, bytes);
                Buffer::new(data, length, Owner::Host(token))
            }
            _ => Buffer::on_heap(length, request.element_size)?,
        };
        self.replace(new, host);
        Some(())
    }

    /// Makes room and keeps the contents. The buffer is unchanged when memory runs out.
    pub(crate) fn grow(&mut self, length: usize, element_size: usize, host: Option<&mut dyn Host>) -> Option<()> {
        if length >= self.keep_limit {
            let doubled = Buffer::on_heap(length.max(2 * self.capacity()), element_size);
            let new = doubled.or_else(|| Buffer::on_heap(length, element_size))?;
            // SAFETY: the old memory holds `capacity` elements, and the new memory is separate and larger.
            unsafe { new.data.copy_from_nonoverlapping(self.data, self.capacity() * element_size) };
            self.replace(new, host);
        }
        Some(())
    }

    /// Takes the contents of `from`, and leaves it this buffer's memory to reuse, unless that was lent.
    pub(crate) fn take(&mut self, from: &mut Buffer) {
        std::mem::swap(self, from);
        if matches!(from.owner, Owner::Lender(_)) {
            *from = Buffer::default();
        }
    }
}
