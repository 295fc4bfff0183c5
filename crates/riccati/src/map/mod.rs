//! The map Ricc_ϖ of Gaussian Sinkhorn iteration (R1 to R6).

mod bounds;
mod floquet;
mod mode;

use faer::mat::AsMatRef;
use faer::{Mat, MatRef, Par};
use sinkbridge_dense::{self as dense, Fault, ROUNDING};

use crate::Error;
pub use floquet::Orbit;
pub use mode::Mode;

/// The map Ricc_ϖ(v) = (I + (ϖ + v)⁻¹)⁻¹ on positive semi-definite matrices (R1).
///
/// It is kept as the eigenvectors of ϖ with a [`Mode`] for each, so ϖ may have infinite
/// eigenvalues, and no method costs more for more steps.
#[derive(Clone, Debug)]
pub struct RiccatiMap {
    basis: Mat<f64>,
    modes: Vec<Mode>,
    /// The mode with the largest s, which sets the rate.
    slowest: Mode,
    par: Par,
}

impl RiccatiMap {
    /// The map for `varpi` ϖ. It and its methods use the threads of `par` on large matrices.
    ///
    /// Fails unless ϖ is symmetric and positive definite.
    pub fn new(varpi: impl AsMatRef<T = f64>, par: Par) -> Result<Self, Error> {
        let varpi = varpi.as_mat_ref().as_dyn();
        // The singular values of a factor keep twice the digits of the small eigenvalues.
        let lower = dense::definite_factor("varpi", varpi, par)?;
        let scales: Vec<f64> = (0..varpi.nrows()).map(|i| varpi[(i, i)].sqrt()).collect();
        let dense::Svd { left: basis, values: roots, .. } = if dense::is_graded(&scales) {
            dense::graded_svd("varpi", lower.as_ref())?
        } else {
            dense::svd("varpi", lower.as_ref(), par)?
        };
        if !roots.iter().all(|root| root.is_normal()) {
            return Err(Fault::NotDefinite.of("varpi").into());
        }
        Self::from_parts(basis, &roots.iter().map(|root| root.recip()).collect::<Vec<_>>(), par)
    }

    /// The map for ϖ⁻¹ = ΓΓ', where `gamma` Γ has any shape and rank.
    ///
    /// Fails if Γ is empty or not finite.
    pub fn from_gamma(gamma: impl AsMatRef<T = f64>, par: Par) -> Result<Self, Error> {
        let gamma = gamma.as_mat_ref().as_dyn();
        let svd = if dense::has_graded_lines(gamma) {
            dense::graded_svd("gamma", gamma)?
        } else {
            dense::svd("gamma", gamma, par)?
        };
        Self::from_parts(svd.left, &svd.values, par)
    }

    /// The map for ϖ⁻¹ = U diag(s²) U', given the `basis` U and the `singular_values` s in any
    /// order. If there are fewer of them than columns of U, the rest are 0.
    ///
    /// Fails unless U is square and orthogonal, and s is finite, not negative and not too long.
    pub fn from_singular_values(
        basis: impl AsMatRef<T = f64>,
        singular_values: &[f64],
        par: Par,
    ) -> Result<Self, Error> {
        let basis = basis.as_mat_ref().as_dyn();
        let size = dense::check_square("basis", basis)?;
        if singular_values.len() > size {
            dense::check_shape("basis", basis, (singular_values.len(), singular_values.len()))?;
        }
        let gap = dense::add_to_diagonal(dense::gram(basis.transpose(), par), -1.0);
        let deviation = if gap.is_all_finite() { gap.norm_max() } else { f64::INFINITY };
        if deviation > ROUNDING {
            return Err(Fault::NotOrthogonal { deviation }.of("basis").into());
        }
        Self::from_parts(basis.to_owned(), singular_values, par)
    }

    fn from_parts(basis: Mat<f64>, singular_values: &[f64], par: Par) -> Result<Self, Error> {
        let valid = |value| (0.0..f64::INFINITY).contains(value);
        if let Some(index) = singular_values.iter().position(|value| !valid(value)) {
            return Err(Error::Value {
                argument: "singular_values",
                index: Some(index),
                value: singular_values[index],
                requirement: "finite and not negative",
            });
        }
        let mut modes: Vec<_> = singular_values.iter().copied().map(Mode::unchecked).collect();
        modes.resize(basis.ncols(), Mode::unchecked(0.0));
        let slowest = Mode::unchecked(singular_values.iter().copied().fold(0.0, f64::max));
        Ok(Self { basis, modes, slowest, par })
    }

    /// The number of rows of the matrices that it maps.
    pub fn dimension(&self) -> usize {
        self.modes.len()
    }

    /// The orthogonal matrix U of the eigenvectors of ϖ.
    pub fn basis(&self) -> MatRef<'_, f64> {
        self.basis.as_ref()
    }

    /// The mode of each column of [`basis`](Self::basis).
    pub fn modes(&self) -> &[Mode] {
        &self.modes
    }

    /// The mode with the largest singular value. Its closed loop is ε = ‖E‖.
    pub fn slowest_mode(&self) -> Mode {
        self.slowest
    }

    /// The matrix ϖ. It is `None` if that has an infinite eigenvalue, as when Γ has fewer independent columns than rows.
    pub fn varpi(&self) -> Option<Mat<f64>> {
        let roots = Vec::from_iter(self.modes.iter().map(|mode| mode.singular_value().recip()));
        // A singular value that is only rounding would pass for a huge eigenvalue.
        let most = (self.dimension() as f64 * f64::EPSILON * self.slowest.singular_value()).recip();
        let varpi = dense::gram(dense::scale_columns(&self.basis, &roots), self.par);
        (roots.iter().all(|&root| root < most) && varpi.is_all_finite()).then_some(varpi)
    }

    /// The fixed point r, the only one that is positive semi-definite (R2).
    pub fn fixed_point(&self) -> Mat<f64> {
        self.in_basis(Mode::fixed_point)
    }

    /// The closed loop E = I − r, computed without the subtraction (R3).
    pub fn closed_loop(&self) -> Mat<f64> {
        self.in_basis(Mode::closed_loop)
    }

    /// The sharp rate δ = ‖E‖², by which a step shrinks the distance to r in the limit (R3).
    pub fn rate(&self) -> f64 {
        self.slowest.closed_loop().powi(2)
    }

    /// Ricc_ϖ(`value`). Fails as [`orbit`](Self::orbit) does.
    pub fn apply(&self, value: impl AsMatRef<T = f64>) -> Result<Mat<f64>, Error> {
        self.iterate(value, 1)
    }

    /// The iterate v_n, after `steps` from `start` v₀. Fails as [`orbit`](Self::orbit) and
    /// [`Orbit::iterate`] do.
    pub fn iterate(&self, start: impl AsMatRef<T = f64>, steps: u64) -> Result<Mat<f64>, Error> {
        self.orbit(start)?.iterate(steps)
    }

    /// A number for each mode.
    fn for_modes(&self, value: impl Fn(Mode) -> f64) -> Vec<f64> {
        self.modes.iter().copied().map(value).collect()
    }

    /// The symmetric matrix with the eigenvectors of ϖ and the given eigenvalues.
    fn in_basis(&self, eigenvalue: impl Fn(Mode) -> f64) -> Mat<f64> {
        let scaled = dense::scale_columns(self.basis(), &self.for_modes(eigenvalue));
        dense::symmetric_product(&scaled, self.basis.transpose(), self.par)
    }
}
