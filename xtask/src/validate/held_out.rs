//! Time courses of cells: with default settings, does the bridge between two snapshots predict the one between?

use std::path::Path;

use anyhow::{Context, Result};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use sinkbridge::faer::Mat;
use sinkbridge::{BridgeOptions, Misfit, NoiseChoice, NoiseShape, Snapshot, Trial, choose_noise};
use sinkbridge_golden::read_rows;

use super::Verdicts;
use super::files::read_matrix;

pub(super) fn check(data: &Path, verdicts: &mut Verdicts) -> Result<()> {
    let series = |prefix: &str, times: &[u8]| -> Result<Vec<_>> {
        let read = |&time: &u8| {
            Ok((f64::from(time), read_matrix(&data.join(format!("{prefix}{time}.npy")))?))
        };
        times.iter().map(read).collect()
    };
    let mut cells =
        read_rows(&data.join("cells_mesc_counts41.csv")).context("cannot read the mESC counts")?;
    cells.sort_by(|x, y| x[0].total_cmp(&y[0]));
    let counts = |scale: fn(f64) -> f64| {
        let snapshot = |cells: &[Vec<f64>]| {
            (
                cells[0][0],
                Mat::from_fn(cells.len(), cells[0].len() - 1, |i, k| scale(cells[i][k + 1])),
            )
        };
        cells.chunk_by(|x, y| x[0] == y[0]).map(snapshot).collect()
    };
    let courses = [
        ("CITE", series("cells_cite_pca50_day", &[2, 3, 4])?),
        ("EMT", series("cells_emt_latent10_t", &[0, 1, 2, 3])?),
        ("mESC counts", counts(|count| count)),
        ("mESC log counts", counts(f64::ln_1p)),
    ];
    let candidates = [None, Some(NoiseShape::Isotropic), Some(NoiseShape::Covariance)]
        .map(|shape| BridgeOptions { shape, ..BridgeOptions::default() });
    for (name, course) in courses {
        let snapshots = Vec::from_iter(course.iter().map(|(time, points)| Snapshot {
            time: *time,
            points: points.as_ref(),
            weights: None,
        }));
        let rng = &mut ChaCha8Rng::seed_from_u64(0);
        let NoiseChoice { mean, trials, .. } = choose_noise(&snapshots, &candidates, rng)?;
        let wins =
            trials.iter().filter(|trial| trial.paths[0].energy < trial.independent.energy).count();
        let Trial { paths, interpolations, independent, nearest } = mean;
        let show = |score: Misfit| format!("{:.4} ({:.2})", score.energy, score.variance);
        let finding = format!(
            "{name}, energy distance (error of the variances): default {} < independent pairing {}, as at {wins} of {} times; \
             nearest snapshot {}; isotropic {}; covariance {}; default without pinned noise {}",
            show(paths[0]),
            show(independent),
            trials.len(),
            show(nearest),
            show(paths[1]),
            show(paths[2]),
            show(interpolations[0]),
        );
        verdicts.record(paths[0].energy < independent.energy, &finding);
    }
    Ok(())
}
