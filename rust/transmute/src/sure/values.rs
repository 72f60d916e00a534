//! What the temporaries of a loop nest depend on.

use alchemy_air::program::Specialised;
use alchemy_air::typed::{Argument, Binary, Comparison, Effects, For, Op, Operand, Stmt, Temp, Type, Unary, Var, walk};
use rustc_hash::{FxHashMap, FxHashSet};

use super::affine::{Affine, Symbol};

/// A multiple with more bits than this is not treated as affine, so that bounds can be computed in 64.
const COEFFICIENT_BITS: u32 = 12;
/// How far definitions are followed. Shared operands could otherwise make that take exponential time.
const DEEPEST: usize = 12;
/// Stands in for a number of iterations that is not known when compiling.
pub const USUAL_TRIPS: f64 = 300.0;

/// The kernel as it was before SURE changed it.
pub struct Definitions {
    ops: Vec<Option<Op>>,
    types: Vec<Type>,
    samples: FxHashMap<Temp, i64>,
}

impl Definitions {
    pub fn of(specialised: &Specialised) -> Definitions {
        let kernel = &specialised.kernel;
        let mut ops = vec![None; kernel.temps.len()];
        let mut samples = specialised.samples.clone();
        walk(&kernel.body, &mut |stmt| {
            if let Stmt::Let(temp, op) = stmt {
                ops[temp.index()] = Some(op.clone());
                let mut today = op.clone();
                today.visit_operands_mut(&mut |operand| {
                    let sample = operand.as_temp().filter(|it| kernel.temps[it.index()] == Type::Int);
                    *operand = sample.and_then(|it| samples.get(&it)).map_or(*operand, |&value| Operand::Int(value));
                });
                samples.extend(today.fold().and_then(Operand::as_int).map(|value| (*temp, value)));
            }
        });
        Definitions { ops, types: kernel.temps.clone(), samples }
    }

    /// Whether the temporary was there before SURE.
    pub fn includes(&self, temp: Temp) -> bool {
        temp.index() < self.types.len()
    }

    pub fn op(&self, operand: Operand) -> Option<&Op> {
        self.ops.get(operand.as_temp()?.index())?.as_ref()
    }

    pub fn is_real(&self, operand: Operand) -> bool {
        operand.as_real().is_some() || operand.as_temp().is_some_and(|temp| self.types[temp.index()] == Type::Real)
    }

    /// Whether the operation may be repeated, and run where the program would not have run it.
    fn is_harmless(&self, op: &Op) -> bool {
        match op {
            Op::Binary(Binary::Divide | Binary::Remainder, _, divisor) => {
                self.is_real(*divisor) || divisor.as_int().is_some_and(|divisor| divisor > 0)
            }
            Op::Call(call) => call.arguments.iter().all(|argument| matches!(argument, Argument::Scalar(_))),
            Op::Get(_) | Op::Load(..) | Op::Freeze(..) => false,
            _ => true,
        }
    }

    /// Whether a condition compares reals only. No access to memory relies on such a one.
    pub fn tests_only_reals(&self, condition: Operand) -> bool {
        match self.op(condition) {
            Some(&Op::Compare(_, a, _)) => self.is_real(a),
            Some(&Op::Unary(Unary::Not, a)) => self.tests_only_reals(a),
            Some(&Op::Binary(_, a, b)) => self.tests_only_reals(a) && self.tests_only_reals(b),
            _ => false,
        }
    }
}

/// The temporaries of one loop and all inside it.
pub struct Values<'k> {
    pub definitions: &'k Definitions,
    pub effects: Effects,
    /// Those that are computed inside the loop but are the same in all iterations, in order.
    pub invariants: Vec<(Temp, &'k Op)>,
    varying: FxHashSet<Temp>,
    /// For a second read of a variable that does not change, the first.
    rereads: FxHashMap<Temp, Temp>,
    /// For each index, its value half way through today's iterations.
    middles: FxHashMap<Temp, f64>,
}

impl<'k> Values<'k> {
    pub fn of(each: &'k For, definitions: &'k Definitions) -> Values<'k> {
        let mut values = Values {
            definitions,
            effects: Effects::of(&each.body),
            invariants: Vec::new(),
            varying: FxHashSet::default(),
            rereads: FxHashMap::default(),
            middles: FxHashMap::default(),
        };
        values.add_index(each);
        let mut first_reads = FxHashMap::<Var, Temp>::default();
        walk(&each.body, &mut |stmt| match stmt {
            Stmt::Let(temp, op @ Op::Get(var)) if !values.effects.vars_set.contains(var) => {
                values.rereads.insert(*temp, *first_reads.entry(*var).or_insert(*temp));
                values.invariants.push((*temp, op));
            }
            Stmt::Let(temp, op) if values.is_computed_from(op, |_| false) => values.invariants.push((*temp, op)),
            Stmt::Let(temp, _) => values.varying.extend([*temp]),
            Stmt::Invoke { results, .. } => values.varying.extend(results),
            _ => stmt.as_for().into_iter().for_each(|inner| values.add_index(inner)),
        });
        values
    }

    fn add_index(&mut self, each: &For) {
        self.varying.insert(each.index);
        self.middles.insert(each.index, self.trips(each) / 2.0);
    }

    /// Whether the operation is harmless, and its operands are invariant or pass the test.
    pub fn is_computed_from(&self, op: &Op, accepts: impl Fn(Temp) -> bool) -> bool {
        let mut accepted = self.definitions.is_harmless(op);
        op.visit_operands(&mut |operand| accepted &= !self.varies(operand) || operand.as_temp().is_some_and(&accepts));
        accepted
    }

    pub fn varies(&self, operand: Operand) -> bool {
        operand.as_temp().is_some_and(|temp| self.varying.contains(&temp))
    }

    pub fn symbol_varies(&self, symbol: Symbol) -> bool {
        !matches!(symbol, Symbol::Value(temp) if !self.varying.contains(&temp))
    }

    /// An integer as a linear form. Whatever is not linear becomes a symbol of its own.
    pub fn affine(&self, operand: Operand) -> Affine {
        self.expand(operand, DEEPEST)
    }

    fn expand(&self, operand: Operand, depth: usize) -> Affine {
        let part = |operand| self.expand(operand, depth - 1);
        let expanded = match self.definitions.op(operand).filter(|_| depth > 0) {
            Some(&Op::Alias(a)) => Some(part(a)),
            Some(&Op::Binary(Binary::Add, a, b)) => Some(part(a).plus(&part(b))),
            Some(&Op::Binary(Binary::Subtract, a, b)) => Some(part(a).minus(&part(b))),
            Some(&Op::Binary(Binary::Multiply, a, Operand::Int(factor))) => Some(part(a).times(factor.into())),
            _ => None,
        };
        let first_read = operand.as_temp().and_then(|temp| self.rereads.get(&temp));
        let whole = || first_read.map_or(operand, |&first| Operand::Temp(first)).into();
        expanded.filter(|form| form.fits(COEFFICIENT_BITS)).unwrap_or_else(whole)
    }

    /// Forms that are not negative exactly when a comparison of integers has this outcome.
    pub fn inequalities(&self, condition: Operand, holds: bool) -> Option<Vec<Affine>> {
        let &Op::Compare(comparison, a, b) = self.definitions.op(condition)? else { return None };
        if self.definitions.is_real(a) {
            return None;
        }
        let (a, b) = (self.affine(a), self.affine(b));
        Some(match (comparison, holds) {
            (Comparison::Less, true) => vec![b.minus(&a).offset(-1)],
            (Comparison::Less, false) => vec![a.minus(&b)],
            (Comparison::LessOrEqual, true) => vec![b.minus(&a)],
            (Comparison::LessOrEqual, false) => vec![a.minus(&b).offset(-1)],
            // What an index is compared with is a length, and so not negative.
            (Comparison::Below, true) => vec![b.minus(&a).offset(-1), a],
            (Comparison::Equal, true) | (Comparison::NotEqual, false) => vec![a.minus(&b), b.minus(&a)],
            _ => return None,
        })
    }

    /// About how many iterations a loop has today.
    pub fn trips(&self, each: &For) -> f64 {
        let count = self.affine(each.to).minus(&self.affine(each.from));
        let today = |&(symbol, factor): &(Symbol, i128)| {
            let Symbol::Value(temp) = symbol else { return None };
            let sample = self.definitions.samples.get(&temp).map(|&sample| sample as f64);
            Some(sample.or_else(|| self.middles.get(&temp).copied())? * factor as f64)
        };
        let terms: Option<f64> = count.terms.iter().map(today).sum();
        terms.map_or(USUAL_TRIPS, |terms| (terms + count.constant as f64).max(1.0))
    }
}
