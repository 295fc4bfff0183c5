//! Passes over the allowed pairs alone.

use std::ops::Range;

use sinkbridge_simd::{exp_in_place, store_gibbs_row};

use super::SparseCosts;
use crate::blocks::{GATHER_WORK, joined, lowest};
use crate::default_epsilon::median;
use crate::geometry::check_minima;
use crate::marginals::masked;
use crate::scalings::{DRIFT_LIMIT, Scalings};
use crate::tilt::Leaning;
use crate::{
    Costs, Error, ExactPass, Geometry, Iterate, Marginals, PassSums, Solution, SparsePlan, Survey,
};

/// Exponentials are taken for so many rows at once, since one row is too short for vectors.
const RUN: usize = 256;

/// Passes over [`SparseCosts`] on the current rayon pool, with a stored kernel of 4 bytes a pair.
pub struct Sparse<'a> {
    costs: &'a SparseCosts,
    kernel: Vec<f32>,
    /// The greatest g_j − C_ij of each row.
    peaks: Vec<f64>,
    /// The g and ε of the kernel.
    absorbed: Vec<f64>,
    epsilon: f64,
}

fn runs(rows: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(length).map(move |first| first..rows.end.min(first + length))
}

impl SparseCosts {
    fn fold<T: Send + Default>(
        &self,
        work: impl Fn(Range<usize>) -> T + Sync,
        merge: impl Fn(T, T) -> T + Sync,
    ) -> T {
        let blocks = self.blocks();
        let items = runs(0..self.shape().0, blocks.rows);
        blocks.fold(items, |rows| work(rows.clone()), merge).unwrap_or_default()
    }

    /// For each pair of `rows`, g_j − C_ij less the peak of its row; and those peaks.
    fn surpluses(&self, rows: Range<usize>, potential: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let span = self.span(rows.clone());
        let pairs = self.columns[span.clone()].iter().zip(&self.costs[span.clone()]);
        let mut surpluses = Vec::from_iter(pairs.map(|(&j, cost)| potential[j as usize] - cost));
        let peaks = rows.map(|row| {
            let own =
                &mut surpluses[self.starts[row] - span.start..self.starts[row + 1] - span.start];
            let peak =
                own.iter().fold(f64::NEG_INFINITY, |peak, &x| if x > peak { x } else { peak });
            own.iter_mut().for_each(|surplus| *surplus -= peak.max(f64::MIN));
            peak
        });
        let peaks = peaks.collect();
        (surpluses, peaks)
    }

    /// An exact pass, which lists the entries with at least `least_share` of their lesser weight.
    fn pass(
        &self,
        iterate: Iterate<'_>,
        least_share: f64,
    ) -> (ExactPass, Vec<(usize, usize, f64)>) {
        let Iterate { epsilon, source_weights: a, target_weights: b, .. } = iterate;
        let g = masked(iterate.target_potential, b);
        let work = |rows: Range<usize>| {
            let work = 3.0 * GATHER_WORK * self.span(rows.clone()).len() as f64;
            let mut sums = PassSums { columns: vec![0.0; b.len()], work, ..PassSums::default() };
            let (mut potential, mut listed) = (Vec::with_capacity(rows.len()), Vec::new());
            let mut leaning = Leaning::new(iterate.tilt);
            for run in runs(rows.clone(), RUN) {
                let ((mut entries, peaks), span) =
                    (self.surpluses(run.clone(), &g), self.span(run.clone()));
                entries.iter_mut().for_each(|surplus| *surplus /= epsilon);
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
                    let own = -peak - epsilon * mass.ln();
                    let weight = leaning.weigh(a[row], own, &mut sums);
                    potential.push(own);
                    let factor = weight / mass;
                    for ((&j, cost), entry) in columns.iter().zip(costs).zip(entries) {
                        let (j, moved) = (j as usize, factor * entry);
                        sums.columns[j] += moved;
                        sums.transport_cost += moved * cost;
                        if least_share.is_finite() && moved > least_share * weight.min(b[j]) {
                            listed.push((row, j, moved));
                        }
                    }
                }
            }
            (leaning.finish(sums, &Vec::from_iter(rows), &potential, &iterate), potential, listed)
        };
        let (sums, source_potential, listed) =
            self.fold(work, |x, y| (x.0 + y.0, joined(x.1, y.1), joined(x.2, y.2)));
        (ExactPass { sums, source_potential, uncertainty: 0.0 }, listed)
    }
}

impl<'a> Sparse<'a> {
    /// The geometry of `costs`.
    pub fn new(costs: &'a SparseCosts) -> Self {
        Self { costs, kernel: Vec::new(), peaks: Vec::new(), absorbed: Vec::new(), epsilon: 0.0 }
    }

    fn absorb(&mut self, iterate: Iterate<'_>) {
        let (costs, blocks) = (self.costs, self.costs.blocks());
        self.absorbed = masked(iterate.target_potential, iterate.target_weights);
        self.epsilon = iterate.epsilon;
        self.kernel.resize(costs.count(), 0.0);
        let mut rest = &mut self.kernel[..];
        let items = runs(0..costs.shape().0, 16 * RUN).map(|rows| {
            let own = rest.split_off_mut(..costs.span(rows.clone()).len());
            (rows, own.unwrap_or_default())
        });
        let store = |(rows, kernel): &mut (Range<usize>, &mut [f32])| {
            let (surpluses, peaks) = costs.surpluses(rows.clone(), &self.absorbed);
            let zeros = vec![0.0; kernel.len()];
            store_gibbs_row(kernel, &surpluses, &zeros, 0.0, iterate.epsilon.recip());
            peaks
        };
        self.peaks = blocks.fold(items, store, joined).unwrap_or_default();
    }
}

impl Geometry for Sparse<'_> {
    fn shape(&self) -> (usize, usize) {
        self.costs.shape()
    }

    fn survey(&mut self, marginals: &Marginals) -> Result<Survey, Error> {
        marginals.check_shape(self.shape())?;
        let (a, b, costs) = (marginals.source_shares(), marginals.target_shares(), self.costs);
        let present = masked(&vec![0.0; b.len()], b);
        let look = |rows: Range<usize>| {
            let (mut minima, mut stranded, mut greatest) =
                (vec![f64::INFINITY; b.len()], Vec::new(), 0.0f64);
            for run in runs(rows, RUN) {
                let ((surpluses, peaks), first) =
                    (costs.surpluses(run.clone(), &present), costs.starts[run.start]);
                for (row, peak) in run.zip(peaks).filter(|&(row, _)| a[row] > 0.0) {
                    stranded.extend(peak.is_infinite().then_some(row));
                    for (&j, surplus) in
                        costs.row(row).0.iter().zip(&surpluses[costs.starts[row] - first..])
                    {
                        minima[j as usize] = minima[j as usize].min(-surplus);
                        greatest =
                            if surplus.is_finite() { greatest.max(-surplus) } else { greatest };
                    }
                }
            }
            (minima, stranded, greatest)
        };
        let (minima, stranded, greatest_cost) =
            costs.fold(look, |x, y| (lowest(x.0, y.0), joined(x.1, y.1), x.2.max(y.2)));
        let target_potential = Survey::start(stranded, minima, marginals)?;
        let start = masked(&target_potential, b);
        let rows = (0..a.len()).filter(|&row| a[row] > 0.0).step_by(a.len() / 256 + 1);
        let reduced = rows.flat_map(|row| costs.surpluses(row..row + 1, &start).0);
        let mut reduced = Vec::from_iter(reduced.filter(|x| x.is_finite()).map(|surplus| -surplus));
        let forbids_pairs = costs.count() / b.len() < a.len();
        Ok(Survey {
            target_potential,
            typical_cost: median(&mut reduced),
            greatest_cost,
            forbids_pairs,
        })
    }

    fn default_epsilon(&mut self, marginals: &Marginals) -> Result<f64, Error> {
        marginals.check_shape(self.shape())?;
        Ok(self.costs.default_epsilon(marginals))
    }

    fn typical_cost(&mut self, marginals: &Marginals) -> Result<f64, Error> {
        marginals.check_shape(self.shape())?;
        Ok(self.costs.typical_cost(marginals))
    }

    fn pass(&mut self, iterate: Iterate<'_>) -> Result<PassSums, Error> {
        iterate.check(self.shape())?;
        let is_same_stage = self.epsilon == iterate.epsilon;
        let kept = is_same_stage.then(|| Scalings::since(&self.absorbed, DRIFT_LIMIT, iterate));
        let scalings = kept.flatten().unwrap_or_else(|| {
            self.absorb(iterate);
            Scalings::fresh(iterate)
        });
        let (costs, factors) = (self.costs, &scalings.factors[..]);
        let work = |rows: Range<usize>| {
            let rows = Vec::from_iter(rows.filter(|&row| iterate.source_weights[row] > 0.0));
            let peaks = Vec::from_iter(rows.iter().map(|&row| self.peaks[row]));
            let pairs = |row: usize| {
                let span = costs.span(row..row + 1);
                let pairs = costs.columns[span.clone()].iter().zip(&self.kernel[span]);
                pairs.map(|(&column, &entry)| (column as usize, f64::from(entry)))
            };
            scalings.sums(&rows, &peaks, |weights, power, row_sums, columns| {
                // Two loops, so that each reads one array out of order, which then stays in cache.
                for (&row, sum) in rows.iter().zip(&mut *row_sums) {
                    *sum = pairs(row).map(|(column, entry)| entry * factors[column]).sum();
                }
                for ((&row, sum), weight) in rows.iter().zip(&*row_sums).zip(weights) {
                    let factor =
                        weight * if power == 0.0 { sum.recip() } else { sum.powf(power - 1.0) };
                    pairs(row).for_each(|(column, entry)| columns[column] += factor * entry);
                }
            })
        };
        let sums = costs.fold(work, |first, second| first + second);
        Ok(scalings.finish(sums, GATHER_WORK * costs.count() as f64))
    }

    fn exact_pass(&mut self, iterate: Iterate<'_>) -> Result<ExactPass, Error> {
        iterate.check(self.shape())?;
        Ok(self.costs.pass(iterate, f64::INFINITY).0)
    }

    fn sparse_plan(
        &mut self,
        iterate: Iterate<'_>,
        least_share: f64,
        most: usize,
    ) -> Result<Option<SparsePlan>, Error> {
        iterate.check(self.shape())?;
        let (ExactPass { sums, .. }, entries) = self.costs.pass(iterate, least_share);
        Ok((entries.len() <= most).then_some(SparsePlan {
            entries,
            columns: sums.columns,
            work: sums.work,
        }))
    }

    fn soft_column_minima(
        &mut self,
        epsilon: f64,
        source_weights: &[f64],
        source_potential: &[f64],
        targets: &[usize],
    ) -> Result<Vec<f64>, Error> {
        check_minima([source_weights, source_potential], targets, self.shape())?;
        // For each wanted column, its least cost so far and its sum relative to that.
        let mut found = vec![None; self.costs.targets];
        targets.iter().for_each(|&target| found[target] = Some((f64::INFINITY, 0.0)));
        for (row, column, cost) in self.costs.pairs().filter(|pair| source_weights[pair.0] > 0.0) {
            if let Some((least, sum)) = &mut found[column] {
                let cost = cost - source_potential[row];
                let lower = cost.min(*least);
                let term = |cost: f64| ((lower - cost) / epsilon).exp();
                (*least, *sum) = (lower, *sum * term(*least) + source_weights[row] * term(cost));
            }
        }
        let soften = |(least, sum): (f64, f64)| {
            if sum > 0.0 { least - epsilon * sum.ln() } else { f64::NAN }
        };
        Ok(targets.iter().map(|&target| found[target].map_or(f64::NAN, soften)).collect())
    }

    fn plan_marginals(
        &mut self,
        solution: &Solution,
        exact_sums: bool,
    ) -> Result<Option<[Vec<f64>; 2]>, Error> {
        Ok(Some(solution.plan(self.costs)?.marginal_shares(exact_sums)))
    }
}
