//! The text form of a tree, one node a line, for logs and tests.

use std::fmt::{Display, Formatter, Result};

use crate::tree::{Constant, Expr, Node};

impl Display for Node {
    fn fmt(&self, out: &mut Formatter) -> Result {
        write_node(out, self, 0)
    }
}

impl Display for Constant {
    fn fmt(&self, out: &mut Formatter) -> Result {
        fn or_missing(value: Option<impl std::fmt::Debug>) -> String {
            value.map_or("NA".into(), |value| format!("{value:?}"))
        }
        match self {
            Constant::Null => write!(out, "null"),
            Constant::Logical(value) => write!(out, "logical {}", or_missing(*value)),
            Constant::Integer(value) => write!(out, "integer {}", or_missing(*value)),
            Constant::Real(value) => write!(out, "real {value:?}"),
            Constant::Complex(real, imaginary) => write!(out, "complex {real:?} {imaginary:?}"),
            Constant::String(value) => write!(out, "string {}", or_missing(value.as_ref())),
        }
    }
}

fn write_node(out: &mut Formatter, node: &Node, depth: usize) -> Result {
    let heading = match &node.expr {
        Expr::SymbolExpr(name) => format!("SymbolExpr {name}"),
        Expr::EmptyExpr => "EmptyExpr".into(),
        Expr::ConstantExpr(constant) => format!("ConstantExpr {constant}"),
        Expr::Storage(_) => "AIRVectorStorage".into(),
        Expr::FuncCall { .. } => "FuncCall".into(),
        Expr::FuncDef(definition) => {
            format!("FuncDef {}", definition.formals.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(", "))
        }
        Expr::BlockStmt(_) => "BlockStmt".into(),
        Expr::AssignStmt { operator, .. } => format!("AssignStmt {}", operator.name()),
        Expr::IfStmt { .. } => "IfStmt".into(),
        Expr::ForStmt { itervar, .. } => format!("ForStmt {itervar}"),
        Expr::WhileStmt { .. } => "WhileStmt".into(),
        Expr::RepeatStmt { .. } => "RepeatStmt".into(),
        Expr::BreakStmt => "BreakStmt".into(),
        Expr::NextStmt => "NextStmt".into(),
    };
    let indent = "  ".repeat(depth);
    writeln!(out, "{indent}{heading}")?;
    let Expr::FuncCall { funcexpr, params } = &node.expr else {
        return node.children().into_iter().try_for_each(|child| write_node(out, child, depth + 1));
    };
    write_node(out, funcexpr, depth + 1)?;
    params.iter().try_for_each(|param| {
        writeln!(out, "{indent}  ParamExpr{}", param.name.as_ref().map_or(String::new(), |name| format!(" {name}")))?;
        write_node(out, &param.value, depth + 2)
    })
}
