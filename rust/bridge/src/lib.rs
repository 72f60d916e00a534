//! The side of alchemy that talks to R: [`hook`] finds the sites, [`engine`] runs them, and both use [`r`].

mod code;
pub mod engine;
pub mod hook;
pub mod r;
mod routines;
mod values;
