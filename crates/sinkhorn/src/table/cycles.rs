//! Fitting the margins in turn, with extrapolation between the cycles.
//!
//! Each scaling raises the dual value, which is Σ share·ln(factor) over all entries and all scalings
//! so far. For any table with these margins, that is its mean of ln(cell / seed). So the value both
//! judges an extrapolation and, once it passes what any cell allows, proves that no table exists.

use std::slice;

use sinkbridge_simd::{distance, dot};

use super::anderson::Anderson;
use super::fit::{Outcome, Run};
use super::projection::total;
use super::sweep::{Scaling, sweep};
use super::target::Target;
use super::{Progress, Stop};
use crate::Failure;

/// The bound on one factor. What lies beyond takes another cycle, and nothing overflows.
const LARGEST_FACTOR: f64 = 1e300;
/// The bounds of the radius, which is the most that an extrapolation adds to the log of a factor.
const RADII: [f64; 2] = [0.25, 16.0];
/// A fall of the dual value that rounding can explain.
const DUAL_NOISE: f64 = 1e-14;
/// An error below this that has not fallen for so many cycles is rounding.
const ROUNDING_ERROR: f64 = 1e-12;
const PATIENCE: usize = 50;

/// Scales `cells` until they have the margins, or there is a reason to stop.
pub(super) fn fit(cells: &mut [f64], targets: &[Target], run: &mut Run<'_>) -> Outcome {
    let least =
        cells.iter().fold(f64::INFINITY, |low, &x| if x > 0.0 && x < low { x } else { low });
    let ceiling = run.mass.max(total(cells)).ln() - least.ln() + 1.0;
    let mut table = Table { cells, targets, mass: run.mass, pending: Vec::new(), gain: 0.0 };
    let mut accelerator = Accelerator::new(&targets[1..], run.mass);
    let (mut dual, mut best, mut last_error) = (0.0, (f64::INFINITY, 0), f64::INFINITY);
    loop {
        let (step, marginal_error) = table.cycle();
        run.iterations += 1;
        let iterations = run.iterations;
        if marginal_error < best.0 {
            best = (marginal_error, iterations);
        }
        let stop = if (run.observer)(&Progress { iterations, marginal_error }).is_break() {
            Some(Stop::Short(Failure::Cancelled))
        } else if dual + table.gain > ceiling {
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
            let sums = table.sums(targets);
            if stop.is_some() || run.is_met(targets, &sums) {
                return (sums, stop.unwrap_or(Stop::Short(Failure::PrecisionLimit)));
            }
        }

        let shift = if accelerator.has_leapt() && table.gain < -DUAL_NOISE {
            accelerator.retreat(&step)
        } else {
            dual += std::mem::take(&mut table.gain);
            accelerator.advance(step)
        };
        table.shift(&shift);
    }
}

/// The cells, and the scalings that the next reading of them applies.
struct Table<'a> {
    cells: &'a mut [f64],
    targets: &'a [Target],
    mass: f64,
    pending: Vec<Scaling<'a>>,
    /// The rise of the dual value since the last cycle that was kept.
    gain: f64,
}

impl<'a> Table<'a> {
    fn sums(&mut self, summed: &[Target]) -> Vec<Vec<f64>> {
        sweep(self.cells, &std::mem::take(&mut self.pending), summed)
    }

    fn scale(&mut self, target: &'a Target, factors: Vec<f64>, logs: &[f64]) {
        let share = |(total, log): (&f64, &f64)| total / self.mass * log;
        self.gain += target.totals.iter().zip(logs).map(share).sum::<f64>();
        self.pending.push((target, factors));
    }

    /// Fits each margin in turn. Returns the logs of the factors, and the sum of the errors met. The
    /// first margin follows from the others, so its factors are left out.
    fn cycle(&mut self) -> (Vec<f64>, f64) {
        let (mut step, mut error) = (Vec::new(), 0.0);
        for (margin, target) in self.targets.iter().enumerate() {
            let sums = self.sums(slice::from_ref(target)).concat();
            error += distance(&sums, &target.totals) / self.mass;
            let factor = |(&total, &sum): (&f64, &f64)| match sum > 0.0 {
                true => (total / sum).clamp(LARGEST_FACTOR.recip(), LARGEST_FACTOR),
                false => 1.0,
            };
            let factors: Vec<f64> = target.totals.iter().zip(&sums).map(factor).collect();
            let logs: Vec<f64> = factors.iter().map(|factor| factor.ln()).collect();
            self.scale(target, factors, &logs);
            if margin > 0 {
                step.extend(logs);
            }
        }
        (step, error)
    }

    /// Adds `logs`, if there are any, to those of the factors of all margins but the first.
    fn shift(&mut self, mut logs: &[f64]) {
        for target in &self.targets[1..] {
            let Some(own) = logs.split_off(..target.totals.len()) else { return };
            self.scale(target, own.iter().map(|log| log.exp()).collect(), own);
        }
    }
}

/// Chooses the leap to add to each cycle.
struct Accelerator {
    anderson: Anderson,
    shares: Vec<f64>,
    radius: f64,
    /// The last cycle that was kept, and the leap that followed it. Either may be empty.
    step: Vec<f64>,
    leap: Vec<f64>,
}

impl Accelerator {
    fn new(targets: &[Target], mass: f64) -> Self {
        let totals = targets.iter().flat_map(|target| &target.totals);
        let shares = totals.map(|total| total / mass).collect();
        Self { anderson: Anderson::new(), shares, radius: 1.0, step: Vec::new(), leap: Vec::new() }
    }

    fn has_leapt(&self) -> bool {
        !self.leap.is_empty()
    }

    /// The leap to make after `step`.
    fn advance(&mut self, step: Vec<f64>) -> Vec<f64> {
        let (before, leap) =
            (std::mem::replace(&mut self.step, step), std::mem::take(&mut self.leap));
        if before.is_empty() {
            return Vec::new();
        }
        let mut moved = before.clone();
        moved.iter_mut().zip(&leap).for_each(|(moved, leap)| *moved += leap);
        self.anderson.record(&moved, [&before, &self.step], &self.shares);
        let direction = self.anderson.extrapolate(&self.step);
        let leap: Vec<f64> =
            direction.iter().zip(&self.step).map(|(far, near)| far - near).collect();
        if !dot(&leap, &leap).is_finite() {
            self.anderson.forget();
            return Vec::new();
        }
        let length = leap.iter().fold(0.0, |length, entry| entry.abs().max(length));
        let scale = (self.radius / length).min(1.0);
        if scale < 1.0 {
            self.radius = (2.0 * self.radius).min(RADII[1]);
        }
        self.leap = leap.iter().map(|entry| scale * entry).collect();
        self.leap.clone()
    }

    /// The shift that undoes the last leap, and the `step` that followed it.
    fn retreat(&mut self, step: &[f64]) -> Vec<f64> {
        self.anderson.forget();
        self.radius = (self.radius / 4.0).max(RADII[0]);
        std::mem::take(&mut self.leap).iter().zip(step).map(|(leap, step)| -leap - step).collect()
    }
}
