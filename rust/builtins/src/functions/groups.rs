//! `split` and `tapply`, over the levels of one factor.

use alchemy_air::program::Over;
use alchemy_air::typed::{Array, Element, Memory, Operand, Origin};
use alchemy_air::value::{Attributes, Class, Data, Dimnames, Labels, List, Value, Vector};

use super::maps::{Feed, build_list, map_all, single_elements, with_dots};
use super::ordering::plain;
use crate::arguments::Arguments;
use crate::caller::{Caller, Promise};
use crate::table::Builtin;
use crate::vector::counting;
use crate::{Emitter, Outcome, unsupported};

pub const BUILTINS: &[Builtin] = &[
    Builtin::strict("split", &["x", "f", "!drop"], |e, args| {
        split(e, args.required(0)?, args.required(1)?).map(Value::List)
    })
    .accepts(&[Class::Factor])
    .dispatches(&["split", "levels"]),
    Builtin::lazy("tapply", &["X", "INDEX", "FUN", "...", "!default", "!simplify"], tapply)
        .dispatches(&["split", "levels"]),
];

/// Adds to an element of an array of counts, and gives what it was before.
fn advance(e: &mut Emitter, counts: Array, index: Operand, by: Operand) -> Operand {
    let before = e.load(Memory::Array(counts), index);
    let after = e.add(before, by);
    e.store(counts, index, after);
    before
}

/// The indices of the elements, group by group, and where in them each group ends.
fn grouped(e: &mut Emitter, codes: &Vector, groups: Operand) -> Outcome<(Data, Array)> {
    let (order, ends) = (e.allocate(Element::Int32, codes.length()), e.allocate(Element::Int32, groups));
    let count_in = |e: &mut Emitter, index: Operand| {
        let code = e.element(codes, index);
        e.index(code, groups).map(|group| advance(e, ends, group, Operand::ONE))
    };
    e.each(Origin::Sequence, groups, |e, group| {
        e.store(ends, group, Operand::ZERO);
        Ok(())
    })?;
    e.each(Origin::Sequence, codes.length(), count_in)?;
    e.fold(groups, [Operand::ZERO], |e, group, [start]| {
        let size = e.load(Memory::Array(ends), group);
        e.store(ends, group, start);
        Ok([e.add(start, size)])
    })?;
    e.each(Origin::Sequence, codes.length(), |e, index| count_in(e, index).map(|at| e.store(order, at, index)))?;
    Ok((Data::owned(order, codes.length()), ends))
}

fn split(e: &mut Emitter, x: &Value, factor: &Value) -> Outcome<List> {
    let (x, codes) = (plain(e, x)?, e.vector(factor)?);
    let (Class::Factor, Labels::Known(levels)) = (factor.class(), &codes.attributes.levels) else {
        return unsupported("the groups are not given by a factor");
    };
    e.require_equal(x.length(), codes.length(), "there is not one group for each element")?;
    e.require_less(Operand::ZERO, x.length(), "a collection is empty")?;
    let (order, ends) = grouped(e, &codes, levels.length())?;
    let (sorted, names) = (e.gather(&x, &order)?, e.gather_labels(&x.attributes.names, &order)?);
    let group = |e: &mut Emitter, index: Operand| {
        let (is_later, end) = (e.less(Operand::ZERO, index), e.load(Memory::Array(ends), index));
        let end_before = |e: &mut Emitter| {
            let before = e.subtract(index, Operand::ONE);
            Ok(e.load(Memory::Array(ends), before))
        };
        let start = e.value_when(is_later, end_before, Operand::ZERO)?;
        let indices = counting(start, e.subtract(end, start));
        let names = e.gather_labels(&names, &indices)?;
        Ok(Value::from(e.gather(&sorted, &indices)?.with(Attributes::named(names))))
    };
    Ok(List { names: codes.attributes.levels.clone(), ..build_list(e, levels.length(), group)? })
}

fn tapply(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<Value> {
    let function = caller.function(*args.required(2)?)?;
    let (factor, x) = (caller.force(*args.required(1)?)?, caller.force(*args.required(0)?)?);
    let e = caller.emitter();
    let groups = split(e, &x, &factor)?;
    let count = groups.length;
    e.fold(count, [], |e, index, []| {
        let group = e.row(&groups, index);
        let size = e.length(&group)?;
        e.require_less(Operand::ZERO, size, "a group is empty").map(|()| [])
    })?;
    let results =
        map_all(caller, &function, &with_dots(Feed::Part(None, Over::Elements, Value::List(groups)), args), count)?;
    // The names of an array with one dimension are its dimnames.
    let attributes =
        Attributes { names: Labels::Unknown, dimnames: Dimnames::Unknown, ..Attributes::with_dim(vec![count]) };
    Ok(single_elements(caller.emitter(), &results)?.with(attributes).into())
}
