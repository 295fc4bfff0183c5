//! Moves between the modes that are known, which no single fit spans well.

use rand::{Rng, RngExt};
use rand_distr::ChiSquared;
use sinkbridge_kernels::log_sum_exp;

use super::frame::{Frame, Site};
use super::{Effort, normal, squared_length, student_potential};
use crate::{Error, Potential};

/// An even mixture of Student laws, one for the first fit at each mode. It never changes, so a mode that
/// all chains have left can still be found again.
pub(super) struct Modes {
    /// With the logarithm of the volume of each.
    frames: Vec<(Frame, f64)>,
    freedom: f64,
}

impl Modes {
    /// `None` unless there are several `frames`.
    pub(super) fn new(frames: &[Frame]) -> Option<Self> {
        let log_volume = |frame: &Frame| {
            let triangular =
                sinkbridge_dense::thin_qr(frame.axes.as_ref(), faer::Par::Seq).triangular;
            triangular.diagonal().column_vector().iter().map(|pivot| pivot.abs().ln()).sum()
        };
        (frames.len() > 1).then(|| Self {
            frames: frames.iter().map(|frame| (frame.clone(), log_volume(frame))).collect(),
            freedom: 4.0 + frames[0].dimension() as f64,
        })
    }

    /// The potential at `site` less that of the mixture.
    fn excess(&self, site: &Site) -> f64 {
        let logs = self.frames.iter().map(|(frame, log_volume)| {
            -log_volume
                - student_potential(
                    self.freedom,
                    frame.dimension(),
                    squared_length(&frame.white(&site.point)),
                )
        });
        site.value + log_sum_exp(logs)
    }

    /// A Metropolis step that proposes from the mixture. `state` is expressed in `frame`.
    pub(super) fn hop<P: Potential + ?Sized>(
        &self,
        potential: &P,
        frame: &Frame,
        state: &mut Site,
        rng: &mut dyn Rng,
    ) -> Result<Effort, Error> {
        let mode = &self.frames[rng.random_range(0..self.frames.len())].0;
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
