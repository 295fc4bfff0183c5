//! The inner loops, on one thread, in pairs per second.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use sinkbridge_simd::{PackedPoints, gibbs_row, scaling_sweep, store_gibbs_row};

fn stored_sweep(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("stored sweep");
    for size in [256, 2048, 8192] {
        let (kernel, weights) = (vec![0.5; size * size], vec![1.0; size]);
        let (mut rows, mut columns) = (weights.clone(), weights.clone());
        group.throughput(Throughput::Elements((size * size) as u64));
        group.bench_function(BenchmarkId::from_parameter(size), |bencher| {
            bencher.iter(|| {
                scaling_sweep(black_box(&kernel), &weights, &weights, 0.0, &mut rows, &mut columns)
            });
        });
    }
}

fn kernel_row(criterion: &mut Criterion) {
    const SIZE: usize = 2048;

    let costs: Vec<f64> = (0..SIZE).map(|j| j as f64 / 64.0).collect();
    let (ones, mut exact, mut stored) = (vec![1.0; SIZE], vec![0.0; SIZE], vec![0.0; SIZE]);
    let mut group = criterion.benchmark_group("kernel row");
    group.throughput(Throughput::Elements(SIZE as u64));
    group.bench_function("f64", |bencher| {
        bencher.iter(|| gibbs_row(&mut exact, &ones, &ones, black_box(&costs), -1.0, 2.0));
    });
    group.bench_function("f32", |bencher| {
        bencher.iter(|| store_gibbs_row(&mut stored, &ones, black_box(&costs), -1.0, 2.0));
    });
}

fn squared_distances(criterion: &mut Criterion) {
    const ROWS: usize = 16;
    const TARGETS: usize = 4096;

    let mut group = criterion.benchmark_group("squared distances");
    group.throughput(Throughput::Elements((ROWS * TARGETS) as u64));
    for dimension in [3, 50] {
        let targets = PackedPoints::new(TARGETS, dimension, |point, axis| (point + axis) as f64);
        let (queries, mut tile) = (vec![0.5; ROWS * dimension], vec![0.0; ROWS * targets.stride()]);
        group.bench_function(BenchmarkId::from_parameter(dimension), |bencher| {
            bencher.iter(|| targets.squared_distances(black_box(&queries), &mut tile));
        });
    }
}

criterion_group!(benches, stored_sweep, kernel_row, squared_distances);
criterion_main!(benches);
