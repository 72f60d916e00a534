//! What is remembered about each site: its tree, its compiled units, and how it has fared.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::iter::successors;
use std::rc::Rc;
use std::time::{Duration, Instant};

use alchemy_air::program::{Guess, Task};
use alchemy_air::tree::{Name, Node, Statements};
use alchemy_air::typed::Skeleton;
use alchemy_transmute::{Survey, survey, with_field_variables};
use rustc_hash::FxHashMap;

use super::Offer;
use super::cost;
use super::guards::Recorder;
use super::questions::{Setting, peek_value};
use super::settings::{self, DECISIONS};
use super::unit::Unit;
use crate::r::{Kind, Protected, Sexp, Unwind};
use crate::{code, hook};

/// When there are more, the half that has taken the least time is forgotten.
const MOST_SITES: usize = 2000;
/// A site that was declined for a reason that may pass is looked at again after this long.
const PATIENCE: Duration = Duration::from_secs(1);

/// A statement that R has run this often is compiled to bytecode.
const RUNS_WHEN_HOT: u32 = 20_000;
const SHORT_RUNS_BEFORE_REST: u32 = 4;
const SHORT_REST: Duration = Duration::from_millis(5);

/// A unit's first statement, how many statements it has, and what is done with them.
type UnitKey = (*const Node, usize, Task);

pub struct Site {
    /// What the site is known by: its code, or the body of its mapped function.
    pub code: Protected,
    pub form: &'static str,
    /// The call that the report shows for a map.
    pub call: OnceCell<Protected>,
    tree: OnceCell<Option<Rc<Node>>>,
    units: RefCell<FxHashMap<UnitKey, Rc<Unit>>>,
    /// The code that R evaluates for a node, and how often it has.
    prepared: RefCell<FxHashMap<*const Node, (Protected, u32)>>,
    pub distrusted: RefCell<BTreeSet<Guess>>,
    /// Offers are declined without a look until then.
    rests_until: Cell<Option<Instant>>,
    /// How many runs in a row were too short to gain anything.
    short_runs: Cell<u32>,
    pub record: RefCell<Record>,
}

#[derive(Default)]
pub struct Record {
    pub native: Tally,
    pub in_r: Tally,
    /// Whether the site is no vector expression but a call of a function that calls itself.
    pub is_call: bool,
    pub workers: usize,
    pub skeletons: BTreeSet<Skeleton>,
}

#[derive(Default)]
pub struct Tally {
    pub runs: u64,
    pub seconds: f64,
    pub reason: Option<Rc<str>>,
}

thread_local! {
    static SITES: RefCell<FxHashMap<(Sexp, &'static str), Rc<Site>>> = RefCell::default();
}

pub fn all() -> Vec<Rc<Site>> {
    SITES.with_borrow(|sites| sites.values().cloned().collect())
}

impl Site {
    pub fn find(code: Sexp, form: &'static str) -> Rc<Site> {
        if let Some(site) = SITES.with_borrow(|sites| sites.get(&(code, form)).cloned()) {
            return site;
        }
        let site = Rc::new(Site {
            code: Protected::new(code),
            form,
            call: OnceCell::new(),
            tree: OnceCell::new(),
            units: RefCell::default(),
            prepared: RefCell::default(),
            distrusted: RefCell::default(),
            rests_until: Cell::new(None),
            short_runs: Cell::new(0),
            record: RefCell::default(),
        });
        SITES.with_borrow_mut(|sites| {
            if sites.len() >= MOST_SITES {
                let mut by_time: Vec<_> = sites.drain().collect();
                by_time
                    .sort_by(|a, b| b.1.record.borrow().native.seconds.total_cmp(&a.1.record.borrow().native.seconds));
                sites.extend(by_time.into_iter().take(MOST_SITES / 2));
            }
            sites.insert((code, form), site.clone());
        });
        site
    }

    /// Keeps the first call of a map, without the data and functions that `do.call` puts into a call.
    pub fn note_call(&self, call: impl FnOnce() -> Sexp) {
        self.call.get_or_init(|| {
            let copy = Protected::new(call().shallow_copy());
            for cell in successors(Some(*copy), |cell| Some(cell.cdr())).take_while(|cell| !cell.is_null()) {
                let is_code = match cell.car().kind() {
                    Kind::Symbol | Kind::Call | Kind::Null => true,
                    Kind::Logical | Kind::Integer | Kind::Double | Kind::String => {
                        cell.car().len() == 1 && !cell.car().has_attributes()
                    }
                    _ => false,
                };
                if !is_code {
                    cell.set_car(Sexp::symbol(if cell == *copy { self.form } else { "<value>" }));
                }
            }
            copy
        });
    }

    /// `env` is where the code is about to run.
    pub fn tree(&self, env: Sexp) -> Option<&Rc<Node>> {
        let holds_environment =
            |name: &Name| peek_value(env, Sexp::symbol(name)).is_ok_and(|value| value.kind() == Kind::Environment);
        self.tree.get_or_init(|| Some(with_field_variables(&code::read(*self.code).ok()?, holds_environment))).as_ref()
    }

    /// The unit for a task on some of the site's statements.
    pub fn unit(&self, code: &[Rc<Node>], task: &Task) -> Rc<Unit> {
        let key = (code.first().map_or(std::ptr::null(), Rc::as_ptr), code.len(), task.clone());
        self.units
            .borrow_mut()
            .entry(key)
            .or_insert_with(|| Rc::new(Unit::new(Statements::from(code), task.clone())))
            .clone()
    }

    /// What R should evaluate for a part of the site, so that the sites inside that part are found.
    pub fn code_for_r(&self, node: &Rc<Node>, env: Sexp) -> Result<Sexp, Unwind> {
        let known = self.prepared.borrow_mut().get_mut(&Rc::as_ptr(node)).map(|(code, runs)| {
            *runs = runs.saturating_add(1);
            (code.get(), *runs)
        });
        if let Some((code, _)) = known.filter(|&(_, runs)| runs != RUNS_WHEN_HOT) {
            return Ok(code);
        }
        let code = hook::instrument(code::source(node), *self.code, env, known.is_some())?;
        let runs = known.map_or(0, |(_, runs)| runs);
        Ok(self.prepared.borrow_mut().entry(Rc::as_ptr(node)).insert_entry((code, runs)).get().0.get())
    }

    pub fn is_resting(&self) -> bool {
        self.rests_until.get().is_some_and(|until| Instant::now() < until)
    }

    pub fn rest(&self, how_long: Duration) {
        self.rests_until.set(Some(Instant::now() + how_long).filter(|_| !settings::is_eager()));
    }

    /// Lets a site rest once several runs in a row have saved less than they cost, for long enough that trying again
    /// is a small part of the time.
    pub fn note_balance(&self, saved: f64, spent: f64) {
        self.short_runs.set(if saved < spent { self.short_runs.get() + 1 } else { 0 });
        if self.short_runs.get() >= SHORT_RUNS_BEFORE_REST {
            self.explain(cost::TOO_SMALL);
            self.rest(SHORT_REST.max(Duration::from_secs_f64(50.0 * (spent - saved))));
        }
    }

    /// Notes why R does the work, or part of it.
    pub fn explain(&self, reason: &str) {
        let known = &mut self.record.borrow_mut().in_r.reason;
        if known.as_deref() != Some(reason) {
            settings::log(DECISIONS, || format!("R runs the {} site: {reason}", self.form));
            *known = Some(reason.into());
        }
    }

    pub fn decline(&self, reason: &str) -> Offer {
        self.explain(reason);
        self.pass()
    }

    /// Declines for a reason that is unlikely to pass soon.
    pub fn refuse(&self, reason: &str) -> Offer {
        self.rest(PATIENCE);
        self.decline(reason)
    }

    /// Declines for the reason that was given last.
    pub fn pass(&self) -> Offer {
        self.record.borrow_mut().in_r.runs += 1;
        Offer::Declined
    }
}

pub fn look_over(code: &[Rc<Node>], setting: Setting) -> Survey {
    survey(code, &mut Recorder::for_survey(setting))
}
