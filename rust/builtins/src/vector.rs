//! Reading vectors and building new ones.

use alchemy_air::program::Guess;
use alchemy_air::shape::Kind;
use alchemy_air::tree::Name;
use alchemy_air::typed::{Array, Element, Memory, Operand, Origin, Range, Stmt, Type};
use alchemy_air::value::{Base, Data, Labels, MAX_WHOLE, Mode, Na, Place, SHORT, Value, Vector};

use crate::scalar::{INTEGERS, NA_INT};
use crate::{Emitter, Outcome, Scalar, unsupported};

/// The length, if it is a constant that suits registers.
pub fn short(length: Operand) -> Option<usize> {
    length.as_int().and_then(|length| usize::try_from(length).ok()).filter(|&length| length <= SHORT)
}

pub fn memory(base: Base, element: Element) -> Memory {
    match base {
        Base::Owned(array) => Memory::Array(array),
        Base::Frozen(address) => Memory::Frozen { element, address },
    }
}

/// Labels as a character vector whose NA is just another string.
pub fn strings(labels: &Data) -> Vector {
    Vector::plain(Mode::Character, labels.clone(), Na::Maybe)
}

pub fn labels(strings: Vector) -> Labels {
    Labels::Known(Box::new(strings.data))
}

/// Integers that are never NA.
pub fn integers(data: Data) -> Vector {
    Vector::plain(Mode::Integer, data, Na::Never)
}

pub fn counting(first: Operand, length: Operand) -> Data {
    Data::Range { first, step: Operand::ONE, length }
}

impl Emitter<'_> {
    /// The value, which must not be NULL here.
    pub fn present<'v>(&mut self, value: &'v Value) -> Outcome<&'v Value> {
        match value {
            Value::OrNull { present, value } => self.require(*present, "a value is NULL").map(|()| &**value),
            _ => Ok(value),
        }
    }

    pub fn vector(&mut self, value: &Value) -> Outcome<Vector> {
        match self.present(value)? {
            Value::Vector(vector) => Ok(vector.clone()),
            Value::Null => unsupported("a value is NULL"),
            Value::Record(_) | Value::List(_) => unsupported("a list stands where a vector was expected"),
            _ => unsupported("a value is of a class or type that is not compiled"),
        }
    }

    pub fn numbers(&mut self, value: &Value) -> Outcome<Vector> {
        let vector = self.vector(value)?;
        if vector.mode.is_character() { unsupported("a string stands where a number was expected") } else { Ok(vector) }
    }

    pub fn only_element(&mut self, vector: &Vector) -> Outcome<Scalar> {
        self.require_equal(vector.length(), Operand::ONE, "a value does not have length one")?;
        Ok(self.element(vector, Operand::ZERO))
    }

    pub fn number(&mut self, value: &Value) -> Outcome<Scalar> {
        let vector = self.numbers(value)?;
        self.only_element(&vector)
    }

    /// The text of a string that is known when compiling.
    pub fn constant_text(&self, value: &Value) -> Option<Name> {
        match value {
            Value::Vector(Vector { mode: Mode::Character, data: Data::Items(items), .. }) if items.len() == 1 => {
                self.text(items[0])
            }
            _ => None,
        }
    }

    /// The vector, or a string's NA for a written `NA` that is to stand among strings.
    pub fn na_to_suit(&mut self, vector: Vector, others: Mode) -> Vector {
        let is_na = vector.mode == Mode::Logical && matches!(&vector.data, Data::Items(items) if items[..] == [NA_INT]);
        if is_na && others.is_character() { Vector::from(self.na_of(others)).with(vector.attributes) } else { vector }
    }

    pub fn constant_labels(&mut self, names: &[Name]) -> Data {
        Data::Items(names.iter().map(|name| self.string(Some(name))).collect())
    }

    /// The element at a zero-based index that is within the vector.
    pub fn element(&mut self, vector: &Vector, index: Operand) -> Scalar {
        let element = self.unchecked_element(vector, index);
        if vector.na != Na::Unchecked {
            return element;
        }
        let missing = self.missing(element);
        let clean = self.speculate(Guess::NothingMissing, |e| e.not(missing));
        if clean && element.mode.element() == Element::Int32 {
            self.assume_within(element.value, INTEGERS);
        }
        element.or_na(!clean)
    }

    /// As [`Emitter::element`], without an exit.
    pub fn unchecked_element(&mut self, vector: &Vector, index: Operand) -> Scalar {
        let mode = vector.mode;
        let value = match vector.data {
            Data::Items(ref items) => return self.item(vector, items, index),
            Data::Range { first, step, .. } => {
                let distance = self.multiply(index, step);
                let value = self.add(first, distance);
                self.assume_within(value, if mode == Mode::Integer { INTEGERS } else { Range::symmetric(MAX_WHOLE) });
                value
            }
            Data::Stored { place, .. } => {
                let at = self.position_in(place, index);
                self.load(memory(place.base, mode.element()), at)
            }
        };
        Scalar { mode, value, na: vector.na != Na::Never }
    }

    fn item(&mut self, vector: &Vector, items: &[Operand], index: Operand) -> Scalar {
        let mode = vector.mode;
        let scalar = |e: &Self, value: Operand| {
            let may_be_na = match value {
                Operand::Real(bits) => f64::from_bits(bits).is_nan(),
                _ => e.type_of(value) == mode.element().loaded_as(),
            };
            Scalar { mode, value, na: may_be_na && vector.na != Na::Never }
        };
        match (index.as_int().and_then(|index| items.get(index as usize)), items) {
            (Some(&item), _) | (None, &[item]) => scalar(self, item),
            (None, []) => self.na_of(mode),
            (None, _) if items.len() > SHORT => {
                let array = self.spill(vector, items);
                Scalar { mode, value: self.load(Memory::Array(array), index), na: vector.na != Na::Never }
            }
            (None, [first, rest @ ..]) => (1..).zip(rest).fold(scalar(self, *first), |chosen, (at, &item)| {
                let here = self.equal(index, Operand::Int(at));
                self.either(here, scalar(self, item), chosen, mode)
            }),
        }
    }

    fn spill(&mut self, vector: &Vector, items: &[Operand]) -> Array {
        let array = self.allocate(vector.mode.element(), Operand::Int(items.len() as i64));
        for at in (0..items.len() as i64).map(Operand::Int) {
            let item = self.item(vector, items, at);
            let stored = self.stored(item, vector.mode);
            self.store(array, at, stored);
        }
        array
    }

    pub fn position_in(&mut self, place: Place, index: Operand) -> Operand {
        let distance = self.multiply(index, place.stride.unwrap_or(Operand::ONE));
        self.add(place.offset.unwrap_or(Operand::ZERO), distance)
    }

    /// A new vector, from a function that computes each element independently.
    pub fn build(
        &mut self,
        mode: Mode,
        length: Operand,
        mut element: impl FnMut(&mut Self, Operand) -> Outcome<Scalar>,
    ) -> Outcome<Vector> {
        let Some(count) = short(length) else { return self.build_stored(mode, length, element) };
        let scalars = (0..count).map(|at| element(self, Operand::Int(at as i64))).collect::<Outcome<Vec<_>>>()?;
        Ok(self.items(mode, &scalars))
    }

    pub fn items(&mut self, mode: Mode, scalars: &[Scalar]) -> Vector {
        let na = scalars.iter().map(|scalar| scalar.na_state()).max().unwrap_or(Na::Never);
        Vector::plain(mode, Data::Items(scalars.iter().map(|&scalar| self.widen(scalar, mode).value).collect()), na)
    }

    fn build_stored(
        &mut self,
        mode: Mode,
        length: Operand,
        element: impl FnOnce(&mut Self, Operand) -> Outcome<Scalar>,
    ) -> Outcome<Vector> {
        let array = self.allocate(mode.element(), length);
        let na = self.each(Origin::ElementWise, length, |e, index| {
            let scalar = element(e, index)?;
            let stored = e.stored(scalar, mode);
            e.store(array, index, stored);
            Ok(scalar.na_state())
        })?;
        Ok(Vector::plain(mode, Data::owned(array, length), na))
    }

    /// A new vector of elements of `source`, from a function that gives the index of each.
    pub fn rearrange(
        &mut self,
        source: &Vector,
        length: Operand,
        mut index_of: impl FnMut(&mut Self, Operand) -> Outcome<Operand>,
    ) -> Outcome<Vector> {
        let source = match &source.data {
            Data::Items(items) if items.len() > SHORT && short(length).is_none() => self.copied(source, source.mode)?,
            _ => source.clone(),
        };
        let in_registers = short(length).is_some();
        let result = self.build(source.mode, length, |e, at| {
            let index = index_of(e, at)?;
            Ok(if in_registers { e.element(&source, index) } else { e.unchecked_element(&source, index) })
        })?;
        Ok(if in_registers { result } else { Vector { na: source.na, ..result } })
    }

    /// The vector in an array of its own, in a mode at least as wide.
    pub fn copied(&mut self, vector: &Vector, mode: Mode) -> Outcome<Vector> {
        let (length, element) = (vector.length(), mode.element());
        let data = match &vector.data {
            Data::Stored { place, .. }
                if vector.mode.element() == element
                    && let Some(from) = self.direct(*place, element) =>
            {
                let (to, exit) = (self.kernel.new_array(element, false), self.memory_exit());
                self.push(Stmt::Copy { to, from, length, exit });
                Data::owned(to, length)
            }
            Data::Items(items) => {
                let scalars: Vec<_> =
                    (0..items.len()).map(|at| self.item(vector, items, Operand::Int(at as i64))).collect();
                let widened = self.items(mode, &scalars);
                let Data::Items(items) = &widened.data else { unreachable!("`items` gives items") };
                Data::owned(self.spill(&widened, items), length)
            }
            _ => self.build_stored(mode, length, |e, index| Ok(e.unchecked_element(vector, index)))?.data,
        };
        Ok(Vector { mode, data, ..vector.clone() })
    }

    /// The memory of a place, if its elements are next to each other from the start.
    fn direct(&mut self, place: Place, element: Element) -> Option<Memory> {
        match place {
            Place { stride: Some(_), .. } | Place { base: Base::Owned(_), offset: Some(_), .. } => None,
            _ => Some(memory(self.without_offset(place, element).base, element)),
        }
    }

    /// A frozen place with its offset worked into its address.
    pub fn without_offset(&mut self, place: Place, element: Element) -> Place {
        let Place { base: Base::Frozen(address), offset: Some(offset), stride } = place else { return place };
        let bytes = self.multiply(offset, Operand::Int(element.size() as i64));
        Place { base: Base::Frozen(self.add(address, bytes)), offset: None, stride }
    }

    /// The elements next to each other, in a mode at least as wide, as a routine takes them.
    pub fn contiguous(&mut self, vector: &Vector, mode: Mode) -> Outcome<Memory> {
        if let Data::Stored { place, .. } = vector.data
            && vector.mode.element() == mode.element()
            && let Some(memory) = self.direct(place, mode.element())
        {
            return Ok(memory);
        }
        Ok(Memory::Array(self.copied_array(vector, mode)?))
    }

    pub fn copied_array(&mut self, vector: &Vector, mode: Mode) -> Outcome<Array> {
        Ok(self.copied(vector, mode)?.data.array().expect("a copy has an array"))
    }

    /// The vector in a mode at least as wide, copied only if it must be.
    pub fn widened(&mut self, vector: &Vector, mode: Mode) -> Outcome<Vector> {
        match &vector.data {
            Data::Items(items) => {
                let scalars: Vec<_> =
                    (0..items.len()).map(|at| self.item(vector, items, Operand::Int(at as i64))).collect();
                Ok(self.items(mode, &scalars).with(vector.attributes.clone()))
            }
            Data::Stored { .. } if vector.mode.element() != mode.element() => self.copied(vector, mode),
            _ => Ok(Vector { mode, ..vector.clone() }),
        }
    }

    /// The zero-based indices at which the test holds.
    pub fn indices_where(
        &mut self,
        length: Operand,
        mut test: impl FnMut(&mut Self, Operand) -> Outcome<Operand>,
    ) -> Outcome<Data> {
        let array = self.allocate(Element::Int32, length);
        // Storing every index and stepping past only the wanted ones needs no branch.
        let [count] = self.fold(length, [Operand::ZERO], |e, index, [count]| {
            let holds = test(e, index)?;
            e.store(array, count, index);
            let step = e.int(Scalar::logical(holds));
            Ok([e.add(count, step)])
        })?;
        self.assume_within(count, Kind::Length.range());
        Ok(Data::owned(array, count))
    }

    /// The elements at zero-based indices that are all within the vector, without attributes.
    pub fn gather(&mut self, vector: &Vector, indices: &Data) -> Outcome<Vector> {
        let length = indices.length();
        let data = match (&vector.data, indices) {
            (&Data::Stored { place, .. }, &Data::Range { first, step, .. }) if short(length).is_none() => {
                let offset = Some(self.position_in(place, first)).filter(|&offset| offset != Operand::ZERO);
                let stride = self.multiply(step, place.stride.unwrap_or(Operand::ONE));
                Data::Stored {
                    place: Place { offset, stride: (stride != Operand::ONE).then_some(stride), ..place },
                    length,
                }
            }
            _ => {
                let indices = integers(indices.clone());
                return self.rearrange(vector, length, |e, at| Ok(e.element(&indices, at).value));
            }
        };
        Ok(Vector::plain(vector.mode, data, vector.na))
    }

    pub fn gather_labels(&mut self, from: &Labels, indices: &Data) -> Outcome<Labels> {
        Ok(match from {
            Labels::Known(data) => labels(self.gather(&strings(data), indices)?),
            Labels::Perhaps(_) if indices.length() == Operand::ONE => from.clone(),
            _ => from.lost(),
        })
    }

    pub fn without_missing(&mut self, vector: &Vector) -> Outcome<Vector> {
        if vector.na == Na::Never && vector.mode.element().loaded_as() == Type::Int {
            return Ok(vector.clone().bare());
        }
        let kept = self.indices_where(vector.length(), |e, index| {
            let element = e.unchecked_element(vector, index).or_na(true);
            let missing = e.missing(element);
            Ok(e.not(missing))
        })?;
        Ok(Vector { na: Na::Never, ..self.gather(vector, &kept)? })
    }
}
