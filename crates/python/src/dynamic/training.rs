//! Batches for flow and bridge matching.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use sinkbridge::TrainingBatch;

use crate::inputs::arguments::{Any, generator};
use crate::inputs::arrays::{Rows, Vector, to_indices};
use crate::sde::{LinearSde, span};
use crate::threads::Threads;
use crate::transport::solve::Settings;

/// The fields of the package's `TrainingBatch`.
type Fields<'py> = (Vector<'py>, Rows, Rows, Vector<'py, isize>, f64, f64);

#[pyfunction]
pub(crate) fn training_batch<'py>(
    py: Python<'py>,
    clouds: [Rows; 2],
    times: Option<PyReadonlyArray1<'py, f64>>,
    noise: Option<f64>,
    seed: Option<Any<'_, '_>>,
    settings: Settings<'_>,
) -> PyResult<Fields<'py>> {
    let ([x, y], rng) = (clouds.each_ref().map(Rows::view), &mut generator(seed)?);
    let (times, options) = (times.map(|times| times.as_array().to_vec()), settings.options());
    let draw = || sinkbridge::training_batch([x, y], times.as_deref(), noise, &options, rng);
    let TrainingBatch { partners, times, targets, epsilon, noise } =
        Threads::for_pairs((x.nrows(), y.nrows()), settings.threads).try_run(py, draw)?;
    let (times, partners) = (PyArray1::from_vec(py, times), to_indices(py, partners));
    Ok((times, Rows(targets.states), Rows(targets.drifts), partners, epsilon, noise))
}

/// Returns the states of the pinned paths at `times`, and their drifts there.
#[pyfunction]
pub(crate) fn pinned_targets(
    py: Python<'_>,
    reference: &LinearSde,
    ends: [Rows; 2],
    times: PyReadonlyArray1<'_, f64>,
    horizon: f64,
    seed: Option<Any<'_, '_>>,
) -> PyResult<(Rows, Rows)> {
    let ([x, y], times) = (ends.each_ref().map(Rows::view), times.as_array().to_vec());
    let (reference, span) = (reference.resolve(Some(x.ncols()), 0.0)?, span(horizon)?);
    let rng = &mut generator(seed)?;
    let targets =
        Threads::Pool(None).try_run(py, || reference.pinned_targets([x, y], span, &times, rng))?;
    Ok((Rows(targets.states), Rows(targets.drifts)))
}
