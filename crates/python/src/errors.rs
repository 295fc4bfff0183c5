//! Library errors as Python exceptions.

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use sinkbridge::{gaussian, kernels, riccati, sde, sinkhorn};

pyo3::import_exception!(numpy.linalg, LinAlgError);

pyo3::create_exception!(
    sinkbridge,
    InfeasibleError,
    PyValueError,
    "No plan has the given marginals."
);

/// An error of one of the layers.
pub(crate) trait Exception {
    fn into_python(self) -> PyErr;
}

impl Exception for kernels::Error {
    fn into_python(self) -> PyErr {
        match self {
            Self::TooLarge { .. } => PyMemoryError::new_err(self.to_string()),
            _ => PyValueError::new_err(self.to_string()),
        }
    }
}

impl Exception for sinkhorn::Error {
    fn into_python(self) -> PyErr {
        match self {
            Self::Input(error) => error.into_python(),
            Self::Infeasible { .. } => InfeasibleError::new_err(self.to_string()),
            Self::NotConverged { .. } | Self::Geometry(_) => {
                PyRuntimeError::new_err(self.to_string())
            }
            _ => PyValueError::new_err(self.to_string()),
        }
    }
}

impl Exception for riccati::Error {
    /// An equation without a solution raises what SciPy does, which is a `ValueError` too.
    fn into_python(self) -> PyErr {
        match self {
            Self::Matrix(_) | Self::Value { .. } => PyValueError::new_err(self.to_string()),
            _ => LinAlgError::new_err(self.to_string()),
        }
    }
}

impl Exception for gaussian::Error {
    fn into_python(self) -> PyErr {
        match self {
            Self::Input(error) => error.into_python(),
            Self::NotConverged { .. } => PyRuntimeError::new_err(self.to_string()),
            _ => PyValueError::new_err(self.to_string()),
        }
    }
}

impl Exception for sde::Error {
    /// What a Python function raised goes on as it is, with a note of where.
    fn into_python(self) -> PyErr {
        match self {
            Self::Gaussian(error) => error.into_python(),
            Self::Function { function, time, cause } => match cause.downcast::<PyErr>() {
                Ok(raised) => Python::attach(|py| {
                    let note = format!("in {function} at t = {time}");
                    // Python 3.10 has no notes.
                    let _ = raised.value(py).call_method1("add_note", (note,));
                    *raised
                }),
                Err(cause) => {
                    PyValueError::new_err(Self::Function { function, time, cause }.to_string())
                }
            },
            _ => PyValueError::new_err(self.to_string()),
        }
    }
}

impl Exception for sinkbridge::Error {
    fn into_python(self) -> PyErr {
        match self {
            Self::Gaussian(error) => error.into_python(),
            Self::Sinkhorn(error) => error.into_python(),
            Self::Sde(error) => error.into_python(),
            _ => PyValueError::new_err(self.to_string()),
        }
    }
}
