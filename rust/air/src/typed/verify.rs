//! Checks a kernel against these rules:
//!
//! - a temporary is defined once, and used only later in its block or in blocks inside it;
//! - operands have the types that their operation or statement needs;
//! - `Break` names an enclosing scope or loop, and does not leave a skeleton;
//! - `Return` and `Invoke` agree with their function;
//! - the body of a skeleton sets no visible variable and replaces no visible array.

use super::{Argument, Binary, Comparison, Effects, For, Function, Kernel, Label, Op, Operand, Stmt, Temp, Type};

type Verdict = Result<(), String>;

/// Gives the first broken rule.
pub fn verify(kernel: &Kernel) -> Verdict {
    let reach = vec![Reach::Undefined; kernel.temps.len()];
    let mut verifier = Verifier { kernel, reach, labels: Vec::new(), function: None };
    verifier.block(&[], &kernel.body)?;
    for function in &kernel.functions {
        verifier.function = Some(function);
        verifier.block(&function.parameters, &function.body)?;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Undefined,
    Usable,
    Past,
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    reach: Vec<Reach>,
    labels: Vec<Label>,
    function: Option<&'a Function>,
}

fn require(holds: bool, rule: &str) -> Verdict {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

impl Verifier<'_> {
    fn block(&mut self, parameters: &[Temp], block: &[Stmt]) -> Verdict {
        let mut defined = Vec::new();
        self.define(parameters, &mut defined)?;
        for stmt in block {
            let mut unreachable = None;
            stmt.visit_operands(&mut |operand| {
                unreachable =
                    unreachable.or(operand.as_temp().filter(|temp| self.reach[temp.index()] != Reach::Usable));
            });
            if let Some(temp) = unreachable {
                return Err(format!("t{} is used out of its reach", temp.0));
            }
            self.statement(stmt)?;
            match stmt {
                Stmt::Let(temp, _) => self.define(&[*temp], &mut defined)?,
                Stmt::Invoke { results, .. } => self.define(results, &mut defined)?,
                _ => {}
            }
        }
        for temp in defined {
            self.reach[temp.index()] = Reach::Past;
        }
        Ok(())
    }

    fn define(&mut self, temps: &[Temp], defined: &mut Vec<Temp>) -> Verdict {
        for &temp in temps {
            if std::mem::replace(&mut self.reach[temp.index()], Reach::Usable) != Reach::Undefined {
                return Err(format!("t{} is defined twice", temp.0));
            }
            defined.push(temp);
        }
        Ok(())
    }

    fn expect(&self, operand: Operand, ty: Type) -> Verdict {
        if self.kernel.type_of(operand) == ty { Ok(()) } else { Err(format!("{operand} must be of type {ty:?}")) }
    }

    fn labelled(&mut self, label: Label, parameters: &[Temp], body: &[Stmt]) -> Verdict {
        self.labels.push(label);
        self.block(parameters, body)?;
        self.labels.pop();
        Ok(())
    }

    fn bounds(&self, each: &For) -> Verdict {
        [each.from, each.to, Operand::Temp(each.index)].into_iter().try_for_each(|bound| self.expect(bound, Type::Int))
    }

    fn statement(&mut self, stmt: &Stmt) -> Verdict {
        let kernel = self.kernel;
        match stmt {
            Stmt::Let(temp, op) => self.op(op).and(self.expect(Operand::Temp(*temp), kernel.result_type(op))),
            Stmt::Set(var, value) => self.expect(*value, kernel.vars[var.index()].ty),
            Stmt::Store { array, index, value } => self
                .expect(*index, Type::Int)
                .and(self.expect(*value, kernel.arrays[array.index()].element.loaded_as())),
            Stmt::Allocate { length, .. } => self.expect(*length, Type::Int),
            Stmt::Copy { to, from, length, .. } => {
                require(from.array() != Some(*to), "an array is copied to itself")?;
                require(kernel.element_of(*from) == kernel.arrays[to.index()].element, "a copy changes the element")?;
                self.expect(*length, Type::Int)
            }
            Stmt::Move { to, from } => require(
                to != from && kernel.arrays[to.index()].element == kernel.arrays[from.index()].element,
                "a move needs two arrays of one element",
            ),
            Stmt::If { condition, then, otherwise } => {
                self.expect(*condition, Type::Bool)?;
                self.block(&[], then)?;
                self.block(&[], otherwise)
            }
            Stmt::Scope(label, body) | Stmt::Loop(label, body) => self.labelled(*label, &[], body),
            Stmt::For(each) => self.bounds(each).and(self.labelled(each.label, &[each.index], &each.body)),
            Stmt::Skeleton(skeleton) => {
                let effects = Effects::of(&skeleton.each.body);
                let sets_visible = effects.vars_set.iter().any(|var| kernel.vars[var.index()].visible)
                    || effects.arrays_replaced.iter().any(|array| kernel.arrays[array.index()].visible);
                require(!sets_visible, "a skeleton's private state is visible")?;
                let outer = std::mem::take(&mut self.labels);
                self.bounds(&skeleton.each).and(self.block(&[skeleton.each.index], &skeleton.each.body))?;
                self.labels = outer;
                Ok(())
            }
            Stmt::Break(label) => require(self.labels.contains(label), "a break has no enclosing label"),
            Stmt::Check(condition, _) => self.expect(*condition, Type::Bool),
            Stmt::Poll(_) | Stmt::Exit(_) => Ok(()),
            Stmt::Invoke { function, arguments, results } => {
                let function = &kernel.functions[function.index()];
                let type_of = |temp: &Temp| kernel.temps[temp.index()];
                let passed = arguments.iter().map(|argument| match argument {
                    Argument::Scalar(operand) => kernel.type_of(*operand),
                    Argument::Reads(_) | Argument::Writes(_) => Type::Int,
                });
                let agrees = passed.eq(function.parameters.iter().map(type_of))
                    && results.iter().map(type_of).eq(function.results.iter().copied());
                require(agrees, "a call does not agree with its function")
            }
            Stmt::Return(values) => {
                let returned = values.iter().map(|value| kernel.type_of(*value));
                let agrees = self.function.is_some_and(|function| returned.eq(function.results.iter().copied()));
                require(agrees, "a return does not agree with its function")
            }
        }
    }

    fn op(&self, op: &Op) -> Verdict {
        let both = |a: Operand, b: Operand, allowed: &[Type]| {
            let ty = self.kernel.type_of(a);
            self.expect(b, ty).and(require(allowed.contains(&ty), &format!("`{op}` is not defined for {ty:?}")))
        };
        match *op {
            Op::Unary(unary, a) => self.expect(a, unary.signature().0),
            Op::Binary(Binary::And | Binary::Or | Binary::Xor, a, b) => both(a, b, &[Type::Bool, Type::Int]),
            Op::Binary(Binary::Remainder | Binary::ShiftLeft | Binary::ShiftRight, a, b)
            | Op::Compare(Comparison::Below, a, b) => both(a, b, &[Type::Int]),
            Op::Compare(Comparison::Unordered, a, b) => both(a, b, &[Type::Real]),
            Op::Binary(_, a, b) | Op::Compare(_, a, b) => both(a, b, &[Type::Int, Type::Real]),
            Op::Select(condition, a, b) => {
                self.expect(condition, Type::Bool).and(self.expect(b, self.kernel.type_of(a)))
            }
            Op::Load(_, index) | Op::Freeze(_, index) => self.expect(index, Type::Int),
            Op::Alias(_) | Op::Get(_) | Op::Call(_) => Ok(()),
        }
    }
}
