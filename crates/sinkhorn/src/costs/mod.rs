//! Sources of costs, read a few rows at a time.

pub(crate) mod grid;
mod matrix;
pub(crate) mod metric;
pub(crate) mod points;
mod reference;
pub(crate) mod sparse;

use std::ops::Range;

pub use matrix::CostMatrix;

pub use reference::ReferenceKernel;

use crate::{Error, Grid, Marginals, PointClouds, SparseCosts};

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

    /// As [`visit_rows`](Self::visit_rows), but each row may come in parts, in any order. With very many targets,
    /// parts stay in cache where whole rows would not.
    fn visit_parts(&self, rows: &[usize], visit: VisitPart<'_>) {
        self.visit_rows(rows, &mut |at, costs| visit(at, 0, costs));
    }

    /// Fails if `marginals` give weight to a point whose costs have no meaning.
    fn check_weights(&self, _marginals: &Marginals) -> Result<(), Error> {
        Ok(())
    }

    /// The ε that these costs imply, if they do. Otherwise the default comes from their spread.
    fn natural_epsilon(&self) -> Option<f64> {
        None
    }

    /// The relative rounding of a cost. The default ε takes no spread of that size for a real one.
    fn precision(&self) -> f64 {
        f64::EPSILON
    }

    /// What these costs are, if the solver has a faster way for that.
    fn structure(&self) -> Structure<'_> {
        Structure::Rows
    }

    /// Whether the rows are read from a table whose owner could change it after a solve. A solution then keeps their
    /// checksums, so they must have the same bits on every machine.
    fn can_change(&self) -> bool {
        matches!(self.structure(), Structure::Sparse(_))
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

    fn visit_parts(&self, rows: &[usize], visit: VisitPart<'_>) {
        (**self).visit_parts(rows, visit);
    }

    fn check_weights(&self, marginals: &Marginals) -> Result<(), Error> {
        (**self).check_weights(marginals)
    }

    fn natural_epsilon(&self) -> Option<f64> {
        (**self).natural_epsilon()
    }

    fn precision(&self) -> f64 {
        (**self).precision()
    }

    fn structure(&self) -> Structure<'_> {
        (**self).structure()
    }

    fn can_change(&self) -> bool {
        (**self).can_change()
    }

    fn visit_definition(&self, visit: &mut dyn FnMut(&[f64])) {
        (**self).visit_definition(visit);
    }
}

/// What [`Costs::visit_parts`] calls: with the position of a row, the first target of a part, and its costs.
pub type VisitPart<'a> = &'a mut dyn FnMut(usize, usize, &[f64]);

/// Visits `rows` one tile at a time, in parts of this `width`, which is a multiple of 32 or over the `stride`.
/// `fill` writes the rows of a tile, each for a range of the `stride` places that hold the `targets`.
pub(crate) fn visit_tiles(
    rows: &[usize],
    [targets, stride, width]: [usize; 3],
    mut fill: impl FnMut(&[usize], Range<usize>, &mut [f64]),
    visit: VisitPart<'_>,
) {
    // Enough rows to share what is loaded, and few enough to stay in cache.
    let height = match stride {
        _ if width < stride => 32,
        ..=16_384 => 16,
        _ => 4,
    };
    let mut tile = vec![0.0; height.min(rows.len()) * width.min(stride)];
    for (index, rows) in rows.chunks(height).enumerate() {
        for first in (0..targets).step_by(width) {
            sinkbridge_kernels::interruption_point();
            let length = width.min(stride - first);
            fill(rows, first..first + length, &mut tile[..rows.len() * length]);
            for (offset, row) in tile.chunks(length).take(rows.len()).enumerate() {
                visit(index * height + offset, first, &row[..length.min(targets - first)]);
            }
        }
    }
}

/// A width for [`visit_tiles`] that leaves each row whole.
pub(crate) const WHOLE: usize = usize::MAX;
/// One at which a tile stays in cache. It is no power of 2, which would make its rows collide there.
pub(crate) const PART: usize = 63 * 32;
