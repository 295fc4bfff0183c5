use std::sync::Arc;

use faer::col::AsColRef;
use faer::mat::AsMatRef;
use faer::{Col, ColRef, Mat, MatRef, Par, concat};
use rand::Rng;
use sinkbridge_dense::serial::{apply, product};
use sinkbridge_dense::{
    self as dense, Damping, as_multiple_of_identity, row_lengths, scale_columns, scale_rows,
};
use sinkbridge_kernels::{Compose, Conjugate, MarkovKernel, Product, Transition};

use crate::checks::{check_points, check_vector};
use crate::law::standard_normal;
use crate::{Covariance, Error, Gaussian, GaussianJoint};

/// The kernel K_θ that moves x to α + βx + τ^½G, for θ = (α, β, τ).
///
/// The gain β may have any shape and rank, and the noise τ may be singular.
#[derive(Clone, Debug, PartialEq)]
pub struct GaussianKernel {
    offset: Col<f64>,
    gain: Arc<Mat<f64>>,
    noise: Covariance,
}

impl GaussianKernel {
    /// The kernel with this `offset` α, `gain` β and `noise` τ. Fails unless they are finite and have
    /// one number of rows, and τ is symmetric and positive semi-definite.
    pub fn new(
        offset: impl AsColRef<T = f64>,
        gain: impl AsMatRef<T = f64>,
        noise: impl AsMatRef<T = f64>,
    ) -> Result<Self, Error> {
        let offset = offset.as_col_ref().as_dyn_rows();
        let gain = gain.as_mat_ref().as_dyn();
        let noise = noise.as_mat_ref().as_dyn();
        Self::with_noise(offset.to_owned(), gain.to_owned(), Covariance::new("tau", noise)?)
    }

    /// As [`new`](Self::new), with a noise that is already checked.
    pub fn with_noise(offset: Col<f64>, gain: Mat<f64>, noise: Covariance) -> Result<Self, Error> {
        dense::check_matrix("beta", &gain, (noise.dimension(), gain.ncols().max(1)))?;
        Error::check_dimension("alpha", offset.nrows(), noise.dimension())?;
        check_vector("alpha", offset.as_ref())?;
        Ok(Self { offset, gain: Arc::new(gain), noise })
    }

    /// θ = (0, I, tI): Brownian motion over a time in which each coordinate gains the `variance` t.
    /// Fails as [`Covariance::isotropic`] does.
    pub fn brownian(dimension: usize, variance: f64) -> Result<Self, Error> {
        let noise = Covariance::isotropic("tau", dimension, variance)?;
        Self::with_noise(Col::zeros(dimension), Mat::identity(dimension, dimension), noise)
    }

    /// This kernel with another `noise`. Fails unless that has the dimension of the states that it reaches.
    pub fn replace_noise(&self, noise: Covariance) -> Result<Self, Error> {
        Error::check_dimension("tau", noise.dimension(), self.target_dimension())?;
        Ok(Self { noise, ..self.clone() })
    }

    /// A kernel that was computed: it takes the point `from` to the mean `to`.
    pub(crate) fn through(
        from: ColRef<'_, f64>,
        to: ColRef<'_, f64>,
        gain: Mat<f64>,
        noise: Covariance,
    ) -> Result<Self, Error> {
        let offset = to - apply(&gain, from);
        Error::check_range("a gain", &gain)?;
        Error::check_range("an offset", offset.as_mat())?;
        Ok(Self { offset, gain: Arc::new(gain), noise })
    }

    /// The dimension d of the states that it moves.
    pub fn source_dimension(&self) -> usize {
        self.gain.ncols()
    }

    /// The dimension e of the states that it reaches.
    pub fn target_dimension(&self) -> usize {
        self.gain.nrows()
    }

    /// The offset α.
    pub fn offset(&self) -> ColRef<'_, f64> {
        self.offset.as_ref()
    }

    /// The gain β, of e × d.
    pub fn gain(&self) -> MatRef<'_, f64> {
        (*self.gain).as_ref()
    }

    /// The noise τ.
    pub fn noise(&self) -> &Covariance {
        &self.noise
    }

    /// The mean α + βx of the successor of each row x of `points`. Fails unless they are finite and
    /// of dimension d, or if a mean overflows.
    pub fn means(&self, points: impl AsMatRef<T = f64>) -> Result<Mat<f64>, Error> {
        let points = points.as_mat_ref().as_dyn();
        check_points(points, self.source_dimension())?;
        let mut means = product(points, self.gain().transpose());
        for (column, offset) in means.col_iter_mut().zip(self.offset.iter()) {
            column.iter_mut().for_each(|mean| *mean += offset);
        }
        Error::check_range("a mean", &means)?;
        Ok(means)
    }

    /// A successor of each row of `points`. Fails as [`means`](Self::means) does.
    pub fn step_points<R: Rng + ?Sized>(
        &self,
        points: impl AsMatRef<T = f64>,
        rng: &mut R,
    ) -> Result<Mat<f64>, Error> {
        let points = points.as_mat_ref().as_dyn();
        let noise = Gaussian::centred(self.noise.clone());
        Ok(self.means(points)? + noise.sample_points(points.nrows(), rng)?)
    }

    pub(crate) fn mean_from(&self, state: ColRef<'_, f64>) -> Col<f64> {
        &self.offset + apply(self.gain(), state)
    }

    /// The mean α + βx and a factor [βL, N] of the covariance, one step after N(x, LL').
    fn moved(&self, mean: ColRef<'_, f64>, root: MatRef<'_, f64>) -> (Col<f64>, Mat<f64>) {
        (self.mean_from(mean), concat![[product(self.gain(), root), self.noise.root()]])
    }

    pub(crate) fn check_source(&self, argument: &'static str, law: &Gaussian) -> Result<(), Error> {
        Error::check_dimension(argument, law.dimension(), self.source_dimension())
    }

    /// The number χ, if β and τ are both multiples of the identity, as they most often are.
    pub(crate) fn isotropic_gain(&self) -> Option<f64> {
        let variance = self.noise.isotropic_variance()?;
        Some(as_multiple_of_identity(self.gain())? / variance).filter(|ratio| ratio.is_normal())
    }

    /// χ = τ⁻¹β, through which alone a bridge depends on its reference.
    pub(crate) fn scaled_gain(&self, par: Par) -> Result<Mat<f64>, Error> {
        self.noise.solve_transposed(&self.noise.solve(self.gain(), par)?, par)
    }
}

/// For a `prior` whose state x is observed as `observation` · x in unit noise: the factor Z of the
/// posterior covariance, and the Q₁ of G2.
pub(crate) fn observe(prior: &Covariance, observation: MatRef<'_, f64>) -> Damping {
    let sizes = row_lengths(scale_columns(observation, &prior.deviations()).transpose());
    let prior = prior.pivoted_if_graded(&sizes);
    dense::damping(prior.root(), product(observation, prior.root()).as_ref(), Par::Seq)
}

impl MarkovKernel for GaussianKernel {
    type Error = Error;
    type Measure = Gaussian;

    fn transport(&self, source: &Gaussian) -> Result<Gaussian, Error> {
        self.check_source("the law", source)?;
        let (mean, factor) = self.moved(source.mean(), source.root());
        Gaussian::derived(mean, factor)
    }
}

impl Compose for GaussianKernel {
    fn then(&self, next: &Self) -> Result<Self, Error> {
        let (found, expected) = (next.source_dimension(), self.target_dimension());
        Error::check_dimension("the next kernel", found, expected)?;
        let (offset, factor) = next.moved(self.offset(), self.noise.root());
        let (origin, gain) =
            (Col::zeros(self.source_dimension()), product(next.gain(), self.gain()));
        Self::through(origin.as_ref(), offset.as_ref(), gain, Covariance::from_factor(factor)?)
    }
}

impl Conjugate for GaussianKernel {
    /// The Bayes map G2. Where βσβ' + τ is singular, it holds on the states that can be reached.
    fn conjugate(&self, prior: &Gaussian) -> Result<Self, Error> {
        self.check_source("prior", prior)?;
        let (root, signal) = (prior.root(), product(self.gain(), prior.root()));
        let (gain, factor) = if self.noise.is_definite() {
            let noise = self.noise.pivoted_against(signal.as_ref());
            let Damping { factor, weighted } =
                observe(prior.covariance(), noise.whiten(self.gain())?.as_ref());
            (noise.divide(product(&factor, weighted.transpose()))?, factor)
        } else {
            let reached = self.transport(prior)?.covariance().clone();
            let white = reached.whiten(&signal)?;
            let gain = reached.divide(product(root, white.transpose()))?;
            // What is left is the part of the prior in the null space of [βL, N]. Taken from a basis
            // of that space, it has the exact rank.
            let rank = if reached.is_definite() {
                reached.dimension()
            } else {
                reached.support()?.whitening.nrows()
            };
            let seen = scale_rows(&reached.inverse_deviations(), reached.factor());
            let basis = dense::completed_basis(seen.transpose());
            (gain, dense::product(root, basis.get(..root.ncols(), rank..), Par::Seq))
        };
        let evidence = self.mean_from(prior.mean());
        Self::through(evidence.as_ref(), prior.mean(), gain, Covariance::from_factor(factor)?)
    }
}

impl Product for GaussianKernel {
    type Joint = GaussianJoint;

    fn product(&self, source: &Gaussian) -> Result<GaussianJoint, Error> {
        self.check_source("the law", source)?;
        let (mean, below) = self.moved(source.mean(), source.root());
        let target = Gaussian::derived(mean, below.clone())?;
        let above =
            concat![[source.root(), Mat::<f64>::zeros(source.dimension(), target.dimension())]];
        GaussianJoint::from_factors(source.clone(), target, above.as_ref(), below.as_ref())
    }
}

impl Transition for GaussianKernel {
    type Point = Col<f64>;
    type Error = Error;

    fn step<R: Rng + ?Sized>(&self, state: &Col<f64>, rng: &mut R) -> Result<Col<f64>, Error> {
        Error::check_dimension("state", state.nrows(), self.source_dimension())?;
        check_vector("state", state.as_ref())?;
        let noise = standard_normal(self.target_dimension(), rng);
        let next = self.mean_from(state.as_ref()) + apply(self.noise.root(), &noise);
        Error::check_range("a state", next.as_mat())?;
        Ok(next)
    }
}
