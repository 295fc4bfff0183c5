//! What rounding in `f64` can do to the marginals.

use sinkbridge_simd::dot;

/// A bound on what rounding adds to the marginal error, for potentials of this mean size. Each exponent
/// (f + g − C)/ε is rounded a few times, each time by about one unit in the last place of the potentials.
pub(crate) fn rounding_bound(magnitude: f64, epsilon: f64) -> f64 {
    4.0 * f64::EPSILON * (1.0 + magnitude / epsilon)
}

/// The mean size Σ `weights`·|`values`|.
pub(crate) fn magnitude(weights: &[f64], values: &[f64]) -> f64 {
    dot(weights, &values.iter().map(|value| value.abs()).collect::<Vec<_>>())
}
