//! All the machine code of one kernel, and the tables that it refers to.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, OnceLock};

use alchemy_air::typed::{Array, Effects, Element, For, Kernel, Stmt, Temp, Var};
use alchemy_runtime::{Chunk, ElementKind, Request, Schedule, Worker, pool};

use crate::frame::Layout;
use crate::lanes::Plan;
use crate::lower::{self, LANES_PER_VECTOR, Unit};
use crate::machine::Executable;
use crate::survey::{Survey, constant_trip_count, free_temps};

/// The status with which a site asks its caller to run the inline loop after all.
pub const DECLINED: i64 = -2;

/// Below this trip count, a brief skeleton gains less from lanes and threads than it costs to reach them.
const SHORT_TRIP: i64 = 32;

pub struct Program {
    pub kernel: Kernel,
    pub layout: Arc<Layout>,
    /// One for each array.
    pub requests: Box<[Request]>,
    /// The address of each function, through which functions call each other.
    pub function_table: Box<[AtomicPtr<u8>]>,
    pub sites: Box<[Site]>,
    /// The kernel's body, then its functions.
    executables: OnceLock<Result<Vec<Executable>, String>>,
}

/// A skeleton whose body is a function of its own.
pub struct Site {
    pub each: For,
    pub captures: Vec<Capture>,
    /// A trip count below which the caller runs its own copy of the loop. The function is then compiled
    /// only when first needed.
    pub inline_below: Option<i64>,
    schedule: Schedule,
    chunk: OnceLock<Result<Executable, String>>,
}

/// A word that a site's function receives from its caller.
#[derive(Clone, Copy)]
pub enum Capture {
    Temp(Temp),
    Var(Var),
    /// The address of the first element.
    Array(Array),
}

impl Program {
    pub fn compile(kernel: Kernel) -> Result<Box<Program>, String> {
        let mut sites = Vec::new();
        find_sites(&kernel, &kernel.body, false, &mut sites);
        kernel.functions.iter().for_each(|function| find_sites(&kernel, &function.body, true, &mut sites));
        let program = Box::new(Program {
            layout: Arc::new(Layout::of(&kernel)),
            requests: (0..kernel.arrays.len() as u32).map(|array| request(&kernel, Array(array))).collect(),
            function_table: kernel.functions.iter().map(|_| AtomicPtr::default()).collect(),
            sites: sites.into(),
            executables: OnceLock::new(),
            kernel,
        });
        let needed: Vec<_> = program.sites.iter().filter(|site| site.inline_below.is_none()).collect();
        // The threads that the skeletons will need can generate their code meanwhile.
        pool::share_tasks(1 + needed.len(), |task| {
            // Failures are kept, and reported below.
            let _ = if task == 0 { program.executables().err() } else { needed[task - 1].chunk(&program).err() };
        });
        for (entry, executable) in program.function_table.iter().zip(&program.executables()?[1..]) {
            entry.store(executable.address().cast_mut(), Ordering::Relaxed);
        }
        needed.into_iter().try_for_each(|site| site.chunk(&program).map(drop))?;
        Ok(program)
    }

    fn executables(&self) -> Result<&[Executable], &str> {
        let units = [Unit::Kernel].into_iter().chain(self.kernel.functions.iter().map(Unit::Function));
        let compiled = self.executables.get_or_init(|| units.map(|unit| self.generate(unit)).collect());
        compiled.as_deref().map_err(String::as_str)
    }

    /// It may run on any thread, or beneath machine code, so it must not unwind.
    fn generate(&self, unit: Unit) -> Result<Executable, String> {
        let outcome = catch_unwind(AssertUnwindSafe(|| lower::compile(self, unit)));
        outcome.unwrap_or_else(|_| Err("the code generator panicked".to_owned()))
    }

    /// `None` for a skeleton that always runs inline.
    pub fn site(&self, each: &For) -> Option<&Site> {
        self.sites.iter().find(|site| site.each.index == each.index)
    }

    /// # Safety
    /// The worker's storage must have this program's layout, and the kernel must be sound for its contents.
    pub unsafe fn run(&self, worker: &Worker) -> i64 {
        let body = self.executables().expect("the program is compiled")[0].address();
        // SAFETY: `Unit::Kernel` has this signature, and the caller vouches for the rest.
        unsafe { std::mem::transmute::<*const u8, unsafe extern "C" fn(&Worker) -> i64>(body)(worker) }
    }
}

fn request(kernel: &Kernel, array: Array) -> Request {
    let declaration = kernel.arrays[array.index()];
    let kind = match declaration.element {
        Element::Int32 => Some(ElementKind::Int32),
        Element::Real => Some(ElementKind::Real),
        Element::Int64 => None,
    };
    let hosted = kind.filter(|_| declaration.visible).map(|kind| (kind, array.0));
    Request { element_size: declaration.element.size(), hosted }
}

fn find_sites(kernel: &Kernel, block: &[Stmt], is_repeated: bool, sites: &mut Vec<Site>) {
    for stmt in block {
        if let Stmt::Skeleton(skeleton) = stmt {
            sites.extend(Site::new(kernel, &skeleton.each, is_repeated));
        }
        let is_repeated = is_repeated || crate::survey::is_loop(stmt);
        stmt.blocks().for_each(|inner| find_sites(kernel, inner, is_repeated, sites));
    }
}

impl Site {
    fn new(kernel: &Kernel, each: &For, is_repeated: bool) -> Option<Site> {
        let is_brief = Survey::of(&each.body).is_brief();
        let may_inline = is_brief && !pool::is_eager();
        let trip_count = constant_trip_count(each);
        if may_inline && trip_count.is_some_and(|count| count < SHORT_TRIP) {
            return None;
        }
        let plan = Plan::new(kernel, each, true, LANES_PER_VECTOR);
        Some(Site {
            each: each.clone(),
            captures: captures(each),
            inline_below: (may_inline && is_repeated && trip_count.is_none()).then_some(SHORT_TRIP),
            schedule: Schedule::new(plan.map_or(1, |plan| plan.vectors() * LANES_PER_VECTOR), !is_brief),
            chunk: OnceLock::new(),
        })
    }

    fn chunk(&self, program: &Program) -> Result<Chunk, &str> {
        let compiled = self.chunk.get_or_init(|| program.generate(Unit::Chunk(self)));
        let address = compiled.as_ref().map_err(String::as_str)?.address();
        // SAFETY: `Unit::Chunk` has this signature.
        Ok(unsafe { std::mem::transmute::<*const u8, Chunk>(address) })
    }

    /// Gives a chunk's status, or [`DECLINED`].
    ///
    /// # Safety
    /// `captures` must hold the values of [`Site::captures`] at the skeleton.
    pub unsafe extern "C" fn run(
        &self,
        program: &Program,
        worker: &Worker,
        captures: *const u64,
        from: i64,
        to: i64,
    ) -> i64 {
        match self.chunk(program) {
            // SAFETY: a skeleton's iterations are independent, and the caller vouches for the captures.
            Ok(chunk) => unsafe { self.schedule.run(worker, chunk, captures, from..to) },
            Err(_) => DECLINED,
        }
    }
}

fn captures(each: &For) -> Vec<Capture> {
    let effects = Effects::of(&each.body);
    let temps = free_temps(&each.body).into_iter().filter(|&temp| temp != each.index).map(Capture::Temp);
    let vars = effects.vars_read.difference(&effects.vars_set).copied().map(Capture::Var);
    let accessed = effects.arrays_read.union(&effects.arrays_stored);
    let arrays = accessed.filter(|array| !effects.arrays_replaced.contains(array)).copied().map(Capture::Array);
    temps.chain(vars).chain(arrays).collect()
}
