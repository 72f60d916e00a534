//! R's rules for matching the arguments of a call to a function's formals.

use alchemy_air::services::{Answer, Question};
use alchemy_air::tree::Name;
use alchemy_air::value::Value;

use crate::{Emitter, Outcome, unsupported};

pub const DOTS: &str = "...";

#[derive(Clone, Debug, PartialEq)]
pub struct Supplied<T> {
    pub name: Option<Name>,
    /// Nothing for an empty argument, as in `m[i, ]`.
    pub value: Option<T>,
}

impl<T> Supplied<T> {
    pub fn unnamed(value: T) -> Self {
        Supplied { name: None, value: Some(value) }
    }
}

#[derive(Debug)]
pub struct Arguments<T = Value> {
    /// One for each formal, `...` included.
    pub formals: Vec<Option<T>>,
    pub dots: Vec<Supplied<T>>,
    /// The positions in `dots` that may have been written as a bare name, which `cbind` and `rbind` use as a label.
    pub symbols: Vec<usize>,
}

impl<T> Arguments<T> {
    pub fn get(&self, position: usize) -> Option<&T> {
        self.formals.get(position)?.as_ref()
    }

    pub fn required(&self, position: usize) -> Outcome<&T> {
        self.get(position).map_or_else(|| unsupported("an argument is missing"), Ok)
    }

    /// The arguments in `...`, none of which may be empty.
    pub fn dot_values(&self) -> Outcome<Vec<&T>> {
        let values = self.dots.iter().map(|dot| dot.value.as_ref()).collect::<Option<_>>();
        values.map_or_else(|| unsupported("an argument is empty"), Ok)
    }
}

/// Matches whole names first, then the beginnings of names, then positions.
pub fn match_arguments<T>(e: &mut Emitter, formals: &[&str], supplied: Vec<Supplied<T>>) -> Outcome<Arguments<T>> {
    const MISMATCH: &str = "the arguments do not match the function's";
    let dots_at = formals.iter().position(|&formal| formal == DOTS);
    let before_dots = dots_at.unwrap_or(formals.len());
    let mut places: Vec<Option<usize>> = (supplied.iter())
        .map(|argument| formals.iter().position(|&formal| formal != DOTS && argument.name.as_deref() == Some(formal)))
        .collect();
    let exact = places.clone();
    for (place, argument) in places.iter_mut().zip(&supplied) {
        let (None, Some(name)) = (&place, &argument.name) else { continue };
        let mut candidates =
            (0..before_dots).filter(|&at| formals[at].starts_with(&**name) && !exact.contains(&Some(at)));
        *place = candidates.next();
        let mut warns = || matches!(e.services.ask(Question::Option("warnPartialMatchArgs")).answer, Answer::Yes);
        if candidates.next().is_some() || (place.is_some() && warns()) {
            return unsupported(MISMATCH);
        }
    }
    let named = places.clone();
    let mut free = (0..before_dots).filter(|&at| !named.contains(&Some(at)));
    let mut matched =
        Arguments { formals: formals.iter().map(|_| None).collect(), dots: Vec::new(), symbols: Vec::new() };
    for (place, argument) in places.into_iter().zip(supplied) {
        // R lets a position fill a formal that an empty argument has named, which is too odd to follow.
        if place.is_some() && argument.value.is_none() {
            return unsupported(MISMATCH);
        }
        match place.or_else(|| argument.name.is_none().then(|| free.next()).flatten()) {
            Some(at) if matched.formals[at].is_none() => matched.formals[at] = argument.value,
            None if dots_at.is_some() => matched.dots.push(argument),
            _ => return unsupported(MISMATCH),
        }
    }
    Ok(matched)
}
