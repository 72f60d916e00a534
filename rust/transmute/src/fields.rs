//! Lets a loop assign in other environments as it assigns its own variables: fields such as `self$total` in an R6
//! method, and the targets of `<<-`.

use std::rc::Rc;

use alchemy_air::services::{self, ENCLOSURE, field_variable};
use alchemy_air::tree::{Assignment, Expr, Name, Node, ParamExpr};

/// The code with each field that it assigns in an environment turned into one [`field_variable`]. Every node keeps
/// its source, so R still runs the user's own code.
pub fn with_field_variables(code: &Rc<Node>, holds_environment: impl Fn(&Name) -> bool) -> Rc<Node> {
    let (mut fields, mut replaced) = (Vec::new(), Vec::new());
    code.contains(&mut |node| {
        match &node.expr {
            Expr::ForStmt { itervar, .. } => replaced.push(itervar.clone()),
            Expr::AssignStmt { operator: Assignment::Enclosing, target, .. } => {
                fields.extend(target.assigned_variable().map(|name| (ENCLOSURE.into(), name.clone())));
            }
            Expr::AssignStmt { target, .. } => match assigned_field(target) {
                Some(field) => fields.push(field),
                None => replaced.extend(target.assigned_variable().cloned()),
            },
            _ => {}
        }
        false
    });
    let owners: Vec<Name> = fields.iter().map(|(owner, _)| owner.clone()).collect();
    fields.retain(|(owner, field)| match &**owner {
        ENCLOSURE => !replaced.contains(field) && !owners.contains(field),
        _ => !replaced.contains(owner) && holds_environment(owner),
    });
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
    let is_enclosed = |name: &Name| fields.iter().any(|(owner, field)| &**owner == ENCLOSURE && field == name);
    let expr = match &node.expr {
        _ if let Some((owner, field)) = as_field(node).filter(|field| fields.contains(field)) => {
            Expr::SymbolExpr(field_variable(&owner, &field))
        }
        Expr::SymbolExpr(name) if is_enclosed(name) => Expr::SymbolExpr(field_variable(ENCLOSURE, name)),
        Expr::FuncCall { funcexpr, params } if matches!(node.function_name(), Some("$" | "@")) && params.len() == 2 => {
            let object = ParamExpr { name: None, value: again(&params[0].value) };
            Expr::FuncCall { funcexpr: funcexpr.clone(), params: vec![object, params[1].clone()] }
        }
        Expr::FuncCall { .. } if matches!(node.function_name(), Some("::" | "~" | "missing")) => return node.clone(),
        Expr::FuncCall { funcexpr, params } => Expr::FuncCall {
            funcexpr: funcexpr.clone(),
            params: params
                .iter()
                .map(|param| ParamExpr { name: param.name.clone(), value: again(&param.value) })
                .collect(),
        },
        Expr::BlockStmt(statements) => Expr::BlockStmt(statements.iter().map(again).collect()),
        Expr::AssignStmt { operator, target, value } => {
            let target = again(target);
            let is_variable = target
                .assigned_variable()
                .and_then(|name| services::as_field(name))
                .is_some_and(|(owner, _)| owner == ENCLOSURE);
            Expr::AssignStmt {
                operator: if is_variable { Assignment::Arrow } else { *operator },
                target,
                value: again(value),
            }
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
