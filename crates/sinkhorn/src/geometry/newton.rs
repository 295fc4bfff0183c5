//! What a geometry offers so that the driver can make Newton steps.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use crate::{Error, Iterate};

/// The optional part of a [`Geometry`](crate::Geometry) that lets the driver make Newton steps.
///
/// The driver factors the Hessian on its own machine, and must judge whether that pays. So a geometry states what
/// its own steps cost as *work*, whose unit is the time that a pass over a stored kernel takes for one pair.
pub trait NewtonSteps {
    /// The report on the last pass. The driver takes it once, straight after that pass.
    fn take_report(&mut self) -> PassReport;

    /// The entries of the plan that are in `selection`, or `None` if they are too many. The iterate has no tilt.
    fn sparse_plan(
        &mut self,
        iterate: Iterate<'_>,
        selection: Selection,
    ) -> Result<Option<SparsePlan>, Error>;

    /// A Newton direction at the iterate of the last pass, and the work that it took, if the geometry can solve
    /// `system` cheaply by itself. It calls `observer` now and then, and ends early if that breaks.
    fn direction(
        &mut self,
        _iterate: Iterate<'_>,
        _system: NewtonSystem<'_>,
        _observer: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> Result<Option<(Vec<f64>, f64)>, Error> {
        Ok(None)
    }
}

/// What a pass tells the driver about Newton steps.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PassReport {
    /// The work that the pass took.
    pub work: f64,
    /// The matrix P' diag(a)⁻¹ P for the plan P, row by row. The Hessian follows from it. A geometry gives it only
    /// if the problem is so small that it costs less than the passes that it saves.
    pub curvature: Option<Vec<f64>>,
}

/// The equations of a Newton step for the target potential, in units of ε.
#[derive(Clone, Copy, Debug)]
pub struct NewtonSystem<'a> {
    /// The column sums that the last pass found.
    pub columns: &'a [f64],
    /// The mass that each column lacks.
    pub residuals: &'a [f64],
    /// The trust radius. Each diagonal entry gets a ridge of |residual|/radius, which keeps the step within it.
    pub radius: f64,
    /// The damping ρ/(ρ + ε) of the sources and of the targets.
    pub dampings: [f64; 2],
    /// The L1 norm of the residuals that the step may leave.
    pub goal: f64,
}

/// Which entries of a plan to list for a Newton step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    /// An entry is listed if it has at least this share of the lesser of the weights of its source and its target.
    pub least_share: f64,
    /// If this is given, a row lists only so many of its largest entries. A row that spreads its mass so widely
    /// that no entry holds 1/`per_row` of it lists nothing.
    pub per_row: Option<usize>,
    /// The geometry gives up if the list would have more entries than this.
    pub most: usize,
    /// The geometry may give up if making the list would take more work than this.
    pub most_work: f64,
}

/// The large entries of the plan of an [`Iterate`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SparsePlan {
    /// The source, the target and the mass of each entry. The entries of a source stand together, by rising target.
    pub entries: Vec<(usize, usize, f64)>,
    /// The column sums of the whole plan, which include the entries that are not listed.
    pub columns: Vec<f64>,
    /// The work that making the list took.
    pub work: f64,
}
