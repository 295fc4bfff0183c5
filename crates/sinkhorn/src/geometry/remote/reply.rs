//! The messages that come back from the blocks, and how they are merged.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::geometry::PartialSurvey;
use crate::parallel::{added, joined};
use crate::{Error, ExactPass, SparsePlan};

/// The answer for some consecutive rows. The reply to an iteration holds a single vector, the column sums.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    pub(super) rows: Range<usize>,
    pub(super) answer: Answer,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Answer {
    Survey(PartialSurvey),
    /// A pass, and the work that it took. Its source potential is empty unless it was an exact pass.
    Pass {
        pass: ExactPass,
        work: f64,
    },
    /// The large entries of the plan, or `None` if they are more than `most`.
    SparsePlan {
        plan: Option<SparsePlan>,
        most: usize,
    },
    /// The soft minimum at this ε down each wanted column. It is NaN if none of the rows has weight and is allowed.
    Minima {
        epsilon: f64,
        minima: Vec<f64>,
    },
    /// Numbers for each of the sources, which merging joins, and for each of the targets, which merging adds.
    Vectors {
        of_sources: Vec<f64>,
        of_targets: Vec<f64>,
    },
}

pub(super) fn mismatch() -> Error {
    Error::geometry("the replies must answer one request, for each row once and in order")
}

impl Reply {
    /// The reply for these rows together with the `later` ones. Fails unless those follow straight after these, and
    /// answer the same kind of request.
    pub fn merge(self, later: Self) -> Result<Self, Error> {
        if self.rows.end != later.rows.start || self.answer.columns() != later.answer.columns() {
            return Err(mismatch());
        }
        Ok(Self { rows: self.rows.start..later.rows.end, answer: self.answer.merge(later.answer)? })
    }
}

impl Answer {
    /// The length of the vector over the columns, which must be the same in the answers of all blocks.
    fn columns(&self) -> Option<usize> {
        match self {
            Self::Survey(survey) => Some(survey.column_minima.len()),
            Self::Pass { pass, .. } => Some(pass.sums.columns.len()),
            Self::Minima { minima, .. } => Some(minima.len()),
            Self::Vectors { of_targets, .. } => Some(of_targets.len()),
            Self::SparsePlan { .. } => None,
        }
    }

    fn merge(self, later: Self) -> Result<Self, Error> {
        Ok(match (self, later) {
            (Self::Survey(first), Self::Survey(second)) => Self::Survey(first.merge(second)),
            (Self::Pass { pass: first, work }, Self::Pass { pass: second, work: more }) => {
                let pass = ExactPass {
                    sums: first.sums + second.sums,
                    source_potential: joined(first.source_potential, second.source_potential),
                    uncertainty: first.uncertainty.max(second.uncertainty),
                    figure_uncertainty: first.figure_uncertainty.max(second.figure_uncertainty),
                };
                Self::Pass { pass, work: work + more }
            }
            (Self::SparsePlan { plan: first, most }, Self::SparsePlan { plan: second, .. }) => {
                let plan = first.zip(second).map(|(first, second)| SparsePlan {
                    entries: joined(first.entries, second.entries),
                    columns: added(first.columns, second.columns),
                    work: first.work + second.work,
                });
                Self::SparsePlan { plan: plan.filter(|plan| plan.entries.len() <= most), most }
            }
            (Self::Minima { epsilon, minima: first }, Self::Minima { minima: second, .. }) => {
                let minima =
                    first.into_iter().zip(second).map(|(x, y)| soft_minimum(x, y, epsilon));
                Self::Minima { epsilon, minima: minima.collect() }
            }
            (
                Self::Vectors { of_sources, of_targets },
                Self::Vectors { of_sources: next, of_targets: more },
            ) => Self::Vectors {
                of_sources: joined(of_sources, next),
                of_targets: added(of_targets, more),
            },
            _ => return Err(mismatch()),
        })
    }
}

/// −ε log(exp(−x/ε) + exp(−y/ε)). A NaN stands for an empty sum, and adds nothing.
fn soft_minimum(x: f64, y: f64, epsilon: f64) -> f64 {
    let least = x.min(y);
    let term = |value: f64| ((least - value) / epsilon).exp().max(0.0);
    least - epsilon * (term(x) + term(y)).ln()
}
