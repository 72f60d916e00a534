//! Calls from native code to libm, Rmath and our own numerics.

use alchemy_air::program::Guess;
use alchemy_air::typed::{Argument, Call, Op, Operand, Routine, Type, Unary};
use alchemy_air::value::{Mode, Na, Vector};
use alchemy_numerics::REFUSED;

use crate::{Emitter, Outcome, Scalar};

pub const NEEDS_R: &str = "R warns about a number, or may";

/// Describes an `extern "C"` function that returns a real.
macro_rules! routine {
    ($function:path) => {
        alchemy_air::typed::Routine {
            name: stringify!($function),
            address: $function as *const () as usize,
            result: alchemy_air::typed::Type::Real,
            batch: None,
        }
    };
}

/// Describes a function of the running R's Rmath, called only where the guard says that it is silent.
/// A warning on any thread but R's own would kill the process.
macro_rules! rmath {
    ($symbol:literal, |$($real:ident),* $(; $($flag:ident),*)?| $silent:expr) => {{
        extern "C" fn guarded($($real: f64),* $($(, $flag: i64)*)?) -> f64 {
            type Function = unsafe extern "C" fn($($real: f64),* $($(, $flag: i32)*)?) -> f64;
            static FUNCTION: std::sync::LazyLock<Option<Function>> = std::sync::LazyLock::new(|| {
                // SAFETY: the name ends in NUL, and `Function` is the signature that Rmath.h declares for it.
                unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, $symbol.as_ptr())) }
            });
            match *FUNCTION {
                // SAFETY: for these arguments the function only computes, and never calls into R.
                Some(function) if $silent => unsafe { function($($real),* $($(, $flag as i32)*)?) },
                _ => alchemy_numerics::REFUSED,
            }
        }
        alchemy_air::typed::Routine { name: $symbol.to_str().unwrap_or_default(), ..$crate::routines::routine!(guarded) }
    }};
}

pub(crate) use {rmath, routine};

pub fn returning_int(routine: Routine) -> Routine {
    Routine { result: Type::Int, ..routine }
}

impl Emitter<'_> {
    pub fn call(&mut self, routine: Routine, arguments: Vec<Argument>) -> Operand {
        self.emit(Op::Call(Call { routine, arguments }))
    }

    pub fn call_scalars(&mut self, routine: Routine, arguments: &[Operand]) -> Operand {
        self.call(routine, arguments.iter().copied().map(Argument::Scalar).collect())
    }

    /// Calls a routine that takes the addresses of equally long vectors of doubles, their length, and more.
    pub fn call_on(&mut self, routine: Routine, vectors: &[&Vector], more: &[Argument]) -> Outcome<Scalar> {
        let mut arguments = Vec::new();
        for vector in vectors {
            arguments.push(Argument::Reads(self.contiguous(vector, Mode::Double)?));
        }
        arguments.push(Argument::Scalar(vectors[0].length()));
        arguments.extend(more);
        let result = self.call(routine, arguments);
        self.unless_refused(result, vectors.iter().any(|vector| vector.na == Na::Maybe))
    }

    /// The result of a routine that may refuse. `na` says whether an argument may have been NA.
    pub fn unless_refused(&mut self, result: Operand, na: bool) -> Outcome<Scalar> {
        if !na && self.is_guessed_a_number(result) {
            return Ok(Scalar::double(result));
        }
        let bits = self.unary(Unary::RealBits, result);
        let refused = self.equal(bits, Operand::Int(REFUSED.to_bits() as i64));
        self.forbid(refused, NEEDS_R)?;
        Ok(Scalar::double(result).or_na(true))
    }

    pub fn is_guessed_a_number(&mut self, real: Operand) -> bool {
        self.is_silent = false;
        self.speculate(Guess::NothingMissing, |e| {
            let nan = e.is_nan(real);
            e.not(nan)
        })
    }
}
