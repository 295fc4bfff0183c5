//! One problem between clouds on several machines.
//!
//! Each worker holds a [`Block`], which has some of the sources and all the targets. A [`Cluster`] stands in for the
//! costs in any call of this crate. Its geometry turns each pass into a [`Request`], which the caller's [`Workers`]
//! carry to the blocks. They [`merge`](Reply::merge) the replies, and the driver goes on as on one machine.
//!
//! The messages implement serde's traits, for any format that keeps NaN and infinities. Both ends must run the same
//! release.
//!
//! ```
//! use sinkbridge_sinkhorn::cluster::{Block, Cluster, Reply, Request, Shared, WorkerError, Workers};
//! use sinkbridge_sinkhorn::{Marginals, MetricClouds, Options, PointClouds, solve};
//!
//! struct InTurn([Block; 2]);
//!
//! impl Workers for InTurn {
//!     fn ask(&self, shared: &Shared, request: &Request) -> Result<Reply, WorkerError> {
//!         let [first, second] = self.0.each_ref().map(|block| block.answer(shared, request));
//!         Ok(first?.merge(second?)?)
//!     }
//! }
//!
//! let points = faer::mat![[0.0], [1.0]];
//! let from = |sources| PointClouds::new(sources, &points).map(MetricClouds::from);
//! let block = |row| Block::new(from(points.subrows(row, 1))?, row, 2, 1 << 30);
//! let (costs, workers) = (from(points.as_ref())?, InTurn([block(0)?, block(1)?]));
//!
//! let options = Options { epsilon: Some(1.0), ..Options::default() };
//! let solution = solve(&Cluster::new(&costs, workers), &Marginals::uniform(2, 2)?, &options)?;
//! assert!((solution.transport_cost() - 0.26894142).abs() < 1e-8);
//! # Ok::<(), sinkbridge_sinkhorn::Error>(())
//! ```

mod block;
mod passes;
mod reply;
mod request;

pub use block::Block;
use passes::Remote;
pub use reply::Reply;
pub use request::{Request, Shared};

use crate::{Costs, Error, Geometry, GeometryOptions, Marginals, MetricClouds, Structure};

/// Why [`Workers`] gave no reply.
pub type WorkerError = Box<dyn std::error::Error + Send + Sync>;

/// A way to reach blocks that together hold each source once.
pub trait Workers: Sync {
    /// The [`answer`](Block::answer) of each block, merged in the order of their rows.
    ///
    /// `shared` seldom changes, so send it only if its serialised bytes differ from the last ones. No block needs an earlier message, so one
    /// that is lost may be built again, and the rows may be split anew at any time.
    fn ask(&self, shared: &Shared, request: &Request) -> Result<Reply, WorkerError>;
}

/// Costs whose passes, products and conditional means are made by workers. If these fail, the call that needed them
/// fails with [`Error::Geometry`].
#[derive(Debug)]
pub struct Cluster<'a, W> {
    costs: &'a MetricClouds,
    workers: W,
}

impl<'a, W: Workers> Cluster<'a, W> {
    /// The `costs` whose blocks the `workers` hold. In a solve, this machine reads the costs only for samples, and
    /// for the coarse problem of clouds in few dimensions.
    pub fn new(costs: &'a MetricClouds, workers: W) -> Self {
        Self { costs, workers }
    }
}

impl<W: Workers> Costs for Cluster<'_, W> {
    fn geometry(&self, options: GeometryOptions<'_>) -> Option<Box<dyn Geometry + '_>> {
        Some(Box::new(Remote::new(self.costs, &self.workers, options.centres)))
    }

    fn shape(&self) -> (usize, usize) {
        self.costs.shape()
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        self.costs.visit_rows(rows, visit);
    }

    fn check_weights(&self, marginals: &Marginals) -> Result<(), Error> {
        self.costs.check_weights(marginals)
    }

    fn structure(&self) -> Structure<'_> {
        self.costs.structure()
    }

    fn visit_definition(&self, visit: &mut dyn FnMut(&[f64])) {
        self.costs.visit_definition(visit);
    }
}
