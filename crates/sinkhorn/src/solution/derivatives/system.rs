//! The one linear system behind each derivative.

use faer::ColRef;
use sinkbridge_simd::{add_scaled, dot};

use super::Linearised;
use crate::{Costs, Error, Side};

/// The relative residual is brought to the marginal error of the solution, within these bounds. Rounding sets the first.
const RESIDUALS: [f64; 2] = [1e-12, 1e-4];
/// Conjugate gradients give up after this many steps, each of which is two products with the plan.
const MOST_STEPS: usize = 5000;

impl<C: Costs + ?Sized> Linearised<'_, C> {
    /// The u and v for which each u_i/d₁ plus the mean of v over its row is `means[0][i]`, and likewise for the columns. The d are
    /// the dampings of the penalties. A balanced problem leaves u + c and v − c open, and a point without weight gets 0.
    pub(super) fn solve(&self, means: &[Vec<f64>; 2]) -> Result<[Vec<f64>; 2], Error> {
        let plan = self.solution.plan(self.costs)?;
        let product = |side: Side, values: &[f64]| {
            let values = ColRef::from_slice(values).as_mat();
            let product = if side == Side::Source {
                plan.apply(values)
            } else {
                plan.apply_transpose(values)
            };
            Ok::<_, Error>(product?.col_as_slice(0).to_vec())
        };
        // The sums of the plan as it is, and not the weights, make the system exactly semi-definite.
        let rows = product(Side::Source, &vec![1.0; means[1].len()])?;
        let columns = product(Side::Target, &vec![1.0; means[0].len()])?;
        let [row_damping, column_damping] = self.dampings();
        // This is the u that suits v.
        let across = |v: &[f64], means: &[f64]| {
            let mut u = over(&product(Side::Source, v)?, &rows);
            u.iter_mut().zip(means).for_each(|(u, mean)| *u = row_damping * (mean - *u));
            Ok::<_, Error>(u)
        };

        let mut residual = times(&columns, &means[1]);
        let taken =
            product(Side::Target, &Vec::from_iter(means[0].iter().map(|mean| row_damping * mean)))?;
        let size = dot(&residual, &means[1]) + dot(&taken, &over(&taken, &columns));
        add_scaled(&mut residual, -1.0, &taken);
        if self.solution.penalty().is_exact() {
            let excess = residual.iter().sum::<f64>() / columns.iter().sum::<f64>();
            add_scaled(&mut residual, -excess, &columns);
        }
        let tolerance = self.solution.marginal_error.clamp(RESIDUALS[0], RESIDUALS[1]);
        let (mut v, mut direction, no_means) =
            (vec![0.0; columns.len()], over(&residual, &columns), vec![0.0; rows.len()]);
        let mut square = dot(&residual, &direction);
        for _ in 0..MOST_STEPS {
            if square <= tolerance.powi(2) * size {
                return Ok([across(&v, &means[0])?, v]);
            }
            let mut image = product(Side::Target, &across(&direction, &no_means)?)?;
            add_scaled(&mut image, column_damping.recip(), &times(&columns, &direction));
            let curvature = dot(&direction, &image);
            // Along such a direction, what the plan says is rounding.
            if curvature <= 16.0 * f64::EPSILON * dot(&direction, &times(&columns, &direction)) {
                break;
            }
            add_scaled(&mut v, square / curvature, &direction);
            add_scaled(&mut residual, -square / curvature, &image);
            let (mut next, last) = (over(&residual, &columns), square);
            square = dot(&residual, &next);
            add_scaled(&mut next, square / last, &direction);
            direction = next;
        }
        Err(Error::Unsupported(
            "the plan all but falls into separate parts, so this derivative cannot be found; use a larger epsilon or a smaller tolerance",
        ))
    }
}

pub(super) fn times(left: &[f64], right: &[f64]) -> Vec<f64> {
    left.iter().zip(right).map(|(x, y)| x * y).collect()
}

/// `values` over `sums`, or 0 where a sum is.
fn over(values: &[f64], sums: &[f64]) -> Vec<f64> {
    values
        .iter()
        .zip(sums)
        .map(|(value, &sum)| if sum > f64::MIN_POSITIVE { value / sum } else { 0.0 })
        .collect()
}
