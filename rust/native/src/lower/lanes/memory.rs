//! Loads and stores in lanes.

use alchemy_air::typed::{Array, Element, Memory, Operand};
use cranelift_codegen::ir::{InstBuilder, Value};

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
            let scalars: Vec<Value> =
                self.places(memory, index).into_iter().map(|it| self.load_at(element, it)).collect();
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
        for (lane, place) in self.places(memory, index).into_iter().enumerate() {
            let scalar = self.lane(value, lane);
            self.store_at(element, place, scalar);
        }
    }

    /// The element of each lane. Idle lanes get a spare word on the stack.
    fn places(&mut self, memory: Memory, index: Operand) -> Vec<Place> {
        let places: Vec<Place> = (0..self.width()).map(|lane| self.place_of_lane(memory, index, lane)).collect();
        let Some(active) = self.partial_mask() else { return places };
        let spare = self.stack_slot(WORD);
        let spare = self.stack_address(spare);
        let mask = |(lane, Place(address, displacement)): (usize, Place)| {
            let (address, is_active) =
                (self.ins().iadd_imm_s(address, i64::from(displacement)), self.extract(&active, lane));
            Place(self.ins().select(is_active, address, spare), 0)
        };
        places.into_iter().enumerate().map(mask).collect()
    }

    fn place_of_lane(&mut self, memory: Memory, index: Operand, lane: usize) -> Place {
        let (Place(base, displacement), elements) = match self.shape(index) {
            Shape::Varying => (Place(self.first_element(memory), 0), self.lane(index, lane)),
            _ => (self.place(memory, index), self.step(index, lane)),
        };
        let bytes = self.scaled(memory, elements);
        Place(self.ins().iadd(base, bytes), displacement)
    }
}
