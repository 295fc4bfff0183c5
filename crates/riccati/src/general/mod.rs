//! The general Riccati map Ψ of Kalman filtering (R7 and R8).

mod floquet;
mod iterate;

use faer::{Mat, MatRef, Par};
use sinkbridge_dense::{self as dense, Factor, Lu, MatrixError, add_to_diagonal, product};

use crate::doubling::{Coefficients, congruence};
use crate::error::finite;
use crate::{Error, RiccatiEquation};
pub use floquet::FloquetForm;

/// The map Ψ(P) = A(I + PS)⁻¹PA' + R on positive semi-definite matrices (R7).
///
/// It takes the covariance of a Kalman predictor to the next one, for the transition A, the process
/// noise R, and the information S = C'R₀⁻¹C of an observation. Such maps are closed under
/// composition.
///
/// ```
/// use faer::{Par, mat};
/// use sinkbridge_riccati::GeneralMap;
///
/// let (a, s, r) = (mat![[1.5]], mat![[2.0]], mat![[0.5]]);
/// let map = GeneralMap::new(a.as_ref(), s.as_ref(), r.as_ref(), Par::Seq)?;
/// let late = map.iterate(mat![[4.0]].as_ref(), 1_000_000)?;
/// assert!((late - map.fixed_point()?).norm_max() < 1e-14);
/// # Ok::<(), sinkbridge_riccati::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GeneralMap {
    coefficients: Coefficients,
    par: Par,
}

impl GeneralMap {
    /// The map with the `transition` A, the `information` S and the `noise` R, which errors call
    /// a, s and r. It uses the threads of `par` on large matrices.
    ///
    /// Fails unless all are finite, square and of one size, and S and R are symmetric and positive
    /// semi-definite. A may be singular.
    pub fn new(
        transition: MatRef<'_, f64>,
        information: MatRef<'_, f64>,
        noise: MatRef<'_, f64>,
        par: Par,
    ) -> Result<Self, Error> {
        let size = dense::check_square("a", transition)?;
        let coefficients = Coefficients {
            transition: transition.to_owned(),
            information: check_semi_definite("s", information, size, par)?,
            noise: check_semi_definite("r", noise, size, par)?,
        };
        Ok(Self { coefficients, par })
    }

    /// The number of rows of the matrices that it maps.
    pub fn dimension(&self) -> usize {
        self.transition().nrows()
    }

    /// The transition A.
    pub fn transition(&self) -> MatRef<'_, f64> {
        self.coefficients.transition.as_ref()
    }

    /// The information S.
    pub fn information(&self) -> MatRef<'_, f64> {
        self.coefficients.information.as_ref()
    }

    /// The noise R = Ψ(0).
    pub fn noise(&self) -> MatRef<'_, f64> {
        self.coefficients.noise.as_ref()
    }

    /// Ψ(P) for the `covariance` P.
    ///
    /// Fails unless P fits and is symmetric and positive semi-definite, or on overflow.
    pub fn apply(&self, covariance: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        self.step(self.check_covariance(covariance)?.as_ref())
    }

    fn step(&self, covariance: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let filtered = damped(covariance, self.information(), self.par)?;
        let moved = congruence(self.transition(), filtered.as_ref(), self.par);
        finite("the iterate", moved + self.noise())
    }

    /// The closed loop E(P) = A(I + PS)⁻¹ at the `covariance` P. That of the nth
    /// [`power`](Self::power) is the product E(P_{n−1})⋯E(P₀). Fails as
    /// [`apply`](Self::apply) does.
    pub fn closed_loop(&self, covariance: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let covariance = self.check_covariance(covariance)?;
        closed_loop(self.transition(), covariance.as_ref(), self.information(), self.par)
    }

    /// This map followed by `next`. Fails if their sizes differ, or on overflow.
    pub fn then(&self, next: &Self) -> Result<Self, Error> {
        dense::check_shape("the next map", next.transition(), self.transition().shape())?;
        let composed = self.coefficients.then(&next.coefficients, self.par);
        let coefficients = composed.ok_or(Error::Overflow { what: "the composed map" })?;
        Ok(Self { coefficients, par: self.par })
    }

    /// This map followed by itself. Fails on overflow.
    pub fn doubled(&self) -> Result<Self, Error> {
        self.then(self)
    }

    /// The map Ψⁿ of n `steps`, in at most 2 log₂ n compositions.
    ///
    /// An unstable mode of A that S or R misses makes the coefficients grow with n, until they
    /// overflow, which is an error. Applying them loses digits long before that, and
    /// [`iterate`](Self::iterate) does not.
    pub fn power(&self, steps: u64) -> Result<Self, Error> {
        binary_power(self.identity(), self, steps, Self::then)
    }

    fn identity(&self) -> Self {
        let zero = || Mat::zeros(self.dimension(), self.dimension());
        let transition = add_to_diagonal(zero(), 1.0);
        let coefficients = Coefficients { transition, information: zero(), noise: zero() };
        Self { coefficients, par: self.par }
    }

    /// The fixed point P∞ whose closed loop is stable. If (A, R^½) is stabilisable, it is the only
    /// one that is positive semi-definite, and attracts every start.
    ///
    /// Fails with [`Error::NoFixedPoint`] if there is none, or as
    /// [`RiccatiEquation::solve_discrete`] does if it cannot be computed.
    pub fn fixed_point(&self) -> Result<Mat<f64>, Error> {
        let root = Factor::new("s", self.information(), self.par)?;
        let identity = Mat::identity(self.dimension(), self.dimension());
        let (a, b) = (self.transition().transpose(), root.matrix());
        let dual = RiccatiEquation { a, b, q: self.noise(), r: identity.as_ref(), s: None };
        match dual.solve_discrete(self.par) {
            Err(Error::NotStabilisable | Error::Marginal { .. }) => Err(Error::NoFixedPoint),
            result => result.map(|solution| solution.into_matrix()),
        }
    }

    fn check_covariance(&self, covariance: MatRef<'_, f64>) -> Result<Mat<f64>, MatrixError> {
        check_semi_definite("p", covariance, self.dimension(), self.par)
    }
}

fn check_semi_definite(
    name: &'static str,
    matrix: MatRef<'_, f64>,
    size: usize,
    par: Par,
) -> Result<Mat<f64>, MatrixError> {
    let symmetric = dense::check_symmetric(name, matrix, size)?;
    Factor::of_symmetric(name, symmetric.as_ref(), par).map(|_| symmetric)
}

/// The factorisation of I + `left` · `right`.
fn identity_plus_product(left: MatRef<'_, f64>, right: MatRef<'_, f64>, par: Par) -> Option<Lu> {
    Lu::new(add_to_diagonal(product(left, right, par), 1.0), par)
}

/// (I + PS)⁻¹P for the symmetric `matrix` P and `weight` S.
fn damped(matrix: MatRef<'_, f64>, weight: MatRef<'_, f64>, par: Par) -> Result<Mat<f64>, Error> {
    let coupling = identity_plus_product(matrix, weight, par);
    let mut damped = finite("the iterate", coupling.map(|lu| lu.solve(matrix, par)))?;
    dense::symmetrise(damped.as_mut());
    Ok(damped)
}

/// A(I + PS)⁻¹ for the `transition` A, and the symmetric `matrix` P and `weight` S.
fn closed_loop(
    transition: MatRef<'_, f64>,
    matrix: MatRef<'_, f64>,
    weight: MatRef<'_, f64>,
    par: Par,
) -> Result<Mat<f64>, Error> {
    let coupling = identity_plus_product(weight, matrix, par);
    let solved = coupling.map(|lu| lu.solve(transition.transpose(), par).transpose().to_owned());
    finite("the closed loop", solved)
}

/// `base` composed with itself `exponent` times, starting from the `identity`.
fn binary_power<T>(
    identity: T,
    base: &T,
    exponent: u64,
    mut compose: impl FnMut(&T, &T) -> Result<T, Error>,
) -> Result<T, Error> {
    let bits = u64::BITS - exponent.leading_zeros();
    (0..bits).rev().try_fold(identity, |power, bit| {
        let doubled = if bit + 1 == bits { power } else { compose(&power, &power)? };
        if exponent >> bit & 1 == 1 { compose(&doubled, base) } else { Ok(doubled) }
    })
}
