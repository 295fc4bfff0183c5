//! The iteration of a barycenter.
//!
//! Its state is a potential g_k for each input, with Σ w_k g_k = 0. The plan of an input has exact rows and
//! the column scalings d·exp(g_k/ε). All are optimal once they have the same column sums p. Plainly d is
//! constant. When debiased it follows in the state, as its logarithm, and must give d·(Kd) = p.

use sinkbridge_kernels::Error as InputError;
use sinkbridge_simd::{add_scaled, distance, exp_in_place, log_in_place};

use super::problem::Inputs;
use crate::blocks::{Blocks, joined};
use crate::driver::Budget;
use crate::driver::anderson::Anderson;
use crate::driver::verify::{magnitude, rounding_bound};
use crate::{Costs, Error, Geometry, Iterate, geometry_of};

/// The most that an accelerated step moves an entry beyond the plain one, in units of ε.
const RADIUS: f64 = 4.0;
/// An accelerated step is taken back if the error grows by this factor over the least so far.
const SETBACK: f64 = 4.0;
/// A scaling d stays above this share of their total, so that it can still grow back.
const LEAST_SCALING: f64 = 1e-22;
/// So many iterations without a lower error, near the level of rounding, are a stall.
const IDLE_STEPS: usize = 50;

pub(super) struct Projections<'a> {
    inputs: &'a Inputs,
    /// One for each input, and one for the plan from the barycenter to itself.
    geometries: Vec<Box<dyn Geometry + Send + 'a>>,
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
        budget: &mut Budget<'_>,
    ) -> Result<Point, Error> {
        let mut anderson = Anderson::new(state.len());
        let mut point = self.pass(state, epsilon, self.exact)?;
        let (mut least, mut idle, mut lowest) = (point.error, 0, point.error);
        budget.count(epsilon, point.error);
        let is_stalled =
            |point: &Point, idle| idle >= IDLE_STEPS && point.error <= 100.0 * point.rounding;
        while point.error > goal && budget.stop.is_none() && !is_stalled(&point, idle) {
            let mut direction = anderson.extrapolate(&point.step);
            let is_plain = direction == point.step;
            for (entry, step) in direction.iter_mut().zip(&point.step) {
                *entry =
                    if entry.is_nan() { *step } else { entry.clamp(step - RADIUS, step + RADIUS) };
            }
            let potentials = self.inputs.weights.len() * self.width;
            let unit = |at: usize| if at < potentials { epsilon } else { 1.0 };
            let mut state = point.state.clone();
            state.iter_mut().enumerate().for_each(|(at, entry)| *entry += unit(at) * direction[at]);
            self.constrain(&mut state);
            let next = self.pass(state, epsilon, self.exact)?;
            if is_plain || next.error <= SETBACK * least {
                let moved = next.state.iter().zip(&point.state).enumerate();
                let moved = Vec::from_iter(moved.map(|(at, (new, old))| (new - old) / unit(at)));
                let weights =
                    self.inputs.weights.iter().chain([&1.0]).take(moved.len() / self.width);
                let weights = weights.flat_map(|w| next.histogram.iter().map(move |p| w * p));
                anderson.record(&moved, [&point.step, &next.step], &Vec::from_iter(weights));
                (least, point) = (if is_plain { next.error } else { least.min(next.error) }, next);
            } else {
                anderson.forget();
            }
            (idle, lowest) =
                if point.error < lowest { (0, point.error) } else { (idle + 1, lowest) };
            budget.count(epsilon, point.error);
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

        let work = |(index, geometry): &mut (usize, &mut Box<dyn Geometry + Send + 'a>)| {
            let potential = potentials.chunks(width).nth(*index);
            let rows = inputs.shares.get(*index).unwrap_or(&scalings);
            let iterate = Iterate {
                neglect,
                rough: !exact && inputs.tolerance >= 1e-4,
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
            Ok(vec![(sums.columns, uncertainty + rounding_bound(size, epsilon))])
        };
        let merge = |first: Result<_, Error>, second| Ok(joined(first?, second?));
        let plans = self.blocks.fold(
            self.geometries.iter_mut().take(state.len() / width).enumerate(),
            work,
            merge,
        );
        let plans = plans.transpose()?.unwrap_or_default();

        let histogram = self.mean(plans.iter().map(|plan| &plan.0[..]));
        let errors = plans.iter().map(|plan| distance(&plan.0, &histogram));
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
        Ok(Point { state, error, rounding, histogram, step })
    }
}
