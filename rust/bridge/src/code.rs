//! R's language objects to AIR's tree, and back without loss.

use std::cell::RefCell;
use std::rc::Rc;

use alchemy_air::tree::{Constant, Expr, FuncDef, Handle, MAX_DEPTH, Name, Node, ParamExpr};
use alchemy_air::value::NA_INTEGER;
use rustc_hash::FxHashMap;

use crate::r::{Kind, Protected, Sexp};

/// Code with more nodes than this is left to R.
const MOST_NODES: usize = 200_000;
const MOST_REMEMBERED: usize = 4096;

/// The code is past [`MAX_DEPTH`] or [`MOST_NODES`].
#[derive(Clone, Copy, Debug)]
pub struct TooLarge;

/// The tree refers to parts of `expr`, which must outlive it.
pub fn read(expr: Sexp) -> Result<Rc<Node>, TooLarge> {
    Reader { nodes_left: MOST_NODES }.node(expr, MAX_DEPTH)
}

pub fn object(handle: Handle) -> Sexp {
    // SAFETY: handles are made by `read` alone, from objects that outlive their tree.
    unsafe { Sexp::from_address(handle.0) }
}

/// The R code that a node was read from.
pub fn source(node: &Node) -> Sexp {
    object(node.source.expect("the node was read from R"))
}

/// A closure's formals and body, and what keeps them alive.
pub struct Definition {
    pub tree: Option<Rc<FuncDef>>,
    pub formals: Protected,
    pub body: Protected,
}

/// Closures that were made from the same code get the same tree, so guesses about it carry over between compilations.
pub fn definition(closure: Sexp) -> Rc<Definition> {
    thread_local!(static KNOWN: RefCell<FxHashMap<(Sexp, Sexp), Rc<Definition>>> = RefCell::default());
    let (formals, body) = (closure.formals(), closure.body());
    if let Some(known) = KNOWN.with_borrow(|known| known.get(&(formals, body)).cloned()) {
        return known;
    }
    let readable = !crate::hook::folds_negative_zero(body) && !crate::hook::folds_negative_zero(formals);
    let tree =
        Reader { nodes_left: MOST_NODES }.function(formals, body, None, MAX_DEPTH).ok().flatten().filter(|_| readable);
    let definition = Rc::new(Definition { tree, formals: Protected::new(formals), body: Protected::new(body) });
    KNOWN.with_borrow_mut(|known| {
        if known.len() >= MOST_REMEMBERED {
            known.clear();
        }
        known.insert((formals, body), definition.clone());
    });
    definition
}

struct Reader {
    nodes_left: usize,
}

impl Reader {
    fn node(&mut self, expr: Sexp, depth: usize) -> Result<Rc<Node>, TooLarge> {
        self.nodes_left = self.nodes_left.checked_sub(1).ok_or(TooLarge)?;
        let depth = depth.checked_sub(1).ok_or(TooLarge)?;
        let mut attributes = Vec::new();
        let read = match expr.kind() {
            Kind::Symbol if expr == Sexp::missing_arg() => Some(Expr::EmptyExpr),
            Kind::Symbol => expr.name().map(|name| Expr::SymbolExpr(name.into())),
            Kind::Call => match self.params(expr.attributes(), depth)? {
                Some(own) => self.call(expr, depth)?.inspect(|_| attributes = own),
                None => None,
            },
            _ => constant(expr).map(Expr::ConstantExpr),
        };
        let handle = Handle(expr.address());
        Ok(Rc::new(Node { expr: read.unwrap_or(Expr::Storage(handle)), attributes, source: Some(handle) }))
    }

    /// `None` if a name is not UTF-8.
    fn params(&mut self, items: crate::r::Items, depth: usize) -> Result<Option<Vec<ParamExpr>>, TooLarge> {
        let mut params = Vec::new();
        for item in items {
            let Some(name) = item.tag.map_or(Some(None), |tag| tag.name().map(|name| Some(name.into()))) else {
                return Ok(None);
            };
            params.push(ParamExpr { name, value: self.node(item.value, depth)? });
        }
        Ok(Some(params))
    }

    fn call(&mut self, call: Sexp, depth: usize) -> Result<Option<Expr>, TooLarge> {
        if call.callee_name() == Some("function")
            && matches!(call.len(), 3 | 4)
            && call.arguments().all(|item| item.tag.is_none())
            && let (Some(formals), Some(body)) = (call.argument(0), call.argument(1))
            && matches!(formals.kind(), Kind::Null | Kind::Pairlist)
            && let Some(definition) = self.function(formals, body, call.argument(2), depth)?
        {
            return Ok(Some(Expr::FuncDef(definition)));
        }
        let funcexpr = self.node(call.car(), depth)?;
        Ok(self.params(call.arguments(), depth)?.map(|params| Node::call(funcexpr, params)))
    }

    fn function(
        &mut self,
        formals: Sexp,
        body: Sexp,
        srcref: Option<Sexp>,
        depth: usize,
    ) -> Result<Option<Rc<FuncDef>>, TooLarge> {
        let named = |params: Vec<ParamExpr>| params.into_iter().map(|param| Some((param.name?, param.value))).collect();
        let Some(formals) = self.params(formals.items(), depth)?.filter(|_| !formals.has_attributes()).and_then(named)
        else {
            return Ok(None);
        };
        let srcref = srcref.map(|srcref| self.node(srcref, depth)).transpose()?;
        Ok(Some(Rc::new(FuncDef { formals, body: self.node(body, depth)?, srcref })))
    }
}

fn constant(value: Sexp) -> Option<Constant> {
    let integer = || Some(value.integer_at(0)).filter(|&integer| i64::from(integer) != NA_INTEGER);
    Some(match value.kind() {
        Kind::Null => Constant::Null,
        Kind::Logical | Kind::Integer | Kind::Double | Kind::Complex | Kind::String
            if value.len() != 1 || value.has_attributes() =>
        {
            return None;
        }
        Kind::Logical => Constant::Logical(integer().map(|holds| holds != 0)),
        Kind::Integer => Constant::Integer(integer()),
        Kind::Double => Constant::Real(value.double_at(0)),
        Kind::Complex => Constant::Complex(value.complex_at(0)[0], value.complex_at(0)[1]),
        Kind::String if value.element(0) == Sexp::na_string() => Constant::String(None),
        Kind::String => Constant::String(Some(ascii_text(value.element(0))?)),
        _ => return None,
    })
}

/// The text of an element of a character vector, if it is ASCII and not NA.
pub fn ascii_text(string: Sexp) -> Option<Name> {
    let bytes = Some(string.bytes()).filter(|bytes| bytes.is_ascii() && string != Sexp::na_string())?;
    std::str::from_utf8(bytes).ok().map(Name::from)
}

/// A new language object that is identical to the one that the tree was read from.
pub fn write(node: &Node) -> Protected {
    let unnamed = |values: Vec<Protected>| values.into_iter().map(|value| (None, value)).collect::<Vec<_>>();
    let keyword = |name: &str, rest: Vec<Protected>| call(Protected::new(Sexp::symbol(name)), unnamed(rest));
    let children = || node.children().into_iter().map(|child| write(child));
    let written = match &node.expr {
        Expr::SymbolExpr(name) => Protected::new(Sexp::symbol(name)),
        Expr::EmptyExpr => Protected::new(Sexp::missing_arg()),
        Expr::ConstantExpr(constant) => Protected::new(write_constant(constant)),
        Expr::Storage(handle) => Protected::new(object(*handle)),
        Expr::FuncCall { funcexpr, params } => {
            call(write(funcexpr), params.iter().map(|param| (param.name.as_ref(), write(&param.value))).collect())
        }
        Expr::FuncDef(definition) => {
            let formals =
                pairlist(definition.formals.iter().map(|(name, default)| (Some(name), write(default))).collect());
            let rest = [&definition.body].into_iter().chain(&definition.srcref).map(|part| write(part));
            keyword("function", [formals].into_iter().chain(rest).collect())
        }
        Expr::ForStmt { itervar, .. } => {
            keyword("for", [Protected::new(Sexp::symbol(itervar))].into_iter().chain(children()).collect())
        }
        _ => keyword(node.function_name().expect("every other node is a call"), children().collect()),
    };
    for ParamExpr { name, value } in &node.attributes {
        written.set_attribute(Sexp::symbol(name.as_ref().expect("an attribute has a name")), *write(value));
    }
    written
}

fn pairlist(items: Vec<(Option<&Name>, Protected)>) -> Protected {
    items.into_iter().rev().fold(Protected::new(Sexp::null()), |rest, (name, value)| {
        let cell = Protected::new(Sexp::cons(*value, *rest));
        name.into_iter().for_each(|name| cell.set_tag(Sexp::symbol(name)));
        cell
    })
}

fn call(function: Protected, arguments: Vec<(Option<&Name>, Protected)>) -> Protected {
    Protected::new(Sexp::call_with(*function, *pairlist(arguments)))
}

fn write_constant(constant: &Constant) -> Sexp {
    match constant {
        Constant::Null => Sexp::null(),
        Constant::Logical(value) => value.map_or_else(Sexp::na_logical, Sexp::logical),
        Constant::Integer(value) => Sexp::integer(value.unwrap_or(i32::MIN)),
        Constant::Real(value) => Sexp::double(*value),
        Constant::Complex(real, imaginary) => Sexp::complex(*real, *imaginary),
        Constant::String(text) => text.as_deref().map_or_else(|| Sexp::string_of(Sexp::na_string()), Sexp::string),
    }
}
