//! The steps of a fit, and its verdict.

use std::ops::ControlFlow;

use sinkbridge_kernels::memory;
use sinkbridge_simd::l1_distance;

use super::target::Target;
use super::{Error, Problem, Stop, cycles};
use crate::driver::promise::{is_promised, point_excess};
use crate::problem::options::check_limits;
use crate::{Failure, Totals, uses_threads};

/// The settings of a fit.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Options {
    /// The bound on [`Fit::marginal_error`]. At the default of 1e-6 or below, each total must also be right to 1e-3
    /// of itself.
    pub tolerance: f64,
    /// The most iterations to make, each of which visits every margin. The default is 10,000.
    pub max_iterations: usize,
    /// What to do about the grand totals of the margins. Those within the gap of [`Totals::Within`]
    /// are scaled to the first, and [`Totals::RESCALE`] takes any. The default is [`Totals::EQUAL`].
    pub totals: Totals,
    /// Whether to round each cell up or down so that the margins hold exactly. It needs two margins
    /// of whole numbers.
    pub integer: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { tolerance: 1e-6, max_iterations: 10_000, totals: Totals::EQUAL, integer: false }
    }
}

/// The state of a fit after an iteration.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The iterations made so far.
    pub iterations: usize,
    /// An estimate of the marginal error.
    pub marginal_error: f64,
}

/// A fitted table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fit {
    /// The value of each cell or record, in the order of the seed.
    pub table: Vec<f64>,
    /// For each margin, Σ |sum of `table` − total| over the grand total.
    pub margin_errors: Vec<f64>,
    /// The iterations made.
    pub iterations: usize,
}

impl Fit {
    /// The sum of the errors of the margins.
    pub fn marginal_error(&self) -> f64 {
        self.margin_errors.iter().sum()
    }
}

/// What a fit aims at, and how far it has come.
pub(super) struct Run<'a> {
    /// The grand total of each margin.
    pub(super) mass: f64,
    pub(super) tolerance: f64,
    /// Whether each total must also be right relative to its own size.
    judges_each_total: bool,
    pub(super) max_iterations: usize,
    pub(super) iterations: usize,
    pub(super) observer: &'a mut dyn FnMut(&Progress) -> ControlFlow<()>,
}

impl Run<'_> {
    /// The error of each margin, given the `sums` of a table.
    pub(super) fn errors(&self, targets: &[Target], sums: &[Vec<f64>]) -> Vec<f64> {
        let error = |(target, sums): (&Target, &Vec<f64>)| l1_distance(&target.totals, sums);
        targets.iter().zip(sums).map(|margin| error(margin) / self.mass).collect()
    }

    /// By what factor `found` is further from the total that is `wanted` than a success allows.
    pub(super) fn excess(&self, found: f64, wanted: f64) -> f64 {
        if self.judges_each_total {
            point_excess(found / self.mass, wanted / self.mass)
        } else {
            0.0
        }
    }

    /// The margin and the entry that is furthest from its own total, if that is further than a success allows.
    fn wronged_entry(&self, targets: &[Target], sums: &[Vec<f64>]) -> Option<(usize, usize)> {
        let entries = targets.iter().zip(sums).enumerate().flat_map(|(margin, (target, sums))| {
            let pairs = sums.iter().zip(&target.totals).enumerate();
            pairs.map(move |(entry, (&sum, &total))| (self.excess(sum, total), (margin, entry)))
        });
        let wronged = entries.filter(|(excess, _)| *excess > 1.0);
        wronged.max_by(|x, y| x.0.total_cmp(&y.0)).map(|(_, place)| place)
    }

    fn is_within_tolerance(&self, targets: &[Target], sums: &[Vec<f64>]) -> bool {
        self.errors(targets, sums).iter().sum::<f64>() <= self.tolerance
    }

    pub(super) fn is_met(&self, targets: &[Target], sums: &[Vec<f64>]) -> bool {
        self.is_within_tolerance(targets, sums) && self.wronged_entry(targets, sums).is_none()
    }
}

/// The sums of the last table for each margin, and the reason to give if they miss the tolerance.
pub(super) type Outcome = (Vec<Vec<f64>>, Stop);

impl Problem {
    /// Scales the seed until it has the margins.
    ///
    /// Fails on bad options, or unless the sums of the values meet the tolerance. Contradictions are named
    /// where they can be; the rest give [`Error::NotConverged`], with the worst margin.
    pub fn fit(self, options: &Options) -> Result<Fit, Error> {
        self.fit_observed(options, |_| ControlFlow::Continue(()))
    }

    /// As [`fit`](Self::fit), calling `observer` after each iteration. `Break` cancels the fit.
    pub fn fit_observed(
        mut self,
        options: &Options,
        mut observer: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Fit, Error> {
        let Options { mut tolerance, max_iterations, totals, integer } = *options;
        check_limits(tolerance, max_iterations)?;
        memory::check("the fit", 2 * size_of_val(&self.cells[..]) as u128)?;
        let mass = self.equalise_totals(totals)?;
        // Only a table of zeros has margins of zeros, as for a zone with nobody in it.
        if mass == 0.0 {
            self.cells.fill(0.0);
            let margin_errors = vec![0.0; self.targets.len()];
            return Ok(Fit { table: self.cells, margin_errors, iterations: 0 });
        }
        if integer {
            self.check_whole_margins(mass)?;
            // A rounding is sure to exist once the margins miss less than one unit in all.
            tolerance = tolerance.min(0.5 / mass);
        }
        let run = &mut Run {
            mass,
            tolerance,
            judges_each_total: is_promised(tolerance),
            max_iterations,
            iterations: 0,
            observer: &mut observer,
        };
        self.check_overlaps(run)?;
        let needs_solver = self.needs_solver();
        self.clear_empty_entries()?;

        let (mut sums, mut reason) = match needs_solver {
            true => self.solve_two_way(run)?,
            false => cycles::fit(&mut self, run),
        };
        // The rounding of the cells can take a plan that only just met the tolerance over it.
        let is_borderline = needs_solver && reason == Stop::Short(Failure::PrecisionLimit);
        if is_borderline && !run.is_met(&self.targets, &sums) && run.iterations < max_iterations {
            (sums, reason) = cycles::fit(&mut self, run);
        }
        if !run.is_met(&self.targets, &sums) {
            return Err(self.not_converged(&sums, reason, run));
        }
        if integer {
            self.round()?;
            sums = self.table().all_sums();
        }
        Ok(self.into_fit(&sums, run))
    }

    /// Whether the fit uses the current rayon pool. If not, it stays on the calling thread.
    pub fn uses_threads(&self) -> bool {
        let pairs = match &self.targets[..] {
            [rows, columns] => (rows.totals.len(), columns.totals.len()),
            _ => (0, 0),
        };
        uses_threads((self.cells.len(), 1)) || uses_threads(pairs)
    }

    fn into_fit(self, sums: &[Vec<f64>], run: &Run<'_>) -> Fit {
        let margin_errors = run.errors(&self.targets, sums);
        Fit { table: self.cells, margin_errors, iterations: run.iterations }
    }

    fn not_converged(self, sums: &[Vec<f64>], reason: Stop, run: &Run<'_>) -> Error {
        let wronged = run.wronged_entry(&self.targets, sums);
        let wronged = wronged.filter(|_| run.is_within_tolerance(&self.targets, sums));
        let (margin, entry) = wronged.unwrap_or_else(|| {
            let margin = place_of_greatest(run.errors(&self.targets, sums));
            let pairs = sums[margin].iter().zip(&self.targets[margin].totals);
            (margin, place_of_greatest(pairs.map(|(sum, total)| (sum - total).abs())))
        });
        Error::NotConverged {
            reason,
            tolerance: run.tolerance,
            worst: self.entries(margin, vec![entry]),
            found: sums[margin][entry],
            wanted: self.targets[margin].totals[entry],
            last: Box::new(self.into_fit(sums, run)),
        }
    }
}

fn place_of_greatest(values: impl IntoIterator<Item = f64>) -> usize {
    values.into_iter().enumerate().min_by(|x, y| y.1.total_cmp(&x.1)).map_or(0, |(place, _)| place)
}
