//! Batches of cost matrices or of clouds.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use numpy::{Element, PyArray1, PyArray3, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use sinkbridge::faer::MatRef;
use sinkbridge::sinkhorn::{
    self, BatchError, BatchProblem, CostMatrix, Device, Error, Marginals, OnDevice, Options, Side,
    Start, Totals, solve_batch_observed,
};

use crate::errors::Exception;
use crate::inputs::arguments::keywords;
use crate::inputs::arrays::to_indices;
use crate::threads::Threads;
use crate::transport::costs::Costs;
use crate::transport::solution::{FIGURES, Solution};
use crate::transport::solve::{Settings, observe};

/// The last state of each problem, unless it had bad input or no solution.
#[pyclass(frozen, module = "sinkbridge._native")]
pub(crate) struct Batch {
    pub(crate) states: Vec<Option<sinkhorn::Solution>>,
    pub(crate) costs: Py<PyAny>,
    pub(crate) shape: (usize, usize),
    pub(crate) threads: Option<usize>,
    pub(crate) device: Device,
}

#[pymethods]
impl Batch {
    /// The fields of a solution, with the entries of each problem in turn. They are NaN where there is no state.
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let states = || self.states.iter().map(Option::as_ref);
        let shapes = self.shapes(py)?;
        let stacked = |side: Side, read: fn(&sinkhorn::Solution) -> &[f64]| {
            let row = |(state, shape): (Option<_>, &[usize; 2])| {
                state.map_or_else(|| vec![f64::NAN; shape[side]], |state| read(state).to_vec())
            };
            PyArray1::from_iter(py, states().zip(&shapes).flat_map(row))
        };
        let f = stacked(Side::Source, sinkhorn::Solution::source_potential);
        let g = stacked(Side::Target, sinkhorn::Solution::target_potential);
        let iterations = states().map(|state| state.map_or(0, sinkhorn::Solution::iterations));
        let fields = keywords!(py, f = f, g = g, iterations = to_indices(py, iterations));
        fields.set_item("device", self.device.name())?;
        for (name, read) in FIGURES {
            fields.set_item(
                name,
                PyArray1::from_iter(py, states().map(|state| state.map_or(f64::NAN, read))),
            )?;
        }
        Ok(fields)
    }

    /// The numbers of sources and targets of each problem.
    fn shapes(&self, py: Python<'_>) -> PyResult<Vec<[usize; 2]>> {
        let shape = |entry: Bound<'_, PyAny>| match entry.cast::<Costs>() {
            Ok(costs) => Ok(sinkhorn::Costs::shape(costs.get().clouds()?).into()),
            Err(_) => entry.getattr("shape")?.extract(),
        };
        match self.costs.bind(py).cast::<PyList>() {
            Ok(list) => list.iter().map(shape).collect(),
            Err(_) => Ok(vec![self.shape.into(); self.states.len()]),
        }
    }

    /// The shape of the largest problem, which an empty batch has too.
    #[getter]
    fn shape(&self) -> (usize, usize) {
        self.shape
    }

    fn solution<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Bound<'py, PyAny>> {
        let state = self.states.get(index).cloned().flatten();
        let solved = state
            .ok_or_else(|| PyValueError::new_err(format!("problem {index} has no solution")))?;
        let entry = self.costs.bind(py).get_item(index)?;
        let costs =
            entry.extract::<Py<Costs>>().or_else(|_| Py::new(py, Costs::matrix(entry.clone())?))?;
        let costs = Costs::on(costs, py, &self.device)?;
        Solution { solved, costs, threads: self.threads }.wrap(py)
    }
}

/// The `length` values of a problem that come after so many `earlier` ones. All problems share `values` if it has only that many.
fn part<T>(values: &[T], earlier: usize, length: usize) -> &[T] {
    values.get(earlier..earlier + length).filter(|_| values.len() > length).unwrap_or(values)
}

type Outcomes = Result<Vec<sinkhorn::Solution>, BatchError>;

fn solve_matrices<T: Element + Sync>(
    costs: &Bound<'_, PyArray3<T>>,
    settings: &Settings<'_>,
    init: Option<&Batch>,
    matrix: for<'a> fn(MatRef<'a, T>) -> Result<CostMatrix<'a>, Error>,
) -> PyResult<Outcomes> {
    let (array, &[count, rows, columns]) = (costs.try_readonly()?, costs.shape()) else {
        return Ok(Ok(Vec::new()));
    };
    let entries = array.as_slice()?;
    let device = settings.device()?;
    let matrix_at = |index| {
        let entries = part(entries, index * rows * columns, rows * columns);
        OnDevice::new(matrix(MatRef::from_row_major_slice(entries, rows, columns))?, &device)
    };
    let matrices: Vec<_> =
        (0..count).map(matrix_at).collect::<Result<_, _>>().map_err(Exception::into_python)?;
    solve_all(costs.py(), &matrices, settings, init)
}

fn solve_all(
    py: Python<'_>,
    costs: &[impl sinkhorn::Costs],
    settings: &Settings<'_>,
    init: Option<&Batch>,
) -> PyResult<Outcomes> {
    let (weights, shared) = (settings.weights(), settings.options());
    let totals = settings.totals(Totals::EQUAL);
    let (mut parts, mut earlier) = (Vec::new(), [0; 2]);
    for (index, costs) in costs.iter().enumerate() {
        let (rows, columns) = costs.shape();
        let side = |side: usize, length| Some(part((*weights.get(side)?)?, earlier[side], length));
        let (a, b) = (side(0, rows), side(1, columns));
        let marginals = Marginals::unbalanced(costs.shape(), a, b, totals, settings.penalty())
            .map_err(|error| {
                error.into_python_saying(|cause| format!("problem {index}: {cause}"))
            })?;
        let start = shared.start.as_ref().map(|start| {
            Start::from_target_potential(
                part(start.target_potential(), earlier[1], columns).to_vec(),
            )
        });
        let start = init.map_or(start, |batch| batch.states.get(index)?.as_ref().map(Start::from));
        parts.push((costs, marginals, Options { start, ..shared }));
        earlier = [earlier[0] + rows, earlier[1] + columns];
    }
    let problems: Vec<_> = parts
        .iter()
        .map(|(costs, marginals, options)| BatchProblem { costs: *costs, marginals, options })
        .collect();
    let (progress, cancelled) = (settings.progress.as_ref(), AtomicBool::new(false));
    Threads::Pool(settings.threads).run(py, |interrupt| {
        solve_batch_observed(&problems, |_, state| {
            if cancelled.load(Ordering::Relaxed) || observe(state, progress, interrupt).is_break() {
                cancelled.store(true, Ordering::Relaxed);
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        })
    })
}

/// Returns the batch, the indices of the problems that failed, and the exception of the first of those.
///
/// `costs` is an array in C order, a list of such matrices of float64, or a list of `Costs` between clouds. No problem is larger than this `shape`.
#[pyfunction]
pub(crate) fn solve_batch(
    costs: Bound<'_, PyAny>,
    shape: (usize, usize),
    settings: Settings<'_>,
    init: Option<&Batch>,
) -> PyResult<(Batch, Vec<usize>, Option<PyErr>)> {
    let device = settings.device()?;
    let outcomes = if let Ok(costs) = costs.cast::<PyArray3<f32>>() {
        solve_matrices(costs, &settings, init, |matrix| CostMatrix::from_f32(matrix))?
    } else if let Ok(costs) = costs.cast::<PyArray3<f64>>() {
        solve_matrices(costs, &settings, init, |matrix| CostMatrix::new(matrix))?
    } else if let Ok(arrays) = costs.extract::<Vec<PyReadonlyArray2<'_, f64>>>() {
        let mut matrices = Vec::new();
        for array in &arrays {
            let entries =
                MatRef::from_row_major_slice(array.as_slice()?, array.shape()[0], array.shape()[1]);
            let matrix = CostMatrix::new(entries).and_then(|matrix| OnDevice::new(matrix, &device));
            matrices.push(matrix.map_err(|error| {
                error.into_python_saying(|cause| format!("problem {}: {cause}", matrices.len()))
            })?);
        }
        solve_all(costs.py(), &matrices, &settings, init)?
    } else {
        let list: Vec<Py<Costs>> = costs.extract()?;
        let placed = |costs: &Py<Costs>| Ok(costs.get().clouds()?.clone().on(&device));
        let clouds: Vec<_> = list.iter().map(placed).collect::<PyResult<_>>()?;
        solve_all(costs.py(), &clouds, &settings, init)?
    };
    let (mut states, mut failed, mut raised) = (Vec::new(), Vec::new(), None);
    match outcomes {
        Ok(solutions) => states.extend(solutions.into_iter().map(Some)),
        Err(failure) => {
            failed.extend(failure.failures().map(|(index, _)| index));
            let message = failure.to_string();
            for result in failure.results {
                states.push(match &result {
                    Ok(solution) => Some(solution.clone()),
                    Err(Error::NotConverged { last, .. }) => Some((**last).clone()),
                    Err(_) => None,
                });
                raised =
                    raised.or_else(|| Some(result.err()?.into_python_saying(|_| message.clone())));
            }
        }
    }
    Ok((
        Batch { states, costs: costs.unbind(), shape, threads: settings.threads, device },
        failed,
        raised,
    ))
}
