//! The costs of a problem, held for as long as its solution lives.

use numpy::ndarray::ArrayView2;
use numpy::{PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sinkbridge::faer::{Mat, MatRef};
use sinkbridge::sinkhorn::{
    self, CostMatrix, Error, Grid, Metric, MetricClouds, PointClouds, Side, SparseCosts,
};

use crate::arrays::{borrowed, to_matrix};
use crate::errors::Exception;

#[pyclass(frozen, module = "sinkbridge._native")]
pub(crate) struct Costs(Source);

enum Source {
    Double(Py<PyArray2<f64>>),
    Single(Py<PyArray2<f32>>),
    Sparse(SparseCosts),
    Points(MetricClouds),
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

    /// The arrays of a matrix in compressed sparse row form.
    #[staticmethod]
    fn sparse(
        shape: (usize, usize),
        starts: PyReadonlyArray1<'_, i64>,
        columns: PyReadonlyArray1<'_, u32>,
        costs: PyReadonlyArray1<'_, f64>,
    ) -> PyResult<Self> {
        let (starts, mut row) = (starts.as_slice()?, 0);
        let entries = columns.as_slice()?.iter().zip(costs.as_slice()?).enumerate();
        let pairs = entries.map(|(at, (&column, &cost))| {
            while starts.get(row + 1).is_some_and(|&start| start <= at as i64) {
                row += 1;
            }
            (row, column as usize, cost)
        });
        Ok(Self(Source::Sparse(SparseCosts::new(shape, pairs).map_err(Exception::into_python)?)))
    }

    #[staticmethod]
    fn points(
        x: PyReadonlyArray2<'_, f64>,
        y: PyReadonlyArray2<'_, f64>,
        cost: &str,
    ) -> PyResult<Self> {
        let (x, y) = (to_matrix(x.as_array()), to_matrix(y.as_array()));
        let clouds =
            cost.parse().and_then(|metric| MetricClouds::new(x.as_ref(), y.as_ref(), metric));
        Ok(Self(Source::Points(clouds.map_err(Exception::into_python)?)))
    }

    fn has_points(&self) -> bool {
        matches!(self.0, Source::Points(_) | Source::Grid(_))
    }

    /// The costs from new `points` on one side to those of the other side. With none, the points are those of
    /// the sample.
    fn for_new_points(
        &self,
        points: Option<PyReadonlyArray2<'_, f64>>,
        are_targets: bool,
    ) -> PyResult<Self> {
        let points = points.map(|points| to_matrix(points.as_array()));
        let (points, side) = (points.as_ref().map(Mat::as_ref), known_side(are_targets));
        let clouds = |clouds: Result<MetricClouds, Error>| {
            Ok(Self(Source::Points(clouds.map_err(Exception::into_python)?)))
        };
        let extend = |own: &MetricClouds, points: Option<MatRef<'_, f64>>| {
            own.for_new_points(points.unwrap_or(own.cloud(side.other())), side)
        };
        match &self.0 {
            Source::Points(own) => clouds(extend(own, points)),
            Source::Grid(grid) if points.is_none() => Ok(Self(Source::Grid(grid.clone()))),
            Source::Grid(grid) => {
                let cells = grid.points();
                let own = MetricClouds::new(cells.as_ref(), cells.as_ref(), Metric::default());
                clouds(own.and_then(|own| extend(&own, points)))
            }
            _ => Err(PyValueError::new_err("a cost matrix has no points")),
        }
    }
}

/// The side whose law is wanted, given new points on the other.
pub(crate) fn known_side(new_are_targets: bool) -> Side {
    if new_are_targets { Side::Source } else { Side::Target }
}

impl From<PointClouds> for Costs {
    fn from(points: PointClouds) -> Self {
        Self(Source::Points(points.into()))
    }
}

impl Costs {
    pub(crate) fn clouds(&self) -> PyResult<&MetricClouds> {
        match &self.0 {
            Source::Points(clouds) => Ok(clouds),
            _ => {
                Err(PyValueError::new_err("only a problem between clouds has gradients by points"))
            }
        }
    }

    /// Those of one `side`, unless the costs are a matrix.
    pub(crate) fn coordinates(&self, side: Side) -> Option<Mat<f64>> {
        match &self.0 {
            Source::Points(clouds) => Some(clouds.cloud(side).to_owned()),
            Source::Grid(grid) => Some(grid.points()),
            _ => None,
        }
    }

    /// Calls `work` on the costs, borrowing a matrix from NumPy for that long.
    pub(crate) fn with<T>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&dyn sinkhorn::Costs) -> PyResult<T>,
    ) -> PyResult<T> {
        match &self.0 {
            Source::Points(points) => work(points),
            Source::Grid(grid) => work(grid),
            Source::Sparse(sparse) => work(sparse),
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
