//! The kernel with all its entries.

use sinkbridge_simd::{
    FEW, few_products, float32_sweep, greatest_difference, padded, scaling_sweep, store_gibbs_row,
};

use crate::buffer::Buffer;
use crate::geometry::scalings::Scalings;
use crate::parallel::Blocks;
use crate::{Costs, PassSums};

/// With at most so many rows, and at most [`FEW`] columns, the curvature of a Newton step costs about as much as
/// the pass itself, so each pass gives it.
const TINY_ROWS: usize = 64;

pub(super) struct Whole {
    /// exp((g_j − C_ij − peak_i)/ε + STORED_PEAK) for each row that has weight, padded with zeros.
    entries: Buffer<f32>,
    /// The greatest g_j − C_ij of each of those rows.
    peaks: Vec<f64>,
    shape: (usize, usize),
}

impl Whole {
    /// Room for a kernel of this shape, if it fits in `memory` bytes and the system grants it.
    pub(super) fn within((sources, targets): (usize, usize), memory: usize) -> Option<Self> {
        let entries = Buffer::within(sources.checked_mul(padded(targets))?, memory)?;
        Some(Self { entries, peaks: vec![0.0; sources], shape: (sources, targets) })
    }

    /// Whether this is the room that [`within`](Self::within) would allocate.
    pub(super) fn suits(&self, shape: (usize, usize), memory: usize) -> bool {
        self.shape == shape && size_of::<f32>() * shape.0 * padded(shape.1) <= memory
    }

    /// The sums of a pass over `rows`, and the curvature if the problem is tiny. With a potential to `absorb`, it
    /// first stores each block of the kernel for that potential, and sweeps the block while it is in cache.
    pub(super) fn pass(
        &mut self,
        costs: &dyn Costs,
        rows: &[usize],
        scalings: &Scalings<'_>,
        absorb: Option<&[f64]>,
    ) -> (PassSums, Option<Vec<f64>>) {
        let (blocks, stride) = (Blocks::new(costs.shape()), scalings.factors.len());
        let entries = self.entries.as_mut_slice();
        let items = rows.chunks(blocks.rows).zip(
            entries.chunks_mut(blocks.rows * stride.max(1)).zip(self.peaks.chunks_mut(blocks.rows)),
        );
        let sweep = |(rows, (entries, peaks)): &mut (&[usize], (&mut [f32], &mut [f64]))| {
            if let Some(target_potential) = absorb {
                costs.visit_rows(rows, &mut |at, costs| {
                    peaks[at] = greatest_difference(target_potential, costs);
                    store_gibbs_row(
                        &mut entries[at * stride..][..stride],
                        target_potential,
                        costs,
                        -peaks[at],
                        scalings.iterate.epsilon.recip(),
                    );
                });
            }
            let (factors, mut curvature) = (&scalings.factors[..], None);
            let sums = scalings.sums(rows, peaks, |weights, power, row_sums, columns| {
                if !(scalings.iterate.single_precision
                    && stride > FEW
                    && float32_sweep(entries, factors, weights, power, row_sums, columns))
                {
                    scaling_sweep(entries, factors, weights, power, row_sums, columns);
                }
                let (sources, targets) = costs.shape();
                if let Ok(factors) = factors.try_into()
                    && sources <= TINY_ROWS
                {
                    curvature = Some(few_products(
                        entries.as_chunks().0,
                        factors,
                        [weights, row_sums],
                        targets,
                    ));
                }
            });
            (sums, curvature)
        };
        // A tiny problem is a single block, so no curvatures are ever merged.
        blocks.fold(items, sweep, |first, second| (first.0 + second.0, None)).unwrap_or_default()
    }
}
