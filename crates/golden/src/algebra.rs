//! Plain formulas on faer's high-level routines, to compare with.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};

/// The identity matrix.
pub fn identity(size: usize) -> Mat<f64> {
    Mat::identity(size, size)
}

/// The inverse, by complete pivoting.
pub fn inverse(matrix: &Mat<f64>) -> Mat<f64> {
    matrix.full_piv_lu().inverse()
}

/// The greatest singular value.
pub fn spectral_norm(matrix: &Mat<f64>) -> f64 {
    matrix.singular_values().expect("a finite matrix")[0]
}

/// The least eigenvalue of a symmetric matrix.
pub fn least_eigenvalue(matrix: &Mat<f64>) -> f64 {
    matrix.self_adjoint_eigenvalues(Side::Lower).expect("a finite matrix")[0]
}

/// The symmetric square root of a positive semi-definite matrix.
pub fn square_root(matrix: &Mat<f64>) -> Mat<f64> {
    let eigen = matrix.self_adjoint_eigen(Side::Lower).expect("a finite matrix");
    let roots = eigen.S().column_vector().map(|value| value.max(0.0).sqrt());
    eigen.U() * roots.as_diagonal() * eigen.U().transpose()
}

/// The sum of the diagonal.
pub fn trace(matrix: &Mat<f64>) -> f64 {
    matrix.diagonal().column_vector().sum()
}
