//! How values and control differ between the lanes.

use alchemy_air::typed::{Binary, Block, Kernel, Label, Op, Operand, Stmt, Temp, Type, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::liveness::{VarSet, exposed, retain_backwards};
use crate::survey::label_of;

/// A stride beyond this is treated as unknown, so that stepping over the lanes cannot wrap.
const LARGEST_STRIDE: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The same in all active lanes.
    Uniform,
    /// An integer that goes up by a uniform stride from each lane to the next, given here if it is constant.
    Linear(Option<i64>),
    Varying,
}

#[derive(Default)]
pub struct Shapes {
    /// Those that are not uniform.
    temps: FxHashMap<Temp, Shape>,
    pub varying_vars: FxHashSet<Var>,
    /// Variables whose old value an idle lane still needs, so that an assignment must spare it.
    pub blended_vars: FxHashSet<Var>,
    /// Labels that some lanes may break to while others go on.
    pub divergent_labels: FxHashSet<Label>,
    /// Calls after which no variable is live.
    pub(super) clean_cuts: FxHashSet<Temp>,
}

/// A construct where lanes may wait for the others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Junction {
    Label(Label),
    Branch(Operand),
}

fn junction(stmt: &Stmt) -> Option<Junction> {
    if let Stmt::If { condition, .. } = stmt {
        Some(Junction::Branch(*condition))
    } else {
        label_of(stmt).map(Junction::Label)
    }
}

impl Shapes {
    pub(super) fn of(kernel: &Kernel, index: Temp, body: &mut Block) -> Shapes {
        let mut shapes = Shapes::default();
        shapes.temps.insert(index, Shape::Linear(Some(1)));
        let mut awaited = FxHashMap::<Junction, VarSet>::default();
        retain_backwards(body, &VarSet::default(), &mut |stmt, live| {
            if let Some(junction) = junction(stmt) {
                let awaited = awaited.entry(junction).or_default();
                awaited.add_all(live);
                if let Stmt::If { otherwise, .. } = stmt {
                    awaited.add_all(&exposed(otherwise));
                }
            } else if let Stmt::Let(temp, Op::Call(_)) = stmt
                && live.is_empty()
            {
                shapes.clean_cuts.insert(*temp);
            }
            true
        });
        // Shapes follow from these sets, which only grow.
        let size =
            |shapes: &Shapes| shapes.varying_vars.len() + shapes.blended_vars.len() + shapes.divergent_labels.len();
        loop {
            let before = size(&shapes);
            shapes.propagate(kernel, body, &awaited, &mut Vec::new());
            if size(&shapes) == before {
                return shapes;
            }
        }
    }

    pub fn of_operand(&self, operand: Operand) -> Shape {
        operand.as_temp().and_then(|temp| self.temps.get(&temp)).copied().unwrap_or(Shape::Uniform)
    }

    fn diverges(&self, junction: Junction) -> bool {
        match junction {
            Junction::Label(label) => self.divergent_labels.contains(&label),
            Junction::Branch(condition) => self.of_operand(condition) != Shape::Uniform,
        }
    }

    fn propagate(
        &mut self,
        kernel: &Kernel,
        block: &[Stmt],
        awaited: &FxHashMap<Junction, VarSet>,
        around: &mut Vec<Junction>,
    ) {
        for stmt in block {
            match *stmt {
                Stmt::Let(temp, ref op) => _ = self.temps.insert(temp, self.of_result(kernel, op)),
                Stmt::Set(var, value) => {
                    if around.iter().any(|&junction| self.diverges(junction) && awaited[&junction].contains(var)) {
                        self.blended_vars.insert(var);
                    }
                    if self.blended_vars.contains(&var) || self.of_operand(value) != Shape::Uniform {
                        self.varying_vars.insert(var);
                    }
                }
                Stmt::Break(label) => {
                    if around.iter().rev().take_while(|&&it| it != Junction::Label(label)).any(|&it| self.diverges(it))
                    {
                        self.divergent_labels.insert(label);
                    }
                }
                _ => {
                    let depth = around.len();
                    around.extend(junction(stmt));
                    stmt.blocks().for_each(|inner| self.propagate(kernel, inner, awaited, around));
                    around.truncate(depth);
                }
            }
        }
    }

    fn of_result(&self, kernel: &Kernel, op: &Op) -> Shape {
        let mut is_uniform = !matches!(op, Op::Get(var) if self.varying_vars.contains(var));
        op.visit_operands(&mut |operand| is_uniform &= self.of_operand(operand) == Shape::Uniform);
        match *op {
            _ if is_uniform => Shape::Uniform,
            Op::Binary(op, a, b) if kernel.type_of(a) == Type::Int => {
                self.of_integer(op, a, b).unwrap_or(Shape::Varying)
            }
            _ => Shape::Varying,
        }
    }

    fn of_integer(&self, op: Binary, a: Operand, b: Operand) -> Option<Shape> {
        let stride = |operand| match self.of_operand(operand) {
            Shape::Uniform => Some(Some(0)),
            Shape::Linear(stride) => Some(stride),
            Shape::Varying => None,
        };
        let (a_stride, b_stride) = (stride(a)?, stride(b)?);
        let (x, y) = match op {
            Binary::Add | Binary::Subtract => (a_stride, b_stride),
            Binary::Multiply if self.of_operand(b) == Shape::Uniform => (a_stride, b.as_int()),
            Binary::Multiply if self.of_operand(a) == Shape::Uniform => (a.as_int(), b_stride),
            _ => return None,
        };
        let constant = x.zip(y).and_then(|(x, y)| Op::Binary(op, Operand::Int(x), Operand::Int(y)).fold()?.as_int());
        Some(Shape::Linear(constant.filter(|stride| stride.unsigned_abs() <= LARGEST_STRIDE)))
    }
}
