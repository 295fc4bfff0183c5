//! The transition for coefficients that vary: exponential steps of order 4, with error control.
//!
//! The steps are taken from the end backwards. Each is then judged by its effect on the result, so a
//! stiff mode needs short steps only just before the end, where it has not yet forgotten them.
//! A large system first takes midpoint steps, for as long as those settle.

use faer::Par;

use super::flow;
use super::midpoint;
use super::moments::Moments;
use crate::Error;

/// The relative error allowed in a step, before extrapolation improves on it.
const TOLERANCE: f64 = 1e-11;
/// The longest step, as a share of the span. No simple fraction, so that no period hides in it.
const LONGEST: f64 = 0.0917;
/// A step this short is taken whatever its error: it holds a jump.
const SHORTEST: f64 = 1e-13;
const MOST_STEPS: usize = 200_000;
/// From this size, products cost more than the further calls of the coefficients that midpoint steps make.
const LEAST_MIDPOINT_SIZE: usize = 16;

pub(super) fn over(
    rates: impl Fn(f64) -> Result<Moments, Error>,
    [start, end]: [f64; 2],
    size: usize,
    par: Par,
) -> Result<Moments, Error> {
    let span = end - start;
    let shortest = (SHORTEST * span).max(8.0 * f64::EPSILON * start.abs().max(end.abs()));
    let (mut rest, mut time) = (Moments::identity(size), end);
    while size >= LEAST_MIDPOINT_SIZE && time > start && LONGEST * span > shortest {
        let from = (time - LONGEST * span).max(start);
        let Some(step) = midpoint::step(&rates, [from, time], par)? else { break };
        (rest, time) = (step.then(&rest, par), from);
    }
    let (mut at_time, mut length) = (rates(time)?, LONGEST * span);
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

        let error = whole.relative_gap(&halves) / 15.0;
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
