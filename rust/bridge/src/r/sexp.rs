//! A pointer to an R object, and what every object has: a type, a length, attributes and a reference count.

use super::{Items, ffi};

/// A pointer to an R object. Equality and hashing go by address. It is neither `Send` nor `Sync`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Sexp(pub(super) ffi::SEXP);

/// The type of an R object. The numbers are R's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Null = 0,
    Symbol = 1,
    Pairlist = 2,
    Closure = 3,
    Environment = 4,
    Promise = 5,
    Call = 6,
    Special = 7,
    Builtin = 8,
    Char = 9,
    Logical = 10,
    Integer = 13,
    Double = 14,
    Complex = 15,
    String = 16,
    Dots = 17,
    List = 19,
    Expression = 20,
    Bytecode = 21,
    Raw = 24,
    Other = 255,
}

macro_rules! constants {
    ($($name:ident => $global:ident,)*) => {$(
        #[inline]
        pub fn $name() -> Sexp {
            // SAFETY: R sets its constants before it loads any package, and never changes them.
            Sexp(unsafe { ffi::$global })
        }
    )*};
}

impl Sexp {
    constants! {
        null => R_NilValue,
        missing_arg => R_MissingArg,
        na_string => R_NaString,
        global_env => R_GlobalEnv,
        base_env => R_BaseEnv,
        base_namespace => R_BaseNamespace,
        empty_env => R_EmptyEnv,
    }

    /// # Safety
    /// `raw` must point to a live R object, and this must be R's thread.
    #[inline]
    pub unsafe fn from_raw(raw: ffi::SEXP) -> Sexp {
        Sexp(raw)
    }

    #[inline]
    pub fn raw(self) -> ffi::SEXP {
        self.0
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub fn kind(self) -> Kind {
        // Types are asked for so often that a call into R for each would show.
        let header = self.header();
        match if cfg!(target_endian = "little") { header & 0b11111 } else { header >> 27 } {
            0 => Kind::Null,
            1 => Kind::Symbol,
            2 => Kind::Pairlist,
            3 => Kind::Closure,
            4 => Kind::Environment,
            5 => Kind::Promise,
            6 => Kind::Call,
            7 => Kind::Special,
            8 => Kind::Builtin,
            9 => Kind::Char,
            10 => Kind::Logical,
            13 => Kind::Integer,
            14 => Kind::Double,
            15 => Kind::Complex,
            16 => Kind::String,
            17 => Kind::Dots,
            19 => Kind::List,
            20 => Kind::Expression,
            21 => Kind::Bytecode,
            24 => Kind::Raw,
            _ => Kind::Other,
        }
    }

    /// The pointer, for a function of R's that takes only objects of this kind.
    #[inline]
    #[track_caller]
    pub(super) fn expect(self, kind: Kind) -> ffi::SEXP {
        assert_eq!(self.kind(), kind);
        self.0
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self == Sexp::null()
    }

    pub fn is_function(self) -> bool {
        matches!(self.kind(), Kind::Closure | Kind::Builtin | Kind::Special)
    }

    /// The length, without dispatch.
    #[inline]
    pub fn len(self) -> usize {
        // SAFETY: defined for every type.
        unsafe { ffi::Rf_xlength(self.0) as usize }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Whether it has a class attribute, so that generics dispatch on it.
    #[inline]
    pub fn is_object(self) -> bool {
        // SAFETY: reads the header, which every object has.
        unsafe { ffi::OBJECT(self.0) != 0 }
    }

    #[inline]
    pub fn is_altrep(self) -> bool {
        // SAFETY: reads the header, which every object has.
        unsafe { ffi::ALTREP(self.0) != 0 }
    }

    /// How many bindings, containers and [`Protected`](super::Protected) roots hold it, or more.
    #[inline]
    pub fn references(self) -> usize {
        // SAFETY: reads the header, which every object has.
        unsafe { ffi::REFCNT(self.0) as usize }
    }

    /// Whether more than one reference may exist, so that R would copy it before a change.
    #[inline]
    pub fn is_shared(self) -> bool {
        self.references() > 1
    }

    /// Whether `debug()` is set on this closure, or the browser is stepping through this environment.
    pub fn is_debugged(self) -> bool {
        // SAFETY: reads the header, which every object has.
        unsafe { ffi::RDEBUG(self.0) != 0 }
    }

    /// Whether R would stop or print on a call of this function, after `debug()`, `debugonce()` or `trace()`.
    pub fn is_observed(self) -> bool {
        // R exports no accessor for the last two.
        const DEBUG_TRACE_AND_STEP: u32 = if cfg!(target_endian = "little") { 0b111 << 25 } else { 0b111 << 4 };
        self.is_function() && self.header() & DEBUG_TRACE_AND_STEP != 0
    }

    #[inline]
    fn header(self) -> u32 {
        // SAFETY: every object begins with a header of 64 bits.
        unsafe { self.0.cast::<u32>().read() }
    }

    /// The attributes as they are stored, each tagged with its name.
    pub fn attributes(self) -> Items {
        // SAFETY: every object has the field. A `Char` uses it for something else.
        if self.kind() == Kind::Char { Sexp::null() } else { Sexp(unsafe { ffi::ATTRIB(self.0) }) }.items()
    }

    pub fn has_attributes(self) -> bool {
        self.attributes().next().is_some()
    }

    /// One attribute as it is stored: unlike `attr()`, this never allocates or derives `names` from `dimnames`.
    pub fn attribute(self, name: Sexp) -> Option<Sexp> {
        self.attributes().find(|item| item.tag == Some(name)).map(|item| item.value)
    }

    /// R checks `names`, `dim`, `class` and the like, so a value that may not fit needs `unwind_protect`.
    pub fn set_attribute(self, name: Sexp, value: Sexp) {
        // SAFETY: R protects the arguments while it allocates.
        unsafe { ffi::Rf_setAttrib(self.0, name.expect(Kind::Symbol), value.0) };
    }

    /// As `identical()` with `num.eq = FALSE`, so that zeros of different signs differ.
    pub fn is_identical(self, other: Sexp) -> bool {
        const NUMBERS_BY_BITS: i32 = 1;
        const COMPARE_ENVIRONMENTS: i32 = 16;
        // SAFETY: defined for every type.
        unsafe { ffi::R_compute_identical(self.0, other.0, NUMBERS_BY_BITS | COMPARE_ENVIRONMENTS) }.into()
    }

    /// A copy that shares its elements. A long vector needs `unwind_protect`.
    pub fn shallow_copy(self) -> Sexp {
        // SAFETY: defined for every type.
        Sexp(unsafe { ffi::Rf_shallow_duplicate(self.0) })
    }

    /// The value of an R option, or `NULL`.
    pub fn option(name: Sexp) -> Sexp {
        // SAFETY: the name is a symbol.
        Sexp(unsafe { ffi::Rf_GetOption1(name.expect(Kind::Symbol)) })
    }
}
