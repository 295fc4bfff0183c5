use faer::{Mat, Par, mat};
use proptest::prelude::*;
use sinkbridge_gaussian::{Bridge, CovarianceBounds, GaussianKernel, LogConcave};
use sinkbridge_golden::{assert_close, assert_matrices_close, seeded};
use sinkbridge_kernels::{Conjugate, MarkovKernel, Measure, Product};

use crate::models::{Random, assert_kernels_close, assert_laws_close, centred};

fn random_bridge(seed: u64, [d, e]: [usize; 2], decades: f64) -> Bridge {
    let random = &mut Random::new(seed);
    Bridge::new(
        &random.law(d, decades),
        &random.law(e, decades),
        &random.kernel(d, e, decades),
        Par::Seq,
    )
    .unwrap()
}

fn shape() -> impl Strategy<Value = [usize; 2]> {
    [1..6usize, 1..6usize]
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn g5_the_bridge_has_the_marginals_and_is_its_own_bridge(seed: u64, shape in shape(), decades in 0.0..4.0) {
        let bridge = random_bridge(seed, shape, decades);
        let (mu, eta, kernel) = (bridge.source(), bridge.target(), bridge.kernel());
        assert_laws_close(&kernel.transport(mu).unwrap(), eta, 1e-12);
        assert_kernels_close(&bridge.reverse_kernel().unwrap(), &kernel.conjugate(mu).unwrap(), 1e-9);
        assert_kernels_close(Bridge::new(mu, eta, kernel, Par::Seq).unwrap().kernel(), kernel, 1e-9);

        let reference = bridge.reference().product(mu).unwrap();
        let want = bridge.coupling().unwrap().relative_entropy(&reference).unwrap();
        assert_close(&[bridge.entropy().unwrap()], &[want], 1e-11 * (1.0 + want), "G7");
    }

    #[test]
    fn g8_the_potentials_give_the_density(seed: u64, shape in shape()) {
        let bridge = random_bridge(seed, shape, 2.0);
        let pair = Random::new(!seed).matrix(1, shape[0] + shape[1]);
        let (x, y) = pair.split_at_col(shape[0]);
        let [u, v] = bridge.potentials().unwrap();
        let density = |joint: sinkbridge_gaussian::GaussianJoint| joint.stacked().log_density(pair.as_ref()).unwrap()[0];
        let log_kernel = density(bridge.reference().product(bridge.source()).unwrap()) - bridge.source().log_density(x).unwrap()[0];
        let got = log_kernel - u.values(x).unwrap()[0] - v.values(y).unwrap()[0];
        assert_close(&[got], &[density(bridge.coupling().unwrap())], 1e-10, "log density");
    }

    #[test]
    fn g9_the_jump_is_the_repeated_bayes_map(seed: u64, shape in shape(), decades in 0.0..6.0, step in 0..30usize) {
        let bridge = random_bridge(seed, shape, decades);
        let want = bridge.iterates().nth(step).unwrap().unwrap();
        assert_kernels_close(&bridge.iterate(step as u64).unwrap(), &want, 1e-8);
    }

    #[test]
    fn g10_the_errors_lie_under_their_bounds(seed: u64, shape in shape(), decades in 0.0..8.0, power in 0..12u32) {
        let (bridge, sweeps) = (random_bridge(seed, shape, decades), 3u64.pow(power));
        let (limit, step) = (bridge.coupling().unwrap(), bridge.iterate(2 * sweeps).unwrap());
        let coupling = step.product(bridge.source()).unwrap();
        let entropy = coupling.relative_entropy(&limit).unwrap();
        prop_assert!(entropy <= bridge.entropy_bound(sweeps).unwrap() + 1e-14);
        let distance = coupling.stacked().wasserstein_squared(limit.stacked()).unwrap().sqrt();
        let bound = bridge.wasserstein_bound(sweeps, 2.0).unwrap();
        prop_assert!(distance <= bound + 1e-8);
        let others = [1.0, 5.0].map(|order| bridge.wasserstein_bound(sweeps, order).unwrap());
        assert_close(&others, &[bound, 2.0 * bound], 1e-15 * bound + 1e-150, "other orders");
    }

    #[test]
    fn singular_marginals_are_met(seed: u64, [d, e] in shape(), ranks in [0..5usize, 0..5usize], decades in 0.0..8.0) {
        let random = &mut Random::new(seed);
        let (mu, eta) = (random.singular_law(d, ranks[0]), random.singular_law(e, ranks[1]));
        let bridge = Bridge::new(&mu, &eta, &random.kernel(d, e, decades), Par::Seq).unwrap();
        assert_laws_close(&bridge.kernel().transport(&mu).unwrap(), &eta, 1e-11);
        assert_laws_close(&bridge.reverse_kernel().unwrap().transport(&eta).unwrap(), &mu, 1e-11);
        prop_assert_eq!(bridge.entropy().unwrap().is_finite(), eta.covariance().is_definite());
    }

    #[test]
    fn l2_the_envelopes_are_gaussian_iterates_with_crossed_bounds(seed: u64, [d, e] in shape()) {
        let random = &mut Random::new(seed);
        let reference = random.kernel(d, e, 1.0);
        let [source, target] = [d, e].map(|size| {
            let lower = random.covariance(size, 1.0);
            [centred(lower.clone()), centred(lower + random.covariance(size, 1.0))]
        });
        let [from, to] = [&source, &target].map(|[lower, upper]| CovarianceBounds { lower: lower.covariance().clone(), upper: upper.covariance().clone() });
        let theory = LogConcave::new(from, to, reference.clone()).unwrap();
        let (sixth, limit) = (theory.envelopes().nth(6).unwrap().unwrap(), theory.bridge_envelope().unwrap());
        for (side, at_six, in_limit) in [(0, sixth.lower, limit.lower), (1, sixth.upper, limit.upper)] {
            let bridge = Bridge::new(&source[1 - side], &target[side], &reference, Par::Seq).unwrap();
            assert_matrices_close(at_six.matrix(), bridge.iterate(6).unwrap().noise().matrix(), 1e-12);
            assert_matrices_close(in_limit.matrix(), bridge.iterate(1 << 40).unwrap().noise().matrix(), 1e-12);
        }
    }
}

#[test]
fn unit_noise_between_standard_laws_has_the_golden_section() {
    let standard = centred(mat![[1.0]]);
    let bridge =
        Bridge::new(&standard, &standard, &GaussianKernel::brownian(1, 1.0).unwrap(), Par::Seq)
            .unwrap();
    let got = [bridge.cross_covariance().unwrap()[(0, 0)], bridge.correlations().unwrap()[0]];
    assert_close(&got, &[0.618_033_99; 2], 1e-8, "Cov(Y, X)");
}

#[test]
fn the_rate_is_sharp_and_the_bounds_decay_at_it() {
    let bridge = random_bridge(3, [3, 3], 1.0);
    let error = |sweeps: u64| {
        (bridge.iterate(2 * sweeps).unwrap().noise().matrix() - bridge.kernel().noise().matrix())
            .norm_l2()
    };
    let sweeps = (1e-8f64.ln() / bridge.rate().unwrap().ln()) as u64;
    let bounds = [sweeps, sweeps + 1].map(|sweeps| bridge.entropy_bound(sweeps).unwrap());
    assert_close(
        &[error(sweeps + 1) / error(sweeps), bounds[1] / bounds[0]],
        &[bridge.rate().unwrap(); 2],
        1e-4,
        "δ",
    );
}

#[test]
fn a_large_bridge_meets_its_equation_by_both_routes() {
    for decades in [0.5, 5.0] {
        let random = &mut Random::new(4);
        let (mu, eta) = (random.law(150, decades), random.law(150, decades));
        let bridge =
            Bridge::new(&mu, &eta, &GaussianKernel::brownian(150, 0.5).unwrap(), Par::Seq).unwrap();
        let noise: Mat<f64> = bridge.kernel().noise().matrix().to_owned();
        let left = &noise * mu.covariance().matrix() * &noise * 4.0 + &noise;
        assert_matrices_close(left.as_ref(), eta.covariance().matrix(), 1e-11);
        assert_laws_close(&bridge.reverse_kernel().unwrap().transport(&eta).unwrap(), &mu, 1e-12);
    }
}
