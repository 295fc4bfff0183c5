//! A kernel that is too large to store, and so is written afresh in each pass, a *strip* of a few rows at a time.
//!
//! Its entries have the same rounding in every pass, as those of a stored kernel do. The acceleration needs that.

use sinkbridge_simd::{greatest_difference, scaling_sweep, store_gibbs_row};

use crate::geometry::scalings::Scalings;
use crate::parallel::Blocks;
use crate::{Costs, PassSums};

/// The rows of a strip share each load of the targets, so a strip is as tall as its memory allows, within these bounds.
const LEAST_STRIP_ROWS: usize = 8;
const MOST_STRIP_ROWS: usize = 32;
/// Each thread has one strip, outside the budget of the kernel. It takes up to 128 MB, unless the least rows need more.
const STRIP_ENTRIES: usize = 1 << 25;
/// Each block of rows allocates a strip, so the blocks are few, though enough to keep many threads busy.
const MOST_BLOCKS: usize = 128;

#[derive(Default)]
pub(super) struct Streamed {
    /// The greatest g_j − C_ij of each row that has weight, once the first pass has found it.
    peaks: Vec<f64>,
}

impl Streamed {
    /// The sums of a pass over `rows`. Every call must give the same `rows` and the same `absorbed` potential.
    pub(super) fn pass(
        &mut self,
        costs: &dyn Costs,
        rows: &[usize],
        scalings: &Scalings<'_>,
        absorbed: &[f64],
    ) -> PassSums {
        let (blocks, stride) =
            (Blocks::new(costs.shape()).at_most(MOST_BLOCKS, rows.len()), scalings.factors.len());
        let height = (STRIP_ENTRIES / stride).clamp(LEAST_STRIP_ROWS, MOST_STRIP_ROWS);
        let (is_first, inverse_epsilon) = (self.peaks.is_empty(), scalings.iterate.epsilon.recip());
        self.peaks.resize(rows.len(), f64::NEG_INFINITY);
        let sweep = |(rows, peaks): &mut (&[usize], &mut [f64])| {
            if is_first {
                costs.visit_parts(rows, &mut |at, first, costs| {
                    peaks[at] = peaks[at].max(greatest_difference(&absorbed[first..], costs));
                });
            }
            let mut strip = vec![0.0; height.min(rows.len()) * stride];
            scalings.sums(rows, peaks, |weights, power, row_sums, columns| {
                for (rows, top) in rows.chunks(height).zip((0..).step_by(height)) {
                    costs.visit_parts(rows, &mut |at, first, costs| {
                        let entries = &mut strip[at * stride + first..];
                        store_gibbs_row(
                            entries,
                            &absorbed[first..],
                            costs,
                            -peaks[top + at],
                            inverse_epsilon,
                        );
                    });
                    let (weights, row_sums) = (&weights[top..][..rows.len()], &mut row_sums[top..]);
                    scaling_sweep(&strip, &scalings.factors, weights, power, row_sums, columns);
                }
            })
        };
        let items = rows.chunks(blocks.rows).zip(self.peaks.chunks_mut(blocks.rows));
        blocks.fold(items, sweep, |first, second| first + second).unwrap_or_default()
    }
}
