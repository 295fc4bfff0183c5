//! The check that every result goes through: from an iterate to a solution and its true error.

use sinkbridge_kernels::Error as InputError;
use sinkbridge_simd::l1_distance;

use super::Problem;
use super::promise::{Figures, Promise};
use super::targets::lifted;
use crate::driver::rounding::{magnitude, rounding_bound};
use crate::problem::marginals::Weights;
use crate::problem::tilt::tilted;
use crate::solution::unbalanced::Relaxed;
use crate::{Error, ExactPass, Geometry, Iterate, Marginals, Penalty, Solution};

/// Keeps the sum of a row, which is at least the share of its best column, clear of underflow.
const LEAST_EXACT_SHARE: f64 = 1e-250;

/// A solution, and the exact column sums of the iterate that it came from.
pub(super) struct Verified {
    pub(super) solution: Solution,
    pub(super) columns: Vec<f64>,
    /// By what factor the error is too large for the tolerance or the promises.
    pub(super) excess: f64,
}

impl Verified {
    pub(super) fn passes(&self) -> bool {
        self.excess <= 1.0
    }
}

pub(super) fn verify(
    geometry: &mut dyn Geometry,
    problem: &Problem<'_>,
    promise: &Promise,
    potential: &[f64],
) -> Result<Verified, Error> {
    let (Problem { marginals, epsilon, .. }, tolerance) = (*problem, problem.options.tolerance);
    let (a, b) = (marginals.source_shares(), marginals.target_shares());
    let [tilt, target_tilt] = marginals.penalty.tilts(epsilon);
    let (leaning, target_value) = tilted(b, potential, target_tilt);
    let target_weights = &lifted(leaning.clone(), b, LEAST_EXACT_SHARE);
    let exact = geometry.exact_pass(Iterate {
        // Too little to move the verdict, or the value, whose error is of second order.
        neglect: (1e-3 * tolerance).min(tolerance * tolerance).min(1e-6),
        tilt,
        ..Iterate::new(epsilon, [a, target_weights], potential)
    })?;
    let ExactPass { sums, source_potential: f, uncertainty } = exact;
    InputError::check_size("the geometry's potential", "entries", f.len(), a.len())?;
    InputError::check_size("the geometry's sums", "columns", sums.columns.len(), b.len())?;
    let rows = if tilt > 0.0 { tilted(a, &f, tilt).0 } else { a.to_vec() };
    let mut g = potential.to_vec();
    let absent: Vec<usize> = (0..g.len()).filter(|&column| b[column] == 0.0).collect();
    if !absent.is_empty() {
        let minima = geometry.soft_column_minima(epsilon, &rows, &f, &absent)?;
        absent.into_iter().zip(minima).for_each(|(column, minimum)| g[column] = minimum);
    }
    let mut solution = Solution {
        marginal_error: l1_distance(&sums.columns, &leaning) + uncertainty,
        marginals: Marginals {
            source: Weights { shares: rows, ..marginals.source },
            target: Weights { shares: leaning, ..marginals.target },
            penalty: Penalty::EXACT,
            mirrored: false,
        },
        source_potential: f,
        target_potential: g,
        relaxed: None,
        centred: None,
        epsilon,
        fitted_epsilon: epsilon,
        value: sums.source_value + target_value,
        transport_cost: sums.transport_cost,
        row_error: uncertainty,
        history: Vec::new(),
        checksums: None,
    };
    let means = [sums.source_value, target_value];
    let size = sums.source_magnitude + magnitude(solution.marginals.target_shares(), potential);
    if marginals.penalty.is_exact() {
        balance(geometry, &mut solution, means, size, tolerance)?;
    } else {
        Relaxed::attach(&mut solution, [problem.given, marginals], means, size);
    }
    let aim = solution.marginals.target_shares();
    let residuals = Vec::from_iter(aim.iter().zip(&sums.columns).map(|(aim, sum)| aim - sum));
    let promised = promise.excess(potential, aim, &residuals, Figures::of(&solution));
    // An error that is NaN counts as infinite.
    let excess = (solution.marginal_error / tolerance).min(f64::INFINITY).max(promised);
    Ok(Verified { solution, columns: sums.columns, excess })
}

/// Brings a solution for shares to the totals, and adds the rounding to its error. Its potentials have
/// these means, and together this mean `size`.
fn balance(
    geometry: &mut dyn Geometry,
    solution: &mut Solution,
    [source_value, target_value]: [f64; 2],
    size: f64,
    tolerance: f64,
) -> Result<(), Error> {
    let (Marginals { source, target, .. }, epsilon) = (&solution.marginals, solution.epsilon);
    // f + g absorbs the total of b, split so that ⟨a, f⟩ = ⟨b, g⟩.
    let offset = -epsilon * target.total.ln();
    let ratio = source.total / target.total;
    let source_shift = (target_value + offset - ratio * source_value) / (1.0 + ratio);
    for (potential, shift) in [
        (&mut solution.source_potential, source_shift),
        (&mut solution.target_potential, offset - source_shift),
    ] {
        potential
            .iter_mut()
            .for_each(|value| *value = if value.is_nan() { 0.0 } else { *value + shift });
    }
    let rounding = rounding_bound(size + 2.0 * source_shift.abs() + offset.abs(), epsilon);
    solution.value *= source.total;
    solution.transport_cost *= source.total;
    solution.marginal_error += rounding;
    solution.row_error += rounding;

    // A bound that is not negligible is replaced by what the rounded potentials really give. The
    // plan must be right both in exact arithmetic and as users will form it.
    if rounding > 1e-4 * tolerance && solution.marginal_error <= tolerance + 100.0 * rounding {
        let mut errors = |exact_sums| {
            let sums = geometry.plan_marginals(solution, exact_sums)?;
            Ok::<_, Error>(sums.map(|[rows, columns]| {
                let rows = l1_distance(&rows, &source.shares);
                // A NaN can only come from an overflow.
                (rows, (rows + l1_distance(&columns, &target.shares)).min(f64::INFINITY))
            }))
        };
        if let Some(((row_error, as_formed), (_, exact))) = errors(false)?.zip(errors(true)?) {
            (solution.row_error, solution.marginal_error) = (row_error, as_formed.max(exact));
        }
    }
    Ok(())
}
