use std::process::Output;

use sinkbridge_golden::{assert_close, number, numbers};

use crate::{array, assert_refused, folder_with, json, printed, run, run_in, run_on_samples, text};

fn solve_samples(flags: &str) -> Output {
    run_on_samples(&format!("solve ring.csv spiral.csv {flags}"))
}

#[test]
fn json_holds_the_closed_form() {
    let report = json(run(&[("p.csv", b"0\n1\n")], "solve p.csv p.csv --epsilon 1 --json"));
    let got =
        ["epsilon", "transport_cost", "value", "marginal_error"].map(|key| number(&report[key]));
    assert_close(&got, &[1.0, 0.268_941_42, 0.379_885_49, 0.0], 1e-8, "report");
    let potentials = [numbers(&report["f"]), numbers(&report["g"])].concat();
    assert_close(&potentials, &[0.379_885_49 / 2.0; 4], 1e-8, "potentials");
    assert_eq!(report["iterations"], 1);
}

#[test]
fn an_unbalanced_pair_of_points_has_the_closed_form() {
    let files: [(&str, &[u8]); 2] = [("x.csv", b"x,w\n0,2\n"), ("y.csv", b"x,w\n3,5\n")];
    let solve = |flags| run(&files, &format!("solve x.csv y.csv --weights w --epsilon 1 {flags}"));
    // The value is least where 9 + log(m/10) + ρ₁ log(m/2) + ρ₂ log(m/5) = 0.
    let mass = |[source, target]: [f64; 2]| {
        ((10f64.ln() + source * 2f64.ln() + target * 5f64.ln() - 9.0) / (1.0 + source + target))
            .exp()
    };
    for (flags, want) in [
        ("--unbalanced 4 --json", mass([4.0, 4.0])),
        ("--unbalanced 4,7 --json", mass([4.0, 7.0])),
        ("--unbalanced-relative 2 --json", mass([18.0, 18.0])),
        ("--unbalanced 4,inf --json", 5.0),
    ] {
        assert_close(&[number(&json(solve(flags))["mass"])], &[want], 1e-9, flags);
    }
    assert!(
        printed(solve("--unbalanced-relative 2,inf"))
            .contains("18.00000, inf; the plan has the mass 5.000000")
    );
    assert_refused(solve("--unbalanced 0"), "the penalty rho");
    assert_eq!(solve("--unbalanced 1,2,3").status.code(), Some(2));
}

#[test]
fn the_samples_converge_by_default_and_in_linear_memory() {
    let summary = printed(solve_samples(""));
    assert!(summary.starts_with("source          200 points of dimension 2: x, y\n"), "{summary}");
    assert!(summary.contains("(default)") && summary.contains("converged in"), "{summary}");

    let [stored, tiled] =
        ["--json", "--json --memory 0 --threads 1 --tol 1e-10"].map(solve_samples).map(json);
    assert!(number(&stored["marginal_error"]) <= 1e-6 && number(&tiled["marginal_error"]) <= 1e-10);
    assert_close(&[number(&stored["value"])], &[number(&tiled["value"])], 1e-10, "value");
}

#[test]
fn only_a_converged_solve_succeeds() {
    assert_refused(solve_samples("--max-iter 2 --json"), "not converged, out of iterations");
    assert_refused(solve_samples("--tol 1e-25"), "limit of float precision");
    assert_refused(solve_samples("--epsilon -1"), "epsilon is -1.0");
    assert_refused(solve_samples("--tol nan"), "the tolerance is NaN");
}

#[test]
fn exact_transport_gives_a_matching_distances_and_straight_paths() {
    let files: [(&str, &[u8]); 3] =
        [("x.csv", b"u,v\n0,0\n1,0\n"), ("y.csv", b"v,u\n4,4\n4,3\n"), ("z.csv", b"u,v\n0,0\n")];
    let folder = folder_with(&files);
    let run = |arguments| run_in(folder.path(), arguments);
    let report = json(run(
        "solve x.csv y.csv --epsilon 0 --matching m.csv --map map.csv --plot p.svg --json",
    ));
    assert_eq!(number(&report["transport_cost"]), 25.0);
    assert_eq!(text(&folder, "m.csv"), "source,target,mass\n0,1,0.5\n1,0,0.5\n");
    assert_refused(run("solve x.csv y.csv --matching m.csv"), "--epsilon 0");

    let report = json(run("distance x.csv y.csv z.csv -p 1 --metric l1 --output d.csv --json"));
    assert_close(&numbers(&report["matrix"][0]), &[0.0, 7.0, 0.5], 1e-15, "the distances");
    assert!(text(&folder, "d.csv").starts_with(",x.csv,y.csv,z.csv\nx.csv,0.0,7.0,0.5\n"));
    // The divergence between a cloud and its shifted copy is the squared shift, at any ε.
    let report = json(run("distance x.csv y.csv --divergence --json"));
    assert_close(&numbers(&report["matrix"][1]), &[25.0, 0.0], 1e-6, "the divergence");

    assert!(
        printed(run("bridge z.csv y.csv --noise 0 --at 0.5 --output mid.npy"))
            .contains("straight paths")
    );
    assert!(
        array(&folder, "mid.npy")
            .1
            .chunks(2)
            .all(|point| point == [2.0, 2.0] || point == [1.5, 2.0])
    );
}
