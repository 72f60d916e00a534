//! Removes values, assignments and arrays that nothing reads, and the statements that this empties.

use alchemy_air::typed::{Array, Effects, Kernel, Stmt, Var};

use super::each_body;
use crate::liveness::{VarSet, retain_backwards};
use crate::survey::is_poll;

pub fn remove_dead_code(kernel: &mut Kernel) {
    let mut visible = VarSet::default();
    (0..).zip(&kernel.vars).filter(|(_, var)| var.visible).for_each(|(number, _)| visible.insert(Var(number)));
    each_body(kernel, |kernel, body| {
        let arrays_read = Effects::of(body).arrays_read;
        let matters = |array: &Array| kernel.arrays[array.index()].visible || arrays_read.contains(array);
        let mut used = vec![false; kernel.temps.len()];
        retain_backwards(body, &visible, &mut |stmt, live| {
            let is_needed = match stmt {
                Stmt::Let(temp, op) => used[temp.index()] || op.writes(),
                Stmt::Set(var, _) => live.contains(*var),
                Stmt::Store { array, .. } | Stmt::Allocate { array, .. } | Stmt::Copy { to: array, .. } => {
                    matters(array)
                }
                Stmt::If { .. } | Stmt::Scope(..) | Stmt::For(_) | Stmt::Skeleton(_) => {
                    stmt.blocks().flatten().any(|inner| !is_poll(inner) || stmt.as_for().is_none())
                }
                _ => true,
            };
            if is_needed {
                stmt.visit_operands(&mut |operand| {
                    operand.as_temp().into_iter().for_each(|it| used[it.index()] = true)
                });
            }
            is_needed
        });
    });
}
