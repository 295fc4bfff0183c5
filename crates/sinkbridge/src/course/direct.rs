//! One coupling across many legs, which keeps the memory that a product of their plans loses.
//!
//! Each plan hops to an observed point, and in many dimensions that hop is far longer than the noise. So the two ends are
//! coupled directly, and the inner snapshots only supply the reference. Its linear part is the chain of the Gaussian
//! bridges between their means and covariances, in which nothing hops. For the rest, the last points are carried back
//! through the snapshots as [`Particles`].

use faer::{Mat, MatRef, Par, Scale};
use rayon::prelude::*;

use super::particles::Particles;
use crate::gaussian::{BridgeFamily, Covariance, Gaussian, GaussianKernel};
use crate::kernels::Compose;
use crate::sinkhorn::{Device, Marginals, Options, PointClouds, Side, Solution, Totals, solve};
use crate::snapshots::population::bulk_moments;
use crate::{Error, LegCosts};

/// A lineage that dies keeps this share of its mass, so that a point with no other descendants still has a fate.
pub(super) const LEAST_SURVIVAL: f64 = 1e-12;
/// This share of the noise of a leg is added to each covariance. It keeps them from being singular, and is too small to
/// change a bridge.
const RIDGE: f64 = 0.01;
/// With this share of its noise, a Gaussian bridge is the optimal map to eight digits.
const NO_NOISE: f64 = 1e-8;
/// The linear parts of this many steps are found in parallel. Holding all of them at once could fill the memory.
const STEPS_AT_ONCE: usize = 8;

/// What a direct coupling needs of a leg.
pub(super) struct Step<'a> {
    pub(super) sources: MatRef<'a, f64>,
    pub(super) targets: MatRef<'a, f64>,
    /// The share of the mass of the leg that leaves each source.
    pub(super) sent: Vec<f64>,
    /// The share of the mass of the leg that reaches each target.
    pub(super) arrived: Vec<f64>,
    pub(super) transition: GaussianKernel,
}

/// A coupling between two snapshots. It holds only the mass that has descendants at the later one.
#[derive(Debug)]
pub(super) struct Link {
    pub(super) costs: PointClouds,
    pub(super) solution: Solution,
    /// The factor by which growth on the way has multiplied the mass that reaches each target.
    pub(super) gains: Vec<f64>,
}

impl Link {
    /// The coupling from the sources of the first of `steps` to the targets of the last.
    pub(super) fn across(
        steps: &[Step<'_>],
        options: &Options,
        device: &Device,
    ) -> Result<Self, Error> {
        let (particles, reference) = carry_back(steps)?;
        let first = &steps[0];
        // The coupling of the first points, with these `weights`, and the first `count` particles.
        let couple = |weights: &[f64], count: usize| {
            let ends = particles.straightened.subrows(0, count);
            let costs = LegCosts::new([first.sources, ends], &reference)?.on(device);
            let (a, b) = (Some(weights), Some(&particles.weights[..count]));
            let marginals =
                Marginals::with_totals((weights.len(), count), a, b, Totals::Normalize)?;
            let options = Options { epsilon: Some(costs.epsilon()), ..options.clone() };
            let solution = solve(costs.whitened(), &marginals, &options)?;
            Ok::<_, Error>((costs.whitened().clone(), solution))
        };
        let (living, all) = (particles.gains.len(), particles.weights.len());
        let (mut costs, mut solution) = couple(&first.sent, all)?;
        if living < all {
            // The part of an entropic plan that reaches some targets is the entropic plan between its own marginals.
            let is_living = Mat::from_fn(all, 1, |particle, _| f64::from(particle < living));
            let surviving = solution.plan(&costs)?.apply(is_living.as_ref())?;
            let floors = first.sent.iter().map(|sent| LEAST_SURVIVAL * sent);
            let surviving =
                surviving.col(0).iter().zip(floors).map(|(mass, floor)| mass.max(floor));
            (costs, solution) = couple(&Vec::from_iter(surviving), living)?;
        }
        Ok(Self { costs, solution, gains: particles.gains })
    }

    /// The share of the mass of the coupling that leaves each source.
    pub(super) fn sent(&self) -> Vec<f64> {
        super::growth::moved(&self.solution, Side::Source)
    }
}

/// The targets of the last of `steps`, carried back to the first inner snapshot, and the linear reference across all steps.
fn carry_back(steps: &[Step<'_>]) -> Result<(Particles, GaussianKernel), Error> {
    let last = &steps[steps.len() - 1];
    let mut particles = Particles::new(last);
    let mut reference = GaussianKernel::brownian(last.targets.ncols(), 0.0)?;
    let linear_parts = steps
        .rchunks(STEPS_AT_ONCE)
        .flat_map(|steps| steps.par_iter().rev().map(Step::linear_part).collect::<Vec<_>>());
    for (index, part) in (0..steps.len()).rev().zip(linear_parts) {
        let part = part?;
        reference = part.kernel.then(&reference)?;
        // No particle crosses the first leg, since the coupling itself finds the way there.
        if index > 0 {
            particles.step_back(&part, &steps[index - 1], &steps[index])?;
        }
    }
    Ok((particles, reference))
}

/// How a step moves the Gaussian law that fits its sources to the one that fits its targets.
pub(super) struct LinearPart {
    /// The kernel of the bridge between the two laws.
    kernel: GaussianKernel,
    /// The optimal map from the first law to the second.
    pub(super) map: GaussianKernel,
    /// The optimal map from the second law to the first.
    pub(super) inverse: GaussianKernel,
}

impl Step<'_> {
    fn linear_part(&self) -> Result<LinearPart, Error> {
        let fit = |points, shares| {
            let (mean, covariance) = bulk_moments(points, shares);
            let matrix = covariance + self.transition.noise().matrix() * Scale(RIDGE);
            Gaussian::with_covariance("the mean", mean, Covariance::from_computed(matrix.as_ref())?)
        };
        let (source, target) = (fit(self.sources, &self.sent)?, fit(self.targets, &self.arrived)?);
        let bridges = BridgeFamily::new(&source, &target, &self.transition, Par::Seq)?;
        let (noisy, optimal) = (bridges.at(1.0)?, bridges.at(NO_NOISE)?);
        let [kernel, map] = [&noisy, &optimal].map(|bridge| bridge.kernel().clone());
        Ok(LinearPart { kernel, map, inverse: optimal.reverse_kernel()? })
    }
}
