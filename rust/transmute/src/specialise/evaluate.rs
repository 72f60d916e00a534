//! Evaluating one node.

use std::rc::Rc;

use alchemy_air::program::{Cause, Position, Remainder};
use alchemy_air::services::Question;
use alchemy_air::shape::Path;
use alchemy_air::tree::{Constant, Expr, Node, Statements};
use alchemy_air::typed::Operand;
use alchemy_air::value::{Mode, Value};
use alchemy_builtins::{Outcome, Scalar, unsupported};

use super::Specialiser;
use super::calls::Callable;
use super::scopes::Enclosure;

/// What becomes of a node's value.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Effect,
    Value,
    /// It is the value of the enclosing function.
    Result,
}

impl Specialiser<'_, '_> {
    pub(super) fn place_of(&self, node: &Rc<Node>) -> Path {
        self.context.child(Rc::as_ptr(node))
    }

    /// Makes later exits lead to this statement, or without one to whatever comes next.
    pub(super) fn mark_position(&mut self, statement: Option<&Rc<Node>>) {
        if self.is_at_site() {
            self.e.position =
                Some(Rc::new(Position { statement: statement.cloned(), enclosing: self.remainder.clone() }));
        }
    }

    pub(super) fn statement(&mut self, node: &Rc<Node>, usage: Use) -> Outcome<Value> {
        let own_position = self.is_at_site() && self.may_assign;
        if own_position {
            self.mark_position(Some(node));
        }
        let value = self.evaluate(node, usage)?;
        if own_position {
            self.mark_position(None);
        }
        Ok(if usage == Use::Effect { Value::Null } else { value })
    }

    pub(super) fn statements(&mut self, list: &Statements, usage: Use) -> Outcome<Value> {
        let tracked = self.is_at_site() && self.may_assign;
        self.visible = Some(true);
        list.iter().enumerate().try_fold(Value::Null, |_, (at, statement)| {
            self.remainder.extend(tracked.then(|| Remainder::Statements { list: list.clone(), next: at + 1 }));
            let value = self.statement(statement, if at + 1 == list.len() { usage } else { Use::Effect });
            self.remainder.truncate(self.remainder.len() - usize::from(tracked));
            value
        })
    }

    /// Evaluates something that may not assign variables or jump.
    pub(super) fn operand(&mut self, node: &Rc<Node>) -> Outcome<Value> {
        let outer = std::mem::replace(&mut self.may_assign, false);
        let value = self.evaluate(node, Use::Value);
        self.may_assign = outer;
        value
    }

    pub(super) fn condition(&mut self, node: &Rc<Node>) -> Outcome<Operand> {
        let value = self.operand(node)?;
        self.e.condition(&value)
    }

    pub(super) fn evaluate(&mut self, node: &Rc<Node>, usage: Use) -> Outcome<Value> {
        self.depth_left =
            self.depth_left.checked_sub(1).map_or_else(|| unsupported("the code is nested too deeply"), Ok)?;
        let value = self.evaluate_by_kind(node, usage);
        self.depth_left += 1;
        value
    }

    fn evaluate_by_kind(&mut self, node: &Rc<Node>, usage: Use) -> Outcome<Value> {
        let name = node.function_name();
        if name.is_some() {
            self.calls_left =
                self.calls_left.checked_sub(1).map_or_else(|| unsupported("the code is too large"), Ok)?;
        }
        if let Some(name) = name.filter(|_| !matches!(node.expr, Expr::FuncCall { .. })) {
            self.require_builtin(name)?;
        }
        if !self.may_assign && (node.is_loop() || matches!(node.expr, Expr::AssignStmt { .. })) {
            return unsupported("an assignment or loop is part of an expression");
        }
        let value = match &node.expr {
            Expr::FuncCall { funcexpr, params } => return self.call_node(node, funcexpr, params, usage),
            Expr::BlockStmt(list) => return self.statements(list, usage),
            Expr::IfStmt { condition, then, otherwise } => {
                return self.if_else(node, condition, then, otherwise.as_ref(), usage);
            }
            Expr::SymbolExpr(name) => self.variable(name),
            Expr::EmptyExpr => unsupported("an argument is empty"),
            Expr::ConstantExpr(constant) => self.constant(constant),
            Expr::Storage(handle) => self.input(Question::Storage(*handle), "a constant"),
            Expr::FuncDef(definition) => {
                Ok(self.callable(Callable::Closure(definition.clone(), Enclosure::Scope(self.scope))))
            }
            Expr::AssignStmt { .. } => self.assignment(node),
            Expr::ForStmt { itervar, sequence, .. } => self.for_loop(node, itervar, sequence),
            Expr::WhileStmt { condition, body } => self.conditional_loop(node, Some(condition), body),
            Expr::RepeatStmt { body } => self.conditional_loop(node, None, body),
            Expr::BreakStmt => self.jump(Cause::Break),
            Expr::NextStmt => self.jump(Cause::Next),
        };
        self.visible = Some(!node.is_loop() && !matches!(node.expr, Expr::AssignStmt { .. }));
        value
    }

    fn constant(&mut self, constant: &Constant) -> Outcome<Value> {
        Ok(match *constant {
            Constant::Null => return Ok(Value::Null),
            Constant::Logical(Some(value)) => Scalar::logical(Operand::Bool(value)),
            Constant::Integer(Some(value)) => Scalar::integer(Operand::Int(value.into())),
            Constant::Logical(None) => self.e.na_of(Mode::Logical),
            Constant::Integer(None) => self.e.na_of(Mode::Integer),
            Constant::Real(value) => Scalar::number(value),
            Constant::Complex(real, imaginary) => {
                let part = |part: f64| Scalar::double(Operand::real(part)).or_na(part.is_nan()).into();
                return Ok(Value::Complex(Box::new([part(real), part(imaginary)])));
            }
            Constant::String(ref text) => {
                Scalar::new(Mode::Character, self.e.string(text.as_deref())).or_na(text.is_none())
            }
        }
        .into())
    }

    fn if_else(
        &mut self,
        node: &Rc<Node>,
        condition: &Rc<Node>,
        then: &Rc<Node>,
        otherwise: Option<&Rc<Node>>,
        usage: Use,
    ) -> Outcome<Value> {
        let condition = self.condition(condition)?;
        if condition.as_temp().is_some() {
            self.force_assigned_arguments(node);
        }
        self.fork(condition, &mut |this, holds| match if holds { Some(then) } else { otherwise } {
            Some(branch) => this.statement(branch, usage),
            None => {
                this.visible = Some(false);
                Ok(Value::Null)
            }
        })
    }
}
