//! The scale of costs that are too sparse for a sample of rows and columns to meet them.

use super::SparseCosts;
use crate::default_epsilon::{self, MEDIAN_SAMPLE, typical_size};
use crate::{Costs, Marginals};

/// Row and column means are removed in turn, until a round changes the squared residuals by this share.
const SETTLED: f64 = 0.1;
const MOST_ROUNDS: usize = 20;

impl SparseCosts {
    /// Whether the sample of the dense rule holds enough pairs in each row.
    fn is_well_sampled(&self) -> bool {
        let (sources, targets) = self.shape();
        sources.max(targets) <= 384 || 32 * self.count() >= sources * targets
    }

    fn live_pairs<'a>(
        &'a self,
        marginals: &'a Marginals,
        step: usize,
    ) -> impl Iterator<Item = (usize, usize, f64)> {
        let (a, b) = (marginals.source_shares(), marginals.target_shares());
        (0..a.len()).filter(|&row| a[row] > 0.0).step_by(step).flat_map(move |row| {
            let (columns, costs) = self.row(row);
            let pairs = columns.iter().zip(costs).map(move |(&j, &cost)| (row, j as usize, cost));
            pairs.filter(|pair| b[pair.1] > 0.0)
        })
    }

    fn sample<'a>(&'a self, marginals: &'a Marginals) -> impl Iterator<Item = (usize, usize, f64)> {
        self.live_pairs(marginals, self.count() / MEDIAN_SAMPLE + 1)
    }

    pub(super) fn typical_cost(&self, marginals: &Marginals) -> f64 {
        if self.is_well_sampled() {
            return default_epsilon::typical_cost(self, marginals);
        }
        typical_size(self.sample(marginals).map(|pair| pair.2))
    }

    pub(super) fn default_epsilon(&self, marginals: &Marginals) -> f64 {
        if self.is_well_sampled() {
            return default_epsilon::default_epsilon(self, marginals);
        }
        let (sources, targets) = self.shape();
        let mut offsets = [vec![0.0; sources], vec![0.0; targets]];
        let residual = |offsets: &[Vec<f64>; 2], (i, j, cost): (usize, usize, f64)| {
            cost - offsets[0][i] - offsets[1][j]
        };
        let (mut sample, mut squares) = (Vec::new(), f64::INFINITY);
        for _ in 0..MOST_ROUNDS {
            for side in 0..2 {
                let mut sums = vec![(0.0, 0.0); offsets[side].len()];
                self.live_pairs(marginals, 1).for_each(|pair| {
                    let sum: &mut (f64, f64) = &mut sums[[pair.0, pair.1][side]];
                    *sum = (sum.0 + residual(&offsets, pair), sum.1 + 1.0);
                });
                let pairs = offsets[side].iter_mut().zip(sums);
                pairs.for_each(|(offset, (sum, count))| *offset += sum / count.max(1.0));
            }
            sample = self.sample(marginals).map(|pair| residual(&offsets, pair)).collect();
            let before = std::mem::replace(&mut squares, sinkbridge_simd::dot(&sample, &sample));
            if squares >= (1.0 - SETTLED) * before {
                break;
            }
        }
        default_epsilon::of_residuals(sample, self.typical_cost(marginals))
    }
}
