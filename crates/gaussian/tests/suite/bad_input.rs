use faer::{Mat, Par, col, mat};
use sinkbridge_gaussian::{
    Bridge, ComponentBridges, Covariance, CovarianceBounds, Error, Gaussian, GaussianKernel,
    LogConcave, Mixture, MixtureCoupling, barycenter, geometric_mean,
};
use sinkbridge_golden::assert_refused;
use sinkbridge_golden::models::mixture;
use sinkbridge_kernels::{Compose, Conjugate, MarkovKernel, Measure, Transition};

use crate::models::{Random, centred};

#[test]
fn a_bad_covariance_is_named_with_its_fault() {
    let covariance = |matrix: Mat<f64>| Covariance::new("sigma", matrix.as_ref());
    assert_refused(covariance(mat![[1.0, 0.5], [0.4, 1.0]]), "sigma is not symmetric");
    assert_refused(covariance(mat![[1.0, 2.0], [2.0, 1.0]]), "sigma is not positive semi-definite");
    assert_refused(covariance(mat![[f64::NAN]]), "sigma has NaN at [0, 0]");
    assert_refused(covariance(Mat::zeros(2, 3)), "sigma is 2 x 3");
    assert_refused(covariance(Mat::zeros(0, 0)), "sigma is empty");
    assert_refused(GaussianKernel::brownian(2, -1.0), "tau is -1.0");
    assert!(covariance(mat![[1.0, 1.0 + 1e-15], [1.0, 1.0 - 1e-15]]).is_ok());
}

#[test]
fn dimensions_must_fit() {
    let random = &mut Random::new(0);
    let (two, three, kernel) = (random.law(2, 1.0), random.law(3, 1.0), random.kernel(2, 3, 1.0));
    let dimensions = |name| format!("the number of dimensions of {name} is");
    assert_refused(
        Gaussian::new(col![0.0].as_ref(), two.covariance().matrix()),
        &dimensions("the mean"),
    );
    assert_refused(
        GaussianKernel::new(two.mean(), kernel.gain(), two.covariance().matrix()),
        "beta is 3 x 2",
    );
    assert_refused(kernel.transport(&three), &dimensions("the law"));
    assert_refused(kernel.conjugate(&three), &dimensions("prior"));
    assert_refused(kernel.then(&kernel), &dimensions("the next kernel"));
    assert_refused(two.relative_entropy(&three), &dimensions("reference"));
    assert_refused(two.wasserstein_squared(&three), &dimensions("other"));
    assert_refused(two.log_density(Mat::zeros(1, 3).as_ref()), "points is 1 x 3");
    assert_refused(Bridge::new(&two, &two, &kernel, Par::Seq), &dimensions("the target"));
    assert_refused(barycenter(&[two.clone(), three.clone()], None), &dimensions("a law"));
    assert_refused(Mixture::new(&[1.0, 1.0], vec![two, three]), &dimensions("a component"));
    assert_refused(barycenter(&[], None), "laws is empty");
}

#[test]
fn what_needs_an_inverse_says_so() {
    let (point, standard) = (centred(mat![[0.0]]), centred(mat![[1.0]]));
    let brownian = |variance| GaussianKernel::brownian(1, variance).unwrap();
    assert_refused(Bridge::new(&standard, &standard, &brownian(0.0), Par::Seq), "tau is singular");
    let bridge = Bridge::new(&standard, &point, &brownian(1.0), Par::Seq).unwrap();
    assert_refused(bridge.potentials(), "sigma_bar is singular");
    assert_refused(bridge.iterate(2), "sigma_bar is singular");
    assert_refused(bridge.iterate_entropy_bound(0), "sweeps is 0");
    assert_refused(point.log_density(mat![[0.0]].as_ref()), "the covariance is singular");
    assert_refused(point.monge_map(&standard), "the covariance of the source is singular");
    assert_refused(
        geometric_mean(point.covariance(), point.covariance()),
        "each matrix is singular",
    );

    let crossed = CovarianceBounds {
        lower: brownian(2.0).noise().clone(),
        upper: standard.covariance().clone(),
    };
    assert_refused(LogConcave::new(crossed.clone(), crossed, brownian(1.0)), "the lower bound");
}

#[test]
fn an_overflow_is_an_error() {
    let huge = centred(mat![[1e300]]);
    let tiny = GaussianKernel::brownian(1, 1e-300).unwrap();
    assert!(matches!(Bridge::new(&huge, &huge, &tiny, Par::Seq), Err(Error::Overflow { .. })));
    let steep =
        GaussianKernel::new(col![0.0].as_ref(), mat![[1e200]].as_ref(), mat![[1.0]].as_ref())
            .unwrap();
    assert!(matches!(steep.transport(&huge), Err(Error::Overflow { .. })));
    assert_refused(huge.sample_points(usize::MAX, &mut Random::new(0).0), "the sample would take");
}

#[test]
fn points_that_leave_the_range_are_refused() {
    let (far, rng) = (mat![[1e200]], &mut Random::new(0).0);
    let steep =
        GaussianKernel::new(col![0.0].as_ref(), far.as_ref(), mat![[1.0]].as_ref()).unwrap();
    let errors = [
        steep.means(far.as_ref()).err(),
        steep.step_points(far.as_ref(), rng).err(),
        steep.step(&col![1e200], rng).err(),
        centred(mat![[1e-200]]).score(far.as_ref()).err(),
    ];
    assert_eq!(errors.map(|error| matches!(error, Some(Error::Overflow { .. }))), [true; 4]);
}

#[test]
fn a_bridge_takes_only_its_own_kernel() {
    let random = &mut Random::new(0);
    let (source, target, reference) =
        (random.law(3, 2.0), random.law(2, 2.0), random.kernel(3, 2, 2.0));
    let with = |other: &Gaussian, noise: &GaussianKernel| {
        let kernel = Bridge::new(other, &target, noise, Par::Seq)?.kernel().clone();
        Bridge::with_kernel(source.clone(), target.clone(), reference.clone(), kernel, Par::Seq)
    };
    with(&source, &reference).unwrap();
    assert_refused(with(&random.law(3, 2.0), &reference), "the kernel does not fit");
    assert_refused(with(&source, &random.kernel(3, 2, 2.0)), "the kernel does not fit");
}

#[test]
fn a_coupling_of_mixtures_takes_only_its_own_parts() {
    let law = mixture(&[(1.0, -2.0, 0.3), (3.0, 1.0, 0.5)]);
    let (reference, weights) =
        (GaussianKernel::brownian(1, 1.0).unwrap(), mat![[0.25, 0.0], [0.0, 0.75]]);
    let parts = ComponentBridges::new(&law, &law, &reference, Par::Seq).unwrap();
    let coupling = parts.couple(weights.as_ref()).unwrap();
    let with = |order: [usize; 4], cost_factor: f64, weights: &Mat<f64>| {
        let bridges = order.map(|index| coupling.components().nth(index).unwrap().1.clone());
        let (ends, costs) = ([law.clone(), law.clone()], coupling.costs() * cost_factor);
        MixtureCoupling::from_parts(ends, bridges.into(), costs, weights.clone())
    };
    with([0, 1, 2, 3], 1.0, &weights).unwrap();
    assert_refused(with([0, 2, 1, 3], 1.0, &weights), "a bridge does not fit");
    assert_refused(with([0, 1, 2, 3], 2.0, &weights), "a cost does not fit");
    assert_refused(with([0, 1, 2, 3], 1.0, &Mat::full(2, 2, 0.25)), "the marginal error of lambda");
}
