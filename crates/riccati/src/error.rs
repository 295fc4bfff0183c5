use faer::{Mat, c64};
use sinkbridge_dense::MatrixError;

use crate::Time;

/// Bad input, or the reason why an equation has no solution of the kind asked for.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A matrix cannot be used.
    #[error(transparent)]
    Matrix(#[from] MatrixError),
    /// A number is outside its domain.
    #[error(
        "{argument}{} is {value:?}, but must be {requirement}",
        index.map(|index| format!("[{index}]")).unwrap_or_default()
    )]
    Value {
        /// The name of the argument.
        argument: &'static str,
        /// Where the number stands, if the argument is a list.
        index: Option<usize>,
        /// The number.
        value: f64,
        /// What it must be.
        requirement: &'static str,
    },
    /// A result, or a step on the way to it, is beyond the range or precision of `f64`.
    #[error("{what} is beyond the range or precision of 64-bit floats")]
    Overflow {
        /// The result.
        what: &'static str,
    },
    /// Rounding would decide a result of the general map.
    #[error(
        "{what} is lost to rounding, of the input or on the way; take fewer steps, or remove \
         the growing modes that s does not observe or r does not excite"
    )]
    PrecisionLost {
        /// The result.
        what: &'static str,
    },
    /// No feedback makes the closed loop stable, or none that rounding would leave so.
    #[error(
        "no stabilising solution: to working precision, (a, b) is not stabilisable, because b \
         cannot move a mode of a that is not stable"
    )]
    NotStabilisable,
    /// The system can be stabilised, but not by a solution of the equation. The usual causes are a
    /// mode on the boundary that the cost does not see, and an indefinite cost.
    #[error(
        "no stabilising solution: to working precision, the equation has an eigenvalue on the {}; \
         look for a mode there that q does not weigh, or a cost that is not bounded below",
        time.boundary()
    )]
    Marginal {
        /// Which boundary it is.
        time: Time,
    },
    /// The matrix R + B'XB, which the discrete equation inverts, is singular.
    #[error(
        "no stabilising solution: r + b'xb is singular to working precision, so the gain is not \
         determined; some input is free of cost and leaves the cost of the state unchanged"
    )]
    SingularWeight,
    /// A solution seems to exist, but refinement does not settle on it.
    #[error("the equation is too ill-conditioned: the relative error of x stays near {error:.1e}")]
    IllConditioned {
        /// The relative size of the last correction, or of the residual.
        error: f64,
    },
    /// No solution was found, and no reason why there should be none.
    #[error(
        "the equation is too ill-conditioned to solve in 64-bit floats, though no mode was found \
         that rules out a stabilising solution"
    )]
    Unresolved,
    /// A Lyapunov equation has no solution, or many.
    #[error(
        "no unique solution: to working precision, the eigenvalues {} and {} of a are mirror \
         images in the {}",
        eigenvalues[0],
        eigenvalues[1],
        time.boundary()
    )]
    NotUnique {
        /// Which boundary it is.
        time: Time,
        /// The pair of eigenvalues nearest to being mirror images. They may be the same one.
        eigenvalues: [c64; 2],
    },
    /// The general map has no fixed point with a stable closed loop.
    #[error(
        "the map has no stabilising fixed point: to working precision, (a, s) is not detectable, \
         or a has a mode on the unit circle that r does not excite"
    )]
    NoFixedPoint,
}

impl Error {
    pub(crate) fn scalar(argument: &'static str, value: f64, requirement: &'static str) -> Self {
        Self::Value { argument, index: None, value, requirement }
    }
}

/// `result` if it exists and is finite, or else [`Error::Overflow`].
pub(crate) fn finite(
    what: &'static str,
    result: impl Into<Option<Mat<f64>>>,
) -> Result<Mat<f64>, Error> {
    result.into().filter(|matrix| matrix.is_all_finite()).ok_or(Error::Overflow { what })
}
