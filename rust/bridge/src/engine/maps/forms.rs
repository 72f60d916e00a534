//! What is particular to each of base's maps: where its arguments are, how R makes one call, and what it returns.

use alchemy_air::program::Over;
use alchemy_air::tree::Name;

use super::margins::Apply;
use super::results::Results;
use super::simplify::{Flat, flat};
use super::{Calls, MapKind};
use crate::code::ascii_text;
use crate::engine::Offer;
use crate::engine::questions::peek_value;
use crate::r::{self, Kind, Protected, Sexp, Unwind, symbol};

pub trait Form {
    fn calls(&self) -> &Calls;

    /// The name of the function that the user called.
    fn name(&self) -> &'static str;

    /// That function's frame.
    fn outermost_frame(&self) -> Sexp {
        self.calls().frame
    }

    /// Whether single doubles are good results that end up in one vector.
    fn joins_doubles(&self) -> bool {
        false
    }

    /// Whether R may make this call for us. If not, the map ends before it.
    fn may_call_in_r(&mut self, _index: usize, _so_far: Option<Sexp>) -> bool {
        true
    }

    /// Whether R goes on from the results so far if `finish` declines.
    fn keeps_partial_work(&self) -> bool {
        true
    }

    /// Makes one call exactly as base's function would. `so_far` holds the results before it, unless they are doubles
    /// that are to be joined.
    fn call_in_r(&mut self, index: usize, so_far: Option<Sexp>) -> Result<Sexp, Unwind>;

    fn finish(&mut self, results: Results) -> Result<Offer, Unwind>;
}

/// `None` for arguments that base's function must deal with.
pub fn read(kind: MapKind, frame: Sexp) -> Result<Option<Box<dyn Form>>, Unwind> {
    let variable = |symbol: Sexp| r::eval(symbol, frame);
    let function = variable(symbol!("FUN"))?;
    let over = |over: Over, x: Sexp, length: usize| Calls {
        passes_dots: true,
        ..Calls::new(frame, function, length, vec![(None, over, x)])
    };
    Ok(match kind {
        MapKind::Lapply => {
            let x = variable(symbol!("X"))?;
            is_collection(x).then(|| Box::new(Lapply::new(over(Over::Elements, x, x.len()))) as _)
        }
        MapKind::Vapply => {
            let (x, template, uses_names) =
                (variable(symbol!("X"))?, variable(symbol!("FUN.VALUE"))?, variable(symbol!("USE.NAMES"))?);
            let is_plain = is_collection(x) && is_collection(template) && flag(uses_names).is_some();
            is_plain.then(|| {
                Box::new(Vapply { calls: over(Over::Elements, x, x.len()), template, uses_names, checked: 0 }) as _
            })
        }
        MapKind::Mapply => Mapply::new(frame, function, variable(symbol!("dots"))?, variable(symbol!("MoreArgs"))?)
            .map(|map| Box::new(map) as _),
        _ => {
            let (x, dim, margins) = (variable(symbol!("X"))?, variable(symbol!("d"))?, variable(symbol!("s.ans"))?);
            let margins: Vec<i32> = (0..margins.len()).map(|at| margins.integer_at(at)).collect();
            let calls = match margins[..] {
                _ if dim.len() != 2 || x.is_empty() || x.kind() == Kind::List || !is_collection(x) => None,
                [margin @ 1..=2] => {
                    Some(over(Over::Margin(margin as usize - 1), x, dim.integer_at(margin as usize - 1) as usize))
                }
                [1, 2] if variable(symbol!("s.call"))?.is_empty() => Some(over(Over::Elements, x, x.len())),
                _ => None,
            };
            calls.and_then(Apply::new).map(|map| Box::new(map) as _)
        }
    })
}

pub fn is_collection(x: Sexp) -> bool {
    matches!(x.kind(), Kind::Logical | Kind::Integer | Kind::Double | Kind::String | Kind::List)
        && !x.is_object()
        && x.len() <= i32::MAX as usize
}

/// Whether a typed map takes a result of one type for another without a look at its value.
pub fn widens(from: Kind, to: Kind) -> bool {
    from == to || matches!((from, to), (Kind::Logical, Kind::Integer | Kind::Double) | (Kind::Integer, Kind::Double))
}

pub fn flag(value: Sexp) -> Option<bool> {
    (value.kind() == Kind::Logical && value.len() == 1 && !value.is_na_at(0)).then(|| value.is_true())
}

/// The names under which the elements of a list are passed, if they are ASCII.
pub fn tags(list: Sexp) -> Option<Vec<Option<Name>>> {
    let Some(names) = list.attribute(symbol!("names")) else { return Some(vec![None; list.len()]) };
    names.elements().map(|name| ascii_text(name).map(|name| (!name.is_empty()).then_some(name))).collect()
}

/// The frame of base's function of this name, if that is what called the function running in `frame`.
fn called_by(frame: Sexp, name: Sexp) -> Option<Sexp> {
    let caller = r::caller(frame);
    (r::loaded_value("base", name) == Some(r::running_function(caller))).then_some(caller)
}

/// The names that a map gives its results. Strings can stand for their own.
fn names_of(x: Sexp, strings_name: bool) -> Option<Sexp> {
    match x.attribute(symbol!("names")) {
        _ if x.attribute(symbol!("dim")).is_some_and(|dim| dim.len() == 1) => None,
        None if strings_name && x.kind() == Kind::String => (!x.has_attributes()).then_some(x),
        names => Some(names.unwrap_or(Sexp::null())),
    }
}

/// The result of `sapply` or `mapply`, if the results make a plain vector or matrix and the options are at hand.
fn simplified(
    results: &Results,
    x: Sexp,
    length: usize,
    frame: Sexp,
    simplify: Sexp,
    keeps_own_names: bool,
) -> Result<Option<Offer>, Unwind> {
    let option = |symbol: Sexp| peek_value(frame, symbol).ok().and_then(flag);
    let is_array =
        |value: Sexp| value.kind() == Kind::String && value.len() == 1 && value.element(0).bytes() == b"array";
    let makes_arrays = peek_value(frame, simplify).is_ok_and(|value| is_array(value) && !value.has_attributes());
    let simplifies = makes_arrays || option(simplify) == Some(true);
    let (true, Some(uses_names)) = (simplifies, option(symbol!("USE.NAMES"))) else { return Ok(None) };
    let names = if uses_names || keeps_own_names { names_of(x, uses_names) } else { Some(Sexp::null()) };
    let Some(names) = names.filter(|names| names.is_null() || names.len() == length) else { return Ok(None) };
    // With one named element for each result, R pastes the two names together.
    let flat = flat(&results.held, length)?
        .filter(|flat| (flat.width > 1 || !flat.has_names) && !(makes_arrays && flat.has_dim));
    Ok(flat.map(|flat| {
        let row_names = flat.first_names.clone();
        Offer::Return { value: flat.labelled(*row_names, names), visible: true, from: frame }
    }))
}

pub fn ran(value: Protected) -> Offer {
    Offer::Ran { value, visible: true }
}

/// `FUN(X[[i]], ...)`
fn call_on_element(frame: Sexp, index: usize) -> Result<Sexp, Unwind> {
    r::assign(frame, symbol!("i"), Sexp::integer(index as i32 + 1))?;
    let element = Sexp::call(symbol!("[["), &[symbol!("X"), symbol!("i")]);
    r::force_and_call(*Sexp::call(symbol!("FUN"), &[*element, symbol!("...")]), 1, frame)
}

struct Lapply {
    calls: Calls,
    /// The name and frame of the function that the user called.
    outermost: (&'static str, Sexp),
    /// The frame of the `sapply` that made the call.
    simplifier: Option<Sexp>,
}

impl Lapply {
    fn new(calls: Calls) -> Lapply {
        let frame = calls.frame;
        let simplifier = called_by(frame, symbol!("sapply"));
        let outermost = match simplifier {
            Some(own) => called_by(own, symbol!("replicate")).map_or(("sapply", own), |outer| ("replicate", outer)),
            None if let Some(outer) = called_by(frame, symbol!("Filter")) => ("Filter", outer),
            None => called_by(frame, symbol!("tapply")).map_or(("lapply", frame), |outer| ("tapply", outer)),
        };
        Lapply { calls, outermost, simplifier }
    }
}

impl Form for Lapply {
    fn calls(&self) -> &Calls {
        &self.calls
    }

    fn name(&self) -> &'static str {
        self.outermost.0
    }

    fn outermost_frame(&self) -> Sexp {
        self.outermost.1
    }

    fn joins_doubles(&self) -> bool {
        self.simplifier.is_some()
    }

    fn call_in_r(&mut self, index: usize, _: Option<Sexp>) -> Result<Sexp, Unwind> {
        call_on_element(self.calls.frame, index)
    }

    fn finish(&mut self, results: Results) -> Result<Offer, Unwind> {
        let (x, length) = (self.calls.arguments[0].2, self.calls.length);
        // `lapply` may have turned the argument of `sapply` into a list, and the strings that name results are the former's.
        if let Some(frame) = self
            .simplifier
            .filter(|&frame| peek_value(frame, symbol!("X")).is_ok_and(|own| own == x || own.kind() != Kind::String))
            && let Some(offer) = simplified(&results, x, length, frame, symbol!("simplify"), true)?
        {
            return Ok(offer);
        }
        // `Filter` only joins the results.
        if self.name() == "Filter"
            && let Some(flat) = flat(&results.held, length)?
        {
            return Ok(ran(flat.values));
        }
        let list = results.held.into_list(length)?;
        list.set_attribute(symbol!("names"), x.names());
        Ok(ran(list))
    }
}

struct Vapply {
    calls: Calls,
    template: Sexp,
    uses_names: Sexp,
    /// How many results are known to fit the template.
    checked: usize,
}

impl Vapply {
    fn fits(&self, kind: Kind, length: usize) -> bool {
        length == self.template.len() && widens(kind, self.template.kind())
    }

    /// Lets R's own `vapply` check and combine results, by mapping `(` over them.
    fn combine_in_r(&self, results: Sexp) -> Result<Protected, Unwind> {
        let env = Protected::new(r::eval(
            *Sexp::call(symbol!("new.env"), &[Sexp::logical(false), Sexp::base_env()]),
            Sexp::base_env(),
        )?);
        let variables = [
            (symbol!("X"), results),
            (symbol!("FUN"), Sexp::base_function(symbol!("("))),
            (symbol!("..."), Sexp::missing_arg()),
        ];
        variables.into_iter().try_for_each(|(symbol, value)| r::assign(*env, symbol, value))?;
        let internal = Sexp::call(symbol!("vapply"), &[symbol!("X"), symbol!("FUN"), self.template, self.uses_names]);
        r::eval(*Sexp::call(symbol!(".Internal"), &[*internal]), *env).map(Protected::new)
    }

    fn fit_quickly(&self, flat: Flat) -> Option<Protected> {
        let x = self.calls.arguments[0].2;
        let is_plain = flat.values.kind() == self.template.kind() && self.template.attribute(symbol!("dim")).is_none();
        let names = names_of(x, true).filter(|_| is_plain && flat.width == self.template.len())?;
        let row_names =
            self.template.attribute(symbol!("names")).map_or_else(|| flat.first_names.clone(), Protected::new);
        Some(if self.uses_names.is_true() {
            flat.labelled(*row_names, names)
        } else {
            flat.labelled(Sexp::null(), Sexp::null())
        })
    }
}

impl Form for Vapply {
    fn calls(&self) -> &Calls {
        &self.calls
    }

    fn name(&self) -> &'static str {
        "vapply"
    }

    fn joins_doubles(&self) -> bool {
        self.fits(Kind::Double, 1)
    }

    fn call_in_r(&mut self, index: usize, so_far: Option<Sexp>) -> Result<Sexp, Unwind> {
        // R would not have come to this call after a result that does not fit.
        let unchecked = std::mem::replace(&mut self.checked, index)..index;
        if let Some(so_far) = so_far
            && !unchecked.map(|at| so_far.element(at)).all(|result| self.fits(result.kind(), result.len()))
        {
            let earlier = Sexp::list(&so_far.elements().take(index).collect::<Vec<_>>());
            self.combine_in_r(*earlier)?;
        }
        call_on_element(self.calls.frame, index)
    }

    fn finish(&mut self, results: Results) -> Result<Offer, Unwind> {
        let (x, length) = (self.calls.arguments[0].2, self.calls.length);
        if let Some(value) = flat(&results.held, length)?.and_then(|flat| self.fit_quickly(flat)) {
            return Ok(ran(value));
        }
        let list = results.held.into_list(length)?;
        list.set_attribute(
            symbol!("names"),
            if x.names().is_null() && x.kind() == Kind::String { x } else { x.names() },
        );
        self.combine_in_r(*list).map(ran)
    }
}

struct Mapply {
    calls: Calls,
    /// How many of the arguments vary.
    varying: usize,
    /// R keeps one call and changes the indices in it, which shows in the calls of deferred warnings.
    call: Option<(Protected, Vec<Protected>)>,
}

impl Mapply {
    fn new(frame: Sexp, function: Sexp, dots: Sexp, more: Sexp) -> Option<Mapply> {
        let length = dots.elements().map(Sexp::len).max()?;
        let fits = |x: Sexp| is_collection(x) && !x.is_empty() && length.is_multiple_of(x.len());
        let evaluates_to_itself =
            |value: Sexp| !matches!(value.kind(), Kind::Symbol | Kind::Call | Kind::Promise | Kind::Bytecode);
        let more_is_plain = more.is_null()
            || (more.kind() == Kind::List && !more.is_object() && more.elements().all(evaluates_to_itself));
        if !dots.elements().all(fits) || !more_is_plain {
            return None;
        }
        let over = |x: Sexp| if x.len() == length { Over::Elements } else { Over::Recycled };
        let varying = tags(dots)?.into_iter().zip(dots.elements()).map(|(name, x)| (name, over(x), x));
        let whole = tags(more)?.into_iter().enumerate().map(|(at, name)| (name, Over::Whole, more.element(at)));
        let calls = Calls::new(frame, function, length, varying.chain(whole).collect());
        Some(Mapply { calls, varying: dots.len(), call: None })
    }

    /// Points the call at the elements for this index.
    fn aim(&mut self, index: usize) -> Sexp {
        let (calls, varying) = (&self.calls, self.varying);
        let (call, indices) = self.call.get_or_insert_with(|| {
            let indices: Vec<_> = (0..varying).map(|_| Sexp::from_integers(&[1])).collect();
            let argument = |(at, (.., whole)): (usize, &(_, _, Sexp))| match indices.get(at) {
                Some(index) => {
                    let collection =
                        Sexp::call(symbol!("[["), &[symbol!("dots"), *Sexp::from_integers(&[at as i32 + 1])]);
                    Sexp::call(symbol!("[["), &[*collection, **index])
                }
                None => Protected::new(*whole),
            };
            let arguments: Vec<_> = calls.arguments.iter().enumerate().map(argument).collect();
            let call = Sexp::call(calls.function, &arguments.iter().map(Protected::get).collect::<Vec<_>>());
            calls.name_arguments(*call);
            (call, indices)
        });
        for (position, (.., whole)) in indices.iter().zip(&calls.arguments) {
            // SAFETY: the vector is ours and no ALTREP, and no other slice of it is in use.
            unsafe { position.integers_mut()[0] = (index % whole.len()) as i32 + 1 };
        }
        call.get()
    }
}

impl Form for Mapply {
    fn calls(&self) -> &Calls {
        &self.calls
    }

    fn name(&self) -> &'static str {
        if called_by(self.calls.frame, symbol!("Map")).is_some() { "Map" } else { "mapply" }
    }

    fn joins_doubles(&self) -> bool {
        self.name() == "mapply"
    }

    fn outermost_frame(&self) -> Sexp {
        called_by(self.calls.frame, symbol!("Map")).unwrap_or(self.calls.frame)
    }

    fn call_in_r(&mut self, index: usize, _: Option<Sexp>) -> Result<Sexp, Unwind> {
        r::force_and_call(self.aim(index), self.varying, self.calls.frame)
    }

    fn finish(&mut self, results: Results) -> Result<Offer, Unwind> {
        let Calls { frame, length, .. } = self.calls;
        if self.call.is_some() {
            self.aim(length - 1);
        }
        match simplified(&results, self.calls.arguments[0].2, length, frame, symbol!("SIMPLIFY"), false)? {
            Some(offer) => Ok(offer),
            None => results.held.into_list(length).map(ran),
        }
    }
}
