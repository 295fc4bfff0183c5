//! Whole solves, judged by plans that the CPU forms.

use faer::Mat;
use sinkbridge_gpu::sinkhorn::{
    BatchProblem, CostMatrix, Costs, Marginals, Metric, MetricClouds, OnDevice, Options, Penalty,
    PointClouds, Side, Solution, divergence, solve, solve_batch,
};

use crate::problems::{METRICS, assert_close, cloud, devices, matrix, uneven};

/// Solves on `placed`, and compares with a solve of the same `costs` on the CPU.
#[track_caller]
fn agrees(
    placed: &dyn Costs,
    costs: &dyn Costs,
    marginals: &Marginals,
    options: &Options,
) -> Solution {
    let found = solve(placed, marginals, options).unwrap_or_else(|error| panic!("{error}"));
    let expected = solve(costs, marginals, options).unwrap();
    assert_eq!(found.epsilon(), expected.epsilon());
    assert_close(&[found.value()], &[expected.value()], 1e-5);
    assert_close(&[found.transport_cost()], &[expected.transport_cost()], 1e-4);

    let plan = found.plan(costs).unwrap().to_dense().unwrap();
    let error = |side: Side, sums: Vec<f64>| -> f64 {
        sums.iter().zip(found.marginal(side)).map(|(sum, wanted)| (sum - wanted).abs()).sum()
    };
    let rows = error(Side::Source, plan.row_iter().map(|row| row.sum()).collect());
    let columns = error(Side::Target, plan.col_iter().map(|column| column.sum()).collect());
    assert!((rows + columns) / found.mass() <= found.marginal_error() + 1e-14);
    assert!(found.marginal_error() <= options.tolerance);
    found
}

#[test]
fn each_metric_is_solved_balanced_or_not() {
    let penalties = [Penalty::EXACT, Penalty { source: 2.0, target: 1.0, relative: true }];
    for device in devices() {
        for (metric, penalty) in
            METRICS.iter().flat_map(|metric| penalties.map(|penalty| (metric, penalty)))
        {
            let costs =
                MetricClouds::new(cloud(1, 101, 5, 0.0), cloud(2, 77, 5, 0.5), metric.clone())
                    .unwrap();
            let (marginals, options) = (uneven(costs.shape(), penalty), Options::default());
            let found = agrees(&costs.clone().on(&device), &costs, &marginals, &options);
            // The targets of no weight get their potential in a sweep of its own.
            let expected = solve(&costs, &marginals, &options).unwrap();
            assert_close(found.target_potential(), expected.target_potential(), 1e-4);
        }
    }
}

#[test]
fn a_tolerance_far_below_f32_is_met() {
    let costs = PointClouds::new(cloud(3, 90, 3, 0.0), cloud(4, 70, 3, 0.5)).unwrap();
    let options = Options { tolerance: 1e-11, ..Options::default() };
    for device in devices() {
        agrees(
            &costs.clone().on(&device),
            &costs,
            &uneven(costs.shape(), Penalty::EXACT),
            &options,
        );
    }
}

#[test]
fn a_small_epsilon_is_solved() {
    let costs = PointClouds::new(cloud(5, 90, 2, 0.0), cloud(6, 70, 2, 0.5)).unwrap();
    let options = Options { epsilon: Some(1e-3), ..Options::default() };
    for device in devices() {
        agrees(
            &costs.clone().on(&device),
            &costs,
            &uneven(costs.shape(), Penalty::EXACT),
            &options,
        );
    }
}

#[test]
fn clouds_far_apart_are_solved() {
    let costs = PointClouds::new(cloud(7, 90, 3, -1e7), cloud(8, 70, 3, 1e7)).unwrap();
    let marginals = uneven(costs.shape(), Penalty::EXACT);
    let expected = solve(&costs, &marginals, &Options::default())
        .unwrap()
        .plan(&costs)
        .unwrap()
        .to_dense()
        .unwrap();
    for device in devices() {
        let found = solve(&costs.clone().on(&device), &marginals, &Options::default()).unwrap();
        assert!((found.plan(&costs).unwrap().to_dense().unwrap() - &expected).norm_l1() < 1e-5);
    }
}

#[test]
fn matrices_are_solved_with_forbidden_and_barred_pairs() {
    let forbidden = matrix(9, (67, 131), 10.0);
    let barred = Mat::from_fn(67, 131, |i, j| forbidden[(i, j)].min(1e40));
    for device in devices() {
        for entries in [&forbidden, &barred] {
            let costs = CostMatrix::new(entries).unwrap();
            let placed = OnDevice::new(costs, &device).unwrap();
            agrees(&placed, &costs, &uneven(costs.shape(), Penalty::EXACT), &Options::default());
        }
    }
}

#[test]
fn a_custom_cost_is_solved_as_a_matrix() {
    let cubic = |x: &[f64], y: &[f64]| (x[0] - y[0]).abs().powi(3);
    let metric = Metric::Custom(std::sync::Arc::new(cubic));
    let costs = MetricClouds::new(cloud(10, 40, 1, 0.0), cloud(11, 50, 1, 0.5), metric).unwrap();
    for device in devices() {
        agrees(
            &costs.clone().on(&device),
            &costs,
            &uneven(costs.shape(), Penalty::EXACT),
            &Options::default(),
        );
    }
}

#[test]
fn a_divergence_agrees() {
    let costs =
        MetricClouds::new(cloud(12, 80, 4, 0.0), cloud(13, 70, 4, 0.3), Metric::default()).unwrap();
    let value = |costs: &MetricClouds| {
        let [x, y] = Side::BOTH.map(|side| costs.within(side).unwrap());
        assert_eq!(x.device().name(), costs.device().name());
        divergence([costs, &x, &y], &uneven(costs.shape(), Penalty::EXACT), &Options::default())
            .unwrap()
            .value()
    };
    for device in devices() {
        assert_close(&[value(&costs.clone().on(&device))], &[value(&costs)], 1e-4);
    }
}

#[test]
fn a_batch_shares_the_device_between_threads() {
    let (marginals, options) = (&Marginals::uniform(30, 20).unwrap(), &Options::default());
    for device in devices() {
        let clouds = |seed| {
            PointClouds::new(cloud(seed, 30, 2, 0.0), cloud(seed + 50, 20, 2, 1.0))
                .unwrap()
                .on(&device)
        };
        let all = Vec::from_iter((0..8).map(clouds));
        let problems =
            Vec::from_iter(all.iter().map(|costs| BatchProblem { costs, marginals, options }));
        for (found, costs) in solve_batch(&problems).unwrap().iter().zip(&all) {
            assert!(*found == solve(costs, marginals, options).unwrap());
        }
    }
}
