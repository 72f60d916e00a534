//! What R's own functions mean, as typed AIR. Each has one entry in [`table`], which gives its formal
//! arguments, the classes that it accepts and the code that it emits, for scalars and vectors alike.
//!
//! The emitted code is free of effects and gives R's exact result, or else takes an exit.

pub mod arguments;
pub mod assign;
pub mod caller;
mod element_wise;
mod emitter;
pub mod functions;
mod gaps;
mod routines;
mod scalar;
pub mod select;
pub mod series;
mod storage;
mod subscript;
pub mod table;
mod vector;

pub use emitter::{Emitter, Outcome, Stop, unsupported};
pub use scalar::Scalar;
