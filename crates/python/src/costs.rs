//! The costs of a problem, held for as long as its solution lives.

use numpy::ndarray::ArrayView2;
use numpy::{PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use sinkbridge::sinkhorn::{self, CostMatrix, Grid, PointClouds};

use crate::arrays::{borrowed, to_matrix};
use crate::errors::Exception;

#[pyclass(frozen, module = "sinkbridge._native")]
pub(crate) struct Costs(Source);

enum Source {
    Double(Py<PyArray2<f64>>),
    Single(Py<PyArray2<f32>>),
    Points(PointClouds),
    Grid(Grid),
}

#[pymethods]
impl Costs {
    /// Keeps a reference to `cost`, an array of float64 or float32.
    #[staticmethod]
    pub(crate) fn matrix(cost: Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(match cost.cast::<PyArray2<f32>>() {
            Ok(cost) => Source::Single(cost.clone().unbind()),
            Err(_) => Source::Double(cost.cast_into::<PyArray2<f64>>()?.unbind()),
        }))
    }

    #[staticmethod]
    fn grid(axes: Vec<PyReadonlyArray1<'_, f64>>) -> PyResult<Self> {
        let axes = axes.iter().map(|axis| axis.as_array().to_vec()).collect();
        Ok(Self(Source::Grid(Grid::new(axes).map_err(Exception::into_python)?)))
    }

    #[staticmethod]
    fn points(x: PyReadonlyArray2<'_, f64>, y: PyReadonlyArray2<'_, f64>) -> PyResult<Self> {
        let (x, y) = (to_matrix(x.as_array()), to_matrix(y.as_array()));
        Ok(Self(Source::Points(
            PointClouds::new(x.as_ref(), y.as_ref()).map_err(Exception::into_python)?,
        )))
    }
}

impl From<PointClouds> for Costs {
    fn from(points: PointClouds) -> Self {
        Self(Source::Points(points))
    }
}

impl Costs {
    /// Calls `work` on the costs, borrowing a matrix from NumPy for that long.
    pub(crate) fn with<T>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&dyn sinkhorn::Costs) -> PyResult<T>,
    ) -> PyResult<T> {
        match &self.0 {
            Source::Points(points) => work(points),
            Source::Grid(grid) => work(grid),
            Source::Double(array) => {
                let array = array.bind(py).try_readonly()?;
                match borrowed(array.as_array()) {
                    Some(matrix) => work(&CostMatrix::new(matrix).map_err(Exception::into_python)?),
                    None => work(&Strided(array.as_array())),
                }
            }
            Source::Single(array) => {
                let array = array.bind(py).try_readonly()?;
                match borrowed(array.as_array()) {
                    Some(matrix) => {
                        work(&CostMatrix::from_f32(matrix).map_err(Exception::into_python)?)
                    }
                    None => work(&Strided(array.as_array())),
                }
            }
        }
    }
}

/// A slice of a larger array, which faer can only view through `unsafe`.
struct Strided<'a, T>(ArrayView2<'a, T>);

impl<T: Copy + Into<f64> + Sync> sinkhorn::Costs for Strided<'_, T> {
    fn shape(&self) -> (usize, usize) {
        self.0.dim()
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        let mut costs = numpy::ndarray::Array1::zeros(self.0.ncols());
        for (position, &row) in rows.iter().enumerate() {
            costs.zip_mut_with(&self.0.row(row), |cost, &entry| *cost = entry.into());
            visit(position, costs.as_slice().unwrap_or_default());
        }
    }
}
