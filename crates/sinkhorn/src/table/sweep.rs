//! One reading of the table, which scales it by some margins and sums it over others.

use super::target::Target;
use crate::blocks::{Blocks, added};
use crate::uses_threads;

/// So few cells that they are still in cache when they are summed.
const TILE_CELLS: usize = 2048;
/// A block has at least this many cells, and this many for each of its own sums.
const BLOCK_CELLS: usize = 1 << 16;
const CELLS_PER_SUM: usize = 8;

/// A factor for each entry of a margin.
pub(super) type Scaling<'a> = (&'a Target, Vec<f64>);

/// Applies `scalings` to `cells`, and returns the sums of the result for each of `summed`.
pub(super) fn sweep(
    cells: &mut [f64],
    scalings: &[Scaling<'_>],
    summed: &[Target],
) -> Vec<Vec<f64>> {
    let factors: Vec<Vec<f64>> =
        scalings.iter().map(|(target, factors)| target.projection.spread(factors)).collect();
    // Each run is a product of last axes, so the longest holds whole runs of every margin.
    let targets = scalings.iter().map(|(target, _)| *target).chain(summed);
    let tile = TILE_CELLS.next_multiple_of(targets.map(|t| t.projection.run).max().unwrap_or(1));
    let slots = || summed.iter().map(|target| target.projection.slots());
    let least = BLOCK_CELLS.max(CELLS_PER_SUM * slots().sum::<usize>());
    let blocks = (cells.len() / least).max(1).next_power_of_two();
    let block = cells.len().div_ceil(blocks).next_multiple_of(tile);

    let work = |(index, cells): &mut (usize, &mut [f64])| {
        let mut sums: Vec<Vec<f64>> = slots().map(|count| vec![0.0; count]).collect();
        for (first, cells) in (*index * block..).step_by(tile).zip(cells.chunks_mut(tile)) {
            for ((target, _), factors) in scalings.iter().zip(&factors) {
                target.projection.scale(first, cells, factors);
            }
            for (target, sums) in summed.iter().zip(&mut sums) {
                target.projection.add(first, cells, sums);
            }
        }
        let gather = |(target, sums): (&Target, Vec<f64>)| {
            target.projection.gather(&sums, target.totals.len())
        };
        summed.iter().zip(sums).map(gather).collect()
    };
    let merge = |left: Vec<_>, right: Vec<_>| {
        left.into_iter().zip(right).map(|(left, right)| added(left, right)).collect()
    };
    Blocks::threaded_if(uses_threads((cells.len(), 1)))
        .fold(cells.chunks_mut(block).enumerate(), work, merge)
        .unwrap_or_default()
}
