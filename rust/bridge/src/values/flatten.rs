//! Spreads an R value over the slots of a shape, and so also finds out whether it has that shape.
//! A list becomes one column for each atom of its elements, once, before the kernel runs.

use alchemy_air::shape::{Shape, Slot};
use alchemy_air::typed::{Array, Element};
use alchemy_air::value::{
    Attributes, Base, Class, Data, Dimnames, Labels, List, MAX_LENGTH, Mode, Na, Others, Place, Record, Value, Vector,
};

use super::describe::is_rectangular;
use super::{Parts, compact_range, rows};
use crate::r::{Kind, Protected, Sexp};

/// Where atoms go.
pub trait Sink {
    fn set(&mut self, slot: Slot, bits: u64);

    /// Whether anything reads the slot. If not, the memory that it would point to need not exist.
    fn wants(&self, slot: Slot) -> bool;

    /// Hands over memory to change in place. The token is the address of its R vector, or zero.
    fn lend(&mut self, _array: Array, _data: *mut u8, _length: usize, _token: usize) {
        unreachable!("only a kernel's own inputs have arrays");
    }
}

/// What flattening has made or found, which must last while the kernel runs.
#[derive(Default)]
pub struct Holdings {
    pub objects: Vec<Protected>,
    buffers: Vec<Vec<u64>>,
    /// The R vectors whose memory the kernel has been given, outside lists.
    pub origins: Vec<(usize, Sexp)>,
    /// Whether to make sure that equal strings have equal addresses, as they do if their encodings are the same.
    pub checks_strings: bool,
    pub mixes_encodings: bool,
    /// Whether the elements of lists are known to fit, and are not wanted.
    skips_elements: bool,
    /// The compact sequences that flattening has made R write out, which another input may expect as they were.
    expanded: Vec<(Sexp, (i64, i64))>,
    encoding: Option<i32>,
    inside_lists: usize,
}

impl Holdings {
    pub fn clear(&mut self) {
        self.objects.clear();
        self.buffers.clear();
        self.origins.clear();
        self.expanded.clear();
        (self.encoding, self.mixes_encodings, self.inside_lists) = (None, false, 0);
    }

    fn buffer(&mut self, element: Element, length: usize) -> *mut u8 {
        let mut buffer = vec![0; (length * element.size()).div_ceil(size_of::<u64>())];
        let data = buffer.as_mut_ptr().cast();
        self.buffers.push(buffer);
        data
    }

    fn note_string(&mut self, string: Sexp) {
        if let Some(encoding) = self.checks_strings.then(|| string.encoding_unless_ascii()).flatten() {
            self.mixes_encodings |= *self.encoding.get_or_insert(encoding) != encoding;
        }
    }
}

/// Takes the atoms that are at hand, and makes no memory.
struct Samples(Vec<u64>);

impl Sink for Samples {
    fn set(&mut self, slot: Slot, bits: u64) {
        self.0.get_mut(slot.index as usize).into_iter().for_each(|sample| *sample = bits);
    }

    fn wants(&self, _: Slot) -> bool {
        false
    }
}

pub(super) struct Row<'c> {
    /// The address of each column, or zero for one that is not wanted.
    pub columns: &'c [usize],
    pub index: usize,
}

impl Sink for Row<'_> {
    fn set(&mut self, slot: Slot, bits: u64) {
        let column = self.columns[slot.index as usize] as *mut u8;
        // SAFETY: a column that is not null has room for one element of its slot's size for each row.
        unsafe {
            match slot.kind.element() {
                _ if column.is_null() => {}
                Element::Int32 => column.cast::<i32>().add(self.index).write(bits as i32),
                Element::Int64 | Element::Real => column.cast::<u64>().add(self.index).write(bits),
            }
        }
    }

    fn wants(&self, slot: Slot) -> bool {
        self.columns[slot.index as usize] != 0
    }
}

/// The atoms of an object that has this shape, except for addresses of memory.
pub fn samples(object: Sexp, shape: &Shape) -> Vec<u64> {
    let mut samples = Samples(vec![0; shape.parts().len()]);
    flatten(object, shape, false, &mut samples, &mut Holdings { skips_elements: true, ..Holdings::default() });
    samples.0
}

pub fn conforms(object: Sexp, shape: &Shape) -> bool {
    flatten(object, shape, false, &mut Samples(Vec::new()), &mut Holdings::default())
}

/// `exclusive` says that nothing else leads to the object, so that it may be changed in place unless it is shared.
/// A sink that wants memory needs `unwind_protect`.
pub fn flatten(object: Sexp, shape: &Shape, exclusive: bool, sink: &mut dyn Sink, holdings: &mut Holdings) -> bool {
    Flattener { sink, holdings }.value(object, shape, exclusive).is_some()
}

struct Flattener<'a> {
    sink: &'a mut dyn Sink,
    holdings: &'a mut Holdings,
}

fn check(holds: bool) -> Option<()> {
    holds.then_some(())
}

impl Flattener<'_> {
    fn value(&mut self, object: Sexp, shape: &Shape, exclusive: bool) -> Option<()> {
        let exclusive = exclusive && !object.is_shared();
        match shape {
            Value::Null => check(object.is_null()),
            Value::Opaque(slot) => {
                self.sink.set(*slot, object.address() as u64);
                Some(())
            }
            // Slots and columns start as zero, which is how an absent value is held.
            Value::OrNull { .. } if object.is_null() => Some(()),
            Value::OrNull { present, value } => {
                self.sink.set(*present, 1);
                self.value(object, value, exclusive)
            }
            Value::Vector(vector) => self.vector(object, vector, exclusive),
            Value::Complex(parts) => self.complex(object, parts),
            Value::Record(record) => self.record(object, record, exclusive),
            Value::List(list) => self.list(object, list),
            Value::Function(_) => None,
        }
    }

    fn others(&mut self, object: Sexp, parts: &Parts, others: Option<Others<Slot>>) -> Option<()> {
        others.iter().for_each(|others| self.sink.set(others.from, object.address() as u64));
        check(parts.others == others.map(|others| (others.class, others.first)))
    }

    fn vector(&mut self, object: Sexp, shape: &Vector<Slot>, exclusive: bool) -> Option<()> {
        let own = match object.kind() {
            Kind::Logical => Mode::Logical,
            Kind::Integer => Mode::Integer,
            Kind::Double => Mode::Double,
            Kind::String => Mode::Character,
            _ => return None,
        };
        match shape.mode {
            Mode::Mixed(rank) => self.sink.set(rank, own.rank()? as u64),
            mode => check(mode == own)?,
        }
        self.attributes(object, &shape.attributes)?;
        self.data(object, shape.mode.element(), &shape.data, shape.na, exclusive)
    }

    fn complex(&mut self, object: Sexp, parts: &[Vector<Slot>; 2]) -> Option<()> {
        check(object.kind() == Kind::Complex && !object.is_altrep() && object.len() as i64 <= MAX_LENGTH)?;
        for (at, part) in parts.iter().enumerate() {
            match part.data {
                Data::Items(ref items) if items.len() == 1 && object.len() == 1 => {
                    self.sink.set(items[0], object.complex_at(0)[at].to_bits());
                }
                Data::Stored { place: Place { base: Base::Frozen(address), stride: Some(stride), .. }, length } => {
                    let first = object.data_address() as usize + at * size_of::<f64>();
                    [(address, first), (stride, 2), (length, object.len())]
                        .into_iter()
                        .for_each(|(slot, bits)| self.sink.set(slot, bits as u64));
                }
                _ => return None,
            }
        }
        self.attributes(object, &parts[0].attributes)
    }

    fn attributes(&mut self, object: Sexp, attributes: &Attributes<Slot>) -> Option<()> {
        let parts = Parts::of(object)?;
        self.others(object, &parts, attributes.others)?;
        self.labels(parts.names, &attributes.names)?;
        self.labels(parts.levels, &attributes.levels)?;
        check(parts.dim.map_or(0, Sexp::len) == attributes.dim.len())?;
        for (at, (slot, dim)) in attributes.dim.iter().zip(parts.dim.iter().cycle()).enumerate() {
            self.sink.set(*slot, dim.integer_at(at) as u64);
        }
        match (&attributes.dimnames, parts.dimnames) {
            (Dimnames::None, None) => {}
            (Dimnames::Known { list, labels }, Some(dimnames)) => {
                self.sink.set(*list, dimnames.address() as u64);
                dimnames.elements().zip(labels).try_for_each(|(strings, shape)| self.labels(Some(strings), shape))?;
            }
            _ => return None,
        }
        Some(())
    }

    fn labels(&mut self, strings: Option<Sexp>, shape: &Labels<Slot>) -> Option<()> {
        match (strings.filter(|strings| !strings.is_null()), shape) {
            (None, Labels::None | Labels::Perhaps(_)) => Some(()),
            (Some(strings), _) if strings.kind() != Kind::String => None,
            (Some(strings), Labels::Known(data)) => self.data(strings, Element::Int64, data, Na::Maybe, false),
            (Some(strings), Labels::Perhaps(slot)) => {
                check(strings.len() == 1).and_then(|()| self.item(strings, 0, *slot))
            }
            _ => None,
        }
    }

    fn item(&mut self, object: Sexp, at: usize, slot: Slot) -> Option<()> {
        let bits = if object.kind() == Kind::String {
            self.holdings.note_string(object.element(at));
            object.element(at).address() as u64
        } else {
            rows::atom(object, at, slot.kind)?
        };
        self.sink.set(slot, bits);
        Some(())
    }

    fn data(&mut self, object: Sexp, element: Element, shape: &Data<Slot>, na: Na, exclusive: bool) -> Option<()> {
        let count = Some(object.len()).filter(|&count| count as i64 <= MAX_LENGTH)?;
        let has_no_na = || compact_range(object).is_some() || (0..count).all(|at| !object.is_na_at(at));
        check(na != Na::Never || has_no_na())?;
        match *shape {
            Data::Items(ref slots) => {
                check(slots.len() == count)?;
                slots.iter().enumerate().try_for_each(|(at, slot)| self.item(object, at, *slot))?;
            }
            Data::Range { first, step, length } => {
                let as_it_was = || self.holdings.expanded.iter().find(|seen| seen.0 == object).map(|seen| seen.1);
                let range = compact_range(object).or_else(as_it_was)?;
                [(first, range.0), (step, range.1), (length, count as i64)]
                    .into_iter()
                    .for_each(|(slot, bits)| self.sink.set(slot, bits as u64));
            }
            Data::Stored { place, length } => {
                self.holdings.expanded.extend(compact_range(object).map(|range| (object, range)));
                self.sink.set(length, count as u64);
                place.stride.into_iter().for_each(|stride| self.sink.set(stride, 1));
                match place.base {
                    Base::Frozen(slot) if self.sink.wants(slot) => {
                        let address = self.address(object, element);
                        self.sink.set(slot, address as u64);
                    }
                    Base::Frozen(_) => {}
                    Base::Owned(array) => self.lend(object, element, array, exclusive),
                }
            }
        }
        Some(())
    }

    fn address(&mut self, object: Sexp, element: Element) -> usize {
        if element == Element::Real && object.kind() != Kind::Double {
            let reals = self.holdings.buffer(element, object.len()).cast::<f64>();
            // SAFETY: the buffer has room for the vector's elements.
            (0..object.len()).for_each(|at| unsafe { reals.add(at).write(object.real_at(at)) });
            return reals as usize;
        }
        if object.kind() == Kind::String && self.holdings.checks_strings {
            object.elements().for_each(|string| self.holdings.note_string(string));
        }
        let address = object.data_address() as usize;
        self.holdings.origins.extend((self.holdings.inside_lists == 0).then_some((address, object)));
        address
    }

    fn lend(&mut self, object: Sexp, element: Element, array: Array, exclusive: bool) {
        let (length, is_strings) = (object.len(), object.kind() == Kind::String);
        if exclusive
            && !object.is_altrep()
            && !is_strings
            && (element == Element::Real) == (object.kind() == Kind::Double)
        {
            return self.sink.lend(array, object.data_address(), length, object.address());
        }
        // R must be told of each string that is stored in one of its vectors, so those are changed in a copy of ours.
        let (data, token) = if is_strings || (element == Element::Real) != (object.kind() == Kind::Double) {
            (self.holdings.buffer(element, length), 0)
        } else {
            let copy = Protected::new(Sexp::allocate_unguarded(object.kind(), length));
            copy.copy_attributes(object);
            let lent = (copy.data_address(), copy.address());
            self.holdings.objects.push(copy);
            lent
        };
        let from = self.address(object, element) as *const u8;
        if length > 0 {
            // SAFETY: both hold `length` such elements, and the copy is new.
            unsafe { data.copy_from_nonoverlapping(from, length * element.size()) };
        }
        self.sink.lend(array, data, length, token);
    }

    fn record(&mut self, object: Sexp, shape: &Record<Slot>, exclusive: bool) -> Option<()> {
        check(object.kind() == Kind::List && object.len() == shape.fields.len())?;
        let parts = Parts::of(object)?;
        self.others(object, &parts, shape.others)?;
        check(has_names(parts.names, shape))?;
        check(shape.others.is_none_or(|others| others.class == Class::Plain) || is_rectangular(object))?;
        object.elements().zip(&shape.fields).try_for_each(|(field, shape)| self.value(field, shape, exclusive))
    }

    fn list(&mut self, object: Sexp, shape: &List<Slot>) -> Option<()> {
        check(object.kind() == Kind::List && object.len() as i64 <= MAX_LENGTH)?;
        let parts = Parts::of(object).filter(|parts| parts.others.is_none())?;
        self.labels(parts.names, &shape.names)?;
        self.sink.set(shape.length, object.len() as u64);
        let mut columns = Vec::new();
        for ((_, slot), column) in shape.element.parts().into_iter().zip(&shape.columns) {
            let Base::Frozen(address) = *column else { return None };
            let data = if self.sink.wants(address) {
                self.holdings.buffer(slot.kind.element(), object.len())
            } else {
                std::ptr::null_mut()
            };
            self.sink.set(address, data as u64);
            columns.push(data as usize);
        }
        if self.holdings.skips_elements || object.is_empty() {
            return Some(());
        }
        self.holdings.inside_lists += 1;
        let may_share = !self.holdings.checks_strings;
        let mut row = |index| {
            flatten(object.element(index), &shape.element, false, &mut Row { columns: &columns, index }, self.holdings)
        };
        let fits = row(0)
            && match may_share.then(|| rows::flatten_in_parallel(object, &shape.element, &columns)).flatten() {
                Some(left) => left.into_iter().all(row),
                None => (1..object.len()).all(row),
            };
        self.holdings.inside_lists -= 1;
        check(fits)
    }
}

pub(super) fn has_names(names: Option<Sexp>, record: &Record<Slot>) -> bool {
    match (names, &record.names) {
        (None, None) => true,
        (Some(own), Some(names)) => own
            .elements()
            .zip(names.iter())
            .all(|(own, name)| own.bytes() == name.as_bytes() && own != Sexp::na_string()),
        _ => false,
    }
}
