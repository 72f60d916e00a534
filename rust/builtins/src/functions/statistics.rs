//! Quantiles, ranks, intervals and weighted means.

use std::slice;

use alchemy_air::services::{Answer, Question};
use alchemy_air::tree::Name;
use alchemy_air::typed::{Argument, Element, Memory, Operand, Origin, Range, Unary};
use alchemy_air::value::{Attributes, Data, Labels, MAX_LENGTH, Mode, Na, Value, Vector};
use alchemy_numerics::REFUSED;

use super::apply;
use super::ordering::plain;
use super::summaries::cleaned;
use crate::arguments::Arguments;
use crate::routines::{returning_int, routine};
use crate::table::Builtin;
use crate::{Emitter, Outcome, Scalar, unsupported};

/// Each quantile takes a pass over the data, so R's single sort wins for more.
const MOST_QUANTILES: i64 = 32;

pub const BUILTINS: &[Builtin] = &[
    Builtin::strict("quantile", &["x", "probs", "na.rm", "names", "type", "!digits"], quantile)
        .from("stats")
        .dispatches(&["quantile", "sort"]),
    Builtin::strict("weighted.mean", &["x", "w", "...", "!na.rm"], |e, args| {
        if !args.dots.is_empty() {
            return unsupported("`weighted.mean` has further arguments");
        }
        let (x, weights) = (e.numbers(args.required(0)?)?.bare(), e.numbers(args.required(1)?)?.bare());
        e.require_equal(x.length(), weights.length(), "there is not one weight for each element")?;
        let (x, weights) = (x.into(), weights.into());
        let (terms, counts) =
            (apply(e, "*", &[&x, &weights])?, apply(e, "!=", &[&weights, &Scalar::number(0.0).into()])?);
        let terms = apply(e, "[", &[&terms, &counts])?;
        let (total, weight) = (apply(e, "sum", &[&terms])?, apply(e, "sum", &[&weights])?);
        apply(e, "/", &[&total, &weight])
    })
    .from("stats")
    .dispatches(&["weighted.mean"]),
    Builtin::strict("mad", &["x", "center", "constant", "!na.rm", "!low", "!high"], |e, args| {
        let x = plain(e, args.required(0)?)?.bare().into();
        let center = args.get(1).cloned().map_or_else(|| apply(e, "median", &[&x]), Ok)?;
        let deviations = apply(e, "-", &[&x, &center])?;
        let deviations = apply(e, "abs", &[&deviations])?;
        let middle = apply(e, "median", &[&deviations])?;
        apply(e, "*", &[args.get(2).unwrap_or(&Scalar::number(1.4826).into()), &middle])
    })
    .from("stats")
    .dispatches(&["median", "sort", "mean"]),
    Builtin::strict("rank", &["x", "!na.last", "ties.method"], rank),
    Builtin::strict("findInterval", &["x", "vec", "!rightmost.closed", "!all.inside", "left.open"], find_interval),
    Builtin::strict("na.omit", &["object"], |e, args| {
        // R notes what it has left out in an attribute with a class.
        let x = e.vector(args.required(0)?)?;
        complete(e, &x, "`na.omit` leaves something out").map(|()| x.into())
    })
    .from("stats")
    .dispatches(&["na.omit"]),
];

pub fn complete(e: &mut Emitter, x: &Vector, otherwise: &str) -> Outcome<()> {
    let missing = apply(e, "anyNA", &[&x.clone().bare().into()])?;
    let missing = e.condition(&missing)?;
    e.forbid(missing, otherwise)
}

/// Hyndman and Fan's seventh quantile. It reorders the values.
///
/// # Safety
/// `values` must hold `count` numbers, at least one, and no NaN.
unsafe extern "C" fn interpolated_quantile(values: *mut f64, count: i64, probability: f64) -> f64 {
    if !(0.0..=1.0).contains(&probability) {
        return REFUSED;
    }
    // SAFETY: the caller vouches for it.
    let values = unsafe { slice::from_raw_parts_mut(values, count as usize) };
    let position = 1.0 + (count - 1) as f64 * probability;
    let weight = position - position.floor();
    let (lower, &mut low, higher) = values.select_nth_unstable_by(position as usize - 1, f64::total_cmp);
    let high = if weight > 0.0 { higher.iter().copied().fold(f64::INFINITY, f64::min) } else { low };
    // Which of two zeros R picks depends on how it sorts.
    let is_negative_zero = |value: &f64| value.to_bits() == (-0.0f64).to_bits();
    if low == 0.0 && lower.iter().chain([&low]).any(is_negative_zero) {
        return REFUSED;
    }
    if high == low { low } else { (1.0 - weight) * low + weight * high }
}

fn quantile(e: &mut Emitter, args: &Arguments) -> Outcome<Value> {
    let x = cleaned(e, args.required(0)?, args.get(2))?.bare();
    e.forbid_logical(x.mode)?;
    e.require_less(Operand::ZERO, x.length(), "there is nothing to summarise")?;
    complete(e, &x, "`quantile` meets a missing value")?;
    if let Some(kind) = args.get(4) {
        let kind = e.count(kind)?;
        e.require_equal(kind, Operand::Int(7), "`quantile` is compiled only for its default type")?;
    }
    let probabilities = match args.get(1) {
        Some(given) => e.numbers(given)?.bare(),
        None => e.items(Mode::Double, &[0.0, 0.25, 0.5, 0.75, 1.0].map(Scalar::number)),
    };
    e.require_within(probabilities.length(), Range::new(1, MOST_QUANTILES), "very many quantiles are wanted")?;
    let names = if e.flag(args.get(3), true)? { percentages(e, &probabilities) } else { Labels::None };
    let values = e.copied_array(&x, Mode::Double)?;
    let at = |e: &mut Emitter, index: Operand| {
        let probability = e.unchecked_element(&probabilities, index);
        let arguments = [x.length(), e.real(probability)].map(Argument::Scalar);
        let found =
            e.call(routine!(interpolated_quantile), [Argument::Writes(values)].into_iter().chain(arguments).collect());
        e.unless_refused(found, false)
    };
    let found = match probabilities.length().as_int() {
        Some(count) => {
            let found = (0..count).map(|index| at(e, Operand::Int(index))).collect::<Outcome<Vec<_>>>()?;
            e.items(Mode::Double, &found)
        }
        None => {
            let found = e.allocate(Element::Real, probabilities.length());
            e.each(Origin::Sequence, probabilities.length(), |e, index| {
                at(e, index).map(|one| e.store(found, index, one.value))
            })?;
            Vector::plain(Mode::Double, Data::owned(found, probabilities.length()), Na::Maybe)
        }
    };
    Ok(found.with(Attributes::named(names)).into())
}

/// The names of quantiles whose probabilities are written out in whole tenths of a percent.
fn percentages(e: &mut Emitter, probabilities: &Vector) -> Labels {
    let Data::Items(items) = &probabilities.data else { return Labels::Unknown };
    let name = |item: &Operand| {
        let probability = item.as_real().or(item.as_int().map(|whole| whole as f64))?;
        let tenths = (probability * 1000.0).round();
        ((tenths / 1000.0).to_bits() == probability.abs().to_bits()).then(|| format!("{}%", tenths / 10.0).into())
    };
    let Some(names) = items.iter().map(name).collect::<Option<Vec<Name>>>() else { return Labels::Unknown };
    let has_point = names.iter().any(|name| name.contains('.'));
    if has_point && !matches!(e.services.ask(Question::PrintsDecimalPoint).answer, Answer::Yes) {
        return Labels::Unknown;
    }
    Labels::Known(Box::new(e.constant_labels(&names)))
}

/// How many of the sorted values are below `x`, or also equal to it if `inclusive` is not zero.
///
/// # Safety
/// `sorted` must hold `count` numbers.
unsafe extern "C" fn count_below(sorted: *const f64, count: i64, x: f64, inclusive: i64) -> i64 {
    if count == 0 {
        return 0;
    }
    // SAFETY: the caller vouches for it.
    let sorted = unsafe { slice::from_raw_parts(sorted, count as usize) };
    sorted.partition_point(|&value| value < x || (inclusive != 0 && value == x)) as i64
}

fn below(e: &mut Emitter, sorted: Memory, count: Operand, x: Operand, inclusive: bool) -> Operand {
    let scalars = [count, x, Operand::Int(inclusive.into())].map(Argument::Scalar);
    let below =
        e.call(returning_int(routine!(count_below)), [Argument::Reads(sorted)].into_iter().chain(scalars).collect());
    e.assume_within(below, Range::new(0, MAX_LENGTH));
    below
}

fn rank(e: &mut Emitter, args: &Arguments) -> Outcome<Value> {
    let method = args.get(2).map_or(Some("average".into()), |method| e.constant_text(method));
    let Some(method @ ("average" | "min" | "max" | "first")) = method.as_deref() else {
        return unsupported("`rank` breaks ties in a way that is not compiled");
    };
    e.numbers(args.required(0)?)?;
    let x = plain(e, args.required(0)?)?;
    e.require_less(Operand::ZERO, x.length(), "there is nothing to rank")?;
    complete(e, &x, "`rank` meets a missing value")?;
    let (names, values) = (Attributes::named(x.attributes.names.clone()), Value::from(x.clone().bare()));
    let order = apply(e, "order", &[&values])?;
    if method == "first" {
        let ranks = apply(e, "order", &[&order])?;
        return Ok(e.vector(&ranks)?.with(names).into());
    }
    let sorted = apply(e, "[", &[&values, &order]).and_then(|sorted| e.vector(&sorted))?;
    let sorted = e.contiguous(&sorted, Mode::Double)?;
    let ranks = e.map(&x, if method == "average" { Mode::Double } else { Mode::Integer }, |e, element| {
        let value = e.real(element);
        let (smaller, highest) =
            (below(e, sorted, x.length(), value, false), below(e, sorted, x.length(), value, true));
        let lowest = e.add(smaller, Operand::ONE);
        Ok(match method {
            "min" => Scalar::integer(lowest),
            "max" => Scalar::integer(highest),
            _ => {
                let sum = e.add(lowest, highest);
                let sum = e.unary(Unary::IntToReal, sum);
                Scalar::double(e.multiply(sum, Operand::real(0.5)))
            }
        })
    })?;
    Ok(ranks.with(names).into())
}

fn find_interval(e: &mut Emitter, args: &Arguments) -> Outcome<Value> {
    let (x, breaks) = (e.numbers(args.required(0)?)?, plain(e, args.required(1)?)?);
    let breaks = e.numbers(&breaks.into())?;
    let is_left_open = e.flag(args.get(4), false)?;
    let sorted = e.contiguous(&breaks, Mode::Double)?;
    e.fold(breaks.length(), [Operand::real(f64::NEG_INFINITY)], |e, index, [before]| {
        let here = e.load(sorted, index);
        let ascends = e.less_or_equal(before, here);
        e.require(ascends, "the breaks of `findInterval` are not sorted").map(|()| [here])
    })?;
    let intervals = e.map(&x, Mode::Integer, |e, element| {
        let (missing, value) = (e.missing(element), e.real(element));
        let interval = below(e, sorted, breaks.length(), value, !is_left_open);
        Ok(e.unless_missing(missing, Scalar::integer(interval)))
    })?;
    Ok(intervals.into())
}
