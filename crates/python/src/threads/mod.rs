//! Running work without the GIL, while listening for Ctrl-C.
//!
//! Long work runs on the pool while the calling thread listens. An exception stops the pool, whose
//! threads then unwind from the next interruption point of the libraries.

mod exit;
mod pool;

use std::ops::ControlFlow;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

pub(crate) use exit::{attach, end_calls};
use pool::{Pool, pool, unless_stopped};
use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::ThreadPool;
use sinkbridge::dense::threads_for;
use sinkbridge::faer::Par;
use sinkbridge::kernels::interruption_point;

use crate::errors::Exception;

/// The time between checks for a signal. It is too short to notice, and each check takes the GIL.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// From this many multiplications, work takes long enough to hide its move to the pool.
const LEAST_POOLED_WORK: usize = 1 << 24;
/// From this dimension, even one point can take long: its covariance may not be factored yet.
const LEAST_POOLED_DIMENSION: usize = 1024;

/// The exception that must end some running work, once there is one.
pub(crate) struct Interrupt {
    raised: OnceLock<PyErr>,
    last_poll: Mutex<Instant>,
    /// Python delivers signals only to its own thread.
    caller: std::thread::ThreadId,
    pool: Option<Arc<Pool>>,
}

impl Interrupt {
    /// Whether to go on, by the answer of `callback` to `arguments` and by the signals.
    pub(crate) fn ask(
        &self,
        callback: Option<&Py<PyAny>>,
        arguments: impl for<'py> PyCallArgs<'py>,
    ) -> ControlFlow<()> {
        let go_on = callback.is_none_or(|callback| {
            let answer = attach(|py| callback.call1(py, arguments)?.is_truthy(py));
            answer.map_err(|error| self.raise(error)).unwrap_or(false)
        });
        if go_on && !self.is_raised() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn raise(&self, error: PyErr) {
        self.raised.get_or_init(|| error);
        if let Some(pool) = &self.pool {
            pool.stop();
        }
    }

    /// Whether the work should stop.
    fn is_raised(&self) -> bool {
        if std::thread::current().id() == self.caller {
            let mut last_poll = self.last_poll.lock().unwrap_or_else(PoisonError::into_inner);
            if last_poll.elapsed() >= SIGNAL_INTERVAL {
                *last_poll = Instant::now();
                // A callback may call from a thread of another pool, which hears only that pool's stop.
                attach(|py| py.check_signals())
                    .and_then(|()| unless_stopped(interruption_point))
                    .unwrap_or_else(|error| self.raise(error));
            }
        }
        self.raised.get().is_some()
    }
}

/// Where to run work.
#[derive(Clone, Copy)]
pub(crate) enum Threads {
    /// On the calling thread. The work must not use rayon.
    Caller,
    /// On a pool of this size, or of one thread for each core.
    Pool(Option<usize>),
}

impl Threads {
    /// For a transport problem with this many sources and targets.
    pub(crate) fn for_pairs(shape: (usize, usize), count: Option<usize>) -> Self {
        if sinkbridge::sinkhorn::uses_threads(shape) { Self::Pool(count) } else { Self::Caller }
    }

    /// For dense algebra that can use threads, on matrices of up to `size` rows. It gets them from [`par`].
    pub(crate) fn dense(size: usize) -> Self {
        let is_small = threads_for(size, size, Par::rayon(2)) == Par::Seq;
        if is_small { Self::Caller } else { Self::Pool(None) }
    }

    /// For algebra on one thread, on matrices of up to `size` rows.
    pub(crate) fn serial(size: usize) -> Self {
        Self::points((size, size))
    }

    /// For work on one thread, on points of this shape. Long work goes to the pool, where it can be
    /// stopped.
    pub(crate) fn points((count, dimension): (usize, usize)) -> Self {
        // The 8 stands for what a point costs even in one dimension.
        let is_long = dimension >= LEAST_POOLED_DIMENSION
            || count.saturating_mul((dimension + 8).pow(2)) >= LEAST_POOLED_WORK;
        if is_long { Self::Pool(None) } else { Self::Caller }
    }

    /// Runs `work` with the GIL released.
    pub(crate) fn run<T: Send>(
        self,
        py: Python<'_>,
        work: impl FnOnce(&Interrupt) -> T + Send,
    ) -> PyResult<T> {
        let interrupt = Interrupt {
            raised: OnceLock::new(),
            last_poll: Mutex::new(Instant::now()),
            caller: std::thread::current().id(),
            pool: match self {
                Self::Caller => None,
                Self::Pool(count) => Some(pool(py, count)?),
            },
        };
        let result = py.detach(|| match &interrupt.pool {
            None => unless_stopped(|| work(&interrupt)),
            Some(pool) => run_on(&pool.threads, &interrupt, work),
        });
        interrupt.raised.into_inner().map_or(result, Err)
    }

    /// As [`run`](Self::run), for work that has no callback and whose error is raised.
    pub(crate) fn try_run<T: Send, E: Exception + Send>(
        self,
        py: Python<'_>,
        work: impl FnOnce() -> Result<T, E> + Send,
    ) -> PyResult<T> {
        let result = match self {
            // Small calls take microseconds, so they are spared the clock of an `Interrupt`.
            Self::Caller => py.detach(|| unless_stopped(work)),
            Self::Pool(_) => self.run(py, |_| work()),
        };
        result?.map_err(Exception::into_python)
    }
}

/// The threads that running work may give to faer: those of its pool, if it is on one.
pub(crate) fn par() -> Par {
    if rayon::current_thread_index().is_some() { Par::rayon(0) } else { Par::Seq }
}

/// Runs `work` that often calls Python from a thread of a pool. Each call would otherwise make Python's
/// state for that thread afresh.
pub(crate) fn calling_back<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    Python::attach(|py| py.detach(work))
}

fn run_on<T: Send>(
    pool: &ThreadPool,
    interrupt: &Interrupt,
    work: impl FnOnce(&Interrupt) -> T + Send,
) -> PyResult<T> {
    let (sender, receiver) = channel();
    pool.in_place_scope(|scope| {
        scope.spawn(move |_| drop(sender.send(unless_stopped(|| work(interrupt)))));
        loop {
            match receiver.recv_timeout(SIGNAL_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => interrupt.is_raised(),
                Ok(result) => break result,
                Err(error) => break Err(PyRuntimeError::new_err(error.to_string())),
            };
        }
    })
}
