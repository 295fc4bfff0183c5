//! What forbidden pairs do to a balanced problem (S3): they may leave it no plan, or force some allowed
//! entries to be 0, so that its potentials diverge. The driver pauses a slow solve for this diagnosis.

mod components;
mod flow;

use components::Components;
use flow::Flow;

use crate::driver::promise::is_promised;
use crate::driver::{Budget, Purpose, drive_within};
use crate::geometry::sparse::Sparse;
use crate::{
    Costs, Error, Failure, Marginals, Options, Solution, SparseCosts, Start, Structure, geometry_of,
};

/// The diagnosis costs about so many passes, so a large problem makes as many first.
const PATIENCE: usize = 150;
/// Up to this size it is made after the first pass.
const FEW_PAIRS: usize = 1 << 14;
/// The bytes that it takes for each allowed pair.
const PAIR_BYTES: usize = 28;

/// A solve, with the diagnosis where it is needed.
pub(crate) fn solve(
    costs: &dyn Costs,
    marginals: &Marginals,
    options: &Options,
    mut purpose: Purpose,
    budget: &mut Budget<'_>,
) -> Result<Solution, Error> {
    let pairs = match costs.structure() {
        Structure::Sparse(sparse) => sparse.count(),
        _ => costs.shape().0.saturating_mul(costs.shape().1),
    };
    let attempt = |options: &Options, purpose, budget: &mut Budget<'_>| {
        drive_within(
            geometry_of(costs, options.epsilon, options.memory).as_mut(),
            marginals,
            options,
            purpose,
            budget,
        )
    };
    budget.patience = if pairs <= FEW_PAIRS { 1 } else { PATIENCE };
    let last = match attempt(options, purpose, budget) {
        Err(Error::NotConverged { may_be_infeasible: true, reason, last, .. })
            if reason != Failure::Cancelled =>
        {
            *last
        }
        // Its marginals may be met, and its value still be carried off by diverging potentials.
        Ok(solution) if budget.is_paused && solution.iterations() > 1 => solution,
        result => return result,
    };
    let mut options =
        Options { epsilon: Some(last.epsilon), start: Some(Start::from(&last)), ..*options };
    budget.resume(last.history);
    let listed;
    let sparse = match costs.structure() {
        Structure::Sparse(sparse) => Some(sparse),
        _ => {
            listed = allowed_pairs(costs, options.memory.max(1 << 24) / PAIR_BYTES);
            listed.as_ref()
        }
    };
    if let Some(sparse) = sparse.filter(|sparse| sparse.count() < u32::MAX as usize) {
        let flow = Flow::greatest(sparse, marginals);
        let misses = flow.check(marginals, options.tolerance)?;
        budget.is_feasible = true;
        let components = Components::of(&flow, marginals);
        let met = components.rebalanced(marginals);
        if misses && is_promised(options.tolerance) && components.wrongs_a_point(marginals, &met) {
            return Err(flow.blame(marginals));
        }
        drop(flow);
        let kept = components.without_forced_zeros(sparse)?;
        if kept.is_some() || misses {
            // Even a slight miss would send the potentials, and with them the value, off without bound.
            let inner = Options { start: None, tolerance: options.tolerance / 4.0, ..options };
            let solved = match drive_within(
                &mut Sparse::new(kept.as_ref().unwrap_or(sparse)),
                &met,
                &inner,
                purpose,
                budget,
            ) {
                Err(Error::NotConverged { last, .. }) => *last,
                // The promises hold for the marginals that can be met, and no plan comes nearer to the given ones.
                result => {
                    purpose = Purpose::Start;
                    result?
                }
            };
            options.start = Some(components.separated(sparse, &solved, options.tolerance));
            budget.resume(solved.history);
        }
    }
    attempt(&options, purpose, budget)
}

/// `None` if they are more than `most`.
fn allowed_pairs(costs: &dyn Costs, most: usize) -> Option<SparseCosts<'static>> {
    let (rows, mut count) = (Vec::from_iter(0..costs.shape().0), 0);
    costs.visit_rows(&rows, &mut |_, costs| {
        count += costs.iter().filter(|cost| cost.is_finite()).count()
    });
    let pairs = rows.chunks(16).flat_map(|rows| {
        let mut pairs = Vec::new();
        costs.visit_rows(rows, &mut |at, costs| {
            let allowed = costs.iter().enumerate().filter(|(_, cost)| cost.is_finite());
            pairs.extend(allowed.map(|(column, &cost)| (rows[at], column, cost)));
        });
        pairs
    });
    (count <= most).then(|| SparseCosts::new(costs.shape(), pairs).ok())?
}
