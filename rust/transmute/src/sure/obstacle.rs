//! Why a loop stays serial.

use alchemy_air::program::Names;
use alchemy_air::typed::Array;

use super::homes::{Home, Homes};

#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// An iteration may use what an earlier one left in these.
    Carried(Homes),
    Dependence(Array, Hazard),
    LeavesEarly,
    NeedsR,
    /// It calls a recursive function, and uses a promise that was not forced when it was compiled.
    AwaitsArgument,
    TooShort,
    TooIntricate,
    /// A parallel version has been tried, and has had to give way.
    Retreated,
}

/// What two iterations do to one element, the earlier first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hazard {
    /// A subscript is not affine, so that they may do anything.
    Unknown,
    WriteRead,
    ReadWrite,
    WriteWrite,
}

impl Obstacle {
    pub fn describe(&self, loop_variable: &str, names: &Names) -> String {
        let name = |home: &Home| {
            let name = match home {
                Home::Var(var) => names.vars.get(var),
                Home::Array(array) => names.arrays.get(array),
            };
            name.map(|name| format!("`{name}`"))
        };
        let reason = match self {
            Obstacle::Carried(homes) => {
                let subject = homes.iter().find_map(name).unwrap_or_else(|| "a value".into());
                format!("{subject} is read in one iteration and written in the previous one")
            }
            Obstacle::Dependence(array, hazard) => {
                let subject = name(&Home::Array(*array)).unwrap_or_else(|| "a vector".into());
                let predicate = match hazard {
                    Hazard::Unknown => "has subscripts that may meet in different iterations",
                    Hazard::WriteRead => "is read in one iteration and written in an earlier one",
                    Hazard::ReadWrite => "is read in one iteration and overwritten in a later one",
                    Hazard::WriteWrite => "has elements that several iterations write",
                };
                format!("{subject} {predicate}")
            }
            Obstacle::LeavesEarly => "`break` or `return` may end it early".into(),
            Obstacle::NeedsR => "R runs a part of every iteration".into(),
            Obstacle::AwaitsArgument => "it recurses, and an argument has not been evaluated yet".into(),
            Obstacle::TooShort => "it does too little work to share".into(),
            Obstacle::TooIntricate => "its subscripts are too intricate to analyse".into(),
            Obstacle::Retreated => "an iteration needed R, or a test of its subscripts failed".into(),
        };
        format!("the loop over `{loop_variable}` is serial: {reason}")
    }
}
