//! The start and end of the kernel for each kind of task.

use alchemy_air::program::{Cause, ExitPoint, Over, Program, Specialised, Task};
use alchemy_air::services::Question;
use alchemy_air::shape::{Kind, Shape, Slot};
use alchemy_air::tree::{Name, Statements};
use alchemy_air::typed::{Exit, Operand, Origin, Stmt, Type};
use alchemy_air::value::{MAX_LENGTH, Value};
use alchemy_builtins::arguments::Supplied;
use alchemy_builtins::caller::Caller;
use alchemy_builtins::functions::maps::{Feed, collection, map};
use alchemy_builtins::{Outcome, Stop, unsupported};

use super::Specialiser;
use super::evaluate::Use;
use super::promises::Pending;
use super::scopes::{Binding, SITE};

impl Specialiser<'_, '_> {
    pub(super) fn run(mut self, program: &Program) -> Outcome<Specialised> {
        self.commits = matches!(program.task, Task::Statements | Task::Iterations);
        self.is_expression = matches!(program.task, Task::Expression { .. });
        self.shows_variables = program.task == Task::Expression { assigns: true };
        program.code.iter().for_each(|statement| statement.collect_assigned(&mut self.scopes[SITE.0].assigned));
        for name in self.scopes[SITE.0].assigned.clone() {
            if !self.open_journal(&program.code, &name) && self.findings.preloaded.contains(&name) {
                self.preload(&name);
            }
        }
        let outcome = match &program.task {
            Task::Expression { .. } => self.expression(&program.code),
            Task::Statements => {
                self.statements(&program.code, Use::Effect).and_then(|_| self.exit_with(Cause::Finished, None))
            }
            Task::Iterations => self.iterations(&program.code),
            Task::Map { arguments, passes_dots } => self.map_task(arguments, *passes_dots),
        };
        let at_start = self.e.position.as_ref().is_none_or(|position| {
            position
                .statement
                .as_ref()
                .zip(program.code.first())
                .is_some_and(|(failed, first)| std::rc::Rc::ptr_eq(failed, first))
        });
        match outcome {
            Err(stop @ Stop::Exits(_)) if at_start => return Err(stop),
            Err(stop) => self.e.end_with(stop),
            Ok(()) => {}
        }
        let e = self.e;
        Ok(Specialised {
            kernel: e.code.finish(),
            exits: e.exits,
            compares_strings: e.compares_strings,
            samples: e.samples,
            ..self.result
        })
    }

    pub(super) fn assigns_in_r(&self) -> bool {
        self.commits || self.shows_variables
    }

    fn expression(&mut self, code: &Statements) -> Outcome<()> {
        let value = self.statements(code, Use::Result)?;
        self.exit_with(Cause::Finished, Some(&value))
    }

    /// The index at which to start.
    fn first(&mut self) -> Operand {
        let var = self.e.kernel.new_var(Type::Int, true);
        self.result.first = Some(var);
        let first = self.e.get(var);
        self.e.and(first, Operand::Int(MAX_LENGTH))
    }

    fn iterations(&mut self, code: &Statements) -> Outcome<()> {
        self.require_builtin("for")?;
        let sequence = self.input(Question::Argument(0), "the sequence")?;
        let (sequence, first) = (self.sequence(&sequence)?, self.first());
        self.iterate(&code[0], &sequence, None, first)?;
        self.exit_with(Cause::Finished, None)
    }

    fn map_task(&mut self, arguments: &[(Option<Name>, Over)], passes_dots: bool) -> Outcome<()> {
        let function = self.input(Question::Argument(0), "the mapped function")?;
        let length = self.input(Question::Argument(1), "the length")?;
        let (length, first) = (self.e.count(&length)?, self.first());
        let mut feeds = Vec::new();
        for (at, (name, over)) in arguments.iter().enumerate() {
            let argument = self.promise(Pending::Input(Question::Argument(at + 2)));
            feeds.push(match over {
                Over::Whole => Feed::Same(Supplied { name: name.clone(), value: Some(argument) }),
                _ => {
                    let whole = self.force(argument)?;
                    Feed::Part(name.clone(), *over, collection(&mut self.e, &whole)?)
                }
            });
        }
        if passes_dots {
            feeds.extend(self.dots()?.into_iter().map(Feed::Same));
        }
        let mut each = self.e.new_for(Origin::Sequence, Operand::ZERO, length);
        each.progress = Some(self.e.kernel.new_var(Type::Int, true));
        self.result.progress = each.progress;
        let results = map(self, &function, &feeds, first, each)?;
        if !results.element.is_complete() {
            return unsupported("the results have names that only R works out");
        }
        self.visible = Some(true);
        self.exit_with(Cause::Finished, Some(&Value::List(results)))
    }

    /// Ends the kernel, and shows R the value.
    pub(super) fn exit_with(&mut self, cause: Cause, value: Option<&Value>) -> Outcome<()> {
        let visible = self.visible;
        let value = match (value, visible) {
            (None, _) => None,
            (Some(value), Some(visible)) => Some((self.shown(value)?, visible)),
            (Some(_), None) => return unsupported("whether the result prints depends on a condition"),
        };
        self.show_variables()?;
        self.e.exits.push(ExitPoint { cause, position: None, value });
        let exit = Exit(self.e.exits.len() as u32 - 1);
        self.e.push(Stmt::Exit(exit));
        Ok(())
    }

    /// Puts a value's atoms into visible variables, and makes its arrays visible as they are.
    pub(super) fn shown(&mut self, value: &Value) -> Outcome<Shape> {
        if !value.is_complete() {
            return unsupported("the result is a function, or has names that only R works out");
        }
        let mut kinds = self.e.shape_of(value).parts().into_iter().map(|(_, slot)| slot.kind);
        let slots = value.map_atoms(|&atom| {
            let kind: Kind = kinds.next().expect("there is a kind for each atom");
            let var = self.e.kernel.new_var(kind.ty(), true);
            self.e.set(var, atom);
            Slot { kind, index: var.0 }
        });
        self.make_visible(&slots);
        Ok(slots)
    }

    /// Shows R what an expression has assigned, all at once at its end.
    pub(super) fn show_variables(&mut self) -> Outcome<()> {
        for name in
            self.scopes[SITE.0].assigned.clone().into_iter().filter(|_| self.shows_variables).collect::<Vec<_>>()
        {
            match self.state.bindings.get(&(SITE, name.clone())).cloned() {
                Some(Binding::Local(local))
                    if local.defined == Operand::TRUE && !self.findings.preloaded.contains(&name) =>
                {
                    let slots = self.shown(&local.value)?;
                    let (selector, selection) = self.select_output(&name, slots);
                    self.e.set(selector, selection);
                }
                _ => return unsupported(format!("`{name}` is assigned only sometimes")),
            }
        }
        Ok(())
    }
}
