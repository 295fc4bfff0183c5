//! Looks for jumps and pulses of the drift in time, within a step that was rejected.

use faer::{Mat, MatRef};

use super::step::{Equation, drift_error};
use crate::{Drift, Error};

/// The drift at fixed states, as a function of time.
pub(super) struct Probe<'a, D: ?Sized> {
    pub(super) equation: &'a Equation<'a, D>,
    pub(super) states: MatRef<'a, f64>,
    /// The distances that the step moves, for each unit of its length. They give each entry its units.
    pub(super) speeds: Mat<f64>,
    /// The times between which the drift may be asked for.
    pub(super) bounds: [f64; 2],
}

/// The drift at one time, if it is finite.
#[derive(Clone)]
pub(super) struct Sample {
    pub(super) time: f64,
    pub(super) drift: Option<Mat<f64>>,
}

/// The samples on the two sides of a jump.
pub(super) struct Jump {
    pub(super) before: Sample,
    after: Sample,
}

impl<D: Drift + ?Sized> Probe<'_, D> {
    /// The sample at `time`. It has no value outside the bounds.
    pub(super) fn sample(&self, time: f64) -> Result<Sample, Error> {
        let [first, last] = self.bounds;
        let is_within = first.min(last) < time && time < first.max(last);
        let drift = if is_within { self.equation.trial_drift(time, self.states)? } else { None };
        Ok(Sample { time, drift })
    }

    /// The difference of two samples, as a multiple of the error that is allowed. It is NaN unless both have
    /// a value, so that every comparison with it fails.
    fn change(&self, from: &Sample, to: &Sample) -> f64 {
        match (&from.drift, &to.drift) {
            (Some(from), Some(to)) => drift_error(to - from, &self.speeds),
            _ => f64::NAN,
        }
    }

    /// Whether the drift leaves its first value, is back at the end of the step, and is still there half a
    /// step later, as no smooth peak is.
    pub(super) fn has_pulse(&self, [start, middle, end]: &[Sample; 3]) -> Result<bool, Error> {
        let height = self.change(start, middle);
        Ok(height > 1.0
            && 4.0 * self.change(start, end) < height
            && 4.0 * self.change(start, &self.sample(2.0 * end.time - middle.time)?) < height)
    }

    /// A jump between the samples, found to this `precision` by bisection. As the interval shrinks, a smooth
    /// change fades and that at a pole grows, while a jump keeps its height.
    pub(super) fn find_jump(
        &self,
        [mut before, mut middle, mut after]: [Sample; 3],
        precision: f64,
    ) -> Result<Option<Jump>, Error> {
        let height = self.change(&before, &middle).max(self.change(&middle, &after));
        loop {
            if self.change(&before, &middle) > self.change(&middle, &after) {
                after = middle;
            } else {
                before = middle;
            }
            if !(height > 1.0
                && (height / 3.0..3.0 * height).contains(&self.change(&before, &after)))
            {
                return Ok(None);
            }
            if (after.time - before.time).abs() <= precision {
                return Ok(Some(Jump { before, after }));
            }
            middle = self.sample(before.time.midpoint(after.time))?;
        }
    }

    /// How long the drift stays on each side of the `jump`, to a factor of 2, or `longest` if that is less.
    pub(super) fn width(&self, Jump { before, after }: &Jump, longest: f64) -> Result<f64, Error> {
        let (mut width, gap) = (longest, after.time - before.time);
        let returns = |time, near, far| -> Result<bool, Error> {
            let sample = self.sample(time)?;
            Ok(2.0 * self.change(&sample, far) < self.change(&sample, near))
        };
        while width > gap.abs()
            && (returns(after.time + width.copysign(gap), after, before)?
                || returns(before.time - width.copysign(gap), before, after)?)
        {
            width /= 2.0;
        }
        Ok(width)
    }
}
