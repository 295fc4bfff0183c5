//! One coupling across many legs, which keeps the memory that a product of their plans loses.
//!
//! Each plan hops to an observed point, and in many dimensions that hop is far longer than the noise. So the two ends are
//! coupled directly, and the inner snapshots only supply the reference. Its linear part is the chain of the Gaussian
//! bridges between their means and covariances, in which nothing hops. For the rest, the last points are carried back
//! through the snapshots along a smooth flow, and moved by what a linear flow would have missed.

use faer::{Mat, MatRef, Par, Scale};
use rayon::prelude::*;

use super::flow::Correction;
use crate::dense::serial::product;
use crate::gaussian::{BridgeFamily, Covariance, Gaussian, GaussianKernel};
use crate::kernels::Compose;
use crate::sinkhorn::{Marginals, Options, PointClouds, Solution, Totals, solve};
use crate::snapshots::population::bulk_moments;
use crate::{Error, LegCosts};

/// This share of the noise of a leg is added to each covariance, so that none is singular.
const RIDGE: f64 = 0.01;
/// With this share of its noise, a Gaussian bridge is the optimal map.
const NO_NOISE: f64 = 1e-8;
/// The linear parts of so many steps are found side by side. All of them at once could fill the memory.
const AT_ONCE: usize = 8;

/// What a direct coupling needs of a leg.
pub(super) struct Step<'a> {
    /// The sources and the targets.
    pub(super) points: [MatRef<'a, f64>; 2],
    /// The share of the mass that leaves each source, and that reaches each target.
    pub(super) shares: [Vec<f64>; 2],
    pub(super) transition: GaussianKernel,
}

/// A coupling between two snapshots.
#[derive(Debug)]
pub(super) struct Link {
    pub(super) costs: PointClouds,
    pub(super) solution: Solution,
    /// The factor by which growth on the way has multiplied the mass that reaches each target.
    pub(super) gains: Vec<f64>,
}

impl Link {
    /// The coupling from the sources of the first of `steps` to the targets of the last.
    pub(super) fn across(steps: &[Step<'_>], options: &Options) -> Result<Self, Error> {
        let last = &steps[steps.len() - 1];
        let (ends, shares) = (last.points[1], &last.shares[1]);
        // The last points are carried back to each inner snapshot in turn. They are straightened if they are where they
        // would have ended, had the flow from there on been linear.
        let (mut carried, mut straightened) = (ends.to_owned(), ends.to_owned());
        // A carried point weighs its last share, over the growth that it has gained since that snapshot.
        let mut gains = vec![1.0; ends.nrows()];
        let weights =
            |gains: &[f64]| Vec::from_iter(shares.iter().zip(gains).map(|(b, gain)| b / gain));
        // The linear flow and the reference lead from the present snapshot to the last.
        let mut flow = Mat::<f64>::identity(ends.ncols(), ends.ncols());
        let mut reference = GaussianKernel::brownian(ends.ncols(), 0.0)?;
        let linear_parts = steps
            .rchunks(AT_ONCE)
            .flat_map(|steps| steps.par_iter().rev().map(Step::linear_part).collect::<Vec<_>>());
        for (index, part) in (0..steps.len()).rev().zip(linear_parts) {
            let LinearPart { kernel, map, inverse } = part?;
            reference = kernel.then(&reference)?;
            if index == 0 {
                // No flow crosses the first leg, since the coupling itself finds the way there.
                break;
            }
            let [earlier, later] = [&steps[index - 1], &steps[index]];
            carried = inverse.means(carried.as_ref())?;
            flow = product(flow.as_ref(), map.gain());

            let correction = Correction::new(carried.as_ref(), &weights(&gains), [earlier, later])?;
            carried += &correction.shifts;
            straightened += product(correction.shifts.as_ref(), flow.transpose());
            gains.iter_mut().zip(correction.growth).for_each(|(gain, growth)| *gain *= growth);
        }
        let (first, weights) = (&steps[0], weights(&gains));
        let costs = LegCosts::new([first.points[0], straightened.as_ref()], &reference)?;
        let [a, b] = [&first.shares[0], &weights].map(|side| Some(&side[..]));
        let shape = (first.points[0].nrows(), ends.nrows());
        let marginals = Marginals::with_totals(shape, a, b, Totals::Normalize)?;
        let options = Options { epsilon: Some(costs.epsilon()), ..options.clone() };
        let solution = solve(costs.whitened(), &marginals, &options)?;
        Ok(Self { costs: costs.whitened().clone(), solution, gains })
    }
}

/// How a step moves the Gaussian law that fits its sources to the one that fits its targets.
struct LinearPart {
    /// The kernel of the bridge between the two laws.
    kernel: GaussianKernel,
    /// The optimal map from the first law to the second, and its inverse.
    map: GaussianKernel,
    inverse: GaussianKernel,
}

impl Step<'_> {
    fn linear_part(&self) -> Result<LinearPart, Error> {
        let fit = |side: usize| {
            let (mean, covariance) = bulk_moments(self.points[side], &self.shares[side]);
            let matrix = covariance + self.transition.noise().matrix() * Scale(RIDGE);
            Gaussian::with_covariance("the mean", mean, Covariance::from_computed(matrix.as_ref())?)
        };
        let bridges = BridgeFamily::new(&fit(0)?, &fit(1)?, &self.transition, Par::Seq)?;
        let (noisy, optimal) = (bridges.at(1.0)?, bridges.at(NO_NOISE)?);
        let [kernel, map] = [&noisy, &optimal].map(|bridge| bridge.kernel().clone());
        Ok(LinearPart { kernel, map, inverse: optimal.reverse_kernel()? })
    }
}
