//! The two ends of a solve on a cluster. The package carries the bytes between them.

use std::sync::{Mutex, PoisonError};

use numpy::PyReadonlyArray2;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sinkbridge::faer::Mat;
use sinkbridge::kernels::interruption_point;
use sinkbridge::sinkhorn::cluster::{self, Cluster, Reply, Request, Shared, WorkerError, Workers};
use sinkbridge::sinkhorn::{Error, Options};

use crate::arrays::{Matrix, to_matrix, to_rows};
use crate::costs::{Costs, known_side};
use crate::errors::Exception;
use crate::memory;
use crate::solution::Solution;
use crate::threads::{attach, pooled};

fn encode(message: &impl Serialize) -> PyResult<Vec<u8>> {
    postcard::to_stdvec(message).map_err(|error| PyRuntimeError::new_err(error.to_string()))
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> PyResult<T> {
    postcard::from_bytes(bytes).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// The `Workers` of the package.
pub(crate) struct Carrier(Py<PyAny>);

impl Workers for Carrier {
    fn ask(&mut self, shared: &Shared, request: &Request) -> Result<Reply, WorkerError> {
        let messages = (encode(shared)?, encode(request)?);
        attach(|py| {
            // It yields None while it waits, so that Ctrl-C is heard.
            for reply in self.0.bind(py).call_method1("ask", messages)?.try_iter()? {
                if let Some(reply) =
                    reply?.extract::<Option<PyBackedBytes>>().map_err(PyErr::from)?
                {
                    return Ok(decode(&reply)?);
                }
                interruption_point();
            }
            Err("they gave no reply".into())
        })
    }
}

pub(crate) fn cluster(costs: &Costs, workers: Py<PyAny>) -> PyResult<Cluster<'_, Carrier>> {
    Ok(Cluster::new(costs.clouds()?, Carrier(workers)))
}

/// The matrix of this `width` that `work` gets from the `workers` of a `solution`.
fn matrix_from<'py>(
    workers: Bound<'py, PyAny>,
    solution: &Solution,
    width: usize,
    work: impl FnOnce(Cluster<'_, Carrier>) -> Result<Mat<f64>, Error> + Send,
) -> PyResult<Matrix<'py>> {
    let (py, (sources, targets)) = (workers.py(), solution.solved.given().shape());
    memory::require_product(sources + targets, width)?;
    let cluster = cluster(solution.costs.get(), workers.unbind())?;
    Ok(to_rows(py, pooled(py, solution.threads, || work(cluster))?.as_ref()))
}

#[pyfunction]
pub(crate) fn apply_on<'py>(
    workers: Bound<'py, PyAny>,
    solution: &Solution,
    operand: PyReadonlyArray2<'py, f64>,
    transpose: bool,
) -> PyResult<Matrix<'py>> {
    let operand = operand.as_array();
    matrix_from(workers, solution, operand.ncols(), |mut cluster| {
        let apply = if transpose { Cluster::apply_transpose } else { Cluster::apply };
        apply(&mut cluster, &solution.solved, to_matrix(operand).as_ref())
    })
}

#[pyfunction]
pub(crate) fn means_on<'py>(
    workers: Bound<'py, PyAny>,
    solution: &Solution,
    points: Option<PyReadonlyArray2<'py, f64>>,
    are_targets: bool,
    values: Option<PyReadonlyArray2<'py, f64>>,
) -> PyResult<Matrix<'py>> {
    let matrices = [points, values].map(|matrix| matrix.map(|matrix| to_matrix(matrix.as_array())));
    let [points, values] = matrices.each_ref().map(|matrix| matrix.as_ref().map(Mat::as_ref));
    matrix_from(workers, solution, values.map_or(0, |values| values.ncols()), |mut cluster| {
        cluster.means(&solution.solved, known_side(are_targets), points, values)
    })
}

#[pyclass(frozen, module = "sinkbridge._native")]
pub(crate) struct Block(Mutex<cluster::Block>);

#[pymethods]
impl Block {
    /// Unless the `memory` of its kernel is given, it leaves most of the `worker_memory` alone.
    #[new]
    fn new(
        costs: &Costs,
        first: usize,
        sources: usize,
        memory: Option<usize>,
        worker_memory: Option<usize>,
    ) -> PyResult<Self> {
        let memory = memory
            .unwrap_or(Options::default().memory.min(worker_memory.unwrap_or(usize::MAX) / 4));
        let block = cluster::Block::new(costs.clouds()?.clone(), first, sources, memory);
        Ok(Self(block.map_err(Exception::into_python)?.into()))
    }

    fn answer(
        &self,
        py: Python<'_>,
        shared: &[u8],
        request: &[u8],
        threads: usize,
    ) -> PyResult<Vec<u8>> {
        let (shared, request) = (decode(shared)?, decode(request)?);
        let answer =
            || self.0.lock().unwrap_or_else(PoisonError::into_inner).answer(&shared, &request);
        encode(&pooled(py, Some(threads), answer)?)
    }
}

#[pyfunction]
#[pyo3(signature = (*replies))]
pub(crate) fn merge_replies(replies: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    let merge = |first: PyResult<Reply>, later: PyResult<Reply>| {
        first?.merge(later?).map_err(Exception::into_python)
    };
    let merged = replies.iter().map(|reply| decode(reply)).reduce(merge);
    encode(&merged.ok_or_else(|| PyValueError::new_err("there are no replies"))??)
}
