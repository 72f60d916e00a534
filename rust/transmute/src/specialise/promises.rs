//! Arguments, which are evaluated when they are first needed.

use std::rc::Rc;

use alchemy_air::services::Question;
use alchemy_air::shape::Path;
use alchemy_air::tree::{Name, Node};
use alchemy_air::typed::Operand;
use alchemy_air::value::Value;
use alchemy_builtins::arguments::Supplied;
use alchemy_builtins::caller::{Branch, Caller, Promise};
use alchemy_builtins::{Emitter, Outcome, Scalar, unsupported};

use super::Specialiser;
use super::calls::Callable;
use super::evaluate::Use;
use super::scopes::{Binding, Enclosure, ScopeId};

/// An argument. Evaluating one has no effect, so it may be evaluated again on another path.
#[derive(Clone)]
pub enum Pending {
    Value(Value),
    Input(Question),
    Code { node: Rc<Node>, scope: ScopeId, context: Path, role: Role },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Supplied,
    /// A case of `switch`, which may assign and jump as the call itself may.
    Case(Use),
    Default,
    /// A default that reads variables which the function changes.
    ChangingDefault,
}

impl Pending {
    pub fn may_be_a_symbol(&self) -> bool {
        match self {
            Pending::Value(_) => false,
            Pending::Input(_) => true,
            Pending::Code { node, .. } => node.as_symbol().is_some(),
        }
    }

    pub fn depends_on_when(&self) -> bool {
        matches!(self, Pending::Code { role: Role::ChangingDefault, .. })
    }
}

impl<'a> Caller<'a> for Specialiser<'a, '_> {
    fn emitter(&mut self) -> &mut Emitter<'a> {
        &mut self.e
    }

    fn force(&mut self, promise: Promise) -> Outcome<Value> {
        match self.state.forced.get(&promise) {
            Some(Some(value)) => return Ok(value.clone()),
            Some(None) => return unsupported("a default is first needed in a branch or loop"),
            None => {}
        }
        self.state.forced.insert(promise, None);
        let place = self.e.place;
        let value = match self.promises[promise.0].clone() {
            Pending::Value(value) => Ok(value),
            Pending::Input(question) => self.input(question, "an argument"),
            Pending::Code { node, scope, context, role } => {
                let outer = (std::mem::replace(&mut self.scope, scope), std::mem::replace(&mut self.context, context));
                let value =
                    if let Role::Case(usage) = role { self.statement(&node, usage) } else { self.operand(&node) };
                (self.scope, self.context) = outer;
                value
            }
        };
        self.e.place = place;
        match &value {
            Ok(value) => self.state.forced.insert(promise, Some(value.clone())),
            Err(_) => self.state.forced.remove(&promise),
        };
        value
    }

    fn force_early(&mut self, promise: Promise) -> Outcome<Value> {
        let outer = std::mem::replace(&mut self.early, true);
        let value = self.force(promise);
        self.early = outer;
        value
    }

    fn promise_of(&mut self, value: Value) -> Promise {
        self.promise(Pending::Value(value))
    }

    fn function(&mut self, promise: Promise) -> Outcome<Value> {
        let value = self.force(promise)?;
        match self.e.constant_text(&value) {
            Some(name) => self.function_named(&name).map(Value::Function),
            None if matches!(value, Value::Function(_)) => Ok(value),
            None => unsupported("a function is not known when compiling"),
        }
    }

    fn lambda(&mut self, promise: Promise) -> Outcome<Value> {
        self.function_or_formula(promise)
    }

    fn thunk(&mut self, promise: Promise) -> Outcome<Value> {
        self.function_from_code(promise)
    }

    fn attribute(&mut self, object: &Value, name: &Name) -> Outcome<Value> {
        self.attribute_in_r(object, name)
    }

    fn builtin_name(&self, function: &Value) -> Option<&'static str> {
        let Value::Function(function) = *function else { return None };
        if let Callable::Builtin(builtin) = self.callables[function] { Some(builtin.name) } else { None }
    }

    fn let_result_print(&mut self) {
        self.visible = Some(true);
    }

    fn prepare_calls(&mut self, function: &Value, arguments: &[Supplied<Promise>]) {
        arguments.iter().filter_map(|argument| argument.value).for_each(|promise| self.try_ahead(promise, false));
        if let Value::Function(function) = function
            && let Callable::Closure(definition, Enclosure::Scope(scope)) = self.callables[*function].clone()
        {
            let outer = std::mem::replace(&mut self.scope, scope);
            self.force_ahead(&definition.body);
            self.scope = outer;
        }
    }

    fn call(&mut self, function: &Value, arguments: Vec<Supplied<Promise>>) -> Outcome<Value> {
        let Value::Function(function) = *function else { return unsupported("a function is not known when compiling") };
        let (entry, place) = (self.state.clone(), self.e.place);
        self.e.place = place.child("call");
        // Only the map that is the whole program is known to make a call.
        let sure = self.sure_if_filled.clone();
        self.sure_if_filled = sure.clone().filter(|_| self.result.progress.is_some() && self.activations.is_empty());
        let departures = self.departures;
        let value = self.apply(function, arguments);
        self.sure_if_filled = sure.filter(|_| self.departures == departures);
        let later = std::mem::replace(&mut self.state, entry);
        self.forget_forced(&later);
        self.e.place = place;
        value.and_then(|value| if value.holds_function() { unsupported("a map returns functions") } else { Ok(value) })
    }

    fn branch(&mut self, condition: Operand, branch: Branch<'_, 'a>) -> Outcome<Value> {
        self.fork(condition, &mut |this, holds| branch(this, holds))
    }
}

impl Specialiser<'_, '_> {
    pub(super) fn promise(&mut self, pending: Pending) -> Promise {
        self.promises.push(pending);
        Promise(self.promises.len() - 1)
    }

    pub(super) fn promise_for(&mut self, node: &Rc<Node>, role: Role) -> Promise {
        self.promise(Pending::Code { node: node.clone(), scope: self.scope, context: self.context, role })
    }

    /// Evaluates an argument now if that works, so that a loop need not. Names alone cost nothing later.
    pub(super) fn try_ahead(&mut self, promise: Promise, even_a_name: bool) {
        let pending = &self.promises[promise.0];
        if pending.depends_on_when() {
            self.state.forced.entry(promise).or_insert(None);
        } else if even_a_name || matches!(pending, Pending::Code { node, .. } if node.function_name().is_some()) {
            let (entry, position) = (self.state.clone(), self.e.position.clone());
            self.e.open();
            if self.force_early(promise).is_ok() {
                return self.e.dissolve();
            }
            self.e.close();
            (self.state, self.e.position) = (entry, position);
        }
    }

    /// Evaluates the arguments that code which is about to be repeated mentions.
    pub(super) fn force_ahead(&mut self, code: &Rc<Node>) {
        self.force_assigned_arguments(code);
        let mut promises = Vec::new();
        code.contains(&mut |node| {
            match node.as_symbol().and_then(|name| self.binding(name)) {
                Some(Binding::Argument(promise)) => promises.push(*promise),
                Some(Binding::Dots(dots)) => promises.extend(dots.iter().filter_map(|dot| dot.value)),
                _ => {}
            }
            false
        });
        promises.into_iter().for_each(|promise| self.try_ahead(promise, false));
    }

    /// An argument that only some paths assign must have a value on the others.
    pub(super) fn force_assigned_arguments(&mut self, code: &Rc<Node>) {
        let mut assigned = Vec::new();
        code.collect_assigned(&mut assigned);
        for name in assigned {
            if let Some(&Binding::Argument(promise)) = self.binding(&name)
                && !self.promises[promise.0].depends_on_when()
            {
                self.try_ahead(promise, true);
            }
        }
    }

    pub(super) fn is_missing(&mut self, name: &Name) -> Outcome<Value> {
        let missing = match self.binding(name) {
            Some(Binding::Missing) => true,
            Some(&Binding::Argument(promise)) => match self.promises[promise.0].clone() {
                Pending::Value(_) => false,
                Pending::Code { role: Role::Default | Role::ChangingDefault, .. } => true,
                Pending::Code { node, .. } if node.as_symbol().is_none() => false,
                _ => return unsupported("`missing` is asked about an argument that was passed on"),
            },
            _ => return unsupported("`missing` is asked about a variable"),
        };
        Ok(Scalar::logical(Operand::Bool(missing)).into())
    }

    /// Whether only the builtin being applied knows the promise. Dropping its value keeps the state small.
    pub(super) fn is_single_use(&self, promise: Promise) -> bool {
        matches!(self.promises[promise.0], Pending::Code { scope, role: Role::Supplied, .. } if scope == self.scope)
    }
}
