//! Scales and shapes at the edge of what floats can hold.

use faer::{Mat, mat};
use sinkbridge_golden::assert_close;
use sinkbridge_sinkhorn::{Failure, Options, solve};

use crate::problems::{Problem, at, clouds, failure, squared_distances, tight};

#[test]
fn the_unit_of_cost_does_not_matter() {
    let problem = Problem::random(1, (20, 30), 2.0);
    let want = problem.solve(&tight(0.01)).unwrap().value();
    for unit in [1e-290, 1e-20, 1e20, 1e290] {
        let scaled = Problem { cost: &problem.cost * unit, ..problem.clone() };
        assert_close(
            &[scaled.solve(&tight(0.01 * unit)).unwrap().value() / unit],
            &[want],
            1e-13,
            "value",
        );
    }
}

#[test]
fn a_huge_epsilon_gives_the_cost_of_independence() {
    let Problem { cost, a, b } = &Problem::random(2, (9, 11), 1.0);
    let want = Mat::from_fn(9, 11, |i, j| a[i] * b[j] * cost[(i, j)]).sum();
    for epsilon in [1e12, 1e18, 1e300] {
        let solution = Problem::new(cost.clone(), a, b).solve(&at(epsilon)).unwrap();
        assert_close(&[solution.transport_cost(), solution.value()], &[want; 2], 1e-12, "costs");
    }
}

#[test]
fn a_tiny_epsilon_converges_until_floats_give_out() {
    let problem = Problem::random(3, (15, 12), 1.0);
    problem.solve(&at(1e-9)).unwrap();
    for epsilon in [1e-13, 1e-30, 1e-300] {
        let (reason, last) = failure(problem.solve(&at(epsilon)));
        assert_eq!(reason, Failure::PrecisionLimit);
        assert!(last.target_potential().iter().all(|g| g.is_finite()) && last.iterations() < 3000);
    }
}

#[test]
fn huge_costs_act_as_forbidden_pairs() {
    let problem = Problem::random(4, (30, 30), 1.0).with_gaps();
    let want = problem.solve(&tight(0.01)).unwrap().value();
    for huge in [1e9, 1e30, f64::MAX] {
        let capped = Problem { cost: problem.cost.map(|cost| cost.min(huge)), ..problem.clone() };
        assert_close(&[capped.solve(&at(0.01)).unwrap().value()], &[want], 1e-9, "value");
    }
}

#[test]
fn histograms_with_tails_that_vanish() {
    let bump = |centre: f64| {
        let weights: Vec<f64> =
            (0..200).map(|i| (-(f64::from(i) - centre).powi(2) / 18.0).exp()).collect();
        weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect::<Vec<_>>()
    };
    let cost = Mat::from_fn(200, 200, |i, j| (i.abs_diff(j) as f64).powi(2));
    let solution = Problem::new(cost, &bump(40.0), &bump(150.0)).solve(&at(0.05)).unwrap();
    assert_close(&[solution.transport_cost()], &[110.0 * 110.0], 0.05, "the squared shift");
}

#[test]
fn far_clusters_and_an_outlier() {
    let [mut x, mut y] = clouds(5, (120, 90), 2);
    (0..50).for_each(|i| x[(i, 0)] += 100.0);
    (0..40).for_each(|j| y[(j, 0)] += 100.0);
    y[(89, 1)] = -3000.0;
    let problem = Problem::new(squared_distances(x.as_ref(), y.as_ref()), &[3.0; 120], &[4.0; 90]);
    assert!(problem.solve(&at(0.02)).unwrap().iterations() < 3000);
}

#[test]
fn one_point_on_a_side() {
    let solution =
        Problem::new(mat![[2.0, 6.0]], &[1.0], &[0.75, 0.25]).solve(&Options::default()).unwrap();
    assert_close(&[solution.value(), solution.epsilon()], &[3.0, 0.05 * 4.0], 1e-12, "row");
    let solution =
        Problem::new(mat![[2.0], [6.0]], &[0.75, 0.25], &[1.0]).solve(&at(1e-3)).unwrap();
    assert_close(&[solution.value()], &[3.0], 1e-12, "column");
}

#[test]
fn digits_that_f_plus_g_rounds_away_are_counted() {
    // The gauge puts about 1e10 into every potential, which leaves f + g − C off by 4e-6.
    let problem = Problem::new(mat![[0.3, 0.3], [1e11, 1e11], [0.0, 0.0]], &[2.0; 3], &[3.0; 2]);
    assert_eq!(failure(problem.solve(&at(1.0))).0, Failure::PrecisionLimit);
    let [mut x, y] = clouds(6, (20, 20), 2);
    x.row_mut(0).fill(1e20);
    let filled = Problem::new(squared_distances(x.as_ref(), y.as_ref()), &[1.0; 20], &[1.0; 20]);
    assert_eq!(failure(filled.solve(&at(0.1))).0, Failure::PrecisionLimit);
}

#[test]
fn a_vanishing_weight_keeps_its_own_cost() {
    let problem = Problem::new(mat![[0.0, 0.0], [1e30, 1e30]], &[1.0, 1e-40], &[0.5, 0.5]);
    let solution = solve(&problem.costs(), &problem.marginals(), &at(1.0)).unwrap();
    assert_close(&[solution.transport_cost(), solution.value()], &[1e-10; 2], 1e-15, "costs");
}
