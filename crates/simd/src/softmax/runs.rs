//! The softmax from the distances to all the points, in runs of neighbours.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::row::into_weights;
use super::{SCREENED_FROM, Softmax, SoftmaxRow, TILE};
use crate::distances::{GROUP, PANEL};
use crate::lanes::{LANES, vectorize};

/// Panels whose weights stay in the first cache while every axis is summed.
const CHUNK: usize = 32;
/// With fewer live runs than one in this many, a mean is faster from those alone.
const SPARSE: usize = 2;
/// The axes that one reading of the live runs serves.
const AXES: usize = 4;

impl Softmax {
    pub(super) fn for_each_tile(
        &self,
        sharpness: f64,
        queries: &[f64],
        mut visit: impl FnMut(usize, &mut [SoftmaxRow<'_>]),
    ) {
        let (dimension, stride) = (self.points.dimension, self.points.stride());
        if stride == 0 {
            return;
        }
        let queries = &queries[..queries.len() / dimension * dimension];
        // Few coordinates are cheaper to read again than a tall tile is.
        let height = if dimension < SCREENED_FROM { GROUP } else { TILE };
        let mut tile = vec![0.0; height.min(queries.len() / dimension) * stride];
        let mut live = vec![0; tile.len() / LANES];
        for (index, queries) in queries.chunks(height * dimension).enumerate() {
            let tile = &mut tile[..queries.len() / dimension * stride];
            self.points.squared_distances(queries, tile);
            let parts = tile.chunks_mut(stride).zip(live.chunks_mut(stride / LANES));
            let rows = parts.map(|(row, live)| {
                into_weights(
                    row.as_chunks_mut().0,
                    self.log_weights.as_chunks().0,
                    sharpness,
                    self.floor,
                    live,
                )
            });
            visit(index * height, &mut rows.collect::<Vec<_>>());
        }
    }

    pub(super) fn tile_means(&self, rows: &mut [SoftmaxRow<'_>], means: &mut [f64]) {
        let dimension = self.points.dimension;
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
    }

    fn sum_live(&self, row: &SoftmaxRow<'_>, sums: &mut [f64]) {
        vectorize!(simd => {
            for (index, sums) in sums.chunks_mut(AXES).enumerate() {
                let mut totals = [f64x8::splat(simd, 0.0); AXES];
                for (first, weights) in row.runs() {
                    let (weights, panel) = (f64x8::load_array_ref(simd, weights), first / PANEL * self.points.dimension);
                    for (k, total) in totals.iter_mut().enumerate() {
                        // Past the last axis, that one is taken again.
                        let line = &self.points.panels[panel + (index * AXES + k).min(self.points.dimension - 1)];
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
            for (index, panels) in self.points.panels.chunks(CHUNK * self.points.dimension).enumerate() {
                for (rows, sums) in rows.chunks(GROUP).zip(sums.chunks_mut(GROUP * self.points.dimension)) {
                    // A short last group repeats its last row.
                    let row = |k: usize| &rows[k.min(rows.len() - 1)].weights.as_flattened()[index * CHUNK * PANEL..];
                    add_weighted(simd, [0, 1, 2, 3].map(row), panels, self.points.dimension, sums);
                }
            }
        });
    }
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
