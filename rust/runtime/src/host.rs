//! The program that runs a kernel, as the runtime sees it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElementKind {
    Int32,
    Real,
}

/// Its methods are called only on the thread that started the run, outside parallel regions.
pub trait Host {
    /// A word that turns non-zero when the user asks to interrupt. Every thread reads it during the run.
    fn interrupt_flag(&self) -> *const i32;

    /// Memory for exactly `length` elements of the visible array with this number, and a token that names
    /// it. `None` means that memory has run out.
    fn allocate(&mut self, element: ElementKind, length: usize, array: u32) -> Option<(*mut u8, usize)>;

    /// The runtime is done with this memory. A reset releases nothing: the host then cleans up by itself.
    fn release(&mut self, token: usize);
}
