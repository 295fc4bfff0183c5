//! What a success promises beyond the marginal error, and how small that error must be for it.
//!
//! The error of a plan is a flow without cycles, from the columns that have too much to those that lack mass. So no
//! more than the marginal error passes through any one point, and each unit that moves changes the cost by at most
//! the range of a row. A small error thus says little of a lighter point, or of costs that span a wide range.

use sinkbridge_simd::dot;

use crate::driver::rounding::{magnitude, rounding_bound};
use crate::{Marginals, Options, Solution};

/// The promised relative accuracy of the value and the transport cost. `docs/conventions.md` states the promises.
const FIGURE_ACCURACY: f64 = 1e-4;
/// The promised accuracy of the mass that a point sends or receives, relative to its own weight.
pub(crate) const POINT_ACCURACY: f64 = 1e-3;
/// A point with less than this share of the mass is judged as if it had this share.
pub(crate) const FLOOR_SHARE: f64 = 1e-9;
/// A point is *light* if it has less than this share of the mean weight of its side. The tolerance says little of it.
const LIGHT: f64 = 1e-3;
/// The iteration may stall at this many times the bound on rounding, so no promise asks for a smaller error.
const ROUNDING_ROOM: f64 = 100.0;

/// Whether a solve or a fit with this `tolerance` keeps the promises. Whoever asks for a looser one than the
/// default wants speed, and gets the marginals alone.
pub(crate) fn is_promised(tolerance: f64) -> bool {
    tolerance <= Options::DEFAULT_TOLERANCE
}

/// The [accuracy](crate::Iterate::accuracy) of passes that takes only a small part of this `tolerance`.
pub(crate) fn accuracy_for(tolerance: f64) -> f64 {
    1e-3 * tolerance
}

/// Whether the `uncertainty` that such passes leave in a `figure` is small enough. By default it may take a tenth of the
/// promised accuracy, and at a looser `tolerance` more, up to 1% of the figure.
pub(crate) fn is_certain_enough(figure: f64, uncertainty: f64, tolerance: f64) -> bool {
    uncertainty <= (10.0 * tolerance).clamp(0.1 * FIGURE_ACCURACY, 0.01) * figure.abs()
}

/// By what factor `found` is further from the `wanted` share of a point than a success allows.
pub(crate) fn point_excess(found: f64, wanted: f64) -> f64 {
    (found - wanted).abs() / (POINT_ACCURACY * wanted.max(FLOOR_SHARE))
}

/// The greatest [`point_excess`] of the columns, whose sums fall short of the `wanted` ones by these `residuals`.
pub(super) fn column_excess(wanted: &[f64], residuals: &[f64]) -> f64 {
    let columns = wanted.iter().zip(residuals);
    columns.map(|(&wanted, residual)| point_excess(wanted - residual, wanted)).fold(0.0, f64::max)
}

/// What the caller of the driver takes from a solve.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    /// Only the marginals must meet the tolerance. That is enough for a coarse solve, which gives a start, and for
    /// the last check of a solution whose promises were kept on the pairs that can carry mass.
    Marginals,
    /// The caller takes the solution.
    Solution,
    /// The caller also takes the value less this number, as a divergence does, so that difference must be accurate too.
    Difference(f64),
}

/// The figures of a plan, as they were checked or as they are estimated.
#[derive(Clone, Copy)]
pub(super) struct Figures {
    pub(super) mass: f64,
    pub(super) value: f64,
    pub(super) transport_cost: f64,
}

impl Figures {
    pub(super) fn of(solution: &Solution) -> Self {
        Self {
            mass: solution.mass(),
            value: solution.value,
            transport_cost: solution.transport_cost,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Promise {
    purpose: Purpose,
    /// Whether the tolerance asks for the promises.
    is_promised: bool,
    epsilon: f64,
    /// How much a unit of mass can cost more on one pair of its row than on another.
    pub(super) range: f64,
    /// The least share of a light point, if there is one.
    lightest: Option<f64>,
}

impl Promise {
    pub(super) fn new(problem: &super::Problem<'_>, range: f64) -> Self {
        let Marginals { source, target, .. } = problem.marginals;
        let lightest = |shares: &[f64]| {
            let present = || shares.iter().copied().filter(|&share| share > 0.0);
            // Points below the floor are left out, or the whole error would have to fall below their tiny weights.
            let least =
                present().filter(|&share| share >= FLOOR_SHARE).fold(f64::INFINITY, f64::min);
            (least * (present().count() as f64) < LIGHT).then_some(least)
        };
        let is_promised = is_promised(problem.tolerance);
        Self {
            purpose: problem.purpose,
            is_promised,
            epsilon: problem.epsilon,
            range,
            lightest: [source, target]
                .iter()
                .filter(|_| is_promised)
                .filter_map(|side| lightest(&side.shares))
                .reduce(f64::min),
        }
    }

    /// The error below which the promise to the lightest point is kept. It is infinite if no point is light.
    pub(super) fn error_for_light_points(&self) -> f64 {
        self.lightest.map_or(f64::INFINITY, |share| POINT_ACCURACY * share)
    }

    /// The factor by which the `residuals` must still shrink, which is at most 1 if the promises are kept. They are what
    /// the columns lack of their `wanted` sums at this `potential`.
    pub(super) fn excess(
        &self,
        potential: &[f64],
        wanted: &[f64],
        residuals: &[f64],
        figures: Figures,
    ) -> f64 {
        if self.purpose == Purpose::Marginals
            || self.purpose == Purpose::Solution && !self.is_promised
        {
            return 0.0;
        }
        let Figures { mass, value, transport_cost } = figures;
        let error: f64 = residuals.iter().map(|residual| residual.abs()).sum();
        // The part of the error that comes from rounding the potential is not mass in the wrong place.
        let unplaced =
            (error - rounding_bound(magnitude(wanted, potential), self.epsilon)).max(0.0);
        // Moving the misplaced mass changes the transport cost by at most the first term, and the value by both.
        let uncertainty = mass * (unplaced / 2.0 * self.range + dot(potential, residuals).abs());
        let least = value.abs().min(transport_cost.abs());
        let allowed = match self.purpose {
            Purpose::Marginals | Purpose::Solution => FIGURE_ACCURACY * least,
            Purpose::Difference(baseline) => {
                let difference = (value - baseline).abs();
                // Even at a loose tolerance, the error must be too small to change the sign of a divergence.
                if self.is_promised { FIGURE_ACCURACY * least.min(difference) } else { difference }
            }
        };
        let mut excess = if uncertainty <= allowed { 0.0 } else { uncertainty / allowed };
        if self.is_promised {
            // What is missing elsewhere could all pass through a light point, and carry its mass another way.
            let through = self.lightest.map(|share| point_excess(share + unplaced, share));
            excess = excess.max(column_excess(wanted, residuals)).max(through.unwrap_or(0.0));
        }
        // The promises end where rounding begins. That level is judged by the transport cost and not by the potentials,
        // which can be huge while a little mass is still on its way.
        let rounding = ROUNDING_ROOM * rounding_bound(transport_cost.abs() / mass, self.epsilon);
        excess.min(error / rounding.max(POINT_ACCURACY * FLOOR_SHARE))
    }
}
