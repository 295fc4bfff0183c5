//! The kernel with all its entries.

use memmap2::MmapMut;
use sinkbridge_simd::{
    FEW, few_products, greatest_difference, padded, rough_sweep, scaling_sweep, store_gibbs_row,
};

use crate::geometry::scalings::Scalings;
use crate::parallel::Blocks;
use crate::{Costs, PassSums};

/// From this size on, page faults are a good part of a solve unless the pages are huge.
const HUGE_PAGE_BYTES: usize = 4 << 20;

/// With at most so many rows, and few columns, a pass gives the curvature too.
const TINY_ROWS: usize = 64;

pub(super) struct Whole {
    /// exp((g_j − C_ij − peak_i)/ε + STORED_PEAK) for each row that has weight, padded with zeros.
    entries: Buffer,
    /// The greatest g_j − C_ij of each of those rows.
    peaks: Vec<f64>,
}

enum Buffer {
    Heap(Vec<f32>),
    Mapped(MmapMut),
}

impl Whole {
    /// Room for a kernel of this shape, if it fits in `memory` bytes and the system grants it.
    pub(super) fn within((sources, targets): (usize, usize), memory: usize) -> Option<Self> {
        let bytes = sources
            .checked_mul(padded(targets))?
            .checked_mul(size_of::<f32>())
            .filter(|&bytes| bytes <= memory)?;
        let entries = if bytes < HUGE_PAGE_BYTES {
            Buffer::Heap(vec![0.0; bytes / size_of::<f32>()])
        } else {
            let map = MmapMut::map_anon(bytes).ok()?;
            // Only a hint: a system that refuses it is slower, not wrong.
            #[cfg(target_os = "linux")]
            let _ = map.advise(memmap2::Advice::HugePage);
            Buffer::Mapped(map)
        };
        Some(Self { entries, peaks: vec![0.0; sources] })
    }

    /// A pass over `rows`. With a potential to `absorb`, it first writes each block for that, and sweeps
    /// it while it is in cache.
    pub(super) fn pass(
        &mut self,
        costs: &dyn Costs,
        rows: &[usize],
        scalings: &Scalings<'_>,
        absorb: Option<&[f64]>,
    ) -> PassSums {
        let (blocks, stride) = (Blocks::new(costs.shape()), scalings.factors.len());
        let entries: &mut [f32] = match &mut self.entries {
            Buffer::Heap(entries) => entries,
            Buffer::Mapped(map) => bytemuck::cast_slice_mut(map),
        };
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
                if !(scalings.iterate.rough
                    && stride > FEW
                    && rough_sweep(entries, factors, weights, power, row_sums, columns))
                {
                    scaling_sweep(entries, factors, weights, power, row_sums, columns);
                }
                let is_tiny = costs.shape().0 <= TINY_ROWS;
                curvature = <&[f64; FEW]>::try_from(factors).ok().filter(|_| is_tiny).map(|few| {
                    few_products(entries.as_chunks().0, few, [weights, row_sums], costs.shape().1)
                });
            });
            PassSums { curvature, ..sums }
        };
        blocks.fold(items, sweep, |first, second| first + second).unwrap_or_default()
    }
}
