//! Answers the transmutators' questions, and turns each answer into a guard for later entries.

use std::cell::RefCell;
use std::rc::Rc;

use alchemy_air::services::{Answer, Probe, Question, Reply, Services};
use alchemy_air::shape::Shape;
use alchemy_builtins::table::{self, Builtin};
use rustc_hash::FxHashMap;

use super::questions::{Found, Query, Setting};
use crate::code::{self, Definition};
use crate::hook;
use crate::r::{self, Kind, Protected, Sexp};
use crate::values;

pub struct Guard {
    query: Query,
    expected: Expected,
    /// Whether a promise that is still to be forced will do.
    accepts_unforced: bool,
}

enum Expected {
    Exactly(Found),
    Promise,
    Field,
    Data(Rc<Shape>),
    Closure(Rc<Definition>),
    Builtin(Protected),
    Foreign,
    Dots(Vec<Option<Sexp>>),
}

impl Guard {
    /// What the query finds now, if the code that relies on the guard is right for that. Data has yet to be checked
    /// against its shape.
    pub fn check(&self, setting: Setting, earlier: &[Found]) -> Option<Found> {
        let found = self.query.resolve(setting, earlier);
        let holds = match (&self.expected, found) {
            (_, Found::Object { unforced: Some(_), .. }) if !self.accepts_unforced => false,
            (Expected::Exactly(expected), _) => *expected == found,
            (Expected::Promise, Found::Promise(_))
            | (Expected::Field, Found::Field(_))
            | (Expected::Data(_), Found::Count(_)) => true,
            (Expected::Data(_), Found::Object { value, .. }) => !value.is_function(),
            (Expected::Builtin(builtin), Found::Object { value, .. }) => **builtin == value && !value.is_observed(),
            (Expected::Closure(definition), Found::Object { value, .. }) => {
                is_users(value) && value.body() == *definition.body && value.formals() == *definition.formals
            }
            (Expected::Foreign, Found::Object { value, .. }) => {
                value.is_function() && !is_users(value) && builtin_of(value).is_none()
            }
            (Expected::Dots(tags), Found::Dots(env)) => r::dots(env).map(|(tag, _)| tag).eq(tags.iter().copied()),
            _ => false,
        };
        holds.then_some(found)
    }

    pub fn shape(&self) -> Option<&Shape> {
        if let Expected::Data(shape) = &self.expected { Some(shape) } else { None }
    }

    /// The variable or function that the query looks up by name.
    pub fn symbol(&self) -> Option<Sexp> {
        if let Query::Variable(_, symbol) | Query::Function(_, symbol) = self.query { Some(symbol) } else { None }
    }

    pub fn awaits_promise(&self) -> bool {
        matches!(self.expected, Expected::Promise)
    }
}

pub fn is_users(function: Sexp) -> bool {
    function.kind() == Kind::Closure
        && !function.is_object()
        && !function.is_observed()
        && hook::is_user_env(function.closure_env())
}

/// The table's entry for one of R's own functions, under whatever name it was found.
pub fn builtin_of(function: Sexp) -> Option<&'static Builtin> {
    /// R has fewer functions of its own than this, unless a program keeps making copies.
    const MOST_KNOWN: usize = 4096;
    thread_local! {
        static BY_OBJECT: RefCell<FxHashMap<Sexp, (Protected, Option<&'static Builtin>)>> = RefCell::default();
        static UNLOADED: RefCell<Vec<(Sexp, &'static Builtin)>> =
            RefCell::new(table::all().map(|builtin| (Sexp::symbol(builtin.name), builtin)).collect());
    }
    if function.is_object() || function.is_observed() {
        return None;
    }
    BY_OBJECT.with_borrow_mut(|by_object| {
        if let Some(&(_, builtin)) = by_object.get(&function) {
            return builtin;
        }
        let package =
            if function.kind() == Kind::Closure { r::namespace_name(function.closure_env())? } else { "base" };
        // A function that someone holds has been loaded, so there is no need to load the others.
        UNLOADED.with_borrow_mut(|unloaded| {
            unloaded.retain(|&(symbol, builtin)| {
                let loaded = (builtin.package == package).then(|| r::loaded_value(package, symbol)).flatten();
                loaded.inspect(|&value| drop(by_object.insert(value, (Protected::new(value), Some(builtin))))).is_none()
            });
        });
        if by_object.len() < MOST_KNOWN {
            by_object.entry(function).or_insert_with(|| (Protected::new(function), None));
        }
        by_object.get(&function)?.1
    })
}

pub struct Recorder<'r> {
    setting: Setting<'r>,
    /// The shapes that earlier compilations have met. Without them, data is not looked at.
    earlier: Option<&'r mut FxHashMap<Question, Rc<Shape>>>,
    replies: FxHashMap<Question, Reply>,
    pub guards: Vec<Guard>,
    pub found: Vec<Found>,
    /// The strings whose addresses the code may hold.
    pub strings: FxHashMap<String, Protected>,
}

impl<'r> Recorder<'r> {
    pub fn for_survey(setting: Setting<'r>) -> Self {
        Recorder {
            setting,
            earlier: None,
            replies: FxHashMap::default(),
            guards: Vec::new(),
            found: Vec::new(),
            strings: FxHashMap::default(),
        }
    }

    pub fn new(setting: Setting<'r>, earlier: &'r mut FxHashMap<Question, Rc<Shape>>) -> Self {
        Recorder { earlier: Some(earlier), ..Recorder::for_survey(setting) }
    }

    fn function(function: Sexp) -> (Answer, Expected) {
        if is_users(function) {
            let definition = code::definition(function);
            let answer = definition
                .tree
                .clone()
                .map_or(Answer::Refused("is too large, or holds a negative zero"), Answer::Closure);
            return (answer, Expected::Closure(definition));
        }
        match builtin_of(function) {
            Some(builtin) => (Answer::Builtin(builtin.name), Expected::Builtin(Protected::new(function))),
            None => (Answer::Foreign, Expected::Foreign),
        }
    }

    fn data(&mut self, question: &Question, value: Sexp) -> (Answer, Expected) {
        let Some(earlier) = &mut self.earlier else { return (Answer::Yes, Expected::Foreign) };
        let shape = values::describe(value);
        let shape = Rc::new(match earlier.get(question) {
            Some(earlier) => values::generalised(shape, earlier, value),
            None => shape,
        });
        earlier.insert(question.clone(), shape.clone());
        let samples = values::samples(value, &shape).into();
        (Answer::Data { shape: shape.clone(), samples }, Expected::Data(shape))
    }
}

impl Services for Recorder<'_> {
    fn ask(&mut self, question: Question) -> Reply {
        if let Some(reply) = self.replies.get(&question) {
            return reply.clone();
        }
        let query = Query::new(&question);
        let found = query.resolve(self.setting, &self.found);
        let (answer, expected) = match found {
            Found::No => (Answer::No, Expected::Exactly(found)),
            Found::Yes => (Answer::Yes, Expected::Exactly(found)),
            Found::AtSite => (Answer::AtSite, Expected::Exactly(found)),
            Found::Missing => (Answer::Missing, Expected::Exactly(found)),
            Found::Refused(reason) => (Answer::Refused(reason), Expected::Exactly(found)),
            Found::Field(_) => (Answer::Yes, Expected::Field),
            Found::Promise(_) => (Answer::Promise, Expected::Promise),
            Found::Object { value, .. } if value.is_function() => Recorder::function(value),
            Found::Object { value, .. } => self.data(&question, value),
            Found::Count(count) => self.data(&question, *Protected::new(Sexp::integer(count))),
            Found::Dots(env) => {
                let tags: Vec<_> = r::dots(env).map(|(tag, _)| tag).collect();
                let names =
                    tags.iter().map(|tag| tag.map_or(Some(None), |tag| tag.name().map(|name| Some(name.into()))));
                let is_plain = r::dots(env).all(|(_, binding)| binding != r::Binding::Missing);
                let names = names.collect::<Option<_>>().filter(|_| is_plain);
                (names.map_or(Answer::Refused("holds an empty argument"), Answer::Dots), Expected::Dots(tags))
            }
        };
        let unforced = matches!(found, Found::Object { unforced: Some(_), .. });
        let reply = Reply { probe: Probe(self.guards.len()), answer, unforced };
        self.guards.push(Guard { query, expected, accepts_unforced: unforced });
        self.found.push(found);
        self.replies.insert(question, reply.clone());
        reply
    }

    fn string(&mut self, text: Option<&str>) -> usize {
        let Some(text) = text else { return Sexp::na_string().address() };
        self.strings.entry(text.to_owned()).or_insert_with(|| Protected::new(Sexp::char(text))).address()
    }
}
