use faer::{Col, Mat, MatRef, Par, col, mat};
use sinkbridge_gaussian::{Bridge, ComponentBridges, Gaussian, GaussianKernel};
use sinkbridge_golden::matrices::diagonal;
use sinkbridge_golden::models::mixture;
use sinkbridge_golden::{assert_close, assert_matrices_close, assert_refused_for, rng};
use sinkbridge_kernels::{DiscreteCoupling, FiniteMeasure};
use sinkbridge_sde::{
    CloudLeg, Coefficient, DynamicBridge, EmpiricalScore, Error, GaussianLeg, Leg, LinearSde,
    MixtureLeg, Score,
};

use crate::models::{law, noise, source, target};

#[test]
fn bad_references() {
    let unit = || noise(mat![[1.0]]);
    assert_refused_for(LinearSde::new(1, mat![[f64::NAN]], col![0.0], unit()), "a has NaN");
    assert_refused_for(LinearSde::new(1, mat![[0.0]], Col::zeros(2), unit()), "b is 2 x 1");
    assert_refused_for(LinearSde::brownian(1, -1.0), "noise is -1.0");
    assert_refused_for(LinearSde::kinetic(3, 0.0, 1.0), "must be even");
    assert_refused_for(
        LinearSde::variance_preserving(1, 1.0, 0.0).unwrap().transition(0.0, 2.0),
        "the rate of the schedule",
    );
    assert_refused_for(
        LinearSde::new(1, mat![[1e3]], col![0.0], unit()).unwrap().transition(0.0, 1.0),
        "beyond the range",
    );

    let with = |gain| LinearSde::new(1, gain, col![0.0], unit()).unwrap().transition(0.0, 1.0);
    assert_refused_for(
        with(Coefficient::varying(|t| Ok(mat![[(0.5 - t).sqrt()]]))),
        "a failed at t = 1: a has NaN",
    );
    assert_refused_for(
        with(Coefficient::varying(|_| Err("no data".into()))),
        "a failed at t = 1: no data",
    );
    assert_refused_for(
        with(Coefficient::varying(|t| Ok(mat![[(1e9 * t).sin()]]))),
        "vary too fast",
    );

    let one_direction =
        LinearSde::new(2, Mat::zeros(2, 2), Col::zeros(2), noise(Mat::ones(2, 2))).unwrap();
    assert_refused_for(
        DynamicBridge::gaussian(one_direction, &source(), &target(), 2.0),
        "tau is singular from t = 0 to 2",
    );
}

#[test]
fn bad_times_and_points() {
    let reference = LinearSde::brownian(2, 1.0).unwrap();
    assert_refused_for(reference.transition(1.0, 0.5), "out of order: 0.5 follows 1");
    assert_refused_for(
        DynamicBridge::gaussian(reference.clone(), &source(), &target(), 0.0),
        "horizon is 0",
    );
    let (bridge, point) = (
        DynamicBridge::gaussian(reference.clone(), &source(), &target(), 1.0).unwrap(),
        mat![[0.0, 0.0]],
    );
    assert_refused_for(bridge.sample_paths(&[0.5, 0.2], 1, &mut rng()), "out of order");
    assert_refused_for(
        bridge.sample_paths(&[0.5, 1.5], 1, &mut rng()),
        "1.5 is outside the span from 0 to 1",
    );
    assert_refused_for(bridge.sample_paths(&[], 1, &mut rng()), "times is empty");
    assert_refused_for(bridge.sample_paths(&[0.5], usize::MAX, &mut rng()), "the paths would take");
    assert_refused_for(bridge.drift(f64::NAN, point.as_ref()), "is NaN");
    assert_refused_for(
        bridge.drift(0.5, mat![[0.0]].as_ref()),
        "points is 1 x 1, but must be 1 x 2",
    );
    assert_eq!(bridge.sample_paths(&[0.5], 0, &mut rng()).unwrap().shape(), [0, 1, 2]);

    let score = EmpiricalScore::new(reference.clone(), point.as_ref(), None).unwrap();
    assert_refused_for(score.score(0.0, point.as_ref()), "no score at t = 0");
    let broken = |_, points: MatRef<'_, f64>| Ok(points.map(|x| x / 0.0));
    let integrate = |times| reference.integrate(&broken, point.as_ref(), times, 5, &mut rng());
    assert_refused_for(integrate(&[0.0, 1.0]), "the drift failed at t = 0: its value has NaN");
    assert_refused_for(integrate(&[0.0, 2.0, 1.0]), "out of order");
}

#[test]
fn integration_stays_within_the_span() {
    let (reference, point) = (LinearSde::brownian(2, 1.0).unwrap(), mat![[0.0, 0.0]]);
    let bridge = DynamicBridge::gaussian(reference.clone(), &source(), &target(), 1.0).unwrap();
    // Each is less than a step outside.
    for times in [[0.0, 1.05], [1.0, -0.05]] {
        let paths = bridge.integrate(point.as_ref(), &times, 10, &mut rng());
        assert_refused_for(paths, "is outside the span from 0 to 1");
    }
    let drift = |time, points: MatRef<'_, f64>| reference.drift(time, points);
    let paths = reference.integrate(&drift, point.as_ref(), &[-1e308, 1e308], 10, &mut rng());
    assert_refused_for(paths, "the span of the times is beyond the range");
}

/// A coupling of two points with themselves.
struct Pair(Mat<f64>, FiniteMeasure, [f64; 2]);

impl DiscreteCoupling for Pair {
    fn points(&self) -> [MatRef<'_, f64>; 2] {
        [self.0.as_ref(); 2]
    }

    fn marginals(&self) -> [&FiniteMeasure; 2] {
        [&self.1; 2]
    }

    fn log_scalings(&self) -> [&[f64]; 2] {
        [&self.2; 2]
    }
}

#[test]
fn a_leg_for_another_span_or_reference_is_refused() {
    let brownian = LinearSde::brownian(2, 1.0).unwrap();
    let made = DynamicBridge::gaussian(brownian.clone(), &source(), &target(), 1.0).unwrap();
    let reuse = |reference, times: [f64; 2]| {
        DynamicBridge::new(reference, &times, |_, _| Ok::<_, Error>(made.legs()[0].clone()))
    };
    let with = |gain, offset| LinearSde::new(2, gain, offset, noise(Mat::identity(2, 2))).unwrap();
    for (reference, times) in [
        (brownian.clone(), [0.0, 4.0]),
        (LinearSde::brownian(2, 1.001).unwrap(), [0.0, 1.0]),
        (LinearSde::brownian(3, 1.0).unwrap(), [0.0, 1.0]),
        (with(Mat::zeros(2, 2), col![0.0, 0.01]), [0.0, 1.0]),
        (with(mat![[0.0, 1.0], [-1.0, 0.0]], Col::zeros(2)), [0.0, 1.0]),
    ] {
        assert_refused_for(reuse(reference, times), "was made for another transition");
    }
    assert_eq!(reuse(brownian, [0.1, 1.1]).unwrap().entropy().unwrap(), made.entropy().unwrap());
}

#[test]
fn legs_must_meet() {
    fn join<L: Leg>(leg: impl Fn(usize, GaussianKernel) -> Result<L, Error>) -> Result<(), Error> {
        DynamicBridge::new(LinearSde::brownian(1, 1.0)?, &[0.0, 1.0, 2.0], leg).map(drop)
    }
    let first = law(&[0.0], mat![[1.0]]);
    let gaussians = |second: Gaussian| {
        join(|index, kernel| {
            let law = [&first, &second][index];
            Ok(GaussianLeg(Bridge::new(law, law, &kernel, Par::Seq)?))
        })
    };
    let mixtures = |second: [(f64, f64, f64); 2]| {
        join(|index, kernel| {
            let law = mixture(&[[(1.0, 0.0, 1.0), (3.0, 5.0, 1.0)], second][index]);
            let weights = diagonal(&law.weights().probabilities());
            let bridges = ComponentBridges::new(&law, &law, &kernel, Par::Seq)?;
            Ok(MixtureLeg(bridges.couple(weights.as_ref())?))
        })
    };
    let clouds = |second: Mat<f64>| {
        join(|index, kernel| {
            let points = [&mat![[0.0], [1.0]], &second][index].clone();
            CloudLeg::new(Pair(points, FiniteMeasure::uniform(2)?, [0.0; 2]), kernel)
        })
    };
    gaussians(first.clone()).unwrap();
    mixtures([(3.0, 5.0, 1.0), (1.0, 0.0, 1.0)]).unwrap();
    clouds(mat![[1.0], [0.0]]).unwrap();
    for apart in [
        gaussians(law(&[0.01], mat![[1.0]])),
        gaussians(law(&[0.0], mat![[1.01]])),
        mixtures([(1.0, 5.0, 1.0), (3.0, 0.0, 1.0)]),
        clouds(mat![[0.0], [3.0]]),
    ] {
        assert_refused_for(apart, "the legs do not meet at t = 1");
    }
}

#[test]
fn a_coupling_with_a_bad_scaling_is_refused() {
    let leg = |log| {
        let pair = Pair(mat![[0.0], [1.0]], FiniteMeasure::uniform(2).unwrap(), [0.0, log]);
        CloudLeg::new(pair, LinearSde::brownian(1, 1.0)?.bridge_kernel(0.0, 1.0)?)
    };
    assert_refused_for(leg(f64::NAN), "log_scalings[1] is NaN");
    assert_refused_for(leg(f64::INFINITY), "log_scalings[1] is inf");
    assert!(leg(f64::NEG_INFINITY).is_ok());
}

#[test]
fn a_saddle_off_the_axes_is_right_or_refused() {
    let turn = mat![[0.6, 0.8], [-0.8, 0.6]];
    let (standard, point) = (law(&[0.0; 2], Mat::identity(2, 2)), mat![[1.0, 1.0]]);
    let saddle = |rate: f64, turn: &Mat<f64>| {
        let gain = turn * mat![[rate, 0.0], [0.0, -rate]] * turn.transpose();
        LinearSde::new(2, gain, Col::zeros(2), noise(Mat::identity(2, 2))).unwrap()
    };
    let drift = |rate, turn: &Mat<f64>| {
        let bridge = DynamicBridge::gaussian(saddle(rate, turn), &standard, &standard, 1.0)?;
        Ok::<_, Error>(bridge.drift(0.9, (&point * turn.transpose()).as_ref())? * turn)
    };
    let on_axes = |rate| drift(rate, &Mat::identity(2, 2)).unwrap();
    let turned = drift(9.0, &turn).unwrap();
    assert_matrices_close(turned.as_ref(), on_axes(9.0).as_ref(), 1e-6);
    for rate in [12.0, 16.0, 25.0] {
        // Between equal laws, the modes of rates k and −k have the same bridge.
        assert_close(&[on_axes(rate)[(0, 0)]], &[on_axes(rate)[(0, 1)]], 1e-9, "drift");
        assert_refused_for(drift(rate, &turn), "too ill-conditioned");
        let backward = saddle(rate, &turn).backward_kernel(&standard, 0.0, 1.0);
        assert_refused_for(backward, "too ill-conditioned");
    }
}
