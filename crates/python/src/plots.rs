//! What the plots of the package need from the libraries.

use pyo3::prelude::*;
use sinkbridge::PrincipalPlane;

use crate::inputs::arguments::{self, Any};
use crate::inputs::arrays::{Matrix, to_array};
use crate::threads::{Threads, par};

/// The first two principal axes of `points`, as columns, and their labels.
#[pyfunction]
pub(crate) fn principal_plane<'py>(points: Any<'_, 'py>) -> PyResult<(Matrix<'py>, [String; 2])> {
    let (py, points) = (points.py(), arguments::points("points", points, None)?);
    let size = points.nrows().min(points.ncols());
    let plane = Threads::dense(size).try_run(py, || PrincipalPlane::new(points.as_ref(), par()))?;
    Ok((to_array(py, plane.axes.as_ref()), plane.labels()))
}
