//! The entries of the table, by topic.

mod arithmetic;
mod attributes;
mod coercion;
pub mod combining;
pub mod complex;
mod construction;
mod control;
mod distributions;
mod grids;
mod groups;
mod indirect;
mod inspection;
mod kinds;
mod logic;
pub mod maps;
mod math;
mod matrices;
mod ordering;
mod permutations;
mod positions;
mod purrr;
mod reductions;
mod sequences;
mod sets;
mod spacing;
mod statistics;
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
    ("Complex numbers", complex::BUILTINS),
    ("Distributions", distributions::BUILTINS),
    ("Summaries", summaries::BUILTINS),
    ("Summaries", statistics::BUILTINS),
    ("Searching and sorting", ordering::BUILTINS),
    ("Sets and duplicates", sets::BUILTINS),
    ("Sequences", sequences::BUILTINS),
    ("Making vectors and lists", construction::BUILTINS),
    ("Combining", combining::BUILTINS),
    ("Matrices", matrices::BUILTINS),
    ("Matrices", positions::BUILTINS),
    ("Types and sizes", inspection::BUILTINS),
    ("Types and sizes", kinds::BUILTINS),
    ("Conversion", coercion::BUILTINS),
    ("Attributes", attributes::BUILTINS),
    ("Maps", maps::BUILTINS),
    ("Maps", reductions::BUILTINS),
    ("Maps", grids::BUILTINS),
    ("Maps", groups::BUILTINS),
    ("Maps", indirect::BUILTINS),
    ("Maps of purrr", purrr::BUILTINS),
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
