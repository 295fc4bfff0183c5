use sinkbridge_kernels::{Error, FiniteKernel, FiniteMeasure};

use super::{HalfBridge, Ipf, IpfError};
use crate::Side;

/// The potentials of a finite coupling exp(−U(x)) q(x, y) exp(−V(y)), where q is the reference
/// kernel (S2). A state that the coupling never visits can have the potential +∞.
#[derive(Clone, Debug, PartialEq)]
pub struct Potentials {
    /// U.
    pub source: Vec<f64>,
    /// V.
    pub target: Vec<f64>,
}

impl Ipf<FiniteKernel> {
    /// The iteration of [`Ipf::new`], with the potentials U_n and V_n of each half-bridge. Its steps fail as
    /// those do.
    pub fn with_potentials(
        kernel: FiniteKernel,
        source: FiniteMeasure,
        target: FiniteMeasure,
    ) -> impl Iterator<Item = Result<(HalfBridge<FiniteKernel>, Potentials), IpfError<Error>>> {
        let mut next = Potentials {
            source: source.log_probabilities().iter().map(|log| -log).collect(),
            target: vec![0.0; target.states()],
        };
        Self::new(kernel, source.clone(), target.clone()).map(move |step| {
            let (step, potentials) = (step?, next.clone());
            let (potential, aim) = match step.free_side() {
                Side::Source => (&mut next.source, &source),
                Side::Target => (&mut next.target, &target),
            };
            // The next step multiplies the coupling by T_n/π_n (S5).
            let logs = step.marginal.log_probabilities().iter().zip(aim.log_probabilities());
            for (value, (marginal, aim)) in potential.iter_mut().zip(logs) {
                *value = if aim.is_finite() { *value + (marginal - aim) } else { f64::INFINITY };
            }
            Ok((step, potentials))
        })
    }
}
