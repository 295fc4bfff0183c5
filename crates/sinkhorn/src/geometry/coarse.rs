//! The coarse version of a problem, which a geometry may offer.

use crate::{Error, Geometry, Solution};

/// Merged points whose variance is this share of ε stand in well for their members. At the second share
/// they still give a start.
pub(crate) const ACCURATE_SPREAD: f64 = 0.0625;
pub(crate) const USEFUL_SPREAD: f64 = 0.25;
/// A coarse problem has at most one point for so many.
pub(crate) const LEAST_GAIN: usize = 3;

/// A smaller problem with nearly the same potentials.
pub trait Coarse {
    /// The ε to solve it at. If that is above the ε of the problem, it only gives a start.
    fn epsilon(&self) -> f64;

    /// Its weights a and b.
    fn weights(&self) -> [&[f64]; 2];

    /// Its passes.
    fn geometry(&self) -> Box<dyn Geometry + '_>;

    /// For `masses` on the fine targets, those on its own.
    fn restrict(&self, masses: &[f64]) -> Vec<f64>;

    /// The potential g on the fine targets that answers the potential f of its `solution`. If it fails, so
    /// does the solve.
    fn extend(&self, solution: &Solution) -> Result<Vec<f64>, Error>;
}
