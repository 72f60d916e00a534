//! R's entry points: those of `extendr-ffi`, those it lacks, and those of the package's C files.
//!
//! Everything declared here is exported by R 4.2 to 4.6, though not all of it is in their headers.

use std::ffi::{c_char, c_int, c_uint, c_void};

pub use extendr_ffi::{
    CAR, CDR, DATAPTR_OR_NULL, DATAPTR_RO, DllInfo, INTEGER, INTEGER_ELT, LOGICAL, LOGICAL_ELT, PRINTNAME, ParseStatus,
    R_BaseEnv, R_BaseNamespace, R_CHAR, R_CallMethodDef, R_EmptyEnv, R_GlobalEnv, R_MakeUnwindCont, R_MissingArg,
    R_NaString, R_NilValue, R_ParseVector, R_PreserveObject, R_compute_identical, R_registerRoutines,
    R_useDynamicSymbols, REAL, REAL_ELT, REprintf, Rboolean, Rf_ScalarInteger, Rf_cons, Rf_defineVar, Rf_error,
    Rf_getAttrib, Rf_install, Rf_lcons, Rf_mkCharLenCE, Rf_protect, Rf_setAttrib, Rf_unprotect, Rf_xlength,
    SET_STRING_ELT, SET_TAG, SET_VECTOR_ELT, SETCDR, SEXP, STRING_ELT, TAG, VECTOR_ELT, cetype_t,
};

#[expect(improper_ctypes, reason = "a SEXP points to an opaque type")]
unsafe extern "C" {
    pub static mut R_Visible: c_int;
    pub static mut R_Srcref: SEXP;
    pub static R_UnboundValue: SEXP;
    pub static mut R_CStackLimit: usize;
    pub static mut R_CStackStart: usize;
    pub static R_NamespaceRegistry: SEXP;
    pub static mut R_interrupts_pending: c_int;

    pub fn ALTREP(x: SEXP) -> c_int;
    pub fn ALTREP_CLASS(x: SEXP) -> SEXP;
    pub fn ATTRIB(x: SEXP) -> SEXP;
    pub fn BODY(closure: SEXP) -> SEXP;
    pub fn CLOENV(closure: SEXP) -> SEXP;
    pub fn ENCLOS(env: SEXP) -> SEXP;
    pub fn FORMALS(closure: SEXP) -> SEXP;
    pub fn LEVELS(x: SEXP) -> c_int;
    pub fn OBJECT(x: SEXP) -> c_int;
    pub fn PRCODE(promise: SEXP) -> SEXP;
    pub fn PRENV(promise: SEXP) -> SEXP;
    pub fn PRVALUE(promise: SEXP) -> SEXP;
    pub fn RDEBUG(x: SEXP) -> c_int;
    pub fn REFCNT(x: SEXP) -> c_int;
    pub fn SETCAR(cell: SEXP, value: SEXP) -> SEXP;
    pub fn SETLEVELS(x: SEXP, bits: c_int);
    pub fn SET_PRVALUE(promise: SEXP, value: SEXP);
    pub fn SHALLOW_DUPLICATE_ATTRIB(to: SEXP, from: SEXP);

    pub fn R_BindingIsActive(symbol: SEXP, env: SEXP) -> Rboolean;
    pub fn R_BindingIsLocked(symbol: SEXP, env: SEXP) -> Rboolean;
    pub fn R_BytecodeExpr(code: SEXP) -> SEXP;
    pub fn R_CheckUserInterrupt();
    pub fn R_ContinueUnwind(token: SEXP) -> !;
    pub fn R_EnvironmentIsLocked(env: SEXP) -> Rboolean;
    pub fn R_existsVarInFrame(env: SEXP, symbol: SEXP) -> Rboolean;
    pub fn R_removeVarFromFrame(symbol: SEXP, env: SEXP);
    pub fn Rf_GetOption1(name: SEXP) -> SEXP;
    pub fn Rf_ScalarLogical(value: c_int) -> SEXP;
    pub fn Rf_ScalarReal(value: f64) -> SEXP;
    pub fn Rf_ScalarString(value: SEXP) -> SEXP;
    pub fn Rf_allocVector(kind: c_uint, length: isize) -> SEXP;
    pub fn R_forceAndCall(call: SEXP, count: c_int, env: SEXP) -> SEXP;
    pub fn Rf_copyMostAttrib(from: SEXP, to: SEXP);
    pub fn Rf_findVar(symbol: SEXP, env: SEXP) -> SEXP;
    pub fn Rf_isS4(x: SEXP) -> Rboolean;
    pub fn Rf_eval(expr: SEXP, env: SEXP) -> SEXP;
    pub fn Rf_findVarInFrame(env: SEXP, symbol: SEXP) -> SEXP;
    pub fn Rf_inherits(x: SEXP, class: *const c_char) -> Rboolean;
    pub fn Rf_shallow_duplicate(x: SEXP) -> SEXP;
    pub fn Rf_topenv(target: SEXP, env: SEXP) -> SEXP;

    pub fn alchemy_check_context_layout();
    pub fn alchemy_context_depth() -> c_int;
    pub fn alchemy_caller(frame: SEXP) -> SEXP;
    pub fn alchemy_evaluation_depth() -> c_int;
    pub fn alchemy_running_call(frame: SEXP) -> SEXP;
    pub fn alchemy_running_function(frame: SEXP) -> SEXP;
    pub fn alchemy_has_exit_code(frame: SEXP) -> bool;
    pub fn alchemy_unwind_protect(run: extern "C" fn(*mut c_void), data: *mut c_void, token: SEXP) -> bool;
}
