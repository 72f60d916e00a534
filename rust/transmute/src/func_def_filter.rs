//! Stops at code that only defines functions. Those are analysed when they are called, with their arguments at hand.

use alchemy_air::program::Program;
use alchemy_air::services::Services;
use alchemy_air::tree::{Expr, Node};

use crate::{Declined, Transmutator};

pub struct FuncDefFilter;

impl Transmutator for FuncDefFilter {
    fn name(&self) -> &'static str {
        "FuncDefFilter"
    }

    fn transmute(&self, program: &mut Program, _: &mut dyn Services) -> Result<(), Declined> {
        if !program.code.is_empty() && program.code.iter().all(|statement| only_defines(statement)) {
            return Err(Declined::Because("the code only defines a function".into()));
        }
        Ok(())
    }
}

fn only_defines(node: &Node) -> bool {
    match &node.expr {
        Expr::FuncDef(_) => true,
        Expr::AssignStmt { value, .. } => only_defines(value),
        _ => false,
    }
}
