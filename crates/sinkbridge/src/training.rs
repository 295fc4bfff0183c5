//! A batch for flow or bridge matching.

use faer::mat::AsMatRef;
use faer::{Mat, MatRef};
use rand::{Rng, RngExt};

use crate::Error;
use crate::sde::{PinnedTargets, brownian_targets};
use crate::sinkhorn::{CostMatrix, Costs, Marginals, Options, PointClouds, solve};

/// With more coordinates than this, computing a cost takes longer than reading it, so the costs are stored.
const FEW_COORDINATES: usize = 10;
/// At most this many costs are stored, which is a batch of 1,024 points in 8 MB.
const MOST_STORED: usize = 1 << 20;

/// What one step of training regresses on, with a row for each source.
#[derive(Clone, Debug, PartialEq)]
pub struct TrainingBatch {
    /// The target that each source was paired with.
    pub partners: Vec<usize>,
    /// The time of each path, from 0 to just below 1.
    pub times: Vec<f64>,
    /// The states at those times, and the drifts to learn.
    pub targets: PinnedTargets,
    /// The ε of the pairing, whether given or chosen.
    pub epsilon: f64,
    /// The variance that the paths gain in unit time, whether given or chosen.
    pub noise: f64,
}

/// Pairs each row of `x` with one of `y` by their bridge, and draws a state and its drift on the Brownian path between
/// them, at its own of `times`. Without any they are uniform, and exact in `f32`.
///
/// For the bridge itself ε = 2·`noise`, so either implies the other. A `noise` of 0 gives flow matching on the
/// entropic pairing. Fails as [`solve`] and [`brownian_targets`] do.
pub fn training_batch<R: Rng + ?Sized>(
    [x, y]: [impl AsMatRef<T = f64, Rows = usize, Cols = usize>; 2],
    times: Option<&[f64]>,
    noise: Option<f64>,
    options: &Options,
    rng: &mut R,
) -> Result<TrainingBatch, Error> {
    let (x, y) = (x.as_mat_ref(), y.as_mat_ref());
    let epsilon =
        options.epsilon.or(noise.map(|noise| 2.0 * noise).filter(|&epsilon| epsilon > 0.0));
    let (costs, marginals) = (PointClouds::new(x, y)?, Marginals::uniform(x.nrows(), y.nrows())?);
    let (mut entries, rows) = (Vec::new(), Vec::from_iter(0..x.nrows()));
    let stored;
    let costs: &dyn Costs =
        if x.ncols() > FEW_COORDINATES && x.nrows().saturating_mul(y.nrows()) <= MOST_STORED {
            costs.visit_rows(&rows, &mut |_, costs| entries.extend_from_slice(costs));
            stored = CostMatrix::new(MatRef::from_row_major_slice(&entries, x.nrows(), y.nrows()))?;
            &stored
        } else {
            &costs
        };
    let solution = solve(&costs, &marginals, &Options { epsilon, ..options.clone() })?;
    let (partners, epsilon) = (solution.plan(&costs)?.sample_partners(rng)?, solution.epsilon());
    let uniform = || partners.iter().map(|_| f64::from(rng.random::<f32>())).collect();
    let (times, noise) =
        (times.map_or_else(uniform, <[f64]>::to_vec), noise.unwrap_or(epsilon / 2.0));
    let ends = Mat::from_fn(x.nrows(), x.ncols(), |i, k| y[(partners[i], k)]);
    let targets = brownian_targets(noise, [x, ends.as_ref()], [0.0, 1.0], &times, rng)?;
    Ok(TrainingBatch { partners, times, targets, epsilon, noise })
}
