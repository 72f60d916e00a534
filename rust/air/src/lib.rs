//! AIR, the representation that every stage reads and writes. It knows nothing of R's C API.
//!
//! A [`Program`] starts as a [`tree`], which holds any R code without loss. Specialisation adds a
//! [`typed`] kernel: the same computation as loops over machine values, for the types at hand.

pub mod tree;
pub mod typed;
