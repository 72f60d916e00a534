//! Lets a loop assign the fields of an environment, such as `self$total` in an R6 method, as it assigns variables.

use std::rc::Rc;

use alchemy_air::services::field_variable;
use alchemy_air::tree::{Expr, Name, Node, ParamExpr};

/// The code with each field that it assigns in an environment turned into one [`field_variable`]. Every node keeps
/// its source, so R still runs the user's own code.
pub fn with_field_variables(code: &Rc<Node>, holds_environment: impl Fn(&Name) -> bool) -> Rc<Node> {
    let (mut fields, mut replaced) = (Vec::new(), Vec::new());
    code.contains(&mut |node| {
        match &node.expr {
            Expr::ForStmt { itervar, .. } => replaced.push(itervar.clone()),
            Expr::AssignStmt { target, .. } => match assigned_field(target) {
                Some(field) => fields.push(field),
                None => replaced.extend(target.assigned_variable().cloned()),
            },
            _ => {}
        }
        false
    });
    fields.retain(|(owner, _)| !replaced.contains(owner) && holds_environment(owner));
    if fields.is_empty() { code.clone() } else { rewrite(code, &fields) }
}

/// The owner and field in `owner$field`.
fn as_field(node: &Node) -> Option<(Name, Name)> {
    match &node.expr {
        Expr::FuncCall { params, .. } if node.function_name() == Some("$") && params.len() == 2 => {
            Some((params[0].value.as_symbol()?.clone(), params[1].value.as_name()?.clone()))
        }
        _ => None,
    }
}

fn assigned_field(target: &Node) -> Option<(Name, Name)> {
    let Expr::FuncCall { params, .. } = &target.expr else { return None };
    as_field(target).or_else(|| assigned_field(&params.first()?.value))
}

fn rewrite(node: &Rc<Node>, fields: &[(Name, Name)]) -> Rc<Node> {
    let again = |child: &Rc<Node>| rewrite(child, fields);
    let expr = match &node.expr {
        _ if let Some((owner, field)) = as_field(node).filter(|field| fields.contains(field)) => {
            Expr::SymbolExpr(field_variable(&owner, &field))
        }
        Expr::FuncCall { funcexpr, params } => Expr::FuncCall {
            funcexpr: funcexpr.clone(),
            params: params
                .iter()
                .map(|param| ParamExpr { name: param.name.clone(), value: again(&param.value) })
                .collect(),
        },
        Expr::BlockStmt(statements) => Expr::BlockStmt(statements.iter().map(again).collect()),
        Expr::AssignStmt { operator, target, value } => {
            Expr::AssignStmt { operator: *operator, target: again(target), value: again(value) }
        }
        Expr::IfStmt { condition, then, otherwise } => {
            Expr::IfStmt { condition: again(condition), then: again(then), otherwise: otherwise.as_ref().map(again) }
        }
        Expr::ForStmt { itervar, sequence, body } => {
            Expr::ForStmt { itervar: itervar.clone(), sequence: again(sequence), body: again(body) }
        }
        Expr::WhileStmt { condition, body } => Expr::WhileStmt { condition: again(condition), body: again(body) },
        Expr::RepeatStmt { body } => Expr::RepeatStmt { body: again(body) },
        _ => return node.clone(),
    };
    Rc::new(Node { expr, attributes: node.attributes.clone(), source: node.source })
}
