//! The stored kernel of sparse costs, in tiles whose rows and columns both stay in cache. Row by row, a
//! large problem would wait on memory for nearly every pair.

use std::hint::black_box;
use std::ops::Range;

use sinkbridge_simd::store_gibbs_row;

use super::{RUN, SparseCosts, runs};
use crate::Costs;
use crate::parallel::{Blocks, joined};

/// The most rows or columns of a tile, whose positions then fit `u16`.
const WIDEST: usize = 1 << 16;

/// The values in a cache line.
const LINE: usize = 8;

#[derive(Clone, Copy, Default)]
struct Entry {
    /// The row and the column of the entry within its tile.
    place: [u16; 2],
    value: f32,
}

/// The tiles of some rows.
#[derive(Default)]
struct Band {
    entries: Vec<Entry>,
    /// Where the entries of each tile begin, and where the last end.
    starts: Vec<usize>,
}

impl Band {
    fn tile(&self, index: usize) -> &[Entry] {
        &self.entries[self.starts[index]..self.starts[index + 1]]
    }
}

pub(super) struct Kernel {
    bands: Vec<Band>,
    /// The height and the width of a tile, which are powers of 2.
    sides: [usize; 2],
    pub(super) blocks: Blocks,
    /// The greatest g_j − C_ij of each row.
    pub(super) peaks: Vec<f64>,
}

impl Kernel {
    pub(super) fn new(costs: &SparseCosts<'_>) -> Self {
        let (sources, targets) = costs.shape();
        let parts = if costs.uses_threads() { 16 } else { 1 };
        let sides =
            [sources, targets].map(|count| count.div_ceil(parts).next_power_of_two().min(WIDEST));
        Self { bands: Vec::new(), sides, blocks: Blocks::threaded_if(parts > 1), peaks: Vec::new() }
    }

    /// Stores exp((g_j − C_ij − peak_i)/ε + STORED_PEAK) for this `potential`.
    pub(super) fn absorb(&mut self, costs: &SparseCosts<'_>, potential: &[f64], epsilon: f64) {
        let ((sources, targets), [height, width]) = (costs.shape(), self.sides);
        let shift = width.trailing_zeros();
        self.bands.resize_with(sources.div_ceil(height), Band::default);
        let store = |(rows, band): &mut (Range<usize>, &mut Band)| {
            let (span, mut peaks) = (costs.span(rows.clone()), Vec::with_capacity(rows.len()));
            if band.starts.is_empty() {
                band.starts = vec![0; targets.div_ceil(width) + 1];
                costs.columns[span.clone()]
                    .iter()
                    .for_each(|&j| band.starts[(j as usize >> shift) + 1] += 1);
                (1..band.starts.len()).for_each(|tile| band.starts[tile] += band.starts[tile - 1]);
                band.entries = vec![Entry::default(); span.len()];
            }
            let mut ends = band.starts.clone();
            for run in runs(rows.clone(), RUN) {
                let (differences, run_peaks) = costs.differences(run.clone(), potential);
                let mut values = vec![0.0; differences.len()];
                store_gibbs_row(
                    &mut values,
                    &differences,
                    &vec![0.0; differences.len()],
                    0.0,
                    epsilon.recip(),
                );
                let mut values = values.into_iter();
                for row in run {
                    for (&column, value) in costs.row(row).0.iter().zip(&mut values) {
                        let (end, place) = (
                            &mut ends[column as usize >> shift],
                            [row - rows.start, column as usize & (width - 1)],
                        );
                        band.entries[*end] = Entry { place: place.map(|at| at as u16), value };
                        *end += 1;
                    }
                }
                peaks.extend(run_peaks);
            }
            peaks
        };
        let items = runs(0..sources, height).zip(&mut self.bands);
        self.peaks = self.blocks.fold(items, store, joined).unwrap_or_default();
    }

    /// The entries for which `keeps(row, column, entry)` holds, as a kernel that serves only for products.
    pub(super) fn filtered(&self, keeps: impl Fn(usize, usize, f64) -> bool + Sync) -> Self {
        let [height, width] = self.sides;
        let filter = |&mut (index, band): &mut (usize, &Band)| {
            let mut kept = Band { entries: Vec::new(), starts: vec![0] };
            for tile in 0..band.starts.len() - 1 {
                let mut end = kept.entries.len();
                kept.entries.extend(band.tile(tile));
                // Every entry is written, and only a kept one stays, since a branch would be unpredictable.
                for &entry in band.tile(tile) {
                    let [row, column] = entry.place.map(usize::from);
                    kept.entries[end] = entry;
                    let value = f64::from(entry.value);
                    end += usize::from(keeps(index * height + row, tile * width + column, value));
                }
                kept.entries.truncate(end);
                kept.starts.push(end);
            }
            kept.entries.shrink_to_fit();
            vec![kept]
        };
        let bands = self.blocks.fold(self.bands.iter().enumerate(), filter, joined);
        Self { bands: bands.unwrap_or_default(), peaks: Vec::new(), ..*self }
    }

    /// Writes K·`values` to `sums` for `SIDE` 0, or K'·`values` for 1, with `term` applied to each entry. Then
    /// `finish` is given each piece of the sums while it is in cache, and its results are added.
    pub(super) fn product<const SIDE: usize>(
        &self,
        values: &[f64],
        sums: &mut [f64],
        term: impl Fn(f64) -> f64 + Sync,
        finish: impl Fn(Range<usize>, &mut [f64]) -> f64 + Sync,
    ) -> f64 {
        let work = |(piece, sums): &mut (usize, &mut [f64])| {
            sums.fill(0.0);
            for (other, values) in values.chunks(self.sides[1 - SIDE]).enumerate() {
                let tile = if SIDE == 0 {
                    self.bands[*piece].tile(other)
                } else {
                    self.bands[other].tile(*piece)
                };
                // Reading the values in order first is much faster than missing each of them.
                if SIDE == 0 && LINE * tile.len() > values.len() {
                    black_box(
                        values.iter().step_by(LINE).fold(0, |bits, value| bits ^ value.to_bits()),
                    );
                }
                for Entry { place, value } in tile {
                    sums[usize::from(place[SIDE])] +=
                        term(f64::from(*value)) * values[usize::from(place[1 - SIDE])];
                }
            }
            let first = *piece * self.sides[SIDE];
            finish(first..first + sums.len(), sums)
        };
        self.blocks
            .fold(sums.chunks_mut(self.sides[SIDE]).enumerate(), work, |x, y| x + y)
            .unwrap_or(0.0)
    }
}
