use faer::{Mat, MatRef, Par, c64};
use sinkbridge_dense::{Lu, product, real_eigenvectors};

use super::pivots::{divide, doubt_of_pivot, pivot};
use crate::Time;

/// Pivots must clear their estimated rounding by this factor. The Schur form judges closer cases.
const MARGIN: f64 = 16.0;

/// A real basis V of eigenvectors of A, in which a Lyapunov equation falls apart. It is much faster
/// than the Schur form, but magnifies rounding by the square of the condition number of V.
pub(super) struct Modes {
    values: Vec<c64>,
    /// V.
    basis: Mat<f64>,
    /// V⁻¹.
    inverse: Mat<f64>,
    time: Time,
    par: Par,
}

impl Modes {
    /// `None` unless V can be inverted, and the equation clearly has one solution.
    pub(super) fn new(time: Time, a: MatRef<'_, f64>, par: Par) -> Option<Self> {
        let (values, basis) = real_eigenvectors("a", a, par).ok()?;
        let inverse = Lu::new(basis.clone(), par)?.inverse(par);
        // By the theorem of Bauer and Fike, rounding moves no eigenvalue much further than this.
        let doubt = f64::EPSILON * a.norm_l2() * basis.norm_l2() * inverse.norm_l2();
        let is_clear = |first: c64, second: c64| {
            pivot(time, first, second).norm()
                > MARGIN * doubt_of_pivot(time, [first, second], [doubt; 2])
        };
        (0..values.len())
            .all(|i| values[..=i].iter().all(|&second| is_clear(values[i], second)))
            .then_some(Self { values, basis, inverse, time, par })
    }

    /// Coordinates u in the basis V have the complex modes uᵢ − √−1 uₖ, where k is the conjugate of
    /// i. So only the division by the pivots needs complex numbers.
    pub(super) fn solve(&self, q: MatRef<'_, f64>) -> Mat<f64> {
        let sandwich = |outer: &Mat<f64>, inner: MatRef<'_, f64>| {
            product(product(outer.as_ref(), inner, self.par).as_ref(), outer.transpose(), self.par)
        };
        let (size, given) = (q.nrows(), sandwich(&self.inverse, q));
        let modal = Mat::from_fn(size, size, |i, j| {
            let (k, l) = (self.conjugate(i), self.conjugate(j));
            let entry = c64::new(given[(i, j)] + given[(k, l)], given[(i, l)] - given[(k, j)]);
            divide(entry, pivot(self.time, self.values[i], self.values[j]))
        });
        let real = |i, j| modal[(i, j)].re.midpoint(modal[(i, self.conjugate(j))].im);
        sandwich(&self.basis, Mat::from_fn(size, size, real).as_ref())
    }

    /// The index of the conjugate of an eigenvalue. A real one is its own.
    fn conjugate(&self, index: usize) -> usize {
        match self.values[index].im {
            part if part > 0.0 => (index + 1).min(self.values.len() - 1),
            part if part < 0.0 => index.saturating_sub(1),
            _ => index,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lyapunov::Equation;

    /// Elsewhere, the Schur form would cover for a fault.
    #[test]
    fn real_and_complex_modes_solve_without_refinement() {
        for (time, size) in [(Time::Discrete, 7), (Time::Continuous, 7), (Time::Discrete, 91)] {
            let entry = |i: usize, j: usize| ((i * i * 7 + j * j * j + 3 * i * j) as f64).sin();
            let (a, q) =
                (Mat::from_fn(size, size, entry), Mat::from_fn(size, size, |i, j| entry(j, i + 1)));
            let modes = Modes::new(time, a.as_ref(), Par::Seq).unwrap();
            assert!(modes.values.iter().any(|value| value.im > 0.0));
            let solution = modes.solve(q.as_ref());
            let residual = Equation { a, q, time, par: Par::Seq }.residual(solution.as_ref());
            assert!(residual.norm_max() < 1e-10, "{}", residual.norm_max());
        }
    }
}
