//! `--device`.

use crate::{json, run_on_samples};

const SOLVE: &str = "solve ring.csv spiral.csv --json";

fn refusal(arguments: &str) -> String {
    let output = run_on_samples(arguments);
    assert!(!output.status.success() && output.stdout.is_empty());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_default_is_the_cpu_and_other_names_are_refused() {
    assert_eq!(json(run_on_samples(SOLVE))["device"], "cpu");
    assert!(refusal(&format!("{SOLVE} --device cuda")).contains(r#"must be "cpu", "gpu""#));
}

#[test]
#[cfg(not(feature = "gpu"))]
fn a_build_without_the_feature_says_how_to_get_it() {
    assert!(refusal(&format!("{SOLVE} --device gpu")).contains("--features gpu"));
}

#[test]
#[cfg(feature = "gpu")]
fn a_gpu_agrees_and_is_named() {
    let Some(adapter) = sinkbridge::gpu::Gpu::adapters().unwrap().into_iter().next() else {
        assert!(std::env::var_os("SINKBRIDGE_REQUIRE_GPU").is_none(), "there is no adapter");
        return assert!(refusal(&format!("{SOLVE} --device gpu")).contains("no GPU was found"));
    };
    for (arguments, figures) in [(SOLVE, ""), ("bridge ring.csv spiral.csv --json", "/legs/0")] {
        let [cpu, gpu] = ["cpu", "gpu"].map(|device| {
            let report = json(run_on_samples(&format!("{arguments} --device {device}")));
            report.pointer(figures).unwrap().clone()
        });
        assert!(gpu["device"].as_str().unwrap().starts_with(&adapter));
        let [expected, found] = [cpu, gpu].map(|figures| figures["value"].as_f64().unwrap());
        assert!((found / expected - 1.0).abs() < 1e-6, "{found} is not {expected}");
    }
    let summary = crate::printed(run_on_samples("solve ring.csv spiral.csv --device gpu:0"));
    assert!(summary.contains(&adapter), "{summary}");
}
