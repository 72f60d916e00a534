//! The rows and columns that the elements of a matrix are in, and replacing elements by position.

use alchemy_air::typed::{Binary, Operand, Range, Unary};
use alchemy_air::value::{Attributes, Data, MAX_LENGTH, Mode, Value};

use super::apply;
use super::matrices::{rows_and_columns, slice};
use super::statistics::complete;
use crate::arguments::Arguments;
use crate::assign::replace_subset;
use crate::table::Builtin;
use crate::vector::integers;
use crate::{Emitter, Outcome, Scalar, unsupported};

pub const BUILTINS: &[Builtin] = &[
    Builtin::strict("row", &["x", "!as.factor"], |e, args| {
        by_position(e, args, Mode::Integer, |e, row, _| e.add(row, Operand::ONE))
    }),
    Builtin::strict("col", &["x", "!as.factor"], |e, args| {
        by_position(e, args, Mode::Integer, |e, _, column| e.add(column, Operand::ONE))
    }),
    Builtin::strict("lower.tri", &["x", "diag"], |e, args| triangle(e, args, true)),
    Builtin::strict("upper.tri", &["x", "diag"], |e, args| triangle(e, args, false)),
    Builtin::strict("arrayInd", &["ind", ".dim", "!.dimnames", "!useNames"], array_indices),
    Builtin::strict("max.col", &["m", "ties.method"], |e, args| {
        // By default R breaks ties at random.
        if args.get(1).and_then(|method| e.constant_text(method)).as_deref() != Some("first") {
            return unsupported("`max.col` breaks ties in a way that is not compiled");
        }
        let m = e.numbers(args.required(0)?)?;
        complete(e, &m, "`max.col` meets a missing value")?;
        let columns = e.build(Mode::Integer, rows_and_columns(&m)?.0, |e, index| {
            let row = slice(e, &m, 0, index)?.bare().into();
            apply(e, "which.max", &[&row]).and_then(|column| e.number(&column))
        });
        columns.map(Value::from)
    }),
    Builtin::strict("diag<-", &["x", "value"], |e, args| {
        let (x, value) = (args.required(0)?, e.vector(args.required(1)?)?);
        let (rows, columns) = rows_and_columns(&e.vector(x)?)?;
        let length = e.min(rows, columns);
        e.require_less(Operand::ZERO, length, "a matrix is empty")?;
        if !value.is_scalar() {
            e.require_equal(value.length(), length, "a diagonal has another length")?;
        }
        let diagonal = integers(Data::Range { first: Operand::ONE, step: e.add(rows, Operand::ONE), length }).into();
        replace_subset(e, x, &[Some(&diagonal)], &value.into(), &|_| false)
    }),
    Builtin::strict("replace", &["x", "list", "values"], |e, args| {
        replace_subset(e, args.required(0)?, &[Some(args.required(1)?)], args.required(2)?, &|_| false)
    }),
];

/// Where a zero-based index is in a matrix with at least one row.
pub fn row_and_column(e: &mut Emitter, index: Operand, rows: Operand) -> [Operand; 2] {
    // Dividing integers is slow. Half an element keeps the quotient further from a whole number than rounding moves it.
    let [position, height] = [index, rows].map(|int| e.unary(Unary::IntToReal, int));
    let (middle, reciprocal) = (e.add(position, Operand::real(0.5)), e.divide(Operand::real(1.0), height));
    let quotient = e.multiply(middle, reciprocal);
    let column = e.unary(Unary::RealToInt, quotient);
    let start = e.multiply(column, rows);
    let place = [e.subtract(index, start), column];
    place.into_iter().for_each(|within| e.assume_within(within, Range::new(0, MAX_LENGTH - 1)));
    place
}

/// A matrix with the dimensions of the first argument, from the zero-based row and column of each element.
fn by_position(
    e: &mut Emitter,
    args: &Arguments,
    mode: Mode,
    element: impl Fn(&mut Emitter, Operand, Operand) -> Operand,
) -> Outcome<Value> {
    let x = e.vector(args.required(0)?)?;
    let (rows, columns) = rows_and_columns(&x)?;
    e.require_less(Operand::ZERO, rows, "a matrix is empty")?;
    let elements = e.build(mode, x.length(), |e, index| {
        let [row, column] = row_and_column(e, index, rows);
        Ok(Scalar::new(mode, element(e, row, column)))
    })?;
    Ok(elements.with(Attributes::with_dim(vec![rows, columns])).into())
}

fn triangle(e: &mut Emitter, args: &Arguments, is_lower: bool) -> Outcome<Value> {
    let has_diagonal = e.flag(args.get(1), false)?;
    by_position(e, args, Mode::Logical, |e, row, column| {
        let (low, high) = if is_lower { (column, row) } else { (row, column) };
        if has_diagonal { e.less_or_equal(low, high) } else { e.less(low, high) }
    })
}

fn array_indices(e: &mut Emitter, args: &Arguments) -> Outcome<Value> {
    let (positions, dim) = (e.numbers(args.required(0)?)?.bare(), e.numbers(args.required(1)?)?);
    let (Some(rank @ 2..=8), Mode::Integer, Mode::Integer) = (dim.length().as_int(), dim.mode, positions.mode) else {
        return unsupported("the arguments of `arrayInd` are not integers, or the number of dimensions varies");
    };
    let extents = (0..rank).map(|at| {
        let extent = e.element(&dim, Operand::Int(at));
        e.count(&extent.into())
    });
    let extents = extents.collect::<Outcome<Vec<_>>>()?;
    let (length, mut stride, mut columns) = (e.product(extents.clone())?, Operand::ONE, Vec::new());
    for extent in extents {
        e.require_less(Operand::ZERO, extent, "a matrix is empty")?;
        let column = e.map(&positions, Mode::Integer, |e, position| {
            let index = e.index(position, length)?;
            let steps = e.divide(index, stride);
            let within = e.binary(Binary::Remainder, steps, extent);
            Ok(Scalar::integer(e.add(within, Operand::ONE)))
        })?;
        columns.push(Value::from(column));
        stride = e.multiply(stride, extent);
    }
    apply(e, "cbind", &columns.iter().collect::<Vec<_>>())
}
