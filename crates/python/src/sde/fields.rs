//! Functions of a time and of points.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sinkbridge::faer::{Mat, MatRef};
use sinkbridge::sde::{self, Drift, EmpiricalScore, Error, MixtureScore};

use super::bridge::DynamicBridge;
use super::origin::kept;
use super::reference::LinearSde;
use crate::errors::Exception;
use crate::gaussian::as_mixture;
use crate::inputs::arguments::{self, Any};
use crate::inputs::arrays::{Rows, to_rows};
use crate::inputs::columns::{Columns, columns_of, matched, matched_points, matched_rows};
use crate::threads::{Threads, attach};

/// Wraps a Python `function` of (t, z). It runs on the calling thread, since PyTorch's `no_grad` and the like hold only there.
pub(super) fn call_field(
    name: &'static str,
    function: Any<'_, '_>,
) -> impl Fn(f64, MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
    move |time, points| {
        let py = function.py();
        py.check_signals()
            .and_then(|()| attach(|_| function.call1((time, to_rows(py, points)))))
            .and_then(|value| arguments::points("its value", &value, Some(points.ncols())))
            .map_err(|cause| Error::Function { function: name, time, cause: cause.into() })
    }
}

/// The bridge of which `drift` is a bound method, if there is one.
fn owner<'py>(drift: Any<'_, 'py>) -> PyResult<Option<Bound<'py, DynamicBridge>>> {
    Ok(drift.getattr_opt("__self__")?.and_then(|owner| owner.cast_into().ok()))
}

/// The names of the columns of the data behind `field`, if it is a drift or a score of this module.
pub(super) fn field_columns(field: Any<'_, '_>) -> PyResult<Columns> {
    if let Ok(reverse) = field.cast::<ReverseDrift>() {
        return field_columns(reverse.get().score.bind(field.py()));
    }
    if let Ok(score) = field.cast::<Score>() {
        return Ok(score.get().columns.clone());
    }
    Ok(owner(field)?.map(|bridge| bridge.get().columns.clone()).unwrap_or_default())
}

/// The times that no step of an integration may cross: those of the snapshots, if `drift` belongs to a bridge.
///
/// For a drift of this module, it fails if `times` run in the wrong direction or leave the span of the bridge.
pub(super) fn stops(drift: Any<'_, '_>, times: &[f64]) -> PyResult<Vec<f64>> {
    let bridge = owner(drift)?;
    let backward = match &bridge {
        Some(_) => drift.getattr("__name__")?.eq("backward_drift")?,
        None if drift.is_instance_of::<ReverseDrift>() => true,
        None => return Ok(Vec::new()),
    };
    if backward && times.first() < times.last() {
        return Err(PyValueError::new_err("the drift runs backward, so the times must fall"));
    }
    if !backward && times.first() > times.last() {
        return Err(PyValueError::new_err("the drift runs forward, so the times must rise"));
    }
    let Some(bridge) = bridge else { return Ok(Vec::new()) };
    bridge.get().check_covers(times)?;
    Ok(bridge.get().schedule().to_vec())
}

/// The exact score of a diffusion, as a function of (t, z). See `LinearSde.score`.
#[pyclass(frozen, module = "sinkbridge.sde")]
pub(crate) struct Score {
    pub(crate) score: Box<dyn sde::Score + Send + Sync>,
    pub(crate) dimension: usize,
    pub(crate) columns: Columns,
    // The arguments that the score was made from, which its pickle holds.
    pub(crate) reference: LinearSde,
    pub(crate) initial: Py<PyAny>,
    pub(crate) weights: Option<Py<PyAny>>,
}

impl Score {
    pub(crate) fn new<'py>(
        reference: &LinearSde,
        initial: Any<'_, 'py>,
        weights: Option<Any<'_, 'py>>,
    ) -> PyResult<Self> {
        // The weights are put in order before they are kept, since a pickle holds no labels of rows.
        let weights =
            weights.map(|weights| matched_rows("weights", weights, initial)).transpose()?;
        let (score, dimension) = Self::build(reference, initial, weights.as_ref())?;
        let columns = columns_of(initial)?;
        let initial = if as_mixture(initial).is_some() { initial.clone() } else { kept(initial)? };
        let weights = weights.as_ref().map(kept).transpose()?.map(Bound::unbind);
        let (reference, initial) = (reference.clone(), initial.unbind());
        Ok(Self { score, dimension, columns, reference, initial, weights })
    }

    fn build(
        reference: &LinearSde,
        initial: Any<'_, '_>,
        weights: Option<Any<'_, '_>>,
    ) -> PyResult<(Box<dyn sde::Score + Send + Sync>, usize)> {
        let Some(law) = as_mixture(initial) else {
            let weights =
                weights.map(|weights| arguments::numbers("weights", weights)).transpose()?;
            let (reference, points) = reference.with_points("initial", initial, 0.0)?;
            let score = EmpiricalScore::new(reference, points.as_ref(), weights.as_deref());
            return Ok((Box::new(score.map_err(Exception::into_python)?), points.ncols()));
        };
        if weights.is_some() {
            return Err(PyValueError::new_err("weights are for points, but initial is a law"));
        }
        let dimension = law.dimension();
        let score = MixtureScore::new(reference.resolve(Some(dimension), 0.0)?, law);
        Ok((Box::new(score.map_err(Exception::into_python)?), dimension))
    }
}

#[pymethods]
impl Score {
    fn __call__(&self, t: f64, z: Any<'_, '_>) -> PyResult<Rows> {
        let points = matched_points("z", z, self.dimension, &self.columns)?;
        Threads::Pool(None).try_run(z.py(), || self.score.score(t, points.as_ref())).map(Rows)
    }

    fn __repr__(&self) -> String {
        format!("<Score in dimension {}>", self.dimension)
    }
}

/// The drift of a diffusion run backwards, as a function of (t, z). See `LinearSde.reverse`.
#[pyclass(frozen, module = "sinkbridge.sde")]
pub(crate) struct ReverseDrift {
    pub(crate) reference: LinearSde,
    pub(crate) score: Py<PyAny>,
}

#[pymethods]
impl ReverseDrift {
    fn __call__(&self, t: f64, z: Any<'_, '_>) -> PyResult<Rows> {
        let z = &matched("z", z, &field_columns(self.score.bind(z.py()))?)?;
        let (reference, points) = self.reference.with_points("z", z, t)?;
        let score = call_field("the score", self.score.bind(z.py()));
        let reversal = sde::ReverseDrift { reference, score };
        reversal.drift(t, points.as_ref()).map(Rows).map_err(Exception::into_python)
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let (reference, score) = (self.reference.describe(py)?, self.score.bind(py));
        Ok(format!("<ReverseDrift of {reference}, with the score {score:?}>"))
    }
}
