use std::fmt::{self, Debug};

use sinkbridge_kernels::{Conjugate, KernelFamily, MarkovKernel};

use super::{HalfBridge, Ipf, IpfError};

/// A step of the iteration within a parametric family (S10).
#[derive(Clone)]
pub struct ProjectedStep<K: MarkovKernel> {
    /// The half-bridge, whose kernel is in the family from step 1 on.
    pub half_bridge: HalfBridge<K>,
    /// The entropy of the step relative to the exact half-bridge from the step before. It is 0 at step 0.
    pub bias: f64,
}

impl<K: MarkovKernel<Measure: Debug> + Debug> Debug for ProjectedStep<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProjectedStep")
            .field("half_bridge", &self.half_bridge)
            .field("bias", &self.bias)
            .finish()
    }
}

impl<K: Conjugate> Ipf<K> {
    /// The iteration with each conjugate kernel replaced by the nearest one in `family` (S10). Once a
    /// step has a bias, S4 to S6 need not hold, and the limit need not be the bridge.
    pub fn within(
        mut self,
        family: impl KernelFamily<K>,
    ) -> impl Iterator<Item = Result<ProjectedStep<K>, IpfError<K::Error>>> {
        std::iter::from_fn(move || {
            let mut bias = 0.0;
            let step = self.advance(|exact, start| {
                let (nearest, distance) = family.project(&exact, start)?;
                bias = distance;
                Ok(nearest)
            })?;
            Some(step.map(|half_bridge| ProjectedStep { half_bridge, bias }))
        })
    }
}
