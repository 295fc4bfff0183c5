//! Products, maps and gradients, against those that the CPU finds from the same solution.

use sinkbridge_gpu::sinkhorn::{
    CostMatrix, Costs, Error, Metric, MetricClouds, OnDevice, Options, Penalty, Side, Solution,
    solve,
};

use crate::problems::{METRICS, assert_close, cloud, devices, flat, matrix, uneven};

fn solved(costs: &dyn Costs, penalty: Penalty) -> Solution {
    solve(costs, &uneven(costs.shape(), penalty), &Options::default()).unwrap()
}

/// Both products with the plan, and the conditional means, of 67 columns. A sweep takes only 64.
fn sums(solution: &Solution, costs: &dyn Costs) -> [Vec<f64>; 3] {
    let (u, v) = (cloud(1, costs.shape().0, 67, 0.0), cloud(2, costs.shape().1, 67, 0.0));
    let plan = solution.plan(costs).unwrap();
    [plan.apply(&v), plan.apply_transpose(&u), solution.conditional(Side::Target).means(costs, &v)]
        .map(|product| flat(product.unwrap().as_ref()))
}

fn assert_all_close<const N: usize>(found: [Vec<f64>; N], expected: [Vec<f64>; N], tolerance: f64) {
    found
        .iter()
        .zip(&expected)
        .for_each(|(found, expected)| assert_close(found, expected, tolerance));
}

fn gradients(solution: &Solution, costs: &MetricClouds) -> [Vec<f64>; 2] {
    costs.gradients(solution).unwrap().map(|gradient| flat(gradient.as_ref()))
}

#[test]
fn products_and_gradients_agree_under_each_metric() {
    for device in devices() {
        for (metric, dimension) in METRICS.into_iter().zip([66, 3, 17, 5]) {
            // Some points are in both clouds, where a distance has its kink.
            let (x, mut y) = (cloud(3, 101, dimension, 0.0), cloud(4, 135, dimension, 0.5));
            y.subrows_mut(0, 10).copy_from(x.subrows(0, 10));
            let costs = MetricClouds::new(&x, &y, metric).unwrap();
            let placed = costs.clone().on(&device);
            for penalty in [Penalty::EXACT, Penalty { source: 1.0, target: 3.0, relative: true }] {
                let solution = solved(&costs, penalty);
                assert_all_close(sums(&solution, &placed), sums(&solution, &costs), 1e-12);
                assert_all_close(
                    gradients(&solution, &placed),
                    gradients(&solution, &costs),
                    1e-12,
                );
            }
        }
    }
}

#[test]
fn products_with_a_matrix_agree() {
    // The source 3 has no weight, and here no partner either.
    let mut entries = matrix(5, (70, 131), 0.0);
    entries.row_mut(3).fill(f64::INFINITY);
    let costs = CostMatrix::new(&entries).unwrap();
    let solution = solved(&costs, Penalty::EXACT);
    for device in devices() {
        assert_all_close(
            sums(&solution, &OnDevice::new(costs, &device).unwrap()),
            sums(&solution, &costs),
            1e-12,
        );
    }
}

/// On a software adapter these clouds have two blocks each.
#[test]
fn gradients_over_several_blocks_agree() {
    let costs =
        MetricClouds::new(cloud(6, 1090, 80, 0.0), cloud(7, 1100, 80, 0.1), Metric::default())
            .unwrap();
    for device in devices().iter().take(1) {
        let solution = solved(&costs, Penalty::EXACT);
        assert_all_close(
            gradients(&solution, &costs.clone().on(device)),
            gradients(&solution, &costs),
            1e-12,
        );
    }
}

#[test]
fn new_points_have_the_same_maps_and_potentials() {
    for device in devices() {
        for offset in [0.0, 1e6] {
            let costs =
                MetricClouds::new(cloud(8, 90, 3, 0.0), cloud(9, 70, 3, offset), Metric::default())
                    .unwrap();
            let solution = solved(&costs, Penalty::EXACT);
            let read = |costs: &MetricClouds| {
                let new = costs.for_new_points(2.0 * cloud(10, 33, 3, 0.0), Side::Target).unwrap();
                assert_eq!(new.device().name(), costs.device().name());
                let law = solution.conditional(Side::Target);
                let map = Vec::from_iter(
                    flat(law.map(&new).unwrap().as_ref()).iter().map(|y| y - offset),
                );
                let [by_x, by_y] = gradients(&solution, costs);
                [map, law.potentials(&new).unwrap(), by_x, by_y]
            };
            assert_all_close(read(&costs.clone().on(&device)), read(&costs), 1e-8);
        }
    }
}

#[test]
fn other_costs_than_the_solved_ones_are_refused() {
    let clouds = |seed| {
        MetricClouds::new(cloud(seed, 40, 2, 0.0), cloud(12, 50, 2, 0.0), Metric::default())
            .unwrap()
    };
    let solution = solved(&clouds(11), Penalty::EXACT);
    for device in devices() {
        let other = clouds(13).on(&device);
        assert!(matches!(other.gradients(&solution), Err(Error::CostsChanged)));
        assert!(matches!(
            solution.plan(&other).unwrap().apply(cloud(1, 50, 1, 0.0)),
            Err(Error::CostsChanged)
        ));
    }
}
