//! Where the iteration begins: its first potential, its first ε, and what is known of the costs.

use sinkbridge_simd::difference_extent;

use super::promise::{Promise, Purpose};
use super::schedule::Schedule;
use super::targets::{IteratedWeights, LEAST_SHARE};
use super::{Monitor, Problem, symmetric};
use crate::problem::marginals::masked;
use crate::{Error, Geometry, Start, Survey};

pub(super) struct Opening {
    pub(super) potential: Vec<f64>,
    pub(super) schedule: Schedule,
    pub(super) promise: Promise,
    /// The survey of the costs, if they forbid pairs and both marginals are exact, so that there may be no plan.
    pub(super) doubtful: Option<Survey>,
}

impl Opening {
    /// The opening from a `potential` that a coarse problem gave at this `epsilon`. Such costs forbid no pair.
    pub(super) fn from_coarse(
        problem: &Problem<'_>,
        potential: Vec<f64>,
        epsilon: f64,
        promise: Promise,
    ) -> Self {
        Self { potential, schedule: Schedule::below(problem, epsilon), promise, doubtful: None }
    }

    /// The opening after a survey of the costs. It prefers the caller's start, then that of a *mirrored* problem (from a set of points to itself), and
    /// last the *cold* start that the survey gives.
    pub(super) fn from_survey(
        geometry: &mut dyn Geometry,
        problem: &Problem<'_>,
        weights: &IteratedWeights,
        monitor: &mut Monitor<'_>,
    ) -> Result<Self, Error> {
        let survey = geometry.survey(problem.marginals)?;
        let mut range = survey.row_range;
        let mut warm =
            iterated_start(problem).filter(|start| is_plausible(start, &survey, problem));
        if problem.marginals.mirrored && warm.is_none() {
            warm = symmetric::start(geometry, problem, weights, monitor)?;
            range = if warm.is_some() { symmetric::range(problem.epsilon) } else { range };
        }
        // The caller's own potential is taken to be meant for the ε of the problem.
        let warm_epsilon = warm.as_ref().map(|start| start.epsilon.unwrap_or(problem.epsilon));
        let schedule = match (warm_epsilon, problem.purpose) {
            // Such a start is nearly right, as in the correction of a coarse solution, so no larger ε is needed.
            (Some(epsilon), Purpose::Marginals) => Schedule::below(problem, epsilon),
            _ => Schedule::new(problem, &survey, warm_epsilon),
        };
        Ok(Self {
            potential: warm
                .map_or_else(|| survey.target_potential.clone(), |start| start.potential),
            schedule,
            promise: Promise::new(problem, range),
            doubtful: (survey.forbids_pairs && problem.marginals.penalty.is_exact())
                .then_some(survey),
        })
    }
}

/// The caller's start, with its potential as the driver iterates it. A start from an earlier solve has that form
/// already. But the caller's own g, which has no fitted ε, is the iterated one times the damping ρ/(ρ + ε).
fn iterated_start(problem: &Problem<'_>) -> Option<Start> {
    let mut start = problem.start?.clone();
    if start.epsilon.is_none() {
        let [_, damping] = problem.marginals.penalty.dampings(problem.epsilon);
        start.potential.iter_mut().for_each(|value| *value /= damping);
    }
    Some(start)
}

/// Whether `start` could be near the solution. Between two targets that share a source, the solution differs from
/// the cold start by little more than the range of the costs. A start that is much further off is worse than none.
fn is_plausible(start: &Start, survey: &Survey, problem: &Problem<'_>) -> bool {
    let weights = problem.marginals.target_shares();
    let gap = difference_extent(&masked(&start.potential, weights), &survey.target_potential);
    // Around forbidden pairs, the way between two targets may lead through all the others, each
    // with weights as uneven as they can be.
    let reach = if survey.forbids_pairs {
        weights.len() as f64 * (survey.row_range - problem.epsilon * LEAST_SHARE.ln())
    } else {
        survey.row_range
    };
    gap.greatest - gap.least <= 4.0 * reach
}
