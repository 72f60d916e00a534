//! Finds the shape of an R value.

use alchemy_air::shape::{Kind as Atom, Shape, Slot};
use alchemy_air::tree::Name;
use alchemy_air::value::{
    Attributes, Base, Class, Data, Dimnames, Labels, MAX_LENGTH, Mode, Na, Others, Place, Record, SHORT, Value, Vector,
};

use super::{Parts, compact_range, conforms, whole};
use crate::code::ascii_text;
use crate::r::{Kind, Sexp, symbol};

/// Lists inside more lists than this are passed around but not looked into.
const DEEPEST: usize = 5;
/// A longer list is taken to hold elements of one kind.
const MOST_FIELDS: usize = 64;
const ELEMENTS_SAMPLED: usize = 1000;
const MOST_COLUMNS: usize = 1024;

pub fn describe(object: Sexp) -> Shape {
    shape_of(object, DEEPEST).renumbered()
}

/// A shape for `object` that also covers the one seen here before, if the two differ only in sizes or missing values.
/// Code for it then serves both.
pub fn generalised(shape: Shape, earlier: &Shape, object: Sexp) -> Shape {
    let is_scalar =
        |shape: &Shape| matches!(shape, Value::Vector(Vector { data: Data::Items(items), .. }) if items.len() == 1);
    let similar = match (&shape, earlier) {
        (Value::Vector(a), Value::Vector(b)) => a.mode == b.mode && (!is_scalar(&shape) || is_scalar(earlier)),
        (Value::Record(_), Value::Record(_)) | (Value::List(_), Value::List(_)) => true,
        _ => false,
    };
    let wider = shape.join(earlier).filter(|_| similar).map(|wider| wider.frozen().renumbered());
    wider.filter(|wider| wider.is_complete() && conforms(object, wider)).unwrap_or(shape)
}

fn opaque() -> Shape {
    Value::Opaque(Atom::Word.slot())
}

fn stored() -> Data<Slot> {
    Data::Stored { place: Place::whole(Base::Frozen(Atom::Word.slot())), length: Atom::Length.slot() }
}

fn labels(strings: Option<Sexp>) -> Labels<Slot> {
    strings.filter(|strings| !strings.is_null()).map_or(Labels::None, |_| Labels::Known(Box::new(stored())))
}

fn shape_of(object: Sexp, depth: usize) -> Shape {
    let mode = match object.kind() {
        Kind::Null => return Value::Null,
        Kind::Logical => Some(Mode::Logical),
        Kind::Integer => Some(Mode::Integer),
        Kind::Double => Some(Mode::Double),
        Kind::String => Some(Mode::Character),
        Kind::Complex => Some(Mode::Double),
        Kind::List if depth > 0 => None,
        _ => return opaque(),
    };
    let Some(parts) = Parts::of(object).filter(|_| object.len() as i64 <= MAX_LENGTH) else { return opaque() };
    let others = parts.others.map(|(class, first)| Others { from: Atom::Word.slot(), class, first });
    let Some(mode) = mode else { return list(object, &parts, others, depth - 1).unwrap_or_else(opaque) };
    let (data, na) = match object.len() {
        1 if object.kind() == Kind::Complex => (Data::Items(vec![Atom::Real.slot()]), Na::Maybe),
        _ if object.kind() == Kind::Complex => {
            let place = Place { stride: Some(Atom::Word.slot()), ..Place::whole(Base::Frozen(Atom::Word.slot())) };
            (Data::Stored { place, length: Atom::Length.slot() }, Na::Maybe)
        }
        1..=SHORT => items(object),
        _ if compact_range(object).is_some() => (
            Data::Range { first: Atom::Int32.slot(), step: Atom::Whole.slot(), length: Atom::Length.slot() },
            Na::Never,
        ),
        _ => (stored(), Na::Unchecked),
    };
    let dimnames = parts.dimnames.map_or(Dimnames::None, |list| Dimnames::Known {
        list: Atom::Word.slot(),
        labels: list.elements().map(|strings| labels(Some(strings))).collect(),
    });
    let dim = vec![Atom::Length.slot(); parts.dim.map_or(0, Sexp::len)];
    let attributes =
        Attributes { names: labels(parts.names), dim, dimnames, others, levels: labels(parts.levels), temporary: None };
    let vector = Vector { mode, data, na, attributes };
    match object.kind() {
        Kind::Complex if others.is_some() => opaque(),
        Kind::Complex => Value::Complex(Box::new([vector.clone(), vector.bare()])),
        _ => Value::Vector(vector),
    }
}

fn items(object: Sexp) -> (Data<Slot>, Na) {
    let missing = (0..object.len()).any(|at| object.is_na_at(at));
    let kind = match object.kind() {
        Kind::Logical if !missing => Atom::Bool,
        Kind::Logical | Kind::Integer => Atom::Int32,
        Kind::Double if object.len() == 1 && whole(object.double_at(0)).is_some() => Atom::Whole,
        Kind::Double => Atom::Real,
        _ => Atom::Word,
    };
    (Data::Items(vec![kind.slot(); object.len()]), if missing { Na::Maybe } else { Na::Never })
}

fn list(object: Sexp, parts: &Parts, others: Option<Others<Slot>>, depth: usize) -> Option<Shape> {
    let is_frame = others.is_some_and(|others| others.class != Class::Plain);
    let fits_record = object.len() <= if is_frame { MOST_COLUMNS } else { MOST_FIELDS };
    let names = parts
        .names
        .filter(|_| fits_record)
        .and_then(|names| names.elements().map(ascii_text).collect::<Option<Vec<Name>>>());
    let record = |names: Option<Vec<Name>>| {
        let fields = object.elements().map(|field| shape_of(field, depth)).collect();
        Value::Record(Record { fields, names: names.map(Into::into), others })
    };
    if names.is_some() {
        return (!is_frame || is_rectangular(object)).then(|| record(names));
    }
    if others.is_some() {
        return None;
    }
    let mut element: Option<Shape> = None;
    let listed = |element: &Shape| element.listed(Base::Frozen(Atom::Word.slot()), labels(parts.names));
    for (at, value) in object.elements().enumerate() {
        // The first elements usually show what all are like, and checking that is quicker than finding out.
        if at == ELEMENTS_SAMPLED
            && let Some(whole) = element.as_ref().map(listed).filter(|whole| conforms(object, whole))
        {
            return Some(whole);
        }
        if element.as_ref().is_none_or(|element| !conforms(value, element)) {
            let own = shape_of(value, depth);
            element = Some(element.map_or_else(|| own.clone(), |element| cover(&element, &own)).frozen().renumbered());
        }
    }
    let element = element.unwrap_or(Value::Null);
    if matches!(element, Value::Opaque(_)) && fits_record && parts.names.is_none() {
        return Some(record(None));
    }
    Some(listed(&element))
}

/// Whether every column is a vector with one element for each row, so that the first tells their number.
pub(super) fn is_rectangular(frame: Sexp) -> bool {
    let rows = frame.attribute(symbol!("row.names")).map(|names| match names.kind() {
        Kind::Integer if names.len() == 2 && names.is_na_at(0) => names.integer_at(1).unsigned_abs() as usize,
        _ => names.len(),
    });
    let fits = |column: Sexp| {
        Some(column.len()) == rows
            && column.attribute(symbol!("dim")).is_none()
            && column.attribute(symbol!("names")).is_none()
    };
    !frame.is_empty() && frame.elements().all(fits)
}

/// A shape that holds both, in which parts that have nothing in common are opaque.
fn cover(a: &Shape, b: &Shape) -> Shape {
    match (a.join(b).filter(Shape::is_complete), a, b) {
        (Some(joined), ..) => joined,
        (None, Value::Record(a), Value::Record(b))
            if a.names == b.names && a.fields.len() == b.fields.len() && a.others.is_none() && b.others.is_none() =>
        {
            Value::Record(Record {
                fields: a.fields.iter().zip(&b.fields).map(|(a, b)| cover(a, b)).collect(),
                ..a.clone()
            })
        }
        _ => opaque(),
    }
}
