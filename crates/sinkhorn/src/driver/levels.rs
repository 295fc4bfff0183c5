//! Solving a coarse version of a problem in its place, and correcting that by exact passes.

use sinkbridge_simd::{add_scaled, log_in_place};

use super::ascent::KERNEL_NOISE;
use super::promise::{Promise, Purpose};
use super::targets::Aim;
use super::verify::{Verified, verify};
use super::{Budget, Problem, drive_within, symmetric};
use crate::{
    Coarse, Error, Geometry, Iterate, Marginals, Options, Penalty, Progress, Solution, Start,
    Totals,
};

/// If corrections at their present rate would take more than this, the fine problem is iterated itself.
const MOST_CORRECTIONS: f64 = 12.0;
/// The tolerance of a coarse solve that only gives a start, and that of a correction over its error.
const START_TOLERANCE: f64 = 1e-4;
const CORRECTION_SHARE: f64 = 0.003;
/// Where corrections gain little, each needs to be accurate only to this share of what the last one left.
const SHARE_OF_RATE: f64 = 0.1;

const MOST_COARSE_PASSES: usize = 10_000;
/// A correction that takes more is busy with stiff modes, which the fine problem does not share.
const MOST_CORRECTING_PASSES: usize = 150;

pub(super) enum Outcome {
    Checked(Box<Verified>),
    /// The fine iteration must go on from here.
    Start(Start, Promise),
}

/// A solution of the coarse problem, and the fine potential that it implies.
struct Guide {
    /// The column sums of the solution. A correction starts from these and not from its weights, so that the error
    /// of the coarse solve is not taken for a fault of the coarse problem.
    columns: Vec<f64>,
    solution: Solution,
    potential: Vec<f64>,
}

impl Guide {
    fn new(
        coarse: &dyn Coarse,
        geometry: &mut dyn Geometry,
        target_weights: Vec<f64>,
        penalty: Penalty,
        options: &Options,
        budget: &mut Budget<'_>,
    ) -> Result<Self, Error> {
        let marginals = Marginals::unbalanced(
            geometry.shape(),
            Some(coarse.weights()[0]),
            Some(&target_weights),
            Totals::Normalize,
            penalty,
        )?;
        // The caller sees its passes and can cancel, but they are not passes over the caller's pairs.
        let mut observer =
            |state: &Progress| budget.report(state.stage_epsilon, state.marginal_error);
        let inner = &mut Budget::new(&mut observer, 0.0, options.max_iterations);
        let solution = match drive_within(geometry, &marginals, options, Purpose::Start, inner) {
            Err(Error::NotConverged { last, .. }) => *last,
            result => result?,
        };
        // The tilted weights and their potentials are what the driver iterates.
        let solution = Solution { relaxed: None, ..solution };
        let weights = [solution.marginals.source_shares(), solution.marginals.target_shares()];
        let iterate = Iterate::new(solution.epsilon, weights, &solution.target_potential);
        let columns = geometry.pass(Iterate { neglect: KERNEL_NOISE, ..iterate })?.columns;
        Ok(Self { potential: coarse.extend(&solution)?, columns, solution })
    }
}

/// Whether corrections can bring the coarse solution to the tolerance. If not, it only gives a start.
pub(super) fn is_accurate(coarse: &dyn Coarse, problem: &Problem<'_>) -> bool {
    coarse.epsilon() <= problem.epsilon && problem.marginals.penalty.is_exact()
}

/// The range of the costs for a [`Promise`]. That of the coarse problem stands in for it, which spares a survey.
fn range(
    coarse: &dyn Coarse,
    geometry: &mut dyn Geometry,
    problem: &Problem<'_>,
) -> Result<f64, Error> {
    if problem.marginals.mirrored || problem.purpose == Purpose::Start {
        return Ok(symmetric::range(problem.epsilon));
    }
    let [a, b] = coarse.weights().map(Some);
    let marginals = Marginals::with_totals(geometry.shape(), a, b, Totals::Normalize)?;
    Ok(geometry.survey(&marginals)?.greatest_reduced_cost)
}

pub(super) fn solve_by_levels(
    geometry: &mut dyn Geometry,
    coarse: &dyn Coarse,
    problem: &Problem<'_>,
    budget: &mut Budget<'_>,
) -> Result<Outcome, Error> {
    let Problem { marginals, epsilon, options, .. } = *problem;
    let (weights, mut coarse_geometry) = (marginals.target_shares(), coarse.geometry());
    let aim = Aim::new(weights, marginals, epsilon);
    let promise = Promise::new(problem, range(coarse, coarse_geometry.as_mut(), problem)?);
    let settings = |tolerance: f64, goal: f64, start: Option<Start>| Options {
        epsilon: Some(coarse.epsilon()),
        tolerance: tolerance.max(0.1 * goal),
        max_iterations: if start.is_some() { MOST_CORRECTING_PASSES } else { MOST_COARSE_PASSES },
        start,
        memory: options.memory,
    };
    let mut check = |potential: &[f64], budget: &mut Budget<'_>| {
        let checked = verify(geometry, problem, &promise, potential)?;
        budget.offer(potential, epsilon);
        budget.count(epsilon, checked.solution.marginal_error);
        Ok::<_, Error>(checked)
    };
    let is_over =
        |checked: &Verified, budget: &Budget<'_>| checked.passes() || budget.stop.is_some();

    let mut warm = None;
    if let Some(start) = &options.start {
        let potential = aim.centred(&start.potential);
        let checked = check(&potential, budget)?;
        if is_over(&checked, budget) {
            return Ok(Outcome::Checked(checked.into()));
        }
        // One that is further off is worse than the coarse solution.
        warm = (checked.solution.marginal_error < 0.3).then_some((potential, checked));
    }
    let mut guide = Guide::new(
        coarse,
        coarse_geometry.as_mut(),
        coarse.weights()[1].to_vec(),
        marginals.penalty,
        &settings(START_TOLERANCE, options.tolerance, None),
        budget,
    )?;
    if !is_accurate(coarse, problem) && budget.stop.is_none() {
        let start = Start { potential: guide.potential, epsilon: coarse.epsilon() };
        return Ok(Outcome::Start(start, promise));
    }
    let (mut potential, mut checked) = match warm {
        Some(warm) => warm,
        None => {
            let potential = aim.centred(&guide.potential);
            let checked = check(&potential, budget)?;
            (potential, checked)
        }
    };
    let mut rate = 0.0;
    while !is_over(&checked, budget) {
        // A Sinkhorn step mends what is rough in the error. What is smooth is mended by the change of
        // the coarse solution under the same change of its weights.
        let ratios = |wanted: &[f64], found: &[f64]| {
            Vec::from_iter(wanted.iter().zip(found).map(|(wanted, found)| {
                if *wanted > 0.0 { (wanted / found).clamp(0.01, 100.0) } else { 1.0 }
            }))
        };
        let (error, mut step) =
            (checked.solution.marginal_error, ratios(weights, &checked.columns));
        log_in_place(&mut step);
        let changes = ratios(coarse.weights()[1], &coarse.restrict(&checked.columns));
        let target_weights =
            guide.columns.iter().zip(changes).map(|(weight, change)| weight * change).collect();
        let next = Guide::new(
            coarse,
            coarse_geometry.as_mut(),
            target_weights,
            marginals.penalty,
            &settings(
                CORRECTION_SHARE.max(SHARE_OF_RATE * rate) * error,
                error / checked.excess,
                Some(Start::from(&guide.solution)),
            ),
            budget,
        )?;
        let mut moved = potential.clone();
        for (factor, values) in [(epsilon, &step), (1.0, &next.potential), (-1.0, &guide.potential)]
        {
            add_scaled(&mut moved, factor, values);
        }
        let moved = aim.centred(&moved);
        let found = check(&moved, budget)?;
        rate = (found.solution.marginal_error / error).min(1.0);
        let is_slow = rate > 0.8 || found.excess * rate.powf(MOST_CORRECTIONS) > 1.0;
        if is_slow && !is_over(&found, budget) {
            let potential = if found.solution.marginal_error < error { moved } else { potential };
            return Ok(Outcome::Start(Start { potential, epsilon }, promise));
        }
        (guide, potential, checked) = (next, moved, found);
    }
    Ok(Outcome::Checked(checked.into()))
}
