//! Puts the guards of declined sites to sleep, and wakes them from a thread.
//!
//! A guard first tests a logical constant of its bytecode, which is the cheapest test that R has. R's thread clears
//! it; nothing on R's thread runs regularly enough to set it again.

use std::cell::RefCell;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::r::{Kind, Protected, Sexp};

const TICK: Duration = Duration::from_millis(10);

struct Sleeper {
    /// Valid while its vector is in [`Alarm::flags`].
    flag: &'static AtomicI32,
    ticks_left: u32,
}

type Sleepers = Arc<Mutex<Vec<Sleeper>>>;

struct Alarm {
    sleepers: Sleepers,
    flags: FxHashMap<Sexp, Protected>,
    thread: Thread,
    process: u32,
}

thread_local! {
    static ALARM: RefCell<Option<Alarm>> = const { RefCell::new(None) };
}

impl Alarm {
    fn start() -> Option<Alarm> {
        let sleepers = Sleepers::default();
        let shared = sleepers.clone();
        let thread = thread::Builder::new().name("alchemy-alarm".into()).spawn(move || keep_time(&shared)).ok()?;
        Some(Alarm {
            sleepers,
            flags: FxHashMap::default(),
            thread: thread.thread().clone(),
            process: std::process::id(),
        })
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        // After a fork the thread is gone, and may have taken the lock with it.
        let sleepers = if self.process == std::process::id() { self.sleepers.lock().ok() } else { None };
        sleepers.into_iter().for_each(|mut sleepers| sleepers.clear());
        self.flags.keys().for_each(|&flag| atomic(flag).store(1, Ordering::Relaxed));
        self.sleepers = Sleepers::default();
        self.thread.unpark();
    }
}

/// Runs until its alarm is dropped, and parks while no site sleeps.
fn keep_time(sleepers: &Sleepers) {
    while Arc::strong_count(sleepers) > 1 {
        thread::sleep(TICK);
        let Ok(mut asleep) = sleepers.lock() else { return };
        asleep.retain_mut(|sleeper| {
            sleeper.ticks_left -= 1;
            if sleeper.ticks_left == 0 {
                sleeper.flag.store(1, Ordering::Relaxed);
            }
            sleeper.ticks_left > 0
        });
        let is_idle = asleep.is_empty();
        drop(asleep);
        if is_idle {
            thread::park();
        }
    }
}

fn atomic(flag: Sexp) -> &'static AtomicI32 {
    assert!(flag.kind() == Kind::Logical && flag.len() == 1 && !flag.is_altrep());
    // SAFETY: the vector holds one aligned integer, which R only reads. The alarm keeps it alive while it is in use.
    unsafe { AtomicI32::from_ptr(flag.integers_mut().as_mut_ptr()) }
}

pub fn put_to_sleep(flag: Sexp, ticks: u32) {
    let root = Protected::new(flag);
    ALARM.with_borrow_mut(|slot| {
        if slot.as_ref().is_none_or(|alarm| alarm.process != std::process::id()) {
            *slot = Alarm::start();
        }
        let Some(alarm) = slot else { return };
        let Ok(mut sleepers) = alarm.sleepers.lock() else { return };
        if sleepers.is_empty() {
            alarm.flags.clear();
            alarm.thread.unpark();
        }
        alarm.flags.insert(flag, root);
        atomic(flag).store(0, Ordering::Relaxed);
        sleepers.push(Sleeper { flag: atomic(flag), ticks_left: ticks.max(1) });
    });
}

/// Wakes every site, and ends the thread.
pub fn wake_all() {
    ALARM.take();
}
