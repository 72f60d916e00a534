//! New vectors and lists.

use std::rc::Rc;

use alchemy_air::tree::Name;
use alchemy_air::typed::Operand;
use alchemy_air::value::{List, Mode, Record, Value};

use crate::arguments::Arguments;
use crate::assign::empty_list;
use crate::table::{ALL_CLASSES, Builtin};
use crate::{Emitter, Outcome, Scalar, unsupported};

pub const BUILTINS: &[Builtin] = &[
    Builtin::strict("numeric", &["length"], |e, args| blank(e, "numeric", args.get(0))),
    Builtin::strict("double", &["length"], |e, args| blank(e, "double", args.get(0))),
    Builtin::strict("integer", &["length"], |e, args| blank(e, "integer", args.get(0))),
    Builtin::strict("logical", &["length"], |e, args| blank(e, "logical", args.get(0))),
    Builtin::strict("character", &["length"], |e, args| blank(e, "character", args.get(0))),
    Builtin::strict("vector", &["mode", "length"], |e, args| {
        match args.get(0).map_or(Some("logical".into()), |mode| e.constant_text(mode)) {
            Some(mode) => blank(e, &mode, args.get(1)),
            None => unsupported("the mode of a new vector is not written out"),
        }
    }),
    Builtin::strict("list", &["..."], list).accepts(ALL_CLASSES),
];

fn blank(e: &mut Emitter, mode: &str, length: Option<&Value>) -> Outcome<Value> {
    let length = length.map_or(Ok(Operand::ZERO), |length| e.count(length))?;
    let element = match mode {
        "numeric" | "double" => Scalar::number(0.0),
        "integer" => Scalar::integer(Operand::ZERO),
        "logical" => Scalar::logical(Operand::FALSE),
        "character" => Scalar::new(Mode::Character, e.string(Some(""))),
        "list" => return Ok(Value::List(List { length, ..empty_list() })),
        _ => return unsupported(format!("vectors of mode `{mode}` are not compiled")),
    };
    e.build(element.mode, length, |_, _| Ok(element)).map(Value::from)
}

fn list(_: &mut Emitter, args: &Arguments) -> Outcome<Value> {
    let fields: Vec<Value> = args.dot_values()?.into_iter().cloned().collect();
    let names: Rc<[Name]> = args.dots.iter().map(|dot| dot.name.clone().unwrap_or_default()).collect();
    if !names.iter().all(|name| name.is_ascii()) {
        return unsupported("a name is not ASCII");
    }
    let names = names.iter().any(|name| !name.is_empty()).then_some(names);
    Ok(if fields.is_empty() {
        Value::List(empty_list())
    } else {
        Value::Record(Record { fields, names, others: None })
    })
}
