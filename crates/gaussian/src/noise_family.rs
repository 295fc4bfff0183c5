use faer::{Col, Mat};
use sinkbridge_dense::row_lengths;
use sinkbridge_kernels::{KernelFamily, Measure};

use crate::{Covariance, Error, Gaussian, GaussianKernel};

/// The linear-Gaussian kernels with any offset and gain, and one kind of noise (S10).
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
        let mut root_precisions =
            Col::from_iter(row_lengths(noise.whiten(Mat::identity(size, size))?.transpose()));
        if *self == Self::Isotropic {
            root_precisions = Col::full(size, root_precisions.norm_l2() / (size as f64).sqrt());
        }
        let root =
            Mat::from_fn(size, size, |i, j| if i == j { root_precisions[i].recip() } else { 0.0 });
        let projected = Covariance::from_factor(root)?;
        let bias = Gaussian::centred(projected.clone())
            .relative_entropy(&Gaussian::centred(noise.clone()))?;
        Ok((kernel.replace_noise(projected)?, bias))
    }
}
