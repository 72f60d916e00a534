//! Loops that may be the first to use an argument.
//!
//! R forces a promise only where its order first needs it. So the loop runs as it was written until it has left
//! to have them all forced, and its remaining iterations are then entered anew.

use std::collections::BTreeSet;

use alchemy_air::program::{Cause, Specialised};
use alchemy_air::typed::{Builder, For, Kernel, Operand, Stmt, Var, walk};

/// The variables that say whether the promises which the loop uses have been forced. `None` if there are some, and
/// the loop calls a function: two versions of the loop cannot share that, since its exits are one version's.
pub fn awaited(each: &For, specialised: &Specialised) -> Option<BTreeSet<Var>> {
    let (mut flags, mut invokes) = (BTreeSet::new(), false);
    walk(&each.body, &mut |stmt| {
        invokes |= matches!(stmt, Stmt::Invoke { .. });
        if let Some(Cause::Force(probe)) = stmt.exit().map(|exit| &specialised.exits[exit.index()].cause) {
            flags.extend(specialised.forced.iter().filter(|(known, _)| known == probe).map(|&(_, flag)| flag));
        }
    });
    (flags.is_empty() || !invokes).then_some(flags)
}

/// Runs the replacement if all the flags are set, and otherwise the original.
pub fn once_forced(flags: &BTreeSet<Var>, replacement: Stmt, original: &For, kernel: &mut Kernel) -> Stmt {
    if flags.is_empty() {
        return replacement;
    }
    let mut code = Builder::default();
    code.kernel = std::mem::take(kernel);
    code.open();
    let condition = flags.iter().fold(Operand::TRUE, |all, &flag| {
        let is_forced = code.get(flag);
        code.and(all, is_forced)
    });
    code.push(Stmt::If { condition, then: vec![replacement], otherwise: vec![Stmt::For(original.clone())] });
    let block = code.close();
    *kernel = code.kernel;
    Stmt::Scope(kernel.new_label(), block)
}
