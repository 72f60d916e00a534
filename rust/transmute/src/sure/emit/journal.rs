//! Saves the elements that a strip may write, and puts them back if it does not finish.
//!
//! Everything is saved before anything is written, so it does no harm to save too much, or something twice.

use alchemy_air::program::{Cause, ExitPoint, Specialised};
use alchemy_air::shape::Shape;
use alchemy_air::typed::{Array, Binary, Block, Builder, Element, Exit, Memory, Operand, Stmt, Type, Var};
use alchemy_air::value::{Base, Data, List, Value, Vector};

use super::bounds::MOST_COUNTED;
use super::footprint::{Footprint, Side};
use super::strips::MOST_KEPT;
use super::{Generator, uninterrupted};
use crate::sure::accesses::Access;

/// A box may hold this many times the elements that are written, and some more.
const MOST_SLACK: i64 = 8;
const FREE_ELEMENTS: i64 = 4096;

/// Runs of elements of one array, all of one length. It is visible, so that it outlasts an exit.
#[derive(Clone, Copy)]
pub struct Journal {
    array: Array,
    saved: Array,
    starts: Array,
    total: Var,
    run_length: Var,
}

/// The journals of the nest whose number [`Specialised::ran_ahead`] may hold.
pub struct Undo {
    pub number: usize,
    pub journals: Vec<Journal>,
}

/// The code at the start of a kernel that takes back an unfinished strip.
pub fn undoing(undos: &[Undo], specialised: &mut Specialised) -> Block {
    let Some(ran_ahead) = specialised.ran_ahead else { return Block::new() };
    specialised.exits.push(ExitPoint { cause: Cause::Interrupt, position: None, value: None });
    let done = Exit(specialised.exits.len() as u32 - 1);
    let mut code = Builder::default();
    code.kernel = std::mem::take(&mut specialised.kernel);
    code.open();
    let unfinished = code.get(ran_ahead);
    for undo in undos {
        let condition = code.equal(unfinished, Operand::Int(undo.number as i64));
        code.open();
        undo.journals.iter().for_each(|journal| journal.restore(&mut code));
        code.set(ran_ahead, Operand::ZERO);
        code.push(Stmt::Exit(done));
        let then = code.close();
        code.push(Stmt::If { condition, then, otherwise: Block::new() });
    }
    let block = code.close();
    specialised.kernel = code.kernel;
    block
}

impl Journal {
    /// It is rarely needed, so it is made to be compiled quickly rather than to run quickly.
    fn restore(&self, mut code: &mut Builder) {
        let (total, length) = (code.get(self.total), code.get(self.run_length));
        uninterrupted(&mut code, (Operand::ZERO, total), |code, place, _| {
            let (run, position) = (code.divide(place, length), code.binary(Binary::Remainder, place, length));
            let start = code.load(Memory::Array(self.starts), run);
            let (index, value) = (code.add(start, position), code.load(Memory::Array(self.saved), place));
            code.push(Stmt::Store { array: self.array, index, value });
        });
    }
}

/// The variable that holds the number of elements of an array that is part of this value.
fn length_of(array: Array, shape: &Shape) -> Option<Var> {
    match shape {
        Value::OrNull { value, .. } => length_of(array, value),
        Value::Vector(Vector { data: data @ Data::Stored { place, length }, .. }) => {
            (data.array() == Some(array) && place.offset.is_none() && place.stride.is_none()).then(|| length.var())
        }
        Value::Record(record) => record.fields.iter().find_map(|field| length_of(array, field)),
        Value::List(List { length, columns, .. }) => columns.contains(&Base::Owned(array)).then(|| length.var()),
        _ => None,
    }
}

impl Generator<'_, '_> {
    /// `keys` are those of the array's scatter, if it has one.
    pub fn save(&mut self, array: Array, store: &Access, range: (Operand, Operand), keys: Option<Array>) -> Option<()> {
        let length = self.length(array)?;
        let mut footprint = self.footprint(store, range)?;
        self.require_tight(&footprint, store, range);
        let (run_length, run_count) = self.runs(&mut footprint);
        let run_length = self.min(run_length, length);
        let (total, last_start) = (self.multiply(run_count, run_length), self.subtract(length, run_length));
        let journal = Journal {
            array,
            saved: self.scratch(self.kernel.arrays[array.index()].element, total, true),
            starts: self.scratch(Element::Int32, run_count, true),
            total: self.kernel.new_var(Type::Int, true),
            run_length: self.kernel.new_var(Type::Int, true),
        };
        self.set(journal.total, total);
        self.set(journal.run_length, run_length);
        self.journals.push(journal);
        self.counted((Operand::ZERO, run_count), false, |this, run, _| {
            // A run that sticks out of the array is pushed into it, and still covers the part that was inside.
            let start = this.start_of_run(&footprint, run, keys);
            let start = this.clamp(start, Operand::ZERO, last_start);
            this.push(Stmt::Store { array: journal.starts, index: run, value: start });
            let first = this.multiply(run, run_length);
            this.counted((Operand::ZERO, run_length), run_length != Operand::ONE, |this, position, _| {
                let (source, index) = (this.add(position, start), this.add(position, first));
                let value = this.load(Memory::Array(array), source);
                this.push(Stmt::Store { array: journal.saved, index, value });
                Some(())
            })
        })
    }

    /// Says whether the journals hold what an exit from here on would have to put back.
    pub fn set_ran_ahead(&mut self, is_ahead: bool) {
        if !self.journals.is_empty() {
            let var = *self.specialised.ran_ahead.get_or_insert_with(|| self.code.kernel.new_var(Type::Int, true));
            self.code.set(var, Operand::Int(if is_ahead { self.setting.number as i64 } else { 0 }));
        }
    }

    fn length(&mut self, array: Array) -> Option<Operand> {
        let shapes = self.specialised.outputs.iter().flat_map(|output| &output.shapes);
        let mut lengths = shapes.filter_map(|shape| length_of(array, shape));
        let length = lengths.next().filter(|&first| lengths.all(|other| other == first))?;
        Some(self.get(length))
    }

    /// Retreats if saving the box would cost far more than the stores do, or take too much memory.
    fn require_tight(&mut self, footprint: &Footprint, store: &Access, range: (Operand, Operand)) {
        let indices = self.plan.nest.indices().map(Into::into).chain(store.inner_indices.iter().cloned());
        let stores = self.volume(&self.restricted(&store.domain, range), indices);
        let allowed = self.multiply(stores, Operand::Int(MOST_SLACK));
        let allowed = self.add(allowed, Operand::Int(FREE_ELEMENTS));
        let (allowed, elements) = (self.min(allowed, Operand::Int(MOST_KEPT)), self.product(footprint.counts()));
        let is_tight = self.less(elements, allowed);
        self.retreat_unless(is_tight);
    }

    /// The length and the number of the runs. The side that they lie along is taken out of the footprint.
    fn runs(&mut self, footprint: &mut Footprint) -> (Operand, Operand) {
        let elements = self.product(footprint.counts());
        let span = footprint.sides.iter().fold(Operand::ONE, |span, side| {
            let steps = self.subtract(side.count, Operand::ONE);
            let stride = self.min(side.stride, Operand::Int(MOST_COUNTED));
            let distance = self.multiply(steps, stride);
            let distance = self.clamp(distance, Operand::ZERO, Operand::Int(MOST_COUNTED));
            self.add(span, distance)
        });
        let adjacent = footprint.sides.iter().position(|side| side.stride == Operand::ONE);
        let length = adjacent.map_or(Operand::ONE, |at| footprint.sides.remove(at).count);
        let count = self.product(footprint.counts());
        if footprint.keyed.is_some() || footprint.sides.is_empty() {
            return (length, count);
        }
        // A box with small gaps is copied faster as a whole.
        let gaps = self.subtract(span, elements);
        let is_dense = self.less(gaps, elements);
        (self.select(is_dense, span, length), self.select(is_dense, Operand::ONE, count))
    }

    fn start_of_run(&mut self, footprint: &Footprint, run: Operand, keys: Option<Array>) -> Operand {
        let sides: Vec<&Side> = footprint.sides.iter().chain(&footprint.keyed).collect();
        let (mut start, mut rest) = (footprint.corner, run);
        for (at, side) in sides.iter().enumerate() {
            let mut position = rest;
            if at + 1 < sides.len() {
                let count = self.max(side.count, Operand::ONE);
                (position, rest) = (self.binary(Binary::Remainder, rest, count), self.divide(rest, count));
            } else if let Some(keys) = keys.filter(|_| footprint.keyed.is_some()) {
                position = self.load(Memory::Array(keys), rest);
            }
            let distance = self.multiply(position, side.stride);
            start = self.add(start, distance);
        }
        start
    }
}
