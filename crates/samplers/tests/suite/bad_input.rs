use faer::{Mat, mat};
use sinkbridge_golden::{assert_refused_for, rng};
use sinkbridge_samplers::{CallbackError, ChainOptions, Curvature, Potential, proximal};

use crate::{scalar_bounds, separable};

#[track_caller]
fn assert_refused(
    potential: &impl Potential,
    start: Mat<f64>,
    bounds: Option<Curvature>,
    words: &str,
) {
    let result =
        proximal(potential, start.as_ref(), bounds.as_ref(), ChainOptions::default(), &mut rng());
    assert_refused_for(result, words);
}

#[test]
fn a_nan_is_named_by_both_oracles() {
    for bounds in [None, Some(scalar_bounds(1, 0.5, 2.0))] {
        let value = separable(|x| (if x > 2.0 { f64::NAN } else { x * x / 2.0 }, x));
        assert_refused(&value, mat![[0.0]], bounds.clone(), "the potential is NaN at x = [");
        let slope = separable(|x| (x * x / 2.0, if x > 2.0 { f64::NAN } else { x }));
        assert_refused(&slope, mat![[0.0]], bounds.clone(), "the gradient is NaN");
        assert_refused(
            &separable(|_| (f64::NEG_INFINITY, 0.0)),
            mat![[0.0]],
            bounds.clone(),
            "is -inf",
        );
        assert_refused(
            &separable(|_| (f64::INFINITY, 0.0)),
            mat![[0.0]],
            bounds,
            "inside the support",
        );
    }
}

#[test]
fn a_wrong_bound_is_named_whatever_the_constant() {
    for constant in [0.0, 1e8] {
        let normal = separable(|x| (x * x / 2.0 + constant, x));
        let refused = |lower, upper, words| {
            assert_refused(&normal, Mat::zeros(1, 3), Some(scalar_bounds(3, lower, upper)), words)
        };
        refused(1.05, 2.0, "bound a is wrong");
        refused(0.1, 0.9, "bound b is wrong");
        refused(2.0, 1.0, "a over b is 2.0");
        refused(0.0, 0.0, "b is singular");
    }
    let double_well = separable(|x| ((x * x - 1.0).powi(2), 4.0 * x * (x * x - 1.0)));
    assert_refused(
        &double_well,
        mat![[1.0]],
        Some(scalar_bounds(1, 0.0, 100.0)),
        "bound a is wrong",
    );
}

#[test]
fn an_infinite_mass_is_no_success() {
    assert_refused(&separable(|_| (0.0, 0.0)), mat![[0.0]], None, "finite");
    assert_refused(&separable(|x| (x, 1.0)), mat![[0.0]], None, "finite");
}

#[test]
fn the_failure_of_a_potential_is_passed_on() {
    struct Failing;
    impl Potential for Failing {
        fn evaluate(&self, _: &[f64], _: &mut [f64]) -> Result<f64, CallbackError> {
            Err("no model".into())
        }
    }
    assert_refused(&Failing, mat![[0.0]], None, "no model");
}

#[test]
fn bad_starts_are_named() {
    let normal = separable(|x| (x * x / 2.0, x));
    assert_refused(&normal, Mat::zeros(1, 0), None, "start is empty");
    assert_refused(&normal, Mat::zeros(5, 1), None, "number of starts");
    assert_refused(&normal, mat![[f64::NAN]], None, "start has NaN");
    assert_refused(&normal, mat![[0.0]], Some(scalar_bounds(2, 1.0, 1.0)), "coordinates of start");
}
