//! When to check the iterate against the true costs, and when to give up.

use super::Problem;
use super::ascent::{Ascent, Point};
use super::promise::{Figures, Promise, column_excess};
use super::verify::Verified;
use crate::Failure;

/// The solve is at the limit of precision after this many checks that gain nothing.
const FRUITLESS_CHECKS: usize = 3;
/// If a step moves the columns in error by this many times ε, it is carrying mass across a gap.
const LONG_HAUL: f64 = 250.0;
/// Where the bound on rounding is this many times the tolerance, no iteration can pass.
const HOPELESS: f64 = 100.0;
/// The transport cost is seldom a smaller share of the value than this.
const COST_SHARE: f64 = 0.125;

pub(super) struct Checks {
    pub(super) promise: Promise,
    tolerance: f64,
    /// The share of what a success allows that the estimates must get down to before a check.
    margin: f64,
    /// The estimated error at which to check next.
    pub(super) goal: f64,
    mass: f64,
    /// A bound on ε·KL(P | a⊗b) for a mass of 1.
    blur: f64,
    /// The figures of the last check.
    checked: Option<Figures>,
    /// Whether the tolerance has been met, so that only the promises keep the solve going.
    waits_for_promises: bool,
    /// Whether, at the last iterate, one column was further from its promise than all else.
    pub(super) waits_for_a_column: bool,
    lowest_excess: f64,
    fruitless: usize,
}

impl Checks {
    pub(super) fn new(problem: &Problem<'_>, promise: Promise) -> Self {
        // Some room for what the estimate leaves out, so that one check is usually enough.
        let (margin, tolerance) = (0.9, problem.options.tolerance);
        let (sources, targets) = problem.marginals.shape();
        Self {
            promise,
            tolerance,
            margin,
            goal: margin * tolerance,
            mass: problem.marginals.mass(),
            blur: problem.epsilon * (sources.min(targets) as f64).ln(),
            checked: None,
            waits_for_promises: false,
            waits_for_a_column: false,
            lowest_excess: f64::INFINITY,
            fruitless: 0,
        }
    }

    /// Whether a check of `point` is likely to pass. If only the promises stand against that, it lowers the goal.
    pub(super) fn is_due(&mut self, point: &Point<'_>) -> bool {
        self.waits_for_a_column = false;
        if point.error > self.margin * self.tolerance {
            return false;
        }
        // Only a check finds the transport cost.
        let cost = (point.value.abs() - self.blur).max(COST_SHARE * point.value.abs());
        let figures = self.checked.unwrap_or(Figures {
            mass: self.mass,
            value: self.mass * point.value,
            transport_cost: self.mass * cost,
        });
        let excess = self.promise.excess(&point.potential, &point.aim, &point.residuals, figures);
        self.goal = self.margin * self.tolerance.min(point.error / excess);
        self.waits_for_promises |= point.error > self.goal;
        self.waits_for_a_column =
            point.error > self.goal && column_excess(&point.aim, &point.residuals) >= excess;
        point.error <= self.goal
    }

    /// Whether rounding, not the problem, now sets the error. The bound on rounding is far too high for a little mass
    /// between two clusters, so for the promises the iteration goes on until it stalls.
    pub(super) fn is_at_float_limit(&self, ascent: &Ascent<'_>) -> bool {
        let Point { error, rounding, .. } = *ascent.best();
        let trusts_bound = !self.waits_for_promises || rounding > HOPELESS * self.tolerance;
        ascent.is_stalled() || trusts_bound && error <= rounding
    }

    /// Whether the promises wait for a little mass that has far to go, as between two clusters whose weights nearly
    /// balance. At this ε it would take thousands of steps to arrive.
    pub(super) fn waits_for_a_crossing(&self, ascent: &Ascent<'_>) -> bool {
        self.waits_for_promises && ascent.haul() >= LONG_HAUL
    }

    /// Whether to iterate with the true costs. A correction for the rounding of a stored kernel holds only until
    /// the kernel is stored afresh, so once one has gained nothing, no more are tried.
    pub(super) fn wants_exact_passes(&self) -> bool {
        self.fruitless > 0
    }

    /// Notes a check that did not pass.
    pub(super) fn fail(&mut self, check: &Verified) -> Option<Failure> {
        self.checked = Some(Figures::of(&check.solution));
        self.waits_for_promises |= check.solution.marginal_error <= self.tolerance;
        if check.excess < 0.9 * self.lowest_excess {
            self.lowest_excess = check.excess;
        } else {
            self.fruitless += 1;
        }
        (self.margin, self.goal) = (self.margin / 2.0, self.goal / 2.0);
        (self.fruitless >= FRUITLESS_CHECKS).then_some(Failure::PrecisionLimit)
    }
}
