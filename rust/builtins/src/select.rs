//! Reading parts of vectors, arrays, lists and data frames: `[`, `[[` and `$`.

use alchemy_air::typed::{Operand, Origin};
use alchemy_air::value::{Attributes, Class, Data, Dimnames, Labels, List, Mode, Others, Record, Value, Vector};

use crate::arguments::{Arguments, Supplied};
use crate::subscript::Extent;
use crate::table::{ALL_CLASSES, Builtin};
use crate::vector::integers;
use crate::{Emitter, Outcome, Scalar, unsupported};

pub const BUILTINS: &[Builtin] = &[
    Builtin::strict("[", &["", "...", "drop", "!exact"], |e, args| {
        let drop = e.flag(args.get(2), true)?;
        subset(e, args.required(0)?, &subscripts(args)?, drop)
    })
    .accepts(ALL_CLASSES),
    Builtin::strict("[[", &["", "...", "!drop", "!exact"], |e, args| extract(e, args.required(0)?, &subscripts(args)?))
        .accepts(ALL_CLASSES),
    Builtin::syntax("$"),
    Builtin::syntax("[<-"),
    Builtin::syntax("[[<-"),
    Builtin::syntax("$<-"),
];

pub type Subscripts<'v> = [Option<&'v Value>];

fn subscripts(args: &Arguments) -> Outcome<Vec<Option<&Value>>> {
    let unnamed = |dot: &'_ Supplied<Value>| dot.name.is_none();
    if args.dots.iter().all(unnamed) {
        Ok(args.dots.iter().map(|dot| dot.value.as_ref()).collect())
    } else {
        unsupported("a subscript has a name")
    }
}

/// `x[...]`
pub fn subset(e: &mut Emitter, x: &Value, subscripts: &Subscripts, drop: bool) -> Outcome<Value> {
    match (e.present(x)?, subscripts) {
        (Value::Record(frame), &[rows, Some(column)]) if x.class() == Class::DataFrame && drop => {
            let column = &frame.fields[field_index(e, frame, column)?];
            if rows.is_some_and(|rows| matches!(rows, Value::Vector(Vector { mode: Mode::Character, .. }))) {
                return unsupported("rows of a data frame are picked by name");
            }
            if rows.is_none() { Ok(column.clone()) } else { subset(e, column, &[rows], true) }
        }
        (Value::Record(_) | Value::List(_), &[Some(subscript)]) if x.class() == Class::Plain => {
            let list = e.list(x)?;
            let indices = e.indices(Some(subscript), Extent { length: list.length, labels: &list.names })?;
            sublist(e, &list, &indices).map(Value::List)
        }
        (_, &[Some(subscript)]) => {
            let vector = e.vector(x)?;
            if let Some(part) = e.part_with_gaps(&vector, subscript)? {
                return Ok(part.into());
            }
            let indices = e.flat_indices(Some(subscript), &vector)?;
            let names = e.gather_labels(&vector.attributes.names, &indices)?;
            if vector.attributes.dim.len() == 1 {
                return unsupported("an array has one dimension");
            }
            Ok(e.gather(&vector, &indices)?.with(Attributes { names, ..class_of(&vector) }).into())
        }
        _ => {
            let array = e.vector(x)?;
            subarray(e, &array, subscripts, drop).map(Value::Vector)
        }
    }
}

pub fn sublist(e: &mut Emitter, list: &List, indices: &Data) -> Outcome<List> {
    let result = e.new_list(list.element.clone(), indices.length());
    e.each(Origin::ElementWise, result.length, |e, at| {
        let index = e.element(&integers(indices.clone()), at).value;
        let row = e.row(list, index);
        e.store_row(&result, at, &row);
        Ok(())
    })?;
    Ok(List { names: e.gather_labels(&list.names, indices)?, ..result })
}

/// The attributes that a part of a factor or date keeps.
fn class_of(vector: &Vector) -> Attributes {
    let others = vector.attributes.others.filter(|others| others.class != Class::Plain);
    let others = others.map(|others| Others { first: true, ..others });
    Attributes { others, levels: vector.attributes.levels.clone(), ..Attributes::default() }
}

pub fn dimension_labels(array: &Vector, dimension: usize) -> &Labels {
    match &array.attributes.dimnames {
        Dimnames::None => &Labels::None,
        Dimnames::Known { labels, .. } => &labels[dimension],
        Dimnames::Unknown => &Labels::Unknown,
    }
}

pub fn extents<'v>(array: &'v Vector, subscripts: &Subscripts) -> Outcome<Vec<Extent<'v>>> {
    let dim = &array.attributes.dim;
    if dim.len() != subscripts.len() || dim.len() < 2 {
        return unsupported("the number of subscripts is not that of the dimensions");
    }
    Ok(dim.iter().enumerate().map(|(at, &length)| Extent { length, labels: dimension_labels(array, at) }).collect())
}

/// The indices that each subscript picks in its dimension.
pub fn pick(e: &mut Emitter, array: &Vector, subscripts: &Subscripts) -> Outcome<Vec<Data>> {
    let place = e.place;
    let picked = (extents(array, subscripts)?.into_iter().zip(subscripts).enumerate())
        .map(|(at, (extent, subscript))| {
            e.place = place.child(at);
            e.indices(*subscript, extent)
        })
        .collect();
    e.place = place;
    picked
}

fn subarray(e: &mut Emitter, array: &Vector, subscripts: &Subscripts, drop: bool) -> Outcome<Vector> {
    const DROPS: &str = "a dimension of length one is dropped";
    let picked = pick(e, array, subscripts)?;
    let indices = e.combined_indices(&array.attributes.dim, &picked)?;
    let elements = e.gather(array, &indices)?;
    let kept: Vec<_> = (0..picked.len()).filter(|&at| !drop || picked[at].length() != Operand::ONE).collect();
    let labelled: Vec<_> = (0..picked.len()).filter(|&at| !dimension_labels(array, at).is_none()).collect();
    if drop && (kept.len() > 1 || !labelled.is_empty()) {
        for &at in &kept {
            e.require_less(Operand::ONE, picked[at].length(), DROPS)?;
        }
    }
    let attributes = match (&kept[..], &labelled[..]) {
        (&[at], _) | (&[], &[at]) => Attributes::named(e.gather_labels(dimension_labels(array, at), &picked[at])?),
        ([], _) if matches!(array.attributes.dimnames, Dimnames::Unknown) => Attributes::named(Labels::Unknown),
        ([], _) => Attributes::default(),
        _ => Attributes {
            dimnames: array.attributes.dimnames.lost(),
            ..Attributes::with_dim(kept.iter().map(|&at| picked[at].length()).collect())
        },
    };
    Ok(elements.with(attributes))
}

/// The index into the elements of a vector or array that `[[` picks.
pub fn flat_index(e: &mut Emitter, vector: &Vector, subscripts: &Subscripts) -> Outcome<Operand> {
    let Some(subscripts) = subscripts.iter().copied().collect::<Option<Vec<_>>>() else {
        return unsupported("a subscript is empty");
    };
    if let [subscript] = subscripts[..] {
        return e.single_index(subscript, Extent { length: vector.length(), labels: &vector.attributes.names });
    }
    let extents = extents(vector, &vec![None; subscripts.len()])?;
    extents.into_iter().zip(subscripts).rev().try_fold(Operand::ZERO, |flat, (extent, subscript)| {
        let (index, outer) = (e.single_index(subscript, extent)?, e.multiply(flat, extent.length));
        Ok(e.add(outer, index))
    })
}

/// `x[[...]]`
pub fn extract(e: &mut Emitter, x: &Value, subscripts: &Subscripts) -> Outcome<Value> {
    match (e.present(x)?, subscripts) {
        (Value::Record(record), &[Some(subscript)]) if let Some(name) = e.constant_text(subscript) => {
            Ok(named_field(record, &name).map_or(Value::Null, |at| record.fields[at].clone()))
        }
        (Value::Record(record), &[Some(subscript)]) if let Ok(at) = field_index(e, record, subscript) => {
            Ok(record.fields[at].clone())
        }
        (Value::Record(_) | Value::List(_), &[Some(subscript)]) => {
            let list = e.list(x)?;
            let index = e.single_index(subscript, Extent { length: list.length, labels: &list.names })?;
            Ok(e.row(&list, index))
        }
        _ => {
            let vector = e.vector(x)?;
            let index = flat_index(e, &vector, subscripts)?;
            nth(e, x, index)
        }
    }
}

/// What `[[` gives at a zero-based index that is within a vector or list.
pub fn nth(e: &mut Emitter, x: &Value, index: Operand) -> Outcome<Value> {
    match x {
        Value::Record(record) if let Some(at) = index.as_int() => Ok(record.fields[at as usize].clone()),
        Value::Record(_) | Value::List(_) => e.list(x).map(|list| e.row(&list, index)),
        Value::Complex(parts) => Ok(Value::Complex(Box::new([0, 1].map(|at| e.element(&parts[at], index).into())))),
        _ => e.vector(x).map(|vector| Vector::from(e.element(&vector, index)).with(class_of(&vector)).into()),
    }
}

pub fn named_field(record: &Record, name: &str) -> Option<usize> {
    record.names.as_ref()?.iter().position(|field| !field.is_empty() && **field == *name)
}

/// The field that a subscript picks, if it is always the same one.
pub fn field_index(e: &mut Emitter, record: &Record, subscript: &Value) -> Outcome<usize> {
    let vector = e.vector(subscript)?;
    let chosen = match (vector.mode, &vector.data) {
        (Mode::Character, Data::Items(items)) if items.len() == 1 => {
            let names = record.names.clone().unwrap_or_default();
            let today = e.sample(items[0]);
            let at = names.iter().position(|name| !name.is_empty() && e.string(Some(name)).as_int() == today);
            at.filter(|_| e.constant(items[0]).is_some())
        }
        (Mode::Integer | Mode::Double, Data::Items(items)) if items.len() == 1 => {
            e.constant(items[0]).and_then(|position| usize::try_from(position - 1).ok())
        }
        _ => None,
    };
    chosen
        .filter(|&at| at < record.fields.len())
        .map_or_else(|| unsupported("a field or column is not always the same"), Ok)
}

/// `x$name`
pub fn field(e: &mut Emitter, x: &Value, name: &str) -> Outcome<Value> {
    match e.present(x)? {
        Value::Null | Value::List(List { names: Labels::None, .. }) => Ok(Value::Null),
        Value::Record(record) => match named_field(record, name) {
            Some(at) => Ok(record.fields[at].clone()),
            None if record.names.iter().flat_map(|names| names.iter()).any(|field| field.starts_with(name)) => {
                unsupported(format!("`{name}` is only the start of a name"))
            }
            None => Ok(Value::Null),
        },
        Value::List(_) if name.is_ascii() => {
            let name = Scalar::new(Mode::Character, e.string(Some(name))).into();
            extract(e, x, &[Some(&name)])
        }
        _ => unsupported(format!("`${name}` is applied to something that is not a plain list")),
    }
}
