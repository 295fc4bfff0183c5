//! `sinkbridge solve`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use serde::Serialize;
use sinkbridge::sinkhorn::{Marginals, PointClouds, solve_observed};

use crate::input::{self, Description};
use crate::output::{self, figure};
use crate::solver::{self, Figures};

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
    #[command(flatten)]
    solver: solver::Flags,
    #[command(flatten)]
    layout: input::Layout,
    /// Print one JSON object, which also holds the potentials f and g
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    figures: Figures,
    source: Description,
    target: Description,
    f: &'a [f64],
    g: &'a [f64],
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let [source, target] =
        input::read_pair(&arguments.source, &arguments.target, &arguments.layout)?;
    let costs = PointClouds::new(source.points.as_ref(), target.points.as_ref())?;
    let marginals = Marginals::uniform(source.points.nrows(), target.points.nrows())?;
    let (flags, began) = (&arguments.solver, Instant::now());
    let solution = flags.install(|| {
        let bar = flags.bar(1)?;
        Ok(solve_observed(&costs, &marginals, &flags.options(), |progress| bar(0, progress))?)
    })?;
    let seconds = began.elapsed().as_secs_f64();

    let report = Report {
        figures: (&solution).into(),
        source: source.describe(),
        target: target.describe(),
        f: solution.source_potential(),
        g: solution.target_potential(),
    };
    let origin = if flags.epsilon.is_some() { "" } else { " (default)" };
    output::print(&report, arguments.json, |Report { figures, source, target, .. }| {
        vec![
            ("source", source.to_string()),
            ("target", target.to_string()),
            ("epsilon", figure(figures.epsilon) + origin),
            ("transport cost", figure(figures.transport_cost)),
            ("value", figure(figures.value)),
            (
                "marginal error",
                format!("{:.1e} (tolerance {:e})", figures.marginal_error, flags.tol),
            ),
            ("converged in", format!("{} iterations, {seconds:.3} s", figures.iterations)),
        ]
    })
}
