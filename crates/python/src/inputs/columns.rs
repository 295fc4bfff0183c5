//! Frames are matched by the names of their columns. The rules are in `_inputs/frames.py`.

use numpy::PyUntypedArray;
use pyo3::prelude::*;
use pyo3::types::PyFloat;
use sinkbridge::faer::Mat;
use sinkbridge::{GaussianModel, KernelModel};

use crate::inputs::arguments::{self, Any};
use crate::package::package;

/// The names of the columns of each cloud that a result was made from. An array has none.
pub(crate) type Columns = Vec<Vec<String>>;

fn is_plain(value: Any<'_, '_>) -> bool {
    value.is_instance_of::<PyFloat>() || value.is_instance_of::<PyUntypedArray>()
}

/// The names of the columns of one `cloud`.
pub(crate) fn columns_of(cloud: Any<'_, '_>) -> PyResult<Columns> {
    if is_plain(cloud) {
        return Ok(Vec::new());
    }
    Ok(vec![package()?.column_names.call(cloud.py(), (cloud,))?.extract()?])
}

/// `points`, with their coordinates in the order of the `known` ones.
pub(crate) fn matched<'py>(
    name: &str,
    points: Any<'_, 'py>,
    known: &Columns,
) -> PyResult<Bound<'py, PyAny>> {
    if known.is_empty() || is_plain(points) {
        return Ok(points.clone());
    }
    package()?.matched.call(points.py(), (name, points, known))
}

/// As [`arguments::points`], in the order of the `known` columns.
pub(crate) fn matched_points(
    name: &str,
    points: Any<'_, '_>,
    dimension: usize,
    known: &Columns,
) -> PyResult<Mat<f64>> {
    arguments::points(name, &matched(name, points, known)?, Some(dimension))
}

/// The two laws of a Gaussian problem with their coordinates in one order, and the names of those. The reference
/// of the model is the default one.
pub(crate) fn matched_laws<'py>(
    m: Any<'_, 'py>,
    sigma: Any<'_, 'py>,
    m_bar: Any<'_, 'py>,
    sigma_bar: Any<'_, 'py>,
) -> PyResult<(GaussianModel, Columns)> {
    let given = [m, sigma, m_bar, sigma_bar];
    let ([m, sigma, m_bar, sigma_bar], columns) = if given.into_iter().all(is_plain) {
        (given.map(Bound::clone), Vec::new())
    } else {
        package()?.matched_moments.call(m.py(), (given,))?.extract()?
    };
    let model = GaussianModel {
        m: arguments::vector("m", &m)?,
        sigma: arguments::symmetric("sigma", &sigma)?,
        m_bar: arguments::vector("m_bar", &m_bar)?,
        sigma_bar: arguments::symmetric("sigma_bar", &sigma_bar)?,
        reference: KernelModel::default(),
    };
    Ok((model, columns))
}

/// `values`, with their rows in the order of those of `table` if both are labelled.
pub(crate) fn matched_rows<'py>(
    name: &str,
    values: Any<'_, 'py>,
    table: Any<'_, 'py>,
) -> PyResult<Bound<'py, PyAny>> {
    package()?.matched_rows.call(values.py(), (name, values, table))
}
