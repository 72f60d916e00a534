//! Calls of the user's functions, each of which is evaluated in place.

use std::rc::Rc;

use alchemy_air::program::Cause;
use alchemy_air::tree::{Expr, FuncDef, Name, Node};
use alchemy_air::typed::{Label, Stmt};
use alchemy_air::value::Value;
use alchemy_builtins::arguments::{Arguments, DOTS};
use alchemy_builtins::caller::Promise;
use alchemy_builtins::{Outcome, Stop, unsupported};

use super::Specialiser;
use super::branches::Edge;
use super::evaluate::Use;
use super::promises::{Pending, Role};
use super::scopes::{Binding, Enclosure, Local, SITE, Scope, ScopeId};

/// An inlined call that has not returned.
pub struct Activation {
    pub definition: Rc<FuncDef>,
    scope: ScopeId,
    label: Label,
    returns: Vec<Edge>,
}

impl Specialiser<'_, '_> {
    pub(super) fn inline(
        &mut self,
        definition: &Rc<FuncDef>,
        enclosure: Enclosure,
        matched: Arguments<Promise>,
    ) -> Outcome<Value> {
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

    /// `return(value)`
    pub(super) fn leave(&mut self, value: Value, usage: Use) -> Outcome<Value> {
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
