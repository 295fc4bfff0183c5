//! The kinds of costs. They are read a few rows at a time.

mod device;
pub(crate) mod grid;
mod matrix;
pub(crate) mod metric;
pub(crate) mod points;
mod powered;
mod precomputed;
mod reference;
pub(crate) mod sparse;
pub(crate) mod sphere;

use std::ops::Range;

pub use device::{Backend, Device, OnDevice};
pub use matrix::{BorrowedMat, CostMatrix};
pub use powered::Ground;
pub use precomputed::Precomputed;
pub use reference::ReferenceKernel;

use crate::geometry::separable::Separable;
use crate::geometry::sparse::Sparse;
use crate::{Error, Geometry, GeometryOptions, Grid, Marginals, PointClouds, SparseCosts};

/// What the solver can use of some costs, beyond their rows.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Structure<'a> {
    /// The costs have rows, and no known structure.
    Rows,
    /// The costs are the squared distances between these clouds.
    Clouds(&'a PointClouds),
    /// The costs are the squared distances between the cells of this grid.
    Grid(&'a Grid),
    /// The costs are finite only on these pairs.
    Sparse(&'a SparseCosts<'a>),
    /// The costs have no rows to show, as when the kernel is a product of many steps. They must give a
    /// [`geometry`](Costs::geometry) that needs no rows, and what cannot do without rows fails with
    /// [`Error::Unsupported`].
    Implicit,
}

/// The costs |x_i − y_j|^`power` between points on a line.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    /// The coordinates of the sources and of the targets.
    pub points: [&'a [f64]; 2],
    /// The power, which must be at least 1.
    pub power: f64,
}

/// The costs C_ij of moving source i to target j. +∞ forbids a pair.
///
/// The solver refuses NaN and −∞, so an implementation need not check its values.
pub trait Costs: Sync {
    /// The numbers of sources and targets.
    fn shape(&self) -> (usize, usize);

    /// Calls `visit` with each of `rows` in turn: with its position in `rows`, and its cost to every
    /// target. A row must have the same values whenever it is visited. It is never called for
    /// [`Structure::Implicit`].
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

    /// About how long one cost takes to compute, in units of one coordinate of a distance. It is 0 for costs that are only read.
    /// The solver computes dear costs once and keeps them, if they fit its memory.
    fn operations(&self) -> usize {
        0
    }

    /// What these costs are, if the solver has a faster way for that.
    fn structure(&self) -> Structure<'_> {
        Structure::Rows
    }

    /// These costs as a power of the distance on a line, if they are that. Exact transport then only sorts.
    fn line(&self) -> Option<Line<'_>> {
        let Structure::Clouds(clouds) = self.structure() else { return None };
        clouds.line_with(2.0)
    }

    /// If the rows are new points, their squared distances to the solved points of their own side. An exact map follows the nearest of those.
    fn to_sample(&self) -> Option<PointClouds> {
        None
    }

    /// The geometry that makes the passes over these costs. The default follows from the
    /// [`structure`](Self::structure). With `None`, the solver reads the rows through [`Tiled`](crate::Tiled).
    ///
    /// It is asked for often, so leave any long preparation to the first pass.
    fn geometry(&self, options: GeometryOptions<'_>) -> Option<Box<dyn Geometry + '_>> {
        match self.structure() {
            Structure::Grid(grid) if grid.is_separable_at(options.epsilon) => {
                Some(Box::new(Separable::new(grid)))
            }
            Structure::Sparse(sparse) => Some(Box::new(Sparse::new(sparse))),
            _ => None,
        }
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
    if has_rows(costs) {
        costs.visit_rows(&Vec::from_iter(0..costs.shape().0), &mut |_, row| visit(row));
    }
}

pub(crate) fn has_rows(costs: &(impl Costs + ?Sized)) -> bool {
    !matches!(costs.structure(), Structure::Implicit)
}

pub(crate) fn require_rows(costs: &(impl Costs + ?Sized)) -> Result<(), Error> {
    let message = "this needs the rows of the costs, but these costs are implicit";
    if has_rows(costs) { Ok(()) } else { Err(Error::Unsupported(message)) }
}

impl<C: Costs + ?Sized> Costs for &C {
    fn shape(&self) -> (usize, usize) {
        (**self).shape()
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        (**self).visit_rows(rows, visit);
    }

    fn to_sample(&self) -> Option<PointClouds> {
        (**self).to_sample()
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

    fn operations(&self) -> usize {
        (**self).operations()
    }

    fn structure(&self) -> Structure<'_> {
        (**self).structure()
    }

    fn geometry(&self, options: GeometryOptions<'_>) -> Option<Box<dyn Geometry + '_>> {
        (**self).geometry(options)
    }

    fn line(&self) -> Option<Line<'_>> {
        (**self).line()
    }

    fn can_change(&self) -> bool {
        (**self).can_change()
    }

    fn visit_definition(&self, visit: &mut dyn FnMut(&[f64])) {
        (**self).visit_definition(visit);
    }
}

impl std::fmt::Debug for dyn Costs + '_ {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Costs").field("shape", &self.shape()).finish_non_exhaustive()
    }
}

/// What [`Costs::visit_parts`] calls: with the position of a row, the first target of a part, and its costs.
pub type VisitPart<'a> = &'a mut dyn FnMut(usize, usize, &[f64]);

/// How computed costs hand out a row.
#[derive(Clone, Copy)]
pub(crate) enum Width {
    Whole,
    /// A row comes in parts of [`PART`] costs.
    Parts,
}

/// A tile of this width stays in cache. It is no power of 2, which would make the rows of the tile collide there.
const PART: usize = 63 * 32;

/// Costs that are computed a tile at a time.
pub(crate) struct Tiles {
    pub(crate) targets: usize,
    /// The number of targets, padded to whole vectors.
    pub(crate) stride: usize,
    pub(crate) width: Width,
}

impl Tiles {
    /// Visits `rows`. For the rows of a tile and a range of the padded targets, `fill` writes the costs row by row.
    pub(crate) fn visit(
        self,
        rows: &[usize],
        mut fill: impl FnMut(&[usize], Range<usize>, &mut [f64]),
        visit: VisitPart<'_>,
    ) {
        let Self { targets, stride, width } = self;
        // A tile has enough rows to share each load of the targets, and few enough to stay in cache.
        let (height, width) = match width {
            Width::Parts if PART < stride => (32, PART),
            _ if stride <= 16_384 => (16, stride),
            _ => (4, stride),
        };
        let mut tile = vec![0.0; height.min(rows.len()) * width];
        for (index, rows) in rows.chunks(height).enumerate() {
            for first in (0..targets).step_by(width.max(1)) {
                sinkbridge_kernels::interruption_point();
                let length = width.min(stride - first);
                fill(rows, first..first + length, &mut tile[..rows.len() * length]);
                for (offset, row) in tile.chunks(length).take(rows.len()).enumerate() {
                    visit(index * height + offset, first, &row[..length.min(targets - first)]);
                }
            }
        }
    }
}
