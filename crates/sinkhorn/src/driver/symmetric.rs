//! From a set of points to itself, the two potentials are equal. Averaging them converges at any ε, at a
//! rate of at most 1/3 if the kernel is positive definite.

use sinkbridge_simd::{add_scaled, l1_distance};

use super::Budget;
use super::targets::Aim;
use crate::driver::anderson::Anderson;
use crate::{Error, Geometry, Iterate, Start};

const MOST_PASSES: usize = 40;

/// What stands for the range of the costs in a [`Promise`](super::promise::Promise). Each point can keep its mass,
/// so none has to go further than the blur of the plan takes it.
pub(super) fn range(epsilon: f64) -> f64 {
    epsilon
}

/// A start for the iteration, or `None` if the costs are not of that kind.
pub(super) fn settle(
    geometry: &mut dyn Geometry,
    iterate: Iterate<'_>,
    aim: &Aim<'_>,
    goal: f64,
    budget: &mut Budget<'_>,
) -> Result<Option<Start>, Error> {
    let (epsilon, count) = (iterate.epsilon, iterate.target_weights.len());
    let (mut potential, mut anderson) = (vec![0.0; count], Anderson::new(count));
    let (mut last, mut error): (Option<[Vec<f64>; 2]>, _) = (None, f64::INFINITY);
    for _ in 0..MOST_PASSES {
        let weights = &aim.weights(&potential).0;
        let sums = geometry.pass(Iterate {
            target_weights: weights,
            target_potential: &potential,
            lists_potential: true,
            ..iterate
        })?;
        error = l1_distance(&sums.columns, weights);
        let mut step = sums.listed_potential(count);
        step.iter_mut().zip(&potential).for_each(|(f, g)| *f = (*f - g) / (2.0 * epsilon));
        budget.count(epsilon, error);
        if error <= goal || !error.is_finite() || budget.stop.is_some() {
            break;
        }
        if let Some([moved, before]) = &last {
            anderson.record(moved, [before, &step], weights);
        }
        let direction = anderson.extrapolate(&step);
        add_scaled(&mut potential, epsilon, &direction);
        last = Some([direction, step]);
    }
    Ok((error <= goal.max(1e-3)).then_some(Start { potential, epsilon }))
}
