//! Compiling a kernel and running the result.

use std::sync::Arc;

use alchemy_air::typed::{Exit, Kernel, Stmt, verify};
use alchemy_runtime::{Host, Worker, pool};

use crate::frame::Frame;
use crate::optimise::optimise;
use crate::program::Program;

/// A compiled kernel. Dropping it frees its machine code.
pub struct Code {
    /// Boxed because machine code holds addresses inside it.
    program: Box<Program>,
}

/// Whether to spend time on finding our own bugs early.
pub(crate) fn is_verifying() -> bool {
    cfg!(debug_assertions) || pool::is_eager()
}

pub fn compile(mut kernel: Kernel) -> Result<Code, String> {
    if is_verifying() {
        verify(&kernel).map_err(|rule| format!("invalid kernel: {rule}"))?;
    }
    optimise(&mut kernel);
    Ok(Code { program: Program::compile(kernel)? })
}

/// Takes one-off costs, such as detecting the processor, out of the first compilation.
pub fn warm_up() {
    pool::threads();
    // A failure will be reported by the first compilation that matters.
    let _ = compile(Kernel { body: vec![Stmt::Exit(Exit(0))], ..Kernel::default() });
}

impl Code {
    pub fn frame(&self) -> Frame {
        Frame::new(Arc::clone(&self.program.layout))
    }

    /// # Safety
    /// The kernel must keep the rules of typed AIR for the values in the frame: its accesses are in bounds,
    /// and its frozen addresses and routines are valid. So must be the host's interrupt flag.
    pub unsafe fn run(&self, frame: &mut Frame, host: &mut dyn Host) -> Exit {
        assert!(Arc::ptr_eq(&frame.layout, &self.program.layout), "the frame belongs to other code");
        // SAFETY: the frame has this program's layout, and the caller vouches for the kernel.
        let status = Worker::enter(&mut frame.storage, host, |worker| unsafe { self.program.run(worker) });
        Exit(u32::try_from(status).expect("every path through a kernel ends in an exit"))
    }
}
