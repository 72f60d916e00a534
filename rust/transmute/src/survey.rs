//! A quick look at code and the functions that it calls, without types. The cost model uses it to turn away
//! hopeless sites before any data is read. Nothing here affects a result.

use std::rc::Rc;

use alchemy_air::services::{Answer, Environment, Question, Services};
use alchemy_air::tree::{Assignment, Expr, FuncDef, Name, Node};
use alchemy_builtins::table::{self, Meaning};

/// How many times an inner loop or map is taken to run.
const ROUNDS: f64 = 30.0;
const MOST_FUNCTIONS_DEEP: usize = 12;

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// Roughly how many operations that could be native one run of the code takes.
    pub weight: f64,
    /// The part of the weight that is in statements with an obstacle, which R runs whole.
    pub weight_in_r: f64,
    /// Something that only R can do, and that every run meets.
    pub obstacle: Option<Rc<str>>,
    /// Whether there is a loop or a map, so that the weight may be far too low.
    pub repeats: bool,
    pub recurses: bool,
}

/// Surveys statements, or else the function that is argument 0.
pub fn survey(code: &[Rc<Node>], services: &mut dyn Services) -> Survey {
    let mut surveyor =
        Surveyor { services, found: Survey::default(), obstacles: 0, callers: Vec::new(), locals: Vec::new() };
    let context = Context { environment: Environment::Site, rounds: 1.0, certain: true };
    if code.is_empty() {
        surveyor.function(Question::Argument(0), "the function", context);
    }
    code.iter().for_each(|statement| statement.collect_assigned(&mut surveyor.locals));
    surveyor.block(code, context);
    surveyor.found
}

#[derive(Clone, Copy)]
struct Context {
    environment: Environment,
    rounds: f64,
    /// Whether every run comes here.
    certain: bool,
}

struct Surveyor<'s> {
    services: &'s mut dyn Services,
    found: Survey,
    obstacles: usize,
    callers: Vec<*const FuncDef>,
    /// The names that the code itself binds, whose values cannot be looked up.
    locals: Vec<Name>,
}

impl Surveyor<'_> {
    fn block(&mut self, statements: &[Rc<Node>], mut context: Context) {
        for statement in statements {
            let (weight, weight_in_r, obstacles) = (self.found.weight, self.found.weight_in_r, self.obstacles);
            self.node(statement, context);
            if self.obstacles > obstacles
                && !statement.is_loop()
                && !matches!(statement.expr, Expr::BlockStmt(_) | Expr::IfStmt { .. })
            {
                self.found.weight_in_r = weight_in_r + self.found.weight - weight;
            }
            let leaves = |node: &Node| matches!(node.function_name(), Some("break" | "next" | "return"));
            context.certain = context.certain && !statement.contains(&mut |node| leaves(node));
        }
    }

    fn obstacle(&mut self, context: Context, describe: impl FnOnce() -> String) {
        self.obstacles += usize::from(context.certain);
        if context.certain && self.found.obstacle.is_none() {
            self.found.obstacle = Some(describe().into());
        }
    }

    fn node(&mut self, node: &Node, context: Context) {
        let perhaps = Context { certain: false, ..context };
        let repeatedly = Context { rounds: context.rounds * ROUNDS, ..context };
        self.found.weight += context.rounds * f64::from(u8::from(node.function_name().is_some()));
        self.found.repeats |= node.is_loop();
        match &node.expr {
            Expr::BlockStmt(statements) => self.block(statements, context),
            Expr::IfStmt { condition, .. } => {
                self.node(condition, context);
                node.children()[1..].iter().for_each(|branch| self.node(branch, perhaps));
            }
            Expr::ForStmt { sequence, body, .. } => {
                self.node(sequence, context);
                self.block(&body.statements(), repeatedly);
            }
            Expr::WhileStmt { .. } | Expr::RepeatStmt { .. } => {
                node.children().into_iter().for_each(|part| self.node(part, repeatedly));
            }
            Expr::AssignStmt { operator: Assignment::Enclosing, .. } => {
                self.obstacle(context, || "`<<-` is not compiled".into())
            }
            Expr::AssignStmt { value, .. } => self.node(value, context),
            Expr::FuncDef(definition) => self.definition(definition, perhaps),
            Expr::FuncCall { funcexpr, params } => {
                let name = funcexpr.as_symbol().filter(|name| !self.locals.contains(name));
                let builtin = name.and_then(|name| {
                    self.function(Question::Function(context.environment, name.clone()), name, context)
                });
                let maps = builtin
                    .is_some_and(|builtin| builtin.formals.iter().any(|&formal| formal == "FUN" || formal == "f"));
                let lazy = builtin.is_none_or(|builtin| matches!(builtin.meaning, Meaning::Lazy(_)));
                self.found.repeats |= maps;
                for param in params {
                    match &param.value.expr {
                        Expr::FuncDef(definition) if maps => self.definition(definition, repeatedly),
                        _ => self.node(&param.value, if lazy && !maps { perhaps } else { context }),
                    }
                }
            }
            _ => {}
        }
    }

    fn definition(&mut self, definition: &FuncDef, context: Context) {
        let outer = self.locals.len();
        self.locals.extend(definition.formals.iter().map(|(name, _)| name.clone()));
        definition.body.collect_assigned(&mut self.locals);
        self.node(&definition.body, context);
        self.locals.truncate(outer);
    }

    fn function(&mut self, question: Question, name: &str, context: Context) -> Option<&'static table::Builtin> {
        let reply = self.services.ask(question.clone());
        match (reply.answer, question) {
            (Answer::Builtin(name), _) => return table::find(name),
            (Answer::AtSite, Question::Function(_, name)) => {
                return self.function(Question::Function(Environment::Site, name.clone()), &name, context);
            }
            (Answer::Closure(definition), _) if self.callers.contains(&Rc::as_ptr(&definition)) => {
                (self.found.recurses, self.found.repeats) = (true, true);
            }
            (Answer::Closure(definition), _) if self.callers.len() < MOST_FUNCTIONS_DEEP && self.found.weight < 1e9 => {
                self.callers.push(Rc::as_ptr(&definition));
                let outer = std::mem::take(&mut self.locals);
                self.definition(&definition, Context { environment: Environment::Of(reply.probe), ..context });
                self.locals = outer;
                self.callers.pop();
            }
            (Answer::Foreign | Answer::No, _) => self.obstacle(context, || crate::specialise::not_compiled(name)),
            (Answer::Refused(reason), _) => self.obstacle(context, || reason.into()),
            _ => {}
        }
        None
    }
}
