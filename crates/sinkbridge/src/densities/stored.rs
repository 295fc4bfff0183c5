//! The stored form of a bridge between densities.

use sinkbridge_stored::{ExtendedReal, Matrix, Vector, stored};

use super::finite::FiniteBridge;
use super::fitted::FittedPair;
use super::lattice::{Cells, Lattice, MOST_DIMENSIONS};
use super::nodes::Nodes;
use super::solved::Solved;
use super::{ContinuousBridge, ContinuousMarginal, Discretisation};
use crate::gaussian::{Gaussian, GaussianKernel};
use crate::kernels::Error as InputError;
use crate::sde::FittedLeg;
use crate::sinkhorn::Solution;
use crate::snapshots::whitening::Whitening;

/// All of a [`ContinuousBridge`] but its marginals, whose potentials are functions that serde cannot store.
#[derive(Clone, Debug)]
pub struct ContinuousParts {
    solved: Solved,
    discretisation: Discretisation,
}

impl<'a> ContinuousBridge<'a> {
    /// The marginals that the bridge was made from.
    pub fn marginals(&self) -> &[ContinuousMarginal<'a>; 2] {
        &self.marginals
    }

    /// The rest of what [`from_parts`](Self::from_parts) needs.
    pub fn to_parts(&self) -> ContinuousParts {
        ContinuousParts { solved: self.solved.clone(), discretisation: self.discretisation }
    }

    /// The bridge between these `marginals` that gave `parts`. It solves nothing.
    pub fn from_parts(marginals: [ContinuousMarginal<'a>; 2], parts: ContinuousParts) -> Self {
        Self { marginals, solved: parts.solved, discretisation: parts.discretisation }
    }
}

stored! {
    ContinuousParts = |parts| {
        source: Nodes = parts.solved.nodes()[0].clone(),
        target: Nodes = parts.solved.nodes()[1].clone(),
        reference: GaussianKernel = parts.solved.whitening().reference().clone(),
        solution: Option<Solution> = match &parts.solved {
            Solved::Finite(finite) => Some(finite.solution.clone()),
            Solved::Fitted(_) => None,
        },
        #[serde(default)]
        fit: Option<([FittedLeg; 2], Gaussian, [f64; 2], ExtendedReal)> = match &parts.solved {
            Solved::Finite(_) => None,
            Solved::Fitted(fit) => Some((fit.legs.clone(), fit.evidence.clone(), fit.levels, ExtendedReal(fit.max_error))),
        },
        mean_error: ExtendedReal = parts.discretisation.mean,
        covariance_error: ExtendedReal = parts.discretisation.covariance,
        potential_error: ExtendedReal = parts.discretisation.potential,
    } => {
        reference.noise().require_definite("tau", "a bridge")?;
        let (nodes, whitening) = ([source, target], Whitening::new(&reference));
        let costs = FiniteBridge::costs(&nodes, &whitening)?;
        let solved = match (solution, fit) {
            (Some(solution), None) => {
                solution.plan(&costs)?;
                Solved::Finite(FiniteBridge { nodes, whitening, costs: costs.into(), solution }.into())
            }
            (None, Some((legs, evidence, levels, ExtendedReal(max_error)))) => {
                Solved::Fitted(FittedPair { nodes, whitening, legs, evidence, levels, max_error }.into())
            }
            _ => return Err("a bridge between densities has a solution or a fit".into()),
        };
        let (mean, covariance, potential) = (mean_error.0, covariance_error.0, potential_error.0);
        Self { solved, discretisation: Discretisation { mean, covariance, potential } }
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
