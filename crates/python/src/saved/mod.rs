//! The states of the native results: the format of their pickles, which `_pickles.py` wraps.
//!
//! A state is a dict of numbers, texts, arrays and other results. Users keep these, so a name never
//! changes its meaning, and `load` goes on reading what any release wrote.

mod continuous;
mod dynamic;
mod finite;
mod gaussian;
mod riccati;
mod state;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use state::State;
pub(crate) use state::state;

use crate::dynamic::continuous::ContinuousBridge;
use crate::dynamic::course::TimeCourse;
use crate::gaussian::{
    Bridge, BridgeFamily, Gaussian, Kernel, LogConcave, Mixture, MixtureCoupling, Quadratic,
};
use crate::inputs::arguments::Any;
use crate::riccati::{GeneralMap, RiccatiMap, RiccatiSolution};
use crate::sde::{DynamicBridge, LinearSde, ReverseDrift, Score};
use crate::transport::barycenter::Barycenter;
use crate::transport::batch::Batch;
use crate::transport::costs::Costs;
use crate::transport::divergence::Divergence;
use crate::transport::solution::Solution;

type Dict<'py> = Bound<'py, PyDict>;

trait Saved: Sized {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>>;
    fn load(state: &State<'_>) -> PyResult<Self>;
}

macro_rules! kinds {
    ($($kind:ident),* $(,)?) => {
        /// The state of a native `result`.
        #[pyfunction]
        pub(crate) fn state_of<'py>(result: Any<'_, 'py>) -> PyResult<Dict<'py>> {
            $(if let Ok(own) = result.cast::<$kind>() {
                return own.get().save(result.py());
            })*
            Err(PyValueError::new_err("it is not a native result"))
        }

        /// The native result of the class `kind` that has this `state`.
        #[pyfunction]
        pub(crate) fn from_state(kind: &str, state: Dict<'_>) -> PyResult<Py<PyAny>> {
            let py = state.py();
            match kind {
                $(stringify!($kind) => $kind::load(&State(state))?.into_py_any(py),)*
                _ => Err(PyValueError::new_err(format!("there is no native result {kind}"))),
            }
        }
    };
}

kinds! {
    Barycenter,
    Batch,
    ContinuousBridge,
    Costs,
    Divergence,
    Bridge, BridgeFamily, Gaussian, Kernel, LogConcave, Mixture, MixtureCoupling, Quadratic,
    GeneralMap, RiccatiMap, RiccatiSolution,
    DynamicBridge, LinearSde, ReverseDrift, Score, TimeCourse,
    Solution,
}
