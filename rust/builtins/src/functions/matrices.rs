//! Making matrices and working along their margins. Products stay with R, whose BLAS decides their last bits.

use alchemy_air::typed::{Binary, Operand, Routine};
use alchemy_air::value::{Attributes, Data, Dimnames, Labels, Mode, Value, Vector};
use alchemy_numerics::folds;

use super::combining::concatenate;
use super::sequences::repeated;
use crate::arguments::Arguments;
use crate::routines::routine;
use crate::select::dimension_labels;
use crate::table::Builtin;
use crate::vector::counting;
use crate::{Emitter, Outcome, Scalar, unsupported};

const MISFIT: &str = "the data do not fit the dimensions";
const MARGINAL: &[&str] = &["x", "na.rm", "!dims"];

pub const BUILTINS: &[Builtin] = &[
    Builtin::strict("matrix", &["data", "nrow", "ncol", "byrow", "!dimnames"], matrix),
    Builtin::strict("array", &["data", "dim", "!dimnames"], |e, args| {
        let (data, dim) = (e.vector(args.required(0)?)?, e.numbers(args.required(1)?)?);
        let Some(rank @ 2..=8) = dim.length().as_int().filter(|_| dim.attributes.is_empty()) else {
            return unsupported("the number of dimensions varies");
        };
        let dim = (0..rank).map(|at| {
            let extent = e.element(&dim, Operand::Int(at));
            e.count(&extent.into())
        });
        let dim = dim.collect::<Outcome<Vec<_>>>()?;
        let length = e.product(dim.clone())?;
        Ok(repeated(e, &data, Operand::ONE, length)?.with(Attributes::with_dim(dim)).into())
    }),
    Builtin::strict("t", &["x"], |e, args| {
        let x = e.vector(args.required(0)?)?;
        if x.attributes.others.is_some() {
            return unsupported("a matrix has attributes");
        }
        let dimnames = if x.attributes.names.is_none() { x.attributes.dimnames.lost() } else { Dimnames::Unknown };
        let (rows, columns) =
            if x.attributes.dim.is_empty() { (x.length(), Operand::ONE) } else { rows_and_columns(&x)? };
        let flipped = transposed(e, &x, rows, columns)?;
        Ok(flipped.with(Attributes { dimnames, ..Attributes::with_dim(vec![columns, rows]) }).into())
    })
    .dispatches(&["t"]),
    Builtin::strict("diag", &["x", "!nrow", "!ncol", "!names"], |e, args| {
        let x = e.numbers(args.required(0)?)?;
        if x.is_scalar() && x.attributes.is_empty() {
            let size = e.count(&x.into())?;
            let (length, period) = (e.product([size, size])?, e.add(size, Operand::ONE));
            let identity = e.build(Mode::Double, length, |e, index| {
                let rest = e.binary(Binary::Remainder, index, period);
                let on_diagonal = e.equal(rest, Operand::ZERO);
                Ok(Scalar::double(e.int(Scalar::logical(on_diagonal))))
            })?;
            return Ok(identity.with(Attributes::with_dim(vec![size, size])).into());
        }
        let (rows, columns) = rows_and_columns(&x)?;
        let diagonal =
            Data::Range { first: Operand::ZERO, step: e.add(rows, Operand::ONE), length: e.min(rows, columns) };
        let names = if x.attributes.dimnames.is_none() { Labels::None } else { Labels::Unknown };
        Ok(e.gather(&x, &diagonal)?.with(Attributes::named(names)).into())
    }),
    Builtin::strict("cbind", &["...", "!deparse.level"], |e, args| bound(e, args, false)),
    Builtin::strict("rbind", &["...", "!deparse.level"], |e, args| bound(e, args, true)),
    Builtin::strict("rowSums", MARGINAL, |e, args| marginal(e, args, 0, routine!(folds::sum))),
    Builtin::strict("colSums", MARGINAL, |e, args| marginal(e, args, 1, routine!(folds::sum))),
    Builtin::strict("rowMeans", MARGINAL, |e, args| marginal(e, args, 0, routine!(folds::plain_mean))),
    Builtin::strict("colMeans", MARGINAL, |e, args| marginal(e, args, 1, routine!(folds::plain_mean))),
];

pub fn rows_and_columns(x: &Vector) -> Outcome<(Operand, Operand)> {
    if let [rows, columns] = x.attributes.dim[..] { Ok((rows, columns)) } else { unsupported("a matrix was expected") }
}

/// A row (margin 0) or column (margin 1) of a matrix, with the names of the other margin.
pub fn slice(e: &mut Emitter, x: &Vector, margin: usize, index: Operand) -> Outcome<Vector> {
    let (rows, columns) = rows_and_columns(x)?;
    let indices = match margin {
        0 => Data::Range { first: index, step: rows, length: columns },
        _ => counting(e.multiply(index, rows), rows),
    };
    Ok(e.gather(x, &indices)?.with(Attributes::named(dimension_labels(x, 1 - margin).clone())))
}

fn transposed(e: &mut Emitter, x: &Vector, rows: Operand, columns: Operand) -> Outcome<Vector> {
    if rows == Operand::ONE || columns == Operand::ONE {
        return Ok(x.clone().bare());
    }
    e.rearrange(x, x.length(), |e, index| {
        let (row, column) = (e.divide(index, columns), e.binary(Binary::Remainder, index, columns));
        let start = e.multiply(column, rows);
        Ok(e.add(start, row))
    })
}

fn matrix(e: &mut Emitter, args: &Arguments) -> Outcome<Value> {
    let data = match args.get(0) {
        Some(data) => e.vector(data)?,
        None => e.na_of(Mode::Logical).into(),
    };
    let extent = |e: &mut Emitter, at: usize| args.get(at).map(|extent| e.count(extent)).transpose();
    let other = |e: &mut Emitter, extent: Operand| {
        e.require_less(Operand::ZERO, extent, MISFIT)?;
        let quotient = e.divide(data.length(), extent);
        Ok(e.max(quotient, Operand::ONE))
    };
    let (rows, columns) = match (extent(e, 1)?, extent(e, 2)?) {
        (Some(rows), Some(columns)) => (rows, columns),
        (Some(rows), None) => (rows, other(e, rows)?),
        (None, Some(columns)) => (other(e, columns)?, columns),
        (None, None) => (data.length(), Operand::ONE),
    };
    let length = e.product([rows, columns])?;
    let by_row = e.flag(args.get(3), false)?;
    let elements = if data.is_scalar() {
        repeated(e, &data, Operand::ONE, length)?
    } else {
        let data = if e.seem_equal(data.length(), length) {
            data
        } else {
            e.require_less(Operand::ZERO, data.length(), MISFIT)?;
            e.require_less(Operand::ZERO, length, MISFIT)?;
            let rest = e.binary(Binary::Remainder, length, data.length());
            e.require_equal(rest, Operand::ZERO, MISFIT)?;
            repeated(e, &data, Operand::ONE, length)?
        };
        if by_row { transposed(e, &data, columns, rows)? } else { data }
    };
    Ok(elements.with(Attributes::with_dim(vec![rows, columns])).into())
}

/// `cbind` or `rbind` of vectors of one length, and of matrices that fit them.
fn bound(e: &mut Emitter, args: &Arguments, by_row: bool) -> Outcome<Value> {
    let (mut parts, mut count, mut labelled) = (Vec::new(), Operand::ZERO, false);
    let mut extent = None;
    let mut vectors = Vec::new();
    for (at, value) in args.dot_values()?.into_iter().enumerate().filter(|(_, value)| **value != Value::Null) {
        let part = e.vector(value)?;
        labelled |= part.attributes.dim.is_empty() && args.symbols.contains(&at);
        vectors.push(part);
    }
    let is_single = |part: &Vector| part.is_scalar() && part.attributes.is_empty();
    let longer = vectors.iter().find(|part| !is_single(part));
    let common = longer.map(|part| part.attributes.dim.get(usize::from(by_row)).copied().unwrap_or(part.length()));
    for part in vectors {
        let part = match common {
            Some(length) if is_single(&part) => repeated(e, &part, Operand::ONE, length)?,
            _ => part,
        };
        let (rows, columns) = match (part.attributes.dim.is_empty(), by_row) {
            (true, false) => (part.length(), Operand::ONE),
            (true, true) => (Operand::ONE, part.length()),
            (false, _) => rows_and_columns(&part)?,
        };
        let (along, across) = if by_row { (columns, rows) } else { (rows, columns) };
        e.require_less(Operand::ZERO, along, MISFIT)?;
        e.require_equal(*extent.get_or_insert(along), along, MISFIT)?;
        labelled |= !part.attributes.names.is_none() || !part.attributes.dimnames.is_none();
        count = e.add(count, across);
        parts.push(if by_row { transposed(e, &part, rows, columns)? } else { part });
    }
    let (Some(extent), Some(first)) = (extent, parts.first()) else { return unsupported("nothing is bound together") };
    let mode = e.common_mode(first.mode, parts.iter().map(|part| part.mode))?;
    let columns = concatenate(e, &parts, mode, None)?;
    let (elements, dim) = if by_row {
        (transposed(e, &columns, extent, count)?, vec![count, extent])
    } else {
        (columns, vec![extent, count])
    };
    let named = labelled || args.dots.iter().any(|dot| dot.name.is_some());
    let dimnames = if named { Dimnames::Unknown } else { Dimnames::None };
    Ok(elements.with(Attributes { dimnames, ..Attributes::with_dim(dim) }).into())
}

fn marginal(e: &mut Emitter, args: &Arguments, margin: usize, routine: Routine) -> Outcome<Value> {
    let x = e.numbers(args.required(0)?)?;
    let skips = e.flag(args.get(1), false)?;
    rows_and_columns(&x)?;
    let result = e.build(Mode::Double, x.attributes.dim[margin], |e, index| {
        let mut slice = slice(e, &x, margin, index)?;
        if skips {
            slice = e.without_missing(&slice)?;
        }
        e.call_on(routine, &[&slice], &[])
    })?;
    Ok(result.with(Attributes::named(dimension_labels(&x, margin).clone())).into())
}
