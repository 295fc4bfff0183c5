//! Warm starts, the observer, and the ways in which a solve can end.

use std::ops::ControlFlow;

use sinkbridge_sinkhorn::{Failure, Options, Start, solve_observed};

use crate::problems::{Problem, at, failure};

fn from(start: Start, epsilon: f64) -> Options {
    Options { start: Some(start), ..at(epsilon) }
}

#[test]
fn a_warm_start_saves_iterations_and_a_wild_one_does_no_harm() {
    let problem = Problem::random(1, (60, 50), 1.0);
    let cold = problem.solve(&at(1e-3)).unwrap();
    let potential = Start::from_target_potential(cold.target_potential().to_vec());
    for start in [Start::from(&cold), potential] {
        assert_eq!(problem.solve(&from(start, 1e-3)).unwrap().iterations(), 1);
    }
    let nearby = problem.solve(&from(Start::from(&cold), 1.1e-3)).unwrap();
    assert!(nearby.iterations() < problem.solve(&at(1.1e-3)).unwrap().iterations());

    for scale in [0.0, 0.01, 1e6, 1e300] {
        let wild = Start::from_target_potential((0..50).map(|j| scale * f64::from(j)).collect());
        assert!(problem.solve(&from(wild, 1e-3)).unwrap().iterations() < 4 * cold.iterations());
    }
}

#[test]
fn the_observer_sees_every_iteration_and_can_cancel() {
    let problem = Problem::random(2, (30, 30), 1.0);
    let mut seen = Vec::new();
    let result = solve_observed(&problem.costs(), &problem.marginals(), &at(1e-3), |progress| {
        seen.push(progress.iterations);
        if seen.len() < 5 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let (reason, last) = failure(result);
    assert_eq!((reason, seen), (Failure::Cancelled, vec![1, 2, 3, 4, 5]));
    problem.solve(&from(Start::from(&last), 1e-3)).unwrap();
}

#[test]
fn a_tolerance_below_rounding_ends_at_the_precision_limit() {
    let problem = Problem::random(3, (30, 40), 1.0);
    let (reason, last) = failure(problem.solve(&Options { tolerance: 1e-20, ..at(0.05) }));
    assert_eq!(reason, Failure::PrecisionLimit);
    assert!(problem.marginal_error(&last) < 1e-13 && last.iterations() < 300);
}
