//! Batches for flow and bridge matching.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use sinkbridge::TrainingBatch;

use super::reference::LinearSde;
use super::span;
use crate::arguments::{Any, generator};
use crate::arrays::{Matrix, Vector, to_matrix, to_rows};
use crate::errors::Exception;
use crate::solution::matrices;
use crate::solve::Settings;
use crate::threads::{Threads, pooled};

/// The times, states, drifts and partners, ε and the noise.
type Fields<'py> = (Vector<'py>, Matrix<'py>, Matrix<'py>, Vector<'py, isize>, f64, f64);

#[pyfunction]
pub(crate) fn training_batch<'py>(
    py: Python<'py>,
    clouds: [PyReadonlyArray2<'py, f64>; 2],
    times: Option<PyReadonlyArray1<'py, f64>>,
    noise: Option<f64>,
    seed: Option<Any<'_, '_>>,
    settings: Settings<'_>,
) -> PyResult<Fields<'py>> {
    let [x, y] = clouds.map(|cloud| to_matrix(cloud.as_array()));
    let (times, options) = (times.map(|times| times.as_array().to_vec()), settings.options());
    let rng = &mut generator(seed)?;
    let batch = Threads::for_pairs((x.nrows(), y.nrows()), settings.threads).run(py, |_| {
        sinkbridge::training_batch([x.as_ref(), y.as_ref()], times.as_deref(), noise, &options, rng)
    })?;
    let TrainingBatch { partners, times, targets, epsilon, noise } =
        batch.map_err(Exception::into_python)?;
    let partners = PyArray1::from_iter(py, partners.into_iter().map(|partner| partner as isize));
    let (states, drifts) =
        (to_rows(py, targets.states.as_ref()), to_rows(py, targets.drifts.as_ref()));
    Ok((PyArray1::from_vec(py, times), states, drifts, partners, epsilon, noise))
}

/// The states and the drifts.
#[pyfunction]
pub(crate) fn pinned_targets<'py>(
    py: Python<'py>,
    reference: &LinearSde,
    ends: [PyReadonlyArray2<'py, f64>; 2],
    times: PyReadonlyArray1<'py, f64>,
    horizon: f64,
    seed: Option<Any<'_, '_>>,
) -> PyResult<(Matrix<'py>, Matrix<'py>)> {
    let ([x, y], times) = (ends.map(|end| to_matrix(end.as_array())), times.as_array().to_vec());
    let (reference, span) = (reference.resolve(Some(x.ncols()), 0.0)?, span(horizon)?);
    let rng = &mut generator(seed)?;
    let targets =
        pooled(py, None, || reference.pinned_targets([x.as_ref(), y.as_ref()], span, &times, rng))?;
    Ok(matrices(py, [targets.states, targets.drifts]))
}
