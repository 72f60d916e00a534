//! Gives variables the values that R's order would leave in them.
//!
//! Each iteration records the scalars that it has computed from data. After a strip, the assignments are replayed
//! without the work, and only in the last iteration of each loop where that settles them. A vector is too large to
//! record, so the strip's last outer iteration runs alone and keeps its own.

use std::collections::BTreeMap;

use alchemy_air::typed::{Array, Element, Memory, Operand, Stmt, Type, Unary, Var, walk};

use super::copy::Instance;
use super::strips::MOST_KEPT;
use super::{Generator, uninterrupted};
use crate::sure::homes::{Home, Homes, filled_by};
use crate::sure::nest::Step;
use crate::sure::polyhedron::Polyhedron;
use crate::sure::rows;

/// Where the iterations of a strip record variables.
#[derive(Default)]
pub struct Captures {
    records: BTreeMap<Var, Record>,
    /// For each index of the band, its least value and its weight in the place of an iteration.
    layout: Vec<(Operand, Operand)>,
}

struct Record {
    values: Array,
    /// Whether the iteration has assigned the variable, unless all do.
    assigned: Option<Array>,
}

fn filled_in<'s>(items: impl IntoIterator<Item = &'s Stmt>) -> Homes {
    let mut filled = Homes::new();
    items.into_iter().for_each(|item| walk(std::slice::from_ref(item), &mut |stmt| filled.extend(filled_by(stmt))));
    filled
}

fn vars_among<'h>(homes: impl IntoIterator<Item = &'h Home>) -> impl Iterator<Item = Var> {
    homes.into_iter().filter_map(|home| if let Home::Var(var) = *home { Some(var) } else { None })
}

impl Generator<'_, '_> {
    pub fn recorded_vars(&self) -> Vec<Var> {
        vars_among(filled_in(self.plan.nest.items.iter().map(|item| item.0)).intersection(&self.setting.outliving))
            .collect()
    }

    pub fn variable(&mut self, initial: Operand) -> Var {
        let ty = self.type_of(initial);
        let var = self.kernel.new_var(ty, false);
        self.set(var, initial);
        var
    }

    /// An array that keeps its memory from one strip to the next.
    pub fn scratch(&mut self, element: Element, length: Operand, visible: bool) -> Array {
        let (array, exit) = (self.kernel.new_array(element, visible), self.redirect(self.setting.retreat));
        // Only growth keeps a visible array out of R's heap.
        self.push(Stmt::Allocate { array, length, keep: visible, exit });
        array
    }

    pub fn prepare_captures(&mut self, domain: &Polyhedron) -> Option<Captures> {
        let (nest, vars) = (&self.plan.nest, self.recorded_vars());
        if vars.is_empty() {
            return Some(Captures::default());
        }
        let step = rows::innermost_step(&self.plan.schedule.first_rows());
        let mut fastest_first: Vec<_> = nest.indices().enumerate().collect();
        fastest_first.sort_by_key(|&(axis, _)| step[axis] == 0);
        let (mut layout, mut volume) = (vec![(Operand::ZERO, Operand::ZERO); nest.depth()], Operand::ONE);
        for (axis, index) in fastest_first {
            let interval = self.interval(domain, &index.into())?;
            layout[axis] = (interval.low, volume);
            let count = self.count(interval);
            volume = self.product([volume, count]);
        }
        let is_moderate = self.less(volume, Operand::Int(MOST_KEPT));
        self.retreat_unless(is_moderate);
        let record = |var: Var| {
            let element = if self.kernel.vars[var.index()].ty == Type::Real { Element::Real } else { Element::Int64 };
            let is_optional = !nest.always_filled.contains(&Home::Var(var));
            let assigned = is_optional.then(|| self.scratch(Element::Int64, volume, false));
            (var, Record { values: self.scratch(element, volume, false), assigned })
        };
        Some(Captures { records: vars.into_iter().map(record).collect(), layout })
    }

    fn place(&mut self, captures: &Captures, indices: &[Operand]) -> Operand {
        captures.layout.iter().zip(indices).fold(Operand::ZERO, |place, (&(low, weight), &index)| {
            let position = self.subtract(index, low);
            let distance = self.multiply(position, weight);
            self.add(place, distance)
        })
    }

    /// Copies the items of one iteration, and records what they assign.
    pub fn capturing(&mut self, captures: &Captures, items: &[&Stmt], indices: &[Operand], instance: &mut Instance) {
        let filled = filled_in(items.iter().copied());
        let records: Vec<_> = captures.records.iter().filter(|(var, _)| filled.contains(&Home::Var(**var))).collect();
        for &(&var, _) in records.iter().filter(|(_, record)| record.assigned.is_some()) {
            let (private, any) = (self.var(var, instance), self.zero_of(var));
            self.set(private, any);
            instance.marks.insert(Home::Var(var), self.variable(Operand::FALSE));
        }
        items.iter().for_each(|item| self.copy(item, instance));
        let place = self.place(captures, indices);
        for (&var, record) in records {
            self.write_down(instance.vars[&var], record.values, place);
            record
                .assigned
                .into_iter()
                .for_each(|array| self.write_down(instance.marks[&Home::Var(var)], array, place));
        }
    }

    fn zero_of(&self, var: Var) -> Operand {
        match self.kernel.vars[var.index()].ty {
            Type::Bool => Operand::FALSE,
            Type::Int => Operand::ZERO,
            Type::Real => Operand::real(0.0),
        }
    }

    fn write_down(&mut self, var: Var, array: Array, index: Operand) {
        let value = self.get(var);
        let value = if self.type_of(value) == Type::Bool { self.unary(Unary::BoolToInt, value) } else { value };
        self.push(Stmt::Store { array, index, value });
    }

    fn read_back(&mut self, array: Array, index: Operand, ty: Type) -> Operand {
        let value = self.load(Memory::Array(array), index);
        if ty == Type::Bool { self.not_equal(value, Operand::ZERO) } else { value }
    }

    /// Replays the assignments in a range of the loop inside those with the `outer` indices. It takes no exit.
    pub fn assign_last_values(
        &mut self,
        outer: &[Operand],
        (from, to): (Operand, Operand),
        captures: &Captures,
        mut instance: Instance,
    ) {
        let levels = &self.plan.nest.levels;
        let (level, inner) = (&levels[outer.len()], levels.get(outer.len() + 1));
        let (last, has_any) = (self.subtract(to, Operand::ONE), self.less(from, to));
        let mut replay = |this: &mut Self, index: Operand| {
            this.enter(level, index, &mut instance);
            let indices = [outer, &[index]].concat();
            for &step in &level.steps {
                match (step, inner) {
                    (Step::Assignment(stmt), _) => this.copy(stmt, &mut instance),
                    (Step::Item(_), Some(inner)) => {
                        let range = (this.value(inner.each.from, &instance), this.value(inner.each.to, &instance));
                        this.assign_last_values(&indices, range, captures, instance.clone());
                    }
                    (Step::Item(_), None) => {}
                }
            }
            if inner.is_none() {
                captures.records.iter().for_each(|(&var, record)| this.recall(var, record, captures, &indices, from));
            }
        };
        let has_gaps = captures.records.values().any(|record| record.assigned.is_some());
        if self.plan.nest.assigns_alike(outer.len()) && !(has_gaps && inner.is_some()) {
            self.when(has_any, |this| replay(this, last));
        } else {
            uninterrupted(self, (from, to), |this, index, _| replay(this, index));
        }
    }

    /// Assigns the last value that a run of the innermost loop, from `first` up to these indices, has recorded.
    fn recall(&mut self, var: Var, record: &Record, captures: &Captures, indices: &[Operand], first: Operand) {
        let assign = |this: &mut Self, place| {
            let value = this.read_back(record.values, place, this.kernel.vars[var.index()].ty);
            this.set(var, value);
        };
        let last = self.place(captures, indices);
        let Some(assigned) = record.assigned else { return assign(self, last) };
        let earlier = self.subtract(indices[indices.len() - 1], first);
        let range = (Operand::ZERO, self.add(earlier, Operand::ONE));
        uninterrupted(self, range, |this, steps_back, label| {
            let distance = this.multiply(steps_back, captures.layout[indices.len() - 1].1);
            let place = this.subtract(last, distance);
            let is_assigned = this.read_back(assigned, place, Type::Bool);
            this.when(is_assigned, |this| {
                assign(this, place);
                this.push(Stmt::Break(label));
            });
        });
    }
}
