//! Statements, branches and exits.

use alchemy_air::typed::{Binary, Exit, Label, Op, Operand, Stmt, Temp, Type, Unary};
use alchemy_runtime::{FINISHED, Worker};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value};

use super::counted::Progress;
use super::{ACCESS, Lowering, WayOut};

impl Lowering<'_, '_> {
    pub(super) fn block(&mut self, block: &[Stmt]) {
        if self.lanes.is_some() { self.lanes_block(block) } else { block.iter().for_each(|stmt| self.statement(stmt)) }
    }

    pub(super) fn statement(&mut self, stmt: &Stmt) {
        match *stmt {
            Stmt::Let(temp, ref op) => {
                self.evaluate(temp, op);
                self.remember_definition(stmt);
            }
            Stmt::Set(var, value) => {
                let value = self.operand(value);
                self.set(var, value);
            }
            Stmt::Store { array, index, value } => self.store(array, index, value),
            Stmt::Allocate { array, length, keep, exit } => self.allocate(array, length, keep, exit),
            Stmt::Copy { to, from, length, exit } => self.copy(to, from, length, exit),
            Stmt::Move { to, from } => self.hand_over(to, from),
            Stmt::If { condition, ref then, ref otherwise } => {
                self.diamond(
                    |this, yes, no| this.branch_on(condition, yes, no),
                    |this| this.block(then),
                    |this| this.block(otherwise),
                );
            }
            Stmt::Scope(label, ref body) => self.labelled(label, |this| this.block(body)),
            Stmt::Loop(label, ref body) => self.with_pinned(body, &[], |this| {
                this.labelled(label, |this| this.forever(|this| this.block(body)));
            }),
            Stmt::For(ref each) => {
                let (from, to) = (self.operand(each.from), self.operand(each.to));
                let plan = self.plan_for_serial(each);
                self.counted(each, from..to, each.progress.map(Progress::Var), plan);
            }
            Stmt::Skeleton(ref skeleton) => self.skeleton(&skeleton.each),
            Stmt::Break(label) => self.depart(self.labels[&label], &[]),
            Stmt::Check(condition, exit) => {
                let (next, exit) = (self.new_block(), self.exit_block(exit));
                self.branch_on(condition, next, exit);
                self.enter(next);
            }
            Stmt::Poll(exit) => {
                let exit = self.exit_block(exit);
                self.poll(exit);
            }
            Stmt::Exit(exit) => {
                let exit = self.exit_block(exit);
                self.depart(exit, &[]);
            }
            Stmt::Invoke { function, ref arguments, ref results } => self.invoke(function, arguments, results),
            Stmt::Return(ref results) => {
                let returned = [Operand::Int(FINISHED)].into_iter().chain(results.iter().copied());
                let returned: Vec<Value> = returned.map(|operand| self.operand(operand)).collect();
                self.depart(self.epilogue, &returned);
            }
        }
    }

    pub(super) fn evaluate(&mut self, temp: Temp, op: &Op) {
        let value = match *op {
            Op::Get(var) => self.get(var),
            Op::Load(memory, index) => self.load(memory, index),
            Op::Call(ref call) => self.call_routine(call),
            Op::Freeze(memory, length) => self.freeze(memory, length),
            Op::Select(condition, a, b) if let Some(value) = self.select_reals(condition, a, b) => value,
            _ => self.compute(op, &mut |this, operand| this.operand(operand)),
        };
        self.define(temp, value);
    }

    pub(super) fn new_block(&mut self) -> Block {
        self.builder.create_block()
    }

    pub(super) fn cold_block(&mut self) -> Block {
        let block = self.new_block();
        self.builder.set_cold_block(block);
        block
    }

    /// Goes on in a block whose predecessors are all known.
    pub(super) fn enter(&mut self, block: Block) {
        self.builder.switch_to_block(block);
        self.builder.seal_block(block);
    }

    pub(super) fn jump(&mut self, to: Block) {
        self.jump_with(to, &[]);
    }

    pub(super) fn jump_with(&mut self, to: Block, values: &[Value]) {
        let arguments: Vec<BlockArg> = values.iter().copied().map(BlockArg::Value).collect();
        self.ins().jump(to, &arguments);
    }

    /// Falls through into a block whose other predecessors are all known.
    pub(super) fn join(&mut self, block: Block) {
        self.jump(block);
        self.enter(block);
    }

    /// Jumps, and puts whatever follows in unreachable code.
    pub(super) fn depart(&mut self, to: Block, values: &[Value]) {
        self.jump_with(to, values);
        let unreachable = self.new_block();
        self.enter(unreachable);
    }

    pub(super) fn branch(&mut self, condition: Value, yes: Block, no: Block) {
        self.ins().brif(condition, yes, &[], no, &[]);
    }

    /// Goes on only if the condition holds.
    pub(super) fn require(&mut self, condition: Value, otherwise: Block) {
        let next = self.new_block();
        self.branch(condition, next, otherwise);
        self.enter(next);
    }

    /// Goes on only if the condition does not hold.
    pub(super) fn divert(&mut self, condition: Value, to: Block) {
        let next = self.new_block();
        self.branch(condition, to, next);
        self.enter(next);
    }

    /// Looks through logic, so that comparisons feed branches without becoming values.
    pub(super) fn branch_on(&mut self, condition: Operand, yes: Block, no: Block) {
        match self.definition(condition) {
            Some(&Op::Unary(Unary::Not, inner)) => self.branch_on(inner, no, yes),
            // Two branches would double the mispredictions, unless one way is hardly ever taken.
            Some(&Op::Binary(Binary::And, first, second)) if self.builder.func.layout.is_cold(no) => {
                let next = self.new_block();
                self.branch_on(first, next, no);
                self.enter(next);
                self.branch_on(second, yes, no);
            }
            _ => {
                let condition = self.operand(condition);
                self.branch(condition, yes, no);
            }
        }
    }

    pub(super) fn diamond(
        &mut self,
        branch: impl FnOnce(&mut Self, Block, Block),
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let [yes, no, after] = [(); 3].map(|()| self.new_block());
        branch(self, yes, no);
        self.enter(yes);
        then(self);
        self.jump(after);
        self.enter(no);
        otherwise(self);
        self.join(after);
    }

    pub(super) fn rarely(&mut self, condition: Value, body: impl FnOnce(&mut Self)) {
        let (rare, after) = (self.cold_block(), self.new_block());
        self.branch(condition, rare, after);
        self.enter(rare);
        body(self);
        self.join(after);
    }

    pub(super) fn labelled(&mut self, label: Label, body: impl FnOnce(&mut Self)) {
        let after = self.new_block();
        self.labels.insert(label, after);
        body(self);
        self.join(after);
    }

    pub(super) fn forever(&mut self, body: impl FnOnce(&mut Self)) {
        let head = self.open_loop();
        body(self);
        self.depart(head, &[]);
        self.builder.seal_block(head);
    }

    /// Repeats the body for as long as the value that it gives is true.
    pub(super) fn repeat(&mut self, body: impl FnOnce(&mut Self) -> Value) {
        let head = self.open_loop();
        let again = body(self);
        self.divert(again, head);
        self.builder.seal_block(head);
    }

    fn open_loop(&mut self) -> Block {
        let head = self.new_block();
        self.jump(head);
        self.builder.switch_to_block(head);
        head
    }

    pub(super) fn poll(&mut self, interrupted: Block) {
        let watch = self.load_word(Type::Int, self.worker, Worker::WATCH);
        let flag_address = self.load_word(Type::Int, watch, 0);
        let flag = self.ins().load(I32, ACCESS, flag_address, 0);
        self.divert(flag, interrupted);
    }

    pub(super) fn open_way_out(&mut self) {
        let leave = self.cold_block();
        self.builder.append_block_param(leave, I64);
        self.ways_out.push(WayOut { leave, exits: Default::default() });
    }

    /// Goes on in the code that all exits of the innermost way out reach, and gives their status.
    pub(super) fn close_way_out(&mut self) -> Value {
        let WayOut { leave, exits } = self.ways_out.pop().expect("a way out is open");
        for (exit, block) in exits {
            self.enter(block);
            let status = self.int(exit.0.into());
            self.jump_with(leave, &[status]);
        }
        self.enter(leave);
        self.builder.block_params(leave)[0]
    }

    pub(super) fn leave(&mut self, status: Value) {
        self.jump_with(self.ways_out.last().expect("a way out is open").leave, &[status]);
    }

    pub(super) fn exit_block(&mut self, exit: Exit) -> Block {
        if let Some(lanes) = &self.lanes {
            return lanes.bail;
        }
        let way_out = self.ways_out.last_mut().expect("a way out is open");
        let block = *way_out.exits.entry(exit).or_insert_with(|| self.builder.create_block());
        self.builder.set_cold_block(block);
        block
    }
}
