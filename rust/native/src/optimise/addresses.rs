//! Rewrites each subscript of an innermost loop as a varying part plus an invariant part. The code
//! generator adds the invariant part to the array's address before the loop, and accesses with the same
//! varying part then share one register.

use alchemy_air::typed::{Binary, Block, Kernel, Op, Operand, Stmt, Temp, Type, walk, walk_mut};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{each_body, emit};
use crate::survey::{Survey, definitions, is_loop};

pub fn split_addresses(kernel: &mut Kernel) {
    each_body(kernel, |kernel, body| {
        walk_mut(body, &mut |stmt| {
            if is_loop(stmt) && stmt.blocks().all(|body| !Survey::of(body).has_loop) {
                let mut variants = FxHashSet::default();
                walk(std::slice::from_ref(stmt), &mut |inner| variants.extend(definitions(inner)));
                let mut splitter = Splitter { kernel, variants, parts: FxHashMap::default() };
                stmt.blocks_mut().for_each(|body| splitter.block(body));
            }
        });
    });
}

#[derive(Clone, Copy)]
struct Parts {
    varying: Operand,
    invariant: Operand,
}

struct Splitter<'a> {
    kernel: &'a mut Kernel,
    variants: FxHashSet<Temp>,
    parts: FxHashMap<Temp, Parts>,
}

impl Splitter<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut stmt in std::mem::take(block) {
            match &mut stmt {
                Stmt::Let(temp, Op::Binary(op, a, b)) if self.kernel.type_of(*a) == Type::Int => {
                    let parts = self.combine(*op, self.parts_of(*a), self.parts_of(*b), block);
                    self.parts.extend(parts.map(|parts| (*temp, parts)));
                }
                Stmt::Let(_, Op::Load(_, index)) | Stmt::Store { index, .. } => {
                    let Parts { varying, invariant } = self.parts_of(*index);
                    *index = self.apply(Binary::Add, varying, invariant, block);
                }
                _ => stmt.blocks_mut().for_each(|inner| self.block(inner)),
            }
            block.push(stmt);
        }
    }

    fn parts_of(&self, operand: Operand) -> Parts {
        match operand.as_temp().filter(|temp| self.variants.contains(temp)) {
            Some(temp) => {
                self.parts.get(&temp).copied().unwrap_or(Parts { varying: operand, invariant: Operand::ZERO })
            }
            None => Parts { varying: Operand::ZERO, invariant: operand },
        }
    }

    /// Integer arithmetic wraps, so it may be rearranged freely.
    fn combine(&mut self, op: Binary, a: Parts, b: Parts, out: &mut Block) -> Option<Parts> {
        let (varying, invariant) = match op {
            Binary::Add | Binary::Subtract => ((a.varying, b.varying), (a.invariant, b.invariant)),
            Binary::Multiply if b.varying == Operand::ZERO => ((a.varying, b.invariant), (a.invariant, b.invariant)),
            Binary::Multiply if a.varying == Operand::ZERO => ((b.varying, a.invariant), (b.invariant, a.invariant)),
            _ => return None,
        };
        let [varying, invariant] = [varying, invariant].map(|(a, b)| self.apply(op, a, b, out));
        Some(Parts { varying, invariant })
    }

    fn apply(&mut self, op: Binary, a: Operand, b: Operand, out: &mut Block) -> Operand {
        match (op, a, b) {
            (Binary::Add | Binary::Subtract, _, Operand::ZERO) | (Binary::Multiply, Operand::ZERO, _) => a,
            (Binary::Add, Operand::ZERO, _) => b,
            _ => emit(self.kernel, out, Op::Binary(op, a, b)),
        }
    }
}
