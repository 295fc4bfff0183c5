use faer::{Col, Mat, MatRef, Par, concat};
use rand::Rng;
use sinkbridge_dense as dense;
use sinkbridge_dense::serial::product;
use sinkbridge_kernels::{Correlation, Coupling, JointLaw, Measure, Sample, memory};

use crate::{Error, Gaussian};

/// The Gaussian law of a pair (X, Y), such as μ×K_θ.
#[derive(Clone, Debug, PartialEq)]
pub struct GaussianJoint {
    first: Gaussian,
    second: Gaussian,
    /// The law of (X, Y) as one vector.
    stacked: Gaussian,
    /// The law of (Y, X) as one vector.
    swapped: Gaussian,
}

impl GaussianJoint {
    /// The law in which X and Y are these two factors times one standard normal vector.
    pub(crate) fn from_factors(
        first: Gaussian,
        second: Gaussian,
        first_factor: MatRef<'_, f64>,
        second_factor: MatRef<'_, f64>,
    ) -> Result<Self, Error> {
        let stack = |(top, upper): (&Gaussian, MatRef<'_, f64>),
                     (bottom, lower): (&Gaussian, MatRef<'_, f64>)| {
            let mean = Col::from_iter(top.mean().iter().chain(bottom.mean().iter()).copied());
            Gaussian::derived(mean, concat![[upper], [lower]])
        };
        let (x, y) = ((&first, first_factor), (&second, second_factor));
        Ok(Self { stacked: stack(x, y)?, swapped: stack(y, x)?, first, second })
    }

    /// The law of the vector (X, Y).
    pub fn stacked(&self) -> &Gaussian {
        &self.stacked
    }

    /// Cov(Y, X).
    pub fn cross_covariance(&self) -> Mat<f64> {
        let (above, below) = self.stacked().root().split_at_row(self.first.dimension());
        product(below, above.transpose())
    }
}

impl Measure for GaussianJoint {
    type Error = Error;

    fn relative_entropy(&self, reference: &Self) -> Result<f64, Error> {
        Error::check_dimension("reference", reference.first.dimension(), self.first.dimension())?;
        self.stacked().relative_entropy(reference.stacked())
    }
}

impl JointLaw for GaussianJoint {
    type Marginal = Gaussian;

    fn first_marginal(&self) -> Gaussian {
        self.first.clone()
    }

    fn second_marginal(&self) -> Gaussian {
        self.second.clone()
    }

    fn reversed(&self) -> Self {
        let Self { first, second, stacked, swapped } = self.clone();
        Self { first: second, second: first, stacked: swapped, swapped: stacked }
    }
}

impl Correlation for GaussianJoint {
    /// The first canonical correlation.
    fn maximal_correlation(&self) -> Result<f64, Error> {
        let (above, below) = self.stacked().root().split_at_row(self.first.dimension());
        let (first, second) =
            (self.first.covariance().whiten(above)?, self.second.covariance().whiten(below)?);
        let white = product(&second, first.transpose());
        Ok(dense::svd("the cross-covariance", white.as_ref(), Par::Seq)?.values[0].min(1.0))
    }
}

impl Coupling for GaussianJoint {
    type Point = Col<f64>;
    type Error = Error;

    fn sample_pairs<R: Rng + ?Sized>(
        &self,
        count: usize,
        rng: &mut R,
    ) -> Result<Vec<(Col<f64>, Col<f64>)>, Error> {
        memory::check_objects("the sample", count, self.stacked().dimension())?;
        let mut pairs = Vec::with_capacity(count);
        pairs.resize_with(count, || {
            let draw = self.stacked().sample(rng);
            let (x, y) = draw.as_ref().split_at_row(self.first.dimension());
            (x.to_owned(), y.to_owned())
        });
        Ok(pairs)
    }
}
