//! Quadratic functions, which are the potentials of Gaussian bridges.

use faer::mat::AsMatRef;
use faer::{Col, Mat, MatRef, Par};
use sinkbridge_dense::serial::{apply, product};
use sinkbridge_dense::{self as dense, Lu};

use crate::checks::check_points;
use crate::{Covariance, Error, GaussianKernel};

/// The function ½(x − centre)'·hessian·(x − centre) + gradient'(x − centre) + constant.
#[derive(Clone, Debug, PartialEq)]
pub struct Quadratic {
    /// The point about which it is expanded.
    pub centre: Col<f64>,
    /// Its Hessian, which may be indefinite.
    pub hessian: Mat<f64>,
    /// Its gradient at the centre.
    pub gradient: Col<f64>,
    /// Its value at the centre.
    pub constant: f64,
}

impl Quadratic {
    /// Its value at each row of `points`. Fails unless they are finite and of its dimension, or on
    /// overflow.
    pub fn values(&self, points: impl AsMatRef<T = f64>) -> Result<Vec<f64>, Error> {
        let offsets = self.offsets(points.as_mat_ref().as_dyn())?;
        let curved = product(&offsets, self.hessian.transpose());
        let mut values = vec![self.constant; offsets.nrows()];
        for (axis, slope) in self.gradient.iter().enumerate() {
            let terms = offsets.col_as_slice(axis).iter().zip(curved.col_as_slice(axis));
            for (value, (offset, curved)) in values.iter_mut().zip(terms) {
                *value += offset * (0.5 * curved + slope);
            }
        }
        Error::check_range("a potential", faer::ColRef::from_slice(&values).as_mat())?;
        Ok(values)
    }

    /// Its gradient at each row of `points`. Fails unless they are finite and of its dimension.
    pub fn gradients(&self, points: impl AsMatRef<T = f64>) -> Result<Mat<f64>, Error> {
        let offsets = self.offsets(points.as_mat_ref().as_dyn())?;
        let mut gradients = product(&offsets, self.hessian.transpose());
        for (column, slope) in gradients.col_iter_mut().zip(self.gradient.iter()) {
            column.iter_mut().for_each(|entry| *entry += slope);
        }
        Ok(gradients)
    }

    fn offsets(&self, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        self.check_shapes()?;
        check_points(points, self.centre.nrows())?;
        Ok(Mat::from_fn(points.nrows(), points.ncols(), |i, j| points[(i, j)] - self.centre[j]))
    }

    fn check_shapes(&self) -> Result<(), Error> {
        let size = self.centre.nrows();
        dense::check_shape("the Hessian", &self.hessian, (size, size))?;
        Error::check_dimension("the gradient", self.gradient.nrows(), size)
    }

    /// Weighs the end y of a `kernel` by e^{−V(y)}, for this function V. It returns the kernel that this makes, and minus the
    /// logarithm of its normaliser, as a function of the mean α + βx.
    ///
    /// τ may be singular. Fails if the dimensions do not fit, or if V falls so fast that the normaliser is infinite.
    pub fn tilt(&self, kernel: &GaussianKernel) -> Result<(GaussianKernel, Self), Error> {
        self.check_shapes()?;
        Error::check_dimension("the potential", self.centre.nrows(), kernel.target_dimension())?;
        let infinite = || Error::Misfit {
            part: "a potential",
            requirement: "more curved than minus the precision of the reference",
        };
        let (root, hessian) = (kernel.noise().root(), &self.hessian);
        let precision =
            dense::add_to_diagonal(product(root.transpose(), product(hessian, root)), 1.0);
        let lower = dense::cholesky(precision.as_ref(), Par::Seq).ok_or_else(infinite)?;
        let factor = dense::solve_lower(lower.as_ref(), root.transpose(), Par::Seq);
        // The matrix (I + Hτ)⁻¹ is formed directly, since I − Hτ̂ would cancel where the weight is narrow.
        let damping = dense::add_to_diagonal(product(hessian, kernel.noise().matrix()), 1.0);
        let damping = Lu::new(damping, Par::Seq).ok_or_else(infinite)?.inverse(Par::Seq);

        let white_slope = apply(&factor, &self.gradient);
        let offset = &self.centre + apply(damping.transpose(), kernel.offset() - &self.centre)
            - apply(factor.transpose(), &white_slope);
        let noise = Covariance::from_factor(factor.transpose().to_owned())?;
        let tilted =
            GaussianKernel::with_noise(offset, product(damping.transpose(), kernel.gain()), noise)?;

        let mut hessian = product(&damping, hessian);
        dense::symmetrise(hessian.as_mut());
        let volume: f64 = lower.diagonal().column_vector().iter().map(|entry| entry.ln()).sum();
        let constant = self.constant - 0.5 * white_slope.squared_norm_l2() + volume;
        let gradient = apply(&damping, &self.gradient);
        Ok((tilted, Self { centre: self.centre.clone(), hessian, gradient, constant }))
    }
}
