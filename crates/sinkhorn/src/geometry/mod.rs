//! What the driver asks of a way of storing or computing the kernel.

mod coarse;
mod pass;
pub mod remote;
mod scalings;
pub(crate) mod separable;
pub(crate) mod sparse;
pub(crate) mod tiled;

use std::ops::ControlFlow;

pub use coarse::Coarse;
pub(crate) use coarse::{ACCURATE_SPREAD, LEAST_GAIN, USEFUL_SPREAD};
pub use pass::{ExactPass, Iterate, PassSums, Selection, SparsePlan};
use sinkbridge_kernels::{Error as InputError, Position};

use crate::{Error, Marginals, Side, Solution};

/// The equations of a Newton step for the target potential, in units of ε.
#[derive(Clone, Copy, Debug)]
pub struct NewtonSystem<'a> {
    /// The column sums that the pass found.
    pub columns: &'a [f64],
    /// What each column lacks.
    pub residuals: &'a [f64],
    /// The size of a residual over this is added to its diagonal entry, which keeps the move within it.
    pub radius: f64,
    /// ρ/(ρ + ε) for each side.
    pub dampings: [f64; 2],
    /// The L1 norm of the residuals that may be left.
    pub goal: f64,
}

/// What a first look at the costs tells. It concerns the pairs of positive weight.
///
/// The *reduced cost* of a pair is its cost less the least of its row, less the least of what is
/// then left in its column.
#[derive(Clone, Debug, PartialEq)]
pub struct Survey {
    /// The least costs of the columns, as above, and 0 for absent targets. With this as the
    /// potential g, no row or column of the kernel underflows.
    pub target_potential: Vec<f64>,
    /// A typical reduced cost.
    pub typical_reduced_cost: f64,
    /// A bound on the finite reduced costs.
    pub greatest_reduced_cost: f64,
    /// Whether any pair is forbidden.
    pub forbids_pairs: bool,
}

impl Survey {
    /// The potential from the least costs of the columns. Fails if a row or a column is stranded.
    pub(crate) fn start(
        stranded_rows: Vec<usize>,
        mut minima: Vec<f64>,
        marginals: &Marginals,
    ) -> Result<Vec<f64>, Error> {
        let absent = minima.iter_mut().zip(marginals.target_shares()).filter(|(_, b)| **b == 0.0);
        absent.for_each(|(minimum, _)| *minimum = 0.0);
        let columns = Vec::from_iter((0..minima.len()).filter(|&j| minima[j] == f64::INFINITY));
        match [(Side::Source, stranded_rows), (Side::Target, columns)]
            .into_iter()
            .find(|(_, points)| !points.is_empty())
        {
            Some((side, points)) => Err(Error::stranded(side, points, marginals)),
            None => Ok(minima),
        }
    }
}

/// A way of making passes over the pairs. [`drive`](crate::drive) does the rest of a solve.
///
/// Each call may change the geometry's own state, and may fail, as a remote one can.
pub trait Geometry {
    /// The numbers of sources and targets.
    fn shape(&self) -> (usize, usize);

    /// Checks the costs, and that each point with weight has a partner. It is called before any pass, unless the geometry has a coarse version.
    fn survey(&mut self, marginals: &Marginals) -> Result<Survey, Error>;

    /// The ε to use if the caller gives none.
    fn default_epsilon(&mut self, marginals: &Marginals) -> Result<f64, Error>;

    /// The size of a typical cost, which is the unit of a relative [`Penalty`](crate::Penalty).
    fn typical_cost(&mut self, marginals: &Marginals) -> Result<f64, Error>;

    /// One iteration's pass. It may use a kernel that is rounded as in `f32`.
    fn pass(&mut self, iterate: Iterate<'_>) -> Result<PassSums, Error>;

    /// The pass that checks a result.
    fn exact_pass(&mut self, iterate: Iterate<'_>) -> Result<ExactPass, Error>;

    /// For each of `targets`, −ε log Σ_i a_i exp((f_i − C_ij)/ε), or NaN if it has no allowed source.
    /// It is called only for targets that have no weight, to give them their potential.
    fn soft_column_minima(
        &mut self,
        epsilon: f64,
        source_weights: &[f64],
        source_potential: &[f64],
        targets: &[usize],
    ) -> Result<Vec<f64>, Error>;

    /// The row and column sums of the plan of `solution`, over its total mass. Each exponent is
    /// (f + g − C)/ε, in which f + g is exact if `exact_sums` is set, and else rounded to `f64`.
    /// It is called only if rounding could decide the verdict. Without it, a bound decides.
    fn plan_marginals(
        &mut self,
        _solution: &Solution,
        _exact_sums: bool,
    ) -> Result<Option<[Vec<f64>; 2]>, Error> {
        Ok(None)
    }

    /// The entries of the plan in a `selection`, or `None` if they are too many. With them the driver can make Newton steps. The iterate has no tilt.
    fn sparse_plan(
        &mut self,
        _iterate: Iterate<'_>,
        _selection: Selection,
    ) -> Result<Option<SparsePlan>, Error> {
        Ok(None)
    }

    /// A Newton direction at the iterate of the last pass, and its work, if the geometry finds one more cheaply than by passes.
    /// It calls the observer now and then, and ends early if that breaks.
    fn newton_direction(
        &mut self,
        _iterate: Iterate<'_>,
        _system: NewtonSystem<'_>,
        _observer: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> Result<Option<(Vec<f64>, f64)>, Error> {
        Ok(None)
    }

    /// A coarse version of the problem at `epsilon`, if it has one that saves work. Its costs must be
    /// finite.
    fn coarsened(&self, _marginals: &Marginals, _epsilon: f64) -> Option<Box<dyn Coarse>> {
        None
    }
}

/// Checks the arguments of [`Geometry::soft_column_minima`] against the `shape` of the problem.
pub(crate) fn check_minima(
    [weights, potential]: [&[f64]; 2],
    targets: &[usize],
    shape: (usize, usize),
) -> Result<(), InputError> {
    InputError::check_size("a", "entries", weights.len(), shape.0)?;
    InputError::check_size("f", "entries", potential.len(), shape.0)?;
    let indices =
        targets.iter().enumerate().map(|(at, &target)| (Position::Index(at), target as f64));
    InputError::check_values("targets", indices, "a column", |target| target < shape.1 as f64)
}
