//! Joining vectors end to end.

use alchemy_air::shape::Kind;
use alchemy_air::tree::Name;
use alchemy_air::typed::{Array, Operand, Origin};
use alchemy_air::value::{Attributes, Class, Data, Labels, List, Mode, Na, Record, Value, Vector};

use crate::arguments::Supplied;
use crate::assign::{Owns, empty_list, replace_row};
use crate::table::Builtin;
use crate::vector::{labels, strings};
use crate::{Emitter, Outcome, Scalar, unsupported};

/// More elements than this are kept in memory even if each is written out.
const MOST_ITEMS: usize = 64;

pub const BUILTINS: &[Builtin] = &[
    Builtin::strict("c", &["...", "!recursive", "!use.names"], |e, args| combine(e, &args.dots, &|_| false)),
    Builtin::strict("append", &["x", "values", "!after"], |e, args| {
        combine(
            e,
            &[Supplied::unnamed(args.required(0)?.clone()), Supplied::unnamed(args.required(1)?.clone())],
            &|_| false,
        )
    }),
    Builtin::strict("unlist", &["x", "!recursive", "use.names"], |e, args| {
        let keeps_names = e.flag(args.get(2), true)?;
        let flat = match e.present(args.required(0)?)? {
            Value::Record(record) if record.others.is_none() => {
                let name =
                    |at: usize| record.names.as_ref().map(|names| names[at].clone()).filter(|name| !name.is_empty());
                let parts = record
                    .fields
                    .iter()
                    .enumerate()
                    .map(|(at, field)| Supplied { name: name(at), value: Some(field.clone()) });
                let flat = combine(e, &parts.collect::<Vec<_>>(), &|_| false)?;
                e.vector(&flat)?
            }
            Value::List(list) => unlist(e, list)?,
            other => return e.vector(other).map(Value::from),
        };
        Ok(if keeps_names { flat } else { flat.bare() }.into())
    }),
];

/// `c(...)`. It appends in place to the first part if the caller owns that.
pub fn combine(e: &mut Emitter, supplied: &[Supplied<Value>], owns: Owns) -> Outcome<Value> {
    if let [Supplied { name: None, value: Some(first) }, Supplied { name: None, value: Some(second) }] = supplied
        && let Value::Record(Record { fields, names: None, others: None }) = second
        && let [last] = &fields[..]
    {
        return appended(e, first, last, owns);
    }
    let (mut parts, mut tags, mut absent) = (Vec::new(), Vec::new(), Vec::new());
    for Supplied { name, value } in supplied {
        let part = match value {
            None => return unsupported("an argument is empty"),
            Some(Value::Null) => continue,
            Some(Value::OrNull { present, value })
                if let Value::Vector(part @ Vector { data: Data::Stored { .. }, .. }) = &**value =>
            {
                absent.push((parts.len(), *present));
                part.clone()
            }
            Some(Value::OrNull { present, value }) if let Value::Vector(part) = &**value => {
                absent.push((parts.len(), *present));
                let (copy, length) =
                    (e.copied_array(part, part.mode)?, e.select(*present, part.length(), Operand::ZERO));
                Vector { data: Data::owned(copy, length), ..part.clone() }
            }
            Some(value) => e.vector(value)?,
        };
        if part.attributes.others.is_some_and(|others| others.class != Class::Plain) {
            return unsupported("a factor or date is combined");
        }
        parts.push(part);
        tags.push(name.clone());
    }
    if parts.iter().any(|part| part.mode.is_character()) {
        parts = parts.into_iter().map(|part| e.na_to_suit(part, Mode::Character)).collect();
    }
    let Some(first) = parts.first() else { return Ok(Value::Null) };
    let mode = e.common_mode(first.mode, parts.iter().map(|part| part.mode))?;
    if !absent.is_empty() {
        // A part that is NULL has no say in the type, so the others must reach it on their own.
        let is_certain = |at: &usize| absent.iter().all(|(other, _)| other != at);
        let modes: Vec<_> = (0..parts.len()).filter(is_certain).map(|at| parts[at].mode).collect();
        let mut fine = absent.iter().fold(Operand::TRUE, |all, &(_, present)| e.and(all, present));
        if let Some(&least) = modes.first() {
            let reached = e.common_mode(least, modes)?;
            let same = e.has_rank(reached, mode);
            fine = e.or(fine, same);
        }
        e.require(fine, "a value is NULL")?;
    }
    let names = combined_names(e, &parts, &tags)?;
    let target = first.data.whole_array().filter(|&array| owns(array) && first.mode.element() == mode.element());
    Ok(concatenate(e, &parts, mode, target.filter(|_| names.is_none()))?.with(Attributes::named(names)).into())
}

/// `c(list, list(last))`
fn appended(e: &mut Emitter, list: &Value, last: &Value, owns: Owns) -> Outcome<Value> {
    let list = match list {
        Value::Null => empty_list(),
        _ if list.class() == Class::Plain => e.list(list)?,
        _ => return unsupported("a list with a class is combined"),
    };
    let end = Scalar::integer(e.add(list.length, Operand::ONE));
    replace_row(e, &list, &end.into(), last, owns)
}

/// The parts end to end, in `target` if that already holds the first.
pub fn concatenate(e: &mut Emitter, parts: &[Vector], mode: Mode, target: Option<Array>) -> Outcome<Vector> {
    let length = parts.iter().fold(Operand::ZERO, |length, part| e.add(length, part.length()));
    e.require_within(length, Kind::Length.range(), "a vector is too long")?;
    let items = |part: &Vector| if let Data::Items(items) = &part.data { Some(items.len()) } else { None };
    if parts.iter().map(items).sum::<Option<usize>>().is_some_and(|count| count <= MOST_ITEMS) {
        let mut scalars = Vec::new();
        for part in parts {
            scalars.extend((0..items(part).unwrap_or(0) as i64).map(|at| e.element(part, Operand::Int(at))));
        }
        return Ok(e.items(mode, &scalars));
    }
    let array = target.inspect(|&array| e.grow(array, length)).unwrap_or_else(|| e.allocate(mode.element(), length));
    let mut start = Operand::ZERO;
    for (at, part) in parts.iter().enumerate() {
        let copy = |e: &mut Emitter, index: Operand| {
            let (element, to) = (e.unchecked_element(part, index), e.add(start, index));
            let stored = e.stored(element, mode);
            e.store(array, to, stored);
            Ok(())
        };
        match items(part) {
            _ if at == 0 && target.is_some() => {}
            Some(count) => (0..count as i64).try_for_each(|index| copy(e, Operand::Int(index)))?,
            None => e.each(Origin::Sequence, part.length(), copy)?,
        }
        start = e.add(start, part.length());
    }
    Ok(Vector::plain(mode, Data::owned(array, length), parts.iter().map(|part| part.na).max().unwrap_or(Na::Never)))
}

fn combined_names(e: &mut Emitter, parts: &[Vector], tags: &[Option<Name>]) -> Outcome<Labels> {
    if tags.iter().all(Option::is_none) && parts.iter().all(|part| part.attributes.names.is_none()) {
        return Ok(Labels::None);
    }
    let mut pieces = Vec::new();
    for (part, tag) in parts.iter().zip(tags) {
        let piece = match (tag.as_deref(), &part.attributes.names, part.length().as_int()) {
            (None, Labels::None, _) => {
                let blank = Scalar::new(Mode::Character, e.string(Some("")));
                e.build(Mode::Character, part.length(), |_, _| Ok(blank))?.data
            }
            (None, Labels::Known(own), _) => {
                e.require_less(Operand::ZERO, part.length(), "an empty vector has names")?;
                (**own).clone()
            }
            (Some(tag), Labels::None, Some(1)) if tag.is_ascii() => e.constant_labels(&[tag.into()]),
            (Some(tag), Labels::None, Some(count @ 2..=64)) if tag.is_ascii() => {
                e.constant_labels(&(1..=count).map(|at| format!("{tag}{at}").into()).collect::<Vec<_>>())
            }
            _ => return Ok(Labels::Unknown),
        };
        pieces.push(strings(&piece));
    }
    concatenate(e, &pieces, Mode::Character, None).map(labels)
}

/// The elements of a list of vectors, end to end.
pub fn unlist(e: &mut Emitter, list: &List) -> Outcome<Vector> {
    e.require_less(Operand::ZERO, list.length, "a list is empty")?;
    let row = |e: &mut Emitter, index: Operand| {
        let row = e.row(list, index);
        if row.class() == Class::Plain { e.vector(&row) } else { unsupported("a factor or date is combined") }
    };
    let first = row(e, Operand::ZERO)?;
    let mut mode = first.mode;
    if let Mode::Mixed(rank) = mode {
        let [widest] = e.fold(list.length, [rank], |e, index, [widest]| {
            let mode = row(e, index)?.mode;
            let rank = e.rank(mode);
            Ok([e.max(widest, rank)])
        })?;
        mode = Mode::Mixed(widest);
    }
    if first.is_scalar() {
        let names = if first.attributes.names.is_none() { list.names.clone() } else { Labels::Unknown };
        let flat = e.build(mode, list.length, |e, index| row(e, index).map(|row| e.element(&row, Operand::ZERO)))?;
        return Ok(flat.with(Attributes::named(names)));
    }
    let [length] = e.fold(list.length, [Operand::ZERO], |e, index, [length]| {
        let own = row(e, index)?.length();
        Ok([e.add(length, own)])
    })?;
    e.require_within(length, Kind::Length.range(), "a vector is too long")?;
    let array = e.allocate(mode.element(), length);
    e.fold(list.length, [Operand::ZERO], |e, index, [start]| {
        let row = row(e, index)?;
        e.fold(row.length(), [], |e, at, []| {
            let (element, to) = (e.unchecked_element(&row, at), e.add(start, at));
            let stored = e.stored(element, mode);
            e.store(array, to, stored);
            Ok([])
        })?;
        Ok([e.add(start, row.length())])
    })?;
    let names = if first.attributes.names.is_none() { list.names.lost() } else { Labels::Unknown };
    Ok(Vector::plain(mode, Data::owned(array, length), first.na).with(Attributes::named(names)))
}
