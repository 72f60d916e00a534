//! Keeping objects from the garbage collector.

use std::ops::Deref;

use super::{Sexp, ffi};

thread_local! {
    /// The head of a doubly linked list that ends in a spare cell. In each cell the CAR is the previous cell, the
    /// CDR the next, and the TAG the object kept.
    static ROOTS: Sexp = {
        let head = Sexp::cons(Sexp::null(), Sexp::cons(Sexp::null(), Sexp::null()));
        // SAFETY: R protects the argument while it allocates.
        unsafe { ffi::R_PreserveObject(head.0) };
        head
    };
}

/// Keeps an object alive, and counts as one reference to it until dropped. Both take constant time, in any order.
#[derive(Debug)]
pub struct Protected {
    value: Sexp,
    cell: Sexp,
}

impl Protected {
    pub fn new(value: Sexp) -> Protected {
        Sexp::keeping(&[value], || {
            let head = ROOTS.with(|head| head.0);
            // SAFETY: `head` and the cell after it are cells of the list. That one is read after the allocation.
            unsafe {
                let cell = ffi::Rf_cons(head, ffi::R_NilValue);
                let next = ffi::CDR(head);
                ffi::SET_TAG(cell, value.0);
                ffi::SETCDR(cell, next);
                ffi::SETCDR(head, cell);
                ffi::SETCAR(next, cell);
                Protected { value, cell: Sexp(cell) }
            }
        })
    }

    #[inline]
    pub fn get(&self) -> Sexp {
        self.value
    }
}

impl Deref for Protected {
    type Target = Sexp;

    #[inline]
    fn deref(&self) -> &Sexp {
        &self.value
    }
}

impl Clone for Protected {
    fn clone(&self) -> Protected {
        Protected::new(self.value)
    }
}

impl Drop for Protected {
    fn drop(&mut self) {
        let cell = self.cell.0;
        // SAFETY: the cell is in the list, between its head and its spare cell.
        unsafe {
            let (previous, next) = (ffi::CAR(cell), ffi::CDR(cell));
            ffi::SETCDR(previous, next);
            ffi::SETCAR(next, previous);
            // The collector does not give references back.
            ffi::SET_TAG(cell, ffi::R_NilValue);
        }
    }
}

impl Sexp {
    /// Runs `work` with `values` on R's protection stack, which R itself resets after a jump.
    #[inline]
    pub fn keeping<T>(values: &[Sexp], work: impl FnOnce() -> T) -> T {
        for value in values {
            // SAFETY: the value is alive.
            unsafe { ffi::Rf_protect(value.0) };
        }
        let result = work();
        // SAFETY: `work` leaves the stack as it found it.
        unsafe { ffi::Rf_unprotect(values.len() as i32) };
        result
    }
}
