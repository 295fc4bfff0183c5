//! The costs and the weights that the files and flags stand for.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde_json::json;
use sinkbridge::sinkhorn::{
    CostMatrix, Costs, Device, Error, Grid, Marginals, Metric, MetricClouds, OnDevice, Penalty,
    SparseCosts, Totals,
};

use crate::input::{self, Array, Axis, Cloud, Description, Pairs, Source, listed};
use crate::unbalanced;

#[derive(clap::Args)]
#[group(id = "problem")]
pub(super) struct Flags {
    /// The source points: a table or .npy file with a point in each row, a picture, or - for standard input
    #[arg(required_unless_present = "cost_matrix", requires = "target")]
    source: Option<PathBuf>,
    /// The target points
    target: Option<PathBuf>,
    /// The cost between two points: sqeuclidean, euclidean, l1, cosine, or great_circle (kilometres between latitudes and longitudes)
    #[arg(long, value_name = "NAME", default_value = "sqeuclidean")]
    cost: Metric,
    /// Take the two files as masses on one grid: pictures by their brightness, or arrays
    #[arg(long, conflicts_with_all = ["cost", "weights", "source_weights", "target_weights"])]
    grid: bool,
    /// In place of points, a matrix of costs with a row for each source, in which inf forbids a pair; or a list of the allowed pairs
    #[arg(long, value_name = "FILE", conflicts_with_all = ["source", "cost", "grid", "weights", "map"])]
    cost_matrix: Option<PathBuf>,
    /// Whether the costs are a list, with a source, a target and a cost in each row [default: told from the file]
    #[arg(long, value_name = "yes|no", hide_possible_values = true, requires = "cost_matrix")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    pairs: Option<bool>,
    /// A file with the weight of each source
    #[arg(long, value_name = "FILE", conflicts_with = "weights")]
    source_weights: Option<PathBuf>,
    /// A file with the weight of each target
    #[arg(long, value_name = "FILE", conflicts_with = "weights")]
    target_weights: Option<PathBuf>,
    /// Scale the weights of each side to the total 1 [default: the totals must be equal, unless it is unbalanced]
    #[arg(long)]
    normalize: bool,
    #[command(flatten)]
    unbalanced: unbalanced::Flags,
    #[command(flatten)]
    layout: input::Layout,
}

pub(super) struct Problem {
    pub(super) ground: Ground,
    pub(super) marginals: Marginals,
    pub(super) sides: [Members; 2],
    device: Device,
}

/// What the costs come from.
pub(super) enum Ground {
    /// Two clouds, and the names of their coordinates if they have any.
    Clouds(MetricClouds, Vec<String>),
    Grid(Grid),
    Matrix(Array),
    Pairs(SparseCosts<'static>),
}

/// The sources or the targets.
pub(super) struct Members {
    pub(super) axis: Axis,
    weights: Option<Vec<f64>>,
    pub(super) description: Description,
}

impl Flags {
    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.source, &self.target, &self.cost_matrix, &self.source_weights, &self.target_weights]
            .into_iter()
            .flatten()
    }

    pub(super) fn read(&self, device: &Device) -> Result<Problem> {
        let (ground, mut sides) = match (&self.cost_matrix, &self.source, &self.target) {
            (Some(path), ..) => self.read_matrix(path)?,
            (None, Some(source), Some(target)) if self.grid => self.read_grids(source, target)?,
            (None, Some(source), Some(target)) => self.read_clouds(source, target, device)?,
            _ => bail!("give a source and a target, or --cost-matrix"),
        };
        for (side, path) in sides.iter_mut().zip([&self.source_weights, &self.target_weights]) {
            if let Some(path) = path {
                let list = Array::read_along(&Source::open(path)?, &self.layout, &[&side.axis])?;
                side.weights = Some(list.values);
                side.description.line += &listed("; weights: ", &list.columns);
                if !list.columns.is_empty() {
                    side.description.fields["weight_file_columns"] = list.columns.into();
                }
            }
        }
        let [a, b] = sides.each_ref().map(|side| side.weights.as_deref());
        let totals = if self.normalize { Totals::Normalize } else { Totals::EQUAL };
        let penalty = self.unbalanced.penalty().unwrap_or(Penalty::EXACT);
        let shape = (sides[0].axis.length, sides[1].axis.length);
        match Marginals::unbalanced(shape, a, b, totals, penalty) {
            Err(error @ Error::TotalsDiffer { .. }) => {
                bail!("{error} with --normalize, or let them differ with --unbalanced")
            }
            marginals => {
                Ok(Problem { ground, marginals: marginals?, sides, device: device.clone() })
            }
        }
    }

    fn read_clouds(
        &self,
        source: &Path,
        target: &Path,
        device: &Device,
    ) -> Result<(Ground, [Members; 2])> {
        let mut layout = self.layout.clone();
        layout.keeps_index = self.source_weights.is_some() || self.target_weights.is_some();
        let clouds = input::read_pair(source, target, &layout)?;
        let [x, y] = clouds.each_ref().map(|cloud| cloud.points());
        let names = input::column_names(&clouds).to_vec();
        self.cost.check_columns(&names)?;
        let ground = Ground::Clouds(MetricClouds::new(x, y, self.cost.clone())?.on(device), names);
        let members = |cloud: Cloud| {
            let description = cloud.describe();
            Members { axis: cloud.rows, weights: cloud.weights, description }
        };
        Ok((ground, clouds.map(members)))
    }

    fn read_grids(&self, source: &Path, target: &Path) -> Result<(Ground, [Members; 2])> {
        let first = Array::read_masses(&Source::open(source)?, &self.layout)?;
        let second =
            Array::read_along(&Source::open(target)?, &self.layout, &Vec::from_iter(&first.axes))?;
        let shape = first.shape();
        ensure!(!shape.is_empty(), "a grid needs an axis, but the files hold single numbers");
        let grid = Grid::unit(&shape)?;
        let members = |Array { values, columns, .. }| {
            let line = format!("masses on a grid of shape {shape:?}{}", listed(": ", &columns));
            let description =
                Description { fields: json!({ "shape": shape, "columns": columns }), line };
            Members { axis: Axis::unlabelled(values.len()), weights: Some(values), description }
        };
        Ok((Ground::Grid(grid), [first, second].map(members)))
    }

    fn read_matrix(&self, path: &Path) -> Result<(Ground, [Members; 2])> {
        let source = Source::open(path)?;
        if let Some(Pairs { costs, axes, columns }) =
            Pairs::read(&source, &self.layout, self.pairs)?
        {
            let ([sources, targets], [from, to, cost]) = (axes, columns);
            let members = [(sources, from), (targets, to)].map(|(axis, name)| {
                let points = axis.length;
                let fields = json!({ "points": points, "label_column": name, "cost_column": cost });
                let line = format!("{points} points in {name:?}, of pairs with costs in {cost:?}");
                Members { axis, weights: None, description: Description { fields, line } }
            });
            return Ok((Ground::Pairs(costs), members));
        }
        let costs = Array::read_costs(&source, &self.layout)?;
        let members = [(0, &[][..]), (1, &costs.columns)].map(|(side, columns)| {
            let axis = costs.axes[side].clone();
            let (points, first) = (axis.length, axis.labels.first());
            let fields = json!({ "points": points, "first_label": first, "columns": columns });
            let line = match first.filter(|_| columns.is_empty()) {
                Some(label) => format!("{points} points, labelled {label:?} and so on"),
                None => format!("{points} points{}", listed(": ", columns)),
            };
            Members { axis, weights: None, description: Description { fields, line } }
        });
        Ok((Ground::Matrix(costs), members))
    }
}

impl Problem {
    pub(super) fn costs(&self) -> Result<Box<dyn Costs + '_>> {
        Ok(match (&self.ground, &self.device) {
            (Ground::Clouds(clouds, _), _) => Box::new(clouds),
            (Ground::Grid(grid), device) => placed(grid, device)?,
            (Ground::Matrix(costs), device) => placed(CostMatrix::new(costs.matrix()?)?, device)?,
            (Ground::Pairs(costs), device) => placed(costs, device)?,
        })
    }
}

fn placed<'a>(costs: impl Costs + 'a, device: &Device) -> Result<Box<dyn Costs + 'a>> {
    Ok(if device.is_cpu() { Box::new(costs) } else { Box::new(OnDevice::new(costs, device)?) })
}
