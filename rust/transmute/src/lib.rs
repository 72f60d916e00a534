//! The transmutators, which take AIR to AIR, and the controller that runs them.
//!
//! They find all the parallelism there is and mark it with skeletons. They know no backend, and see R only
//! through [`alchemy_air::services`].

mod controller;
mod emba;
mod fields;
mod func_def_filter;
mod specialise;
mod sure;
mod survey;

pub use controller::{Controller, Declined, Transmutator};
pub use fields::with_field_variables;
pub use survey::{Survey, survey};
