//! Schrödinger bridges and entropic optimal transport: given two distributions and a reference
//! kernel, the most likely coupling between them.
//!
//! This crate re-exports each layer, and holds what needs two of them. Every layer is also a crate
//! that can be used alone.
//!
//! ```
//! use sinkbridge::faer::mat;
//! use sinkbridge::sinkhorn::{Marginals, Options, PointClouds, solve};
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
//! # Ok::<(), sinkbridge::sinkhorn::Error>(())
//! ```

mod course;
mod densities;
mod error;
mod models;
mod principal_plane;
mod snapshots;
mod store;
mod training;

pub use course::{CourseProblem, Growth, TimeCourse, WeightedPaths};
pub use densities::{
    ContinuousBridge, ContinuousMarginal, ContinuousOptions, ContinuousParts, Discretisation,
    GridParts, NodeParts,
};
pub use error::Error;
pub use faer;
pub use models::SdeModel;
pub use models::{GaussianModel, KernelModel, Shorthand};
pub use principal_plane::PrincipalPlane;
pub use rand;
pub use sinkbridge_dense as dense;
pub use sinkbridge_gaussian as gaussian;
pub use sinkbridge_kernels as kernels;
pub use sinkbridge_riccati as riccati;
pub use sinkbridge_samplers as samplers;
pub use sinkbridge_sde as sde;
pub use sinkbridge_simd as simd;
pub use sinkbridge_sinkhorn as sinkhorn;
pub use snapshots::LegCosts;
pub use snapshots::LegProblem;
pub use snapshots::noise::{
    ChosenNoise, Estimate, Misfit, NoiseCandidates, NoiseChoice, NoiseShape, Trial, choose_noise,
    choose_noise_observed,
};
pub use snapshots::{
    BridgeOptions, CloudBridge, CloudCoupling, Snapshot, bridge_from_solutions, bridge_snapshots,
    bridge_snapshots_observed,
};
pub use snapshots::{bridge_mixtures, couple_mixtures};
pub use store::{Checkpoint, CheckpointError};
pub use training::{TrainingBatch, training_batch};
