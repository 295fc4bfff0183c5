use faer::{Col, Par};
use sinkbridge_gaussian::{Bridge, BridgeFamily, geometric_mean};
use sinkbridge_golden::{Case, cases};
use sinkbridge_kernels::{Conjugate, MarkovKernel, Measure};

#[test]
fn transport_and_the_bayes_map() {
    for case in cases("gaussian_bayes") {
        let pushed = case.reference().transport(&case.source()).unwrap();
        case.check_matrix(pushed.mean().as_mat(), &case.output["push_mean"]);
        case.check_matrix(pushed.covariance().matrix(), &case.output["push_cov"]);
        case.check_kernel(&case.reference().conjugate(&case.source()).unwrap(), &case.output);
    }
}

#[test]
fn distances() {
    for case in cases("gaussian_distance") {
        let (mu, eta, want) = (case.source(), case.target(), &case.output);
        // Relative even where it is tiny, which is stricter than the file asks.
        case.check(&[mu.relative_entropy(&eta).unwrap()], &want["entropy"]);
        case.check(&[mu.wasserstein_squared(&eta).unwrap()], &want["w2_squared"]);
        case.check_matrix(mu.monge_map(&eta).unwrap().gain(), &want["monge"]);
        let mean = geometric_mean(mu.covariance(), eta.covariance()).unwrap();
        case.check_matrix(mean.matrix(), &want["geometric_mean"]);
    }
}

#[test]
fn bridges() {
    for case in cases("gaussian_bridge") {
        let (mu, eta, theta) = (case.source(), case.target(), case.reference());
        check_bridge(&case, &Bridge::new(&mu, &eta, &theta, Par::Seq).unwrap());
        check_bridge(
            &case,
            &BridgeFamily::new(&mu, &eta, &theta, Par::Seq).unwrap().at(1.0).unwrap(),
        );
    }
}

fn check_bridge(case: &Case, bridge: &Bridge) {
    let want = &case.output;
    case.check_matrix(bridge.kernel().noise().matrix(), &want["tau"]);
    case.check_matrix(bridge.cross_covariance().unwrap().as_ref(), &want["cross"]);
    if case.name.starts_with("singular sigma") {
        return;
    }
    case.check_kernel(bridge.kernel(), want);
    let reverse = bridge.reverse_kernel().unwrap();
    case.check_matrix(reverse.gain(), &want["reverse_beta"]);
    case.check_matrix(reverse.noise().matrix(), &want["reverse_tau"]);
    case.check_logarithm(&[bridge.entropy().unwrap()], &want["entropy"]);
    case.check_logarithm(&[bridge.mutual_information().unwrap()], &want["mutual_information"]);
    case.check(&[bridge.rate().unwrap()], &want["rate"]);

    let values =
        bridge.potentials().unwrap().into_iter().zip([1.0, -0.5]).map(|(potential, shift)| {
            let point = &potential.centre + Col::full(potential.centre.nrows(), shift);
            potential.values(point.transpose().as_mat()).unwrap()[0]
        });
    case.check_logarithm(&[values.sum()], &want["potential_sum"]);
}
