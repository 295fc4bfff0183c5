//! Diffusions whose noise enters a chain of coordinates at one end, so that τ is nearly singular, and
//! others whose τ is graded.

use faer::{Col, Mat};
use sinkbridge_gaussian::{Covariance, Gaussian};
use sinkbridge_golden::{assert_close, assert_matrices_close};
use sinkbridge_sde::{DynamicBridge, LinearSde};

/// The noise enters at the first coordinate.
fn driven(gain: Mat<f64>) -> LinearSde {
    let size = gain.nrows();
    let noise = Covariance::from_factor(Mat::identity(size, 1)).unwrap();
    LinearSde::new(size, gain, Col::zeros(size), noise).unwrap()
}

fn standard_at(size: usize, mean: f64) -> Gaussian {
    Gaussian::new(Col::full(size, mean).as_ref(), Mat::identity(size, size).as_ref()).unwrap()
}

/// The companion matrix of (s + `rate`)^`size`, which gives a Matérn process.
fn matern(size: usize, rate: f64) -> Mat<f64> {
    let coefficient =
        |k: usize| (0..k).fold(1.0, |term, i| term * rate * (size - i) as f64 / (i + 1) as f64);
    Mat::from_fn(
        size,
        size,
        |i, j| if i == 0 { -coefficient(j + 1) } else { f64::from(i == j + 1) },
    )
}

#[test]
fn a_short_first_step_keeps_its_start() {
    for (size, rate, time) in [(6, 5.0, 1e-3), (5, 10.0, 1e-3), (4, 50.0, 1e-4), (4, 50.0, 1e-5)] {
        let reference = driven(matern(size, rate));
        let pinned = reference.pinned([0.0, 1.0], time).unwrap();
        // Nothing has grown, so M = β₁ − Jβ of D4 does not cancel.
        let [first, whole] = [time, 1.0].map(|end| reference.transition(0.0, end).unwrap());
        let want = first.gain() - &pinned.end_gain * whole.gain();
        assert_matrices_close(pinned.start_gain.as_ref(), want.as_ref(), 1e-12);
    }
}

#[test]
fn the_drift_at_the_mean_is_its_velocity_long_after_the_start() {
    // The velocities of the first coordinate are from arithmetic with 900 bits.
    for (size, want) in [(7, 0.00425578426), (8, 0.141018335)] {
        let heat = Mat::from_fn(size, size, |i, j| [-2.0, 1.0, 0.0][i.abs_diff(j).min(2)]);
        let [source, target] = [0.0, 1.0].map(|mean| standard_at(size, mean));
        let bridge = DynamicBridge::gaussian(driven(heat), &source, &target, 100.0).unwrap();
        let law = bridge.marginal(25.0).unwrap();
        let drift = bridge.drift(25.0, law.mean().as_mat().transpose()).unwrap();
        assert_close(&[drift[(0, 0)]], &[want], 1e-5 * want, "velocity");
    }
}

#[test]
fn the_drift_at_the_mean_is_that_of_the_mean_path_at_every_time() {
    let heat = Mat::from_fn(9, 9, |i, j| [-2.0, 1.0, 0.0][i.abs_diff(j).min(2)]);
    let integrators = Mat::from_fn(8, 8, |i, j| f64::from(i == j + 1));
    for (gain, horizon) in
        [(&heat, 10.0), (&heat, 100.0), (&integrators, 1.0), (&integrators, 100.0)]
    {
        let [source, target] = [0.0, 1.0].map(|mean| standard_at(gain.nrows(), mean));
        let reference = driven(gain.clone());
        let bridge = DynamicBridge::gaussian(reference.clone(), &source, &target, horizon).unwrap();
        let whole = reference.transition(0.0, horizon).unwrap();
        let pull = whole.noise().inverse_times(target.mean().as_mat()).unwrap();
        for time in [0.25, 0.5, 0.9375].map(|share| share * horizon) {
            // The mean follows the control of least energy, Σβ₂'τ⁻¹m̄.
            let control = reference.transition(time, horizon).unwrap().gain().transpose() * &pull;
            let law = bridge.marginal(time).unwrap();
            let mut want = gain * law.mean().as_mat();
            want[(0, 0)] += control[(0, 0)];
            let drift = bridge.drift(time, law.mean().as_mat().transpose()).unwrap();
            assert_matrices_close(drift.transpose(), want.as_ref(), 3e-5);
        }
    }
}

#[test]
fn modes_that_have_grown_do_not_swamp_a_late_state() {
    // The mean between two ends of ones, from arithmetic with 900 bits. The noise is 11' plus some of I.
    for (own_noise, time, horizon, want) in [
        (0.0, 31.99, 32.0, [0.9597703037, 0.9695191459, 0.9793663095, 0.9893127844]),
        (0.0, 31.5, 32.0, [-0.1213668594, -0.0157823200, 0.1918066023, 0.5773847827]),
        (1.0, 33.75, 34.0, [0.4341545145, 0.5839857486, 0.7775925457, 0.7797593929]),
    ] {
        let gain = Mat::from_fn(4, 4, |i, j| if i == j { 2.0 - i as f64 } else { 0.0 });
        let noise = Mat::from_fn(4, 4, |i, j| 1.0 + own_noise * f64::from(i == j));
        let noise = Covariance::new("noise", noise.as_ref()).unwrap();
        let (reference, ones) =
            (LinearSde::new(4, gain, Col::zeros(4), noise).unwrap(), Col::<f64>::ones(4));
        for (time, want) in [(time, want), (horizon, [1.0; 4])] {
            let pinned = reference.pinned([0.0, horizon], time).unwrap();
            let mean = (pinned.start_gain + pinned.end_gain) * &ones;
            assert_close(&Vec::from_iter(mean.iter().copied()), &want, 1e-9, "mean");
        }
    }
}
