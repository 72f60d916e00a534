//! The choice between R and native code. Times are in seconds. The pool decides for itself, by what it measures,
//! whether native code gets more threads.

use std::rc::Rc;

use alchemy_air::program::Specialised;
use alchemy_air::services::as_field;
use alchemy_air::tree::{Constant, Expr, Node};
use alchemy_air::typed::{Argument, Op, Stmt, walk};

use super::questions::peek_value;
use crate::r::{Kind, Sexp, symbol};

/// What compiling a typical unit takes.
pub const COMPILATION: f64 = 1.0e-3;
/// What it takes to check the guards of a unit, enter it, and hand its results to R.
pub const ENTRY: f64 = 2.0e-6;
/// What it adds to have R run one statement of a loop on its own.
pub const STEP: f64 = 0.3e-6;
/// What the clock shows for a kernel that does next to nothing.
pub const EMPTY_RUN: f64 = 80.0e-9;
/// What R takes for an operation on scalars, for each further element of a vector, and to call a closure.
pub const OPERATION: f64 = 25.0e-9;
pub const ELEMENT: f64 = 2.0e-9;
pub const CALL: f64 = 300.0e-9;
/// R is at least this many times slower than native code on the same scalar work.
pub const SPEED_UP: f64 = 15.0;
/// The same for operations on whole vectors.
pub const VECTOR_SPEED_UP: f64 = 2.0;
/// Beside a statement that only R can run in every round, this many native operations pay for the hand-over.
pub const OPERATIONS_WORTH_AN_EXIT: f64 = 150.0;

/// Filling so many cells of a matrix takes R about as long as an operation on one element.
const CELLS_FOR_AN_ELEMENT: usize = 2;

pub const TOO_SMALL: &str = "there is too little work to gain anything";

/// What R takes for this many operations on vectors of this length.
pub fn in_r(operations: f64, length: usize) -> f64 {
    operations * (OPERATION + length as f64 * ELEMENT)
}

/// Whether a kernel takes next to no time whatever it is given, as for `x[1] + length(x)`.
pub fn is_always_brief(specialised: &Specialised) -> bool {
    const FEW_ROUNDS: i64 = 50;
    let mut is_brief = true;
    walk(&specialised.kernel.body, &mut |stmt| {
        is_brief &= match stmt {
            Stmt::Loop(..) | Stmt::Invoke { .. } => false,
            Stmt::Let(_, Op::Call(call)) => {
                call.arguments.iter().all(|argument| matches!(argument, Argument::Scalar(_)))
            }
            _ => stmt.as_for().is_none_or(|each| each.to.as_int().is_some_and(|rounds| rounds < FEW_ROUNDS)),
        };
    });
    is_brief
}

/// The variables that some code reads, by which the length of its vectors is guessed.
#[derive(Default)]
pub struct Operands {
    symbols: Vec<Sexp>,
    /// Whether it makes vectors of a given length, so that a number may stand for one.
    makes_vectors: bool,
    longest_written: usize,
    /// The arguments for the rows and columns of each matrix that it makes.
    grids: Vec<[Rc<Node>; 2]>,
}

pub struct Sizes {
    pub longest: usize,
    /// Whether a variable is a promise that only R can look into.
    pub has_promise: bool,
}

impl Operands {
    pub fn of<'n>(code: impl IntoIterator<Item = &'n Node>) -> Operands {
        const MAKERS: &[&str] = &[":", "seq", "seq_len", "rep", "rep_len", "numeric", "matrix"];
        let (mut operands, mut called) = (Operands::default(), Vec::new());
        let mut note = |node: &Node| {
            match &node.expr {
                Expr::FuncCall { funcexpr, .. } => called.push(Rc::as_ptr(funcexpr)),
                Expr::SymbolExpr(name)
                    if !called.contains(&std::ptr::from_ref(node))
                        && !name.starts_with("..")
                        && as_field(name).is_none() =>
                {
                    let symbol = Sexp::symbol(name);
                    if !operands.symbols.contains(&symbol) {
                        operands.symbols.push(symbol);
                    }
                }
                Expr::ConstantExpr(Constant::Real(number)) => {
                    operands.longest_written = operands.longest_written.max(*number as usize)
                }
                _ => {}
            }
            if let (Some("matrix"), Expr::FuncCall { params, .. }) = (node.function_name(), &node.expr)
                && let [_, rows, columns, ..] = &params[..]
            {
                operands.grids.push([rows.value.clone(), columns.value.clone()]);
            }
            operands.makes_vectors |= node.function_name().is_some_and(|name| MAKERS.contains(&name));
            false
        };
        for node in code {
            node.contains(&mut note);
        }
        operands
    }

    pub fn sizes(&self, env: Sexp) -> Sizes {
        let mut sizes =
            Sizes { longest: if self.makes_vectors { self.longest_written } else { 0 }, has_promise: false };
        for &symbol in &self.symbols {
            match peek_value(env, symbol) {
                Ok(value) => {
                    let is_count =
                        self.makes_vectors && matches!(value.kind(), Kind::Integer | Kind::Double) && value.len() == 1;
                    sizes.longest =
                        sizes.longest.max(if is_count { value.real_at(0) as usize } else { longest_vector(value) });
                }
                Err(is_promise) => sizes.has_promise |= is_promise,
            }
        }
        let cells = |grid: &[Rc<Node>; 2]| Some((guess_count(&grid[0], env)? * guess_count(&grid[1], env)?) as usize);
        sizes.longest = self
            .grids
            .iter()
            .filter_map(cells)
            .map(|cells| cells / CELLS_FOR_AN_ELEMENT)
            .fold(sizes.longest, usize::max);
        sizes
    }
}

/// The value of an expression such as `nrow(x) + 1`, if it can be seen without running anything.
fn guess_count(node: &Node, env: Sexp) -> Option<f64> {
    let value = |node: &Node| peek_value(env, Sexp::symbol(node.as_symbol()?)).ok();
    let is_number = |value: &Sexp| matches!(value.kind(), Kind::Integer | Kind::Double);
    let extent = |node: &Node, axis: usize| {
        value(node)?.attribute(symbol!("dim")).filter(|dim| dim.len() > axis).map(|dim| dim.real_at(axis))
    };
    let operands: Vec<_> = match &node.expr {
        Expr::FuncCall { params, .. } => params.iter().map(|param| &*param.value).collect(),
        Expr::ConstantExpr(Constant::Real(number)) => return Some(*number),
        _ => return value(node).filter(|value| is_number(value) && value.len() == 1).map(|value| value.real_at(0)),
    };
    match (node.function_name()?, &operands[..]) {
        ("length", [x]) => value(x).map(|x| x.len() as f64),
        ("nrow", [x]) => extent(x, 0),
        ("ncol", [x]) => extent(x, 1),
        ("+" | "-" | "(", [first, ..]) => guess_count(first, env),
        _ => None,
    }
}

/// The length of a vector, or of the longest among the first elements of a list.
pub fn longest_vector(value: Sexp) -> usize {
    const ELEMENTS_LOOKED_AT: usize = 16;
    let length = |value: Sexp| {
        if matches!(value.kind(), Kind::Logical | Kind::Integer | Kind::Double) { value.len() } else { 0 }
    };
    match value.kind() {
        Kind::List => value.elements().take(ELEMENTS_LOOKED_AT).map(length).max().unwrap_or(0),
        _ => length(value),
    }
}
