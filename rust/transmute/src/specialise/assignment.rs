//! Assignments to variables, and to parts of them.

use std::rc::Rc;

use alchemy_air::program::Cause;
use alchemy_air::shape::Path;
use alchemy_air::tree::{Assignment, Expr, Name, Node, ParamExpr};
use alchemy_air::typed::{Array, Operand, Range};
use alchemy_air::value::{Base, Class, Data, Value};
use alchemy_builtins::arguments::Supplied;
use alchemy_builtins::caller::Caller;
use alchemy_builtins::functions::combining::combine;
use alchemy_builtins::functions::complex;
use alchemy_builtins::{Outcome, Stop, assign, select, unsupported};

use super::Specialiser;
use super::evaluate::Use;
use super::scopes::SITE;

/// A vector inside a list's element is copied whole for each change, which R does not have to do.
const LONGEST_COPIED_FOR_A_CHANGE: i64 = 512;

/// One level of a target such as `x$a[i]`.
enum Step {
    Subset(Vec<Option<Value>>),
    Element(Vec<Option<Value>>),
    Field(Name),
    /// A replacement function such as `names<-`.
    Function(Name),
}

fn borrowed(subscripts: &[Option<Value>]) -> Vec<Option<&Value>> {
    subscripts.iter().map(Option::as_ref).collect()
}

impl Specialiser<'_, '_> {
    pub(super) fn assignment(&mut self, node: &Rc<Node>) -> Outcome<Value> {
        let (mut targets, mut source) = (Vec::new(), node);
        while let Expr::AssignStmt { operator, target, value } = &source.expr {
            if *operator == Assignment::Enclosing {
                return unsupported("`<<-` is not compiled");
            }
            self.require_builtin(operator.name())?;
            targets.push(target);
            source = value;
        }
        let names: Option<Vec<_>> = targets.iter().map(|target| target.as_name()).collect();
        match (names, &targets[..]) {
            (Some(names), _) => {
                let value = self.source(source, &names)?;
                let arrivals =
                    names.iter().map(|name| self.prepare_assignment(name, &value)).collect::<Outcome<Vec<_>>>()?;
                names.iter().zip(arrivals).for_each(|(name, arrival)| self.finish_assignment(name, arrival));
                if self.is_at_site() { Ok(Value::Null) } else { self.variable(names[0]) }
            }
            (None, [target]) => {
                let value = self.operand(source)?;
                // If the assignment turns out not to be compiled, none of its stores may stay.
                self.e.open();
                let outcome = self.assign_part(node, target, &value);
                if outcome.is_ok() {
                    self.e.dissolve()
                } else {
                    drop(self.e.close())
                }
                outcome.map(|()| value)
            }
            (None, _) => unsupported("a part of a variable is assigned in a chain of assignments"),
        }
    }

    pub(super) fn owns(&self, name: &Name) -> impl Fn(Array) -> bool + use<> {
        let own: Vec<Array> = self
            .owners
            .iter()
            .filter(|(_, owner)| owner.0 == self.scope && owner.1 == *name)
            .map(|(&array, _)| array)
            .collect();
        move |array| own.contains(&array)
    }

    fn source(&mut self, source: &Rc<Node>, targets: &[&Name]) -> Outcome<Value> {
        if let (Expr::FuncCall { params, .. }, [target]) = (&source.expr, targets)
            && let Some(function @ ("c" | "append")) = source.function_name()
            && matches!(&params[..], [first, _] if first.value.as_symbol() == Some(target))
            && params
                .iter()
                .all(|param| param.name.is_none() && param.value.as_symbol().is_none_or(|name| &**name != "..."))
            && self.require_builtin(function).is_ok()
        {
            let parts = params
                .iter()
                .map(|param| self.operand(&param.value).map(Supplied::unnamed))
                .collect::<Outcome<Vec<_>>>()?;
            self.e.place = self.place_of(source);
            let owns = self.owns(target);
            return combine(&mut self.e, &parts, &owns);
        }
        if self.is_at_site() { self.operand(source) } else { self.evaluate(source, Use::Value) }
    }

    fn assign_part(&mut self, node: &Rc<Node>, target: &Rc<Node>, value: &Value) -> Outcome<()> {
        let mut calls = Vec::new();
        let mut root = target;
        while let Expr::FuncCall { params, .. } = &root.expr
            && let [ParamExpr { name: None, value }, rest @ ..] = &params[..]
        {
            calls.push((root, rest));
            root = value;
        }
        let Some(name) = root.as_name() else { return unsupported("the target of an assignment is not a variable") };
        let steps = calls.into_iter().rev().map(|(call, rest)| self.step(call, rest)).collect::<Outcome<Vec<_>>>()?;
        self.e.place = self.place_of(node);
        if let [Step::Element(subscripts)] = &steps[..]
            && let Some(stored) = self.store_in_journal(name, subscripts.first().and_then(Option::as_ref), value)
        {
            return stored;
        }
        let old = self.variable(name)?;
        let new = self.replace(name, Some(Path::default()), &old, &steps, value, self.place_of(node))?;
        self.assign(name, &new)
    }

    fn step(&mut self, call: &Rc<Node>, rest: &[ParamExpr]) -> Outcome<Step> {
        let Some(function) = call.function_name() else { return unsupported("a replacement function has no name") };
        let setter: Name = format!("{function}<-").into();
        if !matches!(function, "[" | "[[" | "$") {
            return if rest.is_empty() {
                Ok(Step::Function(setter))
            } else {
                unsupported(super::not_compiled(&setter))
            };
        }
        self.require_builtin(function)?;
        self.require_builtin(&setter)?;
        if let ("$", [field]) = (function, rest) {
            return field
                .value
                .as_name()
                .map_or_else(|| unsupported("`$` is not followed by a name"), |name| Ok(Step::Field(name.clone())));
        }
        let subscript = |param: &ParamExpr| match &param.name {
            Some(_) => unsupported("a subscript has a name"),
            None => (!param.value.is_empty()).then(|| self.operand(&param.value)).transpose(),
        };
        let subscripts = rest.iter().map(subscript).collect::<Outcome<_>>()?;
        Ok(if function == "[" { Step::Subset(subscripts) } else { Step::Element(subscripts) })
    }

    /// `old` with a part replaced. `path` leads to it from the variable, if it does so through fields alone.
    fn replace(
        &mut self,
        name: &Name,
        path: Option<Path>,
        old: &Value,
        steps: &[Step],
        value: &Value,
        place: Path,
    ) -> Outcome<Value> {
        let [step, deeper @ ..] = steps else { return Ok(value.clone()) };
        self.require_own_methods(old, step)?;
        self.e.place = place;
        let value = &if deeper.is_empty() {
            value.clone()
        } else {
            let part = match step {
                Step::Subset(subscripts) => select::subset(&mut self.e, old, &borrowed(subscripts), true),
                Step::Element(subscripts) => select::extract(&mut self.e, old, &borrowed(subscripts)),
                Step::Field(field) => select::field(&mut self.e, old, field),
                Step::Function(setter) => unsupported(format!("`{setter}` is applied to a part")),
            }?;
            let field = match (old, step) {
                (Value::Record(record), Step::Field(_) | Step::Element(_)) => {
                    record.fields.iter().position(|field| *field == part)
                }
                _ => None,
            };
            let path = path.zip(field).map(|(path, at)| path.field(at));
            if let (None, Ok(length)) = (path, self.e.length(&part)) {
                self.e.require_within(
                    length,
                    Range::new(0, LONGEST_COPIED_FOR_A_CHANGE),
                    "a long vector inside a list is changed",
                )?;
            }
            self.replace(name, path, &part, deeper, value, place.child(steps.len()))?
        };
        self.e.place = place;
        let in_place = self.owns(name);
        let owns: assign::Owns = if path.is_some() { &in_place } else { &|_| false };
        let new = match step {
            Step::Subset(subscripts) | Step::Element(subscripts) if let Value::Complex(targets) = old => {
                let replace =
                    if matches!(step, Step::Subset(_)) { assign::replace_subset } else { assign::replace_element };
                let mut parts = complex::parts(&mut self.e, value)?;
                for (part, target) in parts.iter_mut().zip(targets.iter()) {
                    let target = target.clone().with(targets[0].attributes.clone()).into();
                    let changed = replace(&mut self.e, &target, &borrowed(subscripts), &part.clone().into(), owns)?;
                    *part = self.e.vector(&changed)?;
                }
                // R fills a gap with an NA whose imaginary part depends on its version.
                if parts[0].length() == targets[0].length() {
                    Ok(complex::joined(parts))
                } else {
                    unsupported("a complex vector grows")
                }
            }
            Step::Subset(subscripts) => assign::replace_subset(&mut self.e, old, &borrowed(subscripts), value, owns),
            Step::Element(subscripts) => assign::replace_element(&mut self.e, old, &borrowed(subscripts), value, owns),
            Step::Field(field) => assign::replace_field(&mut self.e, old, field, value, owns),
            Step::Function(setter) => {
                let function = Value::Function(self.function_named(setter)?);
                let value = Supplied { name: Some("value".into()), value: Some(self.promise_of(value.clone())) };
                let arguments = vec![Supplied::unnamed(self.promise_of(old.clone())), value];
                return self.call(&function, arguments);
            }
        }?;
        if let (Some(path), true) = (path, deeper.is_empty() && self.is_at_site()) {
            self.note_change_in_r(name, path, old, &new)?;
        }
        Ok(new)
    }

    fn require_own_methods(&mut self, old: &Value, step: &Step) -> Outcome<()> {
        let generic = match step {
            Step::Subset(_) => "[",
            Step::Element(_) => "[[",
            Step::Field(_) => "$",
            Step::Function(_) => return Ok(()),
        };
        match old.class() {
            Class::Plain => Ok(()),
            Class::Series | Class::Table => unsupported("a time series, tibble or data.table is changed"),
            class => [generic.to_owned(), format!("{generic}<-")]
                .iter()
                .try_for_each(|generic| self.require_no_method(generic, class.name().unwrap_or_default())),
        }
    }

    /// Sees to it that a vector of R's which the program changes is lent to the kernel, not copied by it.
    fn note_change_in_r(&mut self, name: &Name, path: Path, old: &Value, new: &Value) -> Outcome<()> {
        match (old, new) {
            (Value::Record(old), Value::Record(new)) if old.others.is_some() => {
                let changed = old.fields.iter().zip(&new.fields).enumerate().filter(|(_, (old, new))| old != new);
                changed
                    .into_iter()
                    .try_for_each(|(at, (old, new))| self.note_change_in_r(name, path.field(at), old, new))
            }
            (Value::Vector(old), Value::Vector(new)) => {
                debug_assert_eq!(self.scope, SITE);
                let in_r = match old.data {
                    Data::Items(_) => return Ok(()),
                    Data::Range { .. } => true,
                    Data::Stored { place, .. } => matches!(place.base, Base::Frozen(Operand::Temp(_))),
                };
                let is_input = self.findings.preloaded.contains(name) || self.binding(name).is_none();
                if is_input {
                    self.findings.grew |= self.findings.preloaded.insert(name.clone());
                    self.findings.grew |=
                        self.findings.lent.insert((name.clone(), path)) && (in_r || old.data.array().is_some());
                }
                // Once R has changed the type, the code compiled for the new one needs no conversions.
                let guess = self.e.guess_here("a type changes only once");
                if is_input && old.mode.rank().is_some() && old.mode != new.mode && self.e.trusts(guess) {
                    return Err(Stop::Exits(Cause::ChangesType(guess)));
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}
