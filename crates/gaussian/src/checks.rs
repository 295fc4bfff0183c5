//! Checks of vectors, points and sizes.

use faer::{ColRef, MatRef};
use sinkbridge_dense as dense;
use sinkbridge_kernels::{Error as InputError, Position, memory};

use crate::Error;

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

/// Fails if a covariance of this `dimension` cannot be allocated, as when a table is transposed.
pub(crate) fn check_room(dimension: usize) -> Result<(), Error> {
    Ok(memory::check_with_copies("the covariance", &[dimension, dimension])?)
}
