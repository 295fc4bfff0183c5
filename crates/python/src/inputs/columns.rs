//! Frames are matched by the names of their columns. The rules are in `_inputs/frames.py`.

use numpy::PyUntypedArray;
use pyo3::prelude::*;
use pyo3::types::PyFloat;
use sinkbridge::faer::Mat;

use crate::inputs::arguments::{self, Any};
use crate::package::package;

/// The names of the columns of each cloud that a result was made from. An array has none.
pub(crate) type Columns = Vec<Vec<String>>;

fn is_plain(value: Any<'_, '_>) -> bool {
    value.is_instance_of::<PyFloat>() || value.is_instance_of::<PyUntypedArray>()
}

/// Those of `cloud` alone.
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

/// (m, sigma, m_bar, sigma_bar), with their coordinates in one order, and the names of those.
pub(crate) fn matched_moments<'py>(
    moments: [Any<'_, 'py>; 4],
) -> PyResult<([Bound<'py, PyAny>; 4], Columns)> {
    if moments.into_iter().all(is_plain) {
        return Ok((moments.map(Bound::clone), Vec::new()));
    }
    package()?.matched_moments.call(moments[0].py(), (moments,))?.extract()
}

/// `values`, with their rows in the order of those of `table` if both are labelled.
pub(crate) fn matched_rows<'py>(
    name: &str,
    values: Any<'_, 'py>,
    table: Any<'_, 'py>,
) -> PyResult<Bound<'py, PyAny>> {
    package()?.matched_rows.call(values.py(), (name, values, table))
}
