//! Fitting the margins in turn, with extrapolation between the cycles.
//!
//! Each scaling raises the dual value, which is Σ share·ln(factor) over all entries and all scalings
//! so far. For any table with these margins, that is its mean of ln(cell / seed). So the value both
//! judges an extrapolation and, once it passes what any cell allows, proves that no table exists.

use sinkbridge_simd::{add_scaled, dot, l1_distance};

use super::fit::{Outcome, Run};
use super::groups::Table;
use super::projection::total;
use super::{Problem, Progress, Stop};
use crate::Failure;
use crate::driver::anderson::Anderson;

/// The bound on the product of the factors of a cycle. What lies beyond takes another cycle, and
/// nothing overflows.
const LARGEST_PRODUCT: f64 = 1e200;
/// The bounds of the radius, which is the most that an extrapolation adds to the log of a factor.
const RADII: [f64; 2] = [0.25, 16.0];
const RETREATS_TO_RESTART: usize = 4;
/// A fall of the dual value that rounding can explain.
const DUAL_NOISE: f64 = 1e-14;
/// An error below this that has not fallen for so many cycles is rounding.
const ROUNDING_ERROR: f64 = 1e-12;
const PATIENCE: usize = 50;

/// Scales the cells until they have the margins, or there is a reason to stop.
pub(super) fn fit(problem: &mut Problem, run: &mut Run<'_>) -> Outcome {
    let cells = &problem.cells;
    let least =
        cells.iter().fold(f64::INFINITY, |low, &x| if x > 0.0 && x < low { x } else { low });
    let ceiling = run.mass.max(total(cells)).ln() - least.ln() + 1.0;
    let table = problem.table();
    let mut ascent = Ascent { order: table.order(), table, mass: run.mass, gain: 0.0 };
    let mut accelerator = Accelerator::new(ascent.shares());
    let (mut dual, mut best, mut last_error) = (0.0, (f64::INFINITY, 0), f64::INFINITY);
    loop {
        let (step, marginal_error) = ascent.cycle();
        run.iterations += 1;
        let iterations = run.iterations;
        if marginal_error < best.0 {
            best = (marginal_error, iterations);
        }
        let stop = if (run.observer)(&Progress { iterations, marginal_error }).is_break() {
            Some(Stop::Short(Failure::Cancelled))
        } else if dual + ascent.gain > ceiling {
            Some(Stop::Contradiction)
        } else if best.0 < ROUNDING_ERROR && iterations > best.1 + PATIENCE {
            Some(Stop::Short(Failure::PrecisionLimit))
        } else {
            (iterations >= run.max_iterations).then_some(Stop::Short(Failure::OutOfIterations))
        };
        // The cycle saw each margin before it was fitted, so the table is about one cycle better.
        let rate =
            if last_error.is_finite() { (marginal_error / last_error).min(1.0) } else { 1.0 };
        last_error = marginal_error;
        if stop.is_some() || marginal_error * rate <= run.tolerance {
            let sums = ascent.table.all_sums();
            if stop.is_some() || run.is_met(ascent.table.targets, &sums) {
                return (sums, stop.unwrap_or(Stop::Short(Failure::PrecisionLimit)));
            }
        }

        let shift = if accelerator.has_leapt() && ascent.gain < -DUAL_NOISE {
            accelerator.retreat(&step)
        } else {
            dual += std::mem::take(&mut ascent.gain);
            accelerator.advance(step)
        };
        ascent.shift(&shift);
    }
}

/// The table, and the account of its dual value.
struct Ascent<'a> {
    table: Table<'a>,
    /// The margins in turn. The first follows from the others, so steps and errors leave it out.
    order: Vec<usize>,
    mass: f64,
    /// The rise of the dual value since the last cycle that was kept.
    gain: f64,
}

impl Ascent<'_> {
    /// The share of each entry of a step in the grand total.
    fn shares(&self) -> Vec<f64> {
        let totals = self.order[1..].iter().flat_map(|&margin| &self.table.targets[margin].totals);
        totals.map(|total| total / self.mass).collect()
    }

    fn scale(&mut self, margin: usize, factors: &[f64], logs: &[f64]) {
        let share = |(total, log): (&f64, &f64)| total / self.mass * log;
        self.gain += self.table.targets[margin].totals.iter().zip(logs).map(share).sum::<f64>();
        self.table.scale(margin, factors);
    }

    /// Fits each margin in turn. Returns the step, which is the logs of the factors, and the sum of
    /// the errors met.
    fn cycle(&mut self) -> (Vec<f64>, f64) {
        let largest = LARGEST_PRODUCT.powf(1.0 / self.order.len() as f64);
        let factor = |(&total, &sum): (&f64, &f64)| {
            if sum > 0.0 { (total / sum).clamp(largest.recip(), largest) } else { 1.0 }
        };
        let (mut step, mut error) = (Vec::new(), 0.0);
        for margin in self.order.clone() {
            let (sums, totals) = (self.table.sums(margin), &self.table.targets[margin].totals);
            let factors: Vec<f64> = totals.iter().zip(&sums).map(factor).collect();
            let logs: Vec<f64> = factors.iter().map(|factor| factor.ln()).collect();
            self.scale(margin, &factors, &logs);
            if margin != self.order[0] {
                error += l1_distance(&sums, totals) / self.mass;
                step.extend(logs);
            }
        }
        (step, error)
    }

    /// Adds `logs`, which are empty or laid out as a step, to those of the factors.
    fn shift(&mut self, mut logs: &[f64]) {
        for margin in self.order.clone().into_iter().skip(1) {
            let length = self.table.targets[margin].totals.len();
            let Some(own) = logs.split_off(..length) else { return };
            self.scale(margin, &Vec::from_iter(own.iter().map(|log| log.exp())), own);
        }
    }
}

/// Chooses the leap to add to each cycle.
struct Accelerator {
    anderson: Anderson,
    shares: Vec<f64>,
    radius: f64,
    /// The leaps in a row that were undone.
    retreats: usize,
    /// The last cycle that was kept, and the leap that followed it. Either may be empty.
    step: Vec<f64>,
    leap: Vec<f64>,
}

impl Accelerator {
    fn new(shares: Vec<f64>) -> Self {
        let anderson = Anderson::new(shares.len());
        Self { anderson, shares, radius: 1.0, retreats: 0, step: Vec::new(), leap: Vec::new() }
    }

    fn has_leapt(&self) -> bool {
        !self.leap.is_empty()
    }

    /// The leap to make after `step`, which is kept.
    fn advance(&mut self, step: Vec<f64>) -> Vec<f64> {
        let is_first = self.step.is_empty();
        if !is_first {
            self.record(&step);
        }
        (self.step, self.retreats) = (step, 0);
        if !is_first {
            self.choose_leap();
        }
        self.leap.clone()
    }

    /// The shift that undoes the last leap and the `step` that followed it, and makes another leap.
    fn retreat(&mut self, step: &[f64]) -> Vec<f64> {
        // A bad leap shows the curvature too. Without that, the same one would come round again.
        self.record(step);
        let mut shift: Vec<f64> =
            self.leap.iter().zip(step).map(|(leap, step)| -leap - step).collect();
        self.radius = (self.radius / 4.0).max(RADII[0]);
        self.retreats += 1;
        if self.retreats < RETREATS_TO_RESTART {
            self.choose_leap();
        } else {
            self.restart();
        }
        add_scaled(&mut shift, 1.0, &self.leap);
        shift
    }

    /// Notes the step that came `after` the last leap.
    fn record(&mut self, after: &[f64]) {
        let mut moved = self.step.clone();
        add_scaled(&mut moved, 1.0, &self.leap);
        self.anderson.record(&moved, [&self.step, after], &self.shares);
    }

    fn choose_leap(&mut self) {
        self.leap = self.anderson.extrapolate(&self.step);
        add_scaled(&mut self.leap, -1.0, &self.step);
        if !dot(&self.leap, &self.leap).is_finite() {
            return self.restart();
        }
        let length = self.leap.iter().fold(0.0, |length, entry| entry.abs().max(length));
        if length > self.radius {
            self.leap.iter_mut().for_each(|entry| *entry *= self.radius / length);
            if self.retreats == 0 {
                self.radius = (2.0 * self.radius).min(RADII[1]);
            }
        }
    }

    fn restart(&mut self) {
        self.anderson.forget();
        self.leap.clear();
    }
}
