//! What a success promises beyond its marginal error: the figures, and each point by its own weight.

use faer::{Mat, mat};
use proptest::prelude::*;
use sinkbridge_golden::{assert_close, assert_refused_for, seeded};
use sinkbridge_sinkhorn::table::{self, Margin};
use sinkbridge_sinkhorn::{
    Error, Marginals, MetricClouds, Options, PointClouds, Side, divergence, solve,
};

use crate::problems::{HALVES, INF, Problem, at, clouds, squared_distances};

fn on_a_line(x: &[f64], y: &[f64]) -> MetricClouds {
    let [x, y] = [x, y].map(|points| Mat::from_fn(points.len(), 1, |i, _| points[i]));
    PointClouds::new(x.as_ref(), y.as_ref()).unwrap().into()
}

/// Two copies of one cloud a side, the second at this `distance` along the first axis.
fn twin_clusters(seed: u64, size: usize, distance: f64) -> [Mat<f64>; 2] {
    clouds(seed, (size, size), 2).map(|cloud| {
        Mat::from_fn(2 * size, 2, |i, k| {
            cloud[(i % size, k)] + if i >= size && k == 0 { distance } else { 0.0 }
        })
    })
}

#[test]
fn a_little_mass_that_crosses_a_great_distance_is_counted() {
    for (distance, moved) in [(1e4, 4e-7), (1e3, 1e-8), (1.0e2, 1e-9), (3e4, 1e-7), (1e4, 1e-10)] {
        let costs = on_a_line(&[0.0, distance], &[0.0, distance]);
        let marginals = Marginals::new(&HALVES, &[0.5 - moved, 0.5 + moved]).unwrap();
        let found = divergence([&costs; 3], &marginals, &at(1.0)).unwrap();
        // The plan is forced, so its entropy is known.
        let entropy = |shares: &[f64]| -shares.iter().map(|p| p * p.ln()).sum::<f64>();
        let (cost, b) = (moved * distance * distance, marginals.target_shares());
        let want = cost + (entropy(&HALVES) + entropy(b)) / 2.0 - entropy(&[b[0], moved, 0.5]);
        let bound = (1e-4 * cost).max(1e-12 * distance * distance);
        assert_close(
            &[found.value(), found.across.transport_cost()],
            &[want, cost],
            bound,
            "figures",
        );
    }
}

#[test]
fn a_light_point_has_its_own_map() {
    let costs = on_a_line(&[0.0, 10.0], &[0.0, 10.0]);
    for (source, target) in [(1e-7, 1e-8), (1e-5, 5e-6), (2e-9, 1e-9)] {
        let marginals = Marginals::new(&[1.0 - source, source], &[1.0 - target, target]).unwrap();
        let solution = solve(&costs, &marginals, &at(1.0)).unwrap();
        let map = solution.conditional(Side::Target).map(&costs).unwrap();
        assert_close(&[map[(1, 0)]], &[10.0 * target / source], 1e-2, "map");
    }
}

/// The heavy targets are each met to 2e-7 of their weight wherever the light source goes.
#[test]
fn a_light_point_between_heavy_ones_goes_where_its_mass_is_lacking() {
    let costs = on_a_line(&[0.0, 10.0, 5.0], &[1.0, 9.0]);
    let marginals = Marginals::new(&[0.5, 0.5 - 1e-7, 1e-7], &HALVES).unwrap();
    let solution = solve(&costs, &marginals, &at(1.0)).unwrap();
    let map = solution.conditional(Side::Target).map(&costs).unwrap();
    assert_close(&[map[(2, 0)]], &[9.0], 1e-2, "map");
}

#[test]
fn a_solve_that_stops_short_of_a_promise_says_so() {
    let costs = on_a_line(&[0.0, 1e4], &[0.0, 1e4]);
    let marginals = Marginals::new(&HALVES, &[0.5 - 1e-7, 0.5 + 1e-7]).unwrap();
    let short = Options { max_iterations: 12, ..at(1.0) };
    assert_refused_for(
        solve(&costs, &marginals, &short),
        "the costs or the lightest points are not settled",
    );
    assert!(solve(&costs, &marginals, &Options { tolerance: 1e-5, ..short }).is_ok());
}

#[test]
fn forbidden_pairs_may_not_starve_a_light_point() {
    let identity = mat![[0.0, INF], [INF, 0.0]];
    for (a, b) in [(6e-8, 2e-8), (2e-8, 6e-8)] {
        let problem = Problem::new(identity.clone(), &[1.0 - a, a], &[1.0 - b, b]);
        assert!(matches!(problem.solve(&at(1.0)), Err(Error::Infeasible { .. })));
    }
    // The same miss between heavy points is the rounding of their weights.
    Problem::new(identity, &HALVES, &[0.5 - 4e-8, 0.5 + 4e-8]).solve(&at(1.0)).unwrap();
}

/// The cost is then near 0, so its promise asks for an error far below the rounding of a stored kernel.
#[test]
fn plans_that_cost_nearly_nothing_take_few_iterations() {
    for seed in 0..10 {
        let [lots, _] = clouds(seed, (100, 1), 100);
        for cost in [
            lots.map(|lot| (3.0 * lot).floor()),
            lots.map(|&lot| if lot < 0.1 { INF } else { 0.0 }),
        ] {
            let problem = Problem::new(cost, &[1.0; 100], &[1.0; 100]);
            problem.solve(&Options { max_iterations: 100, ..<_>::default() }).unwrap();
        }
    }
}

#[test]
fn light_points_far_from_each_other_are_placed() {
    let [x, y] = clouds(1, (130, 130), 2)
        .map(|cloud| Mat::from_fn(130, 2, |i, k| cloud[(i, k)] * if i < 100 { 1.0 } else { 3e3 }));
    for light in [1e-4, 1e-8, 1e-12] {
        let weights = Vec::from_iter((0..130).map(|i| if i < 100 { 1.0 } else { light }));
        let problem = Problem::new(squared_distances(x.as_ref(), y.as_ref()), &weights, &weights);
        problem.solve(&Options { max_iterations: 5000, ..<_>::default() }).unwrap();
    }
}

fn fit(
    shape: &[usize],
    seed: &[f64],
    margins: &[(&[usize], &[f64])],
) -> Result<table::Fit, table::Error> {
    let margin =
        |&(axes, totals): &(&[usize], &[f64])| Margin { axes: axes.into(), totals: totals.into() };
    table::Problem::dense(shape, seed.into(), &Vec::from_iter(margins.iter().map(margin)))?
        .fit(&<_>::default())
}

#[test]
fn a_rare_category_is_met_or_refused() {
    let (sixty, twenty) = (&[330e6 - 60.0, 60.0][..], &[330e6 - 20.0, 20.0][..]);
    for [rows, columns] in [[sixty, twenty], [twenty, sixty]] {
        let diagonal = fit(&[2, 2], &[1.0, 0.0, 0.0, 1.0], &[(&[0], rows), (&[1], columns)]);
        assert!(matches!(diagonal, Err(table::Error::Infeasible { .. })));
        let one_axis = fit(&[2], &[1.0, 1.0], &[(&[0], rows), (&[0], columns)]);
        assert!(matches!(one_axis, Err(table::Error::MarginsDisagree { .. })));
        let margins = [(&[0][..], rows), (&[1], columns), (&[2], &[330e6])];
        assert_refused_for(fit(&[2, 2, 1], &[1.0, 0.0, 0.0, 1.0], &margins), "not converged");

        let table =
            fit(&[2, 2], &[1.0, 1e-8, 1e-8, 1.0], &[(&[0], rows), (&[1], columns)]).unwrap().table;
        let sums = [(table[2] + table[3]) / rows[1], (table[1] + table[3]) / columns[1]];
        assert_close(&sums, &[1.0; 2], 1e-3, "the rare totals");
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_default_tolerance_keeps_its_promises(
        seed: u64, shape in (2..90usize, 2..90usize), decades in 0.0..9.0, sharpness in 1.0..3.0,
    ) {
        let (problem, epsilon) = (Problem::random(seed, shape, decades), 0.1f64.powf(sharpness));
        let got = problem.solve(&at(epsilon)).unwrap();
        let want = problem.solve(&Options { tolerance: 1e-12, ..at(epsilon) }).unwrap();
        let (plan, true_plan) = (problem.plan(&got), problem.plan(&want));
        let true_cost = Mat::from_fn(shape.0, shape.1, |i, j| true_plan[(i, j)] * problem.cost[(i, j)]).sum();
        let ratios = [got.value() / problem.primal_value(&want), got.transport_cost() / true_cost];
        assert_close(&ratios, &[1.0; 2], 1e-4, "figures");
        let gaps = (&plan - &true_plan).map(|gap| gap.abs());
        for (gaps, weights) in [(gaps.as_ref(), &problem.a), (gaps.transpose(), &problem.b)] {
            for (line, weight) in gaps.row_iter().zip(weights) {
                prop_assert!(line.sum() <= got.marginal_error() + 1e-11);
                prop_assert!(line.sum() <= 2e-3 * weight.max(1e-9), "{:e} of {weight:e}", line.sum());
            }
        }
    }

    /// With the same cloud in each cluster, only the mass that crosses adds to the cost. It goes between the near edges.
    #[test]
    fn mass_crosses_between_clusters(seed: u64, size in 10..150usize, decades in 6.5..8.0) {
        let (distance, moved) = (1e3, 0.1f64.powf(decades));
        let [x, y] = twin_clusters(seed, size, distance);
        let a = vec![0.5 / size as f64; 2 * size];
        let b = Vec::from_iter((0..2 * size).map(|j| (0.5 + if j < size { -moved } else { moved }) / size as f64));
        let cost = squared_distances(x.as_ref(), y.as_ref());
        let [even, uneven] = [&a, &b].map(|b| Problem::new(cost.clone(), &a, b).solve(&at(0.05)).unwrap());
        let want = moved * (distance - 1.0) * (distance - 1.0);
        assert_close(&[uneven.transport_cost() - even.transport_cost()], &[want], 1e-3 * want + 2e-5, "the crossing");
    }
}
