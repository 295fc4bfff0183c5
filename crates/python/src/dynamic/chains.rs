//! Bridges of Markov chains, and walks on graphs.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use sinkbridge::sinkhorn::chain::{self, Chain, Links};
use sinkbridge::sinkhorn::{Error, Totals};

use crate::errors::Exception;
use crate::inputs::arguments::{Any, generator};
use crate::inputs::arrays::{Rows, Vector, View, to_indices};
use crate::threads::Threads;
use crate::transport::solve::{Settings, observe};

/// The rows, the columns and the values of some entries of a matrix.
#[derive(FromPyObject)]
pub(crate) struct Entries<'py>(
    PyReadonlyArray1<'py, usize>,
    PyReadonlyArray1<'py, usize>,
    PyReadonlyArray1<'py, f64>,
);

impl Entries<'_> {
    fn iter(&self) -> PyResult<impl Iterator<Item = (usize, usize, f64)> + Send> {
        let places = self.0.as_slice()?.iter().zip(self.1.as_slice()?);
        Ok(places.zip(self.2.as_slice()?).map(|((&row, &column), &value)| (row, column, value)))
    }
}

#[derive(FromPyObject)]
pub(crate) enum GivenLinks<'py> {
    Sparse((usize, usize), Entries<'py>),
    Dense(View<'py>),
}

impl GivenLinks<'_> {
    fn read(&self) -> PyResult<Links> {
        let links = match self {
            Self::Sparse(shape, entries) => Links::new(*shape, entries.iter()?),
            Self::Dense(matrix) => Links::from_dense(matrix.view()),
        };
        links.map_err(Exception::into_python)
    }
}

/// The shape of a matrix, and its values, rows and columns.
type Sparse<'py> = ((usize, usize), Vector<'py>, Vector<'py, isize>, Vector<'py, isize>);

fn to_sparse<'py>(py: Python<'py>, links: &Links) -> Sparse<'py> {
    let values = PyArray1::from_iter(py, links.entries().map(|entry| entry.2));
    (
        links.shape(),
        values,
        to_indices(py, links.entries().map(|entry| entry.0)),
        to_indices(py, links.entries().map(|entry| entry.1)),
    )
}

/// The weights of the `settings`, each beside its one of the `times`.
pub(super) fn imposed<'a>(times: &[f64], settings: &'a Settings<'_>) -> Vec<(f64, &'a [f64])> {
    times
        .iter()
        .zip(settings.weights())
        .map(|(&time, weights)| (time, weights.unwrap_or_default()))
        .collect()
}

/// The `matrices` are generators, or else transitions: one for each step, or one for all. The last of the `times` is the horizon.
#[pyfunction]
pub(crate) fn chain_bridge(
    py: Python<'_>,
    matrices: Vec<GivenLinks<'_>>,
    are_generators: bool,
    running_costs: Vec<PyReadonlyArray1<'_, f64>>,
    times: Vec<f64>,
    settings: Settings<'_>,
) -> PyResult<ChainBridge> {
    let mut matrices = matrices.iter().map(GivenLinks::read).collect::<PyResult<Vec<_>>>()?;
    let costs =
        running_costs.iter().map(|costs| costs.as_slice()).collect::<Result<Vec<_>, _>>()?;
    let (marginals, horizon) = (imposed(&times, &settings), times.last().copied().unwrap_or(0.0));
    let (totals, options, progress) =
        (settings.totals(Totals::EQUAL), settings.options(), settings.progress.as_ref());
    let bridge = Threads::Pool(settings.threads).run(py, |interrupt| {
        let chain = match (matrices.len(), are_generators) {
            (1, true) => Chain::of_generators(
                &[(matrices.remove(0), horizon)],
                costs.first().copied().unwrap_or_default(),
            ),
            (1, false) => Chain::repeated(matrices.remove(0), horizon as usize, &costs),
            _ => Chain::of_steps(matrices, &costs),
        };
        chain::ChainBridge::new_observed(chain?, &marginals, totals, &options, |state| {
            observe(state, progress, interrupt)
        })
    })?;
    Ok(ChainBridge { bridge: bridge.map_err(Exception::into_python)?, threads: settings.threads })
}

#[pyclass(frozen, module = "sinkbridge._native")]
pub(crate) struct ChainBridge {
    pub(crate) bridge: chain::ChainBridge,
    pub(crate) threads: Option<usize>,
}

impl ChainBridge {
    fn read<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&chain::ChainBridge) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        Threads::Pool(self.threads).try_run(py, || work(&self.bridge))
    }
}

#[pymethods]
impl ChainBridge {
    /// The horizon, whether time is discrete, the entropy, the marginal error and the iterations.
    fn figures(&self) -> (f64, bool, f64, f64, usize) {
        let (bridge, chain) = (&self.bridge, self.bridge.chain());
        (
            chain.horizon(),
            chain.is_discrete(),
            bridge.entropy(),
            bridge.marginal_error(),
            bridge.iterations(),
        )
    }

    fn marginal<'py>(&self, py: Python<'py>, time: f64) -> PyResult<Vector<'py>> {
        Ok(PyArray1::from_vec(py, self.read(py, |bridge| bridge.marginal(time))?))
    }

    fn transition<'py>(&self, py: Python<'py>, step: usize) -> PyResult<Sparse<'py>> {
        Ok(to_sparse(py, &self.read(py, |bridge| bridge.transition(step))?))
    }

    fn generator<'py>(&self, py: Python<'py>, time: f64) -> PyResult<Sparse<'py>> {
        Ok(to_sparse(py, &self.read(py, |bridge| bridge.generator(time))?))
    }

    fn sample_paths<'py>(
        &self,
        times: Vec<f64>,
        count: usize,
        seed: Any<'_, 'py>,
    ) -> PyResult<Vector<'py, isize>> {
        let (py, mut rng) = (seed.py(), generator(Some(seed))?);
        Ok(to_indices(py, self.read(py, |bridge| bridge.sample_paths(&times, count, &mut rng))?))
    }
}

#[pyfunction]
pub(crate) fn graph_walk<'py>(
    py: Python<'py>,
    nodes: usize,
    edges: Entries<'_>,
    directed: bool,
    stay: Option<f64>,
) -> PyResult<Sparse<'py>> {
    let (edges, stay) = (edges.iter()?, stay.unwrap_or(Links::STAY));
    Ok(to_sparse(
        py,
        &Threads::Pool(None).try_run(py, || Links::walk(nodes, edges, directed, stay))?,
    ))
}

/// The two ends of each edge in turn.
#[pyfunction]
pub(crate) fn neighbour_edges(
    py: Python<'_>,
    points: Rows,
    count: usize,
) -> PyResult<Vector<'_, isize>> {
    let edges = Threads::Pool(None).try_run(py, || chain::neighbour_edges(points.view(), count))?;
    Ok(to_indices(py, edges.into_iter().flat_map(<[usize; 2]>::from)))
}
