//! The table of builtins.

use std::sync::LazyLock;

use alchemy_air::value::{Class, Value};
use rustc_hash::FxHashMap;

use crate::arguments::Arguments;
use crate::caller::{Caller, Promise};
use crate::{Emitter, Outcome, functions};

pub type Strict = fn(&mut Emitter, &Arguments) -> Outcome<Value>;
pub type Lazy = for<'a> fn(&mut dyn Caller<'a>, &Arguments<Promise>) -> Outcome<Value>;

#[derive(Clone, Copy)]
pub enum Meaning {
    /// Takes the values of its arguments.
    Strict(Strict),
    /// Decides which of its arguments to evaluate, or calls functions.
    Lazy(Lazy),
    /// Part of the language, which the specialiser reads from the code itself.
    Syntax,
}

pub struct Builtin {
    pub name: &'static str,
    pub package: &'static str,
    /// All of R's formals, for matching. An empty one matches by position only. With one that starts with
    /// [`REFUSED`], R makes the call.
    pub formals: &'static [&'static str],
    pub meaning: Meaning,
    /// The classes that its arguments may have. A method of the user's for one of them sends the call to R.
    pub classes: &'static [Class],
    /// The other names under which such a method may be filed.
    pub method_names: &'static [&'static str],
    /// The generics that it reaches through `UseMethod`, for which the user can write methods for plain vectors too.
    pub generics: &'static [&'static str],
    pub element_wise: bool,
    pub invisible: bool,
    /// Its value is that of a call that it makes, which decides whether it prints.
    pub ends_with_call: bool,
}

pub const REFUSED: char = '!';
pub const VECTOR_CLASSES: &[Class] = &[Class::Factor, Class::Date];
pub const ALL_CLASSES: &[Class] = &[Class::Factor, Class::Date, Class::DataFrame];

impl Builtin {
    const fn new(name: &'static str, formals: &'static [&'static str], meaning: Meaning) -> Builtin {
        Builtin {
            name,
            package: "base",
            formals,
            meaning,
            classes: &[],
            method_names: &[],
            generics: &[],
            element_wise: false,
            invisible: false,
            ends_with_call: false,
        }
    }

    pub const fn strict(name: &'static str, formals: &'static [&'static str], meaning: Strict) -> Builtin {
        Builtin::new(name, formals, Meaning::Strict(meaning))
    }

    pub const fn element_wise(name: &'static str, formals: &'static [&'static str], meaning: Strict) -> Builtin {
        Builtin { element_wise: true, ..Builtin::strict(name, formals, meaning) }
    }

    pub const fn lazy(name: &'static str, formals: &'static [&'static str], meaning: Lazy) -> Builtin {
        Builtin::new(name, formals, Meaning::Lazy(meaning))
    }

    pub const fn syntax(name: &'static str) -> Builtin {
        Builtin::new(name, &[], Meaning::Syntax)
    }

    pub const fn from(self, package: &'static str) -> Builtin {
        Builtin { package, ..self }
    }

    pub const fn accepts(self, classes: &'static [Class]) -> Builtin {
        Builtin { classes, ..self }
    }

    pub const fn or_methods(self, method_names: &'static [&'static str]) -> Builtin {
        Builtin { method_names, ..self }
    }

    pub const fn dispatches(self, generics: &'static [&'static str]) -> Builtin {
        Builtin { generics, ..self }
    }

    pub const fn ends_with_call(self) -> Builtin {
        Builtin { ends_with_call: true, ..self }
    }

    pub const fn invisibly(self) -> Builtin {
        Builtin { invisible: true, ..self }
    }
}

pub fn all() -> impl Iterator<Item = &'static Builtin> {
    functions::GROUPS.iter().flat_map(|(_, group)| group.iter())
}

pub fn find(name: &str) -> Option<&'static Builtin> {
    static BY_NAME: LazyLock<FxHashMap<&str, &Builtin>> =
        LazyLock::new(|| all().map(|builtin| (builtin.name, builtin)).collect());
    BY_NAME.get(name).copied()
}
