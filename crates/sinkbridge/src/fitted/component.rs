//! The algebra of one component of a fit.
//!
//! In white units the reference couples a source u and a target v by exp(u·v), and a component weighs v by e^b N(v; r, S). Given u, it
//! then has the law N(r + Su, S), and the weight exp(b + r·u + ½ u'Su). That exponent is how a component is stored.

use faer::{Col, Mat, MatRef, Par};

use super::terms::{Parts, Terms};
use crate::dense::serial::{apply, product};
use crate::dense::{self, as_diagonal};

/// The mass, the mean and the covariance of the points that a component holds.
pub(super) struct Spread {
    pub(super) mass: f64,
    pub(super) mean: Col<f64>,
    pub(super) covariance: Mat<f64>,
}

impl Spread {
    pub(super) fn new(terms: &Terms, moments: &Parts) -> Self {
        let mass = moments.constant.max(f64::MIN_POSITIVE.sqrt());
        let mean = &moments.linear / mass;
        let covariance = terms.shaped(|i, j| moments.square[(i, j)] / mass - mean[i] * mean[j]);
        Self { mass, mean, covariance }
    }
}

/// A positive definite matrix M, factored.
pub(super) struct Definite {
    root: Mat<f64>,
    pub(super) inverse: Mat<f64>,
    pub(super) log_determinant: f64,
}

impl Definite {
    pub(super) fn new(matrix: MatRef<'_, f64>) -> Option<Self> {
        let size = matrix.nrows();
        let (root, inverse) = match as_diagonal(matrix) {
            Some(entries) => {
                (diagonal(size, |i| entries[i].sqrt()), diagonal(size, |i| entries[i].recip()))
            }
            None => {
                let root = dense::cholesky(matrix, Par::Seq)?;
                let inverse =
                    dense::solve_lower(root.as_ref(), Mat::identity(size, size).as_ref(), Par::Seq);
                (root, dense::gram(inverse.transpose(), Par::Seq))
            }
        };
        let log_determinant = 2.0 * (0..size).map(|i| root[(i, i)].ln()).sum::<f64>();
        log_determinant.is_finite().then_some(Self { root, inverse, log_determinant })
    }

    /// The B with BB' = M that makes B'σB diagonal, for the `covariance` σ, and that diagonal.
    pub(super) fn modes(&self, covariance: &Mat<f64>) -> Option<(Mat<f64>, Vec<f64>)> {
        let inner = product(self.root.transpose(), product(covariance, &self.root));
        let (basis, values) = match as_diagonal(&inner) {
            Some(values) => (self.root.clone(), values),
            None => {
                let eigen = dense::symmetric_eigen("a component", inner.as_ref(), Par::Seq).ok()?;
                (product(&self.root, &eigen.vectors), eigen.values)
            }
        };
        Some((basis, values.into_iter().map(|value| value.max(0.0)).collect()))
    }
}

fn diagonal(size: usize, entry: impl Fn(usize) -> f64) -> Mat<f64> {
    let mut matrix = Mat::zeros(size, size);
    (0..size).for_each(|i| matrix[(i, i)] = entry(i));
    matrix
}

pub(super) fn dot(left: &Col<f64>, right: &Col<f64>) -> f64 {
    left.iter().zip(right.iter()).map(|(x, y)| x * y).sum()
}

/// The S of the Gaussian bridge between two covariances, which solves SσS + S = σ̄ (G5).
pub(super) fn bridge_gain(terms: &Terms, source: &Mat<f64>, target: &Mat<f64>) -> Option<Mat<f64>> {
    let (basis, squares) = Definite::new(target.as_ref())?.modes(source)?;
    let shares =
        Vec::from_iter(squares.iter().map(|square| (0.5 + (0.25 + square).sqrt()).recip()));
    let gain = product(dense::scale_columns(&basis, &shares), basis.transpose());
    Some(terms.shaped(|i, j| gain[(i, j)]))
}

/// The logarithm of the weight e^b N(v; r, S) that a `component` gives a target v, less the constant of the normal density.
pub(super) fn log_weight(component: &Parts, gain: &Definite) -> Parts {
    let linear = apply(&gain.inverse, &component.linear);
    let constant =
        component.constant - 0.5 * (gain.log_determinant + dot(&component.linear, &linear));
    Parts { constant, linear, square: -&gain.inverse }
}
