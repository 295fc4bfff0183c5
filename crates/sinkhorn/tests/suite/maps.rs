//! New points, and the largest entries of a plan.

use faer::{Mat, mat};
use sinkbridge_golden::{assert_close, entries};
use sinkbridge_sinkhorn::{CostMatrix, Error, Grid, MetricClouds, Penalty, Side, solve};

use crate::costs::{dense, metrics};
use crate::problems::{HALVES, INF, Problem, at, clouds, squared_distances, tight};

/// A point without weight changes no plan, and has a potential of its own.
#[test]
fn a_new_point_is_a_point_without_weight() {
    let cases = [(Penalty::EXACT, 2), (Penalty { source: 0.5, target: 3.0, relative: false }, 5)];
    for (metric, (penalty, dimension)) in
        metrics().into_iter().flat_map(|metric| cases.map(|case| (metric.clone(), case)))
    {
        let [x, y] = clouds(1, (20, 30), dimension);
        let clouds = MetricClouds::new(x.as_ref(), y.as_ref(), metric).unwrap();
        let mut problem = Problem { cost: dense(&clouds), ..Problem::random(2, (20, 30), 1.0) };
        problem.empty_the_first(3, 7.0);
        let solution = solve(&clouds, &problem.penalised(penalty), &tight(0.05)).unwrap();
        let potentials = [solution.source_potential(), solution.target_potential()];
        for (side, cost, weights) in [
            (Side::Target, problem.cost.as_ref(), &problem.b),
            (Side::Source, problem.cost.transpose(), &problem.a),
        ] {
            let (points, law) = (clouds.cloud(side), solution.conditional(side));
            let costs =
                clouds.for_new_points(clouds.cloud(side.other()).subrows(0, 5), side).unwrap();
            assert_close(
                &law.potentials(&costs).unwrap(),
                &potentials[side.other() as usize][..5],
                1e-9,
                "potentials",
            );
            let (map, moments) = (law.map(&costs).unwrap(), law.moments(&costs, points).unwrap());
            for (i, moments) in moments.iter().enumerate() {
                let row = Mat::from_fn(1, weights.len(), |_, j| {
                    weights[j] * ((potentials[side as usize][j] - cost[(i, j)]) / 0.05).exp()
                });
                let row = &row / row.sum();
                let mean = &row * points;
                let offsets = Mat::from_fn(weights.len(), dimension, |j, k| {
                    row[(0, j)].sqrt() * (points[(j, k)] - mean[(0, k)])
                });
                for found in [map.subrows(i, 1), moments.mean.as_mat().transpose()] {
                    assert_close(&entries(found), &entries(mean.as_ref()), 1e-11, "mean");
                }
                let covariance = offsets.transpose() * &offsets;
                assert_close(
                    &entries(moments.covariance.as_ref()),
                    &entries(covariance.as_ref()),
                    1e-11,
                    "covariance",
                );
            }
        }
    }
}

#[test]
fn the_map_of_a_grid_is_that_of_its_points() {
    let grid = Grid::new(vec![vec![0.0, 0.3, 1.0], vec![2.0, 1.5, 1.0, 0.0]]).unwrap();
    let points = grid.points();
    let cost = squared_distances(points.as_ref(), points.as_ref());
    assert_close(&entries(dense(&grid).as_ref()), &entries(cost.as_ref()), 1e-15, "costs");
    let problem = Problem { cost, ..Problem::random(1, (12, 12), 1.0) };
    let solution = solve(&grid, &problem.marginals(), &tight(0.1)).unwrap();
    let sums = problem.plan(&solution) * &points;
    let expected = Mat::from_fn(12, 2, |i, k| sums[(i, k)] / problem.a[i]);
    let means = solution.conditional(Side::Target).means(&grid, points.as_ref()).unwrap();
    assert_close(&entries(means.as_ref()), &entries(expected.as_ref()), 1e-11, "map");
}

#[test]
fn bad_new_costs_are_refused() {
    let solution =
        Problem::new(mat![[0.0, 1.0], [1.0, 0.0]], &HALVES, &HALVES).solve(&at(1.0)).unwrap();
    let potentials = |cost: Mat<f64>| {
        solution.conditional(Side::Target).potentials(&CostMatrix::new(cost.as_ref())?)
    };
    assert!(potentials(mat![[0.0, INF]]).is_ok());
    let (stranded, values) = (mat![[INF, INF], [0.0, INF]], mat![[3.0], [5.0]]);
    assert_eq!(potentials(stranded.clone()).unwrap()[0], 0.0);
    let (law, costs) =
        (solution.conditional(Side::Target), CostMatrix::new(stranded.as_ref()).unwrap());
    let (means, moments) = (
        law.means(&costs, values.as_ref()).unwrap(),
        law.moments(&costs, values.as_ref()).unwrap(),
    );
    assert!(means[(0, 0)].is_nan() && moments[0].mean[0].is_nan());
    assert_close(&[means[(1, 0)], moments[1].mean[0]], &[3.0, 3.0], 1e-15, "means");
    assert!(matches!(potentials(mat![[0.0, f64::NAN]]), Err(Error::Input(_))));
    assert!(matches!(potentials(mat![[0.0]]), Err(Error::Input(_))));
}

#[test]
fn the_largest_entries_are_those_of_a_sort() {
    let problem = Problem::random(3, (20, 150), 2.0).with_gaps();
    let solution = problem.solve(&at(0.05)).unwrap();
    let (costs, sparse, whole) = (problem.costs(), problem.sparse(), problem.plan(&solution));
    for count in [0, 1, 7, 149, usize::MAX] {
        let mut expected = Vec::new();
        for i in 0..20 {
            let mut columns = Vec::from_iter((0..150).filter(|&j| whole[(i, j)] > 0.0));
            columns.sort_by(|&j, &k| whole[(i, k)].total_cmp(&whole[(i, j)]));
            expected.extend(columns.into_iter().take(count).map(|j| (i, j)));
        }
        expected.sort_unstable();
        for found in [
            solution.plan(&costs).unwrap().largest(count),
            solution.plan(&sparse).unwrap().largest(count),
        ] {
            let found = found.unwrap();
            assert_eq!(Vec::from_iter(found.iter().map(|entry| (entry.0, entry.1))), expected);
            assert!(found.iter().all(|&(i, j, mass)| (mass / whole[(i, j)] - 1.0).abs() < 1e-12));
        }
    }
}
