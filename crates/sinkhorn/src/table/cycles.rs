//! Iterative proportional fitting: the margins are fitted in turn, with accelerated moves between the cycles.
//!
//! Each scaling raises the dual value, which is Σ share·ln(factor) over all entries and all scalings
//! so far. For any table with these margins, that is its mean of ln(cell / seed). So the value both
//! judges a move and, once it passes what any cell allows, proves that no table exists.

use sinkbridge_simd::{add_scaled, dot, l1_distance};

use super::fit::{Outcome, Run};
use super::groups::Table;
use super::projection::total;
use super::{Problem, Progress, Stop};
use crate::Failure;
use crate::driver::acceleration::{Accelerator, Evaluated, largest};

/// The bound on the product of the factors of a cycle. What lies beyond takes another cycle, and
/// nothing overflows.
const LARGEST_PRODUCT: f64 = 1e200;
/// The most that a move may differ from the plain step, in the log of a factor. The cells are scaled in place, so a
/// wilder move could round one to 0 for good.
const LONGEST_LEAP: f64 = 16.0;
/// What the rounding of a cycle can add to its error, or to the dual value.
const ROUNDING: f64 = 1e-14;

/// Scales the cells until they have the margins, or there is a reason to stop.
pub(super) fn fit(problem: &mut Problem, run: &mut Run<'_>) -> Outcome {
    let cells = &problem.cells;
    let least =
        cells.iter().fold(f64::INFINITY, |low, &x| if x > 0.0 && x < low { x } else { low });
    let ceiling = run.mass.max(total(cells)).ln() - least.ln() + 1.0;
    let table = problem.table();
    let mut fitting = Fitting { order: table.order(), table, mass: run.mass, rise: 0.0 };
    let shares = &fitting.shares();
    let mut accelerator: Option<Accelerator<Cycle<'_>>> = None;
    // This is the dual value at the best point of the accelerator.
    let (mut dual, mut last_error) = (0.0, f64::INFINITY);
    loop {
        let cycle = fitting.cycle(shares);
        let (marginal_error, rise, mut offset) = (cycle.error, cycle.rise, cycle.step.clone());
        run.iterations += 1;
        let iterations = run.iterations;
        let stop = if (run.observer)(&Progress { iterations, marginal_error }).is_break() {
            Some(Stop::Short(Failure::Cancelled))
        } else if dual + fitting.rise > ceiling {
            Some(Stop::Contradiction)
        } else if accelerator.as_ref().is_some_and(Accelerator::is_stalled) {
            Some(Stop::Short(Failure::PrecisionLimit))
        } else {
            (iterations >= run.max_iterations).then_some(Stop::Short(Failure::OutOfIterations))
        };
        // The cycle saw each margin before it was fitted, so the table is about one cycle better.
        let rate =
            if last_error.is_finite() { (marginal_error / last_error).min(1.0) } else { 1.0 };
        last_error = marginal_error;
        if stop.is_some() || marginal_error * rate <= run.tolerance {
            let sums = fitting.table.all_sums();
            if stop.is_some() || run.is_met(fitting.table.targets, &sums) {
                return (sums, stop.unwrap_or(Stop::Short(Failure::PrecisionLimit)));
            }
        }

        let tried = accelerator.as_ref().map(|accelerator| accelerator.direction().to_vec());
        let accelerator = match &mut accelerator {
            Some(accelerator) => {
                accelerator.advance(cycle);
                accelerator
            }
            None => accelerator.insert(Accelerator::new(cycle)),
        };
        // The table is ahead of the best point by the step of this cycle, and by the move before it if that failed.
        match tried.filter(|_| accelerator.is_backtracking()) {
            Some(tried) => add_scaled(&mut offset, 1.0, &tried),
            None => (dual, fitting.rise) = (dual + rise, fitting.rise - rise),
        }
        fitting.shift(accelerator.direction(), &offset);
    }
}

/// What one cycle through the margins found. The first margin follows from the others, so it is left out.
struct Cycle<'a> {
    /// The logs of the factors that fitted the margins.
    step: Vec<f64>,
    /// The share of the grand total that each entry lacked just before its margin was fitted.
    residuals: Vec<f64>,
    error: f64,
    /// By how much the dual value exceeded that of the best point, once the first margin was fitted.
    rise: f64,
    /// The total of the table at that moment, over the wanted one. It is 1 unless the factors had to be bounded,
    /// and the dual value loses any excess.
    total: f64,
    shares: &'a [f64],
}

impl Evaluated for Cycle<'_> {
    fn step(&self) -> &[f64] {
        &self.step
    }

    fn weights(&self) -> &[f64] {
        self.shares
    }

    fn slope(&self, direction: &[f64]) -> f64 {
        dot(direction, &self.residuals)
    }

    fn gain(&self, earlier: &Self, _: &[f64]) -> f64 {
        self.rise - (self.total - earlier.total) + ROUNDING
    }

    fn error(&self) -> (f64, f64) {
        (self.error, ROUNDING)
    }

    fn restrict(&self, direction: &mut [f64], radius: f64) {
        // A cycle is not symmetric in the margins, so the extrapolation can point backwards along a slow drift.
        let sign = 1f64.copysign(self.slope(direction));
        direction
            .iter_mut()
            .zip(&self.step)
            .for_each(|(entry, step)| *entry = sign * *entry - step);
        // The logs of overlapping margins cancel in each cell, so the leap is shortened as a whole and not entry by entry.
        let shrink = (radius.min(LONGEST_LEAP) / largest(direction)).min(1.0);
        direction.iter_mut().zip(&self.step).for_each(|(leap, step)| *leap = step + shrink * *leap);
    }
}

/// The table, and the account of its dual value.
struct Fitting<'a> {
    table: Table<'a>,
    /// The margins in the order in which a cycle fits them.
    order: Vec<usize>,
    mass: f64,
    /// By how much the dual value of the table exceeds that of the best point.
    rise: f64,
}

impl Fitting<'_> {
    /// The share of each entry of a step in the grand total.
    fn shares(&self) -> Vec<f64> {
        let totals = self.order[1..].iter().flat_map(|&margin| &self.table.targets[margin].totals);
        totals.map(|total| total / self.mass).collect()
    }

    fn scale(&mut self, margin: usize, factors: &[f64], logs: &[f64]) {
        let share = |(total, log): (&f64, &f64)| total / self.mass * log;
        self.rise += self.table.targets[margin].totals.iter().zip(logs).map(share).sum::<f64>();
        self.table.scale(margin, factors);
    }

    /// Fits each margin in turn.
    fn cycle<'s>(&mut self, shares: &'s [f64]) -> Cycle<'s> {
        let most = LARGEST_PRODUCT.powf(1.0 / self.order.len() as f64);
        let factor = |(&total, &sum): (&f64, &f64)| {
            if sum > 0.0 { (total / sum).clamp(most.recip(), most) } else { 1.0 }
        };
        let mut cycle = Cycle {
            step: Vec::new(),
            residuals: Vec::new(),
            error: 0.0,
            rise: 0.0,
            total: 0.0,
            shares,
        };
        for margin in self.order.clone() {
            let (sums, totals) = (self.table.sums(margin), &self.table.targets[margin].totals);
            let factors: Vec<f64> = totals.iter().zip(&sums).map(factor).collect();
            let logs: Vec<f64> = factors.iter().map(|factor| factor.ln()).collect();
            self.scale(margin, &factors, &logs);
            if margin == self.order[0] {
                (cycle.rise, cycle.total) = (self.rise, dot(&factors, &sums) / self.mass);
            } else {
                cycle.error += l1_distance(&sums, totals) / self.mass;
                cycle
                    .residuals
                    .extend(totals.iter().zip(sums).map(|(total, sum)| (total - sum) / self.mass));
                cycle.step.extend(logs);
            }
        }
        cycle
    }

    /// Scales the table, which lies at `offset` from the best point, so that it lies at `direction` from it.
    fn shift(&mut self, direction: &[f64], offset: &[f64]) {
        let mut logs = direction.iter().zip(offset).map(|(wanted, made)| wanted - made);
        for margin in self.order.clone().into_iter().skip(1) {
            let logs = Vec::from_iter(logs.by_ref().take(self.table.targets[margin].totals.len()));
            self.scale(margin, &Vec::from_iter(logs.iter().map(|log| log.exp())), &logs);
        }
    }
}
