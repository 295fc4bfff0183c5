//! Upper bounds on the exponents of a softmax, by a matrix product in float32.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::TILE;
use crate::PackedPoints;
use crate::distances::{GROUP, PANEL as PACKED, side_by_side};
use crate::lanes::vectorize;
use crate::products::{PANEL, multiply_block};
use crate::vectors::squared_distance;

/// No sum of terms below this overflows in float32.
const LARGEST: f64 = 1e30;

/// The points that have weight, about their centre. The others are 0.
#[derive(Clone, Debug)]
pub(super) struct Float32Points {
    centre: Vec<f64>,
    /// |y|² of each point.
    squares: Vec<f64>,
    /// The greatest |y|.
    radius: f64,
    /// For each panel, each axis of y over the radius.
    panels: Vec<[f32; PANEL]>,
}

impl Float32Points {
    pub(super) fn new(points: &PackedPoints, log_weights: &[f64]) -> Self {
        let dimension = points.dimension;
        let present: Vec<bool> = log_weights.iter().map(|&log| log != f64::NEG_INFINITY).collect();
        let packed = || points.panels.chunks_exact(dimension).zip(present.as_chunks::<PACKED>().0);
        let offsets =
            |line: &[f64; PACKED], present: &[bool; PACKED], origin: f64| -> [f64; PACKED] {
                std::array::from_fn(|k| if present[k] { line[k] - origin } else { 0.0 })
            };
        let share = (present.iter().filter(|&&present| present).count() as f64).recip();
        let mut centre = vec![0.0; dimension];
        for (panel, present) in packed() {
            for (centre, line) in centre.iter_mut().zip(panel) {
                *centre += share * offsets(line, present, 0.0).iter().sum::<f64>();
            }
        }
        let mut squares = vec![[0.0; PACKED]; present.len() / PACKED];
        for ((panel, present), squares) in packed().zip(&mut squares) {
            for (line, &centre) in panel.iter().zip(&centre) {
                squares
                    .iter_mut()
                    .zip(offsets(line, present, centre))
                    .for_each(|(square, y)| *square += y * y);
            }
        }
        let squares = squares.into_flattened();
        let radius = squares.iter().copied().fold(f64::MIN_POSITIVE, f64::max).sqrt();
        let mut panels = vec![[0.0; PANEL]; present.len().div_ceil(PANEL) * dimension];
        for (index, (panel, present)) in packed().enumerate() {
            let (first, lane) = (index * PACKED / PANEL * dimension, index * PACKED % PANEL);
            for ((rounded, line), &centre) in panels[first..].iter_mut().zip(panel).zip(&centre) {
                let pairs = rounded[lane..].iter_mut().zip(offsets(line, present, centre));
                pairs.for_each(|(rounded, y)| *rounded = (y * radius.recip()) as f32);
            }
        }
        Self { centre, squares, radius, panels }
    }
}

/// The bounds at one sharpness s.
pub(super) struct Bounds<'a> {
    points: &'a Float32Points,
    sharpness: f64,
    /// A bound on the error of a product in float32, over the sum of the sizes of its terms.
    rounding: f64,
    /// w − s|y|² − `top`, raised by the point's part of the rounding.
    biases: Vec<f32>,
    top: f64,
    tile: Vec<f32>,
}

/// The exponent of each point is at most its value plus the offset.
pub(super) struct BoundRow<'a> {
    pub(super) values: &'a [f32],
    pub(super) peak: f32,
    /// The part of each bound that is due to the query. It is +∞ if float32 cannot hold the query.
    pub(super) offset: f64,
}

impl<'a> Bounds<'a> {
    /// The bounds, or `None` if no point has weight, or float32 or `u32` cannot hold them.
    pub(super) fn new(
        points: &'a Float32Points,
        log_weights: &[f64],
        sharpness: f64,
    ) -> Option<Self> {
        let rounding = (points.centre.len() + 4) as f64 * f64::from(f32::EPSILON);
        let terms = || {
            log_weights.iter().zip(&points.squares).map(|(&log, square)| (log, sharpness * square))
        };
        let top = terms().map(|(log, square)| log - square).fold(f64::NEG_INFINITY, f64::max);
        let fits = top.abs() < LARGEST && sharpness * points.radius.powi(2) < LARGEST;
        (fits && u32::try_from(log_weights.len() + 2 * PANEL).is_ok()).then(|| {
            // A bias below the range of float32 becomes −∞, and its weight is negligible.
            let raised = |(log, square): (f64, f64)| {
                ((1.0 - rounding) * (log - square - top) + rounding * square) as f32
            };
            let mut biases: Vec<f32> = terms().map(raised).collect();
            biases.resize(biases.len().next_multiple_of(PANEL), f32::NEG_INFINITY);
            let tile = vec![0.0; TILE * biases.len()];
            Self { points, sharpness, rounding, biases, top, tile }
        })
    }

    /// The bounds for each of up to a tile of `queries`.
    pub(super) fn rows(&mut self, queries: &[f64]) -> impl Iterator<Item = BoundRow<'_>> {
        let Float32Points { centre, radius, panels, .. } = self.points;
        let (dimension, stride) = (centre.len(), self.biases.len());
        let count = queries.len() / dimension;
        let groups = side_by_side(count, dimension, |row, axis| {
            (2.0 * self.sharpness * radius * (queries[row * dimension + axis] - centre[axis]))
                as f32
        });
        let mut peaks = [[[f32::NEG_INFINITY; 16]; GROUP]; TILE / GROUP];
        vectorize!(simd => {
            for (index, (panel, biases)) in panels.chunks_exact(dimension).zip(self.biases.as_chunks().0).enumerate() {
                for (group, peaks) in peaks.iter_mut().enumerate().take(count.div_ceil(GROUP)) {
                    let sums = multiply_block(simd, &groups[group * dimension..][..dimension], panel, biases);
                    for k in 0..GROUP {
                        self.tile[(group * GROUP + k) * stride + index * PANEL..][..PANEL].copy_from_slice(&sums[k]);
                        let greater = f32x16::from_slice(simd, &sums[k][..16]).max(f32x16::from_slice(simd, &sums[k][16..]));
                        peaks[k] = greater.max(f32x16::load_array(simd, peaks[k])).to_array();
                    }
                }
            }
        });
        let rows = queries
            .chunks(dimension)
            .zip(self.tile.chunks(stride))
            .zip(peaks.into_iter().flatten());
        rows.map(|((query, values), peaks)| {
            let query_term = self.sharpness * squared_distance(query, &self.points.centre);
            let offset = if query_term < LARGEST {
                self.top - query_term * (1.0 - self.rounding)
            } else {
                f64::INFINITY
            };
            BoundRow { values, peak: peaks.into_iter().fold(f32::NEG_INFINITY, f32::max), offset }
        })
    }
}
