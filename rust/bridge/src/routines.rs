//! The routines that R calls.

use crate::r::ffi;

#[unsafe(no_mangle)]
extern "C" fn alchemy_register_routines(_dll: *mut ffi::DllInfo) {
    // SAFETY: R is loading the package on its own thread.
    unsafe { ffi::alchemy_check_context_layout() };
}
