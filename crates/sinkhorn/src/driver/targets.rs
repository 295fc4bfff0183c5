//! The column sums to reach.
//!
//! An unbalanced plan is a multiple of the balanced plan between tilted weights a·exp(−f/(ρ + ε)) and
//! b·exp(−g/(ρ + ε)), where f and g are the potentials of that balanced plan. The driver iterates on this g.
//! No constant changes it, and the mass follows at the end, so neither can slow a solve or leave the range.

use std::borrow::Cow;

use sinkbridge_simd::dot;

use crate::Marginals;
use crate::problem::marginals::floored;
use crate::problem::tilt::tilted;

/// A positive share is iterated as at least this. That is far below any error that `f64` can show,
/// and keeps every column within the range of a stored kernel.
pub(crate) const LEAST_SHARE: f64 = 1e-24;

#[derive(Clone)]
pub(super) struct Aim<'a> {
    /// The weights b. If they are exact, they are floored already.
    shares: &'a [f64],
    tilt: f64,
    /// ρ/(ρ + ε): the gradient of the value is this times what the columns lack.
    pub(super) damping: f64,
    /// By how much the true column sums exceed those of a pass.
    pub(super) gaps: Vec<f64>,
}

impl<'a> Aim<'a> {
    /// The weights of both sides as they are iterated, before any tilt.
    pub(super) fn shares(marginals: &Marginals) -> [Vec<f64>; 2] {
        let least =
            marginals.penalty.sides().map(|rho| if rho.is_finite() { 0.0 } else { LEAST_SHARE });
        [floored(marginals.source_shares(), least[0]), floored(marginals.target_shares(), least[1])]
    }

    pub(super) fn new(shares: &'a [f64], marginals: &Marginals, epsilon: f64) -> Self {
        let ([_, tilt], [_, damping]) =
            (marginals.penalty.tilts(epsilon), marginals.penalty.dampings(epsilon));
        Self { shares, tilt, damping, gaps: Vec::new() }
    }

    /// The weights of the targets at `potential`, and their part of the value.
    pub(super) fn weights(&self, potential: &[f64]) -> (Cow<'a, [f64]>, f64) {
        leaning(self.shares, potential, self.tilt)
    }

    /// As [`weights`](Self::weights), less the gaps.
    pub(super) fn at(&self, potential: &[f64]) -> (Cow<'a, [f64]>, f64) {
        let (mut weights, mut value) = self.weights(potential);
        if !self.gaps.is_empty() {
            for ((b, gap), g) in weights.to_mut().iter_mut().zip(&self.gaps).zip(potential) {
                let gap = gap.clamp(-*b / 2.0, (*b / 2.0).max(0.0));
                (*b, value) = (*b - gap, value - self.damping * gap * g);
            }
        }
        (weights, value)
    }

    /// `potential` with mean 0, where it has the most digits to spare.
    pub(super) fn centred(&self, potential: &[f64]) -> Vec<f64> {
        let mean = self.weights(potential).1;
        potential.iter().map(|value| value - mean).collect()
    }
}

/// The weights that targets with these `shares` have at `potential`, and their part of the value.
pub(crate) fn leaning<'a>(
    shares: &'a [f64],
    potential: &[f64],
    tilt: f64,
) -> (Cow<'a, [f64]>, f64) {
    if tilt == 0.0 {
        return (shares.into(), dot(shares, potential));
    }
    let (weights, mean) = tilted(shares, potential, tilt);
    (lifted(weights, shares, LEAST_SHARE).into(), mean)
}

/// Tilted `weights`, raised to `least` wherever the `given` ones are positive.
pub(super) fn lifted(mut weights: Vec<f64>, given: &[f64], least: f64) -> Vec<f64> {
    for (weight, given) in weights.iter_mut().zip(given) {
        *weight = if *given > 0.0 { weight.max(least) } else { 0.0 };
    }
    weights
}
