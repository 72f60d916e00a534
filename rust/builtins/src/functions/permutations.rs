//! The cases of `order`, `sort` and `rev` that are built from their simplest ones.

use alchemy_air::typed::Operand;
use alchemy_air::value::{Data, Labels, Record, Value, Vector};

use super::apply;
use super::ordering::order;
use super::statistics::complete;
use crate::arguments::Arguments;
use crate::select::sublist;
use crate::vector::{counting, labels, strings};
use crate::{Emitter, Outcome};

/// Sorting is stable, so sorting by each key in turn, from the last, breaks ties as R does.
pub fn order_by_keys(e: &mut Emitter, first: Vector, args: &Arguments) -> Outcome<Value> {
    let mut keys = vec![first];
    for key in args.dot_values()? {
        keys.push(e.numbers(key)?);
    }
    let length = keys[0].length();
    keys.into_iter().rev().try_fold(Value::Null, |so_far, key| {
        e.require_equal(key.length(), length, "the keys of `order` differ in length")?;
        complete(e, &key, "one of several keys of `order` has a missing value")?;
        if so_far == Value::Null {
            return order(e, &key, args.get(3)).map(Value::from);
        }
        let key = apply(e, "[", &[&key.bare().into(), &so_far]).and_then(|key| e.vector(&key))?;
        let next = order(e, &key, args.get(3))?;
        apply(e, "[", &[&so_far, &next.into()])
    })
}

/// The names of the first `count` elements in sorted order. Missing values come last.
pub fn sorted_names(e: &mut Emitter, x: &Vector, count: Operand, decreasing: Option<&Value>) -> Outcome<Labels> {
    let Labels::Known(names) = &x.attributes.names else { return Ok(x.attributes.names.lost()) };
    e.require_less(Operand::ZERO, count, "an empty vector has names")?;
    let order = order(e, x, decreasing)?;
    let order = e.gather(&order, &counting(Operand::ZERO, count))?;
    let names = e.rearrange(&strings(names), count, |e, index| {
        let position = e.element(&order, index).value;
        Ok(e.subtract(position, Operand::ONE))
    });
    names.map(labels)
}

pub fn reversed_list(e: &mut Emitter, list: &Value) -> Outcome<Value> {
    if let Value::Record(Record { fields, names, others: None }) = list {
        let names = names.as_ref().map(|names| names.iter().rev().cloned().collect());
        return Ok(Value::Record(Record { fields: fields.iter().rev().cloned().collect(), names, others: None }));
    }
    let list = e.list(list)?;
    let indices =
        Data::Range { first: e.subtract(list.length, Operand::ONE), step: Operand::Int(-1), length: list.length };
    sublist(e, &list, &indices).map(Value::List)
}
