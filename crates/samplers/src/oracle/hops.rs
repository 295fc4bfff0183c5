//! Moves between the parts of a target that are known, which no single fit spans well.

use rand::{Rng, RngExt};
use rand_distr::ChiSquared;
use sinkbridge_kernels::log_sum_exp;

use super::frame::{Frame, Site};
use super::search::Part;
use super::{Effort, normal, squared_length, student_potential};
use crate::{Error, Potential};

/// An even mixture of Student laws, one for the first fit of each part. It never changes, so a part that
/// all chains have left can still be found again.
#[derive(Debug)]
pub(super) struct Hops {
    parts: Vec<Part>,
    freedom: f64,
}

impl Hops {
    /// The mixture for these `parts`. `None` unless there are several.
    pub(super) fn new(parts: Vec<Part>) -> Option<Self> {
        let freedom = 4.0 + parts.get(1)?.frame.dimension() as f64;
        Some(Self { parts, freedom })
    }

    /// The potential at `site` less that of the mixture.
    fn excess(&self, site: &Site) -> f64 {
        let logs = self.parts.iter().map(|Part { frame, log_volume, .. }| {
            let square = squared_length(&frame.white(&site.point));
            -log_volume - student_potential(self.freedom, frame.dimension(), square)
        });
        site.value + log_sum_exp(logs)
    }

    /// An independence Metropolis step that proposes from the mixture. `state` is expressed in `frame`.
    pub(super) fn hop<P: Potential + ?Sized>(
        &self,
        potential: &P,
        frame: &Frame,
        state: &mut Site,
        rng: &mut dyn Rng,
    ) -> Result<Effort, Error> {
        let mode = &self.parts[rng.random_range(0..self.parts.len())].frame;
        let scale = ChiSquared::new(self.freedom)
            .map_or(1.0, |law| (self.freedom / rng.sample(law)).sqrt());
        let mut site =
            mode.site(potential, (0..mode.dimension()).map(|_| scale * normal(rng)).collect())?;
        let accepted = site.is_inside()
            && rng.random::<f64>() < (self.excess(state) - self.excess(&site)).exp();
        if accepted {
            frame.adopt(&mut site);
            *state = site;
        }
        Ok(Effort { evaluations: 1, proposals: 1, accepted: accepted.into(), ..Effort::default() })
    }
}
