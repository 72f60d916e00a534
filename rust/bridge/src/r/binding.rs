//! Looking at variables without running anything: no promise is forced and no active binding fires.

use super::{Kind, Sexp, ffi, symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Unbound,
    /// An argument that was not supplied and has no default.
    Missing,
    /// Reading it runs code.
    Active,
    /// A value, or the value of a promise that has been forced.
    Value(Sexp),
    /// A promise not yet forced. `code` is an expression, never bytecode.
    Promise {
        code: Sexp,
        env: Sexp,
    },
}

impl Binding {
    fn holding(mut content: Sexp) -> Binding {
        while content.kind() == Kind::Promise {
            // SAFETY: it is a promise.
            let (value, code, env) =
                unsafe { (ffi::PRVALUE(content.0), ffi::PRCODE(content.0), ffi::PRENV(content.0)) };
            // SAFETY: R never changes its constants.
            if value != unsafe { ffi::R_UnboundValue } {
                return Binding::Value(Sexp(value));
            }
            // An argument passed on through `...` is a promise of a promise.
            content = Sexp(code);
            if content.kind() != Kind::Promise {
                return Binding::Promise { code: content.source(), env: Sexp(env) };
            }
        }
        if content == Sexp::missing_arg() { Binding::Missing } else { Binding::Value(content) }
    }
}

/// What `symbol` is bound to in the frame of `env` itself. It may allocate, to box a number that bytecode stored.
#[inline]
pub fn peek(env: Sexp, symbol: Sexp) -> Binding {
    let (frame, name) = (env.expect(Kind::Environment), symbol.expect(Kind::Symbol));
    // SAFETY: the types are checked. The binding is read only once it is known to exist and not to be active.
    unsafe {
        if env.is_object() && ffi::Rf_inherits(frame, c"UserDefinedDatabase".as_ptr()).into() {
            Binding::Active
        } else if !bool::from(ffi::R_existsVarInFrame(frame, name)) {
            Binding::Unbound
        } else if ffi::R_BindingIsActive(name, frame).into() {
            Binding::Active
        } else {
            Binding::holding(Sexp(ffi::Rf_findVarInFrame(frame, name)))
        }
    }
}

/// The first binding of `symbol` from `env` outwards, and the environment that holds it.
pub fn lookup(env: Sexp, symbol: Sexp) -> Option<(Binding, Sexp)> {
    env.scopes().map(|scope| (peek(scope, symbol), scope)).find(|(binding, _)| *binding != Binding::Unbound)
}

/// The binding at which R's search for a function stops or has to run code. Values of other types are passed over.
pub fn find_function(env: Sexp, symbol: Sexp) -> Option<(Binding, Sexp)> {
    env.scopes().map(|scope| (peek(scope, symbol), scope)).find(|(binding, _)| match binding {
        Binding::Unbound => false,
        Binding::Value(value) => value.is_function(),
        Binding::Missing | Binding::Active | Binding::Promise { .. } => true,
    })
}

/// The tag and binding of each element of `...` in the frame of `env` itself.
pub fn dots(env: Sexp) -> impl Iterator<Item = (Option<Sexp>, Binding)> {
    let list = match peek(env, symbol!("...")) {
        Binding::Value(list) if list.kind() == Kind::Dots => list,
        _ => Sexp::null(),
    };
    list.items().map(|item| (item.tag, Binding::holding(item.value)))
}

/// Whether assigning to `symbol` in `env` would fail: the binding is locked, or it is absent and `env` is locked.
pub fn is_locked(env: Sexp, symbol: Sexp) -> bool {
    let (frame, name) = (env.expect(Kind::Environment), symbol.expect(Kind::Symbol));
    // SAFETY: the types are checked, and R is asked about the binding only if it exists.
    unsafe {
        if ffi::R_existsVarInFrame(frame, name).into() {
            ffi::R_BindingIsLocked(name, frame).into()
        } else {
            env.is_locked_env()
        }
    }
}
