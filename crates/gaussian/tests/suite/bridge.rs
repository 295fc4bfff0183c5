use faer::{Mat, Par, mat};
use proptest::prelude::*;
use sinkbridge_gaussian::{Bridge, GaussianKernel};
use sinkbridge_golden::{assert_close, assert_matrices_close, seeded};
use sinkbridge_kernels::MarkovKernel;

use crate::models::{Random, assert_laws_close, centred};

fn shape() -> impl Strategy<Value = [usize; 2]> {
    [1..6usize, 1..6usize]
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn singular_marginals_are_met(seed: u64, [d, e] in shape(), ranks in [0..5usize, 0..5usize], decades in 0.0..8.0) {
        let random = &mut Random::new(seed);
        let (mu, eta) = (random.singular_law(d, ranks[0]), random.singular_law(e, ranks[1]));
        let bridge = Bridge::new(&mu, &eta, &random.kernel(d, e, decades), Par::Seq).unwrap();
        assert_laws_close(&bridge.kernel().transport(&mu).unwrap(), &eta, 1e-11);
        assert_laws_close(&bridge.reverse_kernel().unwrap().transport(&eta).unwrap(), &mu, 1e-11);
        prop_assert_eq!(bridge.entropy().unwrap().is_finite(), eta.covariance().is_definite());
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
