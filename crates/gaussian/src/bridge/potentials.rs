use std::f64::consts::TAU;

use faer::mat::AsMatRef;
use faer::{Col, Mat, MatRef, Par, Scale};
use sinkbridge_dense::gram;
use sinkbridge_dense::serial::{apply, product};

use super::Bridge;
use crate::checks::check_points;
use crate::{Covariance, Error, Gaussian};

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
        let points = points.as_mat_ref().as_dyn();
        let size = self.centre.nrows();
        check_points(points, size)?;
        sinkbridge_dense::check_shape("the Hessian", &self.hessian, (size, size))?;
        Error::check_dimension("the gradient", self.gradient.nrows(), size)?;
        let offsets = Mat::from_fn(size, points.nrows(), |j, i| points[(i, j)] - self.centre[j]);
        let curved = product(&self.hessian, &offsets);
        let term = |j: usize, i: usize| offsets[(j, i)] * (0.5 * curved[(j, i)] + self.gradient[j]);
        let value = |i| self.constant + (0..size).map(|j| term(j, i)).sum::<f64>();
        (0..points.nrows()).map(|i| Error::finite("a potential", value(i))).collect()
    }
}

impl Bridge {
    /// The potentials [U*, V*], with which the bridge has the density e^{−U*(x)} q(x, y) e^{−V*(y)}
    /// (G8). Only the sum of their constants is determined; each gets half. Fails if σ or σ̄ is
    /// singular.
    pub fn potentials(&self) -> Result<[Quadratic; 2], Error> {
        let (source, target, noise) = (&self.source, &self.target, self.reference.noise());
        source.covariance().require_definite("sigma", "the potentials")?;
        target.covariance().require_definite("sigma_bar", "the potentials")?;

        let spectrum = self.spectrum()?;
        let white_gap = noise.whiten(self.mean_gap().as_mat())?;
        let pull = noise.solve_transposed(&white_gap, Par::Seq)?.col(0).to_owned();
        let volumes = source.covariance().log_determinant() + target.covariance().log_determinant()
            - 2.0 * spectrum.mutual_information()
            - noise.log_determinant();
        let constant =
            0.25 * (source.dimension() as f64 * TAU.ln() + volumes - white_gap.squared_norm_l2());

        // The precision of the bridge's kernel, less that which the reference supplies.
        let potential = |(law, covariance): (&Gaussian, &Covariance),
                         whitened: Mat<f64>,
                         supplied: MatRef<'_, f64>,
                         gradient: Col<f64>| {
            let precision = covariance.solve_transposed(&whitened, self.par)?;
            let hessian =
                gram(&precision, self.par) - gram(noise.whiten(supplied)?.transpose(), self.par);
            for values in [hessian.as_ref(), gradient.as_mat(), MatRef::from_ref(&constant)] {
                Error::check_range("a potential", values)?;
            }
            Ok::<_, Error>(Quadratic { centre: law.mean().to_owned(), hessian, gradient, constant })
        };

        let (gain, identity) =
            (self.reference.gain(), Mat::identity(target.dimension(), target.dimension()));
        Ok([
            potential(
                (source, &spectrum.source),
                spectrum.right_factor(-0.5),
                gain,
                apply(gain.transpose(), &pull),
            )?,
            potential(
                (target, &spectrum.target),
                spectrum.left_factor(-0.5),
                identity.as_ref(),
                pull * Scale(-1.0),
            )?,
        ])
    }
}
