//! Iterative proportional fitting as alternating conjugation (S1), on any family of kernels.

mod potentials;
mod projected;
mod sampled;
mod trace;

pub use potentials::Potentials;
pub use projected::ProjectedStep;
pub use sampled::SampledIpf;
use sinkbridge_kernels::{Conjugate, JointLaw, MarkovKernel, Measure, Product};
pub use trace::{Trace, TraceStep};

use crate::Side;

/// Why the iteration cannot take a step, or did not reach the bridge.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum IpfError<E> {
    /// An operation of the family failed, for instance because the spaces do not fit.
    #[error(transparent)]
    Kernel(#[from] E),
    /// The last marginal π_n lacks mass that its target has, so no half-bridge has a finite entropy
    /// (S3).
    #[error("step {step} is undefined: the {side} marginal has mass where the reference has none")]
    Undefined {
        /// The step that cannot be taken.
        step: usize,
        /// The marginal that cannot be fitted.
        side: Side,
    },
    /// [`Ipf::converge`] ran out of steps. Another call goes on from there.
    #[error("the target is still at a relative entropy of {entropy:.1e} after {steps} steps")]
    NotConverged {
        /// The steps that the call took.
        steps: usize,
        /// The last g_n of an even step, or +∞ if it took none.
        entropy: f64,
    },
}

/// Step n of the iteration: the law P_n, which has one of the two marginals exactly (S7).
#[derive(Clone, Debug, PartialEq)]
pub struct HalfBridge<K: MarkovKernel> {
    /// The number n. Step 0 is the reference μ×K.
    pub step: usize,
    /// K_n. It runs from source to target for even n, and back for odd n.
    pub kernel: K,
    /// The marginal that is exact, from which the kernel starts: μ for even n, η for odd n.
    pub fitted_marginal: K::Measure,
    /// The other marginal, π_n. Its target T_n is η for even n and μ for odd n.
    pub marginal: K::Measure,
    /// g_n = H(T_n | π_n), by which the next step comes nearer to the bridge (S5).
    pub target_entropy: f64,
    /// f_n = H(π_n | T_n) (S4).
    pub marginal_entropy: f64,
    /// Σ_{k<n} g_k, a rising lower bound for the entropy of the bridge (S6).
    pub entropy_gained: f64,
}

impl<K: MarkovKernel> HalfBridge<K> {
    /// The side on which π_n lives.
    pub fn free_side(&self) -> Side {
        if self.step.is_multiple_of(2) { Side::Target } else { Side::Source }
    }
}

impl<K: Product> HalfBridge<K> {
    /// The law P_n of the pair (source, target). Fails as [`Product::product`] does.
    pub fn coupling(&self) -> Result<K::Joint, K::Error> {
        let joint = self.kernel.product(&self.fitted_marginal)?;
        Ok(match self.free_side() {
            Side::Target => joint,
            Side::Source => joint.reversed(),
        })
    }

    /// h_n = H(P* | P_n), given the `bridge` P* (S4). Fails if that lives on other spaces.
    pub fn bridge_entropy(&self, bridge: &K::Joint) -> Result<f64, K::Error> {
        bridge.relative_entropy(&self.coupling()?)
    }
}

/// The half-bridges P₀, P₁, … from a reference kernel and two marginals. It ends only after an
/// error, so `take` as many as you need, or let it [`converge`](Self::converge).
///
/// ```
/// use sinkbridge_sinkhorn::kernels::{FiniteKernel, FiniteMeasure};
/// use sinkbridge_sinkhorn::{Ipf, faer};
///
/// let kernel = FiniteKernel::new(faer::mat![[0.9, 0.1], [0.2, 0.8]].as_ref())?;
/// let (mu, eta) = (FiniteMeasure::uniform(2)?, FiniteMeasure::new(&[0.25, 0.75])?);
/// let steps = Ipf::new(kernel, mu, eta).take(40).collect::<Result<Vec<_>, _>>()?;
/// assert!(steps[39].target_entropy < 1e-12);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Ipf<K: MarkovKernel> {
    source: K::Measure,
    target: K::Measure,
    state: State<K>,
}

impl<K: MarkovKernel> std::fmt::Debug for Ipf<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Ipf").finish_non_exhaustive()
    }
}

#[derive(Clone)]
enum State<K: MarkovKernel> {
    Reference(K),
    After(HalfBridge<K>),
    Failed,
}

impl<K: Conjugate> Ipf<K> {
    /// The iteration from the reference `kernel` K towards the bridge from `source` μ to `target` η.
    pub fn new(kernel: K, source: K::Measure, target: K::Measure) -> Self {
        Self { source, target, state: State::Reference(kernel) }
    }

    /// The next even half-bridge whose [`target_entropy`](HalfBridge::target_entropy) is at most
    /// `tolerance`. Its kernel runs from source to target.
    ///
    /// Fails as a step does, or with [`IpfError::NotConverged`] after `max_steps` steps.
    pub fn converge(
        &mut self,
        tolerance: f64,
        max_steps: usize,
    ) -> Result<HalfBridge<K>, IpfError<K::Error>> {
        let (mut steps, mut entropy) = (0, f64::INFINITY);
        for half_bridge in self.take(max_steps) {
            let half_bridge = half_bridge?;
            steps += 1;
            if half_bridge.free_side() == Side::Target {
                entropy = half_bridge.target_entropy;
                if entropy <= tolerance {
                    return Ok(half_bridge);
                }
            }
        }
        Err(IpfError::NotConverged { steps, entropy })
    }

    fn half_bridge(
        &self,
        step: usize,
        kernel: K,
        entropy_gained: f64,
    ) -> Result<HalfBridge<K>, IpfError<K::Error>> {
        let sides = [&self.source, &self.target];
        let (fitted, aim) = (sides[step % 2], sides[1 - step % 2]);
        let marginal = kernel.transport(fitted)?;
        Ok(HalfBridge {
            step,
            kernel,
            fitted_marginal: fitted.clone(),
            target_entropy: aim.relative_entropy(&marginal)?,
            marginal_entropy: marginal.relative_entropy(aim)?,
            marginal,
            entropy_gained,
        })
    }

    /// The next half-bridge, with `restrict` applied to its kernel and the marginal that it starts from.
    fn advance(
        &mut self,
        restrict: impl FnOnce(K, &K::Measure) -> Result<K, K::Error>,
    ) -> Option<Result<HalfBridge<K>, IpfError<K::Error>>> {
        let next = match std::mem::replace(&mut self.state, State::Failed) {
            State::Reference(kernel) => self.half_bridge(0, kernel, 0.0),
            State::After(last) => self.after(&last, restrict),
            State::Failed => return None,
        };
        if let Ok(half_bridge) = &next {
            self.state = State::After(half_bridge.clone());
        }
        Some(next)
    }

    fn after(
        &self,
        last: &HalfBridge<K>,
        restrict: impl FnOnce(K, &K::Measure) -> Result<K, K::Error>,
    ) -> Result<HalfBridge<K>, IpfError<K::Error>> {
        let step = last.step + 1;
        if last.target_entropy == f64::INFINITY {
            return Err(IpfError::Undefined { step, side: last.free_side() });
        }
        let start = [&self.source, &self.target][step % 2];
        let kernel = restrict(last.kernel.conjugate(&last.fitted_marginal)?, start)?;
        self.half_bridge(step, kernel, last.entropy_gained + last.target_entropy)
    }
}

impl<K: Conjugate> Iterator for Ipf<K> {
    type Item = Result<HalfBridge<K>, IpfError<K::Error>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance(|kernel, _| Ok(kernel))
    }
}
