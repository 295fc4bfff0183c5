//! Choosing the noise, by leaving out one time at a time.

use std::ops::ControlFlow;

use faer::{Mat, MatRef};
use rand::rngs::ChaCha8Rng;
use rand::{Rng, RngExt, SeedableRng};
use rayon::prelude::*;

use crate::kernels::{Cumulative, Error as InputError};
use crate::sinkhorn::{Costs, Marginals, Metric, MetricClouds, Progress, Totals};
use crate::{BridgeOptions, CloudBridge, Error, Snapshot, bridge_snapshots_observed};

/// The points in each prediction.
const DRAWS: usize = 4000;
/// This share of the mean variance is added to each, so that a constant coordinate has a ratio.
const VARIANCE_FLOOR: f64 = 1e-4;

/// How far a prediction is from a snapshot. Less is better.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Score {
    /// The energy distance 2·E|X − Y| − E|X − X'| − E|Y − Y'|.
    pub energy: f64,
    /// The mean over the coordinates of |log| of the ratio of the variances.
    pub variance: f64,
}

/// The predictions of one snapshot from its two neighbours, or the mean of several such.
#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    /// For each candidate, that of its paths.
    pub paths: Vec<Score>,
    /// For each candidate, that of its interpolation without the pinned noise.
    pub interpolations: Vec<Score>,
    /// That of independent pairs, joined with or without the noise of any candidate, whichever is best.
    pub independent: Score,
    /// That of the neighbour that is nearer in time, or the better of the two.
    pub nearest: Score,
}

impl Trial {
    /// The mean of `trials` with the same candidates.
    pub fn mean(trials: &[Self]) -> Self {
        let mean = |read: &dyn Fn(&Self) -> Option<Score>| {
            let count = trials.len() as f64;
            trials.iter().filter_map(read).fold(Score::default(), |sum, own| Score {
                energy: sum.energy + own.energy / count,
                variance: sum.variance + own.variance / count,
            })
        };
        let candidates = || 0..trials.first().map_or(0, |trial| trial.paths.len());
        Self {
            paths: candidates().map(|k| mean(&|trial| trial.paths.get(k).copied())).collect(),
            interpolations: candidates()
                .map(|k| mean(&|trial| trial.interpolations.get(k).copied()))
                .collect(),
            independent: mean(&|trial| Some(trial.independent)),
            nearest: mean(&|trial| Some(trial.nearest)),
        }
    }

    /// The candidate whose paths have the least energy distance.
    pub fn best(&self) -> usize {
        (0..self.paths.len())
            .min_by(|&x, &y| self.paths[x].energy.total_cmp(&self.paths[y].energy))
            .unwrap_or(0)
    }
}

/// For each snapshot but the first and the last, bridges its two neighbours with each of `candidates`, and scores 4,000
/// draws at its time. Nothing of it enters its own prediction, not even a default.
///
/// Fails with fewer than three snapshots or no candidate, or as [`bridge_snapshots`](crate::bridge_snapshots) does.
pub fn hold_out<R: Rng + ?Sized>(
    snapshots: &[Snapshot<'_>],
    candidates: &[BridgeOptions],
    rng: &mut R,
) -> Result<Vec<Trial>, Error> {
    hold_out_observed(snapshots, candidates, rng, |_, _| ControlFlow::Continue(()))
}

/// As [`hold_out`], calling `observer` with the number of bridges made so far after each iteration. It cancels by
/// returning `Break`.
pub fn hold_out_observed<R: Rng + ?Sized>(
    snapshots: &[Snapshot<'_>],
    candidates: &[BridgeOptions],
    rng: &mut R,
    mut observer: impl FnMut(usize, &Progress) -> ControlFlow<()>,
) -> Result<Vec<Trial>, Error> {
    if snapshots.len() < 3 {
        return Err(Error::NothingToHoldOut);
    }
    // This checks every snapshot, and names the times of a bad one.
    let first = candidates.first().ok_or(InputError::Empty { argument: "the candidates" })?;
    BridgeOptions { totals: Totals::Normalize, ..first.clone() }.reference_for(snapshots)?;
    let mut trials = Vec::new();
    for &[before, unseen, after] in snapshots.array_windows() {
        let (judge, seed) = (Judge::new(unseen)?, rng.random());
        let gaps = [unseen.time - before.time, after.time - unseen.time];
        let nearer = [before, after]
            .into_iter()
            .zip(gaps)
            .filter(|(_, gap)| *gap <= gaps[0].min(gaps[1]) * (1.0 + 1e-9));
        let nearest = nearer
            .map(|(end, _)| judge.score(end.points, end.weights))
            .collect::<Result<_, _>>()?;
        let (mut paths, mut interpolations, mut independent) = (Vec::new(), Vec::new(), Vec::new());
        for (index, options) in candidates.iter().enumerate() {
            let done = trials.len() * candidates.len() + index;
            let bridge = bridge_snapshots_observed(&[before, after], options, |_, state| {
                observer(done, state)
            })?;
            // The same draws for each candidate, so that chance moves them alike.
            let (time, rng) = ([unseen.time], || ChaCha8Rng::from_seed(seed));
            paths.push(judge.score_paths(&bridge.sample_paths(&time, DRAWS, &mut rng())?)?);
            interpolations.push(judge.score_paths(&bridge.interpolate(
                &time,
                DRAWS,
                &mut rng(),
            )?)?);
            independent.extend(judge.score_independent(
                &bridge,
                [before, after],
                index == 0,
                &mut rng(),
            )?);
        }
        trials.push(Trial {
            paths,
            interpolations,
            independent: least(independent),
            nearest: least(nearest),
        });
    }
    Ok(trials)
}

fn least(scores: Vec<Score>) -> Score {
    scores.into_iter().min_by(|x, y| x.energy.total_cmp(&y.energy)).unwrap_or_default()
}

/// Points, and their weights with total 1.
type Weighted<'a> = (MatRef<'a, f64>, Vec<f64>);

fn weighted<'a>(points: MatRef<'a, f64>, weights: Option<&[f64]>) -> Result<Weighted<'a>, Error> {
    let marginals = Marginals::with_totals((points.nrows(), 1), weights, None, Totals::Normalize)?;
    Ok((points, marginals.source_shares().to_vec()))
}

fn mean_distance((x, a): &Weighted<'_>, (y, b): &Weighted<'_>) -> Result<f64, Error> {
    let (costs, rows) = (MetricClouds::new(*x, *y, Metric::Euclidean)?, Vec::from_iter(0..a.len()));
    let block = |rows: &[usize]| {
        let mut sum = 0.0;
        costs
            .visit_rows(rows, &mut |at, costs| sum += a[rows[at]] * sinkbridge_simd::dot(costs, b));
        sum
    };
    Ok(rows.par_chunks(256).map(block).collect::<Vec<_>>().iter().sum())
}

fn variances((points, shares): &Weighted<'_>) -> Vec<f64> {
    let mean = |values: &mut dyn Iterator<Item = f64>| {
        values.zip(shares).map(|(value, share)| value * share).sum::<f64>()
    };
    let variance = |axis: faer::ColRef<'_, f64>| {
        let centre = mean(&mut axis.iter().copied());
        mean(&mut axis.iter().map(|x| (x - centre).powi(2)))
    };
    points.col_iter().map(variance).collect()
}

struct Judge<'a> {
    time: f64,
    unseen: Weighted<'a>,
    spread: f64,
}

impl<'a> Judge<'a> {
    fn new(snapshot: Snapshot<'a>) -> Result<Self, Error> {
        let unseen = weighted(snapshot.points, snapshot.weights)?;
        Ok(Self { time: snapshot.time, spread: mean_distance(&unseen, &unseen)?, unseen })
    }

    fn score(&self, points: MatRef<'_, f64>, weights: Option<&[f64]>) -> Result<Score, Error> {
        let guess = weighted(points, weights)?;
        let energy = 2.0 * mean_distance(&guess, &self.unseen)?
            - mean_distance(&guess, &guess)?
            - self.spread;
        let (found, seen) = (variances(&guess), variances(&self.unseen));
        let floor =
            (VARIANCE_FLOOR * seen.iter().sum::<f64>() / seen.len() as f64).max(f64::MIN_POSITIVE);
        let logs = found
            .iter()
            .zip(&seen)
            .map(|(found, seen)| ((found + floor).ln() - (seen + floor).ln()).abs());
        Ok(Score { energy, variance: logs.sum::<f64>() / seen.len() as f64 })
    }

    fn score_paths(&self, paths: &crate::sde::Paths) -> Result<Score, Error> {
        self.score(paths.at(0).ok_or(InputError::Empty { argument: "the paths" })?, None)
    }

    /// With the noise of `bridge`, and if asked also on `straight` lines.
    fn score_independent(
        &self,
        bridge: &CloudBridge,
        ends: [Snapshot<'_>; 2],
        straight: bool,
        rng: &mut ChaCha8Rng,
    ) -> Result<Vec<Score>, Error> {
        let mut draw = |end: Snapshot<'_>| {
            let law = Cumulative::new(weighted(end.points, end.weights)?.1);
            let picks = Vec::from_iter((0..DRAWS).map(|_| law.draw(rng)));
            Ok::<_, Error>(Mat::from_fn(DRAWS, end.points.ncols(), |i, k| {
                end.points[(picks[i], k)]
            }))
        };
        let (x, y, span) = (draw(ends[0])?, draw(ends[1])?, ends.map(|end| end.time));
        let joined = bridge.reference().join([x.as_ref(), y.as_ref()], span, &[self.time], rng)?;
        let mut scores = vec![self.score_paths(&joined)?];
        if straight {
            let share = (self.time - span[0]) / (span[1] - span[0]);
            scores.push(self.score(((1.0 - share) * x + share * y).as_ref(), None)?);
        }
        Ok(scores)
    }
}
