use faer::{Mat, MatRef, Par};
use sinkbridge_dense::{product, scale_columns, scale_rows, symmetric_eigen};

use crate::balance::reciprocals;
use crate::doubling::congruence;

/// Eigenvalues of the guess count as at least this fraction of the largest.
const LEAST_EIGENVALUE: f64 = 1e-15;

/// A change of state x = Tz that makes the eigenvalues of a guess ±1.
///
/// When X is ill-conditioned, the powers of the closed loop grow a long way before they decay, and
/// doubling drowns in their rounding errors. In this frame a positive cost keeps them small.
#[derive(Clone, Debug)]
pub(super) struct Frame {
    /// T.
    basis: Mat<f64>,
    /// T⁻¹.
    inverse: Mat<f64>,
    par: Par,
}

impl Frame {
    /// `None` if `guess` is zero, or cannot be decomposed.
    pub(super) fn new(guess: MatRef<'_, f64>, par: Par) -> Option<Self> {
        let eigen = symmetric_eigen("x", guess, par).ok()?;
        let floor = LEAST_EIGENVALUE * guess.norm_l2();
        let roots: Vec<_> = eigen.values.iter().map(|value| (value.abs() + floor).sqrt()).collect();
        floor.is_normal().then(|| Self {
            basis: scale_columns(eigen.vectors.as_ref(), &reciprocals(&roots)),
            inverse: scale_rows(&roots, eigen.vectors.transpose()),
            par,
        })
    }

    /// T⁻¹B.
    pub(super) fn input(&self, effect: MatRef<'_, f64>) -> Mat<f64> {
        product(self.inverse.as_ref(), effect, self.par)
    }

    /// T⁻¹AT.
    pub(super) fn dynamics(&self, matrix: MatRef<'_, f64>) -> Mat<f64> {
        product(self.input(matrix).as_ref(), self.basis.as_ref(), self.par)
    }

    /// T'QT.
    pub(super) fn cost(&self, weight: MatRef<'_, f64>) -> Mat<f64> {
        congruence(self.basis.transpose(), weight, self.par)
    }

    /// The inverse of [`cost`](Self::cost).
    pub(super) fn original_cost(&self, weight: MatRef<'_, f64>) -> Mat<f64> {
        congruence(self.inverse.transpose(), weight, self.par)
    }
}
