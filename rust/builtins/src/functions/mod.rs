//! The entries of the table, by topic.

mod arithmetic;
mod coercion;
pub mod combining;
mod construction;
mod control;
mod distributions;
mod inspection;
mod logic;
pub mod maps;
mod math;
mod matrices;
mod ordering;
mod sequences;
mod summaries;

use alchemy_air::value::Value;

use crate::arguments::{Supplied, match_arguments};
use crate::table::{self, Builtin, Meaning, REFUSED};
use crate::{Emitter, Outcome};

/// Each topic's title, as on the help page, and its entries.
pub const GROUPS: &[(&str, &[Builtin])] = &[
    ("Control flow", control::BUILTINS),
    ("Subscripts", crate::select::BUILTINS),
    ("Arithmetic", arithmetic::BUILTINS),
    ("Comparison and logic", logic::BUILTINS),
    ("Mathematical functions", math::BUILTINS),
    ("Distributions", distributions::BUILTINS),
    ("Summaries", summaries::BUILTINS),
    ("Searching and sorting", ordering::BUILTINS),
    ("Sequences", sequences::BUILTINS),
    ("Making vectors and lists", construction::BUILTINS),
    ("Combining", combining::BUILTINS),
    ("Matrices", matrices::BUILTINS),
    ("Types and sizes", inspection::BUILTINS),
    ("Conversion", coercion::BUILTINS),
    ("Maps", maps::BUILTINS),
];

/// The names of a builtin's formals.
pub fn formal_names(builtin: &Builtin) -> Vec<&'static str> {
    builtin.formals.iter().map(|formal| formal.trim_start_matches(REFUSED)).collect()
}

/// Calls a strict builtin by position, for builtins that are made of simpler ones.
fn apply(e: &mut Emitter, name: &str, arguments: &[&Value]) -> Outcome<Value> {
    let Some(builtin @ Builtin { meaning: Meaning::Strict(meaning), .. }) = table::find(name) else {
        panic!("`{name}` is not a strict builtin");
    };
    let supplied = arguments.iter().map(|&value| Supplied::unnamed(value.clone())).collect();
    let arguments = match_arguments(e, &formal_names(builtin), supplied)?;
    meaning(e, &arguments)
}
