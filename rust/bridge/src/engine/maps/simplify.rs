//! Turns the results of a map straight into one vector, without first making an R object for each.

use alchemy_air::shape::{Kind as Atom, Slot};
use alchemy_air::value::{Data, Labels, List, Mode, Place, Value, Vector};

use super::results::Held;
use crate::r::{Kind, Protected, Sexp, Unwind, symbol};
use crate::values::{Builder, Row, Source};

/// Results that are plain vectors of one length, end to end.
pub struct Flat {
    pub values: Protected,
    pub width: usize,
    /// The names of the first result, or NULL.
    pub first_names: Protected,
    /// Whether any result may have names, and whether all have the first one's.
    pub has_names: bool,
    pub names_agree: bool,
    pub has_dim: bool,
}

/// `None` unless the results are all vectors of one length other than zero.
pub fn flat(held: &Held, length: usize) -> Result<Option<Flat>, Unwind> {
    let (entry, list) = match held {
        Held::Columns(entry, list) => (entry, list),
        Held::Doubles(values, count) if *count == length => {
            let (values, first_names) = (values.clone(), Protected::new(Sexp::null()));
            return Ok(Some(Flat {
                values,
                width: 1,
                first_names,
                has_names: false,
                names_agree: true,
                has_dim: false,
            }));
        }
        _ => return Ok(None),
    };
    let Value::Vector(element) = &*list.element else { return Ok(None) };
    if element.attributes.others.is_some() {
        return Ok(None);
    }
    entry.build(|builder, results| {
        let row = |index| Row { owner: results, list, index };
        let width = Builder::length(&element.data, &row(0));
        let is_ragged = || {
            !matches!(element.data, Data::Items(_))
                && (1..length).any(|index| Builder::length(&element.data, &row(index)) != width)
        };
        if width == 0 || width.checked_mul(length).is_none_or(|total| total > i32::MAX as usize) || is_ragged() {
            return None;
        }
        let values = Protected::new(join(builder, results, list, element, length, width));
        let names = &element.attributes.names;
        let first_names = Protected::new(builder.labels(names, &row(0)).unwrap_or(Sexp::null()));
        let label_slots = Value::Vector(
            Vector::plain(Mode::Character, Data::Items(Vec::new()), element.na)
                .with(alchemy_air::value::Attributes::named(names.clone())),
        )
        .parts();
        let agrees = |index: usize| {
            label_slots.iter().all(|&(_, slot)| row(index).get(slot) == row(0).get(slot))
                || builder.labels(names, &row(index)).unwrap_or(Sexp::null()).is_identical(*first_names)
        };
        let (has_names, has_dim) = (*names != Labels::None, !element.attributes.dim.is_empty());
        Some(Flat {
            names_agree: !has_names || (1..length).all(agrees),
            values,
            width,
            first_names,
            has_names,
            has_dim,
        })
    })
}

fn join(
    builder: &Builder,
    results: &dyn Source,
    list: &List<Slot>,
    element: &Vector<Slot>,
    length: usize,
    width: usize,
) -> Sexp {
    let row = |index| Row { owner: results, list, index };
    let kind = match element.mode {
        Mode::Mixed(_) => (0..length)
            .map(|index| Builder::kind(element.mode, &row(index)))
            .max_by_key(|&kind| kind as u32)
            .unwrap_or(Kind::Logical),
        mode => Builder::kind(mode, results),
    };
    if let Data::Items(items) = &element.data
        && let [item] = items[..]
        && item.kind != Atom::Whole
        && (kind == Kind::Double) == (item.kind == Atom::Real)
    {
        let column = Data::Stored { place: Place::whole(list.columns[item.index as usize]), length: list.length };
        let mode = if kind == Kind::Double { Mode::Double } else { element.mode };
        return builder.value(&Vector::plain(mode, column, element.na).into(), results);
    }
    let values = Sexp::allocate_unguarded(kind, width * length);
    (0..length)
        .for_each(|index| Builder::write(values, index * width, element.mode.element(), &element.data, &row(index)));
    values
}

impl Flat {
    /// A vector with these names, or a matrix with a column for each result.
    pub fn labelled(self, row_names: Sexp, names: Sexp) -> Protected {
        if self.width == 1 {
            self.values.set_attribute(symbol!("names"), names);
            return self.values;
        }
        let dim = Sexp::from_integers(&[self.width as i32, (self.values.len() / self.width) as i32]);
        self.values.set_attribute(symbol!("dim"), *dim);
        if !row_names.is_null() || !names.is_null() {
            self.values.set_attribute(symbol!("dimnames"), *Sexp::list(&[row_names, names]));
        }
        self.values
    }
}
