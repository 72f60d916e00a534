//! Runs the sites that the hook offers, natively where that is exact and pays.
//!
//! A [`site`] is a loop ([`loops`]), a run of vector expressions ([`expressions`]) or a map ([`maps`]). It is
//! compiled in [`unit`]s, each for whatever [`questions`] find in R, and entered while they find the same.

mod cost;
mod entry;
mod expressions;
mod fields;
mod guards;
mod loops;
mod maps;
mod questions;
mod report;
mod settings;
mod site;
mod unit;

use alchemy_builtins::table::{self, Meaning};
pub use maps::{MapKind, offer_map, wants_map};
pub use report::report;
pub use settings::configure;

use crate::r::{Kind, Protected, Sexp, Unwind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteKind {
    Loop,
    Statements,
    /// Statements that are the whole of a function, so that what they assign is never seen.
    Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vocabulary {
    ElementWise,
    Known,
    Unknown,
}

pub enum Offer {
    Ran {
        value: Protected,
        visible: bool,
    },
    /// The function that is running in `from` must return the value.
    Return {
        value: Protected,
        visible: bool,
        from: Sexp,
    },
    /// Nothing has been evaluated, except promises that R would have forced next.
    Declined,
}

pub fn offer(kind: SiteKind, code: Sexp, env: Sexp) -> Result<Offer, Unwind> {
    match kind {
        SiteKind::Loop => loops::offer(code, env),
        _ => expressions::offer(code, env, kind == SiteKind::Body),
    }
}

/// Whether native code beats R at this one call alone, although it does not work element by element.
pub fn gains_alone(call: Sexp) -> bool {
    match call.callee_name() {
        Some("mean" | "var" | "sd") => true,
        // R spends most of its time on faults for small pages.
        Some("matrix") => call.argument(0).is_some_and(|data| !matches!(data.kind(), Kind::Symbol | Kind::Call)),
        _ => false,
    }
}

/// What a function of this name would be to a vector expression, if it is R's own.
pub fn vocabulary(name: &str) -> Vocabulary {
    match table::find(name) {
        Some(builtin) if builtin.element_wise => Vocabulary::ElementWise,
        Some(builtin) if matches!(builtin.meaning, Meaning::Strict(_)) => Vocabulary::Known,
        _ => Vocabulary::Unknown,
    }
}
