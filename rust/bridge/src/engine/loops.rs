//! Sites that are loops.
//!
//! What remains to be done is a stack. Native code takes the top of it, and when it needs R it puts back what it has
//! not done, down to the statement. R runs that one statement, and native code goes on from there.

use std::rc::Rc;
use std::time::{Duration, Instant};

use alchemy_air::program::{Cause, ExitPoint, Remainder, Task};
use alchemy_air::tree::{Expr, Node, Statements};

use super::Offer;
use super::cost;
use super::entry::Entry;
use super::questions::Setting;
use super::settings::is_eager;
use super::site::Site;
use super::unit::{Attempt, Effort, Unit};
use crate::code::source;
use crate::hook;
use crate::r::{self, Kind, Protected, Sexp, Unwind, symbol};

/// How many statements R runs between looks at whether native code is still worth the hand-overs.
const STEPS_BETWEEN_LOOKS: u32 = 200;
const ATTEMPTS_BETWEEN_LOOKS: u32 = 6;

enum Pending {
    Statements { list: Statements, next: usize },
    For { node: Rc<Node>, sequence: Protected, next: usize, round_began: Option<Instant> },
    Rounds { node: Rc<Node>, round_began: Option<Instant> },
}

impl Pending {
    fn is_done(&self) -> bool {
        match self {
            Pending::Statements { list, next } => *next == list.len(),
            Pending::For { sequence, next, .. } => *next == sequence.len(),
            Pending::Rounds { .. } => false,
        }
    }
}

/// What native code has saved, and what entering and leaving it has cost.
#[derive(Clone, Copy, Default)]
struct Balance {
    attempts: u32,
    runs: u32,
    saved: f64,
    spent: f64,
}

struct Walker<'w> {
    site: &'w Site,
    env: Sexp,
    stack: Vec<Pending>,
    returned: Option<(Protected, bool)>,
    /// Whether R is to run all that remains.
    has_given_up: bool,
    steps: u32,
    /// Whether R has run a statement because native code could not.
    has_needed_r: bool,
    was_loss: bool,
    total: Balance,
    /// Since the last look at the gain, and when that was.
    recent: (Balance, Instant),
}

pub fn offer(code: Sexp, env: Sexp) -> Result<Offer, Unwind> {
    let site = Site::find(code, code.callee_name().unwrap_or("for"));
    if site.is_resting() {
        return Ok(site.pass());
    }
    let Some(root) = site.tree(env).filter(|root| root.is_loop()) else {
        return Ok(site.refuse("the code is too large"));
    };
    let unit = site.unit(std::slice::from_ref(root), &task_of(root));
    if !unit.has_been_tried() {
        let survey = unit.survey(Setting { env, arguments: &[], assigns: true });
        if hook::redefines_syntax(code, env) {
            return Ok(site.refuse("a part of R's syntax has been redefined"));
        }
        if hides_jump(root, true) {
            return Ok(site.refuse("`break` or `next` is part of an expression"));
        }
        if let Some(obstacle) = survey
            .obstacle
            .as_ref()
            .filter(|_| survey.weight - survey.weight_in_r < cost::OPERATIONS_WORTH_AN_EXIT && !is_eager())
        {
            return Ok(site.refuse(obstacle));
        }
    }
    let started = Instant::now();
    let mut walker = Walker {
        site: &site,
        env,
        stack: Vec::new(),
        returned: None,
        has_given_up: false,
        steps: 0,
        has_needed_r: false,
        was_loss: false,
        total: Balance::default(),
        recent: (Balance::default(), started),
    };
    let outcome = walker.step(root).and_then(|()| walker.walk());
    walker.account(started.elapsed().as_secs_f64());
    outcome.map(|()| match walker.returned {
        Some((value, visible)) => Offer::Return { value, visible, from: env },
        None => Offer::Ran { value: Protected::new(Sexp::null()), visible: false },
    })
}

fn task_of(node: &Node) -> Task {
    if matches!(node.expr, Expr::ForStmt { .. }) { Task::Iterations } else { Task::Statements }
}

/// Whether a `break` or `next` could run inside a statement that R evaluates, where it would find no loop.
fn hides_jump(node: &Node, is_statement: bool) -> bool {
    let children = node.children();
    let (operands, statements) = match &node.expr {
        Expr::FuncDef(_) => return false,
        Expr::BreakStmt | Expr::NextStmt => return !is_statement,
        _ if node.is_loop() && !is_statement => return false,
        _ if matches!(node.function_name(), Some("eval" | "evalq" | "eval.parent")) => return true,
        Expr::BlockStmt(_) | Expr::RepeatStmt { .. } => children.split_at(0),
        Expr::IfStmt { .. } | Expr::ForStmt { .. } | Expr::WhileStmt { .. } => children.split_at(1),
        _ => children.split_at(children.len()),
    };
    operands.iter().any(|operand| hides_jump(operand, false))
        || statements.iter().any(|inner| hides_jump(inner, is_statement))
}

impl Walker<'_> {
    fn walk(&mut self) -> Result<(), Unwind> {
        while let Some(pending) = self.stack.pop() {
            if !pending.is_done()
                && let Some(pending) = self.run_natively(pending)?
            {
                self.advance_in_r(pending)?;
            }
        }
        Ok(())
    }

    /// Whether what R would still spend on a unit is more than compiling it costs.
    fn effort(&self, unit: &Unit, pending: &Pending) -> Effort {
        let survey = unit.survey(Setting { env: self.env, arguments: &[], assigns: true });
        let expected = cost::in_r(survey.weight, 0);
        let (round, rounds) = match pending {
            Pending::Statements { .. } if expected < cost::ENTRY && !is_eager() => return Effort::Reuse,
            Pending::Statements { .. } => (None, 0),
            Pending::For { sequence, next, round_began, .. } => (*round_began, sequence.len() - next),
            Pending::Rounds { round_began, .. } => (*round_began, 0),
        };
        let round = round.map_or(expected, |began| began.elapsed().as_secs_f64());
        unit.seconds_in_r.set(unit.seconds_in_r.get() + round);
        let repeats = survey.repeats && !matches!(pending, Pending::Statements { .. });
        let pays = unit.seconds_in_r.get() + round * rounds as f64 > cost::COMPILATION;
        if pays || repeats || is_eager() { Effort::Compile } else { Effort::Reuse }
    }

    /// Gives back what R must take a step in, if native code has got nowhere with it.
    fn run_natively(&mut self, pending: Pending) -> Result<Option<Pending>, Unwind> {
        let (unit, first, argument) = match &pending {
            _ if self.has_given_up => return Ok(Some(pending)),
            Pending::Statements { list, next } if list[*next].is_loop() => return Ok(Some(pending)),
            Pending::Statements { list, next } => (self.site.unit(&list[*next..], &Task::Statements), 0, Sexp::null()),
            Pending::For { node, sequence, next, .. } => {
                (self.site.unit(std::slice::from_ref(node), &Task::Iterations), *next, **sequence)
            }
            Pending::Rounds { node, .. } => {
                (self.site.unit(std::slice::from_ref(node), &Task::Statements), 0, Sexp::null())
            }
        };
        let effort = if unit.has_been_tried() { Effort::Compile } else { self.effort(&unit, &pending) };
        let setting = Setting { env: self.env, arguments: &[argument], assigns: true };
        let (started, seconds_compiling) = (Instant::now(), unit.seconds_compiling());
        let mut entry = match unit.enter(self.site, setting, effort)? {
            Attempt::Entered(entry) => entry,
            Attempt::Declined { reason, .. } => {
                self.site.explain(&reason);
                self.has_needed_r = true;
                self.note_attempt(None, cost::ENTRY);
                return Ok(Some(pending));
            }
            Attempt::NotCompiled | Attempt::Force(_) => return Ok(Some(pending)),
        };
        let ExitPoint { cause, position, value } = entry.run(self.site, first, self.env)?;
        let spent = started.elapsed().as_secs_f64() - entry.seconds - (unit.seconds_compiling() - seconds_compiling);
        self.note_attempt(Some(entry.seconds), spent);
        self.has_needed_r |= matches!(cause, Cause::NeedsR(_));
        match &cause {
            Cause::Break | Cause::Next => self.jump(cause == Cause::Break),
            Cause::Return => {
                let (shape, visible) = value.expect("a return has a value");
                self.returned = Some((entry.value(&shape)?, visible));
                self.stack.clear();
            }
            Cause::NeedsR(reason) => self.site.explain(reason),
            Cause::WrongGuess(guess) => unit.distrust(self.site, &entry, *guess),
            Cause::ChangesType(guess) if entry.variant.has_changed_type.replace(true) => {
                unit.distrust(self.site, &entry, *guess)
            }
            _ => entry.clear_the_way(&cause)?,
        }
        if cause.is_ending() {
            return Ok(None);
        }
        let needs_r = matches!(cause, Cause::NeedsR(_) | Cause::ChangesType(_));
        let Some(position) = position else {
            return Ok(if needs_r {
                Some(pending)
            } else {
                self.stack.push(pending);
                None
            });
        };
        for remainder in &position.enclosing {
            self.stack.push(resumed(remainder, &entry, argument)?);
        }
        drop(entry);
        match &position.statement {
            Some(node) if needs_r && node.is_loop() && task_of(node) == Task::Statements => {
                Ok(Some(Pending::Rounds { node: node.clone(), round_began: None }))
            }
            Some(statement) => self.step(statement).map(|()| None),
            None if needs_r => Ok(self.stack.pop().filter(|top| !top.is_done())),
            None => Ok(None),
        }
    }

    /// Lets R take the next statement or start the next round, or all rounds if native code is no use here.
    fn advance_in_r(&mut self, pending: Pending) -> Result<(), Unwind> {
        match pending {
            Pending::Statements { list, next } => {
                let statement = list[next].clone();
                self.stack.push(Pending::Statements { list, next: next + 1 });
                self.step(&statement)
            }
            Pending::For { node, sequence, next, .. } => {
                let Expr::ForStmt { itervar, body, .. } = &node.expr else { unreachable!("it is a `for` loop") };
                let (variable, position) = (Sexp::symbol(itervar), Protected::new(Sexp::double(next as f64 + 1.0)));
                if self.has_given_up {
                    let rest =
                        Sexp::call(symbol!(":"), &[*position, *Protected::new(Sexp::double(sequence.len() as f64))]);
                    let rest = Protected::new(r::eval(
                        *Sexp::call(symbol!(".subset"), &[*sequence.quoted(), *rest]),
                        Sexp::base_env(),
                    )?);
                    return self
                        .finish_in_r(*Sexp::call(source(&node).car(), &[variable, *rest.quoted(), source(body)]));
                }
                let element =
                    r::eval(*Sexp::call(symbol!(".subset2"), &[*sequence.quoted(), *position]), Sexp::base_env())?;
                r::assign(self.env, variable, element)?;
                let list = body.statements();
                self.stack.push(Pending::For { node, sequence, next: next + 1, round_began: Some(Instant::now()) });
                self.stack.push(Pending::Statements { list, next: 0 });
                r::check_interrupt()
            }
            Pending::Rounds { node, .. } if self.has_given_up => self.finish_in_r(source(&node)),
            Pending::Rounds { node, .. } => {
                let (round_began, parts) = (Some(Instant::now()), node.children());
                if parts.len() == 1 || self.holds(&node, parts[0])? {
                    let list = parts[parts.len() - 1].statements();
                    self.stack.push(Pending::Rounds { node: node.clone(), round_began });
                    self.stack.push(Pending::Statements { list, next: 0 });
                }
                r::check_interrupt()
            }
        }
    }

    fn finish_in_r(&mut self, rest_of_loop: Sexp) -> Result<(), Unwind> {
        r::eval(*hook::instrument(rest_of_loop, *self.site.code, self.env, true)?, self.env).map(drop)
    }

    /// Begins a statement. R runs it only if it has no statements inside it.
    fn step(&mut self, statement: &Rc<Node>) -> Result<(), Unwind> {
        match &statement.expr {
            Expr::BlockStmt(list) => self.stack.push(Pending::Statements { list: list.clone(), next: 0 }),
            Expr::IfStmt { condition, then, otherwise } => {
                let branch = if self.holds(statement, condition)? { Some(then) } else { otherwise.as_ref() };
                self.stack.extend(branch.map(|branch| Pending::Statements { list: branch.statements(), next: 0 }));
            }
            Expr::ForStmt { itervar, sequence, .. } => {
                let sequence = self.evaluate(sequence)?;
                let sequence = iterable(sequence, source(statement), self.env)?;
                if sequence.is_empty() || r::is_locked(self.env, Sexp::symbol(itervar)) {
                    r::assign(self.env, Sexp::symbol(itervar), Sexp::null())?;
                }
                self.stack.push(Pending::For { node: statement.clone(), sequence, next: 0, round_began: None });
            }
            Expr::WhileStmt { .. } | Expr::RepeatStmt { .. } => {
                self.stack.push(Pending::Rounds { node: statement.clone(), round_began: None });
            }
            Expr::BreakStmt => self.jump(true),
            Expr::NextStmt => self.jump(false),
            _ => drop(self.evaluate(statement)?),
        }
        Ok(())
    }

    fn jump(&mut self, leaves_loop: bool) {
        let innermost = self.stack.iter().rposition(|pending| !matches!(pending, Pending::Statements { .. }));
        self.stack.truncate(innermost.expect("the site is a loop") + usize::from(!leaves_loop));
    }

    fn holds(&mut self, statement: &Node, condition: &Rc<Node>) -> Result<bool, Unwind> {
        let value = self.evaluate(condition)?;
        if value.kind() == Kind::Logical && value.len() == 1 && !value.is_na_at(0) {
            return Ok(value.integer_at(0) != 0);
        }
        r::eval(*hook::test_condition(*value, source(statement))?, self.env).map(Sexp::is_true)
    }

    fn evaluate(&mut self, node: &Rc<Node>) -> Result<Protected, Unwind> {
        self.steps += 1;
        if self.steps.is_multiple_of(STEPS_BETWEEN_LOOKS) {
            // Taking statements one at a time is slower than R's own loop.
            self.recent.0.spent += f64::from(STEPS_BETWEEN_LOOKS) * cost::STEP;
            self.look_at_gain();
        }
        r::eval(self.site.code_for_r(node, self.env)?, self.env).map(Protected::new)
    }

    fn note_attempt(&mut self, seconds_native: Option<f64>, spent: f64) {
        for balance in [&mut self.total, &mut self.recent.0] {
            balance.attempts += 1;
            balance.runs += u32::from(seconds_native.is_some());
            balance.saved +=
                seconds_native.map_or(0.0, |seconds| (seconds - cost::EMPTY_RUN).max(0.0) * cost::SPEED_UP);
            balance.spent += spent;
        }
        if self.recent.0.spent > cost::COMPILATION && self.recent.0.attempts >= ATTEMPTS_BETWEEN_LOOKS {
            self.look_at_gain();
        }
    }

    /// Gives up if the hand-overs cost more than native code saves, and are no negligible part of the time.
    fn look_at_gain(&mut self) {
        let (Balance { attempts, saved, spent, .. }, since) =
            std::mem::replace(&mut self.recent, (Balance::default(), Instant::now()));
        let is_loss = attempts > 0 && saved < spent && spent > 0.02 * since.elapsed().as_secs_f64() && !is_eager();
        // One loss may be a cost that comes only once, such as copying a shared vector.
        if std::mem::replace(&mut self.was_loss, is_loss) && is_loss {
            self.has_given_up = true;
            self.site.rest(Duration::from_secs(1));
        }
    }

    fn account(&self, seconds: f64) {
        let mut record = self.site.record.borrow_mut();
        let is_native = self.total.runs > 0 && !self.has_given_up;
        if is_native && self.has_needed_r {
            record.native.reason = record.in_r.reason.as_ref().map(|reason| format!("R runs a part: {reason}").into());
        }
        let tally = if is_native { &mut record.native } else { &mut record.in_r };
        (tally.runs, tally.seconds) = (tally.runs + 1, tally.seconds + seconds);
        if !is_native && tally.reason.is_none() {
            tally.reason = Some(cost::TOO_SMALL.into());
        }
        drop(record);
        if is_native {
            self.site.note_balance(self.total.saved, self.total.spent + cost::STEP);
        }
    }
}

fn resumed(remainder: &Remainder, entry: &Entry, own_sequence: Sexp) -> Result<Pending, Unwind> {
    Ok(match remainder {
        Remainder::Statements { list, next } => Pending::Statements { list: list.clone(), next: *next },
        Remainder::Rounds(node) => Pending::Rounds { node: node.clone(), round_began: None },
        Remainder::For { node, sequence, progress } => Pending::For {
            node: node.clone(),
            sequence: sequence.as_ref().map_or_else(|| Ok(Protected::new(own_sequence)), |shape| entry.value(shape))?,
            next: entry.index(*progress) + 1,
            round_began: None,
        },
    })
}

/// A value as `for` runs over it.
fn iterable(sequence: Protected, call: Sexp, env: Sexp) -> Result<Protected, Unwind> {
    let converted = match sequence.kind() {
        _ if sequence.inherits(c"factor") => Sexp::call(symbol!("as.character.factor"), &[*sequence]),
        Kind::Pairlist | Kind::Call => {
            Sexp::call(symbol!("as.vector"), &[*sequence.quoted(), *Protected::new(Sexp::string("list"))])
        }
        Kind::Null
        | Kind::Logical
        | Kind::Integer
        | Kind::Double
        | Kind::Complex
        | Kind::String
        | Kind::Raw
        | Kind::List
        | Kind::Expression => {
            return Ok(sequence);
        }
        _ => return r::eval(*hook::refuse_sequence(*sequence, call)?, env).map(Protected::new),
    };
    r::eval(*converted, Sexp::base_env()).map(Protected::new)
}
