//! The Wasserstein geometry of Gaussian laws (G4).

use faer::{Col, Mat, MatRef, Par, Scale};
use sinkbridge_kernels::{Error as InputError, FiniteMeasure};
use sinkbridge_riccati::dense::{self, gram, scale_columns};

use crate::linear::product;
use crate::{Covariance, Error, Gaussian, GaussianKernel};

const MOST_ITERATIONS: usize = 10_000;
/// This many iterations without a smaller change mean that rounding has taken over.
const IDLE_ITERATIONS: usize = 10;

/// The rotation L̄UV' of the factor `moved` L̄ that lies nearest to the factor `fixed` L.
fn aligned(moved: MatRef<'_, f64>, fixed: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
    let svd = dense::svd(
        "a product of covariances",
        product(moved.transpose(), fixed).as_ref(),
        Par::Seq,
    )?;
    Ok(product(moved, product(svd.left.as_ref(), svd.right.transpose()).as_ref()))
}

impl Gaussian {
    /// The squared Wasserstein distance W₂² to `other`. Fails unless they have one dimension.
    pub fn wasserstein_squared(&self, other: &Self) -> Result<f64, Error> {
        Error::check_dimension("other", other.dimension(), self.dimension())?;
        let gap = self.root() - aligned(other.root(), self.root())?;
        Ok((self.mean() - other.mean()).squared_norm_l2() + gap.squared_norm_l2())
    }

    /// The optimal map to `target` for the squared distance, as a kernel without noise. Fails if this
    /// law is singular or the dimensions differ.
    pub fn monge_map(&self, target: &Self) -> Result<GaussianKernel, Error> {
        Error::check_dimension("target", target.dimension(), self.dimension())?;
        self.covariance().require_definite("the covariance of the source", "a Monge map")?;
        let mut gain = self.covariance().divide(aligned(target.root(), self.root())?.as_ref())?;
        dense::symmetrise(gain.as_mut());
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
    let svd =
        dense::svd("a quotient of covariances", first.whiten(second.root())?.as_ref(), Par::Seq)?;
    let roots: Vec<f64> = svd.values.iter().map(|value| value.sqrt()).collect();
    Covariance::from_factor(product(
        first.root(),
        scale_columns(svd.left.as_ref(), &roots).as_ref(),
    ))
}

/// The law that minimises the weighted sum of W₂² to `laws`. The weights default to equal.
///
/// Fails if there are no laws, if their dimensions differ, on a bad weight, or if the fixed-point
/// iteration has not settled to rounding after 10,000 steps.
pub fn barycenter(laws: &[Gaussian], weights: Option<&[f64]>) -> Result<Gaussian, Error> {
    let dimension = laws.first().ok_or(InputError::Empty { argument: "laws" })?.dimension();
    let shares = FiniteMeasure::for_points(laws.len(), weights)?.probabilities();
    let (mut mean, mut average) = (Col::zeros(dimension), Mat::zeros(dimension, dimension));
    for (law, &share) in laws.iter().zip(&shares) {
        Error::check_dimension("a law", law.dimension(), dimension)?;
        mean += law.mean() * Scale(share);
        average += gram(law.root(), Par::Seq) * Scale(share);
    }

    // The mean covariance is a start with all the rank that the barycenter can have.
    let start = Covariance::new("the mean covariance", average.as_ref())?;
    let (mut factor, deviations) = (start.root().to_owned(), start.deviations());
    let (mut change, mut least_change, mut idle) = (0.0, f64::INFINITY, 0);
    for _ in 0..MOST_ITERATIONS {
        let mut next = Mat::zeros(dimension, dimension);
        for (law, &share) in laws.iter().zip(&shares) {
            next += aligned(law.root(), factor.as_ref())? * Scale(share);
        }
        // Each coordinate in its own units, so that a small variance converges too.
        let step = gram(next.as_ref(), Par::Seq) - gram(factor.as_ref(), Par::Seq);
        let relative = |i: usize, j: usize| step[(i, j)].abs() / (deviations[i] * deviations[j]);
        change =
            (0..dimension).flat_map(|i| (0..=i).map(move |j| relative(i, j))).fold(0.0, f64::max);
        idle = if change < least_change { 0 } else { idle + 1 };
        least_change = least_change.min(change);
        factor = next;
        let settled = idle >= IDLE_ITERATIONS && step.norm_l2() <= 1e-10 * average.norm_l2();
        if change <= 4.0 * f64::EPSILON || settled {
            return Gaussian::derived(mean, factor);
        }
    }
    Err(Error::NotConverged { change, iterations: MOST_ITERATIONS })
}
