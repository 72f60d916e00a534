//! Conditional code, and merging what holds where its paths meet.

use std::collections::BTreeSet;
use std::rc::Rc;

use alchemy_air::program::Position;
use alchemy_air::shape::Shape;
use alchemy_air::tree::Name;
use alchemy_air::typed::{Block, Hole, Operand, Stmt};
use alchemy_air::value::Value;
use alchemy_builtins::{Outcome, Stop, unsupported};

use super::Specialiser;
use super::scopes::{Binding, Local, SITE, State};

/// One path into a meeting point, where code can still be added.
pub struct Edge {
    hole: Hole,
    position: Option<Rc<Position>>,
    state: State,
    value: Value,
    visible: Option<bool>,
}

impl Specialiser<'_, '_> {
    pub(super) fn edge(&mut self, value: Value) -> Edge {
        Edge {
            hole: self.e.hole(),
            position: self.e.position.clone(),
            state: self.state.clone(),
            value,
            visible: self.visible,
        }
    }

    /// Evaluates `arm` for each outcome of the condition.
    pub(super) fn fork(
        &mut self,
        condition: Operand,
        arm: &mut dyn FnMut(&mut Self, bool) -> Outcome<Value>,
    ) -> Outcome<Value> {
        if let Operand::Bool(holds) = condition {
            return arm(self, holds);
        }
        let (entry, position) = (self.state.clone(), self.e.position.clone());
        let (sure, departures) = (self.sure_if_filled.take(), self.departures);
        let mut side = |this: &mut Self, holds: bool| {
            (this.state, this.e.position) = (entry.clone(), position.clone());
            this.e.open();
            this.e.assume(condition, holds);
            arm(this, holds)
        };
        let first = side(self, true);
        let (then, first) = self.close_arm(first);
        let Some(first) = first else {
            self.e.push(Stmt::If { condition, then, otherwise: Block::new() });
            let value = side(self, false);
            self.e.dissolve();
            return value;
        };
        let second = side(self, false);
        let (otherwise, second) = self.close_arm(second);
        let Some(second) = second else {
            self.e.push(Stmt::If { condition, then: Block::new(), otherwise });
            self.e.assume(condition, true);
            then.into_iter().for_each(|stmt| self.e.push(stmt));
            (self.state, self.e.position, self.visible) = (first.state, first.position, first.visible);
            return Ok(first.value);
        };
        self.e.push(Stmt::If { condition, then, otherwise });
        self.e.position = position;
        self.sure_if_filled = sure.filter(|_| self.departures == departures);
        let edges = [first, second];
        self.merge_variables(&entry, &edges);
        self.merge_values(&edges)
    }

    pub(super) fn close_arm(&mut self, outcome: Outcome<Value>) -> (Block, Option<Edge>) {
        let edge = outcome.map(|value| self.edge(value)).map_err(|stop| self.e.end_with(stop)).ok();
        self.departures += usize::from(edge.is_none());
        (self.e.close(), edge)
    }

    fn on_edge(&mut self, edge: &Edge, emit: impl FnOnce(&mut Self) -> Outcome<Local>) -> Option<Local> {
        let position = std::mem::replace(&mut self.e.position, edge.position.clone());
        let (block, stored) = self.isolated(|this| emit(this).map_err(|stop| this.e.end_with(stop)).ok());
        self.e.position = position;
        self.e.fill(&edge.hole, block);
        stored
    }

    fn joined<'v>(&self, values: impl IntoIterator<Item = &'v Value>) -> Option<Shape> {
        let mut shapes = values.into_iter().map(|value| self.e.shape_of(value));
        shapes.next().and_then(|first| shapes.try_fold(first.settled(), |joined, shape| joined.join(&shape)))
    }

    pub(super) fn merge_values(&mut self, edges: &[Edge]) -> Outcome<Value> {
        let Some(first) = edges.first() else { return Err(Stop::Left) };
        self.visible = first.visible.filter(|_| edges.iter().all(|edge| edge.visible == first.visible));
        let Some(shape) = self.joined(edges.iter().map(|edge| &edge.value)) else {
            return unsupported("the branches of the code give values of different kinds");
        };
        let slots = self.unnamed_home(&shape);
        for edge in edges {
            let value = Local { value: edge.value.clone(), defined: Operand::TRUE, held: Vec::new() };
            self.on_edge(edge, |this| this.send_home(Some(&value), &slots, None));
        }
        Ok(self.fetch(&slots, None, &[]).value)
    }

    fn merge_variables(&mut self, entry: &State, edges: &[Edge]) {
        self.state = entry.clone();
        let bindings = edges.iter().flat_map(|edge| &edge.state.bindings);
        let changed: BTreeSet<&Name> = bindings
            .filter(|&(key, binding)| key.0 == self.scope && entry.bindings.get(key) != Some(binding))
            .map(|((_, name), _)| name)
            .collect();
        for name in changed {
            let binding = self.merge_variable(name, edges).unwrap_or(Binding::Unreadable);
            self.rebind(name, binding);
        }
        edges.iter().for_each(|edge| self.forget_forced(&edge.state));
    }

    /// Promises that were forced on the way to `later` count as unforced again, unless that could change their value.
    pub(super) fn forget_forced(&mut self, later: &State) {
        for promise in later.forced.keys().filter(|promise| self.promises[promise.0].depends_on_when()) {
            self.state.forced.entry(*promise).or_insert(None);
        }
    }

    /// The value that a variable brings to a meeting point. `Some(None)` says that it does not exist.
    pub(super) fn local_in(&self, state: &State, name: &Name) -> Option<Option<Local>> {
        match state.bindings.get(&(self.scope, name.clone())) {
            None if self.scope == SITE && !self.findings.preloaded.contains(name) => None,
            None | Some(Binding::Missing) => Some(None),
            Some(Binding::Local(local)) => Some(Some(Local::clone(local))),
            Some(Binding::Argument(promise)) => {
                let value = state.forced.get(promise)?.clone()?;
                Some(Some(Local { value, defined: Operand::TRUE, held: Vec::new() }))
            }
            Some(Binding::Dots(_) | Binding::Unreadable) => None,
        }
    }

    fn merge_variable(&mut self, name: &Name, edges: &[Edge]) -> Option<Binding> {
        let locals = edges.iter().map(|edge| self.local_in(&edge.state, name)).collect::<Option<Vec<_>>>()?;
        let shape = self.joined(locals.iter().flatten().map(|local| &local.value))?;
        let always_defined =
            locals.iter().all(|local| local.as_ref().is_some_and(|local| local.defined == Operand::TRUE));
        let (slots, flag) = (self.home(name, &shape), (!always_defined).then(|| self.defined_flag(name)));
        let stored: Vec<Local> = (edges.iter().zip(&locals))
            .filter_map(|(edge, local)| self.on_edge(edge, |this| this.send_home(local.as_ref(), &slots, flag)))
            .collect();
        // What was in the home before the branch, and stays there on every path, need not be read again.
        let before = if let Some(Binding::Local(local)) = self.binding(name) { local.held.clone() } else { Vec::new() };
        let unchanged: Vec<_> =
            before.into_iter().filter(|pair| stored.iter().all(|local| local.held.contains(pair))).collect();
        Some(Binding::Local(Rc::new(self.fetch(&slots, flag, &unchanged))))
    }
}
