use faer::{Mat, mat};
use proptest::collection::vec;
use proptest::prelude::*;
use sinkbridge_golden::{assert_close, entries, seeded};
use sinkbridge_kernels::{
    Compose, Conjugate, FiniteJoint, FiniteKernel, FiniteMeasure, JointLaw, MarkovKernel, Measure,
    Product,
};

/// A law in which each state has no mass with probability `zeros`.
fn measure(states: usize, zeros: f64) -> impl Strategy<Value = FiniteMeasure> {
    let weight = (prop::bool::weighted(zeros), -12.0..0.0);
    let weight = weight.prop_map(|(zero, log)| if zero { f64::NEG_INFINITY } else { log });
    vec(weight, states)
        .prop_filter_map("no mass", |logs| FiniteMeasure::from_log_weights(&logs).ok())
}

fn kernel(sources: usize, targets: usize, zeros: f64) -> impl Strategy<Value = FiniteKernel> {
    vec(measure(targets, zeros), sources).prop_map(move |rows| {
        let matrix = Mat::from_fn(sources, targets, |i, j| rows[i].probabilities()[j]);
        FiniteKernel::new(matrix.as_ref()).unwrap()
    })
}

fn row(kernel: &FiniteKernel, source: usize) -> FiniteMeasure {
    let logs: Vec<_> = kernel.log_probabilities().row(source).iter().copied().collect();
    FiniteMeasure::from_log_weights(&logs).unwrap()
}

#[track_caller]
fn assert_same(got: Mat<f64>, want: Mat<f64>) {
    assert_close(&entries(got.as_ref()), &entries(want.as_ref()), 1e-14, "entry");
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn composition_and_expectation_are_matrix_products(
        first in kernel(3, 5, 0.3), second in kernel(5, 4, 0.3), function in vec(-1.0..1.0, 5),
    ) {
        let composed = first.then(&second).unwrap();
        assert_same(composed.probabilities(), first.probabilities() * second.probabilities());
        let want = first.probabilities() * Mat::from_fn(5, 1, |j, _| function[j]);
        assert_close(&first.expectation(&function).unwrap(), &entries(want.as_ref()), 1e-14, "K(f)");
    }

    #[test]
    fn k3_conjugation_reverses_the_joint_law(mu in measure(4, 0.3), kernel in kernel(4, 6, 0.4)) {
        let pushed = kernel.transport(&mu).unwrap();
        let conjugate = kernel.conjugate(&mu).unwrap();
        let joint = kernel.product(&mu).unwrap();
        let backward = conjugate.product(&pushed).unwrap();
        assert_same(backward.reversed().probabilities(), joint.probabilities());

        let returned = conjugate.transport(&pushed).unwrap();
        assert_close(&returned.probabilities(), &mu.probabilities(), 1e-14, "μKK♯");
        assert_close(&joint.first_marginal().probabilities(), &mu.probabilities(), 1e-14, "μ");
        assert_close(&joint.second_marginal().probabilities(), &pushed.probabilities(), 1e-14, "μK");

        let twice = conjugate.conjugate(&pushed).unwrap();
        for source in (0..4).filter(|&i| mu.probabilities()[i] > 0.0) {
            let (got, want) = (row(&twice, source), row(&kernel, source));
            assert_close(&got.probabilities(), &want.probabilities(), 1e-14, "K♯♯");
        }
    }

    #[test]
    fn k5_chain_rule_reversal_and_data_processing(
        nu in measure(4, 0.3), mu in measure(4, 0.05),
        other in kernel(4, 3, 0.3), kernel in kernel(4, 3, 0.05),
    ) {
        let (joint, reference) = (other.product(&nu).unwrap(), kernel.product(&mu).unwrap());
        let whole = joint.relative_entropy(&reference).unwrap();
        let initial = nu.relative_entropy(&mu).unwrap();
        let weights = nu.probabilities();
        let conditional: f64 = (0..4)
            .filter(|&i| weights[i] > 0.0)
            .map(|i| weights[i] * row(&other, i).relative_entropy(&row(&kernel, i)).unwrap())
            .sum();
        assert_close(&[whole], &[initial + conditional], 1e-12, "chain rule");

        let reversed = joint.reversed().relative_entropy(&reference.reversed()).unwrap();
        assert_close(&[reversed], &[whole], 1e-12, "reversal");

        let pushed = kernel.transport(&nu).unwrap().relative_entropy(&kernel.transport(&mu).unwrap());
        prop_assert!((0.0..=initial + 1e-12).contains(&pushed.unwrap()));
    }
}

#[test]
fn the_entropy_of_near_equal_laws_keeps_its_digits() {
    let near = FiniteMeasure::new(&[0.5 + 1e-9, 0.5 - 1e-9]).unwrap();
    let entropy = near.relative_entropy(&FiniteMeasure::uniform(2).unwrap()).unwrap();
    assert_close(&[entropy], &[2e-18], 1e-23, "2δ²");
}

#[test]
fn mutual_information_of_a_copy_is_the_entropy() {
    let copy = FiniteJoint::new(mat![[0.25, 0.0], [0.0, 0.75]].as_ref()).unwrap();
    let independent = FiniteJoint::independent(&copy.first_marginal(), &copy.second_marginal());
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
