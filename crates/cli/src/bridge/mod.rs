//! `sinkbridge bridge`.

pub(crate) mod reference;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use serde_json::json;
use sinkbridge::gaussian::Covariance;
use sinkbridge::sde::Paths;
use sinkbridge::{DisplacementInterpolation, LearntSde, bridge_snapshots_observed};

use crate::input::column_names;
use crate::output::{self, NUMBERS, PLOT, Sink, coordinate_names, figure};
use crate::plot::{self, Scene};
use crate::snapshots::{self, Snapshots};
use crate::solver::{self, Figures};

/// A plot has this many paths, each of about this many steps. More would hide the clouds.
const PLOTTED_PATHS: usize = 30;
const PLOTTED_STEPS: usize = 24;

/// Find the most likely random evolution through snapshots of a population, and draw paths from it.
///
/// The exit status is 0 only if every leg meets the tolerance.
#[derive(clap::Args)]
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
    #[arg(long, value_name = "TIMES", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(requires = "output")]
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
}

pub(crate) fn run(arguments: &Arguments, json: bool) -> Result<()> {
    let Arguments { input, reference, output, plot, solver, .. } = arguments;
    let outputs = [(output.as_ref(), NUMBERS), (plot.as_ref(), PLOT)];
    output::check_destinations(input.files.iter().chain(reference.file()), &outputs)?;
    let snapshots @ Snapshots { times, clouds } = &input.read(None)?;
    if reference.is_learnt() {
        return learn(arguments, snapshots, json);
    }
    let options = reference.options(clouds[0].dimension, solver)?;
    let is_default = options.reference.is_none() && solver.epsilon.is_none();

    let (views, bar) = (snapshots.views(), solver::bar(times.len() - 1, solver.tol)?);
    if options.solver.epsilon == Some(0.0) {
        let bridge = DisplacementInterpolation::new_observed(&views, &options, bar)?;
        write(arguments, snapshots, |times, count, _, rng| {
            Ok(bridge.sample_paths(times, count, rng)?)
        })?;
        let legs = Vec::from_iter(
            bridge.legs().iter().map(|(_, solution)| Figures::new(solution, None, solver)),
        );
        return print(snapshots, &legs, None, solver, json);
    }
    let bridge = bridge_snapshots_observed(&views, &options, bar)?;
    write(arguments, snapshots, |times, count, is_noisy, rng| {
        Ok(if is_noisy {
            bridge.sample_paths(times, count, rng)?
        } else {
            bridge.interpolate(times, count, rng)?
        })
    })?;
    let couplings = bridge.legs().iter().map(|leg| leg.coupling());
    let legs = Vec::from_iter(
        couplings.map(|leg| Figures::new(leg.solution(), Some(leg.leg_costs()), solver)),
    );
    let noise = Noise {
        covariance: bridge.reference().noise(times[0])?,
        is_default,
        entropy: Some(bridge.entropy()?),
        learnt: None,
    };
    print(snapshots, &legs, Some(noise), solver, json)
}

/// Runs `bridge` under a reference that is learnt from the `snapshots`.
fn learn(arguments: &Arguments, snapshots: &Snapshots, json: bool) -> Result<()> {
    let Arguments { reference, solver, .. } = arguments;
    ensure!(!arguments.interpolate, "--interpolate cannot be used with --reference learn");
    let course = reference.course(&snapshots.views(), None, solver)?;
    write(
        arguments,
        snapshots,
        |times, count, _, rng| Ok(course.sample_paths(times, count, rng)?),
    )?;
    let legs = Figures::of_legs(&course, solver)?;
    let noise = course.learnt().map(|learnt| Noise {
        covariance: learnt.noise().clone(),
        is_default: false,
        entropy: None,
        learnt: Some(learnt),
    });
    print(snapshots, &legs, noise, solver, json)
}

/// Writes the paths and the plot that were asked for. `draw` is given the times, the number of paths, and whether they have their noise.
fn write(
    arguments: &Arguments,
    snapshots @ Snapshots { times, clouds }: &Snapshots,
    draw: impl Fn(&[f64], usize, bool, &mut ChaCha8Rng) -> Result<Paths>,
) -> Result<()> {
    let rng = &mut ChaCha8Rng::seed_from_u64(arguments.seed);
    if let Some(path) = &arguments.output {
        let at = if arguments.at.is_empty() { subdivide(times, 10) } else { arguments.at.clone() };
        let paths = draw(&at, arguments.paths, !arguments.interpolate, rng)?;
        output::write_file(path, |sink| write_paths(sink, paths, &at, column_names(clouds)))?;
    }
    if let Some(path) = &arguments.plot {
        let fine = subdivide(times, PLOTTED_STEPS.div_ceil(times.len() - 1));
        plot::write(path, &[&scene(snapshots, &fine, &draw(&fine, PLOTTED_PATHS, true, rng)?)?])?;
    }
    Ok(())
}

/// An array is of paths by times by coordinates. A table has a row for each path and time.
fn write_paths(sink: Sink<'_>, paths: Paths, times: &[f64], names: &[String]) -> Result<()> {
    let (shape @ [.., dimension], values) = (paths.shape(), paths.into_values());
    if sink.is_array() {
        return sink.array(&shape, values);
    }
    let header = [vec!["path".into(), "time".into()], coordinate_names(names, dimension)].concat();
    let row = |(row, point)| (row / times.len(), times[row % times.len()], point);
    sink.table(&header, values.chunks(dimension).enumerate().map(row))
}

/// What a report says of a bridge that has noise.
struct Noise<'a> {
    covariance: Covariance,
    is_default: bool,
    entropy: Option<f64>,
    learnt: Option<&'a LearntSde>,
}

impl Noise<'_> {
    fn line(&self) -> String {
        let variances = self.covariance.matrix().diagonal().column_vector();
        let [least, most] =
            [variances.min(), variances.max()].map(|end| figure(end.unwrap_or(0.0)));
        let matrix = format!("a matrix, with variances from {least} to {most}");
        self.covariance.isotropic_variance().map_or(matrix, figure)
            + if self.is_default { " (default)" } else { "" }
    }
}

fn print(
    snapshots: &Snapshots,
    legs: &[Figures],
    noise: Option<Noise<'_>>,
    solver: &solver::Flags,
    json: bool,
) -> Result<()> {
    let (times, read, noise) = (&snapshots.times, snapshots.describe(), noise.as_ref());
    let (entropy, learnt) = noise.map_or((None, None), |noise| (noise.entropy, noise.learnt));
    let report = json!({
        "reference": learnt.map(reference::report),
        "noise": noise.map_or(Some(0.0), |noise| noise.covariance.isotropic_variance()),
        "noise_matrix": noise.map(|noise| output::rows(noise.covariance.matrix())),
        "entropy": entropy,
        "times": times,
        "legs": legs,
        "snapshots": read,
    });
    let legs = times.array_windows().zip(legs).map(|([start, end], leg)| {
        let Figures { marginal_error, iterations, .. } = leg;
        format!("{start} to {end}: error {marginal_error:.1e} after {iterations} iterations")
    });
    let summary = [
        ("snapshots", output::lines(read)),
        ("reference", output::lines(learnt)),
        ("noise", noise.map_or("none: straight paths along exact plans".into(), Noise::line)),
        solver.device_line(),
        ("legs", output::lines(legs)),
        ("static entropy", entropy.map(figure).unwrap_or_default()),
    ];
    output::print(json, &report, &summary)
}

/// The snapshots, and some `paths` through them at these `times`.
fn scene(snapshots: &Snapshots, times: &[f64], paths: &Paths) -> Result<Scene> {
    let frames =
        Vec::from_iter(times.iter().copied().zip((0..).map_while(|index| paths.at(index))));
    let clouds = Vec::from_iter(snapshots.views().iter().map(|view| (view.time, view.points)));
    let titles = snapshots.times.iter().map(|&time| format!("t = {}", time as f32)).collect();
    Scene::new(&clouds, titles, &frames, "paths", column_names(&snapshots.clouds))
}

/// `times`, with each gap cut into `parts`.
fn subdivide(times: &[f64], parts: usize) -> Vec<f64> {
    let cut = |&[start, end]: &[f64; 2]| {
        (0..parts).map(move |part| start + (end - start) * part as f64 / parts as f64)
    };
    times.array_windows().flat_map(cut).chain(times.last().copied()).collect()
}
