//! The exact oracle M3.

use std::fmt;

use faer::{Mat, Par};
use rand::{Rng, RngExt};
use sinkbridge_dense as dense;
use sinkbridge_dense::serial::product;
use sinkbridge_gaussian::Covariance;
use sinkbridge_kernels::Error as InputError;

use super::frame::{Frame, Site};
use super::{Effort, Oracle, normal};
use crate::{Error, Potential};

/// The share of proposals to accept. A longer step goes further, but needs more of them.
const ACCEPTANCE: f64 = 0.3;
/// After so many proposals the point stays, as it may have to at the edge of a support.
const MOST_PROPOSALS: u64 = 1000;
/// The most gradient steps towards the mode of x given y. A poorer anchor only costs more proposals.
const MOST_DESCENTS: usize = 50;
/// The relative error that a potential may have: that of a sum in float32.
const ROUNDING: f64 = 1e-6;

/// Bounds a ≤ ∇²U ≤ b that hold wherever the potential U is finite, which must be a convex set.
#[derive(Clone, Debug, PartialEq)]
pub struct Curvature {
    /// The lower bound a, which may be singular.
    pub lower: Covariance,
    /// The upper bound b.
    pub upper: Covariance,
}

/// The oracle that draws exactly, by rejection (M3). Its noise is t(b − 0.999a)⁻¹, so that it is wide
/// where the bounds are close. The warm-up tunes t.
pub struct RejectionOracle<'a, P: ?Sized> {
    potential: &'a P,
    /// The frame in which b is the identity, and a is diagonal.
    frame: Frame,
    /// The diagonal of a in that frame.
    lower: Vec<f64>,
    step: f64,
}

impl<P: ?Sized> fmt::Debug for RejectionOracle<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RejectionOracle").field("step", &self.step).finish_non_exhaustive()
    }
}

impl<'a, P: Potential + ?Sized> RejectionOracle<'a, P> {
    /// The oracle for a `potential` within these bounds. Fails if they differ in size, if b is singular, or
    /// if a exceeds it.
    pub fn new(potential: &'a P, Curvature { lower, upper }: &Curvature) -> Result<Self, Error> {
        let size = upper.dimension();
        InputError::check_size("the curvature a", "rows", lower.dimension(), size)?;
        upper.require_definite("the curvature b", "a density")?;
        let relative = dense::gram(upper.whiten(lower.root())?, Par::Seq);
        let eigen = dense::symmetric_eigen("the curvature a", relative.as_ref(), Par::Seq)?;
        let ratio = eigen.values[size - 1];
        let is_ordered = ratio <= 1.0 + ROUNDING;
        InputError::check_scalar("the curvature a over b", ratio, "at most 1", is_ordered)?;
        let axes: Mat<f64> = upper.divide(eigen.vectors.transpose())?.transpose().to_owned();
        let whitening = product(eigen.vectors.transpose(), upper.root().transpose());
        let lower = eigen.values.iter().map(|value| value.clamp(0.0, 1.0)).collect();
        let frame = Frame { centre: vec![0.0; size], axes, whitening };
        Ok(Self { potential, frame, lower, step: 2.0 / size as f64 })
    }

    /// This oracle with the step t, until a warm-up changes it. Fails unless that is positive.
    pub fn with_step(self, step: f64) -> Result<Self, Error> {
        InputError::check_positive("the step", step)?;
        Ok(Self { step, ..self })
    }

    /// The precision of the noise along each axis.
    fn precisions(&self) -> impl Iterator<Item = f64> {
        self.lower.iter().map(|lower| (1.0 - 0.999 * lower) / self.step)
    }

    /// The gradient g at `site` of minus the log-density of x given `blurred`.
    fn slope(&self, site: &Site, blurred: &[f64]) -> Vec<f64> {
        let offsets = site.white.iter().zip(blurred).map(|(z, y)| z - y);
        let terms = offsets.zip(self.precisions()).zip(&site.slope);
        terms.map(|((offset, precision), slope)| precision * offset + slope).collect()
    }

    /// A point near the mode of x given `blurred`, if that is in the support. It does not depend on the
    /// present point, so neither does the chance of giving up.
    fn anchor(&self, blurred: &[f64], effort: &mut Effort) -> Result<Option<Site>, Error> {
        let (mut anchor, mut next): (Option<Site>, _) = (None, blurred.to_vec());
        for _ in 0..MOST_DESCENTS {
            let site = self.frame.site(self.potential, next.clone())?;
            effort.evaluations += 1;
            if !site.is_inside() {
                break;
            }
            if let Some(last) = &anchor {
                self.bracket(last, &site)?;
            }
            // The waste is twice the logarithm of the factor by which this anchor can raise the number of proposals.
            let mut waste = 0.0;
            let axes = self.lower.iter().zip(self.precisions()).zip(self.slope(&site, blurred));
            for (z, ((lower, precision), slope)) in next.iter_mut().zip(axes) {
                waste += slope * slope * ((lower + precision).recip() - (1.0 + precision).recip());
                *z -= slope / (lower.midpoint(1.0) + precision);
            }
            anchor = Some(site);
            if waste <= 1.0 {
                break;
            }
        }
        Ok(anchor)
    }

    /// How far U at `site` lies above its lower bound from `anchor`. Fails if it breaks a bound.
    fn bracket(&self, anchor: &Site, site: &Site) -> Result<f64, Error> {
        let (mut bend, mut least, mut most) = (site.value - anchor.value, 0.0, 0.0);
        let mut size = 1.0 + site.value.abs() + anchor.value.abs();
        for (((from, to), slope), lower) in
            anchor.white.iter().zip(&site.white).zip(&anchor.slope).zip(&self.lower)
        {
            bend -= slope * (to - from);
            (least, most) =
                (least + 0.5 * lower * (to - from).powi(2), most + 0.5 * (to - from).powi(2));
            size += (slope * (to - from)).abs();
        }
        // A large constant in U must not hide a wrong bound.
        let slack = (ROUNDING * size).min(0.01).max(1e-12 * size);
        let (bound, limit) = match bend {
            bend if bend < least - slack => ("a", least),
            bend if bend > most + slack => ("b", most),
            bend => return Ok(bend - least),
        };
        Err(Error::Curvature {
            bound,
            ratio: bend / limit,
            points: [anchor.point.clone(), site.point.clone()],
        })
    }
}

impl<P: Potential + ?Sized> Oracle for RejectionOracle<'_, P> {
    type State = Site;
    /// The point y, in coordinates in which b is the identity and a is diagonal.
    type Blurred = Vec<f64>;

    fn start(&self, point: &[f64]) -> Result<Site, Error> {
        self.frame.start(self.potential, point)
    }

    fn blur(&self, state: &Site, rng: &mut dyn Rng) -> Result<Vec<f64>, Error> {
        let axes = state.white.iter().zip(self.precisions());
        Ok(axes.map(|(z, precision)| z + normal(rng) / precision.sqrt()).collect())
    }

    fn restore(
        &self,
        blurred: Vec<f64>,
        state: &mut Site,
        rng: &mut dyn Rng,
    ) -> Result<Effort, Error> {
        InputError::check_size("the noisy point", "coordinates", blurred.len(), self.lower.len())?;
        let mut effort = Effort::default();
        let Some(anchor) = self.anchor(&blurred, &mut effort)? else {
            return Ok(Effort { proposals: 1, ..effort });
        };
        let slope = self.slope(&anchor, &blurred);
        let precisions: Vec<f64> =
            self.lower.iter().zip(self.precisions()).map(|(lower, noise)| lower + noise).collect();
        while effort.accepted == 0 && effort.proposals < MOST_PROPOSALS {
            let axes = anchor.white.iter().zip(&slope).zip(&precisions);
            let white = axes.map(|((z, slope), precision)| {
                z - slope / precision + normal(rng) / precision.sqrt()
            });
            let site = self.frame.site(self.potential, white.collect())?;
            (effort.evaluations, effort.proposals) = (effort.evaluations + 1, effort.proposals + 1);
            if site.is_inside() && rng.random::<f64>() < (-self.bracket(&anchor, &site)?).exp() {
                (*state, effort.accepted) = (site, 1);
            }
        }
        Ok(effort)
    }

    fn tune(&mut self, effort: Effort, gain: f64) {
        let rate = (effort.accepted as f64 + 0.5) / (effort.proposals as f64 + 0.5);
        self.step = (self.step * (rate / ACCEPTANCE).powf(0.5 * gain)).clamp(1e-12, 1e6);
    }
}
