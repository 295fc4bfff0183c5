use crate::{gaussian, sde, sinkhorn};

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
        cause: sinkhorn::Error,
    },
    /// Both a reference and an ε were given.
    #[error("give a reference or epsilon, not both: the reference sets epsilon")]
    TwoReferences,
}
