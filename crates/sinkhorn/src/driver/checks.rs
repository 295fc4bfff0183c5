//! When to check the iterate against the true costs, and when to give up.

use super::Problem;
use super::ascent::{Ascent, Point};
use super::promise::{Figures, Promise, column_excess};
use super::verify::Check;
use crate::Failure;

/// The solve is at the limit of precision after this many checks that gain nothing. One alone can be chance.
const FRUITLESS_CHECKS: usize = 3;
/// If a step moves the potential of the mass in error by this many times ε, that mass has a wide gap to cross.
const DISTANT_MOVE: f64 = 250.0;
/// The bound on rounding seldom overstates it by more than this factor. So if that bound is over this many times
/// the tolerance, no iterate can meet the tolerance.
const HOPELESS: f64 = 100.0;
/// The transport cost is seldom a smaller share of the value than this.
const COST_SHARE: f64 = 0.125;

/// A check is an exact pass, which costs several iterations, so one is made only when it is likely to pass.
pub(super) struct Checks {
    pub(super) promise: Promise,
    tolerance: f64,
    accuracy: f64,
    /// A check is due once the estimated errors are below this share of what a success allows.
    margin: f64,
    /// The estimated error at which to check next.
    pub(super) goal: f64,
    mass: f64,
    /// A bound on ε·KL(P | a⊗b) for a mass of 1, which is what the value has beyond the transport cost.
    entropy_bound: f64,
    /// The figures of the last check.
    checked: Option<Figures>,
    /// Whether the tolerance has been met, so that only the promises keep the solve going.
    waits_for_promises: bool,
    /// Whether the tolerance was met when [`is_due`](Self::is_due) was last asked, and the promise that is furthest from being kept is that
    /// of a single column.
    pub(super) one_column_lags: bool,
    /// The lowest [`Check::excess`] of the checks so far.
    lowest_excess: f64,
    /// The number of checks that did not lower that excess by a tenth.
    fruitless: usize,
    /// Whether a check has failed although the passes were [at their noise](Self::is_at_noise).
    pub(super) has_met_noise: bool,
}

impl Checks {
    pub(super) fn new(problem: &Problem<'_>, promise: Promise) -> Self {
        // The margin leaves room for the rounding of the stored kernel, so that one check is usually enough.
        let (margin, tolerance) = (0.9, problem.tolerance);
        let (sources, targets) = problem.marginals.shape();
        Self {
            promise,
            tolerance,
            accuracy: problem.accuracy,
            margin,
            goal: margin * tolerance,
            mass: problem.marginals.mass(),
            entropy_bound: problem.epsilon * (sources.min(targets) as f64).ln(),
            checked: None,
            waits_for_promises: false,
            one_column_lags: false,
            lowest_excess: f64::INFINITY,
            fruitless: 0,
            has_met_noise: false,
        }
    }

    /// Whether a check of `point` is likely to pass. If only the promises stand against that, it lowers the goal.
    pub(super) fn is_due(&mut self, point: &Point<'_>) -> bool {
        self.one_column_lags = false;
        if point.error > self.margin * self.tolerance {
            return false;
        }
        // Only a check finds the transport cost, so until then it is estimated from below.
        let cost = (point.value.abs() - self.entropy_bound).max(COST_SHARE * point.value.abs());
        let figures = self.checked.unwrap_or(Figures {
            mass: self.mass,
            value: self.mass * point.value,
            transport_cost: self.mass * cost,
        });
        let excess =
            self.promise.excess(&point.potential, &point.wanted, &point.residuals, figures);
        self.goal = self.margin * self.tolerance.min(point.error / excess);
        self.waits_for_promises |= point.error > self.goal;
        self.one_column_lags =
            point.error > self.goal && column_excess(&point.wanted, &point.residuals) >= excess;
        point.error <= self.goal
    }

    /// Whether rounding, not the problem, now sets the error. An error below the bound on rounding usually shows that.
    /// But the promises may need less, and can often get it, so for them the iteration goes on until it stalls.
    pub(super) fn is_at_float_limit(&self, ascent: &Ascent<'_>) -> bool {
        let Point { error, rounding, .. } = *ascent.best();
        let trusts_bound = !self.waits_for_promises || rounding > HOPELESS * self.tolerance;
        ascent.accelerator.is_stalled() || trusts_bound && error <= rounding
    }

    /// Whether the error has come down to the `noise` of the passes, so that only exact ones could go further.
    pub(super) fn is_at_noise(&self, ascent: &Ascent<'_>, noise: f64) -> bool {
        !self.has_met_noise && ascent.accelerator.is_at(noise)
    }

    /// The [accuracy](crate::Iterate::accuracy) of the exact passes and the checks from now on.
    pub(super) fn accuracy(&self) -> f64 {
        if self.has_met_noise { 0.0 } else { self.accuracy }
    }

    /// Whether the promises wait for a little mass that has far to go, as between two clusters whose weights nearly
    /// balance. At this ε it would take thousands of steps to arrive.
    pub(super) fn waits_for_distant_mass(&self, ascent: &Ascent<'_>) -> bool {
        self.waits_for_promises && ascent.mean_move() >= DISTANT_MOVE
    }

    /// Whether to iterate with the true costs. A defect correction holds only until the kernel is stored afresh, so
    /// once a correction has gained nothing, the stored kernel is given up.
    pub(super) fn wants_exact_passes(&self) -> bool {
        self.fruitless > 0 || self.has_met_noise
    }

    /// Notes a check, and halves the margin for the next. It returns a reason to give up once checks keep gaining nothing.
    pub(super) fn note(&mut self, check: &Check) -> Option<Failure> {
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
