//! Rebuilds the kernel through the builder, which folds constants, numbers pure values and decides checks
//! by ranges. On the way it forwards variables and elements, merges calls on unchanged arrays, prunes
//! decided branches, and unrolls very short loops.

use std::mem::take;

use alchemy_air::typed::{
    Binary, Block, Builder, Comparison, Effects, Element, Exit, For, Kernel, Label, Memory, Op, Operand, Range,
    SkeletonExpr, Stmt, Temp, Type, Unary,
};
use alchemy_runtime::pool;

use super::diverges;
use super::known::Known;
use crate::survey::{Survey, constant_trip_count, escapes, is_poll, poll_period, skippable_poll};

const MOST_UNROLLED_ITERATIONS: i64 = 4;
const MOST_UNROLLED_STATEMENTS: usize = 64;

pub fn simplify(kernel: &mut Kernel) {
    let (types, body, mut functions) = (take(&mut kernel.temps), take(&mut kernel.body), take(&mut kernel.functions));
    let mut builder = Builder::default();
    builder.kernel = take(kernel);
    let renamed = vec![Operand::ZERO; types.len()];
    let mut replay = Replay { builder, types, renamed, known: Known::default(), is_polled: false };
    for function in &mut functions {
        function.parameters.iter_mut().for_each(|parameter| *parameter = replay.fresh(*parameter));
        function.body = replay.nested(take(&mut function.body), |_| {}).0;
    }
    replay.block(body);
    *kernel = Kernel { functions, ..replay.builder.finish() };
}

#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Continues,
    Ends,
}

struct Replay {
    builder: Builder,
    /// Of the old temporaries.
    types: Vec<Type>,
    renamed: Vec<Operand>,
    known: Known,
    /// Whether the enclosing loop polls in every iteration.
    is_polled: bool,
}

impl Replay {
    fn fresh(&mut self, old: Temp) -> Temp {
        let new = self.builder.kernel.new_temp(self.types[old.index()]);
        self.renamed[old.index()] = Operand::Temp(new);
        new
    }

    fn block(&mut self, block: Block) -> Flow {
        if block.into_iter().any(|stmt| self.statement(stmt) == Flow::Ends) { Flow::Ends } else { Flow::Continues }
    }

    /// Gives the new block and what is known at its end, and leaves what is known here as it was.
    fn nested(&mut self, block: Block, assume: impl FnOnce(&mut Builder)) -> (Block, Known) {
        let outside = self.known.clone();
        self.builder.open();
        assume(&mut self.builder);
        self.block(block);
        (self.builder.close(), std::mem::replace(&mut self.known, outside))
    }

    fn statement(&mut self, mut stmt: Stmt) -> Flow {
        stmt.visit_operands_mut(&mut |operand| {
            if let Operand::Temp(temp) = *operand {
                *operand = self.renamed[temp.index()];
            }
        });
        match stmt {
            Stmt::Let(temp, op) => self.renamed[temp.index()] = self.value(op),
            Stmt::Set(var, value) => {
                if self.known.vars.insert(var, value) != Some(value) {
                    self.builder.push(stmt);
                }
            }
            Stmt::Store { array, index, value } => {
                let (term, offset) = self.builder.split_offset(index);
                self.known.forget_element(array, |other| {
                    matches!(self.builder.split_offset(other), (same, distance) if same == term && distance != offset)
                });
                let is_truncated = self.builder.kernel.arrays[array.index()].element == Element::Int32
                    && !self.builder.range(value).is_within(Range::INT32);
                if !is_truncated {
                    self.known.learn(Op::Load(Memory::Array(array), index), value);
                }
                self.builder.push(stmt);
            }
            Stmt::Check(condition, exit) => return self.check(condition, exit),
            Stmt::If { condition, then, otherwise } => return self.branch(condition, then, otherwise),
            Stmt::Scope(label, body) => return self.scope(label, body),
            Stmt::Loop(label, body) => {
                let body = self.loop_body(body, |_| {});
                self.builder.push(Stmt::Loop(label, body));
            }
            Stmt::For(each) => return self.counted(each, true, Stmt::For),
            Stmt::Skeleton(SkeletonExpr { name, each }) => {
                return self.counted(each, !pool::is_eager(), |each| Stmt::Skeleton(SkeletonExpr { name, each }));
            }
            Stmt::Break(_) | Stmt::Exit(_) | Stmt::Return(_) => {
                self.builder.push(stmt);
                return Flow::Ends;
            }
            Stmt::Allocate { .. } | Stmt::Copy { .. } | Stmt::Move { .. } | Stmt::Poll(_) | Stmt::Invoke { .. } => {
                if let Stmt::Invoke { results, .. } = &mut stmt {
                    results.iter_mut().for_each(|result| *result = self.fresh(*result));
                }
                self.known.forget(&Effects::of(std::slice::from_ref(&stmt)));
                self.builder.push(stmt);
            }
        }
        Flow::Continues
    }

    fn value(&mut self, op: Op) -> Operand {
        let op = cheaper(&self.builder, &op).unwrap_or(op);
        if op.is_pure() {
            return self.builder.emit(op);
        }
        self.known.value_of(&op).unwrap_or_else(|| {
            let value = self.builder.emit(op.clone());
            if op.writes() {
                self.known.forget(&Effects::of(&[Stmt::Let(Temp(0), op)]));
            } else {
                self.known.learn(op, value);
            }
            value
        })
    }

    fn outcome(&self, condition: Operand) -> Option<bool> {
        let range = self.builder.range(condition);
        (range.low == range.high).then_some(range.low == 1)
    }

    fn check(&mut self, condition: Operand, exit: Exit) -> Flow {
        if self.outcome(condition) == Some(false) {
            return self.statement(Stmt::Exit(exit));
        }
        // Apart, each half can be decided, hoisted or merged by itself.
        if let Some(&Op::Binary(Binary::And, first, second)) = self.builder.definition(condition)
            && self.outcome(condition).is_none()
        {
            return if self.check(first, exit) == Flow::Ends { Flow::Ends } else { self.check(second, exit) };
        }
        self.builder.check(condition, exit);
        Flow::Continues
    }

    fn branch(&mut self, condition: Operand, then: Block, otherwise: Block) -> Flow {
        if let Some(holds) = self.outcome(condition) {
            return self.block(if holds { then } else { otherwise });
        }
        if diverges(&then) {
            return self.side_exit(condition, then, otherwise);
        }
        if diverges(&otherwise) {
            let negated = self.builder.not(condition);
            return self.side_exit(negated, otherwise, then);
        }
        let (then, after_then) = self.nested(then, |builder| builder.assume(condition, true));
        let (otherwise, after_otherwise) = self.nested(otherwise, |builder| builder.assume(condition, false));
        // The arms share only values from outside them.
        self.known = after_then;
        self.known.meet(&after_otherwise);
        self.builder.push(Stmt::If { condition, then, otherwise });
        Flow::Continues
    }

    /// The arm that stays joins the enclosing block, so that what it computes and learns lasts.
    fn side_exit(&mut self, condition: Operand, leaving: Block, staying: Block) -> Flow {
        let (then, _) = self.nested(leaving, |builder| builder.assume(condition, true));
        if let [Stmt::Exit(exit)] = then[..] {
            let stays = self.builder.not(condition);
            if self.check(stays, exit) == Flow::Ends {
                return Flow::Ends;
            }
        } else {
            self.builder.push(Stmt::If { condition, then, otherwise: Block::new() });
            self.builder.assume(condition, false);
        }
        self.block(staying)
    }

    fn scope(&mut self, label: Label, body: Block) -> Flow {
        if !escapes(&body).contains(&label) {
            return self.block(body);
        }
        let (body, _) = self.nested(body, |_| {});
        self.known.forget(&Effects::of(&body));
        self.builder.push(Stmt::Scope(label, body));
        Flow::Continues
    }

    fn loop_body(&mut self, body: Block, assume: impl FnOnce(&mut Builder)) -> Block {
        self.known.forget(&Effects::of(&body));
        let outside = std::mem::replace(&mut self.is_polled, body.iter().any(is_poll));
        let (body, _) = self.nested(body, assume);
        self.is_polled = outside;
        body
    }

    fn counted(&mut self, mut each: For, may_unroll: bool, wrap: impl FnOnce(For) -> Stmt) -> Flow {
        let has_iterations = self.builder.less(each.from, each.to);
        if self.outcome(has_iterations) == Some(false) {
            return Flow::Continues;
        }
        if let Some(count) = constant_trip_count(&each) {
            if count <= poll_period(&each.body) && self.is_polled && skippable_poll(&each.body).is_some() {
                each.body.retain(|stmt| !is_poll(stmt));
            }
            let survey = Survey::of(&each.body);
            let is_small =
                count <= MOST_UNROLLED_ITERATIONS && count as usize * survey.statements <= MOST_UNROLLED_STATEMENTS;
            if may_unroll && survey.is_brief() && is_small {
                return self.unroll(each, count);
            }
        }
        each.progress.iter().for_each(|var| self.known.vars.retain(|known, _| known != var));
        let index = self.fresh(each.index);
        let (from, to) = (each.from, each.to);
        let body = self.loop_body(take(&mut each.body), |builder| {
            builder.assume(has_iterations, true);
            assume_between(builder, Operand::Temp(index), from, to);
        });
        self.builder.push(wrap(For { index, body, ..each }));
        Flow::Continues
    }

    fn unroll(&mut self, each: For, count: i64) -> Flow {
        let first = each.from.as_int().expect("the bounds are constant");
        let mut copies = Block::new();
        for index in (first..first + count).map(Operand::Int) {
            // The replay gives the temporaries of each copy new names.
            copies.push(Stmt::Let(each.index, Op::Alias(index)));
            copies.extend(each.progress.map(|var| Stmt::Set(var, index)));
            copies.extend(each.body.iter().cloned());
        }
        self.scope(each.label, copies)
    }
}

fn assume_between(builder: &mut Builder, index: Operand, from: Operand, to: Operand) {
    let mut facts = vec![builder.less_or_equal(from, index), builder.less(index, to)];
    if builder.range(from).low >= 0 {
        facts.push(builder.below(index, to));
    }
    facts.into_iter().for_each(|fact| builder.assume(fact, true));
}

/// An operation with the same result in every bit.
fn cheaper(builder: &Builder, op: &Op) -> Option<Op> {
    let is_never_nan = |operand: Operand| {
        operand.as_real().is_some_and(|value| !value.is_nan())
            || matches!(builder.definition(operand), Some(Op::Unary(Unary::IntToReal, _)))
    };
    match *op {
        Op::Binary(Binary::Divide, a, Operand::Real(bits)) => {
            let reciprocal = f64::from_bits(bits).recip();
            let is_power_of_two = bits.trailing_zeros() >= f64::MANTISSA_DIGITS - 1 && reciprocal.is_normal();
            is_power_of_two.then(|| Op::Binary(Binary::Multiply, a, Operand::real(reciprocal)))
        }
        Op::Compare(Comparison::Unordered, a, b) => match (is_never_nan(a), is_never_nan(b)) {
            (true, true) => Some(Op::Alias(Operand::FALSE)),
            (true, false) => Some(Op::Compare(Comparison::Unordered, b, b)),
            (false, true) => Some(Op::Compare(Comparison::Unordered, a, a)),
            (false, false) => None,
        },
        Op::Select(condition, a, b) => match *builder.definition(condition)? {
            Op::Compare(Comparison::Less, low, high) if (low, high) == (a, b) => Some(Op::Binary(Binary::Min, a, b)),
            Op::Compare(Comparison::Less, low, high) if (low, high) == (b, a) => Some(Op::Binary(Binary::Max, a, b)),
            Op::Unary(Unary::Not, inner) => {
                let swapped = Op::Select(inner, b, a);
                cheaper(builder, &swapped).or(Some(swapped))
            }
            _ => None,
        },
        _ => None,
    }
}
