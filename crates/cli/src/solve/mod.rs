//! `sinkbridge solve`.

mod picture;
mod problem;
mod results;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use problem::Problem;
use serde::Serialize;
use sinkbridge::Checkpoint;
use sinkbridge::sinkhorn::{Progress, Solution, solve_observed};

use crate::input::Description;
use crate::output::{self, figure};
use crate::solver::{self, Figures};

/// Find the entropic transport plan between two clouds, two histograms, or the sides of a cost matrix.
///
/// The exit status is 0 only if the plan meets the tolerance.
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(after_help = "Examples:\n  \
    sinkbridge solve day2.csv day4.npy --map moved.csv --plot coupling.svg\n  \
    sinkbridge solve shops.csv depots.csv --weights load --normalize --plan pairs.csv --largest 3\n  \
    sinkbridge solve --cost-matrix hours.csv --source-weights a.csv --target-weights b.csv --plan trips.csv\n  \
    sinkbridge solve before.png after.png --grid --checkpoint state.json")]
pub(crate) struct Arguments {
    #[command(flatten)]
    problem: problem::Flags,
    #[command(flatten)]
    solver: solver::Flags,
    /// Keep the state in this file, and go on from it if it exists
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// The least time between two saves of the state
    #[arg(long, value_name = "SECONDS", requires = "checkpoint")]
    #[arg(default_value_t = Checkpoint::INTERVAL.as_secs())]
    checkpoint_every: u64,
    /// Print one JSON object, which also holds the potentials f and g
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    results: results::Flags,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    figures: Figures,
    source: &'a Description,
    target: &'a Description,
    f: &'a [f64],
    g: &'a [f64],
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { solver: flags, results, checkpoint, .. } = arguments;
    results.check_extensions()?;
    output::check_destinations(arguments.problem.files(), results.files().chain(checkpoint))?;
    let resumes = checkpoint.as_ref().is_some_and(|path| path.exists());
    let problem = arguments.problem.read()?;
    results.check(&problem, flags.memory)?;
    let began = Instant::now();
    let solution = solve(&problem, arguments)?;
    let seconds = began.elapsed().as_secs_f64();
    results.write(&problem, &solution, flags.tol)?;

    let report = Report {
        figures: (&solution).into(),
        source: &problem.sides[0].description,
        target: &problem.sides[1].description,
        f: solution.source_potential(),
        g: solution.target_potential(),
    };
    let origin = if flags.epsilon.is_some() { "" } else { " (default)" };
    let start = if resumes { ", from the checkpoint" } else { "" };
    output::print(&report, arguments.json, |Report { figures, source, target, .. }| {
        let mut lines = vec![
            ("source", source.to_string()),
            ("target", target.to_string()),
            ("epsilon", figure(figures.epsilon) + origin),
            ("transport cost", figure(figures.transport_cost)),
            ("value", figure(figures.value)),
            ("marginal error", output::error_beside(figures.marginal_error, flags.tol)),
            ("converged in", format!("{} iterations, {seconds:.3} s{start}", figures.iterations)),
        ];
        lines.splice(3..3, figures.imbalance().map(|text| ("unbalanced", text)));
        lines
    })
}

fn solve(problem: &Problem, arguments: &Arguments) -> Result<Solution> {
    let (options, bar) = (arguments.solver.options(), arguments.solver.bar(1)?);
    let observer = |progress: &Progress| bar(0, progress);
    let interval = Duration::from_secs(arguments.checkpoint_every);
    problem.with_costs(|costs| {
        Ok(match arguments.checkpoint.clone() {
            Some(path) => Checkpoint { path, interval }.solve_observed(
                costs,
                &problem.marginals,
                &options,
                observer,
            )?,
            None => solve_observed(costs, &problem.marginals, &options, observer)?,
        })
    })
}
