//! The iteration of a barycenter.
//!
//! Its state is a potential g_k for each input, with Σ w_k g_k = 0. The plan of an input has exact rows and
//! the column scalings d·exp(g_k/ε). All are optimal once they have the same column sums p. Plainly d is
//! constant. When debiased it follows in the state, as its logarithm, and must give d·(Kd) = p.

use sinkbridge_kernels::Error as InputError;
use sinkbridge_simd::{add_scaled, dot, exp_in_place, l1_distance, log_in_place};

use super::problem::Inputs;
use crate::driver::Monitor;
use crate::driver::anderson::Anderson;
use crate::driver::rounding::{magnitude, rounding_bound};
use crate::geometry::geometry_of;
use crate::parallel::{Blocks, joined};
use crate::{Costs, Error, Geometry, Iterate};

/// The first bound on how far an accelerated step moves an entry beyond the plain one, in units of ε.
const RADIUS: f64 = 4.0;
/// An accelerated step is taken back if the error grows by this factor over the least so far, or by this much.
const SETBACK: [f64; 2] = [4.0, 0.05];
/// How far the rounding of a stored kernel can move the dual value, in units of ε.
const VALUE_NOISE: f64 = 1e-6;
/// When debiased there is no value that must rise. After so many steps without a lower error, as many are plain.
const PATIENCE: usize = 25;
/// A scaling d stays above this share of their total, so that it can still grow back.
const LEAST_SCALING: f64 = 1e-22;
/// So many iterations without a lower error, near the level of rounding, are a stall.
const IDLE_STEPS: usize = 50;

pub(super) struct Projections<'a> {
    inputs: &'a Inputs,
    /// One for each input, and one for the plan from the barycenter to itself.
    geometries: Vec<Box<dyn Geometry + 'a>>,
    width: usize,
    blocks: Blocks,
    /// Whether to iterate with the true costs.
    pub(super) exact: bool,
}

/// A state, and what a pass for each plan found there.
pub(super) struct Point {
    pub(super) state: Vec<f64>,
    pub(super) error: f64,
    rounding: f64,
    /// The dual value, which a plain step raises, unless it is debiased.
    value: Option<f64>,
    histogram: Vec<f64>,
    /// The plain step, in units of ε for the potentials.
    step: Vec<f64>,
}

impl<'a> Projections<'a> {
    pub(super) fn new(costs: &'a dyn Costs, inputs: &'a Inputs, memory: usize) -> Self {
        let count = inputs.shares.len() + usize::from(inputs.debiased);
        let geometry = |_| geometry_of(costs, Some(inputs.epsilon), memory / count);
        Self {
            inputs,
            geometries: (0..count).map(geometry).collect(),
            width: costs.shape().1,
            blocks: Blocks::threaded_if(crate::uses_threads(costs.shape())),
            exact: inputs.tolerance < 1e-7,
        }
    }

    /// The caller's `state`, or an empty one, with the scalings d if it is `complete`.
    pub(super) fn admit(&self, mut state: Vec<f64>, complete: bool) -> Result<Vec<f64>, Error> {
        let potentials = self.inputs.weights.len() * self.width;
        if !state.is_empty() && state.len() != potentials + self.width {
            InputError::check_size("the state to start from", "entries", state.len(), potentials)?;
        }
        state.resize(if complete { self.geometries.len() * self.width } else { potentials }, 0.0);
        self.constrain(&mut state);
        Ok(state)
    }

    fn constrain(&self, state: &mut [f64]) {
        let (potentials, logs) = state.split_at_mut(self.inputs.weights.len() * self.width);
        let mean = self.mean(potentials.chunks(self.width));
        potentials.chunks_mut(self.width).for_each(|own| add_scaled(own, -1.0, &mean));
        let least = logs.iter().copied().fold(f64::MIN, f64::max) + LEAST_SCALING.ln();
        logs.iter_mut().for_each(|log| *log = log.max(least));
    }

    /// Σ w_k `vectors`_k.
    fn mean<'v>(&self, vectors: impl Iterator<Item = &'v [f64]>) -> Vec<f64> {
        let mut mean = vec![0.0; self.width];
        self.inputs.weights.iter().zip(vectors).for_each(|(&w, own)| add_scaled(&mut mean, w, own));
        mean
    }

    /// Iterates at `epsilon` until the error is at most `goal`, or no more can be done.
    pub(super) fn settle(
        &mut self,
        state: Vec<f64>,
        epsilon: f64,
        goal: f64,
        monitor: &mut Monitor<'_>,
    ) -> Result<Point, Error> {
        let (mut anderson, potentials) =
            (Anderson::new(state.len()), self.inputs.weights.len() * self.width);
        let unit = |at: usize| if at < potentials { epsilon } else { 1.0 };
        let mut point = self.pass(state, epsilon, self.exact)?;
        let (mut least, mut idle, mut lowest, mut radius) =
            (point.error, 0usize, point.error, RADIUS);
        monitor.count(epsilon, point.error);
        let is_stalled =
            |point: &Point, idle| idle >= IDLE_STEPS && point.error <= 100.0 * point.rounding;
        while point.error > goal && monitor.stop.is_none() && !is_stalled(&point, idle) {
            // Spells of plain steps alternate with accelerated ones, and each is twice as long as the last.
            if point.value.is_none()
                && (idle / PATIENCE).checked_ilog2().is_some_and(|spell| spell % 2 == 0)
            {
                anderson.forget();
            }
            let mut direction = anderson.extrapolate(&point.step);
            let (is_plain, mut reach) = (direction == point.step, 0.0f64);
            // A constant changes no plan, and would grow unchecked.
            for own in direction[..potentials].chunks_mut(self.width) {
                let mean = dot(own, &point.histogram);
                own.iter_mut().for_each(|entry| *entry -= mean);
            }
            for (entry, step) in direction.iter_mut().zip(&point.step).filter(|_| !is_plain) {
                let extra =
                    if entry.is_nan() { 0.0 } else { (*entry - step).clamp(-radius, radius) };
                (*entry, reach) = (step + extra, reach.max(extra.abs()));
            }
            let mut state = point.state.clone();
            state.iter_mut().enumerate().for_each(|(at, entry)| *entry += unit(at) * direction[at]);
            self.constrain(&mut state);
            let next = self.pass(state, epsilon, self.exact)?;
            let rises = next
                .value
                .zip(point.value)
                .map(|(new, old)| new >= old - epsilon * (VALUE_NOISE + point.rounding));
            let allowed =
                (SETBACK[0] * least).min(if rises.is_some() { 2.0 } else { least + SETBACK[1] });
            if is_plain || next.error <= allowed && rises != Some(false) {
                let moved = next.state.iter().zip(&point.state).enumerate();
                let moved = Vec::from_iter(moved.map(|(at, (new, old))| (new - old) / unit(at)));
                let mut weights = Vec::with_capacity(moved.len());
                for weight in
                    self.inputs.weights.iter().chain([&1.0]).take(moved.len() / self.width)
                {
                    weights.extend(next.histogram.iter().map(|share| weight * share));
                }
                anderson.record(&moved, [&point.step, &next.step], &weights);
                radius = if rises.is_some() { radius.max(2.0 * reach) } else { radius };
                (least, point) = (if is_plain { next.error } else { least.min(next.error) }, next);
            } else {
                anderson.forget();
                radius = (reach / 4.0).clamp(0.25, radius);
            }
            (idle, lowest) =
                if point.error < lowest { (0, point.error) } else { (idle + 1, lowest) };
            monitor.count(epsilon, point.error);
        }
        Ok(point)
    }

    /// The histogram of a `state`, and its error with the true costs.
    pub(super) fn check(
        &mut self,
        state: Vec<f64>,
        epsilon: f64,
    ) -> Result<(Vec<f64>, f64), Error> {
        let Point { histogram, error, rounding, .. } = self.pass(state, epsilon, true)?;
        Ok((histogram, if error.is_nan() { f64::INFINITY } else { error + rounding }))
    }

    fn pass(&mut self, state: Vec<f64>, epsilon: f64, exact: bool) -> Result<Point, Error> {
        let (inputs, width) = (self.inputs, self.width);
        let (potentials, logs) = state.split_at(inputs.weights.len() * width);
        let mut scalings = if logs.is_empty() { vec![0.0; width] } else { logs.to_vec() };
        exp_in_place(&mut scalings);
        let total: f64 = scalings.iter().sum();
        scalings.iter_mut().for_each(|scaling| *scaling /= total);
        let (zeros, neglect) = (vec![0.0; width], (1e-3 * inputs.tolerance).min(1e-7));

        let work = |(index, geometry): &mut (usize, &mut Box<dyn Geometry + 'a>)| {
            let potential = potentials.chunks(width).nth(*index);
            let rows = inputs.shares.get(*index).unwrap_or(&scalings);
            let iterate = Iterate {
                neglect,
                single_precision: !exact && inputs.tolerance >= 1e-4,
                lists_potential: potential.is_none(),
                ..Iterate::new(epsilon, [rows, &scalings], potential.unwrap_or(&zeros))
            };
            let (mut sums, uncertainty) = if exact {
                geometry.exact_pass(iterate).map(|pass| (pass.sums, pass.uncertainty))?
            } else {
                (geometry.pass(iterate)?, 0.0)
            };
            let size = sums.source_magnitude + magnitude(&sums.columns, iterate.target_potential);
            if potential.is_none() {
                // d·(Kd), from the soft minimum over d.
                sums.columns = sums.listed_potential(width);
                let terms = sums.columns.iter_mut().zip(logs);
                terms.for_each(|(entry, log)| *entry = log + total.ln() - *entry / epsilon);
                exp_in_place(&mut sums.columns);
            }
            Ok(vec![(sums.columns, uncertainty + rounding_bound(size, epsilon), sums.source_value)])
        };
        let merge = |first: Result<_, Error>, second| Ok(joined(first?, second?));
        let plans = self.blocks.fold(
            self.geometries.iter_mut().take(state.len() / width).enumerate(),
            work,
            merge,
        );
        let plans = plans.transpose()?.unwrap_or_default();

        let histogram = self.mean(plans.iter().map(|plan| &plan.0[..]));
        let errors = plans.iter().map(|plan| l1_distance(&plan.0, &histogram));
        let error = errors.max_by(f64::total_cmp).unwrap_or(0.0);
        // What is below the neglected share is noise, and must not steer.
        let floored = plans.iter().flat_map(|plan| plan.0.iter().zip(&scalings));
        let mut step = Vec::from_iter(floored.map(|(sum, scaling)| sum + neglect * scaling));
        log_in_place(&mut step);
        let mean = self.mean(step.chunks(width));
        for (index, own) in step.chunks_mut(width).enumerate() {
            // The scaling d stands on both sides of its plan.
            let share = if index < inputs.weights.len() { 1.0 } else { 0.5 };
            own.iter_mut().zip(&mean).for_each(|(log, mean)| *log = share * (mean - *log));
        }
        let rounding = plans.iter().map(|plan| plan.1).fold(0.0, f64::max);
        let values = plans.iter().zip(&inputs.weights).map(|(plan, weight)| weight * plan.2);
        let value = logs.is_empty().then(|| values.sum());
        Ok(Point { state, error, rounding, value, histogram, step })
    }
}
