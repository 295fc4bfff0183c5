//! Squared distances from a few points to many.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::lanes::vectorize;

/// Points whose coordinates are stored side by side: two of the widest vectors.
pub(crate) const PANEL: usize = 16;
/// Queries that share each load of a panel.
pub(crate) const GROUP: usize = 4;

/// A cloud of points, laid out for [`squared_distances`](Self::squared_distances).
#[derive(Clone, Debug)]
pub struct PackedPoints {
    /// For each panel, for each axis, the coordinates of its points.
    pub(crate) panels: Vec<[f64; PANEL]>,
    pub(crate) dimension: usize,
}

impl PackedPoints {
    /// Packs `count` points, given the function from (point, axis) to a coordinate.
    pub fn new(count: usize, dimension: usize, coordinate: impl Fn(usize, usize) -> f64) -> Self {
        Self { panels: side_by_side(count, dimension, coordinate), dimension }
    }

    /// The length of a row of distances: the number of points, rounded up to whole panels.
    pub fn stride(&self) -> usize {
        self.panels.len().checked_div(self.dimension).unwrap_or(0) * PANEL
    }

    /// Writes a row of |x − y|² to `distances` for each point x of `queries`, whose coordinates
    /// are stored point by point.
    ///
    /// It sums squared differences, so it keeps the digits that |x|² + |y|² − 2⟨x, y⟩ would lose
    /// on points far from the origin.
    pub fn squared_distances(&self, queries: &[f64], distances: &mut [f64]) {
        self.squared_distances_to(0..self.stride(), queries, distances);
    }

    /// As [`squared_distances`](Self::squared_distances), to some `points`, with rows of their length. Their
    /// range begins and ends at a multiple of 32, or at the [`stride`](Self::stride).
    pub fn squared_distances_to(
        &self,
        points: Range<usize>,
        queries: &[f64],
        distances: &mut [f64],
    ) {
        self.sums_over_axes::<true>(points, queries, distances);
    }

    /// As [`squared_distances_to`](Self::squared_distances_to), for Σ |x_k − y_k|.
    pub fn manhattan_distances_to(
        &self,
        points: Range<usize>,
        queries: &[f64],
        distances: &mut [f64],
    ) {
        self.sums_over_axes::<false>(points, queries, distances);
    }

    fn sums_over_axes<const SQUARED: bool>(
        &self,
        points: Range<usize>,
        queries: &[f64],
        distances: &mut [f64],
    ) {
        let (dimension, stride) = (self.dimension, points.len());
        if stride == 0 || dimension == 0 {
            return;
        }
        let rows = (queries.len() / dimension).min(distances.len() / stride);
        let groups = side_by_side(rows, dimension, |row, axis| queries[row * dimension + axis]);
        let (distances, panels) =
            (&mut distances[..rows * stride], panels_of(&self.panels, dimension, &points));
        vectorize!(simd => {
            for (index, panel) in panels.chunks_exact(dimension).enumerate() {
                // The loop goes by index, since setting up chunks takes a division.
                for group in 0..rows.div_ceil(GROUP) {
                    let block = &mut distances[group * GROUP * stride + index * PANEL..];
                    fill_block::<_, SQUARED>(simd, &groups[group * dimension..][..dimension], panel, block, stride);
                }
            }
        });
    }
}

/// The `lines` of the whole panels from the start of some `points`, if they exist.
pub(crate) fn panels_of<'a, T, const WIDTH: usize>(
    lines: &'a [[T; WIDTH]],
    dimension: usize,
    points: &Range<usize>,
) -> &'a [[T; WIDTH]] {
    let rest = lines.get((points.start / WIDTH).saturating_mul(dimension)..).unwrap_or_default();
    &rest[..rest.len().min((points.len() / WIDTH).saturating_mul(dimension))]
}

/// For each `WIDTH` points, for each axis, their coordinates. The last point fills the spare places.
pub(crate) fn side_by_side<T, const WIDTH: usize>(
    count: usize,
    dimension: usize,
    coordinate: impl Fn(usize, usize) -> T,
) -> Vec<[T; WIDTH]> {
    let mut lines = Vec::with_capacity(count.div_ceil(WIDTH) * dimension);
    for first in (0..count).step_by(WIDTH) {
        let line = |axis| std::array::from_fn(|k| coordinate((first + k).min(count - 1), axis));
        lines.extend((0..dimension).map(line));
    }
    lines
}

#[inline(always)]
fn fill_block<S: Simd, const SQUARED: bool>(
    simd: S,
    group: &[[f64; GROUP]],
    panel: &[[f64; PANEL]],
    block: &mut [f64],
    stride: usize,
) {
    // Eight sums of the native width fit in the registers of every instruction set.
    let width = S::f64s::LEN;
    for start in (0..PANEL).step_by(2 * width) {
        let mut sums = [[S::f64s::splat(simd, 0.0); 2]; GROUP];
        for (queries, points) in group.iter().zip(panel) {
            for half in 0..2 {
                let points = S::f64s::from_slice(simd, &points[start + half * width..][..width]);
                for k in 0..GROUP {
                    let difference = points - queries[k];
                    sums[k][half] = if SQUARED {
                        difference.mul_add(difference, sums[k][half])
                    } else {
                        sums[k][half] + difference.abs()
                    };
                }
            }
        }
        for (k, [low, high]) in sums.into_iter().enumerate() {
            if let Some(row) = block.get_mut(k * stride + start..k * stride + start + 2 * width) {
                low.store_slice(&mut row[..width]);
                high.store_slice(&mut row[width..]);
            }
        }
    }
}
