//! The choice of a lattice: its spacing, its windows, and whether it saves work.

use std::f64::consts::PI;

use sinkbridge_kernels::memory;

use super::boxes::{Boxes, Core};
use crate::parallel::COMPUTED_WORK;

/// The widths of the windows that are tried. A wider one allows a coarser lattice, until its tails would underflow.
const WIDTHS: [usize; 7] = [16, 24, 32, 40, 48, 56, 64];
/// A sweep holds about three arrays over the cells, so this keeps it to 400 MB.
const MOST_CELLS: usize = 1 << 24;
/// The blur holds the square of the cells of each axis.
const MOST_AXIS_CELLS: usize = 4096;
/// The terms that matter within one patch are at least e to minus this of its greatest. What underflows is then e⁻⁵⁰ of them at most.
const PATCH_RANGE: f64 = 600.0;
/// A patch has at most about so many cells, so that it stays in cache.
const PATCH_CELLS: f64 = 1e5;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Axis {
    /// The scaled points lie within this distance of 0.
    pub(super) reach: f64,
    pub(super) spacing: f64,
    pub(super) cells: usize,
}

impl Axis {
    /// The place of the scaled coordinate 0, counted in cells.
    pub(super) fn middle(&self) -> f64 {
        (self.cells - 1) as f64 / 2.0
    }

    pub(super) fn coordinates(&self) -> Vec<f64> {
        (0..self.cells).map(|cell| (cell as f64 - self.middle()) * self.spacing).collect()
    }
}

/// A lattice on which each entry of the kernel at one ε is right to a relative accuracy.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Layout {
    pub(crate) epsilon: f64,
    pub(super) accuracy: f64,
    pub(super) core: Core,
    /// A point gives the weight exp(−`sharpness`·t²) to a cell that is t cells away. This is γ.
    pub(super) sharpness: f64,
    /// The cells that a window covers along each axis.
    pub(super) width: usize,
    /// The windows of one patch start within so many cells of each other along each axis.
    pub(super) block: usize,
    pub(super) axes: Vec<Axis>,
    /// The work of one sweep, in units of one pair of a pass over a stored kernel.
    pub(crate) work: f64,
}

impl Layout {
    /// The layout with the least work, if one has this `accuracy` and takes at most `most_work` for a sweep.
    pub(crate) fn new(boxes: &Boxes, epsilon: f64, accuracy: f64, most_work: f64) -> Option<Self> {
        // The sums of a stray go through logarithms as large as its costs over ε, and are rounded with them.
        if f64::EPSILON * boxes.cores.first()?.greatest_cost() >= accuracy * epsilon {
            return None;
        }
        let layouts = boxes.cores.iter().flat_map(|core| {
            WIDTHS.into_iter().filter_map(move |width| {
                Self::of_width(core, boxes.shape, epsilon, accuracy, width)
            })
        });
        let best = layouts.min_by(|first, second| first.work.total_cmp(&second.work))?;
        let bytes = 3 * best.cells() * size_of::<f64>();
        (best.work <= most_work && memory::check("the lattice", bytes as u128).is_ok())
            .then_some(best)
    }

    /// The layout over this `core` with windows of this `width`, if that can have the `accuracy`.
    fn of_width(
        core: &Core,
        shape: (usize, usize),
        epsilon: f64,
        accuracy: f64,
        width: usize,
    ) -> Option<Self> {
        // Half of the error is left to rounding, which changes some 16 logarithms of the size of the exponent, or of up to 100
        // within a window. If all the costs are below ε, the error would swamp their differences.
        let exponent = core.greatest_cost() / epsilon;
        if exponent < 1.0 || 16.0 * f64::EPSILON * (exponent + 100.0) > accuracy / 2.0 {
            return None;
        }
        // Each axis has two sums over the lattice. With γ = π²/L, where L is `digits`, each is off by at most 2.1e^−L from aliasing,
        // and by 1.3e^−L from the tails beyond its window. These bounds need an L of 9 or more, so the accuracy is at least 1e-4.
        let (half, dimension) = (width as f64 / 2.0, core.dimension() as f64);
        let error = accuracy.min(1e-4) / 2.0;
        let digits = (7.0 * dimension / error).ln();
        let sharpness = PI * PI / digits;
        // The tails fall below e^−L after L/π cells. The rest of the window is room for the summand to lean.
        let lean = half - digits / PI;
        // From one cell to the next, the kernel changes by at most this in its logarithm.
        let slope = 2.0 * sharpness * lean;
        // A block is as wide as that slope allows, beside the greater of the fall of a window and the slope across half of it.
        let in_range =
            (PATCH_RANGE / dimension - (sharpness * half * half).max(slope * half)) / slope;
        let block = in_range.min(PATCH_CELLS.powf(dimension.recip()) - 2.0 * half).floor();
        if lean < 1.0 || block < 4.0 {
            return None;
        }
        let axis = |reach: f64| {
            // At the spacing h, a summand leans by at most (h·reach + h²·half)/γ cells. This h makes that equal to `lean`.
            let spacing = slope / (reach + (reach * reach + 2.0 * half * slope).sqrt());
            let cells = (2.0 * reach / spacing).ceil() + 2.0 * half + 2.0;
            (cells <= MOST_AXIS_CELLS as f64).then_some(Axis {
                reach,
                spacing,
                cells: cells as usize,
            })
        };
        let axes = core.reaches(epsilon).map(axis).collect::<Option<_>>()?;
        let layout = Self {
            epsilon,
            accuracy,
            core: core.clone(),
            sharpness,
            width,
            block: block as usize,
            axes,
            work: 0.0,
        };

        let work = layout.work_between(shape.0 + shape.1);
        (layout.cells() <= MOST_CELLS).then_some(Self { work, ..layout })
    }

    /// The work of a sweep between clouds that have so many `points` together. Its factors were measured.
    fn work_between(&self, points: usize) -> f64 {
        let (width, dimension, strays) =
            (self.width as f64, self.axes.len() as f64, self.core.strays as f64);
        // A point pays for its window, for the exponentials of that, and for its pairs with the strays.
        let of_strays = if strays > 0.0 { 400.0 + COMPUTED_WORK * strays } else { 0.0 };
        let of_point = width.powf(dimension) + 8.0 * width * dimension + 300.0 + of_strays;
        // Each cell of a patch goes from logarithms to plain numbers and back. About half of the blocks hold points.
        let blocks: f64 = self
            .axes
            .iter()
            .map(|axis| (axis.cells - self.width).div_ceil(self.block) as f64)
            .product();
        let of_patches =
            (blocks / 2.0).min(points as f64) * 60.0 * (width + self.block as f64).powf(dimension);
        // The blur takes at least 16 lines at a time.
        let of_blur = |axis: &Axis| {
            self.cells().max(16 * axis.cells) as f64 * (0.3 * axis.cells as f64 + 80.0)
        };
        points as f64 * of_point + of_patches + self.axes.iter().map(of_blur).sum::<f64>()
    }

    /// A bound on the error of the value and of the transport cost, for a mass of 1.
    ///
    /// The cost comes from the mean of v, which is half the derivative of a logarithm of sums. The errors of those vary from cell to
    /// cell, so that mean is off by up to 20e^−L/h along each axis. The cost has 2u times that, and 2u/h is under the number of cells.
    pub(super) fn figure_uncertainty(&self) -> f64 {
        let cells: usize = self.axes.iter().map(|axis| axis.cells).sum();
        self.epsilon * (self.accuracy + 20.0 * (-PI * PI / self.sharpness).exp() * cells as f64)
    }

    /// About the marginal error that rounding leaves in a pass.
    pub(crate) fn noise(&self) -> f64 {
        0.1 * f64::EPSILON * (self.core.greatest_cost() / self.epsilon + 100.0)
    }

    pub(super) fn cells(&self) -> usize {
        self.axes.iter().fold(1, |cells, axis| cells.saturating_mul(axis.cells))
    }
}
