//! Running work without the GIL, while listening for Ctrl-C.
//!
//! Long work runs on the pool while the calling thread listens. An exception stops the pool, whose
//! threads then unwind from the next interruption point of the libraries.

mod exit;
mod placement;
mod pool;

use std::ops::ControlFlow;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

pub(crate) use exit::{Function, attach, end_calls};
pub(crate) use placement::{covariance_matrix, dense, dense_matrix, on_points, pooled, serial};
use pool::{Pool, pool, unless_stopped};
use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::ThreadPool;
use sinkbridge::kernels::interruption_point;

use crate::errors::Exception;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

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
    pub(crate) fn for_pairs(shape: (usize, usize), count: Option<usize>) -> Self {
        if sinkbridge::sinkhorn::uses_threads(shape) { Self::Pool(count) } else { Self::Caller }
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
        self.run(py, |_| work())?.map_err(Exception::into_python)
    }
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
