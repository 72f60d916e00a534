//! R's interpreter and its bytecode disagree on a few calls. A loop that holds one gets the evaluator that plain R would
//! give it, whatever that costs.

use alchemy_builtins::series;

use super::syntax::{self, Role};
use crate::r::{self, Sexp};

/// R compiles the loops of functions and of the global environment, but not those that `local` or `with` evaluate.
pub fn r_compiles_loops(env: Sexp) -> bool {
    env == Sexp::global_env() || !r::running_function(env).is_null()
}

/// Whether a loop, or a part of one, must be bytecode or must not be. `None` if it makes no difference.
pub fn needs_bytecode(expr: Sexp, env: Sexp) -> Option<bool> {
    let differs = &mut |part: Sexp| match syntax::role(part).and_then(|_| part.callee_name()) {
        // Bytecode does not warn about the root of a negative integer.
        Some("sqrt") => true,
        // Bytecode makes the value of an assignment visible here.
        Some("return") => part.argument(0).is_some_and(|value| syntax::role(value) == Some(Role::Assignment)),
        name => name.and_then(series::limit).is_some(),
    };
    syntax::contains(expr, differs).then(|| r_compiles_loops(env))
}
