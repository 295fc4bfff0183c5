use faer::{Mat, mat};
use sinkbridge_sinkhorn::{
    BarycenterOptions, CostMatrix, Error, Marginals, Options, PointClouds, Side, Start, Totals,
    barycenter,
};

use crate::problems::{HALVES, INF, Problem, at};

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, start: &str) {
    assert!(matches!(result, Err(Error::Input(_))), "not refused as bad input: {start}");
    sinkbridge_golden::assert_refused(result, start);
}

#[test]
fn bad_weights() {
    assert_refused(Marginals::new(&[1.5, -0.5], &HALVES), "a[1] is -0.5");
    assert_refused(Marginals::new(&HALVES, &[f64::NAN, 1.0]), "b[0] is NaN");
    assert_refused(Marginals::new(&HALVES, &[INF]), "b[0] is inf");
    assert_refused(Marginals::new(&[0.0], &[0.0]), "a sums to 0.0");
    assert_refused(Marginals::new(&[f64::MAX; 2], &HALVES), "a sums to inf");
    assert_refused(Marginals::new(&[], &HALVES), "a is empty");
    assert_refused(Marginals::uniform(1, 0), "b is empty");

    let totals = |totals| Marginals::with_totals((1, 2), Some(&[1.00005]), None, totals);
    assert!(totals(Totals::EQUAL).is_err() && totals(Totals::EQUAL_IN_F32).is_ok());
}

#[test]
fn bad_costs_are_named_even_where_there_is_no_weight() {
    for (bad, text) in [(f64::NAN, "NaN"), (-INF, "-inf")] {
        let mut problem = Problem::random(1, (900, 400), 1.0).with_gaps();
        problem.cost[(850, 7)] = bad;
        assert_refused(problem.solve(&at(1.0)), &format!("cost[850, 7] is {text}"));
        problem.cost[(1, 1)] = bad;
        assert_refused(problem.solve(&Options::default()), &format!("cost[1, 1] is {text}"));
    }
    assert_refused(CostMatrix::new(Mat::zeros(0, 3).as_ref()), "cost is empty");
    let wide = Problem::new(Mat::zeros(2, 3), &HALVES, &HALVES);
    assert_refused(wide.solve(&at(1.0)), "the number of entries of b is 2, but must be 3");
}

#[test]
fn bad_points() {
    let points = |x: Mat<f64>, y: Mat<f64>| PointClouds::new(x.as_ref(), y.as_ref());
    assert_refused(points(mat![[0.0]], mat![[0.0], [f64::NAN]]), "y[1, 0] is NaN");
    assert_refused(points(mat![[0.0, 1e200]], mat![[0.0, 0.0]]), "x[0, 1] is 1e200");
    assert_refused(points(mat![[0.0]], mat![[0.0, 1.0]]), "the number of columns of y is 2");
    assert_refused(points(Mat::zeros(3, 0), Mat::zeros(3, 0)), "x is empty");
}

#[test]
fn bad_options_and_operands() {
    let problem = Problem::new(Mat::zeros(2, 2), &HALVES, &HALVES);
    for (epsilon, text) in [(-1.0, "-1.0"), (f64::NAN, "NaN"), (INF, "inf")] {
        assert_refused(problem.solve(&at(epsilon)), &format!("epsilon is {text}"));
    }
    assert_refused(problem.solve(&Options { tolerance: 0.0, ..at(1.0) }), "the tolerance is 0.0");
    assert_refused(
        problem.solve(&Options { max_iterations: 0, ..at(1.0) }),
        "the iteration limit is 0",
    );
    let from =
        |g| problem.solve(&Options { start: Some(Start::from_target_potential(g)), ..at(1.0) });
    assert_refused(from(vec![0.0]), "the number of entries of the starting potential g is 1");
    assert_refused(from(vec![0.0, INF]), "the starting potential g[1] is inf");

    let (solution, costs) = (problem.solve(&at(1.0)).unwrap(), problem.costs());
    let plan = solution.plan(&costs).unwrap();
    assert_refused(plan.apply(mat![[1.0]].as_ref()), "the number of rows of v is 1, but must be 2");
    assert_refused(plan.apply_transpose(mat![[1.0], [INF]].as_ref()), "u[1, 0] is inf");
}

#[test]
fn a_point_without_a_partner_is_infeasible() {
    let solve = |cost, b: &[f64]| Problem::new(cost, &HALVES, b).solve(&at(1.0));
    let stranded = solve(mat![[0.0, 1.0], [INF, 0.0]], &[1.0, 0.0]);
    assert!(
        matches!(stranded, Err(Error::Infeasible { side: Side::Source, points, .. }) if points == [1])
    );
    let unreached = solve(mat![[INF, 1.0], [INF, 0.0]], &HALVES);
    assert!(
        matches!(unreached, Err(Error::Infeasible { side: Side::Target, points, .. }) if points == [0])
    );
}

#[test]
fn a_gap_of_nan_lets_no_totals_pass() {
    let (cost, totals) = (mat![[0.0, 1.0], [1.0, 0.0]], Totals::Within(f64::NAN));
    let (costs, heavy) = (CostMatrix::new(cost.as_ref()).unwrap(), [3.0, 4.0]);
    assert!(Marginals::with_totals((2, 2), Some(&HALVES), Some(&heavy), totals).is_err());
    let options = BarycenterOptions { totals, ..BarycenterOptions::default() };
    assert!(matches!(
        barycenter(&costs, &[&HALVES, &heavy], &options),
        Err(Error::HistogramTotals { .. })
    ));
}
