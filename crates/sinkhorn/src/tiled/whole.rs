//! The kernel with all its entries.

use memmap2::MmapMut;
use sinkbridge_simd::{
    FEW, few_products, greatest_surplus, padded, rough_sweep, scaling_sweep, store_gibbs_row,
};

use super::stored::Scalings;
use crate::blocks::Blocks;
use crate::{Costs, Iterate, PassSums};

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

    /// A pass over `rows`. With an iterate to `absorb`, it first writes each block for that, and sweeps
    /// it while it is in cache.
    pub(super) fn pass(
        &mut self,
        costs: &dyn Costs,
        rows: &[usize],
        source_weights: &[f64],
        scalings: &Scalings,
        absorb: Option<Iterate<'_>>,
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
            if let Some(Iterate { target_potential, epsilon, .. }) = absorb {
                costs.visit_rows(rows, &mut |at, costs| {
                    peaks[at] = greatest_surplus(target_potential, costs);
                    store_gibbs_row(
                        &mut entries[at * stride..][..stride],
                        target_potential,
                        costs,
                        -peaks[at],
                        epsilon.recip(),
                    );
                });
            }
            let weights: Vec<f64> = rows.iter().map(|&row| source_weights[row]).collect();
            let (mut row_sums, mut columns) = (vec![0.0; rows.len()], vec![0.0; stride]);
            if !(scalings.rough
                && stride > FEW
                && rough_sweep(entries, &scalings.factors, &weights, &mut row_sums, &mut columns))
            {
                scaling_sweep(entries, &scalings.factors, &weights, &mut row_sums, &mut columns);
            }
            let is_tiny = costs.shape().0 <= TINY_ROWS;
            let few = <&[f64; FEW]>::try_from(&scalings.factors[..]).ok().filter(|_| is_tiny);
            let products = |factors| {
                few_products(entries.as_chunks().0, factors, [&weights, &row_sums], costs.shape().1)
            };
            let curvature = few.map(products);
            PassSums { curvature, ..scalings.sums(columns, &weights, row_sums, peaks) }
        };
        blocks.fold(items, sweep, |first, second| first + second).unwrap_or_default()
    }
}
