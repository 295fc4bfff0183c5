//! The iteration: down the ladder of ε, and on until a check passes.

use sinkbridge_kernels::Error as InputError;
use sinkbridge_simd::{difference_extent, l1_distance};

use super::ascent::{Ascent, KERNEL_NOISE};
use super::checks::Checks;
use super::newton::Newton;
use super::promise::{Promise, Purpose};
use super::scaling::Ladder;
use super::targets::{Aim, LEAST_SHARE};
use super::verify::verify;
use super::{Budget, Problem, symmetric};
use crate::problem::marginals::masked;
use crate::{Error, Failure, Geometry, Iterate, PassSums, Solution, Start, Survey};

/// The first passes of a stage may be rough, while the error is far above that. A stage that takes more is
/// slow, and its acceleration needs smooth sums.
const ROUGH_PASSES: usize = 24;
const ROUGH_ABOVE: f64 = 2e-6;

/// Potentials that move this many times the range of the costs may be diverging.
const SUSPECT_DRIFT: f64 = 30.0;

/// It begins at `coarse_start` if there is one, which needs no survey.
pub(super) fn iterate(
    geometry: &mut dyn Geometry,
    problem: &Problem<'_>,
    coarse_start: Option<(Start, Promise)>,
    budget: &mut Budget<'_>,
) -> Result<Solution, Error> {
    let Problem { marginals, epsilon, options, .. } = *problem;
    let [a, b] = &Aim::shares(marginals);
    let aim_at = |epsilon| Aim::new(b, marginals, epsilon);
    let iterate_at = |epsilon| {
        let [tilt, target_tilt] = marginals.penalty.tilts(epsilon);
        Iterate {
            neglect: KERNEL_NOISE.min(0.01 * options.tolerance),
            tilt,
            leans_from: (target_tilt > 0.0).then_some((b, target_tilt)),
            ..Iterate::new(epsilon, [a, b], &[])
        }
    };
    let mut cold = None;
    let (mut ladder, start, promise, may_be_infeasible) = match coarse_start {
        Some((start, promise)) => {
            (Ladder::below(problem, start.epsilon), start.potential, promise, false)
        }
        None => {
            let survey = geometry.survey(marginals)?;
            let mut warm = problem.start().filter(|start| is_plausible(start, &survey, b, epsilon));
            let mut range = survey.greatest_reduced_cost;
            if marginals.mirrored && warm.is_none() {
                let (aim, goal) = (aim_at(epsilon), 0.5 * options.tolerance);
                warm = symmetric::settle(geometry, iterate_at(epsilon), &aim, goal, budget)?;
                range = if warm.is_some() { symmetric::range(epsilon) } else { range };
            }
            let ladder = match (&warm, problem.purpose) {
                // The correction of a coarse solution is a small step at one ε.
                (Some(start), Purpose::Start) => Ladder::below(problem, start.epsilon),
                _ => Ladder::new(problem, &survey, warm.as_ref().map(|start| start.epsilon)),
            };
            if survey.forbids_pairs && budget.patience < usize::MAX {
                cold = Some((masked(&survey.target_potential, b), survey.greatest_reduced_cost));
            }
            let start = warm.map_or(survey.target_potential, |start| start.potential);
            (
                ladder,
                start,
                Promise::new(problem, range),
                survey.forbids_pairs && marginals.penalty.is_exact() && !budget.is_feasible,
            )
        }
    };
    let mut trial = aim_at(ladder.stage_epsilon()).centred(&start);
    drop(start);
    let (mut stage, mut rough_passes): (Option<Ascent<'_>>, _) = (None, ROUGH_PASSES);
    let (mut checks, mut newton) = (
        Checks::new(problem, promise),
        Newton::new(marginals.shape(), options.memory.max(1 << 24)),
    );
    loop {
        let stage_epsilon = ladder.stage_epsilon();
        let rough = rough_passes > 0
            && stage.as_ref().is_none_or(|ascent| ascent.best().error > ROUGH_ABOVE);
        rough_passes = if rough { rough_passes - 1 } else { 0 };
        let (iterate, aim) =
            (Iterate { rough, ..iterate_at(stage_epsilon) }, aim_at(stage_epsilon));
        let weights = aim.weights(&trial).0;
        let at_trial = Iterate { target_weights: &weights, target_potential: &trial, ..iterate };
        let sums = pass(geometry, at_trial, &checks)?;
        let ascent = match &mut stage {
            Some(ascent) => {
                ascent.advance(trial, sums);
                ascent
            }
            None => stage.insert(Ascent::new(trial, sums, aim, stage_epsilon)),
        };

        let (marginal_error, at_limit) = (ascent.best().error, checks.is_at_float_limit(ascent));
        budget.offer(&ascent.best().potential, stage_epsilon);
        budget.count(stage_epsilon, marginal_error);
        let has_drifted = |(cold, greatest_reduced_cost): &(Vec<f64>, f64)| {
            let drift = difference_extent(cold, &ascent.best().potential);
            drift.greatest - drift.least
                > SUSPECT_DRIFT * (greatest_reduced_cost + 20.0 * stage_epsilon)
        };
        if may_be_infeasible
            && (budget.history.len() >= budget.patience || cold.as_ref().is_some_and(has_drifted))
        {
            budget.stop.get_or_insert(Failure::OutOfIterations);
            budget.is_paused = true;
        }
        if budget.stop.is_some()
            || ladder.is_at_bottom() && (checks.is_due(ascent.best()) || at_limit)
        {
            let mut check = verify(geometry, problem, &checks.promise, &ascent.best().potential)?;
            check.solution.fitted_epsilon = stage_epsilon;
            let reason = budget.stop.or_else(|| checks.fail(&check));
            if reason.is_some() || check.passes() {
                return problem.verdict(
                    check,
                    reason.unwrap_or(Failure::PrecisionLimit),
                    may_be_infeasible,
                    budget,
                );
            }
            // The last pass may have been rough, and its noise is no part of the gap that later passes will have.
            let target_potential = &ascent.best().potential;
            let target_weights = &ascent.aim.weights(target_potential).0;
            let at_best = Iterate { target_weights, target_potential, rough: false, ..iterate };
            let sums = pass(geometry, at_best, &checks)?;
            ascent.correct_aim(&check.columns, sums);
        }

        let range = checks.promise.range;
        let restarts = checks.waits_for_a_crossing(ascent) && ladder.restart(range, marginal_error);
        if restarts || ladder.step(ladder.is_settled(ascent.best(), range) || at_limit) {
            trial = ascent.aim.centred(&ascent.best().potential);
            (stage, rough_passes) = (None, ROUGH_PASSES);
            newton.begin_stage();
        } else {
            newton.steer(
                geometry,
                iterate,
                ascent,
                if ladder.is_at_bottom() { checks.goal } else { ladder.tolerance },
                checks.waits_for_a_column,
                budget,
            )?;
            trial = ascent.trial();
        }
    }
}

/// A pass at `iterate`, as accurate as the `checks` need.
fn pass(
    geometry: &mut dyn Geometry,
    iterate: Iterate<'_>,
    checks: &Checks,
) -> Result<PassSums, Error> {
    let mut sums = match checks.wants_exact_passes() {
        true => geometry.exact_pass(Iterate { neglect: 0.01 * checks.goal, ..iterate })?.sums,
        false => geometry.pass(iterate)?,
    };
    let aim = iterate.target_weights;
    InputError::check_size("the geometry's sums", "columns", sums.columns.len(), aim.len())?;
    // A step that lands near the roughness, but short of the goal, would be steered by noise.
    if iterate.rough
        && checks.goal < ROUGH_ABOVE / 4.0
        && l1_distance(&sums.columns, aim) < ROUGH_ABOVE
    {
        return pass(geometry, Iterate { rough: false, ..iterate }, checks);
    }
    // The curvature is that of a balanced problem.
    sums.curvature.take_if(|_| iterate.tilt > 0.0 || iterate.leans_from.is_some());
    Ok(sums)
}

/// Between two targets that share a source, the solution differs from the cold start by little more
/// than the greatest reduced cost. A start that is further off is worse than none.
fn is_plausible(start: &Start, survey: &Survey, weights: &[f64], epsilon: f64) -> bool {
    let gap = difference_extent(&masked(&start.potential, weights), &survey.target_potential);
    // Around forbidden pairs, the way between two targets may lead through all the others, each
    // with weights as uneven as they can be.
    let reach = if survey.forbids_pairs {
        weights.len() as f64 * (survey.greatest_reduced_cost - epsilon * LEAST_SHARE.ln())
    } else {
        survey.greatest_reduced_cost
    };
    gap.greatest - gap.least <= 4.0 * reach
}
