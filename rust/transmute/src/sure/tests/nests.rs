//! Descriptions of affine nests, and the kernels that specialisation would make of them.

use std::rc::Rc;

use alchemy_air::program::{Cause, ExitPoint, Guess, Output, Position, Specialised};
use alchemy_air::shape::{Kind, Path, Slot};
use alchemy_air::typed::{Array, Block, Builder, Element, Exit, For, Memory, Operand, Origin, Stmt, Type, Unary, Var};
use alchemy_air::value::{Data, Mode, Na, Value, Vector};
use proptest::prelude::*;

use super::interpreter::State;

pub const FINISHED: Exit = Exit(0);
/// The poll at the start of each outer iteration.
pub const OUTER_POLL: Exit = Exit(1);
const RETREAT: Exit = Exit(2);
const INNER_POLL: Exit = Exit(3);
const NEEDS_R: Exit = Exit(4);

/// The arrays `a`, `b` and `c` are square matrices, and `d` is a vector.
const ARRAY_NAMES: [&str; 4] = ["a", "b", "c", "d"];
const SIDE: i64 = 40;
/// Subscripts are counted from here, so that most stay in bounds.
const ORIGIN: i64 = 16;
const SIDE_VAR: Var = Var(0);
const LENGTH_VAR: Var = Var(1);
const SIZE_VAR: Var = Var(2);
const TEMPORARY: Var = Var(3);
const TEMPORARY_VECTOR: Array = Array(4);

/// A coefficient for each index, and a constant.
pub type Form = ([i64; 3], i64);

#[derive(Clone, Debug)]
pub struct Reference {
    pub array: usize,
    pub subscripts: [Form; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flavour {
    Plain,
    /// Only values above a threshold are stored, and they pass through a variable.
    Conditional,
    ThroughVariable,
    ThroughVector,
    /// Adds the variable's old value.
    Accumulating,
    /// R is needed for a value that is too large.
    Checked,
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub target: Reference,
    pub sources: Vec<Reference>,
    pub flavour: Flavour,
}

#[derive(Clone, Debug)]
pub struct Description {
    /// For each loop, what is added to the size to give its number of iterations.
    pub lengths: Vec<Form>,
    pub size: i64,
    /// Whether an empty loop needs R, as one over `1:n` does.
    pub forbids_empty_loops: bool,
    pub assignments: Vec<Assignment>,
    /// Whether R can see the state at each exit.
    pub is_at_site: bool,
}

fn form() -> impl Strategy<Value = Form> {
    let coefficient = prop_oneof![5 => Just(0), 3 => Just(1), 1 => Just(-1), 1 => Just(2)];
    (proptest::array::uniform3(coefficient), -2..=2i64)
}

/// Mostly the same subscripts with other offsets, as in stencils and recurrences.
fn reference(usual: [Form; 2]) -> impl Strategy<Value = Reference> {
    let near = (-1..=1i64, -1..=1i64).prop_map(move |(a, b)| [(usual[0].0, a), (usual[1].0, b)]);
    let subscripts = prop_oneof![2 => Just(usual), 6 => near, 1 => [form(), form()]];
    (0..ARRAY_NAMES.len(), subscripts).prop_map(|(array, subscripts)| Reference { array, subscripts })
}

pub fn descriptions() -> impl Strategy<Value = Description> {
    use Flavour::*;
    let (rows, columns) = (([1, 0, 0], 0), ([0, 1, 0], 0));
    let usual = prop_oneof![Just([rows, columns]), Just([columns, rows]), [form(), form()]];
    let assignments = usual.prop_flat_map(|usual| {
        let rare = proptest::sample::select(vec![Conditional, ThroughVariable, ThroughVector, Checked, Checked]);
        let flavour = prop_oneof![20 => Just(Plain), 15 => rare, 1 => Just(Accumulating)];
        let parts = (reference(usual), proptest::collection::vec(reference(usual), 0..3), flavour);
        let assignment = parts.prop_map(|(target, sources, flavour)| Assignment { target, sources, flavour });
        proptest::collection::vec(assignment, 1..4)
    });
    let length = prop_oneof![1 => Just(([0; 3], 0)), 1 => (proptest::array::uniform3(-1..=1i64), -1..=1i64)];
    let parts = (proptest::collection::vec(length, 1..4), 0..7i64, any::<bool>(), assignments, any::<bool>());
    parts.prop_map(|(lengths, size, forbids_empty_loops, assignments, is_at_site)| Description {
        lengths,
        size,
        forbids_empty_loops,
        assignments,
        is_at_site,
    })
}

struct Writer<'d> {
    description: &'d Description,
    code: Builder,
    result: Specialised,
    side: Operand,
    size: Operand,
    indices: Vec<Operand>,
}

impl Description {
    pub fn specialised(&self) -> Specialised {
        let mut code = Builder::default();
        for ty in [Type::Int, Type::Int, Type::Int, Type::Real] {
            code.kernel.new_var(ty, true);
        }
        let (side, size) = (code.get(SIDE_VAR), code.get(SIZE_VAR));
        let mut result = Specialised::default();
        for name in ARRAY_NAMES {
            let array = code.kernel.new_array(Element::Real, true);
            let data = Data::owned(array, Slot { kind: Kind::Length, index: LENGTH_VAR.0 });
            let shapes = vec![Value::Vector(Vector::plain(Mode::Double, data, Na::Never))];
            result.outputs.push(Output { name: name.into(), selector: SIZE_VAR, shapes });
            result.names.arrays.insert(array, name.into());
        }
        code.kernel.new_array(Element::Real, true);
        result.names.vars.insert(TEMPORARY, "total".into());
        let retreat = Cause::WrongGuess(Guess::At(Path::default()));
        let causes = [Cause::Finished, Cause::Interrupt, retreat, Cause::Interrupt, Cause::NeedsR("it fails".into())];
        let position = || self.is_at_site.then(|| Rc::new(Position { statement: None, enclosing: Vec::new() }));
        result.exits = causes.into_iter().map(|cause| ExitPoint { cause, position: position(), value: None }).collect();

        let mut writer = Writer { description: self, code, result, side, size, indices: Vec::new() };
        writer.write_loop();
        writer.code.push(Stmt::Exit(FINISHED));
        Specialised { kernel: writer.code.finish(), ..writer.result }
    }

    pub fn initial_state(&self) -> State {
        let element = |at: i64| Some(Operand::real((at * 7919 % 1009) as f64 / 1009.0));
        let array = |number: i64| (0..SIDE * SIDE).map(|at| element(at + number * 31)).collect();
        let vars = [Operand::Int(SIDE), Operand::Int(SIDE * SIDE), Operand::Int(self.size), Operand::real(0.5)];
        State { vars: vars.map(Some).into(), arrays: (0..ARRAY_NAMES.len() as i64).map(array).collect() }
    }
}

impl Writer<'_> {
    fn write_loop(&mut self) {
        let (depth, is_at_site) = (self.indices.len(), self.description.is_at_site);
        let Some(&length) = self.description.lengths.get(depth) else {
            return (0..).zip(&self.description.assignments).for_each(|(at, it)| self.write_assignment(at, it));
        };
        let to = self.affine(length, self.size);
        if self.description.forbids_empty_loops && depth > 0 {
            let has_iterations = self.code.less(Operand::ZERO, to);
            self.code.check(has_iterations, NEEDS_R);
        }
        let kernel = &mut self.code.kernel;
        let (label, index) = (kernel.new_label(), kernel.new_temp(Type::Int));
        let (variable, progress) =
            (kernel.new_var(Type::Int, true), is_at_site.then(|| kernel.new_var(Type::Int, true)));
        self.result.names.loops.insert(label, ["i", "j", "k"][depth].into());
        self.result.progress = self.result.progress.or(progress);
        self.code.open();
        let position = self.code.add(Operand::Temp(index), Operand::ONE);
        self.code.set(variable, position);
        self.code.push(Stmt::Poll(if depth == 0 { OUTER_POLL } else { INNER_POLL }));
        self.indices.push(Operand::Temp(index));
        self.write_loop();
        self.result.retreats_to_order.extend((depth == 0).then_some((label, RETREAT)));
        let (body, retreat) = (self.code.close(), None);
        self.code.push(Stmt::For(For {
            label,
            index,
            from: Operand::ZERO,
            to,
            body,
            origin: Origin::Sequence,
            progress,
            retreat,
        }));
    }

    fn affine(&mut self, (coefficients, constant): Form, base: Operand) -> Operand {
        let start = self.code.add(base, Operand::Int(constant));
        self.indices.iter().zip(coefficients).fold(start, |sum, (&index, coefficient)| {
            let term = self.code.multiply(index, Operand::Int(coefficient));
            self.code.add(sum, term)
        })
    }

    fn subscript(&mut self, form: Form) -> Operand {
        let subscript = self.affine(form, Operand::Int(ORIGIN));
        let is_inside = self.code.below(subscript, self.side);
        self.code.check(is_inside, NEEDS_R);
        subscript
    }

    fn place(&mut self, reference: &Reference) -> (Array, Operand) {
        let (array, row) = (Array(reference.array as u32), self.subscript(reference.subscripts[0]));
        if ARRAY_NAMES[reference.array] == "d" {
            return (array, row);
        }
        let column = self.subscript(reference.subscripts[1]);
        let offset = self.code.multiply(column, self.side);
        (array, self.code.add(row, offset))
    }

    /// The value tells the statement, the iteration and all that was loaded, and lies between zero and one.
    fn write_assignment(&mut self, number: i64, assignment: &Assignment) {
        let tag = self.affine(([3, 50, 700], number), Operand::ZERO);
        let mut terms = vec![self.code.unary(Unary::IntToReal, tag)];
        for source in &assignment.sources {
            let (array, index) = self.place(source);
            terms.push(self.code.load(Memory::Array(array), index));
        }
        terms.extend((assignment.flavour == Flavour::Accumulating).then(|| self.code.get(TEMPORARY)));
        let mixed = terms.into_iter().fold(Operand::real(0.25), |mixed, term| {
            let sum = self.code.add(mixed, term);
            self.code.multiply(sum, Operand::real(1.618_033_988_75))
        });
        let whole = self.code.unary(Unary::Floor, mixed);
        let value = self.code.subtract(mixed, whole);
        self.write_store(assignment, value);
    }

    fn write_store(&mut self, assignment: &Assignment, mut value: Operand) {
        let is_large = |code: &mut Builder, threshold| code.less(Operand::real(threshold), value);
        let condition = (assignment.flavour == Flavour::Conditional).then(|| is_large(&mut self.code, 0.7));
        self.code.open();
        match assignment.flavour {
            Flavour::Plain => {}
            Flavour::Conditional | Flavour::ThroughVariable | Flavour::Accumulating => self.code.set(TEMPORARY, value),
            Flavour::ThroughVector => {
                let array = TEMPORARY_VECTOR;
                self.code.push(Stmt::Allocate { array, length: Operand::ONE, keep: false, exit: NEEDS_R });
                self.code.push(Stmt::Store { array, index: Operand::ZERO, value });
                value = self.code.load(Memory::Array(array), Operand::ZERO);
            }
            Flavour::Checked => {
                let fails = is_large(&mut self.code, 0.96);
                let passes = self.code.not(fails);
                self.code.check(passes, NEEDS_R);
            }
        }
        let (array, index) = self.place(&assignment.target);
        self.code.push(Stmt::Store { array, index, value });
        let Some(condition) = condition else { return self.code.dissolve() };
        let then = self.code.close();
        self.code.push(Stmt::If { condition, then, otherwise: Block::new() });
    }
}
