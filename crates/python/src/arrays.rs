//! NumPy arrays as faer matrices, and back.

use numpy::ndarray::{Array2, ArrayView2};
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;
use sinkbridge::faer::{Mat, MatRef};

/// `array` without a copy, if it is contiguous in either order.
pub(crate) fn borrowed<T>(array: ArrayView2<'_, T>) -> Option<MatRef<'_, T>> {
    let (rows, columns) = array.dim();
    let by_rows =
        array.to_slice().map(|entries| MatRef::from_row_major_slice(entries, rows, columns));
    by_rows.or_else(|| {
        Some(MatRef::from_column_major_slice(array.reversed_axes().to_slice()?, rows, columns))
    })
}

pub(crate) fn to_matrix(array: &PyReadonlyArray2<'_, f64>) -> Mat<f64> {
    let array = array.as_array();
    Mat::from_fn(array.nrows(), array.ncols(), |i, j| array[(i, j)])
}

pub(crate) fn to_array<'py>(py: Python<'py>, matrix: MatRef<'_, f64>) -> Bound<'py, PyArray2<f64>> {
    Array2::from_shape_fn(matrix.shape(), |(i, j)| matrix[(i, j)]).into_pyarray(py)
}
