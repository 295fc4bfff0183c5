use faer::{Mat, MatRef, Par};
use sinkbridge_dense::product;

use super::{GeneralMap, binary_power, check_semi_definite, closed_loop, damped};
use crate::Error;
use crate::doubling::congruence;
use crate::error::finite;

/// The iterates of a [`GeneralMap`], written about its fixed point P∞ (R8).
///
/// Step n costs at most 2 log₂ n sets of matrix products, and one solve.
#[derive(Clone, Debug)]
pub struct FloquetForm {
    fixed_point: Mat<f64>,
    one_step: Span,
    par: Par,
}

/// What n steps contribute.
#[derive(Clone, Debug)]
struct Span {
    /// Eⁿ.
    power: Mat<f64>,
    /// G_n.
    gramian: Mat<f64>,
}

impl GeneralMap {
    /// The Floquet form of the map. Fails as [`fixed_point`](Self::fixed_point) does.
    pub fn floquet_form(&self) -> Result<FloquetForm, Error> {
        let (fixed_point, par) = (self.fixed_point()?, self.par);
        let one_step = Span {
            power: closed_loop(self.transition(), fixed_point.as_ref(), self.information(), par)?,
            gramian: damped(self.information(), fixed_point.as_ref(), par)?,
        };
        Ok(FloquetForm { fixed_point, one_step, par })
    }
}

impl FloquetForm {
    /// The fixed point P∞.
    pub fn fixed_point(&self) -> MatRef<'_, f64> {
        self.fixed_point.as_ref()
    }

    /// The closed loop E = A(I + P∞S)⁻¹, whose spectral radius is below 1.
    pub fn closed_loop(&self) -> MatRef<'_, f64> {
        self.one_step.power.as_ref()
    }

    /// The deviation P_n − P∞ after n `steps` from `start` P₀.
    ///
    /// Fails unless P₀ fits and is symmetric and positive semi-definite, or on overflow.
    pub fn deviation(&self, start: MatRef<'_, f64>, steps: u64) -> Result<Mat<f64>, Error> {
        let (initial, span) = self.expand(start, steps)?;
        let damped = damped(initial.as_ref(), span.gramian.as_ref(), self.par)?;
        finite("the deviation", congruence(span.power.as_ref(), damped.as_ref(), self.par))
    }

    /// The iterate P_n after n `steps` from `start` P₀. Fails as [`deviation`](Self::deviation)
    /// does.
    ///
    /// Its error is relative to P∞. While P_n is far below that, use [`GeneralMap::iterate`].
    pub fn iterate(&self, start: MatRef<'_, f64>, steps: u64) -> Result<Mat<f64>, Error> {
        finite("the iterate", self.deviation(start, steps)? + &self.fixed_point)
    }

    /// The product E(P_{n−1})⋯E(P₀) of the closed loops of n `steps` from `start` P₀. Fails as
    /// [`deviation`](Self::deviation) does.
    pub fn product(&self, start: MatRef<'_, f64>, steps: u64) -> Result<Mat<f64>, Error> {
        let (initial, span) = self.expand(start, steps)?;
        closed_loop(span.power.as_ref(), initial.as_ref(), span.gramian.as_ref(), self.par)
    }

    /// P₀ − P∞, and the span of `steps`.
    fn expand(&self, start: MatRef<'_, f64>, steps: u64) -> Result<(Mat<f64>, Span), Error> {
        let (size, par) = (self.fixed_point.nrows(), self.par);
        let initial = check_semi_definite("p", start, size, par)? - &self.fixed_point;
        let empty = Span { power: Mat::identity(size, size), gramian: Mat::zeros(size, size) };
        let span = binary_power(empty, &self.one_step, steps, |first, second| {
            let later = congruence(first.power.transpose(), second.gramian.as_ref(), par);
            let power = product(second.power.as_ref(), first.power.as_ref(), par);
            Ok(Span { power, gramian: later + &first.gramian })
        })?;
        Ok((initial, span))
    }
}
