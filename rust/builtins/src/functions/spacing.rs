//! The forms of `seq` whose elements need not be whole.

use alchemy_air::typed::{Operand, Range, Unary};
use alchemy_air::value::{MAX_LENGTH, Mode, Value, Vector};

use crate::arguments::Arguments;
use crate::{Emitter, Outcome, Scalar, unsupported};

const ODD: &str = "a sequence is very short, too long or not finite";

/// `None` for a call that has neither a length nor a start or step that may be fractional.
pub fn fractional_seq(e: &mut Emitter, args: &Arguments) -> Outcome<Option<Value>> {
    let mut operand = |at: usize| args.get(at).map(|value| plain_number(e, value)).transpose();
    if args.get(2).is_none() && args.get(3).is_none() {
        return Ok(None);
    }
    let (from, to, by) = (operand(0)?, operand(1)?, operand(2)?);
    let length = args.get(3).map(|length| e.count(length)).transpose()?;
    let sequence = match (from, to, by, length) {
        (Some(from), Some(to), Some(by), None) if e.is_real(from) || e.is_real(by) => {
            require_a_double(e, from, by)?;
            stepped(e, from, to, by)?
        }
        (.., None) => return Ok(None),
        (Some(from), Some(to), None, Some(length)) => {
            require_a_double(e, from, to)?;
            divided(e, from, to, length)?
        }
        (Some(from), None, Some(by), Some(length)) => {
            require_a_double(e, from, by)?;
            e.require_less(Operand::ZERO, length, ODD)?;
            let (from, by) = (finite(e, from)?, finite(e, by)?);
            e.build(Mode::Double, length, |e, index| Ok(Scalar::double(term(e, from, by, index))))?
        }
        _ => return unsupported("`seq` is called in a way that is not compiled"),
    };
    Ok(Some(sequence.into()))
}

fn plain_number(e: &mut Emitter, value: &Value) -> Outcome<Scalar> {
    let x = e.numbers(value)?;
    if x.attributes.is_empty() { e.only_element(&x) } else { unsupported("an argument of `seq` has attributes") }
}

/// From integers alone, R may make integers.
fn require_a_double(e: &mut Emitter, a: Scalar, b: Scalar) -> Outcome<()> {
    let (first, second) = (e.has_rank(a.mode, Mode::Double), e.has_rank(b.mode, Mode::Double));
    let either = e.or(first, second);
    e.require(either, "the type of a sequence is unclear")
}

fn finite(e: &mut Emitter, x: Scalar) -> Outcome<Operand> {
    let real = e.real(x);
    let size = e.unary(Unary::Abs, real);
    e.require_less(size, Operand::real(f64::INFINITY), ODD).map(|()| real)
}

/// The ends, which must be clearly apart, and the way from the first to the second.
fn span(e: &mut Emitter, from: Scalar, to: Scalar) -> Outcome<[Operand; 3]> {
    const LEAST_RELATIVE_SPAN: f64 = 1e-12;
    let (from, to) = (finite(e, from)?, finite(e, to)?);
    let span = e.subtract(to, from);
    finite(e, Scalar::double(span))?;
    let [first, last, distance] = [from, to, span].map(|real| e.unary(Unary::Abs, real));
    let scale = e.max(first, last);
    let least = e.multiply(scale, Operand::real(LEAST_RELATIVE_SPAN));
    e.require_less(least, distance, ODD).map(|()| [from, to, span])
}

fn term(e: &mut Emitter, from: Operand, step: Operand, index: Operand) -> Operand {
    let steps = e.unary(Unary::IntToReal, index);
    let distance = e.multiply(steps, step);
    e.add(from, distance)
}

fn stepped(e: &mut Emitter, from: Scalar, to: Scalar, by: Scalar) -> Outcome<Vector> {
    /// What R allows for rounding error in the number of steps.
    const TOLERANCE: f64 = 1e-10;
    let ([from, to, span], by) = (span(e, from, to)?, finite(e, by)?);
    let steps = e.divide(span, by);
    e.require_less(Operand::real(0.0), steps, "a step leads away from the end")?;
    let steps = e.add(steps, Operand::real(TOLERANCE));
    let steps = e.unary(Unary::RealToInt, steps);
    e.require_within(steps, Range::new(0, MAX_LENGTH - 1), ODD)?;
    let (length, ascends) = (e.add(steps, Operand::ONE), e.less(Operand::real(0.0), by));
    e.build(Mode::Double, length, |e, index| {
        let term = term(e, from, by, index);
        let (at_most, at_least) = (e.min(to, term), e.max(to, term));
        Ok(Scalar::double(e.select(ascends, at_most, at_least)))
    })
}

fn divided(e: &mut Emitter, from: Scalar, to: Scalar, length: Operand) -> Outcome<Vector> {
    e.require_less(Operand::ZERO, length, ODD)?;
    let ([from, to, span], last) = (span(e, from, to)?, e.subtract(length, Operand::ONE));
    let steps = e.unary(Unary::IntToReal, last);
    let step = e.divide(span, steps);
    e.build(Mode::Double, length, |e, index| {
        let (is_first, is_last) = (e.equal(index, Operand::ZERO), e.equal(index, last));
        let term = term(e, from, step, index);
        let later = e.select(is_last, to, term);
        Ok(Scalar::double(e.select(is_first, from, later)))
    })
}
