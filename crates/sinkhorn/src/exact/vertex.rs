//! The plan of an exact solution, which is kept as a list of its pairs.

use super::pricing::rounding;
use crate::problem::marginals::compensated_sum;
use crate::{Costs, Solution};

/// For each source, the few targets that it sends to, and the share of its mass that each gets. A source without weight has the
/// target that it would choose, if it has any.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Vertex {
    /// Where the pairs of each source begin, and where those of the last end.
    starts: Vec<usize>,
    targets: Vec<u32>,
    shares: Vec<f64>,
    /// A bound on |C − f − g| at these pairs, beyond the rounding of f and g.
    pub(crate) precision: f64,
}

impl Vertex {
    /// The plan for so many `sources` whose `pairs` each have a source, a target and a positive mass.
    pub(crate) fn new(sources: usize, mut pairs: Vec<(u32, u32, f64)>, precision: f64) -> Self {
        pairs.sort_unstable_by_key(|&(source, target, _)| (source, target));
        let (mut starts, mut shares) =
            (Vec::with_capacity(sources + 1), Vec::with_capacity(pairs.len()));
        for row in pairs.chunk_by(|x, y| x.0 == y.0) {
            starts.resize(row[0].0 as usize + 1, shares.len());
            let first = shares.len();
            shares.extend(row.iter().map(|pair| pair.2));
            let total = compensated_sum(&shares[first..]);
            shares[first..].iter_mut().for_each(|share| *share /= total);
        }
        starts.resize(sources + 1, shares.len());
        Self { starts, targets: pairs.iter().map(|pair| pair.1).collect(), shares, precision }
    }

    /// The plan with these very `shares`, which [`pairs`](Self::pairs) gave. Scaling them again could change their last bits.
    pub(crate) fn restored(sources: usize, pairs: Vec<(u32, u32, f64)>, precision: f64) -> Self {
        Self {
            shares: pairs.iter().map(|pair| pair.2).collect(),
            ..Self::new(sources, pairs, precision)
        }
    }

    /// The targets of a `source` in rising order, and their shares.
    pub(crate) fn row(&self, source: usize) -> (&[u32], &[f64]) {
        let span = self.starts[source]..self.starts[source + 1];
        (&self.targets[span.clone()], &self.shares[span])
    }

    /// The source, the target and the share of each pair, in order.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (u32, u32, f64)> {
        (0..self.starts.len() - 1).flat_map(|source| {
            let (targets, shares) = self.row(source);
            targets.iter().zip(shares).map(move |(&target, &share)| (source as u32, target, share))
        })
    }

    /// Whether the potentials of the `solution` add up to these `costs` on the pairs of some `sources`.
    pub(crate) fn is_tight(
        &self,
        solution: &Solution,
        costs: &dyn Costs,
        sources: &[usize],
    ) -> bool {
        let mut is_tight = true;
        costs.visit_rows(sources, &mut |at, costs| {
            for &target in self.row(sources[at]).0 {
                let (f, g) = (
                    solution.source_potential[sources[at]],
                    solution.target_potential[target as usize],
                );
                // The margin is for costs that another machine or another route has rounded otherwise.
                is_tight &= (costs[target as usize] - f - g).abs()
                    <= 1e3 * (self.precision + rounding(f) + rounding(g));
            }
        });
        is_tight
    }

    /// The plan from so many `targets` back to the sources, which have these `weights`.
    pub(crate) fn transposed(&self, weights: &[f64], targets: usize) -> Self {
        let pairs = self
            .pairs()
            .map(|(source, target, share)| (target, source, share * weights[source as usize]));
        Self::new(targets, pairs.filter(|pair| pair.2 > 0.0).collect(), self.precision)
    }
}
