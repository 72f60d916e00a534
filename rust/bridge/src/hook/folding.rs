//! Finds code whose result depends on whether R has compiled it.
//!
//! R's compiler folds `-0` and `-1 / Inf`, and then takes the constant for any `0` in the same piece of code. The
//! interpreter does not. So only R's own choice of when to compile gives R's answer.

use super::syntax::MAX_DEPTH;
use crate::r::{Kind, Sexp};

/// Whether some constant part of `expr` may fold to negative zero. Code too deep to examine counts as such.
pub fn folds_negative_zero(expr: Sexp) -> bool {
    fold(expr, MAX_DEPTH).is_err()
}

struct NegativeZero;

#[derive(Clone, Copy)]
struct Constant {
    value: f64,
    is_double: bool,
}

fn fold(expr: Sexp, depth: usize) -> Result<Option<Constant>, NegativeZero> {
    let constant = match expr.kind() {
        Kind::Double if expr.len() == 1 => Some(Constant { value: expr.double_at(0), is_double: true }),
        Kind::Integer | Kind::Logical if expr.len() == 1 => {
            Some(Constant { value: expr.integer_at(0).into(), is_double: false })
        }
        Kind::Call | Kind::Pairlist => fold_call(expr, depth.checked_sub(1).ok_or(NegativeZero)?)?,
        _ => None,
    };
    match constant {
        Some(Constant { value, is_double: true }) if value == 0.0 && value.is_sign_negative() => Err(NegativeZero),
        Some(Constant { value: 0.0, is_double: false }) => Ok(Some(Constant { value: 0.0, is_double: false })),
        other => Ok(other),
    }
}

fn fold_call(call: Sexp, depth: usize) -> Result<Option<Constant>, NegativeZero> {
    fold(call.car(), depth)?;
    let mut operands = [None; 2];
    let mut count = 0;
    for argument in call.arguments() {
        operands[count.min(1)] = fold(argument.value, depth)?;
        count += 1;
    }
    Ok(match (count, operands) {
        (1, [Some(x), _]) => call.callee_name().and_then(|name| unary(name, x)),
        (2, [Some(x), Some(y)]) => call.callee_name().and_then(|name| binary(name, x, y)),
        _ => None,
    })
}

fn unary(name: &str, x: Constant) -> Option<Constant> {
    let value = match name {
        "(" | "+" => return Some(x),
        "-" => return Some(Constant { value: -x.value, ..x }),
        "sqrt" => x.value.sqrt(),
        "exp" => x.value.exp(),
        "log" => x.value.ln(),
        "sin" => x.value.sin(),
        "ceiling" => x.value.ceil(),
        "floor" => x.value.floor(),
        "trunc" => x.value.trunc(),
        "round" => x.value.round_ties_even(),
        _ => return None,
    };
    Some(Constant { value, is_double: true })
}

fn binary(name: &str, x: Constant, y: Constant) -> Option<Constant> {
    let is_double = x.is_double || y.is_double;
    let (value, is_double) = match name {
        "+" => (x.value + y.value, is_double),
        "-" => (x.value - y.value, is_double),
        "*" => (x.value * y.value, is_double),
        "/" => (x.value / y.value, true),
        "^" => (x.value.powf(y.value), true),
        _ => return None,
    };
    Some(Constant { value, is_double })
}
