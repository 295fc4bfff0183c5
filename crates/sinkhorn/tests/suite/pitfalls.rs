//! Small inputs on which other solvers have gone wrong.

use faer::mat;
use sinkbridge_golden::{assert_close, entries};
use sinkbridge_sinkhorn::{
    BarycenterOptions, CostMatrix, Error, Failure, Grid, Marginals, Options, Penalty, Side,
    Solution, Start, barycenter, divergence,
};

use crate::problems::{HALVES, INF, Problem, at, clouds, failure, squared_distances, tight};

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
    assert_infeasible(&Problem::new(cost, &[0.6, 0.4], &[0.3, 0.7]), [0.6, 0.3], 0);
}

#[test]
fn unmet_margins_are_no_success() {
    let identity = mat![[0.0, INF], [INF, 0.0]];
    let message =
        assert_infeasible(&Problem::new(identity, &[1.0, 2.0], &[2.0, 1.0]), [2.0, 1.0], 1);
    assert!(
        message.contains("(rows) [1] hold 2") && message.contains("(columns) [1], which hold 1")
    );
}

/// The row at `index` can only go to the column at `index`, and the two have these `masses`.
#[track_caller]
fn assert_infeasible(problem: &Problem, masses: [f64; 2], index: usize) -> String {
    let error = problem.solve(&at(1.0)).unwrap_err();
    let Error::Infeasible { side: Side::Source, points, partners, mass, capacity } = &error else {
        panic!("{error}");
    };
    assert_eq!([&points[..], &partners[..]], [[index], [index]]);
    assert_close(&[*mass, *capacity], &masses, 1e-14, "masses");
    error.to_string()
}

#[test]
fn the_reference_measure_when_unbalanced() {
    let problem = Problem::new(mat![[0.0, 2.0], [2.0, 0.0]], &HALVES, &HALVES);
    let solution = problem.relaxed(Penalty::both(2.0), &tight(0.5)).unwrap();
    assert_close(&[solution.mass()], &[0.927_743_77], 1e-8, "mass");
    assert!(solution.value() > 0.0);
    assert_close(&[solution.value()], &[problem.primal_value(&solution)], 1e-12, "value");
}

#[test]
fn a_grid_with_empty_cells() {
    let (grid, marginals) =
        (Grid::unit(&[2, 1]).unwrap(), Marginals::new(&[1.0, 0.0], &[0.0, 1.0]).unwrap());
    let square = Grid::unit(&[2, 2]).unwrap();
    let corners = Marginals::new(&[1.0, 0.0, 0.0, 0.0], &[0.0, 1.0, 0.0, 0.0]).unwrap();
    for (grid, marginals) in [(grid, marginals), (square, corners)] {
        let found = divergence([&grid; 3], &marginals, &at(0.01)).unwrap();
        assert_close(&[found.across.transport_cost(), found.value()], &[1.0, 1.0], 1e-12, "costs");
    }
}

#[test]
fn inner_solves_obey_the_tolerance() {
    let [x, y] = clouds(1, (30, 40), 2);
    let costs =
        [(&x, &y), (&x, &x), (&y, &y)].map(|(x, y)| squared_distances(x.as_ref(), y.as_ref()));
    let problems = costs.map(|cost| {
        let [a, b] = [cost.nrows(), cost.ncols()].map(|count| vec![1.0 / count as f64; count]);
        Problem::new(cost, &a, &b)
    });
    let [across, source, target] = problems.each_ref().map(Problem::costs);
    let passes = [1e-2, 1e-10].map(|tolerance| {
        let options = Options { tolerance, ..at(0.02) };
        let found =
            divergence([&across, &source, &target], &problems[0].marginals(), &options).unwrap();
        let solutions = [&found.across, &found.within[0], &found.within[1]];
        problems
            .iter()
            .zip(solutions)
            .for_each(|(problem, solved)| problem.assert_solved(solved, tolerance));
        solutions.map(Solution::iterations)
    });
    assert!(passes[0].iter().zip(passes[1]).all(|(loose, tight)| *loose < tight), "{passes:?}");
}

#[test]
fn a_barycenter_gains_no_mass() {
    let cost = mat![[0.0, 1.0], [3.0, 0.0]];
    let options = BarycenterOptions { epsilon: Some(1.0), ..BarycenterOptions::default() };
    let found =
        barycenter(&CostMatrix::new(cost.as_ref()).unwrap(), &[&[0.2, 0.8]], &options).unwrap();
    // Each row spreads by its own Gibbs weights.
    let first = 0.2 / (1.0 + (-1f64).exp()) + 0.8 / (1.0 + 3f64.exp());
    assert_close(&found.histogram, &[first, 1.0 - first], 1e-14, "histogram");
    assert!(!found.debiased);
}

#[test]
fn totals_that_differ() {
    let error = Marginals::new(&[30.0, 70.0], &[45.0, 56.0]).unwrap_err();
    assert!(matches!(error, Error::TotalsDiffer { source_total: 100.0, target_total: 101.0 }));
    assert!(error.to_string().contains("a sums to 100 and b to 101"));
}
