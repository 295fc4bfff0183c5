use faer::Mat;
use sinkbridge_dense as dense;

use super::{Orbit, RiccatiMap};
use crate::Error;

/// Bounds that hold for every start.
impl RiccatiMap {
    /// Riccⁿ(0), which lies below v_n after n `steps` and increases to r (R5).
    pub fn lower_bound(&self, steps: u64) -> Mat<f64> {
        self.in_basis(|mode| mode.terms(steps).from_zero)
    }

    /// Riccⁿ⁻¹(I), which lies above v_n after n `steps` and decreases to r (R5).
    ///
    /// Fails for n = 0, since nothing bounds v₀.
    pub fn upper_bound(&self, steps: u64) -> Result<Mat<f64>, Error> {
        let earlier = steps.checked_sub(1).ok_or(Error::scalar("steps", 0.0, "at least 1"))?;
        Ok(self.in_basis(|mode| {
            let terms = mode.terms(earlier);
            terms.from_zero + terms.transition.powi(2) / (1.0 + terms.information)
        }))
    }

    /// The constant c_ϖ = √((1 + ε)/(1 − ε)) of R6.
    pub fn constant(&self) -> f64 {
        (1.0 + self.slowest.closed_loop()).sqrt() / self.slowest.fixed_point().sqrt()
    }

    /// The bound min(1, c_ϖ δ^(n/2)) on the spectral norm of Φ_n after n `steps` (R6).
    pub fn product_bound(&self, steps: u64) -> f64 {
        (self.constant() * self.slowest.closed_loop_power(steps as f64)).min(1.0)
    }

    /// The bound c_ϖ δⁿ on ‖v_n − r‖/‖v₀ − r‖ after n `steps`, in the spectral or the Frobenius
    /// norm (R6).
    pub fn contraction_bound(&self, steps: u64) -> f64 {
        self.constant() * self.slowest.closed_loop_power(2.0 * steps as f64)
    }

    /// The bound ε²ⁿ⁻¹ on the spectral norm of v_n − r after n `steps`, or +∞ for n = 0 (R6).
    pub fn error_bound(&self, steps: u64) -> f64 {
        match steps {
            0 => f64::INFINITY,
            _ => self.slowest.closed_loop_power(2.0 * steps as f64 - 1.0),
        }
    }

    /// The least number of steps whose [`error_bound`](Self::error_bound) is within `tolerance`.
    ///
    /// Fails unless the tolerance is positive and finite, or if the number exceeds `u64`.
    pub fn steps_for(&self, tolerance: f64) -> Result<u64, Error> {
        least_steps(tolerance, |steps| self.error_bound(steps))
    }
}

impl Orbit<'_> {
    /// The least number of steps after which R6 puts v_n within `tolerance` of r, in the spectral
    /// norm. It uses ‖v₀ − r‖, so it is at most [`RiccatiMap::steps_for`], and fails as that does.
    pub fn steps_for(&self, tolerance: f64) -> Result<u64, Error> {
        let eigen = dense::symmetric_eigen("v0 - r", self.deviation(0)?.as_ref(), self.map.par)?;
        let distance = eigen.values.iter().fold(0.0, |largest, value| value.abs().max(largest));
        least_steps(tolerance, |steps| match steps {
            0 if distance <= tolerance => distance,
            _ => self.map.error_bound(steps).min(self.map.contraction_bound(steps) * distance),
        })
    }
}

/// The first step at which a decreasing `bound` is within `tolerance`. Bisection agrees with the
/// bound exactly, where a quotient of logarithms could round to the wrong side.
fn least_steps(tolerance: f64, bound: impl Fn(u64) -> f64) -> Result<u64, Error> {
    if !(tolerance > 0.0 && tolerance.is_finite()) {
        return Err(Error::scalar("tolerance", tolerance, "positive and finite"));
    }
    let (mut too_few, mut enough) = (0, u64::MAX);
    if bound(too_few) <= tolerance {
        return Ok(0);
    }
    if bound(enough) > tolerance {
        return Err(Error::scalar("tolerance", tolerance, "within reach of 2^64 steps"));
    }
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        if bound(middle) <= tolerance { enough = middle } else { too_few = middle }
    }
    Ok(enough)
}
