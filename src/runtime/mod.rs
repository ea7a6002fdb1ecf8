//! Threads, the memory budget, progress and cancellation.

mod context;
pub(crate) mod memory;

use std::fmt;
use std::ops::{ControlFlow, Range};
use std::sync::{Arc, LazyLock};
use std::thread;

pub(crate) use context::Context;

/// Reading a number from main memory takes about as long as this many multiply-adds.
pub(crate) const READ_COST: usize = 16;

type Observer = dyn Fn(usize) -> ControlFlow<()> + Send + Sync;

/// The resources that a fit may use.
///
/// ```
/// let runtime = elnet_rs::Runtime::default().threads(1).memory_budget(256 << 20);
/// let builder = elnet_rs::Problem::builder().runtime(runtime);
/// ```
#[derive(Clone)]
pub struct Runtime {
    threads: usize,
    memory_budget: usize,
    observer: Option<Arc<Observer>>,
}

impl Default for Runtime {
    fn default() -> Self {
        Self { threads: 0, memory_budget: 1 << 30, observer: None }
    }
}

impl Runtime {
    /// The most threads to use; 0, the default, means one per core. Results do not depend on it.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// The largest Gram matrix, factor or packed copy of columns to build, in bytes (default:
    /// 1 GiB). Beyond it the solvers work from x alone.
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.memory_budget = bytes;
        self
    }

    /// A function that long calls run on the calling thread every 50 ms, with the number of λ
    /// solved so far. `Break` ends the call with
    /// [`Error::Interrupted`](crate::Error::Interrupted).
    pub fn observer(
        mut self,
        f: impl Fn(usize) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.observer = Some(Arc::new(f));
        self
    }

    /// Starts one call on this thread.
    pub(crate) fn start(&self) -> Context {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
        let threads = if self.threads == 0 { *CORES } else { self.threads.min(*CORES) };
        Context::new(threads, self.memory_budget, self.observer.clone())
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Runtime")
            .field("threads", &self.threads)
            .field("memory_budget", &self.memory_budget)
            .finish_non_exhaustive()
    }
}

/// Cuts `range` into consecutive pieces of at most `size`.
pub(crate) fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let (end, size) = (range.end, size.max(1));
    range.step_by(size).map(move |start| start..end.min(start.saturating_add(size)))
}
