//! Random expressions.

use alchemy_air::typed::{Argument, Binary, Comparison, Element, Memory, Op, Operand, Stmt, Type, Unary};

use crate::generator::Generator;
use crate::support::call;

impl Generator {
    pub fn emit(&mut self, op: Op) -> Operand {
        let temp = self.kernel.new_temp(self.kernel.result_type(&op));
        self.block.push(Stmt::Let(temp, op));
        self.reach.values.push(Operand::Temp(temp));
        Operand::Temp(temp)
    }

    pub fn binary(&mut self, op: Binary, a: Operand, b: Operand) -> Operand {
        self.emit(Op::Binary(op, a, b))
    }

    pub fn compare(&mut self, comparison: Comparison, a: Operand, b: Operand) -> Operand {
        self.emit(Op::Compare(comparison, a, b))
    }

    fn constant(&mut self, ty: Type) -> Operand {
        match ty {
            Type::Bool => Operand::Bool(self.dice.chance(50)),
            Type::Int if self.dice.chance(10) => {
                Operand::Int(self.dice.pick(&[i64::MIN, i64::MAX, 1 << 31, -(1 << 53)]))
            }
            Type::Int => Operand::Int(self.dice.below(12) - 3),
            Type::Real => Operand::real(self.dice.pick(&[0.0, -0.0, 0.5, 1.0, 2.0, -1.5, 3.0, 4.0, 0.1, 1e19])),
        }
    }

    /// A constant or an earlier value, most often a recent one.
    pub fn existing(&mut self, ty: Type) -> Operand {
        let values: Vec<Operand> =
            self.reach.values.iter().copied().filter(|&it| self.kernel.type_of(it) == ty).collect();
        match self.dice.below(10) {
            _ if values.is_empty() => self.constant(ty),
            0 | 1 => self.constant(ty),
            2..=4 => self.dice.pick(&values),
            _ => self.dice.pick(&values[values.len().saturating_sub(3)..]),
        }
    }

    pub fn value(&mut self, ty: Type) -> Operand {
        let vars: Vec<_> =
            self.reach.readable.iter().copied().filter(|it| self.kernel.vars[it.index()].ty == ty).collect();
        match self.dice.below(20) {
            0..=4 => self.existing(ty),
            5..=7 if !vars.is_empty() => {
                let var = self.dice.pick(&vars);
                self.emit(Op::Get(var))
            }
            8 => {
                let op = Op::Select(self.value(Type::Bool), self.existing(ty), self.existing(ty));
                self.emit(op)
            }
            9..=11 if ty != Type::Bool => self.load(ty),
            _ => {
                let op = match ty {
                    Type::Bool => self.condition(),
                    Type::Int => self.integer(),
                    Type::Real => self.real(),
                };
                self.emit(op)
            }
        }
    }

    fn condition(&mut self) -> Op {
        use Comparison::*;
        match self.dice.below(8) {
            0 => Op::Unary(Unary::Not, self.value(Type::Bool)),
            1 => Op::Binary(
                self.dice.pick(&[Binary::And, Binary::Or, Binary::Xor]),
                self.value(Type::Bool),
                self.existing(Type::Bool),
            ),
            2 | 3 => Op::Compare(
                self.dice.pick(&[Equal, NotEqual, Less, LessOrEqual, Below]),
                self.value(Type::Int),
                self.existing(Type::Int),
            ),
            _ => {
                let (a, b) = (self.value(Type::Real), self.existing(Type::Real));
                if self.dice.chance(30) {
                    self.check_numbers(a, b);
                }
                Op::Compare(self.dice.pick(&[Equal, NotEqual, Less, Less, Less, LessOrEqual, Unordered]), a, b)
            }
        }
    }

    fn integer(&mut self) -> Op {
        use Binary::*;
        match self.dice.below(14) {
            0 => Op::Unary(Unary::BoolToInt, self.value(Type::Bool)),
            1 => Op::Unary(Unary::RealToInt, self.value(Type::Real)),
            2 => {
                // Which NaN an operation gives is open.
                let real = self.existing(Type::Real);
                let is_nan = self.compare(Comparison::Unordered, real, real);
                Op::Unary(Unary::RealBits, self.emit(Op::Select(is_nan, Operand::real(1.0), real)))
            }
            3 => Op::Binary(
                self.dice.pick(&[Divide, Remainder]),
                self.value(Type::Int),
                Operand::Int(self.dice.pick(&[1, 2, 3, 7, 8, 1000, -5, i64::MAX])),
            ),
            4 => {
                let divisor = self.existing(Type::Int);
                let divisor = self.binary(And, divisor, Operand::Int(1023));
                let is_safe = self.compare(Comparison::NotEqual, divisor, Operand::Int(5));
                self.check(is_safe);
                let divisor = self.binary(Subtract, divisor, Operand::Int(5));
                Op::Binary(self.dice.pick(&[Divide, Remainder]), self.existing(Type::Int), divisor)
            }
            5 | 6 => Op::Binary(
                self.dice.pick(&[Min, Max, And, Or, Xor, ShiftLeft, ShiftRight]),
                self.value(Type::Int),
                self.existing(Type::Int),
            ),
            _ => Op::Binary(
                self.dice.pick(&[Add, Add, Subtract, Multiply]),
                self.value(Type::Int),
                self.existing(Type::Int),
            ),
        }
    }

    fn real(&mut self) -> Op {
        use {Binary::*, Unary::*};
        match self.dice.below(if self.is_for_lanes { 32 } else { 16 }) {
            0 => Op::Unary(IntToReal, self.value(Type::Int)),
            1 => Op::Unary(
                self.dice.pick(&[Negate, Abs, Sqrt, Floor, Ceiling, Truncate, Nearest]),
                self.value(Type::Real),
            ),
            2 => call("bend", &[Argument::Scalar(self.value(Type::Real))]),
            3 if self.dice.chance(50) => {
                call("scale", &[self.value(Type::Real), self.existing(Type::Int)].map(Argument::Scalar))
            }
            4 if !self.reach.is_plain => {
                call("total", &[Argument::Reads(self.memory(Type::Real)), Argument::Scalar(self.length)])
            }
            _ => {
                let op = self
                    .dice
                    .pick(&[Add, Add, Add, Subtract, Subtract, Multiply, Multiply, Multiply, Divide, Min, Max]);
                Op::Binary(op, self.value(Type::Real), self.existing(Type::Real))
            }
        }
    }

    pub fn memory(&mut self, ty: Type) -> Memory {
        let fits = |memory: &Memory| (self.kernel.element_of(*memory) == Element::Real) == (ty == Type::Real);
        let memories: Vec<Memory> = self.reach.memories.iter().copied().filter(fits).collect();
        self.dice.pick(&memories)
    }

    fn load(&mut self, ty: Type) -> Operand {
        let op = Op::Load(self.memory(ty), self.subscript());
        let loaded = self.emit(op);
        if ty == Type::Real && self.dice.chance(50) {
            self.check_numbers(loaded, loaded);
        }
        loaded
    }

    /// A checked index, which is mostly in bounds.
    pub fn subscript(&mut self) -> Operand {
        let indices = self.reach.indices.clone();
        let base =
            if indices.is_empty() { Operand::ONE } else { self.dice.pick(&indices[indices.len().saturating_sub(2)..]) };
        let index = match self.dice.below(if self.is_for_lanes { 48 } else { 24 }) {
            0 | 1 => Operand::Int(self.dice.below(3)),
            2 | 3 => {
                let offset = self.dice.pick(&[self.step, Operand::ONE]);
                self.binary(Binary::Add, base, offset)
            }
            4 | 5 => self.binary(Binary::Multiply, base, self.step),
            6 => {
                let last = self.binary(Binary::Subtract, self.length, Operand::ONE);
                self.binary(Binary::Subtract, last, base)
            }
            7 | 8 => {
                let any = self.existing(Type::Int);
                self.binary(Binary::And, any, Operand::Int(7))
            }
            _ => base,
        };
        let is_within = self.compare(Comparison::Below, index, self.length);
        self.check(is_within);
        index
    }

    pub fn check_numbers(&mut self, a: Operand, b: Operand) {
        let is_nan = self.compare(Comparison::Unordered, a, b);
        let are_numbers = self.emit(Op::Unary(Unary::Not, is_nan));
        self.check(are_numbers);
    }
}
