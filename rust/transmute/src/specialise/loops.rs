//! `for`, `while` and `repeat`. The variables that a loop assigns are in their homes at the start of every
//! round and after the loop.

use std::rc::Rc;

use alchemy_air::program::{Cause, Remainder};
use alchemy_air::shape::{Kind, Path, Shape};
use alchemy_air::tree::{Expr, Name, Node};
use alchemy_air::typed::{Label, Operand, Origin, Stmt, Type, Var};
use alchemy_air::value::{Class, Data, Labels, List, Value};
use alchemy_builtins::functions::maps::collection;
use alchemy_builtins::select::nth;
use alchemy_builtins::{Outcome, Stop, unsupported};
use rustc_hash::FxHashSet;

use super::evaluate::Use;
use super::scopes::{Binding, Local, ScopeId, State};
use super::{Specialiser, widen};

/// What is known about a variable at the start of a loop's rounds.
#[derive(Clone)]
pub struct Carried {
    shape: Option<Shape>,
    may_be_undefined: bool,
    /// The lengths and addresses that change. Others are taken not to, which keeps them out of the loop.
    varying: FxHashSet<Path>,
}

struct Resident {
    name: Name,
    /// Nothing if the variable is not carried.
    slots: Option<Shape>,
    flag: Option<Var>,
    unchanged: Vec<(Var, Operand)>,
    exists_before: bool,
}

pub struct OpenLoop {
    scope: ScopeId,
    place: Path,
    label: Label,
    /// Leads to the next round.
    round: Option<Label>,
    residents: Rc<[Resident]>,
    entry: State,
}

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
        let (length, place) = (self.e.length(sequence)?, self.place_of(node));
        self.e.place = place;
        let mut each = self.e.new_for(Origin::Sequence, first, length);
        self.result.names.loops.insert(each.label, itervar.clone());
        let position = self.e.position.clone();
        self.open_loop(node, each.label)?;
        if self.is_at_site() {
            let progress = self.e.kernel.new_var(Type::Int, true);
            each.progress = Some(progress);
            self.remainder.push(Remainder::For { node: node.clone(), sequence: shown, progress });
        }
        let element = nth(&mut self.e, sequence, Operand::Temp(each.index));
        match element.and_then(|element| self.assign(itervar, &element)) {
            Ok(()) => self.round(body),
            Err(stop) => return self.abandon_loop(stop),
        }
        if self.is_at_site() {
            self.remainder.pop();
        }
        each.body = self.e.close();
        self.e.push(Stmt::For(each));
        self.e.position = position;
        self.close_loop();
        Ok(())
    }

    fn abandon_loop(&mut self, stop: Stop) -> Outcome<()> {
        self.e.close();
        self.loops.pop();
        if self.is_at_site() {
            self.remainder.pop();
        }
        Err(stop)
    }

    pub(super) fn conditional_loop(
        &mut self,
        node: &Rc<Node>,
        condition: Option<&Rc<Node>>,
        body: &Rc<Node>,
    ) -> Outcome<Value> {
        let (label, position) = (self.e.kernel.new_label(), self.e.position.clone());
        self.open_loop(node, label)?;
        let goes_on = condition.map_or(Ok(Operand::TRUE), |condition| self.condition(condition));
        let goes_on = match goes_on {
            Ok(goes_on) => goes_on,
            Err(stop) => {
                self.e.close();
                self.loops.pop();
                return Err(stop);
            }
        };
        self.sure_if_filled = self.sure_if_filled.take().filter(|_| goes_on == Operand::TRUE);
        let ends = self.e.not(goes_on);
        self.e.when(ends, |e| {
            e.push(Stmt::Break(label));
            Ok(())
        });
        self.e.assume(goes_on, true);
        let at_site = self.is_at_site();
        self.remainder.extend(at_site.then(|| Remainder::Rounds(node.clone())));
        self.round(body);
        self.remainder.truncate(self.remainder.len() - usize::from(at_site));
        let body = self.e.close();
        self.e.push(Stmt::Loop(label, body));
        self.e.position = position;
        self.close_loop();
        Ok(Value::Null)
    }

    /// Sends the loop's variables home, opens its block and reads them there.
    fn open_loop(&mut self, node: &Rc<Node>, label: Label) -> Outcome<()> {
        self.force_ahead(node);
        let (mut assigned, place) = (Vec::new(), self.place_of(node));
        node.collect_assigned(&mut assigned);
        let residents = assigned.into_iter().map(|name| self.settle(place, name)).collect::<Outcome<Rc<[_]>>>()?;
        self.loops.push(OpenLoop {
            scope: self.scope,
            place,
            label,
            round: None,
            residents,
            entry: self.state.clone(),
        });
        self.e.open();
        self.fetch_residents();
        Ok(())
    }

    fn settle(&mut self, place: Path, name: Name) -> Outcome<Resident> {
        let mut resident =
            Resident { name: name.clone(), slots: None, flag: None, unchanged: Vec::new(), exists_before: true };
        let Some(local) = self.local_in(&self.state, &name) else {
            self.findings.carried.remove(&(place, name));
            return Ok(resident);
        };
        resident.exists_before = local.is_some();
        let grew = self.findings.grew;
        self.note_carried(place, &name, local.as_ref());
        // The rest of this pass sees what the entry has added.
        self.findings.grew = grew;
        let Some(Carried { shape: Some(shape), may_be_undefined, varying }) =
            self.findings.carried.get(&(place, name.clone())).cloned()
        else {
            resident.exists_before = local.is_some() || self.findings.carried.contains_key(&(place, name));
            return Ok(resident);
        };
        let slots = self.home(&name, &shape);
        resident.flag = (may_be_undefined || local.is_none()).then(|| self.defined_flag(&name));
        let stored = self.send_home(local.as_ref(), &slots, resident.flag)?;
        let steady = |(path, slot): &(Path, alchemy_air::shape::Slot)| {
            matches!(slot.kind, Kind::Length | Kind::Word) && !varying.contains(path)
        };
        resident.unchanged =
            slots.parts().iter().zip(stored.held).filter(|(part, _)| steady(part)).map(|(_, held)| held).collect();
        resident.slots = Some(slots);
        Ok(resident)
    }

    fn note_carried(&mut self, place: Path, name: &Name, local: Option<&Local>) {
        let (key, findings) = ((place, name.clone()), &mut *self.findings);
        let Some(local) = local else { return };
        let shape = self.e.shape_of(&local.value).settled();
        let carried = findings.carried.entry(key).or_insert_with(|| {
            findings.grew = true;
            Carried { shape: Some(shape.clone()), may_be_undefined: false, varying: FxHashSet::default() }
        });
        widen(&mut carried.shape, &shape, &mut findings.grew);
        if local.defined != Operand::TRUE && !carried.may_be_undefined {
            (carried.may_be_undefined, findings.grew) = (true, true);
        }
    }

    fn fetch_residents(&mut self) {
        let residents = self.loops.last().expect("a loop is open").residents.clone();
        for Resident { name, slots, flag, unchanged, .. } in residents.iter() {
            let local = slots.as_ref().map(|slots| Rc::new(self.fetch(slots, *flag, unchanged)));
            self.rebind(name, local.map_or(Binding::Unreadable, Binding::Local));
        }
    }

    fn close_loop(&mut self) {
        let later = std::mem::replace(&mut self.state, self.loops.last().expect("a loop is open").entry.clone());
        self.forget_forced(&later);
        self.fetch_residents();
        self.loops.pop();
    }

    fn round(&mut self, body: &Rc<Node>) {
        let at_site = self.is_at_site();
        self.remainder.extend(at_site.then(|| Remainder::Statements { list: body.statements(), next: 0 }));
        self.mark_position(None);
        self.e.poll();
        self.remainder.truncate(self.remainder.len() - usize::from(at_site));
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

    /// Sends the loop's variables home, for its next round or its end.
    fn end_round(&mut self) -> Outcome<()> {
        let OpenLoop { place, residents, .. } = self.loops.last().expect("a loop is open");
        let (place, residents) = (*place, residents.clone());
        for resident in residents.iter().filter(|resident| resident.slots.is_some() || !resident.exists_before) {
            let key = (place, resident.name.clone());
            let Some(Some(local)) = self.local_in(&self.state, &resident.name) else {
                if resident.slots.is_some() {
                    self.findings.carried.entry(key).and_modify(|carried| carried.shape = None);
                    self.findings.grew = true;
                }
                continue;
            };
            self.note_carried(place, &resident.name, Some(&local));
            let carried = self.findings.carried.get_mut(&key).expect("it has just been noted");
            let Some(slots) = resident.slots.as_ref().filter(|slots| Some(slots.renumbered()) == carried.shape) else {
                continue;
            };
            let stored = self.send_home(Some(&local), slots, resident.flag)?;
            for ((path, _), held) in slots.parts().into_iter().zip(stored.held) {
                if resident.unchanged.iter().any(|steady| steady.0 == held.0 && *steady != held) {
                    self.findings.carried.entry(key.clone()).and_modify(|carried| carried.varying.extend([path]));
                    self.findings.grew = true;
                }
            }
        }
        Ok(())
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
