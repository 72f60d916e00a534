//! The batch routines, called as generated code calls them.

use alchemy_numerics::batch::{Routine, by_magnitude, lookup};

fn assert_applies(scalar: fn(f64) -> f64, routine: impl Fn(*const f64, *mut f64, usize)) {
    let bits = |x: &[f64]| x.iter().map(|v| v.to_bits()).collect::<Vec<_>>();
    for count in [0, 1, 7, 255, 256, 257, 700] {
        // The extra element shows a write past the end.
        let input: Vec<f64> = (0..=count).map(|i| (i * 37 % 101) as f64 / 7.0 - 7.1).collect();
        let expected: Vec<f64> = input[..count].iter().map(|&x| scalar(x)).chain([input[count]]).collect();
        let (mut separate, mut in_place) = (vec![input[count]; count + 1], input.clone());
        routine(input.as_ptr(), separate.as_mut_ptr(), count);
        let both = in_place.as_mut_ptr();
        routine(both, both, count);
        assert_eq!(bits(&separate), bits(&expected));
        assert_eq!(bits(&in_place), bits(&expected));
    }
}

#[test]
fn a_routine_takes_any_count_and_works_in_place() {
    let Some(address) = lookup("sin") else { return };
    // SAFETY: `lookup` gives the address of a `Routine`, and `assert_applies` keeps its contract.
    assert_applies(f64::sin, |input, output, count| unsafe {
        std::mem::transmute::<usize, Routine>(address)(input, output, count);
    });
}

#[test]
fn functions_without_a_tight_error_bound_have_no_routine() {
    assert_eq!(["tanh", "log1p", ""].map(lookup), [None; 3]);
}

#[test]
fn grouping_puts_each_result_in_its_place() {
    extern "C" fn cube(x: f64) -> f64 {
        x * x * x
    }
    // SAFETY: `assert_applies` passes vectors of at least `count` elements, equal or disjoint.
    assert_applies(|x| cube(x), |input, output, count| unsafe { by_magnitude(cube, input, output, count) });
}
