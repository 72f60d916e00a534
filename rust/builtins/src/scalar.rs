//! Single elements: their representations, conversions and missing values.

use alchemy_air::program::Guess;
use alchemy_air::shape::Kind;
use alchemy_air::typed::{Binary, Op, Operand, Range, Type, Unary};
use alchemy_air::value::{Data, MAX_LENGTH, MAX_WHOLE, Mode, NA_INTEGER, NA_REAL, Na, Value, Vector};

use crate::{Emitter, Outcome, unsupported};

pub const INTEGERS: Range = Range::symmetric(MAX_LENGTH);
pub const NA_INT: Operand = Operand::Int(NA_INTEGER);
pub const NA_DOUBLE: Operand = Operand::real(NA_REAL);

#[derive(Clone, Copy, Debug)]
pub struct Scalar {
    pub mode: Mode,
    pub value: Operand,
    /// Whether it may be NA.
    pub na: bool,
}

impl Scalar {
    pub fn new(mode: Mode, value: Operand) -> Scalar {
        Scalar { mode, value, na: false }
    }

    pub fn logical(value: Operand) -> Scalar {
        Scalar::new(Mode::Logical, value)
    }

    pub fn integer(value: Operand) -> Scalar {
        Scalar::new(Mode::Integer, value)
    }

    pub fn double(value: Operand) -> Scalar {
        Scalar::new(Mode::Double, value)
    }

    /// A double, held as an integer if it is whole.
    pub fn number(value: f64) -> Scalar {
        let whole = value.abs() <= MAX_WHOLE as f64 && (value as i64 as f64).to_bits() == value.to_bits();
        let operand = if whole { Operand::Int(value as i64) } else { Operand::real(value) };
        Scalar { mode: Mode::Double, value: operand, na: alchemy_numerics::is_na(value) }
    }

    pub fn or_na(self, na: bool) -> Scalar {
        Scalar { na, ..self }
    }

    pub fn na_state(self) -> Na {
        if self.na { Na::Maybe } else { Na::Never }
    }
}

impl From<Scalar> for Vector {
    fn from(scalar: Scalar) -> Vector {
        Vector::plain(scalar.mode, Data::Items(vec![scalar.value]), scalar.na_state())
    }
}

impl From<Scalar> for Value {
    fn from(scalar: Scalar) -> Value {
        Value::Vector(scalar.into())
    }
}

impl Emitter<'_> {
    /// The NA of a mode, as memory holds it.
    pub fn na_of(&mut self, mode: Mode) -> Scalar {
        let value = match mode {
            Mode::Logical | Mode::Integer => NA_INT,
            Mode::Double | Mode::Mixed(_) => NA_DOUBLE,
            Mode::Character => self.string(None),
        };
        Scalar { mode, value, na: true }
    }

    pub fn is_real(&self, x: Scalar) -> bool {
        self.type_of(x.value) == Type::Real
    }

    /// The value of a scalar that is not held as a real.
    pub fn int(&mut self, x: Scalar) -> Operand {
        if self.type_of(x.value) == Type::Bool { self.unary(Unary::BoolToInt, x.value) } else { x.value }
    }

    pub fn real(&mut self, x: Scalar) -> Operand {
        if self.is_real(x) {
            return x.value;
        }
        let int = self.int(x);
        let real = self.unary(Unary::IntToReal, int);
        let missing = self.missing(x);
        self.select(missing, NA_DOUBLE, real)
    }

    /// The scalar as an element of a vector of a mode at least as wide, in the cheapest representation.
    pub fn widen(&mut self, x: Scalar, mode: Mode) -> Scalar {
        let value = match mode {
            Mode::Logical | Mode::Character => x.value,
            Mode::Double | Mode::Mixed(_) if x.na => self.real(x),
            _ => self.int(x),
        };
        Scalar { mode, value, na: x.na }
    }

    /// The scalar as memory of a mode at least as wide holds it.
    pub fn stored(&mut self, x: Scalar, mode: Mode) -> Operand {
        self.held_as(x, Kind::of_item(&mode, mode.element().loaded_as()))
    }

    pub fn held_as(&mut self, x: Scalar, kind: Kind) -> Operand {
        match kind.ty() {
            Type::Bool => x.value,
            Type::Int => self.int(x),
            Type::Real => self.real(x),
        }
    }

    /// Whether a real is NaN, without guessing.
    pub fn nan_test(&mut self, real: Operand) -> Operand {
        match self.definition(real) {
            Some(Op::Unary(Unary::IntToReal, _)) => Operand::FALSE,
            _ => self.is_nan(real),
        }
    }

    /// Whether the scalar is NA or NaN. Where it can, this guesses that it is not, and gives `false`.
    pub fn missing(&mut self, x: Scalar) -> Operand {
        match self.type_of(x.value) {
            Type::Real => {
                let nan = self.nan_test(x.value);
                if !x.na && self.speculate(Guess::NothingMissing, |e| e.not(nan)) { Operand::FALSE } else { nan }
            }
            Type::Int if x.na && x.mode.element().loaded_as() == Type::Int => {
                let na = self.na_of(x.mode).value;
                self.equal(x.value, na)
            }
            _ => Operand::FALSE,
        }
    }

    pub fn any_missing(&mut self, scalars: &[Scalar]) -> Operand {
        scalars.iter().fold(Operand::FALSE, |any, &x| {
            let missing = self.missing(x);
            self.or(any, missing)
        })
    }

    /// Whether a real that is NaN is R's NA.
    pub fn has_na_payload(&mut self, real: Operand) -> Operand {
        let bits = self.unary(Unary::RealBits, real);
        let payload = self.binary(Binary::And, bits, Operand::Int(u32::MAX.into()));
        self.equal(payload, Operand::Int((NA_REAL.to_bits() as u32).into()))
    }

    /// The scalar, or NA where `missing` holds.
    pub fn unless_missing(&mut self, missing: Operand, x: Scalar) -> Scalar {
        if missing == Operand::FALSE {
            return x;
        }
        let (na, value) = (self.na_of(x.mode), self.stored(x, x.mode));
        Scalar { value: self.select(missing, na.value, value), ..na }
    }

    /// One of two scalars, in a mode that is as wide as both.
    pub fn either(&mut self, condition: Operand, a: Scalar, b: Scalar, mode: Mode) -> Scalar {
        let (a, b) = (self.widen(a, mode), self.widen(b, mode));
        let (first, second) = if self.type_of(a.value) == self.type_of(b.value) {
            (a.value, b.value)
        } else {
            (self.stored(a, mode), self.stored(b, mode))
        };
        Scalar { mode, value: self.select(condition, first, second), na: a.na || b.na }
    }

    /// Whether a number that is not missing counts as TRUE.
    pub fn is_nonzero(&mut self, x: Scalar) -> Operand {
        match self.type_of(x.value) {
            Type::Bool => x.value,
            Type::Int => self.not_equal(x.value, Operand::ZERO),
            Type::Real => self.not_equal(x.value, Operand::real(0.0)),
        }
    }

    /// A value as `if` reads it.
    pub fn condition(&mut self, value: &Value) -> Outcome<Operand> {
        let x = self.number(value)?;
        let missing = if self.is_real(x) { self.nan_test(x.value) } else { self.missing(x) };
        self.forbid(missing, "a condition is NA")?;
        Ok(self.is_nonzero(x))
    }

    /// A number without its fraction. NA and NaN give something far below zero.
    pub fn truncated(&mut self, x: Scalar) -> Operand {
        if self.is_real(x) { self.unary(Unary::RealToInt, x.value) } else { self.int(x) }
    }

    /// A number that must be whole and fit an integer.
    pub fn whole(&mut self, x: Scalar, otherwise: &str) -> Outcome<Operand> {
        let int = self.truncated(x);
        if self.is_real(x) {
            let back = self.unary(Unary::IntToReal, int);
            self.require_equal(back, x.value, otherwise)?;
        }
        self.require_within(int, INTEGERS, otherwise)?;
        Ok(int)
    }

    /// A value as the length of a new vector.
    pub fn count(&mut self, value: &Value) -> Outcome<Operand> {
        const REASON: &str = "a length is not a whole number, or is negative";
        let x = self.number(value)?;
        if x.mode == Mode::Logical {
            return unsupported(REASON);
        }
        self.forbid_logical(x.mode)?;
        let count = self.whole(x, REASON)?;
        self.require_within(count, Kind::Length.range(), REASON)?;
        Ok(count)
    }

    /// An option such as `na.rm`, which must be known when compiling.
    pub fn flag(&mut self, value: Option<&Value>, default: bool) -> Outcome<bool> {
        let Some(value) = value else { return Ok(default) };
        let mode = self.numbers(value)?.mode;
        let logical = self.has_rank(mode, Mode::Logical);
        self.require(logical, "an option is neither TRUE nor FALSE")?;
        let holds = self.condition(value)?;
        self.constant(holds).map_or_else(|| unsupported("an option changes from call to call"), |holds| Ok(holds != 0))
    }

    pub fn rank(&self, mode: Mode) -> Operand {
        match mode {
            Mode::Mixed(rank) => rank,
            _ => Operand::Int(mode.rank().unwrap_or(i64::MAX)),
        }
    }

    pub fn has_rank(&mut self, mode: Mode, other: Mode) -> Operand {
        let (rank, other) = (self.rank(mode), self.rank(other));
        self.equal(rank, other)
    }

    pub fn forbid_logical(&mut self, mode: Mode) -> Outcome<()> {
        let logical = self.has_rank(mode, Mode::Logical);
        self.forbid(logical, "a logical value stands where a number was expected")
    }

    /// The mode to which R coerces all of these, and `least`.
    pub fn common_mode(&mut self, least: Mode, modes: impl IntoIterator<Item = Mode>) -> Outcome<Mode> {
        modes.into_iter().try_fold(least, |common, mode| match (common, mode) {
            _ if common == mode => Ok(mode),
            (Mode::Character, _) | (_, Mode::Character) => unsupported("strings and numbers are mixed"),
            (Mode::Double, _) | (_, Mode::Double) => Ok(Mode::Double),
            (Mode::Logical, other) | (other, Mode::Logical) => Ok(other),
            _ => {
                let (a, b) = (self.rank(common), self.rank(mode));
                Ok(Mode::Mixed(self.max(a, b)))
            }
        })
    }
}
