//! Symmetric matrices that were computed in single precision.

use faer::{Mat, MatRef, Par};

use crate::{MatrixError, gram, scale_rows, symmetric_eigen, symmetrise};

/// The roundings that an entry may be off by, in the units of its row and column. A long sum makes many.
const LOCAL_ROUNDINGS: f64 = 64.0;
/// The roundings that an entry may be off by, in units of the largest entry, as after a cancellation.
const COMMON_ROUNDINGS: f64 = 4.0;
/// An eigenvalue of the correlations below this can be rounding alone: a covariance of one-hot data that
/// is summed in `f32` has one of up to 70 units in place of 0.
const LEAST_EIGENVALUE: f64 = 96.0 * f32::EPSILON as f64;

/// `matrix` without the asymmetry and the eigenvalues near 0 that the rounding of `f32` explains. The
/// other checks allow only for that of `f64`, and any larger fault is left for them to name.
///
/// Fails only if the iteration for its eigenvalues does not converge.
pub fn without_single_rounding(
    name: &'static str,
    matrix: MatRef<'_, f64>,
    par: Par,
) -> Result<Mat<f64>, MatrixError> {
    let (size, largest, mut cleaned) = (matrix.nrows(), matrix.norm_max(), matrix.to_owned());
    if size != matrix.ncols() || !matrix.is_all_finite() || largest == 0.0 {
        return Ok(cleaned);
    }
    let rounding = (size as f64).sqrt() * f64::from(f32::EPSILON);
    let root = |i: usize| if matrix[(i, i)] == 0.0 { largest } else { matrix[(i, i)].abs() }.sqrt();
    let local_units = Vec::from_iter((0..size).map(root));
    let is_mirrored = |i: usize, j: usize| {
        let allowed =
            (LOCAL_ROUNDINGS * local_units[i] * local_units[j]).max(COMMON_ROUNDINGS * largest);
        (matrix[(i, j)] - matrix[(j, i)]).abs() <= rounding * allowed
    };
    if !(0..size).all(|j| (0..j).all(|i| is_mirrored(i, j))) {
        return Ok(cleaned);
    }
    symmetrise(cleaned.as_mut());

    // Each coordinate keeps its own units if that will do, so that small variances keep their digits.
    for (units, roundings, floor) in [
        (local_units, LOCAL_ROUNDINGS, LEAST_EIGENVALUE),
        (vec![largest.sqrt(); size], COMMON_ROUNDINGS, 0.0),
    ] {
        let scaled = Mat::from_fn(size, size, |i, j| cleaned[(i, j)] / units[i] / units[j]);
        let eigen = symmetric_eigen(name, scaled.as_ref(), par)?;
        if eigen.values[0] >= floor {
            break;
        }
        if eigen.values[0] >= -roundings * rounding {
            let factor = eigen.factor_above(floor.max(-eigen.values[0]));
            return Ok(gram(scale_rows(&units, &factor), par));
        }
    }
    Ok(cleaned)
}
