//! A kernel under construction, with the exits that lead from it back to R.

use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use alchemy_air::program::{Cause, ExitPoint, Guess, Position};
use alchemy_air::services::Services;
use alchemy_air::shape::Path;
use alchemy_air::tree::Name;
use alchemy_air::typed::{
    Array, Block, Builder, Element, Exit, For, Label, Operand, Origin, Range, Stmt, Temp, Type, Var,
};
use rustc_hash::FxHashMap;

use crate::series::Evaluator;

use crate::vector::short;

/// Why an expression has no value.
#[derive(Clone, Debug)]
pub enum Stop {
    /// The kernel must take an exit whenever it comes here.
    Exits(Cause),
    /// Control has gone elsewhere, by code that is already emitted.
    Left,
}

pub type Outcome<T> = Result<T, Stop>;

pub fn unsupported<T>(reason: impl AsRef<str>) -> Outcome<T> {
    Err(Stop::Exits(Cause::NeedsR(reason.as_ref().into())))
}

pub struct Emitter<'a> {
    pub code: Builder,
    pub services: &'a mut dyn Services,
    pub exits: Vec<ExitPoint>,
    /// Where R takes over from the code being emitted.
    pub position: Option<Rc<Position>>,
    /// The call being emitted and the calls that led to it. Guesses are filed under it.
    pub place: Path,
    /// That of the call being emitted, where it matters.
    pub evaluator: Evaluator,
    pub compares_strings: bool,
    /// Whether no check so far stands for something that R would warn about or fail on.
    pub is_silent: bool,
    /// Today's values of the integers and booleans that are inputs.
    pub samples: FxHashMap<Temp, i64>,
    /// The results of unary minus, which as subscripts are most likely there to leave elements out.
    pub(crate) negated: Vec<Array>,
    distrusted: &'a BTreeSet<Guess>,
    exit_by_cause: FxHashMap<(*const Position, Cause), Exit>,
    texts: FxHashMap<i64, Name>,
}

impl Deref for Emitter<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.code
    }
}

impl DerefMut for Emitter<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.code
    }
}

impl<'a> Emitter<'a> {
    pub fn new(services: &'a mut dyn Services, distrusted: &'a BTreeSet<Guess>) -> Self {
        Emitter {
            code: Builder::default(),
            services,
            exits: Vec::new(),
            position: None,
            place: Path::default(),
            evaluator: Evaluator::default(),
            compares_strings: false,
            is_silent: true,
            negated: Vec::new(),
            distrusted,
            exit_by_cause: FxHashMap::default(),
            samples: FxHashMap::default(),
            texts: FxHashMap::default(),
        }
    }

    pub fn exit(&mut self, cause: Cause) -> Exit {
        let position = self.position.as_ref().map_or(std::ptr::null(), Rc::as_ptr);
        *self.exit_by_cause.entry((position, cause.clone())).or_insert_with(|| {
            self.exits.push(ExitPoint { cause, position: self.position.clone(), value: None });
            Exit(self.exits.len() as u32 - 1)
        })
    }

    /// Ends the current block as `stop` demands.
    pub fn end_with(&mut self, stop: Stop) {
        if let Stop::Exits(cause) = stop {
            let exit = self.exit(cause);
            self.push(Stmt::Exit(exit));
        }
    }

    /// Hands over to R, for the given reason, unless the condition holds.
    pub fn require(&mut self, condition: Operand, otherwise: &str) -> Outcome<()> {
        match condition {
            Operand::TRUE => Ok(()),
            Operand::FALSE => unsupported(otherwise),
            _ => {
                let exit = self.exit(Cause::NeedsR(otherwise.into()));
                self.is_silent = false;
                self.check(condition, exit);
                Ok(())
            }
        }
    }

    pub fn require_equal(&mut self, a: Operand, b: Operand, otherwise: &str) -> Outcome<()> {
        let equal = self.equal(a, b);
        self.require(equal, otherwise)
    }

    pub fn require_less(&mut self, a: Operand, b: Operand, otherwise: &str) -> Outcome<()> {
        let less = self.less(a, b);
        self.require(less, otherwise)
    }

    pub fn require_within(&mut self, value: Operand, range: Range, otherwise: &str) -> Outcome<()> {
        let within = self.is_within(value, range);
        self.require(within, otherwise)?;
        self.assume_within(value, range);
        Ok(())
    }

    pub fn forbid(&mut self, condition: Operand, because: &str) -> Outcome<()> {
        let fine = self.not(condition);
        self.require(fine, because)
    }

    pub fn trusts(&self, guess: Guess) -> bool {
        !self.distrusted.contains(&guess)
    }

    /// A guess about the call being emitted.
    pub fn guess_here(&self, about: &str) -> Guess {
        Guess::At(self.place.child(about))
    }

    /// Emits a check of the condition and says `true`, unless the guess has failed before or must fail now.
    pub fn speculate(&mut self, guess: Guess, condition: impl FnOnce(&mut Self) -> Operand) -> bool {
        if !self.trusts(guess) {
            return false;
        }
        let condition = condition(self);
        if condition.as_temp().is_some() {
            let exit = self.exit(Cause::WrongGuess(guess));
            self.check(condition, exit);
        }
        condition != Operand::FALSE
    }

    pub fn guess(&mut self, about: &str, condition: impl FnOnce(&mut Self) -> Operand) -> bool {
        self.speculate(self.guess_here(about), condition)
    }

    /// The value of an integer or boolean as a constant, or as an input of today's run.
    pub fn sample(&self, operand: Operand) -> Option<i64> {
        match operand {
            Operand::Int(value) => Some(value),
            Operand::Bool(value) => Some(value.into()),
            Operand::Temp(temp) => self.samples.get(&temp).copied(),
            Operand::Real(_) => None,
        }
    }

    /// An integer or boolean as a constant, on the guess that it keeps today's value.
    pub fn constant(&mut self, operand: Operand) -> Option<i64> {
        let sample = self.sample(operand)?;
        let guess = Guess::At(self.place.child(("constant", sample)));
        let holds = operand.as_temp().is_none()
            || self.speculate(guess, |e| match (e.type_of(operand), sample) {
                (Type::Bool, 0) => e.not(operand),
                (Type::Bool, _) => operand,
                _ => e.equal(operand, Operand::Int(sample)),
            });
        holds.then_some(sample)
    }

    /// R's string with this ASCII text, or its NA.
    pub fn string(&mut self, text: Option<&str>) -> Operand {
        let address = self.services.string(text) as i64;
        self.texts.extend(text.map(|text| (address, text.into())));
        Operand::Int(address)
    }

    pub fn text(&self, string: Operand) -> Option<Name> {
        self.texts.get(&string.as_int()?).cloned()
    }

    pub fn memory_exit(&mut self) -> Exit {
        self.exit(Cause::NeedsR("memory ran out".into()))
    }

    pub fn allocate(&mut self, element: Element, length: Operand) -> Array {
        let array = self.kernel.new_array(element, false);
        let exit = self.memory_exit();
        self.push(Stmt::Allocate { array, length, keep: false, exit });
        array
    }

    pub fn grow(&mut self, array: Array, length: Operand) {
        let exit = self.memory_exit();
        self.push(Stmt::Allocate { array, length, keep: true, exit });
    }

    pub fn store(&mut self, array: Array, index: Operand, value: Operand) {
        self.push(Stmt::Store { array, index, value });
    }

    pub fn variable(&mut self, initial: Operand) -> Var {
        let ty = self.type_of(initial);
        let var = self.kernel.new_var(ty, false);
        self.set(var, initial);
        var
    }

    pub fn poll(&mut self) {
        let exit = self.exit(Cause::Interrupt);
        self.push(Stmt::Poll(exit));
    }

    /// An exit that says that this guess about the call being emitted is wrong, unless it has been wrong before.
    pub fn retreat(&mut self, about: &str) -> Option<Exit> {
        let guess = self.guess_here(about);
        self.trusts(guess).then(|| self.exit(Cause::WrongGuess(guess)))
    }

    /// An empty counted loop, whose index is known to be within the bounds.
    pub fn new_for(&mut self, origin: Origin, from: Operand, to: Operand) -> For {
        let (label, index) = (self.kernel.new_label(), self.kernel.new_temp(Type::Int));
        let range = Range::new(self.range(from).low, self.range(to).high.saturating_sub(1));
        self.declare_range(Operand::Temp(index), range.hull(Range::new(range.low, range.low)));
        let retreat = self.retreat("no iteration fails a check");
        For { label, index, from, to, body: Block::new(), origin, progress: None, retreat }
    }

    /// Builds a counted loop, and leaves it to the caller to push.
    pub fn build_for<T>(
        &mut self,
        origin: Origin,
        length: Operand,
        body: impl FnOnce(&mut Self, Operand, Label) -> Outcome<T>,
    ) -> Outcome<(For, T)> {
        let mut each = self.new_for(origin, Operand::ZERO, length);
        self.open();
        let result = body(self, Operand::Temp(each.index), each.label);
        each.body = self.close();
        Ok((each, result?))
    }

    pub fn each<T>(
        &mut self,
        origin: Origin,
        length: Operand,
        body: impl FnOnce(&mut Self, Operand) -> Outcome<T>,
    ) -> Outcome<T> {
        let (each, result) = self.build_for(origin, length, |e, index, _| {
            e.poll();
            body(e, index)
        })?;
        self.push(Stmt::For(each));
        Ok(result)
    }

    /// A loop that no exit may precede or interrupt, because it changes what R can see.
    pub fn each_to_the_end(
        &mut self,
        length: Operand,
        body: impl FnOnce(&mut Self, Operand) -> Outcome<()>,
    ) -> Outcome<()> {
        let (each, ()) = self.build_for(Origin::Sequence, length, |e, index, _| body(e, index))?;
        self.push(Stmt::For(For { retreat: None, ..each }));
        Ok(())
    }

    /// Carries some values through a loop.
    pub fn fold<const N: usize>(
        &mut self,
        length: Operand,
        initial: [Operand; N],
        mut step: impl FnMut(&mut Self, Operand, [Operand; N]) -> Outcome<[Operand; N]>,
    ) -> Outcome<[Operand; N]> {
        if let Some(count) = short(length) {
            return (0..count).try_fold(initial, |carried, index| step(self, Operand::Int(index as i64), carried));
        }
        let vars = initial.map(|value| self.variable(value));
        self.each(Origin::Sequence, length, |e, index| {
            let carried = vars.map(|var| e.get(var));
            let next = step(e, index, carried)?;
            vars.into_iter().zip(next).for_each(|(var, value)| e.set(var, value));
            Ok(())
        })?;
        Ok(vars.map(|var| self.get(var)))
    }

    /// The first index at which the test holds, or else `length`.
    pub fn position(
        &mut self,
        length: Operand,
        test: impl FnOnce(&mut Self, Operand) -> Outcome<Operand>,
    ) -> Outcome<Operand> {
        let found = self.variable(length);
        let (each, ()) = self.build_for(Origin::Sequence, length, |e, index, label| {
            e.poll();
            let holds = test(e, index)?;
            e.when(holds, |e| {
                e.set(found, index);
                e.push(Stmt::Break(label));
                Ok(())
            });
            Ok(())
        })?;
        self.push(Stmt::For(each));
        let found = self.get(found);
        let range = Range::new(0, self.range(length).high);
        self.declare_range(found, range);
        Ok(found)
    }

    pub fn when(&mut self, condition: Operand, body: impl FnOnce(&mut Self) -> Outcome<()>) {
        if condition == Operand::FALSE {
            return;
        }
        self.open();
        self.assume(condition, true);
        if let Err(stop) = body(self) {
            self.end_with(stop);
        }
        let then = self.close();
        self.push(Stmt::If { condition, then, otherwise: Block::new() });
    }

    /// As `select`, but computes the first value only when it is wanted.
    pub fn value_when(
        &mut self,
        condition: Operand,
        then: impl FnOnce(&mut Self) -> Outcome<Operand>,
        otherwise: Operand,
    ) -> Outcome<Operand> {
        if condition == Operand::TRUE {
            return then(self);
        }
        let result = self.variable(otherwise);
        self.when(condition, |e| then(e).map(|value| e.set(result, value)));
        Ok(self.get(result))
    }
}
