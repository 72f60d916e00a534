//! Tests before a loop that stand for a check in all of its iterations.
//!
//! An integer that is affine in the index, and does not wrap, moves in one direction. So a bound that it
//! keeps in the first and the last iteration, it keeps in between.

use alchemy_air::typed::{Binary, Block, Comparison, Kernel, Op, Operand, Temp, Type, Unary};
use rustc_hash::FxHashMap;

use super::emit;

/// With trip counts and strides below this, a value moves by less than `START_BOUND` over the whole loop.
const STEP_BOUND: i64 = 1 << 31;
const START_BOUND: i64 = 1 << 62;

/// The values of one loop that are affine in its index, and the comparisons of such values.
pub struct Affine {
    index: Temp,
    from: Operand,
    to: Operand,
    definitions: FxHashMap<Temp, Op>,
}

impl Affine {
    pub fn new(index: Temp, from: Operand, to: Operand) -> Affine {
        Affine { index, from, to, definitions: FxHashMap::default() }
    }

    pub fn contains(&self, operand: Operand) -> bool {
        operand == Operand::Temp(self.index) || self.definition(operand).is_some()
    }

    fn definition(&self, operand: Operand) -> Option<&Op> {
        self.definitions.get(&operand.as_temp()?)
    }

    /// Takes note of a value that is not invariant.
    pub fn observe(&mut self, kernel: &Kernel, temp: Temp, op: &Op, is_invariant: impl Fn(Operand) -> bool) {
        let fits = |a: Operand| kernel.type_of(a) == Type::Int && (self.contains(a) || is_invariant(a));
        let is_affine = match *op {
            Op::Binary(Binary::Add | Binary::Subtract, a, b)
            | Op::Compare(Comparison::Less | Comparison::LessOrEqual, a, b) => fits(a) && fits(b),
            Op::Binary(Binary::Multiply, a, b) => fits(a) && fits(b) && (is_invariant(a) || is_invariant(b)),
            Op::Compare(Comparison::Below, a, b) => fits(a) && is_invariant(b),
            Op::Unary(Unary::Not, a) => {
                matches!(self.definition(a), Some(Op::Compare(Comparison::Less | Comparison::LessOrEqual, ..)))
            }
            _ => false,
        };
        if is_affine {
            self.definitions.insert(temp, op.clone());
        }
    }

    /// Conditions that together imply this one in every iteration of a loop that has any.
    pub fn tests(&self, condition: Operand, kernel: &mut Kernel, out: &mut Block) -> Vec<Operand> {
        let last = emit(kernel, out, Op::Binary(Binary::Subtract, self.to, Operand::ONE));
        let count = emit(kernel, out, Op::Binary(Binary::Subtract, self.to, self.from));
        let mut tests = vec![emit(kernel, out, Op::Compare(Comparison::Below, count, Operand::Int(STEP_BOUND)))];
        tests.extend([self.from, last].map(|index| self.at(condition, index, kernel, out)));
        let comparison = match self.definition(condition) {
            Some(&Op::Unary(_, inner)) => self.definition(inner),
            direct => direct,
        };
        let Some(&Op::Compare(comparison, a, b)) = comparison else { unreachable!("only comparisons are noted") };
        for side in [a, b].into_iter().filter(|&side| self.contains(side)) {
            let stride = self.stride(side, kernel, out);
            tests.push(is_small(stride, STEP_BOUND, kernel, out));
            tests.push(if comparison == Comparison::Below {
                // Both ends are then between zero and the bound, too close together for a wrap.
                emit(kernel, out, Op::Compare(Comparison::LessOrEqual, Operand::ZERO, b))
            } else {
                let start = self.at(side, self.from, kernel, out);
                is_small(start, START_BOUND, kernel, out)
            });
        }
        tests
    }

    fn at(&self, value: Operand, index: Operand, kernel: &mut Kernel, out: &mut Block) -> Operand {
        match self.definition(value) {
            None if value == Operand::Temp(self.index) => index,
            None => value,
            Some(op) => {
                let mut op = op.clone();
                op.visit_operands_mut(&mut |operand| *operand = self.at(*operand, index, kernel, out));
                emit(kernel, out, op)
            }
        }
    }

    fn stride(&self, value: Operand, kernel: &mut Kernel, out: &mut Block) -> Operand {
        let Some(&Op::Binary(op, a, b)) = self.definition(value) else {
            return Operand::Int(self.contains(value).into());
        };
        let mut part =
            |it| if op == Binary::Multiply && !self.contains(it) { it } else { self.stride(it, kernel, out) };
        let op = Op::Binary(op, part(a), part(b));
        emit(kernel, out, op)
    }
}

/// Whether `-bound <= value < bound`.
fn is_small(value: Operand, bound: i64, kernel: &mut Kernel, out: &mut Block) -> Operand {
    let shifted = emit(kernel, out, Op::Binary(Binary::Add, value, Operand::Int(bound)));
    emit(kernel, out, Op::Compare(Comparison::Below, shifted, Operand::Int(bound - 1 + bound)))
}
