//! The descent of a loss by L-BFGS, which starts each step from the guess of the objective.

use std::collections::VecDeque;

use faer::{Mat, MatRef};

use crate::Error;

/// The curvature is learnt from this many of the last steps.
const MEMORY: usize = 12;
/// A step is halved, or cut by more, at most this many times.
const MOST_CUTS: usize = 40;
/// Progress is judged over this many steps.
const WINDOW: usize = 5;

/// A loss, as a function of a table of parameters.
pub(crate) trait Objective {
    /// What it keeps of an evaluation to guess the Hessian there.
    type Curvature;

    /// The state at these `parameters`, or `None` where the loss is not defined.
    fn evaluate(
        &self,
        parameters: MatRef<'_, f64>,
    ) -> Result<Option<Evaluation<Self::Curvature>>, Error>;

    /// A guess of the Newton step for a `gradient`, from which the descent learns the rest.
    fn precondition(&self, curvature: &Self::Curvature, gradient: &Mat<f64>) -> Mat<f64>;
}

pub(crate) struct Evaluation<C> {
    pub(crate) loss: f64,
    pub(crate) gradient: Mat<f64>,
    pub(crate) curvature: C,
}

/// When a descent is done.
#[derive(Clone, Copy)]
pub(crate) struct Accuracy {
    /// The gain that the next step may still promise.
    pub(crate) promised: f64,
    /// The gain of a window of steps at which it has stalled.
    pub(crate) stalled: f64,
    pub(crate) most_steps: usize,
}

/// A step, and the change of the gradient over it.
struct Secant {
    step: Mat<f64>,
    change: Mat<f64>,
    /// Their inner product, which is positive.
    curvature: f64,
}

/// The parameters of the least loss that is reached from these, and that loss. It is `None` if the loss is not defined at the start.
pub(crate) fn descend(
    objective: &impl Objective,
    mut parameters: Mat<f64>,
    accuracy: Accuracy,
) -> Result<Option<(Mat<f64>, f64)>, Error> {
    let Some(mut state) = objective.evaluate(parameters.as_ref())? else { return Ok(None) };
    let (mut secants, mut losses) = (VecDeque::new(), vec![state.loss]);
    while losses.len() <= accuracy.most_steps {
        let direction = direction(objective, &state, &secants);
        let slope = inner(&state.gradient, &direction);
        let gain = losses.iter().rev().nth(WINDOW).map_or(f64::INFINITY, |old| old - state.loss);
        let is_slow = slope / 2.0 <= accuracy.promised || gain <= accuracy.stalled;
        // On a stiff loss the steps can be slow although the gradient is still large, which this measures.
        let misfit = || {
            inner(&state.gradient, &objective.precondition(&state.curvature, &state.gradient)) / 2.0
        };
        if is_slow && misfit() <= accuracy.stalled {
            break;
        }
        let Some((length, next)) = line_search(objective, &parameters, &state, &direction)? else {
            break;
        };
        let (step, change) = (-length * direction, &next.gradient - &state.gradient);
        parameters += &step;
        let curvature = inner(&step, &change);
        if curvature > 0.0 {
            secants.push_front(Secant { step, change, curvature });
            secants.truncate(MEMORY);
        }
        losses.push(next.loss);
        state = next;
    }
    Ok(Some((parameters, state.loss)))
}

/// The direction in which the loss rises, by the two loops of L-BFGS. The newest of the `secants` is the first.
fn direction<O: Objective>(
    objective: &O,
    state: &Evaluation<O::Curvature>,
    secants: &VecDeque<Secant>,
) -> Mat<f64> {
    let (mut rest, mut weights) = (state.gradient.clone(), Vec::new());
    for Secant { step, change, curvature } in secants {
        let weight = inner(step, &rest) / curvature;
        rest -= weight * change;
        weights.push(weight);
    }
    let mut direction = objective.precondition(&state.curvature, &rest);
    if let Some(Secant { change, curvature, .. }) = secants.front() {
        direction *= curvature / inner(change, &objective.precondition(&state.curvature, change));
    }
    for (Secant { step, change, curvature }, weight) in secants.iter().zip(weights).rev() {
        direction += (weight - inner(change, &direction) / curvature) * step;
    }
    direction
}

/// A length of the step against `direction` at which the loss has fallen, and the state there.
#[expect(clippy::type_complexity, reason = "an alias would hide what the parts are")]
fn line_search<O: Objective>(
    objective: &O,
    parameters: &Mat<f64>,
    state: &Evaluation<O::Curvature>,
    direction: &Mat<f64>,
) -> Result<Option<(f64, Evaluation<O::Curvature>)>, Error> {
    let (slope, mut length) = (inner(&state.gradient, direction), 1.0);
    for _ in 0..MOST_CUTS {
        let promised = length * slope;
        length *= match objective.evaluate((parameters - length * direction).as_ref())? {
            Some(next) if next.loss <= state.loss - 1e-4 * promised => {
                return Ok(Some((length, next)));
            }
            // This is the least of the parabola through the two losses and the slope.
            Some(next) => (0.5 * promised / (next.loss - state.loss + promised)).clamp(0.1, 0.5),
            None => 0.5,
        };
    }
    Ok(None)
}

/// The sum of the entrywise products of two tables.
pub(crate) fn inner(left: &Mat<f64>, right: &Mat<f64>) -> f64 {
    (0..left.ncols())
        .map(|j| sinkbridge_simd::dot(left.col_as_slice(j), right.col_as_slice(j)))
        .sum()
}
