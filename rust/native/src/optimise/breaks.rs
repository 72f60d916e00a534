//! Turns breaks out of scopes, as `return` and `next` leave them, into nested branches, which the other
//! passes understand better.

use alchemy_air::typed::{Block, Kernel, Label, Stmt, walk_mut};

use super::each_body;

pub fn nest_breaks(kernel: &mut Kernel) {
    each_body(kernel, |_, body| {
        walk_mut(body, &mut |stmt| {
            if let Stmt::Scope(label, body) = stmt {
                nest(body, *label);
            }
        });
    });
}

fn ends_by_breaking(block: &[Stmt], label: Label) -> bool {
    match block.last() {
        Some(Stmt::If { then, otherwise, .. }) => ends_by_breaking(then, label) && ends_by_breaking(otherwise, label),
        last => matches!(last, Some(Stmt::Break(target)) if *target == label),
    }
}

/// The end of the block is the end of the scope.
fn nest(block: &mut Block, label: Label) {
    let has_breaking_arm =
        |stmt: &Stmt| matches!(stmt, Stmt::If { .. }) && stmt.blocks().any(|arm| ends_by_breaking(arm, label));
    if let Some(position) = block.iter().position(has_breaking_arm) {
        let rest = block.split_off(position + 1);
        if let Some(open_arm) = block[position].blocks_mut().find(|arm| !ends_by_breaking(arm, label)) {
            open_arm.extend(rest);
        }
    }
    match block.last_mut() {
        Some(Stmt::Break(target)) if *target == label => {
            block.pop();
            nest(block, label);
        }
        Some(last @ (Stmt::If { .. } | Stmt::Scope(..))) => last.blocks_mut().for_each(|inner| nest(inner, label)),
        _ => {}
    }
}
