use faer::{Mat, Par};

use crate::gaussian::linear::product;
use crate::gaussian::{Covariance, Gaussian, dense};
use crate::{Error, Snapshot};

/// A variance counts as at least this share of the mean one, so that the noise is never singular.
const LEAST_SHARE: f64 = 1e-4;

/// How the noise of a Brownian reference is shared between directions. C is the mean covariance within the
/// snapshots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoiseShape {
    /// Equally, which swamps the directions in which the data vary little.
    Isotropic,
    /// In proportion to the square root of C.
    Root,
    /// In proportion to C, which pairs points by their minor directions as much as by their main ones.
    Covariance,
}

impl std::str::FromStr for NoiseShape {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "isotropic" => Ok(Self::Isotropic),
            "root" => Ok(Self::Root),
            "covariance" => Ok(Self::Covariance),
            _ => Err(Error::UnknownShape(name.into())),
        }
    }
}

impl NoiseShape {
    /// Its ε, over the default of the solver. Shaped noise swamps nothing, so it can be larger, and then makes up
    /// for the variance that averaging two ends loses.
    pub(crate) fn level(self) -> f64 {
        if self == Self::Isotropic { 1.0 } else { 3.0 }
    }

    /// The shape for `snapshots`, with determinant 1.
    pub(crate) fn covariance(self, snapshots: &[Snapshot<'_>]) -> Result<Covariance, Error> {
        let size = snapshots[0].points.ncols();
        let (mut sum, isotropic) =
            (Mat::<f64>::zeros(size, size), Covariance::isotropic("noise", size, 1.0)?);
        let power = match self {
            Self::Isotropic => return Ok(isotropic),
            Self::Root => 0.5,
            Self::Covariance => 1.0,
        };
        for snapshot in snapshots {
            sum += Gaussian::fit(snapshot.points, snapshot.weights)?.covariance().matrix();
        }
        let least = LEAST_SHARE * sum.diagonal().column_vector().sum() / size as f64;
        if !least.is_normal() {
            return Ok(isotropic);
        }
        let dense::SymmetricEigen { values, vectors } =
            dense::symmetric_eigen("the covariance", sum.as_ref(), Par::Seq)
                .map_err(crate::gaussian::Error::from)?;
        let logs = Vec::from_iter(values.iter().map(|value| power * value.max(least).ln()));
        let mean = logs.iter().sum::<f64>() / size as f64;
        let scaled = Mat::from_fn(size, size, |i, k| vectors[(i, k)] * (logs[k] - mean).exp());
        Ok(Covariance::from_computed(product(scaled.as_ref(), vectors.transpose()).as_ref())?)
    }
}
