//! The values that variables, elements and calls on arrays are known to have at some point.

use alchemy_air::typed::{Argument, Array, Effects, Memory, Op, Operand, Var};
use rustc_hash::FxHashMap;

/// Keeps the time linear in long straight code.
const MOST_READS: usize = 64;

#[derive(Clone, Default)]
pub struct Known {
    pub vars: FxHashMap<Var, Operand>,
    /// Loads and calls that read arrays.
    reads: Vec<(Op, Operand)>,
}

fn reads_any(op: &Op, is_changed: impl Fn(Array) -> bool) -> bool {
    match op {
        Op::Load(Memory::Array(array), _) => is_changed(*array),
        Op::Call(call) => {
            call.arguments.iter().any(|it| matches!(it, Argument::Reads(Memory::Array(array)) if is_changed(*array)))
        }
        _ => false,
    }
}

impl Known {
    pub fn value_of(&self, op: &Op) -> Option<Operand> {
        match op {
            Op::Get(var) => self.vars.get(var).copied(),
            _ => self.reads.iter().find(|(read, _)| read == op).map(|&(_, value)| value),
        }
    }

    pub fn learn(&mut self, op: Op, value: Operand) {
        if let Op::Get(var) = op {
            self.vars.insert(var, value);
        } else if reads_any(&op, |_| true) && !op.writes() {
            if self.reads.len() == MOST_READS {
                self.reads.remove(0);
            }
            self.reads.push((op, value));
        }
    }

    pub fn forget(&mut self, effects: &Effects) {
        self.vars.retain(|var, _| !effects.vars_set.contains(var));
        self.reads.retain(|(op, _)| !reads_any(op, |array| effects.writes(array)));
    }

    /// Forgets what a store to one element may change.
    pub fn forget_element(&mut self, stored: Array, is_other_index: impl Fn(Operand) -> bool) {
        self.reads.retain(|(op, _)| {
            !reads_any(op, |array| array == stored) || matches!(op, Op::Load(_, index) if is_other_index(*index))
        });
    }

    /// Keeps what also holds on another path.
    pub fn meet(&mut self, other: &Known) {
        self.vars.retain(|var, value| other.vars.get(var) == Some(value));
        self.reads.retain(|read| other.reads.contains(read));
    }
}
