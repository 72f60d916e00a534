//! The map family: functions that call a function once for each element of some collections.

use std::rc::Rc;

use alchemy_air::program::Over;
use alchemy_air::shape::Shape;
use alchemy_air::tree::Name;
use alchemy_air::typed::{Binary, For, Operand, Origin, Stmt};
use alchemy_air::value::{Attributes, Class, Dimnames, Labels, List, Mode, Record, Value, Vector};

use super::attributes::new_dimnames;
use super::combining::unlist;
use super::matrices::{rows_and_columns, slice};
use crate::arguments::{Arguments, Supplied};
use crate::caller::{Caller, Promise};
use crate::select::{dimension_labels, nth};
use crate::table::Builtin;
use crate::vector::labels;
use crate::{Emitter, Outcome, Scalar, unsupported};

const RAGGED: &str = "the results of a map differ in length or type";

pub const BUILTINS: &[Builtin] = &[
    Builtin::lazy("lapply", &["X", "FUN", "..."], |caller, args| over_elements(caller, args, false).map(Value::List)),
    Builtin::lazy("sapply", &["X", "FUN", "...", "simplify", "USE.NAMES"], |caller, args| {
        let (simplifies, uses_names) = (option(caller, args.get(3), true)?, option(caller, args.get(4), true)?);
        let results = over_elements(caller, args, uses_names)?;
        if simplifies { simplified(caller.emitter(), &results).map(Value::from) } else { Ok(Value::List(results)) }
    }),
    Builtin::lazy("vapply", &["X", "FUN", "FUN.VALUE", "...", "USE.NAMES"], vapply),
    Builtin::lazy("Map", &["f", "..."], |caller, args| over_several(caller, args, None).map(Value::List)),
    Builtin::lazy("mapply", &["FUN", "...", "MoreArgs", "SIMPLIFY", "!USE.NAMES"], |caller, args| {
        let simplifies = option(caller, args.get(3), true)?;
        let results = over_several(caller, args, args.get(2))?;
        if simplifies { simplified(caller.emitter(), &results).map(Value::from) } else { Ok(Value::List(results)) }
    }),
    Builtin::lazy("apply", &["X", "MARGIN", "FUN", "...", "!simplify"], over_margin),
    Builtin::lazy("replicate", &["n", "expr", "simplify"], replicate),
];

/// One argument of each call of a mapped function.
#[expect(clippy::large_enum_variant, reason = "a map has a few feeds, and only while it is compiled")]
pub enum Feed {
    Part(Option<Name>, Over, Value),
    Same(Supplied<Promise>),
}

/// Emits the calls that `each` counts, on the parts of the collections from `first` on, and gives their results.
pub fn map(caller: &mut dyn Caller, function: &Value, feeds: &[Feed], first: Operand, mut each: For) -> Outcome<List> {
    let same: Vec<_> =
        feeds.iter().filter_map(|feed| if let Feed::Same(same) = feed { Some(same.clone()) } else { None }).collect();
    caller.prepare_calls(function, &same);
    each.origin = Origin::Map { collections: feeds.len() - same.len() };
    let index = Operand::Temp(each.index);
    caller.emitter().open();
    caller.emitter().poll();
    let position = caller.emitter().add(first, index);
    let row = call_once(caller, function, feeds, position);
    let e = caller.emitter();
    each.body = e.close();
    Ok(collect(e, each, row?))
}

/// Ends a loop whose body has computed a row, by storing that in a new list.
fn collect(e: &mut Emitter, mut each: For, (element, row): (Rc<Shape>, Value)) -> List {
    let results = e.new_list(element, each.to);
    e.open();
    e.store_row(&results, Operand::Temp(each.index), &row);
    each.body.extend(e.close());
    e.push(Stmt::For(each));
    results
}

fn call_once(caller: &mut dyn Caller, function: &Value, feeds: &[Feed], index: Operand) -> Outcome<(Rc<Shape>, Value)> {
    let mut arguments = Vec::new();
    for feed in feeds {
        arguments.push(match feed {
            Feed::Same(same) => same.clone(),
            Feed::Part(name, over, whole) => {
                let part = part(caller.emitter(), *over, whole, index)?;
                Supplied { name: name.clone(), value: Some(caller.promise_of(part)) }
            }
        });
    }
    let result = caller.call(function, arguments)?;
    as_row(caller.emitter(), result)
}

/// A value as an element of a list, and the shape of such elements.
fn as_row(e: &mut Emitter, result: Value) -> Outcome<(Rc<Shape>, Value)> {
    let result = with_real_doubles(e, result);
    let element = e.element_shape([e.shape_of(&result)])?;
    e.conform(&result, &element).map(|row| (element, row))
}

/// A single double as a real, so that a column of them is an R vector as it stands.
fn with_real_doubles(e: &mut Emitter, result: Value) -> Value {
    match result {
        Value::Vector(x) if x.is_scalar() && x.mode.element() == Mode::<Operand>::Double.element() => {
            let only = e.element(&x, Operand::ZERO);
            let real = Scalar { value: e.real(only), ..only };
            Vector::from(real).with(x.attributes).into()
        }
        other => other,
    }
}

fn part(e: &mut Emitter, over: Over, whole: &Value, index: Operand) -> Outcome<Value> {
    match over {
        Over::Whole => Ok(whole.clone()),
        Over::Elements => nth(e, whole, index),
        Over::Recycled => {
            let length = e.length(whole)?;
            e.require_less(Operand::ZERO, length, "a collection is empty")?;
            let index = e.binary(Binary::Remainder, index, length);
            nth(e, whole, index)
        }
        Over::Margin(margin) => e.vector(whole).and_then(|matrix| slice(e, &matrix, margin, index)).map(Value::from),
    }
}

/// A vector or list whose elements can be picked by an index that varies.
pub fn collection(e: &mut Emitter, value: &Value) -> Outcome<Value> {
    match e.present(value)? {
        Value::Record(_) => e.list(value).map(Value::List),
        whole @ (Value::List(_) | Value::Complex(_)) => Ok(whole.clone()),
        _ if value.class() != Class::Plain => unsupported("a factor or date is mapped over"),
        _ => e.vector(value).map(Value::from),
    }
}

pub fn map_all(caller: &mut dyn Caller, function: &Value, feeds: &[Feed], length: Operand) -> Outcome<List> {
    let each = caller.emitter().new_for(Origin::Sequence, Operand::ZERO, length);
    map(caller, function, feeds, Operand::ZERO, each)
}

/// A logical argument that must be known when compiling.
pub fn option(caller: &mut dyn Caller, argument: Option<&Promise>, default: bool) -> Outcome<bool> {
    let value = argument.map(|&promise| caller.force(promise)).transpose()?;
    caller.emitter().flag(value.as_ref(), default)
}

/// The zero-based dimension of a matrix that an argument gives.
pub fn margin(caller: &mut dyn Caller, argument: Promise) -> Outcome<usize> {
    let margin = caller.force(argument)?;
    let e = caller.emitter();
    let margin = e.count(&margin)?;
    match e.constant(margin) {
        Some(margin @ 1..=2) => Ok(margin as usize - 1),
        _ => unsupported("a margin varies"),
    }
}

pub fn with_dots(first: Feed, args: &Arguments<Promise>) -> Vec<Feed> {
    [first].into_iter().chain(args.dots.iter().cloned().map(Feed::Same)).collect()
}

/// The names of the results. Strings can stand for their own names.
fn result_names(e: &mut Emitter, collection: &Value, strings_name: bool) -> Outcome<Labels> {
    Ok(match (e.names(collection)?, collection) {
        (Labels::None, Value::Vector(x)) if strings_name && x.mode.is_character() => {
            if x.attributes.is_empty() {
                labels(x.clone())
            } else {
                Labels::Unknown
            }
        }
        (Labels::Perhaps(_), _) => Labels::Unknown,
        (names, _) => names,
    })
}

fn over_elements(caller: &mut dyn Caller, args: &Arguments<Promise>, strings_name: bool) -> Outcome<List> {
    let function = caller.function(*args.required(1)?)?;
    let x = caller.force(*args.required(0)?)?;
    let e = caller.emitter();
    let x = collection(e, &x)?;
    let (length, names) = (e.length(&x)?, result_names(e, &x, strings_name)?);
    Ok(List { names, ..map_all(caller, &function, &with_dots(Feed::Part(None, Over::Elements, x), args), length)? })
}

fn over_several(caller: &mut dyn Caller, args: &Arguments<Promise>, more: Option<&Promise>) -> Outcome<List> {
    let function = caller.function(*args.required(0)?)?;
    let mut collections = Vec::new();
    for (dot, &promise) in args.dots.iter().zip(args.dot_values()?) {
        let value = caller.force(promise)?;
        collections.push((dot.name.clone(), collection(caller.emitter(), &value)?));
    }
    let more = match more.map_or(Ok(Value::Null), |&more| caller.force(more))? {
        Value::Null => Vec::new(),
        // R would evaluate a name or a call among them.
        Value::Record(record) if record.others.is_none() && !record.fields.iter().any(may_be_code) => {
            named_fields(&record).into_iter().map(|(name, field)| Feed::Part(name, Over::Whole, field)).collect()
        }
        _ => return unsupported("`MoreArgs` is not known when compiling"),
    };
    let names =
        collections.first().map_or(Ok(Labels::None), |(_, first)| result_names(caller.emitter(), first, true))?;
    Ok(List { names, ..map_in_step(caller, &function, collections, more)? })
}

pub fn may_be_code(value: &Value) -> bool {
    match value {
        Value::OrNull { value, .. } => may_be_code(value),
        _ => matches!(value, Value::Opaque(_)),
    }
}

/// The fields of a list as the arguments of a call.
pub fn named_fields(record: &Record) -> Vec<(Option<Name>, Value)> {
    let name = |at: usize| record.names.as_ref().map(|names| names[at].clone()).filter(|name| !name.is_empty());
    record.fields.iter().enumerate().map(|(at, field)| (name(at), field.clone())).collect()
}

/// Maps over collections that are as long as the first, or have one element.
pub fn map_in_step(
    caller: &mut dyn Caller,
    function: &Value,
    collections: Vec<(Option<Name>, Value)>,
    more: Vec<Feed>,
) -> Outcome<List> {
    let e = caller.emitter();
    let Some((_, first)) = collections.first() else { return unsupported("there is nothing to map over") };
    let length = e.length(first)?;
    e.require_less(Operand::ZERO, length, "a collection is empty")?;
    let mut feeds = Vec::new();
    for (name, collection) in collections {
        let own = e.length(&collection)?;
        if own != Operand::ONE {
            e.require_equal(own, length, "collections differ in length")?;
        }
        let over = if own == length || own != Operand::ONE { Over::Elements } else { Over::Recycled };
        feeds.push(Feed::Part(name, over, collection));
    }
    feeds.extend(more);
    map_all(caller, function, &feeds, length)
}

/// A list from a function that computes each element independently.
pub fn build_list(
    e: &mut Emitter,
    length: Operand,
    element: impl FnOnce(&mut Emitter, Operand) -> Outcome<Value>,
) -> Outcome<List> {
    let (each, row) = e.build_for(Origin::Sequence, length, |e, index, _| {
        e.poll();
        element(e, index).and_then(|value| as_row(e, value))
    })?;
    Ok(collect(e, each, row))
}

/// The length that all elements of a list must have. It has at least one.
pub fn common_length(e: &mut Emitter, list: &List) -> Outcome<Operand> {
    let first = e.row(list, Operand::ZERO);
    let common = e.length(&first)?;
    if common.as_int().is_none() {
        e.fold(list.length, [], |e, index, []| {
            let row = e.row(list, index);
            let length = e.length(&row)?;
            e.require_equal(length, common, RAGGED).map(|()| [])
        })?;
    }
    Ok(common)
}

/// Results that must all have length one, as a vector without names.
pub fn single_elements(e: &mut Emitter, results: &List) -> Outcome<Vector> {
    let (flat, length) = (unlist(e, results)?, common_length(e, results)?);
    e.require_equal(length, Operand::ONE, RAGGED).map(|()| flat.bare())
}

/// Results of one length as a vector or a matrix.
fn simplified(e: &mut Emitter, results: &List) -> Outcome<Vector> {
    let flat = unlist(e, results)?;
    let first = e.row(results, Operand::ZERO);
    let first = e.vector(&first)?;
    if first.is_scalar() {
        return Ok(flat);
    }
    e.require_less(Operand::ONE, first.length(), RAGGED)?;
    common_length(e, results)?;
    let dimnames = new_dimnames(vec![first.attributes.names.clone(), results.names.clone()]);
    Ok(flat.with(Attributes { dimnames, ..Attributes::with_dim(vec![first.length(), results.length]) }))
}

fn vapply(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<Value> {
    let uses_names = option(caller, args.get(4), true)?;
    let template = caller.force(*args.required(2)?)?;
    let results = over_elements(caller, args, true)?;
    let e = caller.emitter();
    let (template, flat) = (e.vector(&template)?, simplified(e, &results)?);
    let expected = e.multiply(template.length(), results.length);
    e.require_equal(flat.length(), expected, RAGGED)?;
    let mode = e.common_mode(template.mode, [flat.mode])?;
    let (rank, own) = (e.rank(template.mode), e.rank(flat.mode));
    let fits = e.less_or_equal(own, rank);
    e.require(fits, RAGGED)?;
    if !template.attributes.is_empty() || mode.element() != template.mode.element() {
        return unsupported("the template of `vapply` has attributes, or another type");
    }
    let flat = e.widened(&flat, template.mode)?;
    let dim = flat.attributes.dim.clone();
    Ok(if uses_names { flat } else { flat.with(Attributes::with_dim(dim)) }.into())
}

fn over_margin(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<Value> {
    let function = caller.function(*args.required(2)?)?;
    let (x, margin) = (caller.force(*args.required(0)?)?, margin(caller, *args.required(1)?)?);
    let e = caller.emitter();
    let matrix = e.vector(&x)?;
    rows_and_columns(&matrix)?;
    e.require_less(Operand::ZERO, matrix.length(), "a matrix is empty")?;
    let (length, names) = (matrix.attributes.dim[margin], dimension_labels(&matrix, margin).clone());
    let results = map_all(caller, &function, &with_dots(Feed::Part(None, Over::Margin(margin), x), args), length)?;
    let simple = simplified(caller.emitter(), &List { names: names.clone(), ..results })?;
    let attributes = match (simple.attributes.dim.is_empty(), &matrix.attributes.dimnames) {
        (true, _) => Attributes::named(names),
        (false, Dimnames::None) if simple.attributes.dimnames.is_none() => simple.attributes.clone(),
        (false, _) => Attributes { dimnames: Dimnames::Unknown, ..simple.attributes.clone() },
    };
    Ok(simple.with(attributes).into())
}

fn replicate(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<Value> {
    let (count, function) = (caller.force(*args.required(0)?)?, caller.thunk(*args.required(1)?)?);
    let simplifies = option(caller, args.get(2), true)?;
    let (count, zero) = (caller.emitter().count(&count)?, Scalar::integer(Operand::ZERO).into());
    let feeds = [Feed::Same(Supplied::unnamed(caller.promise_of(zero)))];
    let results = map_all(caller, &function, &feeds, count)?;
    if args.get(2).is_none() && matches!(&*results.element, Value::Vector(x) if !x.attributes.dim.is_empty()) {
        return unsupported("`replicate` makes an array");
    }
    if simplifies { simplified(caller.emitter(), &results).map(Value::from) } else { Ok(Value::List(results)) }
}
