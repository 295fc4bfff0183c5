//! The two ends of a solve on a cluster. The package carries the bytes between them.

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sinkbridge::kernels::interruption_point;
use sinkbridge::sinkhorn::Options;
use sinkbridge::sinkhorn::cluster::{self, Cluster, Reply, Request, Shared, WorkerError, Workers};

use crate::errors::Exception;
use crate::inputs::arguments::GivenSide;
use crate::inputs::arrays::Rows;
use crate::threads::{Threads, attach};
use crate::transport::costs::Costs;
use crate::transport::solution::Solution;

fn encode(message: &impl Serialize) -> PyResult<Vec<u8>> {
    postcard::to_stdvec(message).map_err(|error| PyRuntimeError::new_err(error.to_string()))
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> PyResult<T> {
    postcard::from_bytes(bytes).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// An object of the package's class `Workers`, which carries the messages as bytes.
pub(crate) struct Carrier(Py<PyAny>);

impl Workers for Carrier {
    fn ask(&self, shared: &Shared, request: &Request) -> Result<Reply, WorkerError> {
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

#[pyfunction]
pub(crate) fn apply_on(
    workers: Bound<'_, PyAny>,
    solution: &Solution,
    operand: Rows,
    transpose: bool,
) -> PyResult<Rows> {
    let (py, cluster) = (workers.py(), cluster(solution.costs.get(), workers.unbind())?);
    let product = || {
        let plan = solution.solved.plan(&cluster)?;
        if transpose { plan.apply_transpose(operand.view()) } else { plan.apply(operand.view()) }
    };
    Threads::Pool(solution.threads).try_run(py, product).map(Rows)
}

/// The `workers` hold the blocks of the `new` costs, which lead from some points to one cloud of the `solution`.
#[pyfunction]
pub(crate) fn means_on(
    workers: Bound<'_, PyAny>,
    solution: &Solution,
    new: &Costs,
    side: GivenSide,
    values: Option<Rows>,
) -> PyResult<Rows> {
    let (py, cluster) = (workers.py(), cluster(new, workers.unbind())?);
    let (law, clouds) = (solution.solved.conditional(side.partners()), new.clouds()?);
    let means = || match &values {
        Some(values) => law.means(&cluster, values.view()),
        None => clouds.mean_targets(|values| law.means(&cluster, values)),
    };
    Threads::Pool(solution.threads).try_run(py, means).map(Rows)
}

#[pyclass(frozen, module = "sinkbridge._native")]
pub(crate) struct Block(cluster::Block);

#[pymethods]
impl Block {
    /// Unless the `memory` of its kernel is given, it takes at most a quarter of the `worker_memory`.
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
        Ok(Self(block.map_err(Exception::into_python)?))
    }

    fn answer(
        &self,
        py: Python<'_>,
        shared: &[u8],
        request: &[u8],
        threads: usize,
    ) -> PyResult<Vec<u8>> {
        let (shared, request) = (decode(shared)?, decode(request)?);
        encode(&Threads::Pool(Some(threads)).try_run(py, || self.0.answer(&shared, &request))?)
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
