//! Schrödinger bridges by Sinkhorn's iteration, in two halves.
//!
//! - [`solve`] finds the entropic transport plan between finite marginals, for a [`CostMatrix`],
//!   [`SparseCosts`], [`PointClouds`], [`MetricClouds`], a [`Grid`] or a [`ReferenceKernel`]. It returns
//!   `Ok` only for a plan whose marginals it has verified. [`solve_batch`], [`divergence`] and
//!   [`barycenter`] are built on it, and [`cluster`] spreads it over machines.
//! - [`Ipf`] is the textbook iteration, one half-bridge at a time, on any family of kernels that
//!   is closed under Bayes' rule.
//!
//! Labels such as S4 name statements in `docs/mathematics.md`.
//!
//! ```
//! use sinkbridge_sinkhorn::{Marginals, Options, PointClouds, faer, solve};
//!
//! let points = faer::mat![[0.0], [1.0]];
//! let costs = PointClouds::new(points.as_ref(), points.as_ref())?;
//! let options = Options { epsilon: Some(1.0), ..Options::default() };
//! let solution = solve(&costs, &Marginals::uniform(2, 2)?, &options)?;
//!
//! assert!((solution.transport_cost() - 0.26894142).abs() < 1e-8);
//! let plan = solution.plan(&costs)?.to_dense()?;
//! assert!((plan[(0, 0)] - 0.36552929).abs() < 1e-8);
//! # Ok::<(), sinkbridge_sinkhorn::Error>(())
//! ```
//!
//! Large problems run on the current rayon pool; choose one with `ThreadPool::install`. The result
//! has the same bits for any number of threads.

mod anderson;
mod barycenter;
mod batch;
mod blocks;
mod centring;
mod clouds;
pub mod cluster;
mod conditional;
mod costs;
mod default_epsilon;
mod divergence;
mod driver;
mod error;
mod geometry;
mod grid;
mod ipf;
pub mod labels;
mod marginals;
mod median;
mod options;
mod penalty;
mod plan;
mod precision;
mod rate;
mod record;
mod relaxed;
mod room;
mod scalings;
mod side;
mod solution;
mod solve;
mod sparse;
mod support;
pub mod table;
mod tiled;
mod tilt;

pub use barycenter::{Barycenter, BarycenterOptions, barycenter, barycenter_observed};
pub use batch::{BatchError, BatchProblem, solve_batch, solve_batch_observed};
pub use blocks::uses_threads;
pub use clouds::{Metric, MetricClouds, PairCost, PointClouds};
pub use conditional::Conditional;
pub use costs::{CostMatrix, Costs, ReferenceKernel, Structure, VisitPart};
pub use divergence::{Divergence, divergence, divergence_observed};
pub use driver::drive;
pub use error::{Error, Failure};
pub use geometry::{
    Coarse, ExactPass, Geometry, Iterate, NewtonSystem, PassSums, Selection, SparsePlan, Survey,
};
pub use grid::Grid;
pub use ipf::{HalfBridge, Ipf, IpfError, Potentials, ProjectedStep, Trace, TraceStep};
pub use marginals::{Marginals, Totals};
pub use options::{Options, Progress, Start};
pub use penalty::Penalty;
pub use plan::{Moments, Plan, RoundedPlan};
pub use record::Record;
pub use side::Side;
pub use solution::Solution;
use solve::geometry_of;
pub use solve::{solve, solve_keeping_starts, solve_observed};
pub use sparse::SparseCosts;
pub use tiled::Tiled;
pub use {faer, rand, sinkbridge_kernels as kernels};
