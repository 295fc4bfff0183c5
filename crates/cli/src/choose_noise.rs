//! `sinkbridge choose-noise`.

use anyhow::Result;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use serde_json::json;
use sinkbridge::{Misfit, NoiseCandidates, NoiseChoice, NoiseShape, choose_noise_observed};

use crate::{output, snapshots, solver};

/// Choose the noise: leave out each inner snapshot in turn, and predict it from its two neighbours.
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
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
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { input, factors, shapes, solver, .. } = arguments;
    let noises = NoiseCandidates::new(shapes.clone(), factors.clone());
    let names =
        Vec::from_iter(noises.pairs().iter().map(|(shape, factor)| (shape.name(), *factor)));
    let candidates = noises.options(&solver.bridge_options());
    let (times, clouds) = input.read(Vec::from_iter(arguments.growth.clone()))?;
    let bar = solver.bar(candidates.len() * times.len().saturating_sub(2))?;
    let rng = &mut ChaCha8Rng::seed_from_u64(arguments.seed);
    let NoiseChoice { best, mean, .. } =
        choose_noise_observed(&snapshots::of(&times, &clouds), &candidates, rng, bar)?;
    let (shape, factor) = names[best];
    let fields = |score: &Misfit| json!({ "energy": score.energy, "variance": score.variance });
    let rows = || names.iter().zip(mean.paths.iter().zip(&mean.interpolations));
    let tried = rows().map(|((shape, factor), (paths, interpolations))| {
        json!({ "shape": shape, "noise_factor": factor, "paths": fields(paths), "interpolations": fields(interpolations) })
    });
    let report = json!({
        "shape": shape,
        "noise_factor": factor,
        "decided": noises.surround(best),
        "candidates": Vec::from_iter(tried),
        "independent": fields(&mean.independent),
        "nearest": fields(&mean.nearest),
        "snapshots": Vec::from_iter(clouds.iter().map(|cloud| cloud.describe())),
    });
    output::print(&report, arguments.json, |_| {
        let show =
            |score: &Misfit| format!("{} ({:.2})", output::figure(score.energy), score.variance);
        let tried = rows().map(|((shape, factor), (paths, interpolations))| {
            format!(
                "{:<17} {}, interpolated {}",
                format!("{shape} × {factor}:"),
                show(paths),
                show(interpolations)
            )
        });
        let given =
            solver.epsilon.map(|epsilon| format!(" --epsilon {epsilon}")).unwrap_or_default();
        let mut lines = vec![
            ("columns", clouds[0].describe().to_string()),
            (
                "held out",
                format!(
                    "t = {:?}; mean energy distance (error of the variances)",
                    &times[1..times.len() - 1]
                ),
            ),
            ("bridges", Vec::from_iter(tried).join("\n")),
            ("independent pairs", show(&mean.independent)),
            ("nearest snapshot", show(&mean.nearest)),
            ("best bridge", format!("--shape {shape} --noise-factor {factor}{given}")),
        ];
        let doubt = "the best factor is at the edge of those tried, so the data do not decide it";
        lines.extend((!noises.surround(best)).then(|| ("not decided", doubt.into())));
        lines
    })
}
