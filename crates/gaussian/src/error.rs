use faer::MatRef;
use faer::mat::AsMatRef;
use sinkbridge_dense::MatrixError;

/// Bad input, or a result that does not exist.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A matrix has the wrong shape, or is not finite, symmetric or semi-definite.
    #[error(transparent)]
    Matrix(#[from] MatrixError),
    /// A number, a vector or a dimension is bad, or a result is too large to allocate.
    #[error(transparent)]
    Input(#[from] sinkbridge_kernels::Error),
    /// The Riccati map behind the Sinkhorn iterates failed.
    #[error(transparent)]
    Riccati(#[from] sinkbridge_riccati::Error),
    /// A result needs the inverse of a singular covariance.
    #[error("{matrix} is singular, but must be positive definite for {purpose}")]
    Singular {
        /// The name of the covariance.
        matrix: &'static str,
        /// The result.
        purpose: &'static str,
    },
    /// A result is beyond the range of `f64`.
    #[error("{what} is beyond the range of 64-bit floats")]
    Overflow {
        /// The result.
        what: &'static str,
    },
    /// The bounds on a covariance contradict each other.
    #[error("the lower bound on the covariance of the {side} exceeds its upper bound")]
    CrossedBounds {
        /// The marginal.
        side: &'static str,
    },
    /// A part that was computed earlier does not belong with the others.
    #[error("{part} does not fit: it must be {requirement}")]
    Misfit {
        /// The part.
        part: &'static str,
        /// What it must be.
        requirement: &'static str,
    },
    /// No feedback was found that steers a system to its target.
    #[error(
        "the best feedback that was found misses the target by {misfit:.1e} of its spread: in discrete time the target may be tighter than \
         the noise of the last steps allows, or wider than a singular A leaves room for; otherwise the inputs are too weak, or the noise too small for so long a horizon"
    )]
    OutOfReach {
        /// The error of the last mean and covariance, in units of the deviations of the target.
        misfit: f64,
    },
    /// The iteration for a barycenter did not settle.
    #[error("the barycenter still moves by a relative {change:.1e} after {iterations} iterations")]
    NotConverged {
        /// The last relative change of its factor.
        change: f64,
        /// The iterations made.
        iterations: usize,
    },
}

impl Error {
    /// Fails with [`Error::Overflow`] unless the computed `values` are finite.
    pub(crate) fn check_range(
        what: &'static str,
        values: impl AsMatRef<T = f64>,
    ) -> Result<(), Self> {
        if values.as_mat_ref().is_all_finite() { Ok(()) } else { Err(Self::Overflow { what }) }
    }

    /// The computed `value`, or [`Error::Overflow`] if it is not finite.
    pub(crate) fn finite(what: &'static str, value: f64) -> Result<f64, Self> {
        Self::check_range(what, MatRef::from_ref(&value)).map(|()| value)
    }

    /// Fails with [`Error::Misfit`] unless the `part` `fits` its `requirement`.
    pub(crate) fn check_part(
        part: &'static str,
        requirement: &'static str,
        fits: bool,
    ) -> Result<(), Self> {
        if fits { Ok(()) } else { Err(Self::Misfit { part, requirement }) }
    }

    /// Fails unless `argument` has the `expected` dimension.
    pub(crate) fn check_dimension(
        argument: &'static str,
        found: usize,
        expected: usize,
    ) -> Result<(), Self> {
        Ok(sinkbridge_kernels::Error::check_size(argument, "dimensions", found, expected)?)
    }
}
