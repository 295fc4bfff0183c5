//! The one loop of the finite solver.

mod anderson;
mod ascent;
mod ladder;
mod verify;

use std::ops::ControlFlow;

use ascent::Ascent;
use ladder::Ladder;
use sinkbridge_kernels::Error as InputError;
use sinkbridge_simd::{dot, surplus_extent};
use verify::{Verified, verify};

use crate::marginals::{floored, masked};
use crate::{
    Error, Failure, Geometry, Iterate, Marginals, Options, Progress, Solution, Start, Survey,
};

/// A positive share is iterated as at least this. That is far below any error that `f64` can show,
/// and keeps every column within the range of a stored kernel.
const LEAST_SHARE: f64 = 1e-24;
/// The solve is at the limit of precision after this many checks that gain nothing.
const FRUITLESS_CHECKS: usize = 3;

/// Solves on any [`Geometry`], as [`solve_observed`](crate::solve_observed) does on this machine.
pub fn drive(
    geometry: &mut dyn Geometry,
    marginals: &Marginals,
    options: &Options,
    observer: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Solution, Error> {
    marginals.check_shape(geometry.shape())?;
    options.check(marginals.shape().1)?;
    let survey = geometry.survey(marginals)?;
    let epsilon = options.epsilon.map_or_else(|| geometry.default_epsilon(marginals), Ok)?;
    let [a, b] = &[marginals.source_shares(), marginals.target_shares()]
        .map(|shares| floored(shares, LEAST_SHARE));
    let warm = options.start.as_ref().filter(|start| is_plausible(start, &survey, b, epsilon));

    let mut ladder = Ladder::new(epsilon, &survey, warm.map(|start| start.epsilon));
    let mut trial = centred(warm.map_or(&survey.target_potential, |start| &start.potential), b);
    let mut stage: Option<Ascent> = None;
    let stage_tolerance = options.tolerance.sqrt().max(1e-4);
    let mut checks = Checks::new(options.tolerance);
    let mut iterations = 0;
    loop {
        let stage_epsilon = ladder.stage_epsilon();
        let iterate = Iterate {
            epsilon: stage_epsilon,
            source_weights: a,
            target_weights: b,
            target_potential: &trial,
        };
        let sums = geometry.pass(iterate)?;
        InputError::check_size("the geometry's sums", "columns", sums.columns.len(), b.len())?;
        iterations += 1;
        let ascent = match &mut stage {
            Some(ascent) => {
                ascent.advance(trial, sums);
                ascent
            }
            None => stage.insert(Ascent::new(trial, sums, b.clone(), stage_epsilon)),
        };

        let marginal_error = ascent.best().error;
        let progress = Progress { iterations, epsilon, stage_epsilon, marginal_error };
        let stop = match observer(&progress) {
            ControlFlow::Break(()) => Some(Failure::Cancelled),
            _ => (iterations >= options.max_iterations).then_some(Failure::OutOfIterations),
        };
        let at_limit = ascent.is_at_float_limit();
        if stop.is_some() || ladder.is_at_bottom() && (marginal_error <= checks.goal || at_limit) {
            let best = &ascent.best().potential;
            let Verified { solution, columns } =
                verify(geometry, marginals, epsilon, best, options.tolerance)?;
            let solution = Solution { iterations, fitted_epsilon: stage_epsilon, ..solution };
            if solution.marginal_error <= options.tolerance {
                return Ok(solution);
            }
            if let Some(reason) = stop.or_else(|| checks.fail(solution.marginal_error)) {
                let (tolerance, may_be_infeasible) = (options.tolerance, survey.forbids_pairs);
                return Err(Error::NotConverged {
                    reason,
                    tolerance,
                    may_be_infeasible,
                    last: Box::new(solution),
                });
            }
            ascent.correct_aim(b, &columns);
        }

        if ladder.step(marginal_error <= stage_tolerance || at_limit) {
            trial = centred(&ascent.best().potential, b);
            stage = None;
        } else {
            trial = ascent.trial();
        }
    }
}

/// When to check the iterate against the true costs, and when to give up.
struct Checks {
    /// The estimated error at which to check next.
    goal: f64,
    lowest_error: f64,
    fruitless: usize,
}

impl Checks {
    fn new(tolerance: f64) -> Self {
        // Some room for what the estimate leaves out, so that one check is usually enough.
        Self { goal: 0.9 * tolerance, lowest_error: f64::INFINITY, fruitless: 0 }
    }

    /// Notes a check that found `error`, above the tolerance.
    fn fail(&mut self, error: f64) -> Option<Failure> {
        self.goal /= 2.0;
        if error < 0.9 * self.lowest_error {
            self.lowest_error = error;
        } else {
            self.fruitless += 1;
        }
        (self.fruitless >= FRUITLESS_CHECKS).then_some(Failure::PrecisionLimit)
    }
}

/// `potential` with mean 0, where it has the most digits to spare.
fn centred(potential: &[f64], weights: &[f64]) -> Vec<f64> {
    let mean = dot(potential, weights);
    potential.iter().map(|value| value - mean).collect()
}

/// Between two targets that share a source, the solution differs from the cold start by little more
/// than the greatest reduced cost. A start that is further off is worse than none.
fn is_plausible(start: &Start, survey: &Survey, weights: &[f64], epsilon: f64) -> bool {
    let gap = surplus_extent(&masked(&start.potential, weights), &survey.target_potential);
    // Around forbidden pairs, the way between two targets may lead through all the others, each
    // with weights as uneven as they can be.
    let reach = if survey.forbids_pairs {
        weights.len() as f64 * (survey.greatest_cost - epsilon * LEAST_SHARE.ln())
    } else {
        survey.greatest_cost
    };
    gap.greatest - gap.least <= 4.0 * reach
}
