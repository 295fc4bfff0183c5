//! What a success promises beyond the marginal error, and how small that error must be for it.
//!
//! The error of a plan is a flow without cycles, from the columns that have too much to those that lack mass. So no
//! more than the marginal error passes through any one point, and each unit that moves changes the cost by at most
//! the range of a row. A small error thus says little of a lighter point, or of costs that span a wide range.

use sinkbridge_simd::dot;

use crate::driver::rounding::{magnitude, rounding_bound};
use crate::{Marginals, Options, Solution};

/// The relative accuracy of the value and the transport cost.
const FIGURE_ACCURACY: f64 = 1e-4;
/// The accuracy of a point, relative to its own weight.
pub(crate) const POINT_ACCURACY: f64 = 1e-3;
/// A point with less than this share of the mass is judged as if it had this share.
pub(crate) const FLOOR_SHARE: f64 = 1e-9;
/// A point is light if it has less than this share of the mean weight of its side.
const LIGHT: f64 = 1e-3;
/// The iteration gets within this many times the rounding of its potentials, but may stall there.
const ROUNDING_ROOM: f64 = 100.0;

/// Whether a solve or a fit with this `tolerance` keeps the promises. Whoever asks for a looser one than the
/// default wants speed, and gets the marginals alone.
pub(crate) fn is_promised(tolerance: f64) -> bool {
    tolerance <= Options::DEFAULT_TOLERANCE
}

/// By what factor `found` is further from the `wanted` share of a point than a success allows.
pub(crate) fn point_excess(found: f64, wanted: f64) -> f64 {
    (found - wanted).abs() / (POINT_ACCURACY * wanted.max(FLOOR_SHARE))
}

/// The greatest [`point_excess`] of the columns, which lack these `residuals` of their `aim`.
pub(super) fn column_excess(aim: &[f64], residuals: &[f64]) -> f64 {
    let columns = aim.iter().zip(residuals);
    columns.map(|(&aim, residual)| point_excess(aim - residual, aim)).fold(0.0, f64::max)
}

/// What the caller of the driver takes from a solve.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    /// Only the potential, to go on from.
    Start,
    /// The solution.
    Solution,
    /// The solution, and its value less this number.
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
            // A point below the floor is promised nothing that its own column does not show.
            let least =
                present().filter(|&share| share >= FLOOR_SHARE).fold(f64::INFINITY, f64::min);
            (least * (present().count() as f64) < LIGHT).then_some(least)
        };
        let is_promised = is_promised(problem.options.tolerance);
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

    /// By what factor the `residuals` must shrink, which the columns lack of their `aim` at this `potential`. The
    /// promises are kept if it is at most 1.
    pub(super) fn excess(
        &self,
        potential: &[f64],
        aim: &[f64],
        residuals: &[f64],
        figures: Figures,
    ) -> f64 {
        if self.purpose == Purpose::Start || self.purpose == Purpose::Solution && !self.is_promised
        {
            return 0.0;
        }
        let Figures { mass, value, transport_cost } = figures;
        let error: f64 = residuals.iter().map(|residual| residual.abs()).sum();
        // The rounding of the potential is no mass that has yet to move.
        let unplaced = (error - rounding_bound(magnitude(aim, potential), self.epsilon)).max(0.0);
        let uncertainty = mass * (unplaced / 2.0 * self.range + dot(potential, residuals).abs());
        let least = value.abs().min(transport_cost.abs());
        let allowed = match self.purpose {
            Purpose::Start | Purpose::Solution => FIGURE_ACCURACY * least,
            Purpose::Difference(baseline) => {
                let difference = (value - baseline).abs();
                // At any tolerance, a divergence has the right sign.
                if self.is_promised { FIGURE_ACCURACY * least.min(difference) } else { difference }
            }
        };
        let mut excess = if uncertainty <= allowed { 0.0 } else { uncertainty / allowed };
        if self.is_promised {
            // What is missing elsewhere could all pass through a light point, and carry its mass another way.
            let through = self.lightest.map(|share| point_excess(share + unplaced, share));
            excess = excess.max(column_excess(aim, residuals)).max(through.unwrap_or(0.0));
        }
        // The floor follows the cost, and not the potentials: those grow while a little mass is still on its way.
        let rounding = ROUNDING_ROOM * rounding_bound(transport_cost.abs() / mass, self.epsilon);
        excess.min(error / rounding.max(POINT_ACCURACY * FLOOR_SHARE))
    }
}
