//! Why a table cannot be fitted.

use std::fmt;

use super::Fit;
use crate::Failure;
use crate::error::twelve_digits;

/// Some entries of one margin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entries {
    /// The place of the margin among the margins.
    pub margin: usize,
    /// The name of the margin.
    pub name: String,
    /// The places of the entries among its totals.
    pub indices: Vec<usize>,
    /// The entries in words, such as `row 3` or `origin "Leith"`.
    pub labels: Vec<String>,
}

impl fmt::Display for Entries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", list(&self.labels), self.name)
    }
}

/// Why a fit stopped short of its tolerance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The factors grew further than any table with these margins would allow.
    Contradiction,
    /// A reason that any solve can have.
    Short(Failure),
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Contradiction => "the margins contradict each other or the zeros of the seed",
            Self::Short(Failure::OutOfIterations) => {
                "out of iterations (allow more, unless the margins contradict each other or the seed)"
            }
            Self::Short(Failure::PrecisionLimit) => {
                "at the limit of float precision (raise the tolerance)"
            }
            Self::Short(Failure::Cancelled) => "cancelled",
        })
    }
}

/// Why there is no fit.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option has a bad value, or the problem is too large.
    #[error(transparent)]
    Input(#[from] sinkbridge_kernels::Error),
    /// The seed or a margin is malformed.
    #[error("{table}: {fault}")]
    Malformed {
        /// The name of the table.
        table: String,
        /// What is wrong with it, and where.
        fault: String,
    },
    /// The seed and a margin do not have the same categories.
    #[error("the categories of {axis:?} differ: {}", unshared(tables, only_in))]
    CategoriesDiffer {
        /// The name of the axis.
        axis: String,
        /// The names of the seed and the margin.
        tables: [String; 2],
        /// The categories that each has alone.
        only_in: Box<[Vec<String>; 2]>,
    },
    /// Two margins have different grand totals.
    #[error(
        "the totals differ: {} sums to {} and {} to {}; make them equal, or ask to rescale them",
        margins[0], figure(totals[0]), margins[1], figure(totals[1])
    )]
    TotalsDiffer {
        /// Their names.
        margins: [String; 2],
        /// Their sums.
        totals: [f64; 2],
    },
    /// Two margins differ on the axes that they share, by more than the tolerance.
    #[error(
        "infeasible: {} and {} disagree on the axes that they share, most at {place}, \
         where they sum to {} and {}",
        margins[0], margins[1], figure(totals[0]), figure(totals[1])
    )]
    MarginsDisagree {
        /// Their names.
        margins: [String; 2],
        /// The categories at which they differ most.
        place: String,
        /// Their sums there.
        totals: [f64; 2],
    },
    /// The zeros of the seed leave some entries of a margin too little room.
    #[error("infeasible: {entries} must hold {}, but {}", figure(*mass), room(partners, *capacity))]
    Infeasible {
        /// The entries that cannot be filled.
        entries: Box<Entries>,
        /// The entries of the other margin with which they share a positive cell, if there are any.
        partners: Option<Box<Entries>>,
        /// The sum of `entries`.
        mass: f64,
        /// The sum of `partners`.
        capacity: f64,
    },
    /// The fit stopped short of its tolerance.
    #[error(
        "not converged, {reason}: the marginal error is {:.2e} after {} iterations, and the tolerance \
         is {tolerance:e}; the worst margin is {}, where {} sums to {} in place of {}",
        last.marginal_error(), last.iterations,
        worst.name, list(&worst.labels), figure(*found), figure(*wanted)
    )]
    NotConverged {
        /// Why it stopped.
        reason: Stop,
        /// The tolerance that it missed.
        tolerance: f64,
        /// The worst entry of the worst margin.
        worst: Box<Entries>,
        /// The sum of the last table there.
        found: f64,
        /// The total there.
        wanted: f64,
        /// The last state. Its table, taken as the seed, resumes the fit.
        last: Box<Fit>,
    },
    /// The table cannot be rounded to whole numbers with these margins.
    #[error("cannot round to integers: {0}")]
    Rounding(String),
    /// The finite solver failed on a two-way table in another way.
    #[error(transparent)]
    Solver(Box<crate::Error>),
}

impl Error {
    pub(super) fn malformed(table: &str, fault: impl Into<String>) -> Self {
        Self::Malformed { table: table.to_owned(), fault: fault.into() }
    }
}

fn room(partners: &Option<Box<Entries>>, capacity: f64) -> String {
    match partners {
        Some(partners) => {
            format!("the seed reaches only {partners} from there, with {}", figure(capacity))
        }
        None => "each cell there is absent, or 0 in the seed or in another margin".to_owned(),
    }
}

/// The first few of `items`.
fn list(items: &[String]) -> String {
    const SHOWN: usize = 8;

    match items.len() {
        0..=SHOWN => items.join(", "),
        count => format!("{} and {} more", items[..SHOWN].join(", "), count - SHOWN),
    }
}

fn unshared(tables: &[String; 2], only_in: &[Vec<String>; 2]) -> String {
    let side = |table: usize| {
        let quoted: Vec<String> = only_in[table].iter().map(|label| format!("{label:?}")).collect();
        format!("{} has {}, which {} lacks", tables[table], list(&quoted), tables[1 - table])
    };
    (0..2).filter(|&table| !only_in[table].is_empty()).map(side).collect::<Vec<_>>().join("; ")
}

/// A sum without the noise of its last digits.
fn figure(sum: f64) -> String {
    format!("{:?}", twelve_digits(sum)).trim_end_matches(".0").to_owned()
}
