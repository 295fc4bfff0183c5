//! Exact work on sparse costs, row by row.

use std::ops::Range;

use sinkbridge_simd::exp_in_place;

use super::{RUN, SparseCosts, runs};
use crate::parallel::joined;
use crate::problem::marginals::masked;
use crate::problem::tilt::RunningTilt;
use crate::{Costs, ExactPass, Iterate, PassSums, Selection};

impl SparseCosts<'_> {
    pub(super) fn fold<T: Send + Default>(
        &self,
        work: impl Fn(Range<usize>) -> T + Sync,
        merge: impl Fn(T, T) -> T + Sync,
    ) -> T {
        let blocks = self.blocks();
        let items = runs(0..self.shape().0, blocks.rows);
        blocks.fold(items, |rows| work(rows.clone()), merge).unwrap_or_default()
    }

    /// For each pair of `rows`, g_j − C_ij less the peak of its row; and those peaks.
    pub(super) fn differences(
        &self,
        rows: Range<usize>,
        potential: &[f64],
    ) -> (Vec<f64>, Vec<f64>) {
        let span = self.span(rows.clone());
        let pairs = self.columns[span.clone()].iter().zip(&self.costs[span.clone()]);
        let mut differences = Vec::from_iter(pairs.map(|(&j, cost)| potential[j as usize] - cost));
        let peaks = rows.map(|row| {
            let of_row =
                &mut differences[self.starts[row] - span.start..self.starts[row + 1] - span.start];
            let peak =
                of_row.iter().fold(f64::NEG_INFINITY, |peak, &x| if x > peak { x } else { peak });
            of_row.iter_mut().for_each(|difference| *difference -= peak.max(f64::MIN));
            peak
        });
        let peaks = peaks.collect();
        (differences, peaks)
    }

    /// An exact pass. With a `selection` it also lists entries of the plan, until a block of rows has too many.
    pub(super) fn pass(
        &self,
        iterate: Iterate<'_>,
        selection: Option<Selection>,
    ) -> (ExactPass, Vec<(usize, usize, f64)>) {
        let Iterate { epsilon, source_weights: a, target_weights: b, .. } = iterate;
        let g = masked(iterate.target_potential, b);
        let work = |rows: Range<usize>| {
            let mut sums = PassSums { columns: vec![0.0; b.len()], ..PassSums::default() };
            let (mut potential, mut listed) = (Vec::with_capacity(rows.len()), Vec::new());
            let mut tilt = RunningTilt::new(iterate.tilt);
            for run in runs(rows.clone(), RUN) {
                let ((mut entries, peaks), span) =
                    (self.differences(run.clone(), &g), self.span(run.clone()));
                entries.iter_mut().for_each(|difference| *difference /= epsilon);
                exp_in_place(&mut entries);
                let weighed = entries.iter_mut().zip(&self.columns[span.clone()]);
                weighed.for_each(|(entry, &j)| *entry *= b[j as usize]);
                for (row, peak) in run.zip(peaks) {
                    let (columns, costs) = self.row(row);
                    let entries = &entries[self.starts[row] - span.start..][..costs.len()];
                    let mass: f64 = entries.iter().sum();
                    if peak == f64::NEG_INFINITY {
                        potential.push(f64::NAN);
                        continue;
                    }
                    let soft_minimum = -peak - epsilon * mass.ln();
                    let weight = tilt.weigh(a[row], soft_minimum, &mut sums);
                    potential.push(soft_minimum);
                    let factor = weight / mass;
                    for ((&j, cost), entry) in columns.iter().zip(costs).zip(entries) {
                        let (j, moved) = (j as usize, factor * entry);
                        sums.columns[j] += moved;
                        sums.transport_cost += moved * cost;
                        if let Some(Selection { least_share, most, .. }) = selection
                            && listed.len() <= most
                            && moved > least_share * weight.min(b[j])
                        {
                            listed.push((row, j, moved));
                        }
                    }
                }
            }
            (tilt.finish(sums, &Vec::from_iter(rows), &potential, &iterate), potential, listed)
        };
        let (sums, source_potential, listed) =
            self.fold(work, |x, y| (x.0 + y.0, joined(x.1, y.1), joined(x.2, y.2)));
        (ExactPass { sums, source_potential, ..ExactPass::default() }, listed)
    }
}
