//! What goes out to the blocks.

use std::ops::Range;

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use crate::problem::centring::Centring;
use crate::{Error, Iterate, Record, Selection};

/// What many requests have in common: the weights, or a solution.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shared(pub(super) Held);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Held {
    /// The weights, and how the costs are centred for the solve.
    Weights([Vec<f64>; 2], Option<Centring>),
    Solution(Record),
}

/// One pass, for every block. That of an iteration holds one vector, the potential g.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request(pub(super) Task);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Task {
    // With the weights.
    Survey,
    Pass(Step),
    ExactPass(Step),
    SparsePlan { step: Step, selection: Selection },
    ColumnMinima { epsilon: f64, source_potential: Vec<f64>, targets: Vec<usize> },
    // With a solution.
    Marginals { exact_sums: bool },
    Apply(Rows),
    ApplyTranspose(Rows),
    TargetMeans { points: Option<Rows>, values: Option<Rows> },
    SourceMeans { points: Option<Rows>, values: Option<Rows> },
}

/// An [`Iterate`] without its weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Step {
    pub(super) target_potential: Vec<f64>,
    pub(super) target_tilt: f64,
    epsilon: f64,
    neglect: f64,
    rough: bool,
    tilt: f64,
    lists_potential: bool,
}

impl Step {
    pub(super) fn split(iterate: Iterate<'_>) -> ([Vec<f64>; 2], Self) {
        let Iterate { epsilon, neglect, rough, tilt, lists_potential, .. } = iterate;
        let (b, target_tilt) = iterate.leans_from.unwrap_or((iterate.target_weights, 0.0));
        let target_potential = iterate.target_potential.to_vec();
        (
            [iterate.source_weights.to_vec(), b.to_vec()],
            Self { target_potential, target_tilt, epsilon, neglect, rough, tilt, lists_potential },
        )
    }

    pub(super) fn with<'a>(&'a self, weights: [&'a [f64]; 2]) -> Iterate<'a> {
        let Self { epsilon, neglect, rough, tilt, lists_potential, .. } = *self;
        Iterate {
            neglect,
            rough,
            tilt,
            lists_potential,
            ..Iterate::new(epsilon, weights, &self.target_potential)
        }
    }
}

/// A matrix, row by row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Rows {
    pub(super) count: usize,
    width: usize,
    pub(super) entries: Vec<f64>,
}

impl From<MatRef<'_, f64>> for Rows {
    fn from(matrix: MatRef<'_, f64>) -> Self {
        let entries = matrix.row_iter().flat_map(|row| row.iter().copied()).collect();
        Self { count: matrix.nrows(), width: matrix.ncols(), entries }
    }
}

impl Rows {
    pub(super) fn whole(&self) -> Result<Mat<f64>, Error> {
        self.part(&(0..self.count))
    }

    pub(super) fn part(&self, rows: &Range<usize>) -> Result<Mat<f64>, Error> {
        let entries = self.entries.get(rows.start * self.width..rows.end * self.width);
        super::matrix(entries.unwrap_or_default(), (rows.len(), self.width))
    }
}
