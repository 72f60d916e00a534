//! The loads and stores of a nest, with their subscripts recovered from flat indices.
//!
//! Any way of splitting an index into multiples of strides is right, because a test before the nest sees to it
//! that no dimension spills into the next.

use std::collections::BTreeMap;

use alchemy_air::typed::{Argument, Array, Binary, Comparison, Memory, Op, Operand, Stmt};
use rustc_hash::FxHashMap;

use super::affine::Affine;
use super::conditions::consequences;
use super::homes::Home;
use super::nest::Nest;
use super::polyhedron::Polyhedron;
use super::values::Values;

/// A smaller constant factor is taken for a step along one dimension, unless an index is checked against it.
const SMALLEST_STRIDE: i64 = 5;
/// Facts with constants beyond this are about overflow, and say nothing of subscripts.
const LARGEST_USEFUL_CONSTANT: i128 = 1 << 30;

#[derive(Clone)]
pub struct Access {
    pub statement: usize,
    pub memory: Memory,
    pub writes: bool,
    /// `None` if any element may be meant.
    pub index: Option<Operand>,
    /// One for each of the memory's strides, or none without an index.
    pub subscripts: Vec<Affine>,
    /// What holds whenever the access happens. It is left empty for memory that the nest does not write.
    pub domain: Polyhedron,
    /// The indices of the counted loops around it, inside its statement.
    pub inner_indices: Vec<Affine>,
}

pub struct Accesses {
    /// In the order of the code.
    pub list: Vec<Access>,
    /// The distance between neighbours in each dimension, starting with one.
    pub strides: FxHashMap<Memory, Vec<Operand>>,
}

impl Accesses {
    pub fn of(nest: &Nest) -> Accesses {
        let statements = nest.items.iter().map(|&(item, statement)| (std::ptr::from_ref(item), statement)).collect();
        let mut finder =
            Finder { nest, statements, statement: 0, loops: Vec::new(), extents: Vec::new(), list: Vec::new() };
        finder.block(&nest.levels[nest.depth() - 1].each.body, nest.domain());
        let Finder { mut list, extents, .. } = finder;

        let mut strides = FxHashMap::<Memory, Vec<Operand>>::default();
        for access in &list {
            let known = strides.entry(access.memory).or_insert_with(|| vec![Operand::ONE]);
            access.index.into_iter().for_each(|index| find_strides(index, &extents, nest.values, known));
        }
        for known in strides.values_mut() {
            known[1..].sort_by_key(|&stride| (factor_count(stride, nest.values), stride.as_int()));
        }
        for access in &mut list {
            let split = |index| subscripts(index, &strides[&access.memory], nest.values);
            access.subscripts = access.index.map(split).unwrap_or_default();
        }
        Accesses { list, strides }
    }

    /// The stores whose effect R can see at an exit.
    pub fn journalled(&self, nest: &Nest) -> impl Iterator<Item = &Access> + use<'_> {
        let is_at_site = nest.levels[0].each.progress.is_some();
        self.list.iter().filter(move |access| access.writes && is_at_site)
    }

    /// The accesses to each array that the nest writes.
    pub fn by_written_array(&self) -> BTreeMap<Array, Vec<&Access>> {
        let written = self.list.iter().filter(|access| access.writes).filter_map(|access| access.memory.array());
        let accesses_to = |array| self.list.iter().filter(move |access| access.memory == Memory::Array(array));
        written.map(|array| (array, accesses_to(array).collect())).collect()
    }
}

struct Finder<'n, 'k> {
    nest: &'n Nest<'k>,
    statements: FxHashMap<*const Stmt, usize>,
    statement: usize,
    loops: Vec<Affine>,
    /// All that indices are checked against.
    extents: Vec<Operand>,
    list: Vec<Access>,
}

impl Finder<'_, '_> {
    fn block(&mut self, block: &[Stmt], mut known: Polyhedron) {
        let is_outermost = std::ptr::eq(block, &self.nest.levels[self.nest.depth() - 1].each.body[..]);
        for stmt in block {
            self.statement = self.statements.get(&std::ptr::from_ref(stmt)).copied().unwrap_or(self.statement);
            match *stmt {
                Stmt::Let(_, Op::Load(memory, index)) => self.note(memory, Some(index), false, &known),
                Stmt::Store { array, index, .. } => self.note(Memory::Array(array), Some(index), true, &known),
                Stmt::Let(_, Op::Freeze(from, _)) | Stmt::Copy { from, .. } => self.note(from, None, false, &known),
                Stmt::Let(_, Op::Call(ref call)) => self.note_arguments(&call.arguments, &known),
                Stmt::Invoke { ref arguments, .. } => self.note_arguments(arguments, &known),
                Stmt::Let(_, Op::Compare(Comparison::Below, _, extent)) => self.extents.push(extent),
                // A check that is no item has become a precondition, and follows from the bounds of the loops.
                Stmt::Check(..) if is_outermost && !self.statements.contains_key(&std::ptr::from_ref(stmt)) => {}
                Stmt::Check(condition, _) => known = self.given(known, condition, true),
                Stmt::If { condition, ref then, ref otherwise } => {
                    self.block(then, self.given(known.clone(), condition, true));
                    self.block(otherwise, self.given(known.clone(), condition, false));
                }
                _ if let Some(each) = stmt.as_for() => {
                    let mut inside = known.clone();
                    self.nest.confine(&mut inside, each);
                    self.loops.push(Operand::Temp(each.index).into());
                    self.block(&each.body, inside);
                    self.loops.pop();
                }
                _ => stmt.blocks().for_each(|inner| self.block(inner, known.clone())),
            }
        }
    }

    fn given(&self, mut known: Polyhedron, condition: Operand, holds: bool) -> Polyhedron {
        let facts = consequences(condition, holds, self.nest.values).into_iter();
        facts.filter(|it| it.constant.abs() < LARGEST_USEFUL_CONSTANT).for_each(|it| known.require_nonnegative(it));
        known
    }

    fn note_arguments(&mut self, arguments: &[Argument], known: &Polyhedron) {
        for argument in arguments {
            match *argument {
                Argument::Scalar(_) => {}
                Argument::Reads(memory) => self.note(memory, None, false, known),
                Argument::Writes(array) => self.note(Memory::Array(array), None, true, known),
            }
        }
    }

    fn note(&mut self, memory: Memory, index: Option<Operand>, writes: bool, known: &Polyhedron) {
        if memory.array().is_some_and(|array| self.nest.private.contains(&Home::Array(array))) {
            return;
        }
        let is_written = memory.array().is_some_and(|array| self.nest.values.effects.writes(array));
        self.list.push(Access {
            statement: self.statement,
            memory,
            writes,
            index,
            subscripts: Vec::new(),
            domain: if is_written { known.clone() } else { Polyhedron::default() },
            inner_indices: self.loops.clone(),
        });
    }
}

fn find_strides(index: Operand, extents: &[Operand], values: &Values, strides: &mut Vec<Operand>) {
    match values.definitions.op(index) {
        // The second column begins at one times the stride.
        _ if index.as_temp().is_some() && !values.varies(index) && extents.contains(&index) => {
            strides.extend((!strides.contains(&index)).then_some(index));
        }
        Some(&Op::Binary(Binary::Add | Binary::Subtract, a, b)) => {
            [a, b].into_iter().for_each(|term| find_strides(term, extents, values, strides));
        }
        Some(&Op::Binary(Binary::Multiply, a, b)) => {
            let (count, stride) = if values.varies(b) { (b, a) } else { (a, b) };
            let is_stride = !values.varies(stride)
                && stride
                    .as_int()
                    .is_none_or(|size| extents.contains(&stride) || (size >= SMALLEST_STRIDE && values.varies(count)));
            if is_stride && !strides.contains(&stride) {
                strides.push(stride);
            }
        }
        _ => {}
    }
}

fn factor_count(stride: Operand, values: &Values) -> usize {
    match values.definitions.op(stride) {
        Some(&Op::Binary(Binary::Multiply, a, _)) => factor_count(a, values) + 1,
        _ => 1,
    }
}

fn subscripts(index: Operand, strides: &[Operand], values: &Values) -> Vec<Affine> {
    let mut subscripts = vec![Affine::default(); strides.len()];
    let dimension = |operand| strides.iter().position(|&stride| stride == operand);
    let mut terms = vec![(index, 1)];
    while let Some((term, sign)) = terms.pop() {
        let (at, count) = match values.definitions.op(term) {
            _ if let Some(at) = dimension(term) => (at, Operand::ONE),
            Some(&Op::Binary(op @ (Binary::Add | Binary::Subtract), a, b)) => {
                terms.extend([(a, sign), (b, if op == Binary::Add { sign } else { -sign })]);
                continue;
            }
            Some(&Op::Binary(Binary::Multiply, a, b)) if let Some(at) = dimension(b) => (at, a),
            Some(&Op::Binary(Binary::Multiply, a, b)) if let Some(at) = dimension(a) => (at, b),
            _ => (0, term),
        };
        subscripts[at] = subscripts[at].combined(1, &values.affine(count), sign);
    }
    // A constant subscript times a constant stride has been folded into the offset.
    for (at, stride) in strides.iter().enumerate().skip(1).rev() {
        if let Some(stride) = stride.as_int().map(i128::from).filter(|&stride| stride > 0)
            && subscripts[at].terms.is_empty()
        {
            let whole = subscripts[0].constant / stride;
            subscripts[at].constant += whole;
            subscripts[0].constant -= whole * stride;
        }
    }
    subscripts
}
