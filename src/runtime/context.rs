//! One call's threads, and the checks through which it can be cancelled.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Observer, memory};
use crate::error::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Multiply-adds below which waking a second thread costs more than it saves.
const PARALLEL_WORK: usize = 1 << 22;
/// Multiply-adds that are over well within the time that Ctrl-C may take.
const BRIEF_WORK: usize = 1 << 27;
/// Numbers per cache line: tasks that share none do not slow each other.
const TASK_ALIGNMENT: usize = 8;

struct Watch {
    observer: Option<Arc<Observer>>,
    caller: ThreadId,
    last_poll: Mutex<Instant>,
    cancelled: AtomicBool,
    solved: AtomicUsize,
}

/// The runtime of one call, shared by all the threads that work on it.
#[derive(Clone)]
pub(crate) struct Context {
    threads: usize,
    memory_budget: usize,
    counts_progress: bool,
    watch: Arc<Watch>,
}

impl Context {
    pub(super) fn new(
        threads: usize,
        memory_budget: usize,
        observer: Option<Arc<Observer>>,
    ) -> Self {
        let watch = Watch {
            observer,
            caller: thread::current().id(),
            last_poll: Mutex::new(Instant::now()),
            cancelled: AtomicBool::new(false),
            solved: AtomicUsize::new(0),
        };
        Self { threads, memory_budget, counts_progress: true, watch: Arc::new(watch) }
    }

    /// Whether a `rows` × `columns` matrix is within the memory budget.
    pub fn affords(&self, rows: usize, columns: usize) -> bool {
        rows.saturating_mul(columns) <= self.memory_budget / size_of::<f64>()
    }

    /// The context for a task that is already one of several running side by side.
    pub fn single_threaded(&self) -> Self {
        Self { threads: 1, ..self.clone() }
    }

    /// The context for work that should read x where it lies, however small a copy would be.
    pub fn without_copies(&self) -> Self {
        self.with_copies_up_to(0)
    }

    /// The context for work that may copy no more than so many `numbers`.
    pub fn with_copies_up_to(&self, numbers: usize) -> Self {
        Self { memory_budget: self.memory_budget.min(numbers * size_of::<f64>()), ..self.clone() }
    }

    /// The context for solving other λ than the user's.
    pub fn without_progress(&self) -> Self {
        Self { counts_progress: false, ..self.clone() }
    }

    /// How many of `len` items to put in one task, in whole cache lines, if no result depends on it.
    pub fn task_size(&self, work: usize, len: usize) -> usize {
        let tasks = if work < PARALLEL_WORK { 1 } else { self.threads };
        len.div_ceil(tasks).next_multiple_of(TASK_ALIGNMENT).max(TASK_ALIGNMENT)
    }

    pub fn count_solved(&self) {
        self.watch.solved.fetch_add(usize::from(self.counts_progress), Relaxed);
    }

    /// Fails once the call is cancelled. Cheap enough for any loop over columns or steps.
    pub fn check(&self) -> Result<()> {
        let watch = &*self.watch;
        if let Some(observer) = &watch.observer
            && thread::current().id() == watch.caller
            && !watch.cancelled.load(Relaxed)
            && let Ok(mut last_poll) = watch.last_poll.lock()
            && last_poll.elapsed() >= POLL_INTERVAL
        {
            if observer(watch.solved.load(Relaxed)).is_break() {
                watch.cancelled.store(true, Relaxed);
            }
            *last_poll = Instant::now();
        }
        if watch.cancelled.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Maps `f` over `tasks` in order, on several threads if their total `work` pays for it.
    ///
    /// Callers cut work into tasks by its size alone, so that results are the same to the last bit
    /// with any number of threads.
    pub fn map<T: Send, R: Send>(
        &self,
        work: usize,
        tasks: impl IntoIterator<Item = T>,
        f: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let run = |task| self.check().and_then(|()| f(task));
        let tasks: Vec<T> = tasks.into_iter().collect();
        let threads = self.threads.min(tasks.len());
        let pool = (threads > 1 && work >= PARALLEL_WORK).then(|| pool(self.threads - 1));
        let Some(pool) = pool.transpose()?.flatten() else {
            return tasks.into_iter().map(run).collect();
        };
        let mut results: Vec<_> = tasks.iter().map(|_| Err(Error::Interrupted)).collect();
        let queue = Mutex::new(tasks.into_iter().zip(&mut results));
        let take = || queue.lock().ok()?.next();
        let drain = || std::iter::from_fn(take).for_each(|(task, result)| *result = run(task));
        pool.in_place_scope(|scope| {
            let (busy, idle) = channel::<()>();
            for busy in std::iter::repeat_n(busy, threads - 1) {
                scope.spawn(|_| {
                    drain();
                    drop(busy);
                });
            }
            drain();
            // The caller alone may run the observer, so it keeps polling while the others finish.
            while idle.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                self.check().ok();
            }
        });
        drop(queue);
        self.check()?;
        results.into_iter().collect()
    }

    /// Runs a library routine that cannot be interrupted. If it is long, it gets a thread of its
    /// own, which a cancelled call leaves behind. `f` must check for the memory that it needs.
    pub fn detach<R: Send + 'static>(
        &self,
        work: usize,
        f: impl FnOnce() -> R + Send + 'static,
    ) -> Result<R> {
        if work < BRIEF_WORK || !memory::has_room_for_threads(1) {
            return Ok(f());
        }
        let (sender, receiver) = channel();
        thread::Builder::new()
            .spawn(move || sender.send(f()).ok())
            .map_err(|error| Error::Threads(error.to_string()))?;
        self.wait(&receiver)
    }

    fn wait<R>(&self, receiver: &Receiver<R>) -> Result<R> {
        loop {
            match receiver.recv_timeout(POLL_INTERVAL) {
                Ok(result) => return Ok(result),
                Err(RecvTimeoutError::Timeout) => self.check()?,
                Err(error) => return Err(Error::Threads(error.to_string())),
            }
        }
    }
}

/// This thread's helpers. Rayon's global pool would hang after `fork`, and so might a shared lock.
/// Short of memory there are none, and the caller works alone.
fn pool(helpers: usize) -> Result<Option<Rc<ThreadPool>>> {
    thread_local!(static POOL: RefCell<Option<(u32, Rc<ThreadPool>)>> = const { RefCell::new(None) });
    POOL.with_borrow_mut(|slot| {
        let process = std::process::id();
        // An inherited pool has no threads to shut down.
        std::mem::forget(slot.take_if(|(owner, _)| *owner != process));
        if let Some((_, pool)) = slot
            && pool.current_num_threads() == helpers
        {
            return Ok(Some(pool.clone()));
        }
        if !memory::has_room_for_threads(helpers) {
            return Ok(None);
        }
        let pool = ThreadPoolBuilder::new().num_threads(helpers).build();
        let pool = Rc::new(pool.map_err(|error| Error::Threads(error.to_string()))?);
        pool.broadcast(|_| memory::claim_product_buffer());
        *slot = Some((process, pool.clone()));
        Ok(Some(pool))
    })
}
