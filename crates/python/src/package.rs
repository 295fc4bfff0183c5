//! The functions and classes of the Python package that the native module calls.
//!
//! The package hands them over as it is imported, so the native module knows nothing of its layout.

use std::sync::OnceLock;

use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;

use crate::threads::attach;

/// The names in `_callbacks.py`.
#[derive(FromPyObject)]
pub(crate) struct Package {
    pub(crate) real_array: Callback,
    pub(crate) floats: Callback,
    pub(crate) copied: Callback,
    pub(crate) count: Callback,
    pub(crate) seed_number: Callback,
    pub(crate) column_names: Callback,
    pub(crate) matched: Callback,
    pub(crate) matched_moments: Callback,
    pub(crate) matched_rows: Callback,
    pub(crate) plot_paths: Callback,
    pub(crate) plot_streamlines: Callback,
    #[pyo3(attribute("Solution"))]
    pub(crate) solution: Callback,
    #[pyo3(attribute("Chains"))]
    pub(crate) chains: Callback,
    #[pyo3(attribute("Fit"))]
    pub(crate) fit: Callback,
    #[pyo3(attribute("ConvergenceError"))]
    pub(crate) convergence_error: Callback,
    #[pyo3(attribute("MixingError"))]
    pub(crate) mixing_error: Callback,
}

static PACKAGE: OnceLock<Package> = OnceLock::new();

#[pyfunction]
pub(crate) fn connect(package: Package) {
    PACKAGE.get_or_init(|| package);
}

pub(crate) fn package() -> PyResult<&'static Package> {
    PACKAGE.get().ok_or_else(|| PyImportError::new_err("sinkbridge has not finished its import"))
}

/// A function or a class of the package.
#[derive(FromPyObject)]
pub(crate) struct Callback(Py<PyAny>);

impl Callback {
    pub(crate) fn call<'py>(
        &self,
        py: Python<'py>,
        arguments: impl PyCallArgs<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        attach(|_| self.0.bind(py).call1(arguments))
    }
}
