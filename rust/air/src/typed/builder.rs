//! Builds a kernel statement by statement, folding constants and reusing values on the way.

use rustc_hash::FxHashMap;

use super::{
    Binary, Block, Comparison, Element, Exit, Kernel, Label, Memory, Op, Operand, Range, Stmt, Temp, Type, Unary, Var,
};

/// A place in the code whose statements are supplied later.
#[derive(Debug)]
pub struct Hole(Label);

#[derive(Default)]
struct OpenBlock {
    statements: Block,
    /// The pure values computed here, which go out of reach when the block closes.
    computed: Vec<Op>,
    /// The ranges that held before this block's checks narrowed them.
    narrowed: Vec<(Temp, Range)>,
}

#[derive(Default)]
pub struct Builder {
    pub kernel: Kernel,
    current: OpenBlock,
    enclosing: Vec<OpenBlock>,
    available: FxHashMap<Op, Temp>,
    definitions: FxHashMap<Temp, Op>,
    /// Also for booleans, as 0 and 1, so that a condition is not checked twice.
    ranges: FxHashMap<Temp, Range>,
    filled: FxHashMap<Label, Block>,
}

impl Builder {
    pub fn finish(mut self) -> Kernel {
        self.kernel.body = self.current.statements;
        let bodies = self.kernel.functions.iter_mut().map(|function| &mut function.body);
        for body in bodies.chain([&mut self.kernel.body]) {
            splice_holes(body, &mut self.filled);
        }
        self.kernel
    }

    pub fn push(&mut self, stmt: Stmt) {
        self.current.statements.push(stmt);
    }

    /// Starts a nested block, which takes all statements until [`Builder::close`].
    pub fn open(&mut self) {
        self.enclosing.push(std::mem::take(&mut self.current));
    }

    pub fn close(&mut self) -> Block {
        let outer = self.enclosing.pop().expect("a block is open");
        let closed = std::mem::replace(&mut self.current, outer);
        for op in &closed.computed {
            self.available.remove(op);
        }
        self.ranges.extend(closed.narrowed.into_iter().rev());
        closed.statements
    }

    /// Makes the current block part of the one around it, keeping all that is known in it.
    pub fn dissolve(&mut self) {
        let outer = self.enclosing.pop().expect("a block is open");
        let inner = std::mem::replace(&mut self.current, outer);
        self.current.statements.extend(inner.statements);
        self.current.computed.extend(inner.computed);
        self.current.narrowed.extend(inner.narrowed);
    }

    /// The statements so far of each block that is open, outermost first.
    pub fn open_blocks(&self) -> impl Iterator<Item = &[Stmt]> {
        self.enclosing.iter().chain([&self.current]).map(|block| &block.statements[..])
    }

    /// Builds a block that can use no value computed outside it.
    pub fn isolated<T>(builder_of: fn(&mut T) -> &mut Builder, owner: &mut T, build: impl FnOnce(&mut T)) -> Block {
        let outside = std::mem::take(&mut builder_of(owner).available);
        builder_of(owner).open();
        build(owner);
        let builder = builder_of(owner);
        let block = builder.close();
        builder.available = outside;
        block
    }

    pub fn hole(&mut self) -> Hole {
        let label = self.kernel.new_label();
        self.filled.insert(label, Block::new());
        self.push(Stmt::Scope(label, Block::new()));
        Hole(label)
    }

    /// The block must use only values that are in reach at the hole: build it with [`Builder::isolated`].
    pub fn fill(&mut self, hole: &Hole, block: Block) {
        self.filled.entry(hole.0).or_default().extend(block);
    }

    pub fn type_of(&self, operand: Operand) -> Type {
        self.kernel.type_of(operand)
    }

    pub fn range(&self, operand: Operand) -> Range {
        match operand {
            Operand::Int(value) => Range::new(value, value),
            Operand::Bool(value) => Range::new(value.into(), value.into()),
            Operand::Temp(temp) => self.ranges.get(&temp).copied().unwrap_or(Range::ANY),
            Operand::Real(_) => Range::ANY,
        }
    }

    /// Records that an integer is within the range, for the rest of the current block.
    pub fn assume_within(&mut self, operand: Operand, range: Range) {
        let before = self.range(operand);
        if let Operand::Temp(temp) = operand
            && !before.is_within(range)
        {
            self.current.narrowed.push((temp, before));
            self.ranges.insert(temp, before.intersect(range));
        }
    }

    /// Records that an integer is within the range wherever it is used.
    pub fn declare_range(&mut self, operand: Operand, range: Range) {
        if let Operand::Temp(temp) = operand {
            self.ranges.insert(temp, self.range(operand).intersect(range));
        }
    }

    /// Records the outcome of a condition, for the rest of the current block.
    pub fn assume(&mut self, condition: Operand, holds: bool) {
        self.assume_within(condition, Range::new(holds.into(), holds.into()));
        match (self.definition(condition).cloned(), holds) {
            (Some(Op::Unary(Unary::Not, inner)), _) => self.assume(inner, !holds),
            (Some(Op::Binary(Binary::And, a, b)), true) | (Some(Op::Binary(Binary::Or, a, b)), false) => {
                self.assume(a, holds);
                self.assume(b, holds);
            }
            (Some(Op::Compare(comparison, a, b)), _) if self.type_of(a) == Type::Int => match (comparison, holds) {
                (Comparison::Less, true) => self.assume_ordered(a, 1, b),
                (Comparison::Less, false) => self.assume_ordered(b, 0, a),
                (Comparison::LessOrEqual, true) => self.assume_ordered(a, 0, b),
                (Comparison::LessOrEqual, false) => self.assume_ordered(b, 1, a),
                (Comparison::Below, true) if self.range(b).low >= 0 => {
                    self.assume_ordered(Operand::ZERO, 0, a);
                    self.assume_ordered(a, 1, b);
                }
                _ => {}
            },
            _ => {}
        }
    }

    /// Records that `low + gap <= high`.
    fn assume_ordered(&mut self, low: Operand, gap: i64, high: Operand) {
        self.assume_within(low, Range::new(i64::MIN, self.range(high).high.saturating_sub(gap)));
        self.assume_within(high, Range::new(self.range(low).low.saturating_add(gap), i64::MAX));
    }

    pub fn definition(&self, operand: Operand) -> Option<&Op> {
        self.definitions.get(&operand.as_temp()?)
    }

    pub fn emit(&mut self, op: Op) -> Operand {
        if let Some(simpler) = op.fold().or_else(|| self.simplify(&op)) {
            return simpler;
        }
        if let Some(&temp) = self.available.get(&op) {
            return self.settled(Operand::Temp(temp));
        }
        let temp = self.kernel.new_temp(self.kernel.result_type(&op));
        self.ranges.insert(temp, self.range_of_result(&op));
        if op.is_pure() {
            self.available.insert(op.clone(), temp);
            self.definitions.insert(temp, op.clone());
            self.current.computed.push(op.clone());
        }
        self.push(Stmt::Let(temp, op));
        Operand::Temp(temp)
    }

    /// A condition as a constant, where its outcome is known.
    fn settled(&self, operand: Operand) -> Operand {
        let range = self.range(operand);
        if self.type_of(operand) == Type::Bool && range.low == range.high {
            Operand::Bool(range.low == 1)
        } else {
            operand
        }
    }

    fn range_of_result(&self, op: &Op) -> Range {
        match *op {
            _ if self.kernel.result_type(op) == Type::Bool => Range::new(0, 1),
            _ if self.kernel.result_type(op) == Type::Real => Range::ANY,
            Op::Unary(Unary::BoolToInt, _) => Range::new(0, 1),
            Op::Binary(op, a, b) => self.range(a).apply(op, self.range(b)),
            Op::Select(_, a, b) => self.range(a).hull(self.range(b)),
            Op::Load(memory, _) if self.kernel.element_of(memory) == Element::Int32 => Range::INT32,
            _ => Range::ANY,
        }
    }

    /// An integer as a term plus a constant.
    pub fn split_offset(&self, operand: Operand) -> (Operand, i64) {
        match (operand, self.definition(operand)) {
            (Operand::Int(offset), _) => (Operand::ZERO, offset),
            (_, Some(&Op::Binary(Binary::Add, term, Operand::Int(offset)))) => (term, offset),
            _ => (operand, 0),
        }
    }

    fn simplify(&mut self, op: &Op) -> Option<Operand> {
        use Operand::{Bool, Int};
        match *op {
            Op::Alias(a) => Some(a),
            Op::Unary(outer, a) => match (outer, self.definition(a)) {
                (Unary::Not, Some(&Op::Unary(Unary::Not, inner))) => Some(inner),
                _ => None,
            },
            Op::Select(_, a, b) if a == b => Some(a),
            Op::Select(condition, Bool(true), Bool(false)) => Some(condition),
            Op::Compare(Comparison::NotEqual, a, Int(0))
                if let Some(&Op::Unary(Unary::BoolToInt, inner)) = self.definition(a) =>
            {
                Some(inner)
            }
            Op::Compare(comparison, a, b) if self.type_of(a) == Type::Int && a == b => {
                Some(Bool(matches!(comparison, Comparison::Equal | Comparison::LessOrEqual)))
            }
            Op::Compare(comparison, a, b) if self.type_of(a) == Type::Int => {
                self.range(a).decide(comparison, self.range(b)).map(Bool)
            }
            Op::Binary(op @ (Binary::And | Binary::Or), a, Bool(b))
            | Op::Binary(op @ (Binary::And | Binary::Or), Bool(b), a) => {
                Some(if b == (op == Binary::And) { a } else { Bool(b) })
            }
            Op::Binary(Binary::And | Binary::Or | Binary::Min | Binary::Max, a, b) if a == b => Some(a),
            Op::Binary(op, a, b) if self.type_of(a) == Type::Int => self.simplify_integer(op, a, b),
            _ => None,
        }
    }

    /// Keeps constant offsets outermost, so that R's one-based subscripts cancel.
    fn simplify_integer(&mut self, op: Binary, a: Operand, b: Operand) -> Option<Operand> {
        use Operand::Int;
        let ((a_term, a_offset), (b_term, b_offset)) = (self.split_offset(a), self.split_offset(b));
        let at_most = |low: Operand, high: Operand| self.range(low).high <= self.range(high).low;
        match (op, a, b) {
            (Binary::Add | Binary::Subtract, _, Int(0)) | (Binary::Multiply | Binary::Divide, _, Int(1)) => Some(a),
            (Binary::Multiply, _, Int(0)) => Some(b),
            (Binary::Add | Binary::Multiply, Int(_), _) => Some(self.binary(op, b, a)),
            (Binary::Subtract, _, Int(offset)) => Some(self.add(a, Int(offset.wrapping_neg()))),
            (Binary::Subtract, ..) if a_term == b_term => Some(Int(a_offset.wrapping_sub(b_offset))),
            (Binary::Add, _, Int(offset)) => {
                (a_offset != 0).then(|| self.add(a_term, Int(a_offset.wrapping_add(offset))))
            }
            (Binary::Add | Binary::Subtract, Operand::Temp(_), _) if a_offset != 0 || b_offset != 0 => {
                let terms = self.binary(op, a_term, b_term);
                let offset = self.binary(op, Int(a_offset), Int(b_offset));
                Some(self.add(terms, offset))
            }
            (Binary::Min | Binary::Max, ..) if at_most(a, b) => Some(if op == Binary::Min { a } else { b }),
            (Binary::Min | Binary::Max, ..) if at_most(b, a) => Some(if op == Binary::Min { b } else { a }),
            _ => None,
        }
    }

    pub fn check(&mut self, condition: Operand, exit: Exit) {
        if self.settled(condition) != Operand::TRUE {
            self.push(Stmt::Check(condition, exit));
            self.assume(condition, true);
        }
    }

    pub fn unary(&mut self, op: Unary, a: Operand) -> Operand {
        self.emit(Op::Unary(op, a))
    }

    pub fn binary(&mut self, op: Binary, a: Operand, b: Operand) -> Operand {
        self.emit(Op::Binary(op, a, b))
    }

    pub fn compare(&mut self, comparison: Comparison, a: Operand, b: Operand) -> Operand {
        self.emit(Op::Compare(comparison, a, b))
    }

    pub fn select(&mut self, condition: Operand, then: Operand, otherwise: Operand) -> Operand {
        self.emit(Op::Select(self.settled(condition), then, otherwise))
    }

    pub fn get(&mut self, var: Var) -> Operand {
        self.emit(Op::Get(var))
    }

    pub fn set(&mut self, var: Var, value: Operand) {
        self.push(Stmt::Set(var, value));
    }

    pub fn load(&mut self, memory: Memory, index: Operand) -> Operand {
        self.emit(Op::Load(memory, index))
    }

    pub fn not(&mut self, a: Operand) -> Operand {
        self.unary(Unary::Not, a)
    }

    pub fn is_nan(&mut self, a: Operand) -> Operand {
        self.compare(Comparison::Unordered, a, a)
    }

    /// Whether an integer is within the range.
    pub fn is_within(&mut self, a: Operand, range: Range) -> Operand {
        let above_low = self.less_or_equal(Operand::Int(range.low), a);
        let below_high = self.less_or_equal(a, Operand::Int(range.high));
        if above_low == Operand::TRUE || below_high == Operand::TRUE {
            return self.and(above_low, below_high);
        }
        let offset = self.subtract(a, Operand::Int(range.low));
        self.below(offset, Operand::Int(range.high - range.low + 1))
    }
}

macro_rules! shorthands {
    ($general:ident: $($name:ident => $op:expr),*) => {
        impl Builder {
            $(pub fn $name(&mut self, a: Operand, b: Operand) -> Operand {
                self.$general($op, a, b)
            })*
        }
    };
}

shorthands!(binary: add => Binary::Add, subtract => Binary::Subtract, multiply => Binary::Multiply,
    divide => Binary::Divide, min => Binary::Min, max => Binary::Max, and => Binary::And, or => Binary::Or);
shorthands!(compare: equal => Comparison::Equal, not_equal => Comparison::NotEqual, less => Comparison::Less,
    less_or_equal => Comparison::LessOrEqual, below => Comparison::Below);

fn splice_holes(block: &mut Block, filled: &mut FxHashMap<Label, Block>) {
    for mut stmt in std::mem::take(block) {
        if let Stmt::Scope(label, _) = stmt
            && let Some(mut contents) = filled.remove(&label)
        {
            splice_holes(&mut contents, filled);
            block.extend(contents);
        } else {
            stmt.blocks_mut().for_each(|inner| splice_holes(inner, filled));
            block.push(stmt);
        }
    }
}
