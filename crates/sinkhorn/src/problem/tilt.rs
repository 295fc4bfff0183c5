//! Exponential tilting. A penalised marginal moves its weight towards the points where the potential is low.

use sinkbridge_simd::{dot, exp_in_place};

use crate::{Iterate, PassSums};

/// `weights`·exp(−`tilt`·(`values` − m)), and the *soft mean* m that leaves their total as it was. It is the
/// plain mean at tilt 0. A value is not read where its weight is 0.
pub(crate) fn tilted(weights: &[f64], values: &[f64], tilt: f64) -> (Vec<f64>, f64) {
    let present = || weights.iter().zip(values).filter(|(weight, _)| **weight > 0.0);
    let total: f64 = weights.iter().sum();
    if total == 0.0 {
        return (weights.to_vec(), 0.0);
    }
    if tilt == 0.0 {
        return (weights.to_vec(), present().map(|(w, value)| w * value).sum::<f64>() / total);
    }
    let least = present().fold(f64::INFINITY, |least, (_, &value)| least.min(value));
    let mut factors: Vec<f64> =
        values.iter().map(|value| (tilt * (least - value)).min(0.0)).collect();
    exp_in_place(&mut factors);
    let kept = dot(weights, &factors) / total;
    // Near 1, the logarithm would lose the digits that a small tilt then magnifies.
    let log = if kept > 0.999 {
        let lost = present().map(|(weight, value)| weight * (tilt * (least - value)).exp_m1());
        (lost.sum::<f64>() / total).ln_1p()
    } else {
        kept.ln()
    };
    factors.iter_mut().zip(weights).for_each(|(factor, weight)| *factor *= weight / kept);
    (factors, least - log / tilt)
}

/// The tilted weights of rows that come one at a time, in units of the least potential so far.
pub(crate) struct RunningTilt {
    tilt: f64,
    least: f64,
    total: f64,
}

impl RunningTilt {
    pub(crate) fn new(tilt: f64) -> Self {
        Self { tilt, least: f64::INFINITY, total: 0.0 }
    }

    /// The weight with which to add a row to `sums`. If the unit must change, they are rescaled.
    pub(crate) fn weigh(&mut self, weight: f64, potential: f64, sums: &mut PassSums) -> f64 {
        if self.tilt == 0.0 || weight == 0.0 {
            return weight;
        }
        // The unit changes only after a fall by a factor of e⁵⁰, so that rows in falling order do not rescale each time.
        if self.tilt * (self.least - potential) > 50.0 {
            let factor = (self.tilt * (potential - self.least)).exp();
            sums.scale(factor);
            (self.least, self.total) = (potential, self.total * factor);
        }
        let weight = weight * (self.tilt * (self.least - potential)).exp();
        self.total += weight;
        weight
    }

    /// Completes the columns and the cost in `sums`, for `rows` with this `potential`, which may be NaN.
    pub(crate) fn finish(
        self,
        sums: PassSums,
        rows: &[usize],
        potential: &[f64],
        iterate: &Iterate<'_>,
    ) -> PassSums {
        let weights: Vec<f64> = rows.iter().map(|&row| iterate.source_weights[row]).collect();
        let potential = potential.iter().map(|&f| if f.is_nan() { 0.0 } else { f }).collect();
        let rest = PassSums::of_rows(rows.iter().copied(), &weights, potential, iterate);
        let PassSums { columns, transport_cost, .. } = sums;
        let mut sums = PassSums { columns, transport_cost, ..rest };
        if self.total > 0.0 {
            sums.scale(sums.weight / self.total);
        }
        sums
    }
}
