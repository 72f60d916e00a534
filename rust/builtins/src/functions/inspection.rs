//! Questions about the type, size and names of a value.

use alchemy_air::typed::Operand;
use alchemy_air::value::{Attributes, Class, Data, Labels, Mode, Value};

use crate::arguments::Arguments;
use crate::select::{dimension_labels, nth};
use crate::table::{ALL_CLASSES, Builtin, Strict};
use crate::vector::{integers, strings};
use crate::{Emitter, Outcome, Scalar, unsupported};

const fn question(name: &'static str, meaning: Strict) -> Builtin {
    Builtin::strict(name, &["x"], meaning).accepts(ALL_CLASSES)
}

pub const BUILTINS: &[Builtin] = &[
    question("length", |e, args| Ok(Scalar::integer(e.length(args.required(0)?)?).into())),
    Builtin::strict("lengths", &["x", "!use.names"], |e, args| {
        let list = e.list(args.required(0)?)?;
        let lengths = e.build(Mode::Integer, list.length, |e, index| {
            let element = nth(e, &Value::List(list.clone()), index)?;
            e.length(&element).map(Scalar::integer)
        })?;
        Ok(lengths.with(Attributes::named(list.names)).into())
    }),
    question("dim", |e, args| {
        let dim = dim(e, args.required(0)?)?;
        Ok(if dim.is_empty() { Value::Null } else { integers(Data::Items(dim)).into() })
    }),
    question("nrow", |e, args| extent(e, args, 0, None)).or_methods(&["dim"]),
    question("ncol", |e, args| extent(e, args, 1, None)).or_methods(&["dim"]),
    question("NROW", |e, args| e.length(args.required(0)?).and_then(|length| extent(e, args, 0, Some(length))))
        .or_methods(&["dim", "length"]),
    question("NCOL", |e, args| match args.required(0)? {
        Value::Null => unsupported("versions of R differ on the columns of NULL"),
        _ => extent(e, args, 1, Some(Operand::ONE)),
    })
    .or_methods(&["dim"]),
    question("names", |e, args| e.names(args.required(0)?).and_then(|names| as_value(&names))),
    Builtin::strict("rownames", &["x"], |e, args| margin_names(e, args, 0)),
    Builtin::strict("colnames", &["x"], |e, args| margin_names(e, args, 1)),
    Builtin::strict("levels", &["x"], |e, args| levels(e, args).and_then(|levels| as_value(&levels)))
        .accepts(&[Class::Factor])
        .dispatches(&["levels"]),
    Builtin::strict("nlevels", &["x"], |e, args| {
        let levels = levels(e, args).and_then(|levels| as_value(&levels))?;
        Ok(Scalar::integer(e.length(&levels)?).into())
    })
    .accepts(&[Class::Factor])
    .dispatches(&["levels"]),
    question("is.null", |e, args| {
        Ok(Scalar::logical(match args.required(0)? {
            Value::OrNull { value, .. } if matches!(**value, Value::Opaque(_)) => return opaque(),
            Value::Opaque(_) => return opaque(),
            Value::OrNull { present, .. } => e.not(*present),
            value => Operand::Bool(*value == Value::Null),
        })
        .into())
    }),
    Builtin::strict("is.numeric", &["x"], |e, args| {
        has_type(e, args, |e, mode| {
            let (integer, double) = (e.has_rank(mode, Mode::Integer), e.has_rank(mode, Mode::Double));
            e.or(integer, double)
        })
    }),
    question("is.double", |e, args| has_type(e, args, |e, mode| e.has_rank(mode, Mode::Double))),
    Builtin::strict("is.integer", &["x"], |e, args| has_type(e, args, |e, mode| e.has_rank(mode, Mode::Integer))),
    question("is.logical", |e, args| has_type(e, args, |e, mode| e.has_rank(mode, Mode::Logical))),
    question("is.character", |e, args| has_type(e, args, |_, mode| Operand::Bool(mode.is_character()))),
    question("is.list", |e, args| is(e, args, |x| matches!(x, Value::Record(_) | Value::List(_)))),
    question("is.matrix", |e, args| is(e, args, |x| matches!(x, Value::Vector(x) if x.attributes.dim.len() == 2))),
    question("is.function", |e, args| is(e, args, |x| matches!(x, Value::Function(_)))),
    question("is.factor", |e, args| is(e, args, |x| x.class() == Class::Factor)),
    question("is.data.frame", |e, args| is(e, args, |x| x.class() == Class::DataFrame)),
];

fn opaque<T>() -> Outcome<T> {
    unsupported("a value is of a class or type that is not compiled")
}

fn is(e: &mut Emitter, args: &Arguments, test: impl Fn(&Value) -> bool) -> Outcome<Value> {
    match e.present(args.required(0)?)? {
        Value::Opaque(_) => opaque(),
        x => Ok(Scalar::logical(Operand::Bool(test(x))).into()),
    }
}

fn has_type(e: &mut Emitter, args: &Arguments, test: impl Fn(&mut Emitter, Mode) -> Operand) -> Outcome<Value> {
    match e.present(args.required(0)?)? {
        Value::Vector(x) => Ok(Scalar::logical(test(e, x.mode)).into()),
        _ => is(e, args, |_| false),
    }
}

fn dim(e: &mut Emitter, x: &Value) -> Outcome<Vec<Operand>> {
    match e.present(x)? {
        Value::Record(frame) if x.class() == Class::DataFrame => {
            Ok(vec![e.length(&frame.fields[0])?, Operand::Int(frame.fields.len() as i64)])
        }
        Value::Null | Value::Record(_) | Value::List(_) => Ok(Vec::new()),
        x => Ok(e.vector(x)?.attributes.dim),
    }
}

fn extent(e: &mut Emitter, args: &Arguments, at: usize, of_vector: Option<Operand>) -> Outcome<Value> {
    let dim = dim(e, args.required(0)?)?;
    if dim.len() == 1 {
        return unsupported("an array has one dimension");
    }
    let extent = dim.get(at).copied().or(of_vector);
    Ok(extent.map_or(Value::Null, |extent| Scalar::integer(extent).into()))
}

fn as_value(labels: &Labels) -> Outcome<Value> {
    match labels {
        Labels::None => Ok(Value::Null),
        Labels::Known(data) => Ok(strings(data).into()),
        Labels::Perhaps(_) | Labels::Unknown => unsupported("names are read that only R works out"),
    }
}

fn margin_names(e: &mut Emitter, args: &Arguments, margin: usize) -> Outcome<Value> {
    as_value(dimension_labels(&e.vector(args.required(0)?)?, margin))
}

fn levels(e: &mut Emitter, args: &Arguments) -> Outcome<Labels> {
    match args.required(0)? {
        x if x.class() == Class::Factor => Ok(e.vector(x)?.attributes.levels),
        _ => unsupported("a factor was expected"),
    }
}
