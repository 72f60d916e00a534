//! Making, reading and writing vectors.

use std::slice;

use super::{Kind, Protected, Sexp, Unwind, ffi, symbol, unwind_protect};

impl Sexp {
    /// A new vector. Numbers in it are not initialised. `Err` is R's "cannot allocate" error.
    pub fn allocate(kind: Kind, len: usize) -> Result<Protected, Unwind> {
        unwind_protect(|| Sexp::allocate_unguarded(kind, len)).map(Protected::new)
    }

    /// As [`Sexp::allocate`], but not protected. A long vector needs `unwind_protect`.
    pub fn allocate_unguarded(kind: Kind, len: usize) -> Sexp {
        // SAFETY: R checks the type and the length.
        Sexp(unsafe { ffi::Rf_allocVector(kind as u32, len as isize) })
    }

    /// One of R's two shared logical constants.
    #[inline]
    pub fn logical(value: bool) -> Sexp {
        // SAFETY: no precondition.
        Sexp(unsafe { ffi::Rf_ScalarLogical(value.into()) })
    }

    pub fn integer(value: i32) -> Sexp {
        // SAFETY: no precondition.
        Sexp(unsafe { ffi::Rf_ScalarInteger(value) })
    }

    pub fn double(value: f64) -> Sexp {
        // SAFETY: no precondition.
        Sexp(unsafe { ffi::Rf_ScalarReal(value) })
    }

    pub fn string(text: &str) -> Sexp {
        // SAFETY: R protects the element while it allocates.
        Sexp(unsafe { ffi::Rf_ScalarString(Sexp::char(text).0) })
    }

    /// A string in the session's encoding.
    pub fn native_string(bytes: &[u8]) -> Sexp {
        // SAFETY: R protects the element while it allocates.
        Sexp(unsafe { ffi::Rf_ScalarString(Sexp::encoded_char(bytes, ffi::cetype_t::CE_NATIVE).0) })
    }

    /// An element for a character vector.
    pub fn char(text: &str) -> Sexp {
        Sexp::encoded_char(text.as_bytes(), ffi::cetype_t::CE_UTF8)
    }

    fn encoded_char(bytes: &[u8], encoding: ffi::cetype_t) -> Sexp {
        assert!(!bytes.contains(&0), "R's strings hold no NUL");
        let len = i32::try_from(bytes.len()).expect("R's strings are shorter than 2 GiB");
        // SAFETY: the pointer and length are those of a slice.
        Sexp(unsafe { ffi::Rf_mkCharLenCE(bytes.as_ptr().cast(), len, encoding) })
    }

    pub fn from_integers(values: &[i32]) -> Protected {
        let vector = Protected::new(Sexp::allocate_unguarded(Kind::Integer, values.len()));
        // SAFETY: the vector is new, so nothing else sees it.
        unsafe { vector.integers_mut() }.copy_from_slice(values);
        vector
    }

    pub fn from_doubles(values: &[f64]) -> Protected {
        let vector = Protected::new(Sexp::allocate_unguarded(Kind::Double, values.len()));
        // SAFETY: the vector is new, so nothing else sees it.
        unsafe { vector.doubles_mut() }.copy_from_slice(values);
        vector
    }

    pub fn from_strings(values: &[impl AsRef<str>]) -> Protected {
        let vector = Protected::new(Sexp::allocate_unguarded(Kind::String, values.len()));
        for (index, text) in values.iter().enumerate() {
            vector.set_element(index, Sexp::char(text.as_ref()));
        }
        vector
    }

    pub fn list(values: &[Sexp]) -> Protected {
        let list = Sexp::keeping(values, || Protected::new(Sexp::allocate_unguarded(Kind::List, values.len())));
        for (index, &value) in values.iter().enumerate() {
            list.set_element(index, value);
        }
        list
    }

    pub fn named_list(entries: &[(&str, Sexp)]) -> Protected {
        let (names, values): (Vec<_>, Vec<_>) = entries.iter().copied().unzip();
        let list = Sexp::list(&values);
        list.set_attribute(symbol!("names"), *Sexp::from_strings(&names));
        list
    }

    /// An element of a list, an expression vector or a character vector.
    pub fn element(self, index: usize) -> Sexp {
        assert!(index < self.len());
        match self.kind() {
            // SAFETY: the type and the index are checked.
            Kind::List | Kind::Expression => Sexp(unsafe { ffi::VECTOR_ELT(self.0, index as isize) }),
            // SAFETY: the type and the index are checked.
            _ => Sexp(unsafe { ffi::STRING_ELT(self.expect(Kind::String), index as isize) }),
        }
    }

    pub fn elements(self) -> impl DoubleEndedIterator<Item = Sexp> + ExactSizeIterator {
        (0..self.len()).map(move |index| self.element(index))
    }

    pub fn set_element(self, index: usize, value: Sexp) {
        assert!(index < self.len());
        let index = index as isize;
        if matches!(self.kind(), Kind::List | Kind::Expression) {
            // SAFETY: the type and the index are checked.
            unsafe { ffi::SET_VECTOR_ELT(self.0, index, value.0) };
        } else {
            // SAFETY: the types and the index are checked.
            unsafe { ffi::SET_STRING_ELT(self.expect(Kind::String), index, value.expect(Kind::Char)) };
        }
    }

    /// The bytes of an element of a character vector, in whatever encoding it has. They last as long as it does.
    #[inline]
    pub fn bytes<'a>(self) -> &'a [u8] {
        // SAFETY: a `Char` holds `len` bytes that never change.
        unsafe { slice::from_raw_parts(ffi::R_CHAR(self.expect(Kind::Char)).cast(), self.len()) }
    }

    /// One element of an integer or logical vector. A compact sequence stays compact.
    pub fn integer_at(self, index: usize) -> i32 {
        assert!(index < self.len());
        match self.kind() {
            // SAFETY: the type and the index are checked.
            Kind::Logical => unsafe { ffi::LOGICAL_ELT(self.0, index as isize) },
            // SAFETY: the type and the index are checked.
            _ => unsafe { ffi::INTEGER_ELT(self.expect(Kind::Integer), index as isize) },
        }
    }

    /// One element of a double vector. A compact sequence stays compact.
    pub fn double_at(self, index: usize) -> f64 {
        assert!(index < self.len());
        // SAFETY: the type and the index are checked.
        unsafe { ffi::REAL_ELT(self.expect(Kind::Double), index as isize) }
    }

    pub fn is_true(self) -> bool {
        self.kind() == Kind::Logical && self.len() == 1 && self.integer_at(0) == 1
    }

    /// The data of an integer or logical vector, valid while it lives unchanged. `None` for another type, and for
    /// an ALTREP vector that has no data in memory until [`Sexp::materialise`] is called.
    pub fn integers<'a>(self) -> Option<&'a [i32]> {
        matches!(self.kind(), Kind::Integer | Kind::Logical).then(|| self.data()).flatten()
    }

    /// As [`Sexp::integers`], for a double vector.
    pub fn doubles<'a>(self) -> Option<&'a [f64]> {
        (self.kind() == Kind::Double).then(|| self.data()).flatten()
    }

    fn data<'a, T>(self) -> Option<&'a [T]> {
        let len = self.len();
        if len == 0 {
            // R's pointer to no elements is not aligned.
            return Some(&[]);
        }
        // SAFETY: the callers have checked that this is a vector of `T`.
        let start = unsafe { ffi::DATAPTR_OR_NULL(self.0) }.cast::<T>();
        // SAFETY: a pointer that is not null leads to `len` elements.
        (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, len) })
    }

    /// Gives an ALTREP vector of numbers its data in memory.
    pub fn materialise(self) -> Result<(), Unwind> {
        // SAFETY: R checks that it is a vector.
        unwind_protect(|| unsafe { ffi::DATAPTR_RO(self.0) }).map(drop)
    }

    /// The data of an integer or logical vector, for writing.
    ///
    /// # Safety
    /// No other slice of the vector may be in use, and an ALTREP vector needs `unwind_protect`.
    pub unsafe fn integers_mut<'a>(self) -> &'a mut [i32] {
        assert!(matches!(self.kind(), Kind::Integer | Kind::Logical));
        match self.len() {
            0 => &mut [],
            // SAFETY: the type is checked, and the caller vouches for exclusive access.
            len => unsafe { slice::from_raw_parts_mut(ffi::INTEGER(self.0), len) },
        }
    }

    /// The data of a double vector, for writing.
    ///
    /// # Safety
    /// As for [`Sexp::integers_mut`].
    pub unsafe fn doubles_mut<'a>(self) -> &'a mut [f64] {
        match self.len() {
            0 => &mut [],
            // SAFETY: the type is checked, and the caller vouches for exclusive access.
            len => unsafe { slice::from_raw_parts_mut(ffi::REAL(self.expect(Kind::Double)), len) },
        }
    }
}
