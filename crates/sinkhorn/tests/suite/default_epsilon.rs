use faer::Mat;
use proptest::prelude::*;
use sinkbridge_golden::{assert_close, entries, seeded};
use sinkbridge_sinkhorn::{CostMatrix, Costs, Geometry, Marginals, PointClouds, Tiled};

use crate::problems::{Problem, clouds};

fn default_epsilon(costs: &dyn Costs) -> f64 {
    let (sources, targets) = costs.shape();
    Tiled::new(costs, 0).default_epsilon(&Marginals::uniform(sources, targets).unwrap()).unwrap()
}

fn of_matrix(cost: &Mat<f64>) -> f64 {
    default_epsilon(&CostMatrix::new(cost.as_ref()).unwrap())
}

fn of_points(x: &Mat<f64>, y: &Mat<f64>) -> f64 {
    default_epsilon(&PointClouds::new(x.as_ref(), y.as_ref()).unwrap())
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
fn it_falls_back_to_the_standard_deviation_and_then_to_one() {
    let identity = Mat::<f64>::identity(10, 10);
    assert_close(&[of_matrix(&identity)], &[0.05 * 0.3], 1e-15, "deviation");
    let offsets = Mat::from_fn(10, 10, |i, j| (i as f64).sqrt() + 0.1 * j as f64);
    assert_eq!([of_matrix(&offsets), of_matrix(&Mat::zeros(3, 3))], [0.05; 2]);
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
    assert_eq!(problem.solve(&<_>::default()).unwrap().epsilon(), 0.05);
}
