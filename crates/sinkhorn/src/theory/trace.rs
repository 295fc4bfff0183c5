use serde::{Deserialize, Serialize};
use sinkbridge_kernels::{Conjugate, ExtendedReal, MarkovKernel, Product};

use super::{HalfBridge, Ipf, IpfError};

/// A record of the first steps of an [`Ipf`], for marginals of type `M`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trace<M> {
    /// The steps, in order.
    pub steps: Vec<TraceStep<M>>,
}

/// What a [`Trace`] keeps of a [`HalfBridge`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TraceStep<M> {
    /// The number n.
    pub step: usize,
    /// π_n.
    pub marginal: M,
    /// g_n = H(T_n | π_n).
    pub target_entropy: ExtendedReal,
    /// f_n = H(π_n | T_n).
    pub marginal_entropy: ExtendedReal,
    /// Σ_{k<n} g_k.
    pub entropy_gained: ExtendedReal,
    /// h_n = H(P* | P_n), if the bridge P* was given.
    pub bridge_entropy: Option<ExtendedReal>,
}

impl<M> TraceStep<M> {
    fn new<K: MarkovKernel<Measure = M>>(step: HalfBridge<K>, bridge_entropy: Option<f64>) -> Self {
        Self {
            step: step.step,
            marginal: step.marginal,
            target_entropy: ExtendedReal(step.target_entropy),
            marginal_entropy: ExtendedReal(step.marginal_entropy),
            entropy_gained: ExtendedReal(step.entropy_gained),
            bridge_entropy: bridge_entropy.map(ExtendedReal),
        }
    }
}

impl<K: Conjugate> Ipf<K> {
    /// Records the next `count` steps. Fails if one of them does.
    pub fn trace(self, count: usize) -> Result<Trace<K::Measure>, IpfError<K::Error>> {
        self.record(count, |_| Ok(None))
    }

    /// Records the next `count` steps, with the distance of each from the known `bridge`. Fails if one
    /// of them does, or if the bridge lives on other spaces.
    pub fn trace_towards(
        self,
        bridge: &K::Joint,
        count: usize,
    ) -> Result<Trace<K::Measure>, IpfError<K::Error>>
    where
        K: Product,
    {
        self.record(count, |step| step.bridge_entropy(bridge).map(Some))
    }

    fn record(
        self,
        count: usize,
        bridge_entropy: impl Fn(&HalfBridge<K>) -> Result<Option<f64>, K::Error>,
    ) -> Result<Trace<K::Measure>, IpfError<K::Error>> {
        let mut steps = Vec::new();
        for step in self.take(count) {
            let step = step?;
            let entropy = bridge_entropy(&step)?;
            steps.push(TraceStep::new(step, entropy));
        }
        Ok(Trace { steps })
    }
}
