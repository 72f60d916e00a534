//! The text form of a kernel, for logs and tests.

use std::fmt::{Display, Formatter, Result};

use super::{Argument, For, Kernel, Memory, Op, Operand, Stmt};

impl Display for Operand {
    fn fmt(&self, out: &mut Formatter) -> Result {
        match *self {
            Operand::Temp(temp) => write!(out, "t{}", temp.0),
            Operand::Bool(value) => write!(out, "{value}"),
            Operand::Int(value) => write!(out, "{value}"),
            Operand::Real(bits) => write!(out, "{:?}", f64::from_bits(bits)),
        }
    }
}

impl Display for Memory {
    fn fmt(&self, out: &mut Formatter) -> Result {
        match self {
            Memory::Array(array) => write!(out, "a{}", array.0),
            Memory::Frozen { element, address } => write!(out, "{element:?}@{address}"),
        }
    }
}

impl Display for Argument {
    fn fmt(&self, out: &mut Formatter) -> Result {
        match self {
            Argument::Scalar(operand) => write!(out, "{operand}"),
            Argument::Reads(memory) => write!(out, "&{memory}"),
            Argument::Writes(array) => write!(out, "&mut a{}", array.0),
        }
    }
}

fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Op {
    fn fmt(&self, out: &mut Formatter) -> Result {
        match self {
            Op::Alias(a) => write!(out, "{a}"),
            Op::Unary(op, a) => write!(out, "{op:?} {a}"),
            Op::Binary(op, a, b) => write!(out, "{op:?} {a}, {b}"),
            Op::Compare(op, a, b) => write!(out, "{op:?} {a}, {b}"),
            Op::Select(condition, a, b) => write!(out, "{condition} ? {a} : {b}"),
            Op::Get(var) => write!(out, "v{}", var.0),
            Op::Load(memory, index) => write!(out, "{memory}[{index}]"),
            Op::Call(call) => write!(out, "{}({})", call.routine.name, joined(&call.arguments)),
            Op::Freeze(memory, length) => write!(out, "Freeze {memory}[..{length}]"),
        }
    }
}

impl Display for Kernel {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let vars = (0..).zip(&self.vars).filter(|(_, var)| var.visible).map(|(index, _)| format!("v{index}"));
        let arrays = (0..).zip(&self.arrays).filter(|(_, array)| array.visible).map(|(index, _)| format!("a{index}"));
        writeln!(out, "Kernel({})", joined(vars.chain(arrays)))?;
        write_block(out, &self.body, 1)?;
        for (index, function) in self.functions.iter().enumerate() {
            writeln!(out, "Function f{index}({})", joined(function.parameters.iter().copied().map(Operand::Temp)))?;
            write_block(out, &function.body, 1)?;
        }
        Ok(())
    }
}

fn write_block(out: &mut Formatter, block: &[Stmt], depth: usize) -> Result {
    let indent = "  ".repeat(depth);
    for stmt in block {
        writeln!(out, "{indent}{}", heading(stmt))?;
        for (position, inner) in stmt.blocks().enumerate() {
            if position > 0 && !inner.is_empty() {
                writeln!(out, "{indent}Else")?;
            }
            write_block(out, inner, depth + 1)?;
        }
    }
    Ok(())
}

fn heading(stmt: &Stmt) -> String {
    let counting = |each: &For| format!("L{} t{} in {}..{}", each.label.0, each.index.0, each.from, each.to);
    match stmt {
        Stmt::Let(temp, op) => format!("t{} = {op}", temp.0),
        Stmt::Set(var, value) => format!("v{} <- {value}", var.0),
        Stmt::Store { array, index, value } => format!("a{}[{index}] <- {value}", array.0),
        Stmt::Allocate { array, length, keep, .. } => {
            format!("{} a{}[..{length}]", if *keep { "Grow" } else { "Allocate" }, array.0)
        }
        Stmt::Copy { to, from, length, .. } => format!("Copy a{} <- {from}[..{length}]", to.0),
        Stmt::Move { to, from } => format!("Move a{} <- a{}", to.0, from.0),
        Stmt::If { condition, .. } => format!("If {condition}"),
        Stmt::Scope(label, _) => format!("Scope L{}", label.0),
        Stmt::Loop(label, _) => format!("Loop L{}", label.0),
        Stmt::For(each) => format!("For {}", counting(each)),
        Stmt::Skeleton(skeleton) => format!("SkeletonExpr {} {}", skeleton.name.name(), counting(&skeleton.each)),
        Stmt::Break(label) => format!("Break L{}", label.0),
        Stmt::Check(condition, exit) => format!("Check {condition} else e{}", exit.0),
        Stmt::Poll(exit) => format!("Poll e{}", exit.0),
        Stmt::Exit(exit) => format!("Exit e{}", exit.0),
        Stmt::Invoke { function, arguments, results } => {
            format!("{} = f{}({})", joined(results.iter().copied().map(Operand::Temp)), function.0, joined(arguments))
        }
        Stmt::Return(values) => format!("Return {}", joined(values)),
    }
}
