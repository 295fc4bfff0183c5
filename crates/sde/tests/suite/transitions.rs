use faer::{Col, Mat, col, mat};
use sinkbridge_gaussian::GaussianKernel;
use sinkbridge_golden::{assert_close, assert_refused_for};
use sinkbridge_sde::{Coefficient, LinearSde};

use crate::models::{daily_dose, daily_pulse, noise};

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

/// Copies of one system in the plane.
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

/// dX = (`gain` X + `offset`) dt + dW.
fn driven(gain: f64, offset: impl Fn(f64) -> f64 + Send + Sync + 'static) -> LinearSde {
    let offset = Coefficient::varying(move |t| Ok(col![offset(t)]));
    LinearSde::new(1, mat![[gain]], offset, noise(mat![[1.0]])).unwrap()
}

fn offset_after(reference: LinearSde, time: f64) -> f64 {
    reference.transition(0.0, time).unwrap().offset()[0]
}

#[test]
fn a_daily_pulse_does_not_vanish() {
    for (days, phase) in [(10.0, 0.0), (10.0, 0.5), (30.0, 0.37), (100.0, 0.81), (365.0, 0.0)] {
        let reference = driven(0.0, move |t| daily_pulse(t - phase));
        assert_relative(&[offset_after(reference, days)], &[days], 1e-8);
    }
    let gain = scalar_sde(|t| -daily_pulse(t) / 30.0, |_| 1.0).transition(0.0, 30.0).unwrap();
    let noise = scalar_sde(|_| 0.0, daily_pulse).transition(0.0, 30.0).unwrap();
    assert_relative(&[scalars(&gain)[1], scalars(&noise)[2]], &[(-1f64).exp(), 30.0], 1e-8);

    // Only the last few doses are not forgotten.
    let level = 24.0 * (1f64 / 24.0).exp_m1() / 1f64.exp_m1();
    assert_relative(&[offset_after(driven(-1.0, daily_pulse), 200.0)], &[level], 1e-8);
    // Even stairs look like a ramp to even samples.
    assert_relative(&[offset_after(driven(0.0, f64::floor), 37.0)], &[666.0], 1e-8);
}

#[test]
fn named_jumps_bring_pulses_of_any_width_and_number_within_reach() {
    let reference = driven(0.0, daily_pulse);
    assert_refused_for(reference.transition(0.0, 3650.0), "name the times at which they jump");
    let jumps = Vec::from_iter((0..3650).flat_map(|day| [0.0, 1.0 / 24.0].map(|t| t + day as f64)));
    assert_relative(
        &[offset_after(reference.with_jumps(&jumps).unwrap(), 3650.0)],
        &[3650.0],
        1e-9,
    );

    let flash = driven(0.0, |t| if 0.5 < t && t < 0.5 + 1e-7 { 1e7 } else { 0.0 });
    assert_refused_for(flash.clone().with_jumps(&[f64::NAN]), "jumps[0] is NaN");
    assert_relative(
        &[offset_after(flash.with_jumps(&[0.5 + 1e-7, 0.5]).unwrap(), 1.0)],
        &[1.0],
        1e-8,
    );
}

#[test]
fn a_small_coordinate_keeps_its_own_digits() {
    let gain = Coefficient::varying(|t| {
        let fading = -40.0 + 30.0 * (20.0 * t).cos();
        Ok(mat![[0.0, 0.0, 0.0], [1e-12 * (40.0 * t).cos(), 0.0, 0.0], [0.0, 0.0, fading]])
    });
    let offset = Coefficient::varying(|t| Ok(col![1e12, 0.0, 0.0] * t));
    let spread = noise(mat![[1.0, 0.0, 0.0], [0.0, 1e-24, 0.0], [0.0, 0.0, 0.0]]);
    let kernel = LinearSde::new(3, gain, offset, spread).unwrap().transition(0.0, 1.0).unwrap();
    let (sine, cosine) = 40f64.sin_cos();
    let moved = sine / 80.0 + cosine / 1600.0 - sine / 64_000.0;
    assert_relative(
        &[kernel.gain()[(1, 0)], kernel.gain()[(2, 2)], kernel.offset()[1]],
        &[1e-12 * sine / 40.0, (1.5 * 20f64.sin() - 40.0).exp(), moved],
        1e-8,
    );
}

#[test]
fn a_few_minutes_a_day_do_not_vanish() {
    for (minutes, days) in [(5.0, 7.0), (5.0, 20.0), (15.0, 28.0)] {
        for hour in [0.0, 10.0, 23.7] {
            let reference = driven(0.0, daily_dose(minutes, hour));
            assert_relative(&[offset_after(reference, days)], &[days], 1e-8);
        }
    }
}

#[test]
fn one_jump_brings_a_narrow_pulse_to_light_wherever_it_is() {
    for start in [3e-4, 0.002, 0.123, 0.41, 0.77, 0.9, 0.9995] {
        let flash = move |t| if (start..start + 2e-4).contains(&t) { 5e3 } else { 0.0 };
        let reference = driven(0.0, move |t| t + f64::from(t > 0.5) + flash(t));
        assert_relative(&[offset_after(reference, 1.0)], &[2.0], 1e-8);
    }
}
