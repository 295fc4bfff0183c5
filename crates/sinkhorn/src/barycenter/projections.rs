//! The iteration of a barycenter.
//!
//! Its state is a potential g_k for each input, with Σ w_k g_k = 0. The plan of an input has exact rows and
//! the column scalings d·exp(g_k/ε). All are optimal once they have the same column sums p. Plainly d is
//! constant. When debiased it follows in the state, as its logarithm, and must give d·(Kd) = p.

use sinkbridge_kernels::Error as InputError;
use sinkbridge_simd::{add_scaled, dot, exp_in_place, l1_distance, log_in_place};

use super::problem::Inputs;
use crate::driver::Monitor;
use crate::driver::acceleration::{Accelerator, Evaluated, concave_gain, remove_mean};
use crate::driver::rounding::{magnitude, rounding_bound};
use crate::geometry::geometry_of;
use crate::parallel::{Blocks, joined};
use crate::{Costs, Error, Geometry, Iterate};

/// How far the rounding of a stored kernel can move the dual value, in units of ε.
const VALUE_NOISE: f64 = 1e-6;
/// A scaling d stays above this share of their total, so that it can still grow back.
const LEAST_SCALING: f64 = 1e-22;

pub(super) struct Projections<'a> {
    inputs: &'a Inputs,
    /// A geometry for each input, and one for the plan from the barycenter to itself.
    geometries: Vec<Box<dyn Geometry + 'a>>,
    width: usize,
    blocks: Blocks,
    /// Whether to iterate with the true costs.
    pub(super) exact: bool,
}

/// A state, and what a pass for each plan found there.
struct Point {
    state: Vec<f64>,
    error: f64,
    rounding: f64,
    /// The dual value over ε, which a plain step raises. A debiased problem has a saddle point, and so no such value.
    value: Option<f64>,
    histogram: Vec<f64>,
    /// The plain step, in units of ε for the potentials.
    step: Vec<f64>,
    /// For each plan, its weight w_k times the histogram.
    weights: Vec<f64>,
    /// For each plan, its weight w_k times what its columns lack of the histogram.
    residuals: Vec<f64>,
    /// The number of entries of the state that are potentials.
    potentials: usize,
}

impl Evaluated for Point {
    fn step(&self) -> &[f64] {
        &self.step
    }

    fn weights(&self) -> &[f64] {
        &self.weights
    }

    fn slope(&self, direction: &[f64]) -> f64 {
        dot(direction, &self.residuals)
    }

    fn gain(&self, earlier: &Self, direction: &[f64]) -> f64 {
        let slopes = [earlier.slope(direction), self.slope(direction)];
        match self.value.zip(earlier.value) {
            Some((new, old)) => concave_gain(slopes, new - old, VALUE_NOISE + earlier.rounding),
            // Without a value, the trapezoid rule on the slopes still tells a move that has overshot.
            None => slopes[0].midpoint(slopes[1]),
        }
    }

    fn error(&self) -> (f64, f64) {
        (self.error, self.rounding)
    }

    fn restrict(&self, direction: &mut [f64], _: f64) {
        let potentials = direction[..self.potentials].chunks_mut(self.histogram.len());
        potentials.for_each(|potential| remove_mean(potential, &self.histogram));
    }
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
        potentials.chunks_mut(self.width).for_each(|part| add_scaled(part, -1.0, &mean));
        let least = logs.iter().copied().fold(f64::MIN, f64::max) + LEAST_SCALING.ln();
        logs.iter_mut().for_each(|log| *log = log.max(least));
    }

    /// Σ w_k `vectors`_k.
    fn mean<'v>(&self, vectors: impl Iterator<Item = &'v [f64]>) -> Vec<f64> {
        let mut mean = vec![0.0; self.width];
        self.inputs
            .weights
            .iter()
            .zip(vectors)
            .for_each(|(&w, part)| add_scaled(&mut mean, w, part));
        mean
    }

    /// Iterates at `epsilon` until the error is at most `goal`, or no more can be done. Returns the state and its error.
    pub(super) fn settle(
        &mut self,
        state: Vec<f64>,
        epsilon: f64,
        goal: f64,
        monitor: &mut Monitor<'_>,
    ) -> Result<(Vec<f64>, f64), Error> {
        let mut accelerator = Accelerator::new(self.pass(state, epsilon, self.exact)?);
        loop {
            let Point { state, error, potentials, .. } = accelerator.best();
            monitor.count(epsilon, *error);
            let mut state = state.clone();
            if *error <= goal || monitor.stop.is_some() || accelerator.is_stalled() {
                return Ok((state, *error));
            }
            let (of_potentials, of_scalings) = accelerator.direction().split_at(*potentials);
            add_scaled(&mut state[..*potentials], epsilon, of_potentials);
            add_scaled(&mut state[*potentials..], 1.0, of_scalings);
            self.constrain(&mut state);
            accelerator.advance(self.pass(state, epsilon, self.exact)?);
        }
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
                // The column sums of this plan are d·(Kd), and the pass has found Kd as a soft minimum.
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
        for (index, part) in step.chunks_mut(width).enumerate() {
            // The scaling d stands on both sides of its plan.
            let share = if index < inputs.weights.len() { 1.0 } else { 0.5 };
            part.iter_mut().zip(&mean).for_each(|(log, mean)| *log = share * (mean - *log));
        }
        let rounding = plans.iter().map(|plan| plan.1).fold(0.0, f64::max);
        let values = plans.iter().zip(&inputs.weights).map(|(plan, weight)| weight * plan.2);
        let value = logs.is_empty().then(|| values.sum::<f64>() / epsilon);
        let (mut weights, mut residuals) =
            (Vec::with_capacity(step.len()), Vec::with_capacity(step.len()));
        for ((columns, ..), weight) in plans.iter().zip(inputs.weights.iter().chain([&1.0])) {
            weights.extend(histogram.iter().map(|share| weight * share));
            residuals
                .extend(histogram.iter().zip(columns).map(|(share, sum)| weight * (share - sum)));
        }
        let potentials = potentials.len();
        Ok(Point { state, error, rounding, value, histogram, step, weights, residuals, potentials })
    }
}
