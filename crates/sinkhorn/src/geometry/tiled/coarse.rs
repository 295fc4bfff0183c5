//! Clouds with each cluster of points merged into one.

use faer::Mat;

use super::clusters::{Cluster, Weighted};
use crate::costs::points::{LOW_DIMENSIONS, PointClouds};
use crate::geometry::{ACCURATE_SPREAD, Coarse, LEAST_GAIN, USEFUL_SPREAD};
use crate::problem::marginals::support;
use crate::problem::median::median;
use crate::{Costs, Error, Geometry, Marginals, Side, Solution, Tiled};

/// Fewer pairs are solved as they are.
const LEAST_PAIRS: usize = 1 << 21;
/// With this many times fewer pairs, coarse solves cost little beside an exact pass.
const AMPLE_GAIN: usize = 40;
/// A cluster with more mass than this must be tighter: it may be spread widely by the plan.
const HEAVY: f64 = 1.0 / 256.0;

pub(super) struct CoarseClouds {
    fine: PointClouds,
    costs: PointClouds,
    weights: [Vec<f64>; 2],
    /// The fine targets, and the part of them that each coarse one stands for.
    order: Vec<usize>,
    targets: Vec<Cluster>,
    epsilon: f64,
    memory: usize,
}

impl CoarseClouds {
    pub(super) fn new(
        fine: &PointClouds,
        marginals: &Marginals,
        epsilon: f64,
        memory: usize,
    ) -> Option<Self> {
        let (shares, dimension) =
            ([marginals.source_shares(), marginals.target_shares()], fine.dimension());
        if dimension > LOW_DIMENSIONS || fine.shape().0.saturating_mul(fine.shape().1) < LEAST_PAIRS
        {
            return None;
        }
        let clouds = [0, 1].map(|side| Weighted {
            coordinates: fine.coordinates([Side::Source, Side::Target][side]),
            dimension,
            weights: shares[side],
        });
        let mut orders = shares.map(support);
        let mut kept =
            [0, 1].map(|side| vec![clouds[side].cluster(&orders[side], 0..orders[side].len())]);
        // The plan is that of the products ⟨x, y⟩/ε, so the wider cloud may have the wider clusters.
        let ratio = width_ratio([0, 1].map(|side| distances(clouds[side], &orders[side])));

        // From one cluster a side, the variance is halved while the coarse problem stays small: to a fraction
        // of the work at any ε, and where it is far smaller than that, on until it is very accurate.
        let pairs = orders[0].len().saturating_mul(orders[1].len());
        let (accurate, widest) = (
            ACCURATE_SPREAD * epsilon,
            (kept[0][0].variance / ratio).max(kept[1][0].variance * ratio),
        );
        let mut limit = accurate * (widest / accurate).log2().ceil().clamp(0.0, 1000.0).exp2();
        while limit > accurate / 16.0 {
            let most_pairs = pairs / if limit > accurate { LEAST_GAIN.pow(2) } else { AMPLE_GAIN };
            let mut cut = |side: usize, limit: f64, most: usize| {
                let small =
                    |cluster: &Cluster| cluster.variance * (cluster.mass / HEAVY).max(1.0) <= limit;
                clouds[side].split(&mut orders[side], &kept[side], most, small)
            };
            let Some(sources) = cut(0, limit / 2.0 * ratio, most_pairs / kept[1].len()) else {
                break;
            };
            let Some(targets) = cut(1, limit / 2.0 / ratio, most_pairs / sources.len()) else {
                break;
            };
            (kept, limit) = ([sources, targets], limit / 2.0);
        }
        let epsilon = epsilon.max(limit / USEFUL_SPREAD);
        let [x, y] = kept
            .each_ref()
            .map(|clusters| Mat::from_fn(clusters.len(), dimension, |i, k| clusters[i].centre[k]));
        let weights =
            kept.each_ref().map(|clusters| clusters.iter().map(|cluster| cluster.mass).collect());
        let (costs, [_, order], [_, targets]) =
            (PointClouds::new(x.as_ref(), y.as_ref()).ok()?, orders, kept);
        Some(Self { fine: fine.clone(), costs, weights, order, targets, epsilon, memory })
    }
}

/// How many times wider the first cloud is than the second, from their [`distances`]. It is the median ratio of
/// their quantiles, since any one quantile can fall within a cluster on one side, and across a gap on the other.
fn width_ratio([first, second]: [Vec<f64>; 2]) -> f64 {
    let ratios = first.iter().zip(second).map(|(first, second)| (first / second).sqrt());
    let mut ratios = Vec::from_iter(ratios.filter(|ratio| ratio.is_normal()));
    if ratios.is_empty() { 1.0 } else { median(&mut ratios) }
}

/// The squared distances between some pairs of points, in rising order.
fn distances(cloud: Weighted<'_>, order: &[usize]) -> Vec<f64> {
    let pair = |k: usize| {
        let [first, second] = [k * 7919, k * 104_729 + order.len() / 2]
            .map(|at| cloud.point(order[at % order.len()]));
        first.iter().zip(second).map(|(x, y)| (x - y).powi(2)).sum()
    };
    let mut distances: Vec<f64> = (0..255).map(pair).collect();
    distances.sort_unstable_by(f64::total_cmp);
    distances
}

impl Coarse for CoarseClouds {
    fn epsilon(&self) -> f64 {
        self.epsilon
    }

    fn weights(&self) -> [&[f64]; 2] {
        self.weights.each_ref().map(Vec::as_slice)
    }

    fn geometry(&self) -> Box<dyn Geometry + '_> {
        Box::new(Tiled::new(&self.costs, self.memory))
    }

    fn restrict(&self, masses: &[f64]) -> Vec<f64> {
        self.targets
            .iter()
            .map(|cluster| {
                self.order[cluster.members.clone()].iter().map(|&target| masses[target]).sum()
            })
            .collect()
    }

    fn extend(&self, solution: &Solution) -> Result<Vec<f64>, Error> {
        let costs =
            PointClouds::new(self.fine.cloud(Side::Target), self.costs.cloud(Side::Source))?;
        solution.conditional(Side::Source).potentials(&costs)
    }
}
