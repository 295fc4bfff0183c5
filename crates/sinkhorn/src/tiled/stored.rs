//! The kernel in `f32`, with the potentials absorbed, so that a pass needs no exponential for each
//! pair.

use memmap2::MmapMut;
use sinkbridge_simd::{
    STORED_PEAK, dot, exp_in_place, log_in_place, padded, scaling_sweep, store_gibbs_row,
    surplus_extent,
};

use crate::blocks::Blocks;
use crate::marginals::{masked, support};
use crate::{Costs, Iterate, PassSums};

/// How far, in units of ε, the potentials may move apart before they are absorbed again. Entries
/// below e⁻¹⁷⁴ of the peak of their row were stored as 0. After this drift, and with weights as
/// uneven as the driver allows (e⁻⁵⁶), each is still below e⁻²⁸ of its row.
const DRIFT_LIMIT: f64 = 90.0;

/// From this size on, page faults are a good part of a solve unless the pages are huge.
const HUGE_PAGE_BYTES: usize = 4 << 20;

pub(super) struct StoredKernel {
    /// exp((g_j − C_ij − peak_i)/ε + STORED_PEAK) for each of `rows`, padded with zeros.
    entries: Buffer,
    /// The sources that have weight.
    rows: Vec<usize>,
    /// The greatest g_j − C_ij of each of `rows`.
    peaks: Vec<f64>,
    /// The g and ε of the entries. It is −∞ for absent targets.
    absorbed: Vec<f64>,
    epsilon: f64,
}

enum Buffer {
    Heap(Vec<f32>),
    Mapped(MmapMut),
}

impl Buffer {
    fn zeroed(bytes: usize) -> Option<Self> {
        if bytes < HUGE_PAGE_BYTES {
            return Some(Self::Heap(vec![0.0; bytes / size_of::<f32>()]));
        }
        let map = MmapMut::map_anon(bytes).ok()?;
        // Only a hint: a system that refuses it is slower, not wrong.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Some(Self::Mapped(map))
    }

    fn as_mut_slice(&mut self) -> &mut [f32] {
        match self {
            Self::Heap(entries) => entries,
            Self::Mapped(map) => bytemuck::cast_slice_mut(map),
        }
    }
}

impl StoredKernel {
    /// Room for a kernel of this shape, if it fits in `memory` bytes and the system grants it.
    pub(super) fn within((sources, targets): (usize, usize), memory: usize) -> Option<Self> {
        let bytes = sources.checked_mul(padded(targets))?.checked_mul(size_of::<f32>())?;
        let entries = (bytes <= memory).then(|| Buffer::zeroed(bytes))??;
        Some(Self {
            entries,
            rows: Vec::new(),
            peaks: Vec::new(),
            absorbed: Vec::new(),
            epsilon: 0.0,
        })
    }

    pub(super) fn pass<C: Costs + ?Sized>(&mut self, costs: &C, iterate: Iterate<'_>) -> PassSums {
        let Iterate { epsilon, source_weights: a, target_weights: b, target_potential: g } =
            iterate;
        let rows = support(a);
        let reusable = (self.epsilon == epsilon && self.rows == rows).then(|| self.scalings(b, g));
        let (rebuild, (scalings, level)) = match reusable.flatten() {
            Some(scalings) => (false, scalings),
            None => {
                self.peaks.resize(rows.len(), 0.0);
                (self.rows, self.absorbed, self.epsilon) = (rows, masked(g, b), epsilon);
                let mut scalings = b.to_vec();
                scalings.resize(padded(b.len()), 0.0);
                (true, (scalings, 0.0))
            }
        };

        let (blocks, stride) = (Blocks::new(costs.shape()), scalings.len());
        let entries = self.entries.as_mut_slice().chunks_mut(blocks.rows * stride.max(1));
        let items =
            self.rows.chunks(blocks.rows).zip(entries.zip(self.peaks.chunks_mut(blocks.rows)));
        let sweep = |(rows, (entries, peaks)): &mut (&[usize], (&mut [f32], &mut [f64]))| {
            if rebuild {
                costs.visit_rows(rows, &mut |at, costs| {
                    peaks[at] = surplus_extent(&self.absorbed, costs).greatest;
                    let row = &mut entries[at * stride..][..stride];
                    store_gibbs_row(row, &self.absorbed, costs, -peaks[at], epsilon.recip());
                });
            }
            let weights: Vec<f64> = rows.iter().map(|&row| a[row]).collect();
            let (mut potential, mut columns) = (vec![0.0; rows.len()], vec![0.0; stride]);
            scaling_sweep(entries, &scalings, &weights, &mut potential, &mut columns);
            log_in_place(&mut potential);
            for (log_sum, peak) in potential.iter_mut().zip(peaks.iter()) {
                *log_sum = epsilon * (STORED_PEAK - *log_sum) - level - peak;
            }
            let source_value = dot(&weights, &potential);
            potential.iter_mut().for_each(|value| *value = value.abs());
            PassSums { columns, source_value, source_magnitude: dot(&weights, &potential) }
        };
        let mut sums =
            blocks.fold(items, sweep, |first, second| first + second).unwrap_or_default();
        sums.columns.truncate(b.len());
        sums.columns.iter_mut().zip(scalings).for_each(|(sum, scaling)| *sum *= scaling);
        sums
    }

    /// The factors b·exp((g − absorbed − level)/ε) that turn the stored kernel into that of `g`,
    /// and their level. `None` if `g` has drifted too far.
    fn scalings(&self, b: &[f64], g: &[f64]) -> Option<(Vec<f64>, f64)> {
        let moved = |((b, g), old): ((&f64, &f64), &f64)| {
            if *b > 0.0 { g - old } else { f64::NEG_INFINITY }
        };
        let mut scalings: Vec<f64> = b.iter().zip(g).zip(&self.absorbed).map(moved).collect();
        let drift = surplus_extent(&scalings, &vec![0.0; b.len()]);
        (drift.greatest - drift.least <= DRIFT_LIMIT * self.epsilon).then(|| {
            let inverse_epsilon = self.epsilon.recip();
            scalings
                .iter_mut()
                .for_each(|moved| *moved = (*moved - drift.greatest) * inverse_epsilon);
            exp_in_place(&mut scalings);
            scalings.iter_mut().zip(b).for_each(|(scaling, weight)| *scaling *= weight);
            scalings.resize(padded(b.len()), 0.0);
            (scalings, drift.greatest)
        })
    }
}
