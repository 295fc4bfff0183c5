//! Bridges between data sets.

use rand::RngExt;
use sinkbridge::faer::{Mat, MatRef, mat};
use sinkbridge::gaussian::Covariance;
use sinkbridge::kernels::{FiniteJoint, FiniteKernel, FiniteMeasure, Measure, Product};
use sinkbridge::sde::LinearSde;
use sinkbridge::sinkhorn::{self, Marginals, Options, PointClouds, solve};
use sinkbridge::{BridgeOptions, CloudBridge, Error, Snapshot, bridge_snapshots};
use sinkbridge_golden::{
    assert_close, assert_frequencies, assert_matrices_close, cases, entries, matrix, number,
    numbers, on_threads, polynomial, rng,
};

/// A time, points and weights.
type Given<'a> = (f64, &'a Mat<f64>, Option<&'a [f64]>);

fn bridge(
    snapshots: &[Given<'_>],
    reference: Option<LinearSde>,
    solver: Options,
) -> Result<CloudBridge, Error> {
    let snapshots: Vec<_> = snapshots
        .iter()
        .map(|&(time, points, weights)| Snapshot { time, points: points.as_ref(), weights })
        .collect();
    let totals = sinkhorn::Totals::EQUAL;
    bridge_snapshots(&snapshots, &BridgeOptions { reference, solver, totals, ..<_>::default() })
}

fn tight() -> Options {
    Options { tolerance: 1e-13, ..Options::default() }
}

fn plan(bridge: &CloudBridge, leg: usize) -> Mat<f64> {
    let coupling = bridge.legs()[leg].coupling();
    coupling.solution().plan(coupling.costs()).unwrap().to_dense().unwrap()
}

/// The row of `cloud` that each row of `points` lies `within` a distance of.
fn nearest(points: MatRef<'_, f64>, cloud: &Mat<f64>, within: f64) -> Vec<usize> {
    points
        .row_iter()
        .map(|point| cloud.row_iter().position(|row| (row - point).norm_l2() <= within).unwrap())
        .collect()
}

#[test]
fn the_reference_values_hold_at_any_mass() {
    for (case, mass) in cases("dynamic_discrete").iter().flat_map(|case| [(case, 1.0), (case, 8.0)])
    {
        let (input, [x, y]) = (&case.input, ["xs", "ys"].map(|name| matrix(&case.input[name])));
        let [a, b, noise] = ["a", "b", "noise"].map(|name| polynomial(&input[name], 0.0));
        let reference = LinearSde::new(
            x.ncols(),
            a,
            b.col(0).to_owned(),
            Covariance::new("noise", noise.as_ref()).unwrap(),
        );
        let [mu, eta] = ["mu", "eta"]
            .map(|name| numbers(&input[name]).iter().map(|w| w * mass).collect::<Vec<_>>());
        let ends = [(0.0, &x, Some(&mu[..])), (number(&input["horizon"]), &y, Some(&eta[..]))];
        let bridge = bridge(&ends, Some(reference.unwrap()), tight()).unwrap();
        case.check_matrix((plan(&bridge, 0) / mass).as_ref(), &case.output["bridge"]);

        let points = matrix(&input["points"]);
        for (want, point) in case.output["values"].as_array().unwrap().iter().zip(points.row_iter())
        {
            let (time, point) = (number(&want["t"]), point.as_mat());
            case.check_logarithm(&bridge.log_density(time, point).unwrap(), &want["log_density"]);
            case.check_matrix(bridge.drift(time, point).unwrap().as_ref(), &want["drift"]);
        }
    }
}

fn three_snapshots() -> ([Mat<f64>; 3], CloudBridge) {
    let clouds = [mat![[0.0], [1.0]], mat![[-0.5], [9.0], [0.5], [1.5]], mat![[0.0], [2.0]]];
    let middle = [0.2, 0.0, 0.3, 0.5];
    let snapshots =
        [(1.0, &clouds[0], None), (2.0, &clouds[1], Some(&middle[..])), (4.0, &clouds[2], None)];
    let bridge = bridge(&snapshots, Some(LinearSde::brownian(1, 0.8).unwrap()), tight()).unwrap();
    (clouds, bridge)
}

#[test]
fn a_chain_is_markov_through_its_snapshots_and_brownian_between_them() {
    let (clouds, bridge) = three_snapshots();
    let paths = bridge.sample_paths(&[1.0, 2.0, 2.5, 3.0, 4.0], 40_000, &mut rng()).unwrap();
    let [i, j, k] = [(0, 0), (1, 1), (4, 2)]
        .map(|(time, cloud)| nearest(paths.at(time).unwrap(), &clouds[cloud], 0.0));
    let (first, second) = (plan(&bridge, 0), plan(&bridge, 1));
    let want = Mat::from_fn(8, 2, |ij, k| {
        first[(ij / 4, ij % 4)] * second[(ij % 4, k)] / second.row(ij % 4).sum().max(1e-300)
    });
    assert_frequencies(
        (0..40_000).map(|path| 8 * i[path] + 2 * j[path] + k[path]),
        &entries(want.as_ref()),
    );

    let state = |time: usize, path: usize| paths.at(time).unwrap()[(path, 0)];
    let off_line = Mat::from_fn(40_000, 2, |path, at| {
        let share = [0.25, 0.5][at];
        state(2 + at, path) - (1.0 - share) * state(1, path) - share * state(4, path)
    });
    let pinned = mat![[0.375, 0.25], [0.25, 0.5]] * 0.8;
    sinkbridge_golden::assert_moments(
        off_line.as_ref(),
        sinkbridge::faer::Col::zeros(2).as_ref(),
        pinned.as_ref(),
        0.0,
    );
}

#[test]
fn the_drifts_of_a_chain_reach_each_snapshot() {
    let (clouds, bridge) = three_snapshots();
    let [starts, ends] =
        [0, 2].map(|cloud| Mat::from_fn(3000, 1, |path, _| clouds[cloud][(path % 2, 0)]));
    let there = bridge.integrate(starts.as_ref(), &[1.0, 2.0, 4.0], 900, &mut rng()).unwrap();
    let back = bridge.integrate(ends.as_ref(), &[4.0, 2.0, 1.0], 900, &mut rng()).unwrap();
    for (paths, last) in [(there, 2), (back, 0)] {
        assert_frequencies(
            nearest(paths.at(1).unwrap(), &clouds[1], 0.3).into_iter(),
            &[0.2, 0.0, 0.3, 0.5],
        );
        assert_frequencies(
            nearest(paths.at(2).unwrap(), &clouds[last], 0.3).into_iter(),
            &[0.5, 0.5],
        );
    }

    // Steps end at the middle snapshot whether or not it is asked for.
    for (states, [first, last]) in [(starts, [1.0, 4.0]), (ends, [4.0, 1.0])] {
        let [listed, unlisted] = [&[first, 2.0, last][..], &[first, last]]
            .map(|times| bridge.integrate(states.as_ref(), times, 20, &mut rng()).unwrap());
        assert_eq!(listed.at(2), unlisted.at(1));
    }
}

#[test]
fn paths_from_a_new_point_end_where_its_drift_points() {
    let (_, bridge) = three_snapshots();
    let paths = bridge
        .sample_paths_from(Mat::full(40_000, 1, 0.3).as_ref(), &[1.0, 2.0], &mut rng())
        .unwrap();
    let moved = (paths.at(1).unwrap() - paths.at(0).unwrap()).sum() / 40_000.0;
    assert_close(
        &[moved],
        &[bridge.drift(1.0, mat![[0.3]].as_ref()).unwrap()[(0, 0)]],
        0.02,
        "mean step",
    );
}

#[test]
fn the_entropy_is_that_of_the_finite_bridge() {
    let (x, y) = (mat![[0.0], [1.0]], mat![[-0.5], [0.5], [1.5]]);
    let bridge = bridge(
        &[(0.0, &x, None), (2.0, &y, None)],
        Some(LinearSde::brownian(1, 0.3).unwrap()),
        tight(),
    )
    .unwrap();
    let cost = Mat::from_fn(2, 3, |i, j| (x[(i, 0)] - y[(j, 0)]).powi(2));
    let reference = FiniteKernel::from_cost(cost.as_ref(), 1.2)
        .unwrap()
        .product(&FiniteMeasure::uniform(2).unwrap());
    let want =
        FiniteJoint::new(plan(&bridge, 0).as_ref()).unwrap().relative_entropy(&reference.unwrap());
    assert_close(&[bridge.entropy().unwrap()], &[want.unwrap()], 1e-12, "entropy");
}

#[test]
fn the_isotropic_noise_is_that_of_the_default_epsilon_and_threads_change_no_bit() {
    let mut rng_of_points = rng();
    let [x, y] =
        [600, 500].map(|count| Mat::from_fn(count, 3, |_, _| rng_of_points.random::<f64>()));
    let costs = PointClouds::new(x.as_ref(), y.as_ref()).unwrap();
    let want = solve(&costs, &Marginals::uniform(600, 500).unwrap(), &tight()).unwrap();
    let run = || {
        let ends = [(1.0, &x), (4.0, &y)].map(|(time, points)| Snapshot {
            time,
            points: points.as_ref(),
            weights: None,
        });
        let options = BridgeOptions {
            shape: Some(sinkbridge::NoiseShape::Isotropic),
            solver: tight(),
            ..BridgeOptions::default()
        };
        let bridge = bridge_snapshots(&ends, &options).unwrap();
        assert_close(
            &[6.0 * bridge.reference().noise(1.0).unwrap().matrix()[(0, 0)]],
            &[want.epsilon()],
            1e-17,
            "ε",
        );
        assert_matrices_close(
            plan(&bridge, 0).as_ref(),
            want.plan(&costs).unwrap().to_dense().unwrap().as_ref(),
            1e-9,
        );
        (
            bridge.sample_paths(&[2.0, 3.0], 1000, &mut rng()).unwrap(),
            bridge.drift(2.0, x.as_ref()).unwrap(),
        )
    };
    let on = |threads| on_threads(threads, run);
    assert!(on(1) == on(2) && on(1) == on(3));
}

#[test]
fn failures_name_their_leg() {
    let (x, flat, bad) = (mat![[0.0], [1.0], [3.0]], mat![[0.0, 1.0]], mat![[f64::NAN]]);
    let message = |snapshots: &[_], reference, solver| {
        bridge(snapshots, reference, solver).unwrap_err().to_string()
    };
    let plain = |snapshots: &[_]| message(snapshots, None, Options::default());
    assert!(
        plain(&[(0.0, &x, None), (1.0, &x, None), (2.0, &bad, None)])
            .starts_with("from t = 1 to 2: y[0, 0] is NaN")
    );
    assert!(plain(&[(0.0, &x, None), (1.0, &flat, None)]).contains("columns of y is 2"));
    assert!(plain(&[(1.0, &x, None), (1.0, &x, None)]).contains("out of order"));
    assert!(plain(&[(1.0, &x, None)]).contains("at least 2"));

    let ends = [(0.0, &x, None), (1.0, &x, Some(&[0.1, 0.2, 0.7][..]))];
    assert!(
        message(&ends, Some(LinearSde::brownian(1, 0.0).unwrap()), tight())
            .contains("tau is singular")
    );
    assert!(
        message(&ends, Some(LinearSde::brownian(2, 1.0).unwrap()), tight())
            .contains("the reference is 2")
    );
    assert!(
        message(
            &ends,
            Some(LinearSde::brownian(1, 1.0).unwrap()),
            Options { epsilon: Some(1.0), ..tight() }
        )
        .contains("not both")
    );
    let stopped = bridge(&ends, None, Options { max_iterations: 1, ..tight() });
    assert!(matches!(
        stopped,
        Err(Error::Leg { cause, costs: Some(_), .. }) if matches!(*cause, sinkhorn::Error::NotConverged { .. })
    ));
    let drift = three_snapshots().1.drift(4.0, x.as_ref()).unwrap_err();
    assert!(drift.to_string().contains("no drift towards a cloud"), "{drift}");
}

/// A far pair of points makes the bounds in float32 loose, so that many proposals are rejected.
#[test]
fn ends_in_many_dimensions_are_drawn_from_the_plan() {
    for far in [0.0, 3000.0, 1e8] {
        let mut rng = rng();
        let mut cloud = |count| {
            Mat::from_fn(count, 9, |i, j| rng.random::<f64>() + if i + j == 0 { far } else { 0.0 })
        };
        let (x, y) = (cloud(32), cloud(32));
        let options = Options { epsilon: Some(0.4), ..Options::default() };
        let bridge = bridge(&[(0.0, &x, None), (1.0, &y, None)], None, options).unwrap();
        let mut pairs = Vec::new();
        for _ in 0..400 {
            let paths = bridge.sample_paths(&[0.0, 1.0], 300, &mut rng).unwrap();
            let [sources, targets] = [(0, &x), (1, &y)]
                .map(|(time, cloud)| nearest(paths.at(time).unwrap(), cloud, 1e-6));
            pairs.extend(sources.into_iter().zip(targets).map(|(i, j)| i % 2 * 32 + j));
        }
        let plan = plan(&bridge, 0);
        let share = |cell: usize| (cell / 32..32).step_by(2).map(|i| plan[(i, cell % 32)]).sum();
        assert_frequencies(pairs.into_iter(), &(0..64).map(share).collect::<Vec<f64>>());
    }
}

#[test]
fn snapshots_far_apart_have_the_ends_of_near_ones_or_are_refused() {
    let x = mat![[0.0], [0.25], [1.0]];
    let shifted = |shift: f64| {
        let y = x.map(|x| x + shift);
        bridge(&[(0.0, &x, None), (1.0, &y, None)], None, Options::default())
    };
    let (near, far) = (shifted(0.0).unwrap(), shifted(1e5).unwrap());
    assert_matrices_close(plan(&far, 0).as_ref(), plan(&near, 0).as_ref(), 1e-5);
    let drift = |bridge: &CloudBridge| bridge.drift(0.0, x.as_ref()).unwrap();
    assert_close(
        &entries(drift(&far).map(|own| own - 1e5).as_ref()),
        &entries(drift(&near).as_ref()),
        1e-3,
        "drift",
    );
    assert!(matches!(shifted(1e8), Err(Error::TooFarApart)));
}
