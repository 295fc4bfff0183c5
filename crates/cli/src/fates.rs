//! `sinkbridge fates`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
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
    /// The name of a column of growth rates: births less deaths, for unit time. The default penalty is then --unbalanced-relative 1,inf
    #[arg(long, value_name = "NAME")]
    growth: Option<String>,
    #[command(flatten)]
    unbalanced: unbalanced::Flags,
    /// Write the fate probabilities of each earlier point to this .csv or .tsv file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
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

    /// Writes a row for each point, with a column of `values` for each of the `other` types.
    fn write(&self, path: &std::path::Path, values: &Mat<f64>, other: &Self) -> Result<()> {
        output::write_file(path, |file| {
            let mut writer = output::table_writer(file, Format::separator_of(path)?);
            writer.write_record(
                ["line", "label"].iter().chain(&other.names).map(|name| as_text(name)),
            )?;
            let points = self.cloud.lines.iter().zip(&self.cloud.labels);
            for ((line, label), row) in points.zip(output::rows(values.as_ref())) {
                writer.serialize((line, as_text(label), row))?;
            }
            Ok(writer.flush()?)
        })
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let outputs =
        [&arguments.output, &arguments.descendants, &arguments.ancestors].into_iter().flatten();
    outputs.clone().try_for_each(|path| Format::separator_of(path).map(drop))?;
    output::check_destinations(
        arguments.input.files.iter().chain(arguments.reference.file()),
        outputs,
    )?;
    let (times, clouds) = arguments.input.read(Vec::from_iter(arguments.growth.clone()))?;
    let options = arguments.reference.options(clouds[0].dimension, &arguments.solver)?;
    let penalty = arguments.unbalanced.penalty();
    let growth = (arguments.growth.is_some() || penalty.is_some()).then(|| Growth {
        rates: clouds.iter().map(|cloud| cloud.extras.first().map(Vec::as_slice)).collect(),
        penalty: penalty.unwrap_or(Growth::default().penalty),
    });
    let span =
        [arguments.start.unwrap_or(times[0]), arguments.end.unwrap_or(times[times.len() - 1])];

    let bar = arguments.solver.bar(times.len() - 1)?;
    let course =
        TimeCourse::new_observed(&snapshots::of(&times, &clouds), growth.as_ref(), &options, bar)?;
    let (earlier, later) =
        (Types::of(&clouds[course.index(span[0])?]), Types::of(&clouds[course.index(span[1])?]));
    let transitions = course.transitions([&earlier.numbers, &later.numbers], span)?;
    // All are found before any is written, so that a failure leaves no part of them.
    let mut tables = Vec::new();
    if let Some(path) = &arguments.output {
        tables.push((path, [&earlier, &later], course.fates(&later.numbers, span)?));
    }
    if let Some(path) = &arguments.descendants {
        let populations = course.populations(&earlier.numbers, span[0])?;
        tables.push((path, [&later, &earlier], course.push(populations.as_ref(), span)?));
    }
    if let Some(path) = &arguments.ancestors {
        let populations = course.populations(&later.numbers, span[1])?;
        tables.push((path, [&earlier, &later], course.pull(populations.as_ref(), span)?));
    }
    for (path, [rows, columns], values) in tables {
        rows.write(path, &values, columns)?;
    }
    let legs = times.iter().zip(course.legs());
    let legs =
        legs.map(|(&time, (_, solution))| Ok(LegFigures::new(course.leg_costs(time)?, solution)));
    let report = Report {
        times: span,
        types: [earlier.names, later.names],
        transitions: output::rows(transitions.as_ref()),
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
        let legs = Vec::from_iter(report.legs.iter().filter_map(|leg| leg.figures.imbalance()));
        lines.extend((!legs.is_empty()).then(|| ("unbalanced", legs.join("\n"))));
        lines
    })
}
