//! The one driver of the finite solver.

mod anderson;
mod ascent;
mod iteration;
mod ladder;
mod levels;
mod newton;
mod verify;

use std::ops::ControlFlow;

use levels::Outcome;
use sinkbridge_simd::dot;

use crate::{Error, Failure, Geometry, Marginals, Options, Progress, Solution};

/// Solves on any [`Geometry`], as [`solve_observed`](crate::solve_observed) does on this machine.
pub fn drive(
    geometry: &mut dyn Geometry,
    marginals: &Marginals,
    options: &Options,
    observer: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Solution, Error> {
    marginals.check_shape(geometry.shape())?;
    options.check(marginals.shape().1)?;
    let epsilon = options.epsilon.map_or_else(|| geometry.default_epsilon(marginals), Ok)?;
    let budget =
        &mut Budget { observer, epsilon, iterations: 0, most: options.max_iterations, stop: None };
    let problem = Problem { marginals, epsilon, options };
    // A coarse problem that needs a larger ε only gives a start.
    let coarse = geometry
        .coarsened(marginals, epsilon)
        .filter(|coarse| coarse.epsilon() <= epsilon || options.start.is_none());
    let start = match coarse
        .map(|coarse| levels::solve_by_levels(geometry, coarse.as_ref(), &problem, budget))
        .transpose()?
    {
        Some(Outcome::Checked(solution)) => {
            return problem.verdict(
                solution,
                budget.stop.unwrap_or(Failure::PrecisionLimit),
                false,
            );
        }
        Some(Outcome::Start(start)) => Some(start),
        None => None,
    };
    iteration::iterate(geometry, &problem, start, budget)
}

#[derive(Clone, Copy)]
struct Problem<'a> {
    marginals: &'a Marginals,
    epsilon: f64,
    options: &'a Options,
}

/// The count of the passes, and the reason to stop once there is one.
struct Budget<'a> {
    observer: &'a mut dyn FnMut(&Progress) -> ControlFlow<()>,
    epsilon: f64,
    iterations: usize,
    most: usize,
    stop: Option<Failure>,
}

impl Budget<'_> {
    /// Counts a pass, unless it only checks the state at which the solve was stopped.
    fn count(&mut self, stage_epsilon: f64, marginal_error: f64) {
        if self.stop.is_none() {
            self.iterations += 1;
            self.stop = (self.iterations >= self.most).then_some(Failure::OutOfIterations);
            let _ = self.report(stage_epsilon, marginal_error);
        }
    }

    fn report(&mut self, stage_epsilon: f64, marginal_error: f64) -> ControlFlow<()> {
        let progress = Progress {
            iterations: self.iterations,
            epsilon: self.epsilon,
            stage_epsilon,
            marginal_error,
        };
        (self.observer)(&progress).map_break(|()| self.stop = Some(Failure::Cancelled))
    }
}

impl Problem<'_> {
    /// A checked `solution` as a success, or as a failure for this `reason`.
    fn verdict(
        &self,
        solution: Solution,
        reason: Failure,
        may_be_infeasible: bool,
    ) -> Result<Solution, Error> {
        let tolerance = self.options.tolerance;
        if solution.marginal_error <= tolerance {
            return Ok(solution);
        }
        Err(Error::NotConverged { reason, tolerance, may_be_infeasible, last: Box::new(solution) })
    }
}

/// `potential` with mean 0, where it has the most digits to spare.
fn centred(potential: &[f64], weights: &[f64]) -> Vec<f64> {
    let mean = dot(potential, weights);
    potential.iter().map(|value| value - mean).collect()
}
