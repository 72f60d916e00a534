//! Reading and setting `dim` and `dimnames`, and the functions that change little else.

use alchemy_air::typed::Operand;
use alchemy_air::value::{Attributes, Class, Dimnames, Labels, List, Mode, Record, Value, Vector};

use super::apply;
use super::maps::build_list;
use super::matrices::rows_and_columns;
use super::ordering::plain;
use crate::arguments::Arguments;
use crate::caller::{Caller, Promise};
use crate::select::{dimension_labels, nth};
use crate::table::{Builtin, VECTOR_CLASSES};
use crate::vector::{labels, strings};
use crate::{Emitter, Outcome, Scalar, unsupported};

const UNKNOWN: &str = "names are read that only R works out";
const SETTER: &[&str] = &["x", "value"];

pub const BUILTINS: &[Builtin] = &[
    Builtin::lazy("attr", &["x", "which", "!exact"], attr),
    Builtin::strict("dim<-", SETTER, |e, args| with_dim(e, args.required(0)?, args.required(1)?)),
    Builtin::strict("dimnames", &["x"], |e, args| dimnames(e, args.required(0)?)),
    Builtin::strict("dimnames<-", SETTER, |e, args| {
        let x = without_others(e, args.required(0)?)?;
        let parts = match args.required(1)? {
            Value::Null => return Ok(x.clone().with(Attributes { dimnames: Dimnames::None, ..x.attributes }).into()),
            Value::Record(Record { fields, names: None, others: None }) => fields.clone(),
            _ => return unsupported("dimnames are not given as a plain list"),
        };
        if parts.len() != x.attributes.dim.len() {
            return unsupported("dimnames do not fit the dimensions");
        }
        let margins = parts.iter().zip(&x.attributes.dim).map(|(part, &extent)| margin_labels(e, part, extent));
        let margins = margins.collect::<Outcome<_>>()?;
        relabelled(x, margins)
    }),
    Builtin::strict("rownames<-", SETTER, |e, args| with_margin_names(e, args, 0)),
    Builtin::strict("colnames<-", SETTER, |e, args| with_margin_names(e, args, 1)),
    Builtin::strict("as.matrix", &["x"], |e, args| {
        let x = e.vector(args.required(0)?)?;
        if x.attributes.dim.len() == 2 {
            return Ok(x.into());
        }
        let x = plain(e, args.required(0)?)?;
        let (dim, dimnames) = (vec![x.length(), Operand::ONE], vec![x.attributes.names.clone(), Labels::None]);
        if !x.attributes.names.is_none() {
            e.require_less(Operand::ZERO, x.length(), "an empty vector has names")?;
        }
        Ok(x.with(Attributes { dimnames: new_dimnames(dimnames), ..Attributes::with_dim(dim) }).into())
    })
    .dispatches(&["as.matrix"]),
    Builtin::strict("drop", &["x"], drop_extents),
    Builtin::strict("as.list", &["x"], |e, args| match e.present(args.required(0)?)? {
        list @ (Value::List(_) | Value::Record(Record { others: None, .. })) => Ok(list.clone()),
        x => {
            let x = plain(e, x)?;
            let names =
                if let Labels::Perhaps(_) = x.attributes.names { Labels::Unknown } else { x.attributes.names.clone() };
            let (length, x) = (x.length(), Value::from(x));
            Ok(Value::List(List { names, ..build_list(e, length, |e, index| nth(e, &x, index))? }))
        }
    })
    .dispatches(&["as.list"]),
    Builtin::strict("unclass", &["x"], |e, args| match e.present(args.required(0)?)? {
        x @ Value::Vector(days) if x.class() == Class::Date => Ok(days.clone().bare().into()),
        x @ (Value::Vector(_) | Value::List(_) | Value::Record(Record { others: None, .. }))
            if x.class() == Class::Plain =>
        {
            Ok(x.clone())
        }
        _ => unsupported("`unclass` leaves attributes that are not compiled"),
    })
    .accepts(VECTOR_CLASSES),
];

/// Dimnames that R has yet to make, from the labels of each dimension.
pub fn new_dimnames(labels: Vec<Labels>) -> Dimnames {
    match () {
        () if labels.iter().all(Labels::is_none) => Dimnames::None,
        () if labels.iter().any(|labels| matches!(labels, Labels::Perhaps(_) | Labels::Unknown)) => Dimnames::Unknown,
        () => Dimnames::Known { list: Operand::ZERO, labels },
    }
}

fn without_others(e: &mut Emitter, x: &Value) -> Outcome<Vector> {
    let x = e.vector(x)?;
    if x.attributes.others.is_none() && x.attributes.dim.len() != 1 {
        Ok(x)
    } else {
        unsupported("a vector has attributes")
    }
}

fn attr(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<Value> {
    let (x, which) = (caller.force(*args.required(0)?)?, caller.force(*args.required(1)?)?);
    let e = caller.emitter();
    let (x, Some(which)) = (e.present(&x)?, e.constant_text(&which)) else {
        return unsupported("the name of an attribute is not written out");
    };
    // Native code keeps these itself, and R works out the last.
    let is_structural = ["names", "dimnames", "row.names"].iter().any(|whole| whole.starts_with(&*which));
    match x {
        Value::Opaque(_) if !is_structural => caller.attribute(x, &which),
        Value::Vector(Vector { attributes: Attributes { others: Some(others), .. }, .. })
        | Value::Record(Record { others: Some(others), .. })
            if !is_structural && matches!(others.class, Class::Plain | Class::DataFrame) =>
        {
            caller.attribute(&Value::Opaque(others.from), &which)
        }
        _ => known_attribute(e, x, &which),
    }
}

fn known_attribute(e: &mut Emitter, x: &Value, which: &str) -> Outcome<Value> {
    let (has_others, dim) = match x {
        Value::Vector(x) if x.attributes.dim.len() != 1 => {
            (x.attributes.others.is_some(), !x.attributes.dim.is_empty())
        }
        Value::Record(record) => (record.others.is_some(), false),
        Value::List(_) => (false, false),
        _ => return unsupported("a value is of a class or type that is not compiled"),
    };
    // Without an exact match, R takes an attribute whose name only begins so.
    let may_abbreviate = |whole: &str| whole.starts_with(which);
    match (which, x.class().name()) {
        ("dim", _) if dim => apply(e, "dim", &[x]),
        ("names", _) if !has_others || !e.names(x)?.is_none() => apply(e, "names", &[x]),
        ("dimnames", _) if dim && !has_others => dimnames(e, x),
        ("levels", Some("factor")) => apply(e, "levels", &[x]),
        ("class", Some(class @ ("factor" | "Date"))) => Ok(Scalar::new(Mode::Character, e.string(Some(class))).into()),
        _ if has_others || may_abbreviate("names") || (dim && may_abbreviate("dimnames")) => {
            unsupported(format!("the attribute `{which}` is read"))
        }
        _ => Ok(Value::Null),
    }
}

fn with_dim(e: &mut Emitter, x: &Value, dim: &Value) -> Outcome<Value> {
    let x = without_others(e, x)?;
    if *dim == Value::Null {
        return if x.attributes.names.is_none() { Ok(x.bare().into()) } else { unsupported("a vector has attributes") };
    }
    let dim = e.numbers(dim)?;
    let Some(rank @ 2..=8) = dim.length().as_int().filter(|_| dim.attributes.is_empty()) else {
        return unsupported("the number of dimensions varies");
    };
    let extents = (0..rank).map(|at| {
        let extent = e.element(&dim, Operand::Int(at));
        e.count(&extent.into())
    });
    let extents = extents.collect::<Outcome<Vec<_>>>()?;
    if !x.attributes.dimnames.is_none() {
        return unsupported("versions of R differ on whether `dim<-` keeps dimnames");
    }
    let length = e.product(extents.clone())?;
    e.require_equal(length, x.length(), "the data do not fit the dimensions")?;
    Ok(x.with(Attributes::with_dim(extents)).into())
}

/// The labels of each dimension. A list of R's may have names of its own, which native code does not see.
fn margins(e: &mut Emitter, x: &Vector) -> Outcome<Vec<Labels>> {
    match &x.attributes.dimnames {
        Dimnames::None => Ok(vec![Labels::None; x.attributes.dim.len()]),
        Dimnames::Known { list, labels } => {
            e.require_equal(*list, Operand::ZERO, "dimnames that R has made are taken apart").map(|()| labels.clone())
        }
        Dimnames::Unknown => unsupported(UNKNOWN),
    }
}

fn dimnames(e: &mut Emitter, x: &Value) -> Outcome<Value> {
    let x = e.vector(x)?;
    if x.attributes.dimnames.is_none() {
        return Ok(Value::Null);
    }
    let field = |labels: Labels| match labels {
        Labels::None => Ok(Value::Null),
        Labels::Known(data) => Ok(strings(&data).into()),
        Labels::Perhaps(_) | Labels::Unknown => unsupported(UNKNOWN),
    };
    let fields = margins(e, &x)?.into_iter().map(field).collect::<Outcome<_>>()?;
    Ok(Value::Record(Record { fields, names: None, others: None }))
}

fn margin_labels(e: &mut Emitter, names: &Value, extent: Operand) -> Outcome<Labels> {
    match names {
        Value::Null => Ok(Labels::None),
        Value::Vector(names) if names.mode.is_character() && names.attributes.is_empty() => {
            e.require_equal(names.length(), extent, "dimnames do not fit the dimensions")?;
            e.require_less(Operand::ZERO, extent, "an empty dimension has names").map(|()| labels(names.clone()))
        }
        _ => unsupported("names are not plain strings"),
    }
}

fn relabelled(x: Vector, margins: Vec<Labels>) -> Outcome<Value> {
    if margins.iter().all(Labels::is_none) {
        return unsupported("every dimension is left without names");
    }
    let attributes = Attributes { dimnames: new_dimnames(margins), ..Attributes::with_dim(x.attributes.dim.clone()) };
    Ok(x.with(attributes).into())
}

fn with_margin_names(e: &mut Emitter, args: &Arguments, margin: usize) -> Outcome<Value> {
    let (x, names) = (without_others(e, args.required(0)?)?, args.required(1)?);
    rows_and_columns(&x)?;
    if *names == Value::Null && x.attributes.dimnames.is_none() {
        return Ok(x.into());
    }
    let mut margins = margins(e, &x)?;
    margins[margin] = margin_labels(e, names, x.attributes.dim[margin])?;
    relabelled(x, margins)
}

fn drop_extents(e: &mut Emitter, args: &Arguments) -> Outcome<Value> {
    let x = without_others(e, args.required(0)?)?;
    let mut kept = Vec::new();
    for (at, &extent) in x.attributes.dim.iter().enumerate().filter(|(_, extent)| **extent != Operand::ONE) {
        let is_single = e.equal(extent, Operand::ONE);
        e.forbid(is_single, "a dimension of length one is dropped")?;
        kept.push(at);
    }
    let attributes = match kept[..] {
        _ if kept.len() == x.attributes.dim.len() => return Ok(x.into()),
        [] if x.attributes.dimnames.is_none() => Attributes::default(),
        [] => Attributes::named(Labels::Unknown),
        [at] => Attributes::named(dimension_labels(&x, at).clone()),
        _ => Attributes {
            dimnames: x.attributes.dimnames.lost(),
            ..Attributes::with_dim(kept.iter().map(|&at| x.attributes.dim[at]).collect())
        },
    };
    Ok(x.with(attributes).into())
}
