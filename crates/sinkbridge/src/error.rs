use crate::{Discretisation, gaussian, kernels, samplers, sde, sinkhorn};

/// The error of whichever layer failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// From the Gaussian layer. Its `Input` also holds the bad arguments that this crate finds by itself.
    #[error(transparent)]
    Gaussian(#[from] gaussian::Error),
    /// From the finite solver.
    #[error(transparent)]
    Sinkhorn(#[from] sinkhorn::Error),
    /// A checkpoint could not be read or written.
    #[error("the checkpoint {}: {cause}", path.display())]
    Checkpoint {
        /// Its file.
        path: std::path::PathBuf,
        /// What went wrong.
        cause: crate::CheckpointError,
    },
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
        costs: Option<Box<crate::LegCosts>>,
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
    /// A bridge between densities was asked about a point far outside its marginal.
    #[error(
        "row {row} of the points is so far outside its marginal that the law of the other member lies \
         beyond the points that stand for it; ask about points nearer to the mass"
    )]
    BeyondMass {
        /// The first such row, from 0.
        row: usize,
    },
    /// Both a reference and an ε, a shape or a factor for the noise were given.
    #[error(
        "give a reference or its noise, or else epsilon, a shape and a noise factor, but not both"
    )]
    TwoReferences,
    /// Paths between two snapshots would be decided by rounding.
    #[error(
        "two snapshots are millions of times further apart than the noise reaches; subtract their \
         shift, or give the reference a drift that covers it"
    )]
    TooFarApart,
    /// The stored parts of a bridge or a time course do not belong together, in this way.
    #[error("{0}; give parts that come from one bridge or time course")]
    PartsDiffer(&'static str),
    /// The points of a first snapshot cannot be found from their whitened form.
    #[error(
        "the reference forgets where it starts, so the first snapshot cannot be found from its \
         whitened points; solve the time course again"
    )]
    PointsLost,
    /// A shape of noise has a name that is not known.
    #[error("shape is {0:?}, but must be \"bounded\", \"isotropic\", \"root\" or \"covariance\"")]
    UnknownShape(String),
    /// A time is not that of a snapshot.
    #[error("no snapshot is at the time {time}; they are at {times:?}")]
    NoSnapshot {
        /// That time.
        time: f64,
        /// Those of the snapshots.
        times: Vec<f64>,
    },
    /// Two times are in the wrong order.
    #[error("the time {earlier} is after {later}: descendants come later, and ancestors earlier")]
    TimesReversed {
        /// The one that should be the earlier.
        earlier: f64,
        /// The other.
        later: f64,
    },
    /// A population leads to no points.
    #[error(
        "a population has no lineage to follow: it has no weight, or an unbalanced coupling leaves it no mass"
    )]
    NoLineage,
    /// A leg, or its growth, was asked for where none follows.
    #[error("no snapshot follows the last one, so it has no leg and no growth rates")]
    LastSnapshot,
    /// There is no snapshot between two others.
    #[error("leaving out a time takes at least three snapshots")]
    NothingToHoldOut,
}

impl From<kernels::Error> for Error {
    fn from(error: kernels::Error) -> Self {
        Self::Gaussian(error.into())
    }
}
