//! Far iterates of a [`GeneralMap`].
//!
//! The coefficients of Ψⁿ describe the orbit of 0. Where that orbit is unstable they blow up, and
//! cancel when applied to another start. The map is then written about the current iterate instead,
//! and doubled for as long as that loses no digits.

use faer::{Mat, MatRef};

use super::{GeneralMap, binary_power, closed_loop, damped};
use crate::Error;
use crate::doubling::Coefficients;
use crate::error::finite;

/// The factor by which one stride may magnify rounding errors.
const MOST_LOSS: f64 = 256.0;

/// A variance crosses the whole range of `f64` in a few hundred strides.
const MOST_STRIDES: usize = 20_000;

impl GeneralMap {
    /// The iterate Ψⁿ(P₀) after n `steps` from `start` P₀, by doubling.
    ///
    /// Fails unless P₀ fits and is symmetric and positive semi-definite, or if the iterate is beyond
    /// the range or precision of `f64`.
    pub fn iterate(&self, start: MatRef<'_, f64>, steps: u64) -> Result<Mat<f64>, Error> {
        let (mut current, mut left) = (self.check_covariance(start)?, steps);
        if let Some(end) = self.by_power(&current, steps) {
            return Ok(end);
        }
        for _ in 0..MOST_STRIDES {
            if left == 0 {
                return Ok(current);
            }
            // A stride repeats the rounding of its first step at every step. So a power is better,
            // as long as it can double the steps made.
            let length = (steps - left).clamp(1, left);
            (current, left) = match self.by_power(&current, length) {
                Some(end) => (end, left - length),
                None => self.stride(&current, left)?,
            };
        }
        Err(Error::Overflow { what: "the iterate" })
    }

    /// Ψⁿ applied to `start`, unless the transition of a power on the way was large.
    fn by_power(&self, start: &Mat<f64>, steps: u64) -> Option<Mat<f64>> {
        let mut peak = Mat::<f64>::zeros(self.dimension(), self.dimension());
        let power = binary_power(self.identity(), self, steps, |first, second| {
            let both = first.then(second)?;
            peak = Mat::from_fn(peak.nrows(), peak.ncols(), |i, j| {
                peak[(i, j)].max(both.transition()[(i, j)].abs())
            });
            Ok(both)
        });
        let end = power.ok()?.step(start.as_ref()).ok()?;
        (growth(&peak, &deviations(start, &end)).powi(2) <= MOST_LOSS).then_some(end)
    }

    /// Takes as many of the steps `left` as is safe, and gives the iterate and the steps still left.
    fn stride(&self, start: &Mat<f64>, left: u64) -> Result<(Mat<f64>, u64), Error> {
        let (information, par) = (self.information(), self.par);
        let (mut end, mut taken) = (self.step(start.as_ref())?, 1);
        if end == *start {
            return Ok((end, 0));
        }
        // The map Y ↦ Ψ(P + Y) − P.
        let mut about = Coefficients {
            transition: closed_loop(self.transition(), start.as_ref(), information, par)?,
            information: damped(information, start.as_ref(), par)?,
            noise: &end - start,
        };
        while taken <= left / 2 {
            let Some(doubled) = about.then(&about, par) else { break };
            let further = start + &doubled.noise;
            let cancels = (0..self.dimension())
                .any(|i| MOST_LOSS * further[(i, i)].abs() < start[(i, i)].abs());
            let units = deviations(start, &further);
            let change = largest(&doubled.noise, |i, j| (units[i] * units[j]).recip());
            if cancels || growth(&doubled.transition, &units).powi(2) * change > MOST_LOSS {
                break;
            }
            (about, end, taken) = (doubled, further, 2 * taken);
            // The start is forgotten, so the orbit has arrived. One more stride polishes it.
            if about.transition.norm_max() == 0.0 {
                return Ok((finite("the iterate", end)?, taken.min(left - taken)));
            }
        }
        Ok((finite("the iterate", end)?, left - taken))
    }
}

/// A unit for each coordinate: the larger of its two standard deviations.
fn deviations(first: &Mat<f64>, second: &Mat<f64>) -> Vec<f64> {
    (0..first.nrows()).map(|i| first[(i, i)].abs().max(second[(i, i)].abs()).sqrt()).collect()
}

/// The largest entry of `transition` in these `units`.
fn growth(transition: &Mat<f64>, units: &[f64]) -> f64 {
    largest(transition, |i, j| units[j] / units[i])
}

/// The largest entry of `matrix` times its `weight`. A coordinate without variance has no finite
/// weights, and no errors either.
fn largest(matrix: &Mat<f64>, weight: impl Fn(usize, usize) -> f64) -> f64 {
    let entries = (0..matrix.ncols()).flat_map(|j| (0..matrix.nrows()).map(move |i| (i, j)));
    let counted = entries.filter(|&(i, j)| weight(i, j).is_finite());
    counted.map(|(i, j)| matrix[(i, j)].abs() * weight(i, j)).fold(0.0, f64::max)
}
