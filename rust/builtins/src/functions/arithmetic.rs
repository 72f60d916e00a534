//! `+`, `-`, `*`, `/`, `^`, `%%`, `%/%` and the bitwise operations.

use alchemy_air::typed::{Binary, Op, Operand, Range, Unary};
use alchemy_air::value::{Attributes, Class, Data, MAX_LENGTH, MAX_WHOLE, Mode, Others, Value, Vector};
use alchemy_numerics::arithmetic::{floor_divide, modulo};

use crate::arguments::Arguments;
use crate::routines::{rmath, routine};
use crate::scalar::INTEGERS;
use crate::table::Builtin;
use crate::{Emitter, Outcome, Scalar, unsupported};

const OPERANDS: &[&str] = &["", ""];
const OVERFLOW: &str = "an integer overflows";
const WHOLE: &str = "doubles stay whole and small";

pub const BUILTINS: &[Builtin] = &[
    Builtin::element_wise("+", OPERANDS, |e, args| match args.get(1) {
        Some(_) => binary(e, args, Mode::Integer, |e, a, b, mode| ring(e, Binary::Add, a, b, mode)),
        None => signed(e, args, |_, x, _| x),
    })
    .accepts(&[Class::Date])
    .or_methods(&["Ops"]),
    Builtin::element_wise("-", OPERANDS, |e, args| match args.get(1) {
        Some(second) if second.class() == Class::Date => unsupported("a date is subtracted"),
        Some(_) => binary(e, args, Mode::Integer, |e, a, b, mode| ring(e, Binary::Subtract, a, b, mode)),
        None => negative(e, args),
    })
    .accepts(&[Class::Date])
    .or_methods(&["Ops"]),
    Builtin::element_wise("*", OPERANDS, |e, args| {
        binary(e, args, Mode::Integer, |e, a, b, mode| ring(e, Binary::Multiply, a, b, mode))
    }),
    Builtin::element_wise("/", OPERANDS, |e, args| {
        binary(e, args, Mode::Double, |e, a, b, _| on_reals(e, Binary::Divide, a, b))
    }),
    Builtin::element_wise("^", OPERANDS, |e, args| binary(e, args, Mode::Double, power)),
    Builtin::element_wise("%%", OPERANDS, |e, args| {
        binary(e, args, Mode::Integer, |e, a, b, mode| division(e, Binary::Remainder, a, b, mode))
    }),
    Builtin::element_wise("%/%", OPERANDS, |e, args| {
        binary(e, args, Mode::Integer, |e, a, b, mode| division(e, Binary::Divide, a, b, mode))
    }),
    Builtin::element_wise("bitwAnd", &["a", "b"], |e, args| bitwise(e, args, Binary::And)),
    Builtin::element_wise("bitwOr", &["a", "b"], |e, args| bitwise(e, args, Binary::Or)),
    Builtin::element_wise("bitwXor", &["a", "b"], |e, args| bitwise(e, args, Binary::Xor)),
    Builtin::element_wise("bitwShiftL", &["a", "n"], |e, args| bitwise(e, args, Binary::ShiftLeft)),
    Builtin::element_wise("bitwShiftR", &["a", "n"], |e, args| bitwise(e, args, Binary::ShiftRight)),
];

fn binary(
    e: &mut Emitter,
    args: &Arguments,
    least: Mode,
    element: impl Fn(&mut Emitter, Scalar, Scalar, Mode) -> Outcome<Scalar>,
) -> Outcome<Value> {
    let (left, right) = (args.required(0)?, args.required(1)?);
    let (a, b) = (e.numbers(left)?, e.numbers(right)?);
    let mode = e.common_mode(least, [a.mode, b.mode])?;
    let aligned = e.align(&[&a, &b])?;
    let attributes = match (left.class(), right.class()) {
        (Class::Plain, Class::Plain) => e.arithmetic_attributes(&aligned, mode)?,
        (Class::Date, Class::Plain) if !a.attributes.has_structure() && b.attributes.is_empty() => Attributes {
            others: a.attributes.others.map(|date| Others { first: true, ..date }),
            ..Attributes::default()
        },
        _ => return unsupported("only a plain number can be added to a date"),
    };
    Ok(e.zip(&aligned, mode, |e, x| element(e, x[0], x[1], mode))?.with(attributes).into())
}

/// Unary plus or minus.
fn signed(e: &mut Emitter, args: &Arguments, element: impl Fn(&mut Emitter, Scalar, Mode) -> Scalar) -> Outcome<Value> {
    let x = e.numbers(args.required(0)?)?;
    if let Some(others) = x.attributes.others {
        e.forbid_logical(x.mode)?;
        if others.class != Class::Plain {
            return unsupported("a date is given a sign");
        }
    }
    let mode = e.common_mode(Mode::Integer, [x.mode])?;
    let attributes = Attributes { temporary: None, ..x.attributes.clone() };
    Ok(e.map(&x, mode, |e, x| Ok(element(e, x, mode)))?.with(attributes).into())
}

fn negative(e: &mut Emitter, args: &Arguments) -> Outcome<Value> {
    if let Value::Vector(x @ Vector { mode: Mode::Integer, data: Data::Range { first, step, length }, .. }) =
        args.required(0)?
        && x.attributes.is_empty()
    {
        let (first, step) = (e.subtract(Operand::ZERO, *first), e.subtract(Operand::ZERO, *step));
        return Ok(Vector { data: Data::Range { first, step, length: *length }, ..x.clone() }.into());
    }
    let result = signed(e, args, negate)?;
    e.negated.extend(result.contents().arrays.first().map(|&(_, array)| array));
    Ok(result)
}

fn negate(e: &mut Emitter, x: Scalar, mode: Mode) -> Scalar {
    if !e.is_real(x) && (mode == Mode::Integer || !x.na) {
        let int = e.int(x);
        // The negative of a double zero is not a whole number's zero.
        if mode == Mode::Integer || e.guess(WHOLE, |e| e.not_equal(int, Operand::ZERO)) {
            let (missing, negated) = (e.missing(x), e.subtract(Operand::ZERO, int));
            return e.unless_missing(missing, Scalar::new(mode, negated));
        }
    }
    let real = e.real(x);
    let negated = e.unary(Unary::Negate, real);
    without_negative_zero(e, Scalar { mode, value: negated, na: x.na })
}

/// Integers that are computed as reals have only one zero.
fn without_negative_zero(e: &mut Emitter, x: Scalar) -> Scalar {
    let double = e.has_rank(x.mode, Mode::Double);
    if double == Operand::TRUE {
        return x;
    }
    let cleaned = e.add(x.value, Operand::real(0.0));
    Scalar { value: e.select(double, x.value, cleaned), ..x }
}

/// Addition, subtraction or multiplication.
pub fn ring(e: &mut Emitter, op: Binary, a: Scalar, b: Scalar, mode: Mode) -> Outcome<Scalar> {
    if mode == Mode::Integer {
        let (x, y, missing) = (e.int(a), e.int(b), e.any_missing(&[a, b]));
        let result = e.binary(op, x, y);
        if missing == Operand::FALSE {
            return e.require_within(result, INTEGERS, OVERFLOW).map(|()| Scalar::integer(result));
        }
        let fits = e.is_within(result, INTEGERS);
        let fine = e.or(missing, fits);
        return e.require(fine, OVERFLOW).map(|()| e.unless_missing(missing, Scalar::integer(result)));
    }
    let result = match on_whole_numbers(e, op, a, b) {
        Some(whole) => Scalar::new(mode, whole),
        None => on_reals(e, op, a, b).map(|real| without_negative_zero(e, Scalar { mode, ..real }))?,
    };
    fits_its_type(e, result)
}

/// Checks a mixed result against the range of integers, if it is one.
pub fn fits_its_type(e: &mut Emitter, x: Scalar) -> Outcome<Scalar> {
    let double = e.has_rank(x.mode, Mode::Double);
    if double != Operand::TRUE {
        let fits = if e.is_real(x) {
            let size = e.unary(Unary::Abs, x.value);
            let overflows = e.less(Operand::real(MAX_LENGTH as f64), size);
            e.not(overflows)
        } else {
            e.is_within(x.value, INTEGERS)
        };
        let fine = e.or(double, fits);
        e.require(fine, OVERFLOW)?;
    }
    Ok(x)
}

/// Arithmetic on doubles as integers, on the guess that it is exact. Subscripts such as `i + 1` stay cheap this way.
fn on_whole_numbers(e: &mut Emitter, op: Binary, a: Scalar, b: Scalar) -> Option<Operand> {
    if e.is_real(a) || e.is_real(b) || a.na || b.na || !e.trusts(e.guess_here(WHOLE)) {
        return None;
    }
    let (x, y) = (e.int(a), e.int(b));
    let within = |e: &mut Emitter, value: Operand, range: Range| {
        e.guess(WHOLE, |e| e.is_within(value, range)).then(|| e.assume_within(value, range))
    };
    if e.range(x).apply(op, e.range(y)) == Range::ANY {
        within(e, x, INTEGERS)?;
        within(e, y, INTEGERS)?;
    }
    let result = e.binary(op, x, y);
    within(e, result, Range::symmetric(MAX_WHOLE))?;
    let zero_times_negative = |e: &Emitter, x: Operand, y: Operand| e.range(x).contains(0) && e.range(y).low < 0;
    if op == Binary::Multiply && x != y && (zero_times_negative(e, x, y) || zero_times_negative(e, y, x)) {
        let no_negative_zero = |e: &mut Emitter| {
            let least = e.min(x, y);
            let (nonzero, nonnegative) = (e.not_equal(result, Operand::ZERO), e.less_or_equal(Operand::ZERO, least));
            e.or(nonzero, nonnegative)
        };
        return e.guess(WHOLE, no_negative_zero).then_some(result);
    }
    Some(result)
}

pub fn on_reals(e: &mut Emitter, op: Binary, a: Scalar, b: Scalar) -> Outcome<Scalar> {
    let (x, y) = apart_from_two_kinds_of_nan(e, a, b);
    Ok(Scalar::double(e.binary(op, x, y)).or_na(a.na || b.na))
}

/// Both scalars as reals. Whether NA or NaN wins when they meet depends on how R was built, so R decides.
fn apart_from_two_kinds_of_nan(e: &mut Emitter, a: Scalar, b: Scalar) -> (Operand, Operand) {
    let (x, y) = (e.real(a), e.real(b));
    if (a.na || b.na) && x != y {
        let (first, second) = (e.nan_test(x), e.nan_test(y));
        let both = e.and(first, second);
        e.when(both, |e| {
            let (first, second) = (e.has_na_payload(x), e.has_na_payload(y));
            let differ = e.binary(Binary::Xor, first, second);
            e.forbid(differ, "NA and NaN meet")
        });
    }
    (x, y)
}

fn power(e: &mut Emitter, a: Scalar, b: Scalar, _: Mode) -> Outcome<Scalar> {
    if b.value == Operand::Int(2) {
        return ring(e, Binary::Multiply, a, a, Mode::Double);
    }
    let (x, y) = apart_from_two_kinds_of_nan(e, a, b);
    // R takes the parity of an infinite base's exponent with `%%`, which warns about huge numbers.
    let routine = rmath!(c"R_pow", |x, y| x != f64::NEG_INFINITY || y.abs() < 1e15);
    let result = e.call_scalars(routine, &[x, y]);
    Ok(e.unless_refused(result, a.na || b.na)?.or_na(a.na || b.na))
}

/// `%%` or `%/%`.
fn division(e: &mut Emitter, op: Binary, a: Scalar, b: Scalar, mode: Mode) -> Outcome<Scalar> {
    if mode == Mode::Integer {
        let (x, y, mut missing) = (e.int(a), e.int(b), e.any_missing(&[a, b]));
        if !e.guess("a divisor is not zero", |e| e.not_equal(y, Operand::ZERO)) {
            let by_zero = e.equal(y, Operand::ZERO);
            missing = e.or(missing, by_zero);
        }
        let divisor = e.select(missing, Operand::ONE, y);
        let result = floored(e, op, x, divisor);
        return Ok(e.unless_missing(missing, Scalar::integer(result)));
    }
    if !(e.is_real(a) || e.is_real(b) || a.na || b.na) {
        let (x, y) = (e.int(a), e.int(b));
        // R's quotient is a rounded double, which has the right floor only while the numbers are moderate.
        let moderate = |e: &mut Emitter| {
            let (positive, small) = (e.less(Operand::ZERO, y), e.is_within(x, Range::symmetric(MAX_WHOLE / 4)));
            e.and(positive, small)
        };
        if e.guess(WHOLE, moderate) {
            return Ok(Scalar::new(mode, floored(e, op, x, y)));
        }
    }
    let (x, y) = apart_from_two_kinds_of_nan(e, a, b);
    let (double, nonzero) = (e.has_rank(mode, Mode::Double), e.not_equal(y, Operand::real(0.0)));
    let fine = e.or(double, nonzero);
    e.require(fine, "an integer is divided by zero")?;
    let result =
        e.call_scalars(if op == Binary::Remainder { routine!(modulo) } else { routine!(floor_divide) }, &[x, y]);
    let result = e.unless_refused(result, a.na || b.na)?.or_na(a.na || b.na);
    Ok(without_negative_zero(e, Scalar { mode, ..result }))
}

/// The quotient rounded down, or the remainder that goes with it.
fn floored(e: &mut Emitter, op: Binary, x: Operand, y: Operand) -> Operand {
    if let Some(divisor) = y.as_int().filter(|&divisor| divisor > 0 && divisor.count_ones() == 1) {
        return match op {
            Binary::Remainder => e.and(x, Operand::Int(divisor - 1)),
            _ => e.binary(Binary::ShiftRight, x, Operand::Int(divisor.trailing_zeros().into())),
        };
    }
    let truncated = e.binary(op, x, y);
    let rest = e.binary(Binary::Remainder, x, y);
    let overshot = if e.range(y).low > 0 {
        e.less(rest, Operand::ZERO)
    } else {
        let signs = e.binary(Binary::Xor, rest, y);
        let (inexact, opposed) = (e.not_equal(rest, Operand::ZERO), e.less(signs, Operand::ZERO));
        e.and(inexact, opposed)
    };
    let corrected = e.add(truncated, if op == Binary::Remainder { y } else { Operand::Int(-1) });
    let result = e.emit(Op::Select(overshot, corrected, truncated));
    let size = |range: Range| range.high.max(range.low.saturating_neg());
    let range = match op {
        Binary::Remainder if e.range(y).low > 0 => Range::new(0, e.range(y).high - 1),
        Binary::Remainder => Range::symmetric(size(e.range(y))),
        _ => Range::symmetric(size(e.range(x))),
    };
    e.assume_within(result, range);
    result
}

fn bitwise(e: &mut Emitter, args: &Arguments, op: Binary) -> Outcome<Value> {
    const REASON: &str = "the operand of a bitwise operation is negative, NA or too large";
    let (a, b) = (e.numbers(args.required(0)?)?, e.numbers(args.required(1)?)?);
    let shifts = matches!(op, Binary::ShiftLeft | Binary::ShiftRight);
    e.forbid_logical(a.mode)?;
    e.forbid_logical(b.mode)?;
    let aligned = e.align(&[&a, &b])?;
    e.require_less(Operand::ZERO, aligned.length, "a vector is empty")?;
    let result = e.zip(&aligned, Mode::Integer, |e, operands| {
        let (x, y) = (e.whole(operands[0], REASON)?, e.whole(operands[1], REASON)?);
        if shifts {
            e.require_within(x, Range::new(0, MAX_LENGTH), REASON)?;
            e.require_within(y, Range::new(0, 31), REASON)?;
        }
        let result = e.binary(op, x, y);
        e.require_within(result, INTEGERS, REASON).map(|()| Scalar::integer(result))
    })?;
    Ok(result.into())
}
