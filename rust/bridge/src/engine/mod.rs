//! What the hook offers its sites to. This engine declines them all and records the offers.

use std::cell::RefCell;

use crate::hook;
use crate::r::{self, Kind, Protected, Sexp, Unwind, symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteKind {
    Loop,
    Statements,
    Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapKind {
    Lapply,
    Vapply,
    Mapply,
    ApplyWhole,
    ApplySlices,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vocabulary {
    ElementWise,
    Known,
    Unknown,
}

pub enum Offer {
    Ran { value: Protected, visible: bool },
    Return { value: Protected, visible: bool, from: Sexp },
    Declined,
}

struct Row {
    code: Protected,
    form: &'static str,
    runs: f64,
}

thread_local! {
    static ROWS: RefCell<Vec<Row>> = const { RefCell::new(Vec::new()) };
}

fn decline(code: Sexp, form: &'static str) -> Result<Offer, Unwind> {
    ROWS.with_borrow_mut(|rows| match rows.iter_mut().find(|row| *row.code == code && row.form == form) {
        Some(row) => row.runs += 1.0,
        None => rows.push(Row { code: Protected::new(code), form, runs: 1.0 }),
    });
    Ok(Offer::Declined)
}

pub fn offer(kind: SiteKind, code: Sexp, _env: Sexp) -> Result<Offer, Unwind> {
    decline(code, code.callee_name().filter(|_| kind == SiteKind::Loop).unwrap_or("vector"))
}

pub fn wants_map(fun: Sexp) -> bool {
    fun.kind() == Kind::Closure
        && hook::is_user_env(fun.closure_env())
        && ROWS.with_borrow(|rows| !rows.iter().any(|row| *row.code == fun.body() && row.runs >= 4.0))
}

pub fn offer_map(kind: MapKind, frame: Sexp) -> Result<Offer, Unwind> {
    let form = match kind {
        MapKind::Lapply => "lapply",
        MapKind::Vapply => "vapply",
        MapKind::Mapply => "mapply",
        MapKind::ApplyWhole | MapKind::ApplySlices => "apply",
    };
    decline(r::eval(symbol!("FUN"), frame)?.body(), form)
}

pub fn vocabulary(name: &str) -> Vocabulary {
    match name {
        "+" | "-" | "*" | "/" | "^" | "%%" | "%/%" | "<" | ">" | "<=" | ">=" | "==" | "!=" | "!" | "&" | "|"
        | "sqrt" | "exp" | "log" | "sin" | "cos" | "abs" | "pnorm" | "ifelse" => Vocabulary::ElementWise,
        "sum" | "mean" | "max" | "min" | "length" | "list" | "c" | ":" => Vocabulary::Known,
        _ => Vocabulary::Unknown,
    }
}

pub fn configure(_threads: Option<usize>, _eager: bool, _log_level: u8) {}

pub fn report() -> Result<Protected, Unwind> {
    let rows: Vec<_> = ROWS.with_borrow(|rows| rows.iter().map(|row| (*row.code, row.form, row.runs)).collect());
    let code = Sexp::allocate(Kind::String, rows.len())?;
    for (index, row) in rows.iter().enumerate() {
        let text = r::eval(*Sexp::call(symbol!("deparse1"), &[*row.0.quoted()]), Sexp::base_env())?;
        code.set_element(index, text.element(0));
    }
    Ok(Sexp::named_list(&[
        ("code", *code),
        ("form", *Sexp::from_strings(&rows.iter().map(|row| row.1).collect::<Vec<_>>())),
        ("skeleton", *Sexp::from_strings(&vec![""; rows.len()])),
        ("backend", *Sexp::from_strings(&vec!["r"; rows.len()])),
        ("workers", *Sexp::from_integers(&vec![1; rows.len()])),
        ("runs", *Sexp::from_doubles(&rows.iter().map(|row| row.2).collect::<Vec<_>>())),
        ("seconds", *Sexp::from_doubles(&vec![0.0; rows.len()])),
        ("reason", *Sexp::from_strings(&vec!["the engine declines everything"; rows.len()])),
    ]))
}
