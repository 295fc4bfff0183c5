//! Large clouds, grids and batches, against the plain route and the scalar judge.

use std::ops::ControlFlow;

use faer::{ColRef, Mat};
use proptest::collection::vec;
use proptest::prelude::*;
use sinkbridge_golden::{assert_close, assert_matrices_close, on_threads, seeded};
use sinkbridge_sinkhorn::{
    BatchProblem, Costs, Failure, Grid, Marginals, Options, PointClouds, Solution, Start, solve,
    solve_batch, solve_observed,
};

use crate::problems::{Problem, at, clouds, failure, squared_distances, tight};

/// Clouds with duplicates, an outlier, uneven weights and some of 0.
fn large(dimension: usize) -> (PointClouds, Problem) {
    let shape = (1601, 1403);
    let [mut x, y] = clouds(1, shape, dimension);
    x = Mat::from_fn(
        shape.0,
        dimension,
        |i, k| if i == 7 { 3.0 } else { x[(i % 1200, k)].powi(2) },
    );
    let Problem { mut a, mut b, .. } = Problem::random(2, shape, 3.0);
    (a[0], a[1], b[0], b[1]) = (0.0, a[0] + a[1], 0.0, b[0] + b[1]);
    (
        PointClouds::new(x.as_ref(), y.as_ref()).unwrap(),
        Problem::new(squared_distances(x.as_ref(), y.as_ref()), &a, &b),
    )
}

/// The values of ε lead to corrected coarse solves, a coarse start, a truncated kernel and rough costs.
#[test]
fn every_route_through_large_clouds_gives_the_plain_result() {
    for (dimension, epsilon) in [(1, 1e-3), (2, 0.2), (2, 0.01), (3, 1e-3), (24, 0.1)] {
        let (points, problem) = large(dimension);
        let want = problem.solve(&Options { tolerance: 1e-9, ..at(epsilon) }).unwrap();
        for (tolerance, memory) in [(1e-3, 0), (1e-3, usize::MAX), (1e-8, usize::MAX)] {
            let options = Options { tolerance, memory, ..at(epsilon) };
            let got = on_threads(1, || solve(&points, &problem.marginals(), &options).unwrap());
            problem.assert_solved(&got, tolerance);
            assert_close(
                &[got.value(), got.transport_cost()],
                &[want.value(), want.transport_cost()],
                tolerance,
                "figures",
            );
            assert_close(
                &[got.target_potential()[0]],
                &[want.target_potential()[0]],
                10.0 * tolerance,
                "an absent target",
            );
            assert_eq!(
                got,
                on_threads(3, || solve(&points, &problem.marginals(), &options).unwrap())
            );
            let rows = got.plan(&points).unwrap().apply(Mat::ones(1403, 1).as_ref()).unwrap();
            assert!((rows.col(0) - ColRef::from_slice(&problem.a)).norm_l1() <= tolerance);
        }
    }
}

#[test]
fn a_solve_that_is_stopped_on_a_coarse_level_resumes() {
    let ((points, problem), options) = (large(2), at(0.2));
    let (reason, last) =
        failure(solve_observed(
            &points,
            &problem.marginals(),
            &options,
            |_| ControlFlow::Break(()),
        ));
    assert_eq!((reason, last.iterations()), (Failure::Cancelled, 0));
    assert_close(&[last.marginal_error()], &[problem.marginal_error(&last)], 1e-9, "error");
    let resume = |state: Solution, _| {
        let options =
            Options { start: Some(Start::from(&state)), max_iterations: 2, ..options.clone() };
        match solve(&points, &problem.marginals(), &options) {
            Ok(done) => done,
            result => failure(result).1,
        }
    };
    let done = (0..8).fold(last, resume);
    let again = solve(
        &points,
        &problem.marginals(),
        &Options { start: Some(Start::from(&done)), ..options },
    )
    .unwrap();
    problem.assert_solved(&again, 1e-6);
    assert_eq!(again.iterations(), 1);
}

/// Without Newton steps this takes thousands of passes.
#[test]
fn a_near_matching_takes_few_passes() {
    let solution = Problem::random(3, (200, 200), 0.0)
        .solve(&Options { tolerance: 1e-10, ..at(1e-5) })
        .unwrap();
    assert!(solution.iterations() < 500, "{}", solution.iterations());
}

/// At so large an ε, one step goes from far above the roughness of the first passes to below it.
#[test]
fn a_tight_tolerance_is_reached_at_once() {
    for (seed, epsilon) in (0..200).zip([3.0, 30.0, 300.0, 3000.0].into_iter().cycle()) {
        let solution =
            Problem::random(seed, (20, 24), (seed % 13) as f64).solve(&tight(epsilon)).unwrap();
        assert!(solution.iterations() < 15, "{seed}: {}", solution.iterations());
    }
}

fn as_problem(grid: &Grid, axes: &[Vec<f64>], [a, b]: [Vec<f64>; 2]) -> Problem {
    let cells = grid.shape().0;
    let run = |axis: usize| axes[axis + 1..].iter().map(Vec::len).product::<usize>();
    let points = Mat::from_fn(cells, axes.len(), |cell, axis| {
        axes[axis][cell / run(axis) % axes[axis].len()]
    });
    let [a, b] = [a, b].map(|weights| {
        let total: f64 = weights[..cells].iter().sum();
        Vec::from_iter(weights[..cells].iter().map(|weight| weight / total))
    });
    Problem::new(squared_distances(points.as_ref(), points.as_ref()), &a, &b)
}

fn assert_grid_agrees(axes: Vec<Vec<f64>>, weights: [Vec<f64>; 2], options: &Options) {
    let grid = Grid::new(axes.clone()).unwrap();
    let problem = as_problem(&grid, &axes, weights);
    let (got, want) =
        (solve(&grid, &problem.marginals(), options).unwrap(), problem.solve(options).unwrap());
    problem.assert_solved(&got, options.tolerance);
    assert_close(
        &[got.value(), got.transport_cost()],
        &[want.value(), want.transport_cost()],
        1e-7,
        "figures",
    );
    let (plan, dense, [values, _]) =
        (got.plan(&grid).unwrap(), problem.plan(&got), clouds(0, (grid.shape().0, 1), 2));
    let values = values.map(|value| value - 0.3);
    assert_matrices_close(plan.to_dense().unwrap().as_ref(), dense.as_ref(), 1e-9);
    assert_matrices_close(
        plan.apply(values.as_ref()).unwrap().as_ref(),
        (&dense * &values).as_ref(),
        1e-9,
    );
    assert_matrices_close(
        plan.apply_transpose(values.as_ref()).unwrap().as_ref(),
        (dense.transpose() * &values).as_ref(),
        1e-9,
    );
}

proptest! {
    #![proptest_config(seeded(100))]

    /// The axes are uneven and fall, and a third of the cells are empty.
    #[test]
    fn a_grid_agrees_with_its_matrix(axes in vec(vec(-1.0..1.0, 1..7), 1..4), weights in [vec(-0.5..1.0, 216), vec(-0.5..1.0, 216)], power in -4.0..1.0) {
        let weights = weights.map(|side: Vec<f64>| Vec::from_iter(side.iter().enumerate().map(|(cell, weight)| weight.max(if cell == 0 { 0.1 } else { 0.0 }))));
        let mut axes: Vec<Vec<f64>> = axes;
        axes.iter_mut().for_each(|axis| axis.sort_by(|x, y| y.total_cmp(x)));
        assert_grid_agrees(axes, weights, &Options { tolerance: 1e-8, ..at(10f64.powf(power)) });
    }
}

#[test]
fn a_grid_with_a_coarse_version_agrees_with_its_matrix() {
    let axes =
        [41, 53].map(|length| Vec::from_iter((0..length).map(|cell| f64::from(cell) / 50.0)));
    let weights = [0.011, 0.023].map(|pace: f64| {
        Vec::from_iter((0..41 * 53).map(|cell| (pace * f64::from(cell)).sin().max(0.0)))
    });
    for epsilon in [0.1, 1e-3] {
        assert_grid_agrees(
            axes.to_vec(),
            weights.clone(),
            &Options { tolerance: 1e-8, ..at(epsilon) },
        );
    }
}

#[test]
fn a_far_empty_row_and_a_huge_epsilon_cost_a_grid_no_digits() {
    let weights = [[0.0, 0.0, 2.0, 1.0, 3.0, 5.0], [0.0, 0.0, 5.0, 3.0, 1.0, 2.0]].map(Vec::from);
    for (far, epsilon) in [(-1e8, 0.1), (-1.0, 1e18)] {
        assert_grid_agrees(
            vec![vec![far, 0.0, 1.0], vec![0.0, 0.5]],
            weights.clone(),
            &Options { tolerance: 1e-8, ..at(epsilon) },
        );
    }
}

#[test]
fn a_grid_two_cells_wide_with_empty_cells() {
    for epsilon in [1e-3, 1.0] {
        let solution = solve(
            &Grid::unit(&[2]).unwrap(),
            &Marginals::new(&[1.0, 0.0], &[0.0, 1.0]).unwrap(),
            &at(epsilon),
        )
        .unwrap();
        assert_close(&[solution.transport_cost(), solution.value()], &[1.0; 2], 1e-12, "cost");
    }
}

#[test]
fn a_batch_finishes_every_problem_and_names_those_that_fail() {
    let problems: Vec<Problem> = (0..5).map(|seed| Problem::random(seed, (6, 7), 1.0)).collect();
    let parts: Vec<_> =
        problems.iter().map(|problem| (problem.costs(), problem.marginals())).collect();
    let (easy, short) = (tight(0.1), Options { max_iterations: 2, ..tight(0.1) });
    let mut batch: Vec<_> = parts
        .iter()
        .map(|(costs, marginals)| BatchProblem { costs, marginals, options: &easy })
        .collect();
    let solutions = solve_batch(&batch).unwrap();
    assert!(
        solutions.iter().zip(&problems).all(|(got, problem)| *got == problem.solve(&easy).unwrap())
    );

    (batch[1].options, batch[3].options) = (&short, &short);
    let error = solve_batch(&batch).unwrap_err();
    assert!(
        error.to_string().starts_with("2 of 5 problems failed (1, 3); problem 1: not converged"),
        "{error}"
    );
    assert_eq!(error.results[4].as_ref().unwrap(), &solutions[4]);
}
