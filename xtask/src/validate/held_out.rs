//! A time course of blood progenitors: does the bridge from day 2 to day 4 predict the unseen day 3?

use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Context, Result};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sinkbridge::faer::{Mat, MatRef};
use sinkbridge::sinkhorn::{Costs, Options, PointClouds};
use sinkbridge::{BridgeOptions, Snapshot, bridge_snapshots};

use super::Verdicts;
use super::files::read_matrix;

/// ε, as a fraction of the mean cost.
const FRACTION: f64 = 0.01;

pub(super) fn check(data: &Path, verdicts: &mut Verdicts) -> Result<()> {
    let [before, unseen, after] =
        [2, 3, 4].map(|day| read_matrix(&data.join(format!("cells_cite_pca50_day{day}.npy"))));
    let (before, unseen, after) = (before?, unseen?, after?);
    let epsilon = Some(FRACTION * mean_cost(before.as_ref(), after.as_ref(), |cost| cost)?);
    let snapshots = [(2.0, &before), (4.0, &after)].map(|(time, points)| Snapshot {
        time,
        points: points.as_ref(),
        weights: None,
    });
    let options = BridgeOptions {
        solver: Options { epsilon, ..Options::default() },
        ..BridgeOptions::default()
    };
    let bridge = bridge_snapshots(&snapshots, &options, |_, _| ControlFlow::Continue(()))?;

    let (count, rng) = (unseen.nrows(), &mut ChaCha8Rng::seed_from_u64(0));
    let bridged = bridge.sample_paths(&[3.0], count, rng)?;
    let ends = [&before, &after].map(|cloud| {
        let picks: Vec<usize> = (0..count).map(|_| rng.random_range(0..cloud.nrows())).collect();
        Mat::from_fn(count, cloud.ncols(), |i, j| cloud[(picks[i], j)])
    });
    let paired =
        bridge.reference().join(ends.each_ref().map(Mat::as_ref), [2.0, 4.0], &[3.0], rng)?;

    let distance = |guess: Option<MatRef<'_, f64>>| {
        energy_distance(guess.context("no states")?, unseen.as_ref())
    };
    let (ours, last, independent) =
        (distance(bridged.at(0))?, distance(Some(after.as_ref()))?, distance(paired.at(0))?);
    let finding = format!(
        "CITE day 3, energy distance: bridge {ours:.2} < day 4 {last:.2} < independent pairing {independent:.2}"
    );
    verdicts.record(ours < last && last < independent, &finding);
    Ok(())
}

/// The mean of `term` of the squared distance, over all pairs.
fn mean_cost(x: MatRef<'_, f64>, y: MatRef<'_, f64>, term: impl Fn(f64) -> f64) -> Result<f64> {
    let (rows, mut sum): (Vec<usize>, f64) = ((0..x.nrows()).collect(), 0.0);
    PointClouds::new(x, y)?.visit_rows(&rows, &mut |_, costs| {
        sum += costs.iter().map(|&cost| term(cost)).sum::<f64>()
    });
    Ok(sum / (x.nrows() * y.nrows()) as f64)
}

/// 2 E|X − Y| − E|X − X'| − E|Y − Y'|.
fn energy_distance(x: MatRef<'_, f64>, y: MatRef<'_, f64>) -> Result<f64> {
    Ok(2.0 * mean_cost(x, y, f64::sqrt)?
        - mean_cost(x, x, f64::sqrt)?
        - mean_cost(y, y, f64::sqrt)?)
}
