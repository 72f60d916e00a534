//! `do.call`, which takes the arguments of a call from a list.

use alchemy_air::typed::Operand;
use alchemy_air::value::{Attributes, Class, Labels, List, Value, Vector};

use super::apply;
use super::attributes::new_dimnames;
use super::combining::unlist;
use super::maps::{common_length, may_be_code, named_fields};
use crate::arguments::{Arguments, Supplied};
use crate::caller::{Caller, Promise};
use crate::table::Builtin;
use crate::{Emitter, Outcome, unsupported};

pub const BUILTINS: &[Builtin] =
    &[Builtin::lazy("do.call", &["what", "args", "!quote", "!envir"], do_call).ends_with_call()];

fn do_call(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<Value> {
    let (list, function) = (caller.force(*args.required(1)?)?, caller.function(*args.required(0)?)?);
    let builtin = caller.builtin_name(&function);
    let e = caller.emitter();
    let values: Vec<_> = match (e.present(&list)?, builtin) {
        (Value::Record(record), _) => named_fields(record),
        // Each of these gives the same result for its arguments joined into one.
        (Value::List(list), Some("c" | "max" | "min")) if list.names.is_none() => vec![(None, unlist(e, list)?.into())],
        (Value::List(list), Some(name @ ("cbind" | "rbind"))) if list.names.is_none() => {
            let matrix = bound(e, list, name == "rbind")?;
            caller.let_result_print();
            return Ok(matrix.into());
        }
        (Value::List(list), _) if list.names.is_none() => match e.constant(list.length) {
            Some(count @ 0..=16) => (0..count).map(|at| (None, e.row(list, Operand::Int(at)))).collect(),
            _ => return unsupported("the number of arguments of `do.call` varies"),
        },
        _ => return unsupported("the arguments of `do.call` are not known when compiling"),
    };
    // R would evaluate a name or a call.
    if values.iter().any(|(_, value)| may_be_code(value)) {
        return unsupported("an argument of `do.call` may be code");
    }
    let arguments = values.into_iter().map(|(name, value)| Supplied { name, value: Some(caller.promise_of(value)) });
    let arguments = arguments.collect();
    caller.call(&function, arguments)
}

/// Vectors of one length as the columns or rows of a matrix.
fn bound(e: &mut Emitter, parts: &List, by_row: bool) -> Outcome<Vector> {
    let elements = unlist(e, parts)?;
    let first = e.row(parts, Operand::ZERO);
    let (class, first) = (first.class(), e.vector(&first)?);
    if class != Class::Plain || !first.attributes.dim.is_empty() {
        return unsupported("`do.call` binds matrices or factors");
    }
    let length = common_length(e, parts)?;
    e.require_less(Operand::ZERO, length, "`do.call` binds empty vectors")?;
    let mut elements = elements.with(Attributes::with_dim(vec![length, parts.length]));
    let mut labels = vec![first.attributes.names, Labels::None];
    if by_row {
        let transposed = apply(e, "t", &[&elements.into()])?;
        elements = e.vector(&transposed)?;
        labels.reverse();
    }
    elements.attributes.dimnames = new_dimnames(labels);
    Ok(elements)
}
