//! `Reduce`, `outer` and `sweep`, whose calls are not independent. The table's entry runs the whole call, or none of it.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use alchemy_air::program::{Cause, Over, Task};
use alchemy_air::tree::{Constant, Expr, Node, ParamExpr};
use alchemy_builtins::arguments::DOTS;
use rustc_hash::FxHashMap;

use super::forms::flag;
use super::{Calls, MapKind, REST_FOR_EACH_SECOND_LOST, admit};
use crate::engine::Offer;
use crate::engine::questions::{Setting, peek_value};
use crate::engine::site::Site;
use crate::engine::unit::{Attempt, Effort};
use crate::r::{self, Binding, Kind, Protected, Sexp, Unwind, symbol};

const MOST_TRIES: usize = 64;

/// A call that passes on the variables of its own function's frame, each under its own name.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Forwarding {
    function: &'static str,
    variables: &'static [&'static str],
    /// Options are written out, so that each setting gets code of its own.
    options: Vec<(&'static str, Literal)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Literal {
    Flag(bool),
    Integer(i32),
}

impl Forwarding {
    /// Equal calls get the same tree, since a site knows its units by the address of their code.
    fn tree(self) -> Rc<Node> {
        thread_local!(static TREES: RefCell<FxHashMap<Forwarding, Rc<Node>>> = RefCell::default());
        let build = |call: &Forwarding| {
            let pass =
                |&name: &&str| ParamExpr { name: (name != DOTS).then(|| name.into()), value: Node::symbol(name) };
            let write = |&(name, value): &(&str, Literal)| ParamExpr {
                name: Some(name.into()),
                value: Node::new(Expr::ConstantExpr(match value {
                    Literal::Flag(holds) => Constant::Logical(Some(holds)),
                    Literal::Integer(number) => Constant::Integer(Some(number)),
                })),
            };
            let params = call.options.iter().map(write).chain(call.variables.iter().map(pass));
            Node::new(Node::call(Node::symbol(call.function), params.collect()))
        };
        TREES.with_borrow_mut(|trees| trees.entry(self).or_insert_with_key(build).clone())
    }
}

/// Forces the arguments that `Reduce` would force next, in its order. `None` if R must deal with one of them.
fn read_reduce(frame: Sexp) -> Result<Option<(Calls, Forwarding)>, Unwind> {
    let variable = |symbol: Sexp| r::eval(symbol, frame);
    let has_init = !variable(symbol!("mis"))?.is_true();
    let mut options = Vec::new();
    for name in if has_init { ["accumulate", "right"] } else { ["right", "accumulate"] } {
        let Some(holds) = flag(variable(Sexp::symbol(name))?) else { return Ok(None) };
        options.push((name, Literal::Flag(holds)));
    }
    // Older versions of R lack this argument, and newer ones force it last.
    let simplifies = r::peek(frame, symbol!("simplify")) == Binding::Unbound
        || peek_value(frame, symbol!("simplify")).ok().and_then(flag) == Some(true);
    let x = variable(symbol!("x"))?;
    if x.is_empty() || (!simplifies && options.contains(&("accumulate", Literal::Flag(true)))) {
        return Ok(None);
    }
    let mut arguments = vec![(None, Over::Elements, x)];
    if has_init {
        arguments.push((None, Over::Whole, variable(symbol!("init"))?));
    }
    let variables: &[&str] = if has_init { &["f", "x", "init"] } else { &["f", "x"] };
    let code = Forwarding { function: "Reduce", variables, options };
    Ok(Some((Calls::new(frame, variable(symbol!("f"))?, x.len(), arguments), code)))
}

fn read(kind: MapKind, frame: Sexp) -> Result<Option<(Calls, Forwarding)>, Unwind> {
    let length = |symbol: Sexp| {
        let vector = peek_value(frame, symbol).ok();
        vector
            .filter(|x| matches!(x.kind(), Kind::Logical | Kind::Integer | Kind::Double | Kind::Complex))
            .map_or(0, Sexp::len)
    };
    let (elements, code) = match kind {
        MapKind::Outer => {
            let code = Forwarding { function: "outer", variables: &["X", "Y", "FUN", DOTS], options: Vec::new() };
            (length(symbol!("X")).saturating_mul(length(symbol!("Y"))), code)
        }
        MapKind::Sweep => {
            let is_number = |value: &Sexp| matches!(value.kind(), Kind::Integer | Kind::Double) && value.len() == 1;
            let margin = peek_value(frame, symbol!("MARGIN")).ok().filter(is_number).map(|margin| margin.real_at(0));
            let Some(margin @ (1.0 | 2.0)) = margin else { return Ok(None) };
            let options = vec![("MARGIN", Literal::Integer(margin as i32))];
            (length(symbol!("x")), Forwarding { function: "sweep", variables: &["x", "STATS", "FUN", DOTS], options })
        }
        _ => return read_reduce(frame),
    };
    let calls = Calls { vector_length: elements, ..Calls::new(frame, r::eval(symbol!("FUN"), frame)?, 1, Vec::new()) };
    Ok((elements > 0).then_some((calls, code)))
}

pub fn offer(kind: MapKind, frame: Sexp) -> Result<Offer, Unwind> {
    let started = Instant::now();
    let Some((calls, code)) = read(kind, frame)? else { return Ok(Offer::Declined) };
    let Some((site, _)) = admit(&calls, code.function, frame) else { return Ok(Offer::Declined) };
    let Some((value, visible)) = run(&site, code.tree(), frame)? else { return Ok(site.pass()) };
    let tally = &mut site.record.borrow_mut().native;
    (tally.runs, tally.seconds) = (tally.runs + 1, tally.seconds + started.elapsed().as_secs_f64());
    Ok(Offer::Ran { value, visible })
}

fn run(site: &Site, code: Rc<Node>, frame: Sexp) -> Result<Option<(Protected, bool)>, Unwind> {
    let unit = site.unit(&[code], &Task::Expression { assigns: false });
    for _ in 0..MOST_TRIES {
        let mut entry =
            match unit.enter(site, Setting { env: frame, arguments: &[], assigns: false }, Effort::Compile)? {
                Attempt::Entered(entry) => entry,
                Attempt::Declined { reason, .. } => {
                    site.explain(&reason);
                    site.rest(Duration::from_millis(100));
                    break;
                }
                Attempt::Force(_) | Attempt::NotCompiled => {
                    site.explain("an argument has not been evaluated yet");
                    break;
                }
            };
        let exit = entry.run(site, 0, frame)?;
        match (exit.cause, exit.value) {
            (_, Some((shape, visible))) => return entry.value(&shape).map(|value| Some((value, visible))),
            (Cause::WrongGuess(guess), _) => unit.distrust(site, &entry, guess),
            (Cause::NeedsR(reason), _) => {
                site.explain(&reason);
                site.rest(Duration::from_secs_f64(entry.seconds) * REST_FOR_EACH_SECOND_LOST);
                break;
            }
            (cause, _) => entry.clear_the_way(&cause)?,
        }
    }
    Ok(None)
}
