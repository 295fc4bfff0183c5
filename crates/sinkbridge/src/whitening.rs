//! Whitened by the reference's τ, the transition density between two points is exp(−|x − y|²/2). So the
//! solver for squared distances serves every linear-Gaussian reference.

use std::f64::consts::TAU;

use faer::{Mat, MatRef, Scale};

use crate::dense;
use crate::gaussian::{Error, GaussianKernel};

/// The maps after which a reference is the cost |x − y|². They keep volumes, so for Brownian motion they
/// change nothing.
#[derive(Clone, Debug)]
pub(crate) struct Whitening {
    reference: GaussianKernel,
    /// The geometric mean of the variances of τ.
    variance: f64,
    isotropic: bool,
}

impl Whitening {
    /// τ is definite.
    pub(crate) fn new(reference: &GaussianKernel) -> Self {
        let (noise, dimension) = (reference.noise(), reference.target_dimension() as f64);
        let isotropic = noise.isotropic_variance();
        let variance = isotropic.unwrap_or((noise.log_determinant() / dimension).exp());
        Self { reference: reference.clone(), variance, isotropic: isotropic.is_some() }
    }

    pub(crate) fn reference(&self) -> &GaussianKernel {
        &self.reference
    }

    pub(crate) fn sources(&self, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        self.targets(self.reference.means(points)?.as_ref())
    }

    pub(crate) fn targets(&self, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        dense::check_matrix("points", points, (points.nrows(), self.reference.target_dimension()))?;
        Ok(if self.isotropic {
            points.to_owned()
        } else {
            self.reference.noise().divide_transposed(points)? * Scale(self.variance.sqrt())
        })
    }

    pub(crate) fn epsilon(&self) -> f64 {
        2.0 * self.variance
    }

    /// The logarithm of exp(−|x − y|²/ε) over the reference's density.
    pub(crate) fn log_normalizer(&self) -> f64 {
        0.5 * self.reference.target_dimension() as f64 * (TAU * self.variance).ln()
    }
}
