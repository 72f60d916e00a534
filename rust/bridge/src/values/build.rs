//! Makes R values from what a kernel has left in its slots.
//!
//! Everything here allocates, so it runs under `unwind_protect`, and what it returns is not protected.

use std::cell::RefCell;
use std::rc::Rc;

use alchemy_air::shape::{Kind as Atom, Shape, Slot};
use alchemy_air::tree::Name;
use alchemy_air::typed::{Array, Element};
use alchemy_air::value::{Attributes, Base, Data, Dimnames, Labels, List, Mode, NA_INTEGER, Record, Value, Vector};

use super::Parts;
use super::flatten::has_names;
use crate::r::{self, Kind, Protected, Sexp, symbol};

/// Where atoms come from.
pub trait Source {
    fn get(&self, slot: Slot) -> u64;

    /// An array's memory, and the R vector that holds it, if one does.
    fn contents(&self, _array: Array) -> (*const u8, Option<Sexp>) {
        unreachable!("only a kernel's own results have arrays");
    }

    fn address(&self, base: Base<Slot>) -> (*const u8, Option<Sexp>) {
        match base {
            Base::Frozen(address) => (self.get(address) as *const u8, None),
            Base::Owned(array) => self.contents(array),
        }
    }
}

/// One element of a list.
pub struct Row<'s> {
    pub owner: &'s dyn Source,
    pub list: &'s List<Slot>,
    pub index: usize,
}

impl Source for Row<'_> {
    fn get(&self, slot: Slot) -> u64 {
        // SAFETY: each column holds an element of its slot's kind for every row that the kernel has finished.
        unsafe {
            read(self.owner.address(self.list.columns[slot.index as usize]).0, slot.kind.element(), self.index as isize)
        }
    }
}

/// # Safety
/// `data` must hold such an element at `index`.
unsafe fn read(data: *const u8, element: Element, index: isize) -> u64 {
    // SAFETY: the caller vouches for it.
    unsafe {
        match element {
            Element::Int32 => i64::from(data.cast::<i32>().offset(index).read()) as u64,
            Element::Int64 | Element::Real => data.cast::<u64>().offset(index).read(),
        }
    }
}

pub struct Builder<'b> {
    /// The R vectors whose memory the kernel has read.
    origins: &'b [(usize, Sexp)],
    /// The R vectors that have been taken over from arrays, which may not be given other attributes again.
    adopted: &'b RefCell<Vec<Sexp>>,
    /// The records in a list share one vector of names.
    field_names: RefCell<Vec<(Rc<[Name]>, Protected)>>,
}

fn object_at(address: u64) -> Sexp {
    // SAFETY: atoms of this kind are addresses of objects that the kernel's inputs keep alive.
    unsafe { Sexp::from_address(address as usize) }
}

/// Stores an atom as an element of a new vector.
fn store(vector: Sexp, kind: Kind, at: usize, atom: Atom, bits: u64) {
    let real = f64::from_bits(bits);
    // SAFETY: the vector is new and no ALTREP, and no other slice of it is in use.
    unsafe {
        match (kind, atom) {
            (Kind::String, _) => vector.set_element(at, object_at(bits)),
            (Kind::Double, Atom::Real) => vector.doubles_mut()[at] = real,
            (Kind::Double, _) => vector.doubles_mut()[at] = bits as i64 as f64,
            (_, Atom::Real) => vector.integers_mut()[at] = if real.is_nan() { NA_INTEGER as i32 } else { real as i32 },
            _ => vector.integers_mut()[at] = bits as i32,
        }
    }
}

impl<'b> Builder<'b> {
    pub fn new(origins: &'b [(usize, Sexp)], adopted: &'b RefCell<Vec<Sexp>>) -> Self {
        Builder { origins, adopted, field_names: RefCell::default() }
    }

    pub fn value(&self, shape: &Shape, source: &dyn Source) -> Sexp {
        match shape {
            Value::Null => Sexp::null(),
            Value::OrNull { present, .. } if source.get(*present) == 0 => Sexp::null(),
            Value::OrNull { value, .. } => self.value(value, source),
            Value::Opaque(address) => object_at(source.get(*address)),
            Value::Vector(vector) => self.vector(vector, source),
            Value::Complex(parts) => self.complex(parts, source),
            Value::Record(record) => self.record(record, source, None),
            Value::List(list) => {
                let result = Sexp::allocate_unguarded(Kind::List, source.get(list.length) as usize);
                Sexp::keeping(&[result], || {
                    self.fill(result, 0, list, result.len(), source);
                    self.labels(&list.names, source)
                        .into_iter()
                        .for_each(|names| result.set_attribute(symbol!("names"), names));
                    result
                })
            }
            Value::Function(_) => unreachable!("functions are never shown to R"),
        }
    }

    /// As [`Builder::value`] for the new value of a variable. A record that only the variable holds is changed in
    /// place, so that the vectors in it do not come to look shared.
    pub fn replacement(&self, shape: &Shape, source: &dyn Source, old: Option<Sexp>) -> Sexp {
        match shape {
            Value::Record(record) => self.record(record, source, old),
            _ => self.value(shape, source),
        }
    }

    /// The first `count` elements of a list, if each is one bare double. That is by far the commonest result of a map.
    pub fn doubles<'s>(list: &List<Slot>, count: usize, source: &'s dyn Source) -> Option<&'s [f64]> {
        let Value::Vector(Vector { mode: Mode::Double, data: Data::Items(items), attributes, .. }) = &*list.element
        else {
            return None;
        };
        let [Slot { kind: Atom::Real, index }] = items[..] else { return None };
        let column = source.address(list.columns[index as usize]).0;
        // SAFETY: the column holds a real for each row that the kernel has finished, and lives as long as `source`.
        (attributes.is_empty() && count > 0).then(|| unsafe { std::slice::from_raw_parts(column.cast(), count) })
    }

    /// Stores the first `count` elements of a list in an R list, from `start` on.
    pub fn fill(&self, target: Sexp, start: usize, list: &List<Slot>, count: usize, source: &dyn Source) {
        if let Some(doubles) = Builder::doubles(list, count, source) {
            return (start..).zip(doubles).for_each(|(at, &value)| target.set_element(at, Sexp::double(value)));
        }
        for index in 0..count {
            target.set_element(start + index, self.value(&list.element, &Row { owner: source, list, index }));
        }
    }

    fn record(&self, record: &Record<Slot>, source: &dyn Source, old: Option<Sexp>) -> Sexp {
        let from = record.others.map(|others| object_at(source.get(others.from)));
        let is_same = |old: &Sexp| {
            let fits = old.kind() == Kind::List && !old.is_shared() && old.len() == record.fields.len();
            fits && Parts::of(*old)
                .is_some_and(|parts| has_names(parts.names, record) && parts.others.map(|_| *old) == from)
        };
        let old = old.filter(is_same);
        let result = old.unwrap_or_else(|| Sexp::allocate_unguarded(Kind::List, record.fields.len()));
        Sexp::keeping(&[result], || {
            for (at, field) in record.fields.iter().enumerate() {
                let before = old.map(|old| old.element(at));
                let value = self.replacement(field, source, before);
                if before != Some(value) {
                    result.set_element(at, value);
                }
            }
            match (old, from, &record.names) {
                (None, Some(from), _) => result.copy_attributes(from),
                (None, None, Some(names)) => result.set_attribute(symbol!("names"), self.field_names(names)),
                _ => {}
            }
            result
        })
    }

    fn field_names(&self, names: &Rc<[Name]>) -> Sexp {
        let mut known = self.field_names.borrow_mut();
        let at = known.iter().position(|(known, _)| Rc::ptr_eq(known, names)).unwrap_or_else(|| {
            known.push((names.clone(), Sexp::from_strings(names)));
            known.len() - 1
        });
        *known[at].1
    }

    pub fn labels(&self, labels: &Labels<Slot>, source: &dyn Source) -> Option<Sexp> {
        match labels {
            Labels::Known(data) => {
                let whole = self.existing(Kind::String, data, source).filter(|strings| !strings.has_attributes());
                Some(whole.unwrap_or_else(|| self.elements(Kind::String, Element::Int64, data, source)))
            }
            Labels::Perhaps(label) => {
                Some(source.get(*label)).filter(|&label| label != 0).map(|label| Sexp::string_of(object_at(label)))
            }
            Labels::None | Labels::Unknown => None,
        }
    }

    pub fn kind(mode: Mode<Slot>, source: &dyn Source) -> Kind {
        match mode {
            Mode::Logical => Kind::Logical,
            Mode::Integer => Kind::Integer,
            Mode::Double => Kind::Double,
            Mode::Character => Kind::String,
            Mode::Mixed(rank) => Builder::kind(Mode::of_rank(source.get(rank) as i64), source),
        }
    }

    pub fn length(data: &Data<Slot>, source: &dyn Source) -> usize {
        match data {
            Data::Items(items) => items.len(),
            Data::Range { length, .. } | Data::Stored { length, .. } => source.get(*length) as usize,
        }
    }

    /// The R vector that holds exactly these elements, if there is one.
    fn existing(&self, kind: Kind, data: &Data<Slot>, source: &dyn Source) -> Option<Sexp> {
        let Data::Stored { place, length } = data else { return None };
        let whole = place.offset.is_none_or(|offset| source.get(offset) == 0)
            && place.stride.is_none_or(|stride| source.get(stride) == 1);
        let (address, holder) = source.address(place.base);
        let origin = || {
            self.origins
                .iter()
                .find(|origin| origin.0 == address as usize && place.base.array().is_none())
                .map(|origin| origin.1)
        };
        holder
            .or_else(origin)
            .filter(|vector| whole && vector.kind() == kind && vector.len() as u64 == source.get(*length))
    }

    fn vector(&self, vector: &Vector<Slot>, source: &dyn Source) -> Sexp {
        let (kind, attributes) = (Builder::kind(vector.mode, source), &vector.attributes);
        let names = self.labels(&attributes.names, source).unwrap_or(Sexp::null());
        Sexp::keeping(&[names], || {
            let existing = self.existing(kind, &vector.data, source);
            let is_ours = |existing: &Sexp| {
                vector.data.array().is_some() && !existing.has_attributes() && !self.adopted.borrow().contains(existing)
            };
            let result = match existing {
                Some(existing) if has_exactly(existing, attributes, names, source) => existing,
                _ => {
                    let bare = existing
                        .filter(is_ours)
                        .unwrap_or_else(|| self.elements(kind, vector.mode.element(), &vector.data, source));
                    Sexp::keeping(&[bare], || decorate(self, bare, attributes, names, source));
                    bare
                }
            };
            self.adopted.borrow_mut().extend(existing.filter(|_| vector.data.array().is_some()));
            result
        })
    }

    fn complex(&self, parts: &[Vector<Slot>; 2], source: &dyn Source) -> Sexp {
        let result = Sexp::allocate_unguarded(Kind::Complex, Builder::length(&parts[0].data, source));
        Sexp::keeping(&[result], || {
            for (part, vector) in parts.iter().enumerate() {
                let reals = self.elements(Kind::Double, Element::Real, &vector.data, source);
                for (at, &real) in reals.doubles().unwrap_or_default().iter().take(result.len()).enumerate() {
                    // SAFETY: the vector is new, and each of its elements is two doubles.
                    unsafe { result.data_address().cast::<f64>().add(2 * at + part).write(real) };
                }
            }
            let names = self.labels(&parts[0].attributes.names, source).unwrap_or(Sexp::null());
            Sexp::keeping(&[names], || decorate(self, result, &parts[0].attributes, names, source));
            result
        })
    }

    /// A new vector without attributes.
    fn elements(&self, kind: Kind, element: Element, data: &Data<Slot>, source: &dyn Source) -> Sexp {
        let length = Builder::length(data, source);
        if let (Kind::Integer, &Data::Range { first, step, .. }, 2..) = (kind, data, length)
            && let (first, step @ (1 | -1)) = (source.get(first) as i64, source.get(step) as i64)
        {
            return r::colon(first as i32, (first + step * (length as i64 - 1)) as i32);
        }
        let vector = Sexp::allocate_unguarded(kind, length);
        Builder::write(vector, 0, element, data, source);
        vector
    }

    /// Stores elements in a new vector of a type at least as wide, from `start` on.
    pub fn write(vector: Sexp, start: usize, element: Element, data: &Data<Slot>, source: &dyn Source) {
        let (kind, length) = (vector.kind(), Builder::length(data, source));
        assert!(start + length <= vector.len());
        match *data {
            Data::Items(ref items) => {
                (start..).zip(items).for_each(|(at, item)| store(vector, kind, at, item.kind, source.get(*item)))
            }
            Data::Range { first, step, .. } => {
                let (first, step) = (source.get(first) as i64, source.get(step) as i64);
                (0..length)
                    .for_each(|at| store(vector, kind, start + at, Atom::Whole, (first + at as i64 * step) as u64));
            }
            Data::Stored { place, .. } => {
                let distance = |slot: Option<Slot>, default| slot.map_or(default, |slot| source.get(slot) as isize);
                let (from, offset, stride) =
                    (source.address(place.base).0, distance(place.offset, 0), distance(place.stride, 1));
                let (size, atom) = (element.size(), if element == Element::Real { Atom::Real } else { Atom::Int32 });
                // SAFETY: the kernel keeps its places within their memory, and the vector has room, as asserted.
                unsafe {
                    if stride == 1
                        && length > 0
                        && kind != Kind::String
                        && (kind == Kind::Double) == (element == Element::Real)
                    {
                        vector
                            .data_address()
                            .add(start * size)
                            .copy_from_nonoverlapping(from.offset(offset * size as isize), length * size);
                    } else {
                        (0..length).for_each(|at| {
                            store(vector, kind, start + at, atom, read(from, element, offset + at as isize * stride))
                        });
                    }
                }
            }
        }
    }
}

/// R's own list of dimnames, if the vector has kept one.
fn dimnames_list(attributes: &Attributes<Slot>, source: &dyn Source) -> Option<Sexp> {
    let Dimnames::Known { list, .. } = attributes.dimnames else { return None };
    Some(source.get(list)).filter(|&address| address != 0).map(object_at)
}

fn has_exactly(object: Sexp, attributes: &Attributes<Slot>, names: Sexp, source: &dyn Source) -> bool {
    let Some(parts) = Parts::of(object) else { return false };
    let dim = parts.dim.into_iter().flat_map(|dim| (0..dim.len()).map(move |at| dim.integer_at(at) as u64));
    let same_others = match attributes.others {
        None => parts.others.is_none(),
        Some(others) => {
            parts.others == Some((others.class, others.first))
                && object.shares_attributes(object_at(source.get(others.from)))
        }
    };
    same_others
        && parts.names.unwrap_or(Sexp::null()) == names
        && parts.dimnames.is_none() == attributes.dimnames.is_none()
        && parts.dimnames == dimnames_list(attributes, source)
        && dim.eq(attributes.dim.iter().map(|extent| source.get(*extent)))
}

fn decorate(builder: &Builder, vector: Sexp, attributes: &Attributes<Slot>, names: Sexp, source: &dyn Source) {
    if let Some(others) = attributes.others {
        let from = object_at(source.get(others.from));
        if !others.first {
            return vector.copy_attributes(from);
        }
        vector.copy_other_attributes(from);
    }
    if !names.is_null() {
        vector.set_attribute(symbol!("names"), names);
    }
    if !attributes.dim.is_empty() {
        let dim = Sexp::allocate_unguarded(Kind::Integer, attributes.dim.len());
        attributes
            .dim
            .iter()
            .enumerate()
            .for_each(|(at, extent)| store(dim, Kind::Integer, at, Atom::Length, source.get(*extent)));
        vector.set_attribute(symbol!("dim"), dim);
    }
    let Dimnames::Known { labels, .. } = &attributes.dimnames else { return };
    let list = dimnames_list(attributes, source).unwrap_or_else(|| {
        let list = Sexp::allocate_unguarded(Kind::List, labels.len());
        Sexp::keeping(&[list], || {
            for (at, labels) in labels.iter().enumerate() {
                list.set_element(at, builder.labels(labels, source).unwrap_or(Sexp::null()));
            }
        });
        list
    });
    Sexp::keeping(&[list], || vector.set_attribute(symbol!("dimnames"), list));
}
