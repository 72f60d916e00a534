//! The maps of purrr and foreach. `R/map-packages.R` holds the parts that are easier said in R.

use std::cell::RefCell;
use std::iter::successors;

use alchemy_air::program::Over;

use super::forms::{Form, flag, is_collection, tags, widens};
use super::results::Results;
use super::simplify::flat;
use super::{Calls, wants_map};
use crate::engine::Offer;
use crate::engine::guards::builtin_of;
use crate::engine::settings::is_eager;
use crate::hook::call_package;
use crate::r::{self, Binding, Kind, Protected, Sexp, Unwind, symbol};

/// What foreach's own work takes in each iteration, in seconds.
const FOREACH_OVERHEAD: f64 = 100e-6;
/// Looking at a loop takes about as long as one of its iterations, and must cost little if the loop is declined.
const FEWEST_ITERATIONS: i32 = 40;

/// The first copy of some code that has been seen lately. R copies a formula each time that it evaluates one, while
/// compiled code knows a function by the addresses of its formals and body.
fn interned(code: Sexp) -> Protected {
    const MOST_KEPT: usize = 128;
    thread_local!(static KEPT: RefCell<Vec<Protected>> = const { RefCell::new(Vec::new()) });
    KEPT.with_borrow_mut(|kept| {
        let known = kept.iter().position(|known| is_same_code(**known, code)).map(|at| kept.remove(at));
        kept.truncate(MOST_KEPT - 1);
        kept.insert(0, known.unwrap_or_else(|| Protected::new(code)));
        kept[0].clone()
    })
}

/// Stricter than `identical`, which takes a negative zero for a zero.
fn is_same_code(a: Sexp, b: Sexp) -> bool {
    match a.kind() {
        _ if a == b => true,
        _ if a.kind() != b.kind() => false,
        Kind::Call | Kind::Pairlist => {
            a.items().count() == b.items().count()
                && a.items().zip(b.items()).all(|(a, b)| a.tag == b.tag && is_same_code(a.value, b.value))
        }
        Kind::Double => a.len() == 1 && a.is_identical(b) && a.double_at(0).to_bits() == b.double_at(0).to_bits(),
        Kind::Logical | Kind::Integer | Kind::String => a.is_identical(b),
        _ => false,
    }
}

fn closure(formals: Sexp, body: Sexp, env: Sexp) -> Result<Protected, Unwind> {
    let (formals, body) = (interned(formals), interned(body));
    r::eval(*Sexp::call(Sexp::base_function(symbol!("function")), &[*formals, *body]), env).map(Protected::new)
}

pub struct Purrr {
    calls: Calls,
    /// Keeps the function alive if it stands for a formula.
    _function: Protected,
    is_pmap: bool,
    /// What each result must be, unless the results stay in a list.
    kind: Option<Kind>,
    name: &'static str,
    outermost: Sexp,
    /// How many results are known to need no coercion.
    checked: usize,
}

impl Purrr {
    /// `entry` is the frame from which purrr is about to enter its loop in C.
    pub fn read(entry: Sexp) -> Result<Option<Purrr>, Unwind> {
        let Binding::Promise { code: routine, env: frame } = r::peek(entry, symbol!("ptr")) else { return Ok(None) };
        let value = |symbol: Sexp| if let Binding::Value(value) = r::peek(frame, symbol) { Some(value) } else { None };
        let unnamed = |symbols: &[Sexp]| symbols.iter().map(|&symbol| Some((None, value(symbol)?))).collect();
        let collections: Option<Vec<_>> = match routine.name() {
            Some("map_impl") => unnamed(&[symbol!(".x")]),
            Some("map2_impl") => unnamed(&[symbol!(".x"), symbol!(".y")]),
            Some("pmap_impl") => value(symbol!(".l"))
                .filter(|list| list.kind() == Kind::List)
                .and_then(|list| Some(tags(list)?.into_iter().zip(list.elements()).collect())),
            _ => None,
        };
        let (Some(collections), Some(function)) = (collections, value(symbol!(".f"))) else { return Ok(None) };
        let length = collections.first().filter(|(_, x)| is_collection(*x)).map_or(0, |(_, x)| x.len());
        if length == 0 || !collections.iter().all(|&(_, x)| is_collection(x) && x.len() == length) {
            return Ok(None);
        }
        let kind = match r::eval(symbol!(".type"), frame)?.element(0).bytes() {
            b"list" => None,
            b"logical" => Some(Kind::Logical),
            b"integer" => Some(Kind::Integer),
            b"double" => Some(Kind::Double),
            b"character" => Some(Kind::String),
            _ => return Ok(None),
        };
        let function = if function.kind() == Kind::Closure && function.inherits(c"rlang_lambda_function") {
            closure(function.formals(), function.body(), function.closure_env())?
        } else {
            Protected::new(function)
        };
        if flag(r::eval(symbol!(".progress"), frame)?) != Some(false) || !wants_map(*function, Sexp::null()) {
            return Ok(None);
        }
        let Some((name, outermost)) = called_map(frame) else { return Ok(None) };
        let arguments = collections.into_iter().map(|(name, x)| (name, Over::Elements, x)).collect();
        let calls = Calls { passes_dots: true, ..Calls::new(frame, *function, length, arguments) };
        let is_pmap = routine == symbol!("pmap_impl");
        Ok(Some(Purrr { calls, _function: function, is_pmap, kind, name, outermost, checked: 0 }))
    }

    fn is_plain(&self, result: Sexp) -> bool {
        self.kind.is_none_or(|kind| widens(result.kind(), kind) && result.len() == 1 && !result.is_object())
    }

    fn set_index(&self, position: usize) -> Result<(), Unwind> {
        r::assign(self.calls.frame, symbol!("i"), *Sexp::from_integers(&[position as i32]))
    }
}

/// The name and frame of the map that the user called. purrr builds some of its maps from others.
fn called_map(frame: Sexp) -> Option<(&'static str, Sexp)> {
    let map_in = |frame: Sexp| {
        let function = r::running_function(frame);
        let builtin = (!function.is_null()).then(|| builtin_of(function)).flatten();
        builtin.filter(|builtin| builtin.package == "purrr").map(|builtin| (builtin.name, frame))
    };
    successors(map_in(r::caller(frame)), |&(_, frame)| map_in(r::caller(frame))).take(2).last()
}

impl Form for Purrr {
    fn calls(&self) -> &Calls {
        &self.calls
    }

    fn name(&self) -> &'static str {
        self.name
    }

    fn outermost_frame(&self) -> Sexp {
        self.outermost
    }

    fn may_call_in_r(&mut self, index: usize, so_far: Option<Sexp>) -> bool {
        let mut unchecked = std::mem::replace(&mut self.checked, index)..index;
        so_far.is_none_or(|so_far| unchecked.all(|at| self.is_plain(so_far.element(at))))
    }

    fn joins_doubles(&self) -> bool {
        self.kind == Some(Kind::Double)
    }

    fn call_in_r(&mut self, index: usize, _: Option<Sexp>) -> Result<Sexp, Unwind> {
        let element = |collection: Sexp, index: Sexp| Sexp::call(symbol!("[["), &[collection, index]);
        let argument = |at: usize| match at {
            _ if self.is_pmap => element(*element(symbol!(".l"), *Sexp::from_integers(&[at as i32 + 1])), symbol!("i")),
            0 => element(symbol!(".x"), symbol!("i")),
            _ => element(symbol!(".y"), symbol!("i")),
        };
        let varying: Vec<_> = (0..self.calls.arguments.len()).map(argument).collect();
        let call =
            Sexp::call(symbol!(".f"), &varying.iter().map(Protected::get).chain([symbol!("...")]).collect::<Vec<_>>());
        self.calls.name_arguments(*call);
        self.set_index(index + 1)?;
        r::force_and_call(*call, varying.len(), self.calls.frame)
    }

    fn finish(&mut self, results: Results) -> Result<Offer, Unwind> {
        let (frame, length, count) = (self.calls.frame, self.calls.length, results.native + results.in_r);
        self.set_index(0)?;
        let single = self.kind.map(|_| flat(&results.held, length)).transpose()?.flatten();
        let fitting =
            single.filter(|flat| flat.width == 1 && self.kind.is_some_and(|kind| widens(flat.values.kind(), kind)));
        let values = match fitting {
            Some(flat) => flat.values,
            None => {
                let list = results.held.into_list(length)?;
                if count < length || !list.elements().all(|result| self.is_plain(result)) {
                    call_package(symbol!("replay_to_purrr"), &[frame, *list, *Sexp::from_integers(&[count as i32])])?;
                    return Ok(Offer::Declined);
                }
                list
            }
        };
        let in_base = |function: Sexp, arguments: &[Sexp]| r::eval(*Sexp::call(function, arguments), Sexp::base_env());
        let value = match self.kind {
            Some(kind) if values.kind() != kind => {
                let joined =
                    Protected::new(in_base(symbol!("unlist"), &[*values, Sexp::logical(false), Sexp::logical(false)])?);
                Protected::new(in_base(symbol!("as.vector"), &[*joined, r::eval(symbol!(".type"), frame)?])?)
            }
            _ => values,
        };
        value.set_attribute(symbol!("names"), r::eval(symbol!("names"), frame)?);
        Ok(Offer::Ran { value, visible: true })
    }
}

/// A `foreach` loop whose first iteration R has just run, which has forced the promises that its body reads.
pub struct Foreach {
    calls: Calls,
    /// The frame of foreach's sequential backend.
    backend: Sexp,
    /// What `plan_foreach` has found.
    plan: Protected,
    _function: Protected,
}

impl Foreach {
    /// `accumulator` is the frame of the function that is about to take a result.
    pub fn read(accumulator: Sexp) -> Result<Option<Foreach>, Unwind> {
        let backend = r::caller(accumulator);
        let is_first = |count: Sexp| count.kind() == Kind::Double && count.len() == 1 && count.double_at(0) == 1.0;
        if !matches!(r::peek(backend, symbol!("i")), Binding::Value(count) if is_first(count)) {
            return Ok(None);
        }
        let function = r::running_function(backend);
        let fewest = Sexp::from_integers(&[if is_eager() { 1 } else { FEWEST_ITERATIONS }]);
        let plan = call_package(symbol!("plan_foreach"), &[backend, function, *fewest])?;
        if plan.is_null() {
            return Ok(None);
        }
        let [envir, body, formals, collections, variables] = std::array::from_fn(|at| plan.element(at));
        let function = closure(formals, body, envir)?;
        let length = collections.element(0).len();
        if !collections.elements().all(is_collection) || !wants_map(*function, Sexp::null()) {
            return Ok(None);
        }
        let arguments = collections.elements().map(|x| (None, Over::Elements, x)).collect();
        let calls = Calls {
            changing: variables.elements().collect(),
            overhead: FOREACH_OVERHEAD,
            ..Calls::new(envir, *function, length, arguments)
        };
        Ok(Some(Foreach { calls, backend, plan, _function: function }))
    }
}

impl Form for Foreach {
    fn calls(&self) -> &Calls {
        &self.calls
    }

    fn name(&self) -> &'static str {
        "foreach"
    }

    fn outermost_frame(&self) -> Sexp {
        r::caller(self.backend)
    }

    fn may_call_in_r(&mut self, _: usize, _: Option<Sexp>) -> bool {
        false
    }

    fn call_in_r(&mut self, _: usize, _: Option<Sexp>) -> Result<Sexp, Unwind> {
        unreachable!("foreach makes its own calls")
    }

    fn finish(&mut self, results: Results) -> Result<Offer, Unwind> {
        let is_complete = results.native == self.calls.length;
        let list = results.held.into_list(self.calls.length)?;
        // foreach takes a result with the class of an error for a failure.
        if !is_complete || list.elements().any(|result| result.inherits(c"error")) {
            return Ok(Offer::Declined);
        }
        let outcome = call_package(symbol!("finish_foreach"), &[self.backend, *self.plan, *list])?;
        Ok(match outcome.elements().next() {
            Some(value) => Offer::Return { value: Protected::new(value), visible: true, from: self.backend },
            None => Offer::Declined,
        })
    }

    fn keeps_partial_work(&self) -> bool {
        false
    }
}
