//! Scoring predictions against a snapshot that they have not seen.

use faer::{Mat, MatRef};
use rand::rngs::ChaCha8Rng;
use rayon::prelude::*;

use super::DRAWS;
use crate::kernels::{Cumulative, Error as InputError};
use crate::sinkhorn::{Costs, Marginals, Metric, MetricClouds, Totals};
use crate::{CloudBridge, Error, Snapshot};

/// This share of the mean variance is added to each, so that a constant coordinate has a ratio.
const VARIANCE_FLOOR: f64 = 1e-4;

/// How far a prediction is from a snapshot. Less is better.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Misfit {
    /// The energy distance 2·E|X − Y| − E|X − X'| − E|Y − Y'|.
    pub energy: f64,
    /// The mean over the coordinates of |log| of the ratio of the variances.
    pub variance: f64,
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

pub(super) struct Judge<'a> {
    time: f64,
    unseen: Weighted<'a>,
    spread: f64,
}

impl<'a> Judge<'a> {
    pub(super) fn new(snapshot: Snapshot<'a>) -> Result<Self, Error> {
        let unseen = weighted(snapshot.points, snapshot.weights)?;
        Ok(Self { time: snapshot.time, spread: mean_distance(&unseen, &unseen)?, unseen })
    }

    pub(super) fn score(
        &self,
        points: MatRef<'_, f64>,
        weights: Option<&[f64]>,
    ) -> Result<Misfit, Error> {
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
        Ok(Misfit { energy, variance: logs.sum::<f64>() / seen.len() as f64 })
    }

    pub(super) fn score_paths(&self, paths: &crate::sde::Paths) -> Result<Misfit, Error> {
        self.score(paths.at(0).ok_or(InputError::Empty { argument: "the paths" })?, None)
    }

    /// With the noise of `bridge`, and if asked also on `straight` lines.
    pub(super) fn score_independent(
        &self,
        bridge: &CloudBridge,
        ends: [Snapshot<'_>; 2],
        straight: bool,
        rng: &mut ChaCha8Rng,
    ) -> Result<Vec<Misfit>, Error> {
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
