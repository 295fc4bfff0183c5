//! Geometries that apply their kernel to a vector without visiting each pair.

use std::convert::Infallible;

use faer::{Mat, MatRef};
use sinkbridge_simd::{add_scaled, exp_in_place};

use crate::problem::marginals::log_scalings;
use crate::problem::tilt::tilted;
use crate::{ExactPass, Iterate, PassSums, Side, Solution};

/// The kernel exp(−C/ε) as an operator on logarithms, as on a grid or a line. The provided methods turn it into
/// the passes and the products of a [`Geometry`](crate::Geometry).
///
/// They expect vectors of the right lengths, as the solver gives them, and may panic on others.
pub trait LogKernel {
    /// For each point i on `side`, log Σ_j exp(`logs`_j − C_ij/ε), where j runs over the other side. Entries of
    /// `logs` may be −∞.
    fn log_sums(&mut self, epsilon: f64, side: Side, logs: &[f64]) -> Vec<f64>;

    /// A pass at `iterate` that lacks its transport cost. It also returns the logarithms u and v of the scalings,
    /// with P_ij = exp(u_i + v_j − C_ij/ε), from which the caller can find that cost.
    fn sweep(&mut self, iterate: Iterate<'_>) -> (ExactPass, [Vec<f64>; 2]) {
        let Ok(found) = ExactPass::from_log_sums(iterate, |side, logs| {
            Ok::<_, Infallible>(self.log_sums(iterate.epsilon, side, logs))
        });
        found
    }

    /// The answer to [`Geometry::soft_column_minima`](crate::Geometry::soft_column_minima).
    fn column_minima(&mut self, epsilon: f64, a: &[f64], f: &[f64], targets: &[usize]) -> Vec<f64> {
        let logs = self.log_sums(epsilon, Side::Target, &log_scalings(a, f, epsilon.recip()));
        targets.iter().map(|&target| -epsilon * logs[target]).collect()
    }

    /// The answer to [`Geometry::product`](crate::Geometry::product).
    fn apply_plan(
        &mut self,
        solution: &Solution,
        side: Side,
        operand: MatRef<'_, f64>,
    ) -> Mat<f64> {
        let potentials = solution.bridge_potentials();
        let logs = [potentials.source, potentials.target]
            .map(|potential| Vec::from_iter(potential.iter().map(|value| -value)));
        let mut product = Mat::zeros(logs[side].len(), operand.ncols());
        for (mut sums, values) in product.col_iter_mut().zip(operand.col_iter()) {
            // The values are divided by the largest, so that no sum leaves the range of the exponential.
            let unit = values.norm_max().max(f64::MIN_POSITIVE);
            // Only positive numbers have logarithms, so the two signs are summed apart.
            let occurs = |sign: &f64| values.iter().any(|value| sign * value > 0.0);
            for sign in [1.0, -1.0].into_iter().filter(occurs) {
                let part = Vec::from_iter(values.iter().map(|value| sign * value / unit));
                let part = log_scalings(&part, &logs[side.other()], 1.0);
                let part = exp_of_sum(self.log_sums(solution.epsilon, side, &part), &logs[side]);
                for (sum, part) in sums.as_mut().iter_mut().zip(part) {
                    *sum += sign * unit * part;
                }
            }
        }
        product
    }
}

impl ExactPass {
    /// As [`LogKernel::sweep`], for `log_sums` that can fail. They are asked for the sources first, and then for the
    /// targets. A sum may be −∞, for a point that has no allowed partner.
    pub fn from_log_sums<E>(
        iterate: Iterate<'_>,
        mut log_sums: impl FnMut(Side, &[f64]) -> Result<Vec<f64>, E>,
    ) -> Result<(Self, [Vec<f64>; 2]), E> {
        let Iterate { epsilon, source_weights: a, target_weights: b, target_potential: g, .. } =
            iterate;
        let targets = log_scalings(b, g, epsilon.recip());
        let row_sums = log_sums(Side::Source, &targets)?;
        let potential_or = |stranded: f64| {
            let potential =
                |&sum: &f64| if sum == f64::NEG_INFINITY { stranded } else { -epsilon * sum };
            Vec::from_iter(row_sums.iter().map(potential))
        };
        let potential = potential_or(0.0);
        let rows = (iterate.tilt > 0.0).then(|| tilted(a, &potential, iterate.tilt).0);
        let sources = log_scalings(rows.as_deref().unwrap_or(a), &potential, epsilon.recip());
        let sums = PassSums {
            columns: exp_of_sum(log_sums(Side::Target, &sources)?, &targets),
            ..PassSums::of_rows(0..a.len(), a, potential, &iterate)
        };
        let pass = Self { sums, source_potential: potential_or(f64::NAN), ..Self::default() };
        Ok((pass, [sources, targets]))
    }
}

/// exp(`first` + `second`), entry by entry.
pub(super) fn exp_of_sum(mut first: Vec<f64>, second: &[f64]) -> Vec<f64> {
    add_scaled(&mut first, 1.0, second);
    exp_in_place(&mut first);
    first
}
