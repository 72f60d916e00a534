//! Regular sequences, repetition, and the ends and differences of a vector.

use alchemy_air::shape::Kind;
use alchemy_air::typed::{Binary, Element, Operand, Range, Unary};
use alchemy_air::value::{Attributes, Data, Labels, MAX_LENGTH, Mode, Na, Value, Vector};

use super::apply;
use super::ordering::{end_of, plain};
use super::spacing::fractional_seq;
use crate::arguments::Arguments;
use crate::scalar::INTEGERS;
use crate::table::{ALL_CLASSES, Builtin};
use crate::vector::{counting, integers, labels, strings};
use crate::{Emitter, Outcome, Scalar, unsupported};

const NOT_WHOLE: &str = "a sequence is not of whole numbers, or is too long";
const SEQ: &[&str] = &["from", "to", "by", "!length.out", "!along.with"];

pub const BUILTINS: &[Builtin] = &[
    Builtin::strict(":", &["", ""], |e, args| colon(e, args.required(0)?, args.required(1)?)),
    Builtin::strict("seq_len", &["length.out"], |e, args| e.count(args.required(0)?).map(from_one)),
    Builtin::strict("seq_along", &["along.with"], |e, args| e.length(args.required(0)?).map(from_one))
        .accepts(ALL_CLASSES)
        .or_methods(&["length"]),
    Builtin::strict("seq", &["from", "to", "by", "length.out", "!along.with"], |e, args| {
        fractional_seq(e, args)?.map_or_else(|| seq(e, args), Ok)
    })
    .dispatches(&["seq"]),
    Builtin::strict("seq.int", SEQ, |e, args| match args.get(2) {
        None => seq(e, args),
        Some(_) => unsupported("`seq.int` has a step"),
    }),
    Builtin::strict("rep", &["x", "times", "length.out", "each"], rep),
    Builtin::strict("rep_len", &["x", "length.out"], |e, args| {
        let (x, length) = (e.vector(args.required(0)?)?, e.count(args.required(1)?)?);
        repeated(e, &x, Operand::ONE, length).map(Value::from)
    }),
    Builtin::strict("rep.int", &["x", "times"], |e, args| {
        let (x, times) = (e.vector(args.required(0)?)?, e.count(args.required(1)?)?);
        let length = e.product([x.length(), times])?;
        repeated(e, &x, Operand::ONE, length).map(Value::from)
    }),
    Builtin::strict("head", &["x", "n"], |e, args| end_of(e, args, false)).from("utils").dispatches(&["head"]),
    Builtin::strict("tail", &["x", "n"], |e, args| end_of(e, args, true)).from("utils").dispatches(&["tail"]),
    Builtin::strict("diff", &["x", "lag", "!differences"], |e, args| {
        let x = plain(e, args.required(0)?)?;
        let lag = args.get(1).map_or(Ok(Operand::ONE), |lag| e.count(lag))?;
        e.require_less(Operand::ZERO, lag, "a lag is zero")?;
        e.require_less(lag, x.length(), "a lag is as long as its vector")?;
        let length = e.subtract(x.length(), lag);
        e.assume_within(length, Kind::Length.range());
        let (later, earlier) = (counting(lag, length), counting(Operand::ZERO, length));
        let names = e.gather_labels(&x.attributes.names, &later)?;
        let (later, earlier) = (e.gather(&x, &later)?.with(Attributes::named(names)), e.gather(&x, &earlier)?);
        apply(e, "-", &[&later.into(), &earlier.into()])
    })
    .dispatches(&["diff"]),
];

fn from_one(length: Operand) -> Value {
    integers(counting(Operand::ONE, length)).into()
}

fn colon(e: &mut Emitter, from: &Value, to: &Value) -> Outcome<Value> {
    let (from, to) = (e.number(from)?, e.number(to)?);
    let first = e.whole(from, NOT_WHOLE)?;
    let last = if e.is_real(to) {
        // R allows for rounding error at the far end.
        let start = e.unary(Unary::IntToReal, first);
        let (distance, descends) = (e.subtract(to.value, start), e.less(to.value, start));
        let distance = e.unary(Unary::Abs, distance);
        let count = e.add(distance, Operand::real(1.0));
        let count = e.add(count, Operand::real(f32::EPSILON.into()));
        let count = e.unary(Unary::RealToInt, count);
        e.require_within(count, Kind::Length.range(), NOT_WHOLE)?;
        let steps = e.subtract(count, Operand::ONE);
        let (down, up) = (e.subtract(first, steps), e.add(first, steps));
        e.select(descends, down, up)
    } else {
        e.int(to)
    };
    e.require_within(last, INTEGERS, NOT_WHOLE)?;
    let descends_today = match (e.sample(first), e.sample(last)) {
        (Some(first), Some(last)) => last < first,
        _ => first.as_int().is_none() && last.as_int().is_some_and(|last| last <= 2),
    };
    let (low, high) = if descends_today { (last, first) } else { (first, last) };
    let (step, distance) = if e.guess("a range keeps its direction", |e| e.less_or_equal(low, high)) {
        (Operand::Int(if descends_today { -1 } else { 1 }), e.subtract(high, low))
    } else {
        let (ascends, high, low) = (e.less_or_equal(first, last), e.max(first, last), e.min(first, last));
        (e.select(ascends, Operand::ONE, Operand::Int(-1)), e.subtract(high, low))
    };
    let length = e.add(distance, Operand::ONE);
    e.assume_within(length, Range::new(1, i64::MAX));
    e.require_within(length, Kind::Length.range(), NOT_WHOLE)?;
    Ok(integers(Data::Range { first, step, length }).into())
}

fn seq(e: &mut Emitter, args: &Arguments) -> Outcome<Value> {
    let one = Scalar::number(1.0).into();
    let (from, to, by) = match (args.get(0), args.get(1), args.get(2)) {
        (Some(to), None, None) => {
            let mode = e.numbers(to)?.mode;
            e.forbid_logical(mode)?;
            return colon(e, &one, to);
        }
        (from, Some(to), None) => return colon(e, from.unwrap_or(&one), to),
        (from, Some(to), Some(by)) => (from.unwrap_or(&one), to, by),
        _ => return unsupported("`seq` is called in a way that is not compiled"),
    };
    if [from, to, by].iter().any(|value| !matches!(value, Value::Vector(x) if x.attributes.is_empty())) {
        return unsupported("an argument of `seq` has attributes");
    }
    let (from, to, by) = (e.number(from)?, e.number(to)?, e.number(by)?);
    let mode = match (from.mode, by.mode, to.mode) {
        (Mode::Integer, Mode::Integer, Mode::Integer) => Mode::Integer,
        (Mode::Double, Mode::Integer | Mode::Double, Mode::Integer | Mode::Double) => Mode::Double,
        (Mode::Integer, Mode::Double, Mode::Integer | Mode::Double) | (Mode::Integer, Mode::Integer, Mode::Double) => {
            Mode::Double
        }
        _ => return unsupported("the type of a sequence is unclear"),
    };
    let (first, last, step) = (e.whole(from, NOT_WHOLE)?, e.whole(to, NOT_WHOLE)?, e.whole(by, NOT_WHOLE)?);
    let distance = e.subtract(last, first);
    e.require_within(distance, INTEGERS, NOT_WHOLE)?;
    // Between equal ends R returns one of them, whatever the type of the step.
    let least =
        if from.mode == mode && (to.mode == mode || e.range(first).low > 0) { Operand::Int(-1) } else { Operand::ZERO };
    let (direction, moves) = (e.multiply(distance, step), e.not_equal(step, Operand::ZERO));
    e.require(moves, "a step is zero")?;
    e.require_less(least, direction, "a step leads away from the end")?;
    let steps = e.divide(distance, step);
    let length = e.add(steps, Operand::ONE);
    e.require_within(length, Kind::Length.range(), NOT_WHOLE)?;
    Ok(Vector::plain(mode, Data::Range { first, step, length }, Na::Never).into())
}

fn rep(e: &mut Emitter, args: &Arguments) -> Outcome<Value> {
    let x = e.vector(args.required(0)?)?;
    if let (Some(Value::Vector(times)), None, None) = (args.get(1), args.get(2), args.get(3))
        && !times.is_scalar()
    {
        let indices = repeated_indices(e, times, x.length())?;
        let names = e.gather_labels(&x.attributes.names, &indices)?;
        return Ok(e.gather(&x, &indices)?.with(Attributes::named(names)).into());
    }
    let count = |e: &mut Emitter, at: usize| args.get(at).map(|count| e.count(count)).transpose();
    let (times, length, each) = (count(e, 1)?, count(e, 2)?, count(e, 3)?.unwrap_or(Operand::ONE));
    let length = length.map_or_else(|| e.product([x.length(), each, times.unwrap_or(Operand::ONE)]), Ok)?;
    let names = match &x.attributes.names {
        Labels::Known(names) => {
            e.require_less(Operand::ZERO, length, "a vector with names is repeated zero times")?;
            labels(repeated(e, &strings(names), each, length)?)
        }
        other => other.lost(),
    };
    Ok(repeated(e, &x, each, length)?.with(Attributes::named(names)).into())
}

/// Each index of a vector of this length, as many times in a row as `times` says for it.
fn repeated_indices(e: &mut Emitter, times: &Vector, length: Operand) -> Outcome<Data> {
    e.require_equal(times.length(), length, "there is not one count for each element")?;
    let count = |e: &mut Emitter, index: Operand| {
        let count = e.element(times, index);
        e.count(&count.into())
    };
    let [total] =
        e.fold(length, [Operand::ZERO], |e, index, [total]| count(e, index).map(|own| [e.add(total, own)]))?;
    e.require_within(total, Range::new(1, MAX_LENGTH), "a repeated vector is empty or too long")?;
    let indices = e.allocate(Element::Int32, total);
    e.fold(length, [Operand::ZERO], |e, index, [start]| {
        let own = count(e, index)?;
        e.fold(own, [], |e, at, []| {
            let at = e.add(start, at);
            e.store(indices, at, index);
            Ok([])
        })?;
        Ok([e.add(start, own)])
    })?;
    Ok(Data::owned(indices, total))
}

/// Each element `each` times in a row, over and over until there are `length`.
pub fn repeated(e: &mut Emitter, x: &Vector, each: Operand, length: Operand) -> Outcome<Vector> {
    e.require_less(Operand::ZERO, x.length(), "an empty vector is repeated")?;
    e.require_less(Operand::ZERO, each, "each element is repeated zero times")?;
    e.rearrange(x, length, |e, index| {
        let round = e.divide(index, each);
        Ok(if x.is_scalar() { Operand::ZERO } else { e.binary(Binary::Remainder, round, x.length()) })
    })
}
