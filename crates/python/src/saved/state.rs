//! Writing and reading the entries of a state.

use numpy::{PyReadonlyArray1, ToPyArray};
use pyo3::PyClass;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pyclass::boolean_struct::True;
use sinkbridge::faer::{Col, Mat};
use sinkbridge::gaussian::Covariance;
use sinkbridge::sinkhorn::Record;

use super::Dict;
use crate::errors::Exception;
use crate::inputs::arrays::{Rows, to_rows};

/// A dict with these entries.
macro_rules! state {
    ($py:expr, $($name:literal => $value:expr),* $(,)?) => {{
        let state = pyo3::types::PyDict::new($py);
        $(state.set_item(pyo3::intern!(state.py(), $name), $value)?;)*
        state
    }};
}
pub(crate) use state;

pub(super) fn save_record<'py>(py: Python<'py>, record: Record) -> PyResult<Dict<'py>> {
    let state = pyo3::types::PyDict::new(py);
    record.iter().try_for_each(|(name, list)| state.set_item(name, list.to_pyarray(py)))?;
    Ok(state)
}

/// In the form that it was made from, so that it keeps its digits.
pub(super) fn save_covariance<'py>(
    py: Python<'py>,
    covariance: &Covariance,
) -> PyResult<Dict<'py>> {
    if let Some(factor) = covariance.given_factor() {
        return Ok(state!(py, "factor" => to_rows(py, factor)));
    }
    Ok(match covariance.isotropic_variance() {
        Some(variance) if covariance.root()[(0, 0)] == variance.sqrt() => {
            state!(py, "variance" => variance, "dimension" => covariance.dimension())
        }
        _ => state!(py, "matrix" => to_rows(py, covariance.matrix())),
    })
}

pub(super) struct State<'py>(pub(super) Dict<'py>);

impl<'py> State<'py> {
    pub(super) fn py(&self) -> Python<'py> {
        self.0.py()
    }

    pub(super) fn item(&self, name: &str) -> PyResult<Bound<'py, PyAny>> {
        self.0.get_item(name)?.ok_or_else(|| PyValueError::new_err(format!("it has no {name}")))
    }

    pub(super) fn get<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<T> {
        self.item(name)?.extract().map_err(Into::into)
    }

    /// An entry that earlier pickles lack, or else the `default`.
    pub(super) fn get_or<T: FromPyObjectOwned<'py>>(&self, name: &str, default: T) -> PyResult<T> {
        if self.0.contains(name)? { self.get(name) } else { Ok(default) }
    }

    /// What `read` takes from another native result.
    pub(super) fn result<C, T>(&self, name: &str, read: impl FnOnce(&C) -> T) -> PyResult<T>
    where
        C: PyClass<Frozen = True> + Sync,
    {
        Ok(read(self.item(name)?.cast::<C>()?.get()))
    }

    pub(super) fn part(&self, name: &str) -> PyResult<Self> {
        Ok(Self(self.item(name)?.cast_into()?))
    }

    pub(super) fn optional_part(&self, name: &str) -> PyResult<Option<Self>> {
        Ok(self.get::<Option<Dict<'py>>>(name)?.map(Self))
    }

    pub(super) fn numbers(&self, name: &str) -> PyResult<Vec<f64>> {
        Ok(self.get::<PyReadonlyArray1<'py, f64>>(name)?.as_array().to_vec())
    }

    pub(super) fn lists(&self, name: &str) -> PyResult<Vec<Vec<f64>>> {
        let lists: Vec<PyReadonlyArray1<'py, f64>> = self.get(name)?;
        Ok(lists.iter().map(|list| list.as_array().to_vec()).collect())
    }

    pub(super) fn vector(&self, name: &str) -> PyResult<Col<f64>> {
        Ok(self.numbers(name)?.into_iter().collect())
    }

    pub(super) fn matrix(&self, name: &str) -> PyResult<Mat<f64>> {
        Ok(self.get::<Rows>(name)?.0)
    }

    pub(super) fn covariance(&self, name: &'static str) -> PyResult<Covariance> {
        let own = self.part(name)?;
        let covariance = if own.0.contains("factor")? {
            Covariance::from_factor(own.matrix("factor")?)
        } else if own.0.contains("variance")? {
            Covariance::isotropic(name, own.get("dimension")?, own.get("variance")?)
        } else {
            Covariance::new(name, own.matrix("matrix")?.as_ref())
        };
        covariance.map_err(Exception::into_python)
    }

    /// This state, as the record of a library.
    pub(super) fn record(&self) -> PyResult<Record> {
        let names: Vec<String> = self.0.keys().extract()?;
        names.into_iter().map(|name| self.numbers(&name).map(|list| (name, list))).collect()
    }
}
