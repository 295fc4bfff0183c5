//! Weights as whole numbers, which can be moved without rounding.

use crate::problem::marginals::compensated_sum;

pub(super) type Mass = i128;

/// The masses of one side add up to about this.
const TOTAL: f64 = (1u128 << 100) as f64;
/// The rounding of the weights can leave this much over, which is 4e-15 of the total. Such *dust* is not moved, since that could take a pair of any cost.
pub(super) const DUST: Mass = 1 << 52;

/// The masses of these `shares`. Equal shares get the very same masses on both sides, and a positive one is never 0.
pub(super) fn masses(shares: &[f64]) -> Vec<Mass> {
    let greatest = shares.iter().copied().fold(0.0, f64::max);
    let ratios = Vec::from_iter(shares.iter().map(|share| share / greatest));
    let scale = TOTAL / compensated_sum(&ratios);
    ratios.iter().map(|ratio| (ratio * scale).ceil() as Mass).collect()
}

/// The share of the total that a `mass` is.
pub(super) fn share_of(mass: Mass) -> f64 {
    mass as f64 / TOTAL
}
