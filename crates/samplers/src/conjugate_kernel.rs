use std::fmt;

use faer::col::AsColRef;
use faer::mat::AsMatRef;
use faer::{Col, ColRef, Mat};
use rand::Rng;
use sinkbridge_dense::{self as dense, serial::apply};
use sinkbridge_gaussian::GaussianKernel;
use sinkbridge_kernels::{Error as InputError, Transition};

use crate::{CallbackError, ChainOptions, Chains, Error, Potential, proximal};

/// The conjugate K♯ of a linear-Gaussian kernel under the density exp(−U) (K3). Given y, it is the law of x in proportion to
/// exp(−U(x)) q(x, y).
///
/// Each y takes a run of the [`proximal`] sampler, and so a few thousand calls of the potential.
pub struct ConjugateKernel<'a, P: ?Sized> {
    potential: &'a P,
    kernel: GaussianKernel,
    starts: Mat<f64>,
}

impl<P: ?Sized> fmt::Debug for ConjugateKernel<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConjugateKernel").field("kernel", &self.kernel).finish_non_exhaustive()
    }
}

impl<'a, P: Potential + ?Sized> ConjugateKernel<'a, P> {
    /// The conjugate of `kernel` under the density of this `potential`. The rows of `starts` are points of its support, as for
    /// [`proximal`]. Fails if they do not fit the kernel, or τ is singular.
    pub fn new(
        potential: &'a P,
        kernel: GaussianKernel,
        starts: impl AsMatRef<T = f64>,
    ) -> Result<Self, Error> {
        let starts = starts.as_mat_ref().as_dyn().to_owned();
        dense::check_matrix("start", &starts, (starts.nrows().max(1), kernel.source_dimension()))?;
        kernel.noise().require_definite("tau", "a conjugate kernel")?;
        Ok(Self { potential, kernel, starts })
    }

    /// Chains of x given that y is `point`. Fails unless that is finite and fits the kernel, or as [`proximal`] does.
    pub fn chains<R: Rng + ?Sized>(
        &self,
        point: impl AsColRef<T = f64>,
        options: ChainOptions<'_>,
        rng: &mut R,
    ) -> Result<Chains, Error> {
        let (point, noise) = (point.as_col_ref().as_dyn_rows(), self.kernel.noise());
        InputError::check_size("y", "coordinates", point.nrows(), noise.dimension())?;
        dense::check_finite("y", point.as_mat())?;
        let given = Given {
            potential: self.potential,
            gain: noise.whiten(self.kernel.gain())?,
            aim: noise.whiten((point - self.kernel.offset()).as_mat())?.col(0).to_owned(),
        };
        proximal(&given, &self.starts, None, options, rng)
    }
}

impl<P: Potential + ?Sized> Transition for ConjugateKernel<'_, P> {
    type Point = Col<f64>;
    type Error = Error;

    /// One draw after a warm-up, which is too few for the checks that [`chains`](Self::chains) makes.
    fn step<R: Rng + ?Sized>(&self, state: &Col<f64>, rng: &mut R) -> Result<Col<f64>, Error> {
        let chains = self.starts.nrows();
        let options =
            ChainOptions { draws: 1, chains, check: false, threaded: false, observer: None };
        Ok(self.chains(state, options, rng)?.pooled().row(0).transpose().to_owned())
    }
}

/// The potential U(x) + ½|`gain`·x − `aim`|².
struct Given<'a, P: ?Sized> {
    potential: &'a P,
    gain: Mat<f64>,
    aim: Col<f64>,
}

impl<P: Potential + ?Sized> Potential for Given<'_, P> {
    fn evaluate(&self, point: &[f64], gradient: &mut [f64]) -> Result<f64, CallbackError> {
        let value = self.potential.evaluate(point, gradient)?;
        let miss = apply(&self.gain, ColRef::from_slice(point)) - &self.aim;
        let pull = apply(self.gain.transpose(), &miss);
        gradient.iter_mut().zip(pull.iter()).for_each(|(slope, pull)| *slope += pull);
        Ok(value + 0.5 * miss.squared_norm_l2())
    }
}
