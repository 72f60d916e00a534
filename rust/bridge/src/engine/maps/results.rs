//! Holds the results of a map. An R object for each would cost more than most calls, so they are made last, if at all.

use alchemy_air::shape::Slot;
use alchemy_air::value::List;

use super::super::entry::Entry;
use crate::r::{Kind, Protected, Sexp, Unwind, unwind_protect};
use crate::values::Builder;

#[expect(clippy::large_enum_variant, reason = "there is one for each running map, on the stack")]
pub enum Held {
    /// All results, as one run of the kernel has left them.
    Columns(Entry, List<Slot>),
    /// One bare double for each of the first so many calls.
    Doubles(Protected, usize),
    Boxed(Protected),
}

pub struct Results {
    pub held: Held,
    /// How many calls each has made.
    pub native: usize,
    pub in_r: usize,
}

impl Held {
    /// Room for `length` results that arrive in turns.
    pub fn empty(length: usize, expects_doubles: bool) -> Result<Held, Unwind> {
        Ok(if expects_doubles {
            Held::Doubles(Sexp::allocate(Kind::Double, length)?, 0)
        } else {
            Held::Boxed(Sexp::allocate(Kind::List, length)?)
        })
    }

    /// The list of results, unless all so far are doubles.
    pub fn boxed(&self) -> Option<Sexp> {
        if let Held::Boxed(list) = self { Some(**list) } else { None }
    }

    pub fn into_list(mut self, length: usize) -> Result<Protected, Unwind> {
        self.make_list(length).map(Protected::new)
    }

    /// Adds the results of the calls from `start` on that a kernel has made.
    pub fn add_native(
        &mut self,
        start: usize,
        entry: &Entry,
        columns: &List<Slot>,
        count: usize,
        length: usize,
    ) -> Result<(), Unwind> {
        if entry
            .build(|_, results| Builder::doubles(columns, count, results).is_some_and(|new| self.add_doubles(new)))?
        {
            return Ok(());
        }
        let list = self.make_list(length)?;
        entry.build(|builder, results| builder.fill(list, start, columns, count, results))
    }

    /// Adds the result of a call that R has made.
    pub fn add(&mut self, index: usize, result: Protected, length: usize) -> Result<(), Unwind> {
        let is_double = result.kind() == Kind::Double && result.len() == 1 && !result.has_attributes();
        if !(is_double && self.add_doubles(&[result.double_at(0)])) {
            self.make_list(length)?.set_element(index, *result);
        }
        Ok(())
    }

    fn add_doubles(&mut self, new: &[f64]) -> bool {
        let Held::Doubles(vector, count) = self else { return false };
        // SAFETY: the vector is ours and no ALTREP, and no other slice of it is in use.
        let doubles = unsafe { vector.doubles_mut() };
        doubles[*count..][..new.len()].copy_from_slice(new);
        *count += new.len();
        true
    }

    fn make_list(&mut self, length: usize) -> Result<Sexp, Unwind> {
        if let Some(list) = self.boxed() {
            return Ok(list);
        }
        let list = Sexp::allocate(Kind::List, length)?;
        match self {
            Held::Columns(entry, columns) => {
                entry.build(|builder, results| builder.fill(*list, 0, columns, length, results))?
            }
            Held::Doubles(vector, count) => {
                unwind_protect(|| (0..*count).for_each(|at| list.set_element(at, Sexp::double(vector.double_at(at)))))?;
            }
            Held::Boxed(_) => {}
        }
        let made = *list;
        *self = Held::Boxed(list);
        Ok(made)
    }
}
