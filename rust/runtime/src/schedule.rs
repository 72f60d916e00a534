//! Runs the iterations of a skeleton, on several threads when measured times say that it pays.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI64, AtomicPtr, AtomicU32, AtomicUsize};
use std::time::Instant;

use crate::pool;
use crate::worker::Worker;

/// Runs the iterations in `from..to` in order. It gives [`FINISHED`], or the number of an exit after
/// storing the iteration that took it at [`Worker::STOPPED_AT`].
pub type Chunk = unsafe extern "C" fn(worker: &Worker, captures: *const u64, from: i64, to: i64) -> i64;

pub const FINISHED: i64 = -1;

/// Less work than this is done sooner alone.
const WORTH_SHARING_NS: f32 = 12_000.0;
/// A shorter chunk spends too much of its time on being claimed and timed.
const SHORTEST_CHUNK_NS: f32 = 2_000.0;
/// Long enough that threads rarely fault on the same huge page, which both would then clear.
const LONGEST_CHUNK_NS: f32 = 4_000_000.0;
/// A chunk is at most this many times the one before, in case the first iterations were the cheap ones.
const GROWTH: i64 = 8;
/// A skeleton that is steadily too short to share, or so short that timing would show, is timed
/// once in so many entries.
const TIMING_PERIOD: u32 = 32;
/// Under eager, so many entries wait for every thread to take part. Always waiting would be slow on a busy machine.
const FULLY_ATTENDED_ENTRIES: u32 = 8;

static CANCELLED: i32 = 1;

/// What is known about one skeleton.
pub struct Schedule {
    /// Chunks are multiples of this, where possible.
    granule: i64,
    /// Whether an iteration may take any time at all, because it holds loops.
    uneven: bool,
    /// The bits of an `f32`; zero until measured.
    iteration_ns: AtomicU32,
    entries: AtomicU32,
}

#[derive(Clone, Copy)]
struct Task {
    chunk: Chunk,
    captures: *const u64,
}

// SAFETY: the caller of `Schedule::run` vouches that the chunk may run on several threads.
unsafe impl Sync for Task {}

impl Task {
    /// Gives the status and the nanoseconds per iteration.
    fn run_timed(self, worker: &Worker, range: Range<i64>) -> (i64, f32) {
        let start = Instant::now();
        let status = self.run(worker, range.clone());
        (status, (start.elapsed().as_nanos() as f32).max(1.0) / (range.end - range.start) as f32)
    }

    fn run(self, worker: &Worker, range: Range<i64>) -> i64 {
        // SAFETY: a task is made only in `Schedule::run`, whose caller vouches for it.
        unsafe { (self.chunk)(worker, self.captures, range.start, range.end) }
    }
}

impl Schedule {
    pub fn new(granule: usize, uneven: bool) -> Schedule {
        Schedule { granule: granule as i64, uneven, iteration_ns: AtomicU32::new(0), entries: AtomicU32::new(0) }
    }

    /// Has the result of one call of the chunk for the whole range, except that iterations after the one
    /// that takes an exit may have run.
    ///
    /// # Safety
    /// The chunk must be safe to call with these captures for disjoint parts of the range at once.
    pub unsafe fn run(&self, worker: &Worker, chunk: Chunk, captures: *const u64, range: Range<i64>) -> i64 {
        let task = Task { chunk, captures };
        let count = range.end.saturating_sub(range.start);
        if count < 2 || worker.is_in_parallel_region() || pool::threads() == 1 {
            return task.run(worker, range);
        }
        let entry = self.entries.load(Relaxed);
        self.entries.store(entry.wrapping_add(1), Relaxed);
        if pool::is_eager() {
            return Region::new(self, task, range, 1).run(worker, entry < FULLY_ATTENDED_ENTRIES);
        }
        match self.cost().map(|cost| cost * count as f32) {
            // Timing even one iteration first could leave the other cores idle for long.
            None if self.uneven => self.share(worker, task, range),
            Some(expected) if expected >= WORTH_SHARING_NS => self.share(worker, task, range),
            Some(expected)
                if (!self.uneven || expected < SHORTEST_CHUNK_NS) && !entry.is_multiple_of(TIMING_PERIOD) =>
            {
                task.run(worker, range)
            }
            _ => self.probe(worker, task, range),
        }
    }

    fn cost(&self) -> Option<f32> {
        Some(f32::from_bits(self.iteration_ns.load(Relaxed))).filter(|&cost| cost > 0.0)
    }

    fn record(&self, cost: f32) {
        self.iteration_ns.store(cost.to_bits(), Relaxed);
    }

    /// Works alone, in growing chunks, until what is left proves worth sharing.
    fn probe(&self, worker: &Worker, task: Task, mut range: Range<i64>) -> i64 {
        const FIRST_PROBE: i64 = 256;
        let mut size = if self.uneven { (range.end - range.start) / GROWTH } else { FIRST_PROBE };
        while !range.is_empty() {
            let end = range.end.min(range.start.saturating_add(round_up(size, self.granule)));
            let (status, cost) = task.run_timed(worker, range.start..end);
            if status != FINISHED {
                return status;
            }
            self.record(cost);
            range.start = end;
            let left = range.end - range.start;
            if left > 1 && cost * size as f32 >= SHORTEST_CHUNK_NS && cost * left as f32 >= WORTH_SHARING_NS {
                return self.share(worker, task, range);
            }
            size = size.max(1).saturating_mul(GROWTH);
        }
        FINISHED
    }

    fn share(&self, worker: &Worker, task: Task, range: Range<i64>) -> i64 {
        let fills_granules = range.end - range.start >= self.granule * pool::threads() as i64;
        Region::new(self, task, range, if fills_granules { self.granule } else { 1 }).run(worker, false)
    }
}

fn round_up(size: i64, granule: i64) -> i64 {
    (size.max(1) - 1) / granule * granule + granule
}

/// On a cache line of its own, since its thread polls it.
#[repr(align(128))]
struct Seat {
    watch: AtomicPtr<i32>,
    chunk_start: AtomicI64,
    stopped_at: AtomicI64,
    status: AtomicI64,
}

/// One parallel execution. Chunks are claimed in rising order, so when an iteration takes an exit, all
/// before it have been claimed and will be finished.
struct Region<'a> {
    schedule: &'a Schedule,
    task: Task,
    granule: i64,
    range: Range<i64>,
    next: AtomicI64,
    lowest_stop: AtomicI64,
    attendance: AtomicUsize,
}

impl Region<'_> {
    fn new(schedule: &Schedule, task: Task, range: Range<i64>, granule: i64) -> Region<'_> {
        let (next, lowest_stop) = (AtomicI64::new(range.start), AtomicI64::new(i64::MAX));
        Region { schedule, task, granule, range, next, lowest_stop, attendance: AtomicUsize::new(0) }
    }

    fn run(&self, caller: &Worker, all_attend: bool) -> i64 {
        let new_seat = |_| Seat {
            watch: AtomicPtr::new(caller.watched_flag()),
            chunk_start: AtomicI64::new(i64::MIN),
            stopped_at: AtomicI64::new(i64::MAX),
            status: AtomicI64::new(FINISHED),
        };
        let seats: Vec<Seat> = self.range.clone().take(pool::threads()).map(new_seat).collect();
        let invitation = caller.invitation();
        let job = |seat: usize| self.work(&invitation.accept(&seats[seat].watch), seat, &seats);
        pool::share(&job, seats.len(), all_attend);
        caller.shared.most_workers.fetch_max(self.attendance.load(Relaxed), Relaxed);
        let first = seats.iter().min_by_key(|seat| seat.stopped_at.load(Relaxed)).expect("the caller has a seat");
        caller.stopped_at.set(first.stopped_at.load(Relaxed));
        first.status.load(Relaxed)
    }

    fn work(&self, worker: &Worker, seat_number: usize, seats: &[Seat]) {
        self.attendance.fetch_add(1, Relaxed);
        let seat = &seats[seat_number];
        let mut cost = self.schedule.cost();
        let mut largest = if cost.is_some() { i64::MAX } else { 1 };
        let (mut total_ns, mut iterations) = (0.0, 0);
        while let Some(range) = self.claim(cost, largest, seats.len()) {
            // Either this thread sees the stop, or the thread that stopped sees this chunk and cancels it.
            seat.chunk_start.store(range.start, SeqCst);
            if range.start > self.lowest_stop.load(SeqCst) {
                return;
            }
            let size = range.end - range.start;
            let (status, measured) = self.task.run_timed(worker, range);
            if status != FINISHED {
                seat.status.store(status, Relaxed);
                seat.stopped_at.store(worker.stopped_at.get(), Relaxed);
                return self.cancel_after(worker.stopped_at.get(), seats);
            }
            (cost, largest) = (Some(measured), size.saturating_mul(GROWTH));
            (total_ns, iterations) = (total_ns + measured * size as f32, iterations + size);
        }
        if seat_number == 0 && iterations > 0 {
            self.schedule.record(total_ns / iterations as f32);
        }
    }

    /// Chunks shrink towards the end, so that the threads finish together.
    fn claim(&self, cost: Option<f32>, largest: i64, seats: usize) -> Option<Range<i64>> {
        let lasting = |nanoseconds: f32| cost.map_or(1, |cost| (nanoseconds / cost) as i64);
        let shortest = if pool::is_eager() { 1 } else { lasting(SHORTEST_CHUNK_NS) };
        let parts = seats as i64 * if self.schedule.uneven { 4 } else { 2 };
        let end_after = |start: i64| {
            let left = self.range.end - start;
            let size = (left / parts).min(lasting(LONGEST_CHUNK_NS)).max(shortest).min(largest).min(left);
            start + round_up(size, self.granule).min(left)
        };
        let advance = |start| (start < self.range.end).then(|| end_after(start));
        self.next.fetch_update(SeqCst, SeqCst, advance).ok().map(|start| start..end_after(start))
    }

    /// A later iteration may never end, as R would not have reached it.
    fn cancel_after(&self, index: i64, seats: &[Seat]) {
        self.lowest_stop.fetch_min(index, SeqCst);
        for seat in seats.iter().filter(|seat| seat.chunk_start.load(SeqCst) > index) {
            seat.watch.store((&raw const CANCELLED).cast_mut(), SeqCst);
        }
    }
}
