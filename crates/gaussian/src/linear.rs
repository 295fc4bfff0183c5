//! Small pieces of linear algebra, shared with the layers above. Like faer's, they panic if the
//! shapes do not fit.

use faer::{Col, ColRef, Mat, MatRef, Par};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use sinkbridge_kernels::{Error as InputError, Position};
use sinkbridge_riccati::dense::{self, scale_columns, scale_rows};

use crate::Error;

/// The diagonal of `matrix`, if it is square and has no other entries.
pub(crate) fn as_diagonal(matrix: MatRef<'_, f64>) -> Option<Vec<f64>> {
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
pub(crate) fn product_on(left: MatRef<'_, f64>, right: MatRef<'_, f64>, par: Par) -> Mat<f64> {
    if let Some(diagonal) = as_diagonal(left) {
        scale_rows(&diagonal, right)
    } else if let Some(diagonal) = as_diagonal(right) {
        scale_columns(left, &diagonal)
    } else {
        dense::product(left, right, par)
    }
}

/// `left` · `right`, on one thread.
pub fn product(left: MatRef<'_, f64>, right: MatRef<'_, f64>) -> Mat<f64> {
    product_on(left, right, Par::Seq)
}

/// `matrix` · `vector`.
pub fn apply(matrix: MatRef<'_, f64>, vector: ColRef<'_, f64>) -> Col<f64> {
    let mut result = Col::zeros(matrix.nrows());
    dense::set_product(result.as_mat_mut(), matrix, vector.as_mat(), Par::Seq);
    result
}

pub(crate) fn row_lengths(matrix: MatRef<'_, f64>) -> Vec<f64> {
    matrix.row_iter().map(|row| row.norm_l2()).collect()
}

pub(crate) fn check_vector(argument: &'static str, vector: ColRef<'_, f64>) -> Result<(), Error> {
    if vector.nrows() == 0 {
        return Err(InputError::Empty { argument }.into());
    }
    let entries = vector.iter().enumerate().map(|(index, &value)| (Position::Index(index), value));
    Ok(InputError::check_values(argument, entries, "finite", f64::is_finite)?)
}

/// Fails unless `points` is finite and has a point of this `dimension` in each row.
pub(crate) fn check_points(points: MatRef<'_, f64>, dimension: usize) -> Result<(), Error> {
    Ok(dense::check_matrix("points", points, (points.nrows(), dimension))?)
}

pub(crate) fn standard_normal<R: Rng + ?Sized>(dimension: usize, rng: &mut R) -> Col<f64> {
    Col::from_fn(dimension, |_| rng.sample(StandardNormal))
}

/// Fails if a covariance of this `dimension` cannot be allocated, as when a table is transposed.
pub(crate) fn check_room(dimension: usize) -> Result<(), Error> {
    InputError::reserve::<f64>("the covariance", (dimension as u128).pow(2))?;
    Ok(())
}
