//! Removes the values, variables and arrays that nothing visible depends on, and the loops left empty.
//! Checks stay, because R would warn even about a value that is never used.

use alchemy_air::typed::{Argument, Block, Effects, Kernel, Op, Stmt, walk};

struct Needed {
    temps: Vec<bool>,
    vars: Vec<bool>,
    arrays: Vec<bool>,
    grew: bool,
}

pub fn remove(kernel: &mut Kernel) {
    let mut needed = Needed {
        temps: vec![false; kernel.temps.len()],
        vars: kernel.vars.iter().map(|var| var.visible).collect(),
        arrays: kernel.arrays.iter().map(|array| array.visible).collect(),
        grew: true,
    };
    let mut bodies: Vec<_> =
        kernel.functions.iter_mut().map(|function| &mut function.body).chain([&mut kernel.body]).collect();
    while std::mem::take(&mut needed.grew) {
        for body in &bodies {
            needed.mark(body);
        }
    }
    bodies.iter_mut().for_each(|body| needed.sweep(body));
}

impl Needed {
    /// Whether a statement without blocks must stay.
    fn includes(&self, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::Let(temp, op) => {
                let writes_needed =
                    |argument: &Argument| matches!(argument, Argument::Writes(array) if self.arrays[array.index()]);
                self.temps[temp.index()] || matches!(op, Op::Call(call) if call.arguments.iter().any(writes_needed))
            }
            Stmt::Set(var, _) => self.vars[var.index()],
            Stmt::Store { array, .. }
            | Stmt::Allocate { array, .. }
            | Stmt::Copy { to: array, .. }
            | Stmt::Move { to: array, .. } => self.arrays[array.index()],
            _ => true,
        }
    }

    /// Marks what the block's needed statements use, and says whether there is any.
    fn mark(&mut self, block: &[Stmt]) -> bool {
        let mut any = false;
        for stmt in block.iter().rev().filter(|stmt| !matches!(stmt, Stmt::Poll(_))) {
            let inner = stmt.blocks().fold(false, |any, inner| self.mark(inner) | any);
            let is_needed = if stmt.blocks().next().is_some() {
                inner || matches!(stmt, Stmt::Loop(..))
            } else {
                self.includes(stmt)
            };
            if is_needed {
                any = true;
                self.mark_uses(stmt);
            }
        }
        any
    }

    fn mark_uses(&mut self, stmt: &Stmt) {
        let Needed { temps, vars, arrays, grew } = self;
        let mut need = |flag: &mut bool| *grew |= !std::mem::replace(flag, true);
        stmt.visit_operands(&mut |operand| {
            operand.as_temp().into_iter().for_each(|temp| need(&mut temps[temp.index()]))
        });
        let mut effects = Effects::default();
        effects.add(stmt);
        effects.vars_read.iter().for_each(|var| need(&mut vars[var.index()]));
        effects.arrays_read.iter().for_each(|array| need(&mut arrays[array.index()]));
    }

    fn sweep(&self, block: &mut Block) {
        block.retain_mut(|stmt| {
            stmt.blocks_mut().for_each(|inner| self.sweep(inner));
            let mut does_something = false;
            stmt.blocks().for_each(|inner| walk(inner, &mut |stmt| does_something |= !matches!(stmt, Stmt::Poll(_))));
            if stmt.blocks().next().is_some() {
                does_something || matches!(stmt, Stmt::Loop(..))
            } else {
                self.includes(stmt)
            }
        });
    }
}
