//! The variables that a loop assigns. They are in their homes at the start of every round and after the loop.

use std::rc::Rc;

use alchemy_air::program::Position;
use alchemy_air::shape::{Kind, Path, Shape, Slot};
use alchemy_air::tree::{Name, Node};
use alchemy_air::typed::{Block, Label, Operand, Stmt, Var};
use alchemy_builtins::Outcome;
use rustc_hash::FxHashSet;

use super::scopes::{Binding, Local, SITE, ScopeId, State};
use super::{Specialiser, widen};

fn assigned_in(node: &Node) -> Vec<Name> {
    let mut names = Vec::new();
    node.collect_assigned(&mut names);
    names
}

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
    pub scope: ScopeId,
    place: Path,
    pub label: Label,
    /// Leads to the next round.
    pub round: Option<Label>,
    residents: Rc<[Resident]>,
    entry: State,
}

impl Specialiser<'_, '_> {
    /// Emits a loop, after a copy of its first round if that changes a variable beyond what one shape holds, as from a
    /// number to a matrix. `first_round` gives the position after it, unless that is the start of the loop. `rest` is told
    /// whether there is such a copy.
    pub(super) fn with_first_round_apart(
        &mut self,
        node: &Rc<Node>,
        first_round: impl FnOnce(&mut Self) -> Outcome<Option<Rc<Position>>>,
        rest: impl FnOnce(&mut Self, bool) -> Outcome<()>,
    ) -> Outcome<()> {
        let place = self.place_of(node);
        if !self.findings.first_round_apart.contains(&place) {
            return rest(self, false);
        }
        self.force_ahead(node);
        let (label, position, place) = (self.e.kernel.new_label(), self.e.position.clone(), place.child("first round"));
        let residents = assigned_in(node).into_iter().map(|name| self.expect_home(place, name)).collect();
        self.enter_loop(place, label, residents);
        self.e.open();
        self.e.open();
        let (mut outcome, after_first_round) = match first_round(self) {
            Ok(position) => (Ok(()), position.map(Some)),
            Err(stop) => (Err(stop), None),
        };
        // The round's own values must not be taken for those of its branches that skip to the next.
        let round = self.e.close();
        round.into_iter().for_each(|stmt| self.e.push(stmt));
        if outcome.is_ok() {
            self.restart_from_homes();
            self.e.position = after_first_round.unwrap_or_else(|| position.clone());
            outcome = rest(self, true).and_then(|()| {
                self.mark_position(None);
                self.end_round()
            });
        }
        outcome.unwrap_or_else(|stop| self.e.end_with(stop));
        let body = self.e.close();
        self.e.push(Stmt::Scope(label, body));
        self.e.position = position;
        self.close_loop();
        Ok(())
    }

    fn enter_loop(&mut self, place: Path, label: Label, residents: Rc<[Resident]>) {
        self.loops.push(OpenLoop {
            scope: self.scope,
            place,
            label,
            round: None,
            residents,
            entry: self.state.clone(),
        });
    }

    /// Where a variable will be after the first round, whatever it is before.
    fn expect_home(&mut self, place: Path, name: Name) -> Resident {
        let carried = self.findings.carried.get(&(place, name.clone())).cloned();
        let slots = carried.as_ref().and_then(|carried| carried.shape.as_ref()).map(|shape| self.home(&name, shape));
        let flag = carried.as_ref().is_some_and(|carried| carried.may_be_undefined).then(|| self.defined_flag(&name));
        Resident { name, slots, flag, unchanged: Vec::new(), exists_before: carried.is_some() }
    }

    /// Builds the body of a loop, which stays open.
    pub(super) fn looped(
        &mut self,
        node: &Rc<Node>,
        label: Label,
        body: impl FnOnce(&mut Self) -> Outcome<()>,
    ) -> Outcome<Block> {
        let position = self.e.position.clone();
        self.open_loop(node, label)?;
        let outcome = body(self);
        let block = self.e.close();
        self.e.position = position;
        outcome.inspect_err(|_| drop(self.loops.pop())).map(|()| block)
    }

    /// Sends the loop's variables home, opens its block and reads them there.
    fn open_loop(&mut self, node: &Rc<Node>, label: Label) -> Outcome<()> {
        self.force_ahead(node);
        let place = self.place_of(node);
        let residents =
            assigned_in(node).into_iter().map(|name| self.settle(place, name)).collect::<Outcome<Rc<[_]>>>()?;
        self.enter_loop(place, label, residents);
        self.e.open();
        self.fetch_residents();
        Ok(())
    }

    pub(super) fn note_early_read(&mut self, scope: ScopeId, name: &Name) {
        let is_new = |resident: &Resident| resident.name == *name && !resident.exists_before;
        let outermost = self.loops.iter().find(|open| open.scope == scope && open.residents.iter().any(is_new));
        self.findings.read_too_early.extend(outermost.map(|open| (open.place, name.clone())));
    }

    fn settle(&mut self, place: Path, name: Name) -> Outcome<Resident> {
        if self.binding(&name).is_none() && self.findings.inherited.contains(&(place, name.clone())) {
            let enclosing = self.variable(&name)?;
            self.assign(&name, &enclosing)?;
        }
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
        let steady =
            |(path, slot): &(Path, Slot)| matches!(slot.kind, Kind::Length | Kind::Word) && !varying.contains(path);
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

    pub(super) fn close_loop(&mut self) {
        self.restart_from_homes();
        self.loops.pop();
    }

    fn restart_from_homes(&mut self) {
        let later = std::mem::replace(&mut self.state, self.loops.last().expect("a loop is open").entry.clone());
        self.forget_forced(&later);
        self.fetch_residents();
    }

    /// Sends the loop's variables home, for its next round or its end.
    pub(super) fn end_round(&mut self) -> Outcome<()> {
        let OpenLoop { place, residents, .. } = self.loops.last().expect("a loop is open");
        let (place, residents) = (*place, residents.clone());
        for resident in residents.iter().filter(|resident| resident.slots.is_some() || !resident.exists_before) {
            let key = (place, resident.name.clone());
            let Some(local) = self.local_in(&self.state, &resident.name) else {
                if resident.slots.is_some() {
                    self.findings.carried.entry(key).and_modify(|carried| carried.shape = None);
                    self.findings.grew = true;
                }
                continue;
            };
            self.note_carried(place, &resident.name, local.as_ref());
            let Some(carried) = self.findings.carried.get_mut(&key) else { continue };
            if local.is_none() && !carried.may_be_undefined {
                (carried.may_be_undefined, self.findings.grew) = (true, true);
            }
            let Some(slots) = resident.slots.as_ref().filter(|slots| Some(slots.renumbered()) == carried.shape) else {
                // At the top of a site's own loop, R runs the first round and the loop is compiled for what follows.
                let is_nested = self.scope != SITE || self.loops.len() > 1;
                if carried.shape.is_none()
                    && resident.slots.is_some()
                    && is_nested
                    && self.findings.first_round_apart.insert(place)
                {
                    self.findings.carried.remove(&key);
                }
                continue;
            };
            let stored = self.send_home(local.as_ref(), slots, resident.flag)?;
            for ((path, _), held) in slots.parts().into_iter().zip(stored.held) {
                if resident.unchanged.iter().any(|steady| steady.0 == held.0 && *steady != held) {
                    self.findings.carried.entry(key.clone()).and_modify(|carried| carried.varying.extend([path]));
                    self.findings.grew = true;
                }
            }
        }
        Ok(())
    }
}
