use faer::{Mat, MatRef};

use sinkbridge_gaussian::Gaussian;
use sinkbridge_golden::assert_moments;
pub(crate) use sinkbridge_golden::models::{law, noise, references, source, target};
use sinkbridge_sde::Paths;

#[track_caller]
pub(crate) fn assert_moments_of(sample: MatRef<'_, f64>, want: &Gaussian, bias: f64) {
    assert_moments(sample, want.mean(), want.covariance().matrix(), bias);
}

/// Each path as one row.
pub(crate) fn flattened(paths: Paths) -> Mat<f64> {
    let [count, times, dimension] = paths.shape();
    MatRef::from_row_major_slice(&paths.into_values(), count, times * dimension).to_owned()
}

/// 24 for the first hour of each day, and else 0.
pub(crate) fn daily_pulse(days: f64) -> f64 {
    if days.rem_euclid(1.0) < 1.0 / 24.0 { 24.0 } else { 0.0 }
}

/// A pulse of area 1 that lasts these `minutes`, from this `hour` of each day.
pub(crate) fn daily_dose(minutes: f64, hour: f64) -> impl Fn(f64) -> f64 + Copy {
    let width = minutes / 1440.0;
    move |days| if (days - hour / 24.0).rem_euclid(1.0) < width { 1.0 / width } else { 0.0 }
}
