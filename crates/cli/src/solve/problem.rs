//! The costs and the weights that the files and flags stand for.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use sinkbridge::kernels::{Error as InputError, Position};
use sinkbridge::sinkhorn::{
    CostMatrix, Costs, Error, Grid, Marginals, Metric, MetricClouds, Totals,
};

use crate::input::{self, Array, Cloud, Description, Source};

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
    metric: Metric,
    /// Take the two files as masses on one grid: pictures by their brightness, or arrays
    #[arg(long, conflicts_with_all = ["metric", "weights", "source_weights", "target_weights"])]
    grid: bool,
    /// In place of points, a matrix of costs with a row for each source; inf forbids a pair
    #[arg(long, value_name = "FILE", conflicts_with_all = ["source", "metric", "grid", "weights", "map"])]
    cost_matrix: Option<PathBuf>,
    /// A file with the weight of each source
    #[arg(long, value_name = "FILE", conflicts_with = "weights")]
    source_weights: Option<PathBuf>,
    /// A file with the weight of each target
    #[arg(long, value_name = "FILE", conflicts_with = "weights")]
    target_weights: Option<PathBuf>,
    /// Scale the weights of each side to the total 1 [default: the totals must be equal]
    #[arg(long)]
    normalize: bool,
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
    count: usize,
    /// One for each, or none.
    pub(super) labels: Vec<String>,
    weights: Option<Vec<f64>>,
    pub(super) reading: Reading,
}

/// What was read for one side, for the report.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Reading {
    Cloud(Description),
    Grid { shape: Vec<usize> },
    Matrix { points: usize, labelled: bool },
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
                let axis = (side.count, &side.labels[..]);
                side.weights =
                    Some(Array::read_along(&Source::open(path)?, &self.layout, &[axis])?);
            }
        }
        let [a, b] = sides.each_ref().map(|side| side.weights.as_deref());
        let totals = if self.normalize { Totals::Normalize } else { Totals::EQUAL };
        match Marginals::with_totals((sides[0].count, sides[1].count), a, b, totals) {
            Err(error @ Error::TotalsDiffer { .. }) => bail!("{error} with --normalize"),
            marginals => Ok(Problem { ground, marginals: marginals?, sides }),
        }
    }

    fn read_clouds(&self, [source, target]: [&Path; 2]) -> Result<(Ground, [Members; 2])> {
        let clouds = input::read_pair(source, target, &self.layout)?;
        let [x, y] = clouds.each_ref().map(|cloud| cloud.points.as_ref());
        let names = clouds[usize::from(clouds[0].names.is_empty())].names.clone();
        let ground = Ground::Clouds(MetricClouds::new(x, y, self.metric.clone())?, names);
        let members = |cloud: Cloud| Members {
            count: cloud.points.nrows(),
            reading: Reading::Cloud(cloud.describe()),
            labels: cloud.labels,
            weights: cloud.weights,
        };
        Ok((ground, clouds.map(members)))
    }

    fn read_grids(&self, [source, target]: [&Path; 2]) -> Result<(Ground, [Members; 2])> {
        let source = Source::open(source)?;
        let first = Array::read(&source, &self.layout)?;
        InputError::check_weights("the entry ", Position::of_vector(&first.values))
            .context(source.name)?;
        let axes = Vec::from_iter((0..first.shape.len()).map(|axis| first.axis(axis)));
        let second = Array::read_along(&Source::open(target)?, &self.layout, &axes)?;
        ensure!(!axes.is_empty(), "a grid needs an axis, but the files hold single numbers");

        // Cells are square, as pixels are, and the longest side runs from 0 to 1.
        let steps = first.shape.iter().fold(1, |steps, side| steps.max(side - 1)) as f64;
        let axis = |&side: &usize| (0..side).map(|cell| cell as f64 / steps).collect();
        let grid = Grid::new(first.shape.iter().map(axis).collect())?;
        let members = |weights: Vec<f64>| Members {
            count: weights.len(),
            labels: Vec::new(),
            weights: Some(weights),
            reading: Reading::Grid { shape: first.shape.clone() },
        };
        Ok((Ground::Grid(grid), [first.values, second].map(members)))
    }

    fn read_matrix(&self, path: &Path) -> Result<(Ground, [Members; 2])> {
        let source = Source::open(path)?;
        let costs = Array::read(&source, &self.layout)?;
        let is_matrix = costs.shape.len() == 2 && source.kind != input::Kind::Picture;
        ensure!(is_matrix, "{}: costs must be a table, or an array with two axes", source.name);
        let members = [0, 1].map(|axis| costs.axis(axis)).map(|(count, labels)| Members {
            count,
            labels: labels.to_vec(),
            weights: None,
            reading: Reading::Matrix { points: count, labelled: !labels.is_empty() },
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
            Self::Matrix { points, labelled } => {
                write!(f, "{points} points, {} labels", if *labelled { "with" } else { "without" })
            }
        }
    }
}
