//! The meaning of operations on constants.

use super::{Binary, Comparison, Op, Operand, Unary};

impl Op {
    /// The value of an operation whose operands are all constants.
    pub fn fold(&self) -> Option<Operand> {
        match *self {
            Op::Alias(a) if a.as_temp().is_none() => Some(a),
            Op::Unary(op, a) => unary(op, a),
            Op::Binary(op, a, b) => binary(op, a, b),
            Op::Compare(op, a, b) => compare(op, a, b).map(Operand::Bool),
            Op::Select(Operand::Bool(condition), a, b) => Some(if condition { a } else { b }),
            _ => None,
        }
    }
}

fn unary(op: Unary, a: Operand) -> Option<Operand> {
    let real = |f: fn(f64) -> f64| a.as_real().map(f).map(Operand::real);
    match (op, a) {
        (Unary::Not, Operand::Bool(a)) => Some(Operand::Bool(!a)),
        (Unary::BoolToInt, Operand::Bool(a)) => Some(Operand::Int(a.into())),
        (Unary::IntToReal, Operand::Int(a)) => Some(Operand::real(a as f64)),
        (Unary::RealBits, Operand::Real(bits)) => Some(Operand::Int(bits as i64)),
        (Unary::RealToInt, _) => {
            a.as_real().map(|a| Operand::Int(if a.abs() < -(i64::MIN as f64) { a as i64 } else { i64::MIN }))
        }
        (Unary::Negate, _) => real(|a| -a),
        (Unary::Abs, _) => real(f64::abs),
        (Unary::Sqrt, _) => real(f64::sqrt),
        (Unary::Floor, _) => real(f64::floor),
        (Unary::Ceiling, _) => real(f64::ceil),
        (Unary::Truncate, _) => real(f64::trunc),
        (Unary::Nearest, _) => real(f64::round_ties_even),
        _ => None,
    }
}

fn binary(op: Binary, a: Operand, b: Operand) -> Option<Operand> {
    match (a, b) {
        (Operand::Int(a), Operand::Int(b)) => Some(Operand::Int(match op {
            Binary::Add => a.wrapping_add(b),
            Binary::Subtract => a.wrapping_sub(b),
            Binary::Multiply => a.wrapping_mul(b),
            Binary::Divide => a.checked_div(b)?,
            Binary::Remainder => a.checked_rem(b)?,
            Binary::Min => a.min(b),
            Binary::Max => a.max(b),
            Binary::And => a & b,
            Binary::Or => a | b,
            Binary::Xor => a ^ b,
            Binary::ShiftLeft => a.wrapping_shl(b as u32),
            Binary::ShiftRight => a.wrapping_shr(b as u32),
        })),
        (Operand::Bool(a), Operand::Bool(b)) => Some(Operand::Bool(match op {
            Binary::And => a & b,
            Binary::Or => a | b,
            Binary::Xor => a ^ b,
            _ => return None,
        })),
        _ => {
            let (a, b) = (a.as_real()?, b.as_real()?);
            Some(Operand::real(match op {
                Binary::Add => a + b,
                Binary::Subtract => a - b,
                Binary::Multiply => a * b,
                Binary::Divide => a / b,
                Binary::Min if a < b => a,
                Binary::Max if a > b => a,
                Binary::Min | Binary::Max => b,
                _ => return None,
            }))
        }
    }
}

fn compare(op: Comparison, a: Operand, b: Operand) -> Option<bool> {
    let order = match (a, b) {
        (Operand::Int(a), Operand::Int(b)) if op == Comparison::Below => Some((a as u64).cmp(&(b as u64))),
        (Operand::Int(a), Operand::Int(b)) => Some(a.cmp(&b)),
        _ => a.as_real()?.partial_cmp(&b.as_real()?),
    };
    Some(match op {
        Comparison::Equal => order.is_some_and(|order| order.is_eq()),
        Comparison::NotEqual => order.is_none_or(|order| order.is_ne()),
        Comparison::Less | Comparison::Below => order.is_some_and(|order| order.is_lt()),
        Comparison::LessOrEqual => order.is_some_and(|order| order.is_le()),
        Comparison::Unordered => order.is_none(),
    })
}
