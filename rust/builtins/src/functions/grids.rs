//! `outer` and `sweep`, which spread vectors over a matrix and call their function once.

use alchemy_air::typed::Operand;
use alchemy_air::value::{Attributes, Mode, Value, Vector};

use super::attributes::new_dimnames;
use super::maps::{margin, option};
use super::matrices::rows_and_columns;
use super::ordering::plain;
use super::positions::row_and_column;
use crate::arguments::{Arguments, Supplied};
use crate::caller::{Caller, Promise};
use crate::table::Builtin;
use crate::{Emitter, Outcome, Scalar, unsupported};

pub const BUILTINS: &[Builtin] = &[
    Builtin::lazy("outer", &["X", "Y", "FUN", "..."], outer),
    Builtin::lazy("sweep", &["x", "MARGIN", "STATS", "FUN", "check.margin", "..."], sweep).ends_with_call(),
];

/// The elements of a matrix that has one of these values for each row (margin 0) or column (margin 1).
fn spread(e: &mut Emitter, values: &Vector, margin: usize, rows: Operand, length: Operand) -> Outcome<Vector> {
    e.require_less(Operand::ZERO, length, "a matrix is empty")?;
    e.rearrange(values, length, |e, index| Ok(row_and_column(e, index, rows)[margin]))
}

fn call_on_pair(
    caller: &mut dyn Caller,
    function: &Value,
    pair: [Vector; 2],
    args: &Arguments<Promise>,
) -> Outcome<Value> {
    let pair = pair.map(|side| Supplied::unnamed(caller.promise_of(side.into())));
    caller.call(function, pair.into_iter().chain(args.dots.iter().cloned()).collect())
}

fn outer(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<Value> {
    // R takes plain products from its BLAS, whose zeros and missing values may differ.
    const PRODUCT: &str = "`outer` uses the BLAS";
    let (x, y) = (caller.force(*args.required(0)?)?, caller.force(*args.required(1)?)?);
    let Some(&chosen) = args.get(2) else { return unsupported(PRODUCT) };
    let name = caller.force(chosen)?;
    if caller.emitter().constant_text(&name).as_deref() == Some("*") {
        return unsupported(PRODUCT);
    }
    let function = caller.function(chosen)?;
    let e = caller.emitter();
    let (x, y) = (plain(e, &x)?, plain(e, &y)?);
    let (dim, length) = (vec![x.length(), y.length()], e.product([x.length(), y.length()])?);
    let mut expand = |side: &Vector, margin: usize| {
        Ok(spread(e, side, margin, x.length(), length)?.with(Attributes::named(side.attributes.names.lost())))
    };
    let pair = [expand(&x, 0)?, expand(&y, 1)?];
    let result = call_on_pair(caller, &function, pair, args)?;
    let e = caller.emitter();
    let result = plain(e, &result)?;
    e.require_equal(result.length(), length, "the function of `outer` is not vectorised")?;
    let dimnames = new_dimnames(vec![x.attributes.names, y.attributes.names]);
    Ok(result.with(Attributes { dimnames, ..Attributes::with_dim(dim) }).into())
}

fn sweep(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<Value> {
    let chosen = args.get(3).copied().unwrap_or_else(|| {
        let minus = Scalar::new(Mode::Character, caller.emitter().string(Some("-")));
        caller.promise_of(minus.into())
    });
    let (function, x) = (caller.function(chosen)?, caller.force(*args.required(0)?)?);
    let margin = margin(caller, *args.required(1)?)?;
    option(caller, args.get(4), true)?;
    let statistics = caller.force(*args.required(2)?)?;
    let e = caller.emitter();
    let (x, statistics) = (e.vector(&x)?, plain(e, &statistics)?);
    let (rows, _) = rows_and_columns(&x)?;
    e.require_equal(statistics.length(), x.attributes.dim[margin], "the statistics of `sweep` do not fit its margin")?;
    let swept = spread(e, &statistics, margin, rows, x.length())?.with(Attributes::with_dim(x.attributes.dim.clone()));
    call_on_pair(caller, &function, [x, swept], args)
}
