//! Schrödinger bridges and entropic optimal transport: given two distributions and a reference
//! kernel, the most likely coupling between them.
//!
//! ```
//! use sinkbridge::faer::mat;
//! use sinkbridge::{Marginals, Options, PointClouds, solve};
//!
//! let x = mat![[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]];
//! let y = mat![[2.0, 0.0], [2.0, 1.0]];
//! let costs = PointClouds::new(x.as_ref(), y.as_ref())?;
//! let solution = solve(&costs, &Marginals::uniform(3, 2)?, &Options::default())?;
//! assert!(solution.marginal_error() <= 1e-6);
//!
//! // Where each source goes on average, without forming the plan.
//! let destinations = solution.plan(&costs)?.apply(y.as_ref())? * 3.0;
//! assert!(destinations[(2, 1)] > 0.99);
//! # Ok::<(), sinkbridge::Error>(())
//! ```
//!
//! This crate re-exports each layer as a module, and holds what needs two of them. Each layer is a
//! Cargo feature, and all but `gpu` are on by default.
//!
//! | features | what they give |
//! | --- | --- |
//! | `sinkhorn` | [`solve`], the rest of the finite solver in [`sinkhorn`], and [`Checkpoint`] |
//! | `gpu` | The GPUs that [`device`] opens, and the module `gpu` |
//! | `riccati` | Riccati and Lyapunov equations, in [`riccati`] |
//! | `gaussian` | Gaussian laws and their bridges, in [`gaussian`], and [`GaussianModel`] |
//! | `sde` | Linear diffusions, in [`sde`], and [`SdeModel`] |
//! | `samplers` | Gibbs loops and the proximal sampler, in [`samplers`] |
//! | `sinkhorn` and `sde` | [`bridge_snapshots`], [`fit_snapshots`], [`DisplacementInterpolation`], [`TimeCourse`], [`learn_reference`], [`GridChain`], [`LinearisedBridge`], [`bridge_mixtures`] and [`training_batch`] |
//! | `sinkhorn`, `sde` and `samplers` | [`ContinuousBridge`], between densities |

#[cfg(all(feature = "sinkhorn", feature = "sde"))]
mod course;
#[cfg(all(feature = "sinkhorn", feature = "sde", feature = "samplers"))]
mod densities;
#[cfg(all(feature = "sinkhorn", feature = "sde"))]
mod descent;
#[cfg(feature = "sinkhorn")]
mod devices;
#[cfg(all(feature = "sinkhorn", feature = "sde"))]
mod diffusions;
mod error;
#[cfg(all(feature = "sinkhorn", feature = "sde"))]
mod fitted;
#[cfg(all(feature = "sinkhorn", feature = "sde"))]
mod learnt;
#[cfg(feature = "gaussian")]
mod models;
#[cfg(feature = "gaussian")]
mod principal_plane;
#[cfg(all(feature = "sinkhorn", feature = "sde"))]
mod snapshots;
#[cfg(feature = "sinkhorn")]
mod store;
#[cfg(all(feature = "sinkhorn", feature = "sde"))]
mod training;

// The layers, and the crates that their signatures name.
#[cfg(feature = "gaussian")]
pub use sinkbridge_gaussian as gaussian;
#[cfg(feature = "gpu")]
pub use sinkbridge_gpu as gpu;
#[cfg(feature = "riccati")]
pub use sinkbridge_riccati as riccati;
#[cfg(feature = "samplers")]
pub use sinkbridge_samplers as samplers;
#[cfg(feature = "sde")]
pub use sinkbridge_sde as sde;
#[cfg(feature = "sinkhorn")]
pub use sinkbridge_sinkhorn as sinkhorn;
pub use {faer, rand, sinkbridge_kernels as kernels};

// What a first solve needs.
#[cfg(feature = "sinkhorn")]
#[doc(inline)]
pub use sinkbridge_sinkhorn::{
    CostMatrix, Marginals, Options, Plan, PointClouds, Side, Solution, solve,
};

// What this crate adds.
#[cfg(all(feature = "sinkhorn", feature = "sde", feature = "samplers"))]
pub use densities::{
    ContinuousBridge, ContinuousMarginal, ContinuousOptions, ContinuousParts, Discretisation,
};
#[cfg(feature = "sinkhorn")]
pub use devices::device;
pub use error::Error;
#[cfg(feature = "sde")]
pub use models::SdeModel;
#[cfg(feature = "gaussian")]
pub use models::{GaussianModel, KernelModel, Shorthand};
#[cfg(feature = "riccati")]
pub use sinkbridge_dense::MatrixError;
#[cfg(feature = "sinkhorn")]
pub use store::{Checkpoint, CheckpointError};
#[cfg(all(feature = "sinkhorn", feature = "sde"))]
pub use {
    course::{CourseParts, CourseProblem, Growth, TimeCourse, WeightedPaths},
    diffusions::{GridBridge, GridChain, LinearisedBridge},
    fitted::{FitOptions, FittedBridge, fit_leg, fit_snapshots},
    learnt::{Basis, Drifts, Family, Learning, LearntSde, learn_reference},
    snapshots::noise::{
        ChosenNoise, Estimate, Misfit, NoiseCandidates, NoiseChoice, NoiseShape, Trial,
        choose_noise, choose_noise_observed,
    },
    snapshots::{
        BridgeOptions, CloudBridge, CloudCoupling, DisplacementInterpolation, LegCosts, LegProblem,
        Snapshot, bridge_mixtures, bridge_snapshots, bridge_snapshots_observed, couple_mixtures,
    },
    training::{TrainingBatch, training_batch},
};

// Helpers of the command and the Python module, which may change in any release.
#[cfg(feature = "gaussian")]
#[doc(hidden)]
pub use {principal_plane::PrincipalPlane, sinkbridge_dense as dense};
