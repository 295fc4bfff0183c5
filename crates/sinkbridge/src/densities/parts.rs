//! A bridge between densities, taken apart to be stored.

use faer::Mat;

use super::finite::FiniteBridge;
use super::lattice::{Cells, Lattice, MOST_DIMENSIONS};
use super::nodes::Nodes;
use super::{ContinuousBridge, ContinuousMarginal, Discretisation};
use crate::Error;
use crate::gaussian::{Gaussian, GaussianKernel};
use crate::kernels::{Error as InputError, Position};
use crate::sinkhorn::Solution;
use crate::snapshots::whitening::Whitening;

/// All that a [`ContinuousBridge`] has beside its marginals.
#[derive(Clone, Debug)]
pub struct ContinuousParts {
    /// The reference θ.
    pub reference: GaussianKernel,
    /// What stands for each marginal.
    pub nodes: [NodeParts; 2],
    /// The bridge between the nodes, once they are whitened.
    pub solution: Solution,
    /// The estimate of the error.
    pub discretisation: Discretisation,
}

/// The weighted points that stand for a marginal.
#[derive(Clone, Debug)]
pub struct NodeParts {
    /// The points, one in each row.
    pub points: Mat<f64>,
    /// The weight of each point.
    pub weights: Vec<f64>,
    /// The cells around the points, if they are a grid.
    pub grid: Option<GridParts>,
}

/// The cells around the nodes of a grid.
#[derive(Clone, Debug)]
pub struct GridParts {
    /// The law in whose frame the grid is laid.
    pub bulk: Gaussian,
    /// The step between nodes, in deviations of the bulk.
    pub spacing: f64,
    /// The place of each node along up to three axes.
    pub indices: Vec<[i64; MOST_DIMENSIONS]>,
    /// The logarithm of the mass of each cell.
    pub log_masses: Vec<f64>,
}

impl<'a> ContinuousBridge<'a> {
    /// The marginals that the bridge was made from.
    pub fn marginals(&self) -> &[ContinuousMarginal<'a>; 2] {
        &self.marginals
    }

    /// The rest of what [`from_parts`](Self::from_parts) needs.
    pub fn to_parts(&self) -> ContinuousParts {
        let grid = |Cells { lattice: Lattice { bulk, spacing }, indices, log_masses }| GridParts {
            bulk,
            spacing,
            indices,
            log_masses,
        };
        let side = |Nodes { points, weights, cells, .. }| NodeParts {
            points,
            weights,
            grid: cells.map(grid),
        };
        ContinuousParts {
            reference: self.finite.whitening.reference().clone(),
            nodes: self.finite.nodes.clone().map(side),
            solution: self.finite.solution.clone(),
            discretisation: self.discretisation,
        }
    }

    /// The bridge that gave `parts`, without solving. Fails unless they fit each other.
    pub fn from_parts(
        marginals: [ContinuousMarginal<'a>; 2],
        parts: ContinuousParts,
    ) -> Result<Self, Error> {
        let ContinuousParts { reference, nodes: [source, target], solution, discretisation } =
            parts;
        reference.noise().require_definite("tau", "a bridge")?;
        let (nodes, whitening) =
            ([source.checked()?, target.checked()?], Whitening::new(&reference));
        let costs = FiniteBridge::costs(&nodes, &whitening)?;
        solution.plan(&costs)?;
        let finite = FiniteBridge { nodes, whitening, costs: costs.into(), solution };
        Ok(Self { marginals, finite, discretisation })
    }
}

impl NodeParts {
    fn checked(self) -> Result<Nodes, InputError> {
        let Self { points, weights, grid } = self;
        let (count, dimension) = points.shape();
        let cells = |GridParts { bulk, spacing, indices, log_masses }| {
            InputError::check_size("the grid", "cells", indices.len(), count)?;
            InputError::check_size("the grid", "masses", log_masses.len(), count)?;
            InputError::check_size("the grid", "dimensions", bulk.dimension(), dimension)?;
            let (axes, fits) =
                ([(Position::Scalar, dimension as f64)], dimension <= MOST_DIMENSIONS);
            InputError::check_values("the dimension of a grid", axes, "at most 3", |_| fits)?;
            Ok(Cells { lattice: Lattice { bulk, spacing }, indices, log_masses })
        };
        Ok(Nodes { points, weights, cells: grid.map(cells).transpose()?, missed: 0.0 })
    }
}
