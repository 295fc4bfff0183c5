//! One factorisation for every noise, and the limits G11.

use faer::{Col, Mat, Par, Scale};
use sinkbridge_gaussian::{Bridge, BridgeFamily, GaussianKernel};
use sinkbridge_golden::{assert_close, assert_matrices_close};
use sinkbridge_kernels::MarkovKernel;

use crate::models::{Random, assert_kernels_close, assert_laws_close};

fn reference(gain: &Mat<f64>, variance: f64) -> GaussianKernel {
    let noise = Mat::<f64>::identity(gain.nrows(), gain.nrows()) * Scale(variance);
    GaussianKernel::new(Col::zeros(gain.nrows()).as_ref(), gain.as_ref(), noise.as_ref()).unwrap()
}

#[test]
fn the_family_holds_each_bridge_and_tends_to_its_limits() {
    let random = &mut Random::new(1);
    for [d, e] in [[3, 3], [4, 2], [2, 4]] {
        let (mu, eta, gain) = (random.law(d, 1.0), random.law(e, 1.0), random.matrix(e, d));
        let family = BridgeFamily::new(&mu, &eta, &reference(&gain, 1.0), Par::Seq).unwrap();
        for variance in [1e-9, 0.3, 1e9] {
            let want = Bridge::new(&mu, &eta, &reference(&gain, variance), Par::Seq).unwrap();
            assert_kernels_close(family.at(variance).unwrap().kernel(), want.kernel(), 1e-12);
        }

        let (cold, hot) = (family.at(1e-10).unwrap(), family.at(1e10).unwrap());
        let (sharp, blind) =
            (family.zero_noise_limit().unwrap(), family.infinite_noise_limit().unwrap());
        for (got, want) in [(cold.kernel(), &sharp), (hot.kernel(), &blind)] {
            assert!((got.gain() - want.gain()).norm_max() < 1e-8);
            assert!((got.noise().matrix() - want.noise().matrix()).norm_max() < 1e-8);
            assert_laws_close(&want.transport(&mu).unwrap(), &eta, 1e-13);
        }
        match family.noise_slope() {
            Ok(slope) => assert_matrices_close(
                (cold.kernel().noise().matrix() * 1e10).as_ref(),
                slope.matrix(),
                1e-8,
            ),
            Err(error) => assert!(e > d && error.to_string().contains("is singular")),
        }
    }
}

#[test]
fn brownian_bridges_tend_to_the_monge_map_and_its_cost() {
    let random = &mut Random::new(2);
    let (mu, eta) = (random.law(3, 2.0), random.law(3, 2.0));
    let family =
        BridgeFamily::new(&mu, &eta, &GaussianKernel::brownian(3, 1.0).unwrap(), Par::Seq).unwrap();
    assert_kernels_close(&family.zero_noise_limit().unwrap(), &mu.monge_map(&eta).unwrap(), 1e-13);
    let want = mu.wasserstein_squared(&eta).unwrap() / 2.0;
    assert_close(&[family.regularised_cost(1e-14).unwrap()], &[want], 1e-11, "cost");
}
