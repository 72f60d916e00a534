//! Runs a queue of transmutators over a program.

use std::rc::Rc;

use alchemy_air::program::Program;
use alchemy_air::services::{Probe, Services};

use crate::emba::Emba;
use crate::func_def_filter::FuncDefFilter;
use crate::specialise::Specialisation;
use crate::sure::Sure;

/// Why a program goes back to R.
#[derive(Clone, Debug, PartialEq)]
pub enum Declined {
    /// For this reason, in the user's terms.
    Because(Rc<str>),
    /// The program begins by evaluating the promise behind this probe. It can be tried again after that.
    UntilForced(Probe),
    /// A transmutator has produced invalid AIR.
    Bug(String),
}

pub trait Transmutator {
    fn name(&self) -> &'static str;

    fn transmute(&self, program: &mut Program, services: &mut dyn Services) -> Result<(), Declined>;
}

pub struct Controller {
    pub queue: Vec<Box<dyn Transmutator>>,
    /// Whether to verify the program after each transmutator.
    pub verifies: bool,
}

impl Default for Controller {
    fn default() -> Self {
        Controller {
            queue: vec![Box::new(FuncDefFilter), Box::new(Specialisation), Box::new(Emba), Box::new(Sure)],
            verifies: cfg!(debug_assertions),
        }
    }
}

impl Controller {
    /// `observe` sees the program after each transmutator, with that one's name.
    pub fn run(
        &self,
        program: &mut Program,
        services: &mut dyn Services,
        mut observe: impl FnMut(&str, &Program),
    ) -> Result<(), Declined> {
        self.queue.iter().try_for_each(|transmutator| {
            transmutator.transmute(program, services)?;
            observe(transmutator.name(), program);
            let verdict = if self.verifies { program.verify() } else { Ok(()) };
            verdict.map_err(|fault| Declined::Bug(format!("after {}: {fault}", transmutator.name())))
        })
    }
}
