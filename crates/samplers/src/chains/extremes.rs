//! Whether chains pass freely through the places that their oracle suits least.
//!
//! A chain leaves a place as seldom as it enters it. So if its few visits to such places are long, then
//! there is mass beyond them that a run of this length does not reach, however well the bulk mixes.

use faer::Mat;

use super::{LEAST_EFFECTIVE_SIZE, Mixing};

/// The share of the draws that count as extreme, as in the tail effective sample size of Vehtari, Gelman,
/// Simpson, Carpenter and Bürkner (2021).
const SHARE: f64 = 0.05;
/// Targets of one scale stay below this strain on all but [`SHARE`] of their mass.
const MANY_SCALES: f64 = 2.5;
/// The share of the draws that must be effective, if the target spans many scales. With half as many, a
/// run can lack half of a tail, because it has seen none of the longest visits.
const SAFE_SHARE: f64 = 0.2;
/// This many effective draws are always enough. It is [`SAFE_SHARE`] of a default run.
const SAFE_SIZE: f64 = 800.0;

/// The diagnostics of the draws of the greatest [strain](crate::Oracle::strain).
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Extremes {
    /// The effective sample size of whether a draw is extreme.
    pub(crate) effective_size: f64,
    /// The least effective sample size that passes.
    pub(crate) needed_size: f64,
    /// Whether the scale of the target changes much from place to place.
    pub(crate) span_many_scales: bool,
}

impl Extremes {
    /// The diagnostics of the `strains` of the draws of each of `chains` chains in turn. `None` if there are none.
    pub(super) fn of(strains: &[f64], chains: usize) -> Option<Self> {
        let rank = ((1.0 - SHARE) * strains.len().checked_sub(1)? as f64) as usize;
        let strain = *strains.to_vec().select_nth_unstable_by(rank, f64::total_cmp).1;
        let marks = Mat::from_fn(strains.len(), 1, |i, _| f64::from(strains[i] >= strain));
        let effective_size = Mixing::of(marks.as_ref(), chains).least_effective_size();
        let span_many_scales = strain > MANY_SCALES;
        let needed_size = if span_many_scales {
            (SAFE_SHARE * strains.len() as f64).clamp(LEAST_EFFECTIVE_SIZE, SAFE_SIZE)
        } else {
            LEAST_EFFECTIVE_SIZE
        };
        Some(Self { effective_size, needed_size, span_many_scales })
    }

    /// How many times longer a run over many scales must be to pass with room to spare. A run that is
    /// only a little longer could pass by missing the long visits that this one has seen.
    pub(super) fn shortfall(&self) -> f64 {
        if self.span_many_scales { 1.5 * self.needed_size / self.effective_size } else { 1.0 }
    }
}
