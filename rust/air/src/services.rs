//! What a transmutator may ask of the running R: the paper's EnvironmentSvc and ValueSvc.
//!
//! Every answer becomes a guard: compiled code is used again only while the same questions get the same
//! answers. Asking never runs R code.

use std::rc::Rc;

use crate::shape::Shape;
use crate::tree::{FuncDef, Handle, Name};

/// Numbers the questions asked for one program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Probe(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Environment {
    /// The one in which the program runs.
    Site,
    /// The one that encloses the closure which this probe found.
    Of(Probe),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    Variable(Environment, Name),
    /// As in a call: variables that are not functions are passed over.
    Function(Environment, Name),
    /// The length of a variable of the site, if it is a list without a class or dimensions.
    ListLength(Name),
    /// `object$name`, for an environment or list that this probe found.
    Field(Probe, Name),
    /// `object@name`.
    Slot(Probe, Name),
    /// `attr(object, name)`.
    Attribute(Probe, Name),
    /// `package::name`.
    Exported(Name, Name),
    /// Whether an S3 method of this name, other than R's own, is visible or registered.
    Method(Environment, Name),
    Dots(Environment),
    Dot(Environment, usize),
    /// Whether assigning this variable at the site is silent, and replaces no function.
    Writable(Name),
    /// Whether this option is TRUE.
    Option(&'static str),
    /// Whether numbers are printed with a point for their decimal mark.
    PrintsDecimalPoint,
    /// Whether plain R would run the site's loop or mapped function as bytecode.
    IsBytecode,
    /// How many calls deep R can surely go from here, as an integer.
    Headroom,
    /// A value that the caller supplies: see [`crate::program::Task`].
    Argument(usize),
    Storage(Handle),
}

#[derive(Clone, Debug)]
pub enum Answer {
    /// No such variable or method, or a variable that cannot be assigned.
    No,
    Yes,
    /// The search came to the site's environment, where the program may have changed things.
    AtSite,
    /// Only R can tell, for this reason.
    Refused(&'static str),
    /// A promise whose code only R can run.
    Promise,
    /// A formal argument that was not supplied and has no default.
    Missing,
    /// `samples` holds today's value of each of the shape's atoms, on which a transmutator may base guesses.
    Data {
        shape: Rc<Shape>,
        samples: Rc<[u64]>,
    },
    Closure(Rc<FuncDef>),
    /// A function of R's own that has an entry in the table of builtins.
    Builtin(&'static str),
    /// Any other function of a package.
    Foreign,
    /// The names of the arguments in `...`.
    Dots(Vec<Option<Name>>),
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub probe: Probe,
    pub answer: Answer,
    /// The answer was read through a promise that is silent but not yet forced. It must be forced before
    /// the program first uses it.
    pub unforced: bool,
}

pub trait Services {
    /// The same question always gets the same reply.
    fn ask(&mut self, question: Question) -> Reply;

    /// The address of R's string with this ASCII text, or of its NA.
    fn string(&mut self, text: Option<&str>) -> usize;
}

/// No symbol of R's has this character.
const FIELD_SEPARATOR: char = '\0';

/// As the owner of a [`field_variable`], the environment in which `<<-` finds the field.
pub const ENCLOSURE: &str = "<<-";

/// The name under which the field of an environment counts as a variable of the site.
pub fn field_variable(owner: &str, field: &str) -> Name {
    format!("{owner}{FIELD_SEPARATOR}{field}").into()
}

/// The owner and field of a [`field_variable`].
pub fn as_field(variable: &str) -> Option<(&str, &str)> {
    variable.split_once(FIELD_SEPARATOR)
}

/// Text for the user, with any [`field_variable`] in it as R would write it.
pub fn readable(text: &str) -> String {
    text.replace(&format!("{ENCLOSURE}{FIELD_SEPARATOR}"), "").replace(FIELD_SEPARATOR, "$")
}
