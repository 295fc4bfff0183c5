//! How far a result is from the right one. A NaN in either gives +∞.

use faer::{ColRef, Mat, MatRef};
use sinkbridge_gaussian::{Gaussian, GaussianKernel};
use statrs::distribution::ContinuousCDF;
use statrs::stats_tests::NaNPolicy;
use statrs::stats_tests::ks_test::{KSOneSampleAlternativeMethod, ks_onesample};

/// The greatest difference of two entries, over `scale`.
pub fn scaled_gap(got: MatRef<'_, f64>, want: MatRef<'_, f64>, scale: f64) -> f64 {
    match got - want {
        _ if got == want => 0.0,
        difference if difference.is_all_finite() => difference.norm_max() / scale,
        _ => f64::INFINITY,
    }
}

/// The greatest difference of two entries, relative to the largest entry of `want`.
pub fn matrix_gap(got: MatRef<'_, f64>, want: MatRef<'_, f64>) -> f64 {
    scaled_gap(got, want, want.norm_max())
}

/// The greater relative gap of the means and of the covariances.
pub fn law_gap(got: &Gaussian, want: &Gaussian) -> f64 {
    let scale = want.mean().norm_max() + want.covariance().root().norm_max();
    scaled_gap(got.mean().as_mat(), want.mean().as_mat(), scale)
        .max(matrix_gap(got.covariance().matrix(), want.covariance().matrix()))
}

/// The greatest relative gap of the offsets, the gains and the noises.
pub fn kernel_gap(got: &GaussianKernel, want: &GaussianKernel) -> f64 {
    let scale = 1.0 + want.offset().norm_max() + want.gain().norm_max();
    let offsets = scaled_gap(got.offset().as_mat(), want.offset().as_mat(), scale);
    offsets
        .max(matrix_gap(got.gain(), want.gain()))
        .max(matrix_gap(got.noise().matrix(), want.noise().matrix()))
}

/// The worst error of the first two moments of the rows of `sample`, over what is allowed: 4.5 standard
/// errors of a normal sample, plus the relative `bias` of a scheme.
pub fn moment_gap(
    sample: MatRef<'_, f64>,
    mean: ColRef<'_, f64>,
    covariance: MatRef<'_, f64>,
    bias: f64,
) -> f64 {
    let (count, size) = (sample.nrows() as f64, sample.ncols());
    let offsets = Mat::from_fn(sample.nrows(), size, |row, i| sample[(row, i)] - mean[i]);
    let excess = offsets.transpose() * &offsets / count - covariance;
    let deviation = |i: usize| covariance[(i, i)].sqrt();
    let over = |error: f64, allowed: f64| {
        if error == 0.0 { 0.0 } else { (error.abs() / allowed).min(f64::INFINITY) }
    };
    let worst = |i: usize| {
        let first = over(offsets.col(i).sum() / count, (4.5 / count.sqrt() + bias) * deviation(i));
        let second = |j| {
            over(excess[(i, j)], (4.5 * (2.0 / count).sqrt() + bias) * deviation(i) * deviation(j))
        };
        (0..size).map(second).fold(first, f64::max)
    };
    (0..size).map(worst).fold(0.0, f64::max)
}

/// The chance that independent draws from `law` are as far from it as `draws`, by Kolmogorov's distance.
pub fn kolmogorov_level(draws: Vec<f64>, law: &impl ContinuousCDF<f64, f64>) -> f64 {
    let method = KSOneSampleAlternativeMethod::TwoSidedAsymptotic;
    ks_onesample(draws, law, method, NaNPolicy::Error).map_or(0.0, |(_, level)| level)
}
