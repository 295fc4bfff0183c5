//! The native half of `sinkbridge.tables`.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use sinkbridge::sinkhorn::Totals;
use sinkbridge::sinkhorn::table::{Column, Error, Fit, LongTable, Margin, Options, Problem, Stop};

use crate::errors::{Exception, InfeasibleError, convergence_error, reason_name};
use crate::threads::Threads;

#[pymodule(submodule, module = "sinkbridge")]
pub(crate) mod tables {
    #[pymodule_export]
    use super::{fit_dense, fit_long, fit_records};
}

type Values<'py> = PyReadonlyArray1<'py, f64>;
/// The name of a table, its named columns of labels, and its values.
type Long<'py> = (String, Vec<(String, Vec<PyBackedStr>)>, Values<'py>);

/// The `_Settings` of the Python module.
#[derive(FromPyObject)]
struct Settings {
    tol: Option<f64>,
    max_iter: Option<usize>,
    normalize: bool,
    rescale: bool,
    single_precision: bool,
    integer: bool,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
}

#[pyfunction]
fn fit_dense<'py>(
    py: Python<'py>,
    shape: Vec<usize>,
    seed: Values<'_>,
    margins: Vec<(Vec<usize>, Values<'_>)>,
    settings: Settings,
) -> PyResult<Bound<'py, PyAny>> {
    let (seed, margins) = (seed.as_array(), owned(margins));
    let problem = py.detach(|| Problem::dense(&shape, seed.to_vec(), &margins));
    fit(py, problem.map_err(Exception::into_python)?, &shape, &settings)
}

#[pyfunction]
fn fit_records<'py>(
    py: Python<'py>,
    shape: Vec<usize>,
    categories: Vec<Vec<usize>>,
    weights: Values<'_>,
    margins: Vec<(Vec<usize>, Values<'_>)>,
    settings: Settings,
) -> PyResult<Bound<'py, PyAny>> {
    let (weights, margins) = (weights.as_array(), owned(margins));
    let problem = py.detach(|| Problem::records(&shape, &categories, weights.to_vec(), &margins));
    fit(py, problem.map_err(Exception::into_python)?, &[weights.len()], &settings)
}

fn owned(margins: Vec<(Vec<usize>, Values<'_>)>) -> Vec<Margin> {
    let margin =
        |(axes, totals): (_, Values<'_>)| Margin { axes, totals: totals.as_array().to_vec() };
    margins.into_iter().map(margin).collect()
}

#[pyfunction]
fn fit_long<'py>(
    py: Python<'py>,
    seed: Long<'_>,
    margins: Vec<Long<'_>>,
    settings: Settings,
) -> PyResult<Bound<'py, PyAny>> {
    let table = |(name, columns, values): Long<'_>| {
        let column = |(name, labels): &(String, Vec<PyBackedStr>)| {
            Column::new(name, labels.iter().map(|label| &**label))
        };
        let columns = py.detach(|| columns.iter().map(column).collect());
        LongTable { name, columns, values: values.as_array().to_vec() }
    };
    let (seed, margins): (_, Vec<_>) = (table(seed), margins.into_iter().map(table).collect());
    let problem = py.detach(|| Problem::labelled(&seed, &margins));
    fit(py, problem.map_err(Exception::into_python)?, &[seed.values.len()], &settings)
}

/// The `Fit` of the Python module, with a table of this `shape`.
fn fit<'py>(
    py: Python<'py>,
    problem: Problem,
    shape: &[usize],
    settings: &Settings,
) -> PyResult<Bound<'py, PyAny>> {
    let wrap = |fit: Fit| {
        let error = fit.marginal_error();
        let table = fit.table.into_pyarray(py).call_method1("reshape", (shape,))?;
        let fields = (table, error, fit.margin_errors.into_pyarray(py), fit.iterations);
        py.import("sinkbridge.tables")?.getattr("Fit")?.call1(fields)
    };
    let threads =
        if problem.uses_threads() { Threads::Pool(settings.threads) } else { Threads::Caller };
    let result = threads.run(py, |interrupt| {
        problem.fit_observed(&settings.options(), |state| {
            interrupt.ask(settings.progress.as_ref(), (state.iterations, state.marginal_error))
        })
    })?;
    let error = match result {
        Ok(fit) => return wrap(fit),
        Err(error) => error,
    };
    let message = error.to_string();
    let Error::NotConverged { reason, last, .. } = error else { return Err(error.into_python()) };
    let reason = match reason {
        Stop::Contradiction => "infeasible",
        Stop::Short(failure) => reason_name(failure),
    };
    let exception = convergence_error(message, reason);
    exception.value(py).setattr("solution", wrap(*last)?)?;
    Err(exception)
}

impl Settings {
    fn options(&self) -> Options {
        let default = Options::default();
        Options {
            tolerance: self.tol.unwrap_or(default.tolerance),
            max_iterations: self.max_iter.unwrap_or(default.max_iterations),
            totals: match self {
                Self { normalize: true, .. } => Totals::Normalize,
                Self { rescale: true, .. } => Totals::RESCALE,
                Self { single_precision: true, .. } => Totals::EQUAL_IN_F32,
                _ => Totals::EQUAL,
            },
            integer: self.integer,
        }
    }
}

impl Exception for Error {
    fn into_python(self) -> PyErr {
        match self {
            Self::Input(error) => error.into_python(),
            Self::Solver(error) => error.into_python(),
            Self::Infeasible { .. } | Self::MarginsDisagree { .. } => {
                InfeasibleError::new_err(self.to_string())
            }
            _ => PyValueError::new_err(self.to_string()),
        }
    }
}
