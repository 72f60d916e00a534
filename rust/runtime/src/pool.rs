//! The package's own Rayon threads, started on first use.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use rayon_core::{ThreadPool, ThreadPoolBuilder};

pub use crate::cores::available_cores;
use crate::mailbox::{Job, Mailbox};

/// More than R's own stack, so that recursion that fits there fits here. Untouched pages cost nothing.
const STACK_BYTES: usize = 64 << 20;

/// Zero until it is set or first needed.
static THREADS: AtomicUsize = AtomicUsize::new(0);
static EAGER: AtomicBool = AtomicBool::new(false);
/// Locked for the whole of a parallel region.
static POOL: Mutex<Option<Pool>> = Mutex::new(None);

/// Sets how many threads share a skeleton, the calling one included. `None` means all available cores.
pub fn set_threads(threads: Option<usize>) {
    THREADS.store(threads.map_or(0, |threads| threads.max(1)), Relaxed);
}

pub fn threads() -> usize {
    if THREADS.load(Relaxed) == 0 {
        THREADS.store(available_cores(), Relaxed);
    }
    THREADS.load(Relaxed)
}

/// When eager, every skeleton with at least two iterations is split over the workers, however small.
pub fn set_eager(eager: bool) {
    EAGER.store(eager, Relaxed);
}

pub fn is_eager() -> bool {
    EAGER.load(Relaxed)
}

/// Ends the threads and waits for them. The next parallel skeleton starts new ones.
pub fn shutdown() {
    if let Some(pool) = POOL.lock().unwrap_or_else(PoisonError::into_inner).take() {
        pool.stop();
    }
}

/// Runs each of a few tasks once, on whichever thread is free first. A task must not unwind.
pub fn share_tasks(count: usize, task: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    let job = |_| std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&at| at < count).for_each(&task);
    if count > 1 { share(&job, count, false) } else { job(0) }
}

/// Runs the job on this thread, with seat zero, and on as many of the other seats as threads arrive for.
pub(crate) fn share(job: Job, seats: usize, all_attend: bool) {
    let Ok(mut slot) = POOL.try_lock() else { return job(0) };
    let helpers = threads() - 1;
    if let Some(stale) = slot.take_if(|pool| pool.is_inherited() || pool.handles.len() != helpers) {
        stale.stop();
    }
    if slot.is_none() && helpers > 0 {
        *slot = Pool::start(helpers);
    }
    let Some(pool) = &*slot else { return job(0) };
    let summon = || {
        let mailbox = Arc::clone(&pool.mailbox);
        pool.threads.spawn(move || mailbox.serve());
    };
    // SAFETY: the lock on the pool keeps other senders out.
    unsafe { pool.mailbox.send(job, helpers.min(seats - 1), all_attend, summon) }
}

struct Pool {
    process: u32,
    threads: ThreadPool,
    handles: Vec<JoinHandle<()>>,
    mailbox: Arc<Mailbox>,
}

impl Pool {
    fn start(helpers: usize) -> Option<Pool> {
        let mut handles = Vec::new();
        let builder = ThreadPoolBuilder::new().num_threads(helpers).spawn_handler(|thread| {
            let builder = std::thread::Builder::new().name("alchemy".into()).stack_size(STACK_BYTES);
            handles.push(builder.spawn(|| thread.run())?);
            Ok(())
        });
        let threads = with_signals_blocked(|| builder.build()).ok()?;
        Some(Pool { process: std::process::id(), threads, handles, mailbox: Arc::default() })
    }

    /// A forked process has its parent's pool but none of its threads.
    fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    fn stop(self) {
        if self.is_inherited() {
            // Its locks may be held by threads that do not exist here.
            return std::mem::forget(self);
        }
        self.mailbox.retire();
        drop(self.threads);
        for handle in self.handles {
            // A thread that panicked has ended too, which is all that matters here.
            let _ = handle.join();
        }
    }
}

/// Threads inherit the mask, so asynchronous signals, such as Ctrl-C, go on reaching the main thread.
#[cfg(unix)]
fn with_signals_blocked<T>(spawn: impl FnOnce() -> T) -> T {
    // SAFETY: both sets are plain data, filled before they are read, and only this thread's mask changes.
    let previous = unsafe {
        let (mut blocked, mut previous) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut blocked);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut previous);
        previous
    };
    let spawned = spawn();
    // SAFETY: it restores the mask that was saved above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &previous, std::ptr::null_mut()) };
    spawned
}

#[cfg(not(unix))]
fn with_signals_blocked<T>(spawn: impl FnOnce() -> T) -> T {
    spawn()
}
