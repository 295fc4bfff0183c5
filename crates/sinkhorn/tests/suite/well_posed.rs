//! Input that is hard on floats or on the iteration, but has a plain answer.

use faer::{Mat, MatRef};
use proptest::prelude::*;
use sinkbridge_golden::{assert_close, assert_matrices_close, entries, seeded};
use sinkbridge_sinkhorn::{
    CostMatrix, Marginals, Metric, MetricClouds, Options, Side, Solution, Start, solve,
    solve_observed,
};

use crate::problems::{Problem, clouds, squared_distances};

/// Clouds on a lattice so fine that a shift by a whole number of up to 2³⁰ rounds no coordinate.
pub(crate) fn lattice_clouds(seed: u64, shape: (usize, usize), dimension: usize) -> [Mat<f64>; 2] {
    clouds(seed, shape, dimension).map(|cloud| cloud.map(|x| (x * 1e6).round() / 2f64.powi(20)))
}

fn between(x: &Mat<f64>, y: &Mat<f64>, metric: Metric) -> MetricClouds {
    MetricClouds::new(x.as_ref(), y.as_ref(), metric).unwrap()
}

/// The plan over its mean entry.
fn scaled_plan(solution: &Solution, costs: &dyn sinkbridge_sinkhorn::Costs) -> Vec<f64> {
    let (sources, targets) = costs.shape();
    entries(
        (solution.plan(costs).unwrap().to_dense().unwrap() * (sources * targets) as f64).as_ref(),
    )
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn a_shift_of_one_cloud_changes_only_the_cost(
        seed: u64, shape in (2..80usize, 2..80usize), dimension in 1..13usize, power in 8..30,
    ) {
        let ([x, y], shift) = (lattice_clouds(seed, shape, dimension), 2f64.powi(power));
        let (marginals, options) = (Problem::random(seed, shape, 1.0).marginals(), Options { tolerance: 1e-9, ..<_>::default() });
        let (near, far) = (between(&x, &y, Metric::default()), between(&x, &y.map(|y| y + shift), Metric::default()));
        let [want, got] = [&near, &far].map(|costs| solve(costs, &marginals, &options).unwrap());
        let got = crate::stored::reopened(&got);
        assert_close(&[got.epsilon() / want.epsilon()], &[1.0], 1e-9, "epsilon");
        assert_close(&scaled_plan(&got, &far), &scaled_plan(&want, &near), 1e-4, "plan");
        assert_close(&[got.plain_rate(&far).unwrap()], &[want.plain_rate(&near).unwrap()], 2e-3, "rate");

        let mean = |cloud: &Mat<f64>, shares: &[f64]| (0..shares.len()).map(|i| shares[i] * cloud.row(i).sum()).sum::<f64>();
        let gap = mean(&y, marginals.target_shares()) - mean(&x, marginals.source_shares());
        let added = dimension as f64 * shift * shift + 2.0 * shift * gap;
        let [bounds, near_bounds] = [(&got, &far), (&want, &near)].map(|(own, costs)| own.plan(costs).unwrap().rounded().unwrap());
        let dual: f64 = [(marginals.source_shares(), got.source_potential()), (marginals.target_shares(), got.target_potential())]
            .iter().flat_map(|(shares, potential)| shares.iter().zip(*potential).map(|(a, f)| a * f)).sum();
        let figures = [got.value(), dual, got.transport_cost(), bounds.upper].map(|figure| figure - added);
        assert_close(&figures, &[want.value(), want.value(), want.transport_cost(), near_bounds.upper], 1e-14 * added + 1e-7, "figures");

        // The maps of new points, both ways.
        let [new, _] = lattice_clouds(!seed, (5, 1), dimension);
        for (side, new_shift, map_shift) in [(Side::Target, 0.0, shift), (Side::Source, shift, 0.0)] {
            let map = |solution: &Solution, costs: &MetricClouds, points: MatRef<'_, f64>| {
                let (law, costs) = (solution.conditional(side), costs.for_new_points(points, side).unwrap());
                [law.map(&costs).unwrap(), law.means(&costs, costs.cloud(Side::Target)).unwrap()]
            };
            let [want, _] = map(&want, &near, new.as_ref());
            for got in map(&got, &far, new.map(|x| x + new_shift).as_ref()) {
                assert_close(&entries(got.map(|x| x - map_shift).as_ref()), &entries(want.as_ref()), 1e-5, "map");
            }
        }
        let resumed = Options { start: Some(Start::from(&got)), ..<_>::default() };
        prop_assert!(solve(&far, &marginals, &resumed).unwrap().iterations() == 1);
    }

    #[test]
    fn a_number_added_to_every_cost_changes_no_plan(seed: u64, shape in (2..60usize, 2..60usize), power in 10..34) {
        let ([cost, _], level) = (lattice_clouds(seed, (shape.0, 1), shape.1), 2f64.powi(power - 2));
        let marginals = Problem::random(seed, shape, 1.0).marginals();
        let [(want, want_plan), (got, plan)] = [0.0, level].map(|level| {
            let cost = cost.map(|cost| cost + level);
            let costs = CostMatrix::new(cost.as_ref()).unwrap();
            let solution = solve(&costs, &marginals, &Options { tolerance: 1e-9, ..crate::problems::at(0.02) }).unwrap();
            (solution.value(), scaled_plan(&solution, &costs))
        });
        assert_close(&plan, &want_plan, 1e-4, "plan");
        assert_close(&[got - level], &[want], 1e-15 * level + 1e-9, "value");
    }
}

#[test]
fn far_clouds_are_solved_under_every_metric() {
    let [x, y] = clouds(1, (40, 50), 2);
    let y = y.map(|y| y + 1e5);
    for metric in [Metric::Euclidean, Metric::Manhattan] {
        let costs = between(&x, &y, metric.clone());
        let solution =
            solve(&costs, &Marginals::uniform(40, 50).unwrap(), &Options::default()).unwrap();
        let plan = solution.plan(&costs).unwrap().to_dense().unwrap();
        let error: f64 = plan.col_iter().map(|column| (column.sum() - 0.02).abs()).sum();
        assert!(error <= 1e-6);
        // Every pair pulls along the diagonal.
        let pull = if matches!(metric, Metric::Euclidean) { 0.5f64.sqrt() } else { 1.0 };
        let [by_x, _] = costs.gradients(&solution).unwrap();
        assert_matrices_close((by_x * -40.0).as_ref(), Mat::full(40, 2, pull).as_ref(), 1e-4);
    }
}

/// The outlier takes the one partner that lies furthest its way, and the rest are solved as if both were absent.
#[test]
fn a_far_outlier_leaves_the_rest_of_the_plan_alone() {
    let [x, y] = clouds(2, (50, 50), 3);
    let furthest = (0..50).max_by(|&i, &j| y.row(i).sum().total_cmp(&y.row(j).sum())).unwrap();
    let without = |point: usize| Vec::from_iter((0..50).map(|other| f64::from(other != point)));
    let (rest, options) = (between(&x, &y, Metric::default()), crate::problems::at(0.01));
    let solution =
        solve(&rest, &Marginals::new(&without(7), &without(furthest)).unwrap(), &options).unwrap();
    let mut want = solution.conditional(Side::Target).map(&rest).unwrap();
    want.row_mut(7).copy_from(y.row(furthest));
    for distance in [1e3, 1e6, 1e9] {
        let mut x = x.clone();
        x.row_mut(7).fill(distance);
        for (side, [from, to]) in [(Side::Target, [&x, &y]), (Side::Source, [&y, &x])] {
            let costs = between(from, to, Metric::default());
            let solution = solve(&costs, &Marginals::uniform(50, 50).unwrap(), &options).unwrap();
            let solution = crate::stored::reopened(&solution);
            let map = solution
                .conditional(side)
                .map(&costs.for_new_points(x.as_ref(), side).unwrap())
                .unwrap();
            assert_close(&entries(map.as_ref()), &entries(want.as_ref()), 1e-4, "map");
        }
    }
}

/// The iterations of a solve with default settings, on coarse problems too.
fn all_iterations([x, y]: [Mat<f64>; 2]) -> usize {
    let (mut count, marginals) = (0, Marginals::uniform(x.nrows(), y.nrows()).unwrap());
    let solution = solve_observed(
        &between(&x, &y, Metric::default()),
        &marginals,
        &Options::default(),
        |_| {
            count += 1;
            std::ops::ControlFlow::Continue(())
        },
    );
    let (a, b) = (marginals.source_shares(), marginals.target_shares());
    let problem = Problem::new(squared_distances(x.as_ref(), y.as_ref()), a, b);
    assert!(problem.marginal_error(&solution.unwrap()) <= 1e-6);
    count
}

#[test]
fn uneven_clouds_take_few_iterations() {
    const SIZE: usize = 1600;
    let shaped = |dimension, coordinate: &dyn Fn(usize, usize, f64) -> f64| {
        clouds(1, (SIZE, SIZE), dimension)
            .map(|cloud| Mat::from_fn(SIZE, dimension, |i, k| coordinate(i, k, cloud[(i, k)])))
    };
    let logistic = |u: f64| (u / (1.0 - u)).ln();
    let cases = [
        ("a tight core", shaped(2, &|i, _, u| logistic(u) * if i % 10 < 7 { 0.01 } else { 1.0 })),
        (
            "a few points about a core",
            shaped(2, &|i, _, u| logistic(u) * if i % 20 > 0 { 0.01 } else { 1.0 }),
        ),
        ("mixed units", shaped(3, &|_, k, u| logistic(u) * 1e6f64.powi(k as i32 - 1))),
        ("Cauchy tails", shaped(2, &|_, _, u| (std::f64::consts::PI * (u - 0.5)).tan())),
        ("Pareto tails in many dimensions", shaped(12, &|_, _, u| u.powf(-1.0 / 3.0))),
    ];
    for (name, clouds) in cases {
        let count = all_iterations(clouds);
        assert!(count < 1500, "{name}: {count}");
    }
}

/// The mass that must cross is less than a stage of ε leaves unplaced on even clouds.
#[test]
fn a_little_mass_crosses_a_wide_gap_in_few_iterations() {
    const SIZE: usize = 4000;
    let parted = |members: [usize; 2], coordinate: &dyn Fn(bool, f64) -> f64| {
        let clouds = clouds(2, (SIZE, SIZE), 2);
        [0, 1].map(|side| {
            let logistic = |u: f64| (u / (1.0 - u)).ln();
            Mat::from_fn(SIZE, 2, |i, k| {
                coordinate(i < members[side], logistic(clouds[side][(i, k)]))
            })
        })
    };
    let cases = [
        ("a core", parted([3800, 3801], &|is_member, x| if is_member { 0.01 * x } else { x })),
        ("two clusters", parted([2000, 2001], &|is_member, x| if is_member { x + 1e3 } else { x })),
    ];
    for (name, clouds) in cases {
        let count = all_iterations(clouds);
        assert!(count < 1500, "{name}: {count}");
    }
}
