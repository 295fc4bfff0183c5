//! Maximising the dual value at one ε. With f chosen to make the rows exact, that is the *semi-dual*
//! ⟨a, f(g)⟩ + ⟨b, g⟩. It is concave in g, and its gradient is the mass that each column lacks.

use std::borrow::Cow;

use sinkbridge_simd::{add_scaled, dot, l1_distance, log_in_place};

use super::acceleration::{Accelerator, Evaluated, concave_gain};
use super::hessian::dense_direction;
use super::rounding::{magnitude, rounding_bound};
use super::targets::Stage;
use crate::{PassReport, PassSums};

/// The least share of its mass that a column is taken to receive. One that underflows then gets a
/// step that is too short, but finite and in the right direction.
const LEAST_RATIO: f64 = 1e-30;
/// How far the dual value can move, in units of ε, when the kernel is rounded to `f32` or truncated afresh.
const KERNEL_NOISE: f64 = 1e-7;

/// A potential g, and what a pass found there.
pub(super) struct Point<'a> {
    pub(super) potential: Vec<f64>,
    /// The column sums that the pass found.
    pub(super) columns: Vec<f64>,
    /// The column sums that it should have found.
    pub(super) wanted: Cow<'a, [f64]>,
    /// The mass that each column lacks, which is `wanted` less `columns`.
    pub(super) residuals: Vec<f64>,
    /// The L1 norm of the residuals.
    pub(super) error: f64,
    /// A bound on what rounding adds to the error.
    pub(super) rounding: f64,
    /// The dual value.
    pub(super) value: f64,
    pub(super) report: PassReport,
    /// The plain Sinkhorn step log(`wanted`/`columns`), in units of ε.
    step: Vec<f64>,
    /// The ε of the stage, and its damping of the targets.
    epsilon: f64,
    damping: f64,
}

impl<'a> Point<'a> {
    pub(super) fn new(
        stage: &Stage<'a>,
        potential: Vec<f64>,
        sums: PassSums,
        report: PassReport,
    ) -> Self {
        let (wanted, target_value) = stage.wanted_columns(&potential);
        let ratio = |(&wanted, &sum): (&f64, &f64)| {
            if wanted > 0.0 { wanted / sum.max(LEAST_RATIO * wanted) } else { 1.0 }
        };
        let mut step: Vec<f64> = wanted.iter().zip(&sums.columns).map(ratio).collect();
        log_in_place(&mut step);
        Self {
            error: l1_distance(&wanted, &sums.columns),
            residuals: difference(&wanted, &sums.columns),
            value: sums.source_value + target_value,
            rounding: rounding_bound(
                sums.source_magnitude + magnitude(&wanted, &potential),
                stage.epsilon,
            ),
            wanted,
            potential,
            columns: sums.columns,
            report,
            step,
            epsilon: stage.epsilon,
            damping: stage.damping,
        }
    }

    /// The error of each column, relative to its own weight or to `least` if that is more.
    pub(super) fn column_errors(&self, least: f64) -> impl Iterator<Item = f64> {
        let columns = self.residuals.iter().zip(self.wanted.iter());
        columns.map(move |(residual, wanted)| residual.abs() / wanted.max(least))
    }

    /// The share of the columns over which the error is spread. It is the participation ratio of the residuals.
    pub(super) fn share_of_columns_in_error(&self) -> f64 {
        self.error.powi(2) / dot(&self.residuals, &self.residuals) / self.residuals.len() as f64
    }
}

impl Evaluated for Point<'_> {
    fn step(&self) -> &[f64] {
        &self.step
    }

    fn weights(&self) -> &[f64] {
        &self.wanted
    }

    fn slope(&self, direction: &[f64]) -> f64 {
        dot(direction, &self.residuals)
    }

    fn gain(&self, earlier: &Self, direction: &[f64]) -> f64 {
        // The slopes leave out the factors ε and damping, so the rise of the value and its noise lose them too.
        let measured = (self.value - earlier.value) / (self.epsilon * self.damping);
        let noise = (KERNEL_NOISE + earlier.rounding) / self.damping;
        concave_gain([earlier.slope(direction), self.slope(direction)], measured, noise)
    }

    fn error(&self) -> (f64, f64) {
        (self.error, self.rounding)
    }

    fn has_curvature(&self) -> bool {
        self.report.curvature.is_some()
    }

    fn newton_step(&self, radius: f64) -> Option<Vec<f64>> {
        dense_direction(self.report.curvature.as_ref()?, &self.columns, &self.residuals, radius)
    }
}

/// The state of the iteration within one stage of ε.
pub(super) struct Ascent<'a> {
    pub(super) stage: Stage<'a>,
    pub(super) accelerator: Accelerator<Point<'a>>,
}

impl<'a> Ascent<'a> {
    pub(super) fn new(stage: Stage<'a>, first: Point<'a>) -> Self {
        Self { stage, accelerator: Accelerator::new(first) }
    }

    pub(super) fn best(&self) -> &Point<'a> {
        self.accelerator.best()
    }

    /// The potential for the next pass.
    pub(super) fn trial(&self) -> Vec<f64> {
        let mut potential = self.best().potential.clone();
        add_scaled(&mut potential, self.stage.epsilon, self.accelerator.direction());
        potential
    }

    /// How far the next move goes, in units of ε, on average over the mass that is in error. The greatest entry of
    /// the move would mislead, because a light column can move far and carry nothing.
    pub(super) fn mean_move(&self) -> f64 {
        self.best().slope(self.accelerator.direction()) / self.best().error
    }

    /// The move that the past ones suggest, and the residuals that are predicted to remain after it.
    pub(super) fn extrapolated(&self) -> [Vec<f64>; 2] {
        let Point { step, residuals, wanted, .. } = self.best();
        let (moved, cancelled, shrink) = self.accelerator.combination();
        let remaining = |j: usize| {
            // This is the mass that a unit of step moves. It tends to the wanted sum as the step gets short.
            let mass = if step[j].abs() > 1e-3 { residuals[j] / step[j] } else { wanted[j] };
            residuals[j] - shrink * mass * cancelled[j]
        };
        [moved, (0..step.len()).map(remaining).collect()]
    }
}

pub(super) fn difference(left: &[f64], right: &[f64]) -> Vec<f64> {
    left.iter().zip(right).map(|(left, right)| left - right).collect()
}
