//! Passes over typed AIR. None changes a bit of any result, an exit, or the visible state at an exit,
//! except that a loop may take its retreat, a poll may be skipped, and unread memory is not allocated.

mod addresses;
mod affine;
mod breaks;
mod dead;
mod hoist;
mod known;
mod nan_checks;
mod selects;
mod simplify;

use alchemy_air::typed::{Binary, Block, Kernel, Op, Operand, Stmt, verify};

use crate::code::is_verifying;
use crate::survey::takes_only_scalars;

type Pass = (&'static str, fn(&mut Kernel));

const SIMPLIFY: Pass = ("simplify", simplify::simplify);
const REMOVE_DEAD_CODE: Pass = ("remove dead code", dead::remove_dead_code);
const HOIST: Pass = ("hoist", hoist::hoist);

const PIPELINE: [Pass; 13] = [
    ("nest breaks", breaks::nest_breaks),
    SIMPLIFY,
    REMOVE_DEAD_CODE,
    ("convert branches", selects::convert_branches),
    SIMPLIFY,
    HOIST,
    // The first round has taken away the checks that used the subscripts in their old form.
    ("split addresses", addresses::split_addresses),
    SIMPLIFY,
    REMOVE_DEAD_CODE,
    HOIST,
    SIMPLIFY,
    ("merge NaN checks", nan_checks::merge_nan_checks),
    REMOVE_DEAD_CODE,
];

/// # Panics
/// In debug builds and under eager, if a pass leaves an invalid kernel.
pub fn optimise(kernel: &mut Kernel) {
    for (name, pass) in PIPELINE {
        pass(kernel);
        if is_verifying()
            && let Err(rule) = verify(kernel)
        {
            panic!("the pass \"{name}\" left an invalid kernel: {rule}\n{kernel}");
        }
    }
}

/// Gives `rewrite` the kernel's body and that of each function, taken out of the kernel for the while.
fn each_body(kernel: &mut Kernel, mut rewrite: impl FnMut(&mut Kernel, &mut Block)) {
    let mut body = std::mem::take(&mut kernel.body);
    rewrite(kernel, &mut body);
    kernel.body = body;
    for position in 0..kernel.functions.len() {
        let mut body = std::mem::take(&mut kernel.functions[position].body);
        rewrite(kernel, &mut body);
        kernel.functions[position].body = body;
    }
}

/// Appends the operation to the block, and gives its value.
fn emit(kernel: &mut Kernel, block: &mut Block, op: Op) -> Operand {
    op.fold().unwrap_or_else(|| {
        let temp = kernel.new_temp(kernel.result_type(&op));
        block.push(Stmt::Let(temp, op));
        Operand::Temp(temp)
    })
}

/// Whether the operation does no harm where the program would not have run it.
pub(crate) fn is_speculable(kernel: &Kernel, op: &Op) -> bool {
    match op {
        Op::Binary(Binary::Divide | Binary::Remainder, _, divisor) => {
            kernel.type_of(*divisor) == alchemy_air::typed::Type::Real || divisor.as_int().is_some_and(|it| it != 0)
        }
        Op::Call(call) => takes_only_scalars(call),
        Op::Load(..) | Op::Freeze(..) => false,
        _ => true,
    }
}

/// Whether control never reaches the end of the block.
fn diverges(block: &[Stmt]) -> bool {
    match block.last() {
        Some(Stmt::If { then, otherwise, .. }) => diverges(then) && diverges(otherwise),
        last => matches!(last, Some(Stmt::Break(_) | Stmt::Exit(_) | Stmt::Return(_))),
    }
}
