use faer::{Par, Scale, mat};
use proptest::prelude::*;
use sinkbridge_golden::seeded;
use sinkbridge_riccati::{Error, GeneralMap, RiccatiMap};

use crate::support::*;

fn map_of(a: &Matrix, s: &Matrix, r: &Matrix) -> GeneralMap {
    GeneralMap::new(a.as_ref(), s.as_ref(), r.as_ref(), Par::Seq).unwrap()
}

fn any_map(size: usize) -> impl Strategy<Value = GeneralMap> {
    (uniform(size, size), semi_definite(size), semi_definite(size))
        .prop_map(|(a, s, r)| map_of(&a, &s, &r))
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn composition_is_one_map_after_the_other(
        (first, second, start) in prop_oneof![Just(3), Just(33)]
            .prop_flat_map(|size| (any_map(size), any_map(size), semi_definite(size))),
    ) {
        let want = second.apply(first.apply(start.as_ref()).unwrap().as_ref()).unwrap();
        assert_near(&first.then(&second).unwrap().apply(start.as_ref()).unwrap(), &want, 1e-10);
    }

    #[test]
    fn powers_and_floquet_form_match_plain_iteration(
        a in uniform(3, 3), s in definite(3, 1.0), r in definite(3, 1.0), start in semi_definite(3),
    ) {
        let map = map_of(&a, &s, &r);
        let form = map.floquet_form().unwrap();
        let (mut value, mut product) = (start.clone(), identity(3));
        for n in 0..12 {
            assert_near(&map.iterate(start.as_ref(), n).unwrap(), &value, 1e-12);
            prop_assert!((form.iterate(start.as_ref(), n).unwrap() - &value).norm_max() < 1e-11);
            assert_near(&form.product(start.as_ref(), n).unwrap(), &product, 1e-10);
            let closed_loop = &a * inverse(&(identity(3) + &value * &s));
            value = &closed_loop * value * a.transpose() + &r;
            product = closed_loop * product;
        }
        assert_near(&map.iterate(start.as_ref(), u64::MAX).unwrap(), &map.fixed_point().unwrap(), 1e-12);
    }

    #[test]
    fn the_sinkhorn_map_is_a_special_case(varpi in definite(3, 1.0), start in semi_definite(3)) {
        let damping = inverse(&(identity(3) + &varpi));
        let general = map_of(&damping, &damping, &(&varpi * &damping));
        let special = RiccatiMap::new(varpi.as_ref(), Par::Seq).unwrap();
        assert_near(&general.fixed_point().unwrap(), &special.fixed_point(), 1e-13);
        let want = special.iterate(start.as_ref(), 2).unwrap();
        assert_near(&general.doubled().unwrap().apply(start.as_ref()).unwrap(), &want, 1e-13);
    }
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
