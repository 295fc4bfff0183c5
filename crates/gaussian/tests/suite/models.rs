//! Laws and kernels to test on.

use faer::{Col, Mat, MatRef};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sinkbridge_gaussian::{Gaussian, GaussianKernel};
use sinkbridge_golden::assert_matrices_close;

pub(crate) fn law(mean: &[f64], covariance: Mat<f64>) -> Gaussian {
    Gaussian::new(faer::ColRef::from_slice(mean), covariance.as_ref()).unwrap()
}

pub(crate) fn centred(covariance: Mat<f64>) -> Gaussian {
    law(&vec![0.0; covariance.nrows()], covariance)
}

#[track_caller]
pub(crate) fn assert_laws_close(got: &Gaussian, want: &Gaussian, tolerance: f64) {
    let scale = want.mean().norm_max() + want.covariance().root().norm_max();
    assert!((got.mean() - want.mean()).norm_max() <= tolerance * scale, "{got:?} is not {want:?}");
    assert_matrices_close(got.covariance().matrix(), want.covariance().matrix(), tolerance);
}

#[track_caller]
pub(crate) fn assert_kernels_close(got: &GaussianKernel, want: &GaussianKernel, tolerance: f64) {
    let scale = 1.0 + want.offset().norm_max() + want.gain().norm_max();
    assert!(
        (got.offset() - want.offset()).norm_max() <= tolerance * scale,
        "{got:?} is not {want:?}"
    );
    assert_matrices_close(got.gain(), want.gain(), tolerance);
    assert_matrices_close(got.noise().matrix(), want.noise().matrix(), tolerance);
}

pub(crate) fn fit(points: MatRef<'_, f64>) -> Gaussian {
    Gaussian::fit(points, None).unwrap()
}

pub(crate) struct Random(pub(crate) ChaCha8Rng);

impl Random {
    pub(crate) fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub(crate) fn matrix(&mut self, rows: usize, columns: usize) -> Mat<f64> {
        Mat::from_fn(rows, columns, |_, _| self.0.random_range(-1.0..1.0))
    }

    fn vector(&mut self, size: usize) -> Col<f64> {
        self.matrix(size, 1).col(0).to_owned()
    }

    /// A dense covariance whose eigenvalues span up to `decades` powers of ten.
    pub(crate) fn covariance(&mut self, size: usize, decades: f64) -> Mat<f64> {
        let basis = self.matrix(size, size).qr().compute_Q();
        let roots = Col::from_fn(size, |_| 10f64.powf(decades * self.0.random_range(-0.25..0.25)));
        let factor = basis * roots.as_diagonal();
        &factor * factor.transpose()
    }

    pub(crate) fn law(&mut self, size: usize, decades: f64) -> Gaussian {
        Gaussian::new(self.vector(size).as_ref(), self.covariance(size, decades).as_ref()).unwrap()
    }

    pub(crate) fn singular_law(&mut self, size: usize, rank: usize) -> Gaussian {
        let factor = self.matrix(size, rank).map(|x| (4.0 * x).round());
        Gaussian::new(self.vector(size).as_ref(), (&factor * factor.transpose()).as_ref()).unwrap()
    }

    pub(crate) fn kernel(&mut self, source: usize, target: usize, decades: f64) -> GaussianKernel {
        let (gain, noise) = (self.matrix(target, source), self.covariance(target, decades));
        GaussianKernel::new(self.vector(target).as_ref(), gain.as_ref(), noise.as_ref()).unwrap()
    }
}
