use faer::{Mat, mat};
use sinkbridge_kernels::{FiniteJoint, FiniteKernel, FiniteMeasure};
use sinkbridge_sinkhorn::{Ipf, IpfError, Side, Trace};

use crate::problems::HALVES;

fn ipf(kernel: Mat<f64>, mu: &[f64], eta: &[f64]) -> Ipf<FiniteKernel> {
    let [mu, eta] = [mu, eta].map(|weights| FiniteMeasure::new(weights).unwrap());
    Ipf::new(FiniteKernel::new(kernel.as_ref()).unwrap(), mu, eta)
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
fn converging_ends_on_a_forward_step_and_resumes() {
    let fresh = || ipf(mat![[0.9, 0.1], [0.2, 0.8]], &HALVES, &[0.25, 0.75]);
    let steps: Vec<_> = fresh().take(200).map(Result::unwrap).collect();
    let first = steps.iter().step_by(2).find(|step| step.target_entropy <= 1e-20).unwrap();
    assert_eq!(&fresh().converge(1e-20, 200).unwrap(), first);

    let mut resumed = fresh();
    let short = IpfError::NotConverged { steps: 4, entropy: steps[2].target_entropy };
    assert_eq!(resumed.converge(1e-20, 4), Err(short));
    assert_eq!(&resumed.converge(1e-20, 200).unwrap(), first);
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
