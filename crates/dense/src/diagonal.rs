//! Diagonal matrices: noticing them, and working with them.

use faer::{ColRef, Mat, MatRef, Par};

use crate::{product, to_owned};

/// The diagonal of `matrix`, if it is square and has no other entries.
pub fn as_diagonal(matrix: MatRef<'_, f64>) -> Option<Vec<f64>> {
    // A transpose has the same diagonal, and may be the one that is stored by columns.
    let matrix = if matrix.row_stride() == 1 { matrix } else { matrix.transpose() };
    let is_zero = |part: ColRef<'_, f64>| match part.try_as_col_major() {
        // Without the sign bit, so that it vectorises as integers.
        Some(part) => {
            part.as_slice().iter().fold(0, |bits, entry| bits | entry.to_bits() << 1) == 0
        }
        None => part.iter().all(|&entry| entry == 0.0),
    };
    let is_clear = |(j, column): (usize, ColRef<'_, f64>)| {
        is_zero(column.get(..j)) && is_zero(column.get(j + 1..))
    };
    let diagonal = matrix.nrows() == matrix.ncols() && matrix.col_iter().enumerate().all(is_clear);
    diagonal.then(|| matrix.diagonal().column_vector().iter().copied().collect())
}

/// The number c, if `matrix` is cI.
pub fn as_multiple_of_identity(matrix: MatRef<'_, f64>) -> Option<f64> {
    let diagonal = as_diagonal(matrix)?;
    diagonal.first().copied().filter(|&first| diagonal.iter().all(|&entry| entry == first))
}

/// `left` · `right`. It spares the work where one is diagonal, as a reference's often are.
pub fn structured_product(left: MatRef<'_, f64>, right: MatRef<'_, f64>, par: Par) -> Mat<f64> {
    if let Some(diagonal) = as_diagonal(left) {
        scale_rows(&diagonal, right)
    } else if let Some(diagonal) = as_diagonal(right) {
        scale_columns(left, &diagonal)
    } else {
        product(left, right, par)
    }
}

/// `matrix` + `shift` · I.
pub fn add_to_diagonal(mut matrix: Mat<f64>, shift: f64) -> Mat<f64> {
    matrix.diagonal_mut().column_vector_mut().iter_mut().for_each(|entry| *entry += shift);
    matrix
}

/// diag(`factors`) · `matrix`.
pub fn scale_rows(factors: &[f64], matrix: MatRef<'_, f64>) -> Mat<f64> {
    Mat::from_fn(matrix.nrows(), matrix.ncols(), |i, j| factors[i] * matrix[(i, j)])
}

/// `matrix` · diag(`factors`).
pub fn scale_columns(matrix: MatRef<'_, f64>, factors: &[f64]) -> Mat<f64> {
    let mut scaled = to_owned(matrix);
    for (j, factor) in factors[..matrix.ncols()].iter().enumerate() {
        scaled.col_as_slice_mut(j).iter_mut().for_each(|entry| *entry *= factor);
    }
    scaled
}
