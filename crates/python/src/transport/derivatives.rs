//! The derivatives of a solution.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sinkbridge::faer::Mat;
use sinkbridge::sinkhorn::{self, Change, CostChange, Error, Linearised, Side};

use super::solution::{Solution, vectors};
use crate::errors::Exception;
use crate::inputs::arrays::{Rows, Vector};

/// The direction of a `Derivative` of the package.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Direction {
    a: Option<Vec<f64>>,
    b: Option<Vec<f64>>,
    cost: Option<Rows>,
    x: Option<Rows>,
    y: Option<Rows>,
}

impl Direction {
    fn change(&self, solution: &Solution) -> PyResult<Change> {
        let costs = match (&self.cost, [&self.x, &self.y]) {
            (cost, [None, None]) => cost.as_ref().map(|cost| CostChange::matrix(cost.view())),
            (None, moves) if solution.costs.get().leg().is_none() => {
                let clouds = solution.costs.get().clouds()?;
                let still =
                    |side| Mat::zeros(clouds.cloud(side).nrows(), clouds.cloud(side).ncols());
                let moves = Side::BOTH.map(|side| {
                    moves[side].as_ref().map_or_else(|| still(side), |rows| rows.0.clone())
                });
                Some(CostChange::of_moves(clouds, moves))
            }
            (None, _) => {
                return Err(PyValueError::new_err(
                    "between snapshots, give the change of the costs and not of the points",
                ));
            }
            _ => {
                return Err(PyValueError::new_err(
                    "give the change of the costs or of the points, but not both",
                ));
            }
        };
        let costs = costs.transpose().map_err(Exception::into_python)?;
        Ok(Change { weights: [self.a.clone(), self.b.clone()], costs })
    }
}

fn linearised<T: Send>(
    py: Python<'_>,
    solution: &Solution,
    work: impl FnOnce(Linearised<'_, dyn sinkhorn::Costs + '_>) -> Result<T, Error> + Send,
) -> PyResult<T> {
    solution.on(py, solution.costs.get(), |costs| work(solution.solved.linearised(costs)?))
}

#[pyfunction]
pub(crate) fn potential_derivatives<'py>(
    py: Python<'py>,
    solution: &Solution,
    direction: Direction,
) -> PyResult<(Vector<'py>, Vector<'py>)> {
    let change = direction.change(solution)?;
    Ok(vectors(py, linearised(py, solution, |linear| linear.potentials(&change))?))
}

#[pyfunction]
pub(crate) fn plan_derivative(
    py: Python<'_>,
    solution: &Solution,
    direction: Direction,
    potentials: [Vec<f64>; 2],
) -> PyResult<Rows> {
    let change = direction.change(solution)?;
    linearised(py, solution, |linear| linear.plan(&change, &potentials)).map(Rows)
}

#[pyfunction]
pub(crate) fn map_derivative(
    py: Python<'_>,
    solution: &Solution,
    direction: Direction,
    potentials: [Vec<f64>; 2],
    values: Option<Rows>,
) -> PyResult<Rows> {
    let (change, velocities) =
        (direction.change(solution)?, direction.y.filter(|_| values.is_none()));
    let values = solution.values(values, Side::Target)?;
    let means = |linear: Linearised<'_, dyn sinkhorn::Costs + '_>| {
        linear.means(&change, &potentials, values.as_ref(), velocities.as_ref().map(Rows::view))
    };
    linearised(py, solution, means).map(Rows)
}

/// The gradients by the costs, and by the two weights if they are asked for.
#[pyfunction]
pub(crate) fn pull_back(
    py: Python<'_>,
    solution: &Solution,
    gradient: Rows,
    by_weights: bool,
) -> PyResult<(Rows, Option<[Vec<f64>; 2]>)> {
    let found = linearised(py, solution, |linear| linear.pull_back(gradient.view(), by_weights))?;
    Ok((Rows(found.costs), found.weights))
}

#[pyfunction]
pub(crate) fn transport_cost_error(
    py: Python<'_>,
    solution: &Solution,
    draws: [Option<f64>; 2],
) -> PyResult<f64> {
    linearised(py, solution, |linear| {
        solution.solved.standard_error_of(&linear.transport_cost_gradients()?, draws)
    })
}
