use faer::{Col, ColRef, Mat};
use rand::Rng;
use sinkbridge_dense::row_lengths;
use sinkbridge_kernels::{Compose, Conjugate, Empirical, FittedFamily, KernelFamily, Measure};

use crate::{Covariance, Error, Gaussian, GaussianKernel};

/// The linear-Gaussian kernels with any offset and gain, and one kind of noise (S10 and F2).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoiseFamily {
    /// Any covariance, so that no projection has a bias.
    Full,
    /// Independent coordinates.
    Diagonal,
    /// A multiple of the identity.
    Isotropic,
}

impl KernelFamily<GaussianKernel> for NoiseFamily {
    /// The projection keeps the offset and the gain, and matches the diagonal, or the trace, of the precision. A
    /// restricted family fails if the noise is singular.
    fn project(
        &self,
        kernel: &GaussianKernel,
        source: &Gaussian,
    ) -> Result<(GaussianKernel, f64), Error> {
        kernel.check_source("the law", source)?;
        if *self == Self::Full {
            return Ok((kernel.clone(), 0.0));
        }
        let (noise, size) = (kernel.noise(), kernel.target_dimension());
        noise.require_definite("the noise", "a projection")?;
        let root_precisions =
            self.pooled(row_lengths(noise.whiten(Mat::identity(size, size))?.transpose()));
        let projected = diagonal(&Vec::from_iter(root_precisions.into_iter().map(f64::recip)))?;
        let bias = Gaussian::centred(projected.clone())
            .relative_entropy(&Gaussian::centred(noise.clone()))?;
        Ok((kernel.replace_noise(projected)?, bias))
    }
}

impl FittedFamily for NoiseFamily {
    type Point = Col<f64>;
    type Kernel = GaussianKernel;

    /// The regression of the second member on the first, whose noise matches the covariance of what is left, or its diagonal or its
    /// trace. Fails unless each member is finite, and has one dimension in all the pairs.
    fn fit<R: Rng + ?Sized>(
        &self,
        pairs: &Empirical<[Col<f64>; 2]>,
        _: &mut R,
    ) -> Result<GaussianKernel, Error> {
        let (points, [from, to]) = (pairs.points(), pairs.points()[0].each_ref().map(Col::nrows));
        for [start, end] in points {
            Error::check_dimension("a start", start.nrows(), from)?;
            Error::check_dimension("an end", end.nrows(), to)?;
        }
        let entry =
            |i: usize, k: usize| if k < from { points[i][0][k] } else { points[i][1][k - from] };
        let joint =
            Gaussian::fit(Mat::from_fn(points.len(), from + to, entry), Some(pairs.shares()))?;
        // Bayes' rule leads from the first member to the whole pair, even where a covariance is singular.
        let member = |first: usize, size: usize| {
            let gain = Mat::from_fn(size, from + to, |i, k| f64::from(k == first + i));
            GaussianKernel::with_noise(
                Col::zeros(size),
                gain,
                Covariance::isotropic("tau", size, 0.0)?,
            )
        };
        let regression = member(0, from)?.conjugate(&joint)?.then(&member(from, to)?)?;
        match self {
            Self::Full => Ok(regression),
            _ => regression.replace_noise(diagonal(&self.pooled(regression.noise().deviations()))?),
        }
    }
}

impl NoiseFamily {
    /// The `lengths` of the coordinates, each replaced by their root mean square if the noise is isotropic.
    fn pooled(self, lengths: Vec<f64>) -> Vec<f64> {
        let mean = ColRef::from_slice(&lengths).norm_l2() / (lengths.len() as f64).sqrt();
        if self == Self::Isotropic { vec![mean; lengths.len()] } else { lengths }
    }
}

/// The covariance of independent coordinates with these `deviations`.
fn diagonal(deviations: &[f64]) -> Result<Covariance, Error> {
    let size = deviations.len();
    Covariance::from_factor(Mat::from_fn(
        size,
        size,
        |i, j| if i == j { deviations[i] } else { 0.0 },
    ))
}
