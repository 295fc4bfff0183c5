//! Sources of costs, read a few rows at a time.

mod matrix;

mod reference;

pub use matrix::CostMatrix;

pub use reference::ReferenceKernel;

use crate::{Grid, PointClouds, SparseCosts};

/// What the solver can use of some costs, beyond their rows.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Structure<'a> {
    /// Nothing.
    Rows,
    /// They are those of these clouds.
    Clouds(&'a PointClouds),
    /// They are those of this grid.
    Grid(&'a Grid),
    /// They are finite only on these pairs.
    Sparse(&'a SparseCosts<'a>),
}

/// The costs C_ij of moving source i to target j. +∞ forbids a pair.
///
/// The solver refuses NaN and −∞, so an implementation need not check its values.
pub trait Costs: Sync {
    /// The numbers of sources and targets.
    fn shape(&self) -> (usize, usize);

    /// Calls `visit` with each of `rows` in turn: with its position in `rows`, and its cost to every
    /// target. A row must have the same values whenever it is visited.
    ///
    /// # Panics
    ///
    /// May panic if a row is out of range, as indexing does.
    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64]));

    /// The ε that these costs imply, if they do. Otherwise the default comes from their spread.
    fn natural_epsilon(&self) -> Option<f64> {
        None
    }

    /// What these costs are, if the solver has a faster way for that.
    fn structure(&self) -> Structure<'_> {
        Structure::Rows
    }

    /// Calls `visit` with the numbers that define these costs, by default their rows. They are hashed into
    /// checkpoints, so they should have the same bits on every machine and in every release.
    fn visit_definition(&self, visit: &mut dyn FnMut(&[f64])) {
        visit_all_rows(self, visit);
    }
}

pub(crate) fn visit_all_rows(costs: &(impl Costs + ?Sized), visit: &mut dyn FnMut(&[f64])) {
    costs.visit_rows(&Vec::from_iter(0..costs.shape().0), &mut |_, row| visit(row));
}

impl<C: Costs + ?Sized> Costs for &C {
    fn shape(&self) -> (usize, usize) {
        (**self).shape()
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        (**self).visit_rows(rows, visit);
    }

    fn natural_epsilon(&self) -> Option<f64> {
        (**self).natural_epsilon()
    }

    fn structure(&self) -> Structure<'_> {
        (**self).structure()
    }

    fn visit_definition(&self, visit: &mut dyn FnMut(&[f64])) {
        (**self).visit_definition(visit);
    }
}

/// How many rows to form at once: enough to share what is loaded, few enough to stay in cache.
fn tile_rows(targets: usize) -> usize {
    if targets <= 1 << 14 { 16 } else { 4 }
}

/// Visits `rows` one tile at a time. `fill` writes the rows of a tile, `stride` entries apart.
pub(crate) fn visit_tiles(
    rows: &[usize],
    targets: usize,
    stride: usize,
    mut fill: impl FnMut(&[usize], &mut [f64]),
    visit: &mut dyn FnMut(usize, &[f64]),
) {
    let height = tile_rows(targets);
    let mut tile = vec![0.0; height.min(rows.len()) * stride];
    for (index, rows) in rows.chunks(height).enumerate() {
        sinkbridge_kernels::interruption_point();
        fill(rows, &mut tile);
        for (offset, row) in tile.chunks(stride).take(rows.len()).enumerate() {
            visit(index * height + offset, &row[..targets]);
        }
    }
}
