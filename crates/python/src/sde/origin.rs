//! How a diffusion was made, which is what its repr shows and its pickle holds.

use std::sync::Arc;

use numpy::{PyArray1, PyArray2};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat};
use sinkbridge::faer::{Col, Mat};
use sinkbridge::gaussian::Covariance;
use sinkbridge::sde;

use super::LinearSde;
use crate::errors::Exception;
use crate::inputs::arguments::Any;
use crate::inputs::arrays::to_array;
use crate::package::package;
use crate::pickles::Encoded;

/// The form of a diffusion that the constructor made.
pub(super) const GENERAL: &str = "general";
/// The form of a Brownian motion that was chosen for some data. Its one argument is its encoded `noise`.
pub(super) const CHOSEN: &str = "chosen";

#[derive(Clone)]
pub(crate) struct Origin {
    /// [`GENERAL`], [`CHOSEN`] or the name of a static method.
    pub(crate) form: &'static str,
    pub(crate) arguments: Arc<Py<PyDict>>,
    /// The dimension that a bridge has since given the diffusion, and the time at which it did.
    pub(crate) settled: Option<(usize, f64)>,
}

impl Origin {
    pub(super) fn new(form: &'static str, arguments: Bound<'_, PyDict>) -> Self {
        Self { form, arguments: Arc::new(arguments.unbind()), settled: None }
    }
}

impl LinearSde {
    /// The diffusion whose [`Origin`] had these fields.
    pub(crate) fn from_origin(
        form: &str,
        arguments: &Bound<'_, PyDict>,
        settled: Option<(usize, f64)>,
    ) -> PyResult<Self> {
        let (py, class) = (arguments.py(), arguments.py().get_type::<Self>());
        let diffusion: Self = match form {
            CHOSEN => {
                let Encoded::<Covariance>(noise) =
                    arguments.as_any().get_item("noise")?.extract()?;
                let size = noise.dimension();
                let brownian =
                    sde::LinearSde::new(size, Mat::zeros(size, size), Col::zeros(size), noise);
                Self::chosen(py, brownian.map_err(Exception::into_python)?)?
            }
            GENERAL => class.call((), Some(arguments))?.extract()?,
            method => class.call_method(method, (), Some(arguments))?.extract()?,
        };
        let Some((dimension, time)) = settled else { return Ok(diffusion) };
        Ok(diffusion.settled(diffusion.resolve(Some(dimension), time)?, time))
    }

    /// The call that makes this diffusion.
    pub(super) fn describe(&self, py: Python<'_>) -> PyResult<String> {
        let Origin { form, arguments, .. } = &self.origin;
        if *form == CHOSEN {
            let noise = self.resolve(None, 0.0)?.noise(0.0).map_err(Exception::into_python)?;
            return Ok(format!(
                "LinearSde(a=0.0, b=0.0, noise={:?})",
                to_array(py, noise.matrix())
            ));
        }
        let given = arguments.bind(py).iter().filter(|(_, value)| !value.is_none());
        let given = Vec::from_iter(given.map(|(name, value)| format!("{name}={value:?}")));
        let method = if *form == GENERAL { String::new() } else { format!(".{form}") };
        Ok(format!("LinearSde{method}({})", given.join(", ")))
    }
}

/// A copy of a coefficient, which later changes to the caller's array do not reach.
pub(super) fn kept<'py>(value: Any<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
    if value.is_callable() || value.is_exact_instance_of::<PyFloat>() {
        return Ok(value.clone());
    }
    // A copy made by the package would take longer than a small transition.
    if value.is_exact_instance_of::<PyArray1<f64>>()
        || value.is_exact_instance_of::<PyArray2<f64>>()
    {
        return value.call_method0(intern!(value.py(), "copy"));
    }
    package()?.copied.call(value.py(), (value,))
}
