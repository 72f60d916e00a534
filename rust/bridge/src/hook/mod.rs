//! Finds loops, maps and vector expressions in running R code, and offers them to the engine.
//!
//! The user's expressions are never rewritten. R runs bytecode that *displays* as the original, so `body()`,
//! `substitute()` and `sys.call()` stay as they were, and no frame is added.
//!
//! - Code arrives from the [`console`], from base's `eval` ([`evals`]) and from R's JIT ([`functions`]).
//! - At first it runs in the [`quick`] tier, which needs no compiler.
//! - A declined loop, or a function that is called often, moves to the [`full`] tier: R's compiler plus guards.
//! - Maps are offered from inside base's own functions; see `R/hook-twins.R`.
//!
//! Bytecode reaches the [`routines`] through names in `.AutoloadEnv`, and runs as plain R where they are absent.

mod bytecode;
mod cache;
mod console;
mod evals;
mod evaluators;
mod folding;
mod full;
mod functions;
mod guard;
mod offers;
mod quick;
pub(crate) mod routines;
mod session;
mod sleep;
mod syntax;

pub use bytecode::{refuse_sequence, test_condition};
pub use evaluators::{r_compiles_loops, r_compiles_mapped};
pub use folding::folds_negative_zero;
pub use session::{call_package, is_user_env, set_eager};

use crate::r::{Kind, Protected, Sexp, Unwind};

/// Code to evaluate in `env` in place of `expr`, a part of the site `whole`, with the sites inside it offered but not
/// `expr` itself. `hot` asks for the full tier, which is compiled once for each address of `expr`.
pub fn instrument(expr: Sexp, whole: Sexp, env: Sexp, hot: bool) -> Result<Protected, Unwind> {
    if !syntax::is_supported(expr) {
        return Ok(Protected::new(expr));
    }
    let location = syntax::locate(whole, expr).filter(|_| expr.kind() == Kind::Call);
    let srcref = location.map_or(Sexp::null(), |(_, srcref)| srcref);
    let is_in_loop = syntax::role(whole) == Some(syntax::Role::Loop);
    if is_in_loop.then(|| evaluators::needs_bytecode(expr, env)).flatten().unwrap_or(hot) {
        return full::compile_expression(expr, env, srcref);
    }
    let code = quick::Place { env, srcref, reach: syntax::Reach::Declined }.code_for(expr)?;
    // The interpreter takes the line for tracebacks from the block around a statement.
    Ok(location.map_or_else(|| code.clone(), |(block, _)| syntax::block_like(block, &[*code], &[srcref])))
}

pub fn mentions(expr: Sexp, symbol: Sexp) -> bool {
    syntax::contains(expr, &mut |part| part == symbol)
}

/// Whether the user has defined one of the operators or keywords in `expr` for code that runs in `env`.
pub fn redefines_syntax(expr: Sexp, env: Sexp) -> bool {
    !syntax::redefined(&syntax::fixed_syntax(expr), env).is_empty()
}
