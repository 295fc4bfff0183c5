//! Random matrices for property tests, and their comparison.

use faer::Mat;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::assert_matrices_close;

/// A matrix that owns its entries.
pub type Matrix = Mat<f64>;

/// Entries between −1 and 1.
pub fn uniform(rows: usize, columns: usize) -> impl Strategy<Value = Matrix> {
    vec(-1.0..1.0, rows * columns)
        .prop_map(move |x| Mat::from_fn(rows, columns, |i, j| x[i * columns + j]))
}

/// A rotation or a reflection.
pub fn orthogonal(size: usize) -> impl Strategy<Value = Matrix> {
    uniform(size, size).prop_map(|matrix| matrix.qr().compute_Q())
}

/// Numbers spread evenly in the logarithm, over `decades` either side of 1.
pub fn scales(size: usize, decades: f64) -> impl Strategy<Value = Vec<f64>> {
    vec((-decades..decades).prop_map(|exponent| 10f64.powf(exponent)), size)
}

/// A positive definite matrix whose eigenvalues are [`scales`].
pub fn definite(size: usize, decades: f64) -> impl Strategy<Value = Matrix> {
    (orthogonal(size), scales(size, decades))
        .prop_map(|(u, values)| &u * diagonal(&values) * u.transpose())
}

/// A positive semi-definite matrix of any rank.
pub fn semi_definite(size: usize) -> impl Strategy<Value = Matrix> {
    (0..=size).prop_flat_map(move |rank| uniform(size, rank)).prop_map(|y| &y * y.transpose())
}

/// diag(`values`).
pub fn diagonal(values: &[f64]) -> Matrix {
    Mat::from_fn(values.len(), values.len(), |i, j| if i == j { values[i] } else { 0.0 })
}

/// [`assert_matrices_close`], for owned matrices.
#[track_caller]
pub fn assert_near(got: &Matrix, want: &Matrix, tolerance: f64) {
    assert_matrices_close(got.as_ref(), want.as_ref(), tolerance);
}
