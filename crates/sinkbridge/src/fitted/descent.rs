//! The descent of the loss by L-BFGS, which starts each step from the guess of the objective.

use std::collections::VecDeque;

use faer::Mat;

use super::component::trace_of_product as inner;
use super::objective::{Evaluation, Objective};

/// The curvature is learnt from this many of the last steps.
const MEMORY: usize = 12;
/// A step is halved, or cut by more, at most this many times.
const MOST_CUTS: usize = 40;
/// Progress is judged over this many steps.
const WINDOW: usize = 5;

/// When a descent is done.
#[derive(Clone, Copy)]
pub(super) struct Accuracy {
    /// The gain that the next step may still promise, in shares of a target.
    pub(super) promised: f64,
    /// The gain of a window of steps at which it has stalled, as a part of what the free numbers gain by chance alone.
    pub(super) stalled: f64,
    pub(super) most_steps: usize,
}

/// A step, and the change of the gradient over it.
struct Secant {
    step: Mat<f64>,
    change: Mat<f64>,
    /// Their inner product, which is positive.
    curvature: f64,
}

/// Moves the `components` to the least of the loss. It is `None` if the loss is not defined at the start.
pub(super) fn descend(
    objective: &Objective<'_>,
    mut components: Mat<f64>,
    accuracy: Accuracy,
) -> Option<Mat<f64>> {
    let mut state = objective.evaluate(components.as_ref())?;
    let (mut secants, mut losses) = (VecDeque::new(), vec![state.loss]);
    let chance = 0.5 * objective.unit * (objective.terms.freedom() * components.ncols()) as f64;
    while losses.len() <= accuracy.most_steps {
        let direction = direction(objective, &state, &secants);
        let slope = inner(&state.gradient, &direction);
        let gain = losses.iter().rev().nth(WINDOW).map_or(f64::INFINITY, |old| old - state.loss);
        let is_slow =
            slope / 2.0 <= accuracy.promised * objective.unit || gain <= accuracy.stalled * chance;
        // With little noise the steps can be slow although the moments of the image are still off, which this measures.
        let misfit =
            || inner(&state.gradient, &objective.precondition(&state, &state.gradient)) / 2.0;
        if is_slow && misfit() <= accuracy.stalled * chance {
            break;
        }
        let Some((length, next)) = line_search(objective, &components, &state, &direction) else {
            break;
        };
        let (step, change) = (-length * direction, &next.gradient - &state.gradient);
        components += &step;
        let curvature = inner(&step, &change);
        if curvature > 0.0 {
            secants.push_front(Secant { step, change, curvature });
            secants.truncate(MEMORY);
        }
        losses.push(next.loss);
        state = next;
    }
    Some(components)
}

/// The direction in which the loss rises, by the two loops of L-BFGS. The newest of the `secants` is the first.
fn direction(
    objective: &Objective<'_>,
    state: &Evaluation,
    secants: &VecDeque<Secant>,
) -> Mat<f64> {
    let (mut rest, mut weights) = (state.gradient.clone(), Vec::new());
    for Secant { step, change, curvature } in secants {
        let weight = inner(step, &rest) / curvature;
        rest -= weight * change;
        weights.push(weight);
    }
    let mut direction = objective.precondition(state, &rest);
    if let Some(Secant { change, curvature, .. }) = secants.front() {
        direction *= curvature / inner(change, &objective.precondition(state, change));
    }
    for (Secant { step, change, curvature }, weight) in secants.iter().zip(weights).rev() {
        direction += (weight - inner(change, &direction) / curvature) * step;
    }
    direction
}

/// A length of the step against `direction` at which the loss has fallen, and the state there.
fn line_search(
    objective: &Objective<'_>,
    components: &Mat<f64>,
    state: &Evaluation,
    direction: &Mat<f64>,
) -> Option<(f64, Evaluation)> {
    let (slope, mut length) = (inner(&state.gradient, direction), 1.0);
    for _ in 0..MOST_CUTS {
        let promised = length * slope;
        length *= match objective.evaluate((components - length * direction).as_ref()) {
            Some(next) if next.loss <= state.loss - 1e-4 * promised => return Some((length, next)),
            // This is the least of the parabola through the two losses and the slope.
            Some(next) => (0.5 * promised / (next.loss - state.loss + promised)).clamp(0.1, 0.5),
            None => 0.5,
        };
    }
    None
}
