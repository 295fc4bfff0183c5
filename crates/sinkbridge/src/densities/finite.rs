//! The bridge between the points that stand for two marginals, extended to all points.

use faer::{Mat, MatRef};
use rand::Rng;

use super::nodes::Nodes;
use super::{ContinuousOptions, Discretisation};
use crate::Error;
use crate::gaussian::Covariance;
use crate::kernels::{Coupling, Cumulative};
use crate::sinkhorn::{
    Costs, Marginals, MetricClouds, Moments, Options, PointClouds, Side, Solution, Totals,
    solve_observed,
};
use crate::snapshots::population::rows_of;
use crate::snapshots::whitening::Whitening;

/// Two bridges are compared at this many points of each marginal, which gives their gap to about a tenth of itself.
const PROBES: usize = 256;
/// The tolerance on the marginals, far below any error of the points.
const TOLERANCE: f64 = 1e-8;

/// The solution between two sets of nodes.
#[derive(Clone, Debug)]
pub(super) struct FiniteBridge {
    pub(super) nodes: [Nodes; 2],
    pub(super) whitening: Whitening,
    pub(super) costs: MetricClouds,
    pub(super) solution: Solution,
}

impl FiniteBridge {
    pub(super) fn new(
        nodes: [Nodes; 2],
        whitening: &Whitening,
        options: &mut ContinuousOptions<'_>,
    ) -> Result<Self, Error> {
        let costs = Self::costs(&nodes, whitening)?;
        let [a, b] = nodes.each_ref().map(|nodes| Some(&nodes.weights[..]));
        let marginals = Marginals::with_totals(costs.shape(), a, b, Totals::Normalize)?;
        let settings = Options {
            epsilon: Some(whitening.epsilon()),
            tolerance: TOLERANCE,
            ..Options::default()
        };
        let solution = solve_observed(&costs, &marginals, &settings, |_| options.observe())?;
        Ok(Self { nodes, whitening: whitening.clone(), costs: costs.into(), solution })
    }

    pub(super) fn costs(nodes: &[Nodes; 2], whitening: &Whitening) -> Result<PointClouds, Error> {
        let (x, y) = (
            whitening.sources(nodes[0].points.as_ref())?,
            whitening.targets(nodes[1].points.as_ref())?,
        );
        Ok(PointClouds::new(x.as_ref(), y.as_ref())?)
    }

    pub(super) fn whitened(&self, side: Side, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        Ok(match side {
            Side::Source => self.whitening.sources(points)?,
            Side::Target => self.whitening.targets(points)?,
        })
    }

    /// The potential f or g of `side` at whitened `points`, in units of cost.
    fn soft_minima(&self, side: Side, points: MatRef<'_, f64>) -> Result<Vec<f64>, Error> {
        if points.nrows() == 0 {
            return Ok(Vec::new());
        }
        let costs = self.costs.for_new_points(points, side.other())?;
        Ok(self.solution.conditional(side.other()).potentials(&costs)?)
    }

    /// The potential φ or ψ of `side` at `points`, which are not whitened.
    pub(super) fn potential(&self, side: Side, points: MatRef<'_, f64>) -> Result<Vec<f64>, Error> {
        let costs = self.soft_minima(side, self.whitened(side, points)?.as_ref())?;
        let (epsilon, constant) = (self.whitening.epsilon(), self.whitening.log_normalizer());
        Ok(costs.iter().map(|cost| -cost / epsilon - constant / 2.0).collect())
    }

    pub(super) fn moments_given(
        &self,
        side: Side,
        points: MatRef<'_, f64>,
    ) -> Result<Vec<Moments>, Error> {
        let values = self.nodes[side.other() as usize].points.as_ref();
        if points.nrows() == 0 {
            return Ok(Vec::new());
        }
        let costs =
            self.costs.for_new_points(self.whitened(side, points)?.as_ref(), side.other())?;
        Ok(self.solution.conditional(side.other()).moments(&costs, values)?)
    }

    /// The logarithm of the density of the bridge relative to μ⊗η, at the pairs of rows of `ends`.
    pub(super) fn log_ratios(&self, ends: [MatRef<'_, f64>; 2]) -> Result<Vec<f64>, Error> {
        let (x, y) = (self.whitened(Side::Source, ends[0])?, self.whitened(Side::Target, ends[1])?);
        let (f, g) = (
            self.soft_minima(Side::Source, x.as_ref())?,
            self.soft_minima(Side::Target, y.as_ref())?,
        );
        let costs = (x - y).row_iter().map(|row| row.squared_norm_l2()).collect::<Vec<_>>();
        Ok((0..f.len()).map(|k| (f[k] + g[k] - costs[k]) / self.whitening.epsilon()).collect())
    }

    /// Draws pairs of nodes, each with its [log-ratio](Self::log_ratios).
    pub(super) fn sample_nodes<R: Rng + ?Sized>(
        &self,
        count: usize,
        rng: &mut R,
    ) -> Result<Vec<([usize; 2], f64)>, Error> {
        let (x, y) = (
            self.whitened(Side::Source, self.nodes[0].points.as_ref())?,
            self.whitened(Side::Target, self.nodes[1].points.as_ref())?,
        );
        let (f, g) = (self.solution.source_potential(), self.solution.target_potential());
        let log_ratio = |i: usize, j: usize| {
            (f[i] + g[j] - (x.row(i) - y.row(j)).squared_norm_l2()) / self.whitening.epsilon()
        };
        let pairs = self.solution.plan(&self.costs)?.sample_pairs(count, rng)?;
        Ok(pairs.into_iter().map(|(i, j)| ([i, j], log_ratio(i, j))).collect())
    }

    /// The gap to `other`, with the moments of each marginal measured in its entry of `units`.
    pub(super) fn gap(
        &self,
        other: &Self,
        units: [&Covariance; 2],
    ) -> Result<Discretisation, Error> {
        let mut gap = Discretisation::default();
        for side in [Side::Source, Side::Target] {
            let (Nodes { points, weights, .. }, unit) =
                (&self.nodes[side as usize], units[side.other() as usize]);
            let sums = Cumulative::new(weights.iter().copied());
            let rows: Vec<usize> =
                (0..PROBES).map(|k| sums.quantile((k as f64 + 0.5) / PROBES as f64)).collect();
            let probes = rows_of(points.as_ref(), &rows);
            let (mut means, mut covariances) = (0.0, 0.0);
            let pairs = self
                .moments_given(side, probes.as_ref())?
                .into_iter()
                .zip(other.moments_given(side, probes.as_ref())?);
            for (fine, coarse) in pairs {
                means += unit.whiten((fine.mean - coarse.mean).as_mat())?.squared_norm_l2();
                let half = unit.whiten((fine.covariance - coarse.covariance).as_ref())?;
                covariances += unit.whiten(half.transpose())?.squared_norm_l2();
            }
            let pairs = self
                .potential(side, probes.as_ref())?
                .into_iter()
                .zip(other.potential(side, probes.as_ref())?);
            let differences: Vec<f64> = pairs.map(|(fine, coarse)| fine - coarse).collect();
            let level = differences.iter().sum::<f64>() / PROBES as f64;
            let potentials: f64 =
                differences.iter().map(|difference| (difference - level).powi(2)).sum();
            let count = (PROBES * unit.dimension()) as f64;
            gap = Discretisation {
                // Mass that the points miss lies about a deviation from where they put it.
                mean: gap
                    .mean
                    .max((means / count).sqrt())
                    .max(self.nodes[side as usize].missed.sqrt()),
                covariance: gap.covariance.max((covariances / count).sqrt()),
                potential: gap.potential.max((potentials / PROBES as f64).sqrt()),
            };
        }
        Ok(gap)
    }
}
