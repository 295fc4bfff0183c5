//! Which entry of a margin each cell belongs to, in a form that vector code can follow.
//!
//! The cells form runs of one length. A run belongs to one slot, or to as many consecutive slots as
//! it has cells, and each slot belongs to an entry. Several slots for one entry let the runs be long
//! even where the last axes are short.

use std::borrow::Cow;

use sinkbridge_simd::add_scaled;

/// Runs of this length hide the cost of starting one.
const LONG_RUN: usize = 64;
/// Slots beyond the entries are allowed up to one for this many cells.
const CELLS_PER_SLOT: usize = 32;

#[derive(Clone, Debug)]
pub(super) struct Projection {
    /// The number of entries.
    pub(super) count: usize,
    pub(super) run: usize,
    /// Whether each cell of a run has its own slot.
    spreads: bool,
    /// The first slot of each run.
    starts: Vec<usize>,
    /// The entry of each slot, unless the slots are the entries.
    entries: Option<Vec<usize>>,
}

impl Projection {
    /// The projection of records, each of which has one of `count` entries.
    pub(super) fn of_records(entries: Vec<usize>, count: usize) -> Self {
        Self { count, run: 1, spreads: false, starts: entries, entries: None }
    }

    /// The projection from a row-major table to its row-major margin over the axes `kept`.
    pub(super) fn of_dense(shape: &[usize], kept: &[usize]) -> Self {
        let split = split(shape, kept);
        let (outer, slot_axes) = (Vec::from_iter(0..split), slot_axes(shape, kept, split));
        Self {
            count: size(shape, kept),
            run: shape[split..].iter().product(),
            spreads: kept.iter().any(|&axis| axis >= split),
            starts: places(shape, &outer, &slot_axes),
            entries: (slot_axes != kept).then(|| places(shape, &slot_axes, kept)),
        }
    }

    /// Whether that projection has few entries and long runs.
    pub(super) fn is_cheap(shape: &[usize], kept: &[usize]) -> bool {
        size(shape, kept) <= shape.iter().product::<usize>() / CELLS_PER_SLOT
            && shape[split(shape, kept)..].iter().product::<usize>() >= LONG_RUN
    }

    pub(super) fn slots(&self) -> usize {
        self.entries.as_ref().map_or(self.count, Vec::len)
    }

    /// The entry of each cell in turn.
    pub(super) fn cell_entries(&self) -> impl Iterator<Item = usize> {
        let step = usize::from(self.spreads);
        let of_run = move |&start| (0..self.run).map(move |at| start + step * at);
        let entry = |slot: usize| self.entries.as_ref().map_or(slot, |entries| entries[slot]);
        self.starts.iter().flat_map(of_run).map(entry)
    }

    /// A value for each slot, from one for each entry.
    pub(super) fn spread<'a>(&self, values: &'a [f64]) -> Cow<'a, [f64]> {
        let Some(entries) = &self.entries else { return values.into() };
        entries.iter().map(|&entry| values[entry]).collect()
    }

    /// A sum for each entry, from one for each slot.
    pub(super) fn gather(&self, slots: Vec<f64>) -> Vec<f64> {
        let Some(entries) = &self.entries else { return slots };
        let mut sums = vec![0.0; self.count];
        entries.iter().zip(slots).for_each(|(&entry, sum)| sums[entry] += sum);
        sums
    }

    /// Multiplies `cells`, which are whole runs from the cell `first`, by the factors of their slots.
    pub(super) fn scale(&self, first: usize, cells: &mut [f64], factors: &[f64]) {
        let starts = &self.starts[first / self.run..];
        if self.run == 1 {
            return cells.iter_mut().zip(starts).for_each(|(cell, &slot)| *cell *= factors[slot]);
        }
        for (run, &start) in cells.chunks_exact_mut(self.run).zip(starts) {
            if self.spreads {
                run.iter_mut().zip(&factors[start..]).for_each(|(cell, factor)| *cell *= factor);
            } else {
                let factor = factors[start];
                run.iter_mut().for_each(|cell| *cell *= factor);
            }
        }
    }

    /// Adds `cells`, which are whole runs from the cell `first`, to the sums of their slots.
    pub(super) fn add(&self, first: usize, cells: &[f64], sums: &mut [f64]) {
        let starts = &self.starts[first / self.run..];
        if self.run == 1 {
            return cells.iter().zip(starts).for_each(|(cell, &slot)| sums[slot] += cell);
        }
        for (run, &start) in cells.chunks_exact(self.run).zip(starts) {
            if self.spreads {
                add_scaled(&mut sums[start..], 1.0, run);
            } else {
                sums[start] += total(run);
            }
        }
    }
}

fn size(shape: &[usize], axes: &[usize]) -> usize {
    axes.iter().map(|&axis| shape[axis]).product()
}

/// The first of the last axes that a run covers.
fn split(shape: &[usize], kept: &[usize]) -> usize {
    let most_slots = size(shape, kept).max(shape.iter().product::<usize>() / CELLS_PER_SLOT);
    let is_final = |&split: &usize| {
        shape[split..].iter().product::<usize>() >= LONG_RUN
            || size(shape, &slot_axes(shape, kept, split - 1)) > most_slots
    };
    (1..=shape.len()).rev().find(is_final).unwrap_or(0)
}

/// The axes along which the slots differ, if a run covers those from `split` on.
fn slot_axes(shape: &[usize], kept: &[usize], split: usize) -> Vec<usize> {
    let spreads = kept.iter().any(|&axis| axis >= split);
    (0..shape.len()).filter(|axis| kept.contains(axis) || spreads && *axis >= split).collect()
}

/// The sum of `values`, in eight lanes that do not wait for each other.
pub(super) fn total(values: &[f64]) -> f64 {
    let (groups, rest) = values.as_chunks::<8>();
    let add = |sums: [f64; 8], group: &[f64; 8]| std::array::from_fn(|k| sums[k] + group[k]);
    groups.iter().fold([0.0; 8], add).iter().chain(rest).sum()
}

/// For each cell of a row-major table over the axes `from`, its place in one over the axes `to`.
pub(super) fn places(shape: &[usize], from: &[usize], to: &[usize]) -> Vec<usize> {
    from.iter().fold(vec![0], |places, axis| {
        let stride: usize = match to.iter().position(|kept| kept == axis) {
            Some(at) => to[at + 1..].iter().map(|&later| shape[later]).product(),
            None => 0,
        };
        let along = |place| (0..shape[*axis]).map(move |index| place + index * stride);
        places.into_iter().flat_map(along).collect()
    })
}
