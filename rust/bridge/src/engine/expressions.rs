//! Sites that are vector expressions, alone or in a run of statements. Each stretch that can be native is one pass.

use std::rc::Rc;
use std::time::Instant;

use alchemy_air::program::{Cause, Task};
use alchemy_air::tree::Node;

use super::Offer;
use super::cost::{self, Operands};
use super::entry::force;
use super::questions::Setting;
use super::settings::is_eager;
use super::site::Site;
use super::unit::{Attempt, Effort};
use crate::code;
use crate::r::{self, Protected, Sexp, Unwind};

/// A site that is offered this often is in hot code, since the hook lets a declined one sleep between offers.
const OFFERS_WHEN_HOT: u64 = 8;
const MOST_TRIES: usize = 64;

enum Outcome {
    Ran(Offer),
    TooShort,
    Unsupported,
}

pub fn offer(code: Sexp, env: Sexp, is_body: bool) -> Result<Offer, Unwind> {
    let site = Site::find(code, "vector");
    let Some(tree) = site.tree(env).filter(|_| !site.is_resting()) else { return Ok(site.pass()) };
    let statements = tree.statements();
    match attempt(&site, &statements, env, is_body)? {
        Outcome::Ran(offer) => Ok(offer),
        Outcome::Unsupported if statements.len() > 1 => piecewise(&site, &statements, env),
        Outcome::Unsupported | Outcome::TooShort => Ok(site.pass()),
    }
}

/// Runs the longest stretches that can be native, and lets R run the statements between them.
fn piecewise(site: &Site, statements: &[Rc<Node>], env: Sexp) -> Result<Offer, Unwind> {
    let setting = Setting { env, arguments: &[], assigns: true };
    let is_clear = |statement: &Rc<Node>| {
        site.unit(std::slice::from_ref(statement), &Task::Expression { assigns: true })
            .survey(setting)
            .obstacle
            .is_none()
    };
    if !statements.iter().any(is_clear) {
        return Ok(site.pass());
    }
    let (mut rest, mut last) = (statements, Offer::Declined);
    while let [first, ..] = rest {
        let clear = rest.iter().take_while(|statement| is_clear(statement)).count();
        let mut ran = None;
        for count in [clear, 1].into_iter().take(clear).filter(|&count| count < statements.len()) {
            if let Outcome::Ran(offer) = attempt(site, &rest[..count], env, false)? {
                ran = Some((offer, count));
                break;
            }
        }
        let (offer, count) = ran.map_or_else(|| evaluate(site, first, env).map(|offer| (offer, 1)), Ok)?;
        (last, rest) = (offer, &rest[count..]);
    }
    Ok(last)
}

fn evaluate(site: &Site, statement: &Rc<Node>, env: Sexp) -> Result<Offer, Unwind> {
    r::eval_visibly(site.code_for_r(statement, env)?, env)
        .map(|(value, visible)| Offer::Ran { value: Protected::new(value), visible })
}

/// Whether the function that is running in `env` ends with this statement, and nothing can look at its variables then.
fn is_last_look(last: &Node, env: Sexp) -> bool {
    let function = r::running_function(env);
    if function.is_null() || env.references() > 0 || r::has_exit_code(env) {
        return false;
    }
    let body = function.body();
    body.callee_name() == Some("{") && body.items().last().map(|item| item.value) == Some(code::source(last))
}

fn attempt(site: &Site, statements: &[Rc<Node>], env: Sexp, is_body: bool) -> Result<Outcome, Unwind> {
    let started = Instant::now();
    let setting = Setting { env, arguments: &[], assigns: true };
    let mut unit = site.unit(statements, &Task::Expression { assigns: !is_body });
    let (survey, seconds_compiling) = (unit.survey(setting).clone(), unit.seconds_compiling());
    let sizes = |unit: &super::unit::Unit| {
        unit.operands(|| Operands::of(statements.iter().map(|statement| &**statement))).sizes(env)
    };
    let is_long = |longest: usize| is_eager() || cost::in_r(survey.weight, longest) > cost::COMPILATION;
    if let Some(obstacle) = &survey.obstacle {
        let is_long = is_long(sizes(&unit).longest);
        is_long.then(|| site.explain(obstacle));
        return Ok(if is_long { Outcome::Unsupported } else { Outcome::TooShort });
    }
    // The loops and maps of a function that is called here are sites themselves, and keep their work if R must step in.
    if survey.repeats && !survey.recurses {
        return Ok(Outcome::TooShort);
    }
    site.record.borrow_mut().is_call |= survey.recurses;
    let mut may_drop_variables = !is_body && statements.len() > 1;
    for _ in 0..MOST_TRIES {
        let sizes = sizes(&unit);
        let is_hot = unit.has_been_tried() || site.record.borrow().in_r.runs >= OFFERS_WHEN_HOT;
        let pays_for_entry = cost::in_r(survey.weight, sizes.longest) > 2.0 * cost::ENTRY && sizes.longest > 1;
        let effort = match () {
            () if is_long(sizes.longest) || survey.recurses || (is_hot && pays_for_entry) => Effort::Compile,
            () if sizes.has_promise
                && site.record.borrow().in_r.runs.checked_add(1).is_some_and(u64::is_power_of_two) =>
            {
                Effort::Analyse
            }
            () if sizes.has_promise => Effort::Reuse,
            () => return Ok(Outcome::TooShort),
        };
        if effort == Effort::Compile
            && std::mem::take(&mut may_drop_variables)
            && is_last_look(&statements[statements.len() - 1], env)
        {
            unit = site.unit(statements, &Task::Expression { assigns: false });
        }
        let mut entry = match unit.enter(site, setting, effort)? {
            Attempt::Force(forcing) => {
                force(forcing)?;
                if (forcing.is_default && env.references() > 0) || r::has_exit_code(env) {
                    unit = site.unit(statements, &Task::Expression { assigns: true });
                }
                continue;
            }
            _ if effort != Effort::Compile => return Ok(Outcome::TooShort),
            Attempt::NotCompiled => return Ok(Outcome::TooShort),
            Attempt::Declined { reason, .. } => {
                site.explain(&reason);
                return Ok(Outcome::Unsupported);
            }
            Attempt::Entered(entry) => entry,
        };
        let exit = entry.run(site, 0, env)?;
        match (exit.cause, exit.value) {
            (cause, Some((shape, visible))) => {
                let value = entry.value(&shape)?;
                let speed_up = if survey.recurses { cost::SPEED_UP } else { cost::VECTOR_SPEED_UP };
                let seconds = started.elapsed().as_secs_f64();
                let spent = seconds - entry.seconds - (unit.seconds_compiling() - seconds_compiling);
                site.note_balance(
                    (entry.seconds - cost::EMPTY_RUN) * speed_up + cost::in_r(2.0 * survey.weight, 0),
                    spent,
                );
                let tally = &mut site.record.borrow_mut().native;
                (tally.runs, tally.seconds) = (tally.runs + 1, tally.seconds + seconds);
                let returns = cause == Cause::Return;
                return Ok(Outcome::Ran(if returns {
                    Offer::Return { value, visible, from: env }
                } else {
                    Offer::Ran { value, visible }
                }));
            }
            (Cause::WrongGuess(guess), _) => unit.distrust(site, &entry, guess),
            (Cause::NeedsR(reason), _) => {
                site.explain(&reason);
                // Work that is thrown away again and again must stay a small part of the time.
                site.rest(std::time::Duration::from_secs_f64(entry.seconds * 30.0));
                return Ok(Outcome::Unsupported);
            }
            (cause, _) => entry.clear_the_way(&cause)?,
        }
    }
    Ok(Outcome::Unsupported)
}
