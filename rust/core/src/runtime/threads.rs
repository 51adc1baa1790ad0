//! Parallel loops whose results do not depend on the number of threads, and interruption.
//!
//! Callers cut work into tasks by the size of the problem alone. The calling thread takes tasks
//! too, so it needs no hand-over and can poll for Ctrl-C between them.

use crate::{Error, Result};
use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

/// Below about this many processor cycles, waking a thread costs more than it saves.
const PARALLEL_CYCLES: usize = 400_000;
const POLL_INTERVAL: Duration = Duration::from_millis(100);

static COUNT: AtomicUsize = AtomicUsize::new(0);
static POOL: AtomicPtr<Pool> = AtomicPtr::new(std::ptr::null_mut());
static INTERRUPT_HOOK: OnceLock<fn() -> bool> = OnceLock::new();

thread_local! {
    /// The stop flag of the parallel loop that this thread is working in.
    static STOP: RefCell<Option<Arc<AtomicBool>>> = const { RefCell::new(None) };
    /// When the hook was last asked. Helper threads have none, and never ask.
    static LAST_POLL: Cell<Option<Instant>> = const { Cell::new(None) };
    /// The most threads for loops that this thread starts.
    static LIMIT: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// The number of threads that a loop may use: `OMP_NUM_THREADS`, or else the processors available.
pub fn count() -> usize {
    if COUNT.load(Relaxed) == 0 {
        let available = std::thread::available_parallelism().map_or(1, usize::from);
        let requested = std::env::var("OMP_NUM_THREADS")
            .ok()
            .and_then(|list| list.split(',').next()?.trim().parse().ok())
            .filter(|&threads| threads > 0);
        set_count(requested.unwrap_or(available));
    }
    COUNT.load(Relaxed)
}

pub fn set_count(threads: usize) {
    COUNT.store(threads.clamp(1, 256), Relaxed);
}

/// Limits the loops that the calling thread starts, and returns the limit before.
pub fn replace_limit(threads: usize) -> usize {
    LIMIT.replace(threads.max(1))
}

/// Installs the function that [`interruptible`] work polls. It returns true to stop the work.
pub fn set_interrupt_hook(hook: fn() -> bool) {
    INTERRUPT_HOOK.get_or_init(|| hook);
}

/// Runs `work` with this thread polling the interrupt hook.
pub fn interruptible<R>(work: impl FnOnce() -> R) -> R {
    let outer = LAST_POLL.replace(Some(Instant::now()));
    let result = work();
    LAST_POLL.set(outer);
    result
}

/// Fails when the user has interrupted, or another task of the same loop has failed.
pub fn check() -> Result<()> {
    let mut stop = STOP.with_borrow(|flag| flag.as_ref().is_some_and(|flag| flag.load(Relaxed)));
    if !stop && LAST_POLL.get().is_some_and(|last| last.elapsed() > POLL_INTERVAL) {
        stop = INTERRUPT_HOOK.get().is_some_and(|hook| hook());
        LAST_POLL.set(Some(Instant::now()));
    }
    if stop { Err(Error::Interrupted) } else { Ok(()) }
}

struct Pool {
    process: u32,
    threads: rayon::ThreadPool,
    idle: AtomicUsize,
}

/// A pool of at least `helpers` threads. After `fork` the threads are gone, so it is built anew.
/// No lock guards it, because a lock held at the time of a `fork` would never be released.
fn pool(helpers: usize) -> Option<&'static Pool> {
    let process = std::process::id();
    // SAFETY: `POOL` is null or comes from `Box::leak` below, and is never freed.
    let current = unsafe { POOL.load(Acquire).as_ref() };
    current
        .filter(|pool| pool.process == process && pool.threads.current_num_threads() >= helpers)
        .or_else(|| {
            // Another thread may be using the old pool, so it stays. Doubling bounds the waste.
            let before = current.filter(|pool| pool.process == process);
            let helpers =
                helpers.max(before.map_or(0, |pool| 2 * pool.threads.current_num_threads()));
            let builder = rayon::ThreadPoolBuilder::new().num_threads(helpers);
            let threads = builder.thread_name(|i| format!("plumbfit-{i}")).build().ok()?;
            let pool = Box::leak(Box::new(Pool { process, threads, idle: helpers.into() }));
            POOL.store(pool, Release);
            Some(pool)
        })
}

/// Marks a thread as working in a loop. Dropping it during a panic stops the other threads.
struct Member<'a> {
    stop: &'a AtomicBool,
    working: &'a AtomicUsize,
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        self.stop.fetch_or(std::thread::panicking(), Relaxed);
        STOP.set(None);
        self.working.fetch_sub(1, Release);
    }
}

fn wait_until(ready: impl Fn() -> bool) -> Result<()> {
    let mut spins = 0_u32;
    while !ready() {
        spins = spins.saturating_add(1);
        match spins {
            0..200 => std::hint::spin_loop(),
            200..5000 => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(50)),
        }
        check()?;
    }
    Ok(())
}

/// Runs `work` on this thread and on up to `wanted` idle helpers at once.
fn run_together(wanted: usize, work: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
    let Some(pool) = pool(count().max(2) - 1) else { return work() };
    // Taking only idle helpers keeps one caller from queueing behind another's long loop.
    let (Ok(idle) | Err(idle)) =
        pool.idle.fetch_update(AcqRel, Acquire, |idle| Some(idle.saturating_sub(wanted)));
    let helpers = idle.min(wanted);
    let stop = Arc::new(AtomicBool::new(false));
    let working = AtomicUsize::new(helpers + 1);
    let failure = OnceLock::new();
    let record = |result: Result<()>| {
        if let Err(error) = result {
            failure.get_or_init(|| error);
            stop.store(true, Relaxed);
        }
    };
    let take_part = || {
        STOP.set(Some(stop.clone()));
        let _member = Member { stop: &stop, working: &working };
        record(work());
    };
    pool.threads.in_place_scope(|scope| {
        (0..helpers).for_each(|_| scope.spawn(|_| take_part()));
        take_part();
        // The scope would wait by sleeping, which is slow to wake from and deaf to Ctrl-C.
        record(wait_until(|| working.load(Acquire) == 0));
    });
    pool.idle.fetch_add(helpers, AcqRel);
    failure.into_inner().map_or(Ok(()), Err)
}

/// Runs work that cannot be stopped on a thread of its own. An interrupt returns at once, and
/// leaves the thread to finish unseen.
pub fn abandonable<R: Send + 'static>(work: impl FnOnce() -> R + Send + 'static) -> Result<R> {
    const STACK: usize = 2 << 20;
    let thread = std::thread::Builder::new().stack_size(STACK).spawn(work);
    let thread = thread.map_err(|_| Error::OutOfMemory { bytes: STACK })?;
    wait_until(|| thread.is_finished())?;
    Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
}

/// Whether work of about this many processor cycles is worth spreading over threads.
pub fn worth_splitting(cycles: usize) -> bool {
    cycles >= PARALLEL_CYCLES
}

/// Runs `work` on every task. `cycles` is a rough cost of all of them, and each thread gets one
/// value from `scratch`. A loop inside another runs on its own thread alone.
pub fn for_each<Task, Scratch>(
    tasks: impl ExactSizeIterator<Item = Task> + Send,
    cycles: usize,
    scratch: impl Fn() -> Result<Scratch> + Sync,
    work: impl Fn(&mut Scratch, Task) -> Result<()> + Sync,
) -> Result<()> {
    let splits = worth_splitting(cycles) && STOP.with_borrow(Option::is_none);
    let threads = if splits { count().min(LIMIT.get()).min(tasks.len()) } else { 1 };
    let tasks = Mutex::new(tasks);
    let next = || tasks.lock().ok()?.next();
    let take_tasks = || {
        let Some(first) = next() else { return Ok(()) };
        let mut scratch = scratch()?;
        work(&mut scratch, first)?;
        while let Some(task) = next() {
            check()?;
            work(&mut scratch, task)?;
        }
        Ok(())
    };
    if threads > 1 { run_together(threads - 1, &take_tasks) } else { take_tasks() }
}

/// As [`for_each`], then hands each task's scratch to `fold` in the order of the tasks.
pub fn fold_in_order<Task, Scratch>(
    tasks: impl ExactSizeIterator<Item = Task> + Send,
    cycles: usize,
    scratch: impl Fn() -> Result<Scratch> + Sync,
    work: impl Fn(&mut Scratch, Task) -> Result<()> + Sync,
    fold: impl FnMut(&mut Scratch) -> Result<()> + Send,
) -> Result<()> {
    let turn = AtomicUsize::new(0);
    let fold = Mutex::new(fold);
    for_each(tasks.enumerate(), cycles, scratch, |scratch, (index, task)| {
        work(scratch, task)?;
        wait_until(|| turn.load(Acquire) == index)?;
        fold.lock().map_err(|_| Error::Interrupted)?(scratch)?;
        turn.store(index + 1, Release);
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folds_follow_task_order() {
        set_count(4);
        let mut seen = Vec::new();
        let work = |slot: &mut usize, task| {
            *slot = task;
            Ok(())
        };
        let fold = |slot: &mut usize| {
            seen.push(*slot);
            Ok(())
        };
        fold_in_order(0..500, usize::MAX, || Ok(0), work, fold).unwrap();
        assert_eq!(seen, (0..500).collect::<Vec<_>>());
    }

    #[test]
    fn a_failed_task_releases_those_waiting_their_turn() {
        set_count(4);
        let work = |(): &mut (), task| if task == 7 { Err(Error::Singular) } else { Ok(()) };
        let result = fold_in_order(0..500, usize::MAX, || Ok(()), work, |()| Ok(()));
        assert_eq!(result, Err(Error::Singular));
    }
}
