//! Factors whose large rows have exact zeros in the columns of the small ones, so that the rounding
//! errors of the one do not reach the other.

use faer::{Mat, MatRef};
use sinkbridge_dense::{self as dense, row_lengths};

/// The least weight of a row, which keeps it clear of underflow.
const LEAST_WEIGHT: f64 = 1e-200;

/// How a factor was made triangular.
#[derive(Debug)]
pub(crate) struct Pivoting {
    /// The order of the rows in which the factor is lower triangular.
    pub(crate) order: Vec<usize>,
    /// The orthogonal Q by which the factor was multiplied.
    pub(crate) rotation: Mat<f64>,
}

/// `factor` · Q, made triangular by taking its rows from the largest to the smallest, as if their
/// lengths were `sizes`.
pub(crate) fn pivot(factor: MatRef<'_, f64>, sizes: &[f64]) -> (Mat<f64>, Pivoting) {
    let ((rows, columns), lengths) = (factor.shape(), row_lengths(factor));
    let largest = sizes.iter().copied().fold(0.0, f64::max);
    let weight =
        |size: &f64| if size / largest > LEAST_WEIGHT { size / largest } else { LEAST_WEIGHT };
    let weights: Vec<f64> = sizes.iter().map(weight).collect();
    // Further rows of zeros make Q square.
    let weighted = |j, i: usize| {
        if i < rows && lengths[i] > 0.0 { factor[(i, j)] / lengths[i] * weights[i] } else { 0.0 }
    };
    let (qr, order) =
        dense::pivoted_qr(Mat::from_fn(columns, rows.max(columns), weighted).as_ref());
    let mut pivoted = Mat::zeros(rows, columns);
    for (k, &i) in order.iter().enumerate().filter(|&(_, &i)| i < rows) {
        (0..columns)
            .for_each(|j| pivoted[(i, j)] = qr.triangular[(j, k)] / weights[i] * lengths[i]);
    }
    (pivoted, Pivoting { order, rotation: qr.orthonormal })
}
