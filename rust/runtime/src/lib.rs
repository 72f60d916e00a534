//! What compiled code needs while it runs: memory, threads and the scheduling of skeletons.
//! It knows neither AIR nor R's C API.

mod buffer;
mod copy;
mod cores;
mod frozen;
mod host;
mod mailbox;
mod pages;
pub mod pool;
mod schedule;
mod storage;
mod worker;

pub use buffer::{Buffer, Request};
pub use copy::copy;
pub use host::{ElementKind, Host};
pub use schedule::{Chunk, FINISHED, Schedule};
pub use storage::Storage;
pub use worker::Worker;
