//! The quick tier: reaches sites without R's compiler.
//!
//! An expression that may hold a site is replaced by a detour into [`Place::step`], which looks at that one call
//! when R gets to it. A site is offered. Any other call is run by R with detours for those of its arguments that
//! may hold sites. Everything else is interpreted as it stands.

use super::cache::Cache;
use super::syntax::{self, Reach, Role, Work};
use super::{bytecode, evaluators, full, functions, offers};
use crate::engine::SiteKind;
use crate::r::{self, Binding, Exit, Kind, Protected, Sexp, Unwind, ffi, symbol};

/// Where an expression is evaluated.
#[derive(Clone, Copy)]
pub struct Place {
    pub env: Sexp,
    /// That of the statement around it, or `NULL`.
    pub srcref: Sexp,
    pub reach: Reach,
}

/// A block with its runs grouped. It is kept because the engine knows a run by its address.
struct Block {
    _original: Protected,
    code: Protected,
}

thread_local! {
    static BLOCKS: Cache<Sexp, Block> = Cache::new();
}

const REACHES: [Reach; 3] = [Reach::Open, Reach::Scalar, Reach::Declined];

pub fn decode_reach(number: Sexp) -> Reach {
    REACHES[number.integer_at(0) as usize]
}

/// Quick-tier code for a whole statement, or the statement itself if there is nothing to do.
pub fn statement(expr: Sexp, env: Sexp, srcref: Sexp) -> Result<Protected, Unwind> {
    if !syntax::is_supported(expr) {
        return Ok(Protected::new(expr));
    }
    Place { env, srcref, reach: Reach::Open }.code_for(expr)
}

/// Whether `expr` is a vector expression worth offering here.
pub fn is_vector_site(expr: Sexp, env: Sexp, reach: Reach) -> bool {
    if syntax::is_vector_root(expr, reach) {
        Work::of(expr).is_some_and(|work| work.operations > 0)
    } else {
        let is_open_call = reach != Reach::Declined && syntax::role(expr) == Some(Role::Other);
        is_open_call
            && syntax::user_callee(expr, env).is_some_and(|callee| !callee.is_object())
            && Work::of(expr).is_some()
    }
}

impl Place {
    fn with(self, reach: Reach) -> Place {
        Place { reach, ..self }
    }

    fn may_hold_site(self, expr: Sexp) -> bool {
        syntax::may_hold_site(expr, self.env, self.reach)
    }

    /// What to evaluate for `expr`.
    pub fn code_for(self, expr: Sexp) -> Result<Protected, Unwind> {
        if !self.may_hold_site(expr) {
            return Ok(Protected::new(expr));
        }
        bytecode::detour(expr, symbol!(".alchemy_step"), &[expr, self.srcref, Sexp::integer(self.reach as i32)], expr)
    }

    fn run(self, code: Protected) -> Exit {
        // SAFETY: this is R's thread. R restores the variable when the detour's bytecode ends.
        unsafe { ffi::R_Srcref = self.srcref.raw() };
        Exit::Eval { code, env: self.env }
    }

    fn interpret(self, expr: Sexp) -> Exit {
        self.run(Protected::new(expr))
    }

    /// Evaluates `expr`, offering it first if it is a site.
    pub fn step(self, expr: Sexp) -> Result<Exit, Unwind> {
        let Some(role) = syntax::role(expr) else { return Ok(self.interpret(expr)) };
        let callee = self.callee(expr)?;
        if is_vector_site(expr, self.env, self.reach) {
            return self.offer(SiteKind::Statements, expr);
        }
        match callee {
            None | Some(Binding::Missing) => Ok(self.interpret(expr)),
            Some(Binding::Value(function)) if function.is_observed() => Ok(self.interpret(expr)),
            Some(Binding::Value(function)) if function.kind() != Kind::Closure => self.primitive(expr, role, function),
            Some(binding) => {
                if let Binding::Value(function) = binding {
                    functions::intercept(function)?;
                }
                self.closure_call(expr, role)
            }
        }
    }

    /// The function of a call that is about to run, or `Active` if finding it takes more than forcing promises,
    /// which is what R would do first.
    fn callee(self, call: Sexp) -> Result<Option<Binding>, Unwind> {
        if call.car().kind() != Kind::Symbol {
            return Ok(Some(Binding::Active));
        }
        loop {
            match r::find_function(self.env, call.car()) {
                Some((Binding::Promise { .. }, scope)) => r::eval(call.car(), scope)?,
                found => return Ok(found.map(|(binding, _)| binding)),
            };
        }
    }

    /// Offers vector statements, and runs them in R if they are declined.
    pub fn offer(self, kind: SiteKind, code: Sexp) -> Result<Exit, Unwind> {
        match offers::site(kind, code, self.env)? {
            Some(exit) => Ok(exit),
            None if self.with(Reach::Declined).may_hold_site(code) => self.with(Reach::Declined).step(code),
            None => Ok(self.interpret(code)),
        }
    }

    fn argument(self, role: Role, position: usize, argument: Sexp) -> Place {
        self.with(self.reach.of_argument(role, position, argument))
    }

    fn closure_call(self, call: Sexp, role: Role) -> Result<Exit, Unwind> {
        let mut parts = vec![self.with(Reach::Open).code_for(call.car())?];
        for (position, item) in call.arguments().enumerate() {
            parts.push(self.argument(role, position, item.value).code_for(item.value)?);
        }
        if call.items().zip(&parts).all(|(item, part)| item.value == **part) {
            return Ok(self.interpret(call));
        }
        Ok(self.run(bytecode::closure_call(call, &parts, self.srcref)?))
    }

    fn primitive(self, call: Sexp, role: Role, function: Sexp) -> Result<Exit, Unwind> {
        let is_complete = || call.arguments().all(|item| item.value != Sexp::missing_arg());
        let evaluated = match role {
            _ if function != Sexp::base_function(call.car()) => 0..0,
            Role::Loop => return self.run_loop(call),
            Role::Function => return self.define(call),
            Role::Block => return self.block(call),
            Role::Assignment if call.len() == 3 => 1..2,
            Role::Branch => 0..usize::MAX,
            _ if function.kind() == Kind::Builtin && is_complete() => 0..usize::MAX,
            Role::Return if call.len() == 2 => 0..1,
            Role::Subscript | Role::Field => 0..1,
            _ if matches!(call.callee_name(), Some("log" | "round" | "signif" | "rep")) => 0..1,
            _ => 0..0,
        };
        // A primitive quotes its call in errors. So it gets a copy, in which each detour puts the original argument
        // back as it starts.
        let copy = Protected::new(call.shallow_copy());
        for (position, cell) in cells(*copy).enumerate().filter(|(position, _)| evaluated.contains(position)) {
            let argument = cell.car();
            let place = self.argument(role, position, argument);
            let is_test = role == Role::Branch && position == 0 && argument != symbol!("...");
            if is_test || place.may_hold_site(argument) {
                let (reach, branch) = (Sexp::integer(place.reach as i32), if is_test { *copy } else { Sexp::null() });
                let arguments = [cell, branch, self.srcref, reach];
                cell.set_car(*bytecode::detour(argument, symbol!(".alchemy_fill"), &arguments, argument)?);
            }
        }
        Ok(self.run(copy))
    }

    /// Evaluates the argument of a primitive whose detour is in `cell`. If it is the test of an `if` or the like,
    /// `branch` is that call.
    pub fn fill(self, cell: Sexp, branch: Sexp) -> Result<Exit, Unwind> {
        let argument = cell.car().source();
        cell.set_car(argument);
        if branch.is_null() {
            return self.step(argument);
        }
        self.interpret(argument);
        let value = Protected::new(r::eval(*self.code_for(argument)?, self.env)?);
        if !is_valid_test(*value, branch) {
            // R is about to quote the call in an error or warning.
            cells(branch).for_each(|cell| cell.set_car(cell.car().source()));
        }
        Ok(Exit::Value { value, visible: true })
    }

    fn run_loop(self, call: Sexp) -> Result<Exit, Unwind> {
        if self.reach != Reach::Declined
            && syntax::redefined(&syntax::fixed_syntax(call), self.env).is_empty()
            && let Some(exit) = offers::site(SiteKind::Loop, call, self.env)?
        {
            return Ok(exit);
        }
        if evaluators::needs_bytecode(call, self.env) == Some(false) {
            return Ok(self.interpret(call));
        }
        let mut code = full::compile_expression(call, self.env, self.srcref)?;
        if self.env == Sexp::global_env() && syntax::has_own_return(call) {
            // At top level R drops the value of such a `return`.
            let nothing = Sexp::call(Sexp::base_function(symbol!("invisible")), &[]);
            code = Sexp::call(Sexp::base_function(symbol!("{")), &[*code, *nothing]);
        }
        Ok(self.run(code))
    }

    fn define(self, call: Sexp) -> Result<Exit, Unwind> {
        let closure = Protected::new(r::eval(call, self.env)?);
        functions::note_birth(*closure);
        functions::watch(*closure)?;
        Ok(Exit::Value { value: closure, visible: true })
    }

    fn block(self, block: Sexp) -> Result<Exit, Unwind> {
        if self.reach == Reach::Declined {
            let copy = Protected::new(block.shallow_copy());
            for (position, cell) in cells(*copy).enumerate() {
                let srcref = syntax::statement_srcref(block, position + 1);
                let place = Place { srcref, ..self.argument(Role::Block, position, cell.car()) };
                cell.set_car(*place.code_for(cell.car())?);
            }
            return Ok(self.run(copy));
        }
        let known = match BLOCKS.with(|blocks| blocks.get(&block)) {
            Some(known) => known,
            None => {
                let entry = Block { _original: Protected::new(block), code: self.group_runs(block)? };
                BLOCKS.with(|blocks| blocks.insert(block, entry))
            }
        };
        Ok(self.run(known.code.clone()))
    }

    fn group_runs(self, block: Sexp) -> Result<Protected, Unwind> {
        let groups = syntax::groups(block, &mut |value| is_vector_site(value, self.env, Reach::Open));
        let mut statements = Vec::new();
        for group in &groups {
            let code = *group.code;
            statements.push(if group.is_run {
                bytecode::detour(code, symbol!(".alchemy_run"), &[code], code)?
            } else {
                Place { env: self.env, srcref: group.srcref, reach: Reach::Open }.code_for(code)?
            });
        }
        let srcrefs: Vec<Sexp> = groups.iter().map(|group| group.srcref).collect();
        Ok(syntax::block_like(block, &statements.iter().map(Protected::get).collect::<Vec<_>>(), &srcrefs))
    }
}

/// The cells that hold a call's arguments.
fn cells(call: Sexp) -> impl Iterator<Item = Sexp> {
    std::iter::successors(Some(call.cdr()), |cell| Some(cell.cdr())).take_while(|cell| !cell.is_null())
}

fn is_valid_test(value: Sexp, branch: Sexp) -> bool {
    let is_switch = branch.callee_name() == Some("switch");
    value.len() == 1
        && match value.kind() {
            _ if is_switch && value.is_object() => false,
            Kind::Logical | Kind::Integer => value.integer_at(0) != i32::MIN,
            Kind::Double => !value.double_at(0).is_nan(),
            Kind::String => is_switch,
            _ => false,
        }
}
