//! `apply`, whose own statements slice the matrix for the calls that R makes, and shape the result.

use super::Calls;
use super::forms::{Form, ran};
use super::results::Results;
use super::simplify::flat;
use crate::engine::Offer;
use crate::hook::mentions;
use crate::r::{self, Protected, Sexp, Unwind, symbol};

/// The statements of base's `apply` that are run as they stand, before and after its loop.
#[derive(Clone)]
struct Statements {
    slicing: [Sexp; 2],
    shaping: Vec<Sexp>,
}

pub struct Apply {
    calls: Calls,
    statements: Statements,
    has_slices: bool,
}

impl Apply {
    pub fn new(calls: Calls) -> Option<Apply> {
        Apply::statements().map(|statements| Apply { calls, statements, has_slices: false })
    }

    /// `None` if this R's `apply` is not laid out as expected.
    fn statements() -> Option<Statements> {
        let body: Vec<Sexp> =
            r::loaded_value("base", symbol!("apply"))?.body().arguments().map(|item| item.value).collect();
        let assigns =
            |statement: Sexp, name: Sexp| statement.callee_name() == Some("<-") && statement.argument(0) == Some(name);
        let permutation = body.iter().position(|&statement| assigns(statement, symbol!("newX")))?;
        let shaping = body[body.iter().position(|&statement| assigns(statement, symbol!("ans.list")))?..].to_vec();
        let reads = |name| shaping.last().is_some_and(|&last| mentions(last, name));
        (reads(symbol!("len.a")) && reads(symbol!("ans.names")))
            .then(|| Statements { slicing: [body[permutation], body[permutation + 1]], shaping })
    }
}

impl Form for Apply {
    fn calls(&self) -> &Calls {
        &self.calls
    }

    fn name(&self) -> &'static str {
        "apply"
    }

    fn joins_doubles(&self) -> bool {
        true
    }

    fn call_in_r(&mut self, index: usize, _: Option<Sexp>) -> Result<Sexp, Unwind> {
        let frame = self.calls.frame;
        if !std::mem::replace(&mut self.has_slices, true) {
            self.statements.slicing.iter().try_for_each(|&statement| r::eval(statement, frame).map(drop))?;
            let labels = r::eval(symbol!("dn.call"), frame)?;
            if !labels.is_empty() {
                let dimnames = Sexp::call(symbol!("c"), &[labels, *Sexp::list(&[Sexp::null()])]);
                r::eval(
                    *Sexp::call(symbol!("<-"), &[*Sexp::call(symbol!("dimnames"), &[symbol!("newX")]), *dimnames]),
                    frame,
                )?;
            }
        }
        r::assign(frame, symbol!("i"), Sexp::integer(index as i32 + 1))?;
        let slice = Sexp::call(symbol!("["), &[symbol!("newX"), Sexp::missing_arg(), symbol!("i")]);
        r::force_and_call(*Sexp::call(symbol!("FUN"), &[*slice, symbol!("...")]), 1, frame)
    }

    fn finish(&mut self, results: Results) -> Result<Offer, Unwind> {
        let (Calls { frame, length, .. }, shaping) = (&self.calls, &self.statements.shaping[..]);
        let simplifies = r::eval(symbol!("simplify"), *frame)?.is_true();
        let remaining = match flat(&results.held, *length)?.filter(|flat| simplifies && !flat.has_dim) {
            Some(flat) => {
                r::assign(
                    *frame,
                    symbol!("ans.names"),
                    if flat.names_agree { *flat.first_names } else { Sexp::null() },
                )?;
                r::assign(*frame, symbol!("len.a"), Sexp::integer(flat.values.len() as i32))?;
                r::assign(*frame, symbol!("ans"), *flat.values)?;
                drop(results);
                &shaping[shaping.len() - 1..]
            }
            None => r::assign(*frame, symbol!("ans"), *results.held.into_list(*length)?).map(|()| shaping)?,
        };
        let value = remaining.iter().try_fold(Sexp::null(), |_, &statement| r::eval(statement, *frame))?;
        Ok(ran(Protected::new(value)))
    }
}
