use sinkbridge_dense::MatrixError;

use crate::chains::{LEAST_EFFECTIVE_SIZE, MOST_R_HAT};
use crate::{CallbackError, Chains};

/// Why a sampler gave no draws.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A number, a vector or a size is bad, or a result is too large to allocate.
    #[error(transparent)]
    Input(#[from] sinkbridge_kernels::Error),
    /// A matrix has the wrong shape, or is not finite, symmetric or semi-definite.
    #[error(transparent)]
    Matrix(#[from] MatrixError),
    /// An operation on Gaussian laws failed.
    #[error(transparent)]
    Gaussian(sinkbridge_gaussian::Error),
    /// The potential failed.
    #[error("the potential failed at x = {}: {cause}", abridged(point))]
    Potential {
        /// The point at which that happened.
        point: Vec<f64>,
        /// The error of the potential.
        cause: CallbackError,
    },
    /// The potential is NaN or −∞, or it is finite and its gradient has a NaN.
    #[error(
        "{what} is {value} at x = {}; the potential must be finite, or +inf where the density is 0",
        abridged(point)
    )]
    NotANumber {
        /// Which of the potential and its gradient is at fault.
        what: &'static str,
        /// The value that it has.
        value: f64,
        /// The point at which that happened.
        point: Vec<f64>,
    },
    /// A chain would start where the density is 0.
    #[error(
        "the potential is +inf at the start {}, which must be inside the support",
        abridged(point)
    )]
    OutsideSupport {
        /// The start.
        point: Vec<f64>,
    },
    /// The potential bends less or more than the bounds allow (M3).
    #[error(
        "the curvature bound {bound} is wrong, or the gradient is: from x = {} to {} the potential \
         bends {ratio:.7} times as much as {bound} does",
        abridged(&points[0]),
        abridged(&points[1])
    )]
    Curvature {
        /// The name of the bound: "a" or "b".
        bound: &'static str,
        /// The mean second derivative on the way, over that of the bound.
        ratio: f64,
        /// The ends of the way.
        points: [Vec<f64>; 2],
    },
    /// A chain went beyond 1e100.
    #[error("a chain has run off to {}: the mass of exp(-U) must be finite", abridged(point))]
    Escaped {
        /// The point that the chain has reached.
        point: Vec<f64>,
    },
    /// The chains disagree, or hold too few effective draws in the bulk or in the hardest places.
    #[error("the chains have not mixed: {}", diagnosis(.0))]
    NotMixed(Box<Chains>),
    /// The observer cancelled the run.
    #[error("the run was cancelled")]
    Cancelled,
}

impl From<sinkbridge_gaussian::Error> for Error {
    fn from(error: sinkbridge_gaussian::Error) -> Self {
        match error {
            sinkbridge_gaussian::Error::Input(cause) => cause.into(),
            sinkbridge_gaussian::Error::Matrix(cause) => cause.into(),
            error => Self::Gaussian(error),
        }
    }
}

/// The figures of `chains` that have not mixed, with the likely cause and its cure.
fn diagnosis(chains: &Chains) -> String {
    let mut figures = format!(
        "R-hat is {:.3} (at most {MOST_R_HAT} passes) and the effective sample size is {:.0} (at \
         least {LEAST_EFFECTIVE_SIZE})",
        chains.mixing().greatest_r_hat(),
        chains.mixing().least_effective_size()
    );
    if let Some(extremes) = chains.extremes {
        figures += &format!(
            ", and {:.0} for the steepest and furthest draws (at least {:.0})",
            extremes.effective_size, extremes.needed_size
        );
    }
    let advice = if chains.extremes.is_some_and(|extremes| extremes.span_many_scales) {
        "the scale of the density changes too much from place to place, as in a funnel, a spike, a \
         very heavy tail or at an edge where it is infinite; change the variables (the logarithm of \
         a scale, the non-centred form of a hierarchy) or take more draws, and look for separated \
         modes or a mass that is not finite"
    } else {
        "take more draws, and look for a wrong gradient, separated modes (give a start in each) or \
         a mass that is not finite"
    };
    format!("{figures}; {advice}")
}

/// The first coordinates of `point`.
fn abridged(point: &[f64]) -> String {
    const SHOWN: usize = 6;
    let shown: Vec<String> = point.iter().take(SHOWN).map(|x| format!("{x:.5e}")).collect();
    format!("[{}{}]", shown.join(", "), if point.len() > SHOWN { ", …" } else { "" })
}
