//! The test at run time that no two iterations of a strip have the same key.

use alchemy_air::typed::{Array, Binary, Element, Memory, Operand, Stmt};

use super::Generator;
use super::bounds::MOST_COUNTED;
use super::copy::Instance;
use crate::sure::scatter::Scatter;

/// 2^32 divided by the golden ratio, which spreads regular keys evenly.
const SPREADER: i64 = 2_654_435_769;

impl Generator<'_, '_> {
    /// Retreats on a collision, and otherwise gives the keys. It uses a hash table, so that its cost follows the
    /// iterations and not the array.
    pub fn distinct_keys(&mut self, scatter: &Scatter, (from, to): (Operand, Operand)) -> Option<Array> {
        let count = self.subtract(to, from);
        let room = self.multiply(count, Operand::Int(2));
        let keys = self.scratch(Element::Int64, count, false);
        // A slot holds one more than the position of a key, or zero.
        let table = self.scratch(Element::Int32, room, false);
        self.counted((Operand::ZERO, room), false, |this, index, _| {
            this.push(Stmt::Store { array: table, index, value: Operand::ZERO });
            Some(())
        })?;
        self.counted((Operand::ZERO, count), false, |this, position, _| {
            let mut instance = Instance::default();
            instance.define(this.plan.nest.levels[0].each.index, this.add(from, position));
            scatter.prelude.iter().for_each(|stmt| this.copy(stmt, &mut instance));
            let key = this.value(Operand::Temp(scatter.keys[0]), &instance);
            this.push(Stmt::Store { array: keys, index: position, value: key });
            let (index, value) = (this.free_slot(key, keys, table, room)?, this.add(position, Operand::ONE));
            this.push(Stmt::Store { array: table, index, value });
            Some(())
        })?;
        Some(keys)
    }

    fn free_slot(&mut self, key: Operand, keys: Array, table: Array, room: Operand) -> Option<Operand> {
        let low_bits = self.and(key, Operand::Int(MOST_COUNTED));
        let spread = self.multiply(low_bits, Operand::Int(SPREADER));
        let fraction = self.and(spread, Operand::Int(u32::MAX.into()));
        let half = self.binary(Binary::ShiftRight, fraction, Operand::ONE);
        let scaled = self.multiply(half, room);
        let first = self.binary(Binary::ShiftRight, scaled, Operand::Int(31));
        let (slot, label) = (self.variable(first), self.kernel.new_label());
        let probe = self.block(|this| {
            let at = this.get(slot);
            let entry = this.load(Memory::Array(table), at);
            let is_free = this.equal(entry, Operand::ZERO);
            this.break_if(is_free, label);
            let position = this.subtract(entry, Operand::ONE);
            let other = this.load(Memory::Array(keys), position);
            let differs = this.not_equal(other, key);
            this.retreat_unless(differs);
            let next = this.add(at, Operand::ONE);
            let wraps = this.equal(next, room);
            let next = this.select(wraps, Operand::ZERO, next);
            this.set(slot, next);
            Some(())
        })?;
        self.push(Stmt::Loop(label, probe));
        Some(self.get(slot))
    }
}
