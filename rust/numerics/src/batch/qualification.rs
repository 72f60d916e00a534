//! Whether this process's libm is one whose error bounds we know.

use super::Routine;
use super::elementary::Elementary;
use crate::lanes::InstructionSet;

/// Enough to catch a grossly different libm or rounding mode. The version check is the real guard.
const SELF_TEST_ARGUMENTS: usize = 1024;

pub fn qualifies<F: Elementary>(routine: Routine) -> bool {
    InstructionSet::available().next().is_some() && is_from_known_glibc(F::LIBM) && passes_self_test::<F>(routine)
}

fn passes_self_test<F: Elementary>(routine: Routine) -> bool {
    let (lowest, highest) = F::TYPICAL_ARGUMENTS;
    let spacing = (highest - lowest) / SELF_TEST_ARGUMENTS as f64;
    let arguments: [f64; SELF_TEST_ARGUMENTS] = std::array::from_fn(|i| lowest + (i as f64 + 1.0 / 3.0) * spacing);
    let mut results = [0.0; SELF_TEST_ARGUMENTS];
    // SAFETY: the arrays are distinct and have that length.
    unsafe { routine(arguments.as_ptr(), results.as_mut_ptr(), SELF_TEST_ARGUMENTS) };
    arguments.iter().zip(results).all(|(&x, result)| F::LIBM(x).to_bits() == result.to_bits())
}

/// Asks where the function lives as well, because a preloaded library may have replaced it.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn is_from_known_glibc(function: extern "C" fn(f64) -> f64) -> bool {
    use std::ffi::CStr;

    // SAFETY: zeros are a valid `Dl_info`. Both calls give strings that last as long as their libraries.
    let (version, library) = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(function as *const libc::c_void, &mut info) == 0 || info.dli_fname.is_null() {
            return false;
        }
        (CStr::from_ptr(libc::gnu_get_libc_version()), CStr::from_ptr(info.dli_fname))
    };
    library.to_bytes().ends_with(b"/libm.so.6") && version.to_str().is_ok_and(is_known_version)
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn is_from_known_glibc(_: extern "C" fn(f64) -> f64) -> bool {
    false
}

/// Before raising the upper end, compare the bounds in that release's sources with each `LIBM_ERROR`.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn is_known_version(version: &str) -> bool {
    let mut numbers = version.split('.').map(str::parse::<u32>);
    matches!((numbers.next(), numbers.next()), (Some(Ok(2)), Some(Ok(28..=42))))
}

#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
mod tests {
    use super::super::apply;
    use super::super::elementary::{Cos, Sin};
    use super::*;

    #[test]
    fn only_releases_with_known_bounds_qualify() {
        assert!(["2.28", "2.36", "2.42.9000"].into_iter().all(is_known_version));
        assert!(!["2.27", "2.3", "2.43", "3.30", "2", ""].into_iter().any(is_known_version));
    }

    #[test]
    fn a_function_from_elsewhere_does_not_qualify() {
        extern "C" fn replacement(x: f64) -> f64 {
            x
        }
        assert!(!is_from_known_glibc(replacement));
    }

    #[test]
    fn a_known_platform_gets_every_routine() {
        let is_known = InstructionSet::available().next().is_some() && is_from_known_glibc(Sin::LIBM);
        for name in ["exp", "log", "sin", "cos", "asin"] {
            assert_eq!(crate::batch::lookup(name).is_some(), is_known, "{name}");
        }
    }

    #[test]
    fn the_self_test_notices_other_values() {
        assert!(!passes_self_test::<Sin>(apply::<Cos>));
    }
}
