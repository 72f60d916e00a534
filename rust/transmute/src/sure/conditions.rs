//! Checks that can be made once for all iterations.

use alchemy_air::typed::{Binary, Op, Operand, Temp, Unary};

use super::affine::{Affine, Symbol};
use super::values::Values;

/// Something that can be tested before a nest, and then implies a condition in each of its iterations.
#[derive(Clone, Debug, PartialEq)]
pub enum Precondition {
    Invariant(Operand, bool),
    /// The forms are never negative.
    Nonnegative(Vec<Affine>),
    All(Vec<Precondition>),
    Any(Vec<Precondition>),
}

impl Precondition {
    pub fn implying(condition: Operand, holds: bool, indices: &[Temp], values: &Values) -> Option<Precondition> {
        if !values.varies(condition) {
            return Some(Precondition::Invariant(condition, holds));
        }
        let part = |operand, holds| Precondition::implying(operand, holds, indices, values);
        match (values.definitions.op(condition)?, holds) {
            (&Op::Unary(Unary::Not, a), _) => part(a, !holds),
            (&Op::Binary(Binary::And, a, b), true) | (&Op::Binary(Binary::Or, a, b), false) => {
                Some(Precondition::All(vec![part(a, holds)?, part(b, holds)?]))
            }
            (&Op::Binary(Binary::And | Binary::Or, a, b), _) => {
                Some(Precondition::Any(vec![part(a, holds)?, part(b, holds)?]))
            }
            _ => values
                .inequalities(condition, holds)
                .filter(|forms| forms.iter().all(|form| is_affine_in(form, indices, values)))
                .map(Precondition::Nonnegative),
        }
    }
}

/// Whether nothing in the form varies but these indices.
pub fn is_affine_in(form: &Affine, indices: &[Temp], values: &Values) -> bool {
    form.symbols().all(|it| !values.symbol_varies(it) || indices.iter().any(|&index| it == Symbol::Value(index)))
}

/// Some forms that are not negative wherever the condition has this outcome.
pub fn consequences(condition: Operand, holds: bool, values: &Values) -> Vec<Affine> {
    match (values.definitions.op(condition), holds) {
        (Some(&Op::Unary(Unary::Not, a)), _) => consequences(a, !holds, values),
        (Some(&Op::Binary(Binary::And, a, b)), true) | (Some(&Op::Binary(Binary::Or, a, b)), false) => {
            [a, b].into_iter().flat_map(|part| consequences(part, holds, values)).collect()
        }
        _ => values.inequalities(condition, holds).unwrap_or_default(),
    }
}
