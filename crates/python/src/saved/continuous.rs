//! The state of a bridge between densities.

use numpy::{PyArray1, PyReadonlyArray1, ToPyArray};
use pyo3::prelude::*;
use sinkbridge::{ContinuousMarginal, ContinuousParts, Discretisation, GridParts, NodeParts};

use super::state::save_record;
use super::{Dict, Saved, State, state};
use crate::dynamic::continuous::{ContinuousBridge, marginal};
use crate::errors::Exception;
use crate::gaussian::{Gaussian, Kernel};
use crate::inputs::arrays::to_rows;

impl Saved for ContinuousBridge {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        let ContinuousParts { reference, nodes, solution, discretisation } = self.bridge.to_parts();
        let side = |index: usize| {
            let (ContinuousMarginal::Density { starts: given, .. }
            | ContinuousMarginal::Samples(given)) = &self.bridge.marginals()[index];
            let NodeParts { points, weights, grid } = &nodes[index];
            PyResult::Ok(state!(py,
                "potential" => &self.potentials[index],
                "given_points" => to_rows(py, given.as_ref()),
                "nodes" => to_rows(py, points.as_ref()),
                "weights" => weights.to_pyarray(py),
                "grid" => grid.as_ref().map(|grid| save_grid(py, grid)).transpose()?,
            ))
        };
        let Discretisation { mean, covariance, potential } = discretisation;
        Ok(state!(py,
            "source" => side(0)?,
            "target" => side(1)?,
            "reference" => Kernel(reference),
            "solved" => save_record(py, solution.to_record())?,
            "errors" => [mean, covariance, potential],
            "columns" => &self.columns,
        ))
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let side = |name| {
            let own = state.part(name)?;
            let potential: Option<Bound<'_, PyAny>> = own.get("potential")?;
            let nodes = NodeParts {
                points: own.matrix("nodes")?,
                weights: own.numbers("weights")?,
                grid: own.optional_part("grid")?.as_ref().map(load_grid).transpose()?,
            };
            let marginal = marginal(potential.as_ref(), own.matrix("given_points")?)?;
            PyResult::Ok((marginal, nodes, potential.map(Bound::unbind)))
        };
        let (source, target) = (side("source")?, side("target")?);
        let [mean, covariance, potential] = state.get("errors")?;
        let parts = ContinuousParts {
            reference: state.kernel("reference")?,
            nodes: [source.1, target.1],
            solution: state.part("solved")?.solved()?,
            discretisation: Discretisation { mean, covariance, potential },
        };
        let dimensions = parts.nodes.each_ref().map(|nodes| nodes.points.ncols());
        let bridge = sinkbridge::ContinuousBridge::from_parts([source.0, target.0], parts);
        Ok(Self {
            bridge: bridge.map_err(Exception::into_python)?,
            dimensions,
            potentials: [source.2, target.2],
            columns: state.get("columns")?,
        })
    }
}

fn save_grid<'py>(py: Python<'py>, grid: &GridParts) -> PyResult<Dict<'py>> {
    Ok(state!(py,
        "bulk" => Gaussian(grid.bulk.clone()),
        "spacing" => grid.spacing,
        "indices" => PyArray1::from_slice(py, grid.indices.as_flattened()),
        "log_masses" => grid.log_masses.to_pyarray(py),
    ))
}

fn load_grid(state: &State<'_>) -> PyResult<GridParts> {
    let indices: PyReadonlyArray1<'_, i64> = state.get("indices")?;
    Ok(GridParts {
        bulk: state.law("bulk")?,
        spacing: state.get("spacing")?,
        indices: indices.as_slice()?.as_chunks().0.to_vec(),
        log_masses: state.numbers("log_masses")?,
    })
}
