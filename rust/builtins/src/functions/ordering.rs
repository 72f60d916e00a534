//! Finding, matching and sorting elements.

use alchemy_air::program::Guess;
use alchemy_air::typed::{Argument, Binary, Comparison, Element, Memory, Operand, Origin, Range};
use alchemy_air::value::{Attributes, Data, MAX_LENGTH, Mode, Na, Value, Vector};
use alchemy_numerics::folds;

use super::logic::compare_numbers;
use super::permutations::{order_by_keys, reversed_list, sorted_names};
use super::summaries::cleaned;
use crate::arguments::Arguments;
use crate::assign::empty;
use crate::routines::{NEEDS_R, returning_int, routine};
use crate::table::Builtin;
use crate::vector::{counting, integers};
use crate::{Emitter, Outcome, Scalar, unsupported};

pub const BUILTINS: &[Builtin] = &[
    Builtin::strict("which", &["x", "!arr.ind", "!useNames"], |e, args| {
        let x = e.numbers(args.required(0)?)?;
        let logical = e.has_rank(x.mode, Mode::Logical);
        e.require(logical, "`which` is applied to numbers")?;
        let indices = e.indices_where(x.length(), |e, index| {
            let element = e.element(&x, index);
            Ok(compare_numbers(e, Comparison::Equal, element, Scalar::integer(Operand::ONE)))
        })?;
        positions(e, &x, indices)
    }),
    Builtin::strict("which.max", &["x"], |e, args| which_extreme(e, args, true)),
    Builtin::strict("which.min", &["x"], |e, args| which_extreme(e, args, false)),
    Builtin::strict("match", &["x", "table", "!nomatch", "!incomparables"], |e, args| {
        matched(e, args, Mode::Integer, |e, index, absent| {
            let position = e.add(index, Operand::ONE);
            if e.guess("every value is matched", |e| e.not(absent)) {
                return Scalar::integer(position);
            }
            e.unless_missing(absent, Scalar::integer(position))
        })
    }),
    Builtin::strict("%in%", &["x", "table"], |e, args| {
        matched(e, args, Mode::Logical, |e, _, absent| Scalar::logical(e.not(absent)))
    }),
    Builtin::strict("rev", &["x"], |e, args| {
        if let list @ (Value::List(_) | Value::Record(_)) = args.required(0)? {
            return reversed_list(e, list);
        }
        let x = plain(e, args.required(0)?)?;
        let indices =
            Data::Range { first: e.subtract(x.length(), Operand::ONE), step: Operand::Int(-1), length: x.length() };
        let names = e.gather_labels(&x.attributes.names, &indices)?;
        Ok(e.gather(&x, &indices)?.with(Attributes::named(names)).into())
    })
    .dispatches(&["rev"]),
    Builtin::strict("order", &["", "...", "!na.last", "decreasing", "!method"], |e, args| {
        let x = e.numbers(args.required(0)?)?;
        if !args.dots.is_empty() {
            return order_by_keys(e, x, args);
        }
        order(e, &x, args.get(3)).map(Value::from)
    }),
    Builtin::strict("sort", &["x", "decreasing"], sort).dispatches(&["sort"]),
    Builtin::strict("median", &["x", "na.rm"], median).from("stats").dispatches(&["median", "sort", "mean"]),
    Builtin::strict("tabulate", &["bin", "nbins"], |e, args| {
        let (bins, count) = (e.numbers(args.required(0)?)?, e.count(args.required(1)?)?);
        e.forbid_logical(bins.mode)?;
        let counts = e.allocate(Element::Int32, count);
        e.each(Origin::ElementWise, count, |e, index| {
            e.store(counts, index, Operand::ZERO);
            Ok(())
        })?;
        e.each(Origin::Sequence, bins.length(), |e, at| {
            let bin = e.element(&bins, at);
            let index = e.index(bin, count)?;
            let before = e.load(Memory::Array(counts), index);
            let after = e.add(before, Operand::ONE);
            e.store(counts, index, after);
            Ok(())
        })?;
        Ok(integers(Data::owned(counts, count)).into())
    }),
];

/// A vector that has no attributes besides names.
pub fn plain(e: &mut Emitter, x: &Value) -> Outcome<Vector> {
    let x = e.vector(x)?;
    if x.attributes.dim.is_empty() && x.attributes.others.is_none() {
        Ok(x)
    } else {
        unsupported("a vector has attributes")
    }
}

/// Zero-based indices into `x` as R's positions, with the names that they have there.
fn positions(e: &mut Emitter, x: &Vector, indices: Data) -> Outcome<Value> {
    let names = e.gather_labels(&x.attributes.names, &indices)?;
    let result = e.map(&integers(indices), Mode::Integer, |e, index| {
        e.assume_within(index.value, Range::new(0, MAX_LENGTH - 1));
        Ok(Scalar::integer(e.add(index.value, Operand::ONE)))
    })?;
    Ok(result.with(Attributes::named(names)).into())
}

fn which_extreme(e: &mut Emitter, args: &Arguments, largest: bool) -> Outcome<Value> {
    let x = e.numbers(args.required(0)?)?;
    let worst = Operand::real(if largest { f64::NEG_INFINITY } else { f64::INFINITY });
    let [_, found] = e.fold(x.length(), [worst, Operand::Int(-1)], |e, index, [best, found]| {
        // Missing values never compare as better, which is how R passes over them.
        let element = e.unchecked_element(&x, index);
        let value = e.real(element);
        let better = if largest { e.less(best, value) } else { e.less(value, best) };
        Ok([e.select(better, value, best), e.select(better, index, found)])
    })?;
    let none_better = e.less(found, Operand::ZERO);
    let first_of_the_worst = |e: &mut Emitter| {
        let first = e.position(x.length(), |e, index| {
            let element = e.unchecked_element(&x, index);
            let value = e.real(element);
            Ok(e.equal(value, worst))
        })?;
        e.require_less(first, x.length(), "there is no extreme among missing values").map(|()| first)
    };
    let index = if e.guess("an extreme is finite", |e| e.not(none_better)) {
        found
    } else {
        e.value_when(none_better, first_of_the_worst, found)?
    };
    positions(e, &x, Data::Items(vec![index]))
}

/// `result` gets each element's zero-based index in the table, and whether it is absent.
fn matched(
    e: &mut Emitter,
    args: &Arguments,
    mode: Mode,
    result: impl Fn(&mut Emitter, Operand, Operand) -> Scalar,
) -> Outcome<Value> {
    let x = e.vector(args.required(0)?)?;
    let table = match args.required(1)? {
        Value::Null => empty(x.mode),
        Value::OrNull { value, .. }
            if let Value::Vector(table @ Vector { data: Data::Stored { .. }, .. }) = &**value =>
        {
            table.clone()
        }
        table => e.vector(table)?,
    };
    e.common_mode(x.mode, [table.mode])?;
    e.require_short_search(x.length(), table.length())?;
    let table = if matches!(table.data, Data::Items(_)) { e.copied(&table, table.mode)? } else { table };
    let found = e.map(&x, mode, |e, wanted| {
        let missing = e.missing(wanted);
        let index = e.position(table.length(), |e, index| {
            let candidate = e.unchecked_element(&table, index);
            if wanted.mode.is_character() {
                return Ok(compare_numbers(e, Comparison::Equal, candidate, wanted));
            }
            // NA matches NA, and NaN matches NaN.
            let (candidate, wanted) = (e.real(candidate), e.real(wanted));
            let (equal, nan) = (e.equal(candidate, wanted), e.nan_test(candidate));
            let (first, second) = (e.has_na_payload(candidate), e.has_na_payload(wanted));
            let (both_missing, kinds_differ) = (e.and(missing, nan), e.binary(Binary::Xor, first, second));
            let same_kind = e.not(kinds_differ);
            let alike = e.and(both_missing, same_kind);
            Ok(e.or(equal, alike))
        })?;
        let absent = e.equal(index, table.length());
        Ok(result(e, index, absent))
    })?;
    Ok(found.into())
}

pub fn order(e: &mut Emitter, x: &Vector, decreasing: Option<&Value>) -> Outcome<Vector> {
    let decreasing = Operand::Int(e.flag(decreasing, false)?.into());
    let (keys, length) = (e.contiguous(x, Mode::Double)?, x.length());
    let order = e.allocate(Element::Int32, length);
    let arguments =
        vec![Argument::Reads(keys), Argument::Scalar(length), Argument::Scalar(decreasing), Argument::Writes(order)];
    let refused = e.call(returning_int(routine!(folds::order_real)), arguments);
    e.require_equal(refused, Operand::ZERO, NEEDS_R)?;
    Ok(integers(Data::owned(order, length)))
}

fn sort(e: &mut Emitter, args: &Arguments) -> Outcome<Value> {
    e.numbers(args.required(0)?)?;
    let x = plain(e, args.required(0)?)?;
    let decreasing = Operand::Int(e.flag(args.get(1), false)?.into());
    let complete = if x.na == Na::Maybe { e.without_missing(&x)? } else { x.clone() };
    let (array, length) = (e.copied_array(&complete, Mode::Double)?, complete.length());
    let arguments = vec![Argument::Writes(array), Argument::Scalar(length), Argument::Scalar(decreasing)];
    let refused = e.call(returning_int(routine!(folds::sort_real)), arguments);
    if !e.speculate(Guess::NothingMissing, |e| e.equal(refused, Operand::ZERO)) {
        e.require_equal(refused, Operand::ZERO, NEEDS_R)?;
    }
    let sorted = Vector::plain(Mode::Double, Data::owned(array, length), Na::Never);
    let sorted = match x.mode {
        Mode::Logical | Mode::Integer => e.map(&sorted, x.mode, |e, x| Ok(Scalar::integer(e.truncated(x))))?,
        mode => Vector { mode, ..sorted },
    };
    Ok(sorted.with(Attributes::named(sorted_names(e, &x, length, args.get(1))?)).into())
}

fn median(e: &mut Emitter, args: &Arguments) -> Outcome<Value> {
    let x = cleaned(e, args.required(0)?, args.get(1))?;
    e.require_less(Operand::ZERO, x.length(), "there is nothing to summarise")?;
    let array = e.copied_array(&x, Mode::Double)?;
    let middle = e.call(routine!(folds::median), vec![Argument::Writes(array), Argument::Scalar(x.length())]);
    let middle = e.unless_refused(middle, x.na == Na::Maybe)?;
    if x.mode == Mode::Double {
        return Ok(middle.into());
    }
    // The middle element and NA keep the vector's type, while the mean of two elements is a double.
    let parity = e.and(x.length(), Operand::ONE);
    let (odd, missing) = (e.equal(parity, Operand::ONE), e.missing(middle));
    let keeps_type = e.or(odd, missing);
    let (own, double) = (e.rank(x.mode), e.rank(Mode::Double));
    Ok(Scalar { mode: Mode::Mixed(e.select(keeps_type, own, double)), ..middle }.into())
}

/// The first or last elements of a plain vector, for `head` and `tail`.
pub fn end_of(e: &mut Emitter, args: &Arguments, last: bool) -> Outcome<Value> {
    let x = plain(e, args.required(0)?)?;
    let wanted = args.get(1).map_or(Ok(Scalar::number(6.0)), |n| e.number(n))?;
    e.forbid_logical(wanted.mode)?;
    let wanted = e.whole(wanted, "a count is not a whole number")?;
    let (negative, remaining) = (e.less(wanted, Operand::ZERO), e.add(x.length(), wanted));
    let count = e.select(negative, remaining, wanted);
    let count = e.min(count, x.length());
    let count = if wanted == Operand::ONE {
        e.require_equal(count, wanted, "a vector is empty").map(|()| wanted)?
    } else {
        e.max(count, Operand::ZERO)
    };
    let indices = counting(if last { e.subtract(x.length(), count) } else { Operand::ZERO }, count);
    let names = e.gather_labels(&x.attributes.names, &indices)?;
    Ok(e.gather(&x, &indices)?.with(Attributes::named(names)).into())
}
