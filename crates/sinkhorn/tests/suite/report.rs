//! The history, the plain rate, and the rounded plan.

use faer::Mat;
use sinkbridge_golden::{assert_close, entries};
use sinkbridge_sinkhorn::{Error, Options, Penalty};

use crate::problems::{Problem, at, tight};

#[test]
fn the_history_ends_within_the_tolerance() {
    let solution = Problem::random(1, (40, 50), 1.0).solve(&at(1e-3)).unwrap();
    let (first, last) = (solution.history()[0], solution.history()[solution.iterations() - 1]);
    assert!(first.stage_epsilon > 1e-3 && first.marginal_error > 1e-2);
    assert_eq!((last.iterations, last.stage_epsilon), (solution.iterations(), 1e-3));
    assert_close(&[last.marginal_error], &[solution.marginal_error()], 1e-7, "error");
}

#[test]
fn the_rate_is_the_square_of_the_second_singular_value() {
    for (seed, shape, epsilon) in [
        (1, (2, 2), 1.0),
        (2, (30, 1), 0.1),
        (3, (60, 50), 0.1),
        (4, (200, 150), 2e-3),
        (5, (50, 40), 3e-4),
    ] {
        let problem = Problem::random(seed, shape, 4.0);
        let solution = problem.solve(&Options { tolerance: 1e-10, ..at(epsilon) }).unwrap();
        let plan = problem.plan(&solution);
        let scaled = Mat::from_fn(shape.0, shape.1, |i, j| {
            plan[(i, j)] / (problem.a[i] * problem.b[j]).sqrt()
        });
        let expected = scaled.singular_values().unwrap().get(1).map_or(0.0, |value| value.powi(2));
        let rate = solution.plain_rate(&problem.costs()).unwrap();
        assert!(
            (rate - expected).abs() <= (1e-3 * (1.0 - expected)).max(1e-5),
            "{rate} {expected}"
        );
    }
}

#[test]
fn the_unbalanced_rate_is_that_of_the_plain_iteration() {
    let (problem, epsilon, penalty) = (
        Problem::random(1, (8, 9), 1.0),
        0.1,
        Penalty { source: 0.5, target: 2.0, relative: false },
    );
    let solution = problem.relaxed(penalty, &tight(epsilon)).unwrap();
    let half = |cost: faer::MatRef<'_, f64>, weights: &[f64], potential: &[f64], penalty: f64| {
        let sum = |i| {
            (0..weights.len())
                .map(|j| weights[j] * ((potential[j] - cost[(i, j)]) / epsilon).exp())
                .sum::<f64>()
        };
        Vec::from_iter(
            (0..cost.nrows()).map(|i| -epsilon * penalty / (penalty + epsilon) * sum(i).ln()),
        )
    };
    let (mut g, mut errors) = (vec![0.0; 9], Vec::new());
    for _ in 0..40 {
        let f = half(problem.cost.as_ref(), &problem.b, &g, penalty.source);
        g = half(problem.cost.transpose(), &problem.a, &f, penalty.target);
        errors.push(g[0] - solution.target_potential()[0]);
    }
    assert_close(
        &[solution.plain_rate(&problem.costs()).unwrap()],
        &[errors[39] / errors[38]],
        1e-4,
        "rate",
    );
}

/// On a line, the monotone plan is optimal for squared distances.
#[test]
fn the_rounded_plan_is_feasible_and_brackets_the_least_cost() {
    let (x, y) = (|i: usize| (i as f64 / 40.0).powi(2), |j: usize| 0.3 + j as f64 / 30.0);
    let mut problem = Problem {
        cost: Mat::from_fn(40, 30, |i, j| (x(i) - y(j)).powi(2)),
        ..Problem::random(1, (40, 30), 1.0)
    };
    (problem.a[4], problem.a[5], problem.b[7], problem.b[8]) =
        (0.0, problem.a[4] + problem.a[5], 0.0, problem.b[7] + problem.b[8]);
    problem.a.iter_mut().chain(&mut problem.b).for_each(|weight| *weight *= 3.0);
    let (mut a, mut b, mut least) = (problem.a.clone(), problem.b.clone(), 0.0);
    for (i, j) in (0..40).flat_map(|i| (0..30).map(move |j| (i, j))) {
        let mass = a[i].min(b[j]);
        (a[i], b[j], least) = (a[i] - mass, b[j] - mass, least + mass * problem.cost[(i, j)]);
    }
    for (epsilon, tolerance, width) in [(0.1, 0.1, 1.0), (1e-4, 1e-6, 1e-3)] {
        let solution = problem.solve(&Options { tolerance, ..at(epsilon) }).unwrap();
        let (rounding, mut plan) =
            (solution.plan(&problem.costs()).unwrap().rounded().unwrap(), problem.plan(&solution));
        rounding.apply_to(plan.as_mut()).unwrap();
        assert_close(
            &Vec::from_iter(plan.row_iter().map(|row| row.sum())),
            &problem.a,
            1e-11,
            "rows",
        );
        assert_close(
            &Vec::from_iter(plan.col_iter().map(|column| column.sum())),
            &problem.b,
            1e-11,
            "columns",
        );
        assert!(entries(plan.as_ref()).iter().all(|&entry| entry >= 0.0));
        let cost = Mat::from_fn(40, 30, |i, j| plan[(i, j)] * problem.cost[(i, j)]).sum();
        assert_close(&[rounding.upper], &[cost], 1e-11, "cost");
        assert!(
            rounding.lower <= least
                && least <= rounding.upper
                && rounding.upper - rounding.lower < width
        );
    }
}

#[test]
fn a_plan_with_gaps_or_a_penalty_is_not_rounded() {
    let (whole, gaps) =
        (Problem::random(1, (9, 8), 1.0), Problem::random(1, (9, 8), 1.0).with_gaps());
    for (problem, solution) in
        [(&whole, whole.relaxed(Penalty::both(1.0), &at(0.1))), (&gaps, gaps.solve(&at(0.1)))]
    {
        assert!(matches!(
            solution.unwrap().plan(&problem.costs()).unwrap().rounded(),
            Err(Error::Unsupported(_))
        ));
    }
}

#[test]
fn separable_costs_have_no_rate_however_large_they_are() {
    let costs = Mat::from_fn(250, 250, |i, j| ((2 * i + 1).pow(2) + (2 * j + 1).pow(2)) as f64);
    let costs = sinkbridge_sinkhorn::CostMatrix::new(costs.as_ref()).unwrap();
    let marginals = sinkbridge_sinkhorn::Marginals::uniform(250, 250).unwrap();
    let solution = sinkbridge_sinkhorn::solve(&costs, &marginals, &at(1e-3)).unwrap();
    assert!(solution.plain_rate(&costs).unwrap() < 1e-4);
}
