//! One run of a compiled kernel: giving it its inputs, and taking its results.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Instant;

use alchemy_air::program::{Cause, ExitPoint, Specialised};
use alchemy_air::services::Probe;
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
use crate::r::{self, Binding, Kind, Protected, Sexp, Unwind, unwind_protect};
use crate::values::{self, Builder, Holdings, Sink, Source};

pub struct Compiled {
    code: Code,
    /// Without its kernel.
    pub contract: Specialised,
    /// The symbol of each output.
    symbols: Vec<Sexp>,
    /// Which variables the kernel reads or shows to R.
    wanted: Vec<bool>,
    /// The arrays that R will see as logical vectors.
    logical: BTreeSet<Array>,
    skeletons: BTreeSet<Skeleton>,
    spare: RefCell<Option<Workspace>>,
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
        let symbols = contract.outputs.iter().map(|output| Sexp::symbol(&output.name)).collect();
        let code = alchemy_native::compile(kernel).map_err(Declined::Bug)?;
        Ok(Compiled { code, contract, symbols, wanted, logical, skeletons, spare: RefCell::default() })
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
    pub fn new(variant: Rc<Variant>, found: Vec<Found>) -> Result<Option<Attempt>, Unwind> {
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
        holdings.checks_strings = compiled.contract.compares_strings;
        for &(probe, var) in &compiled.contract.forced {
            frame.set(var, matches!(found[probe.0], Found::Object { unforced: None, .. }).into());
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
        let compiled = variant.compiled.as_ref().expect("only compiled variants are entered");
        let Workspace { frame, holdings } = self.workspace.as_mut().expect("it is there until the entry is dropped");
        compiled.contract.first.into_iter().for_each(|var| frame.set(var, first as u64));
        let mut allocator = Allocator { objects: &mut holdings.objects, logical: &compiled.logical, failure: None };
        let started = Instant::now();
        // SAFETY: `new` has given every input a value of the shape that the kernel was compiled for.
        let exit = compiled.contract.exits[unsafe { compiled.code.run(frame, &mut allocator) }.index()].clone();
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
        self.assign_outputs(env)?;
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

    fn assign_outputs(&self, env: Sexp) -> Result<(), Unwind> {
        let compiled = self.compiled();
        let assigned = || {
            let outputs = compiled.contract.outputs.iter().zip(&compiled.symbols);
            outputs.filter_map(|(output, &symbol)| {
                Some((&output.shapes[self.index(output.selector).checked_sub(1)?], symbol))
            })
        };
        // One variable's new value may be made from another's old one, so all are made before any is assigned.
        // Records come last, since they are changed in place.
        let is_record = |(shape, _): &(&Shape, Sexp)| matches!(shape, Value::Record(_));
        let in_order = || assigned().filter(|output| !is_record(output)).chain(assigned().filter(is_record));
        let may_reuse = assigned().filter(is_record).count() == 1;
        self.build(|builder, results| {
            let count = assigned().count();
            let values = Sexp::allocate_unguarded(Kind::List, count);
            Sexp::keeping(&[values], || {
                for (at, (shape, symbol)) in in_order().enumerate() {
                    let old = if let (Value::Record(_), Binding::Value(old)) = (shape, r::peek(env, symbol)) {
                        Some(old)
                    } else {
                        None
                    };
                    values.set_element(
                        at,
                        builder.replacement(shape, results, old.filter(|_| may_reuse && self.lends(shape))),
                    );
                }
                for (at, (_, symbol)) in in_order().enumerate() {
                    r::define(env, symbol, values.element(at));
                    // A list that is thrown away does not give its references back.
                    values.set_element(at, Sexp::null());
                }
            });
        })
    }

    /// Whether one of the shape's arrays was lent by R, as is the case when a record's vector is changed in place.
    fn lends(&self, shape: &Shape) -> bool {
        let arrays = shape.contents().arrays;
        self.contract()
            .inputs
            .iter()
            .any(|(_, input)| input.contents().arrays.iter().any(|array| arrays.contains(array)))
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
