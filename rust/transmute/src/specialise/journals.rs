//! Lists of R's that a loop only stores in, as in `results[[i]] <- fit`. They are never read into the kernel, whatever
//! they hold. It keeps a journal of its stores, and R applies that at each exit.
//!
//! A journal is a record of the list's length, the positions stored to, and the values.

use std::rc::Rc;

use alchemy_air::services::{Answer, Question};
use alchemy_air::tree::{Expr, Name, Node};
use alchemy_air::typed::{Operand, Range};
use alchemy_air::value::{MAX_LENGTH, Mode, Record, Value};
use alchemy_builtins::assign::{empty, empty_list, replace_element};
use alchemy_builtins::{Outcome, Scalar, unsupported};

use super::Specialiser;
use super::scopes::{Binding, Local, SITE};

fn journal(length: Value, positions: Value, values: Value) -> Value {
    Value::Record(Record { fields: vec![length, positions, values], names: None, others: None })
}

/// Whether the code assigns the variable only through `name[[position]] <- value`.
fn only_stores(code: &[Rc<Node>], name: &Name) -> bool {
    let is_store = |target: &Node| match &target.expr {
        Expr::FuncCall { params, .. } => {
            target.function_name() == Some("[[") && params.len() == 2 && params[0].value.as_symbol().is_some()
        }
        _ => false,
    };
    let assigns_otherwise = &mut |node: &Node| match &node.expr {
        Expr::AssignStmt { target, .. } => target.assigned_variable() == Some(name) && !is_store(target),
        Expr::ForStmt { itervar, .. } => itervar == name,
        _ => false,
    };
    !code.iter().any(|statement| statement.contains(assigns_otherwise))
}

impl Specialiser<'_, '_> {
    /// Starts a journal for a variable of the site, if that is all that the program needs.
    pub(super) fn open_journal(&mut self, code: &[Rc<Node>], name: &Name) -> bool {
        let question = Question::ListLength(name.clone());
        if !self.commits || self.findings.read_whole.contains(name) || !only_stores(code, name) {
            return false;
        }
        let is_list = matches!(self.e.services.ask(question.clone()).answer, Answer::Data { .. });
        let Some(Ok(length)) = is_list.then(|| self.input(question, name)) else { return false };
        let value = journal(length, empty(Mode::Integer).into(), Value::List(empty_list()));
        self.rebind(name, Binding::Local(Rc::new(Local { value, defined: Operand::TRUE, held: Vec::new() })));
        self.result.journals.push(name.clone());
        true
    }

    /// The fields of a variable's journal, if it has one here.
    fn journal_of(&self, name: &Name) -> Option<Outcome<Vec<Value>>> {
        (self.scope == SITE && self.result.journals.contains(name)).then(|| match self.binding(name) {
            Some(Binding::Local(local)) if let Value::Record(journal) = &local.value => Ok(journal.fields.clone()),
            _ => unsupported(format!("the elements of `{name}` are of different kinds")),
        })
    }

    /// Gives up the journal of a list that turns out to be read.
    pub(super) fn require_no_journal(&mut self, name: &Name) -> Outcome<()> {
        if !self.result.journals.contains(name) {
            return Ok(());
        }
        self.findings.grew |= self.findings.read_whole.insert(name.clone());
        unsupported(format!("`{name}` is read"))
    }

    /// `length(argument)`, if the argument is a list with a journal.
    pub(super) fn journalled_length(&mut self, argument: &Node) -> Option<Outcome<Value>> {
        Some(self.journal_of(argument.as_symbol()?)?.map(|fields| fields[0].clone()))
    }

    /// `name[[subscript]] <- value`, if the list has a journal.
    pub(super) fn store_in_journal(
        &mut self,
        name: &Name,
        subscript: Option<&Value>,
        value: &Value,
    ) -> Option<Outcome<()>> {
        let fields = self.journal_of(name)?;
        Some(fields.and_then(|fields| {
            let Some(position) = subscript.and_then(|subscript| self.e.numbers(subscript).ok()) else {
                return self.require_no_journal(name);
            };
            self.e.forbid_logical(position.mode)?;
            let position = self.e.only_element(&position)?;
            let position = self.e.truncated(position);
            self.e.require_within(position, Range::new(1, MAX_LENGTH), "a subscript is not positive")?;
            let (length, count) = (self.e.number(&fields[0])?.value, self.e.length(&fields[2])?);
            let end: Value = Scalar::integer(self.e.add(count, Operand::ONE)).into();
            // Both only append, which R does not see until the journal is assigned, so exits between them do no harm.
            let owns = self.owns(name);
            let values = replace_element(&mut self.e, &fields[2], &[Some(&end)], value, &owns)?;
            let positions =
                replace_element(&mut self.e, &fields[1], &[Some(&end)], &Scalar::integer(position).into(), &owns)?;
            let length = Scalar::integer(self.e.max(length, position)).into();
            self.assign(name, &journal(length, positions, values))
        }))
    }
}
