//! Lyapunov equations: the Riccati equations with no input.
//!
//! A stable A is handled by doubling, as in Smith (1968), and any other by its Schur form, as in Bartels
//! and Stewart (1972). Each result is refined against the equation itself.

mod schur;
mod series;
mod triangularise;

use faer::mat::AsMatRef;
use faer::{Mat, MatRef, Par};
use sinkbridge_dense::{self as dense, product};

use crate::balance::{Couplings, reciprocals, rescale, root_sizes};
use crate::error::finite;
use crate::{Error, Time};
use schur::Schur;
use series::Series;

/// Each refinement must halve the error, and one that works gains several digits, so few are needed.
const MOST_REFINEMENTS: usize = 8;

/// A relative correction below this is near the rounding of the residual, so it ends refinement.
const NEGLIGIBLE_CORRECTION: f64 = 1e-13;

/// If refinement cannot bring its relative correction below this, the series has lost too much.
const SERIES_CORRECTION: f64 = 1e-11;

/// If refinement cannot bring its relative correction below this, rounding decides the solution.
const SINGULAR_CORRECTION: f64 = 1e-3;

/// The solution of X = AXA' + Q, the equation of SciPy's `solve_discrete_lyapunov`.
///
/// A may be unstable, and Q need not be symmetric; if it is, so is X. Large problems use the
/// threads of `par`.
///
/// Fails unless `a` and `q` are finite, square and of one size; with [`Error::NotUnique`] if the
/// product of two eigenvalues of A is 1 to working precision; with [`Error::IllConditioned`] if no result
/// fits the equation; and on overflow.
pub fn solve_discrete_lyapunov(
    a: impl AsMatRef<T = f64>,
    q: impl AsMatRef<T = f64>,
    par: Par,
) -> Result<Mat<f64>, Error> {
    let a = a.as_mat_ref().as_dyn();
    let q = q.as_mat_ref().as_dyn();
    solve(Time::Discrete, a, q, par)
}

/// The solution of AX + XA' = Q, the equation of SciPy's `solve_continuous_lyapunov`. Mind the
/// sign: the stationary covariance under the noise Σ is the solution for Q = −Σ.
///
/// It takes and fails as [`solve_discrete_lyapunov`] does, except that the solution is not unique
/// when the sum of two eigenvalues of A is 0.
pub fn solve_continuous_lyapunov(
    a: impl AsMatRef<T = f64>,
    q: impl AsMatRef<T = f64>,
    par: Par,
) -> Result<Mat<f64>, Error> {
    let a = a.as_mat_ref().as_dyn();
    let q = q.as_mat_ref().as_dyn();
    solve(Time::Continuous, a, q, par)
}

fn solve(time: Time, a: MatRef<'_, f64>, q: MatRef<'_, f64>, par: Par) -> Result<Mat<f64>, Error> {
    let size = dense::check_square("a", a)?;
    dense::check_matrix("q", q, (size, size))?;
    let in_units = |units: &[f64]| {
        let inverses = reciprocals(units);
        let equation = Equation {
            a: finite("the scaling", rescale(&inverses, a, units))?,
            q: finite("the scaling", rescale(&inverses, q, &inverses))?,
            time,
            par,
        };
        finite("the solution", rescale(units, equation.solve()?.as_ref(), units))
    };
    let residual = |solution: &Mat<f64>| {
        Equation { a: a.to_owned(), q: q.to_owned(), time, par }
            .relative_residual(solution.as_ref())
    };
    let (driven, observed) = (&root_sizes(q), &vec![0.0; size]);
    let couplings = Couplings { time, transition: a, driven, observed, is_covariance: true };
    let mut solution = couplings.solve(in_units, residual)?;
    if q == q.transpose() {
        dense::symmetrise(solution.as_mut());
    }
    Ok(solution)
}

/// A checked equation.
struct Equation {
    a: Mat<f64>,
    q: Mat<f64>,
    time: Time,
    par: Par,
}

impl Equation {
    fn solve(&self) -> Result<Mat<f64>, Error> {
        if let Some(series) = Series::new(self.time, self.a.as_ref(), self.par)
            && let Ok(Some(solution)) = self.refine(|q| series.solve(q), SERIES_CORRECTION)
        {
            return Ok(solution);
        }
        let schur = Schur::new(self.time, self.a.as_ref(), self.par)?;
        let (eigenvalues, distinct) = schur.nearest_mirror_images();
        // Rounding moves a repeated eigenvalue by far more than its error bound. A singular equation can then
        // refine for this Q, but not for one that has no pattern.
        let size = self.a.nrows();
        let q = Mat::from_fn(size, size, |i, j| ((1 + i * i + 3 * j + i * j) as f64).sin());
        let probe = Self { a: self.a.clone(), q, ..*self };
        let inverse = |q: MatRef<'_, f64>| schur.solve(q);
        if distinct
            && !matches!(probe.refine(inverse, SINGULAR_CORRECTION), Ok(None))
            && let Some(solution) = self.refine(inverse, SINGULAR_CORRECTION)?
        {
            return Ok(solution);
        }
        Err(Error::NotUnique { time: self.time, eigenvalues })
    }

    /// Solves by `inverse`, and corrects the result while that helps. The last correction estimates
    /// the error: `None` unless, relative to the solution, it is within `tolerance`.
    fn refine(
        &self,
        inverse: impl Fn(MatRef<'_, f64>) -> Mat<f64>,
        tolerance: f64,
    ) -> Result<Option<Mat<f64>>, Error> {
        let mut solution = inverse(self.q.as_ref());
        let mut error = f64::INFINITY;
        for _ in 0..MOST_REFINEMENTS {
            let correction = inverse(self.residual(solution.as_ref()).as_ref());
            let previous = std::mem::replace(&mut error, correction.norm_l2());
            solution = finite("the solution", solution + correction)?;
            if error <= NEGLIGIBLE_CORRECTION * solution.norm_l2() || error > previous / 2.0 {
                break;
            }
        }
        Ok((error <= tolerance * solution.norm_l2()).then_some(solution))
    }

    /// The size of the residual of `solution` over that of the terms that it sums, or +∞ if they overflow.
    fn relative_residual(&self, solution: MatRef<'_, f64>) -> f64 {
        let [a, x] = [self.a.as_ref(), solution].map(|matrix| matrix.map(|entry| entry.abs()));
        let moved = product(&a, &x, self.par);
        let terms = match self.time {
            Time::Discrete => product(&moved, a.transpose(), self.par) + x,
            Time::Continuous => product(&x, a.transpose(), self.par) + moved,
        };
        let size = terms.norm_l2().max(f64::MIN_POSITIVE);
        if terms.is_all_finite() { self.residual(solution).norm_l2() / size } else { f64::INFINITY }
    }

    /// The Q whose solution must be added to `guess`.
    fn residual(&self, guess: MatRef<'_, f64>) -> Mat<f64> {
        let moved = product(&self.a, guess, self.par);
        match self.time {
            Time::Discrete => product(&moved, self.a.transpose(), self.par) - guess + &self.q,
            Time::Continuous => &self.q - (moved + product(guess, self.a.transpose(), self.par)),
        }
    }
}
