//! `for`, `while` and `repeat`.

use std::rc::Rc;

use alchemy_air::program::{Cause, Position, Remainder};
use alchemy_air::shape::Shape;
use alchemy_air::tree::{Expr, Name, Node};
use alchemy_air::typed::{Operand, Origin, Stmt, Type, Var};
use alchemy_air::value::{Class, Data, Labels, List, Na, Value};
use alchemy_builtins::functions::maps::collection;
use alchemy_builtins::select::nth;
use alchemy_builtins::{Outcome, Stop, unsupported};

use super::Specialiser;
use super::evaluate::Use;
use super::scopes::{Binding, Local};

const FIRST_ROUND_NEEDED: &str = "a loop that changes the kind of a variable does not run at all";

impl Specialiser<'_, '_> {
    pub(super) fn for_loop(&mut self, node: &Rc<Node>, itervar: &Name, sequence: &Rc<Node>) -> Outcome<Value> {
        let sequence = match self.operand(sequence)? {
            Value::Null => return self.assign(itervar, &Value::Null).map(|()| Value::Null),
            // An absent vector has length zero.
            Value::OrNull { value, .. } if matches!(&*value, Value::Vector(x) if x.length().as_int().is_none()) => {
                *value
            }
            other => other,
        };
        let sequence = self.sequence(&sequence)?;
        let length = self.e.length(&sequence)?;
        let (sequence, shown) = if self.is_at_site() {
            let slots = self.unnamed_home(&self.e.shape_of(&sequence).settled());
            self.make_visible(&slots);
            let arrival = self.arrive(&sequence, slots)?;
            (self.move_in(&arrival, &[]).value, Some(Rc::new(arrival.slots)))
        } else {
            let (scope, owners) = (self.scope, &self.owners);
            (self.e.detached(&sequence, |array| owners.get(&array).is_some_and(|(owner, _)| *owner == scope))?, None)
        };
        let (sure, departures) = (self.sure_if_filled.clone(), self.departures);
        if self.e.range(length).low < 1 {
            let is_input = length.as_temp().is_some() && self.e.sample(length).is_some();
            self.sure_if_filled = sure.clone().filter(|_| is_input).map(|lengths| [lengths, vec![length]].concat());
        }
        self.iterate(node, &sequence, shown, Operand::ZERO)?;
        self.sure_if_filled = sure.filter(|_| self.departures == departures);
        let (empty, position) = (self.e.equal(length, Operand::ZERO), self.e.position.clone());
        self.fork(empty, &mut |this, empty| {
            this.e.position = position.clone();
            if empty { this.assign(itervar, &Value::Null) } else { Ok(()) }?;
            this.mark_position(None);
            Ok(Value::Null)
        })
    }

    /// A value as a `for` loop sees it.
    pub(super) fn sequence(&mut self, value: &Value) -> Outcome<Value> {
        Ok(match self.e.present(value)? {
            _ if value.class() == Class::Factor => return unsupported("a loop runs over a factor"),
            Value::Vector(vector) => {
                let mut vector = vector.clone().bare();
                // With a known step, subscripts are affine in the loop's index.
                if let Data::Range { step, .. } = &mut vector.data {
                    *step = self.e.constant(*step).map_or(*step, Operand::Int);
                }
                vector.into()
            }
            other => match collection(&mut self.e, other)? {
                Value::List(list) => Value::List(List { names: Labels::None, ..list }),
                other => other,
            },
        })
    }

    /// The rounds of a `for` loop from index `first` on.
    pub(super) fn iterate(
        &mut self,
        node: &Rc<Node>,
        sequence: &Value,
        shown: Option<Rc<Shape>>,
        first: Operand,
    ) -> Outcome<()> {
        let Expr::ForStmt { itervar, body, .. } = &node.expr else { unreachable!("only `for` loops iterate") };
        let length = self.e.length(sequence)?;
        // `progress` is what tells R the index at an exit.
        let round = |this: &mut Self, index: Operand, progress: Option<Var>| {
            this.remainder.extend(progress.map(|progress| Remainder::For {
                node: node.clone(),
                sequence: shown.clone(),
                progress,
            }));
            let outcome = this.begin_iteration(itervar, sequence, index, body).map(|()| this.round(body));
            this.remainder.truncate(this.remainder.len() - usize::from(progress.is_some()));
            outcome
        };
        let new_progress = |this: &mut Self| this.is_at_site().then(|| this.e.kernel.new_var(Type::Int, true));
        let first_round = |this: &mut Self| {
            this.e.require_less(first, length, FIRST_ROUND_NEEDED)?;
            let progress = new_progress(this);
            progress.into_iter().for_each(|progress| this.e.set(progress, first));
            let rest = |progress| Remainder::For { node: node.clone(), sequence: shown.clone(), progress };
            let enclosing = |progress| this.remainder.iter().cloned().chain([rest(progress)]).collect();
            let after = progress.map(|progress| Rc::new(Position { statement: None, enclosing: enclosing(progress) }));
            round(this, first, progress).map(|()| after)
        };
        self.with_first_round_apart(node, first_round, |this, is_apart| {
            this.e.place = this.place_of(node);
            let from = this.e.add(first, Operand::Int(is_apart.into()));
            let mut each = this.e.new_for(Origin::Sequence, from, length);
            each.progress = new_progress(this);
            this.result.names.loops.insert(each.label, itervar.clone());
            let retreat = this.e.retreat("the iterations can be reordered");
            this.result.retreats_to_order.extend(retreat.map(|exit| (each.label, exit)));
            each.body = this.looped(node, each.label, |this| round(this, Operand::Temp(each.index), each.progress))?;
            this.e.push(Stmt::For(each));
            this.close_loop();
            Ok(())
        })
    }

    fn begin_iteration(&mut self, itervar: &Name, sequence: &Value, index: Operand, body: &Rc<Node>) -> Outcome<()> {
        let Value::Vector(vector) = sequence else {
            let element = nth(&mut self.e, sequence, index)?;
            return self.assign(itervar, &element).map(|()| self.begin_round(body));
        };
        // No exit may come before the variable is assigned, since none could say that this round has yet to begin.
        let element = self.e.unchecked_element(vector, index);
        self.assign(itervar, &element.into())?;
        self.begin_round(body);
        if let (Na::Unchecked, Some(Binding::Local(local))) = (vector.na, self.binding(itervar).cloned()) {
            let value = self.e.element(vector, index).into();
            self.rebind(itervar, Binding::Local(Rc::new(Local { value, ..Local::clone(&local) })));
        }
        Ok(())
    }

    pub(super) fn conditional_loop(
        &mut self,
        node: &Rc<Node>,
        condition: Option<&Rc<Node>>,
        body: &Rc<Node>,
    ) -> Outcome<Value> {
        let goes_on = |this: &mut Self| condition.map_or(Ok(Operand::TRUE), |condition| this.condition(condition));
        let round = |this: &mut Self| {
            let at_site = this.is_at_site();
            this.remainder.extend(at_site.then(|| Remainder::Rounds(node.clone())));
            this.begin_round(body);
            this.round(body);
            this.remainder.truncate(this.remainder.len() - usize::from(at_site));
        };
        let first_round = |this: &mut Self| {
            let goes_on = goes_on(this)?;
            this.e.require(goes_on, FIRST_ROUND_NEEDED)?;
            round(this);
            Ok(None)
        };
        self.with_first_round_apart(node, first_round, |this, _| {
            let label = this.e.kernel.new_label();
            let body = this.looped(node, label, |this| {
                let goes_on = goes_on(this)?;
                this.sure_if_filled = this.sure_if_filled.take().filter(|_| goes_on == Operand::TRUE);
                let ends = this.e.not(goes_on);
                this.e.when(ends, |e| {
                    e.push(Stmt::Break(label));
                    Ok(())
                });
                this.e.assume(goes_on, true);
                round(this);
                Ok(())
            })?;
            this.e.push(Stmt::Loop(label, body));
            this.close_loop();
            Ok(())
        })?;
        Ok(Value::Null)
    }

    fn begin_round(&mut self, body: &Rc<Node>) {
        let at_site = self.is_at_site();
        self.remainder.extend(at_site.then(|| Remainder::Statements { list: body.statements(), next: 0 }));
        self.mark_position(None);
        self.e.poll();
        self.remainder.truncate(self.remainder.len() - usize::from(at_site));
    }

    fn round(&mut self, body: &Rc<Node>) {
        self.e.open();
        let outcome = self.statement(body, Use::Effect).and_then(|_| self.end_round());
        self.departures += usize::from(outcome.is_err());
        outcome.unwrap_or_else(|stop| self.e.end_with(stop));
        match self.loops.last().expect("a loop is open").round {
            Some(round) => {
                let body = self.e.close();
                self.e.push(Stmt::Scope(round, body));
            }
            None => self.e.dissolve(),
        }
    }

    /// `break` or `next`.
    pub(super) fn jump(&mut self, cause: Cause) -> Outcome<Value> {
        match self.loops.last() {
            _ if !self.may_assign => unsupported("`break` or `next` is part of an expression"),
            Some(open) if open.scope == self.scope => {
                self.end_round()?;
                let open = self.loops.last_mut().expect("a loop is open");
                let label = if cause == Cause::Break {
                    open.label
                } else {
                    *open.round.get_or_insert_with(|| self.e.kernel.new_label())
                };
                self.e.push(Stmt::Break(label));
                Err(Stop::Left)
            }
            _ if self.is_at_site() => {
                self.e.end_with(Stop::Exits(cause));
                Err(Stop::Left)
            }
            _ => unsupported("`break` or `next` is outside a loop"),
        }
    }
}
