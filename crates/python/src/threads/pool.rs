//! A pool of threads that can be stopped, and that survives `fork`.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use sinkbridge::kernels::memory::spawn;
use sinkbridge::kernels::set_interruption_hook;

/// What a thread of a stopped pool unwinds with.
struct Stopped;

/// Runs `work`, and turns the unwinding of a stopped pool into `KeyboardInterrupt`. Work on the calling
/// thread needs this too, since a callback makes its calls from the pool.
pub(super) fn unless_stopped<T>(work: impl FnOnce() -> T) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|cause| {
        if cause.is::<Stopped>() { PyKeyboardInterrupt::new_err(()) } else { resume_unwind(cause) }
    })
}

pub(super) struct Pool {
    pub(super) threads: ThreadPool,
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
            set_interruption_hook(hook);
        };
        let builder =
            ThreadPoolBuilder::new().num_threads(count.unwrap_or(0)).start_handler(listen);
        let threads =
            builder.spawn_handler(|thread| spawn(|| thread.run())).build().map_err(|error| {
                PyRuntimeError::new_err(format!("cannot start the threads: {error}; ask for fewer"))
            })?;
        Ok(Self { threads, stopped })
    }

    /// Makes its threads unwind from their next interruption points.
    pub(super) fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }
}

/// A pool of `count` threads: the last one, if it fits and is idle. The GIL is held here,
/// so no `fork` can copy the lock while it is taken.
pub(super) fn pool(_held: Python<'_>, count: Option<usize>) -> PyResult<Arc<Pool>> {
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
