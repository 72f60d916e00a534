//! Sites that are maps. The hook offers them from inside the map functions, whose frames hold the arguments.

mod driver;
mod forms;
mod margins;
mod packages;
mod results;
mod simplify;
mod whole;

use std::cell::RefCell;
use std::iter::successors;
use std::rc::Rc;
use std::time::Instant;

use alchemy_air::program::{Over, Task};
use alchemy_air::tree::Name;
use rustc_hash::FxHashMap;

use self::forms::Form;
use self::packages::{Foreach, Purrr};
use super::Offer;
use super::cost::{self, Operands};
use super::guards::{builtin_of, is_users};
use super::questions::Setting;
use super::settings::is_eager;
use super::site::Site;
use super::unit::Unit;
use crate::code;
use crate::hook::is_user_env;
use crate::r::{self, Kind, Sexp, Unwind};

/// How many maps of a function that cannot be native go by before it is looked at again.
const OFFERS_SKIPPED: u32 = 100_000;
const MOST_SHUNNED: usize = 4096;
const FEWEST_FOR_A_BUILTIN: usize = 200;
/// Work that is thrown away again and again must stay a small part of the time.
const REST_FOR_EACH_SECOND_LOST: u32 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapKind {
    Lapply,
    Vapply,
    Mapply,
    Apply,
    Reduce,
    Outer,
    Sweep,
    Purrr,
    Foreach,
}

/// The calls that a map makes.
pub struct Calls {
    /// The frame from which the calls are made.
    frame: Sexp,
    function: Sexp,
    length: usize,
    arguments: Vec<(Option<Name>, Over, Sexp)>,
    passes_dots: bool,
    /// What R takes for each call, besides running the function.
    overhead: f64,
    /// The length of the vectors that the map makes for each call, if it makes any.
    vector_length: usize,
    /// The variables of `frame` that R would assign on the way, and that native code therefore must not look up.
    changing: Vec<Sexp>,
}

impl Calls {
    fn new(frame: Sexp, function: Sexp, length: usize, arguments: Vec<(Option<Name>, Over, Sexp)>) -> Calls {
        Calls {
            frame,
            function,
            length,
            arguments,
            passes_dots: false,
            overhead: cost::CALL,
            vector_length: 0,
            changing: Vec::new(),
        }
    }

    /// Gives the first arguments of a call the names that ours have.
    fn name_arguments(&self, call: Sexp) {
        for (cell, (name, ..)) in successors(Some(call.cdr()), |cell| Some(cell.cdr())).zip(&self.arguments) {
            name.iter().for_each(|name| cell.set_tag(Sexp::symbol(name)));
        }
    }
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
/// `over` is NULL, or the one collection whose elements the function gets.
pub fn wants_map(function: Sexp, over: Sexp) -> bool {
    let is_users = is_users(function);
    if !is_users && !over.is_null() && over.len() < FEWEST_FOR_A_BUILTIN {
        return false;
    }
    let is_shunned = SHUNNED.with_borrow_mut(|shunned| {
        shunned.get_mut(&identity(function)).is_some_and(|(site, skips)| {
            site.pass();
            *skips = skips.saturating_sub(1);
            *skips > 0
        })
    });
    !is_shunned && (is_users || builtin_of(function).is_some())
}

fn shun(site: &Rc<Site>, reason: &str) {
    if !is_eager() {
        SHUNNED.with_borrow_mut(|shunned| {
            if shunned.len() >= MOST_SHUNNED {
                shunned.clear();
            }
            shunned.insert(*site.code, (site.clone(), OFFERS_SKIPPED));
        });
    }
    site.decline(reason);
}

/// The site of a map and the unit for its calls, if the map is worth a try.
fn admit(calls: &Calls, name: &'static str, outermost_frame: Sexp) -> Option<(Rc<Site>, Rc<Unit>)> {
    // R's own functions are mapped all over R's own code, nearly always over a few elements.
    let is_builtin = !is_users(calls.function);
    let elements = calls.arguments.iter().map(|argument| argument.2.len()).fold(calls.vector_length, usize::max);
    if calls.length == 0
        || (is_builtin && (elements < FEWEST_FOR_A_BUILTIN || !is_user_env(r::caller(outermost_frame))))
    {
        return None;
    }
    let site = Site::find(identity(calls.function), name);
    site.note_call(|| r::running_call(outermost_frame));
    let arguments = calls.arguments.iter().map(|(name, over, _)| (name.clone(), *over)).collect();
    let unit = site.unit(&[], &Task::Map { arguments, passes_dots: calls.passes_dots });
    let setting = Setting { env: calls.frame, arguments: &[calls.function], assigns: false };
    if let Some(obstacle) = &unit.survey(setting).obstacle {
        shun(&site, obstacle);
    } else if site.is_resting() {
        site.pass();
    } else if !pays(&unit, calls, setting) {
        site.decline(cost::TOO_SMALL);
    } else {
        return Some((site, unit));
    }
    None
}

pub fn offer_map(kind: MapKind, frame: Sexp) -> Result<Offer, Unwind> {
    let started = Instant::now();
    let map: Option<Box<dyn Form>> = match kind {
        MapKind::Reduce | MapKind::Outer | MapKind::Sweep => return whole::offer(kind, frame),
        MapKind::Purrr => Purrr::read(frame)?.map(|map| Box::new(map) as _),
        MapKind::Foreach => Foreach::read(frame)?.map(|map| Box::new(map) as _),
        _ => forms::read(kind, frame)?,
    };
    let Some(mut map) = map else { return Ok(Offer::Declined) };
    let Some((site, unit)) = admit(map.calls(), map.name(), map.outermost_frame()) else { return Ok(Offer::Declined) };
    let Some(results) = driver::run(&site, &unit, &mut *map)? else { return Ok(site.pass()) };
    let (native, in_r) = (results.native, results.in_r);
    let offer = map.finish(results);
    if matches!(offer, Ok(Offer::Declined)) && !map.keeps_partial_work() {
        if native == map.calls().length {
            site.explain("only R can combine the results, or leave the variables behind");
        }
        site.rest(started.elapsed() * REST_FOR_EACH_SECOND_LOST);
        return Ok(site.pass());
    }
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
    let spreading = cost::in_r(2.0, calls.vector_length);
    let estimate =
        |longest: usize| calls.length as f64 * (calls.overhead + cost::in_r(survey.weight, longest) + spreading);
    if is_eager() || survey.repeats || estimate(calls.vector_length) > cost::COMPILATION {
        return true;
    }
    let size_of_part = |(_, over, whole): &(_, Over, Sexp)| match over {
        Over::Margin(_) => whole.len() / calls.length,
        _ if whole.kind() == Kind::List || *over == Over::Whole => cost::longest_vector(*whole),
        _ => 0,
    };
    let mut longest = calls.arguments.iter().map(size_of_part).fold(calls.vector_length, usize::max);
    if is_users(calls.function) {
        let free = unit.operands(|| Operands::of(code::definition(calls.function).tree.iter().map(|tree| &*tree.body)));
        longest = longest.max(free.sizes(calls.function.closure_env()).longest);
    }
    let passed = r::dots(calls.frame).filter_map(|(_, binding)| super::questions::peek_binding(binding));
    let seconds = estimate(passed.map(cost::longest_vector).fold(longest, usize::max));
    unit.seconds_in_r.set(unit.seconds_in_r.get() + seconds);
    seconds > 2.0 * cost::ENTRY && unit.seconds_in_r.get() > cost::COMPILATION
}
