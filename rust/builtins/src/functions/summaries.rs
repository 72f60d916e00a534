//! Functions that fold a vector into one value, or into running values.

use alchemy_air::program::Guess;
use alchemy_air::typed::{Argument, Binary, Comparison, Operand, Origin, Range, Routine};
use alchemy_air::value::{Attributes, Data, MAX_LENGTH, Mode, Na, Value, Vector};
use alchemy_numerics::folds;

use super::apply;
use super::arithmetic::{fits_its_type, on_reals, ring};
use super::logic::{compare_numbers, connect};
use crate::arguments::Arguments;
use crate::routines::routine;
use crate::scalar::INTEGERS;
use crate::table::Builtin;
use crate::{Emitter, Outcome, Scalar, unsupported};

const SUMMARY: &[&str] = &["...", "na.rm"];
const NOTHING: &str = "there is nothing to summarise";

pub const BUILTINS: &[Builtin] = &[
    Builtin::strict("sum", SUMMARY, |e, args| parts(e, args).and_then(|parts| sum(e, &parts)).map(Value::from)),
    Builtin::strict("prod", SUMMARY, |e, args| match &parts(e, args)?[..] {
        [x] => e.call_on(routine!(folds::prod), &[x], &[]).map(Value::from),
        _ => unsupported("`prod` has several arguments"),
    }),
    Builtin::strict("max", SUMMARY, |e, args| {
        parts(e, args).and_then(|x| extreme(e, &x, Binary::Max)).map(Value::from)
    }),
    Builtin::strict("min", SUMMARY, |e, args| {
        parts(e, args).and_then(|x| extreme(e, &x, Binary::Min)).map(Value::from)
    }),
    Builtin::strict("range", &["...", "na.rm", "!finite"], |e, args| {
        let parts = parts(e, args)?;
        let ends = [extreme(e, &parts, Binary::Min)?, extreme(e, &parts, Binary::Max)?];
        Ok(e.items(ends[0].mode, &ends).into())
    }),
    Builtin::strict("any", SUMMARY, |e, args| quantified(e, args, Binary::Or)),
    Builtin::strict("all", SUMMARY, |e, args| quantified(e, args, Binary::And)),
    Builtin::strict("mean", &["x", "!trim", "na.rm"], |e, args| {
        cleaned(e, args.required(0)?, args.get(2)).and_then(|x| mean(e, &x)).map(Value::from)
    })
    .dispatches(&["mean"]),
    Builtin::strict("var", &["x", "!y", "na.rm", "!use"], |e, args| {
        without_dim(e, args.required(0)?)?;
        variance(e, args.required(0)?, args.get(2))
    })
    .from("stats"),
    Builtin::strict("sd", &["x", "na.rm"], |e, args| {
        let variance = variance(e, args.required(0)?, args.get(1))?;
        apply(e, "sqrt", &[&variance])
    })
    .from("stats"),
    Builtin::strict("cov", &["x", "y", "!use", "!method"], |e, args| paired(e, args, routine!(folds::cov)))
        .from("stats"),
    Builtin::strict("cor", &["x", "y", "!use", "!method"], |e, args| paired(e, args, routine!(folds::cor)))
        .from("stats"),
    Builtin::strict("cumsum", &["x"], |e, args| match e.numbers(args.required(0)?)?.mode {
        Mode::Logical | Mode::Integer => running(e, args, |e, total, x| ring(e, Binary::Add, total, x, Mode::Integer)),
        mode => {
            let double = e.has_rank(mode, Mode::Double);
            e.require(double, "the type of a cumulative sum varies")?;
            running_reals(e, args, routine!(folds::cumsum))
        }
    }),
    Builtin::strict("cumprod", &["x"], |e, args| running_reals(e, args, routine!(folds::cumprod))),
    Builtin::strict("cummax", &["x"], |e, args| {
        running(e, args, |e, most, x| running_extreme(e, Binary::Max, most, x))
    }),
    Builtin::strict("cummin", &["x"], |e, args| {
        running(e, args, |e, least, x| running_extreme(e, Binary::Min, least, x))
    }),
    Builtin::element_wise("pmax", SUMMARY, |e, args| parallel_extreme(e, args, Binary::Max)),
    Builtin::element_wise("pmin", SUMMARY, |e, args| parallel_extreme(e, args, Binary::Min)),
];

pub fn cleaned(e: &mut Emitter, x: &Value, na_rm: Option<&Value>) -> Outcome<Vector> {
    let x = e.numbers(x)?;
    if e.flag(na_rm, false)? { e.without_missing(&x) } else { Ok(x) }
}

fn parts(e: &mut Emitter, args: &Arguments) -> Outcome<Vec<Vector>> {
    e.flag(args.get(1), false)?;
    let values = args.dot_values()?.into_iter().filter(|value| **value != Value::Null);
    values.map(|value| cleaned(e, value, args.get(1))).collect()
}

fn without_dim(e: &mut Emitter, x: &Value) -> Outcome<Vector> {
    let x = e.numbers(x)?;
    if x.attributes.dim.is_empty() { Ok(x) } else { unsupported("the covariances of a matrix are wanted") }
}

/// Folds the elements into a scalar of the first one's mode.
fn fold_scalars(
    e: &mut Emitter,
    x: &Vector,
    initial: Scalar,
    mut step: impl FnMut(&mut Emitter, Scalar, Scalar) -> Outcome<Scalar>,
) -> Outcome<Scalar> {
    if let Data::Items(items) = &x.data {
        return (0..items.len() as i64).try_fold(initial, |carried, at| {
            let element = e.element(x, Operand::Int(at));
            step(e, carried, element)
        });
    }
    let na = initial.na || x.na == Na::Maybe || (x.na == Na::Unchecked && !e.trusts(Guess::NothingMissing));
    let held = |e: &mut Emitter, x: Scalar| e.stored(x, initial.mode);
    let start = held(e, initial);
    let [value] = e.fold(x.length(), [start], |e, index, [value]| {
        let element = e.element(x, index);
        let next = step(e, Scalar { value, na, ..initial }, element)?;
        Ok([held(e, next)])
    })?;
    if !e.is_real(Scalar { value, ..initial }) {
        e.assume_within(value, if na { Range::INT32 } else { INTEGERS });
    }
    Ok(Scalar { value, na, ..initial })
}

pub fn sum(e: &mut Emitter, parts: &[Vector]) -> Outcome<Scalar> {
    let mode = e.common_mode(Mode::Integer, parts.iter().map(|part| part.mode))?;
    let mut sums = Vec::new();
    for part in parts {
        sums.push(if part.mode.element() == Mode::<Operand>::Integer.element() {
            integer_sum(e, part)?
        } else if part.is_scalar() {
            let only = e.element(part, Operand::ZERO);
            on_reals(e, Binary::Add, only, Scalar::number(0.0))?
        } else {
            e.call_on(routine!(folds::sum), &[part], &[])?
        });
    }
    match sums[..] {
        [only] => fits_its_type(e, Scalar { mode, ..only }),
        _ if mode == Mode::Integer => {
            sums.into_iter().try_fold(Scalar::integer(Operand::ZERO), |total, x| ring(e, Binary::Add, total, x, mode))
        }
        _ if mode == Mode::Double => {
            let sums = e.items(Mode::Double, &sums);
            e.call_on(routine!(folds::add_partial_sums), &[&sums], &[])
        }
        _ => unsupported("`sum` has arguments of different types"),
    }
}

fn integer_sum(e: &mut Emitter, x: &Vector) -> Outcome<Scalar> {
    let mut may_be_missing = false;
    let [total, missing] = e.fold(x.length(), [Operand::ZERO, Operand::FALSE], |e, index, [total, missing]| {
        let element = e.element(x, index);
        let (term, here) = (e.int(element), e.missing(element));
        may_be_missing |= here != Operand::FALSE;
        Ok([e.add(total, term), e.or(missing, here)])
    })?;
    let missing = if may_be_missing { missing } else { Operand::FALSE };
    let total = e.select(missing, Operand::ZERO, total);
    e.require_within(total, INTEGERS, "a sum of integers is too large for one")?;
    Ok(e.unless_missing(missing, Scalar::integer(total)))
}

pub fn mean(e: &mut Emitter, x: &Vector) -> Outcome<Scalar> {
    if matches!(x.mode, Mode::Logical | Mode::Integer) {
        let elements = e.contiguous(x, x.mode)?;
        let result =
            e.call(routine!(folds::mean_of_integers), vec![Argument::Reads(elements), Argument::Scalar(x.length())]);
        return e.unless_refused(result, x.na == Na::Maybe);
    }
    let double = e.has_rank(x.mode, Mode::Double);
    e.require(double, "the type of an average varies")?;
    e.call_on(routine!(folds::mean), &[x], &[])
}

fn variance(e: &mut Emitter, x: &Value, na_rm: Option<&Value>) -> Outcome<Value> {
    let x = cleaned(e, x, na_rm)?;
    e.require_less(Operand::ZERO, x.length(), NOTHING)?;
    let elements = Argument::Reads(e.contiguous(&x, Mode::Double)?);
    let length = Argument::Scalar(x.length());
    // A separate call, so that code which wants the mean as well computes it once.
    let mean = e.call(routine!(folds::mean), vec![elements, length]);
    let variance = e.call(routine!(folds::var_about), vec![elements, length, Argument::Scalar(mean)]);
    e.unless_refused(variance, x.na == Na::Maybe).map(Value::from)
}

fn paired(e: &mut Emitter, args: &Arguments, routine: Routine) -> Outcome<Value> {
    let (x, y) = (without_dim(e, args.required(0)?)?, without_dim(e, args.required(1)?)?);
    e.require_equal(x.length(), y.length(), "two samples differ in length")?;
    e.require_less(Operand::ZERO, x.length(), NOTHING)?;
    e.call_on(routine, &[&x, &y], &[]).map(Value::from)
}

/// The larger or smaller of two scalars that are not missing. With a tie it is `kept`.
fn keep_or_take(e: &mut Emitter, op: Binary, kept: Scalar, x: Scalar, mode: Mode) -> Scalar {
    let (a, b) = if e.is_real(kept) || e.is_real(x) { (e.real(x), e.real(kept)) } else { (e.int(x), e.int(kept)) };
    Scalar::new(mode, e.binary(op, a, b))
}

fn extreme(e: &mut Emitter, parts: &[Vector], op: Binary) -> Outcome<Scalar> {
    let mode = e.common_mode(Mode::Integer, parts.iter().map(|part| part.mode))?;
    let count = parts.iter().fold(Operand::ZERO, |count, part| e.add(count, part.length()));
    e.require_less(Operand::ZERO, count, NOTHING)?;
    let step = |e: &mut Emitter, kept: Scalar, x: Scalar| {
        let (kept, x) = (e.widen(kept, mode), e.widen(x, mode));
        let (result, missing) = (keep_or_take(e, op, kept, x, mode), e.missing(x));
        if mode == Mode::Integer {
            let either = e.any_missing(&[kept, x]);
            return Ok(e.unless_missing(either, result));
        }
        if missing == Operand::FALSE {
            return Ok(result.or_na(kept.na));
        }
        // NA stays once it is there, while NaN gives way to any later missing value.
        let real = e.real(kept);
        let (nan, payload) = (e.nan_test(real), e.has_na_payload(real));
        let stays = e.and(nan, payload);
        let stand_in = e.either(stays, kept, x, mode);
        Ok(e.either(missing, stand_in, result, mode))
    };
    let (initial, rest) = match parts {
        [first, rest @ ..] if first.is_scalar() => (e.element(first, Operand::ZERO), rest),
        _ => {
            let sign = if op == Binary::Max { -1 } else { 1 };
            let real = Operand::real(sign as f64 * f64::INFINITY);
            (Scalar::new(mode, if mode == Mode::Integer { Operand::Int(sign * MAX_LENGTH) } else { real }), parts)
        }
    };
    let initial = e.widen(initial, mode);
    rest.iter().try_fold(initial, |kept, part| fold_scalars(e, part, kept, step))
}

fn quantified(e: &mut Emitter, args: &Arguments, op: Binary) -> Outcome<Value> {
    let mut result = Scalar::logical(Operand::Bool(op == Binary::And));
    for part in parts(e, args)? {
        let logical = e.has_rank(part.mode, Mode::Logical);
        e.require(logical, "`any` or `all` is applied to numbers")?;
        result = fold_scalars(e, &part, result, |e, so_far, x| Ok(connect(e, op, so_far, x)))?;
    }
    Ok(result.into())
}

fn running(
    e: &mut Emitter,
    args: &Arguments,
    step: impl Fn(&mut Emitter, Scalar, Scalar) -> Outcome<Scalar>,
) -> Outcome<Value> {
    let x = e.numbers(args.required(0)?)?;
    let (mode, length) = (e.common_mode(Mode::Integer, [x.mode])?, x.length());
    let array = e.allocate(mode.element(), length);
    let start = e.stored(Scalar::integer(Operand::ZERO), mode);
    let carried = e.variable(start);
    e.each(Origin::Sequence, length, |e, index| {
        let element = e.element(&x, index);
        let missing = e.missing(element);
        e.forbid(missing, "a cumulative result meets a missing value")?;
        let (element, first) = (Scalar::new(mode, e.stored(element.or_na(false), mode)), e.equal(index, Operand::ZERO));
        let so_far = Scalar::new(mode, e.get(carried));
        let next = step(e, so_far, element)?;
        let next = e.select(first, element.value, next.value);
        e.set(carried, next);
        e.store(array, index, next);
        Ok(())
    })?;
    Ok(Vector::plain(mode, Data::owned(array, length), Na::Never).with(Attributes::named(x.attributes.names)).into())
}

/// With a tie, as between two zeros, R's running extremes take the later element.
fn running_extreme(e: &mut Emitter, op: Binary, so_far: Scalar, x: Scalar) -> Outcome<Scalar> {
    Ok(keep_or_take(e, op, x, so_far, x.mode))
}

fn running_reals(e: &mut Emitter, args: &Arguments, routine: Routine) -> Outcome<Value> {
    let x = e.numbers(args.required(0)?)?;
    let array = e.allocate(Mode::<Operand>::Double.element(), x.length());
    e.call_on(routine, &[&x], &[Argument::Writes(array)])?;
    Ok(Vector::plain(Mode::Double, Data::owned(array, x.length()), x.na)
        .with(Attributes::named(x.attributes.names))
        .into())
}

fn parallel_extreme(e: &mut Emitter, args: &Arguments, op: Binary) -> Outcome<Value> {
    let skips = e.flag(args.get(1), false)?;
    let inputs = args.dot_values()?.into_iter().map(|value| e.numbers(value)).collect::<Outcome<Vec<_>>>()?;
    let [first, _, ..] = &inputs[..] else { return unsupported("`pmax` or `pmin` has fewer than two arguments") };
    if first.attributes.others.is_some() {
        return unsupported("`pmax` or `pmin` is applied to a vector with attributes");
    }
    let mode = e.common_mode(Mode::Integer, inputs.iter().map(|input| input.mode))?;
    let aligned = e.align(&inputs.iter().collect::<Vec<_>>())?;
    if first.attributes.has_structure() {
        e.require_equal(first.length(), aligned.length, "a shorter vector has names or dimensions")?;
    }
    let result = e.zip(&aligned, mode, |e, elements| {
        let first = e.widen(elements[0], mode);
        Ok(elements[1..].iter().fold(first, |kept, &x| {
            let (low, high) = if op == Binary::Max { (kept, x) } else { (x, kept) };
            let (kept_missing, missing) = (e.missing(kept), e.missing(x));
            let either_missing = e.or(kept_missing, missing);
            if either_missing == Operand::FALSE {
                return keep_or_take(e, op, kept, x, mode);
            }
            let better = compare_numbers(e, Comparison::Less, low, high);
            let takes = e.select(either_missing, if skips { kept_missing } else { missing }, better);
            e.either(takes, x, kept, mode)
        }))
    })?;
    Ok(result.with(Attributes { temporary: None, ..first.attributes.clone() }).into())
}
