//! The finite solver.

use std::ops::ControlFlow;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use sinkbridge::sinkhorn::{
    Error, Failure, Marginals, Options, Progress, Start, Totals, solve_observed,
};

use crate::costs::Costs;
use crate::errors::Exception;
use crate::solution::Solution;
use crate::threads::{Interrupt, Threads};

/// The `Settings` of the Python package.
#[derive(FromPyObject)]
pub(crate) struct Settings<'py> {
    a: Option<PyReadonlyArray1<'py, f64>>,
    b: Option<PyReadonlyArray1<'py, f64>>,
    single_precision: bool,
    normalize: bool,
    epsilon: Option<f64>,
    tol: Option<f64>,
    max_iter: Option<usize>,
    memory: Option<usize>,
    threads: Option<usize>,
    init: Option<Init<'py>>,
    progress: Option<Py<PyAny>>,
}

#[derive(FromPyObject)]
enum Init<'py> {
    Solution(Bound<'py, Solution>),
    Potential(PyReadonlyArray1<'py, f64>),
}

/// The reason for which a solve did not converge, and the message.
type Shortfall = (&'static str, String);

/// Returns the last state of the solve, with its shortfall if it did not converge.
#[pyfunction]
pub(crate) fn solve(
    py: Python<'_>,
    costs: Py<Costs>,
    settings: Settings<'_>,
) -> PyResult<(Solution, Option<Shortfall>)> {
    let (options, progress) = (settings.options(), settings.progress.as_ref());
    let result = costs.get().with(py, |costs| {
        let marginals = settings.marginals(costs.shape()).map_err(Exception::into_python)?;
        Threads::for_pairs(costs.shape(), settings.threads).run(py, |interrupt| {
            solve_observed(costs, &marginals, &options, |state| observe(state, progress, interrupt))
        })
    })?;
    let message = result.as_ref().err().map(Error::to_string);
    let (solved, reason) = match result {
        Ok(solved) => (solved, None),
        Err(Error::NotConverged { reason, last, .. }) => (*last, Some(reason_name(reason))),
        Err(error) => return Err(error.into_python()),
    };
    Ok((Solution { solved, costs, threads: settings.threads }, reason.zip(message)))
}

fn reason_name(reason: Failure) -> &'static str {
    match reason {
        Failure::OutOfIterations => "out_of_iterations",
        Failure::PrecisionLimit => "precision_limit",
        Failure::Cancelled => "cancelled",
    }
}

/// `callback` returns whether to go on.
fn observe(
    state: &Progress,
    callback: Option<&Py<PyAny>>,
    interrupt: &Interrupt,
) -> ControlFlow<()> {
    let arguments = (state.iterations, state.epsilon, state.stage_epsilon, state.marginal_error);
    let go_on = callback.is_none_or(|callback| {
        let answer = Python::attach(|py| callback.call1(py, arguments)?.is_truthy(py));
        answer.map_err(|error| interrupt.raise(error)).unwrap_or(false)
    });
    if go_on && !interrupt.is_raised() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
}

impl Settings<'_> {
    fn options(&self) -> Options {
        let default = Options::default();
        Options {
            epsilon: self.epsilon,
            tolerance: self.tol.unwrap_or(default.tolerance),
            max_iterations: self.max_iter.unwrap_or(default.max_iterations),
            memory: self.memory.unwrap_or(default.memory),
            start: self.init.as_ref().map(|init| match init {
                Init::Solution(solution) => Start::from(&solution.get().solved),
                Init::Potential(g) => Start::from_target_potential(g.as_array().to_vec()),
            }),
        }
    }

    fn marginals(&self, shape: (usize, usize)) -> Result<Marginals, Error> {
        let totals = match (self.normalize, self.single_precision) {
            (true, _) => Totals::Normalize,
            (false, true) => Totals::EQUAL_IN_F32,
            (false, false) => Totals::EQUAL,
        };
        let [a, b] = [&self.a, &self.b].map(|side| side.as_ref().map(|w| w.as_array().to_vec()));
        Marginals::with_totals(shape, a.as_deref(), b.as_deref(), totals)
    }
}
