//! `sinkbridge fates`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use serde::Serialize;
use sinkbridge::faer::Mat;
use sinkbridge::{Growth, TimeCourse};

use crate::bridge::reference;
use crate::input::{Cloud, Description};
use crate::output::{self, Format, as_text};
use crate::solver::{self, LegFigures};
use crate::{snapshots, unbalanced};

/// Follow labelled populations through snapshots: what each type and each point becomes.
///
/// It prints the share of the descendants of each type that has each later type.
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(mut_arg("label", |flag| flag.required(true).help("The column of types")))]
#[command(after_help = "Example:\n  \
    sinkbridge fates cells.csv --time-column day --label type --start 2 --output fates.csv")]
pub(crate) struct Arguments {
    #[command(flatten)]
    input: snapshots::Flags,
    /// The earlier time [default: the first]
    #[arg(long, value_name = "TIME")]
    start: Option<f64>,
    /// The later time [default: the last]
    #[arg(long, value_name = "TIME")]
    end: Option<f64>,
    /// The name of a column of growth rates: births less deaths, for unit time
    #[arg(long, value_name = "NAME")]
    growth: Option<String>,
    /// Let the couplings find the growth, or correct the given rates, under a penalty that held-out times choose
    #[arg(long, conflicts_with = "penalties")]
    estimate_growth: bool,
    #[command(flatten)]
    unbalanced: unbalanced::Flags,
    /// The known size of the population at each time, which makes the growth rates absolute
    #[arg(long, value_name = "SIZES", value_delimiter = ',', requires = "rates")]
    sizes: Option<Vec<f64>>,
    /// Always follow the product of the plans of the legs, which forgets where a point began
    #[arg(long)]
    markov: bool,
    /// Write the fate probabilities of each earlier point to this .csv or .tsv file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write by how much each of those moves if the points are resampled and the noise is changed
    #[arg(long, value_name = "FILE")]
    deviations: Option<PathBuf>,
    /// The seed of that resampling
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Write the growth rate of each earlier point, until the next snapshot
    #[arg(long, value_name = "FILE")]
    rates: Option<PathBuf>,
    /// Write each earlier type, pushed forward onto the later points
    #[arg(long, value_name = "FILE")]
    descendants: Option<PathBuf>,
    /// Write each later type, pulled back onto the earlier points
    #[arg(long, value_name = "FILE")]
    ancestors: Option<PathBuf>,
    #[command(flatten)]
    reference: reference::Flags,
    #[command(flatten)]
    solver: solver::Flags,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    times: [f64; 2],
    types: [Vec<&'a str>; 2],
    transitions: Vec<Vec<f64>>,
    noise_choice: Option<String>,
    penalty_choice: Option<String>,
    legs: Vec<LegFigures>,
    snapshots: Vec<Description>,
}

/// The labels of a snapshot: their names in order, and the number of each point's.
struct Types<'a> {
    cloud: &'a Cloud,
    names: Vec<&'a str>,
    numbers: Vec<usize>,
}

impl<'a> Types<'a> {
    fn of(cloud: &'a Cloud) -> Self {
        let names = Vec::from_iter(BTreeSet::from_iter(cloud.labels.iter().map(String::as_str)));
        let numbers = cloud
            .labels
            .iter()
            .map(|label| names.partition_point(|name| *name < label.as_str()))
            .collect();
        Self { cloud, names, numbers }
    }

    /// Writes a row for each point, with a column of `values` for each of the `names`.
    fn write(&self, path: &std::path::Path, values: &Mat<f64>, names: &[&str]) -> Result<()> {
        output::write_file(path, |file| {
            let mut writer = output::table_writer(file, Format::separator_of(path)?);
            writer.write_record(["line", "label"].iter().chain(names).map(|name| as_text(name)))?;
            let points = self.cloud.lines.iter().zip(&self.cloud.labels);
            for ((line, label), row) in points.zip(output::rows(values.as_ref())) {
                writer.serialize((line, as_text(label), row))?;
            }
            Ok(writer.flush()?)
        })
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { output, deviations, rates, descendants, ancestors, .. } = arguments;
    let outputs = [output, deviations, rates, descendants, ancestors].into_iter().flatten();
    outputs.clone().try_for_each(|path| Format::separator_of(path).map(drop))?;
    output::check_destinations(
        arguments.input.files.iter().chain(arguments.reference.file()),
        outputs,
    )?;
    let (times, clouds) = arguments.input.read(Vec::from_iter(arguments.growth.clone()))?;
    let options = arguments.reference.options(clouds[0].dimension, &arguments.solver)?;
    let span =
        [arguments.start.unwrap_or(times[0]), arguments.end.unwrap_or(times[times.len() - 1])];

    let (snapshots, penalty) = (snapshots::of(&times, &clouds), arguments.unbalanced.penalty());
    let mut growth = Growth {
        rates: clouds.iter().map(|cloud| cloud.extras.first().map(Vec::as_slice)).collect(),
        penalty: penalty.unwrap_or(Growth::default().penalty),
        ..Growth::default()
    };
    let estimate =
        arguments.estimate_growth.then(|| growth.choose_penalty(&snapshots)).transpose()?;
    let grows = arguments.growth.is_some() || penalty.is_some() || estimate.is_some();
    let bar = arguments.solver.bar(times.len() - 1)?;
    let course = TimeCourse::new_observed(&snapshots, grows.then_some(&growth), &options, bar)?;
    let sizes = arguments.sizes.clone().unwrap_or_else(|| course.sizes().to_vec());
    let course = course.with_markov(arguments.markov).with_sizes(sizes)?;
    let (earlier, later) =
        (Types::of(&clouds[course.index(span[0])?]), Types::of(&clouds[course.index(span[1])?]));
    let transitions = course.transitions([&earlier.numbers, &later.numbers], span)?;
    // All are found before any is written, so that a failure leaves no part of them.
    let mut tables = Vec::new();
    if let Some(path) = output {
        tables.push((path, &earlier, &later.names[..], course.fates(&later.numbers, span)?));
    }
    if let Some(path) = deviations {
        let (repeats, rng) =
            (TimeCourse::USUAL_REPEATS, &mut ChaCha8Rng::seed_from_u64(arguments.seed));
        let deviations = course.fate_deviations(&later.numbers, span, repeats, rng)?;
        tables.push((path, &earlier, &later.names, deviations));
    }
    if let Some(path) = rates {
        let rates = course.growth_rates(span[0])?;
        tables.push((path, &earlier, &["rate"], Mat::from_fn(rates.len(), 1, |i, _| rates[i])));
    }
    if let Some(path) = descendants {
        let populations = course.populations(&earlier.numbers, span[0])?;
        tables.push((path, &later, &earlier.names, course.push(populations.as_ref(), span)?));
    }
    if let Some(path) = ancestors {
        let populations = course.populations(&later.numbers, span[1])?;
        tables.push((path, &earlier, &later.names, course.pull(populations.as_ref(), span)?));
    }
    for (path, points, names, values) in tables {
        points.write(path, &values, names)?;
    }
    let legs = times.iter().zip(course.legs());
    let legs =
        legs.map(|(&time, (_, solution))| Ok(LegFigures::new(course.leg_costs(time)?, solution)));
    let report = Report {
        times: span,
        types: [earlier.names, later.names],
        transitions: output::rows(transitions.as_ref()),
        noise_choice: course.noise_choice().map(|choice| choice.to_string()),
        penalty_choice: estimate.map(|estimate| estimate.to_string()),
        legs: legs.collect::<Result<_>>()?,
        snapshots: clouds.iter().map(Cloud::describe).collect(),
    };
    output::print(&report, arguments.json, |report| {
        let rows = report.types[0].iter().zip(&report.transitions).map(|(name, shares)| {
            let fates = report.types[1].iter().zip(shares).filter(|(_, share)| **share >= 5e-4);
            let fates =
                fates.map(|(name, share)| format!("{} {:.1}%", name.escape_debug(), 100.0 * share));
            format!("{} → {}", name.escape_debug(), Vec::from_iter(fates).join(", "))
        });
        let mut lines = vec![
            ("snapshots", snapshots::summary(&times, &report.snapshots)),
            ("times", format!("{} to {}", span[0], span[1])),
            ("transitions", Vec::from_iter(rows).join("\n")),
        ];
        lines.extend(report.noise_choice.clone().map(|choice| ("noise", choice)));
        lines.extend(report.penalty_choice.clone().map(|choice| ("penalty", choice)));
        let legs = Vec::from_iter(report.legs.iter().filter_map(|leg| leg.figures.imbalance()));
        lines.extend((!legs.is_empty()).then(|| ("unbalanced", legs.join("\n"))));
        lines
    })
}
