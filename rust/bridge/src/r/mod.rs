//! R's C API, in the small part that alchemy needs.
//!
//! Two rules are the caller's to keep, because types cannot:
//!
//! - A [`Sexp`] is valid only while R can reach its object. Hold a new object in a [`Protected`] before anything
//!   else allocates. Constructors protect their own arguments.
//! - Whatever may signal a condition runs inside [`unwind_protect`]. The functions here that return a `Result` do
//!   so already. The others fail only when R cannot find a few bytes more.

mod binding;
mod elements;
mod entry;
pub mod ffi;
mod frames;
mod language;
mod packages;
mod protect;
mod sexp;
mod unwind;
mod vector;

pub use binding::{Binding, dots, find_function, is_locked, lookup, peek};
pub use entry::{Exit, entry, entry_then};
pub use frames::{
    caller, colon, define, force_and_call, has_exit_code, headroom, interrupt_flag, running_call, running_function,
    stack_left,
};
pub(crate) use language::symbol;
pub use language::{Item, Items};
pub use packages::{
    base_value_if_cached, cache_base_value, has_foreign_method, has_registered_method, load_lazily, loaded_value,
    namespace_name, namespace_value,
};
pub use protect::Protected;
pub use sexp::{Kind, Sexp};
pub use unwind::{Unwind, assign, check_interrupt, eval, eval_visibly, print_error, unwind_protect};
