//! How a diffusion was made, which is what its repr shows and its pickle holds.

use std::sync::Arc;

use numpy::{PyArray1, PyArray2};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat};
use sinkbridge::gaussian::Covariance;

use crate::inputs::arguments::Any;
use crate::inputs::arrays::to_array;
use crate::package::package;

#[derive(Clone)]
pub(crate) enum Origin {
    Call {
        /// That of the static method, or none for the constructor.
        name: Option<&'static str>,
        arguments: Arc<Py<PyDict>>,
        /// The dimension that a bridge has since given it, and at what time.
        settled: Option<(usize, f64)>,
    },
    /// Brownian motion whose noise came from the data.
    Chosen(Covariance),
}

impl Origin {
    pub(super) fn call(name: Option<&'static str>, arguments: Bound<'_, PyDict>) -> Self {
        Self::Call { name, arguments: Arc::new(arguments.unbind()), settled: None }
    }

    pub(super) fn describe(&self, py: Python<'_>) -> String {
        match self {
            Self::Call { name, arguments, .. } => {
                let given = arguments.bind(py).iter().filter(|(_, value)| !value.is_none());
                let given = Vec::from_iter(given.map(|(name, value)| format!("{name}={value:?}")));
                let method = name.map(|name| format!(".{name}")).unwrap_or_default();
                format!("LinearSde{method}({})", given.join(", "))
            }
            Self::Chosen(noise) => {
                format!("LinearSde(a=0.0, b=0.0, noise={:?})", to_array(py, noise.matrix()))
            }
        }
    }
}

/// A coefficient as it is now, whatever the caller later does to its array.
pub(super) fn kept<'py>(value: Any<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
    if value.is_callable() || value.is_exact_instance_of::<PyFloat>() {
        return Ok(value.clone());
    }
    // Through Python, the copies would take longer than a small transition.
    if value.is_exact_instance_of::<PyArray1<f64>>()
        || value.is_exact_instance_of::<PyArray2<f64>>()
    {
        return value.call_method0(intern!(value.py(), "copy"));
    }
    package()?.copied.call(value.py(), (value,))
}
