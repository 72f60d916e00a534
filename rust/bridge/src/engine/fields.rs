//! Looks into environments, lists with a class and S4 objects, as `$` and `@` would.

use super::questions::{Found, Setting, content};
use crate::r::{self, Binding, Kind, Sexp, symbol};

const UNREADABLE: Found = Found::Refused("is a field that only R can read");

/// A field of an environment that a unit assigns as if it were a variable.
#[derive(Clone, Copy, PartialEq)]
pub struct Field {
    /// The variable that holds the environment.
    pub owner: Sexp,
    pub env: Sexp,
    pub name: Sexp,
}

/// Whether a method of `generic` could apply to the object.
fn has_method(object: Sexp, generic: &str, env: Sexp) -> bool {
    let classes = object.attribute(symbol!("class")).into_iter().flat_map(Sexp::elements);
    // A tibble's method differs from R's own only for a column that is not there.
    let mut classes =
        classes.map(|class| String::from_utf8_lossy(class.bytes())).filter(|class| generic != "$" || class != "tbl_df");
    object.is_s4()
        || classes.any(|class| {
            let method = Sexp::symbol(&format!("{generic}.{class}"));
            r::lookup(env, method).is_some() || r::has_registered_method(method)
        })
}

pub fn field(object: Sexp, name: Sexp, setting: Setting) -> Found {
    match object.kind() {
        _ if has_method(object, "$", setting.env) => UNREADABLE,
        Kind::Environment if setting.assigns && object == setting.env => UNREADABLE,
        Kind::Environment => match content(r::peek(object, name), name, object, setting) {
            Found::No => Found::object(Sexp::null()),
            Found::Missing => UNREADABLE,
            found => found,
        },
        Kind::List => {
            let mut names = object.attribute(symbol!("names")).into_iter().flat_map(Sexp::elements);
            let wanted = name.name().filter(|name| name.is_ascii() && *name != "NA").map(str::as_bytes);
            names.position(|own| Some(own.bytes()) == wanted).map_or(UNREADABLE, |at| Found::object(object.element(at)))
        }
        _ => UNREADABLE,
    }
}

pub fn slot(object: Sexp, name: Sexp) -> Found {
    // A symbol stands for NULL, and R works out the slots whose names start with a dot.
    let is_stored = object.is_s4()
        && name.name().is_some_and(|name| !name.starts_with('.') && name != "names" && name != "row.names");
    object.attribute(name).filter(|value| is_stored && value.kind() != Kind::Symbol).map_or(UNREADABLE, Found::object)
}

/// Without an exact match, R takes an attribute whose name only begins so, and may warn.
pub fn attribute(object: Sexp, name: Sexp) -> Found {
    let begins_so = |tag: Sexp| tag.name().zip(name.name()).is_none_or(|(whole, start)| whole.starts_with(start));
    match object.attribute(name) {
        Some(value) => Found::object(value),
        None if object.attributes().filter_map(|item| item.tag).any(begins_so) => UNREADABLE,
        None => Found::object(Sexp::null()),
    }
}

/// The field, if it exists and reading and assigning it is no different from doing so with a variable.
pub fn assignable(owner: Sexp, name: Sexp, setting: Setting) -> Option<Field> {
    let env = match r::lookup(setting.env, owner)?.0 {
        // The code may read the name too, so the site must have no variable that hides it.
        _ if owner == symbol!("<<-") => r::lookup(setting.env, name)?.1,
        Binding::Value(env) if env.kind() == Kind::Environment && !r::is_locked(setting.env, owner) => {
            Some(env).filter(|&env| !["$", "$<-"].iter().any(|generic| has_method(env, generic, setting.env)))?
        }
        _ => return None,
    };
    let is_plain = env != setting.env
        && matches!(r::peek(env, name), Binding::Value(value) if !value.is_function())
        && !r::is_locked(env, name);
    is_plain.then_some(Field { owner, env, name })
}

/// Whether a field that is assigned can also be reached in another way, which would not see the assignments.
pub fn are_aliased(found: &[Found]) -> bool {
    let fields = found.iter().filter_map(|found| if let Found::Field(field) = found { Some(field) } else { None });
    fields.into_iter().any(|field| {
        found.iter().any(|other| match *other {
            Found::Field(other) => (other.env, other.name) == (field.env, field.name) && other.owner != field.owner,
            Found::Object { binding, .. } => binding == Some((field.env, field.name)),
            _ => false,
        })
    })
}
