//! `sinkbridge ipf`.

mod arrays;

use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish};
use serde::Serialize;
use sinkbridge::sinkhorn::Totals;
use sinkbridge::sinkhorn::table::{Error, Fit, Options, Problem, Progress};

use crate::input::long_form::{self, Reading};
use crate::input::{Description, Dialect, Kind, Sheet, Source};
use crate::output::{self, NUMBERS, Sink, TABLE};

/// Scale a table, or the weights of survey records, until it has the given margins.
///
/// The result is the seed with one more column, `fitted`. The exit status is 0 only if its margins
/// meet the tolerance.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    sinkbridge ipf trips.csv origins.csv destinations.csv --integer\n  \
    sinkbridge ipf survey.csv age_by_sex.csv regions.csv --value weight --output raked.csv\n  \
    sinkbridge ipf cube.npy faces.npy edges.npy --axes 0,1 --axes 2 --output fitted.npy")]
pub(crate) struct Arguments {
    /// A .csv or .tsv file with a header, and a row of labels and a value for each cell or record; or a .npy array
    seed: PathBuf,
    /// A file for each margin, with some of the seed's columns of labels and a column of totals
    #[arg(value_name = "MARGIN", required = true)]
    margins: Vec<PathBuf>,
    #[command(flatten)]
    roles: long_form::Roles,
    #[command(flatten)]
    arrays: arrays::Flags,
    #[command(flatten)]
    dialect: Dialect,
    /// Scale each margin to the grand total of the first [default: the totals must be equal]
    #[arg(long)]
    rescale: bool,
    /// Round each value up or down so that two margins of whole numbers hold exactly
    #[arg(long)]
    integer: bool,
    /// The bound on the L1 error of all margins together, over the grand total
    #[arg(long, value_name = "T", default_value_t = Options::default().tolerance)]
    tol: f64,
    /// The most iterations to make, each of which visits every margin
    #[arg(long, value_name = "N", default_value_t = Options::default().max_iterations)]
    max_iter: usize,
    /// Write the result to this .csv or .tsv file, or .npy for an array, and print a summary [default: print it as CSV]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Serialize)]
struct Report<'a> {
    marginal_error: f64,
    margin_errors: &'a [f64],
    iterations: usize,
    seed: Description,
    margins: Vec<Description>,
    table: &'a [f64],
}

pub(crate) fn run(arguments: &Arguments, json: bool) -> Result<()> {
    let Arguments { seed, margins, roles, output, .. } = arguments;
    output::check_destinations(margins.iter().chain([seed]), &[(output.as_ref(), &[])])?;
    let seed = Source::open(seed)?;
    let margins: Vec<_> = margins.iter().map(|path| Source::open(path)).collect::<Result<_>>()?;
    let arrays::Flags { matrix, axes, label } = &arguments.arrays;
    let is_array = *matrix || seed.kind == Kind::Npy;
    if let Some(path) = output {
        output::check_extension(path, if is_array { NUMBERS } else { TABLE })?;
    }
    if is_array {
        return arrays::run(&seed, &margins, arguments, json);
    }
    ensure!(axes.is_empty() && label.is_none(), "--axes and --label need --matrix, or a .npy seed");
    let (sheet, seed, margins) = long_form::read(&seed, &margins, roles, arguments.dialect)?;
    let read = (seed.describe(), margins.iter().map(Reading::describe).collect());
    let tables = Vec::from_iter(margins.into_iter().map(|margin| margin.table));
    let fit = fit(Problem::labelled(&seed.table, &tables)?, arguments)?;
    deliver(arguments, json, &fit, read, |sink| write_table(sink, &sheet, &fit.table))
}

/// Writes the fitted table to its file or to standard output, and reports what was read.
fn deliver(
    arguments: &Arguments,
    json: bool,
    fit: &Fit,
    (seed, margins): (Description, Vec<Description>),
    write: impl FnOnce(Sink<'_>) -> Result<()>,
) -> Result<()> {
    if let Some(path) = &arguments.output {
        output::write_file(path, write)?;
    } else if !json {
        let sink = Sink { file: &mut std::io::stdout(), path: Path::new("-") };
        write(sink).context("cannot write the result")?;
        // The table has taken standard output. A closed standard error does not spoil it.
        let margins = output::lines(margins.iter().map(|margin| format!("margin: {margin}")));
        let _ = writeln!(std::io::stderr(), "seed: {seed}\n{margins}");
        return Ok(());
    }
    let (Fit { margin_errors, table, .. }, iterations) = (fit, fit.iterations);
    let marginal_error = fit.marginal_error();
    let summary = [
        ("seed", seed.to_string()),
        ("margins", output::lines(&margins)),
        ("marginal error", output::error_beside(marginal_error, arguments.tol)),
        ("converged in", format!("{iterations} iterations")),
    ];
    let report = Report { marginal_error, margin_errors, iterations, seed, margins, table };
    output::print(json, &report, &summary)
}

fn fit(problem: Problem, arguments: &Arguments) -> Result<Fit> {
    let options = Options {
        tolerance: arguments.tol,
        max_iterations: arguments.max_iter,
        totals: if arguments.rescale { Totals::RESCALE } else { Totals::EQUAL },
        integer: arguments.integer,
    };
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    let observer = |Progress { iterations, marginal_error, .. }: &Progress| {
        spinner.set_message(format!("iteration {iterations}, error {marginal_error:.1e}"));
        ControlFlow::Continue(())
    };
    match problem.fit_observed(&options, observer) {
        Err(error @ Error::TotalsDiffer { .. }) => anyhow::bail!("{error} with --rescale"),
        result => Ok(result?),
    }
}

fn write_table(sink: Sink<'_>, seed: &Sheet<'_>, fitted: &[f64]) -> Result<()> {
    // The seed may be the result of an earlier fit.
    let mut name = "fitted".to_owned();
    while seed.has_column(&name) {
        name.insert_str(0, "re");
    }
    let mut writer = sink.begin_table(&[&seed.names[..], &[name]].concat())?;
    let mut values =
        fitted.iter().map(|value| format!("{value:?}").trim_end_matches(".0").to_owned());
    seed.for_each(|row| {
        let fields = (0..seed.names.len()).map(|column| output::as_text(row.field(column)));
        Ok(writer.write_record(fields.chain(values.next()))?)
    })?;
    Ok(writer.flush()?)
}
