//! The weights as the driver iterates them, and the column sums that it must reach at one ε.
//!
//! An unbalanced plan is a multiple of the balanced plan between the *tilted* weights a·exp(−f/(ρ + ε)) and
//! b·exp(−g/(ρ + ε)), where f and g are the potentials of that balanced plan. The driver iterates on this g, and
//! works out the total mass at the end. Adding a constant to g then changes nothing, as in the translation-invariant
//! form of Séjourné, Vialard and Peyré (2022), so the mass can neither slow a solve nor overflow.

use std::borrow::Cow;

use sinkbridge_simd::dot;

use super::Problem;
use super::ascent::difference;
use crate::problem::marginals::floored;
use crate::problem::tilt::tilted;
use crate::{Iterate, Penalty};

/// A positive share is iterated as at least this. That is far below any error that `f64` can show,
/// and keeps every column within the range of a stored kernel.
pub(crate) const LEAST_SHARE: f64 = 1e-24;

/// A pass neglects at most this share of a weight, which is about what rounding the kernel to `f32` changes anyway.
pub(super) const MOST_NEGLECT: f64 = 1e-7;

/// The weights a and b, before any tilt.
pub(super) struct IteratedWeights {
    shares: [Vec<f64>; 2],
    penalty: Penalty,
    /// The share of each weight that a pass may neglect.
    neglect: f64,
    accuracy: f64,
}

impl IteratedWeights {
    pub(super) fn new(Problem { marginals, tolerance, accuracy, .. }: &Problem<'_>) -> Self {
        // A side with a penalty is raised to the least share only after its tilt.
        let [a, b] =
            marginals.penalty.sides().map(|rho| if rho.is_finite() { 0.0 } else { LEAST_SHARE });
        Self {
            shares: [floored(marginals.source_shares(), a), floored(marginals.target_shares(), b)],
            penalty: marginals.penalty,
            neglect: MOST_NEGLECT.min(0.01 * tolerance),
            accuracy: *accuracy,
        }
    }

    pub(super) fn stage(&self, epsilon: f64) -> Stage<'_> {
        let [_, damping] = self.penalty.dampings(epsilon);
        Stage {
            weights: self,
            epsilon,
            tilts: self.penalty.tilts(epsilon),
            damping,
            defects: Vec::new(),
        }
    }
}

/// The problem at one value of ε.
pub(super) struct Stage<'a> {
    weights: &'a IteratedWeights,
    pub(super) epsilon: f64,
    /// The tilt 1/(ρ + ε) of each side, which is 0 without a penalty.
    tilts: [f64; 2],
    /// The damping ρ/(ρ + ε) of the targets. The gradient of the dual value is this times what the columns lack.
    pub(super) damping: f64,
    /// By how much the true column sums exceed those of the rounded kernel. It is empty until a check has failed.
    defects: Vec<f64>,
}

impl<'a> Stage<'a> {
    /// Calls `work` on the iterate that has this target `potential`.
    pub(super) fn with_iterate<T>(
        &self,
        potential: &[f64],
        work: impl FnOnce(Iterate<'_>) -> T,
    ) -> T {
        let ([a, b], [tilt, target_tilt]) = (&self.weights.shares, self.tilts);
        let (target_weights, _) = self.target_weights(potential);
        work(Iterate {
            neglect: self.weights.neglect,
            accuracy: self.weights.accuracy,
            tilt,
            untilted_targets: (target_tilt > 0.0).then_some((b, target_tilt)),
            ..Iterate::new(self.epsilon, [a, &target_weights], potential)
        })
    }

    /// The damping ρ/(ρ + ε) of each side, which is 1 without a penalty.
    pub(super) fn dampings(&self) -> [f64; 2] {
        [1.0 - self.epsilon * self.tilts[0], self.damping]
    }

    /// The tilted weights of the targets at `potential`, and their part of the dual value.
    fn target_weights(&self, potential: &[f64]) -> (Cow<'a, [f64]>, f64) {
        tilted_targets(&self.weights.shares[1], potential, self.tilts[1])
    }

    /// The column sums that a pass at `potential` should find, and their part of the dual value. They are the
    /// weights of the targets less the defects, so that the true sums then equal the weights.
    pub(super) fn wanted_columns(&self, potential: &[f64]) -> (Cow<'a, [f64]>, f64) {
        let (mut weights, mut value) = self.target_weights(potential);
        if !self.defects.is_empty() {
            for ((b, defect), g) in weights.to_mut().iter_mut().zip(&self.defects).zip(potential) {
                // The wanted sum must stay positive.
                let defect = defect.clamp(-*b / 2.0, (*b / 2.0).max(0.0));
                (*b, value) = (*b - defect, value - self.damping * defect * g);
            }
        }
        (weights, value)
    }

    /// Defect correction: notes by how much the `exact` column sums at some potential exceed the `rounded` ones that a
    /// stored kernel gives there. That hardly changes nearby, so the rounded kernel can then reach any tolerance.
    pub(super) fn correct_defects(&mut self, exact: &[f64], rounded: &[f64]) {
        self.defects = difference(exact, rounded);
    }

    pub(super) fn centred(&self, potential: &[f64]) -> Vec<f64> {
        centred(potential, &self.weights.shares[1], self.tilts[1])
    }
}

/// `potential` less its mean over targets with these `shares` and this `tilt`. That leaves it the most digits to spare.
pub(super) fn centred(potential: &[f64], shares: &[f64], tilt: f64) -> Vec<f64> {
    let (_, mean) = tilted_targets(shares, potential, tilt);
    potential.iter().map(|value| value - mean).collect()
}

/// The weights that targets with these `shares` and this `tilt` have at `potential`, and their part of the dual value.
pub(crate) fn tilted_targets<'a>(
    shares: &'a [f64],
    potential: &[f64],
    tilt: f64,
) -> (Cow<'a, [f64]>, f64) {
    if tilt == 0.0 {
        return (shares.into(), dot(shares, potential));
    }
    let (weights, mean) = tilted(shares, potential, tilt);
    (raised(weights, shares, LEAST_SHARE).into(), mean)
}

/// Tilted `weights`, raised to `least` wherever the `given` ones are positive.
pub(super) fn raised(mut weights: Vec<f64>, given: &[f64], least: f64) -> Vec<f64> {
    for (weight, given) in weights.iter_mut().zip(given) {
        *weight = if *given > 0.0 { weight.max(least) } else { 0.0 };
    }
    weights
}
