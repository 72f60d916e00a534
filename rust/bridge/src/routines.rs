//! Registers the routines that R calls, and holds those behind the user's functions.

use std::ffi::{CStr, c_void};
use std::ptr;

use alchemy_builtins::functions::GROUPS;
use alchemy_builtins::table::{Builtin, REFUSED};

use crate::r::{Sexp, entry, ffi};
use crate::{code, engine, hook};

pub struct Routine {
    pub name: &'static CStr,
    pub address: *const (),
    pub arity: usize,
}

/// Describes an `extern "C"` function, with one `_` for each of its arguments.
macro_rules! routine {
    (@argument $any:tt) => { $crate::r::Sexp };
    ($function:ident($($argument:tt),*)) => {
        Routine {
            name: std::ffi::CStr::from_bytes_with_nul(concat!(stringify!($function), "\0").as_bytes())
                .expect("an identifier has no NUL"),
            address: $function as extern "C" fn($(routine!(@argument $argument)),*) -> $crate::r::Sexp as *const (),
            arity: <[&str]>::len(&[$(stringify!($argument)),*]),
        }
    };
}
pub(crate) use routine;

fn table(routines: &[Routine], arity: impl Fn(&Routine) -> i32) -> Vec<ffi::R_CallMethodDef> {
    let define = |routine: &Routine| ffi::R_CallMethodDef {
        name: routine.name.as_ptr(),
        // SAFETY: it is the address of a function, which R casts back by its arity.
        fun: Some(unsafe { std::mem::transmute::<*const (), unsafe extern "C" fn() -> *mut c_void>(routine.address) }),
        numArgs: arity(routine),
    };
    routines.iter().map(define).chain([ffi::R_CallMethodDef { name: ptr::null(), fun: None, numArgs: 0 }]).collect()
}

#[unsafe(no_mangle)]
extern "C" fn alchemy_register_routines(dll: *mut ffi::DllInfo) {
    const ANY_ARITY: i32 = -1;
    let mut for_call = hook::routines::for_call();
    for_call.extend([
        routine!(configure(_, _, _)),
        routine!(report()),
        routine!(stop_threads()),
        routine!(through_air(_)),
        routine!(builtins()),
    ]);
    let for_call = table(&for_call, |routine| routine.arity as i32);
    let for_external = table(&hook::routines::for_external(), |_| ANY_ARITY);
    // SAFETY: R is loading the package on its own thread, and copies the tables, which end in a null entry.
    unsafe {
        ffi::R_registerRoutines(dll, ptr::null(), for_call.as_ptr(), ptr::null(), for_external.as_ptr());
        ffi::R_useDynamicSymbols(dll, false.into());
        ffi::alchemy_check_context_layout();
    }
}

extern "C" fn configure(threads: Sexp, eager: Sexp, log_level: Sexp) -> Sexp {
    entry(|| {
        let threads = (!threads.is_null()).then(|| threads.integer_at(0) as usize);
        hook::set_eager(eager.is_true());
        engine::configure(threads, eager.is_true(), log_level.integer_at(0) as u8);
        Ok(Sexp::null())
    })
}

extern "C" fn stop_threads() -> Sexp {
    entry(|| {
        alchemy_runtime::pool::shutdown();
        Ok(Sexp::null())
    })
}

extern "C" fn report() -> Sexp {
    entry(|| engine::report().map(|columns| columns.get()))
}

/// The code after it has been read into AIR and written back, or `NULL` if it is too large.
extern "C" fn through_air(expr: Sexp) -> Sexp {
    entry(|| Ok(code::read(expr).map_or(Sexp::null(), |tree| code::write(&tree).get())))
}

/// The table of builtins, as columns.
extern "C" fn builtins() -> Sexp {
    entry(|| {
        let entries: Vec<_> =
            GROUPS.iter().flat_map(|(topic, group)| group.iter().map(move |builtin| (*topic, builtin))).collect();
        let column =
            |field: fn(&(&str, &Builtin)) -> String| Sexp::from_strings(&entries.iter().map(field).collect::<Vec<_>>());
        let refused = |(_, builtin): &(&str, &Builtin)| {
            builtin.formals.iter().filter_map(|formal| formal.strip_prefix(REFUSED)).collect::<Vec<_>>().join(", ")
        };
        let columns = [
            ("topic", column(|(topic, _)| (*topic).into())),
            ("name", column(|(_, builtin)| builtin.name.into())),
            ("package", column(|(_, builtin)| builtin.package.into())),
            ("refused", column(refused)),
        ];
        Ok(Sexp::named_list(&columns.each_ref().map(|(name, column)| (*name, column.get()))).get())
    })
}
