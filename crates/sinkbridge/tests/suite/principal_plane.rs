//! The plane of the plots.

use sinkbridge::PrincipalPlane;
use sinkbridge::faer::{Mat, Par};
use sinkbridge_golden::assert_close;

#[test]
fn tall_and_wide_clouds_have_the_axes_of_their_svd() {
    for (count, dimension, unit) in [(30, 5, 1.0), (5, 30, 1e200), (4, 4, 1e-200)] {
        let points =
            Mat::from_fn(count, dimension, |i, j| 7.0 + ((i * i + 3 * i * j * j) as f64).sin());
        let centring =
            Mat::<f64>::identity(count, count) - Mat::full(count, count, 1.0 / count as f64);
        let centred = centring * &points;
        let svd = centred.svd().unwrap();
        let plane = PrincipalPlane::new((points * unit).as_ref(), Par::Seq).unwrap();
        for axis in 0..2 {
            let cosine = plane.axes.col(axis).transpose() * svd.V().col(axis);
            let share = svd.S()[axis].powi(2) / centred.squared_norm_l2();
            assert_close(&[cosine.abs(), plane.shares[axis]], &[1.0, share], 1e-12, "an axis");
        }
    }
}

#[test]
fn one_point_has_no_axes() {
    let plane = PrincipalPlane::new(Mat::full(1, 3, 2.0).as_ref(), Par::Seq).unwrap();
    assert_eq!((plane.axes, plane.shares), (Mat::zeros(3, 2), [0.0; 2]));
    assert!(PrincipalPlane::new(Mat::zeros(0, 3).as_ref(), Par::Seq).is_err());
}
