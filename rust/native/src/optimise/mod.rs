//! Passes over typed AIR.

use alchemy_air::typed::Kernel;

pub fn optimise(_kernel: &mut Kernel) {}
