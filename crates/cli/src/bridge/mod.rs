//! `sinkbridge bridge`.

mod paths;
pub(crate) mod reference;

use std::path::PathBuf;

use anyhow::Result;
use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};
use serde::Serialize;
use sinkbridge::{CloudBridge, bridge_snapshots_observed};

use crate::input::{Cloud, Description, column_names};
use crate::output::{self, Format, figure};
use crate::plot::{self, Scene, View};
use crate::snapshots;
use crate::solver::{self, LegFigures};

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

#[derive(Serialize)]
struct Report<'a> {
    /// Σ, if it is a multiple of the identity.
    noise: Option<f64>,
    noise_matrix: Vec<Vec<f64>>,
    entropy: f64,
    times: &'a [f64],
    legs: Vec<LegFigures>,
    snapshots: Vec<Description>,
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

    let report = arguments.solver.install(|| {
        let bridge = bridge_snapshots_observed(
            &snapshots,
            &options,
            arguments.solver.bar(times.len() - 1)?,
        )?;
        let rng = &mut ChaCha8Rng::seed_from_u64(arguments.seed);
        if let Some((path, format)) = arguments.output.as_ref().zip(format) {
            let at =
                if arguments.at.is_empty() { subdivide(&times, 10) } else { arguments.at.clone() };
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
        describe(&bridge, &times, &clouds)
    })?;

    output::print(&report, arguments.json, |report| {
        let legs = times.array_windows().zip(&report.legs).map(|([start, end], leg)| {
            format!(
                "{start} to {end}: error {:.1e} after {} iterations",
                leg.figures.marginal_error, leg.figures.iterations
            )
        });
        let variances = report.noise_matrix.iter().enumerate().map(|(axis, row)| row[axis]);
        let [least, most] =
            [f64::min, f64::max].map(|pick| figure(variances.clone().reduce(pick).unwrap_or(0.0)));
        let noise =
            report.noise.map_or(format!("a matrix, with variances from {least} to {most}"), figure)
                + if is_default { " (default)" } else { "" };
        vec![
            ("snapshots", snapshots::summary(&times, &report.snapshots)),
            ("noise", noise),
            ("legs", legs.collect::<Vec<_>>().join("\n")),
            ("static entropy", figure(report.entropy)),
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

fn describe<'a>(bridge: &CloudBridge, times: &'a [f64], clouds: &[Cloud]) -> Result<Report<'a>> {
    let noise = bridge.reference().noise(times[0])?;
    let couplings = bridge.legs().iter().map(|leg| leg.coupling());
    Ok(Report {
        noise: noise.isotropic_variance(),
        noise_matrix: output::rows(noise.matrix()),
        entropy: bridge.entropy()?,
        times,
        legs: couplings.map(|own| LegFigures::new(own.leg_costs(), own.solution())).collect(),
        snapshots: clouds.iter().map(Cloud::describe).collect(),
    })
}
