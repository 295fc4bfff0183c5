//! The states of the native classes, which the package's `_pickles` wraps.
//!
//! A state is a dict. Each value of a library is in it as its serde description, beside what only Python has:
//! functions, borrowed arrays, names of columns and other results.

mod encoded;

pub(crate) use encoded::{Encoded, encode};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use sinkbridge::{ContinuousParts, CourseParts, sinkhorn};

use crate::dynamic::chains::ChainBridge;
use crate::dynamic::continuous::{ContinuousBridge, Marginal};
use crate::dynamic::course::{Choices, TimeCourse};
use crate::dynamic::grid::GridBridge;
use crate::errors::Exception;
use crate::gaussian::{
    Bridge, BridgeFamily, Gaussian, Kernel, LogConcave, Mixture, MixtureCoupling, Quadratic,
    Steering,
};
use crate::inputs::arguments::Any;
use crate::inputs::columns::Columns;
use crate::riccati::{GeneralMap, RiccatiMap, RiccatiSolution};
use crate::sde::{
    DynamicBridge, Ends, FittedCoupling, LearntReference, LinearSde, LinearisedBridge,
    ReverseDrift, Score, Sde,
};
use crate::threads::Threads;
use crate::transport::barycenter::Barycenter;
use crate::transport::batch::Batch;
use crate::transport::costs::Costs;
use crate::transport::divergence::Divergence;
use crate::transport::solution::Solution;

/// Makes `state_of` and `from_state`. A class in the first list only wraps a value of a library. For each other class,
/// an entry has a name, the type that it is read as and the value that is written. After `=>` comes the result.
macro_rules! states {
    ($py:ident, [$($wrapper:ident),*] $(
        $class:ident = |$result:ident| { $($name:ident: $kind:ty = $write:expr,)* } => $read:expr;
    )*) => {
        #[pyfunction]
        pub(crate) fn state_of<'py>(result: Any<'_, 'py>) -> PyResult<Bound<'py, PyDict>> {
            let ($py, state) = (result.py(), PyDict::new(result.py()));
            $(if let Ok(wrapper) = result.cast::<$wrapper>() {
                state.set_item("value", encode($py, &wrapper.get().0)?)?;
            })*
            $(if let Ok($result) = result.cast::<$class>().map(Bound::get) {
                $(state.set_item(stringify!($name), $write)?;)*
            })*
            Ok(state)
        }

        #[pyfunction]
        pub(crate) fn from_state(name: &str, state: Any<'_, '_>) -> PyResult<Py<PyAny>> {
            let $py = state.py();
            match name {
                $(stringify!($wrapper) => {
                    let Encoded(value) = state.get_item("value")?.extract()?;
                    $wrapper(value).into_py_any($py)
                })*
                $(stringify!($class) => {
                    $(let $name: $kind = state.get_item(stringify!($name))?.extract()?;)*
                    $read.into_py_any($py)
                })*
                _ => Err(PyValueError::new_err(format!("there is no native class {name}"))),
            }
        }
    };
}

states! {
    py,
    [
        Barycenter, Bridge, BridgeFamily, Gaussian, GeneralMap, Kernel, LogConcave, Mixture, MixtureCoupling,
        Quadratic, RiccatiMap, RiccatiSolution, Steering
    ]

    Solution = |result| {
        solved: Encoded<sinkhorn::Solution> = encode(py, &result.solved)?,
        costs: Py<Costs> = &result.costs,
        threads: Option<usize> = result.threads,
    } => Solution { solved: solved.0, costs, threads };

    Batch = |batch| {
        solved: Encoded<Vec<Option<sinkhorn::Solution>>> = encode(py, &batch.states)?,
        costs: Py<PyAny> = &batch.costs,
        shape: (usize, usize) = batch.shape,
        threads: Option<usize> = batch.threads,
    } => Batch { states: solved.0, costs, shape, threads, device: Default::default() };

    Divergence = |result| {
        solved: Encoded<sinkhorn::Divergence> = encode(py, &result.found)?,
        costs: [Py<Costs>; 3] = &result.costs,
        threads: Option<usize> = result.threads,
    } => Divergence { found: solved.0, costs, threads };

    LinearSde = |diffusion| {
        form: String = diffusion.origin.form,
        arguments: Bound<'_, PyDict> = &*diffusion.origin.arguments,
        settled: Option<(usize, f64)> = diffusion.origin.settled,
    } => LinearSde::from_origin(&form, &arguments, settled)?;

    Score = |score| {
        reference: LinearSde = score.reference.clone(),
        initial: Bound<'_, PyAny> = &score.initial,
        weights: Option<Bound<'_, PyAny>> = &score.weights,
        columns: Columns = &score.columns,
    } => Score { columns, ..Score::new(&reference, &initial, weights.as_ref())? };

    ReverseDrift = |drift| {
        reference: LinearSde = drift.reference.clone(),
        score: Py<PyAny> = &drift.score,
    } => ReverseDrift { reference, score };

    DynamicBridge = |bridge| {
        reference: LinearSde = bridge.reference.clone(),
        times: Vec<f64> = bridge.schedule(),
        ends: String = bridge.ends.name(),
        legs: Bound<'_, PyAny> = bridge.ends.encode_legs(py)?,
        columns: Columns = &bridge.columns,
        threads: Option<usize> = bridge.threads,
    } => DynamicBridge::new(py, Ends::decode(&ends, &reference, &times, &legs)?, reference, columns, threads)?.into_class(py)?;

    FittedCoupling = |coupling| {
        leg: Encoded<sinkbridge::sde::FittedLeg> = encode(py, &coupling.leg)?,
        columns: Columns = &coupling.columns,
    } => FittedCoupling { leg: leg.0, columns };

    ChainBridge = |result| {
        bridge: Encoded<sinkhorn::chain::ChainBridge> = encode(py, &result.bridge)?,
        threads: Option<usize> = result.threads,
    } => ChainBridge { bridge: bridge.0, threads };

    GridBridge = |result| {
        bridge: Encoded<sinkbridge::GridBridge> = encode(py, &result.bridge)?,
        threads: Option<usize> = result.threads,
    } => GridBridge { bridge: bridge.0, threads };

    Sde = |diffusion| {
        drift: Bound<'_, PyAny> = &diffusion.drift,
        noise: Bound<'_, PyAny> = &diffusion.noise,
    } => Sde::new(drift, &noise)?;

    LinearisedBridge = |result| {
        bridge: Encoded<sinkbridge::LinearisedBridge> = encode(py, &result.bridge)?,
        reference: Py<Sde> = &result.reference,
    } => LinearisedBridge { bridge: bridge.0, reference };

    TimeCourse = |result| {
        // A learnt reference gives the linear one, and may hold a function.
        reference: Option<LinearSde> = result.learnt.is_none().then(|| result.reference.clone()),
        learnt: Option<Py<LearntReference>> = &result.learnt,
        parts: Encoded<CourseParts> = encode(py, &result.course.to_parts())?,
        choices: Choices = &result.choices,
        columns: Columns = &result.columns,
        threads: Option<usize> = result.threads,
    } => {
        let own = learnt.as_ref().map(|learnt| learnt.get().learnt.clone());
        let reference = match (reference, &own) {
            (Some(reference), _) => reference,
            (None, Some(own)) => LinearSde::chosen(py, own.linear_part().map_err(Exception::into_python)?)?,
            (None, None) => return Err(PyValueError::new_err("a time course needs a reference")),
        };
        let diffusion = reference.resolve(None, 0.0)?;
        let course = Threads::Pool(threads).try_run(py, || sinkbridge::TimeCourse::from_parts(diffusion, parts.0))?;
        TimeCourse::new(py, course.with_learnt(own), reference, learnt, choices, columns, threads)?
    };

    LearntReference = |result| {
        learnt: Encoded<sinkbridge::LearntSde> = encode(py, &result.learnt)?,
        basis: Option<Py<PyAny>> = &result.basis,
        columns: Columns = &result.columns,
    } => {
        LearntReference::new(py, learnt.0, basis, columns)
    };

    ContinuousBridge = |result| {
        marginals: [Marginal; 2] = &result.marginals,
        parts: Encoded<ContinuousParts> = encode(py, &result.bridge.to_parts())?,
        columns: Columns = &result.columns,
    } => {
        let ends = [marginals[0].to_library(py)?, marginals[1].to_library(py)?];
        ContinuousBridge { bridge: sinkbridge::ContinuousBridge::from_parts(ends, parts.0), marginals, columns }
    };
}
