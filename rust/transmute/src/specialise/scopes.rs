//! Variables: the environments of inlined calls, and looking names up through them and on into R's.

use std::collections::BTreeMap;
use std::rc::Rc;

use alchemy_air::program::Cause;
use alchemy_air::services::{Answer, Environment, Question};
use alchemy_air::tree::Name;
use alchemy_air::typed::{Operand, Var};
use alchemy_air::value::Value;
use alchemy_builtins::arguments::{DOTS, Supplied};
use alchemy_builtins::caller::{Caller, Promise};
use alchemy_builtins::{Outcome, unsupported};

use super::promises::Pending;
use super::{Specialiser, not_compiled};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScopeId(pub usize);

pub const SITE: ScopeId = ScopeId(0);

#[derive(Clone, Copy, PartialEq)]
pub enum Enclosure {
    Scope(ScopeId),
    R(Environment),
}

pub struct Scope {
    pub enclosure: Enclosure,
    /// The variables that its code may assign.
    pub assigned: Vec<Name>,
}

impl Scope {
    pub fn site() -> Scope {
        Scope { enclosure: Enclosure::R(Environment::Site), assigned: Vec::new() }
    }
}

#[derive(Clone, PartialEq)]
pub enum Binding {
    Local(Rc<Local>),
    Argument(Promise),
    Missing,
    Dots(Rc<[Supplied<Promise>]>),
    /// Its value depends on the path taken, in a way that no shape covers.
    Unreadable,
}

#[derive(Clone, PartialEq)]
pub struct Local {
    pub value: Value,
    pub defined: Operand,
    /// What the variables of its home are known to hold.
    pub held: Vec<(Var, Operand)>,
}

/// What holds at one point of the code.
#[derive(Clone, Default)]
pub struct State {
    pub bindings: BTreeMap<(ScopeId, Name), Binding>,
    /// `None` for a promise that was forced on some paths only, and whose value depends on when.
    pub forced: BTreeMap<Promise, Option<Value>>,
}

impl Specialiser<'_, '_> {
    pub(super) fn binding(&self, name: &Name) -> Option<&Binding> {
        self.state.bindings.get(&(self.scope, name.clone()))
    }

    pub(super) fn rebind(&mut self, name: &Name, binding: Binding) {
        self.state.bindings.insert((self.scope, name.clone()), binding);
    }

    /// Whether the code being evaluated is that of `outer`, or of a function defined there.
    pub(super) fn is_written_in(&self, outer: ScopeId) -> bool {
        let enclosing = |scope: &ScopeId| match self.scopes[scope.0].enclosure {
            Enclosure::Scope(enclosing) => Some(enclosing),
            Enclosure::R(_) => None,
        };
        std::iter::successors(Some(self.scope), enclosing).any(|scope| scope == outer)
    }

    /// Goes outward until `inside` gives something for a binding, or R's environments are reached.
    fn search<T>(
        &mut self,
        name: &Name,
        question: impl Fn(Environment) -> Question,
        mut inside: impl FnMut(&mut Self, ScopeId, Binding) -> Outcome<Option<T>>,
        outside: impl FnOnce(&mut Self, Question) -> Outcome<T>,
    ) -> Outcome<T> {
        let mut at = Enclosure::Scope(self.scope);
        loop {
            at = match at {
                Enclosure::Scope(scope) => {
                    let binding = self.state.bindings.get(&(scope, name.clone())).cloned();
                    if let Some(found) = binding.map(|binding| inside(self, scope, binding)).transpose()?.flatten() {
                        return Ok(found);
                    }
                    self.scopes[scope.0].enclosure
                }
                Enclosure::R(environment) => match self.e.services.ask(question(environment)).answer {
                    Answer::AtSite => Enclosure::Scope(SITE),
                    _ => return outside(self, question(environment)),
                },
            };
        }
    }

    pub(super) fn variable(&mut self, name: &Name) -> Outcome<Value> {
        if name.starts_with("..") {
            return self.numbered_dot(name);
        }
        let inside = |this: &mut Self, scope, binding| this.read(scope, name, binding).map(Some);
        let mut value = self.search(
            name,
            |at| Question::Variable(at, name.clone()),
            inside,
            |this, question| this.input(question, name),
        )?;
        if let Value::Vector(vector) = &mut value {
            vector.attributes.temporary = Some(false);
        }
        Ok(value)
    }

    fn read(&mut self, scope: ScopeId, name: &Name, binding: Binding) -> Outcome<Value> {
        if scope == SITE {
            self.require_no_journal(name)?;
        }
        match binding {
            Binding::Local(local) => {
                let unforced = self.inputs.unforced.get(name).copied().filter(|_| scope == SITE);
                // While a variable is as it was at the start, it counts as defined only if its promise has been forced.
                let is_untouched = !self.assigned_so_far.contains(name);
                if local.defined != Operand::TRUE
                    && is_untouched
                    && unforced.is_some_and(|probe| self.force_at_start(probe))
                {
                    return Ok(local.value.clone());
                }
                let cause = match unforced {
                    Some(probe) if !self.early => Cause::Force(probe),
                    _ => Cause::NeedsR(format!("`{name}` is read before it is assigned").into()),
                };
                if local.defined != Operand::TRUE {
                    let exit = self.e.exit(cause);
                    self.e.check(local.defined, exit);
                }
                Ok(local.value.clone())
            }
            Binding::Argument(promise) => self.force(promise),
            Binding::Missing | Binding::Dots(_) => unsupported(format!("the argument `{name}` is missing")),
            Binding::Unreadable => {
                if scope == SITE {
                    self.findings.grew |= self.findings.preloaded.insert(name.clone());
                } else {
                    self.note_early_read(scope, name);
                }
                unsupported(format!("`{name}` holds values of different kinds, or may not exist"))
            }
        }
    }

    /// The function that a call by this name reaches.
    pub(super) fn function_named(&mut self, name: &Name) -> Outcome<usize> {
        let inside = |this: &mut Self, scope, binding| match binding {
            // The site's variables are never assigned functions here, nor assigned at all if they hold one.
            Binding::Unreadable if scope == SITE => Ok(None),
            Binding::Local(local) if !matches!(local.value, Value::Function(_) | Value::Opaque(_)) && scope == SITE => {
                Ok(None)
            }
            _ => match this.read(scope, name, binding)? {
                Value::Function(function) => Ok(Some(function)),
                Value::Opaque(_) | Value::OrNull { .. } => unsupported(not_compiled(name)),
                _ => Ok(None),
            },
        };
        self.search(
            name,
            |at| Question::Function(at, name.clone()),
            inside,
            |this, question| match this.input(question, name)? {
                Value::Function(function) => Ok(function),
                _ => unsupported(not_compiled(name)),
            },
        )
    }

    /// Fails if the user has an S3 method of this name.
    pub(super) fn require_no_method(&mut self, generic: &str, class: &str) -> Outcome<()> {
        let name: Name = format!("{generic}.{class}").into();
        let refuse = || format!("there is a method `{name}`");
        self.search(
            &name,
            |at| Question::Method(at, name.clone()),
            |_, _, _| unsupported(refuse()),
            |this, question| {
                if matches!(this.e.services.ask(question).answer, Answer::No) { Ok(()) } else { unsupported(refuse()) }
            },
        )
    }

    pub(super) fn dots(&mut self) -> Outcome<Vec<Supplied<Promise>>> {
        let inside = |_: &mut Self, _, binding| match binding {
            Binding::Dots(dots) => Ok(Some(dots.to_vec())),
            _ => unsupported("`...` is assigned"),
        };
        self.search(&DOTS.into(), Question::Dots, inside, |this, question| {
            let (Question::Dots(environment), Answer::Dots(names)) =
                (question.clone(), this.e.services.ask(question).answer)
            else {
                return unsupported("`...` cannot be read");
            };
            let supplied = |(at, name)| Supplied {
                name,
                value: Some(this.promise(Pending::Input(Question::Dot(environment, at)))),
            };
            Ok(names.into_iter().enumerate().map(supplied).collect())
        })
    }
}
