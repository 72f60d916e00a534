//! Random kernels that keep the rules of typed AIR. All their arrays have one length, which is an input.

use alchemy_air::typed::{
    Argument, Array, Binary, Block, Comparison, Element, Exit, For, Function, FunctionId, Kernel, Label, Memory, Op,
    Operand, Origin, Stmt, Type, Var,
};

use crate::support::{DONE, call, map};

pub const LENGTH: Var = Var(0);
pub const STEP: Var = Var(1);
pub const FROZEN: [(Var, Element); 2] = [(Var(2), Element::Real), (Var(3), Element::Int32)];
/// Arrays that the caller lends.
pub const LENT: [Element; 4] = [Element::Real, Element::Real, Element::Int32, Element::Int64];
pub const FIRST_RETREAT: u32 = 1000;
const TYPES: [Type; 5] = [Type::Real, Type::Real, Type::Int, Type::Int, Type::Bool];

pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, bound: i64) -> i64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (((self.0 >> 32) * bound as u64) >> 32) as i64
    }

    pub fn chance(&mut self, percent: i64) -> bool {
        self.below(100) < percent
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as i64) as usize]
    }
}

/// What the code at some point may use.
#[derive(Clone, Default)]
pub struct Reach {
    pub values: Vec<Operand>,
    pub indices: Vec<Operand>,
    pub readable: Vec<Var>,
    pub memories: Vec<Memory>,
    settable: Vec<Var>,
    writable: Vec<Array>,
    /// An array of the enclosing skeleton, and the only index that the iteration may use in it.
    output: Option<(Array, Operand)>,
    labels: Vec<Label>,
    depth: usize,
    loops: usize,
    is_private: bool,
    /// Only what lanes support, so that they are often used.
    pub is_plain: bool,
}

pub struct Generator {
    pub dice: Dice,
    pub kernel: Kernel,
    pub block: Block,
    pub reach: Reach,
    pub length: Operand,
    /// A small integer that is unknown at compile time.
    pub step: Operand,
    /// Starts with a skeleton that is rich in what makes lanes both pay and diverge.
    pub is_for_lanes: bool,
    exit: Exit,
    next_retreat: u32,
}

pub fn generate(seed: u64) -> Kernel {
    let (kernel, block, reach, zero) = (Kernel::default(), Block::new(), Reach::default(), Operand::ZERO);
    let mut it = Generator {
        dice: Dice(seed),
        kernel,
        block,
        reach,
        length: zero,
        step: zero,
        is_for_lanes: seed % 2 == 1,
        exit: Exit(1),
        next_retreat: FIRST_RETREAT,
    };
    (0..4).for_each(|_| _ = it.kernel.new_var(Type::Int, true));
    let lent = LENT.map(|element| it.kernel.new_array(element, true));
    if it.dice.chance(20) {
        it.function();
    }
    it.read_inputs();
    for visible in [true, false] {
        let vars = TYPES.map(|ty| it.kernel.new_var(ty, visible));
        it.reach.readable.extend(vars);
        it.reach.settable.extend(vars);
    }
    it.reach.writable.extend(lent);
    it.reach.memories.extend(lent.map(Memory::Array));
    if it.is_for_lanes {
        let is_skeleton = it.dice.chance(60);
        it.counted(is_skeleton);
    }
    for _ in 0..if it.is_for_lanes { 1 } else { 3 } {
        it.statement();
        it.any_loop();
    }
    it.block.push(Stmt::Exit(DONE));
    Kernel { body: it.block, ..it.kernel }
}

impl Generator {
    fn read_inputs(&mut self) {
        (self.length, self.step) = (self.emit(Op::Get(LENGTH)), self.emit(Op::Get(STEP)));
        // An address differs between the interpreter and compiled code once memory is frozen anew.
        self.reach.memories =
            FROZEN.map(|(var, element)| Memory::Frozen { element, address: self.emit(Op::Get(var)) }).into();
        self.reach.values.truncate(self.reach.values.len() - FROZEN.len());
    }

    pub fn check(&mut self, condition: Operand) {
        self.block.push(Stmt::Check(condition, self.exit));
    }

    fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> Block {
        let (block, reach) = (std::mem::take(&mut self.block), self.reach.clone());
        self.reach.depth += 1;
        fill(self);
        self.reach = reach;
        std::mem::replace(&mut self.block, block)
    }

    fn statements(&mut self, most: i64) {
        (0..=self.dice.below(most)).for_each(|_| self.statement());
    }

    fn statement(&mut self) {
        if self.dice.chance(40) {
            self.exit = Exit(self.exit.0 + 1);
        }
        let may_nest = self.reach.depth < 4;
        match self.dice.below(20) {
            0..=2 if may_nest => self.branch(),
            3 if may_nest => {
                let label = self.kernel.new_label();
                let body = self.nested(|it| {
                    it.reach.labels.push(label);
                    it.branch();
                    it.statements(3);
                });
                self.block.push(Stmt::Scope(label, body));
            }
            4..=6 if may_nest && self.reach.loops < 3 => self.any_loop(),
            7 | 8 if !self.reach.is_plain => self.bulk_work(),
            9..=13 if !self.is_for_lanes || self.dice.chance(10) => self.store(),
            14 if self.dice.chance(30) => {
                let (value, rare) = (self.value(Type::Int), Operand::Int(self.dice.below(200)));
                let is_usual = self.compare(Comparison::NotEqual, value, rare);
                self.check(is_usual);
            }
            _ => self.assignment(),
        }
    }

    fn assignment(&mut self) {
        let var = self.dice.pick(&self.reach.settable.clone());
        let value = self.value(self.kernel.vars[var.index()].ty);
        self.block.push(Stmt::Set(var, value));
    }

    fn store(&mut self) {
        let (array, index) = match self.reach.output {
            Some(output) if self.reach.writable.is_empty() || self.dice.chance(60) => output,
            _ if self.reach.writable.is_empty() => return,
            _ => (self.dice.pick(&self.reach.writable.clone()), self.subscript()),
        };
        let ty = self.kernel.arrays[array.index()].element.loaded_as();
        let mut value = self.value(ty);
        if self.dice.chance(25) {
            let old = self.emit(Op::Load(Memory::Array(array), index));
            value = self.binary(Binary::Add, old, value);
        }
        self.block.push(Stmt::Store { array, index, value });
    }

    fn branch(&mut self) {
        let condition = self.value(Type::Bool);
        let [then, otherwise] = [85, 45].map(|percent| {
            self.nested(|it| {
                if it.dice.chance(percent) {
                    it.statements(2);
                    match it.dice.below(40) {
                        0 if it.dice.chance(40) => it.block.push(Stmt::Exit(it.exit)),
                        1..=20 if !it.reach.labels.is_empty() => {
                            it.block.push(Stmt::Break(it.dice.pick(&it.reach.labels)))
                        }
                        _ => {}
                    }
                }
            })
        });
        self.block.push(Stmt::If { condition, then, otherwise });
    }

    fn private_vars(&mut self) {
        self.reach.readable.retain(|var| !self.reach.is_private || !self.kernel.vars[var.index()].visible);
        let vars = TYPES.map(|ty| self.kernel.new_var(ty, false));
        for (var, ty) in vars.into_iter().zip(TYPES) {
            let value = self.value(ty);
            self.block.push(Stmt::Set(var, value));
        }
        self.reach.settable = vars.into();
        self.reach.readable.extend(vars.repeat(3));
        (self.reach.is_private, self.reach.labels) = (true, Vec::new());
    }

    fn any_loop(&mut self) {
        match self.dice.below(10) {
            0 => self.while_loop(),
            1..=5 if !self.reach.is_plain => self.counted(true),
            _ => self.counted(false),
        }
    }

    fn while_loop(&mut self) {
        let (label, fuel) = (self.kernel.new_label(), self.kernel.new_var(Type::Int, false));
        let start = self.existing(Type::Int);
        let start = self.binary(Binary::And, start, Operand::Int(7));
        self.block.push(Stmt::Set(fuel, start));
        let body = self.nested(|it| {
            it.block.push(Stmt::Poll(it.exit));
            let left = it.emit(Op::Get(fuel));
            let condition = it.compare(Comparison::LessOrEqual, left, Operand::ZERO);
            it.block.push(Stmt::If { condition, then: vec![Stmt::Break(label)], otherwise: Block::new() });
            let left = it.binary(Binary::Subtract, left, Operand::ONE);
            it.block.push(Stmt::Set(fuel, left));
            it.reach.labels.push(label);
            it.reach.loops += 1;
            it.branch();
            it.statements(3);
        });
        self.block.push(Stmt::Loop(label, body));
    }

    fn counted(&mut self, is_skeleton: bool) {
        let (label, index) = (self.kernel.new_label(), self.kernel.new_temp(Type::Int));
        let from = self.dice.pick(&[Operand::ZERO, Operand::ZERO, Operand::ONE, self.step]);
        let to = match self.dice.below(4) {
            _ if self.reach.loops >= 2 => Operand::Int(self.dice.below(7)),
            0 => Operand::Int(self.dice.below(10)),
            1 => self.length,
            _ => self.binary(Binary::ShiftRight, self.length, Operand::ONE),
        };
        let is_public = !self.reach.is_private;
        let progress = (is_public && self.dice.chance(60)).then(|| self.kernel.new_var(Type::Int, true));
        let retreat = (is_public && self.dice.chance(60)).then_some(Exit(self.next_retreat));
        self.next_retreat += 1;
        let body = self.nested(|it| {
            if !is_skeleton && it.dice.chance(30) {
                it.assignment();
            }
            if it.dice.chance(70) {
                it.block.push(Stmt::Poll(it.exit));
            }
            it.reach.values.push(Operand::Temp(index));
            it.reach.indices.push(Operand::Temp(index));
            it.reach.loops += 1;
            if is_skeleton {
                it.skeleton_body(Operand::Temp(index));
            } else if it.dice.chance(30) && !it.reach.is_private {
                (it.reach.is_plain, it.reach.depth, it.reach.readable) = (true, 4, Vec::new());
                it.store();
                it.statements(2);
            } else if (it.is_for_lanes || it.dice.chance(20)) && !it.reach.is_private {
                it.map_like_body(Operand::Temp(index));
            } else {
                it.reach.labels.push(label);
                it.statements(4);
            }
        });
        let each = For { label, index, from, to, body, origin: Origin::Sequence, progress, retreat };
        self.block.push(if is_skeleton { map(each) } else { Stmt::For(each) });
    }

    fn skeleton_body(&mut self, index: Operand) {
        let writable = std::mem::take(&mut self.reach.writable);
        self.reach.output = (!writable.is_empty()).then(|| (self.dice.pick(&writable), index));
        self.reach.memories.retain(|memory| memory.array().is_none_or(|it| Some((it, index)) != self.reach.output));
        self.reach.is_plain = self.is_for_lanes || self.dice.chance(65);
        let is_within = self.compare(Comparison::Below, index, self.length);
        self.check(is_within);
        self.private_vars();
        self.statements(5);
        if self.is_for_lanes {
            self.branch();
            self.any_loop();
            self.statements(3);
        }
        if let Some((array, index)) = self.reach.output {
            let ty = self.kernel.arrays[array.index()].element.loaded_as();
            let mut value = self.value(ty);
            for var in self.reach.settable.clone() {
                if self.kernel.vars[var.index()].ty == ty {
                    let term = self.emit(Op::Get(var));
                    value = self.binary(Binary::Add, value, term);
                }
            }
            self.block.push(Stmt::Store { array, index, value });
        }
    }

    /// The body of a skeleton, and then an accumulation.
    fn map_like_body(&mut self, index: Operand) {
        let total = self.dice.pick(&self.reach.settable.clone());
        self.reach.readable.clear();
        self.skeleton_body(index);
        let ty = self.kernel.vars[total.index()].ty;
        let (term, old) = (self.value(ty), self.emit(Op::Get(total)));
        let op = if ty == Type::Bool { Binary::Xor } else { self.dice.pick(&[Binary::Add, Binary::Max]) };
        let new = self.binary(op, term, old);
        if ty == Type::Real && self.dice.chance(50) {
            let is_small = self.compare(Comparison::Less, new, Operand::real(90.0));
            self.check(is_small);
        }
        self.block.push(Stmt::Set(total, new));
    }

    fn bulk_work(&mut self) {
        let (from, length, exit) = (self.memory(Type::Real), self.length, self.exit);
        let is_real = |array: &Array| self.kernel.arrays[array.index()].element == Element::Real;
        let target = self.reach.writable.iter().copied().rfind(is_real);
        match (self.dice.below(6), target) {
            (0, Some(array)) => _ = self.emit(call("negate_all", &[Argument::Writes(array), Argument::Scalar(length)])),
            (1, Some(to)) => {
                let spare = self.kernel.new_array(Element::Real, false);
                self.block.extend([Stmt::Copy { to: spare, from, length, exit }, Stmt::Move { to, from: spare }]);
            }
            (2, _) => {
                let address = self.emit(Op::Freeze(from, length));
                self.reach.values.pop();
                self.reach.memories.push(Memory::Frozen { element: Element::Real, address });
            }
            (3, _) if !self.kernel.functions.is_empty() => self.invoke(Operand::Int(2)),
            _ => {
                let array = self.kernel.new_array(Element::Real, false);
                let longer = self.binary(Binary::Multiply, length, Operand::Int(3));
                self.block.push(Stmt::Copy { to: array, from, length, exit });
                self.block.extend(self.dice.chance(40).then_some(Stmt::Allocate {
                    array,
                    length: longer,
                    keep: true,
                    exit,
                }));
                self.reach.writable.push(array);
                self.reach.memories.extend([Memory::Array(array); 3]);
            }
        }
    }

    fn invoke(&mut self, depth: Operand) {
        let arguments = [depth, self.existing(Type::Real), self.existing(Type::Bool)].map(Argument::Scalar).into();
        let results: Vec<_> = TYPES.iter().map(|&ty| self.kernel.new_temp(ty)).collect();
        self.reach.values.extend(results.iter().copied().map(Operand::Temp));
        self.block.push(Stmt::Invoke { function: FunctionId(0), arguments, results });
    }

    /// It calls itself for as long as its first parameter is positive.
    fn function(&mut self) {
        let parameters = [Type::Int, Type::Real, Type::Bool].map(|ty| self.kernel.new_temp(ty));
        let body = self.nested(|it| {
            it.reach.values.extend(parameters.map(Operand::Temp));
            (it.reach.loops, it.reach.depth) = (2, 2);
            it.read_inputs();
            it.private_vars();
            let condition = it.compare(Comparison::Less, Operand::ZERO, Operand::Temp(parameters[0]));
            let then = it.nested(|it| {
                let depth = it.binary(Binary::Subtract, Operand::Temp(parameters[0]), Operand::ONE);
                it.invoke(depth);
                it.assignment();
            });
            it.block.push(Stmt::If { condition, then, otherwise: Block::new() });
            it.statements(3);
            let results = TYPES.map(|ty| it.value(ty));
            it.block.push(Stmt::Return(results.into()));
        });
        self.kernel.functions.push(Function { parameters: parameters.into(), results: TYPES.into(), body });
    }
}
