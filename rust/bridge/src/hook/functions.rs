//! Gets control when a user's function is called, and moves it from the quick tier to the full one.
//!
//! A function of the global environment or a namespace rests as plain source with a mark that makes R's JIT hand
//! it to us on its next call, so it prints and saves as before. R may give up on other closures, so they rest with
//! a detour for a body. Either way the call arrives in [`enter`].

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::cache::Cache;
use super::quick::{self, Place};
use super::session::{abilities, call_package};
use super::syntax::{self, Reach};
use super::{bytecode, evaluators, full};
use crate::engine::SiteKind;
use crate::r::{Exit, Kind, Protected, Sexp, Unwind, ffi, symbol};

/// Compiling takes as long as hundreds of calls in the quick tier, where declined loops are compiled anyway.
const QUICK_CALLS: u32 = 20;

/// The bit by which R's JIT notes that it will compile a function on its next call.
const COMPILE_NEXT_TIME: i32 = 1 << 6;
/// The bit by which it notes that it never will.
const NEVER_COMPILE: i32 = 1 << 5;

/// What is shared by all closures made from one `function` expression.
struct Function {
    body: Protected,
    _formals: Protected,
    is_supported: Cell<bool>,
    may_hold_site: bool,
    syntax: Vec<Sexp>,
    calls: Cell<u32>,
    /// Plain R would have compiled it by now, and so bound its operators for good.
    is_frozen: Cell<bool>,
    is_large: bool,
    has_series: bool,
    /// Whether plain R would have made the latest closure from compiled code, unless R has made it without us.
    is_born_compiled: Cell<Option<bool>>,
    /// The body as one run, if it is one.
    run: RefCell<Option<Protected>>,
    detour: RefCell<Option<Protected>>,
    /// What R had compiled before we came.
    stock: RefCell<Option<Protected>>,
    /// The full tier, and the redefined operators that it was compiled for.
    full: RefCell<Option<(Vec<Sexp>, Protected)>>,
}

/// A body to put back when the hook is removed.
struct Change {
    closure: Protected,
    original: Protected,
}

thread_local! {
    static FUNCTIONS: Cache<[Sexp; 3], Function> = Cache::new();
    static CHANGES: RefCell<Vec<Change>> = const { RefCell::new(Vec::new()) };
    /// The addresses of the closure that R's JIT last asked about, and of the code that it got.
    static HANDED_TO_JIT: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

fn function_of(closure: Sexp) -> Rc<Function> {
    let (body, formals, env) = (closure.body(), closure.formals(), closure.closure_env());
    FUNCTIONS.with(|functions| {
        functions.get_or_insert([body, formals, env.top_env()], || {
            let is_supported = syntax::is_supported(body);
            Function {
                body: Protected::new(body),
                _formals: Protected::new(formals),
                is_supported: Cell::new(is_supported),
                may_hold_site: is_supported && syntax::may_hold_site(body, env, Reach::Open),
                syntax: if is_supported { syntax::fixed_syntax(body) } else { Vec::new() },
                calls: Cell::new(0),
                is_frozen: Cell::new(false),
                is_large: is_supported && evaluators::is_large(body),
                has_series: is_supported && evaluators::has_series(body),
                is_born_compiled: Cell::new(None),
                run: RefCell::default(),
                detour: RefCell::default(),
                stock: RefCell::default(),
                full: RefCell::default(),
            }
        })
    })
}

fn with_sites(closure: Sexp) -> Option<Rc<Function>> {
    let function = (abilities().quick && syntax::is_user_closure(closure)).then(|| function_of(closure))?;
    (function.is_supported.get() && function.may_hold_site).then_some(function)
}

fn is_top_level(closure: Sexp) -> bool {
    closure.closure_env() == closure.closure_env().top_env()
}

/// Changes the closure itself, so that every reference to it follows.
pub fn set_body(closure: Sexp, code: Sexp) {
    assert_eq!(closure.kind(), Kind::Closure);
    // SAFETY: a closure is laid out as a cell whose CDR is its body. A self-test checks that.
    unsafe { ffi::SETCDR(closure.raw(), code.raw()) };
}

fn jit_bits(closure: Sexp) -> i32 {
    // SAFETY: reads the header, which every object has.
    unsafe { ffi::LEVELS(closure.raw()) }
}

fn mark(closure: Sexp) {
    // SAFETY: on a closure these bits only steer the JIT.
    unsafe { ffi::SETLEVELS(closure.raw(), jit_bits(closure) & !NEVER_COMPILE | COMPILE_NEXT_TIME) };
}

pub fn is_marked(function: Sexp) -> bool {
    function.kind() == Kind::Closure && jit_bits(function) & COMPILE_NEXT_TIME != 0
}

/// The closure that is running in `frame`.
pub fn running(frame: Sexp) -> Option<Sexp> {
    Some(crate::r::running_function(frame)).filter(|function| !function.is_null())
}

impl Function {
    fn new_detour(&self, fallback: Sexp) -> Result<Protected, Unwind> {
        bytecode::detour(*self.body, symbol!(".alchemy_enter"), &[*self.body], fallback)
    }

    /// The body of a closure at rest. Where there is no hook, its loops must not be left uncompiled.
    fn detour(&self) -> Result<Protected, Unwind> {
        if let Some(known) = self.detour.borrow().clone() {
            return Ok(known);
        }
        let stock = self.stock.borrow().clone();
        let fallback = match stock {
            Some(stock) => stock,
            None if syntax::has_loop(*self.body) => call_package(symbol!("compiled_on_demand"), &[*self.body])?,
            None => self.body.clone(),
        };
        let detour = self.new_detour(*fallback)?;
        self.detour.replace(Some(detour.clone()));
        Ok(detour)
    }

    fn rests_as_source(&self, closure: Sexp) -> bool {
        abilities().marks && is_top_level(closure) && self.stock.borrow().is_none()
    }

    fn is_ours(&self, code: Sexp) -> bool {
        self.full.borrow().as_ref().is_some_and(|(_, full)| **full == code)
            || bytecode::calls_routine(code, symbol!(".alchemy_enter"))
            || bytecode::calls_routine(code, symbol!(".alchemy_offer"))
    }

    fn take_over(&self, closure: Sexp) -> Result<(), Unwind> {
        let code = closure.body_code();
        if code.kind() == Kind::Bytecode {
            if self.is_ours(code) {
                return Ok(());
            }
            // The first one is kept for good, since it may be running.
            if self.stock.borrow().is_none() {
                self.stock.replace(Some(Protected::new(code)));
                self.detour.take();
            }
        }
        if !self.rests_as_source(closure) {
            note_change(closure, code);
        }
        set_body(closure, *self.detour()?);
        Ok(())
    }

    /// The full tier's code, unless R's compiler refuses the function.
    fn compiled(&self, closure: Sexp, frame: Sexp, redefined: Vec<Sexp>) -> Result<Option<Protected>, Unwind> {
        if let Some(stock) = self.stock.borrow().as_ref().filter(|_| !redefined.is_empty()) {
            return Ok(Some(stock.clone()));
        }
        let (unchanged, redefined) =
            if self.is_frozen.get() { (redefined, Vec::new()) } else { (Vec::new(), redefined) };
        if let Some((_, code)) = self.full.borrow().as_ref().filter(|(known, _)| *known == redefined) {
            return Ok(Some(code.clone()));
        }
        let code = full::compile_function(closure, frame, &unchanged)?;
        self.is_supported.set(code.is_some());
        self.full.replace(code.clone().map(|code| (redefined, code)));
        Ok(code)
    }
}

/// Notes a closure that the quick tier has just made.
pub fn note_birth(closure: Sexp) {
    if !is_top_level(closure) && syntax::is_user_closure(closure) {
        let is_compiled = running(closure.closure_env()).is_some_and(|maker| {
            let function = function_of(maker);
            if is_top_level(maker) { function.is_large || function.calls.get() > 1 } else { r_has_compiled(maker, 0) }
        });
        function_of(closure).is_born_compiled.set(Some(is_compiled));
    }
}

/// Whether plain R would run a closure as bytecode after so many further calls. It compiles functions at top level by
/// their second call, and others only if they are large or come from compiled code.
pub fn r_has_compiled(closure: Sexp, further_calls: u32) -> bool {
    if is_top_level(closure) {
        return true;
    }
    let (function, code) = (function_of(closure), closure.body_code());
    let is_bytecode = code.kind() == Kind::Bytecode && !bytecode::calls_routine(code, symbol!(".alchemy_enter"));
    is_bytecode
        || function.is_born_compiled.get().unwrap_or_else(|| function.stock.borrow().is_some())
        || (function.is_large && function.calls.get().saturating_add(further_calls) > 1)
}

/// Arranges for a closure to come to us when it is called, as cheaply and invisibly as possible.
pub fn watch(closure: Sexp) -> Result<(), Unwind> {
    match with_sites(closure) {
        Some(function) if closure.body_code().kind() != Kind::Bytecode && function.rests_as_source(closure) => {
            mark(closure);
            Ok(())
        }
        Some(function) => function.take_over(closure),
        None => Ok(()),
    }
}

/// As [`watch`], for a closure that is about to be called. A mark is not enough if R's JIT has code for an equal
/// function in its cache.
pub fn intercept(closure: Sexp) -> Result<(), Unwind> {
    with_sites(closure).map_or(Ok(()), |function| function.take_over(closure))
}

/// What R's JIT gets in place of a compiled copy of `closure`, unless the closure is R's to compile.
pub fn for_jit(closure: Sexp) -> Result<Option<Protected>, Unwind> {
    if !syntax::is_user_closure(closure) {
        return Ok(None);
    }
    let function = function_of(closure);
    if !function.is_supported.get() {
        return Ok(None);
    }
    let detour = function.new_detour(*function.body)?;
    let copy = Protected::new(closure.shallow_copy());
    set_body(*copy, *detour);
    HANDED_TO_JIT.set((closure.address(), detour.address()));
    Ok(Some(copy))
}

/// Runs the body of a closure whose detour has just been entered.
pub fn enter(closure: Sexp, frame: Sexp) -> Result<Exit, Unwind> {
    let function = function_of(closure);
    let (body, entered) = (*function.body, closure.body_code());
    if HANDED_TO_JIT.take() == (closure.address(), entered.address()) {
        // The JIT has cached this detour, and must not hand it out once the hook is gone.
        set_body(closure, body);
        bytecode::disown(entered);
    }
    let stays_interpreted =
        || function.has_series && function.calls.get() >= QUICK_CALLS && !r_has_compiled(closure, 1);
    if !function.is_supported.get() || stays_interpreted() {
        set_body(closure, body);
        return Ok(Exit::Eval { code: function.body.clone(), env: frame });
    }

    let calls = function.calls.get().saturating_add(1);
    function.calls.set(calls);
    let redefined = syntax::redefined(&function.syntax, frame);
    if calls > QUICK_CALLS || !redefined.is_empty() {
        let code = function.compiled(closure, frame, redefined)?.unwrap_or_else(|| function.body.clone());
        note_change(closure, body);
        set_body(closure, *code);
        return Ok(Exit::Eval { code, env: frame });
    }

    if is_top_level(closure) && (calls > 1 || syntax::has_loop(body)) {
        function.is_frozen.set(true);
    }
    if function.rests_as_source(closure) {
        set_body(closure, body);
        mark(closure);
    } else {
        note_change(closure, body);
        set_body(closure, *function.detour()?);
    }

    let place =
        Place { env: frame, srcref: closure.attribute(symbol!("srcref")).unwrap_or(Sexp::null()), reach: Reach::Open };
    if calls == 1 {
        function.run.replace(syntax::body_as_run(body, &mut |value| quick::is_vector_site(value, frame, Reach::Open)));
    }
    let run = function.run.borrow().clone();
    match run {
        Some(run) => place.offer(SiteKind::Body, *run),
        None => place.step(body),
    }
}

/// Only closures at top level are noted: holding any other would keep its environment from being collected.
fn note_change(closure: Sexp, original: Sexp) {
    if !is_top_level(closure) {
        return;
    }
    let change = Change { closure: Protected::new(closure), original: Protected::new(original) };
    CHANGES.with_borrow_mut(|changes| {
        if changes.len() == changes.capacity() {
            changes.retain(|change| change.closure.is_shared());
        }
        changes.push(change);
    });
}

/// Gives every changed closure the body that it had first.
pub fn restore_all() {
    for change in CHANGES.take().iter().rev() {
        set_body(*change.closure, *change.original);
    }
}
