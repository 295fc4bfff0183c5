//! `sinkbridge choose-noise`.

use anyhow::Result;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use serde_json::json;
use sinkbridge::{Misfit, NoiseCandidates, NoiseChoice, NoiseShape, choose_noise_observed};

use crate::{output, snapshots, solver};

/// Choose the noise: leave out each inner snapshot in turn, and predict it from its two neighbours.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sinkbridge choose-noise cells.csv --time-column hours")]
pub(crate) struct Arguments {
    #[command(flatten)]
    input: snapshots::Flags,
    /// The name of a column of growth rates, which is no coordinate and is not used
    #[arg(long, value_name = "NAME")]
    growth: Option<String>,
    /// The multiples of the default noise to try [default: 0.25,0.5,1,2,4]
    #[arg(long, value_name = "FACTORS", value_delimiter = ',')]
    factors: Option<Vec<f64>>,
    /// The shapes to try: bounded, isotropic, root or covariance [default: bounded]
    #[arg(long, value_name = "SHAPES", value_delimiter = ',')]
    shapes: Option<Vec<NoiseShape>>,
    /// The seed of the predictions
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    solver: solver::Flags,
}

pub(crate) fn run(arguments: &Arguments, json: bool) -> Result<()> {
    let Arguments { input, factors, shapes, solver, .. } = arguments;
    let noises = NoiseCandidates::new(shapes.clone(), factors.clone());
    let candidates = noises.options(&solver.bridge_options());
    let snapshots = input.read(arguments.growth.as_ref())?;
    let held_out = &snapshots.times[1..snapshots.times.len() - 1];
    let bar = solver::bar(candidates.len() * held_out.len(), solver.tol)?;
    let rng = &mut ChaCha8Rng::seed_from_u64(arguments.seed);
    let NoiseChoice { best, mean, .. } =
        choose_noise_observed(&snapshots.views(), &candidates, rng, bar)?;

    let show = |score: Misfit| format!("{} ({:.2})", output::figure(score.energy), score.variance);
    let (mut tried, mut lines) = (Vec::new(), Vec::new());
    for (index, (shape, factor)) in noises.pairs().into_iter().enumerate() {
        let (paths, interpolations) = (mean.paths[index], mean.interpolations[index]);
        tried.push(json!({ "shape": shape.name(), "noise_factor": factor, "paths": paths, "interpolations": interpolations }));
        let name = format!("{} × {factor}:", shape.name());
        lines.push(format!("{name:<17} {}, interpolated {}", show(paths), show(interpolations)));
    }
    let ((shape, factor), is_decided) = (noises.pairs()[best], noises.surround(best));
    let report = json!({
        "shape": shape.name(),
        "noise_factor": factor,
        "device": solver.device.name(),
        "decided": is_decided,
        "candidates": tried,
        "independent": mean.independent,
        "nearest": mean.nearest,
        "snapshots": snapshots.describe(),
    });
    let given = solver.epsilon.map(|epsilon| format!(" --epsilon {epsilon}")).unwrap_or_default();
    let doubt = "the best factor is at the edge of those tried, so the data do not decide it";
    let summary = [
        ("columns", snapshots.clouds[0].describe().line),
        solver.device_line(),
        ("held out", format!("t = {held_out:?}; mean energy distance (error of the variances)")),
        ("bridges", output::lines(lines)),
        ("independent pairs", show(mean.independent)),
        ("nearest snapshot", show(mean.nearest)),
        ("best bridge", format!("--shape {} --noise-factor {factor}{given}", shape.name())),
        ("not decided", if is_decided { String::new() } else { doubt.to_owned() }),
    ];
    output::print(json, &report, &summary)
}
