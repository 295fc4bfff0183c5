//! One reading of a table, which scales it by some projections and sums it over others.

use super::projection::Projection;
use crate::parallel::{Blocks, added};
use crate::uses_threads;

/// A tile has so few cells that they are still in cache when they are summed.
const TILE_CELLS: usize = 1024;
/// A block has at least this many cells, and this many for each of its own sums.
const BLOCK_CELLS: usize = 1 << 16;
const CELLS_PER_SUM: usize = 16;

/// Applies `scalings`, each a factor for each entry, to `cells`. Returns the sums of the result for
/// each of `summed`.
pub(super) fn sweep(
    cells: &mut [f64],
    scalings: &[(&Projection, &[f64])],
    summed: &[&Projection],
) -> Vec<Vec<f64>> {
    let factors: Vec<_> =
        scalings.iter().map(|(projection, factors)| projection.spread(factors)).collect();
    // Each run is a product of last axes, so the longest holds whole runs of every projection.
    let all = scalings.iter().map(|(projection, _)| projection).chain(summed);
    let tile = TILE_CELLS.next_multiple_of(all.map(|projection| projection.run).max().unwrap_or(1));
    let slots = || summed.iter().map(|projection| projection.slots());
    let least = BLOCK_CELLS.max(CELLS_PER_SUM * slots().sum::<usize>());
    let blocks = cells.len().div_ceil(least).next_power_of_two();
    let block = cells.len().div_ceil(blocks).next_multiple_of(tile);

    let work = |(index, cells): &mut (usize, &mut [f64])| {
        let mut sums: Vec<Vec<f64>> = slots().map(|count| vec![0.0; count]).collect();
        for (first, cells) in (*index * block..).step_by(tile).zip(cells.chunks_mut(tile)) {
            for ((projection, _), factors) in scalings.iter().zip(&factors) {
                projection.scale(first, cells, factors);
            }
            for (projection, sums) in summed.iter().zip(&mut sums) {
                projection.add(first, cells, sums);
            }
        }
        sums
    };
    let merge = |left: Vec<_>, right: Vec<_>| {
        left.into_iter().zip(right).map(|(left, right)| added(left, right)).collect()
    };
    let threads = Blocks::threaded_if(uses_threads((cells.len(), 1)));
    let sums = threads.fold(cells.chunks_mut(block).enumerate(), work, merge).unwrap_or_default();
    summed.iter().zip(sums).map(|(projection, sums)| projection.gather(sums)).collect()
}
