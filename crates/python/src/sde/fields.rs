//! Functions of a time and of points.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sinkbridge::faer::{Mat, MatRef};
use sinkbridge::sde::{self, Drift, EmpiricalScore, Error, MixtureScore, Reversal};

use super::dynamic::DynamicBridge;
use super::reference::LinearSde;
use crate::arguments::{self, Any};
use crate::arrays::{Matrix, to_rows};
use crate::errors::Exception;
use crate::gaussian::as_mixture;
use crate::threads::pooled;

/// A Python `function` of (t, z). It runs on the calling thread, whose settings a model may rely on.
pub(super) fn call_field(
    name: &'static str,
    function: Any<'_, '_>,
) -> impl Fn(f64, MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
    move |time, points| {
        let py = function.py();
        let value = py.check_signals().and_then(|()| function.call1((time, to_rows(py, points))));
        value
            .and_then(|value| arguments::points("its value", &value, Some(points.ncols())))
            .map_err(|cause| Error::Function { function: name, time, cause: cause.into() })
    }
}

/// The times of the bridge whose own drift `drift` is, or none. Fails if it is one of our drifts, and
/// `times` run against it.
pub(super) fn stops(drift: Any<'_, '_>, times: &[f64]) -> PyResult<Vec<f64>> {
    let owner = drift.getattr_opt("__self__")?;
    let bridge = owner.and_then(|owner| owner.cast_into::<DynamicBridge>().ok());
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
    Ok(bridge.map_or_else(Vec::new, |bridge| bridge.get().schedule().to_vec()))
}

/// The exact score of a diffusion, as a function of (t, z). See `LinearSde.score`.
#[pyclass(frozen, module = "sinkbridge.sde")]
pub(crate) struct Score {
    score: Box<dyn sde::Score + Send + Sync>,
    dimension: usize,
}

impl Score {
    pub(super) fn new(
        reference: &LinearSde,
        initial: Any<'_, '_>,
        weights: Option<Any<'_, '_>>,
    ) -> PyResult<Self> {
        let Some(law) = as_mixture(initial) else {
            let weights =
                weights.map(|weights| arguments::numbers("weights", weights)).transpose()?;
            let (reference, points) = reference.with_points("initial", initial, 0.0)?;
            let score = EmpiricalScore::new(reference, points.as_ref(), weights.as_deref());
            return Ok(Self {
                score: Box::new(score.map_err(Exception::into_python)?),
                dimension: points.ncols(),
            });
        };
        if weights.is_some() {
            return Err(PyValueError::new_err("weights are for points, but initial is a law"));
        }
        let dimension = law.dimension();
        let score = MixtureScore::new(reference.resolve(Some(dimension), 0.0)?, law);
        Ok(Self { score: Box::new(score.map_err(Exception::into_python)?), dimension })
    }
}

#[pymethods]
impl Score {
    fn __call__<'py>(&self, t: f64, z: Any<'_, 'py>) -> PyResult<Matrix<'py>> {
        let points = arguments::points("z", z, Some(self.dimension))?;
        Ok(to_rows(z.py(), pooled(z.py(), None, || self.score.score(t, points.as_ref()))?.as_ref()))
    }
}

/// The drift of a diffusion run backwards, as a function of (t, z). See `LinearSde.reverse`.
#[pyclass(frozen, module = "sinkbridge.sde")]
pub(crate) struct ReverseDrift {
    pub(super) reference: LinearSde,
    pub(super) score: Py<PyAny>,
}

#[pymethods]
impl ReverseDrift {
    fn __call__<'py>(&self, t: f64, z: Any<'_, 'py>) -> PyResult<Matrix<'py>> {
        let (reference, points) = self.reference.with_points("z", z, t)?;
        let reversal =
            Reversal { reference, score: call_field("the score", self.score.bind(z.py())) };
        Ok(to_rows(
            z.py(),
            reversal.drift(t, points.as_ref()).map_err(Exception::into_python)?.as_ref(),
        ))
    }
}
