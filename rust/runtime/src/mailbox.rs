//! Hands a job to threads that are already spinning, which takes far less time than waking them.
//!
//! The sender opens some seats, works too, closes the seats, and waits only for the helpers that took
//! one. So a helper that is slow to arrive delays nobody.

use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// Long enough to span the serial code between the parallel loops of a typical outer loop.
const LINGER: Duration = Duration::from_micros(300);
const SPIN: Duration = Duration::from_micros(20);
const YIELD: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(100);

/// Takes the number of its seat. The sender's is zero. It must not unwind.
pub type Job<'a> = &'a (dyn Fn(usize) + Sync);

#[derive(Default)]
pub struct Mailbox {
    job: AtomicPtr<Job<'static>>,
    open_seats: AtomicUsize,
    finished: AtomicUsize,
    /// Helpers that are in [`Mailbox::serve`] or on their way to it.
    serving: AtomicUsize,
    retired: AtomicBool,
}

impl Mailbox {
    /// Runs the job here and on up to `helpers` other threads; on exactly so many if `all_attend`.
    /// `summon` must make one more thread call [`Mailbox::serve`].
    ///
    /// # Safety
    /// Only one thread may send at a time.
    pub unsafe fn send(&self, job: Job, helpers: usize, all_attend: bool, summon: impl Fn()) {
        let summon_missing = || {
            while self.serving.load(SeqCst) < helpers {
                self.serving.fetch_add(1, SeqCst);
                summon();
            }
        };
        self.job.store((&raw const job).cast_mut().cast(), SeqCst);
        self.finished.store(0, SeqCst);
        self.open_seats.store(helpers, SeqCst);
        summon_missing();
        job(0);
        if all_attend {
            wait_until(Duration::MAX, || {
                summon_missing();
                self.open_seats.load(SeqCst) == 0
            });
        }
        let seated = helpers - self.open_seats.swap(0, SeqCst);
        wait_until(Duration::MAX, || self.finished.load(SeqCst) == seated);
    }

    /// Works on jobs until none has come for a while.
    pub fn serve(&self) {
        let has_news = || self.open_seats.load(SeqCst) > 0 || self.retired.load(SeqCst);
        loop {
            while wait_until(LINGER, has_news) && !self.retired.load(SeqCst) {
                if let Ok(seat) = self.open_seats.fetch_update(SeqCst, SeqCst, |seats| seats.checked_sub(1)) {
                    // SAFETY: the sender keeps the job alive until everyone who took a seat has finished.
                    unsafe { (*self.job.load(SeqCst))(seat) };
                    self.finished.fetch_add(1, SeqCst);
                }
            }
            self.serving.fetch_sub(1, SeqCst);
            // A sender that counted on this helper just before it left has summoned no other.
            if self.open_seats.load(SeqCst) == 0 {
                return;
            }
            self.serving.fetch_add(1, SeqCst);
        }
    }

    pub fn retire(&self) {
        self.retired.store(true, SeqCst);
    }
}

/// Gives up the core more readily the longer it waits. Says whether the condition came true in time.
fn wait_until(patience: Duration, condition: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        match start.elapsed() {
            waited if waited > patience => return false,
            waited if waited > YIELD => std::thread::sleep(NAP),
            waited if waited > SPIN => std::thread::yield_now(),
            _ => std::hint::spin_loop(),
        }
    }
    true
}
