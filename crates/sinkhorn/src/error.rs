use std::fmt;

use crate::Solution;

/// One of the two marginals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The rows of the plan, with weights a.
    Source,
    /// The columns of the plan, with weights b.
    Target,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Source => "source (row)",
            Self::Target => "target (column)",
        })
    }
}

/// Why a solve stopped short of its tolerance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// It used all of [`Options::max_iterations`](crate::Options::max_iterations).
    OutOfIterations,
    /// Rounding in `f64` moves the marginals by more than the tolerance.
    PrecisionLimit,
    /// The observer cancelled it.
    Cancelled,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OutOfIterations => "out of iterations (allow more, or raise epsilon)",
            Self::PrecisionLimit => {
                "at the limit of float precision (raise epsilon or the tolerance)"
            }
            Self::Cancelled => "cancelled",
        })
    }
}

/// Why the finite solver gave no solution.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument has a bad value or shape, or a result is too large.
    #[error(transparent)]
    Input(#[from] sinkbridge_kernels::Error),
    /// The two marginals have different masses.
    #[error(
        "the totals differ: a sums to {} and b to {}; make them equal, or ask to normalize them",
        twelve_digits(*source_total),
        twelve_digits(*target_total)
    )]
    TotalsDiffer {
        /// The sum of a.
        source_total: f64,
        /// The sum of b.
        target_total: f64,
    },
    /// A point has mass, but no allowed partner that has any.
    #[error(
        "infeasible: {side} {index} has a positive weight, \
         but each of its partners has an infinite cost or no weight"
    )]
    Infeasible {
        /// The marginal to which it belongs.
        side: Side,
        /// Its index there.
        index: usize,
    },
    /// The solve stopped short of its tolerance.
    #[error(
        "not converged, {reason}: the marginal error is {:.2e} after {} iterations, \
         and the tolerance is {tolerance:e}{}",
        last.marginal_error(),
        last.iterations(),
        if *may_be_infeasible { "; the forbidden pairs may rule out these marginals" } else { "" }
    )]
    NotConverged {
        /// Why it stopped.
        reason: Failure,
        /// The tolerance that it missed.
        tolerance: f64,
        /// Whether some pairs are forbidden, so that a plan need not exist (S3).
        may_be_infeasible: bool,
        /// The last state, to inspect or to resume through [`Start`](crate::Start).
        last: Box<Solution>,
    },
    /// A plan was asked for on other costs than those that were solved.
    #[error("the costs are not the ones that were solved: were they changed after the solve?")]
    CostsChanged,
    /// The squared distance from a new point to the cloud, over ε, overflows.
    #[error("a point is too far from the cloud for this epsilon")]
    TooFar,
    /// A geometry of the caller's own failed to make a pass.
    #[error("the geometry failed: {0}")]
    Geometry(Box<dyn std::error::Error + Send + Sync>),
}

/// A total as the user thinks of it, without the rounding of its sum.
fn twelve_digits(total: f64) -> f64 {
    format!("{total:.11e}").parse().unwrap_or(total)
}
