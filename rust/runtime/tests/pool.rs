//! The pool belongs to the process, so one test takes it through its whole life.

use std::collections::HashSet;
use std::sync::Mutex;
use std::thread::ThreadId;

use alchemy_runtime::{ElementKind, FINISHED, Host, Schedule, Storage, Worker, pool};

struct QuietHost;

impl Host for QuietHost {
    fn interrupt_flag(&self) -> *const i32 {
        &0
    }

    fn allocate(&mut self, _: ElementKind, _: usize, _: u32) -> Option<(*mut u8, usize)> {
        None
    }

    fn release(&mut self, _: usize) {}
}

#[derive(Default)]
struct Log {
    iterations: Vec<i64>,
    /// With whether each blocks Ctrl-C.
    threads: HashSet<(ThreadId, bool)>,
}

#[cfg(unix)]
fn blocks_interrupt() -> bool {
    // SAFETY: the set is plain data, and a null new set leaves the mask as it is.
    unsafe {
        let mut mask = std::mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut mask);
        libc::sigismember(&mask, libc::SIGINT) == 1
    }
}

#[cfg(not(unix))]
fn blocks_interrupt() -> bool {
    std::thread::current().name() == Some("alchemy")
}

unsafe extern "C" fn record(_: &Worker, log: *const u64, from: i64, to: i64) -> i64 {
    // SAFETY: `run` passes a log.
    let mut log = unsafe { &*log.cast::<Mutex<Log>>() }.lock().unwrap();
    log.iterations.extend(from..to);
    log.threads.insert((std::thread::current().id(), blocks_interrupt()));
    drop(log);
    // Leaves chunks for the other threads.
    std::thread::sleep(std::time::Duration::from_micros(200));
    FINISHED
}

/// Gives the number of workers.
fn run() -> usize {
    let (log, mut storage) = (Mutex::new(Log::default()), Storage::new(0, 0));
    let status = Worker::enter(&mut storage, &mut QuietHost, |worker| {
        // SAFETY: `record` takes a log, which is behind a lock.
        unsafe { Schedule::new(1, true).run(worker, record, (&raw const log).cast(), -5..200) }
    });
    let Log { mut iterations, threads } = log.into_inner().unwrap();
    iterations.sort_unstable();
    assert_eq!((status, iterations), (FINISHED, (-5..200).collect()));
    assert!(threads.iter().all(|&(thread, is_blocking)| is_blocking == (thread != std::thread::current().id())));
    storage.workers()
}

#[cfg(unix)]
fn holds_in_child(check: fn() -> bool) -> bool {
    const PATIENCE_SECONDS: u32 = 30;
    // SAFETY: the child runs only the check and then ends without unwinding; the parent waits for it.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(PATIENCE_SECONDS);
            libc::_exit(i32::from(!std::panic::catch_unwind(check).unwrap_or(false)));
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0);
        status == 0
    }
}

#[test]
fn the_pool_survives_resizing_shutdown_and_fork() {
    assert_eq!(pool::threads(), pool::available_cores());
    pool::set_eager(true);
    for threads in [3, 1, 5, 2] {
        pool::set_threads(Some(threads));
        assert_eq!((pool::threads(), run()), (threads, threads));
    }
    #[cfg(unix)]
    {
        assert!(holds_in_child(|| run() == 2));
        assert!(holds_in_child(|| {
            pool::shutdown();
            run() == 2
        }));
    }
    pool::shutdown();
    assert_eq!(run(), 2);
    pool::set_threads(None);
    assert_eq!(pool::threads(), pool::available_cores());
}
