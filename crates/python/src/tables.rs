//! The native half of `sinkbridge.tables`.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use sinkbridge::sinkhorn::Totals;
use sinkbridge::sinkhorn::table::{Column, Error, Fit, LongTable, Margin, Options, Problem, Stop};

use crate::errors::{Exception, InfeasibleError, convergence_error, reason_name};
use crate::inputs::arrays::check_copy;
use crate::package::package;
use crate::threads::Threads;
use crate::transport::solve::Settings;

#[pymodule(submodule, module = "sinkbridge")]
pub(crate) mod tables {
    #[pymodule_export]
    use super::{fit_array, fit_long};
}

type Values<'py> = PyReadonlyArray1<'py, f64>;
/// The name of a table, its named columns of labels, and its values.
type Long<'py> = (String, Vec<(String, Vec<PyBackedStr>)>, Values<'py>);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct FitSettings<'py> {
    settings: Settings<'py>,
    rescale: bool,
    integer: bool,
}

/// Fits a dense table of this `shape`. With `categories`, the seed is instead a weight for each of some records.
#[pyfunction]
fn fit_array<'py>(
    py: Python<'py>,
    shape: Vec<usize>,
    categories: Option<Vec<Vec<usize>>>,
    seed: Values<'_>,
    margins: Vec<(Vec<usize>, Values<'_>)>,
    settings: FitSettings<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    let margin =
        |(axes, totals): (_, Values<'_>)| Margin { axes, totals: totals.as_array().to_vec() };
    let (seed, margins) = (seed.as_array(), Vec::from_iter(margins.into_iter().map(margin)));
    check_copy(seed.len())?;
    let problem = py.detach(|| match &categories {
        Some(categories) => Problem::records(&shape, categories, seed.to_vec(), &margins),
        None => Problem::dense(&shape, seed.to_vec(), &margins),
    });
    let shape = if categories.is_some() { vec![seed.len()] } else { shape };
    fit(py, problem.map_err(Exception::into_python)?, &shape, settings)
}

#[pyfunction]
fn fit_long<'py>(
    py: Python<'py>,
    seed: Long<'_>,
    margins: Vec<Long<'_>>,
    settings: FitSettings<'_>,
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
    fit(py, problem.map_err(Exception::into_python)?, &[seed.values.len()], settings)
}

/// Fits `problem`, and returns the package's `Fit` with a table of this `shape`.
fn fit<'py>(
    py: Python<'py>,
    problem: Problem,
    shape: &[usize],
    FitSettings { settings, rescale, integer }: FitSettings<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    let wrap = |fit: Fit| {
        let error = fit.marginal_error();
        let table = fit.table.into_pyarray(py).call_method1("reshape", (shape,))?;
        let fields = (table, error, fit.margin_errors.into_pyarray(py), fit.iterations);
        package()?.fit.call(py, fields)
    };
    let threads =
        if problem.uses_threads() { Threads::Pool(settings.threads) } else { Threads::Caller };
    let (default, totals) = (Options::default(), settings.totals(Totals::EQUAL));
    let options = Options {
        tolerance: settings.tol.unwrap_or(default.tolerance),
        max_iterations: settings.max_iter.unwrap_or(default.max_iterations),
        totals: if rescale && totals != Totals::Normalize { Totals::RESCALE } else { totals },
        integer,
    };
    let progress = settings.progress.as_ref();
    let result = threads.run(py, |interrupt| {
        problem.fit_observed(&options, |at| {
            interrupt.ask(progress, (at.iterations, at.marginal_error))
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
