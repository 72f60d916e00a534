//! The columns of `alchemy.report()`.

use std::rc::Rc;

use alchemy_air::services::readable;

use super::site::{self, Site};
use crate::r::{self, Kind, Protected, Sexp, Unwind, symbol};

struct Row {
    site: Rc<Site>,
    form: &'static str,
    backend: &'static str,
    skeleton: String,
    workers: i32,
    runs: f64,
    seconds: f64,
    reason: String,
}

fn rows(site: &Rc<Site>) -> Vec<Row> {
    let record = site.record.borrow();
    let skeleton = record.skeletons.iter().map(|skeleton| skeleton.name()).collect::<Vec<_>>().join(", ");
    let native = (&record.native, "native", skeleton, record.workers as i32);
    // A vector expression that has only ever been short is not worth a row, and has no reason.
    let in_r = record.in_r.reason.as_ref().map(|_| (&record.in_r, "r", String::new(), 1));
    ([native].into_iter().chain(in_r))
        .filter(|(tally, ..)| tally.runs > 0)
        .map(|(tally, backend, skeleton, workers)| Row {
            site: site.clone(),
            form: if record.is_call { "call" } else { site.form },
            backend,
            skeleton,
            workers,
            runs: tally.runs as f64,
            seconds: tally.seconds,
            reason: readable(tally.reason.as_deref().unwrap_or_default()),
        })
        .collect()
}

pub fn report() -> Result<Protected, Unwind> {
    let rows: Vec<Row> = site::all().iter().flat_map(rows).collect();
    let code = Sexp::allocate(Kind::String, rows.len())?;
    for (index, Row { site, .. }) in rows.iter().enumerate() {
        let shown = site.call.get().unwrap_or(&site.code).quoted();
        code.set_element(index, r::eval(*Sexp::call(symbol!("deparse1"), &[*shown]), Sexp::base_env())?.element(0));
    }
    let strings = |field: fn(&Row) -> &str| Sexp::from_strings(&rows.iter().map(field).collect::<Vec<_>>());
    let doubles = |field: fn(&Row) -> f64| Sexp::from_doubles(&rows.iter().map(field).collect::<Vec<_>>());
    Ok(Sexp::named_list(&[
        ("code", *code),
        ("form", *strings(|row| row.form)),
        ("skeleton", *strings(|row| &row.skeleton)),
        ("backend", *strings(|row| row.backend)),
        ("workers", *Sexp::from_integers(&rows.iter().map(|row| row.workers).collect::<Vec<_>>())),
        ("runs", *doubles(|row| row.runs)),
        ("seconds", *doubles(|row| row.seconds)),
        ("reason", *strings(|row| &row.reason)),
    ]))
}
