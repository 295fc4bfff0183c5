use std::sync::atomic::{AtomicU64, Ordering};

use crate::{CallbackError, Error};

/// A function U whose exp(−U) is a density up to a constant. A closure of a point and a gradient that
/// returns U is one.
pub trait Potential: Sync {
    /// U at `point`, with ∇U written to `gradient`. Where the density is 0, U is +∞ and the gradient is
    /// not read. An error ends the run, as [`Error::Potential`].
    fn evaluate(&self, point: &[f64], gradient: &mut [f64]) -> Result<f64, CallbackError>;

    /// As [`evaluate`](Self::evaluate), but it fails on NaN and −∞. Outside the support it leaves the
    /// gradient 0, and a point that is not finite is outside.
    fn checked(&self, point: &[f64], gradient: &mut [f64]) -> Result<f64, Error> {
        let value = if point.iter().all(|x| x.is_finite()) {
            let failure = |cause| Error::Potential { point: point.to_vec(), cause };
            self.evaluate(point, gradient).map_err(failure)?
        } else {
            f64::INFINITY
        };
        let refuse = |what, value| Err(Error::NotANumber { what, value, point: point.to_vec() });
        if value == f64::INFINITY {
            gradient.fill(0.0);
        } else if !value.is_finite() {
            return refuse("the potential", value);
        } else if gradient.iter().any(|slope| slope.is_nan()) {
            return refuse("the gradient", f64::NAN);
        }
        Ok(value)
    }
}

impl<F: Fn(&[f64], &mut [f64]) -> f64 + Sync> Potential for F {
    fn evaluate(&self, point: &[f64], gradient: &mut [f64]) -> Result<f64, CallbackError> {
        Ok(self(point, gradient))
    }
}

/// A potential for a search that goes far beyond the mass, where a NaN counts as outside the support.
pub(crate) struct Lenient<'a, P: ?Sized>(pub(crate) &'a P);

impl<P: Potential + ?Sized> Potential for Lenient<'_, P> {
    fn evaluate(&self, point: &[f64], gradient: &mut [f64]) -> Result<f64, CallbackError> {
        let value = self.0.evaluate(point, gradient)?;
        let is_number = value.is_finite() && !gradient.iter().any(|slope| slope.is_nan());
        Ok(if is_number { value } else { f64::INFINITY })
    }
}

/// A potential that counts its calls.
pub(crate) struct Counted<'a, P: ?Sized>(&'a P, AtomicU64);

impl<'a, P: ?Sized> Counted<'a, P> {
    pub(crate) fn new(potential: &'a P) -> Self {
        Self(potential, AtomicU64::new(0))
    }

    pub(crate) fn calls(&self) -> u64 {
        self.1.load(Ordering::Relaxed)
    }
}

impl<P: Potential + ?Sized> Potential for Counted<'_, P> {
    fn evaluate(&self, point: &[f64], gradient: &mut [f64]) -> Result<f64, CallbackError> {
        self.1.fetch_add(1, Ordering::Relaxed);
        self.0.evaluate(point, gradient)
    }
}
