//! The transition for coefficients that vary: commutator-free Magnus steps of order 4 (Blanes and
//! Moan, 2006), with error control by step doubling.
//!
//! The steps are taken from the end backwards. Each is then judged by its effect on the result, so a
//! stiff mode needs short steps only just before the end, where it has not yet forgotten them.

use faer::Par;

use super::moments::Moments;
use super::{LinearSde, Search, flow};
use crate::Error;
use crate::checks::knots;

/// The relative error allowed in a step. Extrapolation improves on it, so the sum of the steps stays within
/// 1e-10.
const TOLERANCE: f64 = 1e-11;
/// The longest step, as a share of the span. It is no simple fraction, so that no period hides in it.
const LONGEST: f64 = 0.0917;
/// A step of this share of the span is taken whatever its error. It holds a jump, and adds less than the
/// tolerance.
const SHORTEST: f64 = 1e-13;
/// A step of this share of the span is closing in on a jump, unless the system is very stiff.
const CLOSING_IN: f64 = 1e-6;
/// The most steps from one named jump to the next. A jump that is not named takes about 100.
const MOST_STEPS: usize = 200_000;

/// What the steps over a piece must keep to.
struct Limits {
    /// A step this short is taken whatever its error.
    shortest: f64,
    /// The steps give up if they have to be shorter than this.
    least_expected: f64,
    longest: f64,
    /// The error of two half steps, as a share of their gap from the whole step.
    error_share: f64,
}

impl LinearSde {
    /// The moments from `start` to `end`, piece by piece between the named jumps.
    pub(super) fn varying_moments(
        &self,
        [start, end]: [f64; 2],
        par: Par,
    ) -> Result<Moments, Error> {
        let span = end - start;
        let shortest = (SHORTEST * span).max(8.0 * f64::EPSILON * start.abs().max(end.abs()));
        // A function that always fails is then named with a time that the caller gave.
        self.rates(end)?;
        let mut rest = Moments::identity(self.dimension);
        for &[from, to] in knots([start, end], &self.jumps).array_windows().rev() {
            // The value at a jump may belong to either side, so the piece is read just within it.
            let margin = |time: f64| if self.jumps_at(time) { shortest } else { 0.0 };
            let (first, last) = ((from + margin(from)).min(to), (to - margin(to)).max(from));
            let rates = |time: f64| self.rates(time.max(first).min(last));
            for search in [Search::Quick, Search::Dense] {
                // A step takes a sample at each quarter of its length.
                let resolving = 4.0 * self.pulse_spacing([from, to], (to - from) / span, search)?;
                let longest = resolving.min(LONGEST * span);
                // Halving a step of order 4 gains a factor of 16, but across a jump it may gain nothing.
                let error_share = if resolving.is_finite() { 1.0 } else { 1.0 / 15.0 };
                // A jump that the quick search missed calls for the dense one.
                let seems_smooth = search == Search::Quick && resolving.is_infinite();
                let least_expected = if seems_smooth { CLOSING_IN * span } else { 0.0 };
                let limits = Limits { shortest, least_expected, longest, error_share };
                if let Some(extended) = extend(rest.clone(), rates, [from, to], limits, par)? {
                    rest = extended;
                    break;
                }
            }
        }
        Ok(rest)
    }

    fn jumps_at(&self, time: f64) -> bool {
        self.jumps.get(self.jumps.partition_point(|&jump| jump < time)) == Some(&time)
    }
}

/// The moments from `start` on, given the `rest` from `end` on. `None` if the steps give up.
fn extend(
    mut rest: Moments,
    rates: impl Fn(f64) -> Result<Moments, Error>,
    [start, end]: [f64; 2],
    Limits { shortest, least_expected, longest, error_share }: Limits,
    par: Par,
) -> Result<Option<Moments>, Error> {
    let mut time = end;
    let (mut at_time, mut length) = (rates(time)?, longest);
    for _ in 0..MOST_STEPS {
        if time == start || !rest.is_finite() {
            return Ok(Some(rest));
        }
        if length < least_expected {
            return Ok(None);
        }
        sinkbridge_kernels::interruption_point();
        let from = (time - length.max(shortest)).max(start);
        let taken = time - from;
        let at = |share: f64| rates(from + share * taken);
        let [first, early, middle, late] = [at(0.0)?, at(0.25)?, at(0.5)?, at(0.75)?];
        let whole = step(&first, &middle, &at_time, taken, par).then(&rest, par);
        let halves = step(&first, &early, &middle, taken / 2.0, par)
            .then(&step(&middle, &late, &at_time, taken / 2.0, par).then(&rest, par), par);

        let error = whole.relative_gap(&halves) * error_share;
        if error <= TOLERANCE || length <= shortest {
            rest = Moments::combination([(16.0 / 15.0, &halves), (-1.0 / 15.0, &whole)]);
            (time, at_time) = (from, first);
        }
        // This is the usual controller for order 4, with a margin of safety and bounds on the change.
        length = (taken * (0.8 * (TOLERANCE / error).powf(0.2)).clamp(0.1, 4.0)).min(longest);
    }
    Err(Error::TooRough { time, steps: MOST_STEPS })
}

/// Two steps with constant coefficients, from the rates at the start, middle and end. Together they
/// have the commutator of the Magnus series, without forming it.
fn step(first: &Moments, middle: &Moments, last: &Moments, length: f64, par: Par) -> Moments {
    let half = |near, far| {
        let rates = Moments::combination([(0.5, near), (2.0 / 3.0, middle), (-1.0 / 6.0, far)]);
        flow::over(
            rates.gain.as_ref(),
            rates.offset.as_ref(),
            rates.noise.as_ref(),
            length / 2.0,
            par,
        )
    };
    half(first, last).then(&half(last, first), par)
}
