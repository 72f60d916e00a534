//! Turns a copy of an array that is never used again into a move. Specialisation copies wherever R's values could
//! be shared, and this takes back the cost where they are not.

use std::collections::{BTreeSet, HashMap};

use alchemy_air::typed::{Array, Effects, Kernel, Label, Memory, Stmt};

/// The arrays whose contents may still be used.
type Live = BTreeSet<Array>;

struct Liveness {
    visible: Live,
    after_label: HashMap<Label, Live>,
}

pub fn replace_last_copies(kernel: &mut Kernel) {
    let visible =
        (0..).map(Array).zip(&kernel.arrays).filter(|(_, array)| array.visible).map(|(array, _)| array).collect();
    let mut liveness = Liveness { visible, after_label: HashMap::new() };
    for body in kernel.functions.iter_mut().map(|function| &mut function.body).chain([&mut kernel.body]) {
        liveness.before(body, Live::new(), true);
    }
}

impl Liveness {
    /// What is live before the block. Copies are replaced only once what is live after it is `settled`.
    fn before(&mut self, block: &mut [Stmt], mut live: Live, settled: bool) -> Live {
        for stmt in block.iter_mut().rev() {
            match stmt {
                Stmt::If { then, otherwise, .. } => {
                    let mut either = self.before(then, live.clone(), settled);
                    either.extend(self.before(otherwise, live, settled));
                    live = either;
                }
                Stmt::Scope(label, body) => {
                    self.after_label.insert(*label, live.clone());
                    live = self.before(body, live, settled);
                }
                Stmt::Loop(label, body) | Stmt::For(alchemy_air::typed::For { label, body, .. }) => {
                    self.after_label.insert(*label, live.clone());
                    // One pass finds all that a round needs from the one before.
                    let needed = self.before(body, live.clone(), false);
                    live.extend(needed);
                    if settled {
                        self.before(body, live.clone(), true);
                    }
                }
                Stmt::Break(label) => live = self.after_label[label].clone(),
                Stmt::Exit(_) | Stmt::Return(_) => live.clear(),
                _ => {
                    if let Stmt::Copy { to, from: Memory::Array(from), .. } = *stmt
                        && settled
                        && !live.contains(&from)
                        && !self.visible.contains(&from)
                    {
                        *stmt = Stmt::Move { to, from };
                    }
                    let effects = Effects::of(std::slice::from_ref(stmt));
                    if let Stmt::Allocate { array, .. } | Stmt::Copy { to: array, .. } | Stmt::Move { to: array, .. } =
                        stmt
                    {
                        live.remove(array);
                    }
                    live.extend(effects.arrays_read.into_iter().chain(effects.arrays_stored));
                }
            }
        }
        live
    }
}
