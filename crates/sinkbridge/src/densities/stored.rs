//! The stored form of a bridge between densities.

use sinkbridge_stored::{ExtendedReal, Matrix, Vector, stored};

use super::finite::FiniteBridge;
use super::lattice::{Cells, Lattice, MOST_DIMENSIONS};
use super::nodes::Nodes;
use super::{ContinuousBridge, ContinuousMarginal, Discretisation};
use crate::gaussian::{Gaussian, GaussianKernel};
use crate::kernels::Error as InputError;
use crate::sinkhorn::Solution;
use crate::snapshots::whitening::Whitening;

/// All of a [`ContinuousBridge`] but its marginals, whose potentials are functions that serde cannot store.
#[derive(Clone, Debug)]
pub struct ContinuousParts {
    finite: FiniteBridge,
    discretisation: Discretisation,
}

impl<'a> ContinuousBridge<'a> {
    /// The marginals that the bridge was made from.
    pub fn marginals(&self) -> &[ContinuousMarginal<'a>; 2] {
        &self.marginals
    }

    /// The rest of what [`from_parts`](Self::from_parts) needs.
    pub fn to_parts(&self) -> ContinuousParts {
        ContinuousParts { finite: self.finite.clone(), discretisation: self.discretisation }
    }

    /// The bridge between these `marginals` that gave `parts`. It solves nothing.
    pub fn from_parts(marginals: [ContinuousMarginal<'a>; 2], parts: ContinuousParts) -> Self {
        Self { marginals, finite: parts.finite, discretisation: parts.discretisation }
    }
}

stored! {
    ContinuousParts = |parts| {
        source: Nodes = parts.finite.nodes[0].clone(),
        target: Nodes = parts.finite.nodes[1].clone(),
        reference: GaussianKernel = parts.finite.whitening.reference().clone(),
        solution: Solution = parts.finite.solution.clone(),
        mean_error: ExtendedReal = parts.discretisation.mean,
        covariance_error: ExtendedReal = parts.discretisation.covariance,
        potential_error: ExtendedReal = parts.discretisation.potential,
    } => {
        reference.noise().require_definite("tau", "a bridge")?;
        let (nodes, whitening) = ([source, target], Whitening::new(&reference));
        let costs = FiniteBridge::costs(&nodes, &whitening)?;
        solution.plan(&costs)?;
        let (mean, covariance, potential) = (mean_error.0, covariance_error.0, potential_error.0);
        Self {
            finite: FiniteBridge { nodes, whitening, costs: costs.into(), solution },
            discretisation: Discretisation { mean, covariance, potential },
        }
    };

    Nodes = |side| {
        nodes: Matrix = side.points.as_ref(),
        weights: Vector = &side.weights,
        grid: Option<Cells> = side.cells.clone(),
    } => {
        let (count, dimension) = nodes.0.shape();
        InputError::check_size("the nodes", "weights", weights.0.len(), count)?;
        if let Some(grid) = &grid {
            InputError::check_size("the grid", "cells", grid.indices.len(), count)?;
            InputError::check_size("the grid", "masses", grid.log_masses.len(), count)?;
            InputError::check_size("the grid", "dimensions", grid.lattice.bulk.dimension(), dimension)?;
            InputError::check_scalar("its dimension", dimension as f64, "at most 3", dimension <= MOST_DIMENSIONS)?;
        }
        Self { points: nodes.0, weights: weights.0, cells: grid, missed: 0.0 }
    };

    Cells = |cells| {
        bulk: Gaussian = cells.lattice.bulk.clone(),
        spacing: f64 = cells.lattice.spacing,
        indices: Vec<[i64; MOST_DIMENSIONS]> = cells.indices.clone(),
        log_masses: Vector = &cells.log_masses,
    } => Self { lattice: Lattice { bulk, spacing }, indices, log_masses: log_masses.0 };
}
