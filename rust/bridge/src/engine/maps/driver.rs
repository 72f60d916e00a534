//! Makes a map's calls: natively where it can, and through R, in their turn, where it must.

use alchemy_air::program::Cause;
use alchemy_air::shape::Slot;
use alchemy_air::value::{List, Value};

use super::super::entry::Entry;
use super::super::questions::Setting;
use super::super::site::Site;
use super::super::unit::{Attempt, Effort, Unit};
use super::forms::Form;
use super::results::{Held, Results};
use crate::engine::settings::is_eager;
use crate::r::{Protected, Sexp, Unwind};

/// R may make this many calls in the hope that they force the promises that keep the function from being compiled.
const CALLS_TO_FORCE_PROMISES: usize = 3;
/// Once R has made this many calls, and more than native code has, it makes the rest.
const CALLS_BEFORE_GIVING_UP: usize = 50;
/// After R has stepped in, native code takes at least this many calls at a time. Taking all would allocate room for
/// all each time.
const SHORTEST_STRETCH: usize = 2048;

fn columns(entry: &Entry) -> Option<List<Slot>> {
    entry.contract().exits.iter().find_map(|exit| match &exit.value {
        Some((Value::List(list), _)) => Some(list.clone()),
        _ => None,
    })
}

/// `None` if no call can be native. Then none has been made. The results end early if the form takes over.
pub fn run(site: &Site, unit: &Unit, map: &mut dyn Form) -> Result<Option<Results>, Unwind> {
    let (length, frame) = (map.calls().length, map.calls().frame);
    let mut arguments = vec![map.calls().function, Sexp::null()];
    arguments.extend(map.calls().arguments.iter().map(|argument| argument.2));
    let (mut native, mut in_r, mut stretch, mut has_given_up) = (0, 0, length, false);
    let mut held = None;
    while native + in_r < length {
        let done = native + in_r;
        let count = stretch.min(length - done);
        let count_in_r = Protected::new(Sexp::integer(count as i32));
        arguments[1] = *count_in_r;
        let setting = Setting { env: frame, arguments: &arguments, assigns: !map.calls().changing.is_empty() };
        match if has_given_up { Attempt::NotCompiled } else { unit.enter(site, setting, Effort::Compile)? } {
            Attempt::Entered(entry) if let Some(name) = entry.variant.first_looked_up(&map.calls().changing) => {
                site.explain(&format!("`{name}` may be read in one iteration and written in another"));
                return Ok(None);
            }
            Attempt::Entered(mut entry) => {
                let cause = entry.run(site, done, frame)?.cause;
                let columns = columns(&entry).expect("a map's kernel gives a list");
                if cause == Cause::Finished && count == length {
                    return Ok(Some(Results { held: Held::Columns(entry, columns), native: length, in_r: 0 }));
                }
                let progress = entry.contract().progress.map_or(0, |progress| entry.index(progress));
                let finished = if cause == Cause::Finished { count } else { progress };
                // Starting again costs less than losing the quick way to the result.
                let starts_again = done == 0 && matches!(cause, Cause::WrongGuess(_) | Cause::Force(_));
                if finished > 0 && !starts_again {
                    room(&mut held, map)?.add_native(done, &entry, &columns, finished, length)?;
                    native += finished;
                }
                if !starts_again {
                    stretch = SHORTEST_STRETCH.max(4 * finished);
                }
                match cause {
                    Cause::NeedsR(reason) => site.explain(&reason),
                    Cause::WrongGuess(guess) => {
                        unit.distrust(site, &entry, guess);
                        continue;
                    }
                    cause => {
                        entry.clear_the_way(&cause)?;
                        continue;
                    }
                }
            }
            Attempt::Declined { reason, may_pass } => {
                site.explain(&reason);
                has_given_up = !may_pass || in_r >= CALLS_TO_FORCE_PROMISES;
                if has_given_up {
                    site.rest(std::time::Duration::from_millis(100));
                }
                if has_given_up && done == 0 {
                    return Ok(None);
                }
            }
            Attempt::NotCompiled | Attempt::Force(_) => {}
        }
        let (index, held) = (native + in_r, room(&mut held, map)?);
        if !map.may_call_in_r(index, held.boxed()) {
            break;
        }
        held.add(index, Protected::new(map.call_in_r(index, held.boxed())?), length)?;
        in_r += 1;
        if !has_given_up && in_r >= CALLS_BEFORE_GIVING_UP && in_r > native && !is_eager() {
            has_given_up = true;
            site.rest(std::time::Duration::from_secs(1));
        }
    }
    Ok(held.map(|held| Results { held, native, in_r }))
}

fn room<'h>(held: &'h mut Option<Held>, map: &dyn Form) -> Result<&'h mut Held, Unwind> {
    match held {
        Some(held) => Ok(held),
        None => Ok(held.insert(Held::empty(map.calls().length, map.joins_doubles())?)),
    }
}
