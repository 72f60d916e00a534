//! R values as typed AIR sees them: a structure that is known when compiling, with *atoms* for what is
//! known only when running. In code an atom is an [`Operand`]; in a [`Shape`] it is a numbered slot.

use std::rc::Rc;

use crate::shape::Shape;
use crate::tree::Name;
use crate::typed::{Array, Element, Operand};

pub const NA_INTEGER: i64 = i32::MIN as i64;
pub const NA_REAL: f64 = f64::from_bits(0x7FF0_0000_0000_07A2);
/// The longest vector that native code handles, and R's largest integer.
pub const MAX_LENGTH: i64 = i32::MAX as i64;
/// Up to this size, every whole number is a double.
pub const MAX_WHOLE: i64 = 1 << 53;
/// Vectors up to this length are kept in registers.
pub const SHORT: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Value<A = Operand> {
    Null,
    /// An absent vector in memory has length zero.
    OrNull {
        present: A,
        value: Box<Value<A>>,
    },
    Vector(Vector<A>),
    /// The real parts, which carry the attributes, and the imaginary parts.
    Complex(Box<[Vector<A>; 2]>),
    Record(Record<A>),
    List(List<A>),
    /// The address of an R object that can be passed around but not looked into.
    Opaque(A),
    /// An index into the specialiser's own list of functions.
    Function(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Vector<A = Operand> {
    pub mode: Mode<A>,
    pub data: Data<A>,
    pub na: Na,
    pub attributes: Attributes<A>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode<A = Operand> {
    Logical,
    Integer,
    Double,
    /// An element is the address of R's string.
    Character,
    /// Held like `Double`, while the atom gives the [`Mode::rank`] of the type that R would have.
    Mixed(A),
}

/// Whether a vector holds NA. Any double may be NaN, whatever this says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Na {
    Never,
    /// Guessed not to, so each element is checked as it is read.
    Unchecked,
    Maybe,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Data<A = Operand> {
    /// One atom for each element. A logical may be a `Bool`, and a double an `Int`, if it is not NA.
    Items(Vec<A>),
    /// Whole numbers at equal distances.
    Range {
        first: A,
        step: A,
        length: A,
    },
    Stored {
        place: Place<A>,
        length: A,
    },
}

/// Element `i` is at `offset + i * stride`, which default to zero and one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place<A = Operand> {
    pub base: Base<A>,
    pub offset: Option<A>,
    pub stride: Option<A>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Base<A = Operand> {
    /// The address of memory that does not change during the run.
    Frozen(A),
    Owned(Array),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attributes<A = Operand> {
    pub names: Labels<A>,
    /// Empty for a vector without `dim`.
    pub dim: Vec<A>,
    pub dimnames: Dimnames<A>,
    pub others: Option<Others<A>>,
    /// Of a factor. They are among the `others` too.
    pub levels: Labels<A>,
    /// Whether nothing in R refers to the value, if that is known. R's arithmetic then reuses it, which shows
    /// in the order of the result's attributes.
    pub temporary: Option<bool>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Labels<A = Operand> {
    None,
    Known(Box<Data<A>>),
    /// The name of a vector of length one, or zero if it has none.
    Perhaps(A),
    /// Not worked out, so the value can be computed with but not handed to R.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Dimnames<A = Operand> {
    None,
    /// The address of R's list, or zero if that is yet to be made, and what it holds.
    Known {
        list: A,
        labels: Vec<Labels<A>>,
    },
    /// As for [`Labels::Unknown`].
    Unknown,
}

/// Attributes besides `names`, `dim` and `dimnames`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Others<A = Operand> {
    /// The address of an R object that has them.
    pub from: A,
    pub class: Class,
    /// They precede the other three. If not, the value has all attributes of `from`, in its order.
    pub first: bool,
}

/// The classes whose methods native code knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Plain,
    Factor,
    Date,
    DataFrame,
    /// A time series of one variable, which can only be read.
    Series,
    /// A tibble or data.table, whose columns can only be read.
    Table,
}

/// A list whose length and names are known when compiling.
#[derive(Clone, Debug, PartialEq)]
pub struct Record<A = Operand> {
    pub fields: Vec<Value<A>>,
    pub names: Option<Rc<[Name]>>,
    /// `first` says that `class` is the last attribute, as it is once a data frame has been assigned to.
    pub others: Option<Others<A>>,
}

/// A list whose elements have one shape, held as one column for each atom of that shape.
#[derive(Clone, Debug, PartialEq)]
pub struct List<A = Operand> {
    pub length: A,
    /// Holds no array of its own: the long vectors in it are frozen.
    pub element: Rc<Shape>,
    pub columns: Vec<Base<A>>,
    pub names: Labels<A>,
}

impl Class {
    pub fn name(self) -> Option<&'static str> {
        match self {
            Class::Plain => None,
            Class::Factor => Some("factor"),
            Class::Date => Some("Date"),
            Class::DataFrame | Class::Table => Some("data.frame"),
            Class::Series => Some("ts"),
        }
    }
}

impl<A> Mode<A> {
    pub const LOGICAL_RANK: i64 = 0;
    pub const INTEGER_RANK: i64 = 1;
    pub const DOUBLE_RANK: i64 = 2;

    /// The place of a numeric type in R's order of coercion.
    pub fn rank(&self) -> Option<i64> {
        match self {
            Mode::Logical => Some(Self::LOGICAL_RANK),
            Mode::Integer => Some(Self::INTEGER_RANK),
            Mode::Double => Some(Self::DOUBLE_RANK),
            Mode::Character | Mode::Mixed(_) => None,
        }
    }

    pub fn of_rank(rank: i64) -> Mode<A> {
        match rank {
            0 => Mode::Logical,
            1 => Mode::Integer,
            _ => Mode::Double,
        }
    }

    pub fn element(&self) -> Element {
        match self {
            Mode::Logical | Mode::Integer => Element::Int32,
            Mode::Double | Mode::Mixed(_) => Element::Real,
            Mode::Character => Element::Int64,
        }
    }

    pub fn is_character(&self) -> bool {
        matches!(self, Mode::Character)
    }
}

impl<A> Default for Attributes<A> {
    fn default() -> Self {
        Attributes {
            names: Labels::None,
            dim: Vec::new(),
            dimnames: Dimnames::None,
            others: None,
            levels: Labels::None,
            temporary: None,
        }
    }
}

impl<A> Attributes<A> {
    pub fn named(names: Labels<A>) -> Self {
        Attributes { names, ..Attributes::default() }
    }

    pub fn with_dim(dim: Vec<A>) -> Self {
        Attributes { dim, ..Attributes::default() }
    }

    fn are_known(&self) -> bool {
        let is_known = |labels: &Labels<A>| !matches!(labels, Labels::Unknown);
        match &self.dimnames {
            Dimnames::None => is_known(&self.names),
            Dimnames::Known { labels, .. } => is_known(&self.names) && labels.iter().all(is_known),
            Dimnames::Unknown => false,
        }
    }

    /// Whether there is `names` or `dim`.
    pub fn has_structure(&self) -> bool {
        !self.names.is_none() || !self.dim.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !self.has_structure() && self.others.is_none()
    }
}

impl<A> Labels<A> {
    pub fn is_none(&self) -> bool {
        matches!(self, Labels::None)
    }

    /// What is left of the labels after an operation that does not work them out.
    pub fn lost(&self) -> Labels<A> {
        if self.is_none() { Labels::None } else { Labels::Unknown }
    }
}

impl<A> Dimnames<A> {
    pub fn is_none(&self) -> bool {
        matches!(self, Dimnames::None)
    }

    pub fn lost(&self) -> Dimnames<A> {
        if self.is_none() { Dimnames::None } else { Dimnames::Unknown }
    }
}

impl<A> Place<A> {
    pub fn whole(base: Base<A>) -> Place<A> {
        Place { base, offset: None, stride: None }
    }
}

impl<A> Base<A> {
    pub fn array(&self) -> Option<Array> {
        if let Base::Owned(array) = self { Some(*array) } else { None }
    }
}

impl<A> Data<A> {
    /// The array that holds the elements, if there is one.
    pub fn array(&self) -> Option<Array> {
        if let Data::Stored { place, .. } = self { place.base.array() } else { None }
    }

    /// The array that holds the elements from its start and without gaps, if there is one.
    pub fn whole_array(&self) -> Option<Array> {
        self.array().filter(|_| matches!(self, Data::Stored { place: Place { offset: None, stride: None, .. }, .. }))
    }

    pub fn owned(array: Array, length: A) -> Data<A> {
        Data::Stored { place: Place::whole(Base::Owned(array)), length }
    }
}

impl Data {
    pub fn length(&self) -> Operand {
        match self {
            Data::Items(items) => Operand::Int(items.len() as i64),
            Data::Range { length, .. } | Data::Stored { length, .. } => *length,
        }
    }
}

impl<A> Vector<A> {
    pub fn plain(mode: Mode<A>, data: Data<A>, na: Na) -> Vector<A> {
        Vector { mode, data, na, attributes: Attributes::default() }
    }

    pub fn with(self, attributes: Attributes<A>) -> Vector<A> {
        Vector { attributes, ..self }
    }

    pub fn bare(self) -> Vector<A> {
        self.with(Attributes::default())
    }
}

impl Vector {
    pub fn length(&self) -> Operand {
        self.data.length()
    }

    pub fn is_scalar(&self) -> bool {
        self.length() == Operand::ONE
    }
}

impl<A> Value<A> {
    pub fn class(&self) -> Class {
        let others = match self {
            Value::Vector(vector) => &vector.attributes.others,
            Value::Record(record) => &record.others,
            Value::OrNull { value, .. } => return value.class(),
            _ => &None,
        };
        others.as_ref().map_or(Class::Plain, |others| others.class)
    }

    pub fn holds_function(&self) -> bool {
        match self {
            Value::Function(_) => true,
            Value::OrNull { value, .. } => value.holds_function(),
            Value::Record(record) => record.fields.iter().any(Value::holds_function),
            _ => false,
        }
    }

    /// Whether the value says all that R needs to build it.
    pub fn is_complete(&self) -> bool {
        match self {
            Value::Null | Value::Opaque(_) => true,
            Value::OrNull { value, .. } => value.is_complete(),
            Value::Vector(vector) => vector.attributes.are_known(),
            Value::Complex(parts) => parts[0].attributes.are_known(),
            Value::Record(record) => record.fields.iter().all(Value::is_complete),
            Value::List(list) => !matches!(list.names, Labels::Unknown) && list.element.is_complete(),
            Value::Function(_) => false,
        }
    }
}

impl<A> From<Vector<A>> for Value<A> {
    fn from(vector: Vector<A>) -> Value<A> {
        Value::Vector(vector)
    }
}
