use faer::{Mat, Par, mat};
use sinkbridge_gaussian::{ComponentBridges, GaussianKernel, Mixture};
use sinkbridge_golden::assert_close;
use sinkbridge_golden::models::mixture;
use sinkbridge_kernels::{Coupling, Sample, Transition};

use crate::models::{Random, law};

fn bridges() -> ComponentBridges {
    let source = mixture(&[(1.0, -1.0, 1.0), (3.0, 1.0, 0.25)]);
    let target = mixture(&[(1.0, 0.0, 0.5), (1.0, 4.0, 2.0)]);
    ComponentBridges::new(&source, &target, &GaussianKernel::brownian(1, 1.0).unwrap(), Par::Seq)
        .unwrap()
}

#[test]
fn the_density_is_the_weighted_sum_even_far_out() {
    let mixture = mixture(&[(1.0, 0.0, 1.0), (3.0, 2.0, 1.0)]);
    let peak = -0.5 * std::f64::consts::TAU.ln();
    let want = [peak - 0.5, peak - 5000.0 + 0.75f64.ln()];
    assert_close(&mixture.log_density(mat![[1.0], [102.0]].as_ref()).unwrap(), &want, 1e-12, "log");
}

#[test]
fn the_score_is_right_or_refused_far_out() {
    let component = |mean| law(&[mean, 0.0], Mat::identity(2, 2));
    let mixture = Mixture::new(&[1.0, 1.0], vec![component(-1.0), component(1.0)]).unwrap();
    let score = |height| mixture.score(mat![[0.0, height]].as_ref());
    // Both components have the score −y along the second axis.
    for height in [1.0, 1e6, 1e8, 1e9, 1e100] {
        assert_close(&[score(height).unwrap()[(0, 1)] / height], &[-1.0], 1e-15, "score");
    }
    assert!(score(1e200).unwrap_err().to_string().starts_with("the distance to the mixture"));
}

#[test]
fn pairs_and_the_kernel_have_the_moments_of_the_coupling() {
    const DRAWS: usize = 60_000;
    let coupling = bridges().couple(mat![[0.2, 0.05], [0.3, 0.45]].as_ref()).unwrap();
    let product = |(weight, bridge): (f64, &sinkbridge_gaussian::Bridge)| {
        weight
            * (bridge.cross_covariance().unwrap()[(0, 0)]
                + bridge.source().mean()[0] * bridge.target().mean()[0])
    };
    let want = [0.5, 2.0, 9.25, coupling.components().map(product).sum()];

    let rng = &mut Random::new(1).0;
    let drawn = coupling.sample_pairs(DRAWS, rng).unwrap();
    let step = |_| {
        let start = coupling.source().sample(rng);
        (start.clone(), coupling.step(&start, rng).unwrap())
    };
    for pairs in [drawn, (0..DRAWS).map(step).collect()] {
        let mean = |term: fn(f64, f64) -> f64| {
            pairs.iter().map(|(x, y)| term(x[0], y[0])).sum::<f64>() / DRAWS as f64
        };
        assert_close(
            &[mean(|x, _| x), mean(|_, y| y), mean(|x, y| x * y)],
            &[want[0], want[1], want[3]],
            0.04,
            "moment",
        );
        assert_close(&[mean(|_, y| y * y)], &[want[2]], 0.2, "second moment");
    }
}

#[test]
fn weights_must_have_the_marginals() {
    let error = bridges().couple(Mat::full(2, 2, 0.25).as_ref()).unwrap_err();
    assert!(error.to_string().starts_with("the marginal error of lambda is 0.5"), "{error}");
}
