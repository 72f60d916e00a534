//! From 4.6 on, R's builtins for some of libm's functions take the start of the Taylor series for small arguments. That
//! may change the last bit, and it loses the sign of a zero. Bytecode still calls libm for a bare scalar.

use std::sync::LazyLock;

use alchemy_air::typed::{Operand, Unary};
use alchemy_air::value::Vector;

use crate::{Emitter, Outcome};

/// What plain R would evaluate a call with.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Evaluator {
    /// The interpreter, or bytecode that calls the builtin like any other function.
    #[default]
    Builtin,
    Bytecode,
    Unknown,
}

/// The largest size of an argument for which the running R's builtin takes a series.
pub fn limit(function: &str) -> Option<f64> {
    // SAFETY: the name ends in NUL.
    static IS_R_4_6: LazyLock<bool> =
        LazyLock::new(|| unsafe { !libc::dlsym(libc::RTLD_DEFAULT, c"R_GetBindingType".as_ptr()).is_null() });
    let root = |multiple: f64| (multiple * f64::EPSILON).sqrt();
    let limit = match function {
        "cos" => root(12.0).sqrt().next_down(),
        "sin" | "asin" => root(3.0),
        "tan" | "atan" => root(1.5),
        "exp" => root(1.0),
        "expm1" | "log1p" => f64::EPSILON,
        "sinh" | "tanh" | "asinh" | "atanh" => 0.0,
        _ => return None,
    };
    IS_R_4_6.then_some(limit)
}

/// R's result for the element `x` of `argument`, given libm's.
pub fn correct(e: &mut Emitter, function: &str, argument: &Vector, x: Operand, of_libm: Operand) -> Outcome<Operand> {
    let Some(limit) = limit(function) else { return Ok(of_libm) };
    let series = match function {
        "cos" => {
            let square = e.multiply(x, x);
            let half = e.multiply(square, Operand::real(0.5));
            e.subtract(Operand::real(1.0), half)
        }
        "exp" => e.add(x, Operand::real(1.0)),
        _ => {
            let is_zero = e.equal(x, Operand::real(0.0));
            e.select(is_zero, Operand::real(0.0), x)
        }
    };
    let size = e.unary(Unary::Abs, x);
    let is_small = e.less_or_equal(size, Operand::real(limit));
    let of_builtin = e.select(is_small, series, of_libm);
    if e.evaluator == Evaluator::Builtin || !argument.attributes.is_empty() {
        return Ok(of_builtin);
    }
    let is_scalar = e.equal(argument.length(), Operand::Int(1));
    if e.evaluator == Evaluator::Bytecode {
        return Ok(e.select(is_scalar, of_libm, of_builtin));
    }
    let [one, other] = [of_libm, of_builtin].map(|result| e.unary(Unary::RealBits, result));
    let differ = e.not_equal(one, other);
    let is_unknown = e.and(is_scalar, differ);
    e.forbid(is_unknown, "the result for a small number depends on how R evaluates the function")?;
    Ok(of_builtin)
}
