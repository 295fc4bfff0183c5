//! Library errors as Python exceptions.

use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use sinkbridge::{kernels, sinkhorn};

pyo3::create_exception!(
    sinkbridge,
    InfeasibleError,
    PyValueError,
    "No plan has the given marginals."
);

pub(crate) fn from_sinkhorn(error: sinkhorn::Error) -> PyErr {
    use sinkhorn::Error;

    let message = error.to_string();
    match error {
        Error::Input(kernels::Error::TooLarge { .. }) => PyMemoryError::new_err(message),
        Error::Infeasible { .. } => InfeasibleError::new_err(message),
        Error::NotConverged { .. } | Error::Geometry(_) => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}
