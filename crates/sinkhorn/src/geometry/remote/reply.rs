//! What comes back from the blocks, and how it adds up.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::geometry::tiled::Seen;
use crate::parallel::{added, joined};
use crate::{Error, ExactPass, SparsePlan};

/// The answer of some consecutive rows. That of an iteration holds one vector, the column sums.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    pub(super) rows: Range<usize>,
    pub(super) answer: Answer,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Answer {
    Seen(Seen),
    /// Only an exact pass has the potential.
    Pass(ExactPass),
    /// Unless it has more entries than the number.
    Plan(Option<SparsePlan>, usize),
    Vectors {
        joined: Vec<f64>,
        summed: Vec<f64>,
    },
    /// Unless the rows have no weight.
    Soft(Option<Soft>),
}

/// Soft minima over the rows, and any means under the weights that make them up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Soft {
    pub(super) epsilon: f64,
    /// NaN where no row is allowed.
    pub(super) minima: Vec<f64>,
    /// As many for each minimum.
    pub(super) means: Vec<f64>,
}

pub(super) fn mismatch() -> Error {
    Error::Unsupported("the replies must answer one request, for each row once and in order")
}

impl Reply {
    /// The answer for these rows and the `later` ones. Fails unless those follow these, and answer the same
    /// kind of request.
    pub fn merge(self, later: Self) -> Result<Self, Error> {
        if self.rows.end != later.rows.start || self.answer.size() != later.answer.size() {
            return Err(mismatch());
        }
        let answer = match (self.answer, later.answer) {
            (Answer::Seen(first), Answer::Seen(second)) => Answer::Seen(first.merge(second)),
            (Answer::Pass(first), Answer::Pass(second)) => Answer::Pass(ExactPass {
                sums: first.sums + second.sums,
                source_potential: joined(first.source_potential, second.source_potential),
                uncertainty: first.uncertainty.max(second.uncertainty),
            }),
            (Answer::Plan(first, most), Answer::Plan(second, _)) => {
                let plan = first.zip(second).map(|(first, second)| SparsePlan {
                    entries: joined(first.entries, second.entries),
                    columns: added(first.columns, second.columns),
                    work: first.work + second.work,
                });
                Answer::Plan(plan.filter(|plan| plan.entries.len() <= most), most)
            }
            (
                Answer::Vectors { joined: first, summed },
                Answer::Vectors { joined: second, summed: more },
            ) => Answer::Vectors { joined: joined(first, second), summed: added(summed, more) },
            (Answer::Soft(first), Answer::Soft(second)) => {
                Answer::Soft(first.into_iter().chain(second).reduce(Soft::merge))
            }
            _ => return Err(mismatch()),
        };
        Ok(Self { rows: self.rows.start..later.rows.end, answer })
    }
}

impl Answer {
    /// The length of the vector that is summed, where every block gives one.
    fn size(&self) -> Option<usize> {
        match self {
            Self::Seen(seen) => Some(seen.column_minima.len()),
            Self::Pass(pass) => Some(pass.sums.columns.len()),
            Self::Vectors { summed, .. } => Some(summed.len()),
            Self::Plan(..) | Self::Soft(_) => None,
        }
    }
}

impl Soft {
    fn merge(mut self, other: Self) -> Self {
        let width = self.means.len() / self.minima.len().max(1);
        for (at, (own, &theirs)) in self.minima.iter_mut().zip(&other.minima).enumerate() {
            let least = own.min(theirs);
            let weights =
                [*own, theirs].map(|minimum| ((least - minimum) / self.epsilon).exp().max(0.0));
            let total = weights[0] + weights[1];
            *own = least - self.epsilon * total.ln();
            // Where a part has no weight, its mean may be NaN.
            let term = |weight: f64, mean: f64| if weight == 0.0 { 0.0 } else { weight * mean };
            for (own, &theirs) in
                self.means.iter_mut().zip(&other.means).skip(at * width).take(width)
            {
                *own = (term(weights[0], *own) + term(weights[1], theirs)) / total;
            }
        }
        self
    }
}
