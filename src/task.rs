//! Work on threads of its own, which can be watched and cancelled.
//!
//! A cancelled task unwinds from its next [`checkpoint`]. No engine sees an error that it could take
//! for "out of reach", so nothing half done is returned or saved.

use crate::{Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::any::Any;
use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Room for the most deeply nested expression that is accepted.
const STACK_BYTES: usize = 64 << 20;
/// Waking a thread takes as long as a small job, so a caller stays awake this long.
const STAY_AWAKE: Duration = Duration::from_millis(1);

/// A job that is running on threads with enough stack for any input. Dropping it cancels the job.
///
/// ```
/// use latentcheck::{ModelSpec, Options, Task};
/// use std::time::Duration;
///
/// let spec = ModelSpec::general("y ~ poisson(2)");
/// let mut task = Task::start(None, move || spec.build()?.eval("E[y^2]", &Options::default()))?;
/// let estimate = loop {
///     match task.wait(Duration::from_millis(100)) {
///         Some(estimate) => break estimate?,
///         None => eprintln!("{}", task.progress()),
///     }
/// };
/// assert_eq!(estimate.value, 6.0);
/// # Ok::<(), latentcheck::Error>(())
/// ```
pub struct Task<T> {
    /// Gone once the job has ended.
    pool: Option<Pool>,
    progress: Progress,
    /// The job's result, or what it panicked with.
    ending: Receiver<std::thread::Result<Result<T>>>,
}

/// How far a [`Task`] has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The models of its claims or its study that are done, and their number.
    pub models: (u64, u64),
    /// The subjects that have been simulated, and those of all the simulations that have begun.
    pub subjects: (u64, u64),
}

/// What is counted as progress.
#[derive(Clone, Copy)]
pub enum Unit {
    Models,
    Subjects,
}

/// What a pool's threads share with the caller.
#[derive(Default)]
struct Signals {
    is_cancelled: AtomicBool,
    done: [AtomicU64; 2],
    total: [AtomicU64; 2],
}

struct Pool {
    threads: ThreadPool,
    asked: Option<usize>,
    /// A forked process inherits a pool, but not its threads.
    process: u32,
    signals: Arc<Signals>,
}

/// The pool of the last task that ended well. It is never waited for, so a fork cannot leave it locked.
static IDLE: Mutex<Option<Pool>> = Mutex::new(None);

thread_local!(static SIGNALS: OnceCell<Arc<Signals>> = const { OnceCell::new() });

impl<T: Send + 'static> Task<T> {
    /// Starts `job` on this many threads, or on one for each core.
    pub fn start(
        threads: Option<usize>,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<Self> {
        let pool = Pool::idle(threads).map_or_else(|| Pool::new(threads), Ok)?;
        let (sender, ending) = channel();
        pool.threads.spawn(move || _ = sender.send(catch_unwind(AssertUnwindSafe(job))));
        Ok(Self { pool: Some(pool), progress: Progress::default(), ending })
    }

    /// The job's result, if it ends within `patience`. A panic in it is an [`Error::Fault`].
    pub fn wait(&mut self, patience: Duration) -> Option<Result<T>> {
        let start = Instant::now();
        let ending = loop {
            let is_sleepy = start.elapsed() >= STAY_AWAKE.min(patience);
            match self.ending.recv_timeout(if is_sleepy { patience } else { Duration::ZERO }) {
                Ok(ending) => break ending,
                Err(RecvTimeoutError::Timeout) if is_sleepy => return None,
                Err(RecvTimeoutError::Timeout) => std::thread::yield_now(),
                Err(RecvTimeoutError::Disconnected) => {
                    return Some(Err(Error::input("this task has already given its result")));
                }
            }
        };
        self.progress = self.progress();
        let pool = self.pool.take();
        if let (Ok(_), Ok(mut idle)) = (&ending, IDLE.try_lock()) {
            *idle = pool;
        }
        Some(ending.unwrap_or_else(|panic| Err(Error::Fault(message(&*panic).into()))))
    }

    /// Waits for the job's result.
    pub fn finish(mut self) -> Result<T> {
        loop {
            if let Some(result) = self.wait(Duration::from_secs(60)) {
                return result;
            }
        }
    }

    /// How far the job has come.
    pub fn progress(&self) -> Progress {
        let Some(Pool { signals, .. }) = &self.pool else { return self.progress };
        let count = |unit: Unit| {
            (signals.done[unit as usize].load(Relaxed), signals.total[unit as usize].load(Relaxed))
        };
        Progress { models: count(Unit::Models), subjects: count(Unit::Subjects) }
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.pool.iter().for_each(|pool| pool.signals.is_cancelled.store(true, Relaxed));
    }
}

fn message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no reason was given")
}

impl Pool {
    fn new(asked: Option<usize>) -> Result<Self> {
        let signals = Arc::<Signals>::default();
        let shared = signals.clone();
        let threads = ThreadPoolBuilder::new()
            .num_threads(asked.unwrap_or(0))
            .stack_size(STACK_BYTES)
            .start_handler(move |_| SIGNALS.with(|own| _ = own.set(shared.clone())))
            .build();
        let threads = threads.map_err(|error| {
            Error::input(format!("cannot start threads: {error}"))
                .cure("lower the option `threads`")
        })?;
        Ok(Self { threads, asked, process: std::process::id(), signals })
    }

    fn idle(asked: Option<usize>) -> Option<Self> {
        let pool = IDLE.try_lock().ok()?.take()?;
        if pool.process != std::process::id() {
            std::mem::forget(pool);
            return None;
        }
        pool.signals.done.iter().chain(&pool.signals.total).for_each(|n| n.store(0, Relaxed));
        (pool.asked == asked).then_some(pool)
    }
}

impl Progress {
    /// The count that says the most: of the models if there are several, else of the subjects.
    pub fn leading(self) -> (u64, u64) {
        if self.models.1 > 1 { self.models } else { self.subjects }
    }
}

/// Such as `12 of 80 models`, or `35% simulated`.
impl std::fmt::Display for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.leading() {
            (_, 0) => write!(f, "working"),
            (done, total) if self.models.1 > 1 => write!(f, "{done} of {total} models"),
            (done, total) => write!(f, "{:.0}% simulated", 100.0 * done as f64 / total as f64),
        }
    }
}

fn with_signals(job: impl FnOnce(&Signals)) {
    SIGNALS.with(|signals| signals.get().map(|signals| job(signals)));
}

/// Stops here if this thread's task has been cancelled. Every long loop must pass one.
#[inline]
pub fn checkpoint() {
    with_signals(|signals| {
        if signals.is_cancelled.load(Relaxed) {
            resume_unwind(Box::new("cancelled"));
        }
    });
}

impl Unit {
    /// Announces this many more.
    pub fn expect(self, count: u64) {
        with_signals(|signals| _ = signals.total[self as usize].fetch_add(count, Relaxed));
    }

    /// Counts this many as done, which is also a checkpoint.
    pub fn advance(self, count: u64) {
        with_signals(|signals| _ = signals.done[self as usize].fetch_add(count, Relaxed));
        checkpoint();
    }
}
