use std::process::Output;

use sinkbridge_golden::{assert_close, cases, number, numbers};

use crate::{assert_refused, json, printed, run, run_on_samples};

fn model(text: &str, flags: &str) -> Output {
    run(&[("m.toml", text.as_bytes())], &format!("gaussian m.toml {flags}"))
}

#[test]
fn a_model_gives_the_reference_values() {
    let all = cases("gaussian_bridge");
    for name in ["d = 3", "wide"] {
        let case = all.iter().find(|case| case.name == name).unwrap();
        let entries = case.input.as_object().unwrap().iter();
        let text: String = entries.map(|(key, value)| format!("{key} = {value}\r\n")).collect();
        let report = json(model(&format!("\u{feff}{text}"), "--json"));
        for key in ["alpha", "beta", "tau"] {
            case.check(&numbers(&report["kernel"][key]), &case.output[key]);
        }
        for key in ["cross", "entropy", "mutual_information", "rate"] {
            case.check(&numbers(&report[key]), &case.output[key]);
        }
        case.check(&numbers(&report["reverse"]["tau"]), &case.output["reverse_tau"]);
    }
}

#[test]
fn points_are_fitted_and_numbers_stand_for_matrices() {
    // Both have the variance 4, so with that noise the gain is the golden section.
    let files: [(_, &[u8]); 2] = [("a.csv", b"x\n-2\n2\n"), ("b.csv", b"x\n3\n7\n")];
    let fitted = json(run(&files, "gaussian a.csv b.csv --tau 4 --json"));
    let written = json(model("sigma = 4\nm_bar = 5\nsigma_bar = 4", "--tau 4 --json"));
    for report in [fitted, written] {
        let got = [&report["kernel"]["alpha"][0], &report["kernel"]["beta"][0][0]].map(number);
        assert_close(&got, &[5.0, 0.618_033_988_749_895], 1e-14, "kernel");
    }
    assert_eq!(json(model("sigma = 1\nsigma_bar = 0", "--json"))["entropy"], "inf");

    let summary = printed(run_on_samples("gaussian model.toml"));
    assert!(summary.starts_with("entropic cost") && summary.contains("  beta"), "{summary}");
}

#[test]
fn a_bad_model_is_named() {
    for (text, cause) in [
        ("sigma = 1", "m.toml: sigma_bar: it is missing"),
        ("sigma = 1\nsigma_bar = 1\ntua = 2", "the key \"tua\" is unknown"),
        ("sigma = [1, 2]\nsigma_bar = 1", "sigma: a matrix is a list of rows"),
        ("sigma = [[1, 0], [0]]\nsigma_bar = 1", "sigma: its rows differ in length"),
        ("sigma = 1\nsigma_bar = '1'", "sigma_bar: \"1\" is not a number"),
        ("sigma = 1\nsigma_bar = [[1, 2], [0, 1]]", "sigma_bar is not symmetric"),
        ("sigma = [[1, 2], [2, 1]]\nsigma_bar = 1", "sigma is not positive semi-definite"),
        ("m = [0, 0]\nsigma = [[1]]\nsigma_bar = 1", "sigma is 1 x 1, but must be 2 x 2"),
        ("m = [0]\nsigma = 1\nm_bar = [0, 0]\nsigma_bar = 1", "dimensions of the target is 2"),
        ("sigma = 1\nsigma_bar = 1\ntau = 0", "tau is singular"),
        ("sigma = ", "line 1"),
    ] {
        assert_refused(model(text, ""), cause);
    }
    assert_refused(model("sigma = 1\nsigma_bar = 1\ntau = 1", "--tau 2"), "so does --tau");
    let misused = model("sigma = 1\nsigma_bar = 1", "--columns a");
    assert_eq!(misused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&misused.stderr).contains("<TARGET>"));
    assert_refused(run(&[("a.csv", b"1\n")], "gaussian a.csv"), "needs a second one");
}
