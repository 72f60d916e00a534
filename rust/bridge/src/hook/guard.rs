//! What happens behind a guard in compiled code: the offer, its result, and backing off.

use std::cell::{Cell, RefCell};

use super::cache::Cache;
use super::{offers, session, sleep, syntax};
use crate::engine::SiteKind;
use crate::r::{Exit, Protected, Sexp, Unwind};

/// A site sleeps once it has been declined this many times in a row, and longer after as many again.
const PATIENCE: u32 = 4;
const LONGEST_SLEEP_IN_TICKS: u32 = 10;

struct Site {
    _code: Protected,
    syntax: Vec<Sexp>,
    declines: Cell<u32>,
}

thread_local! {
    static SITES: Cache<Sexp, Site> = Cache::new();
    /// Bytecode branches on whether an offer was taken, and then fetches the result from here.
    static RESULT: RefCell<Option<Exit>> = const { RefCell::new(None) };
}

/// Whether the engine ran the site. `flag` is the constant that the guard tests first.
pub fn offer(kind: SiteKind, code: Sexp, flag: Sexp, env: Sexp) -> Result<bool, Unwind> {
    let site = SITES.with(|sites| {
        sites.get_or_insert(code, || Site {
            _code: Protected::new(code),
            syntax: syntax::fixed_syntax(code),
            declines: Cell::new(0),
        })
    });
    // The compiled code may predate a redefinition that the engine would follow.
    if syntax::redefined(&site.syntax, env).is_empty() && hold(offers::site(kind, code, env)?) {
        site.declines.set(0);
        return Ok(true);
    }
    let declines = site.declines.get().saturating_add(1);
    site.declines.set(declines);
    if declines >= PATIENCE && !session::is_eager() {
        sleep::put_to_sleep(flag, (declines / PATIENCE).min(LONGEST_SLEEP_IN_TICKS));
    }
    Ok(false)
}

/// Keeps a result for [`take`], and tells whether there is one.
pub fn hold(result: Option<Exit>) -> bool {
    let is_taken = result.is_some();
    RESULT.set(result);
    is_taken
}

pub fn take() -> Exit {
    RESULT.take().expect("an offer has just been taken")
}
