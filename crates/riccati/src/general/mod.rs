//! The general Riccati map Ψ of Kalman filtering (R7 and R8).

mod checked;
mod factors;
mod floquet;
mod jump;
mod precision;
mod square_root;

use std::sync::Arc;

use faer::mat::AsMatRef;
use faer::{Mat, MatRef, Par};
use sinkbridge_dense::{self as dense, Factor, MatrixError};

use crate::doubling::Coefficients;
use crate::{Error, RiccatiEquation};
use checked::Goal;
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
/// let map = GeneralMap::new(&a, &s, &r, Par::Seq)?;
/// let late = map.iterate(mat![[4.0]], 1_000_000)?;
/// assert!((late - map.fixed_point()?).norm_max() < 1e-14);
/// # Ok::<(), sinkbridge_riccati::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GeneralMap {
    coefficients: Arc<Coefficients>,
    /// The map is `count` steps of this base. The rounded coefficients of a power can cancel when
    /// applied, so jumps use those of the base.
    base: Arc<Coefficients>,
    count: u64,
    /// Whether `base` was computed, and so only stands for a map to within its rounding.
    is_rounded: bool,
    par: Par,
}

impl GeneralMap {
    /// The map with the `transition` A, the `information` S and the `noise` R, which errors call
    /// a, s and r. It uses the threads of `par` on large matrices.
    ///
    /// Fails unless all are finite, square and of one size, and S and R are symmetric and positive
    /// semi-definite. A may be singular.
    pub fn new(
        transition: impl AsMatRef<T = f64>,
        information: impl AsMatRef<T = f64>,
        noise: impl AsMatRef<T = f64>,
        par: Par,
    ) -> Result<Self, Error> {
        let transition = transition.as_mat_ref().as_dyn();
        let information = information.as_mat_ref().as_dyn();
        let noise = noise.as_mat_ref().as_dyn();
        let size = dense::check_square("a", transition)?;
        let coefficients = Coefficients {
            transition: transition.to_owned(),
            information: check_semi_definite("s", information, size, par)?,
            noise: check_semi_definite("r", noise, size, par)?,
        };
        Ok(Self::of(coefficients, par))
    }

    fn of(coefficients: Coefficients, par: Par) -> Self {
        let base = Arc::new(coefficients);
        Self { coefficients: base.clone(), base, count: 1, is_rounded: false, par }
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

    /// Ψ(P) for the `covariance` P. Fails as [`iterate`](Self::iterate) does.
    pub fn apply(&self, covariance: impl AsMatRef<T = f64>) -> Result<Mat<f64>, Error> {
        self.iterate(covariance, 1)
    }

    /// The iterate Ψⁿ(P₀) after n `steps` from `start` P₀, by doubling.
    ///
    /// Fails unless P₀ fits and is symmetric and positive semi-definite, on overflow, or with
    /// [`Error::PrecisionLost`] if rounding decides the result.
    pub fn iterate(&self, start: impl AsMatRef<T = f64>, steps: u64) -> Result<Mat<f64>, Error> {
        let start = start.as_mat_ref().as_dyn();
        let start = self.check_covariance(start)?;
        Ok(self.jump(&Coefficients::constant(start), steps, Goal::Iterate)?.noise)
    }

    /// The closed loop E(P) = A(I + PS)⁻¹ at the `covariance` P. Fails as
    /// [`iterate`](Self::iterate) does.
    pub fn closed_loop(&self, covariance: impl AsMatRef<T = f64>) -> Result<Mat<f64>, Error> {
        self.product(covariance, 1)
    }

    /// The product E(P_{n−1})⋯E(P₀) of the closed loops of n `steps` from `start` P₀, by doubling.
    /// It needs no fixed point. Fails as [`iterate`](Self::iterate) does.
    pub fn product(&self, start: impl AsMatRef<T = f64>, steps: u64) -> Result<Mat<f64>, Error> {
        self.product_from(self.check_covariance(start)?, steps)
    }

    fn product_from(&self, start: Mat<f64>, steps: u64) -> Result<Mat<f64>, Error> {
        Ok(self.jump(&Coefficients::shift(start), steps, Goal::Product)?.transition)
    }

    /// This map followed by `next`. Fails if their sizes differ, or as [`power`](Self::power) does.
    ///
    /// Two powers of one map give a power of it. Any other result keeps only its rounded
    /// coefficients, and is [`rounded`](Self::rounded).
    pub fn then(&self, next: &Self) -> Result<Self, Error> {
        dense::check_shape("the next map", next.transition(), self.transition().shape())?;
        if self.base == next.base && self.is_rounded == next.is_rounded {
            return self.power_of_base(self.count.checked_add(next.count));
        }
        let is_rounded = self.is_rounded || self.count > 1 || next.is_rounded;
        let composed =
            Self { is_rounded, ..next.clone() }.jump(&self.coefficients, 1, Goal::Map)?;
        Ok(Self::of(composed, self.par).rounded())
    }

    /// This map, with its coefficients taken as rounded and not as exact. A result that their rounding moves
    /// by more than about 1e-8 then fails with [`Error::PrecisionLost`].
    pub fn rounded(self) -> Self {
        Self { is_rounded: true, ..self }
    }

    /// Whether it is [`rounded`](Self::rounded), as the composition of two different maps is.
    pub fn is_rounded(&self) -> bool {
        self.is_rounded
    }

    /// The map Ψⁿ of n `steps`. It remembers Ψ, so applying it is as accurate as
    /// [`iterate`](Self::iterate), and costs as much.
    ///
    /// Fails if its coefficients overflow or are lost to rounding. An unstable mode of A that S or R
    /// misses makes them grow with n.
    pub fn power(&self, steps: u64) -> Result<Self, Error> {
        self.power_of_base(self.count.checked_mul(steps))
    }

    /// The map that this is a [`power`](Self::power) of, and the number of its steps. Those are itself and 1 if it is no power.
    pub fn as_power(&self) -> (Self, u64) {
        (Self { coefficients: self.base.clone(), count: 1, ..self.clone() }, self.count)
    }

    fn power_of_base(&self, count: Option<u64>) -> Result<Self, Error> {
        let count = count.ok_or(Error::Overflow { what: "the number of steps" })?;
        let power = Self { count, ..self.clone() };
        let identity = Coefficients::shift(Mat::zeros(self.dimension(), self.dimension()));
        Ok(Self { coefficients: Arc::new(power.jump(&identity, 1, Goal::Map)?), ..power })
    }

    /// The fixed point P∞ whose closed loop is stable. If (A, R^½) is stabilisable, it is the only
    /// one that is positive semi-definite, and attracts every start.
    ///
    /// Fails with [`Error::NoFixedPoint`] if there is none, or as
    /// [`RiccatiEquation::solve_discrete`] does if it cannot be computed.
    pub fn fixed_point(&self) -> Result<Mat<f64>, Error> {
        // A power has the fixed point of its base, whose coefficients are not rounded.
        let map = if self.count == 0 { &self.coefficients } else { &self.base };
        let factor = Factor::new("s", map.information.as_ref(), self.par)?;
        let identity = Mat::identity(self.dimension(), self.dimension());
        let (a, b) = (map.transition.transpose(), factor.matrix());
        let dual = RiccatiEquation { a, b, q: map.noise.as_ref(), r: identity.as_ref(), s: None };
        let fixed = match dual.solve_discrete(self.par) {
            Err(Error::NotStabilisable | Error::Marginal { .. }) => {
                return Err(Error::NoFixedPoint);
            }
            result => result?.into_matrix(),
        };
        if self.is_rounded {
            // A step from there fails if the rounding of the coefficients decides it.
            self.jump(&Coefficients::constant(fixed.clone()), 1, Goal::Iterate)?;
        }
        Ok(fixed)
    }

    fn check_covariance(
        &self,
        covariance: impl AsMatRef<T = f64>,
    ) -> Result<Mat<f64>, MatrixError> {
        check_semi_definite("p", covariance, self.dimension(), self.par)
    }
}

impl Coefficients {
    /// The start of a jump from the `covariance` P₀ whose product Φ is not wanted.
    fn constant(covariance: Mat<f64>) -> Self {
        let transition = Mat::zeros(covariance.nrows(), 0);
        Self { transition, information: Mat::new(), noise: covariance }
    }

    /// The map P ↦ P + P₀: the start of a jump from the `covariance` P₀, with the product Φ = I.
    fn shift(covariance: Mat<f64>) -> Self {
        let size = covariance.nrows();
        let (transition, information) = (Mat::identity(size, size), Mat::zeros(size, size));
        Self { transition, information, noise: covariance }
    }
}

fn check_semi_definite(
    name: &'static str,
    matrix: impl AsMatRef<T = f64>,
    size: usize,
    par: Par,
) -> Result<Mat<f64>, MatrixError> {
    let symmetric = dense::check_symmetric(name, matrix, size)?;
    Factor::of_symmetric(name, symmetric.as_ref(), par).map(|_| symmetric)
}
