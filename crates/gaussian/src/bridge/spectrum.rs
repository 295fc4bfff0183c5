//! The singular value decomposition Γ = U diag(s) V' on which a bridge is built (G6).

use faer::{Mat, MatRef, Par};
use sinkbridge_dense::{Svd, scale_columns, structured_product};
use sinkbridge_riccati::Mode;

use crate::pairing::Pairing;
use crate::{Covariance, Error};

#[derive(Clone, Debug)]
pub(super) struct Spectrum {
    /// The covariance σ, with the root L that Γ was made from.
    pub(super) source: Covariance,
    /// The covariance σ̄, with the root L̄ that Γ was made from.
    pub(super) target: Covariance,
    /// The left singular vectors U, of e × e.
    pub(super) left: Mat<f64>,
    /// The right singular vectors V, of d × d.
    right: Mat<f64>,
    /// The modes in decreasing order of s, padded with s = 0 to the larger of d and e.
    pub(super) modes: Vec<Mode>,
}

impl Spectrum {
    pub(super) fn new(Pairing { source, target, svd, .. }: Pairing) -> Result<Self, Error> {
        let Svd { left, mut values, right } = svd;
        values.resize(left.nrows().max(right.nrows()), 0.0);
        let modes = values.into_iter().map(Mode::new).collect::<Result<_, _>>()?;
        Ok(Self { source, target, left, right, modes })
    }

    /// A number for each mode.
    pub(super) fn each(&self, value: impl Fn(Mode) -> f64) -> Vec<f64> {
        self.modes.iter().copied().map(value).collect()
    }

    /// The e × d matrix `left` · diag(`value` of each mode) · V', for a `left` of e columns.
    pub(super) fn joined(
        &self,
        left: MatRef<'_, f64>,
        value: fn(Mode) -> f64,
        par: Par,
    ) -> Mat<f64> {
        let rank = self.left.ncols().min(self.right.ncols());
        let scaled = scale_columns(left.subcols(0, rank), &self.each(value));
        structured_product(&scaled, self.right.subcols(0, rank).transpose(), par)
    }

    /// The whitened cross-covariance C = U diag(c) V'.
    pub(super) fn correlation(&self, par: Par) -> Mat<f64> {
        self.joined(self.left.as_ref(), Mode::correlation, par)
    }

    /// U diag(r)^`power`.
    pub(super) fn left_factor(&self, power: f64) -> Mat<f64> {
        scale_columns(&self.left, &self.each(|mode| mode.fixed_point().powf(power)))
    }

    /// V diag(r)^`power`.
    pub(super) fn right_factor(&self, power: f64) -> Mat<f64> {
        scale_columns(&self.right, &self.each(|mode| mode.fixed_point().powf(power)))
    }

    /// The mutual information −½ Σ log r (G7).
    pub(super) fn mutual_information(&self) -> f64 {
        let information = |mode: &Mode| match mode.closed_loop() {
            square if square < 0.5 => -(-square).ln_1p(),
            _ => -mode.fixed_point().ln(),
        };
        0.5 * self.modes.iter().map(information).sum::<f64>()
    }
}
