//! The costs and the weights that the files and flags stand for.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use sinkbridge::sinkhorn::{
    CostMatrix, Costs, Error, Grid, Marginals, Metric, MetricClouds, Penalty, Totals,
};

use crate::input::{self, Array, Axis, Cloud, Description, Source};
use crate::unbalanced;

#[derive(clap::Args)]
#[group(id = "problem")]
pub(super) struct Flags {
    /// The source points: a table or .npy file with a point in each row, a picture, or - for standard input
    #[arg(required_unless_present = "cost_matrix", requires = "target")]
    source: Option<PathBuf>,
    /// The target points
    target: Option<PathBuf>,
    /// The cost between two points: sqeuclidean, euclidean, l1 or cosine
    #[arg(long, value_name = "NAME", default_value = "sqeuclidean")]
    cost: Metric,
    /// Take the two files as masses on one grid: pictures by their brightness, or arrays
    #[arg(long, conflicts_with_all = ["cost", "weights", "source_weights", "target_weights"])]
    grid: bool,
    /// In place of points, a matrix of costs with a row for each source; inf forbids a pair
    #[arg(long, value_name = "FILE", conflicts_with_all = ["source", "cost", "grid", "weights", "map"])]
    cost_matrix: Option<PathBuf>,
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
}

pub(super) enum Ground {
    /// With the names of their coordinates, or none.
    Clouds(MetricClouds, Vec<String>),
    Grid(Grid),
    Matrix(Array),
}

/// The sources or the targets.
pub(super) struct Members {
    pub(super) axis: Axis,
    weights: Option<Vec<f64>>,
    pub(super) reading: Reading,
}

/// What was read for one side, for the report.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Reading {
    Cloud(Description),
    Grid { shape: Vec<usize> },
    Matrix { points: usize, first_label: Option<String> },
}

impl Flags {
    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.source, &self.target, &self.cost_matrix, &self.source_weights, &self.target_weights]
            .into_iter()
            .flatten()
    }

    pub(super) fn read(&self) -> Result<Problem> {
        let (ground, mut sides) = match (&self.cost_matrix, &self.source, &self.target) {
            (Some(path), ..) => self.read_matrix(path)?,
            (None, Some(source), Some(target)) if self.grid => self.read_grids([source, target])?,
            (None, Some(source), Some(target)) => self.read_clouds([source, target])?,
            _ => bail!("give a source and a target, or --cost-matrix"),
        };
        for (side, path) in sides.iter_mut().zip([&self.source_weights, &self.target_weights]) {
            if let Some(path) = path {
                side.weights =
                    Some(Array::read_along(&Source::open(path)?, &self.layout, &[&side.axis])?);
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
            marginals => Ok(Problem { ground, marginals: marginals?, sides }),
        }
    }

    fn read_clouds(&self, [source, target]: [&Path; 2]) -> Result<(Ground, [Members; 2])> {
        let mut layout = self.layout.clone();
        layout.keeps_index = self.source_weights.is_some() || self.target_weights.is_some();
        let clouds = input::read_pair(source, target, &layout)?;
        let [x, y] = clouds.each_ref().map(|cloud| cloud.points.as_ref());
        let names = input::column_names(&clouds).to_vec();
        let ground = Ground::Clouds(MetricClouds::new(x, y, self.cost.clone())?, names);
        let members = |cloud: Cloud| Members {
            reading: Reading::Cloud(cloud.describe()),
            axis: Axis { length: cloud.points.nrows(), labels: cloud.labels, index: cloud.index },
            weights: cloud.weights,
        };
        Ok((ground, clouds.map(members)))
    }

    fn read_grids(&self, [source, target]: [&Path; 2]) -> Result<(Ground, [Members; 2])> {
        let first = Array::read_masses(&Source::open(source)?, &self.layout)?;
        let second =
            Array::read_along(&Source::open(target)?, &self.layout, &Vec::from_iter(&first.axes))?;
        let shape = first.shape();
        ensure!(!shape.is_empty(), "a grid needs an axis, but the files hold single numbers");

        // Cells are square, as pixels are, and the longest side runs from 0 to 1.
        let steps = shape.iter().fold(1, |steps, side| steps.max(side - 1)) as f64;
        let axis = |&side: &usize| (0..side).map(|cell| cell as f64 / steps).collect();
        let grid = Grid::new(shape.iter().map(axis).collect())?;
        let members = |weights: Vec<f64>| Members {
            axis: Axis { length: weights.len(), ..Axis::default() },
            weights: Some(weights),
            reading: Reading::Grid { shape: shape.clone() },
        };
        Ok((Ground::Grid(grid), [first.values, second].map(members)))
    }

    fn read_matrix(&self, path: &Path) -> Result<(Ground, [Members; 2])> {
        let costs = Array::read_costs(&Source::open(path)?, &self.layout)?;
        let members = [0, 1].map(|side| costs.axes[side].clone()).map(|axis| Members {
            reading: Reading::Matrix {
                points: axis.length,
                first_label: axis.labels.first().cloned(),
            },
            axis,
            weights: None,
        });
        Ok((Ground::Matrix(costs), members))
    }
}

impl Problem {
    pub(super) fn with_costs<T>(&self, work: impl FnOnce(&dyn Costs) -> Result<T>) -> Result<T> {
        match &self.ground {
            Ground::Clouds(clouds, _) => work(clouds),
            Ground::Grid(grid) => work(grid),
            Ground::Matrix(costs) => work(&CostMatrix::new(costs.matrix()?)?),
        }
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cloud(cloud) => cloud.fmt(f),
            Self::Grid { shape } => write!(f, "masses on a grid of shape {shape:?}"),
            Self::Matrix { points, first_label: None } => write!(f, "{points} points"),
            Self::Matrix { points, first_label: Some(label) } => {
                write!(f, "{points} points, labelled {label:?} and so on")
            }
        }
    }
}
