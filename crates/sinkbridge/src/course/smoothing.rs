//! Keeps motion from passing for growth.
//!
//! Under a penalty ρ, a source with the potential f grows by the factor exp(−f/ρ). Within a type that moves, f falls from
//! the back to the front, because the front has less far to go. So the plan saves some motion by letting the front grow and
//! the back die. Snapshots cannot tell that from a true slope of growth, and we take it to be motion.
//!
//! The cure is to tilt the weights of the sources the other way, until each point grows as its neighbours do. The leg is still
//! unbalanced, so it still finds the growth of whole types. The tilt is found on samples of the two snapshots.

use faer::{Col, ColRef, Mat, MatRef};
use statrs::statistics::{Data, OrderStatistics};

use super::flow::MOST_POINTS;
use crate::dense::serial::apply;
use crate::sinkhorn::{Costs, Marginals, Options, PointClouds, Side, Start, Totals, solve};
use crate::snapshots::population::{normalized, rows_of, thinned};
use crate::{Error, LegProblem};

/// Each round leaves from a thirtieth to a third of the slope of growth, or more for a slow type in one dimension.
const ROUNDS: usize = 3;
/// At this error of the marginals, the potentials are far more accurate than their samples.
const TOLERANCE: f64 = 3e-3;
/// The bound on the logarithm of a tilt. A point that differs by more from its neighbours is an outlier, and may still die.
const MOST_TILT: f64 = 3.0;
/// The hops of a walk have the kernel exp(−|x − x'|²/(ρ·this)). Since ρ is about the squared width of the cloud, a hop is
/// about a fifth of that width, and does not cross a gap between types.
const HOP_SHARE: f64 = 0.04;
/// The squared lengths of the hops of a walk add up to this many times ρ. A shorter walk does not cross a type, and a longer one
/// mixes types that nearly touch.
const WALK_LENGTH: f64 = 2.0;
/// Among copies of a point a walk gets nowhere, so it ends after this many hops.
const MOST_HOPS: usize = 200;

/// The marginals of an unbalanced `leg`, with the weights of its sources tilted so that its growth is smooth.
pub(super) fn smoothed_marginals(leg: &LegProblem) -> Result<Marginals, Error> {
    let given = &leg.marginals;
    let [x, y] = [Side::Source, Side::Target].map(|side| leg.costs.cloud(side));
    let (sources, source_weights) = thinned(x, given.source_shares(), MOST_POINTS);
    let (targets, target_weights) = thinned(y, given.target_shares(), MOST_POINTS);
    if sources.iter().all(|&row| row == sources[0]) {
        return Ok(given.clone());
    }
    let (sampled_x, sampled_y) = (rows_of(x, &sources), rows_of(y, &targets));
    let sampled_costs = PointClouds::new(sampled_x.as_ref(), sampled_y.as_ref())?;
    let costs_of_all_sources = PointClouds::new(x, sampled_y.as_ref())?;
    let nearest = nearest_rows(x, sampled_x.as_ref())?;
    let marginals = |a: &[f64], b: &[f64]| {
        Marginals::unbalanced(
            (a.len(), b.len()),
            Some(a),
            Some(b),
            Totals::Normalize,
            given.penalty(),
        )
    };

    let mut log_tilts = vec![0.0f64; x.nrows()];
    let mut options =
        Options { epsilon: leg.options.epsilon, tolerance: TOLERANCE, ..Options::default() };
    for _ in 0..ROUNDS {
        let tilted = sources.iter().zip(&source_weights).map(|(&row, a)| a * log_tilts[row].exp());
        let sampled = marginals(&Vec::from_iter(tilted), &target_weights)?;
        let solution = solve(&sampled_costs, &sampled, &options)?;
        options.start = Some(Start::from(&solution));

        let penalty = solution.penalty().source;
        let f = solution.conditional(Side::Target).potentials(&costs_of_all_sources)?;
        let log_growth =
            Vec::from_iter(sources.iter().map(|&row| log_tilts[row] - f[row] / penalty));
        let walk = Walk::new(sampled_x.as_ref(), &sources, &source_weights, penalty)?;
        let smooth = walk.means(&log_growth);
        for (row, tilt) in log_tilts.iter_mut().enumerate() {
            *tilt = (smooth[nearest[row]] + f[row] / penalty).clamp(-MOST_TILT, MOST_TILT);
        }
    }
    let tilted = given.source_shares().iter().zip(log_tilts).map(|(a, tilt)| a * tilt.exp());
    Ok(marginals(&Vec::from_iter(tilted), given.target_shares())?)
}

/// For each of `points`, the row of the nearest point of the `sample`.
fn nearest_rows(points: MatRef<'_, f64>, sample: MatRef<'_, f64>) -> Result<Vec<usize>, Error> {
    let mut nearest = vec![0; points.nrows()];
    let rows = Vec::from_iter(0..points.nrows());
    PointClouds::new(points, sample)?.visit_rows(&rows, &mut |row, squares| {
        let by_distance = |i: &usize, j: &usize| squares[*i].total_cmp(&squares[*j]);
        nearest[row] = (0..squares.len()).min_by(by_distance).unwrap_or(0);
    });
    Ok(nearest)
}

/// A random walk between neighbouring points, which spreads over a type and seldom leaves it.
struct Walk {
    /// Each row has the chances of the hops from one point.
    chances: Mat<f64>,
    hops: usize,
}

impl Walk {
    /// The walk on `points` with these `weights`, for a leg with this `penalty`. The points are these `rows` of a snapshot.
    /// Rows may repeat, but are not all the same.
    fn new(
        points: MatRef<'_, f64>,
        rows: &[usize],
        weights: &[f64],
        penalty: f64,
    ) -> Result<Self, Error> {
        let count = rows.len();
        let (mut chances, mut squared_hops) = (Mat::zeros(count, count), Vec::new());
        let all = Vec::from_iter(0..count);
        PointClouds::new(points, points)?.visit_rows(&all, &mut |from, squares| {
            // In many dimensions every other point is far, so a walk that could stay in its place would never move.
            let distance =
                |to: usize| if rows[to] == rows[from] { f64::INFINITY } else { squares[to] };
            let least = (0..count).map(distance).fold(f64::INFINITY, f64::min);
            let kernel =
                |to: usize| weights[to] * ((least - distance(to)) / (HOP_SHARE * penalty)).exp();
            let row = normalized((0..count).map(kernel).collect());
            squared_hops.push(sinkbridge_simd::dot(&row, squares));
            chances.row_mut(from).copy_from(ColRef::from_slice(&row).transpose());
        });
        let typical_hop = OrderStatistics::median(&mut Data::new(squared_hops));
        let hops = (WALK_LENGTH * penalty / typical_hop).ceil() as usize;
        Ok(Self { chances, hops: hops.min(MOST_HOPS) })
    }

    /// For each point, the mean of `values` over the ends of the walks that start there.
    fn means(&self, values: &[f64]) -> Col<f64> {
        let mut means = ColRef::from_slice(values).to_owned();
        for _ in 0..self.hops {
            means = apply(self.chances.as_ref(), means.as_ref());
        }
        means
    }
}
