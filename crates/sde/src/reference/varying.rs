//! The transition for coefficients that vary: exponential steps of order 4, with error control.
//!
//! The steps are taken from the end backwards. Each is then judged by its effect on the result, so a
//! stiff mode needs short steps only just before the end, where it has not yet forgotten them.

use faer::Par;

use super::flow::{self, Moments};
use crate::Error;

/// The relative error allowed in a step, before extrapolation improves on it.
const TOLERANCE: f64 = 1e-11;
/// The longest step, as a share of the span. No simple fraction, so that no period hides in it.
const LONGEST: f64 = 0.0917;
/// A step this short is taken whatever its error: it holds a jump.
const SHORTEST: f64 = 1e-13;
const MOST_STEPS: usize = 200_000;
/// A gain below this has no effect that needs its digits.
const FORGOTTEN: f64 = 1e-30;

pub(super) fn over(
    rates: impl Fn(f64) -> Result<Moments, Error>,
    [start, end]: [f64; 2],
    size: usize,
    par: Par,
) -> Result<Moments, Error> {
    let span = end - start;
    let shortest = (SHORTEST * span).max(8.0 * f64::EPSILON * start.abs().max(end.abs()));
    let (mut rest, mut time, mut at_time) = (Moments::identity(size), end, rates(end)?);
    let mut length = LONGEST * span;
    for _ in 0..MOST_STEPS {
        if time == start || !rest.is_finite() {
            return Ok(rest);
        }
        let from = (time - length.max(shortest)).max(start);
        let taken = time - from;
        let at = |share: f64| rates(from + share * taken);
        let [first, early, middle, late] = [at(0.0)?, at(0.25)?, at(0.5)?, at(0.75)?];
        let whole = step([&first, &middle, &at_time], taken, par).then(&rest, par);
        let halves = step([&first, &early, &middle], taken / 2.0, par)
            .then(&step([&middle, &late, &at_time], taken / 2.0, par).then(&rest, par), par);

        let error = relative_gap(&whole, &halves) / 15.0;
        if error <= TOLERANCE || length <= shortest {
            rest = Moments::combination([(16.0 / 15.0, &halves), (-1.0 / 15.0, &whole)]);
            (time, at_time) = (from, first);
        }
        length =
            (taken * (0.8 * (TOLERANCE / error).powf(0.2)).clamp(0.1, 4.0)).min(LONGEST * span);
    }
    Err(Error::TooRough { time, steps: MOST_STEPS })
}

/// Two steps with constant coefficients, from the rates at the start, middle and end. Together they
/// have the commutator of the Magnus series, without forming it.
fn step([first, middle, last]: [&Moments; 3], length: f64, par: Par) -> Moments {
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

fn relative_gap(rough: &Moments, fine: &Moments) -> f64 {
    let gap = Moments::combination([(1.0, rough), (-1.0, fine)]);
    if !gap.is_finite() {
        return f64::INFINITY;
    }
    let size = gap.offset.nrows();
    let deviation = |i: usize| fine.noise[(i, i)].abs().sqrt();
    let noise = (0..size).flat_map(|j| (j..size).map(move |i| (i, j)));
    let noise = noise.map(|(i, j)| gap.noise[(i, j)].abs() / (deviation(i) * deviation(j)));
    let offset = gap.offset.norm_max() / (fine.offset.norm_max() + fine.noise.norm_max().sqrt());
    // 0/0 is no error, and `max` passes over NaN.
    noise.chain([offset]).fold(gap.gain.norm_max() / fine.gain.norm_max().max(FORGOTTEN), f64::max)
}
