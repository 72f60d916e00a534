//! purrr's maps. Wherever purrr would recycle, coerce with a check or fail, it makes the call itself.

use alchemy_air::tree::Name;
use alchemy_air::value::{Attributes, Labels, List, Mode, Value};

use super::apply;
use super::maps::{Feed, collection, map_in_step, named_fields, single_elements};
use crate::arguments::Arguments;
use crate::caller::{Caller, Promise};
use crate::table::Builtin;
use crate::vector::strings;
use crate::{Outcome, unsupported};

/// The collections of a map, each with the name under which its elements are passed.
type Collections = Vec<(Option<Name>, Value)>;

/// A map for each type of result.
macro_rules! families {
    ($($name:literal, $formals:expr, $collections:ident;)*) => {
        &[
            Builtin::syntax("~"),
            $(
                families!(@one $name, $formals, $collections, None),
                families!(@one concat!($name, "_lgl"), $formals, $collections, Some(Mode::Logical)),
                families!(@one concat!($name, "_int"), $formals, $collections, Some(Mode::Integer)),
                families!(@one concat!($name, "_dbl"), $formals, $collections, Some(Mode::Double)),
                families!(@one concat!($name, "_chr"), $formals, $collections, Some(Mode::Character)),
            )*
        ]
    };
    (@one $name:expr, $formals:expr, $collections:ident, $mode:expr) => {
        Builtin::lazy($name, $formals, |caller, args| {
            let (collections, function) = $collections(caller, args)?;
            map(caller, collections, function, args, $mode)
        })
        .from("purrr")
    };
}

pub const BUILTINS: &[Builtin] = families! {
    "map", &[".x", ".f", "...", "!.progress"], one;
    "map2", &[".x", ".y", ".f", "...", "!.progress"], two;
    "pmap", &[".l", ".f", "...", "!.progress"], several;
    "imap", &[".x", ".f", "...", "!.progress"], indexed;
};

fn one(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<(Collections, Promise)> {
    Ok((vec![(None, caller.force(*args.required(0)?)?)], *args.required(1)?))
}

fn two(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<(Collections, Promise)> {
    let (x, y) = (caller.force(*args.required(0)?)?, caller.force(*args.required(1)?)?);
    Ok((vec![(None, x), (None, y)], *args.required(2)?))
}

fn several(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<(Collections, Promise)> {
    let Value::Record(record) = caller.force(*args.required(0)?)? else {
        return unsupported("the collections of `pmap` are not known when compiling");
    };
    Ok((named_fields(&record), *args.required(1)?))
}

fn indexed(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<(Collections, Promise)> {
    let x = caller.force(*args.required(0)?)?;
    let e = caller.emitter();
    let index = match e.names(&x)? {
        Labels::None => apply(e, "seq_along", &[&x])?,
        Labels::Known(names) => strings(&names).into(),
        _ => return unsupported("names are read that only R works out"),
    };
    Ok((vec![(None, x), (None, index)], *args.required(1)?))
}

fn map(
    caller: &mut dyn Caller,
    collections: Collections,
    function: Promise,
    args: &Arguments<Promise>,
    mode: Option<Mode>,
) -> Outcome<Value> {
    let function = caller.lambda(function)?;
    // purrr wraps a primitive in a closure, which matches names in its own way.
    let has_names =
        collections.iter().any(|(name, _)| name.is_some()) || args.dots.iter().any(|dot| dot.name.is_some());
    if has_names && caller.builtin_name(&function).is_some() {
        return unsupported("purrr passes names to one of R's own functions");
    }
    let e = caller.emitter();
    let collections = collections.into_iter().map(|(name, whole)| Ok((name, collection(e, &whole)?)));
    let collections = collections.collect::<Outcome<Vec<_>>>()?;
    let names = match collections.first().map_or(Ok(Labels::None), |(_, first)| e.names(first))? {
        Labels::Perhaps(_) => Labels::Unknown,
        names => names,
    };
    let results = map_in_step(caller, &function, collections, args.dots.iter().cloned().map(Feed::Same).collect())?;
    let Some(mode) = mode else { return Ok(Value::List(List { names, ..results })) };
    let e = caller.emitter();
    let flat = single_elements(e, &results)?;
    let common = e.common_mode(mode, [flat.mode])?;
    let fits = e.has_rank(common, mode);
    e.require(fits, "the results of a map are not of the type that it promises")?;
    let flat = match mode {
        Mode::Logical | Mode::Character if flat.mode == mode => flat,
        Mode::Logical => apply(e, "as.logical", &[&flat.into()]).and_then(|flat| e.vector(&flat))?,
        Mode::Integer => apply(e, "as.integer", &[&flat.into()]).and_then(|flat| e.vector(&flat))?,
        _ => e.widened(&flat, mode)?,
    };
    Ok(flat.with(Attributes::named(names)).into())
}
