//! Changes of type, and setting and dropping names.

use alchemy_air::typed::Operand;
use alchemy_air::value::{Attributes, Class, Dimnames, Labels, Mode, Value, Vector};

use super::ordering::plain;
use crate::arguments::Arguments;
use crate::scalar::INTEGERS;
use crate::table::{Builtin, VECTOR_CLASSES};
use crate::vector::{labels, strings};
use crate::{Emitter, Outcome, Scalar, unsupported};

pub const BUILTINS: &[Builtin] = &[
    Builtin::element_wise("as.numeric", &["x"], as_double).accepts(VECTOR_CLASSES).or_methods(&["as.double"]),
    Builtin::element_wise("as.double", &["x"], as_double).accepts(VECTOR_CLASSES).or_methods(&["as.numeric"]),
    Builtin::element_wise("as.integer", &["x"], |e, args| {
        let x = e.numbers(args.required(0)?)?.bare();
        if matches!(x.mode, Mode::Logical | Mode::Integer) {
            return e.widened(&x, Mode::Integer).map(Value::from);
        }
        let integers = e.map(&x, Mode::Integer, |e, x| {
            let (missing, truncated) = (e.missing(x), e.truncated(x));
            let integer = e.select(missing, Operand::ZERO, truncated);
            e.require_within(integer, INTEGERS, "a number is too large for an integer")?;
            Ok(e.unless_missing(missing, Scalar::integer(integer)))
        })?;
        Ok(integers.into())
    })
    .accepts(VECTOR_CLASSES),
    Builtin::element_wise("as.logical", &["x"], |e, args| {
        let x = e.numbers(args.required(0)?)?;
        Ok(e.map(&x, Mode::Logical, |e, x| Ok(as_logical(e, x)))?.into())
    }),
    Builtin::strict("as.character", &["x"], |e, args| match e.vector(args.required(0)?)? {
        x if args.required(0)?.class() == Class::Factor => factor_labels(e, &x).map(Value::from),
        x if x.mode.is_character() => Ok(x.bare().into()),
        _ => unsupported("a number is turned into a string"),
    })
    .accepts(&[Class::Factor]),
    Builtin::strict("as.vector", &["x", "!mode"], |e, args| Ok(e.vector(args.required(0)?)?.bare().into())),
    Builtin::strict("unname", &["obj", "!force"], |e, args| {
        let x = e.vector(args.required(0)?)?;
        if x.attributes.others.is_some() {
            return unsupported("a vector has attributes");
        }
        Ok(x.clone().with(Attributes { names: Labels::None, dimnames: Dimnames::None, ..x.attributes }).into())
    }),
    Builtin::strict("setNames", &["object", "nm"], |e, args| with_names(e, args.required(0)?, args.required(1)?))
        .from("stats"),
    Builtin::strict("names<-", &["x", "value"], |e, args| with_names(e, args.required(0)?, args.required(1)?)),
];

fn as_double(e: &mut Emitter, args: &Arguments) -> Outcome<Value> {
    let x = e.numbers(args.required(0)?)?.bare();
    e.widened(&x, Mode::Double).map(Value::from)
}

pub fn as_logical(e: &mut Emitter, x: Scalar) -> Scalar {
    let (missing, holds) = (e.missing(x), e.is_nonzero(x));
    e.unless_missing(missing, Scalar::logical(holds))
}

/// The level of each element of a factor.
pub fn factor_labels(e: &mut Emitter, factor: &Vector) -> Outcome<Vector> {
    let Labels::Known(levels) = &factor.attributes.levels else { return unsupported("a factor's levels are unknown") };
    let levels = strings(levels);
    e.map(factor, Mode::Character, |e, code| {
        let index = e.index(code, levels.length())?;
        let (level, na) = (e.element(&levels, index), e.string(None));
        let missing = e.equal(level.value, na);
        e.forbid(missing, "a level is NA").map(|()| level.or_na(false))
    })
}

fn with_names(e: &mut Emitter, x: &Value, names: &Value) -> Outcome<Value> {
    let x = plain(e, x)?;
    let names = match names {
        Value::Null => Labels::None,
        Value::Vector(names) if names.mode.is_character() && names.attributes.is_empty() => {
            e.require_equal(names.length(), x.length(), "there is not one name for each element")?;
            labels(names.clone())
        }
        _ => return unsupported("names are not plain strings"),
    };
    Ok(x.with(Attributes::named(names)).into())
}
