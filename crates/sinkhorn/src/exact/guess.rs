//! A guess of the exact potential, from the regularised problem.

use super::has_neighbours;
use crate::driver::{Monitor, Problem, Purpose, accuracy_for, feasibility};
use crate::geometry::geometry_of;
use crate::geometry::tiled::{LEAST_COARSENED_PAIRS, Workspace};
use crate::problem::marginals::{masked, support};
use crate::problem::median::median;
use crate::{Costs, Error, Start, Structure, default_epsilon};

/// With fewer pairs, the simplex needs less time from a cold start than a regularised solve would take.
const LEAST_WARM_PAIRS: usize = 4096;
/// The error of the regularised solves. The simplex moves what they leave.
const TOLERANCE: f64 = 1e-2;
/// A regularised solve stops after so many passes, since even an unfinished one gives a guess.
const MOST_PASSES: usize = 60;
/// The *gap* of a row is the difference between its least C − g and that of this rank.
const GAP_RANK: usize = 8;
/// The typical gap is the median of about so many rows.
const SAMPLE_ROWS: usize = 16;
/// The first radius, as a share of the gap after a regularised solve, and in units of the default ε after none.
const WARM_RADIUS: f64 = 0.25;
const COLD_RADIUS: f64 = 4.0;
/// The last ε is the typical gap, since a smaller one would take more time than it saves the simplex. It is at least this share of the
/// default, since ties can leave no gap at all.
const LEAST_EPSILON: f64 = 1e-3;
/// Between clouds in few dimensions, a stored kernel takes at most so many bytes. Passes that skip far pairs are nearly as fast.
const LOW_DIMENSION_MEMORY: usize = 1 << 27;

pub(super) struct Guess {
    /// The potential g.
    pub(super) potential: Vec<f64>,
    /// About how far it is off.
    pub(super) radius: f64,
}

pub(super) fn guess(
    costs: &dyn Costs,
    problem: &Problem<'_>,
    workspace: &mut Workspace,
    monitor: &mut Monitor<'_>,
) -> Result<Guess, Error> {
    let (marginals, pairs) = (problem.marginals, costs.shape().0.saturating_mul(costs.shape().1));
    let first_epsilon = default_epsilon(costs, marginals)?;
    if pairs < LEAST_WARM_PAIRS {
        let potential = geometry_of(costs, None, 0).survey(marginals)?.target_potential;
        return Ok(Guess { potential, radius: COLD_RADIUS * first_epsilon });
    }
    let has_neighbours = has_neighbours(costs);
    let memory =
        if has_neighbours { problem.memory.min(LOW_DIMENSION_MEMORY) } else { problem.memory };
    let mut solve = |epsilon: f64, start: Option<&Start>, monitor: &mut Monitor<'_>| {
        let (tolerance, accuracy, purpose) =
            (TOLERANCE, accuracy_for(TOLERANCE), Purpose::Marginals);
        let problem = Problem { epsilon, tolerance, accuracy, memory, start, purpose, ..*problem };
        let solution = match monitor.nested(MOST_PASSES, |mut monitor| {
            feasibility::solve_undiagnosed(costs, problem, workspace, &mut monitor)
        }) {
            Err(Error::NotConverged { last, .. }) => *last,
            result => result?,
        };
        // A solve that did not converge may have overflowed.
        let potential = Vec::from_iter(
            solution.target_potential.iter().map(|&g| if g.is_finite() { g } else { 0.0 }),
        );
        monitor.note(&potential, epsilon);
        Ok::<_, Error>(Start::from_parts(potential, epsilon))
    };
    let rough = solve(first_epsilon, problem.start, monitor)?;
    let last_epsilon =
        typical_gap(costs, problem, &rough.potential).max(LEAST_EPSILON * first_epsilon);
    let radius = WARM_RADIUS * last_epsilon;
    if last_epsilon > first_epsilon / 2.0 || monitor.stop.is_some() {
        return Ok(Guess { potential: rough.potential, radius });
    }
    // A coarse problem gives a better start than the rough potential does.
    let has_coarse = (has_neighbours || matches!(costs.structure(), Structure::Grid(_)))
        && pairs >= LEAST_COARSENED_PAIRS;
    Ok(Guess {
        potential: solve(last_epsilon, (!has_coarse).then_some(&rough), monitor)?.potential,
        radius,
    })
}

/// The median gap of some rows, at this `potential`.
fn typical_gap(costs: &dyn Costs, problem: &Problem<'_>, potential: &[f64]) -> f64 {
    let (rows, potential) = (
        support(problem.marginals.source_shares()),
        masked(potential, problem.marginals.target_shares()),
    );
    let (rows, mut gaps) = (
        Vec::from_iter(rows.iter().copied().step_by(rows.len().div_ceil(SAMPLE_ROWS))),
        Vec::new(),
    );
    costs.visit_rows(&rows, &mut |_, costs| {
        let mut values = Vec::from_iter(
            costs.iter().zip(&potential).map(|(c, g)| c - g).filter(|value| value.is_finite()),
        );
        if let Some(last) = values.len().checked_sub(1) {
            let (lower, &mut ranked, _) =
                values.select_nth_unstable_by(last.min(GAP_RANK), f64::total_cmp);
            gaps.push(ranked - lower.iter().copied().fold(ranked, f64::min));
        }
    });
    median(&mut gaps)
}
