//! The singular value decomposition Γ = U diag(s) V' on which a bridge is built (G6).

use faer::{Mat, MatRef, Par};
use sinkbridge_riccati::Mode;
use sinkbridge_riccati::dense::{self, Svd, scale_columns, scale_rows};

use crate::Error;
use crate::linear::product_on;

/// The eigenvalues of ΓΓ' lose this factor of accuracy in r at the most, and this in s².
const LOSS_IN_FIXED_POINT: f64 = 1e3;
const LOSS_IN_SQUARES: f64 = 1e6;

#[derive(Clone, Debug)]
pub(super) struct Spectrum {
    /// U, of e × e.
    pub(super) left: Mat<f64>,
    /// In decreasing order of s, padded with s = 0 to the larger of d and e.
    pub(super) modes: Vec<Mode>,
    right: Right,
}

#[derive(Clone, Debug)]
enum Right {
    /// V, of d × d.
    Vectors(Mat<f64>),
    /// Γ itself, where U came from the eigenvectors of ΓΓ'.
    Gamma(Mat<f64>),
}

impl Spectrum {
    /// By the symmetric eigendecomposition where that is accurate, and by the SVD otherwise.
    pub(super) fn new(gamma: Mat<f64>, par: Par) -> Result<Self, Error> {
        Error::check_range("the ratio of the covariances to tau", gamma.as_ref())?;
        match Self::squared(gamma.as_ref(), par) {
            Some((left, values)) => {
                Self::from_parts(left, &values, gamma.ncols(), Right::Gamma(gamma))
            }
            None => Self::from_svd(dense::svd("gamma", gamma.as_ref(), par)?),
        }
    }

    fn squared(gamma: MatRef<'_, f64>, par: Par) -> Option<(Mat<f64>, Vec<f64>)> {
        let eigen = dense::symmetric_eigen("gamma", dense::gram(gamma, par).as_ref(), par).ok()?;
        let squares: Vec<f64> = eigen.values.iter().rev().copied().take(gamma.ncols()).collect();
        let (&greatest, &least) = (squares.first()?, squares.last()?);
        let accurate = 1.0 + greatest <= LOSS_IN_FIXED_POINT * (1.0 + eigen.values[0].max(0.0))
            && greatest <= LOSS_IN_SQUARES * least
            && least.is_normal();
        accurate.then(|| {
            (eigen.vectors.reverse_cols().to_owned(), squares.iter().map(|x| x.sqrt()).collect())
        })
    }

    pub(super) fn from_svd(Svd { left, values, right }: Svd) -> Result<Self, Error> {
        Self::from_parts(left, &values, right.ncols(), Right::Vectors(right))
    }

    fn from_parts(
        left: Mat<f64>,
        values: &[f64],
        sources: usize,
        right: Right,
    ) -> Result<Self, Error> {
        let padded = (0..sources.max(left.nrows())).map(|i| values.get(i).copied().unwrap_or(0.0));
        Ok(Self { modes: padded.map(Mode::new).collect::<Result<_, _>>()?, left, right })
    }

    /// Whether Γ was well enough conditioned for the cheaper route.
    pub(super) fn is_benign(&self) -> bool {
        matches!(self.right, Right::Gamma(_))
    }

    /// A number for each mode.
    pub(super) fn each(&self, value: impl Fn(Mode) -> f64) -> Vec<f64> {
        self.modes.iter().copied().map(value).collect()
    }

    /// U'Γ = diag(s) V', of e × d.
    pub(super) fn rotated(&self, par: Par) -> Mat<f64> {
        match &self.right {
            Right::Gamma(gamma) => product_on(self.left.transpose(), gamma.as_ref(), par),
            Right::Vectors(right) => Mat::from_fn(self.left.nrows(), right.nrows(), |i, j| {
                if i < right.ncols() { self.modes[i].singular_value() * right[(j, i)] } else { 0.0 }
            }),
        }
    }

    /// The whitened cross-covariance C = U diag(c) V'.
    pub(super) fn correlation(&self, par: Par) -> Mat<f64> {
        let scaled = scale_rows(&self.each(Mode::fixed_point), self.rotated(par).as_ref());
        product_on(self.left.as_ref(), scaled.as_ref(), par)
    }

    /// U with each column scaled by `factor` of its mode.
    pub(super) fn scaled_left(&self, factor: impl Fn(Mode) -> f64) -> Mat<f64> {
        scale_columns(self.left.as_ref(), &self.each(factor))
    }

    /// V with each column scaled by `factor` of its mode, up to their signs.
    pub(super) fn scaled_right(&self, factor: impl Fn(Mode) -> f64, par: Par) -> Mat<f64> {
        let factors = self.each(factor);
        match &self.right {
            Right::Vectors(right) => scale_columns(right.as_ref(), &factors),
            Right::Gamma(gamma) => {
                // The columns of Γ'U lie along V. A QR scales them, and completes them to a basis.
                let mut along = self.rotated(par).transpose().to_owned();
                along.resize_with(gamma.ncols(), gamma.ncols(), |_, _| 0.0);
                scale_columns(dense::thin_qr(along.as_ref(), par).orthonormal.as_ref(), &factors)
            }
        }
    }
}
