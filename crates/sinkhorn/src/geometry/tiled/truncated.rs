//! The kernel without its negligible entries.
//!
//! It is stored as small dense *pieces*. Each has a few rows of one tile, and only the columns that those need.

use std::sync::atomic::{AtomicUsize, Ordering};

use sinkbridge_simd::{Marks, greatest_difference, padded, scaling_sweep, store_gibbs_row};

use crate::geometry::scalings::Scalings;
use crate::geometry::tiling::{Tiling, View, gathered};
use crate::parallel::{Blocks, GATHER_WORK};
use crate::{Costs, Iterate, PassSums};

/// Each block of pieces has its own column sums to allocate and merge, so a pass has at most so many blocks.
const MOST_BLOCKS: usize = 64;
/// Beside its entries, a row of a piece costs about as much as gathering so many columns.
const ROW_OVERHEAD: usize = 10;

struct Piece {
    rows: Vec<usize>,
    columns: Vec<usize>,
    /// The greatest g_j − C_ij of each row.
    peaks: Vec<f64>,
    /// The entries row by row, in the form in which the whole kernel has them.
    entries: Vec<f32>,
}

impl Piece {
    fn bytes(&self) -> usize {
        size_of_val(&self.entries[..]) + size_of_val(&self.columns[..])
    }

    fn work(&self) -> f64 {
        self.entries.len() as f64
            + GATHER_WORK * (self.columns.len() + ROW_OVERHEAD * self.rows.len()) as f64
    }
}

/// Cuts tiles into pieces. It keeps an entry unless P_ij < neglect·a_i·b_j at its iterate.
pub(super) struct Cutter<'a> {
    pub(super) costs: &'a dyn Costs,
    pub(super) tiling: &'a Tiling,
    /// The iterate at which to truncate. Its potential is −∞ for absent targets.
    pub(super) iterate: Iterate<'a>,
    /// The vector g + ε log b. The greatest g_j + ε log b_j − C_ij of a row is at most −f_i, so it bounds the entries
    /// of the plan without a sum of exponentials.
    pub(super) weighted: &'a [f64],
}

impl Cutter<'_> {
    /// The rows of a piece. Sources that lie close together need much the same columns, so more of them can share one.
    fn height(&self) -> usize {
        if self.tiling.has_neighbours() { 16 } else { 4 }
    }

    /// The pieces of the tile of `rows`, which has this `view`.
    fn pieces(&self, view: View<'_>, rows: &[usize]) -> Vec<Piece> {
        let rows: Vec<usize> =
            rows.iter().copied().filter(|&row| self.iterate.source_weights[row] > 0.0).collect();
        let (costs, iterate, reached) = (view.costs, view.iterate, view.columns());
        let (potential, width) = (iterate.target_potential, costs.shape().1);
        let weighted = reached.map(|columns| gathered(self.weighted, columns));
        let (weighted, depth) =
            (weighted.as_deref().unwrap_or(self.weighted), iterate.epsilon * iterate.neglect.ln());
        // The pieces have about equal heights, in multiples of the four rows that a sweep takes at once.
        let height = rows
            .len()
            .div_ceil(rows.len().div_ceil(self.height()).max(1))
            .next_multiple_of(4)
            .max(4);
        let (mut held, mut marks, mut pieces) = (Vec::new(), Marks::new(width), Vec::new());
        costs.visit_rows(&rows, &mut |at, costs| {
            marks.add_above(
                potential,
                costs,
                (greatest_difference(weighted, costs) + depth).next_down(),
            );
            // The costs are held until the last row of the piece has marked its columns.
            held.extend_from_slice(costs);
            if (at + 1).is_multiple_of(height) || at + 1 == rows.len() {
                let mut piece = cut(&rows[at / height * height..=at], &held, marks.take(), iterate);
                if let Some(reached) = reached {
                    piece.columns.iter_mut().for_each(|column| *column = reached[*column]);
                }
                pieces.push(piece);
                held.clear();
            }
        });
        pieces
    }

    /// The bytes that the kernel would take and the work of a pass, judged from a few pieces.
    pub(super) fn estimate(&self) -> (f64, f64) {
        let (tiles, whole) = (self.tiling.tiles(), View::whole(self.costs, self.iterate));
        let samples = tiles
            .iter()
            .step_by(tiles.len().div_ceil(6))
            .map(|rows| &rows[..rows.len().min(self.height())]);
        let pieces = Vec::from_iter(
            samples
                .flat_map(|rows| self.tiling.narrow(whole, rows, |view| self.pieces(view, rows))),
        );
        let scale = self.costs.shape().0 as f64
            / pieces.iter().map(|piece| piece.rows.len()).sum::<usize>() as f64;
        (
            scale * pieces.iter().map(Piece::bytes).sum::<usize>() as f64,
            scale * pieces.iter().map(Piece::work).sum::<f64>(),
        )
    }

    /// The truncated kernel, or `None` if it takes more than `memory` bytes.
    pub(super) fn build(&self, memory: usize) -> Option<Truncated> {
        let used = AtomicUsize::new(0);
        let work = |view: View<'_>, rows: &[usize]| {
            let pieces = if used.load(Ordering::Relaxed) <= memory {
                self.pieces(view, rows)
            } else {
                Vec::new()
            };
            used.fetch_add(pieces.iter().map(Piece::bytes).sum(), Ordering::Relaxed);
            pieces
        };
        let pieces = self.tiling.fold(View::whole(self.costs, self.iterate), work);
        let work = pieces.iter().map(Piece::work).sum();
        (used.into_inner() <= memory).then_some(Truncated { pieces, work })
    }
}

/// The piece of `rows` on `columns`, from their `costs` to all the targets of `iterate`.
fn cut(rows: &[usize], costs: &[f64], columns: Vec<usize>, iterate: Iterate<'_>) -> Piece {
    let (potential, stride) =
        (gathered(iterate.target_potential, &columns), padded(columns.len()).max(1));
    let mut entries = vec![0.0; rows.len() * stride];
    let store = |(entries, costs): (&mut [f32], &[f64])| {
        let costs = gathered(costs, &columns);
        let peak = greatest_difference(&potential, &costs);
        store_gibbs_row(entries, &potential, &costs, -peak, iterate.epsilon.recip());
        peak
    };
    let peaks = entries
        .chunks_mut(stride)
        .zip(costs.chunks(iterate.target_potential.len()))
        .map(store)
        .collect();
    Piece { rows: rows.to_vec(), columns, peaks, entries }
}

pub(super) struct Truncated {
    pieces: Vec<Piece>,
    pub(super) work: f64,
}

impl Truncated {
    pub(super) fn pass(&self, scalings: &Scalings<'_>) -> PassSums {
        let targets = scalings.factors.len();
        // A block must do far more work than it takes to wake a thread and to merge its column sums.
        let count = ((self.work / (200 * targets + 100_000) as f64) as usize).clamp(1, MOST_BLOCKS);
        let work = |pieces: &mut &[Piece]| {
            let (mut rows, mut peaks) = (Vec::new(), Vec::new());
            for piece in *pieces {
                rows.extend_from_slice(&piece.rows);
                peaks.extend_from_slice(&piece.peaks);
            }
            scalings.sums(&rows, &peaks, |weights, power, row_sums, columns| {
                let (mut factors, mut sums, mut first) = (Vec::new(), Vec::new(), 0);
                for piece in *pieces {
                    factors.clear();
                    factors.extend(piece.columns.iter().map(|&column| scalings.factors[column]));
                    factors.resize(padded(factors.len()), 0.0);
                    sums.clear();
                    sums.resize(factors.len(), 0.0);
                    let (weights, row_sums) = (&weights[first..], &mut row_sums[first..]);
                    scaling_sweep(&piece.entries, &factors, weights, power, row_sums, &mut sums);
                    piece
                        .columns
                        .iter()
                        .zip(&sums)
                        .for_each(|(&column, sum)| columns[column] += sum);
                    first += piece.rows.len();
                }
            })
        };
        let blocks = self.pieces.chunks(self.pieces.len().div_ceil(count).max(1));
        Blocks::threaded_if(count > 1)
            .fold(blocks, work, |first, second| first + second)
            .unwrap_or_default()
    }
}
