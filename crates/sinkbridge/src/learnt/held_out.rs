//! Scores a reference by how well its bridge predicts a snapshot that it was not fitted to.

use faer::Mat;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

use super::LearntSde;
use super::stage::Observed;
use crate::sinkhorn::Options;
use crate::snapshots::noise::misfit::{energy_distance, mean_distance};
use crate::snapshots::population::{Population, normalized, rows_of, thinned};
use crate::{BridgeOptions, CourseProblem, Error, Growth, Snapshot};

/// At most this many snapshots are held out: an early, a middle and a late one.
const MOST_TRIALS: usize = 3;
/// The far ends of a trial are one part in this many of the snapshots away. Between near ones, a slow turn hardly shows.
const REACH: usize = 4;
/// Each snapshot of a trial has at most this many points.
const MOST_POINTS: usize = 400;
/// A prediction has this many points.
const DRAWS: usize = 1000;
/// A plan that is only drawn from needs no more accuracy.
const TOLERANCE: f64 = 0.01;

/// The inner snapshots that are held out in turn, of this `count`.
pub(super) fn left_out(count: usize) -> Vec<usize> {
    let (reach, choices) = (reach(count), count.saturating_sub(2 * reach(count)));
    let trials = choices.min(MOST_TRIALS);
    (0..trials).map(|trial| reach + trial * (choices - 1) / (trials - 1).max(1)).collect()
}

fn reach(count: usize) -> usize {
    ((count - 1) / REACH).max(1)
}

/// The mean unbiased energy distance from the snapshot `left_out` to its predictions under a `reference`: from its neighbours, and from further ones.
pub(super) fn energy(
    reference: &LearntSde,
    snapshots: &[Observed<'_>],
    left_out: usize,
) -> Result<f64, Error> {
    let across = |reach: usize| {
        energy_of_middle(
            reference,
            [left_out - reach, left_out, left_out + reach].map(|index| &snapshots[index]),
        )
    };
    let (near, far) = (across(1)?, reach(snapshots.len()));
    Ok(if far > 1 { near.midpoint(across(far)?) } else { near })
}

fn energy_of_middle(reference: &LearntSde, trio: [&Observed<'_>; 3]) -> Result<f64, Error> {
    let [(rows, x, a), (_, unseen, shares), (_, y, b)] = trio.map(few);
    let ends = [(trio[0], &x, &a), (trio[2], &y, &b)].map(|(end, points, weights)| Snapshot {
        weights: Some(weights),
        ..Snapshot::new(end.time, points)
    });
    let rates = trio[0].rates.map(|rates| Vec::from_iter(rows.iter().map(|&row| rates[row])));
    let growth = Growth { rates: vec![rates.as_deref()], ..Growth::default() };
    let options = BridgeOptions {
        solver: Options { tolerance: TOLERANCE, ..Options::default() },
        ..BridgeOptions::default()
    };
    let course = CourseProblem::with_learnt(&ends, Some(&growth), reference, &options)?.solve()?;
    let drawn = course.weighted_paths(&[trio[1].time], DRAWS, &mut ChaCha8Rng::seed_from_u64(0))?;
    let Some(points) = drawn.paths.at(0) else { return Ok(f64::INFINITY) };
    let (guess, unseen) = (
        Population { points, shares: drawn.weights.col_as_slice(0) },
        Population { points: unseen.as_ref(), shares: &shares },
    );
    // Two samples of one law are this share of their mean distance apart, which no reference can mend.
    let chance = [guess, unseen]
        .map(|sample| sinkbridge_simd::dot(sample.shares, sample.shares))
        .iter()
        .sum::<f64>();
    let spread = mean_distance(unseen, unseen)?;
    Ok(energy_distance(guess, unseen, spread)? - chance * spread)
}

/// The root of the mean energy distance by which sampling alone puts the snapshots `left_out` from their laws.
pub(super) fn chance(snapshots: &[Observed<'_>], left_out: &[usize]) -> Result<f64, Error> {
    let mut sum = 0.0;
    for &index in left_out {
        let (_, points, shares) = few(&snapshots[index]);
        let sample = Population { points: points.as_ref(), shares: &shares };
        sum += mean_distance(sample, sample)? * sinkbridge_simd::dot(&shares, &shares);
    }
    Ok((sum / left_out.len().max(1) as f64).sqrt())
}

/// Some rows of a `snapshot`, their points and their shares.
fn few(snapshot: &Observed<'_>) -> (Vec<usize>, Mat<f64>, Vec<f64>) {
    let (rows, weights) = thinned(snapshot.cloud.points, snapshot.cloud.shares, MOST_POINTS);
    let points = rows_of(snapshot.cloud.points, &rows);
    (rows, points, normalized(weights))
}
