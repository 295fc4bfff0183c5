//! The noise of the reference: the default that the data choose, and a comparison of candidates.

mod candidates;
mod comparison;
mod default;
mod held_out;
mod local;
pub(crate) mod misfit;
mod search;
mod shape;

pub use candidates::NoiseCandidates;
pub use comparison::{NoiseChoice, Trial, choose_noise, choose_noise_observed};
pub use default::ChosenNoise;
pub(crate) use default::{choose_penalty, on_sources, reference};
pub use misfit::Misfit;
pub use search::Estimate;
pub use shape::NoiseShape;
