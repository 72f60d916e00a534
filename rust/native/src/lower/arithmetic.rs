//! Operations on values in registers. The same code serves scalars and vectors: a boolean is 0 or 1 as a
//! scalar, and all zeros or all ones in each lane of a vector.

use alchemy_air::typed::{Binary, Comparison, Op, Operand, Type, Unary};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, F64X2, I64};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, Value};

use super::Lowering;

impl Lowering<'_, '_> {
    /// Lowers an operation that touches neither memory nor variables, with `fetch` giving its operands.
    pub(super) fn compute(&mut self, op: &Op, fetch: &mut dyn FnMut(&mut Self, Operand) -> Value) -> Value {
        match *op {
            Op::Alias(a) => fetch(self, a),
            Op::Unary(op, a) => {
                let a = fetch(self, a);
                self.unary(op, a)
            }
            Op::Binary(op @ (Binary::Divide | Binary::Remainder), a, Operand::Int(divisor @ 2..)) => {
                let a = fetch(self, a);
                self.divide_by_constant(op, a, divisor)
            }
            Op::Binary(op, a, b) => {
                let (a, b) = (fetch(self, a), fetch(self, b));
                if self.is_real(a) { self.real_binary(op, a, b) } else { self.integer_binary(op, a, b) }
            }
            Op::Compare(comparison, a, b) => {
                let (a, b) = (fetch(self, a), fetch(self, b));
                self.compare(comparison, a, b)
            }
            Op::Select(condition, a, b) => {
                let (condition, a, b) = (fetch(self, condition), fetch(self, a), fetch(self, b));
                self.select(condition, a, b)
            }
            Op::Get(_) | Op::Load(..) | Op::Call(_) | Op::Freeze(..) => unreachable!("`{op}` is not arithmetic"),
        }
    }

    fn is_real(&self, value: Value) -> bool {
        self.type_of(value).lane_type() == F64
    }

    pub(super) fn reinterpret(&mut self, ty: ir::Type, value: Value) -> Value {
        if self.type_of(value) == ty { value } else { self.ins().bitcast(ty, MemFlagsData::new(), value) }
    }

    fn unary(&mut self, op: Unary, a: Value) -> Value {
        let ty = self.type_of(a);
        match op {
            Unary::Not if ty.is_vector() => self.ins().bnot(a),
            Unary::Not => self.ins().bxor_imm_u(a, 1),
            Unary::Negate => self.ins().fneg(a),
            Unary::Abs => self.ins().fabs(a),
            Unary::Sqrt => self.ins().sqrt(a),
            Unary::Floor => self.ins().floor(a),
            Unary::Ceiling => self.ins().ceil(a),
            Unary::Truncate => self.ins().trunc(a),
            Unary::Nearest => self.ins().nearest(a),
            Unary::BoolToInt if ty.is_vector() => self.ins().ineg(a),
            Unary::BoolToInt => self.ins().uextend(I64, a),
            Unary::IntToReal => {
                self.ins().fcvt_from_sint(F64.by(ty.lane_count()).expect("a vector has a real twin"), a)
            }
            Unary::RealBits => self.reinterpret(ty.as_int(), a),
            Unary::RealToInt => {
                let (converted, magnitude) = (self.ins().fcvt_to_sint_sat(I64, a), self.ins().fabs(a));
                let (limit, invalid) = (self.ins().f64const(-(i64::MIN as f64)), self.int(i64::MIN));
                let fits = self.ins().fcmp(FloatCC::LessThan, magnitude, limit);
                self.ins().select(fits, converted, invalid)
            }
        }
    }

    fn real_binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        match op {
            Binary::Add => self.ins().fadd(a, b),
            Binary::Subtract => self.ins().fsub(a, b),
            Binary::Multiply => self.ins().fmul(a, b),
            Binary::Divide => self.ins().fdiv(a, b),
            // Cranelift knows these two shapes as single instructions.
            Binary::Min | Binary::Max => {
                let (low, high) = if op == Binary::Min { (a, b) } else { (b, a) };
                let takes_a = self.ins().fcmp(FloatCC::LessThan, low, high);
                if self.type_of(a).is_vector() { self.select(takes_a, a, b) } else { self.ins().select(takes_a, a, b) }
            }
            _ => unreachable!("{op:?} is not defined for reals"),
        }
    }

    fn integer_binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        match op {
            Binary::Add => self.ins().iadd(a, b),
            Binary::Subtract => self.ins().isub(a, b),
            Binary::Multiply => self.ins().imul(a, b),
            Binary::Divide => {
                // The processor traps where the quotient wraps.
                let is_negation = self.ins().icmp_imm_s(IntCC::Equal, b, -1);
                let (one, negated) = (self.int(1), self.ins().ineg(a));
                let (dividend, divisor) =
                    (self.ins().select(is_negation, negated, a), self.ins().select(is_negation, one, b));
                self.ins().sdiv(dividend, divisor)
            }
            Binary::Remainder => self.ins().srem(a, b),
            Binary::Min => self.ins().smin(a, b),
            Binary::Max => self.ins().smax(a, b),
            Binary::And => self.ins().band(a, b),
            Binary::Or => self.ins().bor(a, b),
            Binary::Xor => self.ins().bxor(a, b),
            Binary::ShiftLeft => self.ins().ishl(a, b),
            Binary::ShiftRight => self.ins().sshr(a, b),
        }
    }

    /// Multiplies by the reciprocal, scaled to lie between 2^63 and 2^64 and rounded up.
    fn divide_by_constant(&mut self, op: Binary, a: Value, divisor: i64) -> Value {
        let shift = (divisor - 1).ilog2();
        let reciprocal = self.int(((1u128 << (64 + shift)) / divisor as u128 + 1) as i64);
        // Read as signed, the reciprocal lacks 2^64, so the product's high word lacks `a`.
        let high = self.ins().smulhi(a, reciprocal);
        let high = self.ins().iadd(high, a);
        let (floor, minus_one_if_negative) =
            (self.ins().sshr_imm_u(high, i64::from(shift)), self.ins().sshr_imm_u(a, 63));
        let quotient = self.ins().isub(floor, minus_one_if_negative);
        if op == Binary::Divide {
            return quotient;
        }
        let multiple = self.ins().imul_imm_s(quotient, divisor);
        self.ins().isub(a, multiple)
    }

    fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Value {
        let (real, integer) = match comparison {
            Comparison::Equal => (FloatCC::Equal, IntCC::Equal),
            Comparison::NotEqual => (FloatCC::NotEqual, IntCC::NotEqual),
            Comparison::Less => (FloatCC::LessThan, IntCC::SignedLessThan),
            Comparison::LessOrEqual => (FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual),
            Comparison::Unordered => return self.ins().fcmp(FloatCC::Unordered, a, b),
            Comparison::Below => return self.ins().icmp(IntCC::UnsignedLessThan, a, b),
        };
        if self.is_real(a) { self.ins().fcmp(real, a, b) } else { self.ins().icmp(integer, a, b) }
    }

    /// Selects between reals by a comparison of reals, with a mask that stays in the vector registers.
    pub(super) fn select_reals(&mut self, condition: Operand, a: Operand, b: Operand) -> Option<Value> {
        let &Op::Compare(comparison, x, y) = self.definition(condition)? else { return None };
        let are_real = [x, a].iter().all(|&operand| self.program.kernel.type_of(operand) == Type::Real);
        are_real.then(|| {
            let [x, y] = [x, y].map(|operand| {
                let scalar = self.operand(operand);
                self.ins().splat(F64X2, scalar)
            });
            let mask = self.compare(comparison, x, y);
            let mask = self.reinterpret(F64X2, mask);
            let (mask, a, b) = (self.ins().extractlane(mask, 0), self.operand(a), self.operand(b));
            self.ins().bitselect(mask, a, b)
        })
    }

    pub(super) fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        let ty = self.type_of(a);
        if ty.is_int() {
            return self.ins().select(condition, a, b);
        }
        // Cranelift would make a branch of a `select` between reals.
        let mask = if ty.is_vector() { condition } else { self.ins().bmask(I64, condition) };
        let mask = self.reinterpret(ty, mask);
        self.ins().bitselect(mask, a, b)
    }
}
