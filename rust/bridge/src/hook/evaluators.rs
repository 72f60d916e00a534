//! R's interpreter and its bytecode disagree on a few calls. A loop that holds one gets the evaluator that plain R would
//! give it, whatever that costs.

use alchemy_builtins::series;

use super::functions;
use super::syntax::{self, Role};
use crate::r::Sexp;

/// R compiles the loops of the global environment and of compiled functions, but not those that `local` evaluates.
pub fn r_compiles_loops(env: Sexp) -> bool {
    env == Sexp::global_env() || functions::running(env).is_some_and(|closure| functions::r_has_compiled(closure, 0))
}

/// Whether R would run all but the first few calls of a mapped function as bytecode.
pub fn r_compiles_mapped(closure: Sexp) -> bool {
    functions::r_has_compiled(closure, 2)
}

/// Whether R's JIT takes a function with this body to be worth compiling for its own sake.
pub fn is_large(body: Sexp) -> bool {
    const LARGE: usize = 50;
    fn size(expr: Sexp) -> usize {
        match syntax::role(expr) {
            None => 1,
            Some(Role::Loop) => LARGE,
            _ if expr.callee_name() == Some("if") => {
                expr.arguments().skip(1).map(|arm| size(arm.value)).max().unwrap_or(1)
            }
            _ => 1 + expr.arguments().map(|argument| size(argument.value)).sum::<usize>(),
        }
    }
    size(body) >= LARGE
}

/// Whether a value in `expr` may depend on the evaluator.
pub fn has_series(expr: Sexp) -> bool {
    syntax::contains(expr, &mut |part| {
        syntax::role(part).and_then(|_| part.callee_name()).and_then(series::limit).is_some()
    })
}

/// Whether a loop, or a part of one, must be bytecode or must not be. `None` if it makes no difference.
pub fn needs_bytecode(expr: Sexp, env: Sexp) -> Option<bool> {
    let differs = &mut |part: Sexp| match syntax::role(part).and_then(|_| part.callee_name()) {
        // Bytecode does not warn about the root of a negative integer.
        Some("sqrt") => true,
        // Bytecode makes the value of an assignment visible here.
        Some("return") => part.argument(0).is_some_and(|value| syntax::role(value) == Some(Role::Assignment)),
        _ => false,
    };
    (syntax::contains(expr, differs) || has_series(expr)).then(|| r_compiles_loops(env))
}
