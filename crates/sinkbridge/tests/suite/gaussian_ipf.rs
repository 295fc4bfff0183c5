//! The generic loop of `sinkhorn` on the kernels of `gaussian`.

use sinkbridge::faer::Par;
use sinkbridge::gaussian::{Bridge, Gaussian, GaussianKernel};
use sinkbridge::sinkhorn::{Ipf, Trace};
use sinkbridge_golden::{Case, assert_close, assert_matrices_close, cases, number};

fn problem(case: &Case) -> (Ipf<GaussianKernel>, Bridge) {
    let (mu, eta, theta) = (case.source(), case.target(), case.reference());
    let bridge = Bridge::new(&mu, &eta, &theta, Par::Seq).unwrap();
    (Ipf::new(theta, mu, eta), bridge)
}

#[test]
fn the_loop_the_bayes_maps_and_the_jump_match_the_traces() {
    for case in cases("gaussian_sinkhorn") {
        for want in case.output["trace"].as_array().unwrap() {
            let ((mut ipf, bridge), n) = (problem(&case), number(&want["n"]) as usize);
            let step = ipf.nth(n).unwrap().unwrap();
            let distance = step.bridge_entropy(&bridge.coupling().unwrap()).unwrap();
            case.check_logarithm(&[step.target_entropy], &want["entropy_g"]);
            case.check_logarithm(&[distance], &want["entropy_h"]);

            let by_steps = bridge.iterates().nth(n).unwrap().unwrap();
            for kernel in [step.kernel, by_steps, bridge.iterate(n as u64).unwrap()] {
                case.check_kernel(&kernel, want);
            }
            for marginal in [step.marginal, bridge.iterate_marginal(n as u64).unwrap()] {
                case.check_matrix(marginal.mean().as_mat(), &want["pi_mean"]);
                case.check_matrix(marginal.covariance().matrix(), &want["pi_cov"]);
            }
        }
    }
}

#[test]
fn the_loop_and_the_jump_end_at_the_closed_form() {
    for case in cases("gaussian_sinkhorn").iter().filter(|case| case.name != "slow") {
        let (mut ipf, bridge) = problem(case);
        let last = ipf.nth(2000).unwrap().unwrap();
        assert_close(&[last.entropy_gained], &[bridge.entropy().unwrap()], 1e-11, "Σ g_k");
        let (forward, reverse) = (bridge.kernel(), &bridge.reverse_kernel().unwrap());
        for (got, want) in [
            (last.kernel, forward),
            (ipf.next().unwrap().unwrap().kernel, reverse),
            (bridge.iterate(1 << 60).unwrap(), forward),
            (bridge.iterate(u64::MAX).unwrap(), reverse),
        ] {
            assert_matrices_close(got.offset().as_mat(), want.offset().as_mat(), 1e-12);
            assert_matrices_close(got.gain(), want.gain(), 1e-12);
            assert_matrices_close(got.noise().matrix(), want.noise().matrix(), 1e-12);
        }
    }
}

#[test]
fn traces_keep_their_form_and_survive_json() {
    for (case, name) in cases("gaussian_sinkhorn").iter().skip(1).zip(["square", "wide"]) {
        let (ipf, bridge) = problem(case);
        let trace = ipf.trace_towards(&bridge.coupling().unwrap(), 3).unwrap();
        let text = serde_json::to_string(&trace).unwrap();
        assert_eq!(serde_json::from_str::<Trace<Gaussian>>(&text).unwrap(), trace);
        insta::assert_json_snapshot!(name, trace, {
            ".steps[].*" => insta::rounded_redaction(9),
            ".steps[].marginal.mean[]" => insta::rounded_redaction(9),
            ".steps[].marginal.covariance[][]" => insta::rounded_redaction(9),
            // A covariance has many factors.
            ".steps[].marginal.made_from" => "[a factor]",
        });
    }
}
