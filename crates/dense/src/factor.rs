use faer::{Mat, MatRef, Par};

use crate::checks::noise_level;
use crate::{
    Fault, MatrixError, ROUNDING, check_square, check_symmetric, cholesky,
    least_scaled_singular_value, scale_rows, symmetric_eigen,
};

/// Cholesky can pass a singular matrix, with a scaled singular value of about 1e-8 in its factor. Below this
/// safe multiple of that, the eigenvalues decide.
const NEARLY_SINGULAR: f64 = 1e-5;

/// The rounding that a sum of many products can leave in a correlation. Equal terms, as of one-hot data,
/// round the same way each time: a million of them leave up to about 100 units.
const SUMMED_ROUNDING: f64 = 512.0 * f64::EPSILON;

/// A square factor Y of a positive semi-definite matrix M = YY'.
#[derive(Clone, Debug)]
pub struct Factor {
    matrix: Mat<f64>,
    definite: bool,
}

impl Factor {
    /// Factors `matrix`: by Cholesky if it is definite, and by its eigenvectors otherwise.
    ///
    /// Fails unless it is square, finite, not empty, and symmetric and positive semi-definite
    /// within rounding. It is judged after scaling to a unit diagonal, so diag(1, 1e-20) is
    /// definite; eigenvalues from −1e-10 up to about 1e-13 then count as 0. A matrix that
    /// fails this still passes as singular if it misses by no more than the rounding error of its
    /// largest entry, as diag(1, −1e-17) does.
    pub fn new(name: &'static str, matrix: MatRef<'_, f64>, par: Par) -> Result<Self, MatrixError> {
        let symmetric = check_symmetric(name, matrix, check_square(name, matrix)?)?;
        Self::of_symmetric(name, symmetric.as_ref(), par)
    }

    /// As [`new`](Self::new), for a matrix that [`check_symmetric`] returned.
    pub fn of_symmetric(
        name: &'static str,
        symmetric: MatRef<'_, f64>,
        par: Par,
    ) -> Result<Self, MatrixError> {
        let is_clear = |lower: &Mat<f64>| {
            // With rows of length 1, the least singular value is at least the determinant over √e.
            let length = |i: usize| symmetric[(i, i)].sqrt();
            let rows = 0..lower.nrows();
            rows.clone().map(|i| lower[(i, i)] / length(i)).product::<f64>() > NEARLY_SINGULAR
                || least_scaled_singular_value(lower.as_ref(), &Vec::from_iter(rows.map(length)))
                    > NEARLY_SINGULAR
        };
        let lower = match cholesky(symmetric, par) {
            Some(matrix) if is_clear(&matrix) => return Ok(Self { matrix, definite: true }),
            uncertain => uncertain,
        };
        let by_eigenvectors = eigen_factor(name, symmetric, par)
            .or_else(|error| noisy_factor(name, symmetric, par).ok_or(error))?;
        let has_full_rank = by_eigenvectors.col(0).norm_max() > 0.0;
        Ok(match lower.filter(|_| has_full_rank) {
            Some(matrix) => Self { matrix, definite: true },
            None => Self { matrix: by_eigenvectors, definite: false },
        })
    }

    /// Whether M is definite. If so, Y is lower triangular with a positive diagonal.
    pub fn is_definite(&self) -> bool {
        self.definite
    }

    /// The factor Y.
    pub fn matrix(&self) -> MatRef<'_, f64> {
        self.matrix.as_ref()
    }

    /// The factor Y, owned.
    pub fn into_matrix(self) -> Mat<f64> {
        self.matrix
    }
}

/// The lower Cholesky factor of `matrix`. Fails as [`Factor::new`] does, and if it is singular.
pub fn definite_factor(
    name: &'static str,
    matrix: MatRef<'_, f64>,
    par: Par,
) -> Result<Mat<f64>, MatrixError> {
    let factor = Factor::new(name, matrix, par)?;
    if factor.definite { Ok(factor.matrix) } else { Err(Fault::NotDefinite.of(name)) }
}

/// A factor of `matrix` from the eigenvectors of its correlations, which do not depend on its units.
fn eigen_factor(
    name: &'static str,
    matrix: MatRef<'_, f64>,
    par: Par,
) -> Result<Mat<f64>, MatrixError> {
    let size = matrix.nrows();
    let refuse = |position, requirement| {
        Err(Fault::IndefiniteEntry { position, value: matrix[position], requirement }.of(name))
    };
    if let Some(i) = (0..size).find(|&i| matrix[(i, i)] < 0.0) {
        return refuse((i, i), "at least 0");
    }
    let roots: Vec<_> = (0..size).map(|i| matrix[(i, i)].sqrt()).collect();
    let mut correlation = Mat::zeros(size, size);
    for j in 0..size {
        for i in (j..size).filter(|&i| matrix[(i, j)] != 0.0) {
            correlation[(i, j)] = matrix[(i, j)] / roots[i] / roots[j];
            if correlation[(i, j)].abs() > 1.0 + ROUNDING {
                return refuse((i, j), "within the geometric mean of its two diagonal entries");
            }
        }
    }
    let eigen = symmetric_eigen(name, correlation.as_ref(), par)?;
    if eigen.values[0] < -ROUNDING {
        return Err(Fault::Indefinite { eigenvalue: eigen.values[0] }.of(name));
    }
    // The root of an eigenvalue that is only noise would put errors of 1e-8 into the factor.
    let noise = SUMMED_ROUNDING + 4.0 * f64::EPSILON * eigen.values[size - 1];
    Ok(scale_rows(&roots, eigen.factor_above(noise)))
}

/// A singular factor of a `matrix` that is indefinite only by the rounding of its largest entries.
fn noisy_factor(name: &'static str, matrix: MatRef<'_, f64>, par: Par) -> Option<Mat<f64>> {
    let (size, noise) = (matrix.nrows(), noise_level(matrix));
    // Clearing only the coordinates at fault keeps the small variances of the others.
    let is_at_fault = |i: usize| {
        let variance = matrix[(i, i)];
        let exceeds = |j: usize| {
            matrix[(j, j)] >= variance
                && matrix[(j, i)].abs() > (1.0 + ROUNDING) * variance.sqrt() * matrix[(j, j)].sqrt()
        };
        matrix.col(i).norm_max() <= noise && (variance <= 0.0 || (0..size).any(exceeds))
    };
    let kept: Vec<f64> = (0..size).map(|i| f64::from(!is_at_fault(i))).collect();
    let cleared = Mat::from_fn(size, size, |i, j| kept[i] * matrix[(i, j)] * kept[j]);
    eigen_factor(name, cleared.as_ref(), par).ok().or_else(|| {
        let eigen = symmetric_eigen(name, matrix, par).ok()?;
        let least = eigen.values[0];
        (least >= -noise).then(|| eigen.factor_above(least.abs()))
    })
}
