//! What a builtin with lazy or function arguments needs from whoever evaluates code.

use alchemy_air::tree::Name;
use alchemy_air::typed::Operand;
use alchemy_air::value::Value;

use crate::arguments::Supplied;
use crate::{Emitter, Outcome};

/// An argument that has not been evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Promise(pub usize);

pub type Branch<'f, 'a> = &'f mut dyn FnMut(&mut dyn Caller<'a>, bool) -> Outcome<Value>;

pub trait Caller<'a> {
    fn emitter(&mut self) -> &mut Emitter<'a>;

    fn force(&mut self, promise: Promise) -> Outcome<Value>;

    /// As `force`, for an argument that R might not have evaluated.
    fn force_early(&mut self, promise: Promise) -> Outcome<Value>;

    fn promise_of(&mut self, value: Value) -> Promise;

    /// The function that an argument is or names, as `match.fun` finds it.
    fn function(&mut self, promise: Promise) -> Outcome<Value>;

    /// The function that an argument is, or that purrr makes of a formula.
    fn lambda(&mut self, promise: Promise) -> Outcome<Value>;

    /// A function that evaluates the code of an argument anew on each call.
    fn thunk(&mut self, promise: Promise) -> Outcome<Value>;

    /// An attribute of an opaque object that came from R.
    fn attribute(&mut self, object: &Value, name: &Name) -> Outcome<Value>;

    fn builtin_name(&self, function: &Value) -> Option<&'static str>;

    /// For a builtin that would end with a call, and has done without.
    fn let_result_print(&mut self);

    /// Evaluates ahead of a loop what each call of the function with these arguments would evaluate anew.
    fn prepare_calls(&mut self, function: &Value, arguments: &[Supplied<Promise>]);

    /// Leaves no trace besides the result, so it may be used inside a loop that the builtin has opened.
    fn call(&mut self, function: &Value, arguments: Vec<Supplied<Promise>>) -> Outcome<Value>;

    /// Emits `branch` once for each outcome of the condition, and merges the values.
    fn branch(&mut self, condition: Operand, branch: Branch<'_, 'a>) -> Outcome<Value>;
}
