//! The check that every result goes through: from an iterate to a solution and its true error.

use sinkbridge_simd::{distance, dot};

use crate::marginals::floored;
use crate::{Error, Geometry, Iterate, Marginals, Solution};

/// Keeps the sum of a row, which is at least the share of its best column, clear of underflow.
const LEAST_EXACT_SHARE: f64 = 1e-250;

/// A solution, and the exact column sums of the iterate that it came from.
pub(super) struct Verified {
    pub(super) solution: Solution,
    pub(super) columns: Vec<f64>,
}

/// A bound on what rounding adds to the marginal error, for potentials of this mean size.
pub(super) fn rounding_bound(magnitude: f64, epsilon: f64) -> f64 {
    4.0 * f64::EPSILON * (1.0 + magnitude / epsilon)
}

/// Σ weights·|values|.
pub(super) fn magnitude(weights: &[f64], values: &[f64]) -> f64 {
    dot(weights, &values.iter().map(|value| value.abs()).collect::<Vec<_>>())
}

pub(super) fn verify(
    geometry: &mut dyn Geometry,
    marginals: &Marginals,
    epsilon: f64,
    potential: &[f64],
    tolerance: f64,
) -> Result<Verified, Error> {
    let (source, target) = (&marginals.source, &marginals.target);
    let target_weights = &floored(&target.shares, LEAST_EXACT_SHARE);
    let iterate = Iterate {
        epsilon,
        source_weights: &source.shares,
        target_weights,
        target_potential: potential,
        // Too little to move the verdict, or the value, whose error is of second order.
        neglect: (1e-3 * tolerance).min(tolerance * tolerance).min(1e-6),
        rough: false,
    };
    let exact = geometry.exact_pass(iterate)?;
    let (mut f, mut g) = (exact.source_potential, potential.to_vec());
    let (source_value, target_value) = (exact.sums.source_value, dot(&target.shares, &g));
    let size = exact.sums.source_magnitude + magnitude(&target.shares, &g);
    let absent: Vec<usize> = (0..g.len()).filter(|&column| target.shares[column] == 0.0).collect();
    if !absent.is_empty() {
        let minima = geometry.soft_column_minima(epsilon, &source.shares, &f, &absent)?;
        absent.into_iter().zip(minima).for_each(|(column, minimum)| g[column] = minimum);
    }

    // The iterate is for shares. f + g absorbs the total of b, split so that ⟨a, f⟩ = ⟨b, g⟩.
    let offset = -epsilon * target.total.ln();
    let ratio = source.total / target.total;
    let source_shift = (target_value + offset - ratio * source_value) / (1.0 + ratio);
    for (potential, shift) in [(&mut f, source_shift), (&mut g, offset - source_shift)] {
        potential
            .iter_mut()
            .for_each(|value| *value = if value.is_nan() { 0.0 } else { *value + shift });
    }
    let rounding = rounding_bound(size + 2.0 * source_shift.abs() + offset.abs(), epsilon);
    let uncertainty = rounding + exact.uncertainty;

    let mut solution = Solution {
        marginals: marginals.clone(),
        source_potential: f,
        target_potential: g,
        epsilon,
        fitted_epsilon: epsilon,
        value: source.total * (source_value + target_value),
        transport_cost: source.total * exact.transport_cost,
        marginal_error: distance(&exact.sums.columns, &target.shares) + uncertainty,
        row_error: uncertainty,
        iterations: 0,
    };
    // A bound that is not negligible is replaced by what the rounded potentials really give. The
    // plan must be right both in exact arithmetic and as users will form it.
    if rounding > 1e-4 * tolerance && solution.marginal_error <= tolerance + 100.0 * rounding {
        let mut errors = |exact_sums| {
            let sums = geometry.plan_marginals(&solution, exact_sums)?;
            Ok::<_, Error>(sums.map(|[rows, columns]| {
                let rows = distance(&rows, &source.shares);
                // A NaN can only come from an overflow.
                (rows, (rows + distance(&columns, &target.shares)).min(f64::INFINITY))
            }))
        };
        if let Some(((row_error, as_formed), (_, exact))) = errors(false)?.zip(errors(true)?) {
            (solution.row_error, solution.marginal_error) = (row_error, as_formed.max(exact));
        }
    }
    Ok(Verified { solution, columns: exact.sums.columns })
}
