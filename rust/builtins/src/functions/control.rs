//! The language's own constructs, and functions that choose which of their arguments to evaluate.

use alchemy_air::typed::{Binary, Comparison, Operand};
use alchemy_air::value::{Attributes, Class, Mode, Na, Value, Vector};

use super::apply;
use super::coercion::as_logical;
use super::logic::{compare_numbers, connect, decides};
use crate::arguments::{Arguments, Supplied};
use crate::caller::{Caller, Promise};
use crate::table::{ALL_CLASSES, Builtin};
use crate::{Emitter, Outcome, Scalar, unsupported};

const fn passing(name: &'static str, formals: &'static [&'static str]) -> Builtin {
    Builtin::strict(name, formals, |_, args| Ok(args.get(0).cloned().unwrap_or(Value::Null))).accepts(ALL_CLASSES)
}

pub const BUILTINS: &[Builtin] = &[
    Builtin::syntax("{"),
    Builtin::syntax("<-"),
    Builtin::syntax("="),
    Builtin::syntax("if"),
    Builtin::syntax("for"),
    Builtin::syntax("while"),
    Builtin::syntax("repeat"),
    Builtin::syntax("break"),
    Builtin::syntax("next"),
    Builtin::syntax("function"),
    Builtin::syntax("return"),
    Builtin::syntax("missing"),
    Builtin::syntax("::"),
    Builtin::syntax("@"),
    passing("(", &[""]),
    passing("invisible", &["x"]).invisibly(),
    Builtin::strict("identity", &["x"], |_, args| args.required(0).cloned()).accepts(ALL_CLASSES),
    Builtin::strict("force", &["x"], |_, args| args.required(0).cloned()).accepts(ALL_CLASSES),
    Builtin::lazy("&&", &["", ""], |caller, args| short_circuit(caller, args, Binary::And)),
    Builtin::lazy("||", &["", ""], |caller, args| short_circuit(caller, args, Binary::Or)),
    Builtin { element_wise: true, ..Builtin::lazy("ifelse", &["test", "yes", "no"], if_else) },
    Builtin::lazy("switch", &["EXPR", "..."], |caller, args| {
        let subject = caller.force(*args.required(0)?)?;
        let e = caller.emitter();
        let vector = if subject.class() == Class::Plain {
            e.vector(&subject)?
        } else {
            return unsupported("`switch` is applied to a factor");
        };
        let subject = e.only_element(&vector)?;
        let missing = e.missing(subject);
        e.forbid(missing, "`switch` is applied to NA")?;
        let defaults = args.dots.iter().filter(|case| case.name.is_none()).count();
        let last_is_empty = args.dots.last().is_none_or(|case| case.value.is_none());
        if last_is_empty || (subject.mode.is_character() && defaults > 1) {
            return unsupported("`switch` has no last case, or several defaults");
        }
        switch(caller, subject, &args.dots, 0)
    }),
    Builtin::strict("stopifnot", &["...", "!exprs", "!exprObject", "!local"], |e, args| {
        for claim in args.dot_values()? {
            let holds = apply(e, "all", &[claim])?;
            let holds = e.condition(&holds)?;
            e.require(holds, "`stopifnot` fails")?;
        }
        Ok(Value::Null)
    })
    .invisibly(),
];

fn short_circuit(caller: &mut dyn Caller, args: &Arguments<Promise>, op: Binary) -> Outcome<Value> {
    let (first, second) = (caller.force(*args.required(0)?)?, *args.required(1)?);
    let e = caller.emitter();
    let first = truth_operand(e, &first)?;
    let (missing, decided) = (e.missing(first), decides(e, op, first));
    caller.branch(decided, &mut |caller, decided| {
        if decided {
            return Ok(Scalar::logical(Operand::Bool(op == Binary::Or)).into());
        }
        let second = caller.force(second)?;
        let e = caller.emitter();
        let second = truth_operand(e, &second)?;
        Ok(if missing == Operand::FALSE { as_logical(e, second) } else { connect(e, op, first, second) }.into())
    })
}

fn truth_operand(e: &mut Emitter, value: &Value) -> Outcome<Scalar> {
    if value.class() == Class::Factor { unsupported("`&&` or `||` is applied to a factor") } else { e.number(value) }
}

fn switch(caller: &mut dyn Caller, subject: Scalar, cases: &[Supplied<Promise>], at: usize) -> Outcome<Value> {
    let e = caller.emitter();
    let by_name = subject.mode.is_character();
    let chosen = match cases.get(at).map(|case| case.name.as_deref()) {
        None => {
            let default = cases.iter().find(|case| by_name && case.name.is_none()).and_then(|case| case.value);
            return default.map_or_else(|| unsupported("no case of `switch` applies"), |default| caller.force(default));
        }
        Some(None) if by_name => Operand::FALSE,
        Some(Some(name)) if by_name && name.is_ascii() => {
            let name = Scalar::new(Mode::Character, e.string(Some(name)));
            compare_numbers(e, Comparison::Equal, subject, name)
        }
        Some(_) if by_name || cases[at].value.is_none() => return unsupported("a case of `switch` is not compiled"),
        Some(_) => {
            let position = e.truncated(subject);
            e.equal(position, Operand::Int(at as i64 + 1))
        }
    };
    caller.branch(chosen, &mut |caller, chosen| match cases[at..].iter().find_map(|case| case.value) {
        Some(value) if chosen => caller.force(value),
        _ => switch(caller, subject, cases, at + 1),
    })
}

fn if_else(caller: &mut dyn Caller, args: &Arguments<Promise>) -> Outcome<Value> {
    let (test, yes, no) = (caller.force(*args.required(0)?)?, *args.required(1)?, *args.required(2)?);
    let e = caller.emitter();
    let test = e.numbers(&test)?;
    if test.attributes.others.is_some() {
        return unsupported("the test of `ifelse` has attributes");
    }
    let attributes = Attributes { temporary: None, ..test.attributes.clone() };
    if !test.is_scalar() {
        let (yes, no) = (caller.force_early(yes)?, caller.force_early(no)?);
        return choose(caller.emitter(), &test, &yes, &no).map(|chosen| chosen.with(attributes).into());
    }
    let holds = e.element(&test, Operand::ZERO);
    let (missing, holds) = (e.missing(holds), e.is_nonzero(holds));
    caller.branch(missing, &mut |caller, missing| {
        if missing {
            return Ok(Vector::from(caller.emitter().na_of(Mode::Logical)).with(attributes.clone()).into());
        }
        caller.branch(holds, &mut |caller, holds| {
            let chosen = caller.force(if holds { yes } else { no })?;
            let e = caller.emitter();
            let chosen = without_class(e, &chosen)?;
            Ok(Vector::from(e.element(&chosen, Operand::ZERO)).with(attributes.clone()).into())
        })
    })
}

fn without_class(e: &mut Emitter, value: &Value) -> Outcome<Vector> {
    let vector = e.vector(value)?;
    e.require_less(Operand::ZERO, vector.length(), "`ifelse` has nothing to choose from")?;
    if value.class() == Class::Plain { Ok(vector) } else { unsupported("`ifelse` chooses a factor or date") }
}

fn choose(e: &mut Emitter, test: &Vector, yes: &Value, no: &Value) -> Outcome<Vector> {
    let (yes, no, length) = (without_class(e, yes)?, without_class(e, no)?, test.length());
    let equal = [&yes, &no].iter().all(|side| side.is_scalar() || e.seem_equal(length, side.length()));
    let aligned = e.align_to(length, &[test, &yes, &no], equal);
    let mut mode = e.common_mode(yes.mode, [no.mode])?;
    // The result has the widest type that was chosen, and is logical if none was.
    if yes.mode == no.mode && test.na != Na::Maybe && test.mode == Mode::Logical {
        e.require_less(Operand::ZERO, length, "`ifelse` has nothing to choose for")?;
    } else {
        let ranks = [e.rank(yes.mode), e.rank(no.mode), e.rank(Mode::Logical)];
        let [widest] = e.fold(length, [ranks[2]], |e, index, [widest]| {
            let holds = e.element(test, index);
            let (missing, holds) = (e.missing(holds), e.is_nonzero(holds));
            let chosen = e.select(holds, ranks[0], ranks[1]);
            let chosen = e.select(missing, ranks[2], chosen);
            Ok([e.max(widest, chosen)])
        })?;
        if mode.is_character() {
            e.require_equal(widest, ranks[0], "`ifelse` chooses no string")?;
        } else if !e.guess("the widest type is chosen", |e| e.has_rank(Mode::Mixed(widest), mode)) {
            mode = Mode::Mixed(widest);
        }
    }
    e.zip(&aligned, mode, |e, elements| {
        let (missing, holds) = (e.missing(elements[0]), e.is_nonzero(elements[0]));
        let chosen = e.either(holds, elements[1], elements[2], mode);
        Ok(e.unless_missing(missing, chosen))
    })
}
