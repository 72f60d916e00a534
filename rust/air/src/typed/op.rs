//! The operations that compute one value.

use super::{Array, Temp, Var};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    /// 64 bits, so that R's 32-bit arithmetic cannot wrap before it is checked. Also holds addresses.
    Int,
    Real,
}

/// How a value is laid out in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    /// Sign-extended by a load and truncated by a store.
    Int32,
    Int64,
    Real,
}

impl Element {
    pub fn loaded_as(self) -> Type {
        if self == Element::Real { Type::Real } else { Type::Int }
    }

    pub fn size(self) -> usize {
        if self == Element::Int32 { 4 } else { 8 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Temp(Temp),
    Bool(bool),
    Int(i64),
    /// Held as bits, so that equal operands are interchangeable: zeros and NaNs differ among themselves.
    Real(u64),
}

impl Operand {
    pub const TRUE: Operand = Operand::Bool(true);
    pub const FALSE: Operand = Operand::Bool(false);
    pub const ZERO: Operand = Operand::Int(0);
    pub const ONE: Operand = Operand::Int(1);

    pub const fn real(value: f64) -> Operand {
        Operand::Real(value.to_bits())
    }

    pub fn as_int(self) -> Option<i64> {
        if let Operand::Int(value) = self { Some(value) } else { None }
    }

    pub fn as_real(self) -> Option<f64> {
        if let Operand::Real(bits) = self { Some(f64::from_bits(bits)) } else { None }
    }

    pub fn as_temp(self) -> Option<Temp> {
        if let Operand::Temp(temp) = self { Some(temp) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    Array(Array),
    /// Elements that nothing changes while the kernel, or the function that received the address, runs.
    Frozen {
        element: Element,
        address: Operand,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Alias(Operand),
    Unary(Unary, Operand),
    /// Both operands have the type of the result.
    Binary(Binary, Operand, Operand),
    Compare(Comparison, Operand, Operand),
    /// Condition, value if true, value if false.
    Select(Operand, Operand, Operand),
    Get(Var),
    /// The index counts from zero. Only earlier checks and branches keep it in bounds.
    Load(Memory, Operand),
    Call(Call),
    /// Copies this many elements to frozen memory that lasts as long as the caller's frame, and gives
    /// its address, or zero when memory runs out.
    Freeze(Memory, Operand),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Not,
    Negate,
    Abs,
    Sqrt,
    Floor,
    Ceiling,
    Truncate,
    /// Halves go to the even neighbour.
    Nearest,
    BoolToInt,
    IntToReal,
    /// Truncates. NaN and values out of range give `i64::MIN`.
    RealToInt,
    RealBits,
}

impl Unary {
    /// The types of the operand and of the result.
    pub fn signature(self) -> (Type, Type) {
        match self {
            Unary::Not => (Type::Bool, Type::Bool),
            Unary::BoolToInt => (Type::Bool, Type::Int),
            Unary::IntToReal => (Type::Int, Type::Real),
            Unary::RealToInt | Unary::RealBits => (Type::Real, Type::Int),
            _ => (Type::Real, Type::Real),
        }
    }
}

/// Real arithmetic is IEEE's, never reassociated or fused. When both operands are NaN, either may be the
/// result. Integer arithmetic wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    /// On integers it truncates, and only earlier checks and branches keep the divisor from zero.
    Divide,
    /// Integers only, with the sign of the dividend. The divisor is as for `Divide`.
    Remainder,
    /// `if a < b { a } else { b }`, also for NaN and zeros.
    Min,
    /// `if a > b { a } else { b }`, also for NaN and zeros.
    Max,
    And,
    Or,
    Xor,
    ShiftLeft,
    /// Keeps the sign.
    ShiftRight,
}

/// With a NaN operand only `NotEqual` and `Unordered` hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    /// Reals only: at least one is NaN.
    Unordered,
    /// Integers only: less when both are read as unsigned, which is a whole bounds check.
    Below,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub routine: Routine,
    pub arguments: Vec<Argument>,
}

/// A C function that is safe on any thread and depends on its arguments alone. With scalar arguments
/// only, it accepts all values, so it may be called where the program would not have called it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Routine {
    pub name: &'static str,
    pub address: usize,
    /// `Int` (`i64`) or `Real` (`f64`), as are its scalar arguments.
    pub result: Type,
    /// For a routine from one real to one real: the address of a faster
    /// `extern "C" fn(input: *const f64, output: *mut f64, count: usize)` with the same results.
    pub batch: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    Scalar(Operand),
    /// Passed as the address of the first element.
    Reads(Memory),
    /// Passed as the address of the first element, which the callee may read too.
    Writes(Array),
}

impl Memory {
    pub fn operand_mut(&mut self) -> Option<&mut Operand> {
        match self {
            Memory::Array(_) => None,
            Memory::Frozen { address, .. } => Some(address),
        }
    }

    pub fn array(self) -> Option<Array> {
        if let Memory::Array(array) = self { Some(array) } else { None }
    }
}

impl Argument {
    pub fn operand_mut(&mut self) -> Option<&mut Operand> {
        match self {
            Argument::Scalar(operand) => Some(operand),
            Argument::Reads(memory) => memory.operand_mut(),
            Argument::Writes(_) => None,
        }
    }
}

impl Op {
    pub fn visit_operands_mut(&mut self, visit: &mut impl FnMut(&mut Operand)) {
        match self {
            Op::Alias(a) | Op::Unary(_, a) => visit(a),
            Op::Binary(_, a, b) | Op::Compare(_, a, b) => [a, b].into_iter().for_each(visit),
            Op::Select(a, b, c) => [a, b, c].into_iter().for_each(visit),
            Op::Get(_) => {}
            Op::Load(memory, a) | Op::Freeze(memory, a) => memory.operand_mut().into_iter().chain([a]).for_each(visit),
            Op::Call(call) => call.arguments.iter_mut().filter_map(Argument::operand_mut).for_each(visit),
        }
    }

    pub fn visit_operands(&self, visit: &mut impl FnMut(Operand)) {
        match *self {
            Op::Alias(a) | Op::Unary(_, a) => visit(a),
            Op::Binary(_, a, b) | Op::Compare(_, a, b) => [a, b].into_iter().for_each(visit),
            Op::Select(a, b, c) => [a, b, c].into_iter().for_each(visit),
            Op::Get(_) => {}
            Op::Load(mut memory, a) | Op::Freeze(mut memory, a) => {
                memory.operand_mut().map(|address| *address).into_iter().chain([a]).for_each(visit);
            }
            Op::Call(ref call) => {
                call.arguments.iter().filter_map(|argument| { *argument }.operand_mut().copied()).for_each(visit);
            }
        }
    }

    /// Whether the same operands always give the same value, with no other effect.
    pub fn is_pure(&self) -> bool {
        match self {
            Op::Get(_) | Op::Load(Memory::Array(_), _) | Op::Freeze(..) => false,
            Op::Call(call) => call
                .arguments
                .iter()
                .all(|argument| matches!(argument, Argument::Scalar(_) | Argument::Reads(Memory::Frozen { .. }))),
            _ => true,
        }
    }

    /// Whether it must run even if nothing uses its value.
    pub fn writes(&self) -> bool {
        matches!(self, Op::Call(call) if call.arguments.iter().any(|argument| matches!(argument, Argument::Writes(_))))
    }
}
