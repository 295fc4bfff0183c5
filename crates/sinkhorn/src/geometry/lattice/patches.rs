//! The way between points and the lattice: *spreading* weights onto it, and *gathering* sums from it.
//!
//! The lattice holds logarithms, since its numbers span far more than the range of `f64`. Points that lie close together
//! share a *patch*: a copy of the cells that their windows cover, in plain numbers with one common scale.

use std::ops::Range;

use rayon::prelude::*;
use sinkbridge_kernels::interruption_point;
use sinkbridge_simd::{add_rows, add_window, dot, exp_in_place, log_in_place};

use super::boxes::MOST_AXES;
use super::layout::Layout;

/// A patch has at most so many points, so that a dense region is shared between the threads.
const MOST_POINTS: usize = 1 << 13;
/// The threads spread this many patches at a time. These are then added to the lattice in their order, so that threads change no bit.
const PATCHES_AT_ONCE: usize = 32;

/// A number for each of three axes. A lattice with fewer has leading axes of one cell.
type Triple<T> = [T; MOST_AXES];

struct Patch {
    /// Its points, as a range of the order of the cloud.
    points: Range<usize>,
    /// Its first cell in the lattice.
    origin: Triple<usize>,
    shape: Triple<usize>,
}

/// A cloud on the lattice.
pub(super) struct Patches {
    layout: Layout,
    /// The place of each point, counted in cells along each axis, point by point.
    places: Vec<f64>,
    /// The points, in an order in which each patch is a range.
    order: Vec<usize>,
    patches: Vec<Patch>,
}

/// What one point gathers.
#[derive(Clone, Copy)]
pub(super) struct Gathered {
    pub(super) log_sum: f64,
    /// The mean offset of the cells from the point, in cells. Only the first axes of the lattice are used.
    pub(super) offsets: Triple<f64>,
}

impl Gathered {
    pub(super) const EMPTY: Self = Self { log_sum: f64::NEG_INFINITY, offsets: [0.0; MOST_AXES] };
}

impl Patches {
    pub(super) fn new(layout: &Layout, places: Vec<f64>) -> Self {
        let count = places.len() / layout.axes.len();
        let mut cloud =
            Self { layout: layout.clone(), places, order: Vec::new(), patches: Vec::new() };
        // No axis has 2¹⁶ cells, so the three blocks fit one key.
        let key = |point: usize| {
            cloud
                .first_cells(point)
                .iter()
                .fold(0, |key, cell| key << 16 | (cell / layout.block) as u64)
        };
        let mut keyed =
            Vec::from_par_iter((0..count).into_par_iter().map(|point| (key(point), point)));
        keyed.par_sort_unstable();

        let mut start = 0;
        for members in keyed
            .chunk_by(|first, second| first.0 == second.0)
            .flat_map(|block| block.chunks(MOST_POINTS))
        {
            let (mut origin, mut last) = ([usize::MAX; MOST_AXES], [0; MOST_AXES]);
            for first in members.iter().map(|&(_, point)| cloud.first_cells(point)) {
                (origin, last) = (
                    [0, 1, 2].map(|k| origin[k].min(first[k])),
                    [0, 1, 2].map(|k| last[k].max(first[k])),
                );
            }
            let shape = [0, 1, 2].map(|k| last[k] - origin[k] + cloud.widths()[k]);
            cloud.patches.push(Patch { points: start..start + members.len(), origin, shape });
            start += members.len();
        }
        Self { order: keyed.into_iter().map(|(_, point)| point).collect(), ..cloud }
    }

    /// The lattice whose cell k has log Σ_j exp(`logs`_j − γ·|k − place_j|²).
    pub(super) fn spread(&self, logs: &[f64]) -> Vec<f64> {
        let mut lattice = vec![f64::NEG_INFINITY; self.layout.cells()];
        for patches in self.patches.chunks(PATCHES_AT_ONCE) {
            let spread =
                Vec::from_par_iter(patches.par_iter().map(|patch| self.spread_patch(patch, logs)));
            for (patch, cells) in patches.iter().zip(spread) {
                let mut gaps = vec![0.0; patch.shape[2]];
                for (row, addends) in self.rows(patch).zip(cells.chunks(patch.shape[2])) {
                    add_in_logs(&mut lattice[row], addends, &mut gaps);
                }
            }
        }
        lattice
    }

    /// The logarithms in the cells of `patch`. There are none if its points have no weight.
    fn spread_patch(&self, patch: &Patch, logs: &[f64]) -> Vec<f64> {
        interruption_point();
        let points = &self.order[patch.points.clone()];
        let mut weights = Vec::from_iter(points.iter().map(|&point| logs[point]));
        let Some(scale) = to_plain_numbers(&mut weights) else { return Vec::new() };
        let (mut cells, mut window) = (vec![0.0; patch.shape.iter().product()], Window::new(self));
        for (&point, weight) in points.iter().zip(weights).filter(|(_, weight)| *weight > 0.0) {
            let start = window.move_to(point, patch);
            let [across, down, along] = window.factors();
            for (plane, factor) in across.iter().enumerate() {
                let rows = &mut cells[start + plane * patch.shape[1] * patch.shape[2]..];
                add_window(rows, patch.shape[2], weight * factor, [down, along]);
            }
        }
        log_in_place(&mut cells);
        cells.iter_mut().for_each(|cell| *cell += scale);
        cells
    }

    /// For each point, log Σ_k exp(`lattice`_k − γ·|k − place|²). The offsets are found only `with_offsets`.
    pub(super) fn gather(&self, lattice: &[f64], with_offsets: bool) -> Vec<Gathered> {
        let of_patch = |patch| self.gather_patch(patch, lattice, with_offsets);
        let found = Vec::from_par_iter(self.patches.par_iter().map(of_patch));
        let mut gathered = vec![Gathered::EMPTY; self.order.len()];
        self.order
            .iter()
            .zip(found.into_iter().flatten())
            .for_each(|(&point, found)| gathered[point] = found);
        gathered
    }

    fn gather_patch(&self, patch: &Patch, lattice: &[f64], with_offsets: bool) -> Vec<Gathered> {
        interruption_point();
        let mut cells = Vec::with_capacity(patch.shape.iter().product());
        self.rows(patch).for_each(|row| cells.extend_from_slice(&lattice[row]));
        let Some(scale) = to_plain_numbers(&mut cells) else {
            return vec![Gathered::EMPTY; patch.points.len()];
        };
        let (mut window, mut line, mut moment) =
            (Window::new(self), vec![0.0; self.layout.width], Vec::new());
        let of_point = |&point: &usize| {
            let start = window.move_to(point, patch);
            // This sums over the first two axes, and leaves a line along the last.
            let sum_to_line = |line: &mut [f64], across: &[f64], down: &[f64]| {
                line.fill(0.0);
                for (plane, &factor) in across.iter().enumerate() {
                    add_rows(
                        line,
                        &cells[start + plane * patch.shape[1] * patch.shape[2]..],
                        patch.shape[2],
                        factor,
                        down,
                    );
                }
            };
            let [across, down, along] = window.factors();
            sum_to_line(&mut line, across, down);
            let (sum, mut offsets) = (dot(&line, along), [0.0; MOST_AXES]);
            // The last axis goes first, because it needs no new line.
            for axis in (self.unused_axes()..MOST_AXES).rev().filter(|_| with_offsets) {
                window.write_moment(axis, &mut moment);
                let mut factors = window.factors();
                factors[axis] = &moment;
                if axis < 2 {
                    sum_to_line(&mut line, factors[0], factors[1]);
                }
                offsets[axis - self.unused_axes()] = dot(&line, factors[2]) / sum;
            }
            Gathered { log_sum: scale + sum.ln(), offsets }
        };
        self.order[patch.points.clone()].iter().map(of_point).collect()
    }

    pub(super) fn place(&self, point: usize) -> &[f64] {
        &self.places[point * self.layout.axes.len()..][..self.layout.axes.len()]
    }

    fn unused_axes(&self) -> usize {
        MOST_AXES - self.layout.axes.len()
    }

    fn widths(&self) -> Triple<usize> {
        [0, 1, 2].map(|axis| if axis < self.unused_axes() { 1 } else { self.layout.width })
    }

    /// The cell at which the window of `point` starts.
    fn first_cells(&self, point: usize) -> Triple<usize> {
        let mut first = [0; MOST_AXES];
        for (first, &place) in first[self.unused_axes()..].iter_mut().zip(self.place(point)) {
            *first = place as usize + 1 - self.layout.width / 2;
        }
        first
    }

    /// The rows of `patch`, as ranges of the lattice.
    fn rows(&self, patch: &Patch) -> impl Iterator<Item = Range<usize>> {
        let cells = |axis: usize| {
            axis.checked_sub(self.unused_axes()).map_or(1, |axis| self.layout.axes[axis].cells)
        };
        let ([first_plane, first_row, first], [planes, rows, length]) = (patch.origin, patch.shape);
        let (plane_rows, row_cells) = (cells(1), cells(2));
        (0..planes * rows).map(move |row| {
            let start = ((first_plane + row / rows) * plane_rows + first_row + row % rows)
                * row_cells
                + first;
            start..start + length
        })
    }
}

/// The window of one point. It is the product of a factor for each axis.
struct Window<'a> {
    cloud: &'a Patches,
    /// The offsets of the cells from the point, and their factors, along each axis of the lattice in turn.
    offsets: Vec<f64>,
    factors: Vec<f64>,
}

impl<'a> Window<'a> {
    fn new(cloud: &'a Patches) -> Self {
        let zeros = vec![0.0; cloud.layout.axes.len() * cloud.layout.width];
        Self { cloud, offsets: zeros.clone(), factors: zeros }
    }

    /// Becomes the window of `point`, and returns the index of its first cell in `patch`.
    fn move_to(&mut self, point: usize, patch: &Patch) -> usize {
        let Layout { width, sharpness, .. } = self.cloud.layout;
        let first = self.cloud.first_cells(point);
        let starts = first[self.cloud.unused_axes()..].iter().zip(self.cloud.place(point));
        for (offsets, (&first, place)) in self.offsets.chunks_mut(width).zip(starts) {
            let start = first as f64 - place;
            offsets
                .iter_mut()
                .zip(0..)
                .for_each(|(offset, cell)| *offset = start + f64::from(cell));
        }
        self.factors
            .iter_mut()
            .zip(&self.offsets)
            .for_each(|(factor, offset)| *factor = -sharpness * offset * offset);
        exp_in_place(&mut self.factors);
        (0..MOST_AXES)
            .fold(0, |index, axis| index * patch.shape[axis] + first[axis] - patch.origin[axis])
    }

    fn range(&self, axis: usize) -> Option<Range<usize>> {
        let start = axis.checked_sub(self.cloud.unused_axes())? * self.cloud.layout.width;
        Some(start..start + self.cloud.layout.width)
    }

    fn factors(&self) -> Triple<&[f64]> {
        [0, 1, 2].map(|axis| self.range(axis).map_or(&[1.0][..], |range| &self.factors[range]))
    }

    /// Writes the factors of one `axis`, each times its offset.
    fn write_moment(&self, axis: usize, moment: &mut Vec<f64>) {
        moment.clear();
        moment.extend(
            self.range(axis)
                .into_iter()
                .flatten()
                .map(|cell| self.factors[cell] * self.offsets[cell]),
        );
    }
}

/// Turns `logs` into numbers of which the greatest is 1, and returns the logarithm of that scale, unless all are −∞.
fn to_plain_numbers(logs: &mut [f64]) -> Option<f64> {
    let scale = Some(logs.iter().copied().fold(f64::NEG_INFINITY, f64::max))
        .filter(|scale| scale.is_finite())?;
    logs.iter_mut().for_each(|log| *log -= scale);
    exp_in_place(logs);
    Some(scale)
}

/// Replaces each of `sums` by log(exp(sum) + exp(addend)). `gaps` is room for the work.
fn add_in_logs(sums: &mut [f64], addends: &[f64], gaps: &mut [f64]) {
    for ((sum, addend), gap) in sums.iter_mut().zip(addends).zip(&mut *gaps) {
        // If both are −∞ the gap is NaN, whose exponential counts as 0.
        (*gap, *sum) = (-(*sum - addend).abs(), sum.max(*addend));
    }
    exp_in_place(gaps);
    gaps.iter_mut().for_each(|gap| *gap += 1.0);
    log_in_place(gaps);
    sums.iter_mut().zip(gaps).for_each(|(sum, gap)| *sum += *gap);
}
