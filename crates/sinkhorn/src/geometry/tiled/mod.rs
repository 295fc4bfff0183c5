//! The default geometry, which makes passes over the rows of any [`Costs`] on this machine.
//!
//! The rows are cut into *tiles* ([`tiling`]), which are the units of work of the threads. A pass takes one of
//! two ways through them:
//!
//! - [`exact`] computes each entry of the kernel from the true costs, in `f64`. Every check goes this way.
//! - [`stored`] keeps the kernel in `f32`, so that an iteration is two products of a matrix with a vector.
//!
//! Squared distances between clouds allow three savings. In few dimensions a tile skips the targets that are too
//! far to matter ([`near`]), and merged points give a smaller problem to start from ([`coarse`]). In many
//! dimensions the iterations get their costs from a matrix product in `f32` ([`float32`]).

mod coarse;
mod exact;
mod float32;
mod groups;
mod near;
mod stored;
mod streamed;
mod tiling;
mod truncated;
mod whole;

use std::cell::OnceCell;
use std::fmt;

use coarse::CoarseClouds;
use float32::Float32Clouds;
use stored::StoredKernel;
use tiling::Tiling;
use whole::Whole;

use crate::costs::require_rows;
use crate::{
    Coarse, Costs, Error, ExactPass, Geometry, Iterate, Marginals, NewtonSteps, PassReport,
    PassSums, Selection, Solution, SparsePlan, Structure, Survey,
};

/// An iteration may use costs whose errors are up to this share of ε. Entries of the kernel are then off by 0.1% at
/// most, which the defect correction of the driver removes in a step or two.
const COST_ERROR: f64 = 1e-3;

/// The work that one coordinate adds to a squared distance in `f64`. In thousands of dimensions it dwarfs all other work.
const COORDINATE_WORK: f64 = 1.0 / 6.0;

/// Passes over `costs` on the current rayon pool. The kernel, or the part of it that matters, is stored
/// if it fits a memory budget, and otherwise computed tile by tile in each pass.
pub struct Tiled<C> {
    costs: C,
    /// The tiles, which are cut at the first pass.
    tiling: OnceCell<Tiling>,
    /// The costs in `f32`, which are made at the first iteration if the costs are of a kind that gains by it.
    float32: OnceCell<Option<Float32Clouds>>,
    stored: StoredKernel,
    report: PassReport,
    /// Whether the same [`Solver`](crate::Solver) has made an earlier solve.
    is_rerun: bool,
}

/// What the tiled geometry of one solve leaves to that of the next.
#[derive(Default)]
pub(crate) struct Workspace {
    /// The memory of the last stored kernel. Its entries mean nothing any more.
    kernel: Option<Whole>,
    is_rerun: bool,
}

impl<C: Costs> Tiled<C> {
    /// A geometry that spends at most `memory` bytes on a stored kernel.
    pub fn new(costs: C, memory: usize) -> Self {
        Self::in_workspace(costs, memory, Workspace::default())
    }

    pub(crate) fn in_workspace(costs: C, memory: usize, workspace: Workspace) -> Self {
        let spare = workspace.kernel.filter(|kernel| kernel.suits(costs.shape(), memory));
        Self {
            costs,
            tiling: OnceCell::new(),
            float32: OnceCell::new(),
            stored: StoredKernel::new(memory, spare),
            report: PassReport::default(),
            is_rerun: workspace.is_rerun,
        }
    }

    pub(crate) fn into_workspace(self) -> Workspace {
        Workspace { kernel: self.stored.into_spare(), is_rerun: true }
    }

    /// The tiles for a pass at `iterate`. Fails unless that fits the costs.
    fn tiling_for(&self, iterate: Iterate<'_>) -> Result<&Tiling, Error> {
        self.check(iterate)?;
        Ok(self.tiling.get_or_init(|| Tiling::new(&self.costs)))
    }

    fn check(&self, iterate: Iterate<'_>) -> Result<(), Error> {
        require_rows(&self.costs)?;
        Ok(iterate.check(self.costs.shape())?)
    }
}

impl<C: Costs> fmt::Debug for Tiled<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tiled").field("shape", &self.costs.shape()).finish_non_exhaustive()
    }
}

impl<C: Costs + Send> Geometry for Tiled<C> {
    fn costs(&self) -> &dyn Costs {
        &self.costs
    }

    fn survey(&mut self, marginals: &Marginals) -> Result<Survey, Error> {
        match self.costs.structure() {
            // Distances are valid costs, and a rerun usually has a warm start, so a bound on their range is enough. If it
            // has none, the looser survey only adds a stage or two of ε.
            Structure::Clouds(clouds) if self.is_rerun => Ok(Survey::of_balls(clouds, marginals)),
            _ => Survey::of_rows(&self.costs, marginals),
        }
    }

    fn pass(&mut self, iterate: Iterate<'_>) -> Result<PassSums, Error> {
        self.check(iterate)?;
        let tiling = self.tiling.get_or_init(|| Tiling::new(&self.costs));
        let float32 = self.float32.get_or_init(|| Float32Clouds::of(&self.costs));
        let costs: &dyn Costs = match float32 {
            Some(rounded) if rounded.rounding() <= COST_ERROR * iterate.epsilon => rounded,
            _ => &self.costs,
        };
        let (sums, report) = self.stored.pass(costs, tiling, iterate).unwrap_or_else(|| {
            let (pass, report) = exact::pass(costs, tiling, iterate);
            (pass.sums, report)
        });
        self.report = report;
        Ok(sums)
    }

    fn exact_pass(&mut self, iterate: Iterate<'_>) -> Result<ExactPass, Error> {
        let (pass, report) = exact::pass(&self.costs, self.tiling_for(iterate)?, iterate);
        self.report = report;
        Ok(pass)
    }

    fn plan_marginals(
        &mut self,
        solution: &Solution,
        exact_sums: bool,
    ) -> Result<Option<[Vec<f64>; 2]>, Error> {
        Ok(Some(solution.plan(&self.costs)?.marginal_shares(exact_sums)))
    }

    fn newton(&mut self) -> Option<&mut dyn NewtonSteps> {
        Some(self)
    }

    fn coarsened(&self, marginals: &Marginals, epsilon: f64) -> Option<Box<dyn Coarse>> {
        marginals.check_shape(self.costs.shape()).ok()?;
        let Structure::Clouds(clouds) = self.costs.structure() else { return None };
        Some(Box::new(CoarseClouds::new(clouds, marginals, epsilon)?))
    }
}

impl<C: Costs> NewtonSteps for Tiled<C> {
    fn take_report(&mut self) -> PassReport {
        std::mem::take(&mut self.report)
    }

    fn sparse_plan(
        &mut self,
        iterate: Iterate<'_>,
        selection: Selection,
    ) -> Result<Option<SparsePlan>, Error> {
        if let Structure::Clouds(clouds) = self.costs.structure() {
            let (sources, targets) = clouds.shape();
            let terms = sources as f64 * targets as f64 * clouds.dimension() as f64;
            if !clouds.is_low_dimensional() && COORDINATE_WORK * terms > selection.most_work {
                return Ok(None);
            }
        }
        Ok(exact::sparse_plan(&self.costs, self.tiling_for(iterate)?, iterate, selection))
    }
}
