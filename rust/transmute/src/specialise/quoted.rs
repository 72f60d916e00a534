//! Functions that R makes from the code of an argument: purrr's formulas, and the expression of `replicate`.

use std::rc::Rc;

use alchemy_air::tree::{Expr, FuncDef, Node};
use alchemy_air::value::Value;
use alchemy_builtins::arguments::DOTS;
use alchemy_builtins::caller::{Caller, Promise};
use alchemy_builtins::{Outcome, unsupported};

use super::Specialiser;
use super::calls::Callable;
use super::promises::Pending;
use super::scopes::Enclosure;

/// The names by which a formula knows the arguments in its `...`.
const FORMULA_DEFAULTS: [(&str, &str); 3] = [(".x", "..1"), (".y", "..2"), (".", "..1")];

impl Specialiser<'_, '_> {
    /// The code of an argument that is written in the call itself.
    fn written(&self, promise: Promise) -> Option<Rc<Node>> {
        match &self.promises[promise.0] {
            Pending::Code { node, scope, .. } if *scope == self.scope => Some(node.clone()),
            _ => None,
        }
    }

    fn function_of_dots(&mut self, defaults: &[(&str, &str)], body: Rc<Node>) -> Value {
        let defaults = defaults.iter().map(|&(name, default)| (name.into(), Node::symbol(default)));
        let formals = [(DOTS.into(), Node::new(Expr::EmptyExpr))].into_iter().chain(defaults).collect();
        self.callable(Callable::Closure(Rc::new(FuncDef { formals, body, srcref: None }), Enclosure::Scope(self.scope)))
    }

    pub(super) fn function_from_code(&mut self, promise: Promise) -> Outcome<Value> {
        let Some(body) = self.written(promise) else { return unsupported("the code of an argument is passed on") };
        Ok(self.function_of_dots(&[], body))
    }

    pub(super) fn function_or_formula(&mut self, promise: Promise) -> Outcome<Value> {
        if let Some(formula) = self.written(promise).filter(|node| node.function_name() == Some("~"))
            && let [_, body] = formula.children()[..]
        {
            self.require_builtin("~")?;
            return Ok(self.function_of_dots(&FORMULA_DEFAULTS, body.clone()));
        }
        match self.force(promise)? {
            function @ Value::Function(_) => Ok(function),
            _ => unsupported("a function is not known when compiling"),
        }
    }

    /// `..1`, `..2` and so on.
    pub(super) fn numbered_dot(&mut self, name: &str) -> Outcome<Value> {
        let digits = name.strip_prefix("..").filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
        let index = digits.and_then(|digits| digits.parse::<usize>().ok()?.checked_sub(1));
        let Some(index) = index else { return unsupported(format!("`{name}` is used as a variable")) };
        match self.dots()?.get(index).and_then(|dot| dot.value) {
            Some(promise) => self.force(promise),
            None => unsupported(format!("the argument `{name}` is missing")),
        }
    }
}
