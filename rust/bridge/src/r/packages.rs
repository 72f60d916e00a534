//! The functions of R's own packages.

use super::{Binding, Kind, Sexp, eval, ffi, peek, symbol};

/// purrr counts among them, since the table of builtins has its maps.
const OWN_PACKAGES: [&str; 4] = ["base", "stats", "utils", "purrr"];

/// The namespace of one of R's own packages, if it is loaded.
fn namespace(package: &str) -> Option<Sexp> {
    let name = match package {
        "base" => return Some(Sexp::base_namespace()),
        "stats" => symbol!("stats"),
        "utils" => symbol!("utils"),
        "purrr" => symbol!("purrr"),
        _ => return None,
    };
    // SAFETY: R sets its constants before it loads any package.
    value(Sexp(unsafe { ffi::R_NamespaceRegistry }), name)
}

fn value(env: Sexp, symbol: Sexp) -> Option<Sexp> {
    if let Binding::Value(value) = peek(env, symbol) { Some(value) } else { None }
}

/// Which of R's own packages has this namespace.
pub fn namespace_name(env: Sexp) -> Option<&'static str> {
    OWN_PACKAGES
        .into_iter()
        .find(|package| namespace(package) == Some(if env == Sexp::base_env() { Sexp::base_namespace() } else { env }))
}

/// An object of one of R's own packages, if R has read it from the package's database.
pub fn loaded_value(package: &str, symbol: Sexp) -> Option<Sexp> {
    value(namespace(package)?, symbol)
}

/// As [`loaded_value`], reading it if need be.
pub fn namespace_value(package: &str, symbol: Sexp) -> Option<Sexp> {
    loaded_value(package, symbol).or_else(|| load_lazily(symbol, namespace(package)?))
}

/// Reads an object from its package's database, if that is all that its promise does. No program can tell when that happens.
pub fn load_lazily(symbol: Sexp, env: Sexp) -> Option<Sexp> {
    let Binding::Promise { code, .. } = peek(env, symbol) else { return None };
    let is_package = env.is_locked_env() || env == Sexp::base_env() || env == Sexp::base_namespace();
    (is_package && code.callee_name() == Some("lazyLoadDBfetch")).then(|| eval(symbol, env).ok()).flatten()
}

/// Base's value for a name, if R's cache of global variables says that nothing on the search path masks it.
#[inline]
pub fn base_value_if_cached(symbol: Sexp) -> Option<Sexp> {
    const IS_CACHED_AS_BASE: i32 = 1 << 13;
    // SAFETY: reads the header, which every object has.
    let is_cached = unsafe { ffi::LEVELS(symbol.0) } & IS_CACHED_AS_BASE != 0;
    is_cached.then(|| value(Sexp::base_env(), symbol)).flatten()
}

/// Enters a name in that cache. It must be known to lead to a plain value in base, so that no active binding fires.
pub fn cache_base_value(symbol: Sexp) {
    // SAFETY: the type is checked.
    unsafe { ffi::Rf_findVar(symbol.expect(Kind::Symbol), ffi::R_GlobalEnv) };
}

fn registered_methods(name: Sexp) -> impl Iterator<Item = Binding> {
    let tables = OWN_PACKAGES.into_iter().filter_map(|package| loaded_value(package, symbol!(".__S3MethodsTable__.")));
    tables.map(move |table| peek(table, name))
}

/// Whether an S3 method of this name has been registered for one of R's generics.
pub fn has_registered_method(name: Sexp) -> bool {
    registered_methods(name).any(|method| method != Binding::Unbound)
}

/// Whether such a method is not R's own.
pub fn has_foreign_method(name: Sexp) -> bool {
    registered_methods(name).any(|method| match method {
        Binding::Unbound => false,
        Binding::Value(method) if method.kind() == Kind::Closure => namespace_name(method.closure_env()).is_none(),
        // R's own tables are loaded lazily, and a package's methods are promises to fetch them from `home`.
        Binding::Promise { code, .. } if code.callee_name() == Some("lazyLoadDBfetch") => false,
        Binding::Promise { env, .. } => value(env, symbol!("home")).and_then(namespace_name).is_none(),
        _ => true,
    })
}
