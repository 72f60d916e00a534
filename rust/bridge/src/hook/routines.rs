//! The hook's routines: those that bytecode calls, and those that `R/hook-*.R` calls.

use super::quick::{self, Place};
use super::session::{self, Abilities};
use super::syntax::Reach;
use super::{console, evals, full, functions, guard, offers, sleep};
use crate::engine::{MapKind, SiteKind};
use crate::r::{self, Binding, Exit, Protected, Sexp, entry, entry_then, symbol};
use crate::routines::{Routine, routine};

pub fn for_call() -> Vec<Routine> {
    vec![
        routine!(wants_map(_, _)),
        routine!(prepare_eval(_, _, _)),
        routine!(jit_function(_)),
        routine!(jit_loop(_, _, _)),
        routine!(planned_for(_, _)),
        routine!(parse_text(_, _, _)),
        routine!(set_namespace(_)),
        routine!(set_abilities(_, _, _)),
        routine!(opt_in(_)),
        routine!(watch_bindings(_, _)),
        routine!(body_code(_)),
        routine!(set_body_code(_, _)),
        routine!(hook_console(_)),
        routine!(restore_functions()),
        routine!(is_offering()),
        routine!(probe(_)),
    ]
}

pub fn for_external() -> Vec<Routine> {
    vec![
        routine!(step(_, _, _, _)),
        routine!(fill(_, _, _, _)),
        routine!(run(_, _, _, _)),
        routine!(enter(_, _, _, _)),
        routine!(offer(_, _, _, _)),
        routine!(offer_map(_, _, _, _)),
        routine!(take(_, _, _, _)),
        routine!(next_statement(_, _, _, _)),
        routine!(force_instrumented(_, _, _, _)),
    ]
}

/// The arguments that `.External2` passes after the routine itself.
fn unpack<const COUNT: usize>(arguments: Sexp) -> [Sexp; COUNT] {
    let mut values = arguments.arguments().map(|item| item.value);
    std::array::from_fn(|_| values.next().expect("the caller passes every argument"))
}

fn or_null(value: Option<Protected>) -> Sexp {
    value.map_or(Sexp::null(), |value| value.get())
}

extern "C" fn step(_: Sexp, _: Sexp, arguments: Sexp, env: Sexp) -> Sexp {
    entry_then(|| {
        let [expr, srcref, reach] = unpack(arguments);
        Place { env, srcref, reach: quick::decode_reach(reach) }.step(expr)
    })
}

extern "C" fn fill(_: Sexp, _: Sexp, arguments: Sexp, env: Sexp) -> Sexp {
    let [cell, branch, srcref, reach] = unpack(arguments);
    // The cell is all that refers to the bytecode that is calling us.
    Sexp::keeping(&[cell.car()], || {
        entry_then(|| Place { env, srcref, reach: quick::decode_reach(reach) }.fill(cell, branch))
    })
}

extern "C" fn run(_: Sexp, _: Sexp, arguments: Sexp, env: Sexp) -> Sexp {
    entry_then(|| {
        let [statements] = unpack(arguments);
        Place { env, srcref: Sexp::null(), reach: Reach::Open }.offer(SiteKind::Statements, statements)
    })
}

extern "C" fn enter(_: Sexp, _: Sexp, arguments: Sexp, frame: Sexp) -> Sexp {
    let [body] = unpack(arguments);
    // A function that has been saved and read back holds two copies of its body.
    match functions::running(frame).filter(|closure| closure.body() == body || closure.body().is_identical(body)) {
        // The closure may be all that refers to the bytecode that is calling us.
        Some(closure) => Sexp::keeping(&[closure.body_code()], || entry_then(|| functions::enter(closure, frame))),
        None => entry_then(|| Ok(Exit::Eval { code: Protected::new(body), env: frame })),
    }
}

extern "C" fn offer(_: Sexp, _: Sexp, arguments: Sexp, env: Sexp) -> Sexp {
    entry(|| {
        let [kind, code, flag] = unpack(arguments);
        let kinds = [SiteKind::Loop, SiteKind::Statements, SiteKind::Body];
        let kind = kinds.into_iter().find(|&each| each as i32 == kind.integer_at(0)).expect("a kind of site");
        guard::offer(kind, code, flag, env).map(Sexp::logical)
    })
}

extern "C" fn wants_map(function: Sexp, over: Sexp) -> Sexp {
    entry(|| {
        let is_wanted = offers::wants_map(function, over);
        if !is_wanted && functions::is_marked(function) {
            functions::intercept(function)?;
        }
        Ok(Sexp::logical(is_wanted))
    })
}

extern "C" fn offer_map(_: Sexp, _: Sexp, arguments: Sexp, frame: Sexp) -> Sexp {
    entry(|| {
        let [kind] = unpack(arguments);
        let kind = match kind.name() {
            Some("lapply") => MapKind::Lapply,
            Some("vapply") => MapKind::Vapply,
            Some("mapply") => MapKind::Mapply,
            Some("apply") => MapKind::Apply,
            Some("Reduce") => MapKind::Reduce,
            Some("outer") => MapKind::Outer,
            Some("sweep") => MapKind::Sweep,
            Some("purrr") => MapKind::Purrr,
            Some("foreach") => MapKind::Foreach,
            other => panic!("{other:?} is not a kind of map"),
        };
        Ok(Sexp::logical(guard::hold(offers::map(kind, frame)?)))
    })
}

extern "C" fn take(_: Sexp, _: Sexp, _: Sexp, _: Sexp) -> Sexp {
    entry_then(|| Ok(guard::take()))
}

extern "C" fn next_statement(_: Sexp, _: Sexp, _: Sexp, _: Sexp) -> Sexp {
    entry_then(console::next_statement)
}

/// Evaluates the calling function's argument `expr` in the quick tier.
extern "C" fn force_instrumented(_: Sexp, _: Sexp, _: Sexp, frame: Sexp) -> Sexp {
    entry_then(|| match r::peek(frame, symbol!("expr")) {
        Binding::Promise { code, env } if session::abilities().quick => {
            Ok(Exit::Eval { code: quick::statement(code, env, Sexp::null())?, env })
        }
        _ => Ok(Exit::Eval { code: Protected::new(symbol!("expr")), env: frame }),
    })
}

extern "C" fn prepare_eval(expr: Sexp, envir: Sexp, enclosure: Sexp) -> Sexp {
    entry(|| Ok(evals::prepare(expr, envir, enclosure)?.map_or(expr, |code| code.get())))
}

extern "C" fn jit_function(closure: Sexp) -> Sexp {
    entry(|| functions::for_jit(closure).map(or_null))
}

extern "C" fn jit_loop(expr: Sexp, env: Sexp, srcref: Sexp) -> Sexp {
    entry(|| {
        if full::is_left_to_r(expr) || env != Sexp::global_env() {
            return Ok(Sexp::null());
        }
        Ok(or_null(Some(quick::statement(expr, env, srcref)?).filter(|code| **code != expr)))
    })
}

extern "C" fn planned_for(plan: Sexp, call: Sexp) -> Sexp {
    entry(|| Ok(full::planned_for(plan, call)))
}

extern "C" fn parse_text(text: Sexp, at_most: Sexp, srcfile: Sexp) -> Sexp {
    entry(|| console::parse_text(text, at_most.integer_at(0), srcfile))
}

/// The body of a routine that returns nothing.
fn perform(action: impl FnOnce()) -> Sexp {
    entry(|| {
        action();
        Ok(Sexp::null())
    })
}

extern "C" fn set_namespace(namespace: Sexp) -> Sexp {
    perform(|| session::set_namespace(namespace))
}

extern "C" fn set_abilities(quick: Sexp, marks: Sexp, guards: Sexp) -> Sexp {
    perform(|| {
        session::set_abilities(Abilities { quick: quick.is_true(), marks: marks.is_true(), guards: guards.is_true() })
    })
}

extern "C" fn opt_in(namespaces: Sexp) -> Sexp {
    perform(|| session::opt_in(namespaces.elements()))
}

extern "C" fn watch_bindings(env: Sexp, names: Sexp) -> Sexp {
    entry(|| {
        for name in names.elements() {
            if let Binding::Value(value) = r::peek(env, name) {
                functions::watch(value)?;
            }
        }
        Ok(Sexp::null())
    })
}

extern "C" fn body_code(closure: Sexp) -> Sexp {
    entry(|| Ok(closure.body_code()))
}

extern "C" fn set_body_code(closure: Sexp, code: Sexp) -> Sexp {
    perform(|| functions::set_body(closure, code))
}

extern "C" fn hook_console(is_wanted: Sexp) -> Sexp {
    entry(|| if is_wanted.is_true() { console::install() } else { console::remove().map(drop) });
    Sexp::null()
}

extern "C" fn restore_functions() -> Sexp {
    perform(|| {
        functions::restore_all();
        sleep::wake_all();
    })
}

extern "C" fn is_offering() -> Sexp {
    Sexp::logical(offers::is_running())
}

extern "C" fn probe(is_on: Sexp) -> Sexp {
    entry(|| Ok(Sexp::integer(offers::probe(is_on.is_true()))))
}
