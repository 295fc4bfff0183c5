use faer::{Mat, MatRef};
use serde_json::Value;
use sinkbridge_golden::{cases, number, polynomial};
use sinkbridge_sde::{Coefficient, DynamicBridge, LinearSde};

use crate::models::noise;

fn coefficient<T: 'static>(terms: &Value, read: fn(Mat<f64>) -> T) -> Coefficient<T> {
    match terms.clone() {
        terms if terms.as_array().unwrap().len() == 1 => read(polynomial(&terms, 0.0)).into(),
        terms => Coefficient::varying(move |time| Ok(read(polynomial(&terms, time)))),
    }
}

fn reference(input: &Value) -> LinearSde {
    let (gain, offset) =
        (coefficient(&input["a"], |a| a), coefficient(&input["b"], |b| b.col(0).to_owned()));
    LinearSde::new(
        polynomial(&input["a"], 0.0).nrows(),
        gain,
        offset,
        coefficient(&input["noise"], noise),
    )
    .unwrap()
}

#[test]
fn transitions() {
    for case in cases("sde_transition") {
        let kernel = reference(&case.input)
            .transition(number(&case.input["start"]), number(&case.input["end"]))
            .unwrap();
        case.check_kernel(&kernel, &case.output);
    }
}

#[test]
fn gaussian_bridges() {
    for case in cases("dynamic_gaussian") {
        let (input, horizon) = (&case.input, number(&case.input["horizon"]));
        let (mu, eta) = (case.source(), case.target());
        let bridge = DynamicBridge::gaussian(reference(input), &mu, &eta, horizon).unwrap();
        case.check_logarithm(&[bridge.entropy().unwrap()], &case.output["entropy"]);

        for want in case.output["marginals"].as_array().unwrap() {
            let (time, size) = (number(&want["t"]), mu.dimension());
            let (marginal, pinned) = (
                bridge.marginal(time).unwrap(),
                bridge.reference().pinned([0.0, horizon], time).unwrap(),
            );
            case.check_matrix(marginal.mean().as_mat(), &want["mean"]);
            case.check_matrix(marginal.covariance().matrix(), &want["cov"]);
            case.check_matrix(pinned.end_gain.as_ref(), &want["pinned_gain"]);
            case.check_matrix(pinned.noise.matrix(), &want["pinned_cov"]);

            let drift = |points: MatRef<'_, f64>| bridge.drift(time, points).unwrap();
            let offsets = drift(Mat::zeros(size, size).as_ref());
            case.check_matrix(offsets.row(0).as_mat(), &want["drift_offset"]);
            case.check_matrix(
                (drift(Mat::identity(size, size).as_ref()) - offsets).transpose(),
                &want["drift_matrix"],
            );
        }
    }
}
