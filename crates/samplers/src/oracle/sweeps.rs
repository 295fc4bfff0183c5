//! Moves of one coordinate at a time, whose steps follow the local scale of the target.
//!
//! One fit has one scale. The neck of a funnel, an edge at which the density is infinite and a heavy
//! tail each span many, and a chain that has only the fit's steps stays out of them without a sign.

use rand::{Rng, RngExt};

use super::frame::{Frame, Site};
use super::{Effort, normal};
use crate::{Error, Potential};

/// The sweeps over all coordinates that are made at once. Several shorten a stay in a narrow part, so
/// that a run makes more visits to it.
const SWEEPS: usize = 4;
/// A loop always sweeps at this strain or more, which a Gaussian target all but never has.
const FULL_STRAIN: f64 = 3.0;
/// The chance of a sweep rises from 0 at the strain 1 with this power, so that ordinary targets pay little.
const POWER: i32 = 4;
/// The longest move, as a multiple of [`Sweeps::reach`]. A Cauchy step has no bound of its own, and far out
/// an ordinary potential overflows.
const LONGEST_MOVE: f64 = 30.0;

/// Metropolis within Gibbs, with Cauchy steps as long as the gradient allows.
#[derive(Debug)]
pub(super) struct Sweeps {
    centre: Vec<f64>,
    /// The deviation of each coordinate under the fit.
    deviations: Vec<f64>,
    /// The deviation of each coordinate under the fit, given the other coordinates.
    widths: Vec<f64>,
}

impl Sweeps {
    pub(super) fn new(frame: &Frame) -> Self {
        Self {
            centre: frame.centre.clone(),
            deviations: frame.deviations(),
            widths: frame.conditional_deviations(),
        }
    }

    /// How badly the fit suits `site`: the greatest slope or distance from the centre along a coordinate.
    /// The strain is about 1 or less where the fit is right.
    pub(super) fn strain(&self, site: &Site) -> f64 {
        let along = |k: usize| {
            let distance = (site.point[k] - self.centre[k]).abs() / self.deviations[k];
            distance.max(site.gradient[k].abs() * self.widths[k])
        };
        let size = self.centre.len();
        // The greatest of so many standard normal numbers is seldom beyond this.
        let gaussian = 1.0 + (2.0 * (2.0 * size as f64).ln()).sqrt();
        (0..size).map(along).fold(0.0, f64::max) / gaussian
    }

    /// The probability that a loop at `site` sweeps.
    fn chance(&self, site: &Site) -> f64 {
        ((self.strain(site) - 1.0) / (FULL_STRAIN - 1.0)).clamp(0.0, 1.0).powi(POWER)
    }

    /// The scale of `coordinate` at `point` where the potential is flat. It grows towards the tails.
    fn reach(&self, point: &[f64], coordinate: usize) -> f64 {
        (point[coordinate] - self.centre[coordinate]).abs() + self.deviations[coordinate]
    }

    /// The distance along `coordinate` over which the potential changes by about 1.
    fn step(&self, site: &Site, coordinate: usize) -> f64 {
        site.gradient[coordinate].hypot(self.reach(&site.point, coordinate).recip()).recip()
    }

    /// Sweeps with the chance of `state`, which is expressed in `frame`. The moves keep the target times
    /// that chance, so that the whole keeps the target.
    pub(super) fn advance<P: Potential + ?Sized>(
        &self,
        potential: &P,
        frame: &Frame,
        state: &mut Site,
        rng: &mut dyn Rng,
    ) -> Result<Effort, Error> {
        let (mut effort, mut chance) = (Effort::default(), self.chance(state));
        if rng.random::<f64>() >= chance {
            return Ok(effort);
        }
        let size = self.centre.len();
        for coordinate in (0..size).cycle().take(SWEEPS * size) {
            let step = self.step(state, coordinate);
            let cauchy = normal(rng) / normal(rng);
            let (shift, mut point) = (step * cauchy, state.point.clone());
            point[coordinate] += shift;
            // The bound is the same from both ends, so that the moves stay reversible.
            let reach = self.reach(&state.point, coordinate).min(self.reach(&point, coordinate));
            if shift.abs() > LONGEST_MOVE * reach {
                continue;
            }
            let site = Site::at(potential, point)?;
            let density = |step: f64| (step + shift * (shift / step)).recip();
            let hastings = density(self.step(&site, coordinate)) / density(step);
            let next_chance = self.chance(&site);
            let ratio = (state.value - site.value).exp() * hastings * next_chance / chance;
            (effort.evaluations, effort.proposals) = (effort.evaluations + 1, effort.proposals + 1);
            if rng.random::<f64>() < ratio {
                (*state, chance, effort.accepted) = (site, next_chance, effort.accepted + 1);
            }
        }
        frame.adopt(state);
        Ok(effort)
    }
}
