//! Refusing what would not fit, since a failed allocation in Rust ends the interpreter.
//!
//! Each size is that of the peak of the work, with its copies. `_memory.py` knows the limits.

use pyo3::prelude::*;

/// Less than this is not worth the reading of the limits.
pub(crate) const LEAST_FLOATS: f64 = 1e6;

/// Fails with a `MemoryError` unless there is room for `count` items of so many `floats`.
pub(crate) fn require(what: &str, count: usize, floats: usize, way_round: &str) -> PyResult<()> {
    let floats = count as f64 * floats as f64;
    if floats < LEAST_FLOATS {
        return Ok(());
    }
    Python::attach(|py| {
        let require = py.import("sinkbridge._memory")?.getattr("require")?;
        require.call1((what, floats, way_round)).map(drop)
    })
}

/// For `count` draws, each of so many `floats`.
pub(crate) fn require_draws(count: usize, floats: usize) -> PyResult<()> {
    require("the sample", count, floats, "draw it in parts, each with its own seed")
}

/// For `count` paths, which need so many `spare` floats each to draw their ends.
pub(crate) fn require_paths(
    count: usize,
    [times, dimension]: [usize; 2],
    spare: usize,
) -> PyResult<()> {
    let floats = (times + 4).saturating_mul(dimension).saturating_add(12 + spare);
    require(
        "the paths",
        count,
        floats,
        "take fewer times, or draw them in parts, each with its own seed",
    )
}

/// For the density of each of so many `components` at `count` points.
pub(crate) fn require_densities(count: usize, components: usize, dimension: usize) -> PyResult<()> {
    require(
        "the densities",
        count,
        components + 4 * dimension + 32,
        "give a part of the points at a time",
    )
}

/// For the covariances of `count` points.
pub(crate) fn require_covariances(count: usize, order: usize) -> PyResult<()> {
    let floats = (order + 8).saturating_mul(4 * order + 8);
    require("the covariances", count, floats, "give a part of the points at a time")
}

/// For a product of a plan between so many `points` with a matrix of this `width`.
pub(crate) fn require_product(points: usize, width: usize) -> PyResult<()> {
    require("the product", points, 8 * width, "take fewer columns or types at a time")
}

/// For dense algebra in this `dimension`, which holds so many `matrices` at once.
pub(crate) fn require_matrices(dimension: usize, matrices: usize) -> PyResult<()> {
    let way_round = "reduce the dimension, and check that points are in rows";
    require("the square matrices", dimension, dimension.saturating_mul(matrices), way_round)
}

/// The bytes that a solve may spend on its kernel, unless it is told otherwise.
#[pyfunction]
pub(crate) fn default_memory() -> usize {
    sinkbridge::sinkhorn::Options::default().memory
}
