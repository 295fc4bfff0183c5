//! Operations on one row of costs. The *difference* of a column is its potential less its cost, and
//! is −∞ for a forbidden pair or a column whose potential is −∞.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::elementary::{DOUBLE_TERMS, EXP_FLOOR, SINGLE_TERMS, exp};
use crate::lanes::{for_each_span, load, store, vectorize};

/// The range of the differences of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    /// The least finite difference, or +∞ if there is none.
    pub least: f64,
    /// The greatest difference.
    pub greatest: f64,
    /// Whether any cost is +∞.
    pub forbids_pairs: bool,
    /// Whether no cost is NaN or −∞. If one is, the other fields mean nothing.
    pub valid: bool,
}

/// The range of `potential − costs`.
pub fn difference_extent(potential: &[f64], costs: &[f64]) -> Extent {
    let length = potential.len().min(costs.len());
    let (potential, costs) = (&potential[..length], &costs[..length]);
    vectorize!(simd => {
        let mut least = f64x8::splat(simd, f64::INFINITY);
        let mut greatest = -least;
        let mut greatest_cost = greatest;
        let mut valid = least.simd_eq(least);
        for_each_span(length, #[inline(always)] |span| {
            let cost = load(simd, &costs[span.clone()], 0.0);
            let difference = load(simd, &potential[span], f64::NEG_INFINITY) - cost;
            greatest_cost = greatest_cost.max(cost);
            valid &= cost.simd_gt(f64::NEG_INFINITY);
            greatest = greatest.max(difference);
            least = difference.simd_gt(f64::NEG_INFINITY).select(least.min(difference), least);
        });
        Extent {
            least: least.reduce_min(),
            greatest: greatest.reduce_max(),
            forbids_pairs: greatest_cost.reduce_max() == f64::INFINITY,
            valid: valid.all_true(),
        }
    })
}

/// The greatest of `potential − costs`, for valid costs.
pub fn greatest_difference(potential: &[f64], costs: &[f64]) -> f64 {
    let length = potential.len().min(costs.len());
    let (potential, costs) = (&potential[..length], &costs[..length]);
    vectorize!(simd => {
        let mut greatest = [f64x8::splat(simd, f64::NEG_INFINITY); 2];
        for_each_span(length, #[inline(always)] |span| {
            let difference = load(simd, &potential[span.clone()], f64::NEG_INFINITY) - load(simd, &costs[span], 0.0);
            // Two maxima in turn, so that neither waits for itself.
            greatest = [greatest[1], greatest[0].max(difference)];
        });
        greatest[0].max(greatest[1]).reduce_max()
    })
}

/// The greatest of `potential − costs` in each of 32 interleaved parts of a row of valid costs, in no set order.
pub fn greatest_differences(potential: &[f64], costs: &[f64]) -> [f64; 32] {
    let length = potential.len().min(costs.len());
    let (potential, costs, mut found) = (&potential[..length], &costs[..length], [0.0; 32]);
    vectorize!(simd => {
        let mut greatest = [f64x8::splat(simd, f64::NEG_INFINITY); 4];
        for_each_span(length, #[inline(always)] |span| {
            let difference = load(simd, &potential[span.clone()], f64::NEG_INFINITY) - load(simd, &costs[span], 0.0);
            greatest = [greatest[1], greatest[2], greatest[3], greatest[0].max(difference)];
        });
        for (found, greatest) in found.chunks_mut(8).zip(greatest) {
            store(greatest, found);
        }
    });
    found
}

/// Lowers each entry of `envelope` to `costs − shift`, where that is less.
pub fn lower_envelope(envelope: &mut [f64], costs: &[f64], shift: f64) {
    let length = envelope.len().min(costs.len());
    let (envelope, costs) = (&mut envelope[..length], &costs[..length]);
    vectorize!(simd => for_each_span(length, #[inline(always)] |span| {
        let cost = load(simd, &costs[span.clone()], 0.0) - shift;
        store(load(simd, &envelope[span.clone()], 0.0).min(cost), &mut envelope[span]);
    }));
}

/// The sums over a row written by [`gibbs_row`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowMass {
    /// The sum of the entries.
    pub mass: f64,
    /// The sum of the entries times their costs.
    pub cost: f64,
}

/// Writes `weights · exp(((potential − costs) + shift) · inverse_epsilon)` to `row`, with the
/// exponential of [`exp_in_place`](crate::exp_in_place).
pub fn gibbs_row(
    row: &mut [f64],
    weights: &[f64],
    potential: &[f64],
    costs: &[f64],
    shift: f64,
    inverse_epsilon: f64,
) -> RowMass {
    let length = row.len().min(weights.len()).min(potential.len()).min(costs.len());
    let (row, weights) = (&mut row[..length], &weights[..length]);
    let (potential, costs) = (&potential[..length], &costs[..length]);
    vectorize!(simd => {
        let mut mass = f64x8::splat(simd, 0.0);
        let mut total_cost = mass;
        for_each_span(length, #[inline(always)] |span| {
            let cost = load(simd, &costs[span.clone()], 0.0);
            let difference = load(simd, &potential[span.clone()], 0.0) - cost;
            let kernel = exp::<_, DOUBLE_TERMS>((difference + shift) * inverse_epsilon, EXP_FLOOR);
            let entry = kernel * load(simd, &weights[span.clone()], 0.0);
            mass += entry;
            // A forbidden pair has the entry 0, and 0 · ∞ would be NaN.
            total_cost = entry.mul_add(cost.min(f64::MAX), total_cost);
            store(entry, &mut row[span]);
        });
        RowMass { mass: mass.reduce_sum(), cost: total_cost.reduce_sum() }
    })
}

/// The logarithm of the factor by which [`store_gibbs_row`] scales its entries. An exponent of 0
/// then lies near the top of the range of `f32`, and all of that range is there for the rest.
pub const STORED_PEAK: f64 = 87.0;

/// Writes `exp(((potential − costs) + shift) · inverse_epsilon + STORED_PEAK)` to `row`, to the
/// accuracy of `f32` although the exponent is formed in `f64`. It writes 0 for subnormals.
pub fn store_gibbs_row(
    row: &mut [f32],
    potential: &[f64],
    costs: &[f64],
    shift: f64,
    inverse_epsilon: f64,
) {
    let length = row.len().min(potential.len()).min(costs.len());
    let (row, potential, costs) = (&mut row[..length], &potential[..length], &costs[..length]);
    vectorize!(simd => for_each_span(length, #[inline(always)] |span| {
        let cost = load(simd, &costs[span.clone()], 0.0);
        let difference = load(simd, &potential[span.clone()], 0.0) - cost;
        let exponent = (difference + shift).mul_add(inverse_epsilon, STORED_PEAK);
        let kernel = exp::<_, SINGLE_TERMS>(exponent, -STORED_PEAK).to_array();
        for (entry, value) in row[span].iter_mut().zip(kernel) {
            *entry = value as f32;
        }
    }));
}
