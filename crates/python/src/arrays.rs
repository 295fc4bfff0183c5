//! NumPy arrays as faer matrices, and back.

use numpy::ndarray::{Array2, ArrayView2, ShapeBuilder};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use sinkbridge::dense;
use sinkbridge::faer::{ColRef, Mat, MatMut, MatRef};

pub(crate) type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;
pub(crate) type Matrix<'py> = Bound<'py, PyArray2<f64>>;

/// `array` without a copy, if it is contiguous in either order.
pub(crate) fn borrowed<T>(array: ArrayView2<'_, T>) -> Option<MatRef<'_, T>> {
    let (rows, columns) = array.dim();
    let by_rows =
        array.to_slice().map(|entries| MatRef::from_row_major_slice(entries, rows, columns));
    by_rows.or_else(|| {
        Some(MatRef::from_column_major_slice(array.reversed_axes().to_slice()?, rows, columns))
    })
}

pub(crate) fn to_matrix(array: ArrayView2<'_, f64>) -> Mat<f64> {
    match borrowed(array) {
        Some(matrix) => dense::to_owned(matrix),
        None => Mat::from_fn(array.nrows(), array.ncols(), |i, j| array[(i, j)]),
    }
}

/// `points` as an array in C order, which keeps each point together.
pub(crate) fn to_rows<'py>(py: Python<'py>, points: MatRef<'_, f64>) -> Matrix<'py> {
    let mut array = Array2::zeros(points.shape());
    if let Some(entries) = array.as_slice_mut() {
        let rows = MatMut::from_row_major_slice_mut(entries, points.nrows(), points.ncols());
        dense::copy(rows.transpose_mut(), points.transpose());
    }
    array.into_pyarray(py)
}

/// `matrix` as an array in Fortran order, as faer and LAPACK hold it.
pub(crate) fn to_array<'py>(py: Python<'py>, matrix: MatRef<'_, f64>) -> Matrix<'py> {
    let mut array = Array2::zeros(matrix.shape().f());
    if let Some(entries) = array.as_slice_memory_order_mut() {
        MatMut::from_column_major_slice_mut(entries, matrix.nrows(), matrix.ncols())
            .copy_from(matrix);
    }
    array.into_pyarray(py)
}

pub(crate) fn to_vector<'py>(py: Python<'py>, vector: ColRef<'_, f64>) -> Vector<'py> {
    PyArray1::from_iter(py, vector.iter().copied())
}
