use crate::{Discretisation, gaussian, kernels, samplers, sde, sinkhorn};

/// The error of whichever layer failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// From the Gaussian layer.
    #[error(transparent)]
    Gaussian(#[from] gaussian::Error),
    /// From the finite solver.
    #[error(transparent)]
    Sinkhorn(#[from] sinkhorn::Error),
    /// From the layer of diffusions.
    #[error(transparent)]
    Sde(#[from] sde::Error),
    /// The finite solver failed between two snapshots, which it calls x and y, with weights a and b.
    #[error("from t = {start} to {end}: {cause}")]
    Leg {
        /// The time of the first snapshot.
        start: f64,
        /// The time of the second.
        end: f64,
        /// The costs, if the solve began: those of the last state that `cause` may carry.
        costs: Option<Box<sinkhorn::PointClouds>>,
        /// Its error.
        cause: Box<sinkhorn::Error>,
    },
    /// A marginal that is given by its density could not be explored.
    #[error("the {side} marginal: {cause}")]
    Marginal {
        /// Which.
        side: &'static str,
        /// The error of the sampler or of the potential.
        cause: samplers::Error,
    },
    /// The points allowed are too few for a bridge between densities.
    #[error(
        "the discretisation error is about {:.2}, above the {allowed} allowed; allow more points, \
         more noise or more error",
        found.greatest()
    )]
    TooCoarse {
        /// The estimate.
        found: Discretisation,
        /// The limit.
        allowed: f64,
    },
    /// No grid of the size allowed holds the mass of a density.
    #[error(
        "the mass of the {side} marginal does not fit a grid of {points} points; allow more, \
         if it is finite and its modes are only far apart"
    )]
    NoGrid {
        /// Which.
        side: &'static str,
        /// The limit.
        points: usize,
    },
    /// Both a reference and an ε were given.
    #[error("give a reference or epsilon, not both: the reference sets epsilon")]
    TwoReferences,
}

impl From<kernels::Error> for Error {
    fn from(error: kernels::Error) -> Self {
        Self::Gaussian(error.into())
    }
}
