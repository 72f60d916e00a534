//! AIR, the representation that every stage reads and writes. It knows nothing of R's C API.
//!
//! A [`program::Program`] starts as a [`tree`], which holds any R code without loss. Specialisation asks
//! the [`services`] what is there and adds a [`typed`] kernel: the same computation as loops over machine
//! values. [`value`] says how R's values are spread over those, and [`shape`] gives their types.

pub mod program;
pub mod services;
pub mod shape;
pub mod tree;
mod tree_text;
pub mod typed;
pub mod value;
