//! Runs a nest in ranges of its original outer loop, after each of which the state is one that R passes through.

use alchemy_air::typed::{Array, Operand, Stmt, Var};

use super::Generator;
use super::copy::Instance;
use super::last_values::Captures;
use super::loops::Region;
use crate::sure::homes::Home;
use crate::sure::polyhedron::Polyhedron;
use crate::sure::schedule::Schedule;

/// Memory permitting, a strip has so many outer iterations, to give threads and reordered loops something to work with.
const SHORTEST_STRIP: i64 = 64;
/// Longer strips are chosen to save or record about this many elements, which then stay in the cache.
const KEPT_ELEMENTS: i64 = 1 << 18;
/// No strip keeps more than this many elements for one store or variable.
pub const MOST_KEPT: i64 = 1 << 24;
/// Strips are also cut to have about this many iterations, which bounds the work that an interrupt takes back.
const MOST_ITERATIONS: i64 = 1 << 26;

impl Generator<'_, '_> {
    pub fn in_strips(&mut self) -> Option<()> {
        let (each, domain) = (self.plan.nest.levels[0].each, self.plan.nest.domain());
        let whole = (each.from, each.to);
        if each.progress.is_none() && self.recorded_vars().is_empty() && self.plan.scatters.is_empty() {
            return self.strip(whole, domain);
        }
        let longest = self.strip_length(whole, &domain)?;
        let (next, label) = (self.variable(each.from), self.kernel.new_label());
        let round = self.block(|this| {
            let start = this.get(next);
            let mut length = longest;
            if !this.plan.is_brief {
                // Iterations may take any time, so no more of them are put at risk than have been finished.
                let finished = this.subtract(start, each.from);
                let earned = this.max(finished, Operand::Int(SHORTEST_STRIP));
                length = this.min(earned, longest);
            }
            let end = this.add(start, length);
            let end = this.min(end, each.to);
            each.progress.into_iter().for_each(|progress| this.show_start(progress, start));
            let end = this.before_pause((start, end))?;
            this.strip((start, end), this.restricted(&domain, (start, end)))?;
            let is_last = this.equal(end, each.to);
            this.break_if(is_last, label);
            this.set(next, end);
            Some(())
        })?;
        self.redirect_callees(&each.body, &mut Vec::new());
        self.strip_start = None;
        self.push(Stmt::Loop(label, round));
        Some(())
    }

    fn strip_length(&mut self, whole: (Operand, Operand), domain: &Polyhedron) -> Option<Operand> {
        let count = self.subtract(whole.1, whole.0);
        if self.setting.eager {
            let half = self.divide(count, Operand::Int(2));
            let strip = self.add(half, Operand::ONE);
            return Some(self.min(strip, Operand::Int(KEPT_ELEMENTS / SHORTEST_STRIP)));
        }
        let iterations = self.volume(domain, self.plan.nest.indices().map(Into::into));
        let recorded = self.recorded_vars().len() + self.plan.scatters.len();
        let mut kept = self.multiply(iterations, Operand::Int(recorded as i64));
        for (_, store) in self.journalled_stores() {
            let footprint = self.footprint(&store, whole)?;
            let elements = self.product(footprint.counts());
            kept = self.add(kept, elements);
        }
        let mut length_for = |all: Operand, most: i64| {
            let cuts = self.divide(all, Operand::Int(most));
            let strips = self.add(cuts, Operand::ONE);
            self.divide(count, strips)
        };
        let [cached, bounded, brief] = [(kept, KEPT_ELEMENTS), (kept, MOST_KEPT / 2), (iterations, MOST_ITERATIONS)]
            .map(|(all, most)| length_for(all, most));
        let length = self.min(cached, brief);
        let length = self.max(length, Operand::Int(SHORTEST_STRIP));
        let length = self.min(length, bounded);
        Some(self.add(length, Operand::ONE))
    }

    /// Brings the visible state to the beginning of an iteration's body, and has all exits lead there.
    fn show_start(&mut self, progress: Var, index: Operand) {
        let each = self.plan.nest.levels[0].each;
        let mut instance = Instance::public();
        instance.define(each.index, index);
        self.set(progress, index);
        for stmt in each.body.iter().take_while(|stmt| !matches!(stmt, Stmt::Poll(_))) {
            self.copy(stmt, &mut instance);
        }
        self.strip_start = self.specialised.exits[self.poll.index()].position.clone();
    }

    /// Ends a strip at the first iteration that needs R. If that is its first, the caller is left to run it.
    fn before_pause(&mut self, (start, end): (Operand, Operand)) -> Option<Operand> {
        if self.plan.nest.pauses.is_empty() {
            return Some(end);
        }
        let first = self.variable(end);
        self.counted((start, end), false, |this, index, label| {
            let pauses = this.pauses_at(index);
            this.when(pauses, |this| {
                this.set(first, index);
                this.push(Stmt::Break(label));
            });
            Some(())
        })?;
        let first = self.get(first);
        let is_now = self.equal(first, start);
        self.when(is_now, |this| {
            let next = this.add(start, Operand::ONE);
            let recurs = this.pauses_at(next);
            let is_rare = this.not(recurs);
            this.retreat_unless(is_rare);
            // After a poll's exit the caller goes on with the body, as statements of their own.
            let hand_over = this.redirect(this.poll);
            this.push(Stmt::Exit(hand_over));
        });
        Some(first)
    }

    fn pauses_at(&mut self, index: Operand) -> Operand {
        let (nest, mut instance) = (&self.plan.nest, Instance::default());
        self.enter(&nest.levels[0], index, &mut instance);
        nest.pauses.iter().fold(Operand::FALSE, |any, &pause| {
            let pauses = self.value(pause, &instance);
            self.or(any, pauses)
        })
    }

    fn strip(&mut self, range: (Operand, Operand), domain: Polyhedron) -> Option<()> {
        let plan = self.plan;
        let keys: Vec<Array> = plan.scatters.iter().map(|it| self.distinct_keys(it, range)).collect::<Option<_>>()?;
        let captures = self.prepare_captures(&domain)?;
        for (array, store) in self.journalled_stores() {
            let scatter = plan.scatters.iter().position(|scatter| scatter.array == array);
            self.save(array, &store, range, scatter.map(|at| keys[at]))?;
        }
        self.set_ran_ahead(true);
        let vectors = self.run_keeping_vectors(range, domain, &captures)?;
        // There is no exit from here on.
        vectors.into_iter().for_each(|(to, from)| self.push(Stmt::Move { to, from }));
        self.assign_last_values(&[], range, &captures, Instance::public());
        self.set_ran_ahead(false);
        Some(())
    }

    /// Gives each array that outlives the nest, and the private one that holds its last contents.
    fn run_keeping_vectors(
        &mut self,
        (from, to): (Operand, Operand),
        domain: Polyhedron,
        captures: &Captures,
    ) -> Option<Vec<(Array, Array)>> {
        let (plan, mut last) = (self.plan, Instance::default());
        let array = |home: &Home| if let Home::Array(array) = *home { Some(array) } else { None };
        let arrays: Vec<Array> = self.setting.outliving.iter().filter_map(array).collect();
        if arrays.is_empty() {
            return self.run(&plan.schedule, &Region::new(domain, captures, &last)).map(|()| Vec::new());
        }
        let last_index = self.subtract(to, Operand::ONE);
        self.run(&plan.schedule, &Region::new(self.restricted(&domain, (from, last_index)), captures, &last))?;
        let mut marks = Vec::new();
        for &array in &arrays {
            self.array(array, &mut last);
            marks.push(*last.marks.entry(Home::Array(array)).or_insert(self.variable(Operand::FALSE)));
        }
        let in_order = Schedule::serial(plan.nest.depth(), plan.nest.statement_count);
        self.run(&in_order, &Region::new(self.restricted(&domain, (last_index, to)), captures, &last))?;
        for mark in marks {
            let is_filled = self.get(mark);
            self.retreat_unless(is_filled);
        }
        Some(arrays.into_iter().map(|array| (array, last.arrays[&array])).collect())
    }
}
