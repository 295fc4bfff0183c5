use faer::{Par, Scale, mat};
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
