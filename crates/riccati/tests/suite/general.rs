use faer::{Mat, Par, Scale, mat};
use sinkbridge_riccati::{Error, GeneralMap};

use crate::support::*;

fn map_of(a: &Matrix, s: &Matrix, r: &Matrix) -> GeneralMap {
    GeneralMap::new(a.as_ref(), s.as_ref(), r.as_ref(), Par::Seq).unwrap()
}

#[test]
fn an_unseen_unstable_mode_has_no_fixed_point() {
    let map = map_of(&(identity(2) * Scale(2.0)), &diagonal(&[1.0, 0.0]), &identity(2));
    assert_eq!(map.fixed_point().unwrap_err(), Error::NoFixedPoint);
    assert!(matches!(map.power(1 << 20), Err(Error::Overflow { .. })));
}

#[test]
fn far_iterates_survive_an_unstable_mode_without_noise() {
    for noise in [0.0, 1e-12] {
        let map =
            map_of(&mat![[1.5, 0.3], [0.2, 0.5]], &identity(2), &(identity(2) * Scale(noise)));
        let mut value = identity(2);
        for n in 1..200 {
            value = map.apply(value.as_ref()).unwrap();
            assert_near(&map.iterate(identity(2).as_ref(), n).unwrap(), &value, 1e-13);
        }
        assert_near(&map.iterate(identity(2).as_ref(), u64::MAX).unwrap(), &value, 1e-13);
    }
    let scalar = map_of(&mat![[2.0]], &mat![[1.0]], &mat![[0.0]]);
    assert_near(&scalar.iterate(identity(1).as_ref(), 1000).unwrap(), &mat![[3.0]], 1e-15);

    // The end of a straight line fitted to n points has the variance 4/n.
    let line =
        map_of(&mat![[1.0, 1.0], [0.0, 1.0]], &diagonal(&[1.0, 0.0]), &diagonal(&[0.0, 0.0]));
    let variance = line.iterate(identity(2).as_ref(), 10u64.pow(15)).unwrap()[(0, 0)];
    assert!((variance / 4e-15 - 1.0).abs() < 1e-11, "{variance}");
}

#[test]
fn a_high_power_keeps_the_digits_of_its_tiny_transition() {
    let zero = diagonal(&[0.0; 9]);
    let power = map_of(&diagonal(&[0.5; 9]), &zero, &identity(9)).power(1001).unwrap();
    assert_eq!(power.transition(), diagonal(&[0.5f64.powi(1001); 9]));
    assert_near(&power.noise().to_owned(), &diagonal(&[4.0 / 3.0; 9]), 1e-15);
}

// The long constants below come from doubling with 1200 bits.

#[track_caller]
fn assert_digits(got: f64, want: f64) {
    assert!((got / want - 1.0).abs() < 1e-11, "{got:e} is not {want:e}");
}

fn scalar_map(a: f64, s: f64, r: f64) -> GeneralMap {
    map_of(&mat![[a]], &mat![[s]], &mat![[r]])
}

/// The matrix with a 1 at (`index`, `index`).
fn only(size: usize, index: usize) -> Matrix {
    Mat::from_fn(size, size, |i, j| f64::from(i == index && j == index))
}

fn integrator_chain(size: usize) -> Matrix {
    let factorial = |k: usize| (1..=k).product::<usize>() as f64;
    Mat::from_fn(size, size, |i, j| j.checked_sub(i).map_or(0.0, |k| factorial(k).recip()))
}

#[test]
fn an_unobserved_direction_may_grow_off_the_axes() {
    // Two targets of constant velocity, of which only the separation is measured.
    let a = Mat::from_fn(4, 4, |i, j| f64::from(i == j || (i % 2 == 0 && j == i + 1)));
    let c = [1.0, 0.0, -1.0, 0.0];
    let map = map_of(&a, &Mat::from_fn(4, 4, |i, j| c[i] * c[j]), &diagonal(&[0.01; 4]));
    for (prior, steps, want) in [
        (1e4, 1000, 5001669172.684631),
        (1.0, 10_000, 1716416725.6846313),
        (1.0, 100_000, 1671641667250.6846),
        (1.0, 1_000_000_000, 1.6666671641666668e24),
    ] {
        let start = diagonal(&[prior; 4]);
        assert_digits(map.iterate(start.as_ref(), steps).unwrap()[(0, 0)], want);
        assert_digits(map.power(steps).unwrap().apply(start.as_ref()).unwrap()[(0, 0)], want);
    }
}

#[test]
fn one_step_from_a_diffuse_prior_keeps_its_digits() {
    let c = [1.0, 0.0, -1.0, 0.0];
    let map = map_of(&identity(4), &Mat::from_fn(4, 4, |i, j| c[i] * c[j]), &Mat::zeros(4, 4));
    for prior in [1e4, 1e8, 1e12, 1e30] {
        let end = map.apply(diagonal(&[prior; 4]).as_ref()).unwrap();
        assert_digits(end[(0, 0)], prior * (prior + 1.0) / (2.0 * prior + 1.0));
    }
}

#[test]
fn a_long_chain_without_noise_keeps_its_smallest_variance() {
    let map = map_of(&integrator_chain(10), &only(10, 0), &Mat::zeros(10, 10));
    let end = map.iterate(identity(10).as_ref(), 100_000).unwrap();
    assert_digits(end[(0, 0)], 0.0010004851733661211);
    assert_digits(end[(9, 9)], 5.9132633483390055e-74);
}

#[test]
fn products_keep_their_digits_far_below_the_fixed_point() {
    let product =
        |map: GeneralMap, start: Matrix, steps| map.product(start.as_ref(), steps).unwrap();
    assert_digits(product(scalar_map(1.5, 1.0, 0.0), mat![[0.0]], 100)[(0, 0)], 1.5f64.powi(100));
    assert_digits(
        product(scalar_map(1.5, 1.0, 1e-16), mat![[0.0]], 100)[(0, 0)],
        0.03843210041530954,
    );
    assert_digits(product(scalar_map(2.0, 1.0, 0.0), mat![[0.0]], 1000)[(0, 0)], 2f64.powi(1000));

    let chain = map_of(&integrator_chain(10), &only(10, 0), &only(10, 9));
    assert_digits(product(chain, Mat::zeros(10, 10), 100)[(4, 5)], -0.013727457093048873);
    let block = Mat::from_fn(6, 6, |i, j| if i == j { 1.1 } else { f64::from(j == i + 1) });
    let jordan = map_of(&block, &only(6, 0), &Mat::zeros(6, 6));
    assert_digits(product(jordan, identity(6), 1000)[(0, 0)], -2.4604460352831717e-33);
}

#[test]
fn a_product_needs_no_fixed_point() {
    let product = scalar_map(1.0, 1.0, 0.0).product(identity(1).as_ref(), 10).unwrap();
    assert_digits(product[(0, 0)], 1.0 / 11.0);
}

#[test]
fn deviations_keep_their_digits_near_and_far() {
    // Here 1/P_n − 1/3 falls by 4 at each step.
    let form = scalar_map(2.0, 1.0, 0.0).floquet_form().unwrap();
    for (start, steps) in [(1.0, 0), (1.0, 200), (1e-40, 10), (1e-40, 70), (1e-40, 300)] {
        let gap = (1.0 / start - 1.0 / 3.0) / 4f64.powi(steps);
        let deviation = form.deviation(mat![[start]].as_ref(), steps as u64).unwrap();
        assert_digits(deviation[(0, 0)], -9.0 * gap / (1.0 + 3.0 * gap));
    }
    assert_digits(form.deviation(mat![[0.0]].as_ref(), 1000).unwrap()[(0, 0)], -3.0);
}

#[test]
fn unstable_marginal_and_stable_modes_can_share_a_long_run() {
    let map = map_of(&diagonal(&[2.0, 1.0, 0.5]), &identity(3), &Mat::zeros(3, 3));
    let end = map.iterate(identity(3), 100_000).unwrap();
    assert_digits(end[(0, 0)], 3.0);
    assert_digits(end[(1, 1)], 1.0 / 100_001.0);
    assert_eq!(end[(2, 2)], 0.0);
    // The unstable mode keeps the strides short, and the marginal one never settles.
    let lost = map.iterate(identity(3), u64::MAX).unwrap_err();
    assert_eq!(lost, Error::PrecisionLost { what: "the iterate" });
}

#[test]
fn a_known_coordinate_stays_known() {
    let map = map_of(&diagonal(&[-1.3, 0.9, 1.5]), &Mat::ones(3, 3), &only(3, 2));
    let want = only(3, 2) * Scale((2.25 + 9.0625f64.sqrt()) / 2.0);
    for steps in [300, 1 << 40] {
        assert_near(&map.iterate(Mat::zeros(3, 3).as_ref(), steps).unwrap(), &want, 1e-13);
    }
}

#[test]
fn rounding_does_not_start_an_unstable_mode() {
    // Without noise, the iterates keep the rank of the start.
    let map = map_of(&mat![[1.5, 0.3], [0.2, 1.4]], &identity(2), &Mat::zeros(2, 2));
    let end = map.iterate(only(2, 0).as_ref(), 300).unwrap();
    assert_digits(end[(0, 0)] * end[(1, 1)], end[(0, 1)].powi(2));
    let lost = map.iterate(only(2, 0).as_ref(), 1_000_000).unwrap_err();
    assert_eq!(lost, Error::PrecisionLost { what: "the iterate" });
}

#[test]
fn a_mode_that_rounding_starts_in_every_run_is_refused() {
    // The start lies exactly along the stable mode, which is off the axes.
    let map =
        map_of(&mat![[1.25, 0.75], [0.75, 1.25]], &mat![[1.0, 0.3], [0.3, 2.0]], &Mat::zeros(2, 2));
    let lost = map.iterate(mat![[0.3, -0.3], [-0.3, 0.3]], 300).unwrap_err();
    assert_eq!(lost, Error::PrecisionLost { what: "the iterate" });
}

#[test]
fn a_result_that_cancels_to_zero_is_refused_unless_its_zeros_are_structural() {
    let off_the_axes = map_of(&mat![[1.0, -1.0], [1.0, -1.0]], &only(2, 0), &Mat::zeros(2, 2));
    assert!(matches!(off_the_axes.iterate(identity(2), 2), Err(Error::PrecisionLost { .. })));
    let delay = map_of(&mat![[0.0, 1.0], [0.0, 0.0]], &only(2, 0), &Mat::zeros(2, 2));
    assert_eq!(delay.iterate(identity(2), 2).unwrap().norm_max(), 0.0);
    assert_eq!(delay.product(identity(2), 3).unwrap().norm_max(), 0.0);
}

#[test]
fn a_variance_that_rounding_made_negative_counts_as_zero() {
    let map = map_of(&diagonal(&[1.0, 2.0]), &Mat::zeros(2, 2), &Mat::zeros(2, 2));
    assert_eq!(map.iterate(diagonal(&[1.0, -1e-17]), 30).unwrap(), diagonal(&[1.0, 0.0]));
}

#[test]
fn a_diffuse_prior_agrees_with_the_information_filter() {
    // Past 32 states, the reflections go in several panels.
    for (size, outputs, steps) in [(5, 1, 30), (40, 6, 60)] {
        let entry = |i: usize, j: usize| ((i * i * 7 + j * j * j + 3 * i * j + 1) as f64).sin();
        let a = Mat::from_fn(size, size, entry).qr().compute_Q();
        let c = Mat::from_fn(outputs, size, |i, j| entry(j, i + 2));
        let s = c.transpose() * &c;
        let map = map_of(&a, &s, &Mat::zeros(size, size));
        for prior in [1e3, 1e8, 1e16, 1e30, 1e100] {
            let (mut information, mut power) = (identity(size) / prior, identity(size));
            for _ in 0..steps {
                information += power.transpose() * &s * &power;
                power = &a * power;
            }
            let (gain, start) = (&power * inverse(&information), identity(size) * prior);
            assert_near(&map.iterate(&start, steps).unwrap(), &(&gain * power.transpose()), 1e-12);
            assert_near(&map.product(&start, steps).unwrap(), &(gain / prior), 1e-12);
        }
    }
}

#[test]
fn a_composition_is_right_or_refused() {
    // Neither map observes the growing mode, which lies off the axes.
    let turn = mat![[0.6, 0.8], [-0.8, 0.6]];
    let a = &turn * diagonal(&[2.0, 0.5]) * turn.transpose();
    let seen = turn.col(1) * turn.col(1).transpose();
    let [first, second] = [1.0, 2.0].map(|noise| map_of(&a, &seen, &(identity(2) * noise)));
    let outcomes = [1, 5, 10, 15, 20, 25].map(|steps| {
        let [first, second] = [&first, &second].map(|map| map.power(steps).unwrap());
        let want = second.apply(first.apply(identity(2).as_ref()).unwrap().as_ref()).unwrap();
        let found = first.then(&second).and_then(|both| both.apply(identity(2).as_ref()));
        found.map(|found| assert_near(&found, &want, 1e-8))
    });
    assert!(outcomes[0].is_ok() && matches!(outcomes[5], Err(Error::PrecisionLost { .. })));
}

#[test]
fn the_steps_of_a_varying_filter_compose() {
    let step =
        |k: i32| map_of(&mat![[1.0, 0.1], [f64::from(k).sin(), 0.9]], &only(2, 0), &only(2, 1));
    let (mut whole, mut want) = (step(0), step(0).apply(identity(2).as_ref()).unwrap());
    for k in 1..100 {
        (whole, want) = (whole.then(&step(k)).unwrap(), step(k).apply(want.as_ref()).unwrap());
    }
    assert_near(&whole.apply(identity(2).as_ref()).unwrap(), &want, 1e-12);
}
