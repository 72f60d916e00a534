//! Cuts a body at its calls. Each piece then runs over a whole strip of iterations, so that a routine gets
//! many values at once, and the arithmetic between calls keeps its values in registers.

use std::collections::BTreeSet;

use alchemy_air::typed::{Block, Call, Op, Operand, Stmt, Temp};

use super::{Shape, Shapes};
use crate::survey::{Survey, definitions, free_temps};

/// For an inner loop, which is a chain of dependent steps, and for a tiny body, which is mostly overhead.
const MANY_VECTORS: usize = 4;
/// Elsewhere more would only cost registers and compile time.
const FEW_VECTORS: usize = 2;
const TINY_BODY: usize = 12;

pub struct Stage {
    /// The values of earlier stages that the body uses, apart from uniform ones.
    pub inputs: Vec<Temp>,
    pub body: Block,
    /// The values that the call or a later stage uses.
    pub outputs: Vec<Temp>,
    /// Follows the body, in all stages but the last.
    pub call: Option<(Temp, Call)>,
    pub vectors: usize,
}

pub fn split(body: Block, index: Temp, shapes: &Shapes, tail: &[Stmt]) -> Vec<Stage> {
    let differs = |temp: &Temp| shapes.of_operand(Operand::Temp(*temp)) != Shape::Uniform;
    let mut pieces = vec![(Block::new(), None)];
    for stmt in body {
        let piece = pieces.last_mut().expect("there is a first piece");
        match stmt {
            Stmt::Let(temp, Op::Call(call)) if differs(&temp) && shapes.clean_cuts.contains(&temp) => {
                piece.1 = Some((temp, call));
                pieces.push((Block::new(), None));
            }
            _ => piece.0.push(stmt),
        }
    }
    let mut needed_later = BTreeSet::<Temp>::new();
    let (mut stages, is_whole) = (Vec::new(), pieces.len() == 1);
    for (body, call) in pieces.into_iter().rev() {
        let defined: Vec<Temp> = body.iter().flat_map(definitions).copied().collect();
        let mut used = free_temps(&body);
        let mut arguments = Vec::new();
        match &call {
            Some((_, call)) => Op::Call(Call::clone(call)).visit_operands(&mut |it| arguments.extend(it.as_temp())),
            None => used.extend(free_temps(tail).into_iter().filter(|temp| !defined.contains(temp))),
        }
        needed_later.extend(&arguments);
        let mut outputs: Vec<Temp> =
            defined.into_iter().filter(|temp| differs(temp) && needed_later.contains(temp)).collect();
        outputs.extend(arguments.contains(&index).then_some(index));
        let inputs: Vec<Temp> = used.into_iter().filter(|temp| differs(temp) && *temp != index).collect();
        needed_later.extend(&inputs);
        let survey = Survey::of(&body);
        let vectors =
            if survey.has_loop || is_whole && survey.statements <= TINY_BODY { MANY_VECTORS } else { FEW_VECTORS };
        stages.push(Stage { inputs, body, outputs, call, vectors });
    }
    stages.reverse();
    stages
}
