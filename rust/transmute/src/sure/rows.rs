//! Small integer matrices. A row gives each iteration a number, and a loop of the new nest counts through those.

use super::affine::gcd;

pub type Row = Vec<i64>;

/// Larger entries would leave most points of a loop empty.
pub const LARGEST_ENTRY: i64 = 4;

pub fn unit(axis: usize, depth: usize) -> Row {
    (0..depth).map(|at| i64::from(at == axis)).collect()
}

pub fn negated(row: &[i64]) -> Row {
    row.iter().map(|entry| -entry).collect()
}

/// The shortest row of the same direction, unless that is zero or too large.
pub fn reduced(entries: &[i128]) -> Option<Row> {
    let divisor = entries.iter().fold(0, |divisor, &entry| gcd(divisor, entry));
    let small = |entry: &i128| i64::try_from(entry.checked_div(divisor)?).ok().filter(|it| it.abs() <= LARGEST_ENTRY);
    entries.iter().map(small).collect()
}

fn without_column(rows: &[Row], column: usize) -> Vec<Row> {
    rows.iter().map(|row| [&row[..column], &row[column + 1..]].concat()).collect()
}

fn cofactor(rows: &[Row], row: usize, column: usize) -> i64 {
    let mut minor = without_column(rows, column);
    minor.remove(row);
    if (row + column).is_multiple_of(2) { determinant(&minor) } else { -determinant(&minor) }
}

fn determinant(rows: &[Row]) -> i64 {
    match rows {
        [] => 1,
        [only] => only[0],
        [a, b] => a[0] * b[1] - a[1] * b[0],
        _ => (0..rows.len()).map(|column| rows[0][column] * cofactor(rows, 0, column)).sum(),
    }
}

/// Whether more rows can make these a bijection of the integer points.
pub fn can_be_completed(rows: &[Row]) -> bool {
    fn divisor_of_minors(rows: &[Row]) -> i128 {
        let width = rows[0].len();
        if width == rows.len() {
            return determinant(rows).abs().into();
        }
        (0..width).fold(0, |divisor, column| gcd(divisor, divisor_of_minors(&without_column(rows, column))))
    }
    rows.len() <= rows[0].len() && divisor_of_minors(rows) == 1
}

/// The inverse of a complete matrix.
pub fn inverse(rows: &[Row]) -> Vec<Row> {
    let (sign, all) = (determinant(rows), 0..rows.len());
    all.clone().map(|row| all.clone().map(|column| sign * cofactor(rows, column, row)).collect()).collect()
}

/// How the original indices change in one step of the innermost loop of a complete matrix.
pub fn innermost_step(rows: &[Row]) -> Row {
    inverse(rows).iter().map(|row| row[rows.len() - 1]).collect()
}
