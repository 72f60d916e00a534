//! What native code needs to know about vectors beyond [`super::vector`]: missing values, raw memory, encodings.

use std::ffi::CStr;

use alchemy_air::value::NA_REAL;

use super::{Kind, Sexp, ffi, symbol};

impl Sexp {
    /// # Safety
    /// `address` must come from [`Sexp::address`] of an object that is still alive.
    #[inline]
    pub unsafe fn from_address(address: usize) -> Sexp {
        Sexp(address as ffi::SEXP)
    }

    pub fn na_logical() -> Sexp {
        // SAFETY: no precondition.
        Sexp(unsafe { ffi::Rf_ScalarLogical(i32::MIN) })
    }

    /// A character vector with this one element.
    pub fn string_of(element: Sexp) -> Sexp {
        // SAFETY: the type is checked, and R protects the element while it allocates.
        Sexp(unsafe { ffi::Rf_ScalarString(element.expect(Kind::Char)) })
    }

    pub fn complex(real: f64, imaginary: f64) -> Sexp {
        let number = Sexp::allocate_unguarded(Kind::Complex, 1);
        // SAFETY: the vector is new, and its one element is two doubles.
        unsafe { number.data_address().cast::<[f64; 2]>().write([real, imaginary]) };
        number
    }

    pub fn complex_at(self, index: usize) -> [f64; 2] {
        assert!(self.kind() == Kind::Complex && index < self.len());
        // SAFETY: the type and the index are checked, and each element is two doubles.
        unsafe { self.data_address().cast::<[f64; 2]>().add(index).read() }
    }

    /// An element of a logical, integer or double vector, as a double.
    #[inline]
    pub fn real_at(self, index: usize) -> f64 {
        match self.kind() {
            Kind::Double => self.double_at(index),
            _ => Some(self.integer_at(index)).filter(|&integer| integer != i32::MIN).map_or(NA_REAL, f64::from),
        }
    }

    /// Whether an element of a logical, integer, double or character vector is NA. NaN is not.
    #[inline]
    pub fn is_na_at(self, index: usize) -> bool {
        match self.kind() {
            Kind::String => self.element(index) == Sexp::na_string(),
            _ => alchemy_numerics::is_na(self.real_at(index)),
        }
    }

    /// The first element of an atomic vector. An ALTREP vector is written out, which needs `unwind_protect`.
    #[inline]
    pub fn data_address(self) -> *mut u8 {
        assert!(matches!(self.kind(), Kind::Logical | Kind::Integer | Kind::Double | Kind::Complex | Kind::String));
        // SAFETY: it is a vector.
        unsafe { ffi::DATAPTR_RO(self.0) }.cast_mut().cast()
    }

    /// Whether it is R's compact form of an integer sequence, with no elements in memory.
    pub fn is_compact_sequence(self) -> bool {
        // SAFETY: an ALTREP object has a class, whose first attribute is its name.
        let class = || Sexp(unsafe { ffi::ALTREP_CLASS(self.0) }).attributes().next().map(|item| item.value);
        self.is_altrep() && self.integers().is_none() && class() == Some(symbol!("compact_intseq"))
    }

    /// The marks for bytes, Latin-1 and UTF-8 on an element of a character vector.
    pub fn encoding_unless_ascii(self) -> Option<i32> {
        const MARKS: i32 = 0b1110;
        const ASCII: i32 = 1 << 6;
        // SAFETY: reads the header, which every object has.
        let bits = unsafe { ffi::LEVELS(self.expect(Kind::Char)) };
        (bits & ASCII == 0 && self != Sexp::na_string()).then_some(bits & MARKS)
    }

    pub fn is_s4(self) -> bool {
        // SAFETY: reads the header, which every object has.
        unsafe { ffi::Rf_isS4(self.0) }.into()
    }

    pub fn inherits(self, class: &CStr) -> bool {
        // SAFETY: defined for every type.
        unsafe { ffi::Rf_inherits(self.0, class.as_ptr()) }.into()
    }

    /// As `names()` of a vector without a class.
    pub fn names(self) -> Sexp {
        // SAFETY: defined for every vector.
        Sexp(unsafe { ffi::Rf_getAttrib(self.0, symbol!("names").0) })
    }

    /// Replaces all attributes by those of another object, in their order.
    pub fn copy_attributes(self, from: Sexp) {
        // SAFETY: R protects both while it allocates.
        Sexp::keeping(&[self, from], || unsafe { ffi::SHALLOW_DUPLICATE_ATTRIB(self.0, from.0) });
    }

    /// Adds the attributes of another object, except `names`, `dim` and `dimnames`.
    pub fn copy_other_attributes(self, from: Sexp) {
        // SAFETY: R protects both while it allocates.
        unsafe { ffi::Rf_copyMostAttrib(from.0, self.0) };
    }

    /// Whether both have the very same attributes, in the same order.
    pub fn shares_attributes(self, other: Sexp) -> bool {
        let pairs = |object: Sexp| object.attributes().map(|item| (item.tag, item.value));
        pairs(self).eq(pairs(other))
    }
}
