use faer::Mat;
use proptest::prelude::*;
use sinkbridge_golden::{assert_close, entries, seeded};
use sinkbridge_sinkhorn::{
    CostMatrix, Costs, Grid, Marginals, MetricClouds, Options, PointClouds, Side, SparseCosts,
    solve,
};

use crate::problems::{INF, Problem, clouds};

fn default_epsilon(costs: &dyn Costs) -> f64 {
    let (sources, targets) = costs.shape();
    sinkbridge_sinkhorn::default_epsilon(costs, &Marginals::uniform(sources, targets).unwrap())
        .unwrap()
}

fn of_matrix(cost: &Mat<f64>) -> f64 {
    default_epsilon(&CostMatrix::new(cost.as_ref()).unwrap())
}

fn of_points(x: &Mat<f64>, y: &Mat<f64>) -> f64 {
    default_epsilon(&PointClouds::new(x.as_ref(), y.as_ref()).unwrap())
}

fn of_problem(problem: &Problem) -> f64 {
    sinkbridge_sinkhorn::default_epsilon(&problem.costs(), &problem.marginals()).unwrap()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2] + values[(values.len() - 1) / 2]) / 2.0
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn it_ignores_a_shift_of_one_cloud_and_one_outlier(
        seed: u64, shape in (100..700usize, 100..700usize), dimension in 1..6usize,
        shift in -100.0..100.0, distance in 1.0..6.0,
    ) {
        let [x, y] = clouds(seed, shape, dimension);
        let want = of_points(&x, &y);
        assert_close(&[of_points(&x, &y.map(|y| y + shift))], &[want], 1e-8 * want, "shifted");

        let with_outlier = |cloud: &Mat<f64>| {
            let mut cloud = cloud.clone();
            cloud.row_mut(7).fill(10f64.powf(distance));
            cloud
        };
        let got = [of_points(&with_outlier(&x), &y), of_points(&x, &with_outlier(&y))];
        assert_close(&got, &[want; 2], 0.05 * want, "with an outlier");
    }

    #[test]
    fn it_follows_the_unit_of_cost(seed: u64, shape in (1..40usize, 1..40usize), decades in -100..100) {
        let (problem, unit) = (Problem::random(seed, shape, 3.0), 10f64.powi(decades));
        let scaled = Problem { cost: &problem.cost * unit, ..problem.clone() };
        assert_close(&[of_problem(&scaled) / unit / of_problem(&problem)], &[1.0], 1e-9, "epsilon");
    }

    #[test]
    fn it_ignores_points_of_negligible_weight(seed: u64, shape in (3..600usize, 3..600usize), decades in 12..400) {
        let problem = Problem::random(seed, shape, 2.0);
        // Each point is followed by a far one.
        let padded = |weights: &[f64]| Vec::from_iter(weights.iter().flat_map(|&own| [own, own * 0.1f64.powi(decades)]));
        let cost = Mat::from_fn(2 * shape.0, 2 * shape.1, |i, j| problem.cost[(i / 2, j / 2)] * if i % 2 + j % 2 > 0 { 1e3 } else { 1.0 });
        assert_eq!(of_problem(&Problem::new(cost, &padded(&problem.a), &padded(&problem.b))) as f32, of_problem(&problem) as f32);
    }

    /// A point of weight k stands for k copies of it.
    #[test]
    fn it_counts_each_pair_by_its_weight(seed: u64, size in 12..30usize) {
        let (cost, copies) = (Problem::random(seed, (size, size), 0.0).cost, |i: usize| 1 + i % 3);
        let points = Vec::from_iter((0..size).flat_map(|i| vec![i; copies(i)]));
        let repeated = Mat::from_fn(points.len(), points.len(), |i, j| cost[(points[i], points[j])]);
        let weights = Vec::from_iter((0..size).map(|i| copies(i) as f64));
        assert_close(&[of_problem(&Problem::new(cost, &weights, &weights))], &[of_matrix(&repeated)], 1e-12, "epsilon");
    }

    #[test]
    fn huge_costs_count_as_forbidden_pairs(
        seed: u64, size in 30..120usize, share in 0.002..0.8f64, decades in 3.0..40.0, pattern in 0..4,
    ) {
        let [cost, lots] = clouds(seed, (size, size), size);
        let is_barred = |i: usize, j: usize| i != j && match pattern {
            0 | 1 => lots[(i, j)] < share * share,
            2 => i % 3 != j % 3,
            _ => i.abs_diff(j) as f64 > 3.0 + share * size as f64,
        };
        let [huge, forbidden] = [10f64.powf(decades), INF].map(|barred| {
            // In one pattern, the barred costs differ among themselves.
            let barred = |i, j| if pattern == 1 { barred * (1.0 + 9.0 * cost[(i, j)]) } else { barred };
            let cost = Mat::from_fn(size, size, |i, j| if is_barred(i, j) { barred(i, j) } else { cost[(i, j)] });
            Problem::new(cost, &vec![1.0; size], &vec![1.0; size]).solve(&Options::default()).unwrap()
        });
        assert_eq!(huge.epsilon(), forbidden.epsilon());
        assert_close(&[huge.transport_cost() / forbidden.transport_cost()], &[1.0], 2e-4, "cost");
    }

    #[test]
    fn it_ignores_offsets_around_forbidden_pairs(seed: u64, band in 2..30usize) {
        let cost = Problem::random(seed, (40, 40), 0.0).cost;
        let banded = Mat::from_fn(40, 40, |i, j| if i.abs_diff(j) <= band { cost[(i, j)] } else { f64::INFINITY });
        let [rows, columns] = clouds(seed, (40, 40), 1);
        let offset = Mat::from_fn(40, 40, |i, j| banded[(i, j)] + 1e3 * (rows[(i, 0)] - columns[(j, 0)]));
        assert_close(&[of_matrix(&offset)], &[of_matrix(&banded)], 1e-11, "epsilon");
    }
}

#[test]
fn it_follows_the_formula() {
    for (shape, tolerance) in [((30, 20), 1e-12), ((1500, 1200), 0.1)] {
        let cost = Problem::random(1, shape, 0.0).cost;
        let rows: Vec<f64> = cost.row_iter().map(|row| row.sum() / shape.1 as f64).collect();
        let columns: Vec<f64> =
            cost.col_iter().map(|column| column.sum() / shape.0 as f64).collect();
        let residuals = entries(
            Mat::from_fn(shape.0, shape.1, |i, j| cost[(i, j)] - rows[i] - columns[j]).as_ref(),
        );
        let centre = median(residuals.clone());
        let want = 0.05 * 1.48 * median(residuals.iter().map(|r| (r - centre).abs()).collect());
        assert_close(&[of_matrix(&cost)], &[want], tolerance * want, "epsilon");
    }
}

#[test]
fn it_falls_back_to_the_standard_deviation_and_then_to_the_size_of_the_costs() {
    let identity = Mat::<f64>::identity(10, 10);
    assert_close(&[of_matrix(&identity)], &[0.05 * 0.3], 1e-15, "deviation");
    let offsets = Mat::from_fn(10, 10, |i, j| (i as f64).sqrt() + 0.1 * j as f64);
    let single = offsets.map(|&cost| cost as f32);
    let got =
        [of_matrix(&offsets), default_epsilon(&CostMatrix::from_f32(single.as_ref()).unwrap())];
    assert_close(&got, &[0.05 * offsets.sum() / 100.0; 2], 1e-8, "size");
    assert_eq!(of_matrix(&Mat::zeros(3, 3)), 0.05);
}

#[test]
fn one_huge_entry_does_not_round_the_others_away() {
    let mut cost = Problem::random(2, (100, 100), 0.0).cost;
    let want = of_matrix(&cost);
    for huge in [1e6, 1e21, f64::MAX] {
        cost[(0, 1)] = huge;
        assert_close(&[of_matrix(&cost)], &[want], 0.05 * want, "epsilon");
    }
}

#[test]
fn a_band_of_tied_costs_has_the_scale_of_its_deviation() {
    for size in [50, 100, 200, 300] {
        let cost = Mat::from_fn(size, size, |i, j| {
            [0.0, 1.0].get(i.abs_diff(j)).map_or(f64::INFINITY, |&c| c)
        });
        assert_close(&[of_matrix(&cost)], &[0.05 * 2f64.sqrt() / 3.0], 1e-3, "epsilon");
    }
}

#[test]
fn the_rounding_of_one_large_cost_is_no_spread() {
    let problem = Problem::new(faer::mat![[206.319, 0.967, 0.233, 0.223]], &[1.0], &[0.25; 4]);
    assert_close(
        &[problem.solve(&<_>::default()).unwrap().epsilon()],
        &[0.05 * 207.742 / 4.0],
        1e-12,
        "epsilon",
    );
}

#[test]
fn copies_of_one_point_go_to_the_mean() {
    for seed in 0..30 {
        let [noise, y] = clouds(seed, (if seed % 2 == 0 { 500 } else { 1 }, 20), 3);
        let (x, y) =
            (noise * [0.0, 1e-16, 1e-12][seed as usize % 3], y * 10f64.powi(seed as i32 - 10));
        let costs =
            MetricClouds::from(PointClouds::new((x * y.norm_max()).as_ref(), y.as_ref()).unwrap());
        let solution =
            solve(&costs, &Marginals::uniform(costs.shape().0, 20).unwrap(), &<_>::default())
                .unwrap();
        let map = solution.conditional(Side::Target).map(&costs).unwrap();
        assert_close(&[map[(0, 0)] / (y.col(0).sum() / 20.0)], &[1.0], 1e-5, "map");
    }
}

#[test]
fn the_empty_part_of_a_grid_does_not_blur_the_map() {
    let grid = Grid::unit(&[1000]).unwrap();
    let bump = |mean: f64| {
        let density = Vec::from_iter(
            grid.axes()[0].iter().map(|x| (-0.5 * ((x - mean) / 0.01).powi(2)).exp()),
        );
        Vec::from_iter(density.iter().map(|own| own / density.iter().sum::<f64>()))
    };
    let solution =
        solve(&grid, &Marginals::new(&bump(0.45), &bump(0.55)).unwrap(), &<_>::default()).unwrap();
    let map = solution.conditional(Side::Target).means(&grid, grid.points().as_ref()).unwrap();
    // Between normal laws of variance v the slope is √(1 + r²) − r, with r = ε/(4v).
    let ratio = solution.epsilon() / 4e-4;
    assert_close(
        &[(map[(460, 0)] - map[(440, 0)]) * 999.0 / 20.0],
        &[ratio.hypot(1.0) - ratio],
        1e-4,
        "slope",
    );
    assert!(ratio < 0.02, "{ratio}");
}

#[test]
fn far_clusters_have_the_epsilon_of_one() {
    let [x, y] = clouds(3, (200, 200), 2);
    let apart =
        |cloud: &Mat<f64>| Mat::from_fn(200, 2, |i, k| cloud[(i, k)] + 1e3 * (i % 2) as f64);
    assert_close(&[of_points(&apart(&x), &apart(&y)) / of_points(&x, &y)], &[1.0], 0.05, "epsilon");
}

#[test]
fn twin_points_do_not_shrink_it() {
    let [x, y] = clouds(4, (100, 20), 2);
    let [noise, _] = clouds(5, (100, 1), 2);
    let twins = |size: f64| Mat::from_fn(100, 2, |i, k| y[(i / 5, k)] + size * noise[(i, k)]);
    for source in [x, twins(0.0)] {
        assert_close(
            &[of_points(&source, &twins(1e-7)) / of_points(&source, &twins(0.0))],
            &[1.0],
            1e-4,
            "epsilon",
        );
    }
}

#[test]
fn huge_costs_and_weights_count_alike_in_a_large_sparse_matrix() {
    const SIZE: usize = 1000;
    let [cost, _] = clouds(6, (SIZE, 1), 10);
    let epsilon = |barred: f64, light: f64| {
        // The odd points are light, and their costs are spread more widely.
        let pair = |(i, k): (usize, usize)| {
            let own = cost[(i, k)] * if i % 2 == 1 { 30.0 } else { 1.0 };
            (i, (i + 2 * k) % SIZE, if k > 0 && cost[(i, 9 - k)] < 0.2 { barred } else { own })
        };
        let pairs = (0..SIZE).flat_map(|i| (0..10).map(move |k| (i, k))).map(pair);
        let weights = Vec::from_iter((0..SIZE).map(|i| if i % 2 == 1 { light } else { 1.0 }));
        let costs = SparseCosts::new((SIZE, SIZE), pairs).unwrap();
        solve(&costs, &Marginals::new(&weights, &weights).unwrap(), &<_>::default())
            .unwrap()
            .epsilon()
    };
    assert_close(
        &[epsilon(1e6, 0.0), epsilon(INF, 1e-7)],
        &[epsilon(INF, 0.0); 2],
        1e-3,
        "epsilon",
    );
}

#[test]
fn noise_on_tied_costs_does_not_shrink_it() {
    let [noise, _] = clouds(7, (60, 1), 60);
    // Every row has many costs of 0. In the second pattern they form two groups, whose weights differ.
    let patterns =
        [|i: usize, j: usize| (i * j + i + j).is_multiple_of(3), |i, j| (i < 30) == (j < 25)];
    for (is_free, sizes) in patterns.into_iter().zip([&[1e-15, 1e-14][..], &[1e-15, 1e-12, 1e-9]]) {
        let noisy = |size: f64| {
            Mat::from_fn(60, 60, |i, j| f64::from(!is_free(i, j)) + size * noise[(i, j)])
        };
        for &size in sizes {
            assert_close(
                &[of_matrix(&noisy(size)) / of_matrix(&noisy(0.0))],
                &[1.0],
                1e-6,
                "epsilon",
            );
        }
    }
}

#[test]
fn a_number_added_to_every_cost_hides_no_barred_pair() {
    let [cost, lots] = clouds(8, (50, 50), 50);
    let barred = Mat::from_fn(50, 50, |i, j| if lots[(i, j)] < 0.1 { 1e5 } else { cost[(i, j)] });
    for added in [1e3, -1e3] {
        assert_close(
            &[of_matrix(&barred.map(|cost| cost + added)) / of_matrix(&barred)],
            &[1.0],
            1e-9,
            "epsilon",
        );
    }
}

#[test]
fn a_faint_background_does_not_shrink_it() {
    let Problem { cost, a, .. } = Problem::random(9, (200, 200), 0.0);
    for background in [1e-8, 1e-6, 1e-4] {
        let lit = |point: usize| {
            Vec::from_iter((0..a.len()).map(|i| if i == point { 1.0 } else { background }))
        };
        let ratio = of_problem(&Problem::new(cost.clone(), &lit(5), &lit(20))) / of_matrix(&cost);
        assert!((0.2..5.0).contains(&ratio), "{ratio}");
    }
}
