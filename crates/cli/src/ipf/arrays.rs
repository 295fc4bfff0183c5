//! Tables that are matrices or arrays, not in long form.

use std::num::ParseIntError;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use sinkbridge::faer::MatRef;
use sinkbridge::sinkhorn::table::{Margin, Problem};

use super::Arguments;
use crate::input::{Array, Description, Kind, Layout, Source, listed};
use crate::output::{Format, write_array};

#[derive(clap::Args)]
#[group(id = "arrays", conflicts_with_all = ["value", "unweighted"])]
pub(super) struct Flags {
    /// The seed is a two-way table with a column for each category, and the margins are lists
    #[arg(long)]
    pub(super) matrix: bool,
    /// For a matrix or an array, the axes of each margin in turn, from 0 [default: 0, then 1, and so on]
    #[arg(long, value_name = "AXES", value_parser = parse_axes)]
    axes: Vec<Axes>,
    /// The column of a matrix that holds the label of each row [default: the first one of text]
    #[arg(long, value_name = "NAME")]
    label: Option<String>,
}

#[derive(Clone)]
struct Axes(Vec<usize>);

fn parse_axes(text: &str) -> Result<Axes, ParseIntError> {
    text.split(',').map(|axis| axis.trim().parse()).collect::<Result<_, _>>().map(Axes)
}

impl Flags {
    pub(super) fn is_unused(&self) -> bool {
        self.axes.is_empty() && self.label.is_none()
    }
}

pub(super) fn run(source: &Source, margins: &[Source], arguments: &Arguments) -> Result<()> {
    let Flags { axes, label, .. } = &arguments.arrays;
    let format = arguments.output.as_deref().map_or(Ok(Format::Table(b',')), Format::of)?;
    let layout = Layout::with_label(label.clone(), arguments.dialect);
    ensure!(source.kind != Kind::Picture, "{}: a picture is no table", source.name);
    let seed = Array::read_masses(source, &layout)?;
    let shape = seed.shape();
    let order = shape.len();
    let is_printable = matches!(order, 1 | 2) || arguments.json && arguments.output.is_none();
    ensure!(
        is_printable || matches!(format, Format::Npy),
        "a table with {order} axes needs --output FILE.npy, or --json"
    );
    let axes = if axes.is_empty() {
        (0..order).map(|axis| Axes(vec![axis])).collect()
    } else {
        axes.clone()
    };
    ensure!(
        axes.len() == margins.len(),
        "there are {} margins for {} sets of axes; give --axes once for each margin",
        margins.len(),
        axes.len()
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

    super::deliver(arguments, &fit, read, |file| match format {
        Format::Npy => write_array(file, &shape, fit.table.iter().copied()),
        Format::Table(_) => {
            let names = seed.axes.get(1).map_or(&[][..], |axis| &axis.labels);
            let (rows, columns) = (shape[0], fit.table.len() / shape[0]);
            let matrix = MatRef::from_row_major_slice(&fit.table, rows, columns);
            format.write_matrix(file, matrix, &seed.axes[0].labels, names)
        }
    })
}

/// `array`, which runs over these `axes` of the seed.
fn describe(array: &Array, axes: &[usize]) -> Description {
    let (shape, from) = (array.shape(), listed(", from the columns ", &array.columns));
    Description {
        fields: json!({ "shape": shape, "axes": axes, "columns": array.columns }),
        line: format!("an array of shape {shape:?} over the axes {axes:?}{from}"),
    }
}
