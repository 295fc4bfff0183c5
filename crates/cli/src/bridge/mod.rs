//! `sinkbridge bridge`.

mod paths;
pub(crate) mod reference;

use std::path::PathBuf;

use anyhow::Result;
use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};
use serde_json::json;
use sinkbridge::{CloudBridge, bridge_snapshots_observed};

use crate::input::{Cloud, column_names};
use crate::output::{self, Format, figure};
use crate::plot::{self, Scene, View};
use crate::snapshots;
use crate::solver::{self, Figures, LegFigures};

/// Find the most likely random evolution through snapshots of a population, and draw paths from it.
///
/// The exit status is 0 only if every leg meets the tolerance.
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(after_help = "Examples:\n  \
    sinkbridge bridge day2.csv day4.csv --times 2,4 --at 3 --output day3.csv\n  \
    sinkbridge bridge cells.csv --time-column hours --output paths.npy --plot paths.svg")]
pub(crate) struct Arguments {
    #[command(flatten)]
    input: snapshots::Flags,
    #[command(flatten)]
    reference: reference::Flags,
    /// Write paths to this .csv, .tsv or .npy file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The times to write; one time gives one interpolated cloud [default: ten steps in each leg]
    #[arg(
        long,
        value_name = "TIMES",
        value_delimiter = ',',
        allow_hyphen_values = true,
        requires = "output"
    )]
    at: Vec<f64>,
    /// The number of paths to write
    #[arg(long, value_name = "N", default_value_t = 1000, requires = "output")]
    paths: usize,
    /// Leave the noise out between snapshots: each path is the mean given its ends
    #[arg(long, requires = "output")]
    interpolate: bool,
    /// The seed of the paths
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Draw the snapshots and some paths in this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    solver: solver::Flags,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let format = arguments.output.as_deref().map(Format::of).transpose()?;
    if let Some(path) = &arguments.plot {
        output::check_extension(path, &["svg"])?;
    }
    let inputs = arguments.input.files.iter().chain(arguments.reference.file());
    output::check_destinations(inputs, arguments.output.iter().chain(&arguments.plot))?;
    let (times, clouds) = arguments.input.read(Vec::new())?;
    let snapshots = snapshots::of(&times, &clouds);
    let options = arguments.reference.options(clouds[0].dimension, &arguments.solver)?;
    let is_default = options.reference.is_none() && arguments.solver.epsilon.is_none();

    let bridge =
        bridge_snapshots_observed(&snapshots, &options, arguments.solver.bar(times.len() - 1)?)?;
    let rng = &mut ChaCha8Rng::seed_from_u64(arguments.seed);
    if let Some((path, format)) = arguments.output.as_ref().zip(format) {
        let at = if arguments.at.is_empty() { subdivide(&times, 10) } else { arguments.at.clone() };
        let draw = if arguments.interpolate {
            CloudBridge::interpolate
        } else {
            CloudBridge::sample_paths
        };
        let paths = draw(&bridge, &at, arguments.paths, rng)?;
        output::write_file(path, |file| {
            paths::write(file, format, paths, &at, column_names(&clouds))
        })?;
    }
    if let Some(path) = &arguments.plot {
        plot::write(path, &[&scene(&bridge, &clouds, rng)?])?;
    }
    print(&bridge, &clouds, is_default, arguments.json)
}

/// Reports `bridge`, whose noise may be the default.
fn print(bridge: &CloudBridge, clouds: &[Cloud], is_default: bool, json: bool) -> Result<()> {
    let (times, entropy) = (bridge.times(), bridge.entropy()?);
    let noise = bridge.reference().noise(times[0])?;
    let couplings = bridge.legs().iter().map(|leg| leg.coupling());
    let legs =
        Vec::from_iter(couplings.map(|own| LegFigures::new(own.leg_costs(), own.solution())));
    let read = Vec::from_iter(clouds.iter().map(Cloud::describe));
    let report = json!({
        "noise": noise.isotropic_variance(),
        "noise_matrix": output::rows(noise.matrix()),
        "entropy": entropy,
        "times": times,
        "legs": legs,
        "snapshots": read,
    });
    let legs = times.array_windows().zip(&legs).map(|([start, end], leg)| {
        let Figures { marginal_error, iterations, .. } = leg.figures;
        format!("{start} to {end}: error {marginal_error:.1e} after {iterations} iterations")
    });
    let variances = noise.matrix().diagonal().column_vector();
    let [least, most] = [variances.min(), variances.max()].map(|own| figure(own.unwrap_or(0.0)));
    let matrix = format!("a matrix, with variances from {least} to {most}");
    let origin = if is_default { " (default)" } else { "" };
    output::print(&report, json, |_| {
        vec![
            ("snapshots", snapshots::summary(times, &read)),
            ("noise", noise.isotropic_variance().map_or(matrix, figure) + origin),
            ("legs", Vec::from_iter(legs).join("\n")),
            ("static entropy", figure(entropy)),
        ]
    })
}

/// The snapshots, and some paths through them.
fn scene(bridge: &CloudBridge, clouds: &[Cloud], rng: &mut impl Rng) -> Result<Scene> {
    const PATHS: usize = 30;

    let points = Vec::from_iter(clouds.iter().map(|cloud| cloud.points()));
    let (view, times) = (View::new(&points, column_names(clouds))?, bridge.times());
    let snapshot = |(&time, points)| (format!("t = {}", time as f32), view.thin(time, points));
    let fine = subdivide(times, 24usize.div_ceil(times.len() - 1));
    let paths = bridge.sample_paths(&fine, PATHS, rng)?;
    let frame = |(index, &time)| Some(view.project(time, paths.at(index)?));
    Ok(Scene {
        clouds: times.iter().zip(points).map(snapshot).collect(),
        frames: fine.iter().enumerate().filter_map(frame).collect(),
        view,
        lines_name: "paths",
    })
}

/// `times`, with each gap cut into `parts`.
fn subdivide(times: &[f64], parts: usize) -> Vec<f64> {
    let cut = |&[start, end]: &[f64; 2]| {
        (0..parts).map(move |part| start + (end - start) * part as f64 / parts as f64)
    };
    times.array_windows().flat_map(cut).chain(times.last().copied()).collect()
}
