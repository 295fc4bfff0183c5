//! Running work without the GIL, on a pool that survives `fork`, while listening for Ctrl-C.

use std::ops::ControlFlow;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use sinkbridge::faer::{Mat, Par};
use sinkbridge::riccati::dense::threads_for;

use crate::arrays::{Matrix, to_array};
use crate::errors::Exception;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// The exception that must end some running work, once there is one.
pub(crate) struct Interrupt {
    raised: OnceLock<PyErr>,
    last_poll: Mutex<Instant>,
    /// Python delivers signals only to its own thread.
    caller: std::thread::ThreadId,
}

impl Interrupt {
    /// Whether to go on, by the answer of `callback` to `arguments` and by the signals.
    pub(crate) fn ask(
        &self,
        callback: Option<&Py<PyAny>>,
        arguments: impl for<'py> PyCallArgs<'py>,
    ) -> ControlFlow<()> {
        let go_on = callback.is_none_or(|callback| {
            let answer = Python::attach(|py| callback.call1(py, arguments)?.is_truthy(py));
            answer.map_err(|error| self.raise(error)).unwrap_or(false)
        });
        if go_on && !self.is_raised() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn raise(&self, error: PyErr) {
        self.raised.get_or_init(|| error);
    }

    /// Whether the work should stop.
    fn is_raised(&self) -> bool {
        if std::thread::current().id() == self.caller {
            let mut last_poll = self.last_poll.lock().unwrap_or_else(PoisonError::into_inner);
            if last_poll.elapsed() >= SIGNAL_INTERVAL {
                *last_poll = Instant::now();
                Python::attach(|py| py.check_signals()).unwrap_or_else(|error| self.raise(error));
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
        };
        let result = match self {
            Self::Caller => Some(py.detach(|| work(&interrupt))),
            Self::Pool(count) => {
                let pool = pool(py, count)?;
                py.detach(|| run_on(&pool, &interrupt, work))
            }
        };
        match interrupt.raised.into_inner() {
            Some(error) => Err(error),
            None => result.ok_or_else(|| PyRuntimeError::new_err("the work gave no result")),
        }
    }
}

/// Runs dense algebra on matrices of up to `size` rows, with all cores if that pays.
pub(crate) fn dense<T: Send, E: Exception + Send>(
    py: Python<'_>,
    size: usize,
    work: impl FnOnce(Par) -> Result<T, E> + Send,
) -> PyResult<T> {
    if threads_for(size, size, Par::rayon(2)) == Par::Seq {
        serial(py, || work(Par::Seq))
    } else {
        pooled(py, None, || work(Par::rayon(0)))
    }
}

/// As [`dense`], for work that gives a matrix.
pub(crate) fn dense_matrix<E: Exception + Send>(
    py: Python<'_>,
    size: usize,
    work: impl FnOnce(Par) -> Result<Mat<f64>, E> + Send,
) -> PyResult<Matrix<'_>> {
    Ok(to_array(py, dense(py, size, work)?.as_ref()))
}

/// Runs work that spreads itself over the current pool, of `threads` or of all cores.
pub(crate) fn pooled<T: Send, E: Exception + Send>(
    py: Python<'_>,
    threads: Option<usize>,
    work: impl FnOnce() -> Result<T, E> + Send,
) -> PyResult<T> {
    Threads::Pool(threads).run(py, |_| work())?.map_err(Exception::into_python)
}

/// Runs work that uses no threads, with the GIL released.
pub(crate) fn serial<T: Send, E: Exception + Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, E> + Send,
) -> PyResult<T> {
    py.detach(work).map_err(Exception::into_python)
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
) -> Option<T> {
    let (sender, receiver) = channel();
    pool.in_place_scope(|scope| {
        scope.spawn(move |_| drop(sender.send(work(interrupt))));
        loop {
            match receiver.recv_timeout(SIGNAL_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => interrupt.is_raised(),
                finished => break finished.ok(),
            };
        }
    })
}

/// The GIL is held here, so no `fork` can copy the lock while it is taken.
fn pool(_held: Python<'_>, count: Option<usize>) -> PyResult<Arc<ThreadPool>> {
    struct Kept {
        process: u32,
        count: Option<usize>,
        pool: Arc<ThreadPool>,
    }
    static KEPT: Mutex<Option<Kept>> = Mutex::new(None);

    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    // The threads of a parent's pool do not exist here, so it can be neither used nor shut down.
    std::mem::forget(kept.take_if(|kept| kept.process != process));
    // A pool in use is not shared: a solve would wait there for the whole of another to end.
    if let Some(kept) =
        kept.as_ref().filter(|kept| kept.count == count && Arc::strong_count(&kept.pool) == 1)
    {
        return Ok(kept.pool.clone());
    }
    let pool = ThreadPoolBuilder::new().num_threads(count.unwrap_or(0)).build();
    let pool = Arc::new(pool.map_err(|error| PyRuntimeError::new_err(error.to_string()))?);
    *kept = Some(Kept { process, count, pool: pool.clone() });
    Ok(pool)
}
