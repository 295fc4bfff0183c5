//! Where each kind of work runs, by its size: on the calling thread, or on the pool.

use pyo3::prelude::*;
use sinkbridge::dense::threads_for;
use sinkbridge::faer::{Mat, Par};
use sinkbridge::gaussian::Covariance;

use super::Threads;
use super::pool::unless_stopped;
use crate::errors::Exception;
use crate::inputs::arrays::{Matrix, to_array};

/// From so many multiplications, work takes long enough to hide its move to the pool.
const LEAST_POOLED_WORK: usize = 1 << 24;
/// From this dimension, even one point can take long: its covariance may not be factored yet.
const LEAST_POOLED_DIMENSION: usize = 1024;

/// Runs dense algebra on matrices of up to `size` rows, with all cores if that pays.
pub(crate) fn dense<T: Send, E: Exception + Send>(
    py: Python<'_>,
    size: usize,
    work: impl FnOnce(Par) -> Result<T, E> + Send,
) -> PyResult<T> {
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
