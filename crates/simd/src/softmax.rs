//! The softmax over a cloud, and the mean under it: what maps, drifts and scores are made of.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::PackedPoints;
use crate::distances::{GROUP, PANEL};
use crate::elementary::{DOUBLE_TERMS, exp};
use crate::lanes::{LANES, vectorize};

/// Queries whose weights are held at once.
const TILE: usize = 16;
/// Panels whose weights stay in the first cache while every axis is summed.
const CHUNK: usize = 32;
/// −log of the share of the total weight that may be dropped: 1e-14, which is the rounding of a
/// typical exponent.
const NEGLIGIBLE: f64 = 32.0;
/// With fewer live runs than one in this many, a mean is faster from those alone.
const SPARSE: usize = 2;

/// The weights of a softmax, over the largest of them, in runs of eight points.
#[derive(Debug)]
pub struct SoftmaxRow<'a> {
    /// Only the live runs hold weights.
    weights: &'a mut [[f64; LANES]],
    /// The runs that are not all 0, in order.
    live: &'a [usize],
    total: f64,
    peak: f64,
}

impl SoftmaxRow<'_> {
    /// The logarithm of the true sum of the weights.
    pub fn log_sum(&self) -> f64 {
        self.peak + self.total.ln()
    }

    fn clear_dead_runs(&mut self) {
        let mut next = 0;
        for &run in self.live.iter().chain([&self.weights.len()]) {
            self.weights[next..run].iter_mut().for_each(|weights| *weights = [0.0; LANES]);
            next = run + 1;
        }
    }

    /// Each run that has weight, with the index of its first point.
    pub fn runs(&self) -> impl ExactSizeIterator<Item = (usize, &[f64; LANES])> {
        self.live.iter().map(|&run| (run * LANES, &self.weights[run]))
    }
}

impl PackedPoints {
    /// For each query x, calls `visit` with its index and the weights
    /// exp(`log_weights`_j − |x − y_j|²). Some that are together below 1e-14 of the sum count as 0.
    ///
    /// The coordinates of `queries` are stored point by point. A point without a log-weight has no
    /// weight.
    pub fn softmax(
        &self,
        queries: &[f64],
        log_weights: &[f64],
        mut visit: impl FnMut(usize, &SoftmaxRow<'_>),
    ) {
        self.for_each_tile(queries, log_weights, |first, rows| {
            rows.iter().enumerate().for_each(|(k, row)| visit(first + k, row));
        });
    }

    /// For each query, writes the mean of the points under the weights of
    /// [`softmax`](Self::softmax) to `means`, point by point. It is NaN if all the weights vanish.
    pub fn softmax_means(&self, queries: &[f64], log_weights: &[f64], means: &mut [f64]) {
        let dimension = self.dimension;
        let queries = &queries[..queries.len().min(means.len())];
        self.for_each_tile(queries, log_weights, |first, rows| {
            let means = &mut means[first * dimension..][..rows.len() * dimension];
            means.fill(0.0);
            if SPARSE * rows.iter().map(|row| row.live.len()).sum::<usize>()
                < rows.len() * rows[0].weights.len()
            {
                rows.iter()
                    .zip(means.chunks_mut(dimension))
                    .for_each(|(row, mean)| self.sum_live(row, mean));
            } else {
                rows.iter_mut().for_each(SoftmaxRow::clear_dead_runs);
                self.sum_all(rows, means);
            }
            for (mean, row) in means.chunks_mut(dimension).zip(rows.iter()) {
                mean.iter_mut().for_each(|coordinate| *coordinate /= row.total);
            }
        });
    }

    fn for_each_tile(
        &self,
        queries: &[f64],
        log_weights: &[f64],
        mut visit: impl FnMut(usize, &mut [SoftmaxRow<'_>]),
    ) {
        let (dimension, stride) = (self.dimension, self.stride());
        if stride == 0 {
            return;
        }
        let mut log_weights = log_weights[..log_weights.len().min(self.count)].to_vec();
        log_weights.resize(stride, f64::NEG_INFINITY);
        let queries = &queries[..queries.len() / dimension * dimension];
        let mut tile = vec![0.0; TILE.min(queries.len() / dimension) * stride];
        let mut live = vec![0; tile.len() / LANES];
        for (index, queries) in queries.chunks(TILE * dimension).enumerate() {
            let tile = &mut tile[..queries.len() / dimension * stride];
            self.squared_distances(queries, tile);
            let parts = tile.chunks_mut(stride).zip(live.chunks_mut(stride / LANES));
            let rows = parts.map(|(row, live)| {
                into_weights(row.as_chunks_mut().0, log_weights.as_chunks().0, live)
            });
            visit(index * TILE, &mut rows.collect::<Vec<_>>());
        }
    }

    fn sum_live(&self, row: &SoftmaxRow<'_>, sums: &mut [f64]) {
        const AXES: usize = 4;
        vectorize!(simd => {
            for (index, sums) in sums.chunks_mut(AXES).enumerate() {
                let mut totals = [f64x8::splat(simd, 0.0); AXES];
                for (first, weights) in row.runs() {
                    let (weights, panel) = (f64x8::load_array_ref(simd, weights), first / PANEL * self.dimension);
                    for (k, total) in totals.iter_mut().enumerate() {
                        // Past the last axis, that one is taken again.
                        let line = &self.panels[panel + (index * AXES + k).min(self.dimension - 1)];
                        *total = weights.mul_add(f64x8::from_slice(simd, &line[first % PANEL..][..LANES]), *total);
                    }
                }
                for (sum, total) in sums.iter_mut().zip(totals) {
                    *sum = total.reduce_sum();
                }
            }
        });
    }

    fn sum_all(&self, rows: &[SoftmaxRow<'_>], sums: &mut [f64]) {
        vectorize!(simd => {
            for (index, panels) in self.panels.chunks(CHUNK * self.dimension).enumerate() {
                for (rows, sums) in rows.chunks(GROUP).zip(sums.chunks_mut(GROUP * self.dimension)) {
                    // A short last group repeats its last row.
                    let row = |k: usize| &rows[k.min(rows.len() - 1)].weights.as_flattened()[index * CHUNK * PANEL..];
                    add_weighted(simd, [0, 1, 2, 3].map(row), panels, self.dimension, sums);
                }
            }
        });
    }
}

/// Turns a `row` of squared distances into weights.
fn into_weights<'a>(
    row: &'a mut [[f64; LANES]],
    log_weights: &[[f64; LANES]],
    live: &'a mut [usize],
) -> SoftmaxRow<'a> {
    let floor = -NEGLIGIBLE - ((row.len() * LANES) as f64).ln();
    let (count, total, peak) = vectorize!(simd => {
        let mut peaks = f64x8::splat(simd, f64::NEG_INFINITY);
        let mut other_peaks = peaks;
        for (run, log_weight) in row.iter_mut().zip(log_weights) {
            let log = f64x8::load_array_ref(simd, log_weight) - f64x8::load_array_ref(simd, run);
            // Two maxima in turn, so that neither waits for itself.
            (peaks, other_peaks, *run) = (other_peaks, peaks.max(log), log.to_array());
        }
        // Listed without a branch, which would be taken at random.
        let (peak, mut count) = (peaks.max(other_peaks).reduce_max(), 0);
        for (run, log) in row.iter().enumerate() {
            live[count] = run;
            count += usize::from(f64x8::load_array_ref(simd, log).simd_ge(peak + floor).any_true());
        }
        let mut sums = f64x8::splat(simd, 0.0);
        for &run in &live[..count] {
            let weight = exp::<_, DOUBLE_TERMS>(f64x8::load_array_ref(simd, &row[run]) - peak, floor);
            (sums, row[run]) = (sums + weight, weight.to_array());
        }
        (count, sums.reduce_sum(), peak)
    });
    SoftmaxRow { weights: row, live: &live[..count], total, peak }
}

/// Adds the points of `panels`, under each of the `weights`, to `sums`.
#[inline(always)]
fn add_weighted<S: Simd>(
    simd: S,
    weights: [&[f64]; GROUP],
    panels: &[[f64; PANEL]],
    dimension: usize,
    sums: &mut [f64],
) {
    let (width, count) = (S::f64s::LEN, panels.len() / dimension);
    let mut rows: [&[[f64; PANEL]]; GROUP] = [&[]; GROUP];
    for k in 0..GROUP {
        rows[k] = &weights[k].as_chunks().0[..count];
    }
    // Two axes at a time, so that eight sums are in flight. An odd last axis is taken twice.
    for first in (0..dimension).step_by(2) {
        let axes = [first, (first + 1).min(dimension - 1)];
        let mut totals = [[S::f64s::splat(simd, 0.0); 2]; GROUP];
        for (at, panel) in (0..count).zip(panels.chunks_exact(dimension)) {
            for lane in (0..PANEL).step_by(width) {
                let low = S::f64s::from_slice(simd, &panel[axes[0]][lane..lane + width]);
                let high = S::f64s::from_slice(simd, &panel[axes[1]][lane..lane + width]);
                for k in 0..GROUP {
                    let weight = S::f64s::from_slice(simd, &rows[k][at][lane..lane + width]);
                    totals[k] =
                        [weight.mul_add(low, totals[k][0]), weight.mul_add(high, totals[k][1])];
                }
            }
        }
        for (k, [low, high]) in totals.into_iter().enumerate() {
            let row = sums.get_mut(k * dimension + first..(k + 1) * dimension).unwrap_or_default();
            for (sum, total) in row.iter_mut().zip([low.reduce_sum(), high.reduce_sum()]) {
                *sum += total;
            }
        }
    }
}
