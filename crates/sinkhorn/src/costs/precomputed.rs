//! Costs that are dear to compute, and so are computed once and kept.

use crate::Costs;
use crate::buffer::Buffer;
use crate::parallel::Blocks;

/// So many costs stay in cache, and their memory is seldom fresh from the system.
const CACHED_PAIRS: usize = 1 << 20;
/// Keeping a cost and reading it back pays once it spares about so many [operations](Costs::operations), in cache and beyond.
const LEAST_SPARED: [usize; 2] = [44, 400];
/// The rows of a block share each load of the targets.
const BLOCK_ROWS: usize = 64;

/// A table of all the pairs of some other costs, with the same bits.
#[derive(Debug)]
pub struct Precomputed {
    entries: Buffer<f64>,
    shape: (usize, usize),
}

impl Precomputed {
    /// The table of `costs`, if it fits in `memory` bytes and saves time in so many `passes` over them.
    pub fn if_it_pays(costs: &dyn Costs, passes: usize, memory: usize) -> Option<Self> {
        let shape @ (sources, targets) = costs.shape();
        let pairs = sources.checked_mul(targets).filter(|&pairs| pairs > 0)?;
        if costs.operations().saturating_mul(passes)
            < LEAST_SPARED[usize::from(pairs > CACHED_PAIRS)]
        {
            return None;
        }
        let (mut entries, rows) = (Buffer::within(pairs, memory)?, Vec::from_iter(0..sources));
        let blocks =
            rows.chunks(BLOCK_ROWS).zip(entries.as_mut_slice().chunks_mut(BLOCK_ROWS * targets));
        let fill = |(rows, entries): &mut (&[usize], &mut [f64])| {
            costs.visit_parts(rows, &mut |at, first, costs| {
                entries[at * targets + first..][..costs.len()].copy_from_slice(costs)
            });
        };
        Blocks::new(shape).fold(blocks, fill, |(), ()| ());
        Some(Self { entries, shape })
    }

    /// The memory that this table takes.
    pub fn bytes(&self) -> usize {
        size_of_val(self.entries.as_slice())
    }
}

impl Costs for Precomputed {
    fn shape(&self) -> (usize, usize) {
        self.shape
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        let (entries, targets) = (self.entries.as_slice(), self.shape.1);
        rows.iter()
            .enumerate()
            .for_each(|(at, &row)| visit(at, &entries[row * targets..][..targets]));
    }
}
