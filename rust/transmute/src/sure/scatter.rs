//! Subscripts that are not affine but can be computed ahead, so that a test at run time can tell them apart.

use alchemy_air::typed::{Array, Memory, Op, Operand, Stmt, Temp, walk};
use rustc_hash::FxHashSet;

use super::accesses::{Access, Accesses};
use super::affine::Symbol;
use super::nest::Nest;
use super::values::Values;

/// Operations are compared to this depth only, since shared operands could make that take exponential time.
const DEEPEST: usize = 8;

/// An array of which each iteration touches only the part that its key selects.
pub struct Scatter<'k> {
    pub array: Array,
    /// The key as each access computes it.
    pub keys: Vec<Temp>,
    /// The statements that compute the first of those safely, and change nothing.
    pub prelude: Vec<&'k Stmt>,
}

/// The band must be one loop.
pub fn find<'k>(nest: &Nest<'k>, accesses: &Accesses) -> Vec<Scatter<'k>> {
    let scatter = |(array, list): (Array, Vec<&Access>)| {
        (0..list[0].subscripts.len()).find_map(|dimension| {
            let keys = shared_key(&list, dimension, nest.values)?;
            Some(Scatter { array, prelude: prelude(keys[0], nest)?, keys })
        })
    };
    accesses.by_written_array().into_iter().filter_map(scatter).collect()
}

/// The one computed value, and nothing else that varies, on which all accesses base a subscript alike.
fn shared_key(list: &[&Access], dimension: usize, values: &Values) -> Option<Vec<Temp>> {
    let parts = |access: &&Access| {
        let (varying, rest) = access.subscripts.get(dimension)?.split(|symbol| values.symbol_varies(symbol));
        let [(Symbol::Value(key), 1)] = varying.terms[..] else { return None };
        values.definitions.op(Operand::Temp(key)).map(|_| (key, rest))
    };
    let parts: Vec<_> = list.iter().map(parts).collect::<Option<_>>()?;
    let (first, offset) = &parts[0];
    let agrees = |(key, rest): &(Temp, _)| {
        rest == offset && is_same(Operand::Temp(*key), Operand::Temp(*first), values, DEEPEST)
    };
    parts.iter().all(agrees).then(|| parts.iter().map(|part| part.0).collect())
}

fn is_repeatable(op: &Op, values: &Values) -> bool {
    match *op {
        Op::Load(Memory::Array(array), _) => !values.effects.writes(array),
        Op::Load(Memory::Frozen { address, .. }, _) => !values.varies(address),
        _ => values.is_computed_from(op, |_| true),
    }
}

fn is_same(a: Operand, b: Operand, values: &Values, depth: usize) -> bool {
    let taken_apart = |operand| {
        let mut op = values.definitions.op(operand).filter(|op| depth > 0 && is_repeatable(op, values))?.clone();
        let mut operands = Vec::new();
        op.visit_operands_mut(&mut |operand| operands.push(std::mem::replace(operand, Operand::ZERO)));
        Some((op, operands))
    };
    a == b
        || taken_apart(a).zip(taken_apart(b)).is_some_and(|((first, own), (second, other))| {
            first == second && own.into_iter().zip(other).all(|(a, b)| is_same(a, b, values, depth - 1))
        })
}

fn prelude<'k>(key: Temp, nest: &Nest<'k>) -> Option<Vec<&'k Stmt>> {
    let (values, each) = (nest.values, nest.levels[0].each);
    let end = each.body.iter().position(|stmt| matches!(stmt, Stmt::Let(temp, _) if *temp == key))?;
    let mut needed = FxHashSet::from_iter([key]);
    for stmt in each.body[..=end].iter().rev() {
        if matches!(stmt, Stmt::Let(temp, _) if needed.contains(temp)) {
            stmt.visit_operands(&mut |operand| needed.extend(operand.as_temp()));
        }
    }
    let (mut computed, mut prelude) = (FxHashSet::from_iter([each.index]), Vec::new());
    for stmt in &each.body[..=end] {
        let (mut has_operands, mut leaves) = (true, false);
        stmt.visit_operands(&mut |it| {
            has_operands &= !values.varies(it) || it.as_temp().is_some_and(|temp| computed.contains(&temp));
        });
        walk(std::slice::from_ref(stmt), &mut |inner| leaves |= matches!(inner, Stmt::Exit(_)));
        match stmt {
            // A load may rely on the branch that leads away.
            _ if leaves => return None,
            // What the key does not need is there for the checks that guard its loads.
            Stmt::Let(temp, op)
                if has_operands
                    && is_repeatable(op, values)
                    && (needed.contains(temp) || !matches!(op, Op::Load(..) | Op::Call(_))) =>
            {
                computed.insert(*temp);
                prelude.push(stmt);
            }
            Stmt::Check(..) if has_operands => prelude.push(stmt),
            _ => {}
        }
    }
    computed.contains(&key).then_some(prelude)
}
