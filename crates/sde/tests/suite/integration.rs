//! Paths of any drift, whose steps are chosen by an estimate of their error.

use std::cell::{Cell, RefCell};

use faer::{Mat, MatRef, col, mat};
use sinkbridge_golden::models::Random;
use sinkbridge_golden::{assert_close, assert_matrices_close, assert_refused_for, rng};
use sinkbridge_sde::{
    Coefficient, DynamicBridge, Error, LinearSde, MixtureScore, Piecewise, ReverseDrift,
};

use crate::models::{assert_moments_of, daily_dose, daily_pulse, law, noise};

/// The ends of paths from `starts` under a `drift` that acts on each coordinate by itself.
fn ends(
    reference: &LinearSde,
    drift: impl Fn(f64, f64) -> f64,
    starts: Mat<f64>,
    span: [f64; 2],
    steps: usize,
) -> Result<Mat<f64>, Error> {
    let drift = |time, points: MatRef<'_, f64>| Ok(points.map(|&x| drift(time, x)));
    let paths = reference.integrate(&drift, starts.as_ref(), &span, steps, &mut rng())?;
    Ok(paths.at(1).unwrap().to_owned())
}

fn brownian(variance: f64) -> LinearSde {
    LinearSde::brownian(1, variance).unwrap()
}

#[test]
fn a_long_run_has_the_stationary_variance_however_few_steps_are_asked_for() {
    let stationary = law(&[0.0], mat![[0.5]]);
    for (count, start, end, steps) in
        [(1000, 0.0, 500.0, 200), (1000, 1e6, 40.0, 3), (100_000, 0.0, 5.0, 1)]
    {
        let found = ends(&brownian(1.0), |_, x| -x, Mat::full(count, 1, start), [0.0, end], steps);
        assert_moments_of(found.unwrap().as_ref(), &stationary, 0.005);
    }
}

#[test]
fn the_units_of_time_and_space_do_not_matter() {
    let run = |second: f64, metre: f64| {
        let drift = |_, x: f64| (x / metre - (x / metre).powi(3)) * metre / second;
        let (reference, starts) = (brownian(metre * metre / second), Mat::full(20, 1, 3.0 * metre));
        ends(&reference, drift, starts, [0.0, 8.0 * second], 10).unwrap() / metre
    };
    for (second, metre) in [(-40, 30), (30, -60)] {
        let scaled = run(2f64.powi(second), 2f64.powi(metre));
        assert_matrices_close(scaled.as_ref(), run(1.0, 1.0).as_ref(), 1e-9);
    }
}

#[test]
fn a_cubic_drift_from_far_out_reaches_its_stationary_law() {
    // The density exp(−x⁴/2) has the variance √2 Γ(¾)/Γ(¼).
    let found = ends(&brownian(1.0), |_, x| -x.powi(3), Mat::full(4000, 1, 100.0), [0.0, 8.0], 2);
    assert_moments_of(found.unwrap().as_ref(), &law(&[0.0], mat![[0.477_988_8]]), 0.005);
}

#[test]
fn a_drift_that_no_steps_can_follow_is_refused() {
    let drifts: [fn(f64, f64) -> f64; 2] = [|_, x| -1e9 * x, |_, x| 1.0 + x * x];
    for drift in drifts {
        let found = ends(&brownian(0.01), drift, Mat::zeros(4, 1), [0.0, 5.0], 200);
        assert_refused_for(found, "the drift is too stiff or too rough");
    }
}

#[test]
fn a_pole_between_two_steps_need_not_be_named() {
    let [from, to] = [0.0, 3.0].map(|point| law(&[point], mat![[0.0]]));
    for snapshot in [0.9, 0.900_01, 1.234_567] {
        let bridge = DynamicBridge::gaussian(brownian(1.0), &from, &to, snapshot).unwrap();
        let wrapped = |time, points: MatRef<'_, f64>| match time < snapshot {
            true => bridge.drift(time, points),
            false => Ok(Mat::zeros(points.nrows(), 1)),
        };
        let starts = Mat::zeros(2000, 1);
        let paths = brownian(1.0).integrate(&wrapped, starts.as_ref(), &[0.0, 1.5], 50, &mut rng());
        let want = law(&[3.0], mat![[1.5 - snapshot]]);
        assert_moments_of(paths.unwrap().at(1).unwrap(), &want, 0.005);
    }
}

#[test]
fn a_reversal_finds_a_law_far_narrower_than_the_noise() {
    let reference = LinearSde::variance_preserving(1, 0.1, 20.0).unwrap();
    let initial = law(&[2.0], mat![[1e-6]]);
    let starts =
        reference.marginal(&initial, 1.0).unwrap().sample_points(4000, &mut rng()).unwrap();
    let score = MixtureScore::new(reference.clone(), initial).unwrap();
    let reversal = ReverseDrift { reference: reference.clone(), score };
    let paths =
        reference.integrate(&reversal, starts.as_ref(), &[1.0, 0.0], 5, &mut rng()).unwrap();
    let standardised = paths.at(1).unwrap().map(|x| (x - 2.0) / 1e-3);
    assert_moments_of(standardised.as_ref(), &law(&[0.0], mat![[1.0]]), 0.01);
}

#[test]
fn a_daily_pulse_of_the_drift_or_the_noise_does_not_vanish() {
    for (days, phase) in [(10.0, 0.0), (30.0, 0.37), (100.0, 0.81), (365.0, 0.0)] {
        let pulse = |time: f64, _| daily_pulse(time - phase);
        let found = ends(&brownian(0.0), pulse, Mat::zeros(1, 1), [0.0, days], 200).unwrap();
        assert_close(&[found[(0, 0)]], &[days], 1e-4 * days, "the sum of the pulses");
    }
    let pulses = Coefficient::varying(|time| Ok(noise(mat![[daily_pulse(time) / 30.0]])));
    let reference = LinearSde::new(1, mat![[0.0]], col![0.0], pulses).unwrap();
    let found = ends(&reference, |_, _| 0.0, Mat::zeros(2000, 1), [0.0, 30.0], 10).unwrap();
    assert_moments_of(found.as_ref(), &law(&[0.0], mat![[1.0]]), 0.0);
}

#[test]
fn a_named_pulse_counts_however_narrow_and_whichever_way_time_runs() {
    let stops = [0.3, 0.3 + 1e-9];
    let height = |time| if stops[0] < time && time < stops[1] { 1e9 } else { 0.0 };
    let drift = |time, _: MatRef<'_, f64>| Ok(mat![[height(time)]]);
    let drift = Piecewise { drift, stops: &stops };
    for times in [[0.0, 1.0], [1.0, 0.0]] {
        let paths = brownian(0.0).integrate(&drift, mat![[0.0]].as_ref(), &times, 10, &mut rng());
        assert_close(&paths.unwrap().into_values(), &[0.0, 1.0], 1e-6, "the path");
    }
}

#[test]
fn one_path_of_a_network_in_single_precision_takes_few_steps() {
    let (random, size) = (&mut Random::new(0), 64);
    let reference = LinearSde::brownian(size, 0.0).unwrap();
    for _ in 0..5 {
        let [inner, outer] = [(); 2].map(|()| random.matrix(size, size) / 8.0);
        let (start, calls) = (random.matrix(1, size), Cell::new(0));
        let end = |round: fn(f64) -> f64, steps| {
            let network = |time: f64, point: MatRef<'_, f64>| {
                calls.set(calls.get() + 1);
                Ok((point * &inner).map(|x| round(x + time).max(0.0)) * &outer)
            };
            let paths =
                reference.integrate(&network, start.as_ref(), &[0.0, 1.0], steps, &mut rng());
            paths.unwrap().at(1).unwrap().to_owned()
        };
        let found = end(|x| f64::from(x as f32), 50);
        assert!(calls.get() < 2000, "{calls:?}");
        assert_matrices_close(found.as_ref(), end(|x| x, 2000).as_ref(), 1e-3);
    }
}

#[test]
fn a_motion_that_the_paths_share_does_not_spoil_their_spread() {
    for (speed, variance) in [(1e4, 1.0), (1.0, 1e-8), (30.0, 1.0)] {
        let (drift, starts) = (|time, x| speed * time - x, Mat::zeros(2000, 1));
        let found = ends(&brownian(variance), drift, starts, [0.0, 500.0], 200).unwrap();
        let standardised = found.map(|x| (x - 499.0 * speed) / f64::sqrt(variance));
        assert_moments_of(standardised.as_ref(), &law(&[0.0], mat![[0.5]]), 0.01);
    }
}

#[test]
fn a_single_path_that_follows_a_fast_target_has_the_right_spread() {
    let drift = |time: f64, point: MatRef<'_, f64>| Ok(point.map(|x| 1e4 * time - x));
    let times = Vec::from_iter((0..=2000).map(|index| 5.0 * f64::from(index)));
    let path = brownian(1.0).integrate(&drift, mat![[-1e4]].as_ref(), &times, 1, &mut rng());
    let states = path.unwrap().into_values();
    let lags = Mat::from_fn(2000, 1, |i, _| states[i + 1] - 1e4 * (times[i + 1] - 1.0));
    assert_moments_of(lags.as_ref(), &law(&[0.0], mat![[0.5]]), 0.01);
}

#[test]
fn faint_noise_does_not_shorten_the_steps_of_a_smooth_drift() {
    let calls = Cell::new(0);
    let drift = |time: f64, x: f64| {
        calls.set(calls.get() + 1);
        time.cos() - x.powi(3)
    };
    ends(&brownian(1e-24), drift, Mat::zeros(1, 1), [0.0, 10.0], 200).unwrap();
    assert!(calls.get() < 2000, "{calls:?}");
}

#[test]
fn a_drift_of_a_few_minutes_a_day_does_not_vanish() {
    for (minutes, hour, days) in [
        (15.0, 10.0, 28.0),
        (15.0, 3.3, 28.0),
        (15.0, 17.5, 7.0),
        (5.0, 0.0, 7.0),
        (5.0, 8.0, 7.0),
        (5.0, 13.1, 7.0),
        (5.0, 21.7, 28.0),
        (5.0, 0.0, 90.0),
    ] {
        let dose = daily_dose(minutes, hour);
        let found = ends(&brownian(0.0), |time, _| dose(time), Mat::zeros(1, 1), [0.0, days], 200);
        assert_close(&[found.unwrap()[(0, 0)]], &[days], 1e-4 * days, "the sum of the pulses");
    }
}

#[test]
fn one_jump_of_the_drift_brings_a_narrow_pulse_to_light() {
    for start in [0.002, 0.123, 0.77, 0.9995] {
        let flash = |t| if (start..start + 2e-4).contains(&t) { 5e3 } else { 0.0 };
        let drift = |t: f64, _| t + f64::from(t > 0.5) + flash(t);
        let found = ends(&brownian(0.0), drift, Mat::zeros(1, 1), [0.0, 1.0], 200).unwrap();
        assert_close(&[found[(0, 0)]], &[2.0], 1e-4, "the integral");
    }
}

#[test]
fn an_oscillator_without_noise_keeps_its_phase() {
    let drift = |_, z: MatRef<'_, f64>| Ok(mat![[z[(0, 1)], -z[(0, 0)]]]);
    let (reference, start) = (LinearSde::brownian(2, 0.0).unwrap(), mat![[1.0, 0.0]]);
    let path = reference.integrate(&drift, start.as_ref(), &[0.0, 1e3], 200, &mut rng()).unwrap();
    let (sine, cosine) = 1e3f64.sin_cos();
    assert_close(&path.into_values()[2..], &[cosine, -sine], 0.03, "the end");
}

#[test]
fn a_random_drift_is_refused_soon() {
    let (random, calls) = (RefCell::new(Random::new(0)), Cell::new(0));
    let drift = |_, points: MatRef<'_, f64>| {
        calls.set(calls.get() + 1);
        Ok(random.borrow_mut().matrix(points.nrows(), 1) - points)
    };
    for (variance, count) in [(0.0, 1), (1.0, 1), (1.0, 100)] {
        let starts = Mat::zeros(count, 1);
        let paths =
            brownian(variance).integrate(&drift, starts.as_ref(), &[0.0, 1.0], 200, &mut rng());
        assert_refused_for(paths, "the drift gave two different values");
        assert!(calls.replace(0) < 10_000);
    }
}

#[test]
fn a_forced_oscillation_takes_steps_in_proportion_to_its_span() {
    let calls = Cell::new(0);
    let drift = |time: f64, x: f64| {
        calls.set(calls.get() + 1);
        time.cos() - x
    };
    let found = ends(&brownian(0.0), drift, Mat::zeros(1, 1), [0.0, 1e3], 200).unwrap();
    assert_close(&[found[(0, 0)]], &[1e3f64.cos().midpoint(1e3f64.sin())], 2e-3, "the end");
    assert!(calls.get() < 100_000, "{calls:?}");
}
