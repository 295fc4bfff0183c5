//! The Wasserstein geometry of Gaussian laws (G4).

use faer::{Mat, Par};
use sinkbridge_dense::serial::product;
use sinkbridge_dense::{self as dense, row_lengths, scale_columns};

use crate::pairing::Pairing;
use crate::{Covariance, Error, Gaussian, GaussianKernel};

/// Factors LV and L̄U of the two covariances that lie nearest to each other.
pub(crate) fn aligned(first: &Covariance, second: &Covariance) -> Result<[Mat<f64>; 2], Error> {
    let Pairing { source, target, svd, .. } = Pairing::euclidean(first, second)?;
    Ok([product(source.root(), &svd.right), product(target.root(), &svd.left)])
}

impl Gaussian {
    /// The squared Wasserstein distance W₂² to `other`. Fails unless they have one dimension.
    pub fn wasserstein_squared(&self, other: &Self) -> Result<f64, Error> {
        Error::check_dimension("other", other.dimension(), self.dimension())?;
        let [from, to] = aligned(self.covariance(), other.covariance())?;
        Ok((self.mean() - other.mean()).squared_norm_l2() + (from - to).squared_norm_l2())
    }

    /// The optimal map to `target` for the squared distance, as a kernel without noise. Fails if this
    /// law is singular or the dimensions differ.
    pub fn monge_map(&self, target: &Self) -> Result<GaussianKernel, Error> {
        Error::check_dimension("target", target.dimension(), self.dimension())?;
        self.covariance().require_definite("the covariance of the source", "a Monge map")?;
        let Pairing { source: from, target: to, svd, .. } =
            Pairing::euclidean(self.covariance(), target.covariance())?;
        let rotation = product(&svd.left, svd.right.transpose());
        let gain = from.divide(product(to.root(), &rotation))?;
        // The gain is symmetric. Of an entry and its mirror image, that in the row of the smaller
        // coordinate has the smaller error.
        let sizes =
            Vec::from_iter(from.deviations().into_iter().zip(to.deviations()).map(|(x, y)| x * y));
        let entry = |i: usize, j: usize| {
            if (sizes[i], i) < (sizes[j], j) { gain[(i, j)] } else { gain[(j, i)] }
        };
        let gain = Mat::from_fn(self.dimension(), self.dimension(), entry);
        let noise = Covariance::isotropic("tau", self.dimension(), 0.0)?;
        GaussianKernel::through(self.mean(), target.mean(), gain, noise)
    }
}

/// The geometric mean σ # σ̄, the X ≥ 0 with Xσ⁻¹X = σ̄. Fails if the dimensions differ, or if both
/// are singular.
pub fn geometric_mean(first: &Covariance, second: &Covariance) -> Result<Covariance, Error> {
    Error::check_dimension("the second matrix", second.dimension(), first.dimension())?;
    let (first, second) = if first.is_definite() { (first, second) } else { (second, first) };
    first.require_definite("each matrix", "a geometric mean")?;
    let first = first.pivoted_against(second.root());
    let (name, quotient) = ("a quotient of covariances", first.whiten(second.root())?);
    let svd = if dense::is_graded(&row_lengths(&quotient)) {
        dense::graded_svd(name, quotient.as_ref())?
    } else {
        dense::svd(name, quotient.as_ref(), Par::Seq)?
    };
    let roots: Vec<f64> = svd.values.iter().map(|value| value.sqrt()).collect();
    Covariance::from_factor(product(first.root(), scale_columns(&svd.left, &roots)))
}
