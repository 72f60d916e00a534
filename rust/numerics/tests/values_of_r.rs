//! Every expected value here is what R 4.2, 4.5 and 4.6 all give.
#![cfg(all(target_arch = "x86_64", unix))]

use alchemy_numerics::arithmetic::{floor_divide, modulo};
use alchemy_numerics::folds::*;
use alchemy_numerics::{NA, REFUSED, is_na, is_refused};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

/// As `identical(num.eq = FALSE)`, and a refusal matches only a refusal.
#[track_caller]
fn assert_identical(actual: &[f64], expected: &[f64]) {
    let describe = |&v: &f64| match v {
        _ if is_refused(v) => "refused".to_string(),
        _ if is_na(v) => "NA".to_string(),
        _ => format!("{v:?}"),
    };
    assert_eq!(actual.iter().map(describe).collect::<Vec<_>>(), expected.iter().map(describe).collect::<Vec<_>>());
}

fn fold(routine: unsafe extern "C" fn(*const f64, i64) -> f64, x: &[f64]) -> f64 {
    // SAFETY: the length is the slice's.
    unsafe { routine(x.as_ptr(), x.len() as i64) }
}

fn fold_pairs(routine: unsafe extern "C" fn(*const f64, *const f64, i64) -> f64, x: &[f64], y: &[f64]) -> f64 {
    // SAFETY: the length fits both slices.
    unsafe { routine(x.as_ptr(), y.as_ptr(), x.len().min(y.len()) as i64) }
}

fn scan(routine: unsafe extern "C" fn(*const f64, i64, *mut f64) -> f64, x: &[f64]) -> Vec<f64> {
    let mut out = vec![0.0; x.len()];
    // SAFETY: both vectors have this length.
    let status = unsafe { routine(x.as_ptr(), x.len() as i64, out.as_mut_ptr()) };
    if status == 0.0 { out } else { vec![status] }
}

fn median_of(x: &[f64]) -> f64 {
    // SAFETY: the copy has this length, and lasts to the end of the statement.
    unsafe { median(x.to_vec().as_mut_ptr(), x.len() as i64) }
}

fn var_after_mean(x: &[f64]) -> f64 {
    // SAFETY: the length is the slice's.
    unsafe { var_about(x.as_ptr(), x.len() as i64, fold(mean, x)) }
}

#[test]
fn summaries() {
    // sum, prod, mean, colMeans, var and median
    let cases: &[(&[f64], [f64; 6])] = &[
        (&[], [0.0, 1.0, NAN, NAN, NA, NA]),
        (&[-0.0], [0.0, -0.0, 0.0, 0.0, NA, -0.0]),
        (&[0.1, 0.2, 0.3], [0.6, 0.006, 0.2, 0.2, 0.009999999999999998, 0.2]),
        (
            &[1.0, 1.1102230246251565e-16, 1.1102230246251565e-16],
            [
                1.0000000000000002,
                1.232595164407831e-32,
                0.3333333333333334,
                0.3333333333333334,
                0.33333333333333326,
                1.1102230246251565e-16,
            ],
        ),
        (
            &[1e16, 1.1, -1e16, 0.3],
            [1.399609375, -3.3e31, 0.3501220703125, 0.34990234375, 6.666666666666667e31, 0.7000000000000001],
        ),
        (
            &[1000000000.1, 1000000000.2, 1000000000.4],
            [
                3000000000.7,
                1.0000000007000001e27,
                1000000000.2333333,
                1000000000.2333333,
                0.023333324591320093,
                1000000000.2,
            ],
        ),
        (&[1e200, 1e200, 1e-300], [2e200, 1e100, 6.666666666666667e199, 6.666666666666667e199, INF, 1e200]),
        (&[1.0, NA, 2.0], [NA, NA, NA, NA, NA, NA]),
        (&[1.0, NAN], [NAN, NAN, NAN, NAN, NA, NA]),
        (&[INF, 1.0], [INF, INF, INF, INF, NAN, INF]),
        (&[INF, -INF], [NAN, -INF, NAN, NAN, NAN, NAN]),
        (&[NA, INF, -INF], [NA, NA, NA, NA, NA, NA]),
        (
            &[
                0.8,
                0.3,
                0.1333333333333333,
                0.04999999999999999,
                0.0,
                -0.033333333333333354,
                -0.05714285714285716,
                -0.07500000000000001,
                -0.0888888888888889,
                -0.1,
                -0.1090909090909091,
                -0.11666666666666668,
                -0.12307692307692308,
                -0.1285714285714286,
                -0.13333333333333336,
            ],
            [
                0.31822899322899306,
                0.0,
                0.021215266215266204,
                0.021215266215266204,
                0.060456955238901475,
                -0.07500000000000001,
            ],
        ),
    ];
    for (x, expected) in cases {
        assert_identical(&[sum, prod, mean, plain_mean, var].map(|routine| fold(routine, x)), &expected[..5]);
        assert_identical(&[var_after_mean(x), median_of(x)], &expected[4..]);
    }
}

#[test]
fn an_na_that_meets_a_nan_is_refused() {
    for x in [&[NA, NAN][..], &[NAN, 1.0, NA], &[INF, -INF, 0.0, NA]] {
        for routine in [sum, prod, mean, plain_mean, add_partial_sums] {
            assert_identical(&[fold(routine, x)], &[REFUSED]);
        }
        assert_identical(&[scan(cumsum, x), scan(cumprod, x)].concat(), &[REFUSED; 2]);
        assert_identical(&[fold(var, x), var_after_mean(x)], &[NA; 2]);
    }
    assert_identical(&[modulo(NA, NAN), floor_divide(NAN, NA)], &[REFUSED; 2]);
}

#[test]
fn sums_overflow_only_at_the_end() {
    assert_identical(&[fold(sum, &[1e308, 1e308, -1e308]), fold(sum, &[1e308, 1e308])], &[1e308, INF]);
    assert_identical(&[fold(sum, &[f64::MAX, 1e290]), fold(mean, &[1e308, 1e308])], &[REFUSED; 2]);
}

#[test]
fn the_arguments_of_sum_add_as_plain_doubles() {
    let tiny = f64::EPSILON / 2.0;
    assert_identical(&[fold(add_partial_sums, &[1.0, tiny, tiny])], &[1.0]);
    assert_identical(&[fold(add_partial_sums, &[1.0, REFUSED])], &[REFUSED]);
}

#[test]
fn running_totals() {
    assert_identical(&scan(cumsum, &[0.1, 0.2, 0.3, 1e-17]), &[0.1, 0.30000000000000004, 0.6, 0.6]);
    assert_identical(&scan(cumprod, &[1e200, 1e200, 1e-300, 0.1]), &[1e200, INF, 1e100, 1e99]);
    assert_identical(&scan(cumsum, &[-0.0, NA, 1.0]), &[0.0, NA, NA]);
}

#[test]
fn covariance_and_correlation() {
    let x: Vec<f64> = (1..=15).map(|i| 1.0 / f64::from(i) - 0.2).collect();
    let y: Vec<f64> = (1..=15).map(|i| f64::from(i * i) / 7.0).collect();
    let both = |x: &[f64], y: &[f64]| [fold_pairs(cov, x, y), fold_pairs(cor, x, y)];
    assert_identical(&both(&x, &y), &[-1.5745605112952052, -0.6091838717962346]);
    assert_identical(&both(&[1.0], &[2.0]), &[NA, NA]);
    assert_identical(&both(&[1.0, 2.0], &[NAN, 2.0]), &[NA, NA]);
    assert_identical(&both(&[1.0, 2.0], &[3.0, 3.0]), &[0.0, REFUSED]);
}

#[test]
fn means_of_integers() {
    // SAFETY: the length is the slice's.
    let mean = |x: &[i32]| unsafe { mean_of_integers(x.as_ptr(), x.len() as i64) };
    assert_identical(
        &[mean(&[i32::MAX, i32::MAX, 5]), mean(&[1, i32::MIN]), mean(&[])],
        &[1431655766.3333333, NA, NAN],
    );
}

#[test]
fn sorting_keeps_zeros_in_their_order() {
    let sorted = |x: &[f64], decreasing| {
        let mut x = x.to_vec();
        // SAFETY: the length is the vector's.
        (unsafe { sort_real(x.as_mut_ptr(), x.len() as i64, decreasing) } == 0).then_some(x)
    };
    let x = [0.0, 2.0, -0.0, -INF, -0.0, -1.0];
    assert_identical(&sorted(&x, 0).unwrap(), &[-INF, -1.0, 0.0, -0.0, -0.0, 2.0]);
    assert_identical(&sorted(&x, 1).unwrap(), &[2.0, 0.0, -0.0, -0.0, -1.0, -INF]);
    assert_eq!(sorted(&[1.0, NAN], 0), None);
    assert_identical(&[median_of(&[0.0, -0.0, 1.0]), median_of(&[-1.0, -0.0, 1.0])], &[REFUSED, -0.0]);
}

#[test]
fn ordering_is_stable_with_missing_values_last() {
    let x = [NAN, 0.0, 2.0, NA, -0.0, -INF, 2.0];
    for (decreasing, expected) in [(0, [6, 2, 5, 3, 7, 1, 4]), (1, [3, 7, 2, 5, 6, 1, 4])] {
        let mut positions = [0; 7];
        // SAFETY: both arrays have seven elements.
        let status = unsafe { order_real(x.as_ptr(), 7, decreasing, positions.as_mut_ptr()) };
        assert_eq!((status, positions), (0, expected));
    }
}

#[test]
fn remainders_and_quotients() {
    // a, b, a %% b and a %/% b
    let cases = [
        [7.0, 3.0, 1.0, 2.0],
        [-7.0, 3.0, 2.0, -3.0],
        [7.0, -3.0, -2.0, -3.0],
        [-6.0, 3.0, 0.0, -2.0],
        [-0.0, 3.0, 0.0, 0.0],
        [9007199254740991.0, 10.0, 1.0, 900719925474099.0],
        [1e18, 7.0, 1.0, 1.4285714285714286e17],
        [5.3, 1.0, 0.2999999999999998, 5.0],
        [-5.3, 1.0, 0.7000000000000002, -6.0],
        [1.0, 0.1, 0.09999999999999995, 9.0],
        [100.7, std::f64::consts::TAU, 0.16903508512662313, 16.0],
        [10000000000.0, 0.3, 0.10000037029385567, 33333333333.0],
        [-1e-20, 1.0, 0.0, -1.0],
        [1.0, -0.0, NAN, -INF],
        [-0.0, -0.0, NAN, NAN],
        [NA, -0.0, NAN, NA],
        [NA, 2.0, NA, NA],
        [2.0, NA, NA, NA],
        [NAN, 2.0, NAN, NAN],
        [INF, 2.0, NAN, INF],
        [1.0, INF, 1.0, 0.0],
        [-1.0, INF, INF, -1.0],
        [1e30, -1e30, 0.0, -1.0],
    ];
    for [a, b, remainder, quotient] in cases {
        assert_identical(&[modulo(a, b), floor_divide(a, b)], &[remainder, quotient]);
    }
    assert_identical(&[modulo(1e20, 2.0), floor_divide(1e20, 2.0)], &[REFUSED, 5e19]);
}
