//! The choice of steps, which all the paths share.

use faer::{Mat, MatRef};

use super::step::{Equation, Slope, shocks};
use super::wiener::Wiener;
use crate::checks::finite;
use crate::{Drift, Error};

/// A step of this share of the span is not shortened. If it fails, it holds a jump or a pole.
const SHORTEST: f64 = 1e-10;
/// The share of the span that such steps may take in all.
const MOST_UNCHECKED: f64 = 1e-5;
/// The steps that a walk may try beyond its share of the budget, as in a fast transient.
const SPARE_STEPS: f64 = 2e4;
/// Steps fall short of their length by up to this share, so that they keep in step with no period.
const JITTER: f64 = 0.2;
/// The last step before a stop cannot be checked, so it is at most this share of the longest.
const CLOSING: f64 = 1.0 / 256.0;
/// A drift that blows up at a stop is followed until the paths have this share of their spread to go.
const BLUR: f64 = 3e-3;
/// Steps below this share of the longest are not searched for a pulse. They are closing in on a jump or a pole.
const LEAST_PULSE: f64 = 1.0 / 64.0;

/// The bounds on the steps over a span of time.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) span: [f64; 2],
    /// The length of the longest step.
    pub(super) longest: f64,
    /// The steps that may be tried, at an even pace over the span.
    pub(super) budget: f64,
}

/// A pulse of the drift that fits within a step, so that others like it may have been passed over.
pub(super) struct Pulse {
    /// The length of that step.
    pub(super) step: f64,
}

/// Some paths on their way.
pub(super) struct Walk<'a, D: ?Sized> {
    equation: &'a Equation<'a, D>,
    limits: Limits,
    wiener: Wiener,
    time: f64,
    states: Mat<f64>,
    /// The coefficients at the present time, if the last step found them.
    slope: Option<Slope>,
    /// The distances of the last step that met the tolerance.
    distances: Mat<f64>,
    /// The length that the estimates of the error suggest for the next step.
    suggested: f64,
    /// The length of the last step that met the tolerance, or 0 if none has since the last stop.
    accepted: f64,
    /// The number of steps that were tried.
    tried: usize,
    /// The time that was spent in the shortest steps, which failed and were taken all the same.
    unchecked: f64,
}

impl Limits {
    fn duration(&self) -> f64 {
        (self.span[1] - self.span[0]).abs()
    }

    fn shortest(&self) -> f64 {
        let latest = self.span[0].abs().max(self.span[1].abs());
        (SHORTEST * self.duration()).max(16.0 * f64::EPSILON * latest)
    }
}

impl<'a, D: Drift + ?Sized> Walk<'a, D> {
    pub(super) fn new(
        equation: &'a Equation<'a, D>,
        starts: MatRef<'_, f64>,
        limits: Limits,
        wiener: Wiener,
    ) -> Self {
        Self {
            equation,
            limits,
            wiener,
            time: limits.span[0],
            states: starts.to_owned(),
            slope: None,
            distances: Mat::zeros(starts.nrows(), starts.ncols()),
            suggested: limits.longest,
            accepted: 0.0,
            tried: 0,
            unchecked: 0.0,
        }
    }

    pub(super) fn states(&self) -> MatRef<'_, f64> {
        self.states.as_ref()
    }

    /// Goes on to the time `goal`, unless it meets a pulse. The drift is not asked for at the next `stop`,
    /// which may be that time.
    pub(super) fn reach(&mut self, goal: f64, stop: f64) -> Result<Option<Pulse>, Error> {
        while self.time != goal {
            sinkbridge_kernels::interruption_point();
            self.spend_step()?;
            let slope = match self.slope.take() {
                Some(slope) => slope,
                None => self.equation.slope(self.just_after(goal), self.states())?,
            };
            if goal == stop && self.wiener.next_end().is_none() && self.may_close(stop, &slope) {
                let pushed = &self.states + slope.drift * (stop - self.time).abs();
                self.move_unchecked(stop, pushed)?;
                self.accepted = 0.0;
                continue;
            }
            let end = self.next_end(goal);
            let end = if end == stop { self.time.midpoint(stop) } else { end };
            if let Some(pulse) = self.try_step(end, stop, slope)? {
                return Ok(Some(pulse));
            }
        }
        Ok(None)
    }

    /// The present time, moved by its rounding towards `goal` unless it is the first. The value of a drift at
    /// a jump may belong to either side.
    fn just_after(&self, goal: f64) -> f64 {
        let is_first = self.time == self.limits.span[0];
        let margin = if is_first { 0.0 } else { 8.0 * f64::EPSILON * self.time.abs() };
        self.time + ((goal - self.time) / 2.0).clamp(-margin, margin)
    }

    /// Counts a step. Fails if the walk is so far behind its budget, or has failed so often, that it should end.
    fn spend_step(&mut self) -> Result<(), Error> {
        self.tried += 1;
        let (Limits { span, budget, .. }, duration) = (self.limits, self.limits.duration());
        let allowed = SPARE_STEPS + budget * (self.time - span[0]).abs() / duration;
        if self.tried as f64 > allowed || self.unchecked > MOST_UNCHECKED * duration {
            let step = self.suggested.min(self.limits.longest);
            return Err(Error::TooStiff { time: self.time, step });
        }
        Ok(())
    }

    /// Where the next step should end, on the way to `goal`.
    fn next_end(&self, goal: f64) -> f64 {
        // Squares times the golden ratio have fractions that follow no pattern.
        let fraction = (0.618_033_988_75 * (self.tried as f64).powi(2)).fract();
        let length = self.suggested.min(self.limits.longest) * (1.0 - JITTER * fraction);
        let length = length.max(self.limits.shortest());
        let limit = self.wiener.next_end().unwrap_or(goal);
        match limit - self.time {
            left if left.abs() <= length => limit,
            left if left.abs() <= 2.0 * length => self.time.midpoint(limit),
            left => self.time + length.copysign(left),
        }
    }

    /// Whether one step of Euler's scheme may take the paths to the `stop`.
    fn may_close(&self, stop: f64, slope: &Slope) -> bool {
        let (length, count) = ((stop - self.time).abs(), self.states.nrows() as f64);
        let deviations = slope.noise.deviations();
        let has_arrived = |j: usize| {
            let (states, mean) = (self.states.col(j), self.states.col(j).sum() / count);
            let spread = states.map(|state| state - mean).norm_l2() / count.sqrt();
            let speed = slope.drift.col(j).norm_l2() / count.sqrt();
            speed * length + deviations[j] * length.sqrt() <= BLUR * spread
        };
        // The way to a stop is halved again and again, so each step is as long as what it leaves.
        let is_tame = length <= 1.5 * self.accepted;
        length <= 2.0 * self.limits.shortest()
            || length <= CLOSING * self.limits.longest
                && self.accepted > 0.0
                && (is_tame || (0..deviations.len()).all(has_arrived))
    }

    /// Tries a step to `end`, takes it if it meets the tolerance, and suggests the length of the next.
    fn try_step(&mut self, end: f64, stop: f64, slope: Slope) -> Result<Option<Pulse>, Error> {
        let (span, length) = ([self.time, end], (end - self.time).abs());
        let increment = self.wiener.increment(span);
        let step = self.equation.step(
            span,
            self.states.as_ref(),
            &slope,
            self.distances.as_ref(),
            increment,
        )?;
        let error = step.as_ref().map_or(f64::INFINITY, |step| step.error);
        // The error grows with the square of the length.
        let suggested = (0.9 * length / error.sqrt()).max(length / 5.0);
        self.suggested = suggested.min(3.0 * self.suggested.min(self.limits.longest));
        match step {
            Some(step) if error <= 1.0 => {
                (self.states, self.slope) = (step.states, Some(step.slope));
                (self.time, self.accepted, self.distances) = (end, length, step.distances);
                self.wiener.advance();
            }
            failed if length <= 1.5 * self.limits.shortest() => {
                let pushed = match failed {
                    Some(step) => &self.states + minmod(&slope.drift, &step.slope.drift) * length,
                    None => self.states.clone(),
                };
                self.unchecked += length;
                self.move_unchecked(end, pushed)?;
            }
            // The next try takes the drift afresh, at the states themselves.
            rejected => {
                if let Some(step) = rejected
                    && length >= LEAST_PULSE * self.limits.longest
                    && 1.5 * length < (stop - self.time).abs()
                    && self.equation.has_pulse(span, self.states(), &slope, &step)?
                {
                    return Ok(Some(Pulse { step: length }));
                }
            }
        }
        Ok(None)
    }

    /// Goes to the time `end`, where the paths are at `pushed` plus their noise.
    fn move_unchecked(&mut self, end: f64, pushed: Mat<f64>) -> Result<(), Error> {
        let noise = self.equation.reference.noise(self.time.midpoint(end))?;
        let shocks = shocks(self.wiener.increment([self.time, end]), &noise);
        (self.states, self.time) = (finite("a path", pushed + shocks)?, end);
        self.wiener.advance();
        Ok(())
    }
}

/// The smaller of each pair of entries, or 0 where their signs differ. Beside a pole, the drift at one end of
/// a step can be of any size.
fn minmod(first: &Mat<f64>, second: &Mat<f64>) -> Mat<f64> {
    Mat::from_fn(first.nrows(), first.ncols(), |i, j| {
        first[(i, j)].clamp(second[(i, j)].min(0.0), second[(i, j)].max(0.0))
    })
}
