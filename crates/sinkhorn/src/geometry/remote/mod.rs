//! One problem between clouds on several machines.
//!
//! Each worker holds a [`Block`] of the sources, and all the targets. A [`Cluster`] runs the usual driver, and
//! turns each pass into a [`Request`]. The caller's [`Workers`] carry it to the blocks, and
//! [`merge`](Reply::merge) their replies. The messages implement serde's traits, for any format that keeps
//! NaN and infinities. Both ends must run the same release.
//!
//! ```
//! use sinkbridge_sinkhorn::cluster::{Block, Cluster, Reply, Request, Shared, WorkerError, Workers};
//! use sinkbridge_sinkhorn::{Marginals, MetricClouds, Options, PointClouds};
//!
//! struct InTurn([Block; 2]);
//!
//! impl Workers for InTurn {
//!     fn ask(&mut self, shared: &Shared, request: &Request) -> Result<Reply, WorkerError> {
//!         let [first, second] = self.0.each_mut().map(|block| block.answer(shared, request));
//!         Ok(first?.merge(second?)?)
//!     }
//! }
//!
//! let points = faer::mat![[0.0], [1.0]];
//! let from = |sources| PointClouds::new(sources, points.as_ref()).map(MetricClouds::from);
//! let block = |row| Block::new(from(points.subrows(row, 1))?, row, 2, 1 << 30);
//! let (costs, workers) = (from(points.as_ref())?, InTurn([block(0)?, block(1)?]));
//!
//! let options = Options { epsilon: Some(1.0), ..Options::default() };
//! let solution = Cluster::new(&costs, workers).solve(&Marginals::uniform(2, 2)?, &options)?;
//! assert!((solution.transport_cost() - 0.26894142).abs() < 1e-8);
//! # Ok::<(), sinkbridge_sinkhorn::Error>(())
//! ```

mod block;
mod geometry;
mod reply;
mod request;

use std::ops::ControlFlow;

pub use block::Block;
use faer::{Mat, MatRef};
use geometry::Remote;
pub use reply::Reply;
use reply::{Answer, mismatch};
use request::{Held, Rows, Task};
pub use request::{Request, Shared};
use sinkbridge_kernels::{Error as InputError, memory};

use crate::driver::{Budget, Purpose, drive_within};
use crate::problem::centring::Centring;
use crate::solution::plan::check_operand;
use crate::{Costs, Error, Marginals, MetricClouds, Options, Progress, Side, Solution, Start};

/// Why [`Workers`] gave no reply.
pub type WorkerError = Box<dyn std::error::Error + Send + Sync>;

/// A way to reach blocks that together hold each source once.
pub trait Workers {
    /// The [`answer`](Block::answer) of each block, merged in the order of their rows.
    ///
    /// `shared` seldom changes, so it need travel only when it does. No block needs an earlier message, so one
    /// that is lost may be built again, and the rows may be split anew at any time.
    fn ask(&mut self, shared: &Shared, request: &Request) -> Result<Reply, WorkerError>;
}

/// Some costs, and the workers that hold their blocks. Each method fails with [`Error::Workers`] if they do.
pub struct Cluster<'a, W> {
    costs: &'a MetricClouds,
    workers: W,
}

impl<'a, W: Workers> Cluster<'a, W> {
    /// This machine reads the `costs` only for samples, and for the coarse problem of clouds in few dimensions.
    pub fn new(costs: &'a MetricClouds, workers: W) -> Self {
        Self { costs, workers }
    }

    /// Those that it was made with.
    pub fn costs(&self) -> &'a MetricClouds {
        self.costs
    }

    /// As [`solve`](crate::solve), but with no diagnosis of forbidden pairs.
    pub fn solve(&mut self, marginals: &Marginals, options: &Options) -> Result<Solution, Error> {
        self.solve_keeping_starts(marginals, options, |_| ControlFlow::Continue(()), drop)
    }

    /// As [`solve`](Self::solve), with the two hooks of [`solve_keeping_starts`](crate::solve_keeping_starts).
    pub fn solve_keeping_starts(
        &mut self,
        marginals: &Marginals,
        options: &Options,
        mut observer: impl FnMut(&Progress) -> ControlFlow<()>,
        mut keep: impl FnMut(Start),
    ) -> Result<Solution, Error> {
        let mut last = options.start.clone();
        let mut remember = |start: Start| keep(last.insert(start).clone());
        let mut budget = Budget::new(&mut observer, 0.0, options.max_iterations);
        budget.keep = Some(&mut remember);
        let costs = self.costs;
        costs.check_weights(marginals)?;
        let options = &*options.within_limit(costs)?;
        let centring =
            Centring::of_far_clouds(costs, marginals).filter(|_| marginals.penalty.is_exact());
        let mut solve = |options: &Options| {
            let mut geometry = Remote::new(self, centring.as_ref(), options.memory);
            drive_within(&mut geometry, marginals, options, Purpose::Solution, &mut budget)
        };
        let result = match &centring {
            Some(centring) => {
                centring.around(costs, marginals, options, |options, _| solve(options))
            }
            None => solve(options),
        };
        let Err(Error::Workers { cause, .. }) = result else { return result };
        let Budget { epsilon, history, .. } = budget;
        let last = last.map(|start| Solution::unchecked(marginals, start, epsilon, history).into());
        Err(Error::Workers { cause, last })
    }

    /// As [`Plan::apply`](crate::Plan::apply).
    pub fn apply(&mut self, solution: &Solution, v: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let (sources, targets) = self.costs.shape();
        check_operand("v", v, targets)?;
        memory::check_with_copies("the product", &[sources + targets, v.ncols()])?;
        let [product, _] = self.vectors(solution, Task::Apply(v.into()))?;
        matrix(&product, (sources, v.ncols()))
    }

    /// As [`Plan::apply_transpose`](crate::Plan::apply_transpose).
    pub fn apply_transpose(
        &mut self,
        solution: &Solution,
        u: MatRef<'_, f64>,
    ) -> Result<Mat<f64>, Error> {
        let (sources, targets) = self.costs.shape();
        check_operand("u", u, sources)?;
        memory::check_with_copies("the product", &[sources + targets, u.ncols()])?;
        let [_, product] = self.vectors(solution, Task::ApplyTranspose(u.into()))?;
        matrix(&product, (targets, u.ncols()))
    }

    /// As [`Conditional::means`](crate::Conditional::means) for the law of the member on `side`. The `points`
    /// default to the cloud on the other side. The `values` default to that on this side, which gives the
    /// barycentric map.
    pub fn means(
        &mut self,
        solution: &Solution,
        side: Side,
        points: Option<MatRef<'_, f64>>,
        values: Option<MatRef<'_, f64>>,
    ) -> Result<Mat<f64>, Error> {
        let (own, other) = (self.costs.cloud(side), self.costs.cloud(side.other()));
        // Checked here, where an error can name the row as the caller counts them.
        points.map(|points| self.costs.for_new_points(points, side)).transpose()?;
        values.map(|values| check_operand("values", values, own.nrows())).transpose()?;
        let shape = (points.unwrap_or(other).nrows(), values.unwrap_or(own).ncols());
        memory::check_with_copies("the means", &[shape.0 + own.nrows(), shape.1])?;
        let (points, values) = (points.map(Rows::from), values.map(Rows::from));
        if side == Side::Target {
            return matrix(
                &self.vectors(solution, Task::TargetMeans { points, values })?[0],
                shape,
            );
        }
        match self.ask(self.held(solution)?, Task::SourceMeans { points, values })? {
            Answer::Soft(Some(soft)) => matrix(&soft.means, shape),
            _ => Err(mismatch()),
        }
    }

    fn held(&self, solution: &Solution) -> Result<Held, Error> {
        solution.plan(self.costs)?;
        Ok(Held::Solution(solution.to_record()))
    }

    /// The numbers that are joined over the rows, and those that are summed.
    fn vectors(&mut self, solution: &Solution, task: Task) -> Result<[Vec<f64>; 2], Error> {
        match self.ask(self.held(solution)?, task)? {
            Answer::Vectors { joined, summed } => Ok([joined, summed]),
            _ => Err(mismatch()),
        }
    }

    fn ask(&mut self, held: Held, task: Task) -> Result<Answer, Error> {
        let reply = self.workers.ask(&Shared(held), &Request(task));
        let Reply { rows, answer } = reply.map_err(|cause| Error::Workers { cause, last: None })?;
        if rows == (0..self.costs.shape().0) { Ok(answer) } else { Err(mismatch()) }
    }
}

/// From its `entries`, row by row.
fn matrix(entries: &[f64], (rows, columns): (usize, usize)) -> Result<Mat<f64>, Error> {
    InputError::check_size("the message", "entries", entries.len(), rows.saturating_mul(columns))?;
    Ok(MatRef::from_row_major_slice(entries, rows, columns).to_owned())
}
