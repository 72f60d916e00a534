//! A task on some of a site's code, and the variants that have been compiled for it.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::time::Instant;

use alchemy_air::program::{Guess, Program, Task};
use alchemy_air::services::{Probe, Question};
use alchemy_air::shape::Shape;
use alchemy_air::tree::Statements;
use alchemy_transmute::{Controller, Declined, Survey};
use rustc_hash::FxHashMap;

use super::cost::{self, Operands};
use super::entry::{Compiled, Entry};
use super::fields;
use super::guards::{Guard, Recorder};
use super::questions::{Forcing, Found, Setting};
use super::settings::{self, DECISIONS, KERNELS, TRANSMUTATIONS};
use super::site::{self, Site};
use crate::r::{self, Protected, Sexp, Unwind};
use crate::values;

/// The bytes of R's C stack that compiling the deepest code, or running the deepest recursion, may take.
const STACK_NEEDED: usize = 3 << 20;
const MOST_VARIANTS: usize = 8;
/// Past this many, compiling may take only a twentieth of the time since the unit was first seen.
const FREE_COMPILATIONS: u32 = 16;

pub struct Unit {
    code: Statements,
    task: Task,
    /// The one used last comes first.
    variants: RefCell<Vec<Rc<Variant>>>,
    shapes: RefCell<FxHashMap<Question, Rc<Shape>>>,
    survey: OnceCell<Survey>,
    operands: OnceCell<Operands>,
    compilations: Cell<u32>,
    seconds_compiling: Cell<f64>,
    first_seen: Instant,
    /// What R has spent on it, or is thought to have, while it was not worth compiling.
    pub seconds_in_r: Cell<f64>,
}

pub struct Variant {
    guards: Vec<Guard>,
    /// Keeps alive the strings whose addresses are in the code.
    _strings: Vec<Protected>,
    pub compiled: Result<Compiled, Declined>,
    /// Whether it has left a change of type to R before.
    pub has_changed_type: Cell<bool>,
}

#[expect(clippy::large_enum_variant, reason = "a box would cost an allocation at every entry")]
pub enum Attempt {
    Entered(Entry),
    /// The unit must wait for this promise, which R would force first.
    Force(Forcing),
    /// `may_pass` says that the reason may go away once R has forced some promises.
    Declined {
        reason: Rc<str>,
        may_pass: bool,
    },
    /// No variant fits, and none was to be made.
    NotCompiled,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// Use what has been compiled.
    Reuse,
    /// Also find out whether it would be declined.
    Analyse,
    Compile,
}

impl Unit {
    pub fn new(code: Statements, task: Task) -> Unit {
        Unit {
            code,
            task,
            variants: RefCell::default(),
            shapes: RefCell::default(),
            survey: OnceCell::new(),
            operands: OnceCell::new(),
            compilations: Cell::new(0),
            seconds_compiling: Cell::new(0.0),
            first_seen: Instant::now(),
            seconds_in_r: Cell::new(0.0),
        }
    }

    /// For a loop, this is about one round of it.
    pub fn survey(&self, setting: Setting) -> &Survey {
        self.survey.get_or_init(|| match &self.code[..] {
            [only] if only.is_loop() => {
                let body = only.children().last().map(|&body| body.clone());
                site::look_over(body.as_slice(), setting)
            }
            code => site::look_over(code, setting),
        })
    }

    pub fn operands(&self, make: impl FnOnce() -> Operands) -> &Operands {
        self.operands.get_or_init(make)
    }

    pub fn seconds_compiling(&self) -> f64 {
        self.seconds_compiling.get()
    }

    pub fn has_been_tried(&self) -> bool {
        self.compilations.get() > 0
    }

    pub fn enter(&self, site: &Site, setting: Setting, effort: Effort) -> Result<Attempt, Unwind> {
        if r::stack_left() < STACK_NEEDED {
            return Ok(Attempt::Declined { reason: "calls are nested too deeply".into(), may_pass: false });
        }
        let variant_at = |at: usize| self.variants.borrow().get(at).cloned();
        for (at, variant) in (0..).map_while(variant_at).enumerate() {
            if let Some(attempt) = Variant::enter(&variant, setting)? {
                at.checked_sub(1).into_iter().for_each(|before| self.variants.borrow_mut().swap(before, at));
                return Ok(attempt);
            }
        }
        let is_spent = self.compilations.get() >= FREE_COMPILATIONS
            && self.seconds_compiling.get() * 20.0 > self.first_seen.elapsed().as_secs_f64()
            && !settings::is_eager();
        if is_spent {
            return Ok(Attempt::Declined { reason: "its types or functions keep changing".into(), may_pass: false });
        }
        let started = Instant::now();
        let Some(variant) = (effort != Effort::Reuse).then(|| self.make_variant(site, setting, effort)).flatten()
        else {
            return Ok(Attempt::NotCompiled);
        };
        self.compilations.set(self.compilations.get() + u32::from(effort == Effort::Compile));
        self.seconds_compiling.set(self.seconds_compiling.get() + started.elapsed().as_secs_f64());
        if variant.compiled.is_ok() {
            settings::log(DECISIONS, || {
                format!("compiled a part of the {} site in {:.2?}", site.form, started.elapsed())
            });
        }
        let attempt = Variant::enter(&variant, setting)?;
        assert!(attempt.is_some() || !settings::is_eager(), "a new variant does not pass its own guards");
        let mut variants = self.variants.borrow_mut();
        variants.truncate(MOST_VARIANTS - 1);
        variants.insert(0, variant);
        Ok(attempt.unwrap_or(Attempt::Declined { reason: "its variables cannot be read".into(), may_pass: false }))
    }

    /// Drops a variant whose guess has failed.
    pub fn distrust(&self, site: &Site, entry: &Entry, guess: Guess) {
        site.distrusted.borrow_mut().insert(guess);
        self.variants.borrow_mut().retain(|variant| !Rc::ptr_eq(variant, &entry.variant));
    }

    fn make_variant(&self, site: &Site, setting: Setting, effort: Effort) -> Option<Rc<Variant>> {
        let mut shapes = self.shapes.borrow_mut();
        let mut recorder = Recorder::new(setting, &mut shapes);
        let distrusted: BTreeSet<Guess> = site.distrusted.borrow().clone();
        let mut program =
            Program { distrusted, eager: settings::is_eager(), ..Program::new(self.code.clone(), self.task.clone()) };
        let outcome = without_panics(|| {
            let controller = Controller { verifies: settings::is_eager(), ..Controller::default() };
            controller.run(&mut program, &mut recorder, |name, program| {
                settings::log(TRANSMUTATIONS, || format!("after {name}:\n{program}"));
            })?;
            let is_expression = matches!(self.task, Task::Expression { .. });
            if is_expression && !settings::is_eager() && program.specialised.as_ref().is_some_and(cost::is_always_brief)
            {
                return Err(Declined::Because(cost::TOO_SMALL.into()));
            }
            let specialised = program.specialised.take().filter(|_| effort == Effort::Compile);
            specialised
                .inspect(|specialised| settings::log(KERNELS, || specialised.kernel.to_string()))
                .map(Compiled::new)
                .transpose()
        });
        if let Err(Declined::Bug(fault)) = &outcome {
            assert!(!settings::is_eager(), "{fault}");
        }
        let compiled = outcome.transpose()?;
        Some(Rc::new(Variant {
            guards: recorder.guards,
            _strings: recorder.strings.into_values().collect(),
            compiled,
            has_changed_type: Cell::new(false),
        }))
    }
}

/// Our own bug must not be the user's, so a panic only sends the site back to R, and prints nothing.
fn without_panics<T>(work: impl FnOnce() -> Result<T, Declined>) -> Result<T, Declined> {
    thread_local!(static LAST_PANIC: Cell<String> = const { Cell::new(String::new()) });
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|panic| LAST_PANIC.set(panic.to_string())));
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    panic::set_hook(hook);
    outcome.unwrap_or_else(|_| Err(Declined::Bug(LAST_PANIC.take())))
}

impl Variant {
    /// The name of the first of these variables that the code reads from R.
    pub fn first_looked_up(&self, symbols: &[Sexp]) -> Option<&'static str> {
        let found = symbols.iter().find(|&&symbol| self.guards.iter().any(|guard| guard.symbol() == Some(symbol)));
        found.map(|symbol| symbol.name().unwrap_or_default())
    }

    /// `None` if the variant is not for what is there now.
    fn enter(variant: &Rc<Variant>, setting: Setting) -> Result<Option<Attempt>, Unwind> {
        let mut found = Vec::with_capacity(variant.guards.len());
        for guard in &variant.guards {
            let Some(now) = guard.check(setting, &found) else { return Ok(None) };
            found.push(now);
        }
        if fields::are_aliased(&found) {
            return Ok(Some(Attempt::Declined {
                reason: "a field that is assigned is also reached another way".into(),
                may_pass: false,
            }));
        }
        let Err(declined) = &variant.compiled else { return Entry::attempt(variant.clone(), found) };
        let fits = |(guard, found): (&Guard, &Found)| match (guard.shape(), found) {
            (Some(shape), Found::Object { value, .. }) => values::conforms(*value, shape),
            _ => true,
        };
        Ok(variant.guards.iter().zip(&found).all(fits).then(|| match declined {
            Declined::UntilForced(Probe(at)) if let Found::Promise(forcing) = found[*at] => Attempt::Force(forcing),
            Declined::UntilForced(_) => unreachable!("the guard expects a promise"),
            Declined::Because(reason) => {
                Attempt::Declined { reason: reason.clone(), may_pass: variant.guards.iter().any(Guard::awaits_promise) }
            }
            Declined::Bug(fault) => {
                Attempt::Declined { reason: format!("a bug in alchemy: {fault}").into(), may_pass: false }
            }
        }))
    }
}
