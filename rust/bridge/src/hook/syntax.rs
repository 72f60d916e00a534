//! What counts as a site. Nothing here runs R code.

use super::folding::folds_negative_zero;
use super::session::is_user_env;
use crate::engine::{self, Vocabulary};
use crate::r::{self, Binding, Kind, Protected, Sexp, symbol};

/// Calls nested deeper than this are left to R.
pub const MAX_DEPTH: usize = 200;

/// What a call does, as far as its function's name tells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Loop,
    Function,
    Block,
    Assignment,
    Return,
    /// Evaluates its first argument to decide on the others.
    Branch,
    Parentheses,
    Subscript,
    Field,
    /// Does not evaluate its arguments here and now.
    Quotation,
    Jump,
    ElementWise,
    Known,
    Other,
}

/// `None` for anything but a call.
pub fn role(expr: Sexp) -> Option<Role> {
    if expr.kind() != Kind::Call {
        return None;
    }
    let Some(name) = expr.car().name() else { return Some(Role::Other) };
    Some(match name {
        "for" | "while" | "repeat" => Role::Loop,
        "function" => Role::Function,
        "{" => Role::Block,
        "<-" | "=" | "<<-" => Role::Assignment,
        "return" => Role::Return,
        "if" | "switch" | "&&" | "||" => Role::Branch,
        "(" => Role::Parentheses,
        "[" | "[[" => Role::Subscript,
        "$" | "@" => Role::Field,
        "quote" | "bquote" | "substitute" | "expression" | "~" | "on.exit" | ".Internal" | "::" | ":::" => {
            Role::Quotation
        }
        "break" | "next" => Role::Jump,
        _ => match engine::vocabulary(name) {
            Vocabulary::ElementWise => Role::ElementWise,
            Vocabulary::Known => Role::Known,
            Vocabulary::Unknown => Role::Other,
        },
    })
}

/// Whether `test` holds for `expr` or anything inside it.
pub fn contains(expr: Sexp, test: &mut impl FnMut(Sexp) -> bool) -> bool {
    test(expr) || (expr.kind() == Kind::Call && expr.items().any(|item| contains(item.value, test)))
}

pub fn has_loop(expr: Sexp) -> bool {
    contains(expr, &mut |part| matches!(part.callee_name(), Some("for" | "while" | "repeat")))
}

/// Whether `expr` calls `return` outside any function that it defines.
pub fn has_own_return(expr: Sexp) -> bool {
    expr.kind() == Kind::Call
        && match expr.callee_name() {
            Some("return") => true,
            Some("function") => false,
            _ => expr.items().any(|item| has_own_return(item.value)),
        }
}

/// Whether the hook may touch this code. It bounds the depth, which every other walk relies on.
pub fn is_supported(expr: Sexp) -> bool {
    let browser = symbol!("browser");
    !folds_negative_zero(expr)
        && !contains(expr, &mut |part| part == browser || matches!(part.kind(), Kind::Bytecode | Kind::Promise))
}

/// Where an expression stands, which decides whether it may be a site itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Open,
    /// Its value is a condition or subscript, so only what lies under a summary such as `sum` may be long.
    Scalar,
    /// It is, or is part of, something that the engine has just declined.
    Declined,
}

impl Reach {
    /// The reach of the argument at `position` of a call that stands here.
    pub fn of_argument(self, role: Role, position: usize, argument: Sexp) -> Reach {
        match (role, self) {
            (Role::Branch, _) if position == 0 => Reach::Scalar,
            (Role::Branch, Reach::Scalar) | (Role::ElementWise | Role::Parentheses, _) => self,
            (Role::Branch | Role::Other | Role::Loop | Role::Function, _) => Reach::Open,
            (_, Reach::Declined) if !matches!(self::role(argument), Some(Role::Loop | Role::Block)) => self,
            (Role::Subscript, _) if position > 0 => Reach::Scalar,
            _ => Reach::Open,
        }
    }
}

/// The user's own closure that `call` would run, if it is known without running anything.
pub fn user_callee(call: Sexp, env: Sexp) -> Option<Sexp> {
    let name = Some(call.car()).filter(|head| head.kind() == Kind::Symbol)?;
    match r::find_function(env, name)? {
        (Binding::Value(function), _) if is_user_closure(function) => Some(function),
        _ => None,
    }
}

pub fn is_user_closure(function: Sexp) -> bool {
    function.kind() == Kind::Closure && !function.is_observed() && is_user_env(function.closure_env())
}

/// Whether the quick tier may find something to do in `expr`. A function not defined yet may be the user's.
pub fn may_hold_site(expr: Sexp, env: Sexp, reach: Reach) -> bool {
    let Some(role) = role(expr) else { return false };
    let by_itself = match role {
        Role::Loop => true,
        Role::Quotation => return false,
        Role::Known => reach != Reach::Declined && engine::gains_alone(expr),
        Role::Function => return expr.argument(1).is_some_and(|body| may_hold_site(body, env, Reach::Open)),
        Role::ElementWise => {
            reach == Reach::Open && expr.arguments().any(|item| matches!(item.value.kind(), Kind::Symbol | Kind::Call))
        }
        Role::Other if expr.car().kind() == Kind::Symbol => match r::find_function(env, expr.car()) {
            Some((Binding::Value(function), _)) => is_user_closure(function),
            Some((_, scope)) => scope != Sexp::base_env() && scope != Sexp::base_namespace() && !scope.has_attributes(),
            None => true,
        },
        Role::Other => may_hold_site(expr.car(), env, Reach::Open),
        _ => false,
    };
    by_itself
        || expr
            .arguments()
            .enumerate()
            .any(|(position, item)| may_hold_site(item.value, env, reach.of_argument(role, position, item.value)))
}

/// The work in a vector expression, leaving out subscripts and the arguments of other functions.
#[derive(Default)]
pub struct Work {
    pub operations: usize,
    pub is_costly: bool,
}

impl Work {
    /// `None` unless `expr` is a tree of plain calls.
    pub fn of(expr: Sexp) -> Option<Work> {
        let is_control = &mut |part| {
            use Role::*;
            matches!(role(part), Some(Loop | Function | Block | Assignment | Return | Branch | Jump))
        };
        if contains(expr, is_control) {
            return None;
        }
        let mut work = Work::default();
        work.add(expr);
        Some(work)
    }

    fn add(&mut self, expr: Sexp) {
        let counted = match role(expr) {
            Some(Role::ElementWise) if !is_literal(expr) => {
                self.operations += 1;
                self.is_costly |= !expr.callee_name().is_some_and(is_operator);
                usize::MAX
            }
            Some(Role::Known) if engine::gains_alone(expr) => {
                (self.operations, self.is_costly) = (self.operations + 1, true);
                usize::MAX
            }
            Some(Role::Known | Role::Parentheses) => usize::MAX,
            Some(Role::Subscript | Role::Field) => 1,
            _ => return,
        };
        expr.arguments().take(counted).for_each(|item| self.add(item.value));
    }
}

fn is_literal(expr: Sexp) -> bool {
    match role(expr) {
        Some(Role::ElementWise | Role::Parentheses) => expr.arguments().all(|item| is_literal(item.value)),
        Some(_) => false,
        None => expr.kind() != Kind::Symbol,
    }
}

/// Whether a vector expression may be rooted in this call.
pub fn is_vector_root(expr: Sexp, reach: Reach) -> bool {
    matches!(
        (role(expr), reach),
        (Some(Role::ElementWise | Role::Parentheses), Reach::Open) | (Some(Role::Known), Reach::Open | Reach::Scalar)
    )
}

/// The expression in `name <- expression`.
pub fn assigned_value(statement: Sexp) -> Option<Sexp> {
    let is_plain = matches!(statement.callee_name(), Some("<-" | "=")) && statement.len() == 3;
    (is_plain && statement.argument(0)?.kind() == Kind::Symbol).then(|| statement.argument(1))?
}

/// The expression in a statement that may end a run: an assignment, a `return` or a bare expression.
fn final_value(statement: Sexp) -> Sexp {
    let returned =
        || (statement.callee_name() == Some("return") && statement.len() == 2).then(|| statement.argument(0));
    assigned_value(statement).or_else(|| returned()?).unwrap_or(statement)
}

/// How many of the first statements make up a run of vector expressions.
fn run_length(statements: &[Sexp], is_vector: &mut impl FnMut(Sexp) -> bool) -> usize {
    let assignments = statements.iter().take_while(|&&each| assigned_value(each).is_some_and(&mut *is_vector)).count();
    let closing = statements.get(assignments).filter(|&&last| assigned_value(last).is_none());
    assignments + usize::from(closing.is_some_and(|&last| is_vector(final_value(last))))
}

/// The code to offer as a `Body`, if all of a function's body is one run.
pub fn body_as_run(body: Sexp, is_vector: &mut impl FnMut(Sexp) -> bool) -> Option<Protected> {
    if role(body) == Some(Role::Block) {
        let statements: Vec<Sexp> = body.arguments().map(|item| item.value).collect();
        let is_run = !statements.is_empty() && run_length(&statements, is_vector) == statements.len();
        is_run.then(|| Protected::new(body))
    } else if final_value(body) == body {
        is_vector(body).then(|| Protected::new(body))
    } else {
        is_vector(final_value(body)).then(|| Sexp::call(symbol!("{"), &[body]))
    }
}

/// A statement of a block, or a new `{` call that holds a run of two or more.
pub struct Group {
    pub code: Protected,
    pub is_run: bool,
    pub srcref: Sexp,
}

pub fn groups(block: Sexp, is_vector: &mut impl FnMut(Sexp) -> bool) -> Vec<Group> {
    let statements: Vec<Sexp> = block.arguments().map(|item| item.value).collect();
    let srcrefs: Vec<Sexp> = (1..=statements.len()).map(|position| statement_srcref(block, position)).collect();
    let mut groups = Vec::new();
    let mut start = 0;
    while start < statements.len() {
        let end = start + run_length(&statements[start..], is_vector).max(1);
        let is_run = end - start > 1;
        let code = if is_run {
            block_like(block, &statements[start..end], &srcrefs[start..end])
        } else {
            Protected::new(statements[start])
        };
        groups.push(Group { code, is_run, srcref: srcrefs[start] });
        start = end;
    }
    groups
}

/// The source reference of a block's statement, counted from one, or `NULL`.
pub fn statement_srcref(block: Sexp, position: usize) -> Sexp {
    let srcrefs = block.attribute(symbol!("srcref")).filter(|list| list.kind() == Kind::List && position < list.len());
    srcrefs.map_or(Sexp::null(), |list| list.element(position))
}

/// The innermost block in `whole` that has `part` in a statement with a source reference, and that reference.
pub fn locate(whole: Sexp, part: Sexp) -> Option<(Sexp, Sexp)> {
    let mut found = None;
    contains(whole, &mut |block| {
        if role(block) == Some(Role::Block) && !statement_srcref(block, 0).is_null() {
            let position = block.items().position(|item| contains(item.value, &mut |inner| inner == part));
            found = position.map(|position| (block, statement_srcref(block, position))).or(found);
        }
        false
    });
    found
}

/// A `{` call of other statements, with source references if `block` has them.
pub fn block_like(block: Sexp, statements: &[Sexp], srcrefs: &[Sexp]) -> Protected {
    let copy = Sexp::call(block.car(), statements);
    let brace = statement_srcref(block, 0);
    if !brace.is_null() {
        copy.set_attribute(symbol!("srcref"), *Sexp::list(&[&[brace], srcrefs].concat()));
    }
    copy
}

fn is_operator(name: &str) -> bool {
    matches!(name, "+" | "-" | "*" | "/" | "^" | "%%" | "%/%" | "<" | ">" | "<=" | ">=" | "==" | "!=" | "!" | "&" | "|")
}

/// The syntax in `expr` that R's compiler binds for good when it compiles, unlike other functions.
pub fn fixed_syntax(expr: Sexp) -> Vec<Sexp> {
    let mut found = Vec::new();
    contains(expr, &mut |part| {
        let is_fixed = |name| {
            is_operator(name)
                || matches!(name, ":" | "%*%")
                || !matches!(role(part), Some(Role::ElementWise | Role::Known | Role::Other | Role::Quotation))
        };
        if part.callee_name().is_some_and(is_fixed) && !found.contains(&part.car()) {
            found.push(part.car());
        }
        false
    });
    found
}

/// Those of `names` that the user has defined for code running in `env`.
pub fn redefined(names: &[Sexp], env: Sexp) -> Vec<Sexp> {
    let is_redefined = |name| {
        for scope in env.scopes().take_while(|&scope| scope != Sexp::base_namespace() && scope != Sexp::base_env()) {
            let is_bound = r::peek(scope, name) != Binding::Unbound;
            if is_bound || scope == Sexp::global_env() {
                return is_bound;
            }
        }
        false
    };
    names.iter().copied().filter(|&name| is_redefined(name)).collect()
}
