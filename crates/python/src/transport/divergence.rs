//! The Sinkhorn divergence.

use pyo3::prelude::*;
use sinkbridge::sinkhorn::{self, Error, divergence_observed};

use crate::dask::cluster;
use crate::inputs::arrays::{Rows, Vector};
use crate::threads::Threads;
use crate::transport::costs::Costs;
use crate::transport::solution::{Solution, vectors};
use crate::transport::solve::{Settings, failure, observe};

#[pyclass(frozen, module = "sinkbridge._native")]
pub(crate) struct Divergence {
    pub(crate) found: sinkhorn::Divergence,
    pub(crate) costs: [Py<Costs>; 3],
    pub(crate) threads: Option<usize>,
}

/// The threads for the largest of the three problems of a divergence.
fn threads_for((sources, targets): (usize, usize), count: Option<usize>) -> Threads {
    Threads::for_pairs((sources.max(targets), sources.max(targets)), count)
}

#[pymethods]
impl Divergence {
    fn value(&self) -> f64 {
        self.found.value()
    }

    fn solutions<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let solutions = [&self.found.across].into_iter().chain(&self.found.within).cloned();
        let wrap = |(solved, costs): (_, &Py<Costs>)| {
            Solution { solved, costs: costs.clone_ref(py), threads: self.threads }.wrap(py)
        };
        solutions.zip(&self.costs).map(wrap).collect()
    }

    fn weight_gradients<'py>(&self, py: Python<'py>) -> (Vector<'py>, Vector<'py>) {
        vectors(py, self.found.weight_gradients())
    }

    fn standard_error(&self, py: Python<'_>, draws: [Option<f64>; 2]) -> PyResult<f64> {
        self.costs[0].get().with(py, |costs| {
            threads_for(costs.shape(), self.threads)
                .try_run(py, || self.found.standard_error(costs, draws))
        })
    }

    fn point_gradients(&self, py: Python<'_>) -> PyResult<(Rows, Rows)> {
        let clouds = self.costs[0].get().clouds()?;
        let threads = threads_for(sinkhorn::Costs::shape(clouds), self.threads);
        Ok(threads.try_run(py, || clouds.divergence_gradients(&self.found))?.map(Rows).into())
    }
}

/// With `workers` for each of the three `costs`, these are costs of clouds, and the passes are made there.
#[pyfunction]
#[pyo3(signature = (costs, settings, workers = Vec::new()))]
pub(crate) fn divergence(
    py: Python<'_>,
    costs: [Py<Costs>; 3],
    settings: Settings<'_>,
    workers: Vec<Py<PyAny>>,
) -> PyResult<Divergence> {
    let (options, progress, threads) =
        (settings.options(), settings.progress.as_ref(), settings.threads);
    let device = settings.device()?;
    let [across, source, target] = costs.map(|costs| Costs::on(costs, py, &device));
    let costs = [across?, source?, target?];
    let clusters = costs.iter().zip(workers).map(|(costs, workers)| cluster(costs.get(), workers));
    let clusters = clusters.collect::<PyResult<Vec<_>>>()?;
    let solve = |costs: [&dyn sinkhorn::Costs; 3]| {
        let marginals = settings.marginals(costs[0].shape())?;
        let (costs, threads): ([&dyn sinkhorn::Costs; 3], _) = match &clusters[..] {
            [across, source, target] => ([across, source, target], Threads::Pool(threads)),
            _ => (costs, threads_for(marginals.shape(), threads)),
        };
        threads.run(py, |interrupt| {
            divergence_observed(costs, &marginals, &options, |state| {
                observe(state, progress, interrupt)
            })
        })
    };
    let [across, source, target] = costs.each_ref().map(Py::get);
    let result = across.with(py, |across| {
        source.with(py, |source| target.with(py, |target| solve([across, source, target])))
    })?;
    let (message, error) = match result {
        Ok(found) => return Ok(Divergence { found, costs, threads }),
        Err(error) => (error.to_string(), error),
    };
    let (index, cause) = match error {
        Error::Within { side, cause } => (1 + side as usize, *cause),
        error => (0, error),
    };
    Err(failure(py, message, cause, costs[index].clone_ref(py), threads)?)
}
