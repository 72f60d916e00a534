//! Complex vectors, held as their real and imaginary parts. The real part carries the attributes.
//!
//! Only finite arithmetic is native. C's rules for infinities, and R's for NA, are left to R.

use alchemy_air::typed::{Binary, Operand, Range, Unary};
use alchemy_air::value::{Attributes, Mode, Value, Vector};

use super::apply;
use crate::arguments::{Arguments, Supplied};
use crate::routines::routine;
use crate::table::{Builtin, Strict};
use crate::{Emitter, Outcome, Scalar, unsupported};

const NOT_FINITE: &str = "a complex number is missing, infinite or extreme";
/// R raises to whole powers up to this one by multiplying.
const HIGHEST_MULTIPLIED: i64 = 65536;

type Pair = [Operand; 2];

pub const BUILTINS: &[Builtin] = &[
    Builtin::element_wise("Re", &["z"], |e, args| measure(e, args, |_, [re, _]| re)),
    Builtin::element_wise("Im", &["z"], |e, args| measure(e, args, |_, [_, im]| im)),
    Builtin::element_wise("Mod", &["z"], modulus),
    Builtin::element_wise("Arg", &["z"], |e, args| {
        measure(e, args, |e, [re, im]| e.call_scalars(routine!(atan2), &[im, re]))
    }),
    Builtin::element_wise("Conj", &["z"], |e, args| unary(e, args, |e, [re, im]| Ok([re, e.unary(Unary::Negate, im)]))),
    Builtin::strict("as.complex", &["x"], |e, args| {
        parts(e, args.required(0)?).map(|parts| joined(parts.map(Vector::bare)))
    }),
    Builtin::strict("is.complex", &["x"], |e, args| match e.present(args.required(0)?)? {
        Value::Opaque(_) => unsupported("a value is of a class or type that is not compiled"),
        x => Ok(Scalar::logical(Operand::Bool(matches!(x, Value::Complex(_)))).into()),
    }),
    Builtin::strict("complex", &["length.out", "real", "imaginary", "!modulus", "!argument"], |e, args| {
        let zero = Scalar::number(0.0).into();
        if let (Some(length), None, None) = (args.get(0), args.get(1), args.get(2)) {
            return apply(e, "numeric", &[length]).and_then(|zeros| parts(e, &zeros)).map(joined);
        }
        let (re, im) = (e.numbers(args.get(1).unwrap_or(&zero))?, e.numbers(args.get(2).unwrap_or(&zero))?);
        let aligned = e.align(&[&re, &im])?;
        if args.get(0).is_some() || args.get(1).or(args.get(2)).is_none() {
            return unsupported("`complex` has both a length and parts, or neither");
        }
        e.require_less(Operand::ZERO, aligned.length, "a vector is empty")?;
        both(|part| e.zip(&aligned, Mode::Double, |e, x| Ok(Scalar::double(e.real(x[part])).or_na(x[part].na))))
            .map(joined)
    }),
];

#[repr(C)]
#[derive(Clone, Copy)]
struct Number(f64, f64);

unsafe extern "C" {
    safe fn hypot(x: f64, y: f64) -> f64;
    safe fn atan2(y: f64, x: f64) -> f64;
    safe fn cexp(z: Number) -> Number;
    safe fn csqrt(z: Number) -> Number;
}

/// Applies a function of the C library, whose two parts come from one call each.
macro_rules! in_libm {
    ($e:ident, $args:ident, $function:ident) => {{
        extern "C" fn real(re: f64, im: f64) -> f64 {
            $function(Number(re, im)).0
        }
        extern "C" fn imaginary(re: f64, im: f64) -> f64 {
            $function(Number(re, im)).1
        }
        unary($e, $args, |e, z| Ok([e.call_scalars(routine!(real), &z), e.call_scalars(routine!(imaginary), &z)]))
    }};
}

/// Applies a builtin of which at least one argument is complex.
pub fn call(e: &mut Emitter, name: &str, meaning: Strict, args: &Arguments) -> Outcome<Value> {
    match (name, args.get(1)) {
        ("+", Some(_)) => binary(e, args, |e, a, b| Ok([e.add(a[0], b[0]), e.add(a[1], b[1])])),
        ("-", Some(_)) => binary(e, args, |e, a, b| Ok([e.subtract(a[0], b[0]), e.subtract(a[1], b[1])])),
        ("-", None) => unary(e, args, |e, z| Ok(z.map(|part| e.unary(Unary::Negate, part)))),
        ("*", _) => binary(e, args, |e, a, b| Ok(product(e, a, b))),
        ("/", _) => binary(e, args, quotient),
        ("^", Some(exponent)) => power(e, args, exponent),
        ("abs", _) => modulus(e, args),
        ("exp", _) => in_libm!(e, args, cexp),
        ("sqrt", _) => in_libm!(e, args, csqrt),
        ("==" | "!=", Some(right)) => {
            let (a, b) = (parts(e, args.required(0)?)?, parts(e, right)?);
            let [re, im] = both(|part| {
                finite_vector(e, &a[part])?;
                finite_vector(e, &b[part])?;
                apply(e, name, &[&a[part].clone().into(), &b[part].clone().into()])
            })?;
            apply(e, if name == "==" { "&" } else { "|" }, &[&re, &im])
        }
        ("length" | "seq_along" | "dim" | "nrow" | "ncol" | "NROW" | "NCOL" | "names", _) => {
            on_part(e, meaning, args, 0, false)
        }
        ("[" | "[[" | "rev" | "rep" | "rep_len" | "matrix" | "t" | "head" | "tail", _) => {
            by_parts(e, meaning, args, false)
        }
        ("c", _) => by_parts(e, meaning, args, true),
        ("sum", None) if args.dots.len() == 1 => {
            let total = by_parts(e, meaning, args, true)?;
            parts(e, &total)?.iter().try_for_each(|part| finite_vector(e, part)).map(|()| total)
        }
        _ if BUILTINS.iter().any(|builtin| builtin.name == name) => meaning(e, args),
        ("(" | "list" | "invisible" | "identity" | "force" | "is.null", _) => meaning(e, args),
        _ => unsupported(format!("`{name}` is not compiled for complex numbers")),
    }
}

fn both<T>(mut make: impl FnMut(usize) -> Outcome<T>) -> Outcome<[T; 2]> {
    Ok([make(0)?, make(1)?])
}

pub fn joined([re, im]: [Vector; 2]) -> Value {
    Value::Complex(Box::new([re, im.bare()]))
}

/// The parts of a complex vector, or of numbers as R would coerce them.
pub fn parts(e: &mut Emitter, value: &Value) -> Outcome<[Vector; 2]> {
    if let Value::Complex(parts) = e.present(value)? {
        return Ok((**parts).clone());
    }
    let x = e.numbers(value)?;
    if x.attributes.others.is_some() {
        return unsupported("a vector with attributes is made complex");
    }
    finite_vector(e, &x)?;
    Ok([e.widened(&x, Mode::Double)?, e.map(&x, Mode::Double, |_, _| Ok(Scalar::double(Operand::real(0.0))))?])
}

/// Runs a builtin with one part in place of its first argument, or of each argument in `...`.
fn on_part(e: &mut Emitter, meaning: Strict, args: &Arguments, part: usize, over_dots: bool) -> Outcome<Value> {
    let mut pick = |value: &Option<Value>, is_data: bool| match value {
        Some(value) if is_data && *value != Value::Null => {
            let parts = parts(e, value)?;
            Ok(Some(parts[part].clone().with(parts[0].attributes.clone()).into()))
        }
        _ => Ok(value.clone()),
    };
    let formals = (args.formals.iter().enumerate())
        .map(|(at, value)| pick(value, at == 0 && !over_dots))
        .collect::<Outcome<_>>()?;
    let dots = args.dots.iter().map(|dot| Ok(Supplied { name: dot.name.clone(), value: pick(&dot.value, over_dots)? }));
    let dots = dots.collect::<Outcome<_>>()?;
    meaning(e, &Arguments { formals, dots, symbols: args.symbols.clone() })
}

fn by_parts(e: &mut Emitter, meaning: Strict, args: &Arguments, over_dots: bool) -> Outcome<Value> {
    both(|part| on_part(e, meaning, args, part, over_dots).and_then(|value| e.vector(&value))).map(joined)
}

fn finite(e: &mut Emitter, x: Operand) -> Outcome<Operand> {
    let size = e.unary(Unary::Abs, x);
    e.require_less(size, Operand::real(f64::INFINITY), NOT_FINITE).map(|()| x)
}

fn finite_vector(e: &mut Emitter, x: &Vector) -> Outcome<()> {
    let check = |e: &mut Emitter, x: Scalar| {
        let real = e.real(x);
        finite(e, real).map(Scalar::double)
    };
    e.map(x, Mode::Double, check).map(drop)
}

fn not_nan(e: &mut Emitter, x: Operand) -> Outcome<Scalar> {
    let nan = e.is_nan(x);
    e.forbid(nan, NOT_FINITE).map(|()| Scalar::double(x))
}

/// A real from each complex number.
fn measure(e: &mut Emitter, args: &Arguments, of: impl Fn(&mut Emitter, Pair) -> Operand) -> Outcome<Value> {
    let Value::Complex(z) = e.present(args.required(0)?)? else {
        return unsupported("a part of a real number is taken");
    };
    let aligned = e.align_to(z[0].length(), &[&z[0], &z[1]], true);
    let result = e.zip(&aligned, Mode::Double, |e, z| {
        let z = both(|part| {
            let real = e.real(z[part]);
            not_nan(e, real).map(|x| x.value)
        })?;
        Ok(Scalar::double(of(e, z)))
    })?;
    Ok(result.with(z[0].attributes.clone()).into())
}

fn modulus(e: &mut Emitter, args: &Arguments) -> Outcome<Value> {
    measure(e, args, |e, z| e.call_scalars(routine!(hypot), &z))
}

/// Each part is a pass of its own here. Fusion joins the two, and the optimiser then finds what they share.
fn combine(
    e: &mut Emitter,
    operands: &[[Vector; 2]],
    compute: impl Fn(&mut Emitter, &[Pair]) -> Outcome<Pair>,
) -> Outcome<Value> {
    let real_parts = e.align(&operands.iter().map(|[re, _]| re).collect::<Vec<_>>())?;
    let attributes: Attributes = e.operator_structure(&real_parts)?;
    let aligned = e.align(&operands.iter().flatten().collect::<Vec<_>>())?;
    let [re, im] = both(|part| {
        e.zip(&aligned, Mode::Double, |e, elements| {
            let numbers: Vec<Pair> = elements.chunks(2).map(|z| [e.real(z[0]), e.real(z[1])]).collect();
            let result = compute(e, &numbers)?;
            not_nan(e, result[part])
        })
    })?;
    Ok(joined([re.with(attributes), im]))
}

fn unary(e: &mut Emitter, args: &Arguments, compute: impl Fn(&mut Emitter, Pair) -> Outcome<Pair>) -> Outcome<Value> {
    let Value::Complex(z) = e.present(args.required(0)?)? else { return unsupported("a complex number was expected") };
    combine(e, &[(**z).clone()], |e, z| compute(e, z[0]))
}

fn binary(
    e: &mut Emitter,
    args: &Arguments,
    compute: impl Fn(&mut Emitter, Pair, Pair) -> Outcome<Pair>,
) -> Outcome<Value> {
    let operands = [parts(e, args.required(0)?)?, parts(e, args.required(1)?)?];
    combine(e, &operands, |e, z| compute(e, z[0], z[1]))
}

fn product(e: &mut Emitter, [a, b]: Pair, [c, d]: Pair) -> Pair {
    let [ac, bd, ad, bc] = [(a, c), (b, d), (a, d), (b, c)].map(|(x, y)| e.multiply(x, y));
    [e.subtract(ac, bd), e.add(ad, bc)]
}

/// Smith's method. C libraries agree on it until something is large or small enough for them to rescale.
fn quotient(e: &mut Emitter, [a, b]: Pair, [c, d]: Pair) -> Outcome<Pair> {
    let zero = Operand::real(0.0);
    let sizes = [a, b, c, d].map(|x| e.unary(Unary::Abs, x));
    for size in sizes {
        let (is_zero, sizeable) = (e.equal(size, zero), e.less(Operand::real(1e-70), size));
        let fine = e.or(is_zero, sizeable);
        e.require(fine, NOT_FINITE)?;
        e.require_less(size, Operand::real(1e70), NOT_FINITE)?;
    }
    // With a zero both above and below, they differ in the sign of a zero in the result.
    let (above, below) = (e.min(sizes[0], sizes[1]), e.min(sizes[2], sizes[3]));
    let (either, positive) = (e.max(above, below), e.less(zero, c));
    let some_whole = e.less(zero, either);
    let is_real = e.equal(d, zero);
    let plain = e.and(positive, is_real);
    let fine = e.or(some_whole, plain);
    e.require(fine, NOT_FINITE)?;
    let steep = e.less(sizes[2], sizes[3]);
    let (small, large) = (e.select(steep, c, d), e.select(steep, d, c));
    let ratio = e.divide(small, large);
    let [scaled, a_scaled, b_scaled] = [small, a, b].map(|x| e.multiply(x, ratio));
    let denominator = e.add(scaled, large);
    let re = [e.add(a_scaled, b), e.add(b_scaled, a)];
    let im = [e.subtract(b_scaled, a), e.subtract(b, a_scaled)];
    Ok([re, im].map(|[if_steep, if_flat]| {
        let numerator = e.select(steep, if_steep, if_flat);
        e.binary(Binary::Divide, numerator, denominator)
    }))
}

fn power(e: &mut Emitter, args: &Arguments, exponent: &Value) -> Outcome<Value> {
    let plain = matches!(exponent, Value::Vector(exponent) if exponent.attributes.is_empty());
    let exponent = e.number(exponent)?;
    let exponent = (plain && !e.is_real(exponent)).then(|| e.constant(exponent.value)).flatten();
    let Some(exponent) = exponent.filter(|&exponent| Range::new(2, HIGHEST_MULTIPLIED).contains(exponent)) else {
        return unsupported("a complex number is raised to a power that is not a constant whole number");
    };
    unary(e, args, |e, base| {
        let zero = Operand::real(0.0);
        let (mut result, mut square) = ([Operand::real(1.0), zero], base);
        for bit in 0..=exponent.ilog2() {
            if bit > 0 {
                square = product(e, square, square);
            }
            if exponent >> bit & 1 == 1 {
                result = product(e, result, square);
            }
        }
        let [re_is_zero, im_is_zero] = base.map(|part| e.equal(part, zero));
        let is_zero = e.and(re_is_zero, im_is_zero);
        Ok(result.map(|part| e.select(is_zero, zero, part)))
    })
}
