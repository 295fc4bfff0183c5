//! The weighted points from which a leg starts.

use faer::MatRef;
use rand::Rng;
use sinkbridge_kernels::{Cumulative, Error as InputError, FiniteMeasure};

use super::Split;
use crate::blur::Blur;
use crate::cloud::Cloud;
use crate::{Endpoints, Error};

#[derive(Clone, Debug)]
pub(super) struct Sources {
    /// The points, with −U as their log-weights.
    pub(super) cloud: Cloud,
    /// The points in the order that they were given, which is that of `law`.
    pub(super) points: Endpoints,
    law: Cumulative,
}

impl Sources {
    /// There is a state of the `law` and one of the `log_scalings` −U for each row of `points`.
    pub(super) fn new(points: MatRef<'_, f64>, law: &FiniteMeasure, log_scalings: &[f64]) -> Self {
        let law = Cumulative::new(law.probabilities());
        Self { cloud: Cloud::new(points, log_scalings), points: points.into(), law }
    }

    pub(super) fn sample(&self, count: usize, rng: &mut dyn Rng) -> Result<Endpoints, Error> {
        let mut picks = InputError::reserve("the sample", count as u128)?;
        picks.resize_with(count, || self.law.draw(rng));
        Ok(self.points.pick(picks))
    }

    /// The forward factor φ_t of the density, which the points spread under the kernel `before`.
    pub(super) fn forward_factor<'a>(
        &self,
        split: &'a Split,
        purpose: &'static str,
    ) -> Result<Blur<'a>, Error> {
        let before = &split.before;
        if !before.noise().is_definite() {
            return Err(Error::singular(split.start, split.time, purpose));
        }
        let centres = before.means(&self.cloud.points)?;
        Blur::new(centres.as_ref(), &self.cloud.log_weights, before.noise())
    }
}
