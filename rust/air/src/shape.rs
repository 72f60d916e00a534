//! The types of values: their structure, with a slot in place of each atom.

use std::hash::{BuildHasher, Hash};
use std::rc::Rc;

use rustc_hash::FxBuildHasher;

use crate::typed::{Array, Element, Kernel, Operand, Range, Type, Var};
use crate::value::{
    Attributes, Base, Data, Dimnames, Labels, List, MAX_LENGTH, MAX_WHOLE, Mode, Na, Others, Place, Record, Value,
    Vector,
};

/// As a type, its slots are numbered in order and its arrays are all [`ANY_ARRAY`]. As a description of
/// where a value lives, its slots are numbered as the kernel's variables.
pub type Shape = Value<Slot>;

pub const ANY_ARRAY: Array = Array(u32::MAX);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub kind: Kind,
    pub index: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Bool,
    /// One of R's logicals or integers, or the rank of a type.
    Int32,
    Length,
    /// A double that is a whole number, and not negative zero.
    Whole,
    /// An address or a stride.
    Word,
    Real,
}

impl Kind {
    pub fn ty(self) -> Type {
        match self {
            Kind::Bool => Type::Bool,
            Kind::Real => Type::Real,
            _ => Type::Int,
        }
    }

    /// How a list's column holds it.
    pub fn element(self) -> Element {
        match self {
            Kind::Bool | Kind::Int32 | Kind::Length => Element::Int32,
            Kind::Whole | Kind::Word => Element::Int64,
            Kind::Real => Element::Real,
        }
    }

    pub fn range(self) -> Range {
        match self {
            Kind::Int32 => Range::INT32,
            Kind::Length => Range::new(0, MAX_LENGTH),
            Kind::Whole => Range::symmetric(MAX_WHOLE),
            Kind::Bool | Kind::Word | Kind::Real => Range::ANY,
        }
    }

    /// The kind of one element of a vector of this mode, held as this type.
    pub fn of_item<A>(mode: &Mode<A>, ty: Type) -> Kind {
        match (mode, ty) {
            (_, Type::Bool) => Kind::Bool,
            (_, Type::Real) => Kind::Real,
            (Mode::Logical | Mode::Integer, _) => Kind::Int32,
            (Mode::Double | Mode::Mixed(_), _) => Kind::Whole,
            (Mode::Character, _) => Kind::Word,
        }
    }

    pub fn slot(self) -> Slot {
        Slot { kind: self, index: 0 }
    }
}

impl Slot {
    pub fn var(self) -> Var {
        Var(self.index)
    }
}

/// Identifies a part of a value. Values of different shapes have the same path for the same part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Path(u64);

impl Path {
    pub fn child(self, step: impl Hash) -> Path {
        Path(FxBuildHasher.hash_one((self.0, step, 1u8)))
    }

    pub fn field(self, index: usize) -> Path {
        self.step(Part::Field, index)
    }

    /// The path of the array of the vector at this path.
    pub fn data(self) -> Path {
        self.step(Part::Data, 0)
    }

    fn step(self, part: Part, index: usize) -> Path {
        self.child((part as u8, index))
    }
}

#[derive(Clone, Copy)]
enum Part {
    Present,
    Rank,
    Item,
    Range,
    Data,
    Length,
    Offset,
    Stride,
    Names,
    Dim,
    Dimnames,
    Others,
    Field,
    Object,
}

/// Replaces the atoms and arrays of a value. Atoms are visited in the order in which shapes number them.
pub trait Mapping<A, B> {
    /// `kind` gives the atom's kind from its type, which matters only for an element of a vector.
    fn atom(&mut self, path: Path, kind: &dyn Fn(Type) -> Kind, atom: &A) -> B;

    fn array(&mut self, _path: Path, _element: Element, array: Array) -> Array {
        array
    }
}

struct Walk<'a, M>(&'a mut M);

impl<M> Walk<'_, M> {
    fn atom<A, B>(&mut self, path: Path, kind: Kind, atom: &A) -> B
    where
        M: Mapping<A, B>,
    {
        self.0.atom(path, &|_| kind, atom)
    }

    fn value<A, B>(&mut self, path: Path, value: &Value<A>) -> Value<B>
    where
        M: Mapping<A, B>,
    {
        match value {
            Value::Null => Value::Null,
            Value::Function(function) => Value::Function(*function),
            Value::Opaque(address) => Value::Opaque(self.atom(path.step(Part::Object, 0), Kind::Word, address)),
            Value::OrNull { present, value } => Value::OrNull {
                present: self.atom(path.step(Part::Present, 0), Kind::Bool, present),
                value: Box::new(self.value(path, value)),
            },
            Value::Vector(vector) => Value::Vector(self.vector(path, vector)),
            Value::Complex(parts) => Value::Complex(Box::new([0, 1].map(|at| self.vector(path.field(at), &parts[at])))),
            Value::Record(record) => Value::Record(Record {
                fields: record.fields.iter().enumerate().map(|(at, field)| self.value(path.field(at), field)).collect(),
                names: record.names.clone(),
                others: self.others(path, &record.others),
            }),
            Value::List(list) => Value::List(List {
                length: self.atom(path.step(Part::Length, 0), Kind::Length, &list.length),
                element: list.element.clone(),
                columns: (list.element.parts().into_iter().zip(&list.columns))
                    .map(|((part, slot), column)| self.base(path.child((part, slot.kind)), slot.kind.element(), column))
                    .collect(),
                names: self.labels(path.step(Part::Names, 0), &list.names),
            }),
        }
    }

    fn vector<A, B>(&mut self, path: Path, vector: &Vector<A>) -> Vector<B>
    where
        M: Mapping<A, B>,
    {
        Vector {
            mode: match &vector.mode {
                Mode::Mixed(rank) => Mode::Mixed(self.atom(path.step(Part::Rank, 0), Kind::Int32, rank)),
                fixed => fixed.rank().map_or(Mode::Character, Mode::of_rank),
            },
            data: self.data(path, &vector.mode, &vector.data),
            na: vector.na,
            attributes: self.attributes(path, &vector.attributes),
        }
    }

    fn base<A, B>(&mut self, path: Path, element: Element, base: &Base<A>) -> Base<B>
    where
        M: Mapping<A, B>,
    {
        match base {
            Base::Frozen(address) => {
                Base::Frozen(self.atom(path.step(Part::Data, element as usize + 1), Kind::Word, address))
            }
            Base::Owned(array) => Base::Owned(self.0.array(path.data(), element, *array)),
        }
    }

    fn data<A, B>(&mut self, path: Path, mode: &Mode<A>, data: &Data<A>) -> Data<B>
    where
        M: Mapping<A, B>,
    {
        match data {
            Data::Items(items) => Data::Items(
                (items.iter().enumerate())
                    .map(|(at, item)| self.0.atom(path.step(Part::Item, at), &|ty| Kind::of_item(mode, ty), item))
                    .collect(),
            ),
            Data::Range { first, step, length } => Data::Range {
                first: self.atom(path.step(Part::Range, 0), Kind::of_item(mode, Type::Int), first),
                step: self.atom(path.step(Part::Range, 1), Kind::Whole, step),
                length: self.atom(path.step(Part::Length, 0), Kind::Length, length),
            },
            Data::Stored { place, length } => Data::Stored {
                place: Place {
                    base: self.base(path, mode.element(), &place.base),
                    offset: place.offset.as_ref().map(|at| self.atom(path.step(Part::Offset, 0), Kind::Word, at)),
                    stride: place.stride.as_ref().map(|by| self.atom(path.step(Part::Stride, 0), Kind::Word, by)),
                },
                length: self.atom(path.step(Part::Length, 0), Kind::Length, length),
            },
        }
    }

    fn labels<A, B>(&mut self, path: Path, labels: &Labels<A>) -> Labels<B>
    where
        M: Mapping<A, B>,
    {
        match labels {
            Labels::None => Labels::None,
            Labels::Unknown => Labels::Unknown,
            Labels::Known(data) => Labels::Known(Box::new(self.data(path, &Mode::Character, data))),
            Labels::Perhaps(label) => Labels::Perhaps(self.atom(path.step(Part::Item, 0), Kind::Word, label)),
        }
    }

    fn others<A, B>(&mut self, path: Path, others: &Option<Others<A>>) -> Option<Others<B>>
    where
        M: Mapping<A, B>,
    {
        let Others { from, class, first } = others.as_ref()?;
        Some(Others { from: self.atom(path.step(Part::Others, 0), Kind::Word, from), class: *class, first: *first })
    }

    fn attributes<A, B>(&mut self, path: Path, attributes: &Attributes<A>) -> Attributes<B>
    where
        M: Mapping<A, B>,
    {
        Attributes {
            names: self.labels(path.step(Part::Names, 0), &attributes.names),
            dim: (attributes.dim.iter().enumerate())
                .map(|(at, extent)| self.atom(path.step(Part::Dim, at), Kind::Length, extent))
                .collect(),
            dimnames: match &attributes.dimnames {
                Dimnames::None => Dimnames::None,
                Dimnames::Unknown => Dimnames::Unknown,
                Dimnames::Known { list, labels } => Dimnames::Known {
                    list: self.atom(path.step(Part::Dimnames, 0), Kind::Word, list),
                    labels: (labels.iter().enumerate())
                        .map(|(at, labels)| self.labels(path.step(Part::Dimnames, at + 1), labels))
                        .collect(),
                },
            },
            others: self.others(path, &attributes.others),
            levels: self.labels(path.step(Part::Others, 1), &attributes.levels),
            temporary: None,
        }
    }
}

/// Numbers the atoms in order. The function gives an atom's type.
struct Numbering<F>(u32, F);

impl<A, F: Fn(&A) -> Type> Mapping<A, Slot> for Numbering<F> {
    fn atom(&mut self, _: Path, kind: &dyn Fn(Type) -> Kind, atom: &A) -> Slot {
        self.0 += 1;
        Slot { kind: kind(self.1(atom)), index: self.0 - 1 }
    }

    fn array(&mut self, _: Path, _: Element, _: Array) -> Array {
        ANY_ARRAY
    }
}

/// The atoms and arrays of a value, in order.
pub struct Contents<A> {
    pub atoms: Vec<(Path, A)>,
    pub arrays: Vec<(Path, Array)>,
}

impl<A: Clone> Mapping<A, ()> for Contents<A> {
    fn atom(&mut self, path: Path, _: &dyn Fn(Type) -> Kind, atom: &A) {
        self.atoms.push((path, atom.clone()));
    }

    fn array(&mut self, path: Path, _: Element, array: Array) -> Array {
        self.arrays.push((path, array));
        array
    }
}

struct EachAtom<F>(F);

impl<A, B, F: FnMut(&A) -> B> Mapping<A, B> for EachAtom<F> {
    fn atom(&mut self, _: Path, _: &dyn Fn(Type) -> Kind, atom: &A) -> B {
        self.0(atom)
    }
}

impl<A: Clone> Value<A> {
    pub fn map<B>(&self, mapping: &mut impl Mapping<A, B>) -> Value<B> {
        Walk(mapping).value(Path::default(), self)
    }

    pub fn map_atoms<B>(&self, replace: impl FnMut(&A) -> B) -> Value<B> {
        self.map(&mut EachAtom(replace))
    }

    pub fn contents(&self) -> Contents<A> {
        let mut contents = Contents { atoms: Vec::new(), arrays: Vec::new() };
        self.map(&mut contents);
        contents
    }

    pub fn parts(&self) -> Vec<(Path, A)> {
        self.contents().atoms
    }
}

impl Value<Operand> {
    pub fn shape(&self, kernel: &Kernel) -> Shape {
        self.map(&mut Numbering(0, |operand: &Operand| kernel.type_of(*operand)))
    }
}

impl Shape {
    pub fn renumbered(&self) -> Shape {
        self.map(&mut Numbering(0, |slot: &Slot| slot.kind.ty()))
    }

    /// A list of elements of this shape.
    pub fn listed(&self, column: Base<Slot>, names: Labels<Slot>) -> Shape {
        let element = self.frozen().renumbered();
        let columns = vec![column; element.parts().len()];
        Value::List(List { length: Kind::Length.slot(), element: Rc::new(element), columns, names })
    }

    /// The same values, held without arrays.
    pub fn frozen(&self) -> Shape {
        let address = Base::Frozen(Kind::Word.slot());
        let freeze = |data: &mut Data<Slot>| {
            if let Data::Stored { place: place @ Place { base: Base::Owned(_), .. }, .. } = data {
                *place = Place::whole(address);
            }
        };
        let freeze_labels = |labels: &mut Labels<Slot>| {
            if let Labels::Known(data) = labels {
                freeze(data);
            }
        };
        let freeze_vector = |vector: &mut Vector<Slot>| {
            freeze(&mut vector.data);
            freeze_labels(&mut vector.attributes.names);
            if let Dimnames::Known { labels, .. } = &mut vector.attributes.dimnames {
                labels.iter_mut().for_each(freeze_labels);
            }
        };
        let mut shape = self.clone();
        match &mut shape {
            Value::OrNull { value, .. } => **value = value.frozen(),
            Value::Vector(vector) => freeze_vector(vector),
            Value::Complex(parts) => parts.iter_mut().for_each(freeze_vector),
            Value::Record(record) => record.fields.iter_mut().for_each(|field| *field = field.frozen()),
            Value::List(list) => {
                list.columns.fill(address);
                freeze_labels(&mut list.names);
            }
            Value::Null | Value::Opaque(_) | Value::Function(_) => {}
        }
        shape
    }

    /// The narrowest shape that holds the values of both, if there is one.
    pub fn join(&self, other: &Shape) -> Option<Shape> {
        Some(join(self, other)?.renumbered())
    }

    /// The same values, with each vector's offset and stride worked into its data where it must be copied.
    pub fn settled(&self) -> Shape {
        self.join(self).unwrap_or_else(|| self.clone())
    }
}

fn join(a: &Shape, b: &Shape) -> Option<Shape> {
    let or_null = |value: Shape| Value::OrNull { present: Kind::Bool.slot(), value: Box::new(value) };
    Some(match (a, b) {
        (Value::Null, Value::Null) => Value::Null,
        (Value::Opaque(slot), Value::Opaque(_)) => Value::Opaque(*slot),
        (Value::Function(a), Value::Function(b)) if a == b => Value::Function(*a),
        (Value::Null, Value::OrNull { value, .. }) | (Value::OrNull { value, .. }, Value::Null) => {
            or_null(join(value, value)?)
        }
        (Value::OrNull { value: a, .. }, Value::OrNull { value: b, .. }) => or_null(join(a, b)?),
        (Value::OrNull { value, .. }, other) | (other, Value::OrNull { value, .. }) => or_null(join(value, other)?),
        (Value::Null, value) | (value, Value::Null) => or_null(join(value, value)?),
        (Value::Vector(a), Value::Vector(b)) => Value::Vector(join_vectors(a, b)?),
        (Value::Complex(a), Value::Complex(b)) => {
            Value::Complex(Box::new([join_vectors(&a[0], &b[0])?, join_vectors(&a[1], &b[1])?]))
        }
        (Value::Record(a), Value::Record(b)) if a.names == b.names && a.fields.len() == b.fields.len() => {
            let fields = a.fields.iter().zip(&b.fields).map(|(a, b)| join(a, b)).collect::<Option<_>>()?;
            Value::Record(Record { fields, names: a.names.clone(), others: join_others(a.others, b.others)? })
        }
        (Value::List(a), Value::List(b)) => {
            let stays = a.element == b.element && a.columns.iter().chain(&b.columns).all(|base| base.array().is_none());
            let column = if stays { Base::Frozen(Kind::Word.slot()) } else { Base::Owned(ANY_ARRAY) };
            join(&a.element, &b.element)?.listed(column, join_labels(&a.names, &b.names, false))
        }
        _ => return None,
    })
}

fn join_vectors(a: &Vector<Slot>, b: &Vector<Slot>) -> Option<Vector<Slot>> {
    let mode = match (a.mode, b.mode) {
        (Mode::Character, Mode::Character) => Mode::Character,
        (Mode::Character, _) | (_, Mode::Character) => return None,
        (a, b) if a.rank().is_some() && a.rank() == b.rank() => a,
        _ => Mode::Mixed(Kind::Int32.slot()),
    };
    let na = a.na.max(b.na);
    let mut data =
        join_data(&a.data, &b.data, a.mode.element() == mode.element() && b.mode.element() == mode.element());
    if let (Data::Items(items), Mode::Mixed(_)) = (&mut data, mode) {
        for item in items {
            let whole = item.kind != Kind::Real && na == Na::Never;
            item.kind = if whole { Kind::Whole } else { Kind::Real };
        }
    }
    let (first, second) = (&a.attributes, &b.attributes);
    let names = join_labels(&first.names, &second.names, matches!(&data, Data::Items(items) if items.len() == 1));
    let dimnames = match (&first.dimnames, &second.dimnames) {
        (Dimnames::None, Dimnames::None) => Dimnames::None,
        (Dimnames::Known { list, labels: a }, Dimnames::Known { labels: b, .. }) => {
            Dimnames::Known { list: *list, labels: a.iter().zip(b).map(|(a, b)| join_labels(a, b, false)).collect() }
        }
        _ => Dimnames::Unknown,
    };
    let others = join_others(first.others, second.others)?;
    let levels = join_labels(&first.levels, &second.levels, false);
    let attributes = Attributes { names, dim: first.dim.clone(), dimnames, others, levels, temporary: None };
    (first.dim.len() == second.dim.len()).then_some(Vector { mode, data, na, attributes })
}

fn join_others(a: Option<Others<Slot>>, b: Option<Others<Slot>>) -> Option<Option<Others<Slot>>> {
    let key = |others: Option<Others<Slot>>| others.map(|others| (others.class, others.first));
    (key(a) == key(b)).then_some(a)
}

fn join_data(a: &Data<Slot>, b: &Data<Slot>, same_element: bool) -> Data<Slot> {
    let stored =
        |base, stride| Data::Stored { place: Place { base, offset: None, stride }, length: Kind::Length.slot() };
    match (a, b) {
        (Data::Items(a), Data::Items(b)) if a.len() == b.len() => {
            let wider = |(a, b): (&Slot, &Slot)| if a.kind == Kind::Bool || b.kind == Kind::Real { *b } else { *a };
            Data::Items(a.iter().zip(b).map(wider).collect())
        }
        (Data::Range { .. }, Data::Range { .. }) => a.clone(),
        (Data::Stored { place: a, .. }, Data::Stored { place: b, .. })
            if same_element && a.base.array().is_none() && b.base.array().is_none() =>
        {
            stored(a.base, a.stride.or(b.stride))
        }
        _ => stored(Base::Owned(ANY_ARRAY), None),
    }
}

fn join_labels(a: &Labels<Slot>, b: &Labels<Slot>, scalar: bool) -> Labels<Slot> {
    match (a, b) {
        (Labels::None, Labels::None) => Labels::None,
        (Labels::Unknown, _) | (_, Labels::Unknown) => Labels::Unknown,
        (Labels::Known(a), Labels::Known(b)) => Labels::Known(Box::new(join_data(a, b, true))),
        _ if scalar => Labels::Perhaps(Kind::Word.slot()),
        _ => Labels::Unknown,
    }
}
