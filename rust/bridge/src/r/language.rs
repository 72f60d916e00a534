//! Symbols, pairlists, calls, closures and environments.

use std::ffi::CString;

use super::{Kind, Protected, Sexp, ffi};

/// The symbol with a literal name, looked up once. Symbols are never collected.
macro_rules! symbol {
    ($name:literal) => {{
        thread_local!(static SYMBOL: $crate::r::Sexp = $crate::r::Sexp::symbol($name));
        SYMBOL.with(|symbol| *symbol)
    }};
}
pub(crate) use symbol;

/// One element of a pairlist or call.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub tag: Option<Sexp>,
    pub value: Sexp,
}

#[derive(Clone)]
pub struct Items(Sexp);

impl Iterator for Items {
    type Item = Item;

    #[inline]
    fn next(&mut self) -> Option<Item> {
        let cell = self.0;
        if cell.is_null() {
            return None;
        }
        self.0 = cell.cdr();
        Some(Item { tag: cell.tag(), value: cell.car() })
    }
}

impl Sexp {
    pub fn symbol(name: &str) -> Sexp {
        assert!(!name.is_empty(), "a symbol has a name");
        let name = CString::new(name).expect("a symbol's name has no NUL");
        // SAFETY: the name is terminated and not empty.
        Sexp(unsafe { ffi::Rf_install(name.as_ptr()) })
    }

    /// A symbol's name. `None` for any other object, and for a name that is not UTF-8.
    #[inline]
    pub fn name(self) -> Option<&'static str> {
        if self.kind() != Kind::Symbol {
            return None;
        }
        // SAFETY: it is a symbol, and so its name lives for ever.
        std::str::from_utf8(Sexp(unsafe { ffi::PRINTNAME(self.0) }).bytes()).ok()
    }

    #[inline]
    #[track_caller]
    fn cell(self) -> ffi::SEXP {
        assert!(matches!(self.kind(), Kind::Pairlist | Kind::Call | Kind::Dots | Kind::Null));
        self.0
    }

    #[inline]
    pub fn car(self) -> Sexp {
        // SAFETY: `cell` checks the type.
        Sexp(unsafe { ffi::CAR(self.cell()) })
    }

    #[inline]
    pub fn cdr(self) -> Sexp {
        // SAFETY: `cell` checks the type.
        Sexp(unsafe { ffi::CDR(self.cell()) })
    }

    #[inline]
    pub fn tag(self) -> Option<Sexp> {
        // SAFETY: `cell` checks the type.
        Some(Sexp(unsafe { ffi::TAG(self.cell()) })).filter(|tag| !tag.is_null())
    }

    pub fn set_car(self, value: Sexp) {
        assert!(!self.is_null());
        // SAFETY: it is a cell other than `NULL`.
        unsafe { ffi::SETCAR(self.cell(), value.0) };
    }

    pub fn set_tag(self, tag: Sexp) {
        assert!(!self.is_null());
        // SAFETY: it is a cell other than `NULL`.
        unsafe { ffi::SET_TAG(self.cell(), tag.0) };
    }

    /// The elements of a pairlist or of `NULL`, or the function and then the arguments of a call.
    #[inline]
    pub fn items(self) -> Items {
        Items(self)
    }

    /// The arguments of a call.
    #[inline]
    pub fn arguments(self) -> Items {
        Items(self.cdr())
    }

    /// The argument of a call at a position counted from zero.
    pub fn argument(self, position: usize) -> Option<Sexp> {
        self.arguments().nth(position).map(|item| item.value)
    }

    /// The name of the function, if this is a call of a symbol.
    #[inline]
    pub fn callee_name(self) -> Option<&'static str> {
        if self.kind() == Kind::Call { self.car().name() } else { None }
    }

    pub fn cons(car: Sexp, cdr: Sexp) -> Sexp {
        // SAFETY: R protects the arguments while it allocates.
        Sexp(unsafe { ffi::Rf_cons(car.0, cdr.cell()) })
    }

    /// A call of `function` with a pairlist of arguments.
    pub fn call_with(function: Sexp, arguments: Sexp) -> Sexp {
        // SAFETY: R protects the arguments while it allocates.
        Sexp(unsafe { ffi::Rf_lcons(function.0, arguments.cell()) })
    }

    /// A call with untagged arguments.
    pub fn call(function: Sexp, arguments: &[Sexp]) -> Protected {
        Sexp::keeping(&[function], || {
            let list = Sexp::keeping(arguments, || {
                arguments.iter().rev().fold(Sexp::null(), |rest, &argument| Sexp::cons(argument, rest))
            });
            Protected::new(Sexp::call_with(function, list))
        })
    }

    /// An expression that evaluates to this object wherever it is evaluated.
    pub fn quoted(self) -> Protected {
        match self.kind() {
            Kind::Symbol | Kind::Call | Kind::Bytecode | Kind::Promise => {
                let value = Protected::new(self);
                Sexp::call(Sexp::base_function(symbol!("quote")), &[*value])
            }
            _ => Protected::new(self),
        }
    }

    /// A primitive of base, whatever its name means elsewhere. For a closure this may be its lazy-load promise.
    pub fn base_function(name: Sexp) -> Sexp {
        // SAFETY: base is an environment and the name is a symbol.
        Sexp(unsafe { ffi::Rf_findVarInFrame(ffi::R_BaseEnv, name.expect(Kind::Symbol)) })
    }

    pub fn formals(self) -> Sexp {
        // SAFETY: `expect` checks the type.
        Sexp(unsafe { ffi::FORMALS(self.expect(Kind::Closure)) })
    }

    /// A closure's body as an expression, even if it is compiled.
    pub fn body(self) -> Sexp {
        self.body_code().source()
    }

    /// A closure's body as R runs it: bytecode or an expression.
    pub fn body_code(self) -> Sexp {
        // SAFETY: `expect` checks the type.
        Sexp(unsafe { ffi::BODY(self.expect(Kind::Closure)) })
    }

    /// The expression that bytecode stands for. Any other object stands for itself.
    pub fn source(self) -> Sexp {
        // SAFETY: defined for every type.
        Sexp(unsafe { ffi::R_BytecodeExpr(self.0) })
    }

    pub fn closure_env(self) -> Sexp {
        // SAFETY: `expect` checks the type.
        Sexp(unsafe { ffi::CLOENV(self.expect(Kind::Closure)) })
    }

    /// The enclosure of an environment, unless it is the empty one.
    #[inline]
    pub fn parent_env(self) -> Option<Sexp> {
        // SAFETY: `expect` checks the type.
        (self != Sexp::empty_env()).then(|| Sexp(unsafe { ffi::ENCLOS(self.expect(Kind::Environment)) }))
    }

    /// This environment and its enclosures, innermost first.
    pub fn scopes(self) -> impl Iterator<Item = Sexp> {
        std::iter::successors(Some(self), |env| env.parent_env())
    }

    /// As `topenv()`.
    pub fn top_env(self) -> Sexp {
        // SAFETY: `expect` checks the type.
        Sexp(unsafe { ffi::Rf_topenv(ffi::R_NilValue, self.expect(Kind::Environment)) })
    }

    /// Whether new variables cannot be added to this environment.
    pub fn is_locked_env(self) -> bool {
        // SAFETY: `expect` checks the type.
        unsafe { ffi::R_EnvironmentIsLocked(self.expect(Kind::Environment)) }.into()
    }
}
