//! `sinkbridge.sde`.

mod build;
mod course;
mod course_problem;
mod dynamic;
mod fields;
mod noise;
mod origin;
mod reference;
mod snapshots;
mod training;

pub(crate) use build::{bridge_mixtures, bridge_snapshots};
pub(crate) use course::TimeCourse;
pub(crate) use course_problem::{CourseProblem, time_course};
pub(crate) use dynamic::{DynamicBridge, Ends, cloud_couplings, clouds};
pub(crate) use fields::{ReverseDrift, Score};
pub(crate) use noise::choose_noise;
use numpy::{PyArray1, PyArrayMethods};
pub(crate) use origin::Origin;
use pyo3::prelude::*;
pub(crate) use reference::LinearSde;
use sinkbridge::kernels::Error as InputError;
use sinkbridge::sde::{Error, Paths};
pub(crate) use training::{pinned_targets, training_batch};

use crate::arrays::Cube;
use crate::errors::Exception;

/// The times from 0 to `horizon`.
fn span(horizon: f64) -> PyResult<[f64; 2]> {
    InputError::check_positive("horizon", horizon)
        .map_err(|cause| Error::from(cause).into_python())?;
    Ok([0.0, horizon])
}

/// An array of paths by times by coordinates.
fn to_paths(py: Python<'_>, paths: Paths) -> PyResult<Cube<'_>> {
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
