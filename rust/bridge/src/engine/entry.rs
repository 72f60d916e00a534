//! One run of a compiled kernel: giving it its inputs, and taking its results.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Instant;

use alchemy_air::program::{Cause, ExitPoint, Output, Specialised};
use alchemy_air::services::{Probe, as_field};
use alchemy_air::shape::{Shape, Slot};
use alchemy_air::typed::{Array, Effects, Skeleton, Var};
use alchemy_air::value::{Mode, Value};
use alchemy_native::{Code, Frame};
use alchemy_runtime::{ElementKind, Host};
use alchemy_transmute::Declined;

use super::questions::{Forcing, Found};
use super::settings::{self, EXITS};
use super::site::Site;
use super::unit::{Attempt, Variant};
use crate::r::{self, Binding, Kind, Protected, Sexp, Unwind, symbol, unwind_protect};
use crate::values::{self, Builder, Holdings, Sink, Source};

const MOST_FROZEN_BYTES: usize = 256 << 20;

pub struct Compiled {
    code: Code,
    /// Without its kernel.
    pub contract: Specialised,
    targets: Vec<Target>,
    /// Which variables the kernel reads or shows to R.
    wanted: Vec<bool>,
    /// The arrays that R will see as logical vectors.
    logical: BTreeSet<Array>,
    skeletons: BTreeSet<Skeleton>,
    spare: RefCell<Option<Workspace>>,
}

/// Where an output goes.
struct Target {
    /// The variable that holds the environment, for a field.
    owner: Option<Sexp>,
    name: Sexp,
    /// Whether it is a record that holds a vector of R's which the kernel changes in place.
    holds_lent: bool,
    is_journal: bool,
}

struct Workspace {
    frame: Frame,
    holdings: Holdings,
}

impl Compiled {
    pub fn new(mut contract: Specialised) -> Result<Compiled, Declined> {
        let (skeletons, kernel) = (contract.skeletons(), std::mem::take(&mut contract.kernel));
        let mut wanted = vec![false; kernel.vars.len()];
        let bodies = kernel.functions.iter().map(|function| &function.body).chain([&kernel.body]);
        bodies.flat_map(|body| Effects::of(body).vars_read).for_each(|var| wanted[var.index()] = true);
        let mut logical = BTreeSet::new();
        let results = contract.exits.iter().filter_map(|exit| exit.value.as_ref().map(|(shape, _)| shape));
        for shape in contract.outputs.iter().flat_map(|output| &output.shapes).chain(results) {
            shape.parts().iter().for_each(|(_, slot)| wanted[slot.var().index()] = true);
            note_logical_arrays(shape, &mut logical);
        }
        let lent: Vec<_> = contract.inputs.iter().flat_map(|(_, input)| input.contents().arrays).collect();
        let target = |output: &Output| {
            let (owner, name) =
                as_field(&output.name).map_or((None, &*output.name), |(owner, name)| (Some(owner), name));
            let holds_lent = |shape: &Shape| {
                matches!(shape, Value::Record(_)) && shape.contents().arrays.iter().any(|array| lent.contains(array))
            };
            Target {
                owner: owner.map(Sexp::symbol),
                name: Sexp::symbol(name),
                holds_lent: output.shapes.iter().any(holds_lent),
                is_journal: contract.journals.contains(&output.name),
            }
        };
        let targets = contract.outputs.iter().map(target).collect();
        let code = alchemy_native::compile(kernel).map_err(Declined::Bug)?;
        Ok(Compiled { code, contract, targets, wanted, logical, skeletons, spare: RefCell::default() })
    }
}

fn note_logical_arrays(shape: &Shape, logical: &mut BTreeSet<Array>) {
    match shape {
        Value::Vector(vector) if vector.mode == Mode::Logical => logical.extend(vector.data.array()),
        Value::Record(record) => record.fields.iter().for_each(|field| note_logical_arrays(field, logical)),
        Value::List(list) if matches!(&*list.element, Value::Vector(vector) if vector.mode == Mode::Logical) => {
            logical.extend(list.columns.first().and_then(|column| column.array()));
        }
        _ => {}
    }
}

pub struct Entry {
    pub variant: Rc<Variant>,
    found: Vec<Found>,
    workspace: Option<Workspace>,
    adopted: RefCell<Vec<Sexp>>,
    /// What the last run took.
    pub seconds: f64,
}

struct Inputs<'i> {
    frame: &'i mut Frame,
    wanted: &'i [bool],
}

impl Sink for Inputs<'_> {
    fn set(&mut self, slot: Slot, bits: u64) {
        self.frame.set(slot.var(), bits);
    }

    fn wants(&self, slot: Slot) -> bool {
        self.wanted[slot.var().index()]
    }

    fn lend(&mut self, array: Array, data: *mut u8, length: usize, token: usize) {
        // SAFETY: the memory is held by a variable or by the holdings, which are cleared when the frame is reset.
        unsafe { self.frame.lend(array, data, length, token) };
    }
}

/// Lets big results be born as R vectors.
struct Allocator<'a> {
    objects: &'a mut Vec<Protected>,
    logical: &'a BTreeSet<Array>,
    failure: Option<Unwind>,
}

impl Host for Allocator<'_> {
    fn interrupt_flag(&self) -> *const i32 {
        r::interrupt_flag()
    }

    fn allocate(&mut self, element: ElementKind, length: usize, array: u32) -> Option<(*mut u8, usize)> {
        let kind = match element {
            ElementKind::Real => Kind::Double,
            ElementKind::Int32 if self.logical.contains(&Array(array)) => Kind::Logical,
            ElementKind::Int32 => Kind::Integer,
        };
        let vector = Sexp::allocate(kind, length).map_err(|failure| self.failure = Some(failure)).ok()?;
        let memory = (vector.data_address(), vector.address());
        self.objects.push(vector);
        Some(memory)
    }

    fn release(&mut self, token: usize) {
        self.objects.retain(|object| object.address() != token);
    }
}

impl Entry {
    /// `None` if the data does not have the shapes that the kernel expects.
    pub fn attempt(variant: Rc<Variant>, found: Vec<Found>) -> Result<Option<Attempt>, Unwind> {
        let compiled = variant.compiled.as_ref().expect("only compiled variants are entered");
        let spare = compiled.spare.take();
        let workspace =
            spare.unwrap_or_else(|| Workspace { frame: compiled.code.frame(), holdings: Holdings::default() });
        let mut entry = Entry {
            variant: variant.clone(),
            found,
            workspace: Some(workspace),
            adopted: RefCell::default(),
            seconds: 0.0,
        };
        let (Workspace { frame, holdings }, found) =
            (entry.workspace.as_mut().expect("it has just been set"), &entry.found);
        // A loop never frees the elements of lists that it has replaced. An exit hands the live ones to R.
        if compiled.contract.progress.is_none() {
            frame.limit_frozen(MOST_FROZEN_BYTES);
        }
        holdings.checks_strings = compiled.contract.compares_strings;
        for &(probe, var) in &compiled.contract.forced {
            let is_forced = matches!(found[probe.0], Found::Object { unforced: None, .. });
            frame.set(var, (is_forced || compiled.contract.forced_first.contains(&probe)).into());
        }
        let mut sink = Inputs { frame, wanted: &compiled.wanted };
        let fits = unwind_protect(|| {
            compiled.contract.inputs.iter().all(|(probe, shape)| match found[probe.0] {
                Found::Object { value, exclusive, .. } => values::flatten(value, shape, exclusive, &mut sink, holdings),
                Found::Count(count) => values::flatten(Sexp::integer(count), shape, false, &mut sink, holdings),
                _ => false,
            })
        })?;
        if fits && holdings.mixes_encodings {
            return Ok(Some(Attempt::Declined {
                reason: "strings in different encodings are compared".into(),
                may_pass: false,
            }));
        }
        Ok(fits.then_some(Attempt::Entered(entry)))
    }

    fn compiled(&self) -> &Compiled {
        self.variant.compiled.as_ref().expect("only compiled variants are entered")
    }

    fn workspace(&self) -> &Workspace {
        self.workspace.as_ref().expect("it is there until the entry is dropped")
    }

    pub fn contract(&self) -> &Specialised {
        &self.compiled().contract
    }

    pub fn index(&self, var: Var) -> usize {
        self.workspace().frame.get(var) as usize
    }

    /// Runs the kernel from the index `first`, and assigns in `env` what it has assigned.
    pub fn run(&mut self, site: &Site, first: usize, env: Sexp) -> Result<ExitPoint, Unwind> {
        let variant = self.variant.clone();
        self.contract().forced_first.iter().try_for_each(|&probe| self.clear_the_way(&Cause::Force(probe)))?;
        let compiled = variant.compiled.as_ref().expect("only compiled variants are entered");
        let Workspace { frame, holdings } = self.workspace.as_mut().expect("it is there until the entry is dropped");
        compiled.contract.first.into_iter().for_each(|var| frame.set(var, first as u64));
        let mut allocator = Allocator { objects: &mut holdings.objects, logical: &compiled.logical, failure: None };
        let started = Instant::now();
        // SAFETY: `attempt` has given every input a value of the shape that the kernel was compiled for.
        let exit = compiled.contract.exits[unsafe { compiled.code.run(frame, &mut allocator) }.index()].clone();
        if compiled.contract.ran_ahead.is_some_and(|var| frame.get(var) != 0) {
            // SAFETY: the frame is as the kernel has left it, and this run only takes back unfinished work.
            unsafe { compiled.code.run(frame, &mut allocator) };
        }
        self.seconds = started.elapsed().as_secs_f64();
        let failure = allocator.failure;
        let mut record = site.record.borrow_mut();
        record.workers = record.workers.max(frame.workers());
        record.skeletons.extend(&compiled.skeletons);
        if let Some(remark) = compiled.contract.remarks.first().filter(|_| record.native.reason.is_none()) {
            record.native.reason = Some(remark.as_str().into());
        }
        drop(record);
        if !exit.cause.is_ending() {
            settings::log(EXITS, || format!("native code hands over: {:?}", exit.cause));
        }
        // After any other exit the program starts again, and its outputs may be half made.
        if exit.cause.is_ending() || exit.position.is_some() {
            self.assign_outputs(env, exit.value.is_some() || exit.position.is_some())?;
        }
        // Making the new elements of a list is work that R would do too.
        if !compiled.contract.journals.is_empty() {
            self.seconds = started.elapsed().as_secs_f64();
        }
        failure.map_or(Ok(exit), Err)
    }

    /// Does what an exit asks for, if that is all that keeps the kernel from running again.
    pub fn clear_the_way(&self, cause: &Cause) -> Result<(), Unwind> {
        match *cause {
            Cause::Force(Probe(at)) if let Found::Object { unforced: Some(forcing), .. } = self.found[at] => {
                force(forcing)
            }
            Cause::Interrupt => r::check_interrupt(),
            _ => Ok(()),
        }
    }

    /// Gives `work` the means to make R values from the kernel's results.
    pub fn build<T>(&self, work: impl FnOnce(&Builder, &dyn Source) -> T) -> Result<T, Unwind> {
        let Workspace { frame, holdings } = self.workspace();
        unwind_protect(|| work(&Builder::new(&holdings.origins, &self.adopted), &Results(frame)))
    }

    pub fn value(&self, shape: &Shape) -> Result<Protected, Unwind> {
        self.build(|builder, results| builder.value(shape, results)).map(Protected::new)
    }

    fn assign_outputs(&mut self, env: Sexp, more_to_build: bool) -> Result<(), Unwind> {
        let compiled = self.compiled();
        let env_of = |target: &Target| {
            let field = self.found.iter().find_map(|found| match found {
                Found::Field(field) if Some(field.owner) == target.owner && field.name == target.name => {
                    Some(field.env)
                }
                _ => None,
            });
            field.unwrap_or(env)
        };
        let outputs = compiled.contract.outputs.iter().zip(&compiled.targets);
        let mut assigned: Vec<_> = outputs
            .filter_map(|(output, target)| {
                Some((&output.shapes[self.index(output.selector).checked_sub(1)?], target, env_of(target)))
            })
            .collect();
        // One variable's new value may be made from another's old one. So all are made before any is assigned, and
        // those that are changed in place are made last.
        assigned.sort_by_key(|(_, target, _)| target.holds_lent);
        let old = |target: &Target, env: Sexp| {
            if let Binding::Value(old) = r::peek(env, target.name) { Some(old) } else { None }
        };
        let (mut values, mut replaced) = (Vec::with_capacity(assigned.len()), Vec::new());
        self.build(|builder, results| {
            for &(shape, target, env) in &assigned {
                let reused = target.holds_lent.then(|| old(target, env)).flatten();
                values.push(Protected::new(builder.replacement(shape, results, reused)));
            }
            for (&(_, target, home), value) in
                assigned.iter().zip(&values).filter(|((_, target, _), _)| !target.is_journal)
            {
                // What is built later may still point into the old value.
                let is_long = |old: &Sexp| old.kind() == Kind::List || old.len() > 1 || old.kind() == Kind::String;
                replaced.extend(more_to_build.then(|| old(target, home)).flatten().filter(is_long).map(Protected::new));
                r::define(home, target.name, **value);
                // R's `owner$name <- value` assigns the owner too.
                target
                    .owner
                    .into_iter()
                    .filter(|&owner| owner != symbol!("<<-"))
                    .for_each(|owner| r::define(env, owner, home));
            }
        })?;
        for ((_, target, _), journal) in assigned.iter().zip(&values).filter(|((_, target, _), _)| target.is_journal) {
            // R's own assignment copies the list only if it is shared, and grows it in amortised time.
            let part = Sexp::call(symbol!("["), &[target.name, journal.element(1)]);
            r::eval(*Sexp::call(Sexp::base_function(symbol!("<-")), &[*part, journal.element(2)]), env)?;
        }
        self.workspace.as_mut().expect("it is there until the entry is dropped").holdings.objects.append(&mut replaced);
        Ok(())
    }
}

pub fn force(forcing: Forcing) -> Result<(), Unwind> {
    r::eval(forcing.symbol, forcing.env).map(drop)
}

struct Results<'f>(&'f Frame);

impl Source for Results<'_> {
    fn get(&self, slot: Slot) -> u64 {
        self.0.get(slot.var())
    }

    fn contents(&self, array: Array) -> (*const u8, Option<Sexp>) {
        let (data, token) = self.0.contents(array);
        // SAFETY: a token other than zero is the address of a vector that a variable or the holdings keep alive.
        (data, token.filter(|&token| token != 0).map(|token| unsafe { Sexp::from_address(token) }))
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if let Some(mut workspace) = self.workspace.take() {
            workspace.frame.reset();
            workspace.holdings.clear();
            self.compiled().spare.replace(Some(workspace));
        }
    }
}
