//! Distances between samples.

use pyo3::prelude::*;
use sinkbridge::sinkhorn::{self, Error, Ground, Sample};

use crate::inputs::arrays::Rows;
use crate::threads::Threads;
use crate::transport::solve::Settings;

/// The `Samples` of the Python package.
#[derive(FromPyObject)]
pub(crate) struct Samples<'py> {
    points: Vec<Rows>,
    metric: String,
    columns: Vec<String>,
    p: f64,
    settings: Settings<'py>,
}

impl Samples<'_> {
    /// Runs `work` without the GIL.
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&[Sample<'_>], &Ground) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        let samples = self.points.iter().zip(self.settings.weights());
        let samples = Vec::from_iter(
            samples.map(|(points, weights)| Sample { points: points.view(), weights }),
        );
        let (metric, power, columns) = (&self.metric, self.p, &self.columns);
        Threads::Pool(self.settings.threads)
            .try_run(py, || work(&samples, &Ground::named(metric, power, columns)?))
    }
}

/// The distance between the first and the last of the samples.
#[pyfunction]
pub(crate) fn wasserstein(py: Python<'_>, given: Samples<'_>) -> PyResult<f64> {
    given.run(py, |samples, ground| {
        sinkhorn::wasserstein(samples[0], samples[samples.len() - 1], ground)
    })
}

#[pyfunction]
pub(crate) fn pairwise(py: Python<'_>, given: Samples<'_>, divergence: bool) -> PyResult<Rows> {
    let options = given.settings.options();
    let found = given.run(py, |samples, ground| match divergence {
        true => sinkhorn::pairwise_divergences(samples, ground, &options),
        false => sinkhorn::pairwise_distances(samples, ground),
    });
    found.map(Rows)
}

#[pyfunction]
pub(crate) fn shared_epsilon(py: Python<'_>, given: Samples<'_>) -> PyResult<f64> {
    given.run(py, sinkhorn::shared_epsilon)
}
