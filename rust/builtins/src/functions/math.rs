//! The Math group and the special functions. Each is the running R's own, or the libm's that R calls.

use alchemy_air::typed::{Binary, Operand, Range, Routine, Unary};
use alchemy_air::value::{Attributes, Mode, Value, Vector};
use alchemy_numerics::REFUSED;

use super::apply;
use crate::arguments::Arguments;
use crate::routines::{NEEDS_R, rmath, routine};
use crate::scalar::NA_DOUBLE;
use crate::table::Builtin;
use crate::{Emitter, Outcome, Scalar, series};

/// Describes a function of the C library, with its batch version if there is one.
macro_rules! libm {
    ($name:ident) => {{
        unsafe extern "C" {
            safe fn $name(x: f64) -> f64;
        }
        Routine { batch: alchemy_numerics::batch::lookup(stringify!($name)), ..routine!($name) }
    }};
}

macro_rules! of_one {
    ($name:literal, $routine:expr) => {
        Builtin::element_wise($name, &["x"], |e, args| unary(e, args, |e, x| Ok(e.call_scalars($routine, &[x]))))
    };
}

/// A function of the C library for which R may have a [`series`].
macro_rules! with_series {
    ($name:ident) => {
        Builtin::element_wise(stringify!($name), &["x"], |e, args| {
            let argument = e.numbers(args.required(0)?)?;
            unary(e, args, |e, x| {
                let of_libm = e.call_scalars(libm!($name), &[x]);
                series::correct(e, stringify!($name), &argument, x, of_libm)
            })
        })
    };
}

macro_rules! of_two {
    ($name:literal, $formals:expr, $routine:expr) => {
        Builtin::element_wise($name, &$formals, |e, args| {
            let arguments = [e.numbers(args.required(0)?)?, e.numbers(args.required(1)?)?];
            recycled(e, $routine, &arguments, &[])
        })
    };
}

pub const BUILTINS: &[Builtin] = &[
    Builtin::element_wise("abs", &["x"], absolute),
    Builtin::element_wise("sign", &["x"], |e, args| {
        unary(e, args, |e, x| {
            let (negative, positive) = (e.less(x, Operand::real(0.0)), e.less(Operand::real(0.0), x));
            let nan = e.nan_test(x);
            let neither = e.select(nan, x, Operand::real(0.0));
            let otherwise = e.select(negative, Operand::real(-1.0), neither);
            Ok(e.select(positive, Operand::real(1.0), otherwise))
        })
    }),
    Builtin::element_wise("sqrt", &["x"], |e, args| unary(e, args, |e, x| Ok(e.unary(Unary::Sqrt, x)))),
    Builtin::element_wise("floor", &["x"], |e, args| to_whole(e, args, Unary::Floor)),
    Builtin::element_wise("ceiling", &["x"], |e, args| to_whole(e, args, Unary::Ceiling)),
    Builtin::element_wise("trunc", &["x"], |e, args| to_whole(e, args, Unary::Truncate)),
    Builtin::element_wise("round", &["x", "digits"], |e, args| match args.get(1) {
        None => to_whole(e, args, Unary::Nearest),
        digits => to_digits(e, args, digits, 0.0, rmath!(c"Rf_fround", |x, digits| true)),
    }),
    Builtin::element_wise("signif", &["x", "digits"], |e, args| {
        to_digits(e, args, args.get(1), 6.0, rmath!(c"Rf_fprec", |x, digits| true))
    }),
    with_series!(exp),
    with_series!(expm1),
    with_series!(log1p),
    of_one!("log2", libm!(log2)),
    of_one!("log10", libm!(log10)),
    Builtin::element_wise("log", &["x", "base"], |e, args| match args.get(1) {
        None => unary(e, args, |e, x| Ok(e.call_scalars(libm!(log), &[x]))),
        Some(base) => {
            let arguments = [e.numbers(args.required(0)?)?, e.numbers(base)?];
            e.require_less(Operand::ZERO, arguments[1].length(), "the base of a logarithm is empty")?;
            recycled(e, routine!(log_to_base), &arguments, &[])
        }
    }),
    with_series!(sin),
    with_series!(cos),
    with_series!(tan),
    of_one!("cospi", rmath!(c"cospi", |x| true)),
    of_one!("sinpi", rmath!(c"sinpi", |x| true)),
    of_one!("tanpi", rmath!(c"Rtanpi", |x| true)),
    with_series!(asin),
    of_one!("acos", libm!(acos)),
    with_series!(atan),
    with_series!(sinh),
    of_one!("cosh", libm!(cosh)),
    with_series!(tanh),
    with_series!(asinh),
    of_one!("acosh", libm!(acosh)),
    with_series!(atanh),
    of_two!("atan2", ["y", "x"], routine!(arc_tangent)),
    of_one!("gamma", rmath!(c"Rf_gammafn", |x| x > 1e-300 && x < 171.0)),
    of_one!("lgamma", rmath!(c"Rf_lgammafn", |x| x > 1e-300)),
    of_one!("digamma", rmath!(c"Rf_digamma", |x| x > 1e-100)),
    of_one!("trigamma", rmath!(c"Rf_trigamma", |x| x > 1e-100)),
    Builtin::element_wise("factorial", &["x"], |e, args| of_successor(e, args, "gamma")),
    Builtin::element_wise("lfactorial", &["x"], |e, args| of_successor(e, args, "lgamma")),
    of_two!("beta", ["a", "b"], rmath!(c"Rf_beta", |a, b| is_moderate(a) && is_moderate(b) && a + b < 171.0)),
    of_two!("lbeta", ["a", "b"], log_beta()),
    of_two!("choose", ["n", "k"], routine!(choose)),
    of_two!("lchoose", ["n", "k"], routine!(log_choose)),
];

pub fn is_count(x: f64) -> bool {
    x.abs() < 1e15 && x == x.trunc()
}

pub fn is_moderate(shape: f64) -> bool {
    (1e-8..=1e8).contains(&shape)
}

fn log_beta() -> Routine {
    rmath!(c"Rf_lbeta", |a, b| is_moderate(a) && is_moderate(b))
}

/// R's own `choose` and `lchoose` check the stack, which no other thread may do. These round as they do.
extern "C" fn choose(n: f64, k: f64) -> f64 {
    const MOST_FACTORS: f64 = 29.0;
    match k.min(n - k) {
        _ if !(is_count(n) && is_count(k) && n >= 0.0) => REFUSED,
        ..0.0 => 0.0,
        factors @ ..=MOST_FACTORS => {
            let ratios = (1..=factors as i32).map(|j| (n - f64::from(j - 1)) / f64::from(j));
            ratios.product::<f64>().round_ties_even()
        }
        _ => unless_nan(log_choose(n, k).exp().round_ties_even()),
    }
}

extern "C" fn log_choose(n: f64, k: f64) -> f64 {
    // SAFETY: `rmath!` took this address from a function of two reals.
    let log_beta: extern "C" fn(f64, f64) -> f64 = unsafe { std::mem::transmute(log_beta().address) };
    match k.min(n - k) {
        _ if !(is_count(n) && is_count(k) && n >= 0.0) => REFUSED,
        ..0.0 => f64::NEG_INFINITY,
        0.0 => 0.0,
        1.0 => n.ln(),
        _ => unless_nan(-(n + 1.0).ln() - log_beta(n - k + 1.0, k + 1.0)),
    }
}

fn unless_nan(result: f64) -> f64 {
    if result.is_nan() { REFUSED } else { result }
}

extern "C" fn arc_tangent(y: f64, x: f64) -> f64 {
    y.atan2(x)
}

extern "C" fn log_to_base(x: f64, base: f64) -> f64 {
    match base {
        2.0 => x.log2(),
        10.0 => x.log10(),
        _ => x.ln() / base.ln(),
    }
}

/// A function of one real that keeps all attributes. NA and NaN pass through it, and R warns about a new NaN.
fn unary(
    e: &mut Emitter,
    args: &Arguments,
    function: impl Fn(&mut Emitter, Operand) -> Outcome<Operand>,
) -> Outcome<Value> {
    keeping_attributes(e, args, Mode::Double, |e, x| {
        let real = e.real(x);
        let result = function(e, real)?;
        if !x.na && e.is_guessed_a_number(result) {
            return Ok(Scalar::double(result));
        }
        let missing = e.nan_test(real);
        without_new_nan(e, result, missing)?;
        Ok(Scalar::double(e.select(missing, real, result)).or_na(x.na))
    })
}

fn without_new_nan(e: &mut Emitter, result: Operand, missing: Operand) -> Outcome<()> {
    let nan = e.is_nan(result);
    let number = e.not(nan);
    let fine = e.or(number, missing);
    e.require(fine, NEEDS_R)
}

fn keeping_attributes(
    e: &mut Emitter,
    args: &Arguments,
    mode: Mode,
    element: impl FnMut(&mut Emitter, Scalar) -> Outcome<Scalar>,
) -> Outcome<Value> {
    let x = e.numbers(args.required(0)?)?;
    Ok(e.map(&x, mode, element)?.with(Attributes { temporary: Some(true), ..x.attributes }).into())
}

fn absolute(e: &mut Emitter, args: &Arguments) -> Outcome<Value> {
    let mode = e.numbers(args.required(0)?)?.mode;
    let mode = e.common_mode(Mode::Integer, [mode])?;
    keeping_attributes(e, args, mode, |e, x| {
        let x = e.widen(x, mode);
        if e.is_real(x) {
            return Ok(Scalar { value: e.unary(Unary::Abs, x.value), ..x });
        }
        let (missing, negated) = (e.missing(x), e.subtract(Operand::ZERO, x.value));
        let size = e.max(x.value, negated);
        e.assume_within(size, Range::new(0, i64::MAX));
        Ok(e.unless_missing(missing, Scalar::new(mode, size)))
    })
}

fn to_whole(e: &mut Emitter, args: &Arguments, rounding: Unary) -> Outcome<Value> {
    keeping_attributes(e, args, Mode::Double, |e, x| {
        let x = e.widen(x, Mode::Double);
        Ok(if e.is_real(x) { Scalar { value: e.unary(rounding, x.value), ..x } } else { x })
    })
}

fn to_digits(
    e: &mut Emitter,
    args: &Arguments,
    digits: Option<&Value>,
    default: f64,
    routine: Routine,
) -> Outcome<Value> {
    let x = e.numbers(args.required(0)?)?;
    let digits = digits.map_or(Ok(Scalar::number(default).into()), |digits| e.numbers(digits))?;
    e.require_less(Operand::ZERO, digits.length(), "the number of digits is empty")?;
    recycled(e, routine, &[x, digits], &[])
}

fn of_successor(e: &mut Emitter, args: &Arguments, function: &str) -> Outcome<Value> {
    let successor = apply(e, "+", &[args.required(0)?, &Scalar::number(1.0).into()])?;
    apply(e, function, &[&successor])
}

/// A routine of several reals, and then some flags, applied as R applies those of Rmath.
pub fn recycled(e: &mut Emitter, routine: Routine, arguments: &[Vector], flags: &[Operand]) -> Outcome<Value> {
    let aligned = e.align(&arguments.iter().collect::<Vec<_>>())?;
    let attributes = e.first_attributes(&aligned)?;
    let result = e.zip(&aligned, Mode::Double, |e, elements| {
        let reals: Vec<_> = elements.iter().map(|&x| e.real(x)).collect();
        let missing = e.any_missing(elements);
        let result = e.call_scalars(routine, &[&reals, flags].concat());
        without_new_nan(e, result, missing)?;
        if missing == Operand::FALSE {
            return Ok(Scalar::double(result));
        }
        let any_na = reals.iter().fold(Operand::FALSE, |any, &real| {
            let (nan, payload) = (e.nan_test(real), e.has_na_payload(real));
            let na = e.binary(Binary::And, nan, payload);
            e.or(any, na)
        });
        let stand_in = e.select(any_na, NA_DOUBLE, Operand::real(f64::NAN));
        Ok(Scalar::double(e.select(missing, stand_in, result)).or_na(elements.iter().any(|x| x.na)))
    })?;
    Ok(result.with(attributes).into())
}
