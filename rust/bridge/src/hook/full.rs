//! The full tier: plans where guards go, and has R's compiler emit them (`R/hook-compiler.R`).

use std::cell::Cell;

use super::cache::Cache;
use super::session::{self, call_package};
use super::syntax::{self, Reach, Role, Work};
use crate::engine::SiteKind;
use crate::r::{self, Binding, Kind, Protected, Sexp, Unwind, symbol};

/// An operand of this length is taken for a vector, whatever the code around it looks like.
const LONG: usize = 1000;

struct Compiled {
    _expr: Protected,
    code: Protected,
}

thread_local! {
    /// By expression, by whether it runs at top level, where `return` means something else, and by whether it is a
    /// scalar loop.
    static EXPRESSIONS: Cache<(Sexp, bool, bool), Compiled> = Cache::new();
    static LEFT_TO_R: Cell<usize> = const { Cell::new(0) };
}

/// Whether `expr` is the one that we have just failed to compile, so that R's JIT must not hand it back.
pub fn is_left_to_r(expr: Sexp) -> bool {
    LEFT_TO_R.replace(0) == expr.address()
}

/// Bytecode for `expr` with guards on the sites inside it, or `expr` if it is R's to deal with.
pub fn compile_expression(expr: Sexp, env: Sexp, srcref: Sexp) -> Result<Protected, Unwind> {
    let is_scalar = !session::is_eager() && is_scalar_loop(expr, env);
    let key = (expr, env == Sexp::global_env(), is_scalar);
    let code = if !syntax::redefined(&syntax::fixed_syntax(expr), env).is_empty() {
        Protected::new(expr)
    } else if let Some(known) = EXPRESSIONS.with(|known| known.get(&key)) {
        known.code.clone()
    } else {
        let plan = Plan::make(env, |plan| {
            plan.is_scalar = is_scalar;
            plan.visit(expr, Reach::Declined);
        });
        let code = call_package(symbol!("compile_expression"), &[expr, env, srcref, *plan.for_r()])?;
        plan.seal();
        EXPRESSIONS.with(|known| known.insert(key, Compiled { _expr: Protected::new(expr), code })).code.clone()
    };
    if code.kind() != Kind::Bytecode {
        LEFT_TO_R.set(expr.address());
    }
    Ok(code)
}

/// Whether `expr` is a loop that neither starts with a long vector nor has a way to make one.
fn is_scalar_loop(expr: Sexp, env: Sexp) -> bool {
    let may_be_long = &mut |part: Sexp| match syntax::role(part) {
        Some(role) => matches!(role, Role::Known | Role::Other | Role::Field),
        None if part.kind() != Kind::Symbol || part == Sexp::missing_arg() => false,
        None => match r::lookup(env, part) {
            Some((Binding::Value(value), _)) => value.len() >= LONG || value.kind() == Kind::List,
            Some((binding, scope)) => binding != Binding::Missing && scope != Sexp::base_env(),
            None => false,
        },
    };
    let header = if expr.callee_name() == Some("for") { 2 } else { 0 };
    syntax::role(expr) == Some(Role::Loop)
        && !expr.arguments().skip(header).any(|item| syntax::contains(item.value, may_be_long))
}

/// Bytecode for the body of a closure that is running in `frame`. The `unchanged` names keep base's meaning.
pub fn compile_function(closure: Sexp, frame: Sexp, unchanged: &[Sexp]) -> Result<Option<Protected>, Unwind> {
    let plan = Plan::make(frame, |plan| plan.visit_body(closure.body()));
    let names = Sexp::from_strings(&unchanged.iter().filter_map(|name| name.name()).collect::<Vec<_>>());
    let compiled = call_package(symbol!("compile_function"), &[closure, *plan.for_r(), *names])?;
    plan.seal();
    let code = compiled.body_code();
    Ok((code.kind() == Kind::Bytecode && code != closure.body_code()).then(|| Protected::new(code)))
}

/// The entry that [`Plan::for_r`] holds for this very call, or `NULL`.
pub fn planned_for(plan: Sexp, call: Sexp) -> Sexp {
    plan.elements().find(|entry| entry.element(0) == call).unwrap_or(Sexp::null())
}

struct Plan {
    env: Sexp,
    entries: Vec<Protected>,
    flags: Vec<Protected>,
    /// Variables of the `for` loops around the code being visited, and those computed from them.
    scalars: Vec<Sexp>,
    /// No vector expression is worth a guard.
    is_scalar: bool,
}

impl Plan {
    fn make(env: Sexp, visit: impl FnOnce(&mut Plan)) -> Plan {
        let mut plan = Plan { env, entries: Vec::new(), flags: Vec::new(), scalars: Vec::new(), is_scalar: false };
        if session::abilities().guards {
            visit(&mut plan);
        }
        plan
    }

    fn for_r(&self) -> Protected {
        Sexp::list(&self.entries.iter().map(Protected::get).collect::<Vec<_>>())
    }

    /// The compiler merges equal constants, so each flag had a number. Without it the flag is quicker to test.
    fn seal(&self) {
        self.flags.iter().for_each(|flag| flag.set_attribute(symbol!("number"), Sexp::null()));
    }

    fn guard(&mut self, call: Sexp, kind: SiteKind, code: Sexp, has_plain_copy: bool) {
        let flag = Protected::new(Sexp::logical(true).shallow_copy());
        flag.set_attribute(symbol!("number"), Sexp::integer(self.flags.len() as i32));
        self.entries.push(Sexp::named_list(&[
            ("call", call),
            ("code", code),
            ("flag", *flag),
            ("has_plain_copy", Sexp::logical(has_plain_copy)),
            ("kind", Sexp::integer(kind as i32)),
        ]));
        self.flags.push(flag);
    }

    fn visit_body(&mut self, body: Sexp) {
        let outer = std::mem::take(&mut self.scalars);
        match syntax::body_as_run(body, &mut |value| self.is_vector_site(value, Reach::Open)) {
            Some(code) => self.guard(body, SiteKind::Body, *code, false),
            None => self.visit(body, Reach::Open),
        }
        self.scalars = outer;
    }

    fn visit(&mut self, expr: Sexp, reach: Reach) {
        let Some(role) = syntax::role(expr) else { return };
        match role {
            Role::Quotation => {}
            Role::Function => expr.argument(1).into_iter().for_each(|body| self.visit_body(body)),
            Role::Loop => self.visit_loop(expr, reach),
            Role::Block if reach != Reach::Declined => self.visit_block(expr),
            _ if self.is_vector_site(expr, reach) => self.guard(expr, SiteKind::Statements, expr, false),
            _ => {
                self.visit(expr.car(), Reach::Open);
                for (position, item) in expr.arguments().enumerate() {
                    self.visit(item.value, reach.of_argument(role, position, item.value));
                }
            }
        }
    }

    fn visit_loop(&mut self, call: Sexp, reach: Reach) {
        let (outer_scalars, outer_guards) = (self.scalars.len(), self.flags.len());
        let Some(body) = call.arguments().last().map(|item| item.value) else { return };
        if call.callee_name() == Some("for") {
            self.scalars.push(call.cdr().car());
            syntax::contains(body, &mut |statement| {
                if syntax::assigned_value(statement).is_some_and(|value| self.looks_scalar(value)) {
                    self.scalars.push(statement.cdr().car());
                }
                false
            });
        }
        for item in call.arguments() {
            self.visit(item.value, if item.value == body { Reach::Open } else { Reach::Scalar });
        }
        self.scalars.truncate(outer_scalars);
        if reach != Reach::Declined {
            // In a loop of nothing but arithmetic even sleeping guards would show, so it gets a copy without them.
            let has_plain_copy = self.flags.len() > outer_guards
                && !syntax::contains(body, &mut |part| matches!(syntax::role(part), Some(Role::Loop | Role::Other)));
            self.guard(call, SiteKind::Loop, call, has_plain_copy);
        }
    }

    fn visit_block(&mut self, block: Sexp) {
        let groups = syntax::groups(block, &mut |value| self.is_vector_site(value, Reach::Open));
        for group in &groups {
            if group.is_run {
                self.guard(*group.code, SiteKind::Statements, *group.code, false);
            } else {
                self.visit(*group.code, Reach::Open);
            }
        }
        if groups.iter().any(|group| group.is_run) {
            let (statements, srcrefs): (Vec<_>, Vec<_>) =
                groups.iter().map(|group| (*group.code, group.srcref)).unzip();
            let grouped = syntax::block_like(block, &statements, &srcrefs);
            self.entries.push(Sexp::named_list(&[("call", block), ("grouped", *grouped)]));
        }
    }

    fn is_vector_site(&self, expr: Sexp, reach: Reach) -> bool {
        !self.is_scalar
            && syntax::is_vector_root(expr, reach)
            && Work::of(expr).is_some_and(|work| work.operations > 1 || work.is_costly)
            && (session::is_eager() || !self.looks_scalar(expr))
    }

    /// Whether `expr` works on the current element of a loop, and on nothing known to be long.
    fn looks_scalar(&self, expr: Sexp) -> bool {
        self.uses_element(expr) && !self.has_long_operand(expr)
    }

    fn uses_element(&self, expr: Sexp) -> bool {
        match syntax::role(expr) {
            Some(Role::ElementWise | Role::Parentheses | Role::Known | Role::Subscript) => {
                expr.arguments().any(|item| self.uses_element(item.value))
            }
            Some(_) => false,
            None => self.scalars.contains(&expr),
        }
    }

    fn has_long_operand(&self, expr: Sexp) -> bool {
        match syntax::role(expr) {
            Some(Role::Known) if expr.callee_name() == Some(":") => true,
            Some(Role::ElementWise | Role::Parentheses | Role::Known) => {
                expr.arguments().any(|item| self.has_long_operand(item.value))
            }
            Some(Role::Subscript) if expr.callee_name() == Some("[") => {
                expr.arguments().skip(1).any(|item| self.has_long_operand(item.value))
            }
            Some(_) => false,
            None if expr == Sexp::missing_arg() => true,
            None if expr.kind() == Kind::Symbol => {
                matches!(r::lookup(self.env, expr), Some((Binding::Value(value), _)) if value.len() >= LONG)
            }
            None => false,
        }
    }
}
