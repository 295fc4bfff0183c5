//! Bridges between densities.

use numpy::PyArray1;
use pyo3::prelude::*;
use sinkbridge::faer::Mat;
use sinkbridge::kernels::{Coupling, memory};
use sinkbridge::sinkhorn::Side;
use sinkbridge::{ContinuousMarginal, ContinuousOptions};

use crate::errors::Exception;
use crate::inputs::arguments::{self, Any, count, generator};
use crate::inputs::arrays::{Cube, Rows, Vector, to_covariances};
use crate::inputs::columns::{Columns, matched_points};
use crate::package::package;
use crate::samplers::Potential;
use crate::threads::{Threads, calling_back};

/// The bridge μ(dx) η(dy) q(x, y) exp(−φ(x) − ψ(y)), for the density q of the reference. See
/// `bridge_densities`.
#[pyclass(frozen, module = "sinkbridge")]
pub(crate) struct ContinuousBridge {
    pub(crate) bridge: sinkbridge::ContinuousBridge<'static>,
    pub(crate) dimensions: [usize; 2],
    pub(crate) potentials: [Option<Py<PyAny>>; 2],
    pub(crate) columns: Columns,
}

/// A potential or none, and its starts or the samples.
type Given<'py> = (Option<Bound<'py, PyAny>>, Bound<'py, PyAny>);

/// A density with its starts, or without a `potential` samples.
pub(crate) fn marginal(
    potential: Option<Any<'_, '_>>,
    points: Mat<f64>,
) -> PyResult<ContinuousMarginal<'static>> {
    Ok(match potential {
        Some(potential) => ContinuousMarginal::Density {
            potential: Box::new(Potential::new(potential)?),
            starts: points,
        },
        None => ContinuousMarginal::Samples(points),
    })
}

#[pyfunction]
pub(crate) fn bridge_densities(
    ends: [Given<'_>; 2],
    columns: Columns,
    reference: [Bound<'_, PyAny>; 3],
    points: Option<Any<'_, '_>>,
    max_error: Option<f64>,
    seed: Any<'_, '_>,
) -> PyResult<ContinuousBridge> {
    let (py, mut rng, mut dimensions) = (seed.py(), generator(Some(seed))?, [0; 2]);
    let mut read = |index: usize| {
        let (potential, points) = &ends[index];
        let points = arguments::points(["source", "target"][index], points, None)?;
        dimensions[index] = points.ncols().max(1);
        marginal(potential.as_ref(), points)
    };
    let marginals = [read(0)?, read(1)?];
    let reference = arguments::kernel(reference.each_ref().map(Some))?;
    let reference = reference
        .build(Some(dimensions[0]), Some(dimensions[1]))
        .map_err(Exception::into_python)?;
    let default = ContinuousOptions::default();
    let points = points.map_or(Ok(default.points), |points| count("points", points))?;
    let max_error = max_error.unwrap_or(default.max_error);
    let bridge = Threads::Pool(None).run(py, |interrupt| {
        let mut observer = || interrupt.ask(None, ());
        let options =
            ContinuousOptions { points, max_error, threaded: false, observer: Some(&mut observer) };
        calling_back(|| sinkbridge::ContinuousBridge::new(marginals, &reference, options, &mut rng))
    })?;
    let potentials = ends.map(|(potential, _)| potential.map(Bound::unbind));
    Ok(ContinuousBridge {
        bridge: bridge.map_err(Exception::into_python)?,
        dimensions,
        potentials,
        columns,
    })
}

impl ContinuousBridge {
    fn points(&self, side: &str, points: Any<'_, '_>) -> PyResult<(Side, Mat<f64>)> {
        let is_target = package()?.is_target.call(points.py(), (side,))?.extract()?;
        let side = if is_target { Side::Target } else { Side::Source };
        Ok((side, matched_points("points", points, self.dimensions[side as usize], &self.columns)?))
    }
}

#[pymethods]
impl ContinuousBridge {
    /// The estimated discretisation error of a conditional "mean", "covariance" and of a "potential".
    #[getter]
    fn discretisation(&self) -> std::collections::BTreeMap<&'static str, f64> {
        let error = self.bridge.discretisation();
        [("mean", error.mean), ("covariance", error.covariance), ("potential", error.potential)]
            .into()
    }

    /// φ at each row of the source `points`, or with `side="target"` ψ at targets.
    #[pyo3(signature = (points, side="source"))]
    fn potential<'py>(&self, points: Any<'_, 'py>, side: &str) -> PyResult<Vector<'py>> {
        let (py, (side, points)) = (points.py(), self.points(side, points)?);
        let values =
            Threads::Pool(None).try_run(py, || self.bridge.potential(side, points.as_ref()))?;
        Ok(PyArray1::from_vec(py, values))
    }

    /// The mean and the covariance of the other member, given that the one on `side` is each row of `points`.
    #[pyo3(signature = (points, side="source"))]
    fn moments_given<'py>(&self, points: Any<'_, 'py>, side: &str) -> PyResult<(Rows, Cube<'py>)> {
        let (py, (side, points)) = (points.py(), self.points(side, points)?);
        let size = self.dimensions[side.other() as usize];
        let moments =
            Threads::Pool(None).try_run(py, || self.bridge.moments_given(side, points.as_ref()))?;
        let means = Mat::from_fn(moments.len(), size, |i, k| moments[i].mean[k]);
        Ok((Rows(means), to_covariances(py, &moments, size)?))
    }

    /// The sources and the targets of `n` independent pairs, one in each row.
    #[pyo3(signature = (n, seed=None))]
    fn sample_pairs(&self, n: Any<'_, '_>, seed: Option<Any<'_, '_>>) -> PyResult<(Rows, Rows)> {
        let (py, n, mut rng) = (n.py(), count("n", n)?, generator(seed)?);
        memory::check_objects("the sample", n, self.dimensions.iter().sum())
            .map_err(Exception::into_python)?;
        let pairs = Threads::Pool(None)
            .try_run(py, || calling_back(|| self.bridge.sample_pairs(n, &mut rng)))?;
        Ok(Rows::of_pairs(&pairs, self.dimensions))
    }

    fn __repr__(&self) -> String {
        let ([source, target], error) = (self.dimensions, self.bridge.discretisation().greatest());
        format!("<ContinuousBridge from {source} to {target} dimensions: error about {error:.1e}>")
    }
}
