//! Values that come from R: each is read once, at the start of the kernel.

use std::rc::Rc;

use alchemy_air::program::{Cause, Guess};
use alchemy_air::services::{Answer, Environment, Probe, Question, Reply};
use alchemy_air::shape::{ANY_ARRAY, Kind, Mapping, Path, Shape, Slot};
use alchemy_air::tree::Name;
use alchemy_air::typed::{self, Array, Element, Hole, Operand, Type};
use alchemy_air::value::{Class, Data, MAX_LENGTH, Na, Record, SHORT, Value, Vector};
use alchemy_builtins::{Outcome, Stop, select, table, unsupported};
use rustc_hash::FxHashMap;

use super::calls::Callable;
use super::scopes::{Binding, Enclosure, Local};
use super::{Specialiser, not_compiled};

pub struct Inputs {
    pub(super) opening: Opening,
    /// The preloaded variables that are promises still to be forced.
    pub unforced: FxHashMap<Name, Probe>,
    /// The kernel variables that hold each input.
    slots: FxHashMap<Probe, Shape>,
    /// How to ask R about the objects that the kernel cannot look into.
    opaque: FxHashMap<Operand, (Probe, Option<Name>)>,
    /// Whether anything has been read that forcing a promise could change.
    read_shared: bool,
}

/// The start of the kernel or of one of its functions, and what has been read there.
pub struct Opening {
    hole: Hole,
    values: FxHashMap<Probe, Value>,
    /// One operand for each length seen today.
    lengths: FxHashMap<i64, Operand>,
}

impl Opening {
    pub fn new(hole: Hole) -> Opening {
        Opening { hole, values: FxHashMap::default(), lengths: FxHashMap::default() }
    }
}

impl Inputs {
    pub fn new(hole: Hole) -> Inputs {
        Inputs {
            opening: Opening::new(hole),
            unforced: FxHashMap::default(),
            slots: FxHashMap::default(),
            opaque: FxHashMap::default(),
            read_shared: false,
        }
    }
}

struct VisibleVars<'k>(&'k mut typed::Kernel);

impl Mapping<Slot, Slot> for VisibleVars<'_> {
    fn atom(&mut self, _: Path, _: &dyn Fn(Type) -> Kind, slot: &Slot) -> Slot {
        Slot { index: self.0.new_var(slot.kind.ty(), true).0, ..*slot }
    }

    fn array(&mut self, _: Path, element: Element, _: Array) -> Array {
        self.0.new_array(element, true)
    }
}

impl Specialiser<'_, '_> {
    /// The answer to a question as a value. `name` is what the user knows it by.
    pub(super) fn input(&mut self, question: Question, name: &str) -> Outcome<Value> {
        let reply = self.e.services.ask(question.clone());
        if reply.unforced && !self.force_at_start(reply.probe) {
            let forced = self.is_forced(reply.probe);
            let early = || Cause::NeedsR(format!("`{name}` has not been evaluated yet").into());
            let exit = self.e.exit(if self.early { early() } else { Cause::Force(reply.probe) });
            self.e.check(forced, exit);
        }
        match &reply.answer {
            Answer::Data { shape, .. } => {
                let local =
                    matches!(&question, Question::Variable(Environment::Site, _) | Question::Dot(Environment::Site, _));
                self.inputs.read_shared |= !local && !matches!(question, Question::Storage(_));
                if !self.inputs.slots.contains_key(&reply.probe) {
                    let slots = self.as_trusted(shape).map(&mut VisibleVars(&mut self.e.kernel));
                    self.result.inputs.push((reply.probe, slots.clone()));
                    self.inputs.slots.insert(reply.probe, slots);
                }
                Ok(self.read_input(&reply, &question, &self.inputs.slots[&reply.probe].clone()))
            }
            Answer::Closure(definition) => {
                Ok(self.callable(Callable::Closure(definition.clone(), Enclosure::R(Environment::Of(reply.probe)))))
            }
            Answer::Builtin(name) => {
                Ok(self.callable(Callable::Builtin(table::find(name).expect("it is in the table"))))
            }
            Answer::Promise if self.has_only_read_locals() => Err(Stop::Exits(Cause::ForceFirst(reply.probe))),
            Answer::Promise => unsupported(format!("`{name}` has not been evaluated yet")),
            Answer::Refused(reason) => unsupported(format!("`{name}` {reason}")),
            Answer::No | Answer::Missing => unsupported(format!("`{name}` is not found")),
            _ => unsupported(not_compiled(name)),
        }
    }

    /// Whether R, run from the start, would come here without a sound, and would have read nothing that a
    /// promise can change. Then the promise may as well be forced before the program begins.
    fn has_only_read_locals(&self) -> bool {
        let unconditional = self.e.open_blocks().count() == 1 && !self.early && !self.commits;
        let untouched = self.state.bindings.is_empty()
            && self.result.forced.is_empty()
            && self.result.forced_first.is_empty()
            && !self.inputs.read_shared;
        unconditional && untouched && self.e.is_silent
    }

    /// Has a promise forced before the program begins, which keeps the test out of its loops, if the first round of
    /// each is sure to come here. Forcing it is silent, so it makes no difference when in that round it happens.
    pub(super) fn force_at_start(&mut self, probe: Probe) -> bool {
        if self.result.forced_first.contains(&probe) {
            return true;
        }
        let Some(lengths) = self.sure_if_filled.clone().filter(|_| !self.early && !self.instances.is_inside()) else {
            return false;
        };
        if lengths.is_empty() {
            self.result.forced_first.push(probe);
            return true;
        }
        self.at_opening(|this| {
            let forced = this.is_forced(probe);
            let fine = lengths.into_iter().fold(forced, |fine, length| {
                let empty = this.e.equal(length, Operand::ZERO);
                this.e.or(fine, empty)
            });
            let exit = this.e.exit(Cause::Force(probe));
            this.e.check(fine, exit);
        });
        true
    }

    /// The probe that finds an object which the kernel cannot look into.
    pub(super) fn probe_of(&mut self, object: &Value) -> Option<Probe> {
        let Value::Opaque(address) = object else { return None };
        let (probe, field) = self.inputs.opaque.get(address)?.clone();
        Some(field.map_or(probe, |field| self.e.services.ask(Question::Field(probe, field)).probe))
    }

    /// `object$name`
    pub(super) fn field(&mut self, object: &Value, name: &Name) -> Outcome<Value> {
        if let Some(probe) = self.probe_of(object) {
            return self.input(Question::Field(probe, name.clone()), name);
        }
        object.class().name().map_or(Ok(()), |class| self.require_no_method("$", class))?;
        let value = select::field(&mut self.e, object, name)?;
        // A function in a list is opaque until R is asked about it.
        match &value {
            Value::Null if object.class() == Class::Table => unsupported(format!("there is no column `{name}`")),
            Value::Opaque(address) if let Some((probe, Some(field))) = self.inputs.opaque.get(address).cloned() => {
                self.input(Question::Field(probe, field), name)
            }
            _ => Ok(value),
        }
    }

    pub(super) fn attribute_in_r(&mut self, object: &Value, name: &Name) -> Outcome<Value> {
        match self.probe_of(object) {
            Some(probe) => self.input(Question::Attribute(probe, name.clone()), name),
            None => unsupported(format!("the attribute `{name}` is read from a value that varies")),
        }
    }

    fn note_opaque(&mut self, probe: Probe, value: &Value) {
        let others = match value {
            Value::Vector(vector) => vector.attributes.others,
            Value::Record(record) => record.others,
            _ => None,
        };
        self.inputs.opaque.extend(others.map(|others| (others.from, (probe, None))));
        match value {
            Value::Opaque(address) => self.inputs.opaque.extend([(*address, (probe, None))]),
            Value::Record(Record { fields, names: Some(names), .. }) => {
                for (at, (field, name)) in fields.iter().zip(names.iter()).enumerate() {
                    if let (Value::Opaque(address), false) = (field, name.is_empty() || names[..at].contains(name)) {
                        self.inputs.opaque.insert(*address, (probe, Some(name.clone())));
                    }
                }
            }
            _ => {}
        }
    }

    fn is_forced(&mut self, probe: Probe) -> Operand {
        let known = self.result.forced.iter().find(|(known, _)| *known == probe).map(|&(_, var)| var);
        let var = known.unwrap_or_else(|| self.e.kernel.new_var(Type::Bool, true));
        self.result.forced.extend(known.is_none().then_some((probe, var)));
        self.e.get(var)
    }

    /// The shape, with NA expected anywhere once the guess that there is none has failed.
    fn as_trusted(&self, shape: &Shape) -> Shape {
        let mut shape = shape.clone();
        match &mut shape {
            _ if self.e.trusts(Guess::NothingMissing) => {}
            Value::OrNull { value, .. } => **value = self.as_trusted(value),
            Value::Vector(vector) if vector.na == Na::Unchecked => vector.na = Na::Maybe,
            Value::Complex(parts) => parts.iter_mut().for_each(|part| part.na = Na::Maybe),
            Value::Record(record) => record.fields.iter_mut().for_each(|field| *field = self.as_trusted(field)),
            Value::List(list) => list.element = Rc::new(self.as_trusted(&list.element)),
            _ => {}
        }
        shape
    }

    /// Emits code at the opening, where all exits lead back to the start of the program.
    pub(super) fn at_opening<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let position = self.e.position.take();
        let (block, result) = self.isolated(build);
        self.e.position = position;
        self.e.fill(&self.inputs.opening.hole, block);
        result
    }

    fn read_input(&mut self, reply: &Reply, question: &Question, slots: &Shape) -> Value {
        if let Some(value) = self.inputs.opening.values.get(&reply.probe) {
            return value.clone();
        }
        let Answer::Data { shape, samples } = &reply.answer else { unreachable!("only data has slots") };
        let today: FxHashMap<Path, i64> =
            shape.parts().into_iter().map(|(path, slot)| (path, samples[slot.index as usize] as i64)).collect();
        let mut parts = slots.parts().into_iter();
        let extents: Vec<_> =
            if let Value::Vector(vector) = slots { vector.attributes.dim.clone() } else { Vec::new() };
        let steps = if let Value::Vector(Vector { data: Data::Range { step, .. }, .. }) = slots {
            vec![*step]
        } else {
            Vec::new()
        };
        let value = self.at_opening(|this| {
            slots.map_atoms(|slot| {
                let path = parts.next().expect("the parts are in order").0;
                let atom = this.read_slot(*slot);
                let Some(&sample) = today.get(&path).filter(|_| slot.kind != Kind::Real) else { return atom };
                this.e.samples.extend(atom.as_temp().map(|temp| (temp, sample)));
                let guess = Guess::At(path.child(question));
                if slot.kind == Kind::Length {
                    this.likely_length(atom, sample, extents.contains(slot), guess)
                } else if steps.contains(slot)
                    && !this.instances.is_inside()
                    && this.e.speculate(guess, |e| e.equal(atom, Operand::Int(sample)))
                {
                    Operand::Int(sample)
                } else {
                    atom
                }
            })
        });
        self.note_opaque(reply.probe, &value);
        self.inputs.opening.values.insert(reply.probe, value.clone());
        value
    }

    pub(super) fn read_slot(&mut self, slot: Slot) -> Operand {
        let atom = self.e.get(slot.var());
        self.e.declare_range(atom, slot.kind.range());
        atom
    }

    /// Guesses that lengths which are equal today stay so, which lets loops fuse, and that a short dimension stays as it is.
    fn likely_length(&mut self, length: Operand, sample: i64, is_extent: bool, guess: Guess) -> Operand {
        let likely = match self.inputs.opening.lengths.get(&sample) {
            _ if sample <= SHORT as i64 => (is_extent && sample > 0).then_some(Operand::Int(sample)),
            known => known.copied(),
        };
        // The opening of a function is not the start of the program, so no exit may be taken there.
        if let Some(likely) = likely.filter(|_| !self.instances.is_inside())
            && self.e.speculate(guess, |e| e.equal(length, likely))
        {
            return likely;
        }
        // The mask changes nothing, but shows the range to whoever optimises the kernel.
        let masked = self.e.and(length, Operand::Int(MAX_LENGTH));
        self.e.samples.extend(masked.as_temp().map(|temp| (temp, sample)));
        *self.inputs.opening.lengths.entry(sample).insert_entry(masked).get()
    }

    /// Reads a variable of the site into its home, before the program assigns it.
    pub(super) fn preload(&mut self, name: &Name) {
        let question = Question::Variable(Environment::Site, name.clone());
        let reply = self.e.services.ask(question.clone());
        let Answer::Data { shape, .. } = &reply.answer else { return };
        let shape = self.with_lent_vectors(name, Path::default(), &self.as_trusted(shape));
        let slots = self.home(name, &shape);
        self.make_visible(&slots);
        let value = self.read_input(&reply, &question, &slots);
        let held =
            slots.parts().into_iter().zip(value.parts()).map(|((_, slot), (_, atom))| (slot.var(), atom)).collect();
        self.result.inputs.push((reply.probe, slots));
        let defined = if reply.unforced { self.is_forced(reply.probe) } else { Operand::TRUE };
        self.inputs.unforced.extend(reply.unforced.then(|| (name.clone(), reply.probe)));
        self.rebind(name, Binding::Local(Rc::new(Local { value, defined, held })));
    }

    fn with_lent_vectors(&self, name: &Name, path: Path, shape: &Shape) -> Shape {
        let mut shape = shape.clone();
        match &mut shape {
            Value::Vector(vector) if self.findings.lent.contains(&(name.clone(), path)) => {
                if let Data::Range { length, .. } | Data::Stored { length, .. } = vector.data {
                    vector.data = Data::owned(ANY_ARRAY, length);
                }
            }
            Value::Record(record) => {
                for (at, field) in record.fields.iter_mut().enumerate() {
                    *field = self.with_lent_vectors(name, path.field(at), field);
                }
            }
            _ => {}
        }
        shape
    }
}
