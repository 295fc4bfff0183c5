//! The coarse version of a problem, which a geometry may offer.

use crate::{Costs, Error, Solution};

/// Merged points stand in well for their members if their variance is at most this share of ε. The costs within a
/// group then differ by much less than the blur of the plan.
pub(crate) const ACCURATE_SPREAD: f64 = 0.0625;
/// Merged points still give a useful start if their variance is at most this share of ε.
pub(crate) const USEFUL_SPREAD: f64 = 0.25;
/// A coarse problem must have at most 1/LEAST_GAIN² of the fine pairs, or it would save too little.
pub(crate) const LEAST_GAIN: usize = 3;

/// A smaller problem with nearly the same potentials as the *fine* problem that it stands for.
pub trait Coarse {
    /// The ε at which to solve the coarse problem. If it is above the fine ε, the solution only gives a start.
    fn epsilon(&self) -> f64;

    /// The weights a and b of the coarse problem.
    fn weights(&self) -> [&[f64]; 2];

    /// The costs of the coarse problem.
    fn costs(&self) -> &dyn Costs;

    /// Gathers `masses` on the fine targets into masses on the coarse targets.
    fn restrict(&self, masses: &[f64]) -> Vec<f64>;

    /// The potential g on the fine targets that is optimal against the potential f of the coarse `solution`.
    fn extend(&self, solution: &Solution) -> Result<Vec<f64>, Error>;
}
