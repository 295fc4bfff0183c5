//! The mean under a softmax, from the few points that matter.
//!
//! In many dimensions most weights are negligible, but not those of whole runs. A product in float32
//! bounds every exponent from above, and only the points that pass are weighed in float64.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8};

use super::row::into_weights;
use super::{Softmax, SoftmaxRow, TILE};
use crate::add_scaled;
use crate::distances::{GROUP, PANEL as PACKED, side_by_side};
use crate::lanes::{LANES, vectorize};

/// Points whose coordinates are stored side by side: two of the widest vectors.
const PANEL: usize = 32;
/// No sum of terms below this overflows in float32.
const LARGEST: f64 = 1e30;
/// Twice its root.
const FURTHEST: f64 = 2e15;
/// If more points pass than one in this many, weighing them all is faster.
const SPARSE: usize = 4;

#[derive(Clone, Debug)]
pub(super) struct Screen {
    /// For each point, its coordinates in whole vectors.
    points: Vec<[f64; LANES]>,
    log_weights: Vec<f64>,
    floor: f64,
    centre: Vec<f64>,
    /// For each panel, the biases w − |y|² − `top` and then each axis of 2y, about the centre. A bias
    /// is raised by its point's part of the rounding.
    panels: Vec<[f32; PANEL]>,
    top: f64,
}

/// A bound on the error of a product in float32, over the sum of the sizes of its terms.
fn rounding(dimension: usize) -> f64 {
    (dimension + 4) as f64 * f64::from(f32::EPSILON)
}

impl Screen {
    /// `None` if no point has weight, or float32 cannot hold them.
    pub(super) fn new(softmax: &Softmax) -> Option<Self> {
        let (log_weights, floor, dimension) =
            (&softmax.log_weights, softmax.floor, softmax.points.dimension);
        let (count, width) = (log_weights.len(), dimension.div_ceil(LANES) * LANES);
        let present = || (0..count).filter(|&point| log_weights[point] != f64::NEG_INFINITY);
        let packed = || softmax.points.panels.chunks_exact(dimension);
        let mut points = vec![[0.0; LANES]; count * width / LANES];
        for (rows, panel) in points.as_flattened_mut().chunks_mut(PACKED * width).zip(packed()) {
            for (k, row) in rows.chunks_mut(width).enumerate() {
                row.iter_mut().zip(panel).for_each(|(entry, line)| *entry = line[k]);
            }
        }
        let (mut centre, share) = (vec![0.0; dimension], (present().count() as f64).recip());
        for point in present() {
            add_scaled(&mut centre, share, &points.as_flattened()[point * width..]);
        }

        let mut panels = vec![[0.0; PANEL]; count.div_ceil(PANEL) * (dimension + 1)];
        let mut squares = vec![[0.0; PACKED]; count / PACKED];
        vectorize!(_simd => for (index, (panel, squares)) in packed().zip(&mut squares).enumerate() {
            let (first, lane) = (index * PACKED / PANEL * (dimension + 1), index * PACKED % PANEL);
            for ((rough, line), centre) in panels[first + 1..].iter_mut().zip(panel).zip(&centre) {
                for ((rough, entry), square) in rough[lane..][..PACKED].iter_mut().zip(line).zip(&mut *squares) {
                    // Bounded, so that a far point without weight gives no NaN.
                    *rough = (2.0 * (entry - centre)).clamp(-FURTHEST, FURTHEST) as f32;
                    *square += (entry - centre).powi(2);
                }
            }
        });
        let squares = squares.as_flattened();
        if !present().all(|point| squares[point] < LARGEST && log_weights[point] < LARGEST) {
            return None;
        }
        let top = present().map(|point| log_weights[point] - squares[point]).reduce(f64::max)?;
        panels
            .iter_mut()
            .step_by(dimension + 1)
            .for_each(|biases| *biases = [f32::NEG_INFINITY; PANEL]);
        for point in present() {
            let bias = (log_weights[point] - squares[point] - top).max(-LARGEST);
            panels[point / PANEL * (dimension + 1)][point % PANEL] =
                (bias + rounding(dimension) * (squares[point] - bias)) as f32;
        }
        Some(Self { points, log_weights: log_weights.clone(), floor, centre, panels, top })
    }

    /// Writes the `means` for `queries` until too many points pass, and returns how many it wrote.
    pub(super) fn means(&self, queries: &[f64], means: &mut [f64]) -> usize {
        let dimension = self.centre.len();
        let stride = self.panels.len() / (dimension + 1) * PANEL;
        let (allowance, mut done) = (self.log_weights.len() / SPARSE, 0);
        // What one query spares, a later one may spend.
        let mut budget = GROUP * allowance;
        let mut bounds =
            vec![0.0; TILE.min(queries.len() / dimension).next_multiple_of(GROUP) * stride];
        let mut padded = vec![[0.0; LANES]; dimension.div_ceil(LANES)];
        let (mut kept, mut distances, mut logs) = (Vec::new(), Vec::new(), Vec::new());
        let mut live = vec![0; stride / LANES];
        for tile in queries[..queries.len() / dimension * dimension].chunks(TILE * dimension) {
            self.bound_exponents(tile, &mut bounds, stride);
            for (query, bounds) in tile.chunks(dimension).zip(bounds.chunks(stride)) {
                padded.as_flattened_mut()[..dimension].copy_from_slice(query);
                if self.select(&padded, bounds, &mut kept).is_none() || kept.len() > budget {
                    return done;
                }
                budget = budget - kept.len() + allowance;
                logs.clear();
                logs.extend(kept.iter().map(|&point| self.log_weights[point]));
                kept.resize(kept.len().next_multiple_of(LANES), kept[0]);
                logs.resize(kept.len(), f64::NEG_INFINITY);
                distances.resize(kept.len() / LANES, [0.0; LANES]);
                self.distances(&padded, kept.as_chunks().0, &mut distances);
                let row = into_weights(&mut distances, logs.as_chunks().0, self.floor, &mut live);
                self.mean(&row, &kept, &mut means[done * dimension..][..dimension]);
                done += 1;
            }
        }
        done
    }

    /// Writes the bias of each point plus 2⟨x, y⟩ to a row of `bounds`, for each query x.
    fn bound_exponents(&self, queries: &[f64], bounds: &mut [f32], stride: usize) {
        let (dimension, rows) = (self.centre.len(), queries.len() / self.centre.len());
        let groups = side_by_side(rows, dimension, |row, axis| {
            (queries[row * dimension + axis] - self.centre[axis]) as f32
        });
        vectorize!(simd => {
            for (index, panel) in self.panels.chunks_exact(dimension + 1).enumerate() {
                for (group, block) in groups.chunks_exact(dimension).zip(bounds.chunks_mut(GROUP * stride)) {
                    multiply_block(simd, group, panel, &mut block[index * PANEL..], stride);
                }
            }
        });
    }

    /// Lists in `kept` the points whose `bounds` come within the floor of the best one's exponent.
    /// `None` if float32 cannot tell.
    fn select(&self, query: &[[f64; LANES]], bounds: &[f32], kept: &mut Vec<usize>) -> Option<()> {
        let (query, vectors) = (query.as_flattened(), bounds.as_chunks::<16>().0);
        let square =
            |point: &[f64]| -> f64 { query.iter().zip(point).map(|(x, y)| (x - y).powi(2)).sum() };
        let own = Some(square(&self.centre)).filter(|&own| own < LARGEST)?;
        kept.clear();
        vectorize!(simd => {
            let mut peaks = f32x16::splat(simd, f32::NEG_INFINITY);
            for vector in vectors {
                peaks = peaks.max(f32x16::load_array_ref(simd, vector));
            }
            let peak = peaks.reduce_max();
            let best = 16 * vectors.iter().position(#[inline(always)] |vector| {
                f32x16::load_array_ref(simd, vector).simd_ge(peak).any_true()
            })?;
            let best = best + bounds[best..].iter().position(|&bound| bound == peak)?;
            let exponent = self.log_weights[best] - square(self.point(best).as_flattened());
            let least = exponent + self.floor - self.top + own * (1.0 - rounding(self.centre.len()));
            let least = (least as f32).next_down().max(f32::MIN);
            for (index, vectors) in vectors.chunks(4).enumerate() {
                let mut passed = 0;
                for (k, vector) in vectors.iter().enumerate() {
                    passed |= f32x16::load_array_ref(simd, vector).simd_ge(least).to_bitmask() << (16 * k);
                }
                while passed != 0 {
                    kept.push(64 * index + passed.trailing_zeros() as usize);
                    passed &= passed - 1;
                }
            }
            (!kept.is_empty()).then_some(())
        })
    }

    #[inline(always)]
    fn point(&self, index: usize) -> &[[f64; LANES]] {
        let lines = self.centre.len().div_ceil(LANES);
        &self.points[index * lines..][..lines]
    }

    #[inline(always)]
    fn run(&self, indices: &[usize]) -> [&[[f64; LANES]]; LANES] {
        let mut points: [&[[f64; LANES]]; LANES] = [&[]; LANES];
        for k in 0..LANES {
            points[k] = self.point(indices[k]);
        }
        points
    }

    fn distances(
        &self,
        query: &[[f64; LANES]],
        runs: &[[usize; LANES]],
        distances: &mut [[f64; LANES]],
    ) {
        vectorize!(simd => {
            for (run, distances) in runs.iter().zip(distances) {
                let (points, mut sums) = (self.run(run), [f64x8::splat(simd, 0.0); LANES]);
                for (line, query) in query.iter().enumerate() {
                    for k in 0..LANES {
                        let difference = f64x8::load_array_ref(simd, &points[k][line]) - f64x8::load_array_ref(simd, query);
                        sums[k] = difference.mul_add(difference, sums[k]);
                    }
                }
                for k in 0..LANES {
                    distances[k] = sums[k].reduce_sum();
                }
            }
        });
    }

    /// The mean of the `kept` points, whose weights are in `row`.
    fn mean(&self, row: &SoftmaxRow<'_>, kept: &[usize], mean: &mut [f64]) {
        let mut sums = vec![[0.0; LANES]; mean.len().div_ceil(LANES)];
        vectorize!(simd => {
            for (first, weights) in row.runs() {
                let points = self.run(&kept[first..]);
                for (line, sum) in sums.iter_mut().enumerate() {
                    let mut total = f64x8::load_array_ref(simd, sum);
                    for k in 0..LANES {
                        total = f64x8::load_array_ref(simd, &points[k][line]).mul_add(weights[k], total);
                    }
                    *sum = total.to_array();
                }
            }
        });
        mean.iter_mut().zip(sums.as_flattened()).for_each(|(mean, sum)| *mean = sum / row.total);
    }
}

#[inline(always)]
fn multiply_block<S: Simd>(
    simd: S,
    group: &[[f32; GROUP]],
    panel: &[[f32; PANEL]],
    block: &mut [f32],
    stride: usize,
) {
    // Eight sums of the native width fit in the registers of every instruction set.
    let width = S::f32s::LEN;
    for start in (0..PANEL).step_by(2 * width) {
        let halves = [start..start + width, start + width..start + 2 * width];
        let biases = [
            S::f32s::from_slice(simd, &panel[0][halves[0].clone()]),
            S::f32s::from_slice(simd, &panel[0][halves[1].clone()]),
        ];
        let mut sums = [biases; GROUP];
        for (queries, points) in group.iter().zip(&panel[1..]) {
            for half in 0..2 {
                let points = S::f32s::from_slice(simd, &points[halves[half].clone()]);
                for k in 0..GROUP {
                    sums[k][half] = points.mul_add(queries[k], sums[k][half]);
                }
            }
        }
        for (k, sums) in sums.into_iter().enumerate() {
            for half in 0..2 {
                sums[half].store_slice(&mut block[k * stride..][halves[half].clone()]);
            }
        }
    }
}
