//! The entries that are 0 in every plan. Mass can be put on a pair only if it can come back round, so they
//! are the pairs between different strong components of the moves that one plan allows.

use super::flow::Flow;
use crate::driver::promise::point_excess;
use crate::{Costs, Error, Marginals, Solution, SparseCosts, Start};

/// Mass on a pair is rounding if it is below this share of the lesser of its weights.
const CRUMB: f64 = 1e-11;
const UNSEEN: usize = usize::MAX;

pub(super) struct Components {
    /// That of each row and then each column. A pair never leads to a higher one.
    labels: Vec<usize>,
    sizes: Vec<usize>,
    sources: usize,
}

impl Components {
    /// Tarjan's search, without recursion.
    pub(super) fn of(flow: &Flow<'_>, marginals: &Marginals) -> Self {
        let shares = [marginals.source_shares(), marginals.target_shares()].concat();
        let (mut labels, mut sizes) = (vec![UNSEEN; shares.len()], Vec::new());
        // The place in `open` of the earliest node that each is known to reach.
        let (mut earliest, mut open) = (vec![UNSEEN; shares.len()], Vec::new());
        for root in 0..shares.len() {
            // Each node on the path, its next neighbour and its own place.
            let mut path = Vec::from_iter((earliest[root] == UNSEEN).then_some((root, 0, 0)));
            while let Some((node, next, place)) = path.pop() {
                if earliest[node] == UNSEEN {
                    earliest[node] = place;
                    open.push(node);
                }
                if next == flow.degree(node) || shares[node] == 0.0 {
                    if earliest[node] == place {
                        sizes.push(open.len() - place);
                        open.drain(place..).for_each(|member| labels[member] = sizes.len() - 1);
                    }
                    continue;
                }
                match flow.step(node, next, |row| CRUMB * shares[row].min(shares[node])) {
                    Some(other) if earliest[other] == UNSEEN => {
                        path.extend([(node, next, place), (other, 0, open.len())]);
                        continue;
                    }
                    Some(other) if labels[other] == UNSEEN => {
                        earliest[node] = earliest[node].min(earliest[other]);
                    }
                    _ => {}
                }
                path.push((node, next + 1, place));
            }
        }
        Self { labels, sizes, sources: marginals.shape().0 }
    }

    /// A point that is alone has no weight, or too little to have been placed. It keeps its pairs.
    fn is_forced_zero(&self, row: usize, column: usize) -> bool {
        let (from, to) = (self.labels[row], self.labels[self.sources + column]);
        from != to && self.sizes[from] > 1 && self.sizes[to] > 1
    }

    /// The other pairs, unless they are all.
    pub(super) fn without_forced_zeros(
        &self,
        costs: &SparseCosts,
    ) -> Result<Option<SparseCosts<'static>>, Error> {
        let kept = || costs.pairs().filter(|&(row, column, _)| !self.is_forced_zero(row, column));
        (kept().count() < costs.count())
            .then(|| SparseCosts::new(costs.shape(), kept()))
            .transpose()
    }

    /// `marginals` in which the columns of each component hold exactly its rows.
    pub(super) fn rebalanced(&self, marginals: &Marginals) -> Marginals {
        let (mut totals, mut met) = (vec![[0.0; 2]; self.sizes.len()], marginals.clone());
        let (rows, columns) = self.labels.split_at(self.sources);
        rows.iter()
            .zip(marginals.source_shares())
            .for_each(|(&label, share)| totals[label][0] += share);
        columns
            .iter()
            .zip(marginals.target_shares())
            .for_each(|(&label, share)| totals[label][1] += share);
        for (share, &label) in
            met.target.shares.iter_mut().zip(columns).filter(|(_, label)| self.sizes[**label] > 1)
        {
            *share *= totals[label][0] / totals[label][1];
        }
        met
    }

    /// Whether some point is far from its own weight in `marginals`: as a column of those that can be `met`, or
    /// because it is alone, and so has no mass placed.
    pub(super) fn wrongs_a_point(&self, marginals: &Marginals, met: &Marginals) -> bool {
        let [wanted, found] =
            [marginals, met].map(|own| own.source_shares().iter().chain(own.target_shares()));
        found.zip(wanted).zip(&self.labels).any(|((&found, &wanted), &label)| {
            point_excess(if self.sizes[label] > 1 { found } else { 0.0 }, wanted) > 1.0
        })
    }

    /// A start for all the `costs`, from the `solution` without the forced zeros. The potential of each
    /// component moves, which changes nothing within it, until what it receives from the others is far
    /// below the `tolerance`.
    pub(super) fn separated(
        &self,
        costs: &SparseCosts,
        solution: &Solution,
        tolerance: f64,
    ) -> Start {
        let Solution { source_potential: f, target_potential: g, epsilon, marginals, .. } =
            solution;
        let gap = epsilon * (marginals.target.total.ln() - (1e-3 * tolerance).min(1e-12).ln());
        let (mut shifts, mut rows) =
            (vec![0.0f64; self.sizes.len()], Vec::from_iter(0..self.sources));
        rows.sort_unstable_by_key(|&row| std::cmp::Reverse(self.labels[row]));
        for row in rows {
            let (columns, costs) = costs.row(row);
            for (column, cost) in columns.iter().map(|&column| column as usize).zip(costs) {
                if self.is_forced_zero(row, column) {
                    let most = shifts[self.labels[row]] - (f[row] + g[column] - cost) - gap;
                    let shift = &mut shifts[self.labels[self.sources + column]];
                    *shift = shift.min(most);
                }
            }
        }
        let moved = g.iter().zip(&self.labels[self.sources..]).map(|(g, &label)| g + shifts[label]);
        Start { potential: moved.collect(), epsilon: solution.fitted_epsilon }
    }
}
