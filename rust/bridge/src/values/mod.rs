//! R's values to and from the atoms of a kernel. Long vectors stay where they are, and only their addresses travel.

mod build;
mod describe;
mod flatten;
mod rows;

use alchemy_air::value::Class;
pub use build::{Builder, Row, Source};
pub use describe::{describe, generalised};
pub use flatten::{Holdings, Sink, conforms, flatten, samples};

use crate::r::{Kind, Sexp, symbol};

/// The attributes of an object, sorted by what native code does with them.
#[derive(Default)]
struct Parts {
    names: Option<Sexp>,
    dim: Option<Sexp>,
    dimnames: Option<Sexp>,
    levels: Option<Sexp>,
    /// The class, and [`alchemy_air::value::Others::first`].
    others: Option<(Class, bool)>,
}

impl Parts {
    /// `None` for attributes that give the object a meaning which native code does not know.
    fn of(object: Sexp) -> Option<Parts> {
        let mut parts = Parts::default();
        let (mut others, mut others_first, mut class, mut class_is_last) = (0, true, None, false);
        for item in object.attributes() {
            let tag = item.tag?;
            class_is_last = tag == symbol!("class");
            match () {
                () if tag == symbol!("names") => parts.names = Some(item.value),
                () if tag == symbol!("dim") => parts.dim = Some(item.value),
                () if tag == symbol!("dimnames") => parts.dimnames = Some(item.value),
                () => {
                    others += 1;
                    others_first &= parts.names.is_none() && parts.dim.is_none();
                    class = class.or(class_is_last.then_some(item.value));
                }
            }
        }
        let is_shaped = parts.names.is_some() || parts.dim.is_some();
        let class = match class.map(|class| (class.len() == 1).then(|| class.element(0).bytes())) {
            Some(Some(b"ts")) if others == 2 && !is_shaped && object.kind() != Kind::List => Class::Series,
            _ if object.attribute(symbol!("tsp")).is_some() => return None,
            None => Class::Plain,
            Some(None) if class.is_some_and(is_table) && object.kind() == Kind::List => Class::Table,
            Some(Some(b"factor")) if others == 2 && class_is_last && !is_shaped && object.kind() == Kind::Integer => {
                parts.levels =
                    Some(object.attribute(symbol!("levels")).filter(|levels| levels.kind() == Kind::String)?);
                Class::Factor
            }
            Some(Some(b"Date"))
                if others == 1 && !is_shaped && matches!(object.kind(), Kind::Integer | Kind::Double) =>
            {
                Class::Date
            }
            Some(Some(b"data.frame")) if object.kind() == Kind::List => Class::DataFrame,
            Some(_) => return None,
        };
        let first = if object.kind() == Kind::List { class_is_last } else { others_first };
        parts.others = (others > 0).then_some((class, first));
        let one_dimension =
            parts.dim.is_some_and(|dim| dim.len() < 2 || parts.names.is_some() || object.kind() == Kind::List);
        (!one_dimension && !object.is_s4()).then_some(parts)
    }
}

fn is_table(class: Sexp) -> bool {
    let is = |names: &[&str]| class.elements().map(Sexp::bytes).eq(names.iter().map(|name| name.as_bytes()));
    is(&["tbl_df", "tbl", "data.frame"])
        || is(&["spec_tbl_df", "tbl_df", "tbl", "data.frame"])
        || is(&["data.table", "data.frame"])
}

/// The first element and step of a sequence such as `1:n` that R has not written out.
fn compact_range(object: Sexp) -> Option<(i64, i64)> {
    let length = object.len();
    if object.kind() != Kind::Integer || length < 2 || !object.is_altrep() || !object.is_compact_sequence() {
        return None;
    }
    let first = i64::from(object.integer_at(0));
    Some((first, i64::from(object.integer_at(1)) - first))
}

/// A double as an integer, if it is whole and of the size of one.
fn whole(value: f64) -> Option<i64> {
    let integer = i64::from(value as i32);
    ((integer as f64).to_bits() == value.to_bits()).then_some(integer)
}
