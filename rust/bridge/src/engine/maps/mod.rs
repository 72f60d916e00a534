//! Sites that are maps. The hook offers them from inside base's functions, whose frames hold the arguments.

mod driver;
mod forms;
mod simplify;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use alchemy_air::program::{Over, Task};
use alchemy_air::tree::Name;
use rustc_hash::FxHashMap;

use super::Offer;
use super::cost::{self, Operands};
use super::guards::{builtin_of, is_users};
use super::questions::Setting;
use super::settings::is_eager;
use super::site::Site;
use super::unit::Unit;
use crate::code;
use crate::r::{self, Kind, Protected, Sexp, Unwind, symbol};

/// How many maps of a function that cannot be native go by before it is looked at again.
const OFFERS_SKIPPED: u32 = 100_000;
const MOST_SHUNNED: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapKind {
    Lapply,
    Vapply,
    Mapply,
    Apply,
}

/// The calls that a map makes.
pub struct Calls {
    /// The frame of base's function.
    frame: Sexp,
    function: Sexp,
    length: usize,
    arguments: Vec<(Option<Name>, Over, Sexp)>,
    passes_dots: bool,
}

thread_local! {
    /// The functions that are not worth an offer, with the site that says why and how many offers to skip.
    static SHUNNED: RefCell<FxHashMap<Sexp, (Rc<Site>, u32)>> = RefCell::default();
}

/// What a mapped function is known by.
fn identity(function: Sexp) -> Sexp {
    if function.kind() == Kind::Closure { function.body() } else { function }
}

/// Whether a map of this function is worth an offer. It is asked for every map in R, so it must be quick.
pub fn wants_map(function: Sexp) -> bool {
    let is_shunned = SHUNNED.with_borrow_mut(|shunned| {
        shunned.get_mut(&identity(function)).is_some_and(|(site, skips)| {
            site.pass();
            *skips = skips.saturating_sub(1);
            *skips > 0
        })
    });
    !is_shunned && (is_users(function) || builtin_of(function).is_some())
}

fn shun(site: &Rc<Site>, reason: &str) -> Offer {
    if !is_eager() {
        SHUNNED.with_borrow_mut(|shunned| {
            if shunned.len() >= MOST_SHUNNED {
                shunned.clear();
            }
            shunned.insert(*site.code, (site.clone(), OFFERS_SKIPPED));
        });
    }
    site.decline(reason)
}

pub fn offer_map(kind: MapKind, frame: Sexp) -> Result<Offer, Unwind> {
    let started = Instant::now();
    let function = r::eval(symbol!("FUN"), frame)?;
    let Some(mut map) = forms::read(kind, frame, function)? else { return Ok(Offer::Declined) };
    let calls = map.calls();
    // R's own functions are mapped all over R's own code, nearly always over a few elements.
    let is_builtin = !is_users(function);
    let elements = calls.arguments.iter().map(|argument| argument.2.len()).max().unwrap_or(0);
    if calls.length == 0
        || (is_builtin && (elements < 200 || !crate::hook::is_user_env(r::caller(map.outermost_frame()))))
    {
        return Ok(Offer::Declined);
    }
    let site = Site::find(identity(function), map.name());
    site.call.get_or_init(|| Protected::new(r::running_call(map.outermost_frame())));
    let arguments = calls.arguments.iter().map(|(name, over, _)| (name.clone(), *over)).collect();
    let unit = site.unit(&[], &Task::Map { arguments, passes_dots: calls.passes_dots });
    let setting = Setting { env: frame, arguments: &[function], assigns: false };
    if let Some(obstacle) = &unit.survey(setting).obstacle {
        return Ok(shun(&site, obstacle));
    }
    if site.is_resting() {
        return Ok(site.pass());
    }
    if !pays(&unit, calls, setting) {
        return Ok(site.decline(cost::TOO_SMALL));
    }
    let Some(results) = driver::run(&site, &unit, &mut *map)? else { return Ok(site.pass()) };
    let (native, in_r) = (results.native, results.in_r);
    let offer = map.finish(results);
    let mut record = site.record.borrow_mut();
    if native > 0 && in_r > 1 {
        record.native.reason = record.in_r.reason.as_ref().map(|reason| format!("R makes some calls: {reason}").into());
    }
    let tally = if native > 0 { &mut record.native } else { &mut record.in_r };
    (tally.runs, tally.seconds) = (tally.runs + 1, tally.seconds + started.elapsed().as_secs_f64());
    offer
}

fn pays(unit: &Unit, calls: &Calls, setting: Setting) -> bool {
    let survey = unit.survey(setting);
    let estimate = |longest: usize| calls.length as f64 * (cost::CALL + cost::in_r(survey.weight, longest));
    if is_eager() || survey.repeats || estimate(0) > cost::COMPILATION {
        return true;
    }
    let size_of_part = |(_, over, whole): &(_, Over, Sexp)| match over {
        Over::Margin(_) => whole.len() / calls.length,
        _ if whole.kind() == Kind::List || *over == Over::Whole => cost::longest_vector(*whole),
        _ => 0,
    };
    let mut longest = calls.arguments.iter().map(size_of_part).max().unwrap_or(0);
    if is_users(calls.function) {
        let free = unit.operands(|| Operands::of(code::definition(calls.function).tree.iter().map(|tree| &*tree.body)));
        longest = longest.max(free.sizes(calls.function.closure_env()).longest);
    }
    let passed = r::dots(calls.frame).filter_map(|(_, binding)| super::questions::peek_binding(binding));
    let seconds = estimate(passed.map(cost::longest_vector).fold(longest, usize::max));
    unit.seconds_in_r.set(unit.seconds_in_r.get() + seconds);
    seconds > 2.0 * cost::ENTRY && unit.seconds_in_r.get() > cost::COMPILATION
}
