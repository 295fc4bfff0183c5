//! Maximising the semi-dual ⟨a, f(g)⟩ + ⟨b, g⟩ at one ε: accelerated steps, kept only if they gain.

use std::borrow::Cow;

use sinkbridge_simd::{add_scaled, dot, l1_distance, log_in_place};

use super::hessian::dense_direction;
use super::targets::Aim;
use crate::PassSums;
use crate::driver::anderson::Anderson;
use crate::driver::rounding::{magnitude, rounding_bound};

/// The first bound on how far any entry of the potential moves in a step, in units of ε.
const FIRST_RADIUS: f64 = 4.0;
/// The least share of its mass that a column is taken to receive. One that underflows then gets a
/// step that is too short, but finite and in the right direction.
const LEAST_RATIO: f64 = 1e-30;
/// How far rounding or truncating the kernel afresh can move the value, in units of ε.
pub(super) const KERNEL_NOISE: f64 = 1e-7;
/// After this many rejections in a row the past moves are dropped, leaving the plain step, which
/// gains in exact arithmetic.
const REJECTIONS_TO_RESTART: usize = 4;
const REJECTIONS_TO_STALL: usize = 20;
/// Near the level of rounding, this many steps without a lower error are a stall too.
const IDLE_STEPS_TO_STALL: usize = 50;

/// A potential g, and what a pass found there.
pub(super) struct Point<'a> {
    pub(super) potential: Vec<f64>,
    pub(super) sums: PassSums,
    /// The L1 error of the columns. The rows are exact.
    pub(super) error: f64,
    pub(super) value: f64,
    /// The column sums to reach.
    pub(super) aim: Cow<'a, [f64]>,
    /// What each column lacks.
    pub(super) residuals: Vec<f64>,
    /// The Sinkhorn step, in units of ε.
    step: Vec<f64>,
    /// A bound on what rounding adds to the error.
    pub(super) rounding: f64,
}

impl<'a> Point<'a> {
    fn new(potential: Vec<f64>, sums: PassSums, aim: &Aim<'a>, epsilon: f64) -> Self {
        let (aim, target_value) = aim.at(&potential);
        let ratio = |(&aim, &sum): (&f64, &f64)| {
            if aim > 0.0 { aim / sum.max(LEAST_RATIO * aim) } else { 1.0 }
        };
        let mut step: Vec<f64> = aim.iter().zip(&sums.columns).map(ratio).collect();
        log_in_place(&mut step);
        Self {
            error: l1_distance(&aim, &sums.columns),
            residuals: difference(&aim, &sums.columns),
            value: sums.source_value + target_value,
            rounding: rounding_bound(sums.source_magnitude + magnitude(&aim, &potential), epsilon),
            aim,
            potential,
            sums,
            step,
        }
    }

    /// The error of each column, relative to its own weight or to `least` if that is more.
    pub(super) fn column_errors(&self, least: f64) -> impl Iterator<Item = f64> {
        let columns = self.residuals.iter().zip(self.aim.iter());
        columns.map(move |(residual, aim)| residual.abs() / aim.max(least))
    }

    /// The share of the columns that hold the error: its participation ratio.
    pub(super) fn share_of_columns_in_error(&self) -> f64 {
        self.error.powi(2) / dot(&self.residuals, &self.residuals) / self.residuals.len() as f64
    }

    /// The derivative of the value along `direction`.
    fn slope(&self, direction: &[f64]) -> f64 {
        dot(direction, &self.residuals)
    }
}

pub(super) struct Ascent<'a> {
    epsilon: f64,
    pub(super) aim: Aim<'a>,
    best: Point<'a>,
    anderson: Anderson,
    extrapolates: bool,
    /// The move from `best` to try next, in units of ε.
    direction: Vec<f64>,
    radius: f64,
    rejections: usize,
    lowest_error: f64,
    idle_steps: usize,
}

impl<'a> Ascent<'a> {
    /// Starts from `potential`, where a pass gave `sums`.
    pub(super) fn new(potential: Vec<f64>, sums: PassSums, aim: Aim<'a>, epsilon: f64) -> Self {
        let best = Point::new(potential, sums, &aim, epsilon);
        Self {
            epsilon,
            aim,
            anderson: Anderson::new(best.step.len()),
            extrapolates: true,
            direction: best.step.clone(),
            radius: FIRST_RADIUS,
            rejections: 0,
            lowest_error: best.error,
            idle_steps: 0,
            best,
        }
    }

    pub(super) fn best(&self) -> &Point<'a> {
        &self.best
    }

    /// Whether the steps have stopped gaining.
    pub(super) fn is_stalled(&self) -> bool {
        let Point { error, rounding, .. } = self.best;
        let idle = self.idle_steps >= IDLE_STEPS_TO_STALL && error <= 100.0 * rounding;
        !error.is_finite() || idle || self.rejections >= REJECTIONS_TO_STALL
    }

    /// Whether the last trial was rejected, so that the next is a shorter one.
    pub(super) fn is_backtracking(&self) -> bool {
        self.rejections > 0
    }

    pub(super) fn radius(&self) -> f64 {
        self.radius
    }

    /// How far the next trial moves the columns that hold the error, in units of ε. Light columns can move far and
    /// carry nothing.
    pub(super) fn haul(&self) -> f64 {
        self.best.slope(&self.direction) / self.best.error
    }

    /// Tries `direction` next, if it leads uphill.
    pub(super) fn propose(&mut self, mut direction: Vec<f64>) {
        let mean = dot(&direction, &self.best.aim);
        direction.iter_mut().for_each(|entry| *entry -= mean);
        if self.best.slope(&direction) > 0.0 && largest(&direction).is_finite() {
            self.direction = direction;
        }
    }

    /// The move that the past ones suggest, within the radius, and what the columns would then still lack.
    pub(super) fn extrapolated(&self) -> [Vec<f64>; 2] {
        let Point { step, residuals, aim, .. } = &self.best;
        let [mut moved, explained] = self.anderson.explain(step);
        let shrink = (self.radius / largest(&moved)).min(1.0);
        moved.iter_mut().for_each(|entry| *entry *= shrink);
        let left = |j: usize| {
            // A step is the logarithm of a ratio, so only a short one is a residual over its aim.
            let mass = if step[j].abs() > 1e-3 { residuals[j] / step[j] } else { aim[j] };
            residuals[j] - shrink * mass * explained[j]
        };
        [moved, (0..step.len()).map(left).collect()]
    }

    /// Frees the past moves and keeps no more, since directions will be proposed.
    pub(super) fn stop_extrapolating(&mut self) {
        (self.anderson, self.extrapolates) = (Anderson::new(0), false);
    }

    /// The potential for the next pass.
    pub(super) fn trial(&self) -> Vec<f64> {
        let mut potential = self.best.potential.clone();
        add_scaled(&mut potential, self.epsilon, &self.direction);
        potential
    }

    /// Takes in the pass at [`trial`](Self::trial), and prepares the next.
    pub(super) fn advance(&mut self, potential: Vec<f64>, sums: PassSums) {
        let point = Point::new(potential, sums, &self.aim, self.epsilon);
        let [before, after] = [&self.best, &point].map(|at| at.slope(&self.direction));
        // Near the top the values differ by less than their noise, and the slopes say more. By
        // concavity the gain is never below the last slope.
        let measured = (point.value - self.best.value) / (self.epsilon * self.aim.damping);
        let noise = (KERNEL_NOISE + self.best.rounding) / self.aim.damping;
        let gain = before.midpoint(after).min(measured + noise).max(measured - noise).max(after);
        let length = largest(&self.direction);

        self.idle_steps += 1;
        if point.value.is_finite() && gain >= 1e-4 * before {
            if self.extrapolates && point.sums.curvature.is_none() {
                self.anderson.record(&self.direction, [&self.best.step, &point.step], &point.aim);
            }
            if point.error < self.lowest_error {
                (self.lowest_error, self.idle_steps) = (point.error, 0);
            }
            (self.best, self.rejections) = (point, 0);
            self.radius = self.radius.max(2.0 * length);
            return self.choose_direction();
        }

        // Back to the top of the parabola with this slope and gain.
        let shrink = (before / (2.0 * (before - gain))).clamp(0.1, 0.5);
        self.direction.iter_mut().for_each(|entry| *entry *= shrink);
        self.radius = (shrink * length).max(1.0);
        self.rejections += 1;
        if self.rejections == REJECTIONS_TO_RESTART {
            self.anderson.forget();
            self.choose_direction();
        }
    }

    /// Aims off by the gap between the `exact` column sums at the best point and the `sums` of a pass there. The gap
    /// hardly changes nearby, so a rounded kernel then reaches any tolerance.
    pub(super) fn correct_aim(&mut self, exact: &[f64], sums: PassSums) {
        self.aim.gaps = difference(exact, &sums.columns);
        let potential = self.best.potential.clone();
        self.best = Point::new(potential, sums, &self.aim, self.epsilon);
        (self.lowest_error, self.idle_steps, self.rejections) = (self.best.error, 0, 0);
        self.choose_direction();
    }

    fn choose_direction(&mut self) {
        let newton = (self.rejections < REJECTIONS_TO_RESTART)
            .then(|| dense_direction(&self.best.sums, &self.best.residuals, self.radius));
        let mut direction =
            newton.flatten().unwrap_or_else(|| self.anderson.extrapolate(&self.best.step));
        // A constant changes no plan, and would grow unchecked.
        let mean = dot(&direction, &self.best.aim);
        let radius = self.radius.max(largest(&self.best.step));
        direction.iter_mut().for_each(|entry| *entry -= mean);
        let length = largest(&direction);

        // Clamping keeps a few light columns from holding back the rest, but may turn downhill.
        let rises = |direction: &[f64]| self.best.slope(direction) > 0.0;
        let clamped: Vec<f64> =
            direction.iter().map(|entry| entry.clamp(-radius, radius)).collect();
        self.direction = if rises(&clamped) {
            clamped
        } else if length.is_finite() && rises(&direction) {
            direction.iter().map(|entry| entry * radius / length).collect()
        } else {
            self.anderson.forget();
            self.best.step.clone()
        };
    }
}

fn difference(left: &[f64], right: &[f64]) -> Vec<f64> {
    left.iter().zip(right).map(|(left, right)| left - right).collect()
}

fn largest(values: &[f64]) -> f64 {
    // The bits of numbers that are not negative sort as they do, and integers vectorise.
    f64::from_bits(values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0))
}
