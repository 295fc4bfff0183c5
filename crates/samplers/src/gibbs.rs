use rand::Rng;
use sinkbridge_kernels::{Compose, Conjugate, Correlation, MarkovKernel, Product, Transition};

/// The loop KK♯ of a kernel and its conjugate under a law μ: the two-block Gibbs sampler of μ×K, seen
/// on its first member. It is reversible for μ (M1).
///
/// A Sinkhorn step n gives K_nK_{n+1}, from its kernel and the marginal that it fits. A bridge gives
/// the limit of those loops.
///
/// ```
/// use sinkbridge_samplers::kernels::{FiniteKernel, FiniteMeasure};
/// use sinkbridge_samplers::{GibbsLoop, faer};
///
/// let flip = FiniteKernel::new(faer::mat![[0.9, 0.1], [0.1, 0.9]])?;
/// let gibbs = GibbsLoop::new(flip, FiniteMeasure::uniform(2)?)?;
/// assert!((gibbs.second_eigenvalue()? - 0.64).abs() < 1e-14);
/// # Ok::<(), sinkbridge_kernels::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GibbsLoop<K: MarkovKernel> {
    forward: K,
    backward: K,
    invariant: K::Measure,
}

impl<K: Conjugate> GibbsLoop<K> {
    /// The loop that leaves by `forward` and keeps the law `invariant`. Fails if they do not fit.
    pub fn new(forward: K, invariant: K::Measure) -> Result<Self, K::Error> {
        Ok(Self { backward: forward.conjugate(&invariant)?, forward, invariant })
    }
}

impl<K: Compose> GibbsLoop<K> {
    /// The loop as one kernel. Fails as [`Compose::then`] does.
    pub fn kernel(&self) -> Result<K, K::Error> {
        self.forward.then(&self.backward)
    }
}

impl<K: Product<Joint: Correlation>> GibbsLoop<K> {
    /// The greatest eigenvalue of the loop on functions of mean 0, which is in [0, 1]. Fails as
    /// [`Product::product`] or [`Correlation::maximal_correlation`] does.
    pub fn second_eigenvalue(&self) -> Result<f64, K::Error> {
        Ok(self.forward.product(&self.invariant)?.maximal_correlation()?.powi(2))
    }
}

impl<K: MarkovKernel> MarkovKernel for GibbsLoop<K> {
    type Error = K::Error;
    type Measure = K::Measure;

    fn transport(&self, source: &K::Measure) -> Result<K::Measure, K::Error> {
        self.backward.transport(&self.forward.transport(source)?)
    }
}

impl<K: MarkovKernel + Transition> Transition for GibbsLoop<K> {
    type Point = K::Point;
    type Error = <K as Transition>::Error;

    fn step<R: Rng + ?Sized>(
        &self,
        state: &K::Point,
        rng: &mut R,
    ) -> Result<K::Point, Self::Error> {
        self.backward.step(&self.forward.step(state, rng)?, rng)
    }
}
