//! Addresses, loads and stores, and the life of arrays.

use alchemy_air::typed::{Array, Binary, Element, Exit, Memory, Op, Operand, Stmt, Temp, Type, walk};
use alchemy_runtime::{Buffer, Worker};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{InstBuilder, StackSlot, Value};

use super::{ACCESS, Lowering, Unit};

/// The bytes that a private array has on the stack before it needs the heap.
const SCRATCH_BYTES: usize = 1024;
/// Recursion multiplies these.
const FUNCTION_SCRATCH_BYTES: usize = 64;

#[derive(Clone, Copy)]
pub(super) enum Home {
    /// The number of a buffer of the frame.
    Frame(usize),
    /// A buffer of this function's own.
    Stack(StackSlot),
    /// The first element of an array that a chunk shares with its caller.
    Captured(Value),
}

/// An address, as a register and a displacement.
#[derive(Clone, Copy)]
pub(super) struct Place(pub Value, pub i32);

impl Lowering<'_, '_> {
    fn home(&mut self, array: Array) -> Home {
        if let Some(&home) = self.homes.get(&array) {
            return home;
        }
        let home = match (self.unit, self.program.layout.buffer(array)) {
            (Unit::Kernel, Some(number)) => Home::Frame(number),
            _ => Home::Stack(self.stack_slot(size_of::<Buffer>())),
        };
        self.homes.insert(array, home);
        home
    }

    fn buffer(&mut self, array: Array) -> Value {
        match self.home(array) {
            Home::Frame(number) => {
                let buffers = self.load_word(Type::Int, self.worker, Worker::BUFFERS);
                self.ins().iadd_imm_s(buffers, (number * size_of::<Buffer>()) as i64)
            }
            Home::Stack(slot) => self.stack_address(slot),
            Home::Captured(_) => unreachable!("a skeleton replaces only its private arrays"),
        }
    }

    fn stack_arrays(&self) -> Vec<Array> {
        self.homes.iter().filter(|(_, home)| matches!(home, Home::Stack(_))).map(|(&array, _)| array).collect()
    }

    pub(super) fn initialise_arrays(&mut self) {
        // A move could carry scratch memory out of this function.
        let mut moved = Vec::new();
        walk(self.unit.body(self.program), &mut |stmt| {
            if let Stmt::Move { to, from } = *stmt {
                moved.extend([to, from]);
            }
        });
        for array in self.stack_arrays() {
            let (data, bytes) = if moved.contains(&array) {
                (self.pointer(std::ptr::dangling::<u64>()), 0)
            } else {
                let bytes = if matches!(self.unit, Unit::Function(_)) { FUNCTION_SCRATCH_BYTES } else { SCRATCH_BYTES };
                let scratch = self.stack_slot(bytes);
                (self.stack_address(scratch), bytes)
            };
            let limit = self.int((bytes / self.element_size(Memory::Array(array)) + 1) as i64);
            let (buffer, nobody) = (self.buffer(array), self.int(0));
            for (value, field) in [
                (data, Buffer::DATA),
                (limit, Buffer::KEEP_LIMIT),
                (limit, Buffer::REUSE_LIMIT),
                (nobody, Buffer::OWNER),
            ] {
                self.store_word(value, buffer, field);
            }
        }
    }

    pub(super) fn release_arrays(&mut self) {
        for array in self.stack_arrays() {
            let buffer = self.buffer(array);
            let owner = self.load_word(Type::Int, buffer, Buffer::OWNER);
            self.rarely(owner, |this| {
                let buffer = this.buffer(array);
                this.call_address(Worker::release as *const (), &[this.worker, buffer], &[]);
            });
        }
    }

    pub(super) fn allocate(&mut self, array: Array, length: Operand, keep: bool, exit: Exit) {
        let (field, service) = match keep {
            true => (Buffer::KEEP_LIMIT, Worker::grow as *const ()),
            false => (Buffer::REUSE_LIMIT, Worker::allocate as *const ()),
        };
        let (buffer, length) = (self.buffer(array), self.operand(length));
        let limit = self.load_word(Type::Int, buffer, field);
        let lacks_room = self.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, length, limit);
        self.rarely(lacks_room, |this| {
            let (buffer, request) = (this.buffer(array), this.pointer(&this.program.requests[array.index()]));
            let succeeded = this.call_address(service, &[this.worker, buffer, length, request], &[I64])[0];
            let (next, exit) = (this.cold_block(), this.exit_block(exit));
            this.branch(succeeded, next, exit);
            this.enter(next);
        });
    }

    pub(super) fn copy(&mut self, to: Array, from: Memory, length: Operand, exit: Exit) {
        self.allocate(to, length, false, exit);
        let arguments = [self.first_element(Memory::Array(to)), self.first_element(from), self.bytes(from, length)];
        self.call_address(alchemy_runtime::copy as *const (), &arguments, &[]);
    }

    pub(super) fn hand_over(&mut self, to: Array, from: Array) {
        let arguments = [self.buffer(to), self.buffer(from)];
        self.call_address(Worker::hand_over as *const (), &arguments, &[]);
    }

    pub(super) fn freeze(&mut self, memory: Memory, length: Operand) -> Value {
        let arguments = [self.worker, self.first_element(memory), self.bytes(memory, length)];
        self.call_address(Worker::freeze as *const (), &arguments, &[I64])[0]
    }

    pub(super) fn element_size(&self, memory: Memory) -> usize {
        self.program.kernel.element_of(memory).size()
    }

    fn bytes(&mut self, memory: Memory, elements: Operand) -> Value {
        let elements = self.operand(elements);
        self.scaled(memory, elements)
    }

    pub(super) fn scaled(&mut self, memory: Memory, elements: Value) -> Value {
        let shift = self.element_size(memory).ilog2();
        self.ins().ishl_imm_u(elements, i64::from(shift))
    }

    pub(super) fn first_element(&mut self, memory: Memory) -> Value {
        if let Some(&base) = self.pinned.bases.get(&(memory, None)) {
            return base;
        }
        match memory {
            Memory::Frozen { address, .. } => self.operand(address),
            Memory::Array(array) if let Home::Captured(data) = self.home(array) => data,
            Memory::Array(array) => {
                let buffer = self.buffer(array);
                self.load_word(Type::Int, buffer, Buffer::DATA)
            }
        }
    }

    /// An index as a term, and a constant that fits in a displacement.
    fn split_constant(&self, index: Operand) -> (Operand, i32) {
        match self.definition(index) {
            Some(&Op::Binary(Binary::Add, term, Operand::Int(offset))) if offset.unsigned_abs() < 1 << 24 => {
                (term, offset as i32)
            }
            _ => (index, 0),
        }
    }

    /// An index as two terms. The optimiser puts the invariant one last.
    fn split_sum(&self, index: Operand) -> Option<(Operand, Temp)> {
        match self.definition(index) {
            Some(&Op::Binary(Binary::Add, first, Operand::Temp(second))) => Some((first, second)),
            _ => None,
        }
    }

    /// Adds the invariant part of an index to the address ahead of a loop that replaces no array.
    pub(super) fn pin_base(&mut self, memory: Memory, index: Operand, is_invariant: &impl Fn(Operand) -> bool) {
        if matches!(memory, Memory::Frozen { address, .. } if !is_invariant(address)) {
            return;
        }
        let offset = self.split_sum(self.split_constant(index).0).map(|(_, offset)| offset);
        let offset = offset.filter(|&offset| is_invariant(Operand::Temp(offset)));
        if !self.pinned.bases.contains_key(&(memory, offset)) {
            let mut base = self.first_element(memory);
            if let Some(offset) = offset {
                let bytes = self.bytes(memory, Operand::Temp(offset));
                base = self.ins().iadd(base, bytes);
            } else if matches!(memory, Memory::Array(_)) {
                base = self.refreshed(base);
            }
            self.pinned.bases.insert((memory, offset), base);
        }
    }

    pub(super) fn place(&mut self, memory: Memory, index: Operand) -> Place {
        let (index, constant) = self.split_constant(index);
        let pinned = |(rest, offset)| Some((*self.pinned.bases.get(&(memory, Some(offset)))?, rest));
        let (base, index) =
            self.split_sum(index).and_then(pinned).unwrap_or_else(|| (self.first_element(memory), index));
        let bytes = self.bytes(memory, index);
        Place(self.ins().iadd(base, bytes), constant * self.element_size(memory) as i32)
    }

    pub(super) fn load_at(&mut self, element: Element, Place(address, displacement): Place) -> Value {
        match element {
            Element::Int32 => self.ins().sload32(ACCESS, address, displacement),
            Element::Int64 => self.ins().load(I64, ACCESS, address, displacement),
            Element::Real => self.ins().load(F64, ACCESS, address, displacement),
        }
    }

    pub(super) fn store_at(&mut self, element: Element, Place(address, displacement): Place, value: Value) {
        match element {
            Element::Int32 => self.ins().istore32(ACCESS, value, address, displacement),
            Element::Int64 | Element::Real => self.ins().store(ACCESS, value, address, displacement),
        };
    }

    pub(super) fn load(&mut self, memory: Memory, index: Operand) -> Value {
        let place = self.place(memory, index);
        self.load_at(self.program.kernel.element_of(memory), place)
    }

    pub(super) fn store(&mut self, array: Array, index: Operand, value: Operand) {
        let (place, value) = (self.place(Memory::Array(array), index), self.operand(value));
        self.store_at(self.program.kernel.arrays[array.index()].element, place, value);
    }
}
