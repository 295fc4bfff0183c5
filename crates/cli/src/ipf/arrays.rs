//! Tables that are matrices or arrays, not in long form.

use std::num::ParseIntError;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use sinkbridge::faer::MatRef;
use sinkbridge::sinkhorn::table::{Margin, Problem};

use super::Arguments;
use crate::input::{Array, Description, Kind, Layout, Source, has_extension, listed};

#[derive(clap::Args)]
#[group(id = "arrays", conflicts_with_all = ["value", "unweighted"])]
pub(super) struct Flags {
    /// The seed is a two-way table with a column for each category, and the margins are lists
    #[arg(long)]
    pub(super) matrix: bool,
    /// For a matrix or an array, the axes of each margin in turn, from 0 [default: 0, then 1, and so on]
    #[arg(long, value_name = "AXES", value_parser = parse_axes)]
    pub(super) axes: Vec<Axes>,
    /// The column of a matrix that holds the label of each row [default: the first one of text]
    #[arg(long, value_name = "NAME")]
    pub(super) label: Option<String>,
}

#[derive(Clone)]
pub(super) struct Axes(Vec<usize>);

fn parse_axes(text: &str) -> Result<Axes, ParseIntError> {
    text.split(',').map(|axis| axis.trim().parse()).collect::<Result<_, _>>().map(Axes)
}

pub(super) fn run(
    source: &Source,
    margins: &[Source],
    arguments: &Arguments,
    json: bool,
) -> Result<()> {
    let Flags { axes, label, .. } = &arguments.arrays;
    let mut layout = Layout::default();
    (layout.label, layout.dialect) = (label.clone(), arguments.dialect);
    ensure!(source.kind != Kind::Picture, "{}: a picture is no table", source.name);
    let seed = Array::read_masses(source, &layout)?;
    let shape = seed.shape();
    let order = shape.len();
    let holds_any_order = arguments.output.as_ref().map_or(json, |to| has_extension(to, "npy"));
    ensure!(
        matches!(order, 1 | 2) || holds_any_order,
        "a table with {order} axes needs --output FILE.npy, or --json"
    );
    let mut axes = axes.clone();
    if axes.is_empty() {
        axes.extend((0..order).map(|axis| Axes(vec![axis])));
    }
    let (files, sets) = (margins.len(), axes.len());
    ensure!(
        files == sets,
        "there are {files} margins for {sets} sets of axes; give --axes once for each margin"
    );

    let margin = |(source, Axes(axes)): (&Source, Axes)| {
        let along = axes.iter().map(|&axis| seed.axes.get(axis));
        let along = along.collect::<Option<Vec<_>>>();
        let along = along
            .with_context(|| format!("--axes is {axes:?}, but the seed has {order}, from 0"))?;
        let totals = Array::read_along(source, &layout, &along)?;
        let description = describe(&totals, &axes);
        Ok((Margin { totals: totals.values, axes }, description))
    };
    let (margins, described): (Vec<_>, _) =
        margins.iter().zip(axes).map(margin).collect::<Result<_>>()?;
    let read = (describe(&seed, &Vec::from_iter(0..order)), described);
    let fit = super::fit(Problem::dense(&shape, seed.values, &margins)?, arguments)?;

    super::deliver(arguments, json, &fit, read, |sink| {
        if sink.is_array() {
            return sink.array(&shape, fit.table.iter().copied());
        }
        let names = seed.axes.get(1).map_or(&[][..], |axis| &axis.labels);
        let matrix = MatRef::from_row_major_slice(&fit.table, shape[0], fit.table.len() / shape[0]);
        sink.matrix(matrix, &seed.axes[0].labels, names)
    })
}

/// Describes an `array` that runs over these `axes` of the seed.
fn describe(array: &Array, axes: &[usize]) -> Description {
    let (shape, from) = (array.shape(), listed(", from the columns ", &array.columns));
    Description {
        fields: json!({ "shape": shape, "axes": axes, "columns": array.columns }),
        line: format!("an array of shape {shape:?} over the axes {axes:?}{from}"),
    }
}
