//! `sinkbridge.sde`.

mod build;
mod dynamic;
mod fields;
mod reference;

pub(crate) use build::bridge_snapshots;
use numpy::{PyArray1, PyArray3, PyArrayMethods};
use pyo3::prelude::*;
use sinkbridge::sde::Paths;

/// Paths by times by coordinates.
type PathArray<'py> = Bound<'py, PyArray3<f64>>;

fn to_paths(py: Python<'_>, paths: Paths) -> PyResult<PathArray<'_>> {
    let shape = paths.shape();
    PyArray1::from_vec(py, paths.into_values()).reshape(shape)
}

#[pyo3::pymodule(submodule, module = "sinkbridge")]
pub(crate) mod sde {
    #[pymodule_export]
    use super::{
        build::{gaussian_bridge, mixture_bridge},
        dynamic::DynamicBridge,
        fields::{ReverseDrift, Score},
        reference::LinearSde,
    };
}
