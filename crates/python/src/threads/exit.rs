//! Running Python code from Rust in a way that is safe when the program ends.
//!
//! Before 3.14, CPython ends a daemon thread by unwinding its stack, which aborts the process if it meets
//! frames of Rust. PyO3 covers a thread that waits for the GIL in Rust, but not one that is running Python
//! code which Rust called. So those threads are listed, and `_exit.py` has them return and sleep for good.

use std::cell::OnceCell;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, ThreadId};

use pyo3::prelude::*;

/// The thread that is ending the program, once there is one.
static ENDING_THREAD: OnceLock<ThreadId> = OnceLock::new();

/// As [`Python::attach`]. Once another thread is ending the program, it never returns.
pub(crate) fn attach<T>(work: impl for<'py> FnOnce(Python<'py>) -> T) -> T {
    let listed_work = |py: Python<'_>| {
        let _call = Call::begin(py);
        work(py)
    };
    if ENDING_THREAD.get() == Some(&thread::current().id()) {
        return Python::attach(listed_work);
    }
    Python::try_attach(listed_work).unwrap_or_else(|| sleep_for_good())
}

/// Makes every other thread sleep when it next enters or leaves [`attach`], and gives those that are inside.
#[pyfunction]
pub(crate) fn end_calls(py: Python<'_>) -> Vec<u64> {
    ENDING_THREAD.get_or_init(|| thread::current().id());
    calling_threads(py).clone()
}

/// An entry in [`calling_threads`], which lasts as long as this does.
struct Call<'py> {
    py: Python<'py>,
    thread: u64,
}

impl<'py> Call<'py> {
    fn begin(py: Python<'py>) -> Self {
        let call = Self { py, thread: python_thread_id(py) };
        call.sleep_if_ending();
        calling_threads(py).push(call.thread);
        call
    }

    fn sleep_if_ending(&self) {
        if ENDING_THREAD.get().is_some_and(|&ending| ending != thread::current().id()) {
            // The outer calls of this thread will never go on either.
            calling_threads(self.py).retain(|&thread| thread != self.thread);
            self.py.detach(|| sleep_for_good());
        }
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.sleep_if_ending();
        let mut threads = calling_threads(self.py);
        if let Some(place) = threads.iter().rposition(|&thread| thread == self.thread) {
            threads.swap_remove(place);
        }
    }
}

/// The thread of each call in progress. The GIL is held here, so no `fork` can copy the lock while it is taken.
fn calling_threads(_held: Python<'_>) -> MutexGuard<'static, Vec<u64>> {
    static THREADS: Mutex<Vec<u64>> = Mutex::new(Vec::new());
    THREADS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The value of `threading.get_ident()`, which is kept since a potential is called millions of times.
fn python_thread_id(py: Python<'_>) -> u64 {
    thread_local!(static ID: OnceCell<u64> = const { OnceCell::new() });
    let ask = || py.import("_thread")?.call_method0("get_ident")?.extract::<u64>();
    // Imports fail only in the last steps of an exit, when nothing reads the list any more.
    ID.with(|id| *id.get_or_init(|| ask().unwrap_or_default()))
}

fn sleep_for_good() -> ! {
    loop {
        thread::park();
    }
}
