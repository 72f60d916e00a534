//! Calls: finding the function, and applying it if it is a builtin.

use std::rc::Rc;

use alchemy_air::services::{Answer, Question};
use alchemy_air::tree::{FuncDef, Node, ParamExpr};
use alchemy_air::value::Value;
use alchemy_builtins::arguments::{Arguments, DOTS, Supplied, match_arguments};
use alchemy_builtins::caller::{Caller, Promise};
use alchemy_builtins::functions::{complex, formal_names};
use alchemy_builtins::series::{self, Evaluator};
use alchemy_builtins::table::{self, Builtin, Meaning, REFUSED};
use alchemy_builtins::{Outcome, unsupported};

use super::evaluate::Use;
use super::promises::Role;
use super::scopes::{Enclosure, SITE, ScopeId};
use super::{Specialiser, not_compiled};

const IMPLICIT_CLASSES: [&str; 7] = ["default", "numeric", "double", "integer", "logical", "character", "matrix"];

#[derive(Clone)]
pub enum Callable {
    Closure(Rc<FuncDef>, Enclosure),
    Builtin(&'static Builtin),
}

impl Specialiser<'_, '_> {
    pub(super) fn callable(&mut self, callable: Callable) -> Value {
        let same = |known: &Callable| match (known, &callable) {
            (Callable::Builtin(a), Callable::Builtin(b)) => a.name == b.name,
            (Callable::Closure(a, here), Callable::Closure(b, there)) => Rc::ptr_eq(a, b) && here == there,
            _ => false,
        };
        Value::Function(self.callables.iter().position(same).unwrap_or_else(|| {
            self.callables.push(callable.clone());
            self.callables.len() - 1
        }))
    }

    pub(super) fn require_builtin(&mut self, name: &str) -> Outcome<()> {
        let function = self.function_named(&name.into())?;
        match self.callables[function] {
            Callable::Builtin(builtin) if builtin.name == name => Ok(()),
            _ => unsupported(format!("`{name}` has been redefined")),
        }
    }

    pub(super) fn call_node(
        &mut self,
        node: &Rc<Node>,
        funcexpr: &Rc<Node>,
        params: &[ParamExpr],
        usage: Use,
    ) -> Outcome<Value> {
        let function = match funcexpr.as_name() {
            // R's compiler builds operators in, so whether it would see a new definition depends on when it ran.
            Some(name) if table::find(name).is_some_and(is_built_into_bytecode) => {
                self.require_builtin(name)?;
                self.function_named(name)?
            }
            Some(name) => self.function_named(name)?,
            None => match self.operand(funcexpr)? {
                Value::Function(function) => function,
                _ => return unsupported("a function is not known when compiling"),
            },
        };
        let builtin = if let Callable::Builtin(builtin) = self.callables[function] { Some(builtin) } else { None };
        if let Some(Builtin { name, meaning: Meaning::Syntax, .. }) = builtin {
            return self.syntax(node, name, params, usage);
        }
        if let (Some("length"), [only]) = (builtin.map(|builtin| builtin.name), params)
            && let Some(length) = self.journalled_length(&only.value)
        {
            return length;
        }
        let chooses = builtin.is_some_and(|builtin| builtin.name == "switch") && self.may_assign;
        let mut arguments = Vec::new();
        for (at, ParamExpr { name, value }) in params.iter().enumerate() {
            if value.as_symbol().is_some_and(|name| &**name == DOTS) {
                arguments.extend(self.dots()?);
            } else {
                let role = if chooses && at > 0 {
                    Role::Case(if usage == Use::Effect { usage } else { Use::Value })
                } else {
                    Role::Supplied
                };
                arguments.push(Supplied {
                    name: name.clone(),
                    value: (!value.is_empty()).then(|| self.promise_for(value, role)),
                });
            }
        }
        if chooses {
            self.force_assigned_arguments(node);
        }
        let is_inlined_by_r = |name: &&str| funcexpr.as_name().is_some_and(|called| **called == **name);
        if builtin.map(|builtin| builtin.name).filter(is_inlined_by_r).and_then(series::limit).is_some()
            && let ([Supplied { value: Some(only), .. }], [written]) = (&arguments[..], params)
            && written.value.as_symbol().is_none_or(|name| &**name != DOTS)
        {
            self.force(*only)?;
            self.e.evaluator = self.evaluator();
        }
        self.e.place = self.place_of(node);
        let value = self.apply(function, arguments);
        self.e.evaluator = Evaluator::default();
        value
    }

    /// R compiles functions at top level by their second call, but a vector expression may run only once.
    fn evaluator(&mut self) -> Evaluator {
        // A map's own function is the first to be inlined.
        let own = if self.commits { SITE } else { ScopeId(1) };
        if self.is_expression {
            Evaluator::Unknown
        } else if !self.is_written_in(own) || matches!(self.e.services.ask(Question::IsBytecode).answer, Answer::Yes) {
            Evaluator::Bytecode
        } else {
            Evaluator::Builtin
        }
    }

    fn syntax(&mut self, node: &Rc<Node>, name: &str, params: &[ParamExpr], usage: Use) -> Outcome<Value> {
        let operands: Vec<_> = params.iter().map(|param| &param.value).collect();
        let value = match (name, &operands[..]) {
            ("return", []) => {
                self.visible = Some(true);
                return self.leave(Value::Null, usage);
            }
            ("return", [value]) => return self.operand(value).and_then(|value| self.leave(value, usage)),
            ("$", [object, field]) if let Some(field) = field.as_name() => {
                let object = self.operand(object)?;
                self.e.place = self.place_of(node);
                self.field(&object, field)
            }
            ("@", [object, slot]) if let Some(slot) = slot.as_name() => {
                let object = self.operand(object)?;
                let probe = self.probe_of(&object).map_or_else(|| unsupported(not_compiled("@")), Ok)?;
                self.input(Question::Slot(probe, slot.clone()), slot)
            }
            ("::", [package, name]) if let (Some(package), Some(name)) = (package.as_name(), name.as_name()) => {
                self.input(Question::Exported(package.clone(), name.clone()), name)
            }
            ("missing", [name]) if let Some(name) = name.as_symbol() => self.is_missing(name),
            _ => unsupported(not_compiled(name)),
        };
        self.visible = Some(true);
        value
    }

    pub(super) fn apply(&mut self, function: usize, arguments: Vec<Supplied<Promise>>) -> Outcome<Value> {
        match self.callables[function].clone() {
            Callable::Builtin(builtin) => self.apply_builtin(builtin, arguments),
            Callable::Closure(definition, enclosure) => {
                let formals: Vec<&str> = definition.formals.iter().map(|(name, _)| &**name).collect();
                let matched = match_arguments(&mut self.e, &formals, arguments)?;
                if self.findings.recursive.contains_key(&Rc::as_ptr(&definition)) {
                    return self.invoke(&definition, enclosure, matched);
                }
                if self.activations.iter().any(|activation| Rc::ptr_eq(&activation.definition, &definition)) {
                    self.findings.recursive.entry(Rc::as_ptr(&definition)).or_default();
                    self.findings.grew = true;
                    return unsupported("a function calls itself");
                }
                self.inline(&definition, enclosure, matched)
            }
        }
    }

    fn apply_builtin(&mut self, builtin: &'static Builtin, arguments: Vec<Supplied<Promise>>) -> Outcome<Value> {
        if let Meaning::Strict(_) = builtin.meaning {
            arguments
                .iter()
                .filter_map(|argument| argument.value)
                .try_for_each(|promise| self.force(promise).map(drop))?;
        }
        let matched = match_arguments(&mut self.e, &formal_names(builtin), arguments)?;
        let given = builtin.formals.iter().zip(&matched.formals).filter(|(_, argument)| argument.is_some());
        if let Some(formal) = given.into_iter().find_map(|(formal, _)| formal.strip_prefix(REFUSED)) {
            return unsupported(format!("`{}` is not compiled with its argument `{formal}`", builtin.name));
        }
        for generic in builtin.generics {
            IMPLICIT_CLASSES.iter().chain(&["array"]).try_for_each(|class| self.require_no_method(generic, class))?;
        }
        let value = match builtin.meaning {
            Meaning::Syntax => unsupported(not_compiled(builtin.name)),
            Meaning::Lazy(meaning) => meaning(self, &matched),
            Meaning::Strict(meaning) => {
                let is_symbol = |promise: Promise| self.promises[promise.0].may_be_a_symbol();
                let symbols =
                    (0..matched.dots.len()).filter(|&at| matched.dots[at].value.is_some_and(is_symbol)).collect();
                let mut value = |promise: &Option<Promise>| {
                    promise.map(|promise| self.value_for(builtin, &matched, promise)).transpose()
                };
                let formals = matched.formals.iter().map(&mut value).collect::<Outcome<_>>()?;
                let dots =
                    matched.dots.iter().map(|dot| Ok(Supplied { name: dot.name.clone(), value: value(&dot.value)? }));
                let arguments = Arguments { formals, dots: dots.collect::<Outcome<_>>()?, symbols };
                let mut values = arguments.formals.iter().chain(arguments.dots.iter().map(|dot| &dot.value)).flatten();
                if values.any(is_complex) {
                    complex::call(&mut self.e, builtin.name, meaning, &arguments)
                } else {
                    meaning(&mut self.e, &arguments)
                }
            }
        };
        if builtin.ends_with_call {
            return value;
        }
        // Functions that pass an argument through leave it to that whether it prints.
        let passes_through = matches!(builtin.name, "switch" | "identity" | "force");
        self.visible = if passes_through { None } else { Some(!builtin.invisible) };
        value
    }
}

fn is_built_into_bytecode(builtin: &Builtin) -> bool {
    matches!(builtin.meaning, Meaning::Syntax)
        || builtin.name == "switch"
        || !builtin.name.starts_with(char::is_alphabetic)
}

fn is_complex(value: &Value) -> bool {
    if let Value::OrNull { value, .. } = value { is_complex(value) } else { matches!(value, Value::Complex(_)) }
}
