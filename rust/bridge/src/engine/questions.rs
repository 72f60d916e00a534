//! Answers AIR's questions from R's environments. Nothing here forces a promise or fires an active binding.

use std::cell::Cell;

use alchemy_air::services::{Environment, Probe, Question, as_field};
use alchemy_air::tree::Name;

use super::fields::{self, Field};
use crate::code;
use crate::r::{self, Binding, Kind, Sexp, symbol};

/// How many promises that only name another variable are followed.
const LONGEST_CHAIN: usize = 32;

/// Where a unit runs, and what it is given.
#[derive(Clone, Copy)]
pub struct Setting<'s> {
    pub env: Sexp,
    pub arguments: &'s [Sexp],
    /// Whether the unit may assign variables in `env`.
    pub assigns: bool,
}

/// A question, with its names as R's symbols.
pub enum Query {
    Variable(Environment, Sexp),
    Function(Environment, Sexp),
    Exported(Sexp, Sexp),
    Method(Environment, Sexp),
    Dots(Environment),
    Dot(Environment, usize),
    Writable(Sexp),
    ListLength(Sexp),
    Field(Probe, Sexp),
    Slot(Probe, Sexp),
    Attribute(Probe, Sexp),
    /// A variable that stands for a field, by its owner and name, and whether that can be assigned.
    FieldVariable(Sexp, Sexp),
    FieldWritable(Sexp, Sexp),
    Option(Sexp),
    PrintsDecimalPoint,
    IsBytecode,
    Headroom,
    Argument(usize),
    Storage(Sexp),
}

/// What to evaluate, and where, to force a promise.
#[derive(Clone, Copy, PartialEq)]
pub struct Forcing {
    pub symbol: Sexp,
    pub env: Sexp,
    /// Whether the promise is a default, whose code can reach the frame that it belongs to.
    pub is_default: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    No,
    Yes,
    AtSite,
    Refused(&'static str),
    Missing,
    Promise(Forcing),
    /// `exclusive` says that the variable is the site's own.
    Object {
        value: Sexp,
        unforced: Option<Forcing>,
        exclusive: bool,
        /// The environment and name under which the value is held.
        binding: Option<(Sexp, Sexp)>,
    },
    /// The environment that holds them.
    Dots(Sexp),
    Count(i32),
    Field(Field),
}

impl Found {
    pub fn object(value: Sexp) -> Found {
        Found::Object { value, unforced: None, exclusive: false, binding: None }
    }

    fn holds(condition: bool) -> Found {
        if condition { Found::Yes } else { Found::No }
    }
}

impl Query {
    pub fn new(question: &Question) -> Query {
        let symbol = |name: &Name| Sexp::symbol(if name.is_empty() { "\u{1}" } else { name });
        match question {
            Question::Variable(_, name) if let Some((owner, field)) = as_field(name) => {
                Query::FieldVariable(Sexp::symbol(owner), symbol(&field.into()))
            }
            Question::Writable(name) if let Some((owner, field)) = as_field(name) => {
                Query::FieldWritable(Sexp::symbol(owner), symbol(&field.into()))
            }
            Question::Function(_, name) if as_field(name).is_some() => Query::Storage(Sexp::missing_arg()),
            Question::ListLength(name) if as_field(name).is_some() => Query::Storage(Sexp::missing_arg()),
            Question::ListLength(name) => Query::ListLength(symbol(name)),
            Question::Field(probe, name) => Query::Field(*probe, symbol(name)),
            Question::Slot(probe, name) => Query::Slot(*probe, symbol(name)),
            Question::Attribute(probe, name) => Query::Attribute(*probe, symbol(name)),
            Question::Variable(environment, name) => Query::Variable(*environment, symbol(name)),
            Question::Function(environment, name) => Query::Function(*environment, symbol(name)),
            Question::Exported(package, name) => Query::Exported(symbol(package), symbol(name)),
            Question::Method(environment, name) => Query::Method(*environment, symbol(name)),
            Question::Dots(environment) => Query::Dots(*environment),
            Question::Dot(environment, at) => Query::Dot(*environment, *at),
            Question::Writable(name) => Query::Writable(symbol(name)),
            Question::Option(name) => Query::Option(Sexp::symbol(name)),
            Question::PrintsDecimalPoint => Query::PrintsDecimalPoint,
            Question::IsBytecode => Query::IsBytecode,
            Question::Headroom => Query::Headroom,
            Question::Argument(at) => Query::Argument(*at),
            Question::Storage(handle) => Query::Storage(code::object(*handle)),
        }
    }

    /// `earlier` holds what the queries before this one have found.
    pub fn resolve(&self, setting: Setting, earlier: &[Found]) -> Found {
        let search = |environment: Environment| {
            let (start, stop) = match environment {
                Environment::Site => (setting.env, None),
                Environment::Of(probe) => match earlier[probe.0] {
                    Found::Object { value, .. } => (value.closure_env(), setting.assigns.then_some(setting.env)),
                    _ => unreachable!("the guard on the closure comes first"),
                },
            };
            Search { start, stop, setting }
        };
        let object =
            |probe: Probe| if let Found::Object { value, .. } = earlier[probe.0] { value } else { Sexp::null() };
        match *self {
            Query::Field(probe, name) => fields::field(object(probe), name, setting),
            Query::Slot(probe, name) => fields::slot(object(probe), name),
            Query::Attribute(probe, name) => fields::attribute(object(probe), name),
            Query::FieldWritable(owner, name) => {
                fields::assignable(owner, name, setting).map_or(Found::No, Found::Field)
            }
            Query::FieldVariable(owner, name) => match fields::assignable(owner, name, setting)
                .map(|field| r::peek(field.env, name))
            {
                Some(Binding::Value(value)) => Found::Object { value, unforced: None, exclusive: true, binding: None },
                _ => Found::Refused("is a field that only R can read"),
            },
            Query::Variable(environment, symbol) => search(environment).variable(symbol),
            Query::Function(environment, symbol) => search(environment).function(symbol),
            Query::Method(environment, symbol) => search(environment).method(symbol),
            Query::Dots(environment) => search(environment).dots().map_or_else(|found| found, Found::Dots),
            Query::Dot(environment, at) => match search(environment).dots().map(|env| (env, r::dots(env).nth(at))) {
                Ok((_, Some((_, Binding::Value(value))))) => Found::object(value),
                Ok((env, Some((_, binding)))) => content(binding, Sexp::symbol(&format!("..{}", at + 1)), env, setting),
                _ => Found::No,
            },
            Query::Exported(package, name) => {
                let value = package.name().and_then(|package| r::namespace_value(package, name));
                value.filter(|value| value.is_function()).map_or(Found::Refused("is not compiled"), Found::object)
            }
            Query::Writable(symbol) => Found::holds(match r::peek(setting.env, symbol) {
                Binding::Active => false,
                Binding::Value(value) if value.is_function() => false,
                _ => !r::is_locked(setting.env, symbol),
            }),
            Query::Option(name) => Found::holds(Sexp::option(name).is_true()),
            Query::IsBytecode => Found::holds(match setting.arguments.first() {
                Some(&mapped) if mapped.kind() == Kind::Closure => crate::hook::r_compiles_mapped(mapped),
                _ => crate::hook::r_compiles_loops(setting.env),
            }),
            Query::PrintsDecimalPoint => {
                let mark = Sexp::option(symbol!("OutDec"));
                Found::holds(mark.kind() == Kind::String && mark.len() == 1 && mark.element(0).bytes() == b".")
            }
            Query::ListLength(symbol) => match search(Environment::Site).variable(symbol) {
                Found::Object { value, unforced: None, .. }
                    if value.kind() == Kind::List
                        && !value.is_object()
                        && value.attribute(symbol!("dim")).is_none() =>
                {
                    i32::try_from(value.len()).map_or(Found::No, Found::Count)
                }
                _ => Found::No,
            },
            Query::Headroom => Found::Count(r::headroom()),
            Query::Argument(at) => Found::object(setting.arguments[at]),
            Query::Storage(value)
                if matches!(value.kind(), Kind::Symbol | Kind::Call | Kind::Bytecode | Kind::Promise) =>
            {
                Found::Refused("is code that cannot be read")
            }
            Query::Storage(value) => Found::object(value),
        }
    }
}

struct Search<'s> {
    start: Sexp,
    /// The site's environment, if the search must not go through it.
    stop: Option<Sexp>,
    setting: Setting<'s>,
}

impl Search<'_> {
    /// The first binding that `accept` takes, and where it is.
    fn first(&self, symbol: Sexp, accept: impl Fn(Binding) -> bool) -> Result<(Binding, Sexp), Found> {
        let mut has_passed_global = false;
        for env in self.start.scopes() {
            if Some(env) == self.stop {
                return Err(Found::AtSite);
            }
            if env == Sexp::global_env() {
                if let Some(value) = r::base_value_if_cached(symbol).filter(|&value| accept(Binding::Value(value))) {
                    return Ok((Binding::Value(value), Sexp::base_env()));
                }
                has_passed_global = true;
            }
            match r::peek(env, symbol) {
                Binding::Unbound => {}
                binding if accept(binding) => {
                    if has_passed_global && env == Sexp::base_env() && matches!(binding, Binding::Value(_)) {
                        r::cache_base_value(symbol);
                    }
                    return Ok((binding, env));
                }
                _ => has_passed_global = false,
            }
        }
        Err(Found::No)
    }

    fn variable(&self, symbol: Sexp) -> Found {
        match self.first(symbol, |_| true) {
            Ok((_, env)) if is_folded_elsewhere(symbol, env, self.start) => {
                Found::Refused("has been redefined since R built it in")
            }
            Ok((binding, env)) => content(binding, symbol, env, self.setting),
            Err(found) => found,
        }
    }

    fn function(&self, symbol: Sexp) -> Found {
        let is_no_function = |found: Found| matches!(found, Found::Object { value, .. } if !value.is_function());
        match self.first(symbol, |binding| !matches!(binding, Binding::Value(value) if !value.is_function())) {
            Ok((binding, env)) => Some(content(binding, symbol, env, self.setting))
                .filter(|&found| !is_no_function(found))
                .unwrap_or(Found::Refused("names an argument that has not been evaluated yet")),
            Err(found) => found,
        }
    }

    fn method(&self, symbol: Sexp) -> Found {
        // Dispatch goes from the global environment straight to base, and R's own methods are in namespaces.
        let scopes = self.start.scopes().filter(|&env| env != Sexp::base_namespace());
        for env in scopes.take_while(|&env| env != Sexp::base_env()) {
            if Some(env) == self.stop {
                return Found::AtSite;
            }
            if r::peek(env, symbol) != Binding::Unbound {
                return Found::Yes;
            }
            if env == Sexp::global_env() {
                break;
            }
        }
        Found::holds(r::has_foreign_method(symbol))
    }

    fn dots(&self) -> Result<Sexp, Found> {
        self.first(symbol!("..."), |_| true).map(|(_, env)| env)
    }
}

/// R's compiler builds in `pi`, `T` and `F` as they are when it runs. Once we have seen base's, any code may have been
/// compiled with it, so a later definition outside the running function is for R to sort out.
fn is_folded_elsewhere(symbol: Sexp, holder: Sexp, start: Sexp) -> bool {
    thread_local!(static SEEN_IN_BASE: [Cell<bool>; 3] = const { [const { Cell::new(false) }; 3] });
    let Some(at) = [symbol!("pi"), symbol!("T"), symbol!("F")].iter().position(|&folded| folded == symbol) else {
        return false;
    };
    SEEN_IN_BASE.with(|seen| {
        let in_base = holder == Sexp::base_env() || holder == Sexp::base_namespace();
        seen[at].set(seen[at].get() || in_base);
        !in_base && seen[at].get() && holder != start
    })
}

pub fn content(binding: Binding, symbol: Sexp, env: Sexp, setting: Setting) -> Found {
    match binding {
        Binding::Unbound => Found::No,
        Binding::Missing => Found::Missing,
        Binding::Active => Found::Refused("is an active binding"),
        Binding::Value(value) => {
            Found::Object { value, unforced: None, exclusive: env == setting.env, binding: Some((env, symbol)) }
        }
        Binding::Promise { code, env: home } => {
            let forcing = Forcing { symbol, env, is_default: home == env };
            if let Some(value) = r::load_lazily(symbol, env) {
                return Found::object(value);
            }
            match promised(code, home, setting.assigns.then_some(setting.env)) {
                Some((value, binding)) => Found::Object { value, unforced: Some(forcing), exclusive: false, binding },
                None => Found::Promise(forcing),
            }
        }
    }
}

/// The value that a promise would give, if its code is a constant or names a variable outside `changing`.
fn promised(mut code: Sexp, mut env: Sexp, changing: Option<Sexp>) -> Option<(Sexp, Option<(Sexp, Sexp)>)> {
    for _ in 0..LONGEST_CHAIN {
        match code.kind() {
            Kind::Call | Kind::Bytecode | Kind::Promise => return None,
            Kind::Symbol if code.name().is_none_or(|name| name.is_empty() || name.starts_with("..")) => return None,
            Kind::Symbol => {}
            _ => return Some((code, None)),
        }
        let (binding, holder) = r::lookup(env, code)?;
        if holder == changing.unwrap_or(Sexp::null())
            || env.scopes().take_while(|&scope| scope != holder).any(|scope| Some(scope) == changing)
        {
            return None;
        }
        match binding {
            _ if is_folded_elsewhere(code, holder, Sexp::null()) => return None,
            Binding::Value(value) => return Some((value, Some((holder, code)))),
            Binding::Promise { .. } if let Some(value) = r::load_lazily(code, holder) => return Some((value, None)),
            Binding::Promise { code: next, env: home } => (code, env) = (next, home),
            _ => return None,
        }
    }
    None
}

/// A variable's value if it can be known without running anything, or else whether it is a promise.
pub fn peek_value(env: Sexp, symbol: Sexp) -> Result<Sexp, bool> {
    match r::lookup(env, symbol) {
        Some((binding, holder)) => {
            peek_binding(binding).ok_or(matches!(binding, Binding::Promise { .. }) && !holder.is_locked_env())
        }
        None => Err(false),
    }
}

pub fn peek_binding(binding: Binding) -> Option<Sexp> {
    match binding {
        Binding::Value(value) => Some(value),
        Binding::Promise { code, env } => promised(code, env, None).map(|(value, _)| value),
        _ => None,
    }
}
