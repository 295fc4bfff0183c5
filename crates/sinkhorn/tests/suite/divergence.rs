//! Costs between points, the divergence, and gradients against finite differences.

use std::sync::Arc;

use faer::{Mat, mat};
use sinkbridge_golden::{assert_close, entries};
use sinkbridge_sinkhorn::{
    CostMatrix, Costs, Divergence, Error, Marginals, Metric, MetricClouds, Options, Penalty, Side,
    Totals, divergence, solve,
};

use crate::costs::{dense, metrics};
use crate::problems::{INF, Problem, at, clouds, tight};

fn between(clouds: &MetricClouds, marginals: &Marginals, options: &Options) -> Divergence {
    let [source, target] = [Side::Source, Side::Target].map(|side| clouds.within(side).unwrap());
    divergence([clouds, &source, &target], marginals, options).unwrap()
}

#[test]
fn each_metric_has_its_value() {
    let (x, y) = (mat![[3.0, 4.0]], mat![[0.0, 8.0], [3.0, 4.0]]);
    let expected = [[25.0, 0.0], [5.0, 0.0], [7.0, 0.0], [0.2, 0.0], [20_817.0, 337.0]];
    for (metric, expected) in metrics().into_iter().zip(expected) {
        let costs = dense(&MetricClouds::new(x.as_ref(), y.as_ref(), metric).unwrap());
        assert_close(&entries(costs.as_ref()), &expected, 1e-15, "costs");
    }
    let origin = MetricClouds::new(x.as_ref(), mat![[0.0, 0.0]].as_ref(), Metric::Cosine);
    let weights = Marginals::uniform(x.nrows(), 1).unwrap();
    let solved = solve(&origin.unwrap(), &weights, &<_>::default());
    assert!(solved.unwrap_err().to_string().contains("positive for the cosine cost"));
}

#[test]
fn gradients_match_finite_differences() {
    const STEP: f64 = 1e-6;
    let penalties = [Penalty::EXACT, Penalty::both(0.7)];
    for (metric, penalty, dimension) in metrics()
        .into_iter()
        .flat_map(|metric| [(metric.clone(), penalties[0], 2), (metric, penalties[1], 6)])
    {
        let ([x, y], [dx, dy]) = (clouds(1, (37, 9), dimension), clouds(2, (37, 9), dimension));
        let [weights, changes] = [3, 4].map(|seed| Problem::random(seed, (37, 9), 1.0));
        let totals = if penalty == Penalty::EXACT { [2.0, 2.0] } else { [2.0, 0.5] };
        let at_step = |point_step: f64, weight_step: f64| {
            let (x, y) = (&x + point_step * &dx, &y + point_step * &dy);
            let clouds = MetricClouds::new(x.as_ref(), y.as_ref(), metric.clone()).unwrap();
            let [a, b] = [(&weights.a, &changes.a, totals[0]), (&weights.b, &changes.b, totals[1])]
                .map(|(own, change, total)| {
                    Vec::from_iter(own.iter().zip(change).map(|(w, d)| total * w + weight_step * d))
                });
            let marginals =
                Marginals::unbalanced((37, 9), Some(&a), Some(&b), Totals::EQUAL, penalty);
            (between(&clouds, &marginals.unwrap(), &tight(0.3)), clouds)
        };
        let slopes = |point_step, weight_step| {
            let [up, down] =
                [1.0, -1.0].map(|sign| at_step(sign * point_step, sign * weight_step).0);
            [up.across.value() - down.across.value(), up.value() - down.value()]
                .map(|change| change / (2.0 * STEP))
        };
        let (found, clouds) = at_step(0.0, 0.0);
        let inner = |x: &[f64], y: &[f64]| x.iter().zip(y).map(|(x, y)| x * y).sum::<f64>();
        let by_points = [clouds.gradients(&found.across), clouds.divergence_gradients(&found)].map(
            |gradients| {
                let [x, y] = gradients.unwrap().map(|gradient| entries(gradient.as_ref()));
                inner(&x, &entries(dx.as_ref())) + inner(&y, &entries(dy.as_ref()))
            },
        );
        assert_close(&by_points, &slopes(STEP, 0.0), 1e-7, &format!("{metric:?} by points"));
        let by_weights = [found.across.weight_gradients(), found.weight_gradients()]
            .map(|[a, b]| inner(&a, &changes.a) + inner(&b, &changes.b));
        assert_close(&by_weights, &slopes(0.0, STEP), 1e-7, &format!("{metric:?} by weights"));
    }
}

#[test]
fn gradients_by_costs_and_by_weights_that_are_normalized_or_zero() {
    let (problem, change) = (Problem::random(1, (6, 5), 1.0), Problem::random(2, (6, 5), 1.0));
    for (totals, penalty) in [
        (Totals::Normalize, Penalty::EXACT),
        (Totals::EQUAL, Penalty { source: 0.4, ..Penalty::EXACT }),
    ] {
        let at_step = |step: f64| {
            let mut a = Vec::from_iter(problem.a.iter().map(|weight| 3.0 * weight));
            a[2] = step;
            let cost = &problem.cost + step * &change.cost;
            let marginals =
                Marginals::unbalanced((6, 5), Some(&a), Some(&problem.b), totals, penalty);
            solve(&CostMatrix::new(cost.as_ref()).unwrap(), &marginals.unwrap(), &tight(0.2))
                .unwrap()
        };
        let [solution, first, second] = [0.0, 1e-5, 2e-5].map(at_step);
        let plan = solution.plan(&problem.costs()).unwrap().to_dense().unwrap();
        let by_costs = Mat::from_fn(6, 5, |i, j| plan[(i, j)] * change.cost[(i, j)]).sum();
        let slope = (4.0 * first.value() - second.value() - 3.0 * solution.value()) / 2e-5;
        assert_close(&[by_costs + solution.weight_gradients()[0][2]], &[slope], 1e-7, "slope");
    }
}

#[test]
fn a_divergence_is_never_negative() {
    for (seed, metric) in (0..40).zip(metrics().into_iter().take(4).cycle()) {
        let [x, noise] = clouds(seed, (50, 50), 3);
        let y = &x + [0.0, 1e-9, 1e-5, 1e-2, 0.3][seed as usize % 5] * noise;
        let clouds = MetricClouds::new(x.as_ref(), y.as_ref(), metric).unwrap();
        for (penalty, tolerance) in [(INF, 1e-2), (INF, 1e-6), (0.1, 1e-2)] {
            let a = Problem::random(seed, (50, 1), 2.0).a;
            let b = Vec::from_iter(a.iter().map(|weight| weight * (1.0 + 5e-7)));
            let marginals = Marginals::unbalanced(
                (50, 50),
                Some(&a),
                Some(&b),
                Totals::EQUAL,
                Penalty::both(penalty),
            );
            let value =
                between(&clouds, &marginals.unwrap(), &Options { tolerance, ..Options::default() })
                    .value();
            assert!(value >= -1e-14, "{seed}: {value:e}");
        }
    }
}

#[test]
fn a_shift_has_its_squared_length_as_the_divergence() {
    let [x, _] = clouds(3, (60, 1), 2);
    let far = Mat::from_fn(60, 2, |i, k| x[(i, k)] + 1e6);
    let y = Mat::from_fn(60, 2, |i, k| far[(i, k)] + [0.25, -0.5][k]);
    let clouds = MetricClouds::new(far.as_ref(), y.as_ref(), Metric::default()).unwrap();
    let found = between(&clouds, &Marginals::uniform(60, 60).unwrap(), &tight(0.05));
    assert_close(&[found.value()], &[0.3125], 1e-12, "divergence");
    let [_, by_y] = clouds.divergence_gradients(&found).unwrap();
    let expected = Mat::from_fn(60, 2, |_, k| [0.5, -1.0][k] / 60.0);
    assert_close(&entries(by_y.as_ref()), &entries(expected.as_ref()), 1e-11, "gradient");
}

#[test]
fn large_clouds_keep_the_symmetric_start() {
    let [x, y] = clouds(5, (1500, 1500), 6);
    let costs = MetricClouds::new(x.as_ref(), y.as_ref(), Metric::default()).unwrap();
    let found = between(&costs, &Marginals::uniform(1500, 1500).unwrap(), &Options::default());
    assert!(found.within.iter().all(|within| within.iterations() <= 15));
}

#[test]
fn what_has_no_meaning_is_refused() {
    let [x, y] = clouds(1, (4, 3), 2);
    let metric = Metric::Custom(Arc::new(|x: &[f64], y: &[f64]| (x[0] - y[0]).abs()));
    let clouds = MetricClouds::new(x.as_ref(), y.as_ref(), metric).unwrap();
    let marginals = Marginals::uniform(4, 3).unwrap();
    let solution = solve(&clouds, &marginals, &at(0.1)).unwrap();
    assert!(matches!(clouds.gradients(&solution), Err(Error::Unsupported(_))));
    assert!(matches!(
        divergence([&clouds; 3], &marginals, &at(0.1)),
        Err(Error::Within { side: Side::Source, .. })
    ));
    let one_sided = Penalty { source: 1.0, ..Penalty::EXACT };
    let marginals = Marginals::unbalanced((4, 3), None, None, Totals::EQUAL, one_sided).unwrap();
    assert!(matches!(divergence([&clouds; 3], &marginals, &at(0.1)), Err(Error::Unsupported(_))));
}

#[test]
fn points_a_rounding_error_apart_pull_with_unit_force() {
    let x = mat![[0.3, 0.7], [5.0, -2.0]];
    let y = mat![[0.3f64.next_up(), 0.7], [5.0, (-2.0f64).next_down()]];
    let clouds = MetricClouds::new(x.as_ref(), y.as_ref(), Metric::Euclidean).unwrap();
    let [by_x, by_y] = clouds
        .gradients(&solve(&clouds, &Marginals::uniform(2, 2).unwrap(), &at(0.01)).unwrap())
        .unwrap();
    for found in [by_x, -by_y] {
        assert_close(&entries(found.as_ref()), &[-0.5, 0.0, 0.0, 0.5], 1e-12, "gradient");
    }
}

/// Without room for a kernel, long rows are formed in parts.
#[test]
fn each_metric_solves_many_targets_in_linear_memory() {
    for (metric, dimension) in metrics().into_iter().flat_map(|own| [(own.clone(), 3), (own, 12)]) {
        let [x, y] = clouds(6, (75, 4100), dimension);
        let costs = MetricClouds::new(x.as_ref(), y.as_ref(), metric).unwrap();
        let problem = Problem { cost: dense(&costs), ..Problem::random(7, (75, 4100), 1.0) };
        let mut joined = Mat::full(75, 4100, f64::NAN);
        costs.visit_parts(&Vec::from_iter(0..75), &mut |row, first, part| {
            part.iter().zip(first..).for_each(|(&cost, column)| joined[(row, column)] = cost);
        });
        assert!(joined == problem.cost);
        for penalty in [Penalty::EXACT, Penalty::both(1.0)] {
            let [streamed, stored] = [0, usize::MAX].map(|memory| {
                let options = Options { memory, ..Options::default() };
                solve(&costs, &problem.penalised(penalty), &options).unwrap()
            });
            problem.assert_optimal(&streamed, 1e-6);
            assert!(streamed.iterations() <= stored.iterations() * 5 / 4 + 2);
        }
    }
}
