//! The unit that transmutators work on.

use std::collections::BTreeSet;
use std::fmt::{Display, Formatter};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::services::Probe;
use crate::shape::{Path, Shape};
use crate::tree::{self, Name, Node, Statements};
use crate::typed::{self, Array, Kernel, Label, Skeleton, Stmt, Temp, Var};

pub struct Program {
    pub code: Statements,
    pub task: Task,
    /// The guesses that have failed for this program before.
    pub distrusted: BTreeSet<Guess>,
    /// Whether to run in parallel all that can be, however little it pays.
    pub eager: bool,
    pub specialised: Option<Specialised>,
}

/// What is to be done with the code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Task {
    /// Compute its value. Nothing is assigned unless all of it succeeds, and without `assigns` not even then.
    Expression { assigns: bool },
    /// Run it, and keep the work of each statement that finishes.
    Statements,
    /// As `Statements`, for a `for` loop whose sequence is argument 0, from [`Specialised::first`] on.
    Iterations,
    /// Call argument 0 for the elements from [`Specialised::first`] on, and collect the results in a list.
    /// Argument 1 is the number of calls to make, and the function's own arguments follow.
    Map { arguments: Vec<(Option<Name>, Over)>, passes_dots: bool },
}

/// The part of an argument that one call of a mapped function gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Over {
    Elements,
    /// The elements of a vector that may be shorter than the map.
    Recycled,
    /// The rows (0) or columns (1) of a matrix.
    Margin(usize),
    Whole,
}

/// Something that the kernel assumes in order to be faster, and checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Guess {
    /// No NA or NaN is read, compared or returned by a routine.
    NothingMissing,
    /// Whatever the operation at this place in the code finds likely.
    At(Path),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    Finished,
    /// `break`, `next` or `return` leaves the program.
    Break,
    Next,
    Return,
    /// R must run the statement, for this reason.
    NeedsR(Rc<str>),
    /// R should run the statement, which changes the type of a variable. If that recurs, the guess is wrong.
    ChangesType(Guess),
    WrongGuess(Guess),
    /// The promise behind this probe must be forced before the statement runs.
    Force(Probe),
    /// The promise behind this probe is the first thing in the program that R would have to evaluate.
    ForceFirst(Probe),
    Interrupt,
}

impl Cause {
    /// Whether the program has done all that it had to.
    pub fn is_ending(&self) -> bool {
        matches!(self, Cause::Finished | Cause::Break | Cause::Next | Cause::Return)
    }
}

#[derive(Clone, Debug)]
pub struct ExitPoint {
    pub cause: Cause,
    /// Where R takes over. Without one, that is the start of the program, or of the map's current call.
    pub position: Option<Rc<Position>>,
    /// The value of the program, or the one that it returns, and whether it prints.
    pub value: Option<(Shape, bool)>,
}

/// What remains to be done.
#[derive(Debug)]
pub struct Position {
    /// The statement that comes first. It has not begun.
    pub statement: Option<Rc<Node>>,
    /// Outermost first.
    pub enclosing: Vec<Remainder>,
}

#[derive(Clone, Debug)]
pub enum Remainder {
    Statements {
        list: Statements,
        next: usize,
    },
    /// The iterations after the one in `progress`. The sequence of [`Task::Iterations`] is not repeated.
    For {
        node: Rc<Node>,
        sequence: Option<Rc<Shape>>,
        progress: Var,
    },
    /// Further rounds of a `while` or `repeat` loop.
    Rounds(Rc<Node>),
}

/// A kernel and its contract with the caller. All shapes in it are numbered as the kernel's variables.
#[derive(Default)]
pub struct Specialised {
    pub kernel: Kernel,
    /// Where the kernel expects the values that its probes found. It changes those with arrays in place.
    pub inputs: Vec<(Probe, Shape)>,
    /// The variables that say whether the promise behind a probe has been forced.
    pub forced: Vec<(Probe, Var)>,
    /// The promises to force before the kernel runs.
    pub forced_first: Vec<Probe>,
    pub outputs: Vec<Output>,
    /// The outputs that are not new values but stores to make in a list: a record of its length, positions and values.
    pub journals: Vec<Name>,
    /// One for each [`typed::Exit`].
    pub exits: Vec<ExitPoint>,
    /// The index at which the loop or map starts, and how many calls a map had made when it took an exit.
    pub first: Option<Var>,
    pub progress: Option<Var>,
    /// Strings are compared by address, which is right only if they share one encoding.
    pub compares_strings: bool,
    /// Today's values of the integers that the kernel reads first, for judging sizes.
    pub samples: FxHashMap<Temp, i64>,
    /// Why loops stay serial, in the user's terms.
    pub remarks: Vec<String>,
    pub names: Names,
    /// For each of the user's loops that may still be reordered, an exit like [`typed::For::retreat`] that stops that.
    pub retreats_to_order: FxHashMap<Label, typed::Exit>,
    /// If this is not zero after an exit, arrays hold work that R would not have done yet. Running the kernel
    /// once more on the same frame takes that work back and changes nothing else. The first exit still counts.
    pub ran_ahead: Option<Var>,
}

/// What the user calls the parts of a kernel.
#[derive(Default)]
pub struct Names {
    pub vars: FxHashMap<Var, Name>,
    pub arrays: FxHashMap<Array, Name>,
    /// The variable of each loop that is a `for` in the code.
    pub loops: FxHashMap<Label, Name>,
}

/// A variable of the site that the kernel may assign.
#[derive(Clone, Debug)]
pub struct Output {
    pub name: Name,
    /// Zero until it is assigned, and then one more than the index of the shape that describes it.
    pub selector: Var,
    pub shapes: Vec<Shape>,
}

impl Program {
    pub fn new(code: Statements, task: Task) -> Program {
        Program { code, task, distrusted: BTreeSet::new(), eager: false, specialised: None }
    }

    pub fn verify(&self) -> Result<(), String> {
        self.code.iter().try_for_each(|node| tree::verify(node))?;
        let Some(specialised) = &self.specialised else { return Ok(()) };
        let mut exits_are_known = true;
        typed::walk(&specialised.kernel.body, &mut |stmt| {
            exits_are_known &= stmt.exit().is_none_or(|exit| exit.index() < specialised.exits.len());
        });
        if exits_are_known { typed::verify(&specialised.kernel) } else { Err("an exit is not described".into()) }
    }
}

impl Specialised {
    /// The kinds of the outermost skeletons.
    pub fn skeletons(&self) -> BTreeSet<Skeleton> {
        fn collect(block: &[Stmt], found: &mut BTreeSet<Skeleton>) {
            for stmt in block {
                match stmt {
                    Stmt::Skeleton(skeleton) => found.extend([skeleton.name]),
                    _ => stmt.blocks().for_each(|inner| collect(inner, found)),
                }
            }
        }
        let mut found = BTreeSet::new();
        collect(&self.kernel.body, &mut found);
        found
    }
}

impl Display for Program {
    fn fmt(&self, out: &mut Formatter) -> std::fmt::Result {
        let Some(specialised) = &self.specialised else {
            writeln!(out, "Program")?;
            return self.code.iter().try_for_each(|node| write!(out, "{node}"));
        };
        write!(out, "{}", specialised.kernel)?;
        specialised.exits.iter().enumerate().try_for_each(|(index, exit)| writeln!(out, "e{index}: {:?}", exit.cause))
    }
}
