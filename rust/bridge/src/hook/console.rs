//! Catches statements at the console, under `Rscript` and under `R CMD BATCH`, by standing in for R's line reader.
//!
//! Lines are read ahead until they parse, and no further. Text without sites is then passed on as it was. Otherwise
//! the statements are queued, and R reads the name of a promise that runs the next one: forcing it adds no frame.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ffi::{CStr, CString, c_char, c_int};

use super::session::{autoloads, call_package};
use super::syntax::{self, Reach};
use super::{bytecode, evals, quick};
use crate::r::{self, Exit, Kind, Protected, Sexp, Unwind, ffi, symbol};

type Reader = unsafe extern "C" fn(prompt: *const c_char, buffer: *mut u8, size: c_int, history: c_int) -> c_int;

unsafe extern "C" {
    static mut ptr_R_ReadConsole: Option<Reader>;
}

const STATEMENT: &str = ".alchemy_statement";

#[derive(Default)]
struct Console {
    /// What R has yet to read, in the pieces in which its own reader gave it.
    unread: VecDeque<Vec<u8>>,
    /// The input ended while we were reading ahead.
    has_ended: bool,
    /// What R has read of a statement that is not complete yet. No text may be replaced until it is.
    begun: Vec<u8>,
    /// We were installed during the last line, and have not seen its start.
    is_new: bool,
    statements: VecDeque<Protected>,
    /// The promise that ran the last statement.
    spent: Option<Protected>,
}

thread_local! {
    static CONSOLE: RefCell<Console> = RefCell::default();
    static ORIGINAL: Cell<Option<Reader>> = const { Cell::new(None) };
    static IS_WANTED: Cell<bool> = const { Cell::new(false) };
}

pub fn install() -> Result<(), Unwind> {
    IS_WANTED.set(true);
    if ORIGINAL.get().is_none() {
        CONSOLE.set(Console { is_new: true, ..Console::default() });
        // SAFETY: only R's thread reads the pointer.
        unsafe {
            ORIGINAL.set(ptr_R_ReadConsole);
            ptr_R_ReadConsole = ptr_R_ReadConsole.and(Some(read_console));
        }
    }
    arm()
}

/// Gives R its reader back, as soon as R has had all that was read ahead. Tells whether that is now.
pub fn remove() -> Result<bool, Unwind> {
    IS_WANTED.set(false);
    if CONSOLE.with_borrow(|console| !console.unread.is_empty() || !console.statements.is_empty() || console.has_ended)
    {
        return Ok(false);
    }
    // SAFETY: only R's thread reads the pointer. If another package has replaced it since, ours has to stay.
    unsafe {
        if { ptr_R_ReadConsole }.is_some_and(|reader| std::ptr::fn_addr_eq(reader, read_console as Reader)) {
            ptr_R_ReadConsole = ORIGINAL.take();
        }
    }
    let (name, env) = (Sexp::symbol(STATEMENT).raw(), autoloads().raw());
    // SAFETY: they are a symbol and an environment.
    r::unwind_protect(|| unsafe { ffi::R_removeVarFromFrame(name, env) })?;
    Ok(true)
}

/// Binds a fresh promise. It holds its routine itself, since it may have to run after the hook is removed.
fn arm() -> Result<(), Unwind> {
    let code = bytecode::direct(*call_package(symbol!("next_statement_routine"), &[])?)?;
    let arguments = [*code.quoted(), Sexp::global_env(), autoloads()].map(Protected::new);
    let assign =
        Sexp::call(symbol!("delayedAssign"), &[Sexp::string(STATEMENT), *arguments[0], *arguments[1], *arguments[2]]);
    r::eval(*Sexp::call(symbol!(".Internal"), &[*assign]), Sexp::base_env()).map(drop)
}

/// A promise holds on to its value, which R would then copy before changing it.
fn release_last_value() {
    if let Some(promise) = CONSOLE.with_borrow_mut(|console| console.spent.take()) {
        // SAFETY: it is a promise, which nothing else refers to any more.
        unsafe { ffi::SET_PRVALUE(promise.raw(), Sexp::null().raw()) };
    }
}

/// Runs the next queued statement. R is forcing the promise.
pub fn next_statement() -> Result<Exit, Unwind> {
    release_last_value();
    // SAFETY: they are an environment and a symbol.
    let forced = unsafe { Sexp::from_raw(ffi::Rf_findVarInFrame(autoloads().raw(), Sexp::symbol(STATEMENT).raw())) };
    let spent = (forced.kind() == Kind::Promise).then(|| Protected::new(forced));
    let statement = CONSOLE.with_borrow_mut(|console| {
        console.spent = spent;
        console.statements.pop_front()
    });
    arm()?;
    evals::restore_allowance();
    let (statement, env) = (statement.unwrap_or_else(|| Protected::new(Sexp::null())), Sexp::global_env());
    Ok(Exit::Eval { code: quick::statement(*statement, env, Sexp::null())?, env })
}

unsafe extern "C" fn read_console(prompt: *const c_char, buffer: *mut u8, size: c_int, history: c_int) -> c_int {
    let original = ORIGINAL.get().expect("ours is installed only over another reader");
    // SAFETY: this is R's thread.
    let is_for_statement = history != 0 && unsafe { ffi::alchemy_context_depth() } == 0;
    if is_for_statement {
        let size = size as usize;
        // SAFETY: R passes a terminated prompt, and the console's buffer has room for a NUL after `size` bytes.
        let (prompt, buffer) = unsafe { (CStr::from_ptr(prompt), std::slice::from_raw_parts_mut(buffer, size + 1)) };
        if let Some(has_text) = r::entry(|| Input { original, prompt, size }.read_into(buffer)) {
            return has_text.into();
        }
    }
    // SAFETY: the arguments are R's own, and this frame owns nothing.
    unsafe { original(prompt, buffer, size, history) }
}

struct Input<'a> {
    original: Reader,
    prompt: &'a CStr,
    size: usize,
}

impl Input<'_> {
    /// Tells whether there was any text, or `None` if we are no longer wanted.
    fn read_into(&self, buffer: &mut [u8]) -> Result<Option<bool>, Unwind> {
        release_last_value();
        // The buffer still holds R's last line, unless an error has made R start afresh.
        let last_line = until_nul(buffer);
        if last_line.is_empty() {
            CONSOLE.take();
        } else if CONSOLE.with_borrow_mut(|console| std::mem::take(&mut console.is_new)) {
            let begun = unfinished_end(last_line)?.to_vec();
            CONSOLE.with_borrow_mut(|console| console.begun = begun);
        }
        if !IS_WANTED.get() && remove()? {
            return Ok(None);
        }
        if CONSOLE.with_borrow(|console| console.unread.is_empty() && !console.has_ended) {
            self.read_ahead()?;
        }
        let Some(piece) = CONSOLE.with_borrow_mut(|console| console.unread.pop_front()) else {
            CONSOLE.with_borrow_mut(|console| console.has_ended = false);
            return Ok(Some(false));
        };
        buffer[..piece.len()].copy_from_slice(&piece);
        buffer[piece.len()] = 0;
        Ok(Some(true))
    }

    fn read_ahead(&self) -> Result<(), Unwind> {
        let mut text = CONSOLE.with_borrow_mut(|console| std::mem::take(&mut console.begun));
        let may_replace = text.is_empty();
        let mut unread = VecDeque::new();
        let mut prompt = self.prompt.to_owned();
        let has_ended = loop {
            let Some(piece) = self.read_piece(&prompt)? else { break true };
            text.extend(&piece);
            unread.push_back(piece);
            match if text.ends_with(b"\n") { parse(&text, None)? } else { Parsed::Incomplete } {
                Parsed::Complete(statements) => {
                    if let Some(statements) = statements.filter(|all| may_replace && all.elements().any(may_hold_site))
                    {
                        unread = enqueue(*statements);
                    }
                    text.clear();
                    break false;
                }
                // In `a; b(`, R runs `a` before it reads on.
                Parsed::Incomplete if may_replace && !starts_with_statement(&text)? => {
                    prompt = continuation(self.prompt)
                }
                Parsed::Incomplete | Parsed::Invalid => break false,
            }
        };
        CONSOLE
            .with_borrow_mut(|console| (console.unread, console.begun, console.has_ended) = (unread, text, has_ended));
        Ok(())
    }

    /// A line, or as much of it as fits R's buffer. `None` at the end of the input.
    fn read_piece(&self, prompt: &CStr) -> Result<Option<Vec<u8>>, Unwind> {
        let mut line = vec![0; self.size + 1];
        // SAFETY: the prompt is terminated, and the buffer is as long as R's own.
        let read = || unsafe { (self.original)(prompt.as_ptr(), line.as_mut_ptr(), self.size as c_int, 1) };
        let has_line = r::unwind_protect(read)? != 0;
        Ok(has_line.then(|| until_nul(&line[..self.size]).to_vec()))
    }
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

fn continuation(first_prompt: &CStr) -> CString {
    let option = Sexp::option(symbol!("continue"));
    let is_shown = !first_prompt.is_empty() && option.kind() == Kind::String && !option.is_empty();
    CString::new(if is_shown { option.element(0).bytes() } else { b"" }).unwrap_or_default()
}

fn may_hold_site(statement: Sexp) -> bool {
    syntax::is_supported(statement) && syntax::may_hold_site(statement, Sexp::global_env(), Reach::Open)
}

/// Queues the statements, and returns the text that runs them.
fn enqueue(statements: Sexp) -> VecDeque<Vec<u8>> {
    let queue = statements.elements().map(Protected::new).collect();
    CONSOLE.with_borrow_mut(|console| console.statements = queue);
    let count = statements.len();
    (1..=count).map(|number| format!("{STATEMENT}{}", if number < count { ';' } else { '\n' }).into_bytes()).collect()
}

enum Parsed {
    /// Without the statements if the parser warned, since R has to give that warning itself.
    Complete(Option<Protected>),
    Incomplete,
    Invalid,
}

fn parse(text: &[u8], at_most: Option<i32>) -> Result<Parsed, Unwind> {
    let text = Protected::new(Sexp::native_string(text));
    let result = call_package(symbol!("parse_quietly"), &[*text, Sexp::integer(at_most.unwrap_or(-1))])?;
    Ok(match result.kind() {
        Kind::Expression => Parsed::Complete(Some(result)),
        Kind::Logical if result.is_true() => Parsed::Complete(None),
        Kind::Logical => Parsed::Incomplete,
        _ => Parsed::Invalid,
    })
}

/// The statements in `text`, `FALSE` if it is incomplete, or `NULL` if it is invalid. Unlike `parse()`, R's C parser
/// tells those two apart.
pub fn parse_text(text: Sexp, at_most: i32, srcfile: Sexp) -> Result<Sexp, Unwind> {
    let mut status = ffi::ParseStatus::PARSE_NULL;
    // SAFETY: the arguments are alive, and R checks their types.
    let parse = || unsafe { Sexp::from_raw(ffi::R_ParseVector(text.raw(), at_most, &mut status, srcfile.raw())) };
    let statements = r::unwind_protect(parse)?;
    Ok(match status {
        ffi::ParseStatus::PARSE_OK => statements,
        ffi::ParseStatus::PARSE_INCOMPLETE => Sexp::logical(false),
        _ => Sexp::null(),
    })
}

fn starts_with_statement(text: &[u8]) -> Result<bool, Unwind> {
    Ok(text.ends_with(b"\n") && text.contains(&b';') && matches!(parse(text, Some(1))?, Parsed::Complete(_)))
}

/// The start of a statement that follows, on the same line, the one that R has just run.
fn unfinished_end(line: &[u8]) -> Result<&[u8], Unwind> {
    if !line.contains(&b';') {
        return Ok(&[]);
    }
    // The line may begin inside the statement that has run, in which case only a later part of it is valid.
    let after_semicolons = line.iter().enumerate().filter(|(_, byte)| **byte == b';').map(|(at, _)| at + 1);
    for start in std::iter::once(0).chain(after_semicolons) {
        match parse(&line[start..], None)? {
            Parsed::Complete(_) if line.ends_with(b"\n") => break,
            Parsed::Complete(_) | Parsed::Incomplete => return Ok(&line[start..]),
            Parsed::Invalid => {}
        }
    }
    Ok(&[])
}
