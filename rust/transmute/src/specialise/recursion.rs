//! Functions that call themselves. They cannot be inlined, so each becomes a function of the kernel.

use std::rc::Rc;

use alchemy_air::program::Position;
use alchemy_air::services::Question;
use alchemy_air::shape::{Kind, Path, Shape};
use alchemy_air::tree::FuncDef;
use alchemy_air::typed::{Argument, Function, FunctionId, Operand, Stmt, Temp, Type};
use alchemy_air::value::{Base, Data, Place, Value, Vector};
use alchemy_builtins::arguments::Arguments;
use alchemy_builtins::caller::{Caller, Promise};
use alchemy_builtins::{Outcome, unsupported};
use rustc_hash::FxHashMap;

use super::inputs::Opening;
use super::scopes::{Binding, Enclosure, SITE, State};
use super::{Specialiser, widen};

const KINDS_DIFFER: &str = "a function that calls itself takes or returns values of different kinds";

/// The shapes of a function's arguments and result, as far as they have been seen.
#[derive(Default)]
pub struct Signature {
    arguments: FxHashMap<usize, Option<Shape>>,
    result: Option<Option<Shape>>,
}

/// Exits lead to the calling statement, so each such statement has its own copy of a function.
type Key = (*const FuncDef, Vec<Option<Shape>>, *const Position, bool);

#[derive(Default)]
pub struct Instances {
    known: Vec<(Key, FunctionId)>,
    /// How many more calls deep the function being built may go.
    headroom: Option<Operand>,
}

impl Instances {
    pub fn is_inside(&self) -> bool {
        self.headroom.is_some()
    }
}

impl Specialiser<'_, '_> {
    pub(super) fn invoke(
        &mut self,
        definition: &Rc<FuncDef>,
        enclosure: Enclosure,
        matched: Arguments<Promise>,
    ) -> Outcome<Value> {
        if !matched.dots.is_empty() {
            return unsupported("a function that calls itself takes `...`");
        }
        let headroom = match self.instances.headroom {
            Some(headroom) => headroom,
            None => self.input(Question::Headroom, "the depth of calls").and_then(|depth| self.e.number(&depth))?.value,
        };
        self.e.require_less(Operand::ZERO, headroom, "calls are nested too deeply")?;
        let (mut arguments, mut shapes) = (vec![Argument::Scalar(self.e.subtract(headroom, Operand::ONE))], Vec::new());
        for (at, promise) in matched.formals.iter().enumerate() {
            let value = promise.map(|promise| self.force_early(promise)).transpose()?;
            shapes.push(value.map(|value| self.pass(definition, at, &value, &mut arguments)).transpose()?);
        }
        let position = self.e.position.as_ref().map_or(std::ptr::null(), Rc::as_ptr);
        let key = (Rc::as_ptr(definition), shapes, position, self.early);
        let function = match self.instances.known.iter().find(|(known, _)| *known == key) {
            Some(&(_, function)) => function,
            None => self.instantiate(definition, enclosure, key),
        };
        let Some(Some(shape)) = self.findings.recursive[&Rc::as_ptr(definition)].result.clone() else {
            return unsupported(KINDS_DIFFER);
        };
        let (value, results) = self.parameters(&shape);
        self.e.push(Stmt::Invoke { function, arguments, results });
        self.visible = (!mentions_invisible(definition)).then_some(true);
        Ok(value)
    }

    /// Adds an argument's atoms to a call, and gives its shape.
    fn pass(
        &mut self,
        definition: &Rc<FuncDef>,
        at: usize,
        value: &Value,
        arguments: &mut Vec<Argument>,
    ) -> Outcome<Shape> {
        if let Value::Function(function) = *value {
            return Ok(Value::Function(function));
        }
        let own = self.e.shape_of(value).settled().frozen().renumbered();
        let signature = self.findings.recursive.get_mut(&Rc::as_ptr(definition)).expect("the function is recursive");
        let known = signature.arguments.entry(at).or_insert_with(|| Some(own.clone()));
        let mut wider = known.clone();
        widen(&mut wider, &own, &mut false);
        wider = wider.map(|shape| shape.frozen().renumbered());
        self.findings.grew |= wider != *known;
        *known = wider.clone();
        let Some(shape) = wider else { return unsupported(KINDS_DIFFER) };
        // A long vector is lent for the call. Freezing it would keep a copy until the kernel ends.
        let mut lent = None;
        let mut value = value.clone();
        if let (Value::Vector(vector), Value::Vector(Vector { data: Data::Stored { .. }, mode, .. })) =
            (&mut value, &shape)
            && vector.mode.element() == mode.element()
        {
            lent = Some(self.e.contiguous(vector, vector.mode)?);
            vector.data = Data::Stored { place: Place::whole(Base::Frozen(STAND_IN)), length: vector.length() };
        }
        let atoms = self.e.conform(&value, &shape)?.parts();
        arguments.extend(
            atoms
                .into_iter()
                .map(|(_, atom)| lent.filter(|_| atom == STAND_IN).map_or(Argument::Scalar(atom), Argument::Reads)),
        );
        Ok(shape)
    }

    /// A value of this shape, made of temporaries that are yet to be defined.
    fn parameters(&mut self, shape: &Shape) -> (Value, Vec<Temp>) {
        let mut temps = Vec::new();
        let value = shape.map_atoms(|slot| {
            let temp = self.e.kernel.new_temp(slot.kind.ty());
            self.e.declare_range(Operand::Temp(temp), slot.kind.range());
            temps.push(temp);
            Operand::Temp(temp)
        });
        (value, temps)
    }

    fn instantiate(&mut self, definition: &Rc<FuncDef>, enclosure: Enclosure, key: Key) -> FunctionId {
        let function = FunctionId(self.e.kernel.functions.len() as u32);
        self.e.kernel.functions.push(Function::default());
        let headroom = self.e.kernel.new_temp(Type::Int);
        let (mut parameters, mut formals) = (vec![headroom], Vec::new());
        for shape in &key.1 {
            let argument = shape.as_ref().map(|shape| self.parameters(shape));
            parameters.extend(argument.iter().flat_map(|(_, temps)| temps));
            formals.push(argument.map(|(value, _)| self.promise_of(value)));
        }
        self.instances.known.push((key, function));
        let outer_headroom = self.instances.headroom.replace(Operand::Temp(headroom));
        let inner_state = self.state_within_function();
        let outer_state = std::mem::replace(&mut self.state, inner_state);
        let outer_calls = std::mem::take(&mut self.activations);
        let (body, ()) = self.isolated(|this| {
            let opening = Opening::new(this.e.hole());
            let outer_opening = std::mem::replace(&mut this.inputs.opening, opening);
            let place = std::mem::replace(&mut this.e.place, Path::default().child(Rc::as_ptr(definition)));
            this.e.poll();
            let arguments = Arguments { formals, dots: Vec::new(), symbols: Vec::new() };
            let outcome =
                this.inline(definition, enclosure, arguments).and_then(|value| this.give_back(definition, &value));
            outcome.unwrap_or_else(|stop| this.e.end_with(stop));
            (this.inputs.opening, this.e.place) = (outer_opening, place);
        });
        (self.instances.headroom, self.state, self.activations) = (outer_headroom, outer_state, outer_calls);
        let result = self.findings.recursive[&Rc::as_ptr(definition)].result.clone().flatten();
        let results = result.map_or(Vec::new(), |shape| shape.parts().iter().map(|(_, slot)| slot.kind.ty()).collect());
        self.e.kernel.functions[function.index()] = Function { parameters, results, body };
        function
    }

    /// A function cannot use its caller's temporaries, so of the variables around it only constants stay readable.
    fn state_within_function(&self) -> State {
        let is_constant = |value: &Value| {
            let contents = value.contents();
            contents.arrays.is_empty() && contents.atoms.iter().all(|(_, atom)| atom.as_temp().is_none())
        };
        let mut state = State::default();
        for (key, binding) in &self.state.bindings {
            let stays =
                matches!(binding, Binding::Local(local) if local.defined == Operand::TRUE && is_constant(&local.value));
            state
                .bindings
                .insert(key.clone(), if stays && key.0 != SITE { binding.clone() } else { Binding::Unreadable });
        }
        state
    }

    fn give_back(&mut self, definition: &Rc<FuncDef>, value: &Value) -> Outcome<()> {
        let own = self.e.shape_of(value).settled();
        let signature = self.findings.recursive.get_mut(&Rc::as_ptr(definition)).expect("the function is recursive");
        self.findings.grew |= signature.result.is_none();
        let known = signature.result.get_or_insert_with(|| Some(own.clone()));
        widen(known, &own, &mut self.findings.grew);
        // An address could point into memory that goes away with the call.
        let is_small = |shape: &Shape| {
            shape.contents().arrays.is_empty() && shape.parts().iter().all(|(_, slot)| slot.kind != Kind::Length)
        };
        *known = known.take().filter(is_small);
        let Some(shape) = known.clone() else {
            return unsupported("a function that calls itself returns long vectors");
        };
        let atoms = self.e.conform(value, &shape)?.parts();
        self.e.push(Stmt::Return(atoms.into_iter().map(|(_, atom)| atom).collect()));
        Ok(())
    }
}

/// Marks the address of a lent vector among a value's atoms. No address, length or stride has this value.
const STAND_IN: Operand = Operand::Int(i64::MIN);

/// Whether the function may end with something that does not print.
fn mentions_invisible(definition: &FuncDef) -> bool {
    fn ends_invisibly(node: &alchemy_air::tree::Node) -> bool {
        use alchemy_air::tree::Expr;
        match &node.expr {
            Expr::BlockStmt(list) => list.last().is_some_and(|last| ends_invisibly(last)),
            Expr::IfStmt { then, otherwise, .. } => {
                ends_invisibly(then) || otherwise.as_ref().is_none_or(|other| ends_invisibly(other))
            }
            _ => node.is_loop() || matches!(node.expr, Expr::AssignStmt { .. }),
        }
    }
    ends_invisibly(&definition.body) || definition.body.contains(&mut |node| node.function_name() == Some("invisible"))
}
