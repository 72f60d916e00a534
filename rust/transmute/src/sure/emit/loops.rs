//! The loops of a schedule.

use alchemy_air::typed::{Operand, Stmt};

use super::Generator;
use super::copy::Instance;
use super::last_values::Captures;
use crate::sure::affine::Affine;
use crate::sure::polyhedron::Polyhedron;
use crate::sure::rows::{self, Row};
use crate::sure::schedule::Schedule;

/// A row is cut into about this many blocks, within the limits below.
const BLOCKS: i64 = 16;
const SHORTEST_BLOCK: i64 = 24;
/// Short enough that a block of a few vectors stays in a core's own cache.
const LONGEST_BLOCK: i64 = 4096;

/// The iterations that some code is for, and the loops around it.
#[derive(Clone)]
pub struct Region<'r> {
    pub domain: Polyhedron,
    rows: Vec<Row>,
    counters: Vec<Operand>,
    is_parallel: bool,
    captures: &'r Captures,
    instance: &'r Instance,
}

impl<'r> Region<'r> {
    /// Each copy of the body starts from `instance`.
    pub fn new(domain: Polyhedron, captures: &'r Captures, instance: &'r Instance) -> Region<'r> {
        Region { domain, rows: Vec::new(), counters: Vec::new(), is_parallel: false, captures, instance }
    }
}

/// A row's values, cut into blocks.
struct Cut {
    form: Affine,
    low: Operand,
    size: Operand,
    blocks: Operand,
}

impl Generator<'_, '_> {
    pub fn run(&mut self, schedule: &Schedule, region: &Region) -> Option<()> {
        match schedule {
            Schedule::Statements(statements) => {
                self.iteration(statements, region);
                Some(())
            }
            Schedule::Sequence(parts) => parts.iter().try_for_each(|part| self.run(part, region)),
            Schedule::Loop { row, parallel, body } => self.along(row, *parallel, body, region),
            Schedule::Blocks { rows, body } => {
                let cuts: Vec<Cut> = rows.iter().map(|row| self.cut(row, region)).collect::<Option<_>>()?;
                match &cuts[..] {
                    [first, second] => self.wavefront(first, second, body, region),
                    _ => self.counted((Operand::ZERO, cuts[0].blocks), true, |this, block, _| {
                        this.within_blocks([(&cuts[0], block)], body, region)
                    }),
                }
            }
        }
    }

    fn along(&mut self, row: &Row, parallel: bool, body: &Schedule, region: &Region) -> Option<()> {
        let form = self.plan.nest.along(row);
        let interval = self.interval(&region.domain, &form)?;
        let range = (interval.low, self.end(interval));
        // Among threads a skeleton serves only to allow lanes, which a backend finds by itself in straight code.
        let branches = |item: &Stmt| item.blocks().next().is_some();
        let parallel = parallel && (!region.is_parallel || self.plan.nest.items_of(&body.statements()).any(branches));
        self.counted(range, parallel, |this, counter, _| {
            let mut inside = region.clone();
            inside.domain.require_zero(form.minus(&counter.into()));
            inside.rows.push(row.clone());
            inside.counters.push(counter);
            inside.is_parallel |= parallel;
            this.run(body, &inside)
        })
    }

    fn cut(&mut self, row: &Row, region: &Region) -> Option<Cut> {
        let form = self.plan.nest.along(row);
        let interval = self.interval(&region.domain, &form)?;
        let end = self.end(interval);
        let count = self.subtract(end, interval.low);
        let (shortest, longest) = if self.setting.eager { (2, 3) } else { (SHORTEST_BLOCK, LONGEST_BLOCK) };
        let (fewest, most) = (self.divide(count, Operand::Int(longest)), self.divide(count, Operand::Int(shortest)));
        let blocks = self.clamp(most, Operand::ONE, Operand::Int(BLOCKS));
        let blocks = self.max(blocks, fewest);
        let last = self.subtract(count, Operand::ONE);
        let size = self.divide(last, blocks);
        Some(Cut { form, low: interval.low, size: self.add(size, Operand::ONE), blocks })
    }

    fn wavefront(&mut self, first: &Cut, second: &Cut, body: &Schedule, region: &Region) -> Option<()> {
        let last_second = self.subtract(second.blocks, Operand::ONE);
        let diagonals = self.add(first.blocks, last_second);
        self.counted((Operand::ZERO, diagonals), false, |this, diagonal, _| {
            let (from, to) = (this.subtract(diagonal, last_second), this.add(diagonal, Operand::ONE));
            let range = (this.max(from, Operand::ZERO), this.min(to, first.blocks));
            this.counted(range, true, |this, block, _| {
                let other = this.subtract(diagonal, block);
                this.within_blocks([(first, block), (second, other)], body, region)
            })
        })
    }

    fn within_blocks<const N: usize>(
        &mut self,
        blocks: [(&Cut, Operand); N],
        body: &Schedule,
        region: &Region,
    ) -> Option<()> {
        let mut inside = Region { is_parallel: true, ..region.clone() };
        for (cut, block) in blocks {
            let offset = self.multiply(block, cut.size);
            let start = self.add(cut.low, offset);
            let end = self.add(start, cut.size);
            inside.domain.require_between(&self.bound(start), &cut.form, &self.bound(end));
        }
        self.run(body, &inside)
    }

    /// A computed value as a constraint can hold it. Constants are kept apart, so that related bounds cancel.
    pub fn bound(&self, value: Operand) -> Affine {
        let (term, offset) = self.split_offset(value);
        Affine::from(term).offset(offset.into())
    }

    fn iteration(&mut self, statements: &[usize], region: &Region) {
        let (nest, mut instance) = (&self.plan.nest, region.instance.clone());
        let mut indices = Vec::new();
        for (level, row) in nest.levels.iter().zip(rows::inverse(&region.rows)) {
            let terms = region.counters.iter().zip(row);
            let form = terms.fold(Affine::default(), |sum, (&it, factor)| sum.combined(1, &it.into(), factor.into()));
            let index = self.evaluate(&form);
            self.enter(level, index, &mut instance);
            indices.push(index);
        }
        let items: Vec<&Stmt> = nest.items_of(statements).collect();
        self.capturing(region.captures, &items, &indices, &mut instance);
    }
}
