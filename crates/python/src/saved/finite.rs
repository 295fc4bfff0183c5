//! The states of the results of the finite solver.

use numpy::ToPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sinkbridge::LegCosts;
use sinkbridge::sinkhorn::{self, Grid, PointClouds, Side};

use super::state::save_record;
use super::{Dict, Saved, State, state};
use crate::errors::Exception;
use crate::gaussian::Kernel;
use crate::inputs::arrays::to_rows;
use crate::transport::barycenter::Barycenter;
use crate::transport::batch::Batch;
use crate::transport::costs::{Costs, Source};
use crate::transport::divergence::Divergence;
use crate::transport::solution::Solution;

impl State<'_> {
    pub(super) fn solved(&self) -> PyResult<sinkhorn::Solution> {
        sinkhorn::Solution::from_record(&self.record()?).map_err(Exception::into_python)
    }

    fn leg_costs(&self) -> PyResult<LegCosts> {
        let (x, y) = (self.matrix("whitened_x")?, self.matrix("whitened_y")?);
        let whitened = PointClouds::new(x.as_ref(), y.as_ref()).map_err(Exception::into_python)?;
        let (x, y) = (self.matrix("x")?, self.matrix("y")?);
        LegCosts::new([x.as_ref(), y.as_ref()], &self.kernel("transition")?)
            .and_then(|costs| costs.with_whitened(whitened))
            .map_err(Exception::into_python)
    }
}

impl Saved for Costs {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        Ok(match &self.0 {
            Source::Double(costs) => state!(py, "form" => "matrix", "costs" => costs),
            Source::Single(costs) => state!(py, "form" => "matrix", "costs" => costs),
            Source::Sparse { shape, starts, columns, costs } => state!(py,
                "form" => "sparse",
                "shape" => shape,
                "row_starts" => starts,
                "targets" => columns,
                "costs" => costs,
            ),
            Source::Points(clouds, columns) => state!(py,
                "form" => "points",
                "x" => to_rows(py, clouds.cloud(Side::Source)),
                "y" => to_rows(py, clouds.cloud(Side::Target)),
                "cost" => self.name(),
                "columns" => columns,
            ),
            Source::Leg { costs, whitened, columns } => state!(py,
                "form" => "leg",
                "x" => to_rows(py, costs.cloud(Side::Source)),
                "y" => to_rows(py, costs.cloud(Side::Target)),
                "transition" => Kernel(costs.transition().clone()),
                // Whitening again could round otherwise, and the plan would then miss its sums.
                "whitened_x" => to_rows(py, whitened.cloud(Side::Source)),
                "whitened_y" => to_rows(py, whitened.cloud(Side::Target)),
                "columns" => columns,
            ),
            Source::Grid(grid) => state!(py,
                "form" => "grid",
                "axes" => Vec::from_iter(grid.axes().iter().map(|axis| axis.to_pyarray(py))),
            ),
        })
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        match state.get::<String>("form")?.as_str() {
            "matrix" => Self::matrix(state.item("costs")?),
            "sparse" => Ok(Self(Source::Sparse {
                shape: state.get("shape")?,
                starts: state.get("row_starts")?,
                columns: state.get("targets")?,
                costs: state.get("costs")?,
            })),
            "points" => {
                let cost: String = state.get("cost")?;
                Self::points(state.get("x")?, state.get("y")?, &cost, state.get("columns")?)
            }
            "leg" => Ok(Self::of_leg(&state.leg_costs()?, &state.get("columns")?)),
            "grid" => Grid::new(state.lists("axes")?)
                .map(|grid| Self(Source::Grid(grid)))
                .map_err(Exception::into_python),
            form => Err(PyValueError::new_err(format!("there are no costs of the form {form}"))),
        }
    }
}

impl Saved for Solution {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        let solved = save_record(py, self.solved.to_record())?;
        Ok(state!(py, "solved" => solved, "costs" => &self.costs, "threads" => self.threads))
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let solved = state.part("solved")?.solved()?;
        Ok(Self { solved, costs: state.get("costs")?, threads: state.get("threads")? })
    }
}

impl Saved for Batch {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        let save = |solved: &sinkhorn::Solution| save_record(py, solved.to_record());
        let solved = self.states.iter().map(|state| state.as_ref().map(save).transpose());
        Ok(state!(py,
            "solved" => solved.collect::<PyResult<Vec<_>>>()?,
            "costs" => &self.costs,
            "shape" => self.shape,
            "threads" => self.threads,
        ))
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let solved = state.get::<Vec<Option<Dict<'_>>>>("solved")?.into_iter();
        let states = solved.map(|own| own.map(|own| State(own).solved()).transpose());
        Ok(Self {
            states: states.collect::<PyResult<_>>()?,
            costs: state.get("costs")?,
            shape: state.get("shape")?,
            threads: state.get("threads")?,
        })
    }
}

impl Saved for Divergence {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        let sinkhorn::Divergence { across, within: [source, target] } = &self.found;
        Ok(state!(py,
            "across" => save_record(py, across.to_record())?,
            "within_source" => save_record(py, source.to_record())?,
            "within_target" => save_record(py, target.to_record())?,
            "costs" => &self.costs,
            "threads" => self.threads,
        ))
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let solved = |name| state.part(name)?.solved();
        let within = [solved("within_source")?, solved("within_target")?];
        let found = sinkhorn::Divergence { across: solved("across")?, within };
        Ok(Self { found, costs: state.get("costs")?, threads: state.get("threads")? })
    }
}

impl Saved for Barycenter {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        Ok(state!(py, "solved" => save_record(py, self.0.to_record())?))
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let record = state.part("solved")?.record()?;
        sinkhorn::Barycenter::from_record(&record).map(Self).map_err(Exception::into_python)
    }
}
