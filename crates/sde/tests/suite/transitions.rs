use faer::{Col, Mat, col, mat};
use sinkbridge_gaussian::GaussianKernel;
use sinkbridge_golden::assert_close;
use sinkbridge_sde::{Coefficient, LinearSde};

use crate::models::noise;

/// (α, β, τ) of the first coordinate.
fn scalars(kernel: &GaussianKernel) -> [f64; 3] {
    [kernel.offset()[0], kernel.gain()[(0, 0)], kernel.noise().matrix()[(0, 0)]]
}

#[track_caller]
fn assert_relative(got: &[f64], want: &[f64], tolerance: f64) {
    for (&got, &want) in got.iter().zip(want) {
        assert_close(&[got], &[want], tolerance * want.abs(), "entry");
    }
}

fn scalar_sde(gain: fn(f64) -> f64, variance: fn(f64) -> f64) -> LinearSde {
    let gain = Coefficient::varying(move |t| Ok(mat![[gain(t)]]));
    LinearSde::new(
        1,
        gain,
        col![0.0],
        Coefficient::varying(move |t| Ok(noise(mat![[variance(t)]]))),
    )
    .unwrap()
}

#[test]
fn a_stiff_mode_leaves_a_slow_one_its_digits() {
    let reference = LinearSde::new(
        2,
        mat![[-0.5, 0.0], [1.0, -1e12]],
        col![1.0, 0.0],
        noise(Mat::identity(2, 2)),
    )
    .unwrap();
    let want = [2.0 - 2.0 * (-1f64).exp(), (-1f64).exp(), 1.0 - (-2f64).exp()];
    assert_relative(&scalars(&reference.transition(0.0, 2.0).unwrap()), &want, 1e-14);
}

#[test]
fn degenerate_noise_reaches_the_end_of_a_chain_in_a_very_short_time() {
    let gain = Mat::from_fn(6, 6, |i, j| f64::from(j == i + 1));
    let reference = LinearSde::new(
        6,
        gain,
        Col::zeros(6),
        noise(Mat::from_fn(6, 6, |i, j| f64::from(i + j == 10))),
    )
    .unwrap();
    let kernel = reference.transition(0.0, 1e-9).unwrap();
    assert_relative(&scalars(&kernel)[2..], &[1e-99 / (11.0 * 120.0 * 120.0)], 1e-13);
    assert!(kernel.noise().is_definite());
}

#[test]
fn schedules_match_their_integrals() {
    let total = |t: f64| 0.1 * t + 9.95 * t * t;
    let gain = (-(total(0.9) - total(0.2)) / 2.0).exp();
    let by_function = scalar_sde(|t| -(0.1 + 19.9 * t) / 2.0, |t| 0.1 + 19.9 * t);
    for reference in [LinearSde::variance_preserving(3, 0.1, 20.0).unwrap(), by_function] {
        assert_relative(
            &scalars(&reference.transition(0.2, 0.9).unwrap())[1..],
            &[gain, 1.0 - gain * gain],
            1e-11,
        );
    }

    let variance = |reference: LinearSde| scalars(&reference.transition(0.0, 1.0).unwrap())[2];
    let jump = scalar_sde(|_| 0.0, |t| if t < 0.37 { 1.0 } else { 5.0 });
    let periodic = scalar_sde(|_| 0.0, |t| (32.0 * std::f64::consts::PI * t).sin().powi(2));
    let (root, fading) =
        (scalar_sde(|_| 0.0, f64::sqrt), scalar_sde(|_| 0.0, |t| (1.0 - t).powi(5)));
    // The variance stays at its equilibrium of 1, however stiff.
    let stiff = scalar_sde(|t| -1e7 * (1.0 + t), |t| 2e7 * (1.0 + t));
    assert_relative(
        &[jump, periodic, root, fading, stiff].map(variance),
        &[3.52, 0.5, 2.0 / 3.0, 1.0 / 6.0, 1.0],
        1e-9,
    );
    // And here it lags the equilibrium t by 1/(2e6).
    assert_relative(&[variance(scalar_sde(|_| -1e6, |t| 2e6 * t))], &[1.0 - 5e-7], 1e-9);
}

/// Copies of one system in the plane, which are enough for midpoint steps where one copy is not.
fn copies(count: usize, speed: fn(f64) -> f64) -> GaussianKernel {
    let repeated = move |block: Mat<f64>| Mat::<f64>::identity(count, count).kron(block);
    let gain = move |t: f64| Ok(repeated(mat![[-1.0, 0.5 - t], [t.cos(), -0.5]] * speed(t)));
    let spread = move |t: f64| Ok(noise(repeated(mat![[0.0, 0.0], [0.0, 1.0 + t * t]])));
    let offset = Col::from_fn(2 * count, |i| (i % 2) as f64);
    let (gain, spread) = (Coefficient::varying(gain), Coefficient::varying(spread));
    LinearSde::new(2 * count, gain, offset, spread).unwrap().transition(0.0, 1.0).unwrap()
}

#[test]
fn a_large_system_matches_its_blocks_whether_smooth_broken_or_stiff() {
    let speeds: [fn(f64) -> f64; 4] =
        [|_| 1.0, |t| if t < 0.37 { 1.0 } else { 3.0 }, |t| 1.0 + (t - 0.6).abs(), |_| 30.0];
    for speed in speeds {
        let [large, small] = [10, 1].map(|count| scalars(&copies(count, speed)));
        assert_relative(&large, &small, 1e-10);
    }
}
