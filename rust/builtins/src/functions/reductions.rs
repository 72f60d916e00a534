//! `Reduce`, which carries a value from call to call, and `Filter`.

use alchemy_air::program::Over;
use alchemy_air::shape::{Kind, Mapping, Path, Shape, Slot};
use alchemy_air::typed::{Array, Element, Kernel, Operand, Origin, Stmt, Type};
use alchemy_air::value::{List, Value};

use super::apply;
use super::combining::unlist;
use super::maps::{Feed, collection, map_all, option, single_elements};
use crate::arguments::{Arguments, Supplied};
use crate::caller::{Caller, Promise};
use crate::select::nth;
use crate::table::Builtin;
use crate::{Emitter, Outcome, unsupported};

/// Shapes only widen, so more tries than this are needed only by a value that nests itself.
const MOST_TRIES: usize = 8;

pub const BUILTINS: &[Builtin] = &[
    Builtin::lazy("Reduce", &["f", "x", "init", "right", "accumulate", "!simplify"], reduce),
    Builtin::lazy("Filter", &["f", "x"], filter),
];

struct Reduction {
    function: Value,
    elements: Value,
    initial: Value,
    /// The index of the element for the first call, and the number of calls.
    first: Operand,
    calls: Operand,
    from_right: bool,
    accumulates: bool,
}

enum Attempt {
    Settled(Value),
    /// The function gives a value that the shape which was tried does not hold.
    Wider(Shape),
}

/// Gives each part of a shape a variable or an array of the kernel.
struct NewHome<'k>(&'k mut Kernel);

impl Mapping<Slot, Slot> for NewHome<'_> {
    fn atom(&mut self, _: Path, _: &dyn Fn(Type) -> Kind, slot: &Slot) -> Slot {
        Slot { index: self.0.new_var(slot.kind.ty(), false).0, ..*slot }
    }

    fn array(&mut self, _: Path, element: Element, _: Array) -> Array {
        self.0.new_array(element, false)
    }
}

fn send_home(e: &mut Emitter, value: &Value, home: &Shape) -> Outcome<()> {
    let (value, home) = (e.conform(value, home)?.contents(), home.contents());
    for (&(_, to), &(_, from)) in home.arrays.iter().zip(&value.arrays).filter(|(to, from)| to.1 != from.1) {
        e.push(Stmt::Move { to, from });
    }
    home.atoms.iter().zip(&value.atoms).for_each(|((_, slot), &(_, atom))| e.set(slot.var(), atom));
    Ok(())
}

fn fetch(e: &mut Emitter, home: &Shape) -> Value {
    home.map_atoms(|slot| {
        let atom = e.get(slot.var());
        e.declare_range(atom, slot.kind.range());
        atom
    })
}

fn reduce(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<Value> {
    let (x, function) = (caller.force(*args.required(1)?)?, caller.function(*args.required(0)?)?);
    let (from_right, accumulates) = (option(caller, args.get(3), false)?, option(caller, args.get(4), false)?);
    let initial = args.get(2).map(|&initial| caller.force(initial)).transpose()?;
    caller.prepare_calls(&function, &[]);
    let e = caller.emitter();
    let elements = collection(e, &x)?;
    let length = e.length(&elements)?;
    e.require_less(Operand::ZERO, length, "a collection is empty")?;
    let taken = Operand::Int(initial.is_none().into());
    let (calls, last) = (e.subtract(length, taken), e.subtract(length, Operand::ONE));
    let initial = initial.map_or_else(|| nth(e, &elements, if from_right { last } else { Operand::ZERO }), Ok)?;
    let first = if from_right { e.subtract(last, taken) } else { taken };
    let mut shape = e.shape_of(&initial).settled();
    let reduction = Reduction { function, elements, initial, first, calls, from_right, accumulates };
    for _ in 0..MOST_TRIES {
        caller.emitter().open();
        let attempt = reduction.emit(caller, &shape);
        if let Ok(Attempt::Settled(result)) = attempt {
            caller.emitter().dissolve();
            return Ok(result);
        }
        caller.emitter().close();
        if let Attempt::Wider(wider) = attempt? {
            shape = wider;
        }
    }
    unsupported("the type of the value that `Reduce` carries does not settle")
}

impl Reduction {
    /// Emits the loop on the assumption that `shape` holds every value that is carried.
    fn emit(&self, caller: &mut dyn Caller, shape: &Shape) -> Outcome<Attempt> {
        let e = caller.emitter();
        let (element, home) = (e.element_shape([shape.clone()])?, shape.map(&mut NewHome(&mut e.kernel)));
        send_home(e, &self.initial, &home)?;
        let length = e.add(self.calls, Operand::ONE);
        let history = self.accumulates.then(|| e.new_list(element, length));
        self.record(e, history.as_ref(), Operand::ZERO, &self.initial)?;

        let mut each = e.new_for(Origin::Sequence, Operand::ZERO, self.calls);
        e.open();
        let wider = self.round(caller, &home, history.as_ref(), Operand::Temp(each.index));
        let e = caller.emitter();
        each.body = e.close();
        if let Some(wider) = wider? {
            return Ok(Attempt::Wider(wider));
        }
        e.push(Stmt::For(each));
        Ok(Attempt::Settled(match history {
            Some(history) => unlisted_if_single(e, history)?,
            None => fetch(e, &home),
        }))
    }

    /// Emits one call, unless its result needs the wider shape that this returns.
    fn round(
        &self,
        caller: &mut dyn Caller,
        home: &Shape,
        history: Option<&List>,
        done: Operand,
    ) -> Outcome<Option<Shape>> {
        let e = caller.emitter();
        e.poll();
        let index = if self.from_right { e.subtract(self.first, done) } else { e.add(self.first, done) };
        let (carried, element) = (fetch(e, home), nth(e, &self.elements, index)?);
        let operands = if self.from_right { [element, carried] } else { [carried, element] };
        let arguments = operands.map(|operand| Supplied::unnamed(caller.promise_of(operand)));
        let result = caller.call(&self.function, arguments.into())?;
        let e = caller.emitter();
        let Some(wider) = home.join(&e.shape_of(&result)) else {
            return unsupported("`Reduce` carries values of different kinds");
        };
        if wider != home.renumbered() {
            return Ok(Some(wider));
        }
        let done = e.add(done, Operand::ONE);
        self.record(e, history, done, &result)?;
        send_home(e, &result, home).map(|()| None)
    }

    /// Stores the value that is carried after this many calls.
    fn record(&self, e: &mut Emitter, history: Option<&List>, done: Operand, value: &Value) -> Outcome<()> {
        let Some(history) = history else { return Ok(()) };
        let at = if self.from_right { e.subtract(self.calls, done) } else { done };
        e.conform(value, &history.element).map(|row| e.store_row(history, at, &row))
    }
}

fn unlisted_if_single(e: &mut Emitter, history: List) -> Outcome<Value> {
    match e.row(&history, Operand::ZERO) {
        Value::Vector(first) if first.is_scalar() => return unlist(e, &history).map(Value::from),
        // Storing NULL would shorten R's list.
        Value::Null | Value::OrNull { .. } => return unsupported("`Reduce` accumulates NULL"),
        _ => {}
    }
    let other = e.position(history.length, |e, index| {
        let row = e.row(&history, index);
        e.length(&row).map(|own| e.not_equal(own, Operand::ONE))
    })?;
    e.require_less(other, history.length, "`Reduce` accumulates values of length one in a list")?;
    Ok(Value::List(history))
}

fn filter(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<Value> {
    let (function, x) = (caller.function(*args.required(0)?)?, caller.force(*args.required(1)?)?);
    let e = caller.emitter();
    let elements = collection(e, &x)?;
    let length = e.length(&elements)?;
    let verdicts = map_all(caller, &function, &[Feed::Part(None, Over::Elements, elements)], length)?;
    let e = caller.emitter();
    let verdicts = single_elements(e, &verdicts)?.into();
    let verdicts = apply(e, "as.logical", &[&verdicts])?;
    let kept = apply(e, "which", &[&verdicts])?;
    apply(e, "[", &[&x, &kept])
}
