//! The proximal sampler.

use std::ops::ControlFlow;

use numpy::{PyArray1, PyArrayMethods, ToPyArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use sinkbridge::faer::{Col, Mat};
use sinkbridge::gaussian;
use sinkbridge::samplers::{
    self, CallbackError, ChainOptions, ChainProgress, Chains, ConjugateKernel, ConjugateOracle,
    Curvature, Error, run_chains,
};

use crate::errors::Exception;
use crate::gaussian::as_mixture;
use crate::inputs::arguments::{self, Any, generator};
use crate::package::package;
use crate::threads::{Threads, attach};

/// A Python function from x to (U, ∇U).
pub(crate) struct Potential(Py<PyAny>);

impl Potential {
    pub(crate) fn new(function: Any<'_, '_>) -> PyResult<Self> {
        if !function.is_callable() {
            let found = function.get_type().name()?;
            return Err(PyTypeError::new_err(format!(
                "the potential is a {found}, but must be a function"
            )));
        }
        Ok(Self(function.clone().unbind()))
    }

    fn call(&self, py: Python<'_>, point: &[f64], gradient: &mut [f64]) -> PyResult<f64> {
        py.check_signals()?;
        let result = self.0.bind(py).call1((point.to_pyarray(py),))?;
        let not_a_pair =
            |_| PyValueError::new_err(format!("it returned {result:?}, but must return (U, ∇U)"));
        let [value, slopes]: [Bound<'_, PyAny>; 2] = result.extract().map_err(not_a_pair)?;
        let mut number = [0.0];
        arguments::read_numbers("U", &value, &mut number)?;
        if number[0] < f64::INFINITY {
            arguments::read_numbers("∇U", &slopes, gradient)?;
        }
        Ok(number[0])
    }
}

impl samplers::Potential for Potential {
    fn evaluate(&self, point: &[f64], gradient: &mut [f64]) -> Result<f64, CallbackError> {
        // Python hears no signals on a thread of the pool.
        sinkbridge::kernels::interruption_point();
        Ok(attach(|py| self.call(py, point, gradient))?)
    }
}

/// `chains` as the public `Chains` of the package.
fn wrap<'py>(py: Python<'py>, chains: &Chains) -> PyResult<Bound<'py, PyAny>> {
    let values = chains.pooled().row_iter().flat_map(|draw| draw.iter().copied()).collect();
    let parts = (
        PyArray1::from_vec(py, values).reshape(chains.shape())?,
        chains.mixing().r_hat.to_pyarray(py),
        chains.mixing().effective_size.to_pyarray(py),
        chains.acceptance_rate(),
        chains.evaluations(),
        chains.loops_per_draw(),
    );
    package()?.chains.call(py, parts)
}

/// The exception for chains that have not mixed.
pub(crate) fn not_mixed(py: Python<'_>, message: String, chains: &Chains) -> PyResult<PyErr> {
    Ok(PyErr::from_value(package()?.mixing_error.call(py, (message, wrap(py, chains)?))?))
}

enum Target {
    Law(gaussian::Mixture),
    Density(Potential),
    /// The law of a density given its image under a kernel.
    Given(Potential, gaussian::GaussianKernel, Col<f64>),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct RunOptions {
    chains: usize,
    draws: usize,
    check: bool,
    progress: Option<Py<PyAny>>,
}

#[pyfunction]
pub(crate) fn proximal<'py>(
    target: Any<'_, 'py>,
    starts: Option<Any<'_, '_>>,
    curvature: Option<[Bound<'_, PyAny>; 2]>,
    options: RunOptions,
    seed: Any<'_, 'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let law = as_mixture(target);
    let starts = match (starts, &law) {
        (Some(starts), _) => arguments::points("start", starts, None)?,
        (None, Some(law)) => law.components()[0].mean().transpose().as_mat().to_owned(),
        (None, None) => return Err(PyValueError::new_err("a potential needs a start")),
    };
    if law.is_some() && curvature.is_some() {
        return Err(PyValueError::new_err(
            "curvature is for a potential; a law is drawn in closed form",
        ));
    }
    let curvature = curvature.map(|bounds| read_curvature(&bounds, &starts)).transpose()?;
    let target = match law {
        Some(law) => Target::Law(law),
        None => Target::Density(Potential::new(target)?),
    };
    run(&target, &starts, curvature, options, seed)
}

#[pyfunction]
pub(crate) fn conjugate_draws<'py>(
    potential: Any<'_, '_>,
    y: Any<'_, '_>,
    starts: Any<'_, '_>,
    reference: [Bound<'_, PyAny>; 3],
    options: RunOptions,
    seed: Any<'_, 'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let (y, starts) = (arguments::numbers("y", y)?, arguments::points("start", starts, None)?);
    let [alpha, beta, tau] = reference.each_ref().map(Some);
    let kernel = arguments::kernel(alpha, beta, tau)?
        .build(Some(starts.ncols().max(1)), Some(y.len().max(1)));
    let target = Target::Given(
        Potential::new(potential)?,
        kernel.map_err(Exception::into_python)?,
        Col::from_iter(y),
    );
    run(&target, &starts, None, options, seed)
}

fn run<'py>(
    target: &Target,
    starts: &Mat<f64>,
    curvature: Option<Curvature>,
    RunOptions { chains, draws, check, progress }: RunOptions,
    seed: Any<'_, 'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, mut rng) = (seed.py(), generator(Some(seed))?);

    // A Python function holds the GIL, so more threads would only wait for it.
    let result = Threads::Caller.run(py, |interrupt| {
        let mut observer = |state: &ChainProgress| -> ControlFlow<()> {
            interrupt.ask(progress.as_ref(), (state.draws, state.evaluations))
        };
        let options =
            ChainOptions { draws, chains, check, threaded: false, observer: Some(&mut observer) };
        let (starts, curvature, rng) = (starts.as_ref(), curvature.as_ref(), &mut rng);
        match target {
            Target::Law(law) => run_chains(&mut ConjugateOracle::new(law)?, starts, options, rng),
            Target::Density(potential) => {
                attach(|_| samplers::proximal(potential, starts, curvature, options, rng))
            }
            Target::Given(potential, kernel, y) => attach(|_| {
                ConjugateKernel::new(potential, kernel.clone(), starts)?.chains(y, options, rng)
            }),
        }
    })?;
    wrap(py, &result.map_err(Error::into_python)?)
}

fn read_curvature(
    [lower, upper]: &[Bound<'_, PyAny>; 2],
    starts: &Mat<f64>,
) -> PyResult<Curvature> {
    let read = |name, bound| {
        arguments::symmetric(name, bound)?
            .into_covariance(name, starts.ncols().max(1))
            .map_err(gaussian::Error::into_python)
    };
    Ok(Curvature { lower: read("the curvature a", lower)?, upper: read("the curvature b", upper)? })
}
