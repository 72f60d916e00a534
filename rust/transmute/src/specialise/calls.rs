//! Calls: of builtins through the table, and of the user's functions by inlining them.

use std::rc::Rc;

use alchemy_air::program::{Cause, ExitPoint};
use alchemy_air::services::Question;
use alchemy_air::tree::{Expr, FuncDef, Name, Node, ParamExpr};
use alchemy_air::typed::{Exit, Label, Operand, Stmt};
use alchemy_air::value::{Class, Value};
use alchemy_builtins::arguments::{Arguments, DOTS, Supplied, match_arguments};
use alchemy_builtins::caller::{Branch, Caller, Promise};
use alchemy_builtins::functions::{complex, formal_names};
use alchemy_builtins::table::{self, Builtin, Meaning, REFUSED};
use alchemy_builtins::{Emitter, Outcome, Scalar, Stop, unsupported};

use super::branches::Edge;
use super::evaluate::Use;
use super::scopes::{Binding, Enclosure, Local, SITE, Scope, ScopeId};
use super::{Specialiser, not_compiled};

/// With the limit on the depth of one function's code, this bounds the specialiser's own stack.
const MOST_INLINED_DEEP: usize = 24;
const IMPLICIT_CLASSES: [&str; 7] = ["default", "numeric", "double", "integer", "logical", "character", "matrix"];

#[derive(Clone)]
pub enum Callable {
    Closure(Rc<FuncDef>, Enclosure),
    Builtin(&'static Builtin),
}

/// An argument. Evaluating one has no effect, so it may be evaluated again on another path.
#[derive(Clone)]
pub enum Pending {
    Value(Value),
    Input(Question),
    Code { node: Rc<Node>, scope: ScopeId, context: alchemy_air::shape::Path, role: Role },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Supplied,
    /// A case of `switch`, which may assign and jump as the call itself may.
    Case,
    Default,
    /// A default that reads variables which the function changes.
    ChangingDefault,
}

impl Pending {
    pub fn depends_on_when(&self) -> bool {
        matches!(self, Pending::Code { role: Role::ChangingDefault, .. })
    }
}

/// An inlined call that has not returned.
pub struct Activation {
    definition: Rc<FuncDef>,
    scope: ScopeId,
    label: Label,
    returns: Vec<Edge>,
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
                let value = if role == Role::Case { self.evaluate(&node, Use::Value) } else { self.operand(&node) };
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
        let value = self.apply(function, arguments, false);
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
    pub(super) fn callable(&mut self, callable: Callable) -> Value {
        let same = |known: &Callable| match (known, &callable) {
            (Callable::Builtin(a), Callable::Builtin(b)) => a.name == b.name,
            (Callable::Closure(a, here), Callable::Closure(b, there)) => Rc::ptr_eq(a, b) && here == there,
            _ => false,
        };
        Value::Function(self.callables.iter().position(same).unwrap_or_else(|| {
            self.callables.push(callable.clone());
            self.callables.len() - 1
        }))
    }

    pub(super) fn promise(&mut self, pending: Pending) -> Promise {
        self.promises.push(pending);
        Promise(self.promises.len() - 1)
    }

    fn promise_for(&mut self, node: &Rc<Node>, role: Role) -> Promise {
        self.promise(Pending::Code { node: node.clone(), scope: self.scope, context: self.context, role })
    }

    pub(super) fn require_builtin(&mut self, name: &str) -> Outcome<()> {
        let function = self.function_named(&name.into())?;
        match self.callables[function] {
            Callable::Builtin(builtin) if builtin.name == name => Ok(()),
            _ => unsupported(format!("`{name}` has been redefined")),
        }
    }

    /// Evaluates an argument now if that works, so that a loop need not. Names alone cost nothing later.
    fn try_ahead(&mut self, promise: Promise, even_a_name: bool) {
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

    pub(super) fn call_node(
        &mut self,
        node: &Rc<Node>,
        funcexpr: &Rc<Node>,
        params: &[ParamExpr],
        usage: Use,
    ) -> Outcome<Value> {
        let function = match funcexpr.as_name() {
            // R's compiler builds operators in, so whether it would see a new definition depends on when it ran.
            Some(name) if table::find(name).is_some_and(is_built_into_bytecode) => {
                self.require_builtin(name)?;
                self.function_named(name)?
            }
            Some(name) => self.function_named(name)?,
            None => match self.operand(funcexpr)? {
                Value::Function(function) => function,
                _ => return unsupported("a function is not known when compiling"),
            },
        };
        let builtin = if let Callable::Builtin(builtin) = self.callables[function] { Some(builtin) } else { None };
        if let Some(Builtin { name, meaning: Meaning::Syntax, .. }) = builtin {
            return self.syntax(node, name, params, usage);
        }
        if let (Some("length"), [only]) = (builtin.map(|builtin| builtin.name), params)
            && let Some(length) = self.journalled_length(&only.value)
        {
            return length;
        }
        let chooses = builtin.is_some_and(|builtin| builtin.name == "switch") && self.may_assign && !self.is_at_site();
        let mut arguments = Vec::new();
        for (at, ParamExpr { name, value }) in params.iter().enumerate() {
            if value.as_symbol().is_some_and(|name| &**name == DOTS) {
                arguments.extend(self.dots()?);
            } else {
                let role = if chooses && at > 0 { Role::Case } else { Role::Supplied };
                arguments.push(Supplied {
                    name: name.clone(),
                    value: (!value.is_empty()).then(|| self.promise_for(value, role)),
                });
            }
        }
        if chooses {
            self.force_assigned_arguments(node);
        }
        self.e.place = self.place_of(node);
        self.apply(function, arguments, params.iter().any(|param| param.value.as_symbol().is_some()))
    }

    fn syntax(&mut self, node: &Rc<Node>, name: &str, params: &[ParamExpr], usage: Use) -> Outcome<Value> {
        let operands: Vec<_> = params.iter().map(|param| &param.value).collect();
        let value = match (name, &operands[..]) {
            ("return", []) => {
                self.visible = Some(true);
                return self.leave(Value::Null, usage);
            }
            ("return", [value]) => return self.operand(value).and_then(|value| self.leave(value, usage)),
            ("$", [object, field]) if let Some(field) = field.as_name() => {
                let object = self.operand(object)?;
                self.e.place = self.place_of(node);
                self.field(&object, field)
            }
            ("@", [object, slot]) if let Some(slot) = slot.as_name() => {
                let object = self.operand(object)?;
                let probe = self.probe_of(&object).map_or_else(|| unsupported(not_compiled("@")), Ok)?;
                self.input(Question::Slot(probe, slot.clone()), slot)
            }
            ("::", [package, name]) if let (Some(package), Some(name)) = (package.as_name(), name.as_name()) => {
                self.input(Question::Exported(package.clone(), name.clone()), name)
            }
            ("missing", [name]) if let Some(name) = name.as_symbol() => self.is_missing(name),
            _ => unsupported(not_compiled(name)),
        };
        self.visible = Some(true);
        value
    }

    fn is_missing(&mut self, name: &Name) -> Outcome<Value> {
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

    /// `return(value)`
    fn leave(&mut self, value: Value, usage: Use) -> Outcome<Value> {
        match self.activations.last() {
            _ if !self.may_assign => return unsupported("`return` is part of an expression"),
            Some(activation) if activation.scope == self.scope && usage == Use::Result => return Ok(value),
            Some(activation) if activation.scope == self.scope => {
                let (label, edge) = (activation.label, self.edge(value));
                self.activations.last_mut().expect("a call is open").returns.push(edge);
                self.e.push(Stmt::Break(label));
            }
            _ if self.is_at_site() || (self.scope == SITE && usage == Use::Result) => {
                self.exit_with(Cause::Return, Some(&value))?
            }
            _ => return unsupported("`return` is not the last statement"),
        }
        Err(Stop::Left)
    }

    /// Ends the kernel, and shows R the value.
    pub(super) fn exit_with(&mut self, cause: Cause, value: Option<&Value>) -> Outcome<()> {
        let visible = self.visible;
        let value = match (value, visible) {
            (None, _) => None,
            (Some(value), Some(visible)) => Some((self.shown(value)?, visible)),
            (Some(_), None) => return unsupported("whether the result prints depends on a condition"),
        };
        self.show_variables()?;
        self.e.exits.push(ExitPoint { cause, position: None, value });
        let exit = Exit(self.e.exits.len() as u32 - 1);
        self.e.push(Stmt::Exit(exit));
        Ok(())
    }

    pub(super) fn apply(
        &mut self,
        function: usize,
        arguments: Vec<Supplied<Promise>>,
        has_symbols: bool,
    ) -> Outcome<Value> {
        match self.callables[function].clone() {
            Callable::Builtin(builtin) => self.apply_builtin(builtin, arguments, has_symbols),
            Callable::Closure(definition, enclosure) => {
                let formals: Vec<&str> = definition.formals.iter().map(|(name, _)| &**name).collect();
                let matched = match_arguments(&mut self.e, &formals, arguments)?;
                if self.findings.recursive.contains_key(&Rc::as_ptr(&definition)) {
                    return self.invoke(&definition, enclosure, matched);
                }
                if self.activations.iter().any(|activation| Rc::ptr_eq(&activation.definition, &definition)) {
                    self.findings.recursive.entry(Rc::as_ptr(&definition)).or_default();
                    self.findings.grew = true;
                    return unsupported("a function calls itself");
                }
                self.inline(&definition, enclosure, matched)
            }
        }
    }

    fn apply_builtin(
        &mut self,
        builtin: &'static Builtin,
        arguments: Vec<Supplied<Promise>>,
        has_symbols: bool,
    ) -> Outcome<Value> {
        if let Meaning::Strict(_) = builtin.meaning {
            arguments
                .iter()
                .filter_map(|argument| argument.value)
                .try_for_each(|promise| self.force(promise).map(drop))?;
        }
        let matched = match_arguments(&mut self.e, &formal_names(builtin), arguments)?;
        let given = builtin.formals.iter().zip(&matched.formals).filter(|(_, argument)| argument.is_some());
        if let Some(formal) = given.into_iter().find_map(|(formal, _)| formal.strip_prefix(REFUSED)) {
            return unsupported(format!("`{}` is not compiled with its argument `{formal}`", builtin.name));
        }
        for generic in builtin.generics {
            IMPLICIT_CLASSES.iter().chain(&["array"]).try_for_each(|class| self.require_no_method(generic, class))?;
        }
        let value = match builtin.meaning {
            Meaning::Syntax => unsupported(not_compiled(builtin.name)),
            Meaning::Lazy(meaning) => meaning(self, &matched),
            Meaning::Strict(meaning) => {
                let mut value =
                    |promise: &Option<Promise>| promise.map(|promise| self.value_for(builtin, promise)).transpose();
                let formals = matched.formals.iter().map(&mut value).collect::<Outcome<_>>()?;
                let dots =
                    matched.dots.iter().map(|dot| Ok(Supplied { name: dot.name.clone(), value: value(&dot.value)? }));
                let arguments = Arguments { formals, dots: dots.collect::<Outcome<_>>()?, has_symbols };
                let mut values = arguments.formals.iter().chain(arguments.dots.iter().map(|dot| &dot.value)).flatten();
                if values.any(is_complex) {
                    complex::call(&mut self.e, builtin.name, meaning, &arguments)
                } else {
                    meaning(&mut self.e, &arguments)
                }
            }
        };
        if builtin.ends_with_call {
            return value;
        }
        // Functions that pass an argument through leave it to that whether it prints.
        let passes_through = matches!(builtin.name, "switch" | "identity" | "force");
        self.visible = if passes_through { None } else { Some(!builtin.invisible) };
        value
    }

    fn value_for(&mut self, builtin: &Builtin, promise: Promise) -> Outcome<Value> {
        let value = self.force(promise)?;
        self.state
            .forced
            .remove(&promise)
            .filter(|_| !self.is_single_use(promise))
            .map(|kept| self.state.forced.insert(promise, kept));
        match value.class() {
            Class::Plain => {}
            class if builtin.classes.contains(&class) => {
                for generic in builtin.method_names.iter().chain(builtin.generics).chain([&builtin.name]) {
                    self.require_no_method(generic, class.name().unwrap_or_default())?;
                }
            }
            class => {
                return unsupported(format!("`{}` is applied to a {}", builtin.name, class.name().unwrap_or_default()));
            }
        }
        Ok(value)
    }

    /// Whether only the builtin being applied knows the promise. Dropping its value keeps the state small.
    fn is_single_use(&self, promise: Promise) -> bool {
        matches!(self.promises[promise.0], Pending::Code { scope, role: Role::Supplied, .. } if scope == self.scope)
    }

    pub(super) fn inline(
        &mut self,
        definition: &Rc<FuncDef>,
        enclosure: Enclosure,
        matched: Arguments<Promise>,
    ) -> Outcome<Value> {
        if self.activations.len() >= MOST_INLINED_DEEP {
            return unsupported("calls are nested too deeply");
        }
        let (entry, scope, mut assigned) = (self.state.clone(), ScopeId(self.scopes.len()), Vec::new());
        definition.body.collect_assigned(&mut assigned);
        self.scopes.push(Scope { enclosure, assigned });
        let outer = (self.scope, self.context, self.may_assign, self.e.place);
        (self.scope, self.context, self.may_assign) = (scope, self.e.place, true);
        self.bind_arguments(definition, matched);
        let label = self.e.kernel.new_label();
        self.activations.push(Activation { definition: definition.clone(), scope, label, returns: Vec::new() });
        self.e.open();
        let mut outcome = self.evaluate(&definition.body, Use::Result);
        let mut returns = self.activations.pop().expect("the call is open").returns;
        if returns.is_empty() {
            self.e.dissolve();
            self.retire(scope, outcome.as_ref().is_ok_and(Value::holds_function));
        } else {
            let (body, end) = self.close_arm(outcome);
            returns.extend(end);
            self.e.push(Stmt::Scope(label, body));
            let later = std::mem::replace(&mut self.state, entry);
            self.forget_forced(&later);
            outcome = self.merge_values(&returns).and_then(|value| {
                if value.holds_function() { unsupported("a function is returned from a branch") } else { Ok(value) }
            });
        }
        (self.scope, self.context, self.may_assign, self.e.place) = outer;
        if let Ok(Value::Vector(vector)) = &mut outcome {
            vector.attributes.temporary = vector.attributes.temporary.filter(|&temporary| temporary);
        }
        outcome
    }

    fn bind_arguments(&mut self, definition: &FuncDef, matched: Arguments<Promise>) {
        let changes = |this: &Self, name: &Name| {
            let computed = |(formal, default): &(Name, Rc<Node>)| {
                formal == name && !matches!(default.expr, Expr::EmptyExpr | Expr::ConstantExpr(_))
            };
            this.scopes[this.scope.0].assigned.contains(name) || definition.formals.iter().any(computed)
        };
        for ((name, default), argument) in definition.formals.iter().zip(matched.formals) {
            let binding = match argument {
                _ if &**name == DOTS => Binding::Dots(matched.dots.clone().into()),
                Some(promise) => Binding::Argument(promise),
                None if default.is_empty() => Binding::Missing,
                None => {
                    let changing =
                        default.contains(&mut |node| node.as_symbol().is_some_and(|name| changes(self, name)));
                    Binding::Argument(
                        self.promise_for(default, if changing { Role::ChangingDefault } else { Role::Default }),
                    )
                }
            };
            self.rebind(name, binding);
        }
    }

    /// Drops the variables of a call that has returned. If a closure still sees them, those stay whose values are settled.
    fn retire(&mut self, scope: ScopeId, captured: bool) {
        let names: Vec<Name> =
            self.state.bindings.keys().filter(|key| key.0 == scope).map(|key| key.1.clone()).collect();
        for name in names {
            if !captured {
                self.state.bindings.remove(&(scope, name));
                continue;
            }
            if let Some(&Binding::Argument(promise)) = self.binding(&name)
                && matches!(&self.promises[promise.0], Pending::Code { node, .. } if matches!(node.expr, Expr::ConstantExpr(_)))
            {
                self.try_ahead(promise, true);
            }
            let stays =
                |local: &Local| local.value.contents().arrays.iter().all(|(_, array)| !self.owners.contains_key(array));
            let local = self.local_in(&self.state, &name).flatten().filter(stays);
            self.rebind(&name, local.map_or(Binding::Unreadable, |local| Binding::Local(Rc::new(local))));
        }
    }
}

fn is_built_into_bytecode(builtin: &Builtin) -> bool {
    matches!(builtin.meaning, Meaning::Syntax)
        || builtin.name == "switch"
        || !builtin.name.starts_with(char::is_alphabetic)
}

fn is_complex(value: &Value) -> bool {
    if let Value::OrNull { value, .. } = value { is_complex(value) } else { matches!(value, Value::Complex(_)) }
}
