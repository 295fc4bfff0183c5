//! Arithmetic on the logarithms of probabilities.

use crate::{Cumulative, Error, Position};

/// How far from 1 given probabilities may sum. It admits values that were rounded to `f32`.
const TOTAL_SLACK: f64 = 1e-6;

/// Fails unless `total` is 1 up to rounding.
pub(super) fn check_unit_total(
    argument: &'static str,
    position: Position,
    total: f64,
) -> Result<(), Error> {
    if (total - 1.0).abs() <= TOTAL_SLACK {
        Ok(())
    } else {
        Err(Error::Total { argument, position, total, requirement: "1" })
    }
}

/// The largest term, and the logarithm of the sum relative to it. `None` if all weights are 0.
fn peak_and_excess(logs: impl Iterator<Item = f64> + Clone) -> Option<(f64, f64)> {
    // `f64::max` would pass over NaN.
    let higher = |peak: f64, log: f64| if log > peak || log.is_nan() { log } else { peak };
    let peak = logs.clone().fold(f64::NEG_INFINITY, higher);
    (peak != f64::NEG_INFINITY).then(|| (peak, logs.map(|x| (x - peak).exp()).sum::<f64>().ln()))
}

/// log Σ exp(`logs`), without overflow or underflow. It is −∞ for an empty sum, and NaN if a term is.
pub fn log_sum_exp(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    match peak_and_excess(logs) {
        None => f64::NEG_INFINITY,
        Some((f64::INFINITY, _)) => f64::INFINITY,
        Some((peak, excess)) => peak + excess,
    }
}

/// Shifts `logs` so that the weights sum to 1. Returns false, and leaves them, if all are 0.
pub(super) fn normalize(logs: &mut [f64]) -> bool {
    let Some((peak, excess)) = peak_and_excess(logs.iter().copied()) else { return false };
    // The two are subtracted in turn, since a large peak would round the excess away.
    logs.iter_mut().for_each(|x| *x = (*x - peak) - excess);
    true
}

/// H(q | p) from pairs (log q, log p), as the sum of the terms q log(q/p) − q + p ≥ 0 (K4).
pub(super) fn relative_entropy(pairs: impl Iterator<Item = (f64, f64)>) -> f64 {
    let term = |(log_q, log_p): (f64, f64)| {
        let gap = log_p - log_q;
        if log_q == f64::NEG_INFINITY {
            log_p.exp()
        } else if log_p == f64::NEG_INFINITY {
            f64::INFINITY
        } else if gap < 1.0 {
            log_q.exp() * (gap.exp_m1() - gap).max(0.0)
        } else {
            log_p.exp() - log_q.exp() * (1.0 + gap)
        }
    };
    pairs.map(term).sum()
}

/// The running sums of the weights, to draw from.
pub(super) fn cumulative(logs: impl IntoIterator<Item = f64>) -> Cumulative {
    Cumulative::new(logs.into_iter().map(f64::exp))
}
