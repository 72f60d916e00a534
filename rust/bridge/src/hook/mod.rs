//! Finds loops, maps and vector expressions in running R code, and offers them to the engine.

use crate::r::Sexp;

pub fn is_user_env(env: Sexp) -> bool {
    env.top_env() == Sexp::global_env()
}
