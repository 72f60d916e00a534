//! Where variables live when paths meet, and how the site's variables are shown to R.
//!
//! Each part of a variable's value has one kernel variable or array of each type, whatever the shape of the
//! whole. No variable refers to another's arrays while those can change, so its own can be changed in place.

use std::rc::Rc;

use alchemy_air::program::Output;
use alchemy_air::services::{Answer, Question};
use alchemy_air::shape::{Kind, Mapping, Path, Shape, Slot};
use alchemy_air::tree::Name;
use alchemy_air::typed::{Array, Block, Builder, Element, Kernel, Operand, Stmt, Type, Var};
use alchemy_air::value::Value;
use alchemy_builtins::{Outcome, unsupported};
use rustc_hash::FxHashMap;

use super::Specialiser;
use super::scopes::{Binding, Local, SITE, ScopeId};

#[derive(Default)]
pub struct Homes {
    vars: FxHashMap<(Path, Type), Var>,
    arrays: FxHashMap<(Path, Element), Array>,
    unnamed: usize,
}

struct Finder<'h> {
    homes: &'h mut Homes,
    kernel: &'h mut Kernel,
    variable: Path,
}

impl Mapping<Slot, Slot> for Finder<'_> {
    fn atom(&mut self, path: Path, _: &dyn Fn(Type) -> Kind, slot: &Slot) -> Slot {
        let key = (self.variable.child(path), slot.kind.ty());
        Slot { index: self.homes.vars.entry(key).or_insert_with(|| self.kernel.new_var(key.1, false)).0, ..*slot }
    }

    fn array(&mut self, path: Path, element: Element, _: Array) -> Array {
        *self
            .homes
            .arrays
            .entry((self.variable.child(path), element))
            .or_insert_with(|| self.kernel.new_array(element, false))
    }
}

/// A value that has been brought into the shape of a home, so that moving it in cannot fail.
pub struct Arrival {
    pub slots: Shape,
    pub value: Value,
}

impl Specialiser<'_, '_> {
    pub(super) fn isolated<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        let mut result = None;
        let block = Builder::isolated(|this: &mut Self| &mut this.e.code, self, |this| result = Some(build(this)));
        (block, result.expect("the block was built"))
    }

    fn home_in(&mut self, scope: ScopeId, name: &Name, shape: &Shape) -> Shape {
        let variable = Path::default().child((scope, name));
        let slots = shape.map(&mut Finder { homes: &mut self.homes, kernel: &mut self.e.kernel, variable });
        let (contents, names) = (slots.contents(), &mut self.result.names);
        self.owners.extend(contents.arrays.iter().map(|&(_, array)| (array, (scope, name.clone()))));
        names.arrays.extend(contents.arrays.iter().map(|&(_, array)| (array, name.clone())));
        names.vars.extend(contents.atoms.iter().map(|(_, slot)| (slot.var(), name.clone())));
        slots
    }

    pub(super) fn home(&mut self, name: &Name, shape: &Shape) -> Shape {
        self.home_in(self.scope, name, shape)
    }

    /// A home that no variable has.
    pub(super) fn unnamed_home(&mut self, shape: &Shape) -> Shape {
        self.homes.unnamed += 1;
        let variable = Path::default().child(self.homes.unnamed);
        shape.map(&mut Finder { homes: &mut self.homes, kernel: &mut self.e.kernel, variable })
    }

    /// The variable that says whether a variable has been assigned.
    pub(super) fn defined_flag(&mut self, name: &Name) -> Var {
        let key = (Path::default().child((self.scope, name)), Type::Bool);
        let flag = *self.homes.vars.entry(key).or_insert_with(|| self.e.kernel.new_var(Type::Bool, false));
        self.result.names.vars.insert(flag, name.clone());
        flag
    }

    pub(super) fn make_visible(&mut self, slots: &Shape) {
        let contents = slots.contents();
        contents.atoms.iter().for_each(|(_, slot)| self.e.kernel.vars[slot.var().index()].visible = true);
        contents.arrays.iter().for_each(|(_, array)| self.e.kernel.arrays[array.index()].visible = true);
    }

    pub(super) fn arrive(&mut self, value: &Value, slots: Shape) -> Outcome<Arrival> {
        Ok(Arrival { value: self.e.conform(value, &slots)?, slots })
    }

    /// Moves a value in, leaving out what the home already holds, and gives it as it is now stored.
    pub(super) fn move_in(&mut self, arrival: &Arrival, held: &[(Var, Operand)]) -> Local {
        let (slots, value) = (arrival.slots.contents(), arrival.value.contents());
        assert_eq!(
            (slots.atoms.len(), slots.arrays.len()),
            (value.atoms.len(), value.arrays.len()),
            "the value conforms"
        );
        for (&(_, to), &(_, from)) in slots.arrays.iter().zip(&value.arrays).filter(|(to, from)| to.1 != from.1) {
            self.e.push(Stmt::Move { to, from });
        }
        let now_held: Vec<_> =
            slots.atoms.iter().zip(&value.atoms).map(|((_, slot), &(_, atom))| (slot.var(), atom)).collect();
        now_held.iter().filter(|pair| !held.contains(pair)).for_each(|&(var, atom)| self.e.set(var, atom));
        let mut atoms = value.atoms.into_iter();
        let value = arrival.slots.map_atoms(|_| atoms.next().expect("there is an atom for each slot").1);
        Local { value, defined: Operand::TRUE, held: now_held }
    }

    /// Stores a variable, or the fact that there is none, where paths meet.
    pub(super) fn send_home(&mut self, local: Option<&Local>, slots: &Shape, flag: Option<Var>) -> Outcome<Local> {
        let arrival = match local {
            Some(local) => self.arrive(&local.value, slots.clone())?,
            None => Arrival { value: self.e.zeros(slots), slots: slots.clone() },
        };
        let stored = self.move_in(&arrival, local.map_or(&[], |local| &local.held));
        if let Some(flag) = flag {
            self.e.set(flag, local.map_or(Operand::FALSE, |local| local.defined));
        }
        Ok(stored)
    }

    /// Reads a home. `unchanged` gives the atoms that are known without reading them.
    pub(super) fn fetch(&mut self, slots: &Shape, flag: Option<Var>, unchanged: &[(Var, Operand)]) -> Local {
        let mut held = Vec::new();
        let value = slots.map_atoms(|slot| {
            let known = unchanged.iter().find(|(var, _)| *var == slot.var()).map(|&(_, atom)| atom);
            let atom = known.unwrap_or_else(|| self.read_slot(*slot));
            held.push((slot.var(), atom));
            atom
        });
        Local { value, defined: flag.map_or(Operand::TRUE, |flag| self.e.get(flag)), held }
    }

    pub(super) fn is_at_site(&self) -> bool {
        self.commits && self.scope == SITE
    }

    /// The part of an assignment that may take an exit.
    pub(super) fn prepare_assignment(&mut self, name: &Name, value: &Value) -> Outcome<Arrival> {
        if self.scope == SITE
            && self.assigns_in_r()
            && !matches!(self.e.services.ask(Question::Writable(name.clone())).answer, Answer::Yes)
        {
            return unsupported(format!("`{name}` is locked, active or a function"));
        }
        if !self.is_at_site() {
            let (scope, owners) = (self.scope, &self.owners);
            let borrowed =
                |array| owners.get(&array).is_some_and(|(owner, variable)| *owner == scope && variable != name);
            return Ok(Arrival { slots: Value::Null, value: self.e.detached(value, borrowed)? });
        }
        let shape = self.e.shape_of(value).settled();
        if !shape.is_complete() {
            return unsupported(format!("`{name}` is a function, or has names that only R works out"));
        }
        let slots = self.home(name, &shape);
        self.arrive(value, slots)
    }

    pub(super) fn finish_assignment(&mut self, name: &Name, arrival: Arrival) {
        self.assigned_so_far.extend((self.scope == SITE).then(|| name.clone()));
        let local = if self.is_at_site() {
            let before =
                if let Some(Binding::Local(local)) = self.binding(name) { local.held.clone() } else { Vec::new() };
            let mut local = self.move_in(&arrival, &before);
            let selection = self.select_output(name, arrival.slots);
            if !before.contains(&selection) {
                self.e.set(selection.0, selection.1);
            }
            local.held.push(selection);
            local
        } else {
            let held =
                if let Some(Binding::Local(local)) = self.binding(name) { local.held.clone() } else { Vec::new() };
            Local { value: arrival.value, defined: Operand::TRUE, held }
        };
        self.rebind(name, Binding::Local(Rc::new(local)));
    }

    pub(super) fn assign(&mut self, name: &Name, value: &Value) -> Outcome<()> {
        let arrival = self.prepare_assignment(name, value)?;
        self.finish_assignment(name, arrival);
        Ok(())
    }

    /// The selector of one of the site's variables, and the value that tells R to read it from these slots.
    pub(super) fn select_output(&mut self, name: &Name, slots: Shape) -> (Var, Operand) {
        self.make_visible(&slots);
        let outputs = &mut self.result.outputs;
        let at = outputs.iter().position(|output| output.name == *name).unwrap_or_else(|| {
            outputs.push(Output {
                name: name.clone(),
                selector: self.e.kernel.new_var(Type::Int, true),
                shapes: Vec::new(),
            });
            outputs.len() - 1
        });
        let Output { selector, shapes, .. } = &mut outputs[at];
        let known = shapes.iter().position(|shape| *shape == slots).unwrap_or_else(|| {
            shapes.push(slots);
            shapes.len() - 1
        });
        (*selector, Operand::Int(known as i64 + 1))
    }
}
