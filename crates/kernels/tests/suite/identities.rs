use faer::{Mat, mat};
use sinkbridge_golden::assert_close;
use sinkbridge_kernels::{
    Compose, FiniteJoint, FiniteKernel, FiniteMeasure, JointLaw, MarkovKernel, Measure, log_sum_exp,
};

#[test]
fn the_entropy_of_near_equal_laws_keeps_its_digits() {
    let near = FiniteMeasure::new(&[0.5 + 1e-9, 0.5 - 1e-9]).unwrap();
    let entropy = near.relative_entropy(&FiniteMeasure::uniform(2).unwrap()).unwrap();
    assert_close(&[entropy], &[2e-18], 1e-23, "2δ²");
}

#[test]
fn mutual_information_of_a_copy_is_the_entropy() {
    let copy = FiniteJoint::new(mat![[0.25, 0.0], [0.0, 0.75]].as_ref()).unwrap();
    let independent =
        FiniteJoint::independent(&copy.first_marginal(), &copy.second_marginal()).unwrap();
    let got = [copy.relative_entropy(&independent).unwrap(), copy.first_marginal().entropy()];
    assert_close(&got, &[0.562_335_144_618_808_4; 2], 1e-15, "entropy");
}

#[test]
fn an_underflow_is_not_a_zero() {
    let kernel = FiniteKernel::from_cost(mat![[5.0, 6.0]].as_ref(), 1e-4).unwrap();
    let pushed = kernel.transport(&FiniteMeasure::uniform(1).unwrap()).unwrap();
    let entropy = FiniteMeasure::new(&[0.0, 1.0]).unwrap().relative_entropy(&pushed).unwrap();
    assert_close(&[entropy], &[1e4], 1e-10, "entropy");
}

#[test]
fn a_measure_survives_json_with_its_zeros_and_underflows() {
    let measure = FiniteMeasure::from_log_weights(&[0.3, f64::NEG_INFINITY, -2000.0, 1.0]).unwrap();
    let text = serde_json::to_string(&measure).unwrap();
    assert_eq!(serde_json::from_str::<FiniteMeasure>(&text).unwrap(), measure);
    assert!(serde_json::from_str::<FiniteMeasure>(r#"{"log_probabilities":[0,0]}"#).is_err());
}

#[test]
fn a_sum_of_exponentials_takes_both_infinities() {
    let sum = |logs: &[f64]| log_sum_exp(logs.iter().copied());
    assert_eq!(sum(&[]), f64::NEG_INFINITY);
    assert_eq!(sum(&[f64::NEG_INFINITY, 2.0]), 2.0);
    assert_eq!(sum(&[f64::INFINITY, 2.0]), f64::INFINITY);
}

#[test]
fn a_composition_keeps_its_tiny_entries_and_its_zeros() {
    let costs =
        Mat::from_fn(
            60,
            60,
            |i, j| if j + 2 < i { f64::INFINITY } else { (i as f64 - j as f64).powi(2) },
        );
    for temperature in [100.0, 1.0, 1e-3] {
        let kernel = FiniteKernel::from_cost(&costs, temperature).unwrap();
        let (logs, twice) = (kernel.log_probabilities(), kernel.then(&kernel).unwrap());
        for (i, j) in (0..3600).map(|at| (at / 60, at % 60)) {
            let (got, want) = (
                twice.log_probabilities()[(i, j)],
                log_sum_exp((0..60).map(|k| logs[(i, k)] + logs[(k, j)])),
            );
            assert!(
                got == want || (got - want).abs() <= 1e-13 * want.abs().max(1.0),
                "{got} for {want} at ({i}, {j})"
            );
        }
    }
}
