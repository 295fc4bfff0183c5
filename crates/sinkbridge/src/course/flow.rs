//! A step of a smooth flow, which moves carried points onto a snapshot and keeps their order.
//!
//! It is a gradient step of the Sinkhorn divergence (Feydy et al., 2019): the blurred map onto the snapshot, less the blurred map of the points
//! onto themselves. Each map alone draws points together, and their difference does not.

use faer::{Mat, MatRef};

use super::direct::Step;
use super::growth::NO_GROWTH;
use crate::Error;
use crate::gaussian::GaussianKernel;
use crate::sinkhorn::{Costs, Marginals, MetricClouds, Options, PointClouds, Side, Totals, solve};
use crate::snapshots::population::{rows_of, thinned};
use crate::snapshots::whitening::Whitening;

/// The maps are found between samples of at most this size, so that a step takes linear time.
pub(super) const MOST_POINTS: usize = 500;
/// The blur is a median over about this many points of a snapshot, which is enough for a scale.
const PROBES: usize = 32;
/// An error of the marginals moves a point by about this share of the width of the cloud, far less than sampling does.
const TOLERANCE: f64 = 3e-3;
/// Growth is undone by weighing the descendants of a point more, but only down to this factor of growth. Below it, too few
/// descendants would stand for too much mass, so the rest of that mass counts as dying.
pub(super) const LEAST_GROWTH: f64 = 0.25;
/// A point that an unbalanced leg has brought no mass counts as growing by this factor, which keeps weights positive.
const MOST_GROWTH: f64 = 1e12;

/// What the linear flow missed, for each carried point.
pub(super) struct Correction {
    /// The move of each carried point.
    pub(super) shifts: Mat<f64>,
    /// The factor by which the snapshot grows around each carried point.
    pub(super) growth: Vec<f64>,
}

impl Correction {
    /// The correction of the `carried` points with these `weights`, at the snapshot where the `later` step starts. The step
    /// before it has this `transition`, and by it this mass has `arrived` at each point.
    pub(super) fn new(
        carried: MatRef<'_, f64>,
        weights: &[f64],
        transition: &GaussianKernel,
        arrived: &[f64],
        later: &Step<'_>,
    ) -> Result<Self, Error> {
        let whitening = Whitening::new(transition);
        let sent = &later.sent;
        let (rows, seen_weights) = thinned(later.sources, sent, MOST_POINTS);
        let seen = whitening.targets(rows_of(later.sources, &rows).as_ref())?;
        let (anchor_rows, anchor_weights) = thinned(carried, weights, MOST_POINTS);
        let carried = whitening.targets(carried)?;
        let anchors = rows_of(carried.as_ref(), &anchor_rows);

        let epsilon = Some(blur(seen.as_ref())?.max(whitening.epsilon()));
        let options = Options { epsilon, tolerance: TOLERANCE, ..Options::default() };
        // The solution towards some `points`, and where it takes each carried point.
        let towards = |points: &Mat<f64>, weights: &[f64]| {
            let costs = PointClouds::new(anchors.as_ref(), points.as_ref())?;
            let (a, b) = (Some(&anchor_weights[..]), Some(weights));
            let marginals = Marginals::with_totals(costs.shape(), a, b, Totals::Normalize)?;
            let solution = solve(&costs, &marginals, &options)?;
            let costs = MetricClouds::from(PointClouds::new(carried.as_ref(), points.as_ref())?);
            let map = solution.conditional(Side::Target).map(&costs)?;
            Ok::<_, Error>((solution, costs, map))
        };
        let (onto, among) =
            rayon::join(|| towards(&seen, &seen_weights), || towards(&anchors, &anchor_weights));
        let ((solution, costs, moved), (.., blurred)) = (onto?, among?);
        let shifts = moved - blurred;

        // Undoing the growth of a seen point multiplies its weight by this factor.
        let factor = |row: usize| {
            (arrived[row] / sent[row]).clamp(MOST_GROWTH.recip(), LEAST_GROWTH.recip())
        };
        let factors = Mat::from_fn(rows.len(), 1, |i, _| factor(rows[i]));
        let mut growth = vec![1.0; carried.nrows()];
        if factors.col(0).iter().any(|factor| (factor - 1.0).abs() > NO_GROWTH) {
            let means = solution.conditional(Side::Target).means(&costs, factors.as_ref())?;
            growth = means.col(0).iter().map(|factor| factor.recip()).collect();
        }
        Ok(Self { shifts: whitening.restore_targets(shifts.as_ref())?, growth })
    }
}

/// The ε at which a map averages over about 2√n of the n `points`. That smooths away the sample, and is a smaller share of
/// a larger one. In many dimensions all distances are alike, so ε is the difference between the squared distances to two neighbours.
fn blur(points: MatRef<'_, f64>) -> Result<f64, Error> {
    let count = points.nrows();
    let rank = (2 * count.isqrt()).min(count - 1);
    let (probes, mut gaps) = (Vec::from_iter((0..count).step_by(count / PROBES + 1)), Vec::new());
    PointClouds::new(points, points)?.visit_rows(&probes, &mut |_, squares| {
        let mut squares = squares.to_vec();
        let outer = *squares.select_nth_unstable_by(rank, f64::total_cmp).1;
        gaps.push(outer - *squares[..=rank].select_nth_unstable_by(rank / 4, f64::total_cmp).1);
    });
    gaps.sort_unstable_by(f64::total_cmp);
    Ok(gaps[gaps.len() / 2])
}
