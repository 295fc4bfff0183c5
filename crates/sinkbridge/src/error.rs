use crate::{gaussian, sinkhorn};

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
}
