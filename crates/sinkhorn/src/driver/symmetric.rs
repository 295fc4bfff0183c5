//! A start for the problem from a set of points to itself, where the two potentials are equal.
//!
//! Replacing g by the mean of f and g then converges at any ε (Knight, Ruiz and Uçar, 2014). If the kernel is positive
//! definite, each such step at least halves the error.

use sinkbridge_simd::{add_scaled, l1_distance};

use super::anderson::Anderson;
use super::promise::Promise;
use super::targets::IteratedWeights;
use super::{Monitor, Problem};
use crate::{Error, Geometry, Iterate, Start};

/// At that rate so many passes reach any tolerance, so costs that need more are not of this kind.
const MOST_PASSES: usize = 40;
/// An error this small is still a good start, even if the goal was missed.
const USEFUL_ERROR: f64 = 1e-3;

/// What stands for the range of the costs in a [`Promise`]. Each point can keep its mass,
/// so none has to go further than the blur of the plan takes it.
pub(super) fn range(epsilon: f64) -> f64 {
    epsilon
}

/// The start, or `None` if the averaging does not converge, as on costs that are not symmetric.
pub(super) fn start(
    geometry: &mut dyn Geometry,
    problem: &Problem<'_>,
    weights: &IteratedWeights,
    monitor: &mut Monitor<'_>,
) -> Result<Option<Start>, Error> {
    let (epsilon, goal, count) =
        (problem.epsilon, 0.5 * problem.tolerance, problem.marginals.shape().1);
    let (stage, mut potential, mut anderson) =
        (weights.stage(epsilon), vec![0.0; count], Anderson::new(count));
    let (mut last, mut error): (Option<[Vec<f64>; 2]>, _) = (None, f64::INFINITY);
    // Light points need a smaller error than the goal. Averaging gets there in a few more passes, where the ordinary
    // iteration can take thousands, so it goes on for as long as it gains.
    let light_goal = 0.5 * Promise::new(problem, range(epsilon)).error_for_light_points();
    for _ in 0..MOST_PASSES {
        let sums = stage.with_iterate(&potential, |iterate| {
            geometry.pass(Iterate { lists_potential: true, ..iterate })
        })?;
        let (wanted, _) = stage.wanted_columns(&potential);
        let earlier = std::mem::replace(&mut error, l1_distance(&sums.columns, &wanted));
        let mut step = sums.listed_potential(count);
        step.iter_mut().zip(&potential).for_each(|(f, g)| *f = (*f - g) / (2.0 * epsilon));
        monitor.count(epsilon, error);
        let is_done = error <= goal && (error <= light_goal || error >= earlier);
        if is_done || !error.is_finite() || monitor.stop.is_some() {
            break;
        }
        if let Some([moved, before]) = &last {
            anderson.record(moved, [before, &step], &wanted);
        }
        let direction = anderson.extrapolate(&step);
        add_scaled(&mut potential, epsilon, &direction);
        last = Some([direction, step]);
    }
    Ok((error <= goal.max(USEFUL_ERROR)).then(|| Start::from_parts(potential, epsilon)))
}
