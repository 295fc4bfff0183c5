//! `sinkbridge solve`.

use std::num::NonZeroU16;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use sinkbridge::sinkhorn::{
    Costs, Marginals, Options, PointClouds, Progress, Solution, solve_observed,
};

use crate::input::{self, Description};
use crate::output::{self, figure};

/// Find the entropic transport plan between two point clouds, for the cost |x - y|².
///
/// The exit status is 0 only if the plan meets the tolerance.
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(after_help = "Example:\n  sinkbridge solve day2.csv day4.npy --tol 1e-4 --json")]
pub(crate) struct Arguments {
    /// The source points: a .csv, .tsv or .npy file with a point in each row
    source: PathBuf,
    /// The target points
    target: PathBuf,
    /// The regularisation, in units of cost [default: 0.05 × a robust spread of the costs]
    #[arg(long, value_name = "E")]
    epsilon: Option<f64>,
    /// The bound on the L1 error of the two marginals
    #[arg(long, value_name = "T", default_value_t = Options::default().tolerance)]
    tol: f64,
    /// The most iterations to make
    #[arg(long, value_name = "N", default_value_t = Options::default().max_iterations)]
    max_iter: usize,
    /// The most bytes to spend on a stored kernel; a larger one is computed in each iteration
    #[arg(long, value_name = "BYTES", default_value_t = Options::default().memory)]
    memory: usize,
    /// The number of threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU16>,
    #[command(flatten)]
    layout: input::Layout,
    /// Print one JSON object, which also holds the potentials f and g
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    epsilon: f64,
    value: f64,
    transport_cost: f64,
    marginal_error: f64,
    iterations: usize,
    source: Description,
    target: Description,
    f: &'a [f64],
    g: &'a [f64],
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let [source, target] =
        input::read_pair(&arguments.source, &arguments.target, &arguments.layout)?;
    let costs = PointClouds::new(source.points.as_ref(), target.points.as_ref())?;
    let began = Instant::now();
    let solution = solve_with_bar(&costs, arguments)?;
    let seconds = began.elapsed().as_secs_f64();

    let report = Report {
        epsilon: solution.epsilon(),
        value: solution.value(),
        transport_cost: solution.transport_cost(),
        marginal_error: solution.marginal_error(),
        iterations: solution.iterations(),
        source: source.describe(),
        target: target.describe(),
        f: solution.source_potential(),
        g: solution.target_potential(),
    };
    let origin = if arguments.epsilon.is_some() { "" } else { " (default)" };
    output::print(&report, arguments.json, |report| {
        vec![
            ("source", report.source.to_string()),
            ("target", report.target.to_string()),
            ("epsilon", figure(report.epsilon) + origin),
            ("transport cost", figure(report.transport_cost)),
            ("value", figure(report.value)),
            (
                "marginal error",
                format!("{:.1e} (tolerance {:e})", report.marginal_error, arguments.tol),
            ),
            ("converged in", format!("{} iterations, {seconds:.3} s", report.iterations)),
        ]
    })
}

fn solve_with_bar(costs: &PointClouds, arguments: &Arguments) -> Result<Solution> {
    const LENGTH: u64 = 1000;

    let options = Options {
        epsilon: arguments.epsilon,
        tolerance: arguments.tol,
        max_iterations: arguments.max_iter,
        memory: arguments.memory,
        start: None,
    };
    let (sources, targets) = costs.shape();
    let marginals = Marginals::uniform(sources, targets)?;
    let style = ProgressStyle::with_template("{elapsed:>4} {bar:24} {wide_msg}")?;
    let bar = ProgressBar::new(LENGTH).with_style(style).with_finish(ProgressFinish::AndClear);
    let show = |progress: &Progress| {
        let Progress { iterations, marginal_error, stage_epsilon, .. } = *progress;
        // The bar is the share of the digits that the tolerance asks for, at the final ε.
        let last_stage = stage_epsilon == progress.epsilon;
        let digits = if last_stage { marginal_error.log(options.tolerance) } else { 0.0 };
        bar.set_position(bar.position().max((digits * LENGTH as f64) as u64).min(LENGTH));
        bar.set_message(format!(
            "iteration {iterations}, ε {stage_epsilon:.2e}, error {marginal_error:.1e}"
        ));
        ControlFlow::Continue(())
    };
    let threads = arguments.threads.map_or(0, |threads| threads.get().into());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
    Ok(pool.install(|| solve_observed(costs, &marginals, &options, show))?)
}
