use faer::{Mat, MatRef};

use super::{Fault, MatrixError};

const MOST_SWEEPS: usize = 60;

/// The left singular vectors and the singular values, unordered, of an invertible `matrix`.
///
/// One-sided Jacobi rotations are slower than [`svd`](super::svd), but keep the relative accuracy
/// of every singular value however the rows are scaled.
pub(crate) fn graded_left_singular(
    name: &'static str,
    matrix: MatRef<'_, f64>,
) -> Result<(Mat<f64>, Vec<f64>), MatrixError> {
    let size = matrix.nrows();
    // Rotating the columns of [M'; I] until those of M' are orthogonal leaves U below them.
    let mut stack = Mat::zeros(2 * size, size);
    stack.get_mut(..size, ..).copy_from(matrix.transpose());
    stack.get_mut(size.., ..).diagonal_mut().fill(1.0);
    let length = |stack: &Mat<f64>, j: usize| stack.get(..size, j).norm_l2();
    for _ in 0..MOST_SWEEPS {
        let mut orthogonal = true;
        for (i, j) in (0..size).flat_map(|j| (0..j).map(move |i| (i, j))) {
            let (first, second) = (length(&stack, i), length(&stack, j));
            let pairs = stack.col_as_slice(i).iter().zip(stack.col_as_slice(j)).take(size);
            let overlap = pairs.map(|(x, y)| x / first * y).sum::<f64>() / second;
            if overlap.abs() <= 2.0 * size as f64 * f64::EPSILON {
                continue;
            }
            orthogonal = false;
            let cotangent = (second / first - first / second) / (2.0 * overlap);
            let tangent = cotangent.signum() / (cotangent.abs() + cotangent.hypot(1.0));
            let cosine = tangent.hypot(1.0).recip();
            let (left, right) = stack.two_cols_mut(i, j);
            for (x, y) in left.iter_mut().zip(right.iter_mut()) {
                (*x, *y) = (cosine * (*x - tangent * *y), cosine * (tangent * *x + *y));
            }
        }
        if orthogonal {
            let values = (0..size).map(|j| length(&stack, j)).collect();
            return Ok((stack.get(size.., ..).to_owned(), values));
        }
    }
    Err(Fault::NoConvergence.of(name))
}
