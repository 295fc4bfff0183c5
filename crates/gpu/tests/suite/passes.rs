//! Single passes, against those of the tiled geometry.

use sinkbridge_gpu::sinkhorn::{
    Backend, CostMatrix, Costs, Geometry, Iterate, Metric, MetricClouds, Tiled,
};

use crate::problems::{assert_close, cloud, flat, gpu, matrix, weights};

/// Compares the exact pass of `geometry`, and the pass of an iteration.
fn compare(geometry: &mut dyn Geometry, costs: &dyn Costs, epsilon: f64, tilt: f64) {
    let (sources, targets) = costs.shape();
    let (a, b) = (weights(1, sources), weights(2, targets));
    let g =
        Vec::from_iter(flat(cloud(3, targets, 1, 0.0).as_ref()).iter().map(|g| 3.0 * epsilon * g));
    let mut iterate = Iterate::new(epsilon, [&a, &b], &g);
    iterate.tilt = tilt;
    let expected = Tiled::new(costs, 0).exact_pass(iterate).unwrap();

    let found = geometry.exact_pass(iterate).unwrap();
    assert_close(&found.source_potential, &expected.source_potential, 1e-12);
    assert_close(&found.sums.columns, &expected.sums.columns, 1e-12);
    assert_close(&[found.sums.transport_cost], &[expected.sums.transport_cost], 1e-12);
    assert_close(&[found.sums.source_value], &[expected.sums.source_value], 1e-12);
    let found = geometry.pass(iterate).unwrap();
    assert_close(&found.columns, &expected.sums.columns, 2e-5);
    assert_close(&[found.source_value], &[expected.sums.source_value], 2e-5);
}

#[test]
fn clouds_of_odd_sizes_agree_under_each_metric() {
    let Some(gpu) = gpu() else { return };
    for metric in [Metric::SquaredEuclidean, Metric::Euclidean, Metric::Manhattan] {
        for (sources, targets, dimension) in
            [(1, 1, 1), (1, 70, 2), (63, 1, 3), (65, 129, 16), (130, 611, 17), (67, 64, 50)]
        {
            let (x, y) = (cloud(4, sources, dimension, 0.0), cloud(5, targets, dimension, 1.0));
            let costs = MetricClouds::new(&x, &y, metric.clone()).unwrap();
            for (gpu, tilt) in
                [(gpu.clone(), 0.0), (gpu.clone(), 0.3), (gpu.clone().without_float64(), 0.3)]
            {
                compare(
                    gpu.between_clouds(costs.clone()).as_mut(),
                    &costs,
                    0.3 * dimension as f64,
                    tilt,
                );
            }
        }
    }
}

#[test]
fn clouds_far_from_the_origin_keep_their_digits() {
    let Some(gpu) = gpu() else { return };
    for metric in [Metric::SquaredEuclidean, Metric::Euclidean, Metric::Manhattan] {
        let costs = MetricClouds::new(cloud(6, 90, 3, 1e9), cloud(7, 70, 3, 1e9), metric).unwrap();
        compare(gpu.between_clouds(costs.clone()).as_mut(), &costs, 0.5, 0.0);
    }
}

#[test]
fn units_beyond_the_range_of_f32_change_nothing() {
    let Some(gpu) = gpu() else { return };
    for unit in [1e-60, 1e60] {
        let (x, y) = (unit * cloud(6, 90, 3, 0.0), unit * cloud(7, 70, 3, 1.0));
        let clouds = MetricClouds::new(&x, &y, Metric::SquaredEuclidean).unwrap();
        compare(gpu.between_clouds(clouds.clone()).as_mut(), &clouds, unit * unit, 0.0);
        let entries = unit * matrix(8, (70, 90), 2.0);
        let costs = CostMatrix::new(&entries).unwrap();
        compare(gpu.over_rows(&costs).as_mut(), &costs, unit, 0.0);
    }
}

#[test]
fn matrices_with_forbidden_pairs_agree() {
    let Some(gpu) = gpu() else { return };
    for shape in [(1, 1), (5, 131), (131, 5), (129, 200)] {
        let entries = matrix(8, shape, -3.0);
        let costs = CostMatrix::new(&entries).unwrap();
        for (gpu, tilt) in
            [(gpu.clone(), 0.0), (gpu.clone(), 0.3), (gpu.clone().without_float64(), 0.0)]
        {
            compare(gpu.over_rows(&costs).as_mut(), &costs, 0.2, tilt);
        }
    }
}

/// On a software adapter these have two blocks on each side.
#[test]
fn problems_of_several_blocks_agree() {
    let Some(gpu) = gpu() else { return };
    let costs = MetricClouds::new(
        cloud(9, 401, 770, 0.0),
        cloud(10, 450, 770, 0.1),
        Metric::SquaredEuclidean,
    )
    .unwrap();
    compare(gpu.between_clouds(costs.clone()).as_mut(), &costs, 40.0, 0.0);
    let entries = matrix(11, (2051, 2100), 0.0);
    let costs = CostMatrix::new(&entries).unwrap();
    compare(gpu.over_rows(&costs).as_mut(), &costs, 0.2, 0.0);
}
