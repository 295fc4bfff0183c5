use rand::Rng;
use sinkbridge_kernels::{Empirical, FittedFamily, Transition};

use crate::Side;

type Failure<F> = <<F as FittedFamily>::Kernel as Transition>::Error;

/// The iteration between two samples, with each conjugate kernel fitted to simulated pairs (F2).
///
/// A step moves each point of one sample by the last kernel, and fits a kernel of the family that leads back. Each fit has a sampling
/// error, and the steps add those up, so take no more of them than the exact iteration would need.
#[derive(Clone, Debug)]
pub struct SampledIpf<T, F: FittedFamily> {
    reference: T,
    samples: [Empirical<F::Point>; 2],
    family: F,
    /// The last fit, and the side from which it starts.
    last: Option<(F::Kernel, Side)>,
}

impl<T, F> SampledIpf<T, F>
where
    T: Transition<Point = F::Point, Error: Into<Failure<F>>>,
    F: FittedFamily<Point: Clone>,
{
    /// The iteration from the `reference` towards the bridge from `source` to `target`, within a `family`.
    pub fn new(
        reference: T,
        source: Empirical<F::Point>,
        target: Empirical<F::Point>,
        family: F,
    ) -> Self {
        Self { reference, samples: [source, target], family, last: None }
    }

    /// The next of the kernels K₁, K₂, …, which lead from the target to the source and back in turn. Fails as a draw or a fit does.
    pub fn step<R: Rng + ?Sized>(&mut self, rng: &mut R) -> Result<&F::Kernel, Failure<F>> {
        let side = self.last.as_ref().map_or(Side::Source, |last| last.1);
        let pairs = self.samples[side].try_map(|start| {
            sinkbridge_kernels::interruption_point();
            let end = match &self.last {
                None => self.reference.step(start, rng).map_err(Into::into)?,
                Some((kernel, _)) => kernel.step(start, rng)?,
            };
            Ok([end, start.clone()])
        })?;
        let kernel = self.family.fit(&pairs, rng)?;
        Ok(&self.last.insert((kernel, side.other())).0)
    }

    /// Takes two steps. From the start, that gives the kernels K₂, K₄, …, which lead from the source to the target.
    pub fn sweep<R: Rng + ?Sized>(&mut self, rng: &mut R) -> Result<&F::Kernel, Failure<F>> {
        self.step(rng)?;
        self.step(rng)
    }
}
