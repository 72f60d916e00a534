//! Comparisons, three-valued logic and tests for missing values.

use alchemy_air::typed::{Binary, Comparison, Operand, Unary};
use alchemy_air::value::{Attributes, Class, Labels, Mode, Value, Vector};

use super::apply;
use super::coercion::factor_labels;
use crate::arguments::Arguments;
use crate::table::{Builtin, Strict, VECTOR_CLASSES};
use crate::{Emitter, Outcome, Scalar, unsupported};

const fn comparison(name: &'static str, meaning: Strict) -> Builtin {
    Builtin::element_wise(name, &["", ""], meaning).accepts(VECTOR_CLASSES).or_methods(&["Ops"])
}

pub const BUILTINS: &[Builtin] = &[
    comparison("==", |e, args| compare(e, args, Comparison::Equal, false)),
    comparison("!=", |e, args| compare(e, args, Comparison::NotEqual, false)),
    comparison("<", |e, args| compare(e, args, Comparison::Less, false)),
    comparison("<=", |e, args| compare(e, args, Comparison::LessOrEqual, false)),
    comparison(">", |e, args| compare(e, args, Comparison::Less, true)),
    comparison(">=", |e, args| compare(e, args, Comparison::LessOrEqual, true)),
    Builtin::element_wise("&", &["", ""], |e, args| connective(e, args, Binary::And)),
    Builtin::element_wise("|", &["", ""], |e, args| connective(e, args, Binary::Or)),
    Builtin::element_wise("xor", &["x", "y"], |e, args| connective(e, args, Binary::Xor)),
    Builtin::element_wise("!", &[""], |e, args| {
        let x = e.numbers(args.required(0)?)?;
        if x.attributes.others.is_some() {
            return unsupported("`!` is applied to a vector with attributes");
        }
        test(e, args, |e, x| {
            let (missing, holds) = (e.missing(x), e.is_nonzero(x));
            let opposite = e.not(holds);
            e.unless_missing(missing, Scalar::logical(opposite))
        })
    }),
    Builtin::element_wise("is.na", &["x"], |e, args| test(e, args, |e, x| Scalar::logical(e.missing(x))))
        .accepts(VECTOR_CLASSES),
    Builtin::element_wise("is.nan", &["x"], |e, args| {
        real_test(e, args, |e, x| {
            let (nan, na) = (e.nan_test(x), e.has_na_payload(x));
            let not_na = e.not(na);
            e.and(nan, not_na)
        })
    }),
    Builtin::element_wise("is.finite", &["x"], |e, args| {
        real_test(e, args, |e, x| {
            let size = e.unary(Unary::Abs, x);
            e.less(size, Operand::real(f64::INFINITY))
        })
    }),
    Builtin::element_wise("is.infinite", &["x"], |e, args| {
        real_test(e, args, |e, x| {
            let size = e.unary(Unary::Abs, x);
            e.equal(size, Operand::real(f64::INFINITY))
        })
    }),
    Builtin::strict("anyNA", &["x", "!recursive"], |e, args| {
        let missing = apply(e, "is.na", &[args.required(0)?])?;
        apply(e, "any", &[&missing])
    }),
    Builtin::strict("isTRUE", &["x"], |e, args| is_exactly(e, args, Operand::ONE)),
    Builtin::strict("isFALSE", &["x"], |e, args| is_exactly(e, args, Operand::ZERO)),
];

fn compare(e: &mut Emitter, args: &Arguments, comparison: Comparison, swapped: bool) -> Outcome<Value> {
    let (left, right) = (args.required(0)?, args.required(1)?);
    let (mut a, mut b) = (e.vector(left)?, e.vector(right)?);
    match (left.class(), right.class()) {
        (Class::Factor, Class::Plain) if b.attributes.is_empty() => a = factor_labels(e, &a)?,
        (Class::Plain, Class::Factor) if a.attributes.is_empty() => b = factor_labels(e, &b)?,
        (Class::Factor, _) | (_, Class::Factor) => return unsupported("two factors are compared"),
        _ => {}
    }
    if e.common_mode(a.mode, [b.mode])?.is_character()
        && !matches!(comparison, Comparison::Equal | Comparison::NotEqual)
    {
        return unsupported("strings are put in order");
    }
    let aligned = e.align(&[&a, &b])?;
    let attributes = e.operator_structure(&aligned)?;
    let result = e.zip(&aligned, Mode::Logical, |e, x| {
        let (a, b) = if swapped { (x[1], x[0]) } else { (x[0], x[1]) };
        let (missing, holds) = (e.any_missing(x), compare_numbers(e, comparison, a, b));
        Ok(e.unless_missing(missing, Scalar::logical(holds)))
    })?;
    Ok(result.with(attributes).into())
}

/// The outcome for scalars that are not missing. Strings can only be tested for equality.
pub fn compare_numbers(e: &mut Emitter, comparison: Comparison, a: Scalar, b: Scalar) -> Operand {
    e.compares_strings |= a.mode.is_character() && e.text(a.value).is_none() && e.text(b.value).is_none();
    let (x, y) = if e.is_real(a) || e.is_real(b) { (e.real(a), e.real(b)) } else { (e.int(a), e.int(b)) };
    e.compare(comparison, x, y)
}

fn connective(e: &mut Emitter, args: &Arguments, op: Binary) -> Outcome<Value> {
    let (a, b) = (e.numbers(args.required(0)?)?, e.numbers(args.required(1)?)?);
    let aligned = e.align(&[&a, &b])?;
    let attributes = e.operator_structure(&aligned)?;
    Ok(e.zip(&aligned, Mode::Logical, |e, x| Ok(connect(e, op, x[0], x[1])))?.with(attributes).into())
}

/// R's three-valued and, or and exclusive or.
pub fn connect(e: &mut Emitter, op: Binary, a: Scalar, b: Scalar) -> Scalar {
    // NA reads as nonzero, so the result is right whenever it is not NA.
    let (x, y) = (e.is_nonzero(a), e.is_nonzero(b));
    let (result, mut missing) = (e.binary(op, x, y), e.any_missing(&[a, b]));
    if missing != Operand::FALSE && op != Binary::Xor {
        let (first, second) = (decides(e, op, a), decides(e, op, b));
        let decided = e.or(first, second);
        let open = e.not(decided);
        missing = e.and(missing, open);
    }
    e.unless_missing(missing, Scalar::logical(result))
}

/// Whether one operand settles an and or an or.
pub fn decides(e: &mut Emitter, op: Binary, x: Scalar) -> Operand {
    let (missing, holds) = (e.missing(x), e.is_nonzero(x));
    if op == Binary::And {
        return e.not(holds);
    }
    let known = e.not(missing);
    e.and(known, holds)
}

fn test(e: &mut Emitter, args: &Arguments, element: impl Fn(&mut Emitter, Scalar) -> Scalar) -> Outcome<Value> {
    let x = e.vector(args.required(0)?)?;
    let attributes = Attributes { others: None, levels: Labels::None, ..x.attributes.clone() };
    Ok(e.map(&x, Mode::Logical, |e, x| Ok(element(e, x)))?.with(attributes).into())
}

fn real_test(e: &mut Emitter, args: &Arguments, holds: impl Fn(&mut Emitter, Operand) -> Operand) -> Outcome<Value> {
    e.numbers(args.required(0)?)?;
    test(e, args, |e, x| {
        let real = e.real(x);
        Scalar::logical(holds(e, real))
    })
}

fn is_exactly(e: &mut Emitter, args: &Arguments, wanted: Operand) -> Outcome<Value> {
    let x = match args.required(0)? {
        Value::Null | Value::Vector(Vector { mode: Mode::Integer | Mode::Double | Mode::Character, .. }) => {
            return Ok(Scalar::logical(Operand::FALSE).into());
        }
        x => e.vector(x)?,
    };
    let (logical, single) = (e.has_rank(x.mode, Mode::Logical), e.equal(x.length(), Operand::ONE));
    let candidate = e.and(logical, single);
    let equals = |e: &mut Emitter| {
        let x = e.element(&x, Operand::ZERO);
        Ok(compare_numbers(e, Comparison::Equal, x, Scalar::integer(wanted)))
    };
    Ok(Scalar::logical(e.value_when(candidate, equals, Operand::FALSE)?).into())
}
