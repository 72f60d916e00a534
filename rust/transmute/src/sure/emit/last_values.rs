//! Gives variables the values that R's order would leave in them.
//!
//! Each iteration records the scalars that it has computed from data. After a strip, the original loops are walked
//! backwards until the last assignment to each variable is found, which is nearly always in the first step. A vector
//! is too large to record, so the strip's last outer iteration runs alone and keeps its own.

use std::collections::BTreeMap;

use alchemy_air::typed::{Array, Effects, Element, Memory, Operand, Stmt, Type, Unary, Var, walk};

use super::Generator;
use super::copy::Instance;
use crate::sure::homes::{Home, Homes, filled_by};
use crate::sure::nest::Step;
use crate::sure::polyhedron::Polyhedron;
use crate::sure::rows;

/// A strip that would record more values than this of one variable is given up.
const MOST_RECORDED: i64 = 1 << 24;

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

/// The state of the search for one variable's last value.
#[derive(Clone, Copy)]
pub struct Sought {
    value: Var,
    is_found: Var,
}

pub type Search = BTreeMap<Var, Sought>;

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
        let is_moderate = self.less(volume, Operand::Int(MOST_RECORDED));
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

    /// Finds the last values in a range of the outer loop, and changes nothing that can be seen.
    pub fn seek_last_values(&mut self, range: (Operand, Operand), captures: &Captures) -> Option<Search> {
        let vars: Vec<Var> = vars_among(&self.setting.outliving).collect();
        let begin = |var| {
            let old = self.get(var);
            (var, Sought { value: self.variable(old), is_found: self.variable(Operand::FALSE) })
        };
        let search: Search = vars.into_iter().map(begin).collect();
        self.walk_back(&[], range, captures, &search, &Instance::default())?;
        Some(search)
    }

    pub fn assign_last_values(&mut self, search: &Search) {
        for (&var, sought) in search {
            let value = self.get(sought.value);
            self.set(var, value);
        }
    }

    fn walk_back(
        &mut self,
        outer: &[Operand],
        (from, to): (Operand, Operand),
        captures: &Captures,
        search: &Search,
        instance: &Instance,
    ) -> Option<()> {
        let levels = &self.plan.nest.levels;
        let (level, inner) = (&levels[outer.len()], levels.get(outer.len() + 1));
        let assigned = Effects::of(&level.each.body).vars_set;
        let wanted: Vec<Sought> = assigned.iter().filter_map(|var| search.get(var)).copied().collect();
        if wanted.is_empty() {
            return Some(());
        }
        let (count, last) = (self.subtract(to, from), self.subtract(to, Operand::ONE));
        self.counted((Operand::ZERO, count), false, |this, steps_back, label| {
            let (index, mut instance) = (this.subtract(last, steps_back), instance.clone());
            this.enter(level, index, &mut instance);
            let indices = [outer, &[index]].concat();
            if inner.is_none() {
                this.offer_records(captures, &indices, search);
            }
            for &step in level.steps.iter().rev() {
                match (step, inner) {
                    (Step::Assignment(stmt), _) => this.offer_assignment(stmt, Operand::TRUE, search, &mut instance),
                    (Step::Item(_), Some(inner)) => {
                        let range = (this.value(inner.each.from, &instance), this.value(inner.each.to, &instance));
                        this.walk_back(&indices, range, captures, search, &instance)?;
                    }
                    (Step::Item(_), None) => {}
                }
            }
            let has_all = wanted.iter().fold(Operand::TRUE, |all, sought| {
                let is_found = this.get(sought.is_found);
                this.and(all, is_found)
            });
            this.break_if(has_all, label);
            Some(())
        })
    }

    fn offer_records(&mut self, captures: &Captures, indices: &[Operand], search: &Search) {
        let place = self.place(captures, indices);
        for (var, record) in &captures.records {
            let happened = record.assigned.map_or(Operand::TRUE, |array| self.read_back(array, place, Type::Bool));
            let value = self.read_back(record.values, place, self.kernel.vars[var.index()].ty);
            self.offer(search[var], value, happened);
        }
    }

    fn offer_assignment(&mut self, stmt: &Stmt, happens: Operand, search: &Search, instance: &mut Instance) {
        match stmt {
            Stmt::Set(var, value) if let Some(&sought) = search.get(var) => {
                self.offer(sought, self.value(*value, instance), happens);
            }
            Stmt::If { condition, then, otherwise } => {
                let holds = self.value(*condition, instance);
                for (block, chosen) in [(then, holds), (otherwise, self.not(holds))] {
                    let happens = self.and(happens, chosen);
                    block.iter().filter(|it| matches!(it, Stmt::Let(..))).for_each(|it| self.copy(it, instance));
                    block.iter().rev().for_each(|it| self.offer_assignment(it, happens, search, instance));
                }
            }
            _ => {}
        }
    }

    /// Takes the value unless a later one has been found.
    fn offer(&mut self, sought: Sought, value: Operand, happened: Operand) {
        let (known, was_found) = (self.get(sought.value), self.get(sought.is_found));
        let earlier = self.select(happened, value, known);
        let (value, is_found) = (self.select(was_found, known, earlier), self.or(was_found, happened));
        self.set(sought.value, value);
        self.set(sought.is_found, is_found);
    }
}
