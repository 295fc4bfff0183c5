//! The softmax over a cloud, and the mean under it: what maps, drifts and scores are made of.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::PackedPoints;
use crate::distances::{GROUP, PANEL};
use crate::elementary::{DOUBLE_TERMS, EXP_FLOOR, exp};
use crate::lanes::{LANES, vectorize};

/// Queries whose weights are held at once.
const TILE: usize = 16;
/// Panels whose weights stay in the first cache while every axis is summed.
const CHUNK: usize = 32;

impl PackedPoints {
    /// For each query x, calls `visit` with its index, the weights exp(`log_weights`_j − |x − y_j|²)
    /// over the largest of them, and the logarithm of their true sum.
    ///
    /// The coordinates of `queries` are stored point by point. A point without a log-weight has no
    /// weight. The weights are padded with zeros to [`stride`](Self::stride).
    pub fn softmax(
        &self,
        queries: &[f64],
        log_weights: &[f64],
        mut visit: impl FnMut(usize, &[f64], f64),
    ) {
        self.for_each_tile(queries, log_weights, |first, weights, totals| {
            for (k, (row, total)) in weights.chunks(self.stride()).zip(totals).enumerate() {
                visit(first + k, row, total.log);
            }
        });
    }

    /// For each query, writes the mean of the points under the weights of
    /// [`softmax`](Self::softmax) to `means`, point by point. It is NaN if all the weights vanish.
    pub fn softmax_means(&self, queries: &[f64], log_weights: &[f64], means: &mut [f64]) {
        let (dimension, stride) = (self.dimension, self.stride());
        let queries = &queries[..queries.len().min(means.len())];
        self.for_each_tile(queries, log_weights, |first, weights, totals| {
            let means = &mut means[first * dimension..][..totals.len() * dimension];
            means.fill(0.0);
            vectorize!(simd => {
                for (index, panels) in self.panels.chunks(CHUNK * dimension).enumerate() {
                    for (rows, means) in weights.chunks(GROUP * stride).zip(means.chunks_mut(GROUP * dimension)) {
                        // A short last group repeats its last row.
                        let row = |k: usize| &rows[(k * stride).min(rows.len() - stride)..][index * CHUNK * PANEL..];
                        add_weighted(simd, [0, 1, 2, 3].map(row), panels, dimension, means);
                    }
                }
            });
            for (mean, total) in means.chunks_mut(dimension).zip(totals) {
                mean.iter_mut().for_each(|coordinate| *coordinate /= total.relative);
            }
        });
    }

    fn for_each_tile(
        &self,
        queries: &[f64],
        log_weights: &[f64],
        mut visit: impl FnMut(usize, &[f64], &[Total]),
    ) {
        let (dimension, stride) = (self.dimension, self.stride());
        if stride == 0 {
            return;
        }
        let mut log_weights = log_weights[..log_weights.len().min(self.count)].to_vec();
        log_weights.resize(stride, f64::NEG_INFINITY);
        let mut tile = vec![0.0; TILE.min(queries.len() / dimension) * stride];
        for (index, queries) in queries.chunks(TILE * dimension).enumerate() {
            let tile = &mut tile[..queries.len() / dimension * stride];
            self.squared_distances(queries, tile);
            let totals: Vec<Total> =
                tile.chunks_mut(stride).map(|row| into_weights(row, &log_weights)).collect();
            visit(index * TILE, tile, &totals);
        }
    }
}

/// The sum of a row of weights.
struct Total {
    /// Over the largest of them.
    relative: f64,
    log: f64,
}

fn into_weights(distances: &mut [f64], log_weights: &[f64]) -> Total {
    let (distances, log_weights) =
        (distances.as_chunks_mut::<LANES>().0, log_weights.as_chunks::<LANES>().0);
    vectorize!(simd => {
        let mut peaks = f64x8::splat(simd, f64::NEG_INFINITY);
        for (distance, log_weight) in distances.iter_mut().zip(log_weights) {
            let log = f64x8::load_array_ref(simd, log_weight) - f64x8::load_array_ref(simd, distance);
            (peaks, *distance) = (peaks.max(log), log.to_array());
        }
        let (peak, mut sums) = (peaks.reduce_max(), f64x8::splat(simd, 0.0));
        for log in distances.iter_mut() {
            let weight = exp::<_, DOUBLE_TERMS>(f64x8::load_array_ref(simd, log) - peak, EXP_FLOOR);
            (sums, *log) = (sums + weight, weight.to_array());
        }
        let relative = sums.reduce_sum();
        Total { relative, log: peak + relative.ln() }
    })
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
