use faer::{Mat, mat};
use proptest::prelude::*;
use sinkbridge_golden::{assert_close, entries, seeded};
use sinkbridge_kernels::{FiniteJoint, FiniteKernel, FiniteMeasure, JointLaw, Measure, Product};
use sinkbridge_sinkhorn::{HalfBridge, Ipf, IpfError, Side, Trace};

use crate::problems::{HALVES, Problem, tight};

fn problem() -> impl Strategy<Value = (Problem, f64)> {
    let parts = (any::<u64>(), 4..9usize, 4..9usize, any::<bool>(), 0.05..1.0);
    parts.prop_map(|(seed, sources, targets, gaps, epsilon)| {
        let problem = Problem::random(seed, (sources, targets), 2.0);
        (if gaps { problem.with_gaps() } else { problem }, epsilon)
    })
}

fn steps(problem: &Problem, epsilon: f64) -> Vec<HalfBridge<FiniteKernel>> {
    let (kernel, mu, eta) = problem.reference(epsilon);
    Ipf::new(kernel, mu, eta).take(12).map(Result::unwrap).collect()
}

fn ipf(kernel: Mat<f64>, mu: &[f64], eta: &[f64]) -> Ipf<FiniteKernel> {
    let [mu, eta] = [mu, eta].map(|weights| FiniteMeasure::new(weights).unwrap());
    Ipf::new(FiniteKernel::new(kernel.as_ref()).unwrap(), mu, eta)
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn s4_the_entropies_are_sandwiched((problem, epsilon) in problem()) {
        for pair in steps(&problem, epsilon).windows(2) {
            prop_assert!(pair[1].marginal_entropy <= pair[0].target_entropy + 1e-14);
            prop_assert!(pair[1].target_entropy <= pair[0].marginal_entropy + 1e-14);
        }
    }

    #[test]
    fn s5_each_step_gains_its_target_entropy((problem, epsilon) in problem()) {
        let bridge = problem.plan(&problem.solve(&tight(epsilon)).unwrap());
        let bridge = FiniteJoint::new(bridge.as_ref()).unwrap();
        let steps = steps(&problem, epsilon);
        let first = steps[0].bridge_entropy(&bridge).unwrap();
        for (n, pair) in steps.windows(2).enumerate() {
            let moved = pair[1].coupling().unwrap().relative_entropy(&pair[0].coupling().unwrap());
            assert_close(&[moved.unwrap()], &[pair[0].target_entropy], 1e-12, "H(P_{n+1}|P_n)");
            let left = pair[1].bridge_entropy(&bridge).unwrap();
            assert_close(&[left + pair[1].entropy_gained], &[first], 1e-10, "h_n + Σ g_k");
            if n % 2 == 0 {
                let sweep = pair[0].target_entropy + pair[1].target_entropy;
                prop_assert!(sweep <= first / (n / 2 + 1) as f64 + 1e-12);
            }
        }
    }

    #[test]
    fn s2_s6_the_potentials_give_the_coupling_and_the_gain((problem, epsilon) in problem()) {
        let (kernel, mu, eta) = problem.reference(epsilon);
        for step in Ipf::with_potentials(kernel.clone(), mu.clone(), eta).take(8) {
            let (step, potentials) = step.unwrap();
            let (u, v, q) = (&potentials.source, &potentials.target, kernel.log_probabilities());
            let got = Mat::from_fn(u.len(), v.len(), |i, j| (q[(i, j)] - u[i] - v[j]).exp());
            let want = step.coupling().unwrap().probabilities();
            assert_close(&entries(got.as_ref()), &entries(want.as_ref()), 1e-13, "P_n");

            let mean = |weights: &[f64], values: &[f64]| -> f64 {
                weights.iter().zip(values).filter(|x| *x.0 > 0.0).map(|(w, value)| w * value).sum()
            };
            let bound = mu.entropy() - mean(&problem.a, u) - mean(&problem.b, v);
            assert_close(&[bound], &[step.entropy_gained], 1e-12, "μ(U − U_n) − η(V_n)");
        }
    }

    #[test]
    fn s7_a_half_bridge_is_the_projection((problem, epsilon) in problem(), seed: u64) {
        let steps = steps(&problem, epsilon);
        let (before, after, eta) = (&steps[2], &steps[3], &steps[3].fitted_marginal);
        // Any other kernel back from η, on the same support.
        let noise = Problem::random(seed, (problem.b.len(), problem.a.len()), 0.0).cost;
        let cost = noise - after.kernel.log_probabilities();
        let other = FiniteKernel::from_cost(cost.as_ref(), 1.0).unwrap().product(eta).unwrap();
        let whole = other.reversed().relative_entropy(&before.coupling().unwrap()).unwrap();
        let excess = other.relative_entropy(&after.kernel.product(eta).unwrap()).unwrap();
        assert_close(&[whole], &[before.target_entropy + excess], 1e-12, "Pythagoras");
    }
}

#[test]
fn s3_divergent_potentials_converge_like_one_over_n() {
    for step in ipf(mat![[0.5, 0.5], [0.0, 1.0]], &HALVES, &HALVES).take(50).map(Result::unwrap) {
        let corner = step.coupling().unwrap().probabilities()[(0, 1)];
        assert_close(&[corner], &[1.0 / (2 * step.step + 4) as f64], 1e-15, "corner");
    }
}

#[test]
fn an_undefined_step_ends_the_iteration() {
    let mut steps = ipf(mat![[1.0, 0.0], [1.0, 0.0]], &HALVES, &HALVES);
    assert_eq!(steps.next().unwrap().unwrap().target_entropy, f64::INFINITY);
    assert_eq!(steps.next(), Some(Err(IpfError::Undefined { step: 1, side: Side::Target })));
    assert_eq!(steps.next(), None);

    let mut mismatched = ipf(mat![[0.5, 0.5]], &HALVES, &HALVES);
    assert!(matches!(mismatched.next(), Some(Err(IpfError::Kernel(_)))));
}

#[test]
fn traces_keep_their_form_and_survive_json() {
    let bridge = FiniteJoint::new(mat![[0.5, 0.0], [0.0, 0.5]].as_ref()).unwrap();
    let divergent = ipf(mat![[0.5, 0.5], [0.0, 1.0]], &HALVES, &HALVES).trace_towards(&bridge, 3);
    let kernel = mat![[0.5, 0.25, 0.25], [0.125, 0.25, 0.625]];
    let zero_weight = ipf(kernel, &[0.75, 0.25], &[0.5, 0.0, 0.5]).trace(3);

    for (name, trace) in [("divergent", divergent.unwrap()), ("zero_weight", zero_weight.unwrap())]
    {
        let text = serde_json::to_string(&trace).unwrap();
        assert_eq!(serde_json::from_str::<Trace<FiniteMeasure>>(&text).unwrap(), trace);
        insta::assert_json_snapshot!(name, trace, {
            ".steps[].*" => insta::rounded_redaction(9),
            ".steps[].marginal.*[]" => insta::rounded_redaction(9),
        });
    }
}
