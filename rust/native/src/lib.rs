//! The native backend: optimises a kernel of typed AIR, compiles it with Cranelift, and runs it.
//! It knows neither R's C API nor R's syntax.

mod code;
mod frame;
mod lanes;
mod liveness;
mod lower;
mod machine;
mod optimise;
mod program;
mod survey;

pub use code::{Code, compile, warm_up};
pub use frame::Frame;
pub use optimise::optimise;
