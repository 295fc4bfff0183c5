//! The drifts of bridges between Gaussian laws and mixtures.

use faer::{Mat, MatRef, Par, mat};
use sinkbridge_gaussian::ComponentBridges;
use sinkbridge_golden::models::mixture;
use sinkbridge_golden::{assert_close, assert_matrices_close, rng};
use sinkbridge_sde::{DynamicBridge, Error, LinearSde, MixtureLeg};

use crate::models::{assert_moments_of, flattened, law, references, source, target};

#[test]
fn the_variance_half_way_between_standard_laws() {
    let standard = law(&[0.0], mat![[1.0]]);
    let bridge =
        DynamicBridge::gaussian(LinearSde::brownian(1, 1.0).unwrap(), &standard, &standard, 1.0)
            .unwrap();
    assert_close(
        &[bridge.marginal(0.5).unwrap().covariance().matrix()[(0, 0)]],
        &[1.059_016_99],
        1e-8,
        "variance",
    );
}

#[test]
fn each_drift_carries_one_end_to_the_other() {
    for reference in references() {
        let bridge = DynamicBridge::gaussian(reference.clone(), &source(), &target(), 1.0).unwrap();
        let forward = |time, points: MatRef<'_, f64>| bridge.drift(time, points);
        let backward = |time, points: MatRef<'_, f64>| bridge.backward_drift(time, points);
        let [starts, ends] =
            [source(), target()].map(|law| law.sample_points(5000, &mut rng()).unwrap());
        let there = reference
            .integrate(&forward, starts.as_ref(), &[0.0, 0.4, 1.0], 300, &mut rng())
            .unwrap();
        let back = reference
            .integrate(&backward, ends.as_ref(), &[1.0, 0.4, 0.0], 300, &mut rng())
            .unwrap();
        for (paths, last) in [(there, target()), (back, source())] {
            assert_moments_of(paths.at(1).unwrap(), &bridge.marginal(0.4).unwrap(), 0.03);
            assert_moments_of(paths.at(2).unwrap(), &last, 0.03);
        }
    }
}

#[test]
fn between_two_points_the_drift_is_that_of_the_brownian_bridge() {
    let [from, to] = [0.0, 3.0].map(|point| law(&[point], mat![[0.0]]));
    let bridge =
        DynamicBridge::gaussian(LinearSde::brownian(1, 2.0).unwrap(), &from, &to, 2.0).unwrap();
    let point = mat![[1.0]];
    let drifts = [bridge.drift(1.5, point.as_ref()), bridge.backward_drift(1.5, point.as_ref())];
    assert_close(
        &drifts.map(|drift| drift.unwrap()[(0, 0)]),
        &[2.0 / 0.5, -1.0 / 1.5],
        1e-14,
        "drift",
    );
    assert!(matches!(bridge.drift(2.0, point.as_ref()), Err(Error::NoDensity { .. })));
}

#[test]
fn paths_and_drifts_between_mixtures_have_the_marginals() {
    let mu = mixture(&[(1.0, -2.0, 0.3), (3.0, 1.0, 0.5)]);
    let eta = mixture(&[(1.0, -1.0, 0.2), (1.0, 3.0, 0.4)]);
    let reference = LinearSde::brownian(1, 0.5).unwrap();
    let couple = |_, kernel| {
        let bridges = ComponentBridges::new(&mu, &eta, &kernel, Par::Seq)?;
        Ok::<_, Error>(MixtureLeg(bridges.couple(mat![[0.25, 0.0], [0.25, 0.5]].as_ref())?))
    };
    let bridge = DynamicBridge::new(reference.clone(), &[0.0, 1.0], couple).unwrap();

    let grid = Mat::from_fn(1400, 1, |i, _| i as f64 / 100.0 - 7.0);
    let logs = |time| {
        Mat::from_fn(1400, 1, {
            let logs = bridge.log_density(time, grid.as_ref()).unwrap();
            move |i, _| logs[i]
        })
    };
    assert_matrices_close(
        logs(1.0).as_ref(),
        faer::ColRef::from_slice(&eta.log_density(grid.as_ref()).unwrap()).as_mat(),
        1e-13,
    );
    assert_eq!(bridge.marginal(0.5).unwrap().components().len(), 3);

    let (forward, backward) = (
        |t, z: MatRef<'_, f64>| bridge.drift(t, z),
        |t, z: MatRef<'_, f64>| bridge.backward_drift(t, z),
    );
    let [starts, ends] = [&mu, &eta].map(|law| law.sample_points(8000, &mut rng()).unwrap());
    let density = logs(0.5).map(|log| log.exp() / 100.0);
    for paths in [
        bridge.sample_paths(&[0.0, 0.5], 8000, &mut rng()),
        reference.integrate(&forward, starts.as_ref(), &[0.0, 0.5], 100, &mut rng()),
        reference.integrate(&backward, ends.as_ref(), &[1.0, 0.5], 100, &mut rng()),
    ] {
        // The Kolmogorov distance, whose 99.9% point for this sample is 0.022.
        let paths = paths.unwrap();
        let below = |edge: f64| {
            paths.at(1).unwrap().col(0).iter().filter(|&&x| x < edge).count() as f64 / 8000.0
        };
        let gap = |i: usize| (below(grid[(i, 0)] - 0.005) - density.subrows(0, i).sum()).abs();
        assert!((0..1400).step_by(20).map(gap).all(|gap| gap < 0.022));
    }
    let entropy = |(i, j, weight): (usize, usize, f64)| {
        let (from, to) = (&mu.components()[i], &eta.components()[j]);
        weight
            * DynamicBridge::gaussian(reference.clone(), from, to, 1.0).unwrap().entropy().unwrap()
    };
    let want = [(0, 0, 0.25), (1, 0, 0.25), (1, 1, 0.5)].map(entropy).iter().sum();
    assert_close(&[bridge.entropy().unwrap()], &[want], 1e-12, "Σ λC");
}

#[test]
fn a_gaussian_density_is_that_of_the_marginal() {
    let bridge =
        DynamicBridge::gaussian(references()[3].clone(), &source(), &target(), 1.0).unwrap();
    let point = mat![[0.3, -0.4]];
    for (time, marginal) in [(0.0, source()), (0.4, bridge.marginal(0.4).unwrap()), (1.0, target())]
    {
        let want = marginal.log_density(point.as_ref()).unwrap();
        assert_close(
            &bridge.log_density(time, point.as_ref()).unwrap(),
            &want,
            1e-12,
            "log density",
        );
    }
}

#[test]
fn paths_that_start_again_half_way_have_the_joint_law_of_whole_ones() {
    fn check<L: sinkbridge_sde::Leg>(bridge: &DynamicBridge<L>) {
        let (times, rng) = ([0.4, 0.7, 1.0], &mut rng());
        let whole = bridge.sample_paths(&times, 40_000, rng).unwrap();
        let again = bridge.sample_paths_after(0.4, whole.at(0).unwrap(), &times, rng).unwrap();
        let law = sinkbridge_gaussian::Gaussian::fit(flattened(whole).as_ref(), None).unwrap();
        assert_moments_of(flattened(again).as_ref(), &law, 0.01);
    }
    for reference in references() {
        check(&DynamicBridge::gaussian(reference, &source(), &target(), 1.0).unwrap());
    }
    let ends = [[(0.3, -2.0, 0.2), (0.7, 1.0, 0.5)], [(0.5, -1.0, 0.1), (0.5, 3.0, 0.3)]];
    let [from, to] = ends.map(|parts| mixture(&parts));
    let couple = |_, kernel| {
        let bridges = ComponentBridges::new(&from, &to, &kernel, Par::Seq)?;
        Ok::<_, Error>(MixtureLeg(bridges.couple(mat![[0.2, 0.1], [0.3, 0.4]].as_ref())?))
    };
    check(&DynamicBridge::new(LinearSde::brownian(1, 0.5).unwrap(), &[0.0, 1.0], couple).unwrap());
}
