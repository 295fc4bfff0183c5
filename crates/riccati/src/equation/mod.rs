//! The algebraic Riccati equations of optimal control (R9).
//!
//! The problem is balanced, and then written about a guess X₀: X − X₀ is the fixed point of a map
//! R7, which doubling finds. A guess γI is the shift of R9. Unless the first result is clearly
//! accurate, it becomes the next guess, with a residual computed to extra digits. A result is
//! returned only after it has been checked against the equation itself.

mod certify;
mod diagnose;
mod expansion;
mod frame;
mod outputs;
mod problem;
mod search;
mod stabilisable;
mod wide;

use faer::mat::AsMatRef;
use faer::{Mat, MatRef, Par, c64};
use sinkbridge_dense as dense;

use crate::{Error, Time};

/// The coefficients of an algebraic Riccati equation with n states and m inputs, under their usual
/// letters. The solution gives the least cost x'Xx of steering the system from x, when each step or
/// unit of time costs x'Qx + 2x'Su + u'Ru.
///
/// ```
/// use faer::{Par, mat};
/// use sinkbridge_riccati::RiccatiEquation;
///
/// // Of the two roots 0 and 3, only the second stabilises.
/// let (a, one, zero) = (mat![[2.0]], mat![[1.0]], mat![[0.0]]);
/// let solution = RiccatiEquation::new(&a, &one, &zero, &one).solve_discrete(Par::Seq)?;
/// assert!((solution.matrix()[(0, 0)] - 3.0).abs() < 1e-14);
/// assert!((solution.closed_loop_rate()? - 0.5).abs() < 1e-14);
/// # Ok::<(), sinkbridge_riccati::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct RiccatiEquation<'a> {
    /// The dynamics A, of n × n. It may be singular or unstable.
    pub a: MatRef<'a, f64>,
    /// The effect B of the inputs, of n × m.
    pub b: MatRef<'a, f64>,
    /// The symmetric weight Q of the state, of n × n. It may be indefinite.
    pub q: MatRef<'a, f64>,
    /// The symmetric weight R of the inputs, of m × m. It may be indefinite, and in discrete time
    /// singular.
    pub r: MatRef<'a, f64>,
    /// The cross weight S, of n × m. `None` is zero.
    pub s: Option<MatRef<'a, f64>>,
}

impl<'a> RiccatiEquation<'a> {
    /// The equation with these coefficients, which may be matrices or views, and no cross weight.
    pub fn new(
        a: &'a impl AsMatRef<T = f64>,
        b: &'a impl AsMatRef<T = f64>,
        q: &'a impl AsMatRef<T = f64>,
        r: &'a impl AsMatRef<T = f64>,
    ) -> Self {
        let (a, b) = (a.as_mat_ref().as_dyn(), b.as_mat_ref().as_dyn());
        Self { a, b, q: q.as_mat_ref().as_dyn(), r: r.as_mat_ref().as_dyn(), s: None }
    }

    /// The stabilising solution of X = A'XA − (A'XB + S)(R + B'XB)⁻¹(B'XA + S') + Q, the equation
    /// of SciPy's `solve_discrete_are`. Large problems use the threads of `par`.
    ///
    /// Fails with [`Error::Matrix`] if a matrix does not fit, is not finite, or should be symmetric
    /// and is not. If there is no stabilising solution, or rounding could remove it, the error is
    /// [`Error::NotStabilisable`], [`Error::Marginal`] or [`Error::SingularWeight`]. If one cannot
    /// be computed, it is [`Error::IllConditioned`], [`Error::Unresolved`] or
    /// [`Error::Overflow`].
    pub fn solve_discrete(&self, par: Par) -> Result<RiccatiSolution, Error> {
        problem::solve(Time::Discrete, self, par)
    }

    /// The stabilising solution of A'X + XA − (XB + S)R⁻¹(B'X + S') + Q = 0, the equation of
    /// SciPy's `solve_continuous_are`.
    ///
    /// Fails as [`solve_discrete`](Self::solve_discrete) does, and if R is singular.
    pub fn solve_continuous(&self, par: Par) -> Result<RiccatiSolution, Error> {
        problem::solve(Time::Continuous, self, par)
    }

    /// S, or the zeros that stand for it.
    fn cross_weight(&self) -> MatRef<'_, f64> {
        self.s.unwrap_or(MatRef::from_repeated_ref(&0.0, self.b.nrows(), self.b.ncols()))
    }
}

/// The stabilising solution of a [`RiccatiEquation`].
#[derive(Clone, Debug)]
pub struct RiccatiSolution {
    matrix: Mat<f64>,
    gain: Mat<f64>,
    /// A − BK in balanced units, where its eigenvalues are computed best.
    closed_loop: Mat<f64>,
    residual: f64,
    time: Time,
    par: Par,
}

impl RiccatiSolution {
    /// The solution whose parts were found earlier, as the methods of these names give them. Fails unless
    /// they are finite, their shapes fit, and X is symmetric.
    pub fn from_parts(
        matrix: Mat<f64>,
        gain: Mat<f64>,
        closed_loop: Mat<f64>,
        residual: f64,
        time: Time,
        par: Par,
    ) -> Result<Self, Error> {
        let size = dense::check_square("x", &matrix)?;
        dense::check_symmetric("x", &matrix, size)?;
        dense::check_matrix("the gain", &gain, (gain.nrows(), size))?;
        dense::check_matrix("the closed loop", &closed_loop, (size, size))?;
        if !(0.0..f64::INFINITY).contains(&residual) {
            return Err(Error::scalar("the residual", residual, "finite and not negative"));
        }
        Ok(Self { matrix, gain, closed_loop, residual, time, par })
    }

    /// Which of the two equations it solves.
    pub fn time(&self) -> Time {
        self.time
    }

    /// The closed loop in balanced units, which is similar to A − BK.
    pub fn closed_loop(&self) -> MatRef<'_, f64> {
        self.closed_loop.as_ref()
    }

    /// The symmetric solution X.
    pub fn matrix(&self) -> MatRef<'_, f64> {
        self.matrix.as_ref()
    }

    /// The solution X, owned.
    pub fn into_matrix(self) -> Mat<f64> {
        self.matrix
    }

    /// The gain K of the feedback u = −Kx, of m × n: (R + B'XB)⁻¹(B'XA + S') in discrete time, and
    /// R⁻¹(B'X + S') in continuous time.
    pub fn gain(&self) -> MatRef<'_, f64> {
        self.gain.as_ref()
    }

    /// The Frobenius norm of what X leaves over in the equation, relative to the sum of the norms
    /// of its terms, in balanced units. It is near 1e-16 unless X is ill-conditioned.
    pub fn residual(&self) -> f64 {
        self.residual
    }

    /// The eigenvalues of the closed loop A − BK, computed on each call. Fails only if their
    /// iteration does not converge.
    pub fn closed_loop_eigenvalues(&self) -> Result<Vec<c64>, Error> {
        Ok(dense::eigenvalues("the closed loop", self.closed_loop.as_ref(), self.par)?)
    }

    /// How slowly the closed loop decays: its spectral radius in discrete time (below 1), and the
    /// largest real part of an eigenvalue in continuous time (below 0). It is computed from
    /// [`closed_loop_eigenvalues`](Self::closed_loop_eigenvalues), and fails as that does.
    pub fn closed_loop_rate(&self) -> Result<f64, Error> {
        let rate = |eigenvalue: c64| match self.time {
            Time::Discrete => eigenvalue.norm(),
            Time::Continuous => eigenvalue.re,
        };
        Ok(self.closed_loop_eigenvalues()?.into_iter().map(rate).fold(f64::NEG_INFINITY, f64::max))
    }
}
