//! Whose code the hook may touch, and which of its mechanisms this R supports.

use std::cell::{Cell, RefCell};

use crate::r::{self, Protected, Sexp, Unwind, ffi, symbol};

/// The mechanisms that passed their self-tests.
#[derive(Clone, Copy, Default)]
pub struct Abilities {
    /// The quick tier, and setting a function's body in place.
    pub quick: bool,
    /// R's JIT hands us a function that we have marked.
    pub marks: bool,
    /// R's compiler emits our guards.
    pub guards: bool,
}

thread_local! {
    static ABILITIES: Cell<Abilities> = const { Cell::new(Abilities { quick: false, marks: false, guards: false }) };
    static EAGER: Cell<bool> = const { Cell::new(false) };
    static OPTED_IN: RefCell<Vec<Protected>> = const { RefCell::new(Vec::new()) };
    static NAMESPACE: Cell<Sexp> = Cell::new(Sexp::empty_env());
}

pub fn abilities() -> Abilities {
    ABILITIES.get()
}

pub fn set_abilities(abilities: Abilities) {
    ABILITIES.set(abilities);
}

pub fn is_eager() -> bool {
    EAGER.get()
}

/// An eager hook guards every site and never backs off.
pub fn set_eager(eager: bool) {
    EAGER.set(eager);
}

pub fn opt_in(namespaces: impl Iterator<Item = Sexp>) {
    OPTED_IN.set(namespaces.map(Protected::new).collect());
}

/// Whether code that runs in `env` is the user's: it belongs to the global environment or an opted-in namespace.
pub fn is_user_env(env: Sexp) -> bool {
    if env == Sexp::global_env() {
        return true;
    }
    let top = env.top_env();
    top == Sexp::global_env() || OPTED_IN.with_borrow(|namespaces| namespaces.iter().any(|opted| **opted == top))
}

pub fn set_namespace(namespace: Sexp) {
    // SAFETY: the namespace is alive. Preserving it keeps it so even if it is unloaded.
    unsafe { ffi::R_PreserveObject(namespace.raw()) };
    NAMESPACE.set(namespace);
}

/// Calls one of the package's own R functions.
pub fn call_package(function: Sexp, arguments: &[Sexp]) -> Result<Protected, Unwind> {
    let quoted: Vec<Protected> = Sexp::keeping(arguments, || arguments.iter().map(|value| value.quoted()).collect());
    let call = Sexp::call(function, &quoted.iter().map(Protected::get).collect::<Vec<_>>());
    r::eval(*call, NAMESPACE.get()).map(Protected::new)
}

/// The environment in which bytecode looks for the hook's routines.
pub fn autoloads() -> Sexp {
    Sexp::base_function(symbol!(".AutoloadEnv"))
}
