//! `sinkbridge bridge`.

mod paths;
mod plot;
mod reference;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use serde::Serialize;
use sinkbridge::{BridgeOptions, CloudBridge, Snapshot, bridge_snapshots};

use crate::input::{self, Cloud, Description};
use crate::output::{self, figure};
use crate::solver::{self, Figures};

/// Find the most likely random evolution through snapshots of a population, and draw paths from it.
///
/// The exit status is 0 only if every leg meets the tolerance.
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(after_help = "Examples:\n  \
    sinkbridge bridge day2.csv day4.csv --times 2,4 --at 3 --output day3.csv\n  \
    sinkbridge bridge cells.csv --time-column hours --output paths.npy --plot paths.svg")]
pub(crate) struct Arguments {
    /// A .csv, .tsv or .npy file of points for each time, in order; or one table with a time column
    #[arg(value_name = "SNAPSHOT", required = true)]
    snapshots: Vec<PathBuf>,
    /// The time of each file [default: 0,1,2,…]
    #[arg(long, value_name = "TIMES", value_delimiter = ',', allow_hyphen_values = true)]
    times: Vec<f64>,
    /// The name of the column of times, in one table that holds all the snapshots
    #[arg(long, value_name = "NAME", conflicts_with = "times")]
    time_column: Option<String>,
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
    /// The seed of the paths
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Draw the snapshots and some paths in this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    solver: solver::Flags,
    #[command(flatten)]
    layout: input::Layout,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    /// Σ, if it is a multiple of the identity.
    noise: Option<f64>,
    entropy: f64,
    times: &'a [f64],
    legs: Vec<Figures>,
    snapshots: Vec<Description>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let format = arguments.output.as_deref().map(paths::Format::of).transpose()?;
    if let Some(path) = &arguments.plot {
        ensure!(input::has_extension(path, "svg"), "{}: a plot must end in .svg", path.display());
    }
    let inputs = arguments.snapshots.iter().chain(arguments.reference.file());
    output::check_destinations(inputs, arguments.output.iter().chain(&arguments.plot))?;
    let (times, clouds) = read_snapshots(arguments)?;
    let snapshots: Vec<_> = times
        .iter()
        .zip(&clouds)
        .map(|(&time, cloud)| Snapshot { time, points: cloud.points.as_ref(), weights: None })
        .collect();
    let reference = arguments.reference.build(clouds[0].points.ncols())?;
    let is_default = reference.is_none() && arguments.solver.epsilon.is_none();
    let options =
        BridgeOptions { reference, solver: arguments.solver.options(), ..BridgeOptions::default() };

    let report = arguments.solver.install(|| {
        let bridge =
            bridge_snapshots(&snapshots, &options, arguments.solver.bar(times.len() - 1)?)?;
        let rng = &mut ChaCha8Rng::seed_from_u64(arguments.seed);
        if let Some((path, format)) = arguments.output.as_ref().zip(format) {
            let at =
                if arguments.at.is_empty() { subdivide(&times, 10) } else { arguments.at.clone() };
            let paths = bridge.sample_paths(&at, arguments.paths, rng)?;
            output::write_file(path, |file| format.write(file, paths, &at, &clouds[0].names))?;
        }
        if let Some(path) = &arguments.plot {
            let picture = plot::draw(&bridge, &clouds, rng)?;
            output::write_file(path, |file| Ok(file.write_all(picture.as_bytes())?))?;
        }
        describe(&bridge, &times, &clouds)
    })?;

    output::print(&report, arguments.json, |report| {
        let snapshots =
            times.iter().zip(&report.snapshots).map(|(time, cloud)| format!("t = {time}: {cloud}"));
        let legs = times.array_windows().zip(&report.legs).map(|([start, end], leg)| {
            format!(
                "{start} to {end}: error {:.1e} after {} iterations",
                leg.marginal_error, leg.iterations
            )
        });
        let noise = report.noise.map_or("a matrix".to_owned(), figure)
            + if is_default { " (default)" } else { "" };
        vec![
            ("snapshots", snapshots.collect::<Vec<_>>().join("\n")),
            ("noise", noise),
            ("legs", legs.collect::<Vec<_>>().join("\n")),
            ("static entropy", figure(report.entropy)),
        ]
    })
}

fn read_snapshots(arguments: &Arguments) -> Result<(Vec<f64>, Vec<Cloud>)> {
    let (files, times) = (&arguments.snapshots, &arguments.times);
    if let Some(name) = &arguments.time_column {
        ensure!(files.len() == 1, "--time-column takes one table, but {} were given", files.len());
        let (times, clouds) = input::read_by_time(&files[0], name, &arguments.layout)?;
        ensure!(times.len() > 1, "the column {name:?} holds one time only, but a bridge needs two");
        return Ok((times, clouds));
    }
    ensure!(files.len() > 1, "give two or more files, or one table and its --time-column");
    ensure!(
        times.is_empty() || times.len() == files.len(),
        "there are {} times for {} files",
        times.len(),
        files.len()
    );
    let times = if times.is_empty() {
        (0..files.len()).map(|index| index as f64).collect()
    } else {
        times.clone()
    };
    Ok((times, input::read_all(files, &arguments.layout)?))
}

/// `times`, with each gap cut into `parts`.
fn subdivide(times: &[f64], parts: usize) -> Vec<f64> {
    let cut = |&[start, end]: &[f64; 2]| {
        (0..parts).map(move |part| start + (end - start) * part as f64 / parts as f64)
    };
    times.array_windows().flat_map(cut).chain(times.last().copied()).collect()
}

fn describe<'a>(bridge: &CloudBridge, times: &'a [f64], clouds: &[Cloud]) -> Result<Report<'a>> {
    Ok(Report {
        noise: sinkbridge::gaussian::linear::as_multiple_of_identity(
            bridge.reference().noise(times[0])?.matrix(),
        ),
        entropy: bridge.entropy()?,
        times,
        legs: bridge.legs().iter().map(|leg| leg.coupling().solution().into()).collect(),
        snapshots: clouds.iter().map(Cloud::describe).collect(),
    })
}
