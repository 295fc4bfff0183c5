//! Passes over the allowed pairs alone.

mod conjugate;
mod kernel;
mod rows;

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};

use sinkbridge_kernels::Error as InputError;

use self::kernel::Kernel;
use crate::geometry::minima;
use crate::geometry::scalings::{DRIFT_LIMIT, Scalings};
use crate::parallel::{GATHER_WORK, joined, lowest};
use crate::problem::marginals::{masked, support};
use crate::problem::median::median;
use crate::{
    Costs, Error, ExactPass, Geometry, Iterate, Marginals, NewtonSteps, NewtonSystem, PassReport,
    PassSums, Selection, Solution, SparseCosts, SparsePlan, Survey,
};

/// With fewer pairs a factorisation is faster than conjugate gradients, so the geometry offers no directions.
const LEAST_ITERATED_PAIRS: usize = 1 << 16;
/// The factorisation of a plan with more entries would take too much memory.
const MOST_FACTORED_ENTRIES: usize = 1 << 21;
/// Once a Newton direction has taken so many products, it pays to truncate the kernel for the later ones.
const TRUNCATED_FROM: usize = 10;

/// An exact pass takes about as long as this many sweeps of the stored kernel.
const EXACT_SWEEPS: f64 = 3.0;

/// Exponentials are taken for so many rows at once, since one row is too short for vectors.
const RUN: usize = 256;

/// The `rows` in consecutive ranges of at most this `length`.
fn runs(rows: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(length).map(move |first| first..rows.end.min(first + length))
}

/// Passes over [`SparseCosts`] on the current rayon pool, with a stored kernel of 8 bytes a pair.
pub(crate) struct Sparse<'a> {
    costs: &'a SparseCosts<'a>,
    kernel: Kernel,
    /// The g and the ε for which the kernel was stored.
    absorbed: Vec<f64>,
    epsilon: Option<f64>,
    last_work: f64,
    /// The sums of the rows in the last pass.
    row_sums: Vec<f64>,
    /// The products that the slowest Newton direction has taken.
    most_products: usize,
}

impl<'a> Sparse<'a> {
    /// The geometry of `costs`.
    pub(crate) fn new(costs: &'a SparseCosts<'a>) -> Self {
        Self {
            costs,
            kernel: Kernel::new(costs),
            absorbed: Vec::new(),
            epsilon: None,
            last_work: 0.0,
            row_sums: Vec::new(),
            most_products: 0,
        }
    }

    /// Stores the kernel afresh if `iterate` is too far from it.
    fn scalings<'i>(&mut self, iterate: Iterate<'i>) -> Result<Scalings<'i>, Error> {
        iterate.check(self.costs.shape())?;
        let is_same_stage = self.epsilon == Some(iterate.epsilon);
        let kept = is_same_stage.then(|| Scalings::since(&self.absorbed, DRIFT_LIMIT, iterate));
        Ok(kept.flatten().unwrap_or_else(|| {
            self.absorbed = masked(iterate.target_potential, iterate.target_weights);
            self.epsilon = Some(iterate.epsilon);
            self.kernel.absorb(self.costs, &self.absorbed, iterate.epsilon);
            Scalings::fresh(iterate)
        }))
    }

    fn sweep_work(&self) -> f64 {
        GATHER_WORK * self.costs.count() as f64
    }
}

impl Geometry for Sparse<'_> {
    fn costs(&self) -> &dyn Costs {
        self.costs
    }

    fn survey(&mut self, marginals: &Marginals) -> Result<Survey, Error> {
        marginals.check_shape(self.costs.shape())?;
        let (a, b, costs) = (marginals.source_shares(), marginals.target_shares(), self.costs);
        let present = masked(&vec![0.0; b.len()], b);
        let look = |rows: Range<usize>| {
            let (mut minima, mut stranded, mut greatest) =
                (vec![f64::INFINITY; b.len()], Vec::new(), 0.0f64);
            for run in runs(rows, RUN) {
                let ((differences, peaks), first) =
                    (costs.differences(run.clone(), &present), costs.starts[run.start]);
                for (row, peak) in run.zip(peaks).filter(|&(row, _)| a[row] > 0.0) {
                    stranded.extend(peak.is_infinite().then_some(row));
                    for (&j, difference) in
                        costs.row(row).0.iter().zip(&differences[costs.starts[row] - first..])
                    {
                        minima[j as usize] = minima[j as usize].min(-difference);
                        greatest = if difference.is_finite() {
                            greatest.max(-difference)
                        } else {
                            greatest
                        };
                    }
                }
            }
            (minima, stranded, greatest)
        };
        let (minima, stranded, row_range) =
            costs.fold(look, |x, y| (lowest(x.0, y.0), joined(x.1, y.1), x.2.max(y.2)));
        let target_potential = Survey::start(stranded, minima, marginals)?;
        let start = masked(&target_potential, b);
        let rows = (0..a.len()).filter(|&row| a[row] > 0.0).step_by(a.len() / 256 + 1);
        let reduced = rows.flat_map(|row| costs.differences(row..row + 1, &start).0);
        let mut reduced =
            Vec::from_iter(reduced.filter(|x| x.is_finite()).map(|difference| -difference));
        let forbids_pairs = costs.count() / b.len() < a.len();
        Ok(Survey {
            target_potential,
            typical_reduced_cost: median(&mut reduced),
            row_range,
            forbids_pairs,
        })
    }

    fn pass(&mut self, iterate: Iterate<'_>) -> Result<PassSums, Error> {
        let (scalings, rows) = (self.scalings(iterate)?, support(iterate.source_weights));
        self.row_sums.resize(iterate.source_weights.len(), 0.0);
        let (kernel, all_sums) = (&self.kernel, &mut self.row_sums);
        let peaks = Vec::from_iter(rows.iter().map(|&row| kernel.peaks[row]));
        let sums = scalings.sums(&rows, &peaks, |weights, power, row_sums, columns| {
            kernel.product::<0>(&scalings.factors, all_sums, |entry| entry, |_, _| 0.0);
            let mut scaled = vec![0.0; all_sums.len()];
            for ((&row, sum), weight) in rows.iter().zip(row_sums).zip(weights) {
                *sum = all_sums[row];
                scaled[row] =
                    if power == 0.0 { weight / *sum } else { weight * sum.powf(power - 1.0) };
            }
            kernel.product::<1>(&scaled, columns, |entry| entry, |_, _| 0.0);
        });
        self.last_work = self.sweep_work();
        Ok(scalings.finish(sums))
    }

    fn exact_pass(&mut self, iterate: Iterate<'_>) -> Result<ExactPass, Error> {
        iterate.check(self.costs.shape())?;
        self.last_work = EXACT_SWEEPS * self.sweep_work();
        Ok(self.costs.pass(iterate, None).0)
    }

    fn soft_column_minima(
        &mut self,
        epsilon: f64,
        source_weights: &[f64],
        source_potential: &[f64],
        targets: &[usize],
    ) -> Result<Vec<f64>, Error> {
        minima::check(self.costs.shape(), source_weights, source_potential, targets)?;
        // For each wanted column, its least cost so far and its sum relative to that.
        let mut found = HashMap::<_, _>::from_iter(
            targets.iter().map(|&target| (target, (f64::INFINITY, 0.0))),
        );
        let mut is_wanted = vec![false; self.costs.targets];
        targets.iter().for_each(|&target| is_wanted[target] = true);
        let wanted = self
            .costs
            .pairs()
            .filter(|&(row, column, _)| is_wanted[column] && source_weights[row] > 0.0);
        wanted.for_each(|(row, column, cost)| {
            let (cost, (least, sum)) =
                (cost - source_potential[row], found.entry(column).or_default());
            let lower = cost.min(*least);
            let term = |cost: f64| ((lower - cost) / epsilon).exp();
            (*least, *sum) = (lower, *sum * term(*least) + source_weights[row] * term(cost));
        });
        let soften = |(least, sum): (f64, f64)| {
            if sum > 0.0 { least - epsilon * sum.ln() } else { f64::NAN }
        };
        Ok(targets.iter().map(|target| soften(found[target])).collect())
    }

    fn plan_marginals(
        &mut self,
        solution: &Solution,
        exact_sums: bool,
    ) -> Result<Option<[Vec<f64>; 2]>, Error> {
        Ok(Some(solution.plan(self.costs)?.marginal_shares(exact_sums)))
    }

    fn newton(&mut self) -> Option<&mut dyn NewtonSteps> {
        Some(self)
    }
}

impl NewtonSteps for Sparse<'_> {
    fn take_report(&mut self) -> PassReport {
        PassReport { work: self.last_work, curvature: None }
    }

    fn sparse_plan(
        &mut self,
        iterate: Iterate<'_>,
        selection: Selection,
    ) -> Result<Option<SparsePlan>, Error> {
        iterate.check(self.costs.shape())?;
        // The rows are short already, and conjugate gradients take over where a factor is too dear.
        if selection.per_row.is_some() {
            return Ok(None);
        }
        let most = selection.most.clamp(1, MOST_FACTORED_ENTRIES);
        let (ExactPass { sums, .. }, entries) =
            self.costs.pass(iterate, Some(Selection { most, ..selection }));
        Ok((entries.len() <= most).then_some(SparsePlan {
            entries,
            columns: sums.columns,
            work: EXACT_SWEEPS * self.sweep_work(),
        }))
    }

    fn direction(
        &mut self,
        iterate: Iterate<'_>,
        system: NewtonSystem<'_>,
        observer: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> Result<Option<(Vec<f64>, f64)>, Error> {
        if self.costs.count() < LEAST_ITERATED_PAIRS || self.row_sums.is_empty() {
            return Ok(None);
        }
        InputError::check_size(
            "the residuals",
            "entries",
            system.residuals.len(),
            self.costs.targets,
        )?;
        InputError::check_size("the sums", "columns", system.columns.len(), self.costs.targets)?;
        let scalings = self.scalings(iterate)?;
        let (direction, products) = conjugate::solve(
            &self.kernel,
            &scalings,
            system,
            std::mem::take(&mut self.row_sums),
            self.most_products >= TRUNCATED_FROM,
            observer,
        );
        self.most_products = self.most_products.max(products);
        Ok(Some((direction, (products + 1) as f64 * self.sweep_work())))
    }
}
