//! A start for a barycenter on a grid, from that on a wider grid.

use super::problem::Inputs;
use super::{Barycenter, descend};
use crate::driver::Monitor;
use crate::geometry::separable::{CoarseGrid, Separable};
use crate::{Coarse, Error, Geometry, Grid, Iterate, Marginals};

/// The coarse barycenter is no nearer than this to the fine one, so it is solved no further.
const TOLERANCE: f64 = 3e-4;
/// Even an unfinished coarse barycenter gives a start, so it gets at most so many iterations.
const MOST_PASSES: usize = 1000;

/// An ε and the potentials for it, if the grid has a coarse version.
pub(super) fn start(
    grid: &Grid,
    inputs: &Inputs,
    monitor: &mut Monitor<'_>,
) -> Result<Option<(f64, Vec<f64>)>, Error> {
    let cells = inputs.shares[0].len();
    let Some(coarse) = CoarseGrid::new(grid, &Marginals::uniform(cells, cells)?, inputs.epsilon)
    else {
        return Ok(None);
    };
    let epsilon = coarse.epsilon();
    let merged = Inputs {
        shares: inputs.shares.iter().map(|shares| coarse.restrict(shares)).collect(),
        weights: inputs.weights.clone(),
        epsilon,
        first_epsilon: inputs.first_epsilon.max(epsilon),
        tolerance: TOLERANCE,
        debiased: false,
        ..*inputs
    };
    let first = (merged.first_epsilon, Vec::new());
    let Barycenter { state, .. } = match monitor
        .nested(MOST_PASSES, |monitor| descend(&coarse.grid, &merged, first, 0, monitor))
    {
        Err(Error::BarycenterNotConverged { last, .. }) => *last,
        result => result?,
    };
    // Each fine potential is the best one against the coarse rows of its input. Their common part is the
    // barycenter itself, which the iteration removes.
    let (width, mut potentials) = (merged.shares[0].len(), Vec::new());
    let (even, mut geometry) = (vec![1.0 / width as f64; width], Separable::new(&coarse.grid));
    for (shares, potential) in merged.shares.iter().zip(state.chunks(width)) {
        let iterate =
            Iterate { lists_potential: true, ..Iterate::new(epsilon, [shares, &even], potential) };
        potentials.extend(coarse.answer(shares, &geometry.pass(iterate)?.listed_potential(width)));
    }
    Ok(Some((epsilon, potentials)))
}
