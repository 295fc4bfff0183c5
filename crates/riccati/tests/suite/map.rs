use faer::{Mat, Par, Scale, mat};
use proptest::prelude::*;
use sinkbridge_golden::{assert_close, seeded};
use sinkbridge_riccati::RiccatiMap;

use crate::support::*;

/// What rounding may cost in an inequality between matrices of norm at most 1.
const SLACK: f64 = 1e-12;

fn map_of(varpi: &Matrix) -> RiccatiMap {
    RiccatiMap::new(varpi.as_ref(), Par::Seq).unwrap()
}

/// ϖ with a condition number up to 1e12, and a start of any rank over twelve decades.
fn ill_conditioned() -> impl Strategy<Value = (Matrix, Matrix)> {
    let start = |size| (semi_definite(size), scales(1, 6.0)).prop_map(|(v, c)| v * Scale(c[0]));
    (1..6usize).prop_flat_map(move |size| (definite(size, 6.0), start(size)))
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_steps_for_a_tolerance_reach_it((varpi, start) in ill_conditioned(), digits in 1..10) {
        let (map, tolerance) = (map_of(&varpi), 0.1f64.powi(digits));
        let orbit = map.orbit(start.as_ref()).unwrap();
        let (any_start, this_start) = (map.steps_for(tolerance).unwrap(), orbit.steps_for(tolerance).unwrap());
        prop_assert!(map.error_bound(any_start) <= tolerance && tolerance < map.error_bound(any_start - 1));
        prop_assert!(this_start <= any_start);
        let gap = orbit.iterate(this_start).unwrap() - map.fixed_point();
        prop_assert!(spectral_norm(&gap) <= tolerance + SLACK);
    }

    #[test]
    fn the_three_constructors_agree(basis in orthogonal(4), values in scales(4, 1.0)) {
        let gamma = &basis * diagonal(&values);
        let want = map_of(&inverse(&(&gamma * gamma.transpose()))).fixed_point();
        for map in [
            RiccatiMap::from_gamma(gamma.as_ref(), Par::Seq).unwrap(),
            RiccatiMap::from_singular_values(basis.as_ref(), &values, Par::Seq).unwrap(),
        ] {
            assert_near(&map.fixed_point(), &want, 1e-11);
            assert_near(&map.apply(want.as_ref()).unwrap(), &want, 1e-11);
            assert_near(&(map.closed_loop() + &want), &identity(4), 1e-11);
        }
    }
}

#[test]
fn modes_keep_their_digits_at_both_extremes() {
    let map =
        RiccatiMap::from_singular_values(identity(3).as_ref(), &[1e-20, 1e200], Par::Seq).unwrap();
    let [weak, strong, absent] = map.modes() else { panic!("three modes") };
    let ratios = [
        weak.closed_loop() / 1e-40,
        strong.fixed_point() / 1e-200,
        strong.log_closed_loop() / -1e-200,
    ];
    assert_close(&ratios, &[1.0; 3], 1e-15, "ratios");
    assert_eq!((absent.fixed_point(), absent.correlation()), (1.0, 0.0));
    assert_eq!(map.slowest_mode(), *strong);
}

#[test]
fn a_graded_varpi_keeps_its_small_eigenvalues() {
    let coupling = mat![[1.0, 0.5, 0.5], [0.5, 1.0, 0.5], [0.5, 0.5, 1.0]];
    let units = diagonal(&[1.0, 1e-20, 1e20]);
    let map = map_of(&(&units * coupling * &units));
    let mut eigenvalues: Vec<_> =
        map.modes().iter().map(|mode| mode.singular_value().powi(-2)).collect();
    eigenvalues.sort_by(f64::total_cmp);
    // So graded, the eigenvalues are the pivots of elimination from the largest entry down.
    let ratios = [eigenvalues[0] * 1e40, eigenvalues[1], eigenvalues[2] / 1e40];
    assert_close(&ratios, &[2.0 / 3.0, 0.75, 1.0], 1e-14, "eigenvalues");
}

#[test]
fn a_huge_singular_start_is_not_lost() {
    // From v₀ = c·11' with c → ∞, one step gives I − v₁ = (I − 11'/n)/2.
    for size in [2, 20] {
        let map = map_of(&identity(size));
        let orbit = map.orbit_from_factor(Mat::full(size, 1, 1e14).as_ref()).unwrap();
        let want = (identity(size) - Mat::full(size, size, 1.0 / size as f64)) * Scale(0.5);
        assert_near(&orbit.product(1).unwrap(), &want, 1e-13);
        assert_near(&orbit.iterate(1).unwrap(), &(identity(size) - want), 1e-13);
        assert_near(&orbit.iterate(u64::MAX).unwrap(), &map.fixed_point(), 1e-15);
    }
}
