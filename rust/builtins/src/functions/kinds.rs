//! Questions about what kind of value something is.

use alchemy_air::typed::Operand;
use alchemy_air::value::{Mode, Value};

use crate::arguments::Arguments;
use crate::table::{ALL_CLASSES, Builtin};
use crate::{Emitter, Outcome, Scalar, unsupported};

pub const BUILTINS: &[Builtin] = &[
    Builtin::strict("typeof", &["x"], |e, args| {
        let name = match data(e, args)? {
            Value::Vector(x) if !x.mode.is_character() => {
                let names = ["logical", "integer", "double"].map(|name| e.string(Some(name)));
                let (is_logical, is_integer) = (e.has_rank(x.mode, Mode::Logical), e.has_rank(x.mode, Mode::Integer));
                let number = e.select(is_integer, names[1], names[2]);
                e.select(is_logical, names[0], number)
            }
            Value::Vector(_) => e.string(Some("character")),
            Value::Null => e.string(Some("NULL")),
            _ => e.string(Some("list")),
        };
        Ok(Scalar::new(Mode::Character, name).into())
    })
    .accepts(ALL_CLASSES),
    Builtin::strict("is.vector", &["x", "!mode"], |e, args| {
        answer(match data(e, args)? {
            Value::Vector(x) => x.attributes.dim.is_empty() && x.attributes.others.is_none(),
            Value::Record(record) => record.others.is_none(),
            other => *other != Value::Null,
        })
    })
    .accepts(ALL_CLASSES),
    Builtin::strict("is.atomic", &["x"], |e, args| match data(e, args)? {
        Value::Null => unsupported("versions of R differ on whether NULL is atomic"),
        other => answer(matches!(other, Value::Vector(_))),
    })
    .accepts(ALL_CLASSES),
    Builtin::strict("is.array", &["x"], |e, args| {
        answer(matches!(data(e, args)?, Value::Vector(x) if !x.attributes.dim.is_empty()))
    })
    .accepts(ALL_CLASSES),
];

/// The first argument, if it is NULL, a vector or a list.
fn data<'v>(e: &mut Emitter, args: &'v Arguments) -> Outcome<&'v Value> {
    match e.present(args.required(0)?)? {
        x @ (Value::Null | Value::Vector(_) | Value::Record(_) | Value::List(_)) => Ok(x),
        _ => unsupported("a value is of a class or type that is not compiled"),
    }
}

fn answer(holds: bool) -> Outcome<Value> {
    Ok(Scalar::logical(Operand::Bool(holds)).into())
}
