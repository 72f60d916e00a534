//! The map family: functions that call a function once for each element of some collections.

use alchemy_air::program::Over;
use alchemy_air::tree::Name;
use alchemy_air::typed::{Binary, For, Operand, Origin, Stmt};
use alchemy_air::value::{Attributes, Class, Dimnames, Labels, List, Mode, Value, Vector};

use super::apply;
use super::combining::unlist;
use super::matrices::{rows_and_columns, slice};
use super::sequences::repeated;
use crate::arguments::{Arguments, Supplied};
use crate::caller::{Caller, Promise};
use crate::select::{dimension_labels, nth};
use crate::table::Builtin;
use crate::vector::labels;
use crate::{Emitter, Outcome, unsupported};

const RAGGED: &str = "the results of a map differ in length or type";

pub const BUILTINS: &[Builtin] = &[
    Builtin::lazy("lapply", &["X", "FUN", "..."], |caller, args| over_elements(caller, args, false).map(Value::List)),
    Builtin::lazy("sapply", &["X", "FUN", "...", "simplify", "USE.NAMES"], |caller, args| {
        let (simplifies, uses_names) = (option(caller, args, 3)?, option(caller, args, 4)?);
        let results = over_elements(caller, args, uses_names)?;
        if simplifies { simplified(caller.emitter(), &results).map(Value::from) } else { Ok(Value::List(results)) }
    }),
    Builtin::lazy("vapply", &["X", "FUN", "FUN.VALUE", "...", "USE.NAMES"], vapply),
    Builtin::lazy("Map", &["f", "..."], |caller, args| over_several(caller, args).map(Value::List)),
    Builtin::lazy("mapply", &["FUN", "...", "!MoreArgs", "SIMPLIFY", "!USE.NAMES"], |caller, args| {
        let simplifies = option(caller, args, 3)?;
        let results = over_several(caller, args)?;
        if simplifies { simplified(caller.emitter(), &results).map(Value::from) } else { Ok(Value::List(results)) }
    }),
    Builtin::lazy("apply", &["X", "MARGIN", "FUN", "...", "!simplify"], over_margin),
    Builtin::lazy("outer", &["X", "Y", "FUN", "..."], outer),
];

/// One argument of each call of a mapped function.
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
    let (element, row) = row?;
    let results = e.new_list(element, each.to);
    e.open();
    e.store_row(&results, index, &row);
    each.body.extend(e.close());
    e.push(Stmt::For(each));
    Ok(results)
}

fn call_once(
    caller: &mut dyn Caller,
    function: &Value,
    feeds: &[Feed],
    index: Operand,
) -> Outcome<(std::rc::Rc<alchemy_air::shape::Shape>, Value)> {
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
    let e = caller.emitter();
    let result = with_real_doubles(e, result);
    let element = e.element_shape([e.shape_of(&result)])?;
    e.conform(&result, &element).map(|row| (element, row))
}

/// A single double as a real, so that a column of them is an R vector as it stands.
fn with_real_doubles(e: &mut Emitter, result: Value) -> Value {
    match result {
        Value::Vector(x) if x.is_scalar() && x.mode.element() == Mode::<Operand>::Double.element() => {
            let only = e.element(&x, Operand::ZERO);
            let real = crate::Scalar { value: e.real(only), ..only };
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
        Value::List(list) => Ok(Value::List(list.clone())),
        _ if value.class() != Class::Plain => unsupported("a factor or date is mapped over"),
        _ => e.vector(value).map(Value::from),
    }
}

fn map_all(caller: &mut dyn Caller, function: &Value, feeds: &[Feed], length: Operand) -> Outcome<List> {
    let each = caller.emitter().new_for(Origin::Sequence, Operand::ZERO, length);
    map(caller, function, feeds, Operand::ZERO, each)
}

/// A logical option that defaults to TRUE.
fn option(caller: &mut dyn Caller, args: &Arguments<Promise>, at: usize) -> Outcome<bool> {
    let value = args.get(at).map(|&promise| caller.force(promise)).transpose()?;
    caller.emitter().flag(value.as_ref(), true)
}

fn with_dots(first: Feed, args: &Arguments<Promise>) -> Vec<Feed> {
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

fn over_several(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<List> {
    let function = caller.function(*args.required(0)?)?;
    let values = args.dot_values()?.into_iter().map(|&promise| caller.force(promise)).collect::<Outcome<Vec<_>>>()?;
    let e = caller.emitter();
    let collections = values.iter().map(|value| collection(e, value)).collect::<Outcome<Vec<_>>>()?;
    let Some(first) = collections.first() else { return unsupported("there is nothing to map over") };
    let (length, names) = (e.length(first)?, result_names(e, first, true)?);
    e.require_less(Operand::ZERO, length, "a collection is empty")?;
    let mut feeds = Vec::new();
    for (dot, collection) in args.dots.iter().zip(collections) {
        let own = e.length(&collection)?;
        if own != Operand::ONE {
            e.require_equal(own, length, "collections differ in length")?;
        }
        feeds.push(Feed::Part(
            dot.name.clone(),
            if own == length || own != Operand::ONE { Over::Elements } else { Over::Recycled },
            collection,
        ));
    }
    Ok(List { names, ..map_all(caller, &function, &feeds, length)? })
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
    if first.length().as_int().is_none() {
        e.fold(results.length, [], |e, index, []| {
            let row = e.row(results, index);
            let length = e.length(&row)?;
            e.require_equal(length, first.length(), RAGGED).map(|()| [])
        })?;
    }
    let dimnames = if flat.attributes.names.is_none() { Dimnames::None } else { Dimnames::Unknown };
    Ok(flat.with(Attributes { dimnames, ..Attributes::with_dim(vec![first.length(), results.length]) }))
}

fn vapply(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<Value> {
    let uses_names = option(caller, args, 4)?;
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
    let (x, margin) = (caller.force(*args.required(0)?)?, caller.force(*args.required(1)?)?);
    let e = caller.emitter();
    let (matrix, margin) = (e.vector(&x)?, e.count(&margin)?);
    rows_and_columns(&matrix)?;
    let Some(margin @ 0..=1) = e.constant(margin).map(|margin| (margin - 1) as usize) else {
        return unsupported("the margin of `apply` varies");
    };
    e.require_less(Operand::ZERO, matrix.length(), "a matrix is empty")?;
    let (length, names) = (matrix.attributes.dim[margin], dimension_labels(&matrix, margin).clone());
    let results = map_all(caller, &function, &with_dots(Feed::Part(None, Over::Margin(margin), x), args), length)?;
    let simple = simplified(caller.emitter(), &List { names: names.clone(), ..results })?;
    let attributes = match (simple.attributes.dim.is_empty(), &matrix.attributes.dimnames) {
        (true, _) => Attributes::named(names),
        (false, Dimnames::None) => simple.attributes.clone(),
        (false, _) => Attributes { dimnames: Dimnames::Unknown, ..simple.attributes.clone() },
    };
    Ok(simple.with(attributes).into())
}

fn outer(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<Value> {
    let (x, y) = (caller.force(*args.required(0)?)?, caller.force(*args.required(1)?)?);
    // R takes plain products from its BLAS, whose zeros and missing values may differ.
    let chosen = caller.force(*args.get(2).map_or_else(|| unsupported("`outer` uses the BLAS"), Ok)?)?;
    if caller.emitter().constant_text(&chosen).as_deref() == Some("*") {
        return unsupported("`outer` uses the BLAS");
    }
    let function = caller.function(*args.required(2)?)?;
    let e = caller.emitter();
    let (x, y) = (super::ordering::plain(e, &x)?, super::ordering::plain(e, &y)?);
    let (dim, length) = (vec![x.length(), y.length()], e.product([x.length(), y.length()])?);
    let expand = |e: &mut Emitter, side: &Vector, each: Operand| {
        Ok(Value::from(repeated(e, side, each, length)?.with(Attributes::named(side.attributes.names.lost()))))
    };
    let sides = [expand(e, &x, Operand::ONE)?, expand(e, &y, x.length())?];
    let arguments =
        sides.map(|side| Supplied::unnamed(caller.promise_of(side))).into_iter().chain(args.dots.iter().cloned());
    let result = caller.call(&function, arguments.collect())?;
    let e = caller.emitter();
    let result =
        super::ordering::plain(e, &result).map(Value::from).and_then(|result| apply(e, "unname", &[&result]))?;
    let result = e.vector(&result)?;
    e.require_equal(result.length(), length, RAGGED)?;
    let dimnames = if x.attributes.is_empty() && y.attributes.is_empty() { Dimnames::None } else { Dimnames::Unknown };
    Ok(result.with(Attributes { dimnames, ..Attributes::with_dim(dim) }).into())
}
