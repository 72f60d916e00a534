//! Turns Cranelift functions into executable memory for this processor.

use std::cell::RefCell;
use std::sync::LazyLock;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use memmap2::{Mmap, MmapMut};

use crate::code::is_verifying;

const SETTINGS: [(&str, &str); 6] = [
    // Our passes have done what Cranelift's would, and its own would rebuild constants inside loops.
    ("opt_level", "none"),
    ("enable_verifier", "false"),
    ("unwind_info", "false"),
    ("enable_probestack", "true"),
    ("probestack_strategy", "inline"),
    ("enable_multi_ret_implicit_sret", "true"),
];

static ISA: LazyLock<Result<OwnedTargetIsa, String>> = LazyLock::new(|| {
    let mut flags = settings::builder();
    for (name, value) in SETTINGS {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    let isa = cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())?;
    if isa.pointer_bits() == 64 { Ok(isa) } else { Err("native code needs a 64-bit processor".to_owned()) }
});

thread_local! {
    /// Kept for their allocations. Taken out while in use, so that a panic leaves no half-built state.
    static CONTEXTS: RefCell<Option<(Context, FunctionBuilderContext)>> = const { RefCell::new(None) };
}

/// The machine code of one function.
pub struct Executable(Mmap);

impl Executable {
    pub fn build(fill: impl FnOnce(&mut FunctionBuilder, &dyn TargetIsa)) -> Result<Executable, String> {
        let isa = &**ISA.as_ref()?;
        let (mut context, mut builder_context) =
            CONTEXTS.take().unwrap_or_else(|| (Context::new(), Default::default()));
        let mut builder = FunctionBuilder::new(&mut context.func, &mut builder_context);
        fill(&mut builder, isa);
        builder.seal_all_blocks();
        builder.finalize(isa.frontend_config());
        if is_verifying() {
            context.verify(isa).map_err(|errors| errors.to_string())?;
        }
        let compiled = context.compile(isa, &mut ControlPlane::default()).map_err(|error| error.inner.to_string())?;
        if !compiled.buffer.relocs().is_empty() {
            return Err("this processor lacks an instruction that the code needs".to_owned());
        }
        let executable =
            Executable::map(compiled.code_buffer()).map_err(|error| format!("no executable memory: {error}"));
        context.clear();
        CONTEXTS.set(Some((context, builder_context)));
        executable
    }

    fn map(bytes: &[u8]) -> std::io::Result<Executable> {
        let mut memory = MmapMut::map_anon(bytes.len())?;
        memory.copy_from_slice(bytes);
        let memory = memory.make_exec()?;
        synchronise_instruction_cache(&memory);
        Ok(Executable(memory))
    }

    pub fn address(&self) -> *const u8 {
        self.0.as_ptr()
    }
}

#[cfg(target_arch = "x86_64")]
fn synchronise_instruction_cache(_code: &[u8]) {}

#[cfg(not(target_arch = "x86_64"))]
fn synchronise_instruction_cache(code: &[u8]) {
    unsafe extern "C" {
        fn __clear_cache(start: *const u8, end: *const u8);
    }
    // SAFETY: the range is mapped.
    unsafe { __clear_cache(code.as_ptr_range().start, code.as_ptr_range().end) }
}
