//! Bringing values into a given shape, and the rows of lists.

use std::rc::Rc;

use alchemy_air::shape::{ANY_ARRAY, Kind, Mapping, Path, Shape, Slot};
use alchemy_air::typed::{Array, Element, Memory, Op, Operand, Origin, Stmt, Type};
use alchemy_air::value::{Attributes, Base, Data, Dimnames, Labels, List, Mode, Place, Record, Value, Vector};

use crate::vector::{labels, memory, strings};
use crate::{Emitter, Outcome, Scalar, unsupported};

/// Fills a shape with zeros and empty arrays.
struct Zeros<'e, 'a>(&'e mut Emitter<'a>);

impl Mapping<Slot, Operand> for Zeros<'_, '_> {
    fn atom(&mut self, _: Path, _: &dyn Fn(Type) -> Kind, slot: &Slot) -> Operand {
        match slot.kind.ty() {
            Type::Bool => Operand::FALSE,
            Type::Int => Operand::ZERO,
            Type::Real => Operand::real(0.0),
        }
    }

    fn array(&mut self, _: Path, element: Element, _: Array) -> Array {
        self.0.allocate(element, Operand::ZERO)
    }
}

impl Emitter<'_> {
    pub fn shape_of(&self, value: &Value) -> Shape {
        value.shape(&self.kernel)
    }

    /// A value of this shape whose atoms are zero and whose arrays are empty.
    pub fn zeros(&mut self, shape: &Shape) -> Value {
        shape.map(&mut Zeros(self))
    }

    /// The same value in the structure of a shape that holds it. Each of its arrays is either the shape's
    /// own, or a new one that nothing else refers to.
    pub fn conform(&mut self, value: &Value, shape: &Shape) -> Outcome<Value> {
        Ok(match (value, shape) {
            (Value::Null, Value::OrNull { .. }) => self.zeros(shape),
            (_, Value::OrNull { value: inner, .. }) => {
                let (present, value) = match value {
                    Value::OrNull { present, value } => (*present, &**value),
                    _ => (Operand::TRUE, value),
                };
                let mut value = self.conform(value, inner)?;
                if let Value::Vector(Vector { data: Data::Stored { length, .. }, .. }) = &mut value {
                    *length = self.select(present, *length, Operand::ZERO);
                }
                Value::OrNull { present, value: Box::new(value) }
            }
            (Value::Vector(vector), Value::Vector(shape)) => Value::Vector(self.conform_vector(vector, shape)?),
            (Value::Complex(parts), Value::Complex(shapes)) => Value::Complex(Box::new([
                self.conform_vector(&parts[0], &shapes[0])?,
                self.conform_vector(&parts[1], &shapes[1])?,
            ])),
            (Value::Record(record), Value::Record(shape)) => {
                let fields = record.fields.iter().zip(&shape.fields).map(|(field, shape)| self.conform(field, shape));
                Value::Record(Record { fields: fields.collect::<Outcome<_>>()?, ..record.clone() })
            }
            (Value::List(list), Value::List(shape)) => Value::List(self.conform_list(list, shape)?),
            _ => value.clone(),
        })
    }

    fn conform_vector(&mut self, vector: &Vector, shape: &Vector<Slot>) -> Outcome<Vector> {
        let mode = if matches!(shape.mode, Mode::Mixed(_)) { Mode::Mixed(self.rank(vector.mode)) } else { vector.mode };
        let (from, to) = (&vector.attributes, &shape.attributes);
        let dimnames = match (&from.dimnames, &to.dimnames) {
            (Dimnames::Known { list, labels }, Dimnames::Known { labels: shapes, .. }) => {
                let labels = labels.iter().zip(shapes).map(|(labels, shape)| self.conform_labels(labels, shape));
                Dimnames::Known { list: *list, labels: labels.collect::<Outcome<_>>()? }
            }
            (_, Dimnames::None) => Dimnames::None,
            _ => Dimnames::Unknown,
        };
        let names = self.conform_labels(&from.names, &to.names)?;
        let levels = self.conform_labels(&from.levels, &to.levels)?;
        let attributes = Attributes { names, dimnames, levels, ..from.clone() };
        Ok(Vector { mode, data: self.conform_data(vector, mode, &shape.data)?, na: shape.na, attributes })
    }

    fn conform_data(&mut self, vector: &Vector, mode: Mode, shape: &Data<Slot>) -> Outcome<Data> {
        let (length, element) = (vector.length(), mode.element());
        Ok(match (shape, &vector.data) {
            (Data::Items(slots), _) => Data::Items(
                ((0..).map(Operand::Int).zip(slots))
                    .map(|(at, slot)| {
                        let item = self.unchecked_element(vector, at);
                        self.held_as(item, slot.kind)
                    })
                    .collect(),
            ),
            (Data::Range { .. }, data) => data.clone(),
            (_, data) if shape.array().is_some() && shape.array() == data.whole_array() => data.clone(),
            _ if shape.array().is_some() => self.copied(vector, mode)?.data,
            (Data::Stored { place: wanted, .. }, data) => {
                let place = match *data {
                    Data::Stored { place: place @ Place { base: Base::Frozen(_), .. }, .. }
                        if vector.mode.element() == element && (place.stride.is_none() || wanted.stride.is_some()) =>
                    {
                        self.without_offset(place, element)
                    }
                    _ => {
                        let memory = self.contiguous(vector, mode)?;
                        Place::whole(self.freeze(memory, length)?)
                    }
                };
                let stride = wanted.stride.map(|_| place.stride.unwrap_or(Operand::ONE));
                Data::Stored { place: Place { stride, ..place }, length }
            }
        })
    }

    fn conform_labels(&mut self, from: &Labels, shape: &Labels<Slot>) -> Outcome<Labels> {
        Ok(match (shape, from) {
            (Labels::None, _) => Labels::None,
            (Labels::Known(shape), Labels::Known(data)) => {
                Labels::Known(Box::new(self.conform_data(&strings(data), Mode::Character, shape)?))
            }
            (Labels::Perhaps(_), _) if let Some(label) = self.label_or_zero(from) => Labels::Perhaps(label),
            _ => Labels::Unknown,
        })
    }

    /// The name of a vector of length one, or zero, if that is known.
    pub fn label_or_zero(&mut self, labels: &Labels) -> Option<Operand> {
        match labels {
            Labels::None => Some(Operand::ZERO),
            Labels::Perhaps(label) => Some(*label),
            Labels::Known(data) => Some(self.unchecked_element(&strings(data), Operand::ZERO).value),
            Labels::Unknown => None,
        }
    }

    fn freeze(&mut self, memory: Memory, length: Operand) -> Outcome<Base> {
        let Memory::Frozen { address, .. } = memory else {
            let address = self.emit(Op::Freeze(memory, length));
            let (frozen, exit) = (self.not_equal(address, Operand::ZERO), self.memory_exit());
            self.check(frozen, exit);
            return Ok(Base::Frozen(address));
        };
        Ok(Base::Frozen(address))
    }

    fn conform_list(&mut self, list: &List, shape: &List<Slot>) -> Outcome<List> {
        let names = self.conform_labels(&list.names, &shape.names)?;
        let rebuilt = list.element != shape.element;
        let list = if rebuilt { self.reshaped(list, &shape.element)? } else { list.clone() };
        let columns = (shape.element.parts().into_iter().zip(list.columns.iter().zip(&shape.columns)))
            .map(|((_, slot), (&column, wanted))| {
                let from = memory(column, slot.kind.element());
                match wanted {
                    Base::Frozen(_) => self.freeze(from, list.length),
                    _ if rebuilt || wanted.array() == column.array() => Ok(column),
                    _ => {
                        let (to, exit) = (self.kernel.new_array(slot.kind.element(), false), self.memory_exit());
                        self.push(Stmt::Copy { to, from, length: list.length, exit });
                        Ok(Base::Owned(to))
                    }
                }
            })
            .collect::<Outcome<_>>()?;
        Ok(List { columns, names, ..list })
    }

    /// A list with room for `length` elements, which are yet to be stored.
    pub fn new_list(&mut self, element: Rc<Shape>, length: Operand) -> List {
        let columns =
            element.parts().iter().map(|(_, slot)| Base::Owned(self.allocate(slot.kind.element(), length))).collect();
        List { length, element, columns, names: Labels::None }
    }

    /// A copy of the list with elements of a shape at least as wide.
    pub fn reshaped(&mut self, list: &List, element: &Rc<Shape>) -> Outcome<List> {
        let copy = self.new_list(element.clone(), list.length);
        self.each(Origin::ElementWise, list.length, |e, index| {
            let row = e.row(list, index);
            let row = e.conform(&row, element)?;
            e.store_row(&copy, index, &row);
            Ok(())
        })?;
        Ok(List { names: list.names.clone(), ..copy })
    }

    /// The element at a zero-based index that is within the list.
    pub fn row(&mut self, list: &List, index: Operand) -> Value {
        list.element.map_atoms(|slot| {
            let atom = self.load(memory(list.columns[slot.index as usize], slot.kind.element()), index);
            self.assume_within(atom, slot.kind.range());
            if slot.kind == Kind::Bool { self.not_equal(atom, Operand::ZERO) } else { atom }
        })
    }

    /// Stores a value that conforms to the list's elements. The list must own its columns.
    pub fn store_row(&mut self, list: &List, index: Operand, row: &Value) {
        for ((_, atom), column) in row.parts().into_iter().zip(&list.columns) {
            let atom = self.int(Scalar::logical(atom));
            self.store(column.array().expect("the list owns its columns"), index, atom);
        }
    }

    /// The shape of a list's elements that holds all of these values.
    pub fn element_shape(&self, shapes: impl IntoIterator<Item = Shape>) -> Outcome<Rc<Shape>> {
        let mut shapes = shapes.into_iter();
        let first = shapes.next().unwrap_or(Value::Null).settled();
        match shapes.try_fold(first, |joined, shape| joined.join(&shape)) {
            Some(shape) if !shape.holds_function() => Ok(Rc::new(shape.frozen().renumbered())),
            _ => unsupported("the elements of a list are of different kinds"),
        }
    }

    /// A list or record as a list.
    pub fn list(&mut self, value: &Value) -> Outcome<List> {
        let record = match self.present(value)? {
            Value::List(list) => return Ok(list.clone()),
            Value::Record(record) => record,
            _ => return unsupported("a list was expected"),
        };
        let element = self.element_shape(record.fields.iter().map(|field| self.shape_of(field)))?;
        let list = self.new_list(element, Operand::Int(record.fields.len() as i64));
        for (at, field) in (0..).zip(&record.fields) {
            let row = self.conform(field, &list.element)?;
            self.store_row(&list, Operand::Int(at), &row);
        }
        Ok(List { names: self.names(value)?, ..list })
    }

    /// The length of a vector, a list or NULL.
    pub fn length(&mut self, value: &Value) -> Outcome<Operand> {
        match value {
            Value::Null => Ok(Operand::ZERO),
            Value::OrNull { present, value } => {
                let length = self.length(value)?;
                Ok(self.select(*present, length, Operand::ZERO))
            }
            Value::Record(record) => Ok(Operand::Int(record.fields.len() as i64)),
            Value::List(list) => Ok(list.length),
            Value::Complex(parts) => Ok(parts[0].length()),
            _ => Ok(self.vector(value)?.length()),
        }
    }

    pub fn names(&mut self, value: &Value) -> Outcome<Labels> {
        Ok(match value {
            Value::Null => Labels::None,
            Value::OrNull { value, .. } => self.names(value)?.lost(),
            Value::Record(Record { names: None, .. }) => Labels::None,
            Value::Record(Record { names: Some(names), .. }) => labels(strings(&self.constant_labels(names))),
            Value::List(list) => list.names.clone(),
            Value::Complex(parts) => parts[0].attributes.names.clone(),
            _ => self.vector(value)?.attributes.names,
        })
    }

    /// The value with each array that `shared` names replaced by a copy.
    pub fn detached(&mut self, value: &Value, shared: impl Fn(Array) -> bool) -> Outcome<Value> {
        if !value.contents().arrays.iter().any(|&(_, array)| shared(array)) {
            return Ok(value.clone());
        }
        let shape = self.shape_of(value).settled();
        debug_assert!(shape.contents().arrays.iter().all(|&(_, array)| array == ANY_ARRAY));
        self.conform(value, &shape)
    }
}
