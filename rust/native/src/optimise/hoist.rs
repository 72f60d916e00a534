//! Moves invariant values, loads, calls and checks out of loops, the innermost first, and replaces checks
//! that are affine in the index by tests before the loop.

use std::mem::take;

use alchemy_air::typed::{
    Array, Binary, Block, Comparison, Effects, Element, Exit, For, Kernel, Memory, Op, Operand, Stmt, Temp, Type,
    Unary, Var, walk, walk_mut,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::affine::Affine;
use super::{each_body, emit, is_speculable};
use crate::survey::{definitions, escapes, is_loop};

pub fn hoist(kernel: &mut Kernel) {
    each_body(kernel, hoist_in);
}

fn hoist_in(kernel: &mut Kernel, block: &mut Block) {
    for mut stmt in take(block) {
        stmt.blocks_mut().for_each(|inner| hoist_in(kernel, inner));
        if is_loop(&stmt) { Hoister::new(kernel, &stmt).run(stmt, block) } else { block.push(stmt) }
    }
}

/// What may have happened in an iteration before some statement.
#[derive(Clone, Copy)]
struct Position {
    /// An invariant condition under which every iteration gets here, unless it takes an exit.
    reached_if: Option<Operand>,
    /// No branch inside the loop encloses it.
    is_on_main_path: bool,
    /// Nothing that stays in the loop could be what makes an invariant load or division safe.
    is_unguarded: bool,
    past: Past,
}

/// What the caller could tell of the iteration so far.
#[derive(Clone, Copy, PartialEq)]
enum Past {
    Nothing,
    MayHaveTaken(Exit),
    Something,
}

struct Hoister<'a> {
    kernel: &'a mut Kernel,
    /// The loop without its body, if it is counted.
    header: Option<For>,
    is_serial: bool,
    effects: Effects,
    variants: FxHashSet<Temp>,
    affine: Option<Affine>,
    definitions: FxHashMap<Temp, Op>,
    /// Runs before the loop in any case.
    always: Block,
    /// Runs only if the loop has an iteration.
    on_entry: Block,
    entry_temps: FxHashSet<Temp>,
    /// The index of every store to an array, where there is only one.
    sole_stores: FxHashMap<Array, Option<Operand>>,
    /// Variables that mirror an element that the loop keeps updating.
    mirrors: FxHashMap<Array, Var>,
}

impl<'a> Hoister<'a> {
    fn new(kernel: &'a mut Kernel, stmt: &Stmt) -> Hoister<'a> {
        let (mut variants, mut sole_stores) = (FxHashSet::default(), FxHashMap::default());
        walk(std::slice::from_ref(stmt), &mut |inner| {
            variants.extend(definitions(inner));
            match *inner {
                Stmt::Store { array, index, .. } => {
                    let sole = sole_stores.entry(array).or_insert(Some(index));
                    *sole = sole.filter(|&earlier| earlier == index);
                }
                Stmt::Let(_, Op::Call(_)) | Stmt::Invoke { .. } | Stmt::Skeleton(_) => {
                    sole_stores.extend(
                        Effects::of(std::slice::from_ref(inner)).arrays_stored.into_iter().map(|it| (it, None)),
                    );
                }
                _ => {}
            }
        });
        Hoister {
            kernel,
            header: stmt.as_for().map(|each| For { body: Block::new(), ..*each }),
            is_serial: !matches!(stmt, Stmt::Skeleton(_)),
            effects: Effects::of(std::slice::from_ref(stmt)),
            variants,
            affine: stmt.as_for().map(|each| Affine::new(each.index, each.from, each.to)),
            definitions: FxHashMap::default(),
            always: Block::new(),
            on_entry: Block::new(),
            entry_temps: FxHashSet::default(),
            sole_stores,
            mirrors: FxHashMap::default(),
        }
    }

    fn run(mut self, mut stmt: Stmt, out: &mut Block) {
        for body in stmt.blocks_mut() {
            let mut start = Position {
                reached_if: Some(Operand::TRUE),
                is_on_main_path: true,
                is_unguarded: true,
                past: Past::Nothing,
            };
            self.block(body, &mut start);
            self.update_mirrors(body);
        }
        out.append(&mut self.always);
        let needs_entry_test = !self.on_entry.is_empty();
        self.on_entry.push(stmt);
        match self.header.filter(|_| needs_entry_test) {
            Some(each) => {
                let condition = emit(self.kernel, out, Op::Compare(Comparison::Less, each.from, each.to));
                out.push(Stmt::If { condition, then: self.on_entry, otherwise: Block::new() });
            }
            None => out.append(&mut self.on_entry),
        }
    }

    fn is_invariant(&self, operand: Operand) -> bool {
        is_outside(&self.variants, operand)
    }

    fn block(&mut self, block: &mut Block, position: &mut Position) {
        for stmt in take(block) {
            let staying = match stmt {
                Stmt::Let(temp, op) => self.value(temp, op, position),
                Stmt::Check(condition, exit) => (!self.hoists_check(condition, exit, position)).then_some(stmt),
                Stmt::If { condition, mut then, mut otherwise } => {
                    self.arm(&mut then, condition, true, position);
                    self.arm(&mut otherwise, condition, false, position);
                    Some(Stmt::If { condition, then, otherwise })
                }
                Stmt::Scope(label, mut body) => {
                    self.block(&mut body, &mut position.clone());
                    Some(Stmt::Scope(label, body))
                }
                _ => Some(stmt),
            };
            if let Some(stmt) = staying {
                self.pass(&stmt, position);
                block.push(stmt);
            }
        }
    }

    fn arm(&mut self, arm: &mut Block, condition: Operand, taken_if: bool, position: &Position) {
        let may_test = self.is_invariant(condition) && self.retreat().is_some() && !arm.is_empty();
        let reached_if = position.reached_if.filter(|_| may_test).map(|outer| {
            let taken = if taken_if { condition } else { self.on_entry_value(Op::Unary(Unary::Not, condition)) };
            self.on_entry_value(Op::Binary(Binary::And, outer, taken))
        });
        self.block(
            arm,
            &mut Position { reached_if, is_on_main_path: false, is_unguarded: false, past: Past::Something },
        );
    }

    fn retreat(&self) -> Option<Exit> {
        self.header.as_ref()?.retreat
    }

    fn on_entry_value(&mut self, op: Op) -> Operand {
        let mut computed = Block::new();
        let value = emit(self.kernel, &mut computed, op);
        computed.into_iter().for_each(|stmt| self.lift(stmt, false));
        value
    }

    /// Puts a definition before the loop, outside the test for an iteration if it can be.
    fn lift(&mut self, stmt: Stmt, mut needs_iteration: bool) {
        stmt.visit_operands(&mut |operand| needs_iteration |= !is_outside(&self.entry_temps, operand));
        definitions(&stmt).iter().for_each(|temp| _ = self.variants.remove(temp));
        if needs_iteration {
            self.entry_temps.extend(definitions(&stmt));
            self.on_entry.push(stmt);
        } else {
            self.always.push(stmt);
        }
    }

    /// Gives what stays in the loop.
    fn value(&mut self, temp: Temp, op: Op, position: &Position) -> Option<Stmt> {
        let mut has_invariant_operands = true;
        op.visit_operands(&mut |operand| has_invariant_operands &= self.is_invariant(operand));
        let is_harmless = is_speculable(self.kernel, &op);
        let is_free = is_harmless && !matches!(op, Op::Call(_));
        let may_run_early = is_free || position.is_on_main_path && (is_harmless || position.is_unguarded);
        if has_invariant_operands && may_run_early {
            if self.reads_nothing_that_changes(temp, &op) {
                self.lift(Stmt::Let(temp, op), !is_free);
                return None;
            }
            if let Some(mirror) = self.mirror(&op) {
                return Some(Stmt::Let(temp, Op::Get(mirror)));
            }
        }
        if let Some(affine) = &mut self.affine {
            affine.observe(self.kernel, temp, &op, |operand| is_outside(&self.variants, operand));
        }
        if let Op::Compare(..) | Op::Unary(Unary::Not, _) | Op::Load(..) = op {
            self.definitions.insert(temp, op.clone());
        }
        Some(Stmt::Let(temp, op))
    }

    fn reads_nothing_that_changes(&self, temp: Temp, op: &Op) -> bool {
        match op {
            _ if op.is_pure() => true,
            Op::Get(var) => !self.effects.vars_set.contains(var),
            Op::Freeze(..) => false,
            _ => {
                Effects::of(&[Stmt::Let(temp, op.clone())]).arrays_read.iter().all(|&array| !self.effects.writes(array))
            }
        }
    }

    /// Reading back what the last iteration stored would put memory's latency into an accumulation.
    fn mirror(&mut self, op: &Op) -> Option<Var> {
        let &Op::Load(Memory::Array(array), index) = op else { return None };
        let element = self.kernel.arrays[array.index()].element;
        let is_steady =
            self.sole_stores.get(&array) == Some(&Some(index)) && !self.effects.arrays_replaced.contains(&array);
        if !self.is_serial || !is_steady || element == Element::Int32 {
            return None;
        }
        Some(*self.mirrors.entry(array).or_insert_with(|| {
            let (mirror, first) =
                (self.kernel.new_var(element.loaded_as(), false), emit(self.kernel, &mut self.on_entry, op.clone()));
            self.on_entry.push(Stmt::Set(mirror, first));
            mirror
        }))
    }

    fn update_mirrors(&self, block: &mut Block) {
        if self.mirrors.is_empty() {
            return;
        }
        let update = |block: &mut Block| {
            for stmt in take(block) {
                if let Stmt::Store { array, value, .. } = stmt {
                    block.extend(self.mirrors.get(&array).map(|&mirror| Stmt::Set(mirror, value)));
                }
                block.push(stmt);
            }
        };
        update(block);
        walk_mut(block, &mut |stmt| stmt.blocks_mut().for_each(update));
    }

    fn hoists_check(&mut self, condition: Operand, exit: Exit, position: &Position) -> bool {
        let Some(reached) = position.reached_if else { return false };
        let is_invariant = self.is_invariant(condition);
        if let Some(retreat) = self.retreat() {
            let mut computed = Block::new();
            let tests = match &self.affine {
                _ if is_invariant => vec![condition],
                Some(affine) if affine.contains(condition) => affine.tests(condition, self.kernel, &mut computed),
                _ => return false,
            };
            computed.into_iter().for_each(|stmt| self.lift(stmt, false));
            let is_skipped = self.on_entry_value(Op::Unary(Unary::Not, reached));
            for test in tests {
                let is_fine = self.on_entry_value(Op::Binary(Binary::Or, is_skipped, test));
                self.on_entry.push(Stmt::Check(is_fine, retreat));
            }
            return true;
        }
        // The first iteration would take the same exit in the same state.
        let hoists = is_invariant && [Past::Nothing, Past::MayHaveTaken(exit)].contains(&position.past);
        if hoists {
            self.on_entry.extend(self.header.as_ref().and_then(|each| Some(Stmt::Set(each.progress?, each.from))));
            self.on_entry.push(Stmt::Check(condition, exit));
        }
        hoists
    }

    /// Moves the position past a statement that stays in the loop.
    fn pass(&self, stmt: &Stmt, position: &mut Position) {
        match *stmt {
            Stmt::Let(_, ref op) if !op.writes() => {}
            Stmt::Poll(_) => {}
            Stmt::Check(condition, exit) => {
                position.is_unguarded &= self.tests_only_data(condition);
                let is_same = [Past::Nothing, Past::MayHaveTaken(exit)].contains(&position.past);
                position.past = if is_same { Past::MayHaveTaken(exit) } else { Past::Something };
            }
            Stmt::Set(var, _) if !self.kernel.vars[var.index()].visible => {}
            _ => {
                position.past = Past::Something;
                let stmt = std::slice::from_ref(stmt);
                walk(stmt, &mut |inner| match *inner {
                    Stmt::Check(condition, _) => position.is_unguarded &= self.tests_only_data(condition),
                    Stmt::Exit(_) | Stmt::Return(_) | Stmt::Invoke { .. } => position.is_unguarded = false,
                    _ => {}
                });
                if !escapes(stmt).is_empty() || returns(stmt) {
                    (position.reached_if, position.is_unguarded) = (None, false);
                }
            }
        }
    }

    /// Whether the condition is a test for NaN, for NA or for overflow, which says nothing of invariants.
    fn tests_only_data(&self, condition: Operand) -> bool {
        const BEYOND_ANY_LENGTH: i64 = 1 << 31;
        let definition = |operand: Operand| self.definitions.get(&operand.as_temp()?);
        let is_data = |operand: Operand| operand.as_temp().is_none() || !self.is_invariant(operand);
        match definition(condition) {
            Some(&Op::Unary(Unary::Not, inner)) => self.tests_only_data(inner),
            Some(&Op::Compare(_, a, b)) if self.kernel.type_of(a) == Type::Real => is_data(a) && is_data(b),
            Some(&Op::Compare(Comparison::Below, _, Operand::Int(bound))) => bound > BEYOND_ANY_LENGTH,
            Some(&Op::Compare(Comparison::Equal | Comparison::NotEqual, a, Operand::Int(_))) => {
                matches!(definition(a), Some(Op::Load(..)))
            }
            _ => false,
        }
    }
}

fn is_outside(temps: &FxHashSet<Temp>, operand: Operand) -> bool {
    operand.as_temp().is_none_or(|temp| !temps.contains(&temp))
}

fn returns(block: &[Stmt]) -> bool {
    block.iter().any(|stmt| matches!(stmt, Stmt::Return(_)) || stmt.blocks().any(|inner| returns(inner)))
}
