//! The messages that go out to the blocks.

use std::ops::Range;

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};
use sinkbridge_kernels::Error as InputError;

use crate::driver::targets::tilted_targets;
use crate::problem::centring::Centring;
use crate::{Error, Iterate, Selection, Solution};

/// The large part of a message, which stays the same over many requests.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shared {
    /// How the blocks must move their clouds first, if these lie far apart.
    pub(super) centring: Option<Centring>,
    pub(super) subject: Subject,
}

/// What the requests are about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Subject {
    /// The weights a and b of a problem.
    Weights([Vec<f64>; 2]),
    Solution(Box<Solution>),
}

/// One task for every block. The request of an iteration holds a single vector, the potential g.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request(pub(super) Task);

/// A method of [`Geometry`](crate::Geometry), with its arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Task {
    // These tasks go with `Subject::Weights`.
    Survey,
    Pass(SentIterate),
    ExactPass(SentIterate),
    SparsePlan {
        iterate: SentIterate,
        selection: Selection,
    },
    ColumnMinima {
        epsilon: f64,
        source_potential: Vec<f64>,
        targets: Vec<usize>,
    },
    /// If the `values` are the targets themselves, they are left out, because each block has those already.
    Means {
        iterate: SentIterate,
        values: Option<SentMatrix>,
    },
    // These tasks go with `Subject::Solution`.
    PlanMarginals {
        exact_sums: bool,
    },
    Product(SentMatrix),
    TransposedProduct(SentMatrix),
}

/// An [`Iterate`] without its weights, which travel in [`Shared`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SentIterate {
    target_potential: Vec<f64>,
    /// The tilt of the targets, from which each block works out their weights at this potential.
    target_tilt: f64,
    epsilon: f64,
    neglect: f64,
    accuracy: f64,
    single_precision: bool,
    tilt: f64,
    lists_potential: bool,
}

impl SentIterate {
    /// The two parts in which `iterate` travels.
    pub(super) fn split(iterate: Iterate<'_>) -> (Subject, Self) {
        let Iterate { epsilon, neglect, accuracy, single_precision, tilt, lists_potential, .. } =
            iterate;
        let (b, target_tilt) = iterate.untilted_targets.unwrap_or((iterate.target_weights, 0.0));
        let target_potential = iterate.target_potential.to_vec();
        (
            Subject::Weights([iterate.source_weights.to_vec(), b.to_vec()]),
            Self {
                target_potential,
                target_tilt,
                epsilon,
                neglect,
                accuracy,
                single_precision,
                tilt,
                lists_potential,
            },
        )
    }

    /// Puts the iterate together again, with the weights `a` and the untilted weights `b`, and hands it to `work`.
    pub(super) fn with_weights<T>(
        &self,
        [a, b]: [&[f64]; 2],
        work: impl FnOnce(Iterate<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Self { epsilon, neglect, accuracy, single_precision, tilt, lists_potential, .. } =
            *self;
        InputError::check_size("g", "entries", self.target_potential.len(), b.len())?;
        let (b, _) = tilted_targets(b, &self.target_potential, self.target_tilt);
        let plain = Iterate::new(epsilon, [a, &b], &self.target_potential);
        work(Iterate { neglect, accuracy, single_precision, tilt, lists_potential, ..plain })
    }
}

/// A matrix whose entries are listed row by row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SentMatrix {
    width: usize,
    pub(super) entries: Vec<f64>,
}

impl From<MatRef<'_, f64>> for SentMatrix {
    fn from(matrix: MatRef<'_, f64>) -> Self {
        let entries = matrix.row_iter().flat_map(|row| row.iter().copied()).collect();
        Self { width: matrix.ncols(), entries }
    }
}

impl SentMatrix {
    /// These `rows` of the matrix. Fails if it lacks them.
    pub(super) fn rows(&self, rows: Range<usize>) -> Result<Mat<f64>, Error> {
        let entries = self
            .entries
            .get(rows.start.saturating_mul(self.width)..rows.end.saturating_mul(self.width));
        matrix(entries.unwrap_or_default(), (rows.len(), self.width))
    }
}

/// The matrix whose `entries` are listed row by row. Fails unless they fill its shape.
pub(super) fn matrix(entries: &[f64], (rows, columns): (usize, usize)) -> Result<Mat<f64>, Error> {
    InputError::check_size("the message", "entries", entries.len(), rows.saturating_mul(columns))?;
    Ok(MatRef::from_row_major_slice(entries, rows, columns).to_owned())
}
