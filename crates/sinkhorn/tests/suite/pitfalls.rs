//! Small inputs on which other solvers have gone wrong.

use faer::mat;
use sinkbridge_golden::{assert_close, entries};
use sinkbridge_sinkhorn::{Error, Failure, Marginals, Options, Solution, Start};

use crate::problems::{HALVES, INF, Problem, at, failure};

#[test]
fn a_kernel_that_underflows() {
    let problem = Problem::new(mat![[1000.0, 1001.0], [1001.0, 1000.0]], &HALVES, &HALVES);
    let solution = problem.solve(&at(1.0)).unwrap();
    assert_close(&[problem.plan(&solution)[(0, 0)]], &[0.365_529_289_3], 1e-10, "diagonal");
    assert_close(&[solution.transport_cost()], &[1_000.268_941_4], 1e-7, "transport cost");
}

#[test]
fn empty_bins() {
    let cost = mat![[0.0, 1.0, 4.0], [1.0, 0.0, 1.0], [4.0, 1.0, 0.0]];
    let problem = Problem::new(cost, &[0.5, 0.0, 0.5], &[0.0, 1.0, 0.0]);
    for epsilon in [1e-300, 1e-12, 1e-3, 1.0, 1e3, 1e12, 1e300] {
        let solution = problem.solve(&at(epsilon)).unwrap();
        assert_close(&[solution.transport_cost(), solution.value()], &[1.0, 1.0], 1e-14, "costs");
    }
}

#[test]
fn which_number_is_reported_and_the_verdict_from_the_final_error() {
    let problem = Problem::new(mat![[0.0, 1.0], [1.0, 0.0]], &HALVES, &HALVES);
    for max_iterations in [1, 50] {
        let solution = problem.solve(&Options { max_iterations, ..at(1.0) }).unwrap();
        let got = [solution.transport_cost(), solution.value()];
        assert_close(&got, &[0.268_941_42, 0.379_885_49], 1e-8, "costs");
    }
}

#[test]
fn a_failure_gives_its_reason_and_a_way_on() {
    let problem = Problem::random(4, (40, 50), 1.0);
    let mut options = Options { max_iterations: 3, ..at(1e-3) };
    let message = problem.solve(&options).unwrap_err().to_string();
    assert!(message.contains("out of iterations") && message.contains("after 3 iterations"));
    let (reason, last) = failure(problem.solve(&options));
    assert_eq!((reason, last.iterations(), last.epsilon()), (Failure::OutOfIterations, 3, 1e-3));
    assert_close(&[last.marginal_error()], &[problem.marginal_error(&last)], 1e-9, "error");

    // Even a few iterations at a time add up to a solve.
    options.max_iterations = 10;
    let converged = (0..500).any(|_| match problem.solve(&options) {
        Ok(_) => true,
        unfinished => {
            options.start = Some(Start::from(&failure(unfinished).1));
            false
        }
    });
    assert!(converged);
}

#[test]
fn forbidden_pairs() {
    let cost = mat![[1.0, INF], [3.0, 2.0]];
    let problem = Problem::new(cost.clone(), &[0.3, 0.7], &[0.6, 0.4]);
    for epsilon in [1e-8, 1e-3, 1.0, 1e3, 1e12] {
        let plan = problem.plan(&problem.solve(&at(epsilon)).unwrap());
        assert_close(&entries(plan.as_ref()), &[0.3, 0.0, 0.3, 0.4], 1e-6, "plan");
        assert_eq!(plan[(0, 1)], 0.0);
    }
    let diverged = assert_never_succeeds(&Problem::new(cost, &[0.6, 0.4], &[0.3, 0.7]));
    problem.solve(&Options { start: Some(Start::from(&diverged)), ..at(1.0) }).unwrap();
}

#[test]
fn unmet_margins_are_no_success() {
    assert_never_succeeds(&Problem::new(mat![[0.0, INF], [INF, 0.0]], &[1.0, 2.0], &[2.0, 1.0]));
}

#[track_caller]
fn assert_never_succeeds(problem: &Problem) -> Solution {
    let result = problem.solve(&at(1.0));
    assert!(result.as_ref().unwrap_err().to_string().contains("forbidden pairs may rule out"));
    let last = failure(result).1;
    assert!(last.marginal_error() > 0.1 && last.iterations() < 1000, "{last:?}");
    last
}

#[test]
fn totals_that_differ() {
    let error = Marginals::new(&[30.0, 70.0], &[45.0, 56.0]).unwrap_err();
    assert!(matches!(error, Error::TotalsDiffer { source_total: 100.0, target_total: 101.0 }));
    assert!(error.to_string().contains("a sums to 100 and b to 101"));
}
