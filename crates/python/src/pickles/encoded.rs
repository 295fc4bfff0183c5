//! Values of the libraries as `bytes`. The format is MessagePack, which keeps each bit and the name of each field.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::threads::Threads;

pub(crate) fn encode<'py>(
    py: Python<'py>,
    value: &(impl Serialize + Sync),
) -> PyResult<Bound<'py, PyBytes>> {
    let bytes = py.detach(|| rmp_serde::to_vec_named(value)).map_err(value_error)?;
    Ok(PyBytes::new(py, &bytes))
}

/// A value that was read from what [`encode`] gave, and has passed the checks of its library.
pub(crate) struct Encoded<T>(pub(crate) T);

impl<T: DeserializeOwned + Send> FromPyObject<'_, '_> for Encoded<T> {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let bytes: &[u8] = value.extract()?;
        // The checks may factorise matrices or pass over all pairs, so they run where Ctrl-C can stop them.
        let decoded = Threads::Pool(None).run(value.py(), |_| rmp_serde::from_slice(bytes))?;
        decoded.map(Self).map_err(value_error)
    }
}

fn value_error(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}
