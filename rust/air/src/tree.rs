//! R code as a tree, under the ALCHEMY paper's node names.

use std::rc::Rc;

pub type Name = Rc<str>;

/// Deeper code is left to R, which keeps every recursion over a tree within the C stack.
pub const MAX_DEPTH: usize = 200;

/// Stands for an R object that stays where it is. Only the bridge can look behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(pub usize);

#[derive(Debug)]
pub struct Node {
    pub expr: Expr,
    /// Such as source references, or the class of a formula.
    pub attributes: Vec<ParamExpr>,
    /// The R object that the node was read from.
    pub source: Option<Handle>,
}

/// A call has a node of its own kind only if it is well formed. Any other is a `FuncCall`.
#[derive(Debug)]
pub enum Expr {
    SymbolExpr(Name),
    /// An argument left out, as in `m[i, ]`, or a formal without a default.
    EmptyExpr,
    ConstantExpr(Constant),
    /// A proxy for any other value in the code, however large.
    Storage(Handle),
    FuncCall {
        funcexpr: Rc<Node>,
        params: Vec<ParamExpr>,
    },
    FuncDef(Rc<FuncDef>),
    BlockStmt(Statements),
    AssignStmt {
        operator: Assignment,
        target: Rc<Node>,
        value: Rc<Node>,
    },
    IfStmt {
        condition: Rc<Node>,
        then: Rc<Node>,
        otherwise: Option<Rc<Node>>,
    },
    ForStmt {
        itervar: Name,
        sequence: Rc<Node>,
        body: Rc<Node>,
    },
    WhileStmt {
        condition: Rc<Node>,
        body: Rc<Node>,
    },
    RepeatStmt {
        body: Rc<Node>,
    },
    BreakStmt,
    NextStmt,
}

pub type Statements = Rc<[Rc<Node>]>;

#[derive(Clone, Debug)]
pub struct ParamExpr {
    pub name: Option<Name>,
    pub value: Rc<Node>,
}

#[derive(Debug)]
pub struct FuncDef {
    pub formals: Vec<(Name, Rc<Node>)>,
    pub body: Rc<Node>,
    /// The parser's fourth element of a `function` call.
    pub srcref: Option<Rc<Node>>,
}

/// `NULL`, or a vector of length one without attributes.
#[derive(Clone, Debug)]
pub enum Constant {
    Null,
    Logical(Option<bool>),
    Integer(Option<i32>),
    Real(f64),
    Complex(f64, f64),
    /// ASCII only: a proxy keeps the declared encoding of any other string.
    String(Option<Name>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignment {
    Arrow,
    Equals,
    Enclosing,
}

impl Assignment {
    pub fn name(self) -> &'static str {
        match self {
            Assignment::Arrow => "<-",
            Assignment::Equals => "=",
            Assignment::Enclosing => "<<-",
        }
    }
}

impl Node {
    pub fn new(expr: Expr) -> Rc<Node> {
        Rc::new(Node { expr, attributes: Vec::new(), source: None })
    }

    pub fn symbol(name: &str) -> Rc<Node> {
        Node::new(Expr::SymbolExpr(name.into()))
    }

    /// A call, under the node of its own kind if it has one.
    pub fn call(funcexpr: Rc<Node>, params: Vec<ParamExpr>) -> Expr {
        let unnamed = params.iter().all(|param| param.name.is_none() && !param.value.is_empty());
        let values: Vec<Rc<Node>> = params.iter().map(|param| param.value.clone()).collect();
        let assign = |operator, target: &Rc<Node>, value: &Rc<Node>| Expr::AssignStmt {
            operator,
            target: target.clone(),
            value: value.clone(),
        };
        match (funcexpr.as_symbol().filter(|_| unnamed).map(|name| &**name), &values[..]) {
            (Some("{"), _) => Expr::BlockStmt(values.into()),
            (Some("<-"), [target, value]) => assign(Assignment::Arrow, target, value),
            (Some("="), [target, value]) => assign(Assignment::Equals, target, value),
            (Some("<<-"), [target, value]) => assign(Assignment::Enclosing, target, value),
            (Some("if"), [condition, then, rest @ ..]) if rest.len() < 2 => {
                Expr::IfStmt { condition: condition.clone(), then: then.clone(), otherwise: rest.first().cloned() }
            }
            (Some("for"), [variable, sequence, body]) if let Some(name) = variable.as_symbol() => {
                Expr::ForStmt { itervar: name.clone(), sequence: sequence.clone(), body: body.clone() }
            }
            (Some("while"), [condition, body]) => Expr::WhileStmt { condition: condition.clone(), body: body.clone() },
            (Some("repeat"), [body]) => Expr::RepeatStmt { body: body.clone() },
            (Some("break"), []) => Expr::BreakStmt,
            (Some("next"), []) => Expr::NextStmt,
            _ => Expr::FuncCall { funcexpr, params },
        }
    }

    pub fn as_symbol(&self) -> Option<&Name> {
        if let Expr::SymbolExpr(name) = &self.expr { Some(name) } else { None }
    }

    /// The text of a symbol or a string, as after `$` or before `<-`.
    pub fn as_name(&self) -> Option<&Name> {
        match &self.expr {
            Expr::SymbolExpr(name) | Expr::ConstantExpr(Constant::String(Some(name))) => Some(name),
            _ => None,
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self.expr, Expr::EmptyExpr)
    }

    pub fn is_loop(&self) -> bool {
        matches!(self.expr, Expr::ForStmt { .. } | Expr::WhileStmt { .. } | Expr::RepeatStmt { .. })
    }

    /// The name of the function that R calls to evaluate the node.
    pub fn function_name(&self) -> Option<&str> {
        Some(match &self.expr {
            Expr::SymbolExpr(_) | Expr::EmptyExpr | Expr::ConstantExpr(_) | Expr::Storage(_) => return None,
            Expr::FuncCall { funcexpr, .. } => funcexpr.as_symbol()?,
            Expr::FuncDef(_) => "function",
            Expr::BlockStmt(_) => "{",
            Expr::AssignStmt { operator, .. } => operator.name(),
            Expr::IfStmt { .. } => "if",
            Expr::ForStmt { .. } => "for",
            Expr::WhileStmt { .. } => "while",
            Expr::RepeatStmt { .. } => "repeat",
            Expr::BreakStmt => "break",
            Expr::NextStmt => "next",
        })
    }

    /// The code directly inside the node, in the order written.
    pub fn children(&self) -> Vec<&Rc<Node>> {
        match &self.expr {
            Expr::FuncCall { funcexpr, params } => {
                [funcexpr].into_iter().chain(params.iter().map(|param| &param.value)).collect()
            }
            Expr::FuncDef(definition) => {
                definition.formals.iter().map(|(_, default)| default).chain([&definition.body]).collect()
            }
            Expr::BlockStmt(statements) => statements.iter().collect(),
            Expr::IfStmt { condition, then, otherwise } => [condition, then].into_iter().chain(otherwise).collect(),
            Expr::AssignStmt { target: first, value: second, .. }
            | Expr::ForStmt { sequence: first, body: second, .. }
            | Expr::WhileStmt { condition: first, body: second } => vec![first, second],
            Expr::RepeatStmt { body } => vec![body],
            _ => Vec::new(),
        }
    }

    /// Whether this node, or any inside it, passes the test.
    pub fn contains(&self, test: &mut impl FnMut(&Node) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.contains(test))
    }

    /// The variable that an assignment to this target changes: `x` for `x$a[i]`.
    pub fn assigned_variable(&self) -> Option<&Name> {
        match &self.expr {
            Expr::FuncCall { params, .. } => params.first()?.value.assigned_variable(),
            _ => self.as_name(),
        }
    }

    /// Adds the variables that the node may assign in the environment in which it runs.
    pub fn collect_assigned(&self, names: &mut Vec<Name>) {
        let assigned = match &self.expr {
            Expr::FuncDef(_) => return,
            Expr::AssignStmt { operator: Assignment::Enclosing, .. } => None,
            Expr::AssignStmt { target, .. } => target.assigned_variable(),
            Expr::ForStmt { itervar, .. } => Some(itervar),
            _ => None,
        };
        if let Some(name) = assigned
            && !names.contains(name)
        {
            names.push(name.clone());
        }
        self.children().into_iter().for_each(|child| child.collect_assigned(names));
    }

    /// The statements of a block, or else the node alone.
    pub fn statements(self: &Rc<Node>) -> Statements {
        match &self.expr {
            Expr::BlockStmt(statements) => statements.clone(),
            _ => Rc::new([self.clone()]),
        }
    }
}

/// Checks that the tree is within [`MAX_DEPTH`], that only calls and formals hold empty arguments, and that
/// every name has at least one character.
pub fn verify(node: &Node) -> Result<(), String> {
    verify_within(node, MAX_DEPTH)
}

fn verify_within(node: &Node, depth: usize) -> Result<(), String> {
    let Some(depth) = depth.checked_sub(1) else {
        return Err(format!("the code is nested more than {MAX_DEPTH} levels deep"));
    };
    let unnamed = match &node.expr {
        Expr::SymbolExpr(name) | Expr::ForStmt { itervar: name, .. } => name.is_empty(),
        Expr::FuncCall { params, .. } => params.iter().any(|param| param.name.as_deref() == Some("")),
        Expr::FuncDef(definition) => definition.formals.iter().any(|(name, _)| name.is_empty()),
        _ => false,
    };
    if unnamed {
        return Err("a name is empty".into());
    }
    let children = node.children();
    if !matches!(node.expr, Expr::FuncCall { .. } | Expr::FuncDef(_)) && children.iter().any(|child| child.is_empty()) {
        return Err("a statement has an empty part".into());
    }
    children.into_iter().try_for_each(|child| verify_within(child, depth))
}
