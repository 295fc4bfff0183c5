//! Gaussian bridges, Riccati equations and transitions, from dimension 2 to 512, on all cores.
#![expect(clippy::unwrap_used, reason = "a solve that fails must not be timed")]

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sinkbridge::faer::linalg::matmul::matmul;
use sinkbridge::faer::{Accum, Col, Mat, Par};
use sinkbridge::gaussian::{Bridge, Gaussian, GaussianKernel};
use sinkbridge::kernels::{Compose, FiniteKernel};
use sinkbridge::riccati::{RiccatiEquation, RiccatiMap, solve_discrete_lyapunov};

use sinkbridge::dense::gram;
use sinkbridge::sde::LinearSde;

/// Entries of variance 1/`columns`.
fn random(rows: usize, columns: usize, rng: &mut ChaCha8Rng) -> Mat<f64> {
    let reach = (3.0 / columns as f64).sqrt();
    Mat::from_fn(rows, columns, |_, _| rng.random_range(-reach..reach))
}

fn closed_forms(criterion: &mut Criterion) {
    let (rng, par) = (&mut ChaCha8Rng::seed_from_u64(0), Par::rayon(0));
    let mut group = criterion.benchmark_group("closed form");
    group.sample_size(10);
    for size in [2, 8, 32, 128, 512] {
        let mut time = |name: &str, work: &dyn Fn()| {
            group.bench_function(BenchmarkId::new(name, size), |bencher| bencher.iter(work));
        };
        let [sigma, sigma_bar] = [(); 2].map(|()| gram(random(size, 2 * size, rng).as_ref(), par));
        let law = |covariance: &Mat<f64>| {
            Gaussian::new(Col::zeros(size).as_ref(), covariance.as_ref()).unwrap()
        };
        let brownian = GaussianKernel::brownian(size, 0.5).unwrap();
        let bridge = || Bridge::new(&law(&sigma), &law(&sigma_bar), &brownian, par).unwrap();
        let solved = bridge();
        time("bridge", &|| drop(bridge()));
        time("jump to a step", &|| drop(solved.iterate(1000).unwrap()));
        time("fixed point", &|| drop(RiccatiMap::new(sigma.as_ref(), par).unwrap().fixed_point()));

        let inputs = size.div_ceil(4);
        let (a, b, r) =
            (random(size, size, rng), random(size, inputs, rng), Mat::identity(inputs, inputs));
        let (unstable, stable) = (&a * 1.1, &a * 0.5);
        let equation = RiccatiEquation {
            a: unstable.as_ref(),
            b: b.as_ref(),
            q: sigma.as_ref(),
            r: r.as_ref(),
            s: None,
        };
        let diffusion =
            LinearSde::new(size, a, Col::zeros(size), law(&sigma).covariance().clone()).unwrap();
        time("transition", &|| drop(diffusion.transition_on(0.0, 1.0, par).unwrap()));
        time("discrete Riccati", &|| drop(equation.solve_discrete(par).unwrap()));
        time("discrete Lyapunov", &|| {
            drop(solve_discrete_lyapunov(stable.as_ref(), sigma.as_ref(), par).unwrap())
        });
    }
}

/// The composition of two finite kernels, which runs on one thread, beside a plain product. At the lower temperature most chances underflow.
fn composition(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("composition");
    group.sample_size(10);
    for (size, temperature) in [(200, 0.1), (200, 1e-4), (1000, 0.1), (1000, 1e-4)] {
        let costs = Mat::from_fn(size, size, |i, j| ((i as f64 - j as f64) / size as f64).powi(2));
        let (kernel, mut product) =
            (FiniteKernel::from_cost(&costs, temperature).unwrap(), costs.clone());
        let case = |name| BenchmarkId::new(name, format!("{size} at {temperature}"));
        group
            .bench_function(case("then"), |bencher| bencher.iter(|| kernel.then(&kernel).unwrap()));
        group.bench_function(case("product"), |bencher| {
            bencher.iter(|| matmul(&mut product, Accum::Replace, &costs, &costs, 1.0, Par::Seq))
        });
    }
}

criterion_group!(benches, closed_forms, composition);
criterion_main!(benches);
