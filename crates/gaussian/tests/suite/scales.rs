//! Coordinates in very different units, and results near the ends of the range of `f64`.

use faer::{Col, Mat, MatRef, Par, mat};
use sinkbridge_gaussian::{
    Bridge, BridgeFamily, Error, Gaussian, GaussianKernel, barycenter, geometric_mean,
};
use sinkbridge_kernels::Conjugate;

use crate::models::{centred, law};

/// Asserts that each entry has its own 13 digits.
#[track_caller]
fn assert_digits(got: MatRef<'_, f64>, want: MatRef<'_, f64>) {
    let gap = Mat::from_fn(want.nrows(), want.ncols(), |i, j| {
        (got[(i, j)] - want[(i, j)]).abs() - 1e-13 * want[(i, j)].abs()
    });
    assert!(
        gap.col_iter().all(|column| column.iter().all(|&gap| gap <= 0.0)),
        "{got:?} is not {want:?}"
    );
}

fn kernel(gain: Mat<f64>, noise: Mat<f64>) -> GaussianKernel {
    GaussianKernel::new(Col::zeros(gain.nrows()).as_ref(), gain.as_ref(), noise.as_ref()).unwrap()
}

fn bridge(source: &Gaussian, target: &Gaussian, variance: f64) -> Bridge {
    let reference = GaussianKernel::brownian(source.dimension(), variance).unwrap();
    Bridge::new(source, target, &reference, Par::Seq).unwrap()
}

/// A law with these deviations, whose correlations are powers of `ratio`.
fn in_units(deviations: &[f64], ratio: f64) -> Gaussian {
    let size = deviations.len();
    centred(Mat::from_fn(size, size, |i, j| {
        deviations[i] * deviations[j] * ratio.powi(i.abs_diff(j) as i32)
    }))
}

#[test]
fn a_bridge_does_not_depend_on_the_order_of_the_coordinates() {
    // From arithmetic with 120 digits.
    let want = mat![[0.6208805277218644, -6.1044026386093215e-09], [-6.1044026386093215e-09, 1.0]];
    for (deviations, want) in
        [([1.0, 1e8], want.as_ref()), ([1e8, 1.0], want.reverse_rows_and_cols())]
    {
        let found = bridge(&in_units(&deviations, 0.5), &in_units(&deviations, -0.3), 1.0);
        assert_digits(found.kernel().gain(), want);
        assert_digits(found.kernel().noise().matrix(), want);
        assert_digits(found.iterate(u64::MAX - 1).unwrap().noise().matrix(), want);
    }
    let thin = in_units(&[1e-8, 1.0], 0.5);
    let found = bridge(&thin, &thin, 1.0);
    assert_digits(found.reverse_kernel().unwrap().gain(), found.kernel().gain());
}

#[test]
fn a_law_in_mixed_units_is_its_own_image_and_mean() {
    let [graded, other] = [[1e-4, 1.0, 1e4], [1e4, 1e-4, 1.0]].map(|units| in_units(&units, 0.5));
    assert!(
        (graded.monge_map(&graded).unwrap().gain() - Mat::<f64>::identity(3, 3)).norm_max() < 1e-14
    );
    assert!(graded.wasserstein_squared(&graded).unwrap() < 1e-20);
    let centre = barycenter(&[graded.clone(), graded.clone(), graded.clone()], None).unwrap();
    assert_digits(centre.covariance().matrix(), graded.covariance().matrix());
    let [one_way, other_way] = [[&graded, &other], [&other, &graded]]
        .map(|[first, second]| geometric_mean(first.covariance(), second.covariance()).unwrap());
    assert_digits(one_way.matrix(), other_way.matrix());
}

#[test]
fn the_rank_of_the_limit_does_not_depend_on_units() {
    let family = |source: &Gaussian, target: &Gaussian| {
        let reference = GaussianKernel::brownian(source.dimension(), 1.0).unwrap();
        BridgeFamily::new(source, target, &reference, Par::Seq).unwrap()
    };
    let (wide, identity) = (in_units(&[1e4, 1e-4], 0.0), Mat::identity(2, 2));
    assert_digits(family(&wide, &wide).zero_noise_limit().unwrap().gain(), identity.as_ref());
    assert_digits(family(&wide, &wide).noise_slope().unwrap().matrix(), identity.as_ref());

    let [first, second] = [[1.0, 2.0, 2.0], [2.0, -1.0, 0.0]]
        .map(|line| centred(Mat::from_fn(3, 3, |i, j| line[i] * line[j])));
    let independent = family(&first, &second).zero_noise_limit().unwrap();
    assert_eq!(independent.gain().norm_max(), 0.0);
    assert_digits(independent.noise().matrix(), second.covariance().matrix());
}

#[test]
fn the_bayes_map_keeps_its_digits_at_every_noise() {
    let (gain, prior) = (mat![[1.0, 2.0], [3.0, 1.0]], in_units(&[1.0, 1.0], 0.0));
    for sharp in [1e-16, 1e-30] {
        let back = kernel(gain.clone(), mat![[1.0, 0.0], [0.0, sharp]]).conjugate(&prior).unwrap();
        assert_digits(back.gain(), (mat![[-5.0, 13.0], [15.0, -4.0]] / 35.0).as_ref());
    }
    for blunt in [1e16, 1e32] {
        let back = kernel(mat![[1.0]], mat![[blunt]]).conjugate(&centred(mat![[1.0]])).unwrap();
        assert_digits(back.gain(), mat![[1.0 / blunt]].as_ref());
    }
    let exact = kernel(gain, Mat::zeros(2, 2)).conjugate(&in_units(&[1.0, 3.0], 0.5)).unwrap();
    assert_eq!(exact.noise().matrix().norm_max(), 0.0);
}

#[test]
fn thin_laws_have_a_barycenter() {
    let laws =
        [mat![[1.0, 0.0], [0.0, 1e-8]], mat![[1.01e-6, 1e-3], [1e-3, 1.0 + 1e-8]]].map(centred);
    let (centre, whole) =
        (barycenter(&laws, None).unwrap(), laws[0].wasserstein_squared(&laws[1]).unwrap());
    for law in &laws {
        assert!((centre.wasserstein_squared(law).unwrap() - whole / 4.0).abs() < 1e-14);
    }
}

#[test]
fn extreme_figures_are_numbers_or_errors() {
    let scalar = |mean, variance: f64| law(&[mean], mat![[variance]]);
    let far = bridge(&scalar(1e200, 1.0), &scalar(0.0, 1.0), 1.0);
    assert!(
        far.iterate_entropy_bound(1000).unwrap() < 1e-300
            && far.iterate_wasserstein_bound(1000, 2.0).unwrap() < 1e-200
    );
    assert!(matches!(far.iterate_entropy_bound(1), Err(Error::Overflow { .. })));
    assert_eq!(
        bridge(&scalar(0.0, 1.0), &scalar(0.0, 1e-160), 1e160).iterate_entropy_bound(3),
        Ok(0.0)
    );

    let near = bridge(&scalar(0.0, 1.0), &scalar(0.0, 2.0 + 1e-8), 1.0);
    assert!((near.entropy().unwrap() / (1e-16 / 12.0) - 1.0).abs() < 1e-6);
    let [potential, _] = near.potentials().unwrap();
    assert!(matches!(potential.values(mat![[1e300]].as_ref()), Err(Error::Overflow { .. })));
}
