//! Running work without the GIL, on a pool that survives `fork`, while listening for Ctrl-C.
//!
//! Long work runs on the pool while the calling thread listens. An exception stops the pool, whose
//! threads then unwind from the next interruption point of the libraries. A long step that has no such
//! points runs aside, on threads of its own, and is left to end there.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use pyo3::call::PyCallArgs;
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use sinkbridge::faer::{Mat, Par};
use sinkbridge::gaussian::Covariance;
use sinkbridge::kernels::set_interruption_hook;
use sinkbridge::riccati::dense::threads_for;

use crate::arrays::{Matrix, to_array};
use crate::errors::Exception;
use crate::memory;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// From so many multiplications, work takes long enough to hide its move to the pool.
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
            let answer = Python::attach(|py| callback.call1(py, arguments)?.is_truthy(py));
            answer.map_err(|error| self.raise(error)).unwrap_or(false)
        });
        if go_on && !self.is_raised() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn raise(&self, error: PyErr) {
        self.raised.get_or_init(|| error);
        if let Some(pool) = &self.pool {
            pool.stopped.store(true, Ordering::Relaxed);
        }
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

/// Runs dense algebra on matrices of up to `size` rows, with all cores if that pays.
pub(crate) fn dense<T: Send, E: Exception + Send>(
    py: Python<'_>,
    size: usize,
    work: impl FnOnce(Par) -> Result<T, E> + Send,
) -> PyResult<T> {
    memory::require_matrices(size, 12)?;
    if threads_for(size, size, Par::rayon(2)) == Par::Seq {
        serial(py, size, || work(Par::Seq))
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
    Threads::Pool(threads).try_run(py, work)
}

/// Runs work that uses no threads and makes `count` draws, each of which takes so many `floats`. If they
/// are many it runs on the pool, where it can be stopped.
pub(crate) fn drawing<T: Send, E: Exception + Send>(
    py: Python<'_>,
    count: usize,
    floats: usize,
    work: impl FnOnce() -> Result<T, E> + Send,
) -> PyResult<T> {
    memory::require_draws(count, floats)?;
    // A draw takes at least three floats for each coordinate.
    if is_long((count, floats / 3)) {
        return pooled(py, None, work);
    }
    Threads::for_pairs((count, floats), None).try_run(py, work)
}

/// Runs work that uses no threads, on matrices of up to `size` rows.
pub(crate) fn serial<T: Send, E: Exception + Send>(
    py: Python<'_>,
    size: usize,
    work: impl FnOnce() -> Result<T, E> + Send,
) -> PyResult<T> {
    on_points(py, (size, size), work)
}

/// As [`serial`], for work on points of this `shape`. If it is long it runs on the pool, where it can be
/// stopped.
pub(crate) fn on_points<T: Send, E: Exception + Send>(
    py: Python<'_>,
    shape: (usize, usize),
    work: impl FnOnce() -> Result<T, E> + Send,
) -> PyResult<T> {
    if is_long(shape) {
        return pooled(py, None, work);
    }
    py.detach(|| unless_stopped(work))?.map_err(Exception::into_python)
}

fn is_long((count, dimension): (usize, usize)) -> bool {
    // A point costs something even in one dimension.
    dimension >= LEAST_POOLED_DIMENSION
        || count.saturating_mul((dimension + 8).pow(2)) >= LEAST_POOLED_WORK
}

/// The matrix of `covariance`, which its first use may have to form.
pub(crate) fn covariance_matrix<'py>(
    py: Python<'py>,
    covariance: &Covariance,
) -> PyResult<Matrix<'py>> {
    let matrix = if is_long((0, covariance.dimension())) {
        Threads::Pool(None).run(py, |_| covariance.matrix())?
    } else {
        covariance.matrix()
    };
    Ok(to_array(py, matrix))
}

/// What a thread of a stopped pool unwinds with.
struct Stopped;

/// Work on the calling thread needs this too, since a callback makes its calls from the pool.
fn unless_stopped<T>(work: impl FnOnce() -> T) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|cause| {
        if cause.is::<Stopped>() { PyKeyboardInterrupt::new_err(()) } else { resume_unwind(cause) }
    })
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

struct Pool {
    threads: ThreadPool,
    stopped: Arc<AtomicBool>,
}

impl Pool {
    fn new(count: Option<usize>) -> PyResult<Self> {
        let stopped = Arc::new(AtomicBool::new(false));
        let shared = stopped.clone();
        let listen = move |_| {
            let stopped = shared.clone();
            let hook = move || {
                if stopped.load(Ordering::Relaxed) {
                    resume_unwind(Box::new(Stopped));
                }
            };
            set_interruption_hook(hook, run_aside);
        };
        let builder = ThreadPoolBuilder::new().num_threads(count.unwrap_or(0));
        let threads = builder.start_handler(listen).build().map_err(|error| {
            PyRuntimeError::new_err(format!("cannot start the threads: {error}; ask for fewer"))
        })?;
        Ok(Self { threads, stopped })
    }
}

/// Each job has a fresh pool, which ends with it. So no later call waits for an abandoned job, and a `fork`
/// has nothing to inherit.
fn run_aside(threads: usize, job: Box<dyn FnOnce() + Send>) {
    match ThreadPoolBuilder::new().num_threads(threads).build() {
        Ok(pool) => pool.spawn(job),
        Err(_) => job(),
    }
}

/// The GIL is held here, so no `fork` can copy the lock while it is taken.
fn pool(_held: Python<'_>, count: Option<usize>) -> PyResult<Arc<Pool>> {
    struct Kept {
        process: u32,
        count: Option<usize>,
        pool: Arc<Pool>,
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
        kept.pool.stopped.store(false, Ordering::Relaxed);
        return Ok(kept.pool.clone());
    }
    let pool = Arc::new(Pool::new(count)?);
    *kept = Some(Kept { process, count, pool: pool.clone() });
    Ok(pool)
}
