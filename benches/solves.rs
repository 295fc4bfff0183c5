//! Whole solves on uniform clouds, to the default tolerance, on all cores.
#![expect(clippy::unwrap_used, reason = "a solve that fails must not be timed")]

use criterion::{Criterion, criterion_group, criterion_main};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sinkbridge::faer::Mat;
use sinkbridge::sinkhorn::{CostMatrix, Costs, Marginals, Options, PointClouds, solve};

fn solves(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("solve");
    group.sample_size(10);
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for (size, dimension, fraction) in
        [(10, 3, 0.05), (300, 3, 0.05), (2000, 3, 0.01), (2000, 3, 0.001), (4000, 50, 0.01)]
    {
        let mut cloud = || Mat::from_fn(size, dimension, |_, _| rng.random::<f64>());
        let (x, y) = (cloud(), cloud());
        let by_rows = Mat::from_fn(size, size, |j, i| (x.row(i) - y.row(j)).squared_norm_l2());
        let matrix = CostMatrix::new(by_rows.transpose()).unwrap();
        let points = PointClouds::new(x.as_ref(), y.as_ref()).unwrap();
        let marginals = Marginals::uniform(size, size).unwrap();
        let epsilon = Some(fraction * by_rows.sum() / (size * size) as f64);

        let stored = Options::default().memory;
        let routes: [(_, &dyn Costs, _); 3] =
            [("matrix", &matrix, stored), ("points", &points, stored), ("tiles", &points, 0)];
        for (route, costs, memory) in routes {
            let options = Options { epsilon, memory, ..Options::default() };
            group.bench_function(
                format!("{route}/{size} in {dimension}d at {fraction}"),
                |bencher| {
                    bencher.iter(|| solve(costs, &marginals, &options).unwrap());
                },
            );
        }
    }
}

criterion_group!(benches, solves);
criterion_main!(benches);
