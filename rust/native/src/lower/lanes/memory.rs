//! Loads and stores in lanes.

use alchemy_air::typed::{Array, Element, Memory, Operand};
use cranelift_codegen::ir::InstBuilder;

use super::{LANES_PER_VECTOR, Vectors};
use crate::lanes::Shape;
use crate::lower::arrays::Place;
use crate::lower::{ACCESS, Lowering, WORD};

impl Lowering<'_, '_> {
    /// An idle lane's index may be out of bounds, so only a full group can access a run of elements.
    fn is_contiguous(&mut self, index: Operand) -> bool {
        self.shape(index) == Shape::Linear(Some(1)) && self.lanes().junctions.is_empty()
    }

    pub(super) fn load_lanes(&mut self, memory: Memory, index: Operand) -> Vectors {
        let element = self.program.kernel.element_of(memory);
        if !self.is_contiguous(index) {
            let mut scalars = Vec::new();
            self.each_place(memory, index, |this, _, place| scalars.push(this.load_at(element, place)));
            return self.pack(&scalars);
        }
        let Place(address, displacement) = self.place(memory, index);
        if element != Element::Int32 {
            return self.load_vectors(element.loaded_as(), address, displacement);
        }
        let displacements =
            (displacement..).step_by(LANES_PER_VECTOR * element.size()).take(self.lanes().vectors_per_group);
        displacements.map(|displacement| self.ins().sload32x2(ACCESS, address, displacement)).collect()
    }

    pub(super) fn store_lanes(&mut self, array: Array, index: Operand, value: Operand) {
        let (memory, element) = (Memory::Array(array), self.program.kernel.arrays[array.index()].element);
        if self.is_contiguous(index) && element != Element::Int32 {
            let Place(address, displacement) = self.place(memory, index);
            return self.store_vectors(value, address, displacement);
        }
        self.each_place(memory, index, |this, lane, place| {
            let scalar = this.lane(value, lane);
            this.store_at(element, place, scalar);
        });
    }

    /// Visits the element of each lane, one address at a time to spare registers. Idle lanes get a word on the stack.
    fn each_place(&mut self, memory: Memory, index: Operand, mut visit: impl FnMut(&mut Self, usize, Place)) {
        let masked = self.partial_mask().map(|active| (active, self.stack_slot(WORD)));
        let mut previous = None;
        for lane in 0..self.width() {
            let (Place(base, displacement), elements) = match (self.shape(index), previous) {
                (Shape::Varying, _) => (Place(self.first_element(memory), 0), Some(self.lane(index, lane))),
                (_, Some(previous)) => (previous, Some(self.step(index, 1))),
                (_, None) => (self.place(memory, index), None),
            };
            let bytes = elements.map(|elements| self.scaled(memory, elements));
            let mut place = Place(bytes.map_or(base, |bytes| self.ins().iadd(base, bytes)), displacement);
            previous = Some(place);
            if let Some((active, spare)) = &masked {
                let (address, spare) = (self.ins().iadd_imm_s(place.0, i64::from(place.1)), self.stack_address(*spare));
                let is_active = self.extract(active, lane);
                place = Place(self.ins().select(is_active, address, spare), 0);
            }
            visit(self, lane, place);
        }
    }
}
