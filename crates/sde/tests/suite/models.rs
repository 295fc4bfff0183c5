use faer::{Col, Mat, MatRef, col, mat};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use sinkbridge_gaussian::{Covariance, Gaussian};
use sinkbridge_golden::assert_moments;
use sinkbridge_sde::{Coefficient, LinearSde, Paths};

pub(crate) fn rng() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(0)
}

pub(crate) fn law(mean: Col<f64>, covariance: Mat<f64>) -> Gaussian {
    Gaussian::new(mean.as_ref(), covariance.as_ref()).unwrap()
}

pub(crate) fn source() -> Gaussian {
    law(col![1.0, -2.0], mat![[2.0, 0.5], [0.5, 1.0]])
}

pub(crate) fn target() -> Gaussian {
    law(col![0.5, 1.0], mat![[1.0, -0.25], [-0.25, 0.5]])
}

pub(crate) fn noise(matrix: Mat<f64>) -> Covariance {
    Covariance::new("noise", matrix.as_ref()).unwrap()
}

/// References in two dimensions, one for each way in which a path can be drawn.
pub(crate) fn references() -> [LinearSde; 4] {
    let gain = Coefficient::varying(|t| Ok(mat![[-1.0, 0.5 - t], [t, -0.5]]));
    [
        LinearSde::ornstein_uhlenbeck(col![2.0, 2.0].as_ref(), 0.7, 1.5).unwrap(),
        LinearSde::variance_preserving(2, 0.5, 3.0).unwrap(),
        LinearSde::kinetic(2, 0.5, 9.0).unwrap(),
        LinearSde::new(2, gain, col![1.0, 0.0], noise(mat![[1.0, 0.25], [0.25, 0.5]])).unwrap(),
    ]
}

#[track_caller]
pub(crate) fn assert_law(sample: MatRef<'_, f64>, want: &Gaussian, bias: f64) {
    assert_moments(sample, want.mean(), want.covariance().matrix(), bias);
}

/// Each path as one row.
pub(crate) fn flattened(paths: Paths) -> Mat<f64> {
    let [count, times, dimension] = paths.shape();
    MatRef::from_row_major_slice(&paths.into_values(), count, times * dimension).to_owned()
}
